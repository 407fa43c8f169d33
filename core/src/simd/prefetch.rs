//! Asks for memory ahead of its use, so that many misses of the cache overlap.
#![allow(unsafe_code)]

const LINE_BYTES: usize = 64;

/// Starts to load the item at `index`, if there is one. It changes nothing but the time.
#[inline(always)]
pub fn prefetch<T>(items: &[T], index: usize) {
    let address = items.as_ptr().wrapping_add(index);
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has the instruction, and it faults on no address.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(address.cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}

/// Starts to load some items.
#[inline(always)]
pub fn prefetch_all<T>(items: &[T]) {
    for index in (0..items.len()).step_by(LINE_BYTES / size_of::<T>()) {
        prefetch(items, index);
    }
}

/// Starts to load the room for `count` items of a list, a page after its end. A long list is written to
/// memory that is in no cache, and the processor does not look beyond a page by itself.
#[inline(always)]
pub fn prefetch_room<T>(items: &[T], count: usize) {
    const PAGE_BYTES: usize = 4096;
    let first = items.len() + PAGE_BYTES / size_of::<T>();
    for index in (first..first + count).step_by(LINE_BYTES / size_of::<T>()) {
        prefetch(items, index);
    }
}
