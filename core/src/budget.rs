//! Counted memory: one budget for a run, charged before allocating and refunded on drop.
//!
//! Whatever grows with the input must be held in a [`Buffer`] or covered by a [`Charge`]. Then a
//! run that needs too much memory fails with an error, and is not killed by the system.

use std::{
    ops::{Deref, DerefMut},
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use crate::{
    Error, ErrorKind, Result,
    arena::pages,
    error::{Cause, Limit},
    hint,
    hint::{Hint, Setting},
};

/// An allocation that the budget does not allow.
#[derive(Debug, thiserror::Error)]
#[error(
    "the run needs {more} more bytes of memory, which exceeds the limit {} = {limit}",
    Limit::Memory.code()
)]
struct BudgetExhausted {
    more: usize,
    limit: usize,
}

impl Cause for BudgetExhausted {
    fn kind(&self) -> ErrorKind {
        ErrorKind::Limit(Limit::Memory)
    }

    fn hint(&self) -> Option<Hint> {
        Some(hint!["raise it with ", Setting::Memory])
    }
}

/// The bytes that a run may hold at one time. Clones share one count, across threads.
#[derive(Clone, Debug)]
pub struct Budget(Arc<Counts>);

#[derive(Debug)]
struct Counts {
    limit: usize,
    used: AtomicUsize,
    peak: AtomicUsize,
}

impl Budget {
    /// A budget of `limit` bytes.
    pub fn new(limit: usize) -> Self {
        Self(Arc::new(Counts {
            limit,
            used: AtomicUsize::new(0),
            peak: AtomicUsize::new(0),
        }))
    }

    /// A budget that counts bytes but has no limit.
    pub fn unlimited() -> Self {
        Self::new(usize::MAX)
    }

    /// The bytes that may be in use at one time.
    pub fn limit(&self) -> usize {
        self.0.limit
    }

    /// The largest number of bytes that were in use at one time.
    pub fn peak(&self) -> usize {
        self.0.peak.load(Relaxed)
    }

    /// The bytes that are not in use. Another thread may take them at any moment.
    pub fn available(&self) -> usize {
        self.0.limit - self.0.used.load(Relaxed)
    }

    /// A charge of zero bytes, which can be resized later.
    pub fn open(&self) -> Charge {
        Charge {
            budget: self.clone(),
            bytes: 0,
        }
    }

    /// Takes `bytes` from the budget, or fails if they are not available.
    pub fn charge(&self, bytes: usize) -> Result<Charge> {
        let mut charge = self.open();
        charge.resize(bytes)?;
        Ok(charge)
    }

    /// The error for a request of `more` bytes that cannot be met.
    #[cold]
    pub fn exhausted(&self, more: usize) -> Error {
        BudgetExhausted {
            more,
            limit: self.0.limit,
        }
        .into()
    }
}

/// Bytes taken from a budget until this is dropped.
#[derive(Debug)]
pub struct Charge {
    budget: Budget,
    bytes: usize,
}

impl Charge {
    /// The bytes that it holds.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// The budget from which they were taken.
    pub fn budget(&self) -> &Budget {
        &self.budget
    }

    /// Changes the charge to `bytes`. Shrinking cannot fail, and a failure changes nothing.
    pub fn resize(&mut self, bytes: usize) -> Result<()> {
        let counts = &self.budget.0;
        if bytes > self.bytes {
            let more = bytes - self.bytes;
            let add = |used: usize| used.checked_add(more).filter(|&used| used <= counts.limit);
            let before = counts
                .used
                .fetch_update(Relaxed, Relaxed, add)
                .map_err(|_| self.budget.exhausted(more))?;
            // Reading is cheaper than writing, and a new peak is rare.
            if before + more > counts.peak.load(Relaxed) {
                counts.peak.fetch_max(before + more, Relaxed);
            }
        } else if bytes < self.bytes {
            counts.used.fetch_sub(self.bytes - bytes, Relaxed);
        }
        self.bytes = bytes;
        Ok(())
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        if self.bytes > 0 {
            self.budget.0.used.fetch_sub(self.bytes, Relaxed);
        }
    }
}

/// A vector whose capacity is charged to a budget.
#[derive(Debug)]
pub struct Buffer<T> {
    items: Vec<T>,
    charge: Charge,
}

impl<T> Buffer<T> {
    /// An empty buffer, which allocates nothing.
    pub fn new(budget: &Budget) -> Self {
        Self {
            items: Vec::new(),
            charge: budget.open(),
        }
    }

    /// An empty buffer with room for `capacity` items.
    pub fn with_capacity(budget: &Budget, capacity: usize) -> Result<Self> {
        let mut buffer = Self::new(budget);
        buffer.room(capacity)?;
        Ok(buffer)
    }

    /// Collects `items`, stopping at the first error.
    pub fn collect(
        budget: &Budget,
        items: impl ExactSizeIterator<Item = Result<T>>,
    ) -> Result<Self> {
        let mut buffer = Self::with_capacity(budget, items.len())?;
        for item in items {
            buffer.push(item?)?;
        }
        Ok(buffer)
    }

    /// The budget to which it is charged.
    pub fn budget(&self) -> &Budget {
        &self.charge.budget
    }

    /// The bytes of its capacity.
    pub fn charged_bytes(&self) -> usize {
        self.charge.bytes
    }

    /// The bytes by which its charge would rise if `more` items were added.
    pub fn growth_bytes(&self, more: usize) -> usize {
        if more <= self.items.capacity() - self.items.len() {
            return 0;
        }
        self.charge.bytes.max(more * size_of::<T>())
    }

