//! Works through a list of jobs on several threads. They are begun in their order, and may end in any.

use std::{
    sync::{Mutex, PoisonError},
    thread,
};

use tamis_core::{Result, sync::lock};

use super::spawn::spawn_scoped;

/// What `work` makes of each item, on up to `threads` threads, of which the caller's is one. After an
/// error, no more items are begun.
///
/// # Errors
///
/// That of the first item that has one.
pub fn map<T: Send, U: Send>(
    items: Vec<T>,
    threads: usize,
    work: &(dyn Fn(T) -> Result<U> + Sync),
) -> Result<Vec<U>> {
    let helpers = threads.min(items.len()).saturating_sub(1);
    let outcomes = Mutex::new(Vec::from_iter(items.iter().map(|_| None)));
    let queue = Mutex::new(items.into_iter().enumerate());
    let serve = || {
        loop {
            let Some((index, item)) = lock(&queue).next() else {
                return;
            };
            let outcome = work(item);
            if outcome.is_err() {
                lock(&queue).by_ref().for_each(drop);
            }
            lock(&outcomes)[index] = Some(outcome);
        }
    };
    thread::scope(|scope| {
        for _ in 0..helpers {
            // If the system has no thread to give, the others do the work.
            drop(spawn_scoped(scope, serve));
        }
        serve();
    });
    let outcomes = outcomes
        .into_inner()
        .unwrap_or_else(PoisonError::into_inner);
    outcomes.into_iter().flatten().collect()
}

/// The same for work that gives nothing.
pub fn for_each<T: Send>(
    items: Vec<T>,
    threads: usize,
    work: &(dyn Fn(T) -> Result<()> + Sync),
) -> Result<()> {
    map(items, threads, work).map(drop)
}
