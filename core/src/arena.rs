//! A worker's arena: it holds the columns of one batch, and is reset for the next.
//!
//! It is a bump allocator whose chunks are charged to the budget. `bumpalo` chooses the size of a
//! chunk itself, so the arena first charges an upper bound and allows that much, and then refunds
//! what was not taken. At all other times the allocation limit forbids a new chunk.

pub mod pages;
pub mod resident;

use std::{alloc::Layout, cell::RefCell};

use bumpalo::Bump;

use crate::{
    Result,
    budget::{Budget, Charge},
};

/// `bumpalo` rounds a chunk up to a power of two or to a page.
const PAGE: usize = 4096;
/// Covers the footer that `bumpalo` adds to each chunk, and that its limit does not count.
const FOOTER: usize = 64;

/// A first chunk holds a few columns of a whole batch, so that no later batch moves to fresh pages.
/// It takes no more than one part in so many of the free budget.
const FIRST_CHUNK_BYTES: usize = 192 << 10;
const FIRST_CHUNK_DIVISOR: usize = 1024;

/// Memory for values that all live until the next [`reset`](Self::reset).
pub struct Arena {
    bump: Bump,
    charge: RefCell<Charge>,
}

impl Arena {
    /// An empty arena, which allocates nothing.
    pub fn new(budget: &Budget) -> Self {
        let bump = Bump::new();
        bump.set_allocation_limit(Some(0));
        Self {
            bump,
            charge: RefCell::new(budget.open()),
        }
    }

    /// Allocates `len` items, each made by `item`. They are never dropped.
    #[inline]
    pub fn slice_with<T>(&self, len: usize, mut item: impl FnMut() -> T) -> Result<&mut [T]> {
        const { assert!(!std::mem::needs_drop::<T>()) };
        // The second term covers padding for alignment.
        let bytes = len
            .saturating_mul(size_of::<T>())
            .saturating_add(2 * align_of::<T>().max(8));
        let grows = self.bump.chunk_capacity() < bytes;
        if grows {
            self.allow_chunk(bytes)?;
        }
        let slice = self.bump.try_alloc_slice_fill_with(len, |_| item());
        if grows {
            self.refund_unused();
        }
        slice.map_err(|_| self.charge.borrow().budget().exhausted(bytes))
    }

    /// Allocates `len` copies of `item`.
    #[inline]
    pub fn slice<T: Copy>(&self, len: usize, item: T) -> Result<&mut [T]> {
        self.slice_with(len, || item)
    }

    /// Moves one item into the arena.
    pub fn place<T>(&self, item: T) -> Result<&mut T> {
        let slot = &mut self.slice_with(1, || None)?[0];
        Ok(slot.insert(item))
    }

    /// Charges for a new chunk that holds `bytes`, and lets `bumpalo` allocate it. If the budget is
    /// ample, the chunk may be larger than all before it, so that chunks stay few.
    #[cold]
    fn allow_chunk(&self, bytes: usize) -> Result<()> {
        let mut charge = self.charge.borrow_mut();
        let held = charge.bytes();
        // `bumpalo` halves the size of its last chunk until that fits the limit, but stops at the
        // request. So the limit must cover the request after rounding.
        let min_allowance = bytes.saturating_add(bytes.min(PAGE) + PAGE / 4);
        let wanted = min_allowance.saturating_mul(2).max(2 * held);
        let affordable = charge.budget().available() / 2;
        let allowance = wanted.min(affordable).max(min_allowance);
        charge.resize(held.saturating_add(allowance).saturating_add(FOOTER))?;
        self.bump
            .set_allocation_limit(Some(self.bump.allocated_bytes() + allowance));
        Ok(())
    }

    /// Refunds what was allowed and not taken, and forbids another chunk.
    fn refund_unused(&self) {
        self.bump
            .set_allocation_limit(Some(self.bump.allocated_bytes()));
        let mut charge = self.charge.borrow_mut();
        let held = self
            .bump
            .allocated_bytes_including_metadata()
            .min(charge.bytes());
        charge.resize(held).expect("a refund cannot fail");
    }

    /// Allocates a chunk without touching it. If that fails, the first slice gets one of its own size.
    #[cold]
    fn open_first_chunk(&self, max_bytes: usize) {
        let affordable = self.charge.borrow().budget().available() / FIRST_CHUNK_DIVISOR;
        let bytes = FIRST_CHUNK_BYTES.min(max_bytes).min(affordable);
        if let Ok(layout) = Layout::array::<u8>(bytes)
            && bytes >= PAGE
            && self.allow_chunk(bytes).is_ok()
        {
            let _ = self.bump.try_alloc_layout(layout);
        }
    }

    /// Frees everything, and keeps the last chunk if it is no larger than `max_kept_bytes`.
    pub fn reset(&mut self, max_kept_bytes: usize) {
        if self.bump.allocated_bytes() == 0 {
            self.open_first_chunk(max_kept_bytes / 4);
        }
        self.bump.reset();
        if self.bump.allocated_bytes() > max_kept_bytes {
            self.bump = Bump::new();
        }
        self.refund_unused();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_request_that_the_budget_allows_is_met_and_charged() {
        for first in [1, 100, 500, 3000, 4096, 5000, 70_000] {
            for second in [1, 449, 1000, 4000, 4097, 9000, 100_000] {
                let budget = Budget::new(3 * (first + second) + 4 * PAGE);
                let arena = Arena::new(&budget);
                assert_eq!(
                    arena.slice(first, 1u8).unwrap().len()
                        + arena.slice(second, 2u8).unwrap().len(),
                    first + second
                );
                assert_eq!(
                    budget.limit() - budget.available(),
                    arena.bump.allocated_bytes_including_metadata()
                );
                assert!(arena.slice(budget.limit(), 0u8).is_err());
            }
        }
    }
}
