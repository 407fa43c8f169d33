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

/// A thread reports each time that it has allocated this much.
const REPORT_BYTES: usize = 1 << 20;

/// A look at the process takes several system calls. So the next waits until all threads have allocated one
/// part in this many of the room that the last has found.
const LOOK_DIVISOR: usize = 4;

/// Memory is given back once less than one part in this many of the budget is left.
const MARGIN_DIVISOR: usize = 12;

/// If that has not helped, the process must grow by one part in this many before the next try.
const GROWTH_DIVISOR: usize = 64;

static IS_WANTED: AtomicBool = AtomicBool::new(false);

/// What the process held after it last gave memory back.
static LEFT_BYTES: AtomicUsize = AtomicUsize::new(0);

/// What may be allocated before the next look.
static UNWATCHED_BYTES: AtomicUsize = AtomicUsize::new(0);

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
    if unseen < REPORT_BYTES {
        return UNSEEN_BYTES.set(unseen);
    }
    UNSEEN_BYTES.set(0);
    if !IS_WANTED.load(Relaxed) || peak < limit / 4 {
        return;
    }
    let take = |left: usize| left.checked_sub(unseen);
    if UNWATCHED_BYTES.fetch_update(Relaxed, Relaxed, take).is_ok() {
        return;
    }
    let Some(resident) = resident_bytes() else {
        return;
    };
    let after_growth = LEFT_BYTES.load(Relaxed) + limit / GROWTH_DIVISOR;
    let allowed = after_growth.max(limit - limit / MARGIN_DIVISOR);
    // The new bytes have not been touched yet.
    let room = allowed.saturating_sub(resident.saturating_add(bytes));
    UNWATCHED_BYTES.store(room / LOOK_DIVISOR, Relaxed);
    if room == 0 {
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
