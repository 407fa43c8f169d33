//! The workers of a run, as a source sees them.
//!
//! A source calls [`WorkerPool::work`] with the loop that each worker is to run: take the next
//! task, read its rows, and hand them on in batches. The worker filters each batch in its own
//! pipeline, and sends the results to the committer. **A task's number must say where its rows lie
//! in the source**, because results are committed in that order.

use std::{path::Path, sync::Arc};

use tamis_core::{Error, Result, arena::pages, budget::Buffer, sync::lock};
use tamis_vm::{machine::Machine, program::Program};

use super::{
    adapt::{Adaptation, AdaptedFaults},
    batch::Batch,
    commit::{Committer, Destinations, Message, SpareBuffers},
    pipeline::Pipeline,
    position::FilePosition,
    sink::{Outlet, OwnedReads, Piece, Reads},
};
use crate::{
    plan::Limits,
    runtime::{
        context::Context,
        counts::Counts,
        memory::{MemoryPlan, Share},
        pool::{Flow, Halt, TaskHandle, run_workers},
    },
};

/// The pipelines of a run, and its committer.
pub struct WorkerPool<'a> {
    /// What the run shares.
    pub context: &'a Context,
    /// How it spends its memory.
    pub memory: MemoryPlan,
    /// What has been committed.
    pub committer: Committer<'a>,
    /// The most threads that have worked at once.
    pub threads: usize,
    /// One for each thread, or none for a pass that only looks.
    pipelines: Vec<Pipeline<'a>>,
}

impl<'a> WorkerPool<'a> {
    /// A pool with a pipeline for each thread of the memory plan.
    pub fn new(
        context: &'a Context,
        memory: MemoryPlan,
        committer: Committer<'a>,
        pipelines: Vec<Pipeline<'a>>,
    ) -> Self {
        Self {
            context,
            memory,
            committer,
            threads: 1,
            pipelines,
        }
    }

    /// Lends a pool whose batches go nowhere, so that a source can go over its rows for its own
    /// ends.
    pub fn look(
        context: &Context,
        limits: &Limits,
        pass: impl FnOnce(&mut WorkerPool<'_>) -> Result<()>,
    ) -> Result<()> {
        let spare_buffers = SpareBuffers::default();
        let committer = Committer::new(context, limits, &spare_buffers, Destinations::default());
        pass(&mut WorkerPool::new(
            context,
            context.memory_plan(Share::STREAMING_SCAN),
            committer,
            Vec::new(),
        ))
    }

    /// What the sinks ask a batch for.
    pub fn sink_reads(&self) -> impl Iterator<Item = Reads<'_>> {
        self.pipelines.iter().take(1).flat_map(Pipeline::reads)
    }

    /// What is asked of the source's own batches, beyond the columns of its binding's program.
    pub fn reads(&self) -> impl Iterator<Item = Reads<'_>> {
        let adapter = self
            .pipelines
            .first()
            .and_then(|pipeline| pipeline.adapter.as_ref());
        let reads: Vec<Reads<'_>> = match adapter {
            Some(adapter) => adapter
                .adaptation
                .reads
                .iter()
                .map(OwnedReads::borrowed)
                .collect(),
            None => self.sink_reads().collect(),
        };
        reads.into_iter()
    }

    /// Takes the batches from now on as those of a member of the source.
    pub fn adapt(&mut self, adaptation: Arc<Adaptation>) -> Result<()> {
        for pipeline in &mut self.pipelines {
            pipeline.adapt(&adaptation, self.context)?;
        }
        Ok(())
    }

    /// Runs `work` on as many threads as `tasks` can use. The records of its errors count from
    /// `start`, and its pieces may wait for their turn until they hold `backlog_bytes`.
    pub fn work(
        &mut self,
        tasks: u64,
        start: FilePosition,
        backlog_bytes: usize,
        work: &(dyn Fn(&mut Worker<'_, '_, '_>) -> Flow + Sync),
    ) -> Result<()> {
        if self.committer.stop.is_some() {
            return Ok(());
        }
        let Self {
            context, memory, ..
        } = *self;
        let spare_buffers = self.committer.spare_buffers;
        let mut pipelines = self.pipelines.iter_mut();
        let workers = (0..tasks.clamp(1, memory.threads as u64))
            .map(|_| pipelines.next())
            .collect();
        let path = start.path.clone();
        self.committer.begin_file(start);
        // For this thread, that is quicker before there are others.
        pages::expect_buffers(context.budget.limit());
        let threads = run_workers(
            context,
            workers,
            backlog_bytes,
            &mut self.committer,
            &|pipeline, handle| {
                let sender = ResultSender {
                    context,
                    handle,
                    spare_buffers,
                    counts: Counts::default(),
                    task_rows: 0,
                    expected_rows: 0,
                };
                let mut worker = Worker {
                    context,
                    memory,
                    pipeline,
                    sender,
                };
                worker.enter_file(path.as_deref());
                worker.serve(work);
            },
        )?;
        self.threads = self.threads.max(threads);
        match self.committer.take_error() {
            Some(error) => Err(error),
            None => Ok(()),
        }
    }
}

/// One thread's share of a run. It borrows its pipeline for `'w` from a run that lasts `'a`, and
/// its handle from a pool of threads that lasts `'p`.
pub struct Worker<'w, 'p, 'a> {
    /// What the run shares.
    pub context: &'a Context,
    /// How the run spends its memory.
    pub memory: MemoryPlan,
    pipeline: Option<&'w mut Pipeline<'a>>,
    sender: ResultSender<'w, 'p>,
}

