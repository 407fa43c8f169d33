//! All that the worker pool needs from the system's threads.
//!
//! `tests/schedules.rs` compiles the pool with other versions of these, whose every switch between
//! threads it can choose. So **the pool must take no lock or thread from anywhere else**.

pub use std::{
    sync::{Condvar, Mutex, MutexGuard},
    thread::scope,
};
use std::{
    thread::{Scope, yield_now},
    time::{Duration, Instant},
};

pub use tamis_core::sync::lock;

use super::spawn::spawn_scoped;

/// Starts a thread, and says whether the system has allowed that.
pub fn try_spawn<'scope>(
    scope: &'scope Scope<'scope, '_>,
    work: impl FnOnce() + Send + 'scope,
) -> bool {
    spawn_scoped(scope, work).is_ok()
}

/// Waking a thread takes about this long, which is as long as a whole chunk of text does.
const MAX_SPIN: Duration = Duration::from_micros(40);

/// Spins for a moment, and says whether something has happened meanwhile.
pub fn spin_until(has_happened: impl Fn() -> bool) -> bool {
    let start = Instant::now();
    while !has_happened() {
        if start.elapsed() > MAX_SPIN {
            return false;
        }
        // The writer of a pipe may be waiting for this core.
        yield_now();
    }
    true
}
