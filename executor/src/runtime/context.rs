//! What all the work of one run shares: its budget, its clock, its disk allowance and its files.
//!
//! A run ends within moments of its timeout or its cancellation only if **every long loop calls
//! [`Context::check`], and every wait that could be long goes through [`Context::receive`] or the
//! worker pool.**

use std::{
    sync::{Arc, Mutex, OnceLock, Weak, atomic::AtomicU64},
    thread::{self, ThreadId},
    time::{Duration, Instant},
};

use crossbeam_channel::{Receiver, never, select};
use tamis_core::{Error, Result, budget::Budget, simd::Level, sync::lock};
use tamis_vm::machine::Machine;

use super::{
    counts::TextWork,
    error::RunError,
    memory::{DEFAULT_MEMORY, MemoryPlan, Share},
};
use crate::plan::{Allowance, Guesses, Hooks, Limits, Plan, Progress, Transaction, Watcher};

/// Often enough for a smooth progress bar, and for a watcher that cancels to end the run within 100
/// ms.
const WATCH_INTERVAL: Duration = Duration::from_millis(40);

/// The state that the threads of a run share.
pub struct Context {
    /// All memory is charged to it.
    pub budget: Budget,
    /// The limits of the plan.
    pub limits: Limits,
    /// The instruction set.
    pub level: Level,
    /// When the run began.
    pub started: Instant,
    /// The bytes that its spill files hold now.
    pub disk_used: Arc<AtomicU64>,
    /// The bytes that it has spilled in all.
    pub spilled: AtomicU64,
    /// How much work reading text has taken.
    pub work: TextWork,
    /// The files that it reads and writes.
    pub transaction: Arc<Transaction>,
    hooks: Hooks,
    /// By this, a machine can check the run without borrowing it.
    this: Weak<Self>,
    /// Only this thread calls the watcher.
    caller: ThreadId,
    watched: Mutex<Watched>,
    failure: OnceLock<Error>,
}

struct Watched {
    watcher: Option<Watcher>,
    progress: Progress,
    last_shown: Instant,
}

impl Context {
    /// Starts a run of `plan`, on the calling thread. The runs of one transaction have one budget,
    /// one clock and one disk allowance.
    pub fn new(plan: &Plan) -> Result<Arc<Self>> {
        let limits = &plan.limits;
        if limits.threads == Some(0) || limits.batch_rows == Some(0) {
            return Err(RunError::ZeroLimit.into());
        }
        let transaction = plan.hooks.transaction.upgrade().unwrap_or_default();
        let new_allowance = || Allowance {
            budget: Budget::new(limits.memory_bytes.unwrap_or(DEFAULT_MEMORY)),
            started: Instant::now(),
            disk_used: Arc::default(),
        };
        let Allowance {
            budget,
            started,
            disk_used,
        } = transaction.allowance.get_or_init(new_allowance).clone();
        Ok(Arc::new_cyclic(|this| Self {
            this: this.clone(),
            budget,
            limits: limits.clone(),
            level: plan.hooks.level.unwrap_or_else(Level::best),
            started,
            disk_used,
            failure: OnceLock::new(),
            spilled: AtomicU64::new(0),
            work: TextWork::default(),
            transaction,
            hooks: plan.hooks.clone(),
            caller: thread::current().id(),
            watched: Mutex::new(Watched {
                watcher: plan.hooks.watcher.clone(),
                progress: Progress::default(),
                last_shown: started,
            }),
        }))
    }

    /// The plan for work that may use a share of the budget.
    pub fn memory_plan(&self, share: Share) -> MemoryPlan {
        MemoryPlan::new(share.of(&self.budget), &self.limits, &self.hooks)
    }

    /// A machine with this many registers for the batches of a scan. It calls [`check`](Self::check)
    /// within a batch that takes long.
    pub fn machine(&self, registers: usize, memory: MemoryPlan) -> Result<Machine> {
        let machine = Machine::new(registers, memory.batch_rows, self.level, &self.budget)?;
        let this = self.this.clone();
        let check = move || this.upgrade().map_or(Ok(()), |context| context.check());
        Ok(machine.checked_by(Box::new(check)))
    }

