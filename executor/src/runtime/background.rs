//! Threads for work that runs beside the workers, such as compressing.
//!
//! The caller starts jobs, and waits for their results in whatever order it needs. While it waits, it runs
//! jobs too. **It must limit the jobs that it has started and not yet waited for**, because each holds memory.

use std::thread::JoinHandle;

use crossbeam_channel::{Receiver, Sender, bounded, unbounded};

use super::spawn::spawn;

type Work = Box<dyn FnOnce() + Send>;

/// Runs jobs on threads of its own, which start when they are first needed.
pub struct Background {
    max_threads: usize,
    threads: Vec<JoinHandle<()>>,
    /// `None` only while it is dropped.
    sender: Option<Sender<Work>>,
    queue: Receiver<Work>,
}

/// The result of a job, which may still be running.
pub struct Job<T> {
    result: Receiver<T>,
    /// The jobs that have not begun.
    queue: Receiver<Work>,
}

impl Background {
    /// For a run with this many threads. With one, each job runs at once on the caller's thread.
    pub fn new(run_threads: usize) -> Self {
        let (sender, queue) = unbounded();
        Self {
            max_threads: if run_threads > 1 { run_threads } else { 0 },
            threads: Vec::new(),
            sender: Some(sender),
            queue,
        }
    }

    /// Starts a job.
    pub fn start<T: Send + 'static>(&mut self, job: impl FnOnce() -> T + Send + 'static) -> Job<T> {
        if self.threads.len() < self.max_threads {
            let queue = self.queue.clone();
            let serve = move || queue.iter().for_each(|work| work());
            // If the system has no thread to give, the others or the caller do the work.
            self.threads.extend(spawn(serve));
        }
        let (reply, result) = bounded(1);
        // Nobody may be waiting for the result any more.
        let work = move || drop(reply.send(job()));
        match &self.sender {
            Some(sender) if !self.threads.is_empty() => drop(sender.send(Box::new(work))),
            _ => work(),
        }
        Job {
            result,
            queue: self.queue.clone(),
        }
    }
}

/// Drops the jobs that have not begun and waits for the others, so that their memory is refunded.
impl Drop for Background {
    fn drop(&mut self) {
        self.sender = None;
        self.queue.try_iter().for_each(drop);
        for thread in self.threads.drain(..) {
            // A panic has already reached whoever waited for its job.
            let _ = thread.join();
        }
    }
}

impl<T> Job<T> {
    /// Whether [`wait`](Self::wait) would return at once.
    pub fn is_done(&self) -> bool {
        !self.result.is_empty()
    }

    /// Runs the jobs that have not begun, and then sleeps, until this one has ended.
    pub fn wait(self) -> T {
        while !self.is_done()
            && let Ok(work) = self.queue.try_recv()
        {
            work();
        }
        self.result.recv().expect("a background job has panicked")
    }
}
