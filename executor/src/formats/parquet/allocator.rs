//! Keeps the allocator from giving memory back to the system that is soon needed again.
//!
//! Pages and row groups are allocated anew each time, and glibc gives memory back as soon as twice
//! its largest freed block lies unused. Freeing one large block, which is never touched, keeps it
//! from faulting the same memory in again and again.

use std::hint::black_box;

use tamis_core::budget::Budget;

/// glibc takes no notice of a block of 32 MiB or more.
const MAX_BLOCK_BYTES: usize = 31 << 20;

/// Lets the allocator keep about twice `bytes` for reuse, if the budget has room for `bytes`.
pub fn raise_trim_threshold(bytes: usize, budget: &Budget) {
    let bytes = bytes.min(MAX_BLOCK_BYTES);
    if let Ok(_charge) = budget.charge(bytes) {
        drop(black_box(Vec::<u8>::with_capacity(bytes)));
    }
}
