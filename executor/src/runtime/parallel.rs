//! Works through a list of jobs on several threads, where their order does not matter.

use std::{sync::Mutex, thread};

use tamis_core::{Result, sync::lock};

use super::spawn::spawn_scoped;

/// Calls `work` with each item, on up to `threads` threads, of which the caller's is one. After an
/// error, no more items are begun.
pub fn for_each<T: Send>(
    items: Vec<T>,
    threads: usize,
    work: &(dyn Fn(T) -> Result<()> + Sync),
) -> Result<()> {
    let helpers = threads.min(items.len()).saturating_sub(1);
    let queue = Mutex::new(items.into_iter());
    let outcome = Mutex::new(Ok(()));
    let serve = || {
        while lock(&outcome).is_ok() {
            let Some(item) = lock(&queue).next() else {
                return;
            };
            if let Err(error) = work(item) {
                let mut outcome = lock(&outcome);
                *outcome = outcome.clone().and(Err(error));
            }
        }
    };
    thread::scope(|scope| {
        for _ in 0..helpers {
            // If the system has no thread to give, the others do the work.
            drop(spawn_scoped(scope, serve));
        }
        serve();
    });
    lock(&outcome).clone()
}
