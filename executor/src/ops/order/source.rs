//! Sorted rows as a source. Each task gathers the next rows of the order. If those come from a merge, it
//! picks them in its turn.

use std::sync::Mutex;

use tamis_core::{Result, arena::Arena, sync::lock};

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
    storage::sort::{Merger, OrderedReader, Picked, SortedBlocks},
};

/// The result of a sort.
#[derive(Clone)]
pub struct SortedRows {
    /// The rows.
    pub blocks: SortedBlocks,
    /// Their columns, which are the first of the blocks.
    pub columns: SourceColumns,
}

impl SortedRows {
    fn scan_held(&self, reader: &OrderedReader<'_>, worker: &mut Worker<'_, '_, '_>) -> Flow {
        let budget = &worker.context.budget;
        let mut arena = Arena::new(budget);
        loop {
            let task = worker.next_task()? as usize;
            if task >= reader.tasks() {
                return Ok(());
            }
            for piece in reader.pieces(task, budget)?.drain() {
                let block = reader.block(piece, self.blocks.layout(), budget)?;
                BlockBatch::send(&block, 0..block.rows(), true, &mut arena, worker)?;
            }
        }
    }

    fn scan_merged(&self, merger: &Mutex<Merger>, worker: &mut Worker<'_, '_, '_>) -> Flow {
        let mut arena = Arena::new(&worker.context.budget);
        let mut picked = Picked::new(&worker.context.budget);
        let memory = worker.memory;
        let layout = self.blocks.layout();
        let max_rows = layout.rows_in(memory.block_bytes(), memory.batch_rows);
        loop {
            worker.next_task()?;
            worker.wait_for_turn()?;
            let has_rows = lock(merger).pick(max_rows, &mut picked)?;
            worker.pass_turn();
            if !has_rows {
                return Ok(());
            }
            for piece in picked.pieces(memory)?.drain() {
                let block = picked.rows(piece)?;
                BlockBatch::send(&block, 0..block.rows(), true, &mut arena, worker)?;
            }
            picked.clear();
        }
    }
}

impl Source for SortedRows {
    fn columns(&self) -> SourceColumns {
        SourceColumns {
            has_json_lines: self.blocks.layout().json_line().is_some(),
            ..self.columns.clone()
        }
    }

    fn run(&mut self, _: &Binding, pool: &mut WorkerPool<'_>) -> Result<()> {
        pool.memory = pool.memory.for_rows_of(self.blocks.layout().origin());
        let backlog_bytes = pool.memory.backlog_bytes(pool.memory.block_bytes());
        let start = FilePosition::default();
        match &self.blocks {
            SortedBlocks::Held(rows) => {
                let reader = rows.reader(true, pool.memory);
                let scan = |worker: &mut Worker<'_, '_, '_>| self.scan_held(&reader, worker);
                pool.work(reader.tasks() as u64, start, backlog_bytes, &scan)
            }
            SortedBlocks::Runs(runs) => {
                let merger = Mutex::new(runs.merger(&pool.context.budget)?);
                let scan = |worker: &mut Worker<'_, '_, '_>| self.scan_merged(&merger, worker);
                pool.work(runs.blocks(), start, backlog_bytes, &scan)
            }
        }
    }
}