    /// Reserves room for `more` items and lends the vector. The caller must not add more than that,
    /// or the vector would grow without being charged.
    #[inline(always)]
    pub fn room(&mut self, more: usize) -> Result<&mut Vec<T>> {
        debug_assert!(
            self.items.capacity() * size_of::<T>() <= self.charge.bytes,
            "a buffer grew uncharged"
        );
        if more > self.items.capacity() - self.items.len() {
            self.grow(more, usize::MAX)?;
        }
        Ok(&mut self.items)
    }

    /// The same for a buffer that is not expected to get more than `expected_len` items. It doubles only
    /// up to that, and beyond it grows by an eighth.
    pub fn room_up_to(&mut self, more: usize, expected_len: usize) -> Result<&mut Vec<T>> {
        let capacity = self.items.capacity();
        if more > capacity - self.items.len() {
            self.grow(more, expected_len.max(capacity + capacity / 8))?;
        }
        Ok(&mut self.items)
    }

    /// Doubles the capacity, up to `max_len`, if the budget allows, and otherwise takes what is needed and half of
    /// the rest. The old and the new allocation are both charged while the items move.
    #[cold]
    fn grow(&mut self, more: usize, max_len: usize) -> Result<()> {
        let item_bytes = size_of::<T>().max(1);
        let min_capacity = self.items.len().saturating_add(more);
        let spare = (self.budget().available() / item_bytes).saturating_sub(min_capacity);
        let max_capacity = min_capacity.saturating_add(spare / 2);
        let doubled = max_len.min(self.items.capacity() * 2);
        let capacity = doubled.clamp(min_capacity, max_capacity);
        let old_bytes = self.charge.bytes;
        let new_bytes = capacity.saturating_mul(item_bytes);
        self.charge.resize(old_bytes.saturating_add(new_bytes))?;
        let reserved = self.items.try_reserve_exact(capacity - self.items.len());
        if reserved.is_err() {
            self.charge.resize(old_bytes)?;
            return Err(self.budget().exhausted(new_bytes));
        }
        let budget = &self.charge.budget;
        pages::note_allocation(&mut self.items, budget.limit(), budget.peak());
        self.charge.resize(new_bytes)
    }

    /// Appends one item.
    #[inline(always)]
    pub fn push(&mut self, item: T) -> Result<()> {
        self.room(1)?.push(item);
        Ok(())
    }

    /// Keeps the first `len` items, and the capacity.
    pub fn truncate(&mut self, len: usize) {
        self.items.truncate(len);
    }

    /// Removes all items, and keeps the capacity.
    pub fn clear(&mut self) {
        self.items.clear();
    }

    /// Empties the buffer, and frees its memory if that is more than `max_bytes`.
    pub fn recycle(&mut self, max_bytes: usize) {
        if self.charge.bytes > max_bytes {
            *self = Self::new(self.budget());
        }
        self.clear();
    }

    /// Gives back its spare room, if the budget can hold the items twice while they move.
    pub fn shrink_to_fit(&mut self) {
        if let Ok(charge) = self.budget().charge(size_of_val(&self.items[..])) {
            self.items.shrink_to_fit();
            self.charge = charge;
        }
    }

    /// The items, which are then no longer charged.
    pub fn into_vec(self) -> Vec<T> {
        self.items
    }

    /// Moves all items out, and keeps the capacity.
    pub fn drain(&mut self) -> std::vec::Drain<'_, T> {
        self.items.drain(..)
    }
}

impl<T: Clone> Buffer<T> {
    /// A buffer of `len` copies of `item`.
    #[inline(always)]
    pub fn filled(budget: &Budget, len: usize, item: T) -> Result<Self> {
        let mut buffer = Self::new(budget);
        buffer.resize(len, item)?;
        Ok(buffer)
    }

    /// Appends copies of `items`.
    #[inline(always)]
    pub fn extend(&mut self, items: &[T]) -> Result<()> {
        self.room(items.len())?.extend_from_slice(items);
        Ok(())
    }

    /// Sets the length, and fills any new places with `item`.
    #[inline]
    pub fn resize(&mut self, len: usize, item: T) -> Result<()> {
        self.room(len.saturating_sub(self.items.len()))?
            .resize(len, item);
        Ok(())
    }

    /// Lengthens the buffer to at least `len`, keeping what it holds.
    #[inline]
    pub fn grow_to(&mut self, len: usize, item: T) -> Result<()> {
        if len > self.items.len() {
            self.resize(len, item)
        } else {
            Ok(())
        }
    }
}

impl<T> Deref for Buffer<T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        &self.items
    }
}

impl<T> DerefMut for Buffer<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.items
    }
}

impl AsRef<[u8]> for Buffer<u8> {
    fn as_ref(&self) -> &[u8] {
        self
    }
}

impl std::io::Write for Buffer<u8> {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.extend(bytes).map_err(std::io::Error::other)?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn growth_counts_both_blocks_and_drop_refunds() {
        let budget = Budget::new(1000);
        let mut buffer = Buffer::filled(&budget, 100, 0u8).unwrap();
        buffer.push(1).unwrap();
        assert_eq!((budget.peak(), budget.available()), (300, 800));
        assert_eq!(buffer.resize(900, 0).unwrap_err().code(), "memory_bytes");
        assert_eq!(buffer.len(), 101);
        drop(buffer);
        assert_eq!(budget.available(), 1000);
    }
}
