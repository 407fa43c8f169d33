//! Sorted rows as a source. Each task unpacks one block.

use std::sync::Arc;

use tamis_core::{Result, arena::Arena, value::Cell};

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
    storage::{Block, Layout, Store},
};

/// The result of a sort.
#[derive(Clone)]
pub struct SortedRows {
    /// The packed rows, in order.
    pub packed: Arc<Store>,
    /// The layout of the rows once they are unpacked.
    pub layout: Arc<Layout>,
    /// Their columns.
    pub columns: SourceColumns,
}

impl SortedRows {
    fn scan_blocks(&self, worker: &mut Worker<'_, '_, '_>) -> Flow {
        let budget = worker.context.budget.clone();
        let mut arena = Arena::new(&budget);
        let mut unpacked = Block::open(&self.layout, worker.memory, &budget)?;
        loop {
            let number = worker.next_task()?;
            if number >= self.packed.blocks() {
                return Ok(());
            }
            let (_, block) = self.packed.block(number, &budget)?;
            let cells = block.column(CELLS);
            for (row, &origin) in block.origins().iter().enumerate() {
                if let Cell::Bytes(bytes) = cells.cell(row) {
                    packed::unpack(bytes, &mut unpacked)?;
                }
                unpacked.set_number(self.layout.origin(), origin);
                unpacked.advance(1);
                if unpacked.is_full() || row + 1 == block.rows() {
                    BlockBatch::send(&unpacked, 0..unpacked.rows(), true, &mut arena, worker)?;
                    unpacked.clear();
                }
            }
        }
    }
}

impl Source for SortedRows {
    fn columns(&self) -> SourceColumns {
        self.columns.clone()
    }

    fn run(&mut self, _: &Binding, pool: &mut WorkerPool<'_>) -> Result<()> {
        let backlog_bytes = pool.memory.backlog_bytes(pool.memory.block_bytes());
        pool.work(
            self.packed.blocks(),
            FilePosition::default(),
            backlog_bytes,
            &|worker| self.scan_blocks(worker),
        )
    }
}
