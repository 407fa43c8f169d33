//! Worker threads, and the order in which their results count.
//!
//! Work is cut into numbered tasks. Each worker takes the next number and sends what it makes to a
//! reorder buffer. The calling thread is a worker too, and the only one that commits those
//! messages, in task order. So output, limits and the first error do not depend on the number of
//! threads, and a consumer need not be `Send`.
//!
//! A worker that must wait spins for a moment, and then says what it needs and sleeps.
//! **Whoever changes the shared state must wake the sleepers that can then go on**, and the calling
//! thread must never sleep while a message is ready to be committed. The others sleep on: with many
//! threads, waking all at each change would cost more than their work.

use std::{
    collections::VecDeque,
    sync::{
        PoisonError,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    thread::panicking,
    time::Duration,
};

use tamis_core::{Error, Result};

use super::{
    context::Context,
    threads::{Condvar, Mutex, MutexGuard, lock, scope, spin_until, try_spawn},
};

/// The messages that may wait for each thread. Most carry only counts, so their bytes alone would
/// not limit them.
const MESSAGES_PER_THREAD: usize = 16;

/// A large backlog is for long tasks, which send many messages of about this size.
const USUAL_MESSAGE_BYTES: usize = 128 << 10;

/// A wait goes to sleep once it has spun through this many changes that were not the one it needs.
const MAX_SPINS: usize = 4;

/// The number of the calling thread among the workers.
const CALLER: usize = 0;

/// Why a worker ends before its tasks do.
pub enum Halt {
    /// Nothing more is wanted.
    Stop,
    /// Its task has failed.
    Fail(Error),
}

impl<E: Into<Error>> From<E> for Halt {
    fn from(error: E) -> Self {
        Self::Fail(error.into())
    }
}

/// The result of a step of a worker.
pub type Flow<T = ()> = Result<T, Halt>;

/// Takes the workers' messages in task order, on the calling thread.
pub trait Commit<M> {
    /// Takes the next message. `ends_task` says that it is the last of its task.
    fn commit(&mut self, message: M, ends_task: bool);

    /// Ends the run with an error that belongs to no task, unless it has ended already.
    fn fail(&mut self, error: Error);

    /// Whether it wants no more messages.
    fn has_ended(&self) -> bool;
}

struct Envelope<M> {
    task: u64,
    ends_task: bool,
    bytes: usize,
    message: M,
}

/// What a task waits for.
#[derive(Clone, Copy)]
enum Need {
    Nothing,
    Turn,
    Relay,
    /// A place in the reorder buffer, for a message of so many bytes.
    Room(usize),
    /// That its messages and all earlier ones are committed.
    Committed,
    /// That the other threads finish. The calling thread waits for this when it has no more tasks.
    Finish,
}

struct Sleeper {
    worker: usize,
    task: u64,
    need: Need,
}

struct State<M> {
    /// The reorder buffer, the bytes that its messages hold, and its limits.
    waiting: VecDeque<Envelope<M>>,
    waiting_bytes: usize,
    max_messages: usize,
    max_bytes: usize,
    next_task: u64,
    /// The task whose messages are being committed.
    head: u64,
    /// The task that may take its serial step.
    turn: u64,
    /// The task to which the relay was last passed.
    relay: u64,
    /// Tasks from this one on are not wanted.
    first_unwanted: u64,
    /// The threads that have not finished, other than the calling one.
    running: usize,
    /// In the order of their tasks.
    sleepers: Vec<Sleeper>,
}

impl<M> State<M> {
    fn position_of(&self, task: u64) -> Option<usize> {
        self.waiting
            .iter()
            .position(|envelope| envelope.task == task)
    }

    fn take_from_head(&mut self) -> Option<Envelope<M>> {
        let envelope = self.waiting.remove(self.position_of(self.head)?)?;
        self.waiting_bytes -= envelope.bytes;
        Some(envelope)
    }

    fn has_message_to_commit(&self) -> bool {
        self.position_of(self.head).is_some()
    }

    fn meets(&self, need: Need, task: u64) -> bool {
        match need {
            Need::Nothing => true,
            Need::Turn => self.turn == task,
            Need::Relay => self.relay.max(self.head) == task,
            Need::Room(bytes) => {
                let has_room = self.waiting.len() < self.max_messages
                    && self.waiting_bytes + bytes <= self.max_bytes;
                // The head must always get through, or all would wait for it.
                has_room || self.meets(Need::Committed, task)
            }
            Need::Committed => self.head == task && !self.has_message_to_commit(),
            Need::Finish => self.running == 0,
        }
    }

    /// Takes the workers that can go on off the list of sleepers. Only the first that waits for room is
    /// among them: its message is the next change, and that wakes another if room is left.
    fn take_woken(&mut self) -> Vec<usize> {
        let mut woken = Vec::new();
        let mut is_room_given = false;
        for &Sleeper { worker, task, need } in &self.sleepers {
            let wants_room = matches!(need, Need::Room(_));
            let is_met = !(wants_room && is_room_given) && self.meets(need, task);
            is_room_given |= wants_room && is_met;
            let must_commit = worker == CALLER && self.has_message_to_commit();
            if is_met || must_commit || task >= self.first_unwanted {
                woken.push(worker);
            }
        }
        self.sleepers
            .retain(|sleeper| !woken.contains(&sleeper.worker));
        woken
    }
}

struct Shared<M> {
    state: Mutex<State<M>>,
    /// What each worker sleeps on.
    alarms: Vec<Condvar>,
    /// How often the state has changed, for a worker that spins.
    changes: AtomicU64,
}

impl<M> Shared<M> {
    fn change<T>(&self, change: impl FnOnce(&mut State<M>) -> T) -> T {
        let mut state = lock(&self.state);
        let result = change(&mut state);
        self.wake(state);
        result
    }

    fn wake(&self, mut state: MutexGuard<'_, State<M>>) {
        let woken = state.take_woken();
        self.changes.fetch_add(1, Relaxed);
        drop(state);
        for worker in woken {
            self.alarms[worker].notify_one();
        }
    }

    fn sleep(
        &self,
        mut state: MutexGuard<'_, State<M>>,
        sleeper: Sleeper,
        timeout: Option<Duration>,
    ) {
        let worker = sleeper.worker;
        let place = state
            .sleepers
            .partition_point(|other| other.task < sleeper.task);
        state.sleepers.insert(place, sleeper);
        let alarm = &self.alarms[worker];
        state = match timeout {
            Some(timeout) => {
                alarm
                    .wait_timeout(state, timeout)
                    .unwrap_or_else(PoisonError::into_inner)
                    .0
            }
            None => alarm.wait(state).unwrap_or_else(PoisonError::into_inner),
        };
        state.sleepers.retain(|other| other.worker != worker);
    }
}

/// Counts a thread as running until this is dropped. If the thread panics, it ends the run, so that
/// none waits for it.
struct Running<'a, M> {
    shared: &'a Shared<M>,
    is_counted: bool,
}

