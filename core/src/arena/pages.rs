//! Makes fresh memory cheap for a thread that holds a lot of it.
//!
//! The first touch of each page of 4 KiB is a fault, which takes longer than most of what a run does
//! with that page. So a thread that has allocated a few megabytes asks for huge pages, and keeps the
//! allocator from giving freed memory back. **A plain scan stays below that**, and so stays small.
#![allow(unsafe_code)]

use std::cell::Cell;

/// A thread's heap is prepared once it has allocated this much.
const BUSY_BYTES: usize = 6 << 20;

/// Less than this would leave most of a huge page unused. A virtual machine may take milliseconds to
/// provide one.
const EXPECTED_BYTES: usize = 1 << 20;

/// A smaller budget asks for a small process, and huge pages would round that up.
const MIN_BUDGET_BYTES: usize = 128 << 20;

/// A buffer of this size holds a whole huge page, wherever it starts.
const LARGE_BUFFER_BYTES: usize = 4 << 20;

thread_local! {
    static ALLOCATED_BYTES: Cell<usize> = const { Cell::new(0) };
}

/// Notes that a buffer has just been allocated, under a budget with this limit.
pub fn note_allocation<T>(buffer: &mut Vec<T>, budget_bytes: usize) {
    if budget_bytes < MIN_BUDGET_BYTES {
        return;
    }
    let bytes = size_of::<T>() * buffer.capacity();
    if bytes >= LARGE_BUFFER_BYTES {
        ask_for_huge_pages(buffer.as_mut_ptr().cast(), bytes);
    }
    count_allocation(bytes);
}

/// Notes that this thread is about to work through so many bytes, under a budget with this limit.
pub fn expect_bytes(bytes: usize, budget_bytes: usize) {
    if budget_bytes >= MIN_BUDGET_BYTES && bytes >= EXPECTED_BYTES {
        count_allocation(BUSY_BYTES);
    }
}

fn count_allocation(bytes: usize) {
    let before = ALLOCATED_BYTES.get();
    if before < BUSY_BYTES {
        ALLOCATED_BYTES.set(before.saturating_add(bytes));
        if ALLOCATED_BYTES.get() >= BUSY_BYTES {
            prepare_heap();
        }
    }
}

/// When glibc frees a block of up to 32 MiB, it serves smaller ones from its heap from then on, and
/// keeps twice as much of that heap when it is free. These blocks are never touched, so they take no
/// memory. The advice stays with their addresses, from which the next allocations come.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
fn prepare_heap() {
    use std::{
        alloc::{GlobalAlloc, Layout, System},
        hint::black_box,
    };
    const FIRST: &[Layout] = &[Layout::new::<[u8; 31 << 20]>()];
    const FROM_HEAP: &[Layout] = &[Layout::new::<[u8; 29 << 20]>(); 2];
    for layouts in [FIRST, FROM_HEAP] {
        // SAFETY: no layout has the size zero.
        let allocate = |&layout| (black_box(unsafe { System.alloc(layout) }), layout);
        let blocks: Vec<(*mut u8, Layout)> = layouts.iter().map(allocate).collect();
        for (block, layout) in blocks.into_iter().filter(|(block, _)| !block.is_null()) {
            ask_for_huge_pages(block, layout.size());
            // SAFETY: the block has just come from this allocator, with this layout.
            unsafe { System.dealloc(block, layout) };
        }
    }
}

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
fn prepare_heap() {}

/// `start` and `bytes` are those of an allocation of many pages.
#[cfg(target_os = "linux")]
fn ask_for_huge_pages(start: *mut u8, bytes: usize) {
    let skipped = start.align_offset(rustix::param::page_size());
    let first_page = start.wrapping_add(skipped).cast();
    let advice = rustix::mm::Advice::LinuxHugepage;
    // SAFETY: this advice changes neither the contents of a page nor the access to it. A system
    // without huge pages only refuses it.
    let _ = unsafe { rustix::mm::madvise(first_page, bytes.saturating_sub(skipped), advice) };
}

#[cfg(not(target_os = "linux"))]
fn ask_for_huge_pages(_: *mut u8, _: usize) {}
