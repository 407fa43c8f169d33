//! Workers, and the order in which their results count.
//!
//! A source is cut into numbered tasks. Each worker takes the next, and leaves what it makes in a queue as parts. The
//! calling thread is a worker too, and the only one that commits parts, in task order. So output, limits and the first
//! error do not depend on the number of threads, and a consumer need not be `Send`.

use std::{
    collections::VecDeque,
    sync::{
        Mutex, MutexGuard, PoisonError,
        atomic::{
            AtomicBool, AtomicU64,
            Ordering::{Acquire, Relaxed, Release},
        },
    },
    thread,
    time::Duration,
};

use tamis_vm::{Error, Result, budget::Buffer, program::Program};

use crate::{
    batch::Batch,
    context::{Context, Pace},
    counts::Counts,
    ledger::{Ledger, Place},
    sink::{Outlet, Piece, Reads},
    stage::Stage,
};

/// A lock whose holder panicked is still taken: the panic reaches the caller when the workers are joined.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Why a worker ends before its source does.
pub enum Halt {
    /// Nothing more is wanted.
    Stop,
    Fail(Error),
}

impl<E: Into<Error>> From<E> for Halt {
    fn from(error: E) -> Self {
        Self::Fail(error.into())
    }
}

pub type Flow<T = ()> = Result<T, Halt>;

pub struct Part {
    task: u64,
    pub ends_task: bool,
    pub counts: Counts,
    pub piece: Option<Piece>,
    pub error: Option<Error>,
}

const PARTS_PER_THREAD: usize = 16;

struct Line {
    /// With the bytes of their pieces.
    parts: Mutex<(VecDeque<Part>, usize)>,
    most_parts: usize,
    most_bytes: usize,
    next_task: AtomicU64,
    /// The task whose parts are being committed.
    head: AtomicU64,
    /// Tasks from this one on are not wanted.
    unwanted: AtomicU64,
    panicked: AtomicBool,
}

pub struct Crew<'a> {
    pub context: &'a Context,
    pub pace: Pace,
    pub ledger: Ledger<'a>,
    /// One for each thread, or none for a pass that only looks.
    stages: Vec<Stage<'a>>,
    /// The most threads that have worked at once.
    pub threads: usize,
}

/// One worker's dealings with the others.
pub struct Shift<'s, 'a> {
    pub context: &'a Context,
    pub pace: Pace,
    stage: Option<&'s mut Stage<'a>>,
    post: Post<'s, 'a>,
}

struct Post<'s, 'a> {
    context: &'a Context,
    line: &'s Line,
    ledger: Option<&'s mut Ledger<'a>>,
    texts: &'a Mutex<Vec<Buffer<u8>>>,
    task: Option<u64>,
    /// Since the last part.
    counts: Counts,
    /// Rows scanned in this task.
    task_rows: u64,
}

impl<'a> Crew<'a> {
    pub fn new(context: &'a Context, pace: Pace, ledger: Ledger<'a>, stages: Vec<Stage<'a>>) -> Self {
        Self { context, pace, ledger, stages, threads: 1 }
    }

