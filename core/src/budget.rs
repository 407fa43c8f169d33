//! Counted memory: one budget for a run, charged before allocating and refunded on drop.

use std::{
    ops::{Deref, DerefMut},
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use crate::{
    Error, Result,
    error::{Limit, Report},
};

#[derive(Clone, Debug)]
pub struct Budget(Arc<Counts>);

#[derive(Debug)]
struct Counts {
    limit: usize,
    used: AtomicUsize,
    peak: AtomicUsize,
}

impl Budget {
    pub fn new(limit: usize) -> Self {
        Self(Arc::new(Counts {
            limit,
            used: AtomicUsize::new(0),
            peak: AtomicUsize::new(0),
        }))
    }

    pub fn unlimited() -> Self {
        Self::new(usize::MAX)
    }

    pub fn limit(&self) -> usize {
        self.0.limit
    }

    pub fn peak(&self) -> usize {
        self.0.peak.load(Relaxed)
    }

    pub fn available(&self) -> usize {
        self.0.limit - self.0.used.load(Relaxed)
    }

    /// A charge of nothing, to be resized.
    pub fn open(&self) -> Charge {
        Charge {
            budget: self.clone(),
            bytes: 0,
        }
    }

    pub fn charge(&self, bytes: usize) -> Result<Charge> {
        let mut charge = self.open();
        charge.resize(bytes)?;
        Ok(charge)
    }

    #[cold]
    pub fn exhausted(&self, more: usize) -> Error {
        let what = format_args!("the run needs {more} more bytes of memory");
        Report::limit(Limit::Memory, self.0.limit, what)
            .help("raise it with --memory")
            .error()
    }
}

/// Bytes taken from a budget until this is dropped.
#[derive(Debug)]
pub struct Charge {
    budget: Budget,
    bytes: usize,
}

impl Charge {
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn budget(&self) -> &Budget {
        &self.budget
    }

    pub fn resize(&mut self, bytes: usize) -> Result<()> {
        let counts = &self.budget.0;
        if bytes > self.bytes {
            let more = bytes - self.bytes;
            let add = |used: usize| used.checked_add(more).filter(|&used| used <= counts.limit);
            let before = counts
                .used
                .fetch_update(Relaxed, Relaxed, add)
                .map_err(|_| self.budget.exhausted(more))?;
            counts.peak.fetch_max(before + more, Relaxed);
        } else if bytes < self.bytes {
            counts.used.fetch_sub(self.bytes - bytes, Relaxed);
        }
        self.bytes = bytes;
        Ok(())
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.budget.0.used.fetch_sub(self.bytes, Relaxed);
    }
}

/// A vector whose capacity is charged to a budget.
#[derive(Debug)]
pub struct Buffer<T> {
    items: Vec<T>,
    charge: Charge,
}

impl<T> Buffer<T> {
    pub fn new(budget: &Budget) -> Self {
        Self {
            items: Vec::new(),
            charge: budget.open(),
        }
    }

    pub fn with_capacity(budget: &Budget, capacity: usize) -> Result<Self> {
        let mut buffer = Self::new(budget);
        buffer.room(capacity)?;
        Ok(buffer)
    }

    pub fn collect(
        budget: &Budget,
        items: impl ExactSizeIterator<Item = Result<T>>,
    ) -> Result<Self> {
        let mut buffer = Self::with_capacity(budget, items.len())?;
        items.into_iter().try_for_each(|item| buffer.push(item?))?;
        Ok(buffer)
    }

    pub fn budget(&self) -> &Budget {
        &self.charge.budget
    }

    pub fn charged_bytes(&self) -> usize {
        self.charge.bytes
    }

    /// Makes room for `more` items and lends the vector, to which the caller may add that many.
    #[inline(always)]
    pub fn room(&mut self, more: usize) -> Result<&mut Vec<T>> {
        debug_assert!(
            self.items.capacity() * size_of::<T>() <= self.charge.bytes,
            "a buffer grew uncharged"
        );
        if more > self.items.capacity() - self.items.len() {
            self.grow(more)?;
        }
        Ok(&mut self.items)
    }

    /// Doubles if the budget allows, and otherwise takes half of what is left. Both blocks count
    /// during the move.
    #[cold]
    fn grow(&mut self, more: usize) -> Result<()> {
        let size = size_of::<T>().max(1);
        let least = self.items.len().saturating_add(more);
        let spare = (self.budget().available() / size).saturating_sub(least);
        let capacity = (self.items.capacity() * 2).clamp(least, least.saturating_add(spare / 2));
        let charge = self.budget().charge(capacity.saturating_mul(size))?;
        self.items
            .try_reserve_exact(capacity - self.items.len())
            .map_err(|_| self.budget().exhausted(charge.bytes))?;
        self.charge = charge;
        Ok(())
    }

    #[inline(always)]
    pub fn push(&mut self, item: T) -> Result<()> {
        self.room(1)?.push(item);
        Ok(())
    }

    pub fn truncate(&mut self, len: usize) {
        self.items.truncate(len);
    }

    pub fn clear(&mut self) {
        self.items.clear();
    }

    /// Empties the buffer, and gives its memory back if it holds more than `most` bytes.
    pub fn recycle(&mut self, most: usize) {
        if self.charge.bytes > most {
            *self = Self::new(self.budget());
        }
        self.clear();
    }

    pub fn drain(&mut self) -> std::vec::Drain<'_, T> {
        self.items.drain(..)
    }
}

impl<T: Clone> Buffer<T> {
    #[inline(always)]
    pub fn filled(budget: &Budget, len: usize, item: T) -> Result<Self> {
        let mut buffer = Self::new(budget);
        buffer.resize(len, item)?;
        Ok(buffer)
    }

    #[inline(always)]
    pub fn extend(&mut self, items: &[T]) -> Result<()> {
        self.room(items.len())?.extend_from_slice(items);
        Ok(())
    }

    #[inline]
    pub fn resize(&mut self, len: usize, item: T) -> Result<()> {
        self.room(len.saturating_sub(self.items.len()))?
            .resize(len, item);
        Ok(())
    }

    /// Lengthens the buffer to at least `len`, keeping what it holds.
    #[inline]
    pub fn at_least(&mut self, len: usize, item: T) -> Result<()> {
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
        self.extend(bytes)
            .map(|()| bytes.len())
            .map_err(std::io::Error::other)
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