impl<M> Drop for Running<'_, M> {
    fn drop(&mut self) {
        self.shared.change(|state| {
            state.running -= usize::from(self.is_counted);
            if panicking() {
                state.first_unwanted = 0;
            }
        });
    }
}

/// Calls `serve` once for each of `workers`, the first on this thread and each other on its own.
/// Messages may wait for their turn until they hold `backlog_bytes`. Gives the number of threads
/// that worked.
pub fn run_workers<M: Send, W: Send>(
    context: &Context,
    workers: Vec<W>,
    backlog_bytes: usize,
    committer: &mut dyn Commit<M>,
    serve: &(dyn Fn(W, &mut TaskHandle<'_, M>) + Sync),
) -> Result<usize> {
    let max_messages = if workers.len() > 1 {
        (MESSAGES_PER_THREAD * workers.len()).max(backlog_bytes / USUAL_MESSAGE_BYTES)
    } else {
        1
    };
    // The head may exceed the limit by one.
    let capacity = max_messages + 1;
    let _charge = context.budget.charge(capacity * size_of::<Envelope<M>>())?;
    let state = State {
        waiting: VecDeque::with_capacity(capacity),
        waiting_bytes: 0,
        max_messages,
        max_bytes: backlog_bytes,
        next_task: 0,
        head: 0,
        turn: 0,
        relay: 0,
        first_unwanted: u64::MAX,
        running: 0,
        sleepers: Vec::with_capacity(workers.len()),
    };
    let shared = &Shared {
        state: Mutex::new(state),
        alarms: workers.iter().map(|_| Condvar::new()).collect(),
        changes: AtomicU64::new(0),
    };
    let mut workers = workers.into_iter();
    let Some(own_worker) = workers.next() else {
        return Ok(0);
    };
    scope(|scope| {
        let _own = Running {
            shared,
            is_counted: false,
        };
        let mut threads = 1;
        for worker in workers {
            lock(&shared.state).running += 1;
            let running = Running {
                shared,
                is_counted: true,
            };
            let spawned = try_spawn(scope, move || {
                let _running = running;
                serve(
                    worker,
                    &mut TaskHandle {
                        context,
                        shared,
                        worker: threads,
                        committer: None,
                        task: None,
                    },
                );
            });
            // If the system refuses a thread, the others do its share.
            threads += usize::from(spawned);
        }
        let mut handle = TaskHandle {
            context,
            shared,
            worker: CALLER,
            committer: Some(committer),
            task: None,
        };
        serve(own_worker, &mut handle);
        handle.commit_until_all_finish();
        Ok(threads)
    })
}

/// One worker's way to take tasks and to send their results.
pub struct TaskHandle<'a, M> {
    context: &'a Context,
    shared: &'a Shared<M>,
    /// Its number among the workers.
    worker: usize,
    /// Only the calling thread has it.
    committer: Option<&'a mut dyn Commit<M>>,
    task: Option<u64>,
}

impl<M> TaskHandle<'_, M> {
    /// Whether it has begun a task and has not ended it.
    pub fn has_task(&self) -> bool {
        self.task.is_some()
    }

    /// Takes the number of the next task, which must then be ended by a message even if there is no
    /// such task.
    pub fn begin_task(&mut self) -> u64 {
        let mut state = lock(&self.shared.state);
        let task = state.next_task;
        state.next_task += 1;
        self.task = Some(task);
        task
    }

    /// Stops the tasks after this one, because this one has failed.
    pub fn abandon_later_tasks(&mut self) {
        let task = self.task.unwrap_or_else(|| self.begin_task());
        self.shared
            .change(|state| state.first_unwanted = state.first_unwanted.min(task + 1));
    }

    /// Sends a message that holds `bytes`, as soon as the reorder buffer has room for it.
    pub fn send(&mut self, message: M, bytes: usize, ends_task: bool) -> Flow {
        let shared = self.shared;
        let task = self.task.unwrap_or(0);
        let mut state = self.wait_for(Need::Room(bytes))?;
        state.waiting.push_back(Envelope {
            task,
            ends_task,
            bytes,
            message,
        });
        state.waiting_bytes += bytes;
        shared.wake(state);
        if ends_task {
            self.task = None;
        }
        self.commit_ready();
        Ok(())
    }

    /// Fails if the task is no longer wanted, or the run is cancelled or out of time.
    pub fn check(&mut self) -> Flow {
        self.wait_for(Need::Nothing).map(drop)
    }

    /// Waits until each earlier task has called [`pass_turn`](Self::pass_turn). What lies between
    /// the two calls is done by one task at a time, in order.
    pub fn wait_for_turn(&mut self) -> Flow {
        self.wait_for(Need::Turn).map(drop)
    }

    /// Lets the next task take its turn.
    pub fn pass_turn(&mut self) {
        self.shared.change(|state| state.turn += 1);
    }

    /// Waits until the task before has called [`pass_relay`](Self::pass_relay), or has been committed.
    /// It orders a second step as the turn does the first, but a task need not take part.
    pub fn wait_for_relay(&mut self) -> Flow {
        self.wait_for(Need::Relay).map(drop)
    }

    /// Lets the next task have the relay. This one must have waited for it.
    pub fn pass_relay(&mut self) {
        let next = self.task.map_or(0, |task| task + 1);
        self.shared.change(|state| state.relay = next);
    }

    /// Waits until all that this task and the earlier ones have sent is committed, and so holds no
    /// memory.
    pub fn wait_until_committed(&mut self) -> Flow {
        self.wait_for(Need::Committed).map(drop)
    }

    /// On the calling thread, ends the run with an error that could not be sent in its turn.
    pub fn fail_now(&mut self, error: Error) {
        if let Some(committer) = &mut self.committer {
            committer.fail(error);
            self.shared.change(|state| state.first_unwanted = 0);
        }
    }

    /// On the calling thread, commits every message whose turn has come.
    pub fn commit_ready(&mut self) {
        let Some(committer) = &mut self.committer else {
            return;
        };
        while !committer.has_ended() {
            let Some(Envelope {
                message, ends_task, ..
            }) = lock(&self.shared.state).take_from_head()
            else {
                return;
            };
            committer.commit(message, ends_task);
            self.shared
                .change(|state| state.head += u64::from(ends_task));
        }
        self.shared.change(|state| state.first_unwanted = 0);
    }

    fn commit_until_all_finish(&mut self) {
        loop {
            self.commit_ready();
            let state = lock(&self.shared.state);
            let has_ended = self
                .committer
                .as_ref()
                .is_none_or(|committer| committer.has_ended());
            if !has_ended && state.has_message_to_commit() {
                continue;
            }
            if state.running == 0 {
                return;
            }
            let timeout = self.context.time_to_next_check().filter(|_| !has_ended);
            self.shared
                .sleep(state, self.sleeper(Need::Finish), timeout);
            if let Err(error) = self.context.check() {
                self.fail_now(error);
            }
        }
    }
}