    /// What the sinks ask a batch for.
    pub fn reads(&self) -> impl Iterator<Item = Reads<'_>> {
        self.stages.iter().take(1).flat_map(Stage::reads)
    }

    /// Runs `work` on as many threads as `tasks` can use. The records of its errors count from `start`, and its
    /// pieces may wait for their turn until they hold `backlog` bytes.
    pub fn work(
        &mut self,
        tasks: u64,
        start: Place,
        backlog: usize,
        work: &(dyn Fn(&mut Shift<'_, '_>) -> Flow + Sync),
    ) -> Result<()> {
        if self.ledger.stop.is_some() {
            return Ok(());
        }
        let (context, pace, texts) = (self.context, self.pace, self.ledger.texts);
        let threads = tasks.clamp(1, pace.threads as u64) as usize;
        let most_parts = if threads > 1 { PARTS_PER_THREAD * threads } else { 1 };
        let _queue = context.budget.charge((most_parts + 1) * size_of::<Part>())?;
        let line = &Line {
            parts: Mutex::new((VecDeque::with_capacity(most_parts + 1), 0)),
            most_parts,
            most_bytes: backlog,
            next_task: AtomicU64::new(0),
            head: AtomicU64::new(0),
            unwanted: AtomicU64::new(u64::MAX),
            panicked: AtomicBool::new(false),
        };
        self.ledger.begin(start);
        let shift = |stage, ledger| {
            let post = Post { context, line, ledger, texts, task: None, counts: Counts::default(), task_rows: 0 };
            Shift { context, pace, stage, post }
        };
        let mut stages = self.stages.iter_mut();
        let mut own = shift(stages.next(), Some(&mut self.ledger));
        let started = thread::scope(|scope| {
            let spawn = |stage| thread::Builder::new().spawn_scoped(scope, move || shift(stage, None).serve(work)).ok();
            // If the system refuses a thread, the others do its share.
            let others: Vec<_> = (1..threads).filter_map(|_| spawn(stages.next())).collect();
            own.serve(work);
            let _guard = Alarm(line);
            let mut pause = Pause::default();
            while others.iter().any(|other| !other.is_finished()) {
                own.post.commit();
                if let Err(error) = context.check() {
                    own.post.fail_now(error);
                }
                pause.take();
            }
            own.post.commit();
            others.len() + 1
        });
        self.threads = self.threads.max(started);
        self.ledger.error.take().map_or(Ok(()), Err)
    }

    /// Runs `work` as one task, on the calling thread.
    pub fn work_alone(&mut self, work: impl FnOnce(&mut Shift<'_, '_>) -> Flow + Send) -> Result<()> {
        let work = Mutex::new(Some(work));
        self.work(1, Place::default(), 0, &|shift| {
            shift.next_task()?;
            lock(&work).take().map_or(Ok(()), |work| work(shift))
        })
    }
}

/// Tells the other workers if this one panics, so that none waits for it.
struct Alarm<'a>(&'a Line);

impl Drop for Alarm<'_> {
    fn drop(&mut self) {
        self.0.panicked.fetch_or(thread::panicking(), Relaxed);
    }
}

/// Most waits last microseconds, for which sleeping costs too much.
#[derive(Default)]
struct Pause(u32);

impl Pause {
    fn take(&mut self) {
        self.0 = self.0.saturating_add(1);
        match self.0 {
            ..40 => (0..8).for_each(|_| std::hint::spin_loop()),
            40..400 => thread::yield_now(),
            count => thread::sleep(Duration::from_micros(count.min(8000).div_ceil(8).into())),
        }
    }
}

impl Shift<'_, '_> {
    fn serve(&mut self, work: &(dyn Fn(&mut Shift<'_, '_>) -> Flow + Sync)) {
        let _guard = Alarm(self.post.line);
        let error = match work(self) {
            Err(Halt::Fail(error)) => Some(error),
            _ => None,
        };
        if error.is_some() {
            let task = *self.post.task.get_or_insert_with(|| self.post.line.next_task.fetch_add(1, Relaxed));
            self.post.line.unwanted.fetch_min(task + 1, Relaxed);
        }
        match self.end_task(error) {
            // The task could not be ended in its turn, so the run is out of time.
            Err(Halt::Fail(error)) => self.post.fail_now(error),
            _ => self.post.commit(),
        }
    }

    fn end_task(&mut self, mut error: Option<Error>) -> Flow {
        if self.post.task.is_some() {
            match self.stage.as_mut().map(|stage| stage.flush(&mut self.post)) {
                Some(Err(Halt::Fail(failure))) => error = error.or(Some(failure)),
                Some(Err(Halt::Stop)) => return Err(Halt::Stop),
                _ => {}
            }
            self.post.send(true, None, error)?;
        }
        self.post.task = None;
        Ok(())
    }

    /// Ends the task in hand, and gives the number of the next.
    pub fn next_task(&mut self) -> Flow<u64> {
        self.end_task(None)?;
        let task = self.post.line.next_task.fetch_add(1, Relaxed);
        (self.post.task, self.post.task_rows) = (Some(task), 0);
        self.wait(|| true)?;
        Ok(task)
    }

    /// Waits until `ready`, unless the run ends first.
    pub fn wait(&mut self, ready: impl FnMut() -> bool) -> Flow {
        self.post.wait(ready)
    }

