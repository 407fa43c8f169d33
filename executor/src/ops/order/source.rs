//! Sorted rows as a source. In its turn, each task merges and unpacks one block of rows.

use std::sync::{Arc, Mutex};

use tamis_core::{Result, arena::Arena, column::Values, sync::lock};

use super::packed::{self, CELLS};
use crate::{
    exec::{
        binding::Binding,
        columns::SourceColumns,
        position::FilePosition,
        source::Source,
        table::BlockBatch,
        worker::{Worker, WorkerPool},
    },
    runtime::pool::Flow,
    storage::{
        Block, Layout,
        sort::{Merger, Runs},
    },
};

/// The result of a sort.
#[derive(Clone)]
pub struct SortedRows {
    /// The packed rows.
    pub packed: Arc<Runs>,
    /// The layout of the rows once they are unpacked.
    pub layout: Arc<Layout>,
    /// Their columns.
    pub columns: SourceColumns,
}

impl SortedRows {
    fn scan_blocks(&self, merger: &Mutex<Merger>, worker: &mut Worker<'_, '_, '_>) -> Flow {
        let budget = worker.context.budget.clone();
        let mut arena = Arena::new(&budget);
        let mut unpacked = Block::open(&self.layout, worker.memory, &budget)?;
        loop {
            worker.next_task()?;
            worker.wait_for_turn()?;
            self.fill(&mut unpacked, &mut lock(merger))?;
            worker.pass_turn();
            if unpacked.rows() == 0 {
                return Ok(());
            }
            BlockBatch::send(&unpacked, 0..unpacked.rows(), true, &mut arena, worker)?;
            unpacked.clear();
        }
    }

    /// Unpacks the next rows, until the block is full or there are no more.
    fn fill(&self, unpacked: &mut Block, merger: &mut Merger) -> Result<()> {
        while !unpacked.is_full()
            && let Some((_, block, row)) = merger.next_row()?
        {
            if let Values::Bytes(cells) = block.column(CELLS).values {
                // The bytes after the row make its last cells quicker to copy.
                let (data, start, _) = cells.locate(row);
                packed::unpack(&data[start..], unpacked)?;
            }
            unpacked.set_number(self.layout.origin(), block.origins()[row]);
            unpacked.advance(1);
        }
        Ok(())
    }
}

impl Source for SortedRows {
    fn columns(&self) -> SourceColumns {
        self.columns.clone()
    }

    fn run(&mut self, _: &Binding, pool: &mut WorkerPool<'_>) -> Result<()> {
        let backlog_bytes = pool.memory.backlog_bytes(pool.memory.block_bytes());
        let merger = Mutex::new(self.packed.merger(&pool.context.budget)?);
        pool.work(
            self.packed.blocks(),
            FilePosition::default(),
            backlog_bytes,
            &|worker| self.scan_blocks(&merger, worker),
        )
    }
}
