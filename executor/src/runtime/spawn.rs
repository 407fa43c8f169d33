//! Starts threads, each on another core than the thread that starts it.
//!
//! On a virtual machine, Linux may put a new thread on its parent's core although another is idle. The
//! two then take turns until the next balancing, some milliseconds later. That is longer than many
//! runs. So a thread that finds itself there moves away once. **It is not pinned**, and
//! may then run wherever its parent may.

use std::{
    io,
    thread::{Builder, JoinHandle, Scope, ScopedJoinHandle, yield_now},
};

/// Starts a thread.
pub fn spawn<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> io::Result<JoinHandle<T>> {
    let thread = Builder::new().spawn(elsewhere(work));
    // The new thread cannot move before it has run.
    yield_now();
    thread
}

/// Starts a thread that ends within `scope`.
pub fn spawn_scoped<'scope, T: Send + 'scope>(
    scope: &'scope Scope<'scope, '_>,
    work: impl FnOnce() -> T + Send + 'scope,
) -> io::Result<ScopedJoinHandle<'scope, T>> {
    let thread = Builder::new().spawn_scoped(scope, elsewhere(work));
    yield_now();
    thread
}

/// `work`, for a thread that first leaves the core of the caller.
#[cfg(target_os = "linux")]
fn elsewhere<T>(work: impl FnOnce() -> T) -> impl FnOnce() -> T {
    use rustix::thread::{sched_getaffinity, sched_getcpu, sched_setaffinity};

    let taken = sched_getcpu();
    move || {
        if sched_getcpu() == taken
            && let Ok(allowed) = sched_getaffinity(None)
        {
            let mut others = allowed;
            others.unset(taken);
            // It fails if there is no other core.
            if sched_setaffinity(None, &others).is_ok() {
                let _ = sched_setaffinity(None, &allowed);
            }
        }
        work()
    }
}

#[cfg(not(target_os = "linux"))]
fn elsewhere<T>(work: impl FnOnce() -> T) -> impl FnOnce() -> T {
    work
}