    /// Whether the run may have to end while a read or a write is waiting.
    pub fn is_interruptible(&self) -> bool {
        self.limits.timeout.is_some() || self.hooks.cancel.is_some()
    }

    /// Ends the run with an error that its finder cannot return. Nothing is committed afterwards.
    pub fn fail(&self, error: Error) {
        self.failure.get_or_init(|| error);
    }

    /// Fails if the run has been [ended](Self::fail) so.
    pub fn check_failure(&self) -> Result<()> {
        self.failure.get().cloned().map_or(Ok(()), Err)
    }

    /// Fails if the run is cancelled or out of time. On the calling thread, it also tells the
    /// watcher now and then.
    pub fn check(&self) -> Result<()> {
        self.check_failure()?;
        if self.is_watching() && lock(&self.watched).last_shown.elapsed() >= WATCH_INTERVAL {
            self.show_progress();
        }
        if self
            .hooks
            .cancel
            .as_ref()
            .is_some_and(|cancel| cancel.is_cancelled())
        {
            return Err(RunError::Cancelled.into());
        }
        match self.limits.timeout {
            Some(timeout) if self.started.elapsed() >= timeout => {
                Err(RunError::TimedOut(timeout).into())
            }
            _ => Ok(()),
        }
    }

    fn is_watching(&self) -> bool {
        self.hooks.watcher.is_some() && thread::current().id() == self.caller
    }

    /// How long this thread may sleep before [`check`](Self::check) has something to do. `None` is
    /// for ever.
    pub fn time_to_next_check(&self) -> Option<Duration> {
        let time_left = self
            .limits
            .timeout
            .map(|timeout| timeout.saturating_sub(self.started.elapsed()));
        let interval = self.is_watching().then_some(WATCH_INTERVAL);
        time_left.into_iter().chain(interval).min()
    }

    /// Sleeps until a message comes, unless the run is cancelled or out of time first. `None` means
    /// that the channel has closed.
    pub fn receive<T>(&self, messages: &Receiver<T>) -> Result<Option<T>> {
        let cancelled = self
            .hooks
            .cancel
            .as_ref()
            .map_or_else(never, |cancel| cancel.signal().clone());
        loop {
            self.check()?;
            select! {
                recv(messages) -> message => return Ok(message.ok()),
                recv(cancelled) -> _ => {}
                default(self.time_to_next_check().unwrap_or(Duration::MAX)) => {}
            }
        }
    }

    /// Changes the progress that the watcher will be told, if there is one.
    pub fn note_progress(&self, change: impl FnOnce(&mut Progress)) {
        if self.hooks.watcher.is_some() {
            change(&mut lock(&self.watched).progress);
        }
    }

    /// Notes what has been guessed so far, for the watcher.
    pub fn note_guesses(&self, guesses: impl FnOnce() -> Guesses) {
        self.note_progress(|progress| {
            progress.guessed = guesses();
            progress.assumed = progress.guessed.flags();
        });
    }

    /// Tells the watcher of another plan from now on, if both have one, because its source is read next.
    pub fn watch_next(&self, plan: &Plan) {
        if self.hooks.watcher.is_some() && plan.hooks.watcher.is_some() {
            let mut watched = lock(&self.watched);
            watched.watcher.clone_from(&plan.hooks.watcher);
            watched.progress = Progress::default();
        }
    }

    /// Tells the watcher now.
    pub fn show_progress(&self) {
        let watcher = lock(&self.watched).watcher.clone();
        if let Some(watcher) = watcher {
            let mut progress = lock(&self.watched).progress.clone();
            progress.passes = self.work.passes();
            watcher(&progress);
            lock(&self.watched).last_shown = Instant::now();
        }
    }
}
