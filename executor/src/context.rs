//! What all the work of one run shares: its budget, its clock and its disk allowance.

use std::{
    sync::{
        Arc, Mutex, OnceLock,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    thread::{self, ThreadId},
    time::{Duration, Instant},
};

use tamis_vm::{
    ErrorKind, Result,
    budget::Budget,
    error::{Limit, Report, usage},
    machine::BATCH_ROWS,
    simd::Level,
};

use crate::{
    crew::lock,
    plan::{Hooks, Limits, Plan},
};

pub const DEFAULT_MEMORY: usize = 256 << 20;

/// A chunk, its index and its decoded columns then stay in the second level of cache.
const CHUNK_BYTES: usize = 128 << 10;

/// With less than this for each, more threads would only make the chunks too small.
const BYTES_PER_THREAD: usize = 768 << 10;

const MAX_THREADS: usize = 256;
const WATCH_EVERY: Duration = Duration::from_millis(40);

/// How far a run has come.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Progress {
    /// The bytes that this pass has read.
    pub bytes: u64,
    /// The bytes that it will read, if that is known.
    pub total_bytes: Option<u64>,
    /// The rows that it has scanned.
    pub scanned_rows: u64,
    /// The passes over a CSV source that have begun, this one included.
    pub passes: u64,
    /// What the sniffer assumes beyond plain CSV, as command-line flags.
    pub assumed: String,
}

/// How a share of the budget is spent.
#[derive(Clone, Copy, Debug)]
pub struct Pace {
    pub threads: usize,
    /// The bytes that each thread may use.
    pub thread_bytes: usize,
    /// The size of a read, and of a piece of output.
    pub chunk_bytes: usize,
    /// The size to which a read may grow, for long records.
    pub longest_read: usize,
    pub batch_rows: usize,
}

impl Pace {
    /// The size of a read of records with this many fields. Each column of a chunk has a cost of its own, so a chunk
    /// should hold dozens of records even if it then outgrows the cache.
    pub fn read_bytes(&self, fields: usize) -> usize {
        fields.saturating_mul(384).min(self.longest_read).max(self.chunk_bytes)
    }
}

/// How much work reading CSV has taken. It varies with the threads and the processor, so no receipt holds it.
#[derive(Debug, Default)]
pub struct CsvWork {
    passes: AtomicU64,
    fields: AtomicU64,
    scalar_fields: AtomicU64,
}

impl CsvWork {
    /// Counts a pass over the input. Fields are counted for the last pass only.
    pub fn begin_pass(&self) {
        self.passes.fetch_add(1, Relaxed);
        self.fields.store(0, Relaxed);
        self.scalar_fields.store(0, Relaxed);
    }

    pub fn add_fields(&self, fields: u64, scalar_fields: u64) {
        self.fields.fetch_add(fields, Relaxed);
        self.scalar_fields.fetch_add(scalar_fields, Relaxed);
    }

    pub fn passes(&self) -> u64 {
        self.passes.load(Relaxed)
    }

    pub fn fields(&self) -> u64 {
        self.fields.load(Relaxed)
    }

    /// The fields that vector code could not decide. One that was both validated and decoded so counts twice.
    pub fn scalar_fields(&self) -> u64 {
        self.scalar_fields.load(Relaxed).min(self.fields())
    }
}

pub struct Context {
    pub budget: Budget,
    pub limits: Limits,
    pub level: Level,
    pub started: Instant,
    pub disk_used: Arc<AtomicU64>,
    pub spilled: AtomicU64,
    pub work: CsvWork,
    hooks: Hooks,
    caller: ThreadId,
    /// With the time at which the watcher last saw it.
    progress: Mutex<(Progress, Instant)>,
}

impl Context {
    pub fn new(plan: &Plan) -> Result<Arc<Self>> {
        let (limits, started) = (&plan.limits, Instant::now());
        if limits.threads == Some(0) || limits.batch_rows == Some(0) {
            return Err(usage("threads and batch_rows must be at least 1"));
        }
        Ok(Arc::new(Self {
            budget: Budget::new(limits.memory_bytes.unwrap_or(DEFAULT_MEMORY)),
            limits: limits.clone(),
            level: plan.hooks.level.unwrap_or_else(Level::best),
            started,
            disk_used: Arc::default(),
            spilled: AtomicU64::new(0),
            work: CsvWork::default(),
            hooks: plan.hooks.clone(),
            caller: thread::current().id(),
            progress: Mutex::new((Progress::default(), started)),
        }))
    }

    /// The pace of work that may use one part in `parts` of the budget.
    pub fn pace(&self, parts: usize) -> Pace {
        let bytes = self.budget.limit() / parts;
        static CORES: OnceLock<usize> = OnceLock::new();
        let wanted = self
            .limits
            .threads
            .unwrap_or_else(|| *CORES.get_or_init(|| thread::available_parallelism().map_or(1, usize::from)));
        let threads = wanted.min(bytes / BYTES_PER_THREAD).clamp(1, MAX_THREADS);
        let roomy = (bytes / threads / 64).clamp(256, CHUNK_BYTES);
        let batch_rows = self.limits.batch_rows.unwrap_or(BATCH_ROWS).min(BATCH_ROWS).min(roomy / 8);
        Pace {
            threads,
            thread_bytes: bytes / threads,
            chunk_bytes: self.hooks.chunk_bytes.unwrap_or(roomy),
            longest_read: self.hooks.chunk_bytes.unwrap_or(bytes / threads / 64),
            batch_rows,
        }
    }

    /// Whether the run may have to end while a read is waiting.
    pub fn is_interruptible(&self) -> bool {
        self.limits.timeout.is_some() || self.hooks.cancel.is_some()
    }

    /// Fails if the run is cancelled or out of time. Every long loop calls this.
    pub fn check(&self) -> Result<()> {
        if self.hooks.watcher.is_some()
            && thread::current().id() == self.caller
            && lock(&self.progress).1.elapsed() > WATCH_EVERY
        {
            self.show();
        }
        if self.hooks.cancel.as_ref().is_some_and(|cancel| cancel.load(Relaxed)) {
            return Err(Report::new(ErrorKind::Limit(Limit::Cancelled), "the run was cancelled").error());
        }
        match self.limits.timeout {
            Some(timeout) if self.started.elapsed() >= timeout => {
                Err(Report::limit(Limit::Timeout, format_args!("{timeout:?}"), "the run needs more time").error())
            }
            _ => Ok(()),
        }
    }

    pub fn note(&self, change: impl FnOnce(&mut Progress)) {
        if self.hooks.watcher.is_some() {
            change(&mut lock(&self.progress).0);
        }
    }

    /// Calls the watcher.
    pub fn show(&self) {
        if let Some(watcher) = &self.hooks.watcher {
            let progress = Progress { passes: self.work.passes(), ..lock(&self.progress).0.clone() };
            watcher(&progress);
            lock(&self.progress).1 = Instant::now();
        }
    }
}
