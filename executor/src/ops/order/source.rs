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
        let mut starts = Buffer::new(&budget);
        let mut origins = Buffer::new(&budget);
        loop {
            worker.next_task()?;
            worker.wait_for_turn()?;
            take_rows(&mut lock(merger), &mut unpacked, &mut starts, &mut origins)?;
            worker.pass_turn();
            if starts.is_empty() {
                return Ok(());
            }
            packed::unpack(&mut starts, &mut unpacked);
            unpacked.set_numbers(self.layout.origin(), origins.drain());
            unpacked.advance(starts.len());
            BlockBatch::send(&unpacked, 0..unpacked.rows(), true, &mut arena, worker)?;
            unpacked.clear();
            starts.clear();
        }
    }
}

/// Copies the next packed rows to the text of an empty block, as many as it has room for. It lists
/// the place and the origin of each.
fn take_rows(
    merger: &mut Merger,
    block: &mut Block,
    starts: &mut Buffer<usize>,
    origins: &mut Buffer<u64>,
) -> Result<()> {
    while starts.len() < block.room()
        && !block.is_full()
        && let Some((_, from, row)) = merger.next_row()?
    {
        if let Cell::Bytes(cells) = from.column(CELLS).cell(row) {
            starts.push(block.push_text(cells)?)?;
            origins.push(from.origins()[row])?;
        }
    }
    Ok(())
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