    /// Waits until all that this task and the earlier ones have made is committed, and so holds no memory.
    pub fn wait_for_turn(&mut self) -> Flow {
        if let Some(stage) = &mut self.stage {
            stage.flush(&mut self.post)?;
        }
        let (line, task) = (self.post.line, self.post.task);
        self.wait(|| {
            Some(line.head.load(Acquire)) == task && !lock(&line.parts).0.iter().any(|part| Some(part.task) == task)
        })
    }

    pub fn counts(&mut self) -> &mut Counts {
        &mut self.post.counts
    }

    /// Counts rows that are passed over without a batch.
    pub fn skip_rows(&mut self, rows: u64) {
        self.post.counts.scanned_rows += rows;
        self.post.task_rows += rows;
    }

    /// Filters the batches from now on with another program for the same condition.
    pub fn replace_program(&mut self, program: &Program) -> Result<()> {
        self.stage.as_mut().map_or(Ok(()), |stage| stage.replace_program(program, self.context))
    }

    /// Filters a batch and hands it to the sink. Rows outside `live` are no part of the source.
    pub fn batch(&mut self, batch: &mut dyn Batch, live: Option<&[u64]>) -> Flow {
        match &mut self.stage {
            Some(stage) => stage.take(batch, live, &mut self.post)?,
            None => self.post.count(batch.rows() as u64, 0),
        }
        self.post.commit();
        Ok(())
    }

    /// Lets the limits see the counts so far. A long task calls this now and then.
    pub fn checkpoint(&mut self) -> Flow {
        self.post.send(false, None, None)
    }

    pub fn emit(&mut self, piece: Piece) -> Flow {
        self.post.emit(piece)
    }
}

impl Post<'_, '_> {
    fn wait(&mut self, mut ready: impl FnMut() -> bool) -> Flow {
        let mut pause = Pause::default();
        loop {
            self.commit();
            if self.task.unwrap_or(0) >= self.line.unwanted.load(Relaxed) || self.line.panicked.load(Relaxed) {
                return Err(Halt::Stop);
            }
            // The calling thread ends the run for all, if it is free to look.
            if self.ledger.is_some() {
                self.context.check()?;
            }
            if ready() {
                return Ok(());
            }
            pause.take();
        }
    }

    fn send(&mut self, ends_task: bool, piece: Option<Piece>, error: Option<Error>) -> Flow {
        let (line, task) = (self.line, self.task.unwrap_or(0));
        let bytes = piece.as_ref().map_or(0, Piece::bytes);
        let mut part = Some(Part { task, ends_task, counts: std::mem::take(&mut self.counts), piece, error });
        self.wait(|| {
            let (parts, backlog) = &mut *lock(&line.parts);
            let has_room = parts.len() < line.most_parts && *backlog + bytes <= line.most_bytes;
            // The head must always get through, or all would wait for it.
            if has_room || (line.head.load(Acquire) == task && parts.iter().all(|part| part.task != task)) {
                parts.extend(part.take());
                *backlog += bytes;
            }
            part.is_none()
        })?;
        self.commit();
        Ok(())
    }

    /// On the calling thread, commits every part whose turn has come.
    fn commit(&mut self) {
        let (line, Some(ledger)) = (self.line, &mut self.ledger) else { return };
        while ledger.stop.is_none() && ledger.error.is_none() {
            let head = line.head.load(Relaxed);
            let part = {
                let (parts, backlog) = &mut *lock(&line.parts);
                let Some(part) = parts.iter().position(|part| part.task == head).and_then(|at| parts.remove(at)) else {
                    return;
                };
                *backlog -= part.piece.as_ref().map_or(0, Piece::bytes);
                part
            };
            let ends_task = part.ends_task;
            ledger.commit(part);
            line.head.store(head + u64::from(ends_task), Release);
        }
        line.unwanted.store(0, Relaxed);
    }

    fn fail_now(&mut self, error: Error) {
        if let Some(ledger) = self.ledger.as_mut().filter(|ledger| ledger.stop.is_none()) {
            ledger.error.get_or_insert(error);
            self.line.unwanted.store(0, Relaxed);
        }
    }
}

impl Outlet for Post<'_, '_> {
    fn emit(&mut self, piece: Piece) -> Flow {
        self.send(false, Some(piece), None)
    }

    fn text_buffer(&mut self) -> Buffer<u8> {
        lock(self.texts).pop().unwrap_or_else(|| Buffer::new(&self.context.budget))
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
