//! All that the worker pool needs from the system's threads.
//!
//! `tests/schedules.rs` compiles the pool with other versions of these, whose every switch between
//! threads it can choose. So **the pool must take no lock or thread from anywhere else**.

use std::thread::{Builder, Scope};
pub use std::{
    sync::{Condvar, Mutex, MutexGuard},
    thread::scope,
};

pub use tamis_core::sync::lock;

/// Starts a thread, and says whether the system has allowed that.
pub fn try_spawn<'scope>(
    scope: &'scope Scope<'scope, '_>,
    work: impl FnOnce() + Send + 'scope,
) -> bool {
    Builder::new().spawn_scoped(scope, work).is_ok()
}
