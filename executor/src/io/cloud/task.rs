//! Runs requests on threads of their own. The rest of tamis is not asynchronous, and waits for them
//! through its [`Context`], so that a timeout or a cancellation ends the wait.
//!
//! **Dropping a task ends its request.**

use std::{
    process,
    sync::{Arc, Mutex, OnceLock},
    thread,
};

use crossbeam_channel::{Receiver, bounded};
use tamis_core::{Result, sync::lock};
use tokio::{
    runtime::{Builder, Runtime},
    task::AbortHandle,
};

use super::error::CloudError;
use crate::runtime::context::Context;

/// These threads only decrypt and copy, so a few of them keep up with a fast network.
const MAX_THREADS: usize = 4;

/// The runtime of this process. A forked child has none of its parent's threads, so it starts
/// another.
fn runtime() -> Result<&'static Runtime> {
    static RUNTIME: Mutex<Option<(u32, &'static Runtime)>> = Mutex::new(None);
    let mut slot = lock(&RUNTIME);
    if let Some((owner, runtime)) = *slot
        && owner == process::id()
    {
        return Ok(runtime);
    }
    let cores = thread::available_parallelism().map_or(1, usize::from);
    let runtime = Builder::new_multi_thread()
        .worker_threads(cores.min(MAX_THREADS))
        .thread_name("tamis-network")
        .enable_all()
        .build()?;
    let runtime = Box::leak(Box::new(runtime));
    *slot = Some((process::id(), runtime));
    Ok(runtime)
}

/// Work that has begun, and whose result one thread takes.
pub struct Task<T> {
    result: Receiver<Result<T>>,
    handle: AbortHandle,
}

impl<T: Send + 'static> Task<T> {
    /// Begins the work.
    pub fn start(work: impl Future<Output = Result<T>> + Send + 'static) -> Result<Self> {
        let (sender, result) = bounded(1);
        let task = runtime()?.spawn(async move {
            // Nobody may be waiting any more.
            let _ = sender.send(work.await);
        });
        Ok(Self {
            result,
            handle: task.abort_handle(),
        })
    }

    /// Waits for the result.
    pub fn finish(self, context: &Context) -> Result<T> {
        context.receive(&self.result)?.ok_or(CloudError::Panicked)?
    }
}

impl<T> Drop for Task<T> {
    fn drop(&mut self) {
        self.handle.abort();
    }
}

/// Does some work, and waits for its result.
pub fn run<T: Send + 'static>(
    context: &Context,
    work: impl Future<Output = Result<T>> + Send + 'static,
) -> Result<T> {
    Task::start(work)?.finish(context)
}

/// Work that has begun, and whose result several threads may wait for.
pub struct SharedTask<T> {
    result: Arc<OnceLock<Result<T>>>,
    /// Its channel closes once the result is there, which wakes all who wait.
    task: Option<Task<()>>,
}

impl<T: Send + Sync + 'static> SharedTask<T> {
    /// Begins the work.
    pub fn start(work: impl Future<Output = Result<T>> + Send + 'static) -> Result<Self> {
        let result = Arc::new(OnceLock::new());
        let slot = result.clone();
        let task = Task::start(async move {
            let result = work.await;
            slot.get_or_init(|| result);
            Ok(())
        })?;
        Ok(Self {
            result,
            task: Some(task),
        })
    }

    /// Work that is done.
    pub fn finished(value: T) -> Self {
        Self {
            result: Arc::new(OnceLock::from(Ok(value))),
            task: None,
        }
    }

    /// Waits for the result.
    pub fn wait(&self, context: &Context) -> Result<&T> {
        if self.result.get().is_none()
            && let Some(task) = &self.task
        {
            context.receive(&task.result)?;
        }
        let result = self.result.get().ok_or(CloudError::Panicked)?;
        result.as_ref().map_err(Clone::clone)
    }
}
