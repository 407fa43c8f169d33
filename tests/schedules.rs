//! The worker pool under many orders of its threads, which `shuttle` chooses. It also fails if all
//! threads are ever asleep.

#[allow(dead_code)]
#[path = "../executor/src/runtime/pool.rs"]
mod pool;

/// What the pool takes from `runtime::threads`.
mod threads {
    use shuttle::thread::Scope;
    pub use shuttle::{
        sync::{Condvar, Mutex, MutexGuard},
        thread::scope,
    };

    pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
        mutex.lock().unwrap()
    }

    pub fn spin_until(has_happened: impl Fn() -> bool) -> bool {
        has_happened()
    }

    pub fn try_spawn<'scope>(
        scope: &'scope Scope<'scope, '_>,
        work: impl FnOnce() + Send + 'scope,
    ) -> bool {
        scope.spawn(work);
        true
    }
}

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering::Relaxed},
};

use pool::{Commit, Flow, Halt, TaskHandle, run_workers};
use shuttle::{
    Runner,
    scheduler::{PctScheduler, RandomScheduler},
};
use tamis_core::Error;
use tamis_executor::{
    plan::{Cancellation, Files, Plan},
    runtime::context,
};

const TASKS: u64 = 5;
const WORKERS: usize = 4;
const SCHEDULES: usize = 500;
const SEED: u64 = 1;

/// Room for one message, so that workers often have to wait.
const MESSAGE_BYTES: usize = 10;

enum Message {
    /// The number of a task, twice for each.
    Output(u64),
    Failure(Error),
    /// There was no such task.
    End,
}

/// What goes wrong in a run.
#[derive(Clone, Copy, PartialEq)]
enum Trouble {
    None,
    /// The consumer wants only this many outputs.
    Limit(usize),
    /// Every task from this one on fails.
    FailureAt(u64),
    /// This task cancels the run.
    CancelAt(u64),
}

struct Outcome {
    trouble: Trouble,
    outputs: Vec<u64>,
    error: Option<Error>,
}

impl Commit<Message> for Outcome {
    fn commit(&mut self, message: Message, _: bool) {
        match message {
            Message::Output(task) => self.outputs.push(task),
            Message::Failure(error) => self.fail(error),
            Message::End => {}
        }
    }

    fn fail(&mut self, error: Error) {
        self.error.get_or_insert(error);
    }

    fn has_ended(&self) -> bool {
        self.error.is_some() || self.trouble == Trouble::Limit(self.outputs.len())
    }
}

/// Uses every call that a source does.
fn work(
    handle: &mut TaskHandle<'_, Message>,
    trouble: Trouble,
    [turns, relays]: &[AtomicU64; 2],
    cancellation: &Cancellation,
) -> Flow {
    loop {
        let task = handle.begin_task();
        handle.wait_for_turn()?;
        assert_eq!(turns.fetch_add(1, Relaxed), task);
        handle.pass_turn();
        if task >= TASKS {
            return handle.send(Message::End, 0, true);
        }
        match trouble {
            Trouble::FailureAt(first) if task >= first => {
                return Err(std::io::Error::other(format!("task {task}")).into());
            }
            Trouble::CancelAt(own) if own == task => cancellation.cancel(),
            _ => {}
        }
        handle.send(Message::Output(task), MESSAGE_BYTES, false)?;
        handle.wait_for_relay()?;
        assert_eq!(relays.fetch_add(1, Relaxed), task);
        if task % 2 == 1 {
            handle.wait_until_committed()?;
        } else {
            handle.pass_relay();
        }
        handle.send(Message::Output(task), MESSAGE_BYTES, true)?;
    }
}

fn run(trouble: Trouble) -> Outcome {
    let cancellation = Arc::new(Cancellation::default());
    let mut plan = Plan::of_files(Files::default());
    plan.hooks.cancel = Some(cancellation.clone());
    let context = context::Context::new(&plan).unwrap();
    let turns = [0, 0].map(AtomicU64::new);
    let mut outcome = Outcome {
        trouble,
        outputs: Vec::new(),
        error: None,
    };
    let serve = |(), handle: &mut TaskHandle<'_, Message>| {
        if let Err(Halt::Fail(error)) = work(handle, trouble, &turns, &cancellation) {
            handle.abandon_later_tasks();
            if let Err(Halt::Fail(error)) = handle.send(Message::Failure(error), 0, true) {
                handle.fail_now(error);
            }
        }
    };
    let workers = vec![(); WORKERS];
    run_workers(&context, workers, MESSAGE_BYTES, &mut outcome, &serve).unwrap();
    outcome
}

/// Runs under random orders, and under orders in which a few switches decide everything.
fn in_many_orders(trouble: Trouble, check: fn(Outcome)) {
    let test = move || check(run(trouble));
    let random = RandomScheduler::new_from_seed(SEED, SCHEDULES);
    Runner::new(random, Default::default()).run(test);
    let few_switches = PctScheduler::new_from_seed(SEED, 3, SCHEDULES);
    Runner::new(few_switches, Default::default()).run(test);
}

const ALL_OUTPUTS: [u64; 10] = [0, 0, 1, 1, 2, 2, 3, 3, 4, 4];

#[test]
fn messages_are_committed_in_the_order_of_their_tasks() {
    in_many_orders(Trouble::None, |outcome| {
        assert_eq!(outcome.outputs, ALL_OUTPUTS);
    });
}

#[test]
fn a_consumer_that_has_enough_ends_all_workers() {
    in_many_orders(Trouble::Limit(3), |outcome| {
        assert_eq!(outcome.outputs, ALL_OUTPUTS[..3]);
    });
}

#[test]
fn the_error_is_that_of_the_first_task_to_fail() {
    in_many_orders(Trouble::FailureAt(2), |outcome| {
        assert_eq!(outcome.outputs, ALL_OUTPUTS[..4]);
        assert!(outcome.error.unwrap().to_string().contains("task 2"));
    });
}

#[test]
fn cancellation_wakes_every_worker() {
    in_many_orders(Trouble::CancelAt(2), |outcome| {
        assert!(ALL_OUTPUTS.starts_with(&outcome.outputs));
        assert_eq!(outcome.error.unwrap().code(), "cancelled");
    });
}
