//! The first phase of a sort: collects rows, has a background thread sort them whenever they fill a
//! run, and stores the runs in their order.

use std::{collections::VecDeque, mem, sync::Arc};

use tamis_core::{Result, budget::Buffer};

use super::{
    keys::{KeyedBlock, SORT_BYTES_PER_ROW, Ties, sorted_rows},
    picked::Picked,
    stored_runs::{RunWriter, Runs},
};
use crate::{
    runtime::{
        background::{Background, Job},
        context::Context,
        memory::{MemoryPlan, Share},
    },
    storage::{block::Block, layout::Layout},
};

/// A run ends once it is larger than this. Sorting it cannot be interrupted, so a larger one would keep
/// a timeout waiting, and its columns would leave the cache.
const MAX_RUN_BYTES: usize = 32 << 20;

/// With more jobs at once, the runs would be too short.
const MAX_JOBS: usize = 8;

/// The blocks of rows of a run, and those of their keys.
type SortedRun = [Buffer<Block>; 2];

/// Sorts rows into runs as they arrive.
pub struct RunSorter<'a> {
    context: &'a Context,
    memory: MemoryPlan,
    ties: Ties,
    out: RunWriter<'a>,
    rows: u64,
    /// The run that is being collected, and the memory that it takes.
    blocks: Buffer<KeyedBlock>,
    bytes: usize,
    max_bytes: usize,
    /// The runs that are being sorted.
    jobs: VecDeque<Job<Result<SortedRun>>>,
    max_jobs: usize,
    background: Background,
}

impl<'a> RunSorter<'a> {
    /// A sorter without rows. It keeps `share` of the budget for runs in memory.
    pub fn new(layout: &Arc<Layout>, ties: Ties, share: Share, context: &'a Context) -> Self {
        let memory = context.memory_plan(Share::HOLDING_SCAN);
        let max_jobs = memory.threads.min(MAX_JOBS);
        // A job holds its run twice, and one more run is being collected.
        let workspace = Share::SORT_WORKSPACE.among(2 * max_jobs + 1);
        Self {
            context,
            memory: memory.for_rows_of(layout.origin()),
            ties,
            out: RunWriter::new(layout, ties, share, context),
            rows: 0,
            blocks: Buffer::new(&context.budget),
            bytes: 0,
            max_bytes: workspace.of(&context.budget).min(MAX_RUN_BYTES),
            jobs: VecDeque::new(),
            max_jobs,
            background: Background::new(max_jobs),
        }
    }

    /// The rows so far.
    pub fn rows(&self) -> u64 {
        self.rows
    }

    /// Adds the next rows.
    pub fn push(&mut self, block: KeyedBlock) -> Result<()> {
        self.rows += block.rows.rows() as u64;
        self.bytes += block.bytes() + SORT_BYTES_PER_ROW * block.rows.rows();
        self.blocks.push(block)?;
        if self.bytes > self.max_bytes {
            self.store_runs(self.max_jobs - 1)?;
            let job = self.take_run();
            self.jobs.push_back(self.background.start(job));
        }
        self.store_runs(self.max_jobs)
    }

    /// All the rows, in runs.
    pub fn finish(mut self) -> Result<Runs> {
        let mut last = None;
        if !self.blocks.is_empty() {
            self.store_runs(self.max_jobs - 1)?;
            last = Some(self.take_run()()?);
        }
        self.store_runs(0)?;
        if let Some(run) = last {
            self.store(run)?;
        }
        self.out.finish()
    }

    /// The job that sorts the rows that have been collected.
    fn take_run(&mut self) -> impl FnOnce() -> Result<SortedRun> + Send + use<> {
        let sources = mem::replace(&mut self.blocks, Buffer::new(&self.context.budget));
        self.bytes = 0;
        let Self { ties, memory, .. } = *self;
        move || {
            let picks = sorted_rows(&sources, ties, sources.budget())?;
            let picked = Picked { sources, picks };
            let pieces = picked.pieces(memory)?;
            Ok([picked.rows(&pieces)?, picked.keys(&pieces)?])
        }
    }

    /// Stores the runs that are sorted, and waits for more until at most `max_jobs` are under way.
    fn store_runs(&mut self, max_jobs: usize) -> Result<()> {
        while (self.jobs.len() > max_jobs || self.jobs.front().is_some_and(Job::is_done))
            && let Some(job) = self.jobs.pop_front()
        {
            self.store(job.wait()?)?;
        }
        Ok(())
    }

    fn store(&mut self, run: SortedRun) -> Result<()> {
        self.out.push(run)?;
        self.out.end_run()
    }
}
