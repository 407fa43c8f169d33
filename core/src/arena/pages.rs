//! Makes fresh memory cheap for a thread that holds a lot of it.
//!
//! The first touch of each page of 4 KiB is a fault, which takes longer than most of what a run does
//! with that page. So a thread that has allocated a few megabytes asks for huge pages, and keeps the
//! allocator from giving freed memory back. **A plain scan stays below that**, and so stays small.
#![allow(unsafe_code)]

use std::{
    alloc::{GlobalAlloc, Layout, System},
    cell::Cell,
    hint::black_box,
};

use super::resident;

/// A thread's heap is prepared once it has allocated this much.
const BUSY_BYTES: usize = 3 << 19;

/// Less than this would leave most of a huge page unused. A virtual machine may take milliseconds to
/// provide one.
const EXPECTED_BYTES: usize = 1 << 20;

/// A smaller budget asks for a small process, and huge pages would round that up.
const MIN_BUDGET_BYTES: usize = 128 << 20;

/// A buffer of this size holds a whole huge page, wherever it starts.
const LARGE_BUFFER_BYTES: usize = 4 << 20;

/// The buffers of a plain scan fit in this much.
const FIRST_HEAP_BYTES: usize = 2 << 20;

thread_local! {
    static HAS_HEAP: Cell<bool> = const { Cell::new(false) };
    static ALLOCATED_BYTES: Cell<usize> = const { Cell::new(0) };
}

/// Notes that a buffer has just been allocated, under a budget with this limit and this peak.
pub fn note_allocation<T>(buffer: &mut Vec<T>, budget_bytes: usize, peak_bytes: usize) {
    if budget_bytes < MIN_BUDGET_BYTES {
        return;
    }
    let bytes = size_of::<T>() * buffer.capacity();
    if bytes >= LARGE_BUFFER_BYTES {
        ask_for_huge_pages(buffer.as_mut_ptr().cast(), bytes);
    }
    count_allocation(bytes);
    resident::note_allocation(bytes, budget_bytes, peak_bytes);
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

/// Notes that this thread begins to read, under a budget with this limit. Its first buffers then come from
/// one step of its heap. Otherwise each would change the map of the process, which stops all its threads.
pub fn expect_buffers(budget_bytes: usize) {
    if cfg!(target_env = "gnu") && budget_bytes >= MIN_BUDGET_BYTES && !HAS_HEAP.replace(true) {
        drop(widen_heap::<1>(FIRST_HEAP_BYTES));
    }
}

/// Addresses that are taken from the system's allocator until this is dropped. They are never touched, so
/// they take no memory.
struct Block(*mut u8, Layout);

impl Block {
    fn new(bytes: usize) -> Option<Self> {
        let layout = Layout::array::<u8>(bytes.max(1)).ok()?;
        // SAFETY: the size is not zero.
        let start = black_box(unsafe { System.alloc(layout) });
        (!start.is_null()).then(|| Self(start, layout))
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        // SAFETY: the block has come from this allocator, with this layout.
        unsafe { System.dealloc(self.0, self.1) };
    }
}

/// Grows the heap of this thread by one or two blocks of so many bytes, which stay part of it.
///
/// When glibc frees a block of up to 32 MiB, it serves smaller ones from its heap from then on, and
/// keeps twice as much of that heap when it is free.
fn widen_heap<const BLOCKS: usize>(bytes: usize) -> [Option<Block>; BLOCKS] {
    drop(Block::new(bytes + bytes / 16));
    [bytes; BLOCKS].map(Block::new)
}

/// The advice stays with the addresses of the blocks, from which the next allocations come.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
fn prepare_heap() {
    const HUGE_PAGE_BYTES: usize = 2 << 20;

    thread_local! {
        static SMALL_PAGES: Cell<Option<Block>> = const { Cell::new(None) };
    }

    let blocks = widen_heap::<2>(29 << 20);
    for block in blocks.iter().flatten() {
        ask_for_huge_pages(block.0, block.1.size());
    }
    let top = blocks[0].as_ref().map(|block| block.0);
    drop(blocks);
    // Where the heap has begun with small pages, no huge one can be put. So that part is left unused.
    // It reaches to the end of the heap's first step, where the allocator has written a header.
    if let Some(top) = top {
        let touched_end = top.wrapping_add(FIRST_HEAP_BYTES);
        let unused = Block::new(FIRST_HEAP_BYTES + touched_end.align_offset(HUGE_PAGE_BYTES));
        let _ = SMALL_PAGES.try_with(|own| own.set(unused));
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
