//! Sorted rows as a source. Each task picks the next rows of the order in its turn, and then gathers
//! them.

use std::sync::{Arc, Mutex};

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
    storage::sort::{Merger, Picked, Runs},
};

/// The result of a sort.
#[derive(Clone)]
pub struct SortedRows {
    /// The rows.
    pub runs: Arc<Runs>,
    /// Their columns.
    pub columns: SourceColumns,
}

impl SortedRows {
    fn scan_blocks(&self, merger: &Mutex<Merger>, worker: &mut Worker<'_, '_, '_>) -> Flow {
        let mut arena = Arena::new(&worker.context.budget);
        let mut picked = Picked::new(&worker.context.budget);
        let memory = worker.memory;
        let max_rows = self
            .runs
            .layout()
            .rows_in(memory.block_bytes(), memory.batch_rows);
        loop {
            worker.next_task()?;
            worker.wait_for_turn()?;
            let has_rows = lock(merger).pick(max_rows, &mut picked)?;
            worker.pass_turn();
            if !has_rows {
                return Ok(());
            }
            for piece in picked.pieces(memory)?.chunks(1) {
                for block in picked.rows(piece)?.iter() {
                    BlockBatch::send(block, 0..block.rows(), true, &mut arena, worker)?;
                }
            }
            picked.sources.clear();
        }
    }
}

impl Source for SortedRows {
    fn columns(&self) -> SourceColumns {
        SourceColumns {
            has_json_lines: self.runs.layout().json_line().is_some(),
            ..self.columns.clone()
        }
    }

    fn run(&mut self, _: &Binding, pool: &mut WorkerPool<'_>) -> Result<()> {
        let backlog_bytes = pool.memory.backlog_bytes(pool.memory.block_bytes());
        let merger = Mutex::new(self.runs.merger(&pool.context.budget)?);
        pool.work(
            self.runs.blocks(),
            FilePosition::default(),
            backlog_bytes,
            &|worker| self.scan_blocks(&merger, worker),
        )
    }
}
