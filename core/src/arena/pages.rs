//! Makes fresh memory cheap for a thread that holds a lot of it.
//!
//! The first touch of each page of 4 KiB is a fault, which takes longer than most of what a run does
//! with that page. So a thread that has allocated a few megabytes asks for huge pages, and keeps the
//! allocator from giving freed memory back. **A plain scan stays below that**, and so stays small.
#![allow(unsafe_code)]

use std::{cell::Cell, hint::black_box};

/// A thread's heap is prepared once it has allocated this much.
const BUSY_BYTES: usize = 6 << 20;

/// A smaller budget asks for a small process, and huge pages would round that up.
const MIN_BUDGET_BYTES: usize = 128 << 20;

/// A buffer of this size holds a whole huge page, wherever it starts.
const LARGE_BUFFER_BYTES: usize = 4 << 20;

/// When glibc frees a block of up to 32 MiB, it serves smaller ones from its heap from then on, and
/// keeps twice as much of that heap when it is free.
const FREED_BLOCK_BYTES: usize = 31 << 20;
const HEAP_BLOCK_BYTES: usize = 29 << 20;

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
        ask_for_huge_pages(buffer);
    }
    let before = ALLOCATED_BYTES.get();
    if before < BUSY_BYTES {
        ALLOCATED_BYTES.set(before.saturating_add(bytes));
        if ALLOCATED_BYTES.get() >= BUSY_BYTES {
            prepare_heap();
        }
    }
}

/// The blocks are never touched, so they take no memory. The advice stays with their addresses, from
/// which the next allocations come.
fn prepare_heap() {
    let untouched = |bytes| {
        let mut block = Vec::<u8>::new();
        // Without the block, later allocations are only slower.
        let _ = block.try_reserve_exact(bytes);
        black_box(block)
    };
    drop(untouched(FREED_BLOCK_BYTES));
    for block in &mut [HEAP_BLOCK_BYTES; 2].map(untouched) {
        ask_for_huge_pages(block);
    }
}

#[cfg(target_os = "linux")]
fn ask_for_huge_pages<T>(buffer: &mut Vec<T>) {
    let start = buffer.as_mut_ptr().cast::<u8>();
    let skipped = start.align_offset(rustix::param::page_size());
    let Some(len) = (size_of::<T>() * buffer.capacity()).checked_sub(skipped) else {
        return;
    };
    let advice = rustix::mm::Advice::LinuxHugepage;
    // SAFETY: the range starts at a page of the buffer's allocation, and this advice changes neither
    // the contents of a page nor the access to it. A system without huge pages only refuses it.
    let _ = unsafe { rustix::mm::madvise(start.wrapping_add(skipped).cast(), len, advice) };
}

#[cfg(not(target_os = "linux"))]
fn ask_for_huge_pages<T>(_: &mut Vec<T>) {}
