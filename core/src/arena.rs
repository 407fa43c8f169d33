//! A worker's arena: it holds the columns of one batch, and is reset for the next.

use std::cell::RefCell;

use bumpalo::Bump;

use crate::{
    Result,
    budget::{Budget, Charge},
};

/// `bumpalo` rounds a chunk up to a power of two or to a page, and adds a footer that its limit leaves out.
const PAGE: usize = 4096;
const FOOTER: usize = 64;

pub struct Arena {
    bump: Bump,
    charge: RefCell<Charge>,
}

impl Arena {
    pub fn new(budget: &Budget) -> Self {
        let bump = Bump::new();
        bump.set_allocation_limit(Some(0));
        Self {
            bump,
            charge: RefCell::new(budget.open()),
        }
    }

    /// `len` items, each made by `item`. They are never dropped.
    #[inline]
    pub fn slice_with<T>(&self, len: usize, mut item: impl FnMut() -> T) -> Result<&mut [T]> {
        const { assert!(!std::mem::needs_drop::<T>()) };
        let bytes = len
            .saturating_mul(size_of::<T>())
            .saturating_add(2 * align_of::<T>().max(8));
        let grows = self.bump.chunk_capacity() < bytes;
        if grows {
            self.allow(bytes)?;
        }
        let slice = self.bump.try_alloc_slice_fill_with(len, |_| item());
        if grows {
            self.settle();
        }
        slice.map_err(|_| self.charge.borrow().budget().exhausted(bytes))
    }

    #[inline]
    pub fn slice<T: Copy>(&self, len: usize, item: T) -> Result<&mut [T]> {
        self.slice_with(len, || item)
    }

    pub fn place<T>(&self, item: T) -> Result<&mut T> {
        Ok(self.slice_with(1, || None)?[0].insert(item))
    }

    /// Charges for a new chunk: as large as all before it if the budget is ample, so that chunks
    /// stay few.
    #[cold]
    fn allow(&self, bytes: usize) -> Result<()> {
        let mut charge = self.charge.borrow_mut();
        let held = charge.bytes();
        let least = bytes.saturating_add(bytes.min(PAGE) + PAGE / 4);
        // `bumpalo` halves the size of its last chunk until that fits the limit, but stops at the request.
        let more = least
            .saturating_mul(2)
            .max(2 * held)
            .min(charge.budget().available() / 2)
            .max(least);
        charge.resize(held.saturating_add(more).saturating_add(FOOTER))?;
        self.bump
            .set_allocation_limit(Some(self.bump.allocated_bytes() + more));
        Ok(())
    }

    /// Refunds what was allowed and not taken.
    fn settle(&self) {
        self.bump
            .set_allocation_limit(Some(self.bump.allocated_bytes()));
        let mut charge = self.charge.borrow_mut();
        let held = self
            .bump
            .allocated_bytes_including_metadata()
            .min(charge.bytes());
        charge.resize(held).expect("a refund cannot fail");
    }

    /// Frees everything, and keeps the last chunk if it is no larger than `most` bytes.
    pub fn reset(&mut self, most: usize) {
        self.bump.reset();
        if self.bump.allocated_bytes() > most {
            self.bump = Bump::new();
        }
        self.settle();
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