impl<'a, M> TaskHandle<'a, M> {
    fn sleeper(&self, need: Need) -> Sleeper {
        Sleeper {
            worker: self.worker,
            task: self.task.unwrap_or(0),
            need,
        }
    }

    /// Sleeps until a need is met, and gives the state still locked.
    fn wait_for(&mut self, need: Need) -> Flow<MutexGuard<'a, State<M>>> {
        let is_caller = self.worker == CALLER;
        let task = self.task.unwrap_or(0);
        let mut spins = 0;
        loop {
            self.commit_ready();
            let interruption = self.context.check();
            let state = lock(&self.shared.state);
            if task >= state.first_unwanted {
                return Err(Halt::Stop);
            }
            match interruption {
                Err(error) if is_caller => return Err(error.into()),
                // Only the calling thread can end the run for all, and it may be asleep.
                Err(_) => self.shared.alarms[CALLER].notify_one(),
                Ok(()) => {}
            }
            if state.meets(need, task) {
                return Ok(state);
            }
            if spins < MAX_SPINS {
                let changes = &self.shared.changes;
                let seen = changes.load(Relaxed);
                let has_work = is_caller && state.has_message_to_commit();
                drop(state);
                let has_changed = has_work || spin_until(|| changes.load(Relaxed) != seen);
                spins = if has_changed { spins + 1 } else { MAX_SPINS };
            } else if !is_caller {
                self.shared.sleep(state, self.sleeper(need), None);
            } else if !state.has_message_to_commit() {
                let timeout = self.context.time_to_next_check();
                self.shared.sleep(state, self.sleeper(need), timeout);
            }
        }
    }
}
