//! Sorted rows as a source. Each task merges one block of rows in its turn, and then unpacks it.

use std::sync::{Arc, Mutex};

use tamis_core::{Result, arena::Arena, budget::Buffer, sync::lock, value::Cell};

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
        let mut packed = PackedRows {
            text: Buffer::new(&budget),
            starts: Buffer::new(&budget),
            origins: Buffer::new(&budget),
        };
        let max_bytes = worker.memory.block_bytes();
        loop {
            worker.next_task()?;
            worker.wait_for_turn()?;
            packed.take(&mut lock(merger), unpacked.room(), max_bytes)?;
            worker.pass_turn();
            if packed.starts.is_empty() {
                return Ok(());
            }
            packed::unpack(&packed.text, &mut packed.starts, &mut unpacked)?;
            unpacked.set_numbers(self.layout.origin(), packed.origins.drain())?;
            unpacked.advance(packed.starts.len())?;
            BlockBatch::send(&unpacked, 0..unpacked.rows(), true, &mut arena, worker)?;
            unpacked.clear();
        }
    }
}

/// Some packed rows in their order, with the place and the origin of each.
struct PackedRows {
    text: Buffer<u8>,
    starts: Buffer<usize>,
    origins: Buffer<u64>,
}

impl PackedRows {
    /// Replaces its rows with the next ones of the order.
    fn take(&mut self, merger: &mut Merger, max_rows: usize, max_bytes: usize) -> Result<()> {
        self.text.clear();
        self.starts.clear();
        while self.starts.len() < max_rows
            && self.text.len() < max_bytes
            && let Some((_, from, row)) = merger.next_row()?
        {
            if let Cell::Bytes(cells) = from.column(CELLS).cell(row) {
                self.starts.push(self.text.len())?;
                self.text.extend(cells)?;
                self.origins.push(from.origins()[row])?;
            }
        }
        Ok(())
    }
}

impl Source for SortedRows {
    fn columns(&self) -> SourceColumns {
        SourceColumns {
            has_json_lines: self.layout.json_line().is_some(),
            ..self.columns.clone()
        }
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
