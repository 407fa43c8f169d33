//! Keeps the resident memory of a process within the budget of its run.
//!
//! glibc has a heap for each thread, and keeps what is freed there. So the heaps together can hold far
//! more than is in use. Giving memory back makes its next use slow, and changes the allocator of the whole
//! process. So **it is done only near the limit, and only for a program that has asked for it**.
#![allow(unsafe_code)]

use std::{
    cell::Cell,
    sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed},
};

/// A thread looks at the process each time that it has allocated this much.
const LOOK_BYTES: usize = 1 << 20;

/// Memory is given back once less than one part in this many of the budget is left.
const MARGIN_DIVISOR: usize = 12;

/// If that has not helped, the process must grow by one part in this many before the next try.
const GROWTH_DIVISOR: usize = 64;

static IS_WANTED: AtomicBool = AtomicBool::new(false);

/// What the process held after it last gave memory back.
static LEFT_BYTES: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    static UNSEEN_BYTES: Cell<usize> = const { Cell::new(0) };
}

/// Says that the process does nothing but its run, so that the budget is for all of it.
pub fn keep_within_budget() {
    IS_WANTED.store(true, Relaxed);
}

/// Notes that this thread has allocated so many bytes, under a budget with this limit and this peak.
pub(super) fn note_allocation(bytes: usize, limit: usize, peak: usize) {
    let unseen = UNSEEN_BYTES.get().saturating_add(bytes);
    if unseen < LOOK_BYTES {
        return UNSEEN_BYTES.set(unseen);
    }
    UNSEEN_BYTES.set(0);
    if !IS_WANTED.load(Relaxed) || peak < limit / 4 {
        return;
    }
    let after_growth = LEFT_BYTES.load(Relaxed) + limit / GROWTH_DIVISOR;
    let allowed = after_growth.max(limit - limit / MARGIN_DIVISOR);
    // The new bytes have not been touched yet.
    if resident_bytes().is_some_and(|resident| resident.saturating_add(bytes) > allowed) {
        give_back();
        LEFT_BYTES.store(resident_bytes().unwrap_or(0), Relaxed);
    }
}

#[cfg(target_os = "linux")]
fn resident_bytes() -> Option<usize> {
    let sizes = std::fs::read_to_string("/proc/self/statm").ok()?;
    let pages: usize = sizes.split(' ').nth(1)?.parse().ok()?;
    Some(pages * rustix::param::page_size())
}

#[cfg(not(target_os = "linux"))]
fn resident_bytes() -> Option<usize> {
    None
}

fn give_back() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: neither call takes a pointer or changes memory that is in use, and both take glibc's locks.
    unsafe {
        // `malloc_trim` leaves the end of each thread's heap, which only this limit gives back.
        libc::mallopt(libc::M_TRIM_THRESHOLD, 4 << 20);
        libc::malloc_trim(0);
    }
}