impl Worker<'_, '_, '_> {
    fn serve(&mut self, work: &(dyn Fn(&mut Worker<'_, '_, '_>) -> Flow + Sync)) {
        pages::expect_buffers(self.context.budget.limit());
        let mut error = None;
        if let Err(Halt::Fail(failure)) = work(self) {
            error = Some(failure);
            self.sender.handle.abandon_later_tasks();
        }
        // If the task cannot be ended in its turn, the run is cancelled or out of time.
        if let Err(Halt::Fail(error)) = self.end_task(error) {
            self.sender.handle.fail_now(error);
        }
    }

    fn end_task(&mut self, mut error: Option<Error>) -> Flow {
        if !self.sender.handle.has_task() {
            return Ok(());
        }
        if let Some(pipeline) = &mut self.pipeline {
            pipeline.end_task();
        }
        match self.flush() {
            Ok(()) => {}
            Err(Halt::Fail(failure)) => error = error.or(Some(failure)),
            Err(Halt::Stop) => return Err(Halt::Stop),
        }
        self.sender.send(None, error, true)
    }

    fn flush(&mut self) -> Flow {
        match &mut self.pipeline {
            Some(pipeline) => pipeline.flush(&mut self.sender),
            None => Ok(()),
        }
    }

    /// Ends the task in hand, and gives the number of the next. The source must see whether it has
    /// such a task.
    pub fn next_task(&mut self) -> Flow<u64> {
        self.end_task(None)?;
        let task = self.sender.handle.begin_task();
        self.sender.task_rows = 0;
        self.sender.expected_rows = 0;
        self.check()?;
        Ok(task)
    }

    /// Fails if the task is no longer wanted, or the run is cancelled or out of time.
    pub fn check(&mut self) -> Flow {
        self.sender.handle.check()
    }

    /// Waits until each earlier task has called [`pass_turn`](Self::pass_turn), for a step that
    /// tasks must take in order.
    pub fn wait_for_turn(&mut self) -> Flow {
        self.sender.handle.wait_for_turn()
    }

    /// Lets the next task take its turn.
    pub fn pass_turn(&mut self) {
        self.sender.handle.pass_turn();
    }

    /// Waits until all that this task and the earlier ones have made is committed, and so holds no
    /// memory.
    pub fn wait_until_committed(&mut self) -> Flow {
        self.flush()?;
        self.sender.handle.wait_until_committed()
    }

    /// What it has counted since its last message.
    pub fn counts(&mut self) -> &mut Counts {
        &mut self.sender.counts
    }

    /// The same, with the machine that filters the source's batches, unless the pass only looks.
    pub fn machine_and_counts(&mut self) -> (Option<&mut Machine>, &mut Counts) {
        let machine = self.pipeline.as_deref_mut().map(Pipeline::source_machine);
        (machine, &mut self.sender.counts)
    }

    /// Whether a rule or a step may set its rows aside. The faulty records up to the end of a batch must
    /// then be emitted just before it, in one piece.
    pub fn has_rules(&self) -> bool {
        self.pipeline.as_ref().is_some_and(|pipeline| {
            pipeline.judge.is_some()
                || pipeline
                    .deriver
                    .as_ref()
                    .is_some_and(|own| own.rejects.is_some())
        })
    }

    /// Says that the next batches come from another file than the one at which the work started.
    /// Returns whether that file's path shows that none of its rows matches.
    pub fn enter_file(&mut self, path: Option<&Path>) -> bool {
        let adapter = self
            .pipeline
            .as_mut()
            .and_then(|pipeline| pipeline.adapter.as_mut());
        adapter.is_some_and(|adapter| adapter.enter_file(path))
    }

    /// Says that the task has so many more rows, so that a sink can make room for them at once.
    pub fn expect_rows(&mut self, rows: usize) {
        self.sender.expected_rows = self.sender.task_rows + rows as u64;
    }

    /// Counts rows that are skipped without a batch.
    pub fn skip_rows(&mut self, rows: u64) {
        self.sender.count(rows, 0);
    }

    /// Filters the batches from now on with another program for the same condition.
    pub fn replace_program(&mut self, program: &Program) -> Result<()> {
        match &mut self.pipeline {
            Some(pipeline) => pipeline.replace_program(program, self.context),
            None => Ok(()),
        }
    }

    /// Filters a batch and hands it to the sink. Rows outside `live` are no part of the source.
    pub fn add_batch(&mut self, batch: &mut dyn Batch, live: Option<&[u64]>) -> Flow {
        match &mut self.pipeline {
            Some(pipeline) => pipeline.add_batch(batch, live, &mut self.sender)?,
            None => self.sender.count(batch.rows() as u64, 0),
        }
        self.sender.handle.commit_ready();
        Ok(())
    }

    /// Lets the limits see the counts so far. A long task calls this now and then.
    pub fn checkpoint(&mut self) -> Flow {
        self.sender.send(None, None, false)
    }

    /// Sends a piece that the source itself has made.
    pub fn emit(&mut self, piece: Piece) -> Flow {
        let adapter = self
            .pipeline
            .as_ref()
            .and_then(|pipeline| pipeline.adapter.as_ref());
        match (piece, adapter) {
            (Piece::Faults(inner), Some(adapter)) => {
                let adaptation = adapter.adaptation.clone();
                self.sender
                    .emit(Piece::Faults(Box::new(AdaptedFaults { inner, adaptation })))
            }
            (piece, _) => self.sender.emit(piece),
        }
    }
}

/// Sends a worker's counts and pieces to the committer.
struct ResultSender<'w, 'p> {
    context: &'w Context,
    handle: &'w mut TaskHandle<'p, Message>,
    spare_buffers: &'w SpareBuffers,
    /// Since the last message.
    counts: Counts,
    /// The rows that this task has scanned.
    task_rows: u64,
    expected_rows: u64,
}

impl ResultSender<'_, '_> {
    fn send(&mut self, piece: Option<Piece>, error: Option<Error>, ends_task: bool) -> Flow {
        let bytes = piece.as_ref().map_or(0, Piece::bytes);
        let counts = std::mem::take(&mut self.counts);
        self.handle.send(
            Message {
                counts,
                piece,
                error,
            },
            bytes,
            ends_task,
        )
    }
}

impl Outlet for ResultSender<'_, '_> {
    fn emit(&mut self, piece: Piece) -> Flow {
        self.send(Some(piece), None, false)
    }

    fn wait_until_committed(&mut self) -> Flow {
        // The wait ends when the committer takes the last message. By then it is done with the
        // others, so the last one is empty.
        self.send(None, None, false)?;
        self.handle.wait_until_committed()
    }

    fn wait_for_relay(&mut self) -> Flow {
        self.handle.wait_for_relay()
    }

    fn pass_relay(&mut self) {
        self.handle.pass_relay();
    }

    fn text_buffer(&mut self) -> Buffer<u8> {
        lock(self.spare_buffers)
            .pop()
            .unwrap_or_else(|| Buffer::new(&self.context.budget))
    }

    fn expected_rows(&self) -> u64 {
        self.expected_rows
    }

    fn task_rows(&self) -> u64 {
        self.task_rows
    }

    fn count(&mut self, scanned: u64, kept: u64) {
        self.task_rows += scanned;
        self.counts.scanned_rows += scanned;
        self.counts.rows += kept;
    }
}
