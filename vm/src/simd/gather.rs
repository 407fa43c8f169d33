//! Loads the starts of many fields with one check of bounds for them all.
#![allow(unsafe_code)]

use std::ops::Deref;

use super::Level;
use crate::{
    budget::{Budget, Buffer},
    dispatch,
};

/// Positions in a text, each that of the byte before a field. `u32::MAX` stands before the first byte.
pub struct Positions {
    list: Buffer<u32>,
    /// No field of the first `sealed` positions starts after `last_start`.
    sealed: usize,
    last_start: u32,
}

/// Some sealed positions.
#[derive(Clone, Copy)]
pub struct Sealed<'a> {
    list: &'a [u32],
    last_start: u32,
}

impl Positions {
    pub fn new(budget: &Budget) -> Self {
        Self { list: Buffer::new(budget), sealed: 0, last_start: 0 }
    }

    /// The list, of which nothing is sealed any longer.
    #[inline(always)]
    pub fn edit(&mut self) -> &mut Buffer<u32> {
        self.sealed = 0;
        &mut self.list
    }

    /// Finds how far the first `count` positions reach.
    pub fn seal(&mut self, level: Level, count: usize) {
        let list = &self.list[..count];
        self.last_start = dispatch!(level, |_| list.iter().fold(0, |last: u32, at| last.max(at.wrapping_add(1))));
        self.sealed = count;
    }

    /// The sealed positions from `first` on.
    #[inline(always)]
    pub fn sealed(&self, first: usize) -> Sealed<'_> {
        Sealed { list: &self.list[first..self.sealed], last_start: self.last_start }
    }
}

impl Deref for Positions {
    type Target = Buffer<u32>;

    #[inline(always)]
    fn deref(&self) -> &Buffer<u32> {
        &self.list
    }
}

impl Deref for Sealed<'_> {
    type Target = [u32];

    #[inline(always)]
    fn deref(&self) -> &[u32] {
        self.list
    }
}

/// Fields of `data`, the one in row `r` lying between `positions[r × stride]` and the next position.
#[derive(Clone, Copy)]
pub struct Gather<'a, const WIDTH: usize> {
    data: &'a [u8],
    positions: &'a [u32],
    stride: usize,
    rows: usize,
}

impl<'a, const WIDTH: usize> Gather<'a, WIDTH> {
    /// The `rows` from `first`. Panics unless `sealed` has both ends of each, and `data` has more than `WIDTH` bytes from
    /// every start.
    #[inline(always)]
    pub fn new(data: &'a [u8], sealed: Sealed<'a>, stride: usize, first: usize, rows: usize) -> Self {
        let positions = &sealed.list[first * stride..];
        let last = rows.checked_sub(1).and_then(|last| last.checked_mul(stride));
        assert!(last.is_some_and(|last| last < positions.len().saturating_sub(1)));
        assert!(i32::try_from(sealed.last_start).is_ok() && sealed.last_start as usize + WIDTH < data.len());
        Self { data, positions, stride, rows }
    }

    /// For `COUNT` rows from `first`: the first bytes of each field, or those after its first.
    #[inline(always)]
    pub fn heads<const COUNT: usize>(&self, first: usize, skips_one: bool) -> [[u8; WIDTH]; COUNT] {
        assert!(self.rows.checked_sub(COUNT).is_some_and(|last| first <= last));
        let mut heads = [[0; WIDTH]; COUNT];
        let mut row = self.positions.as_ptr().wrapping_add(first * self.stride).cast::<i32>();
        for head in &mut heads {
            // SAFETY: the row is below `rows`, for all of which `new` found both positions.
            let before = unsafe { row.read() };
            let start = before as isize + 1 + isize::from(skips_one);
            // SAFETY: the position is sealed, so `start` lies from 0 to `last_start + 1`, and `new` found `WIDTH` bytes
            // after that. Bytes need no alignment.
            *head = unsafe { self.data.as_ptr().offset(start).cast::<[u8; WIDTH]>().read() };
            row = row.wrapping_add(self.stride);
        }
        heads
    }

    /// For as many rows as `out` has: the positions on both sides of each field, the one before it in the low half.
    #[inline(always)]
    pub fn bounds(&self, out: &mut [u64]) {
        assert!(out.len() <= self.rows);
        let mut row = self.positions.as_ptr();
        for bounds in out {
            // SAFETY: the row is below `rows`, for all of which `new` found both positions. The machine is little-endian.
            *bounds = unsafe { row.cast::<u64>().read_unaligned() };
            row = row.wrapping_add(self.stride);
        }
    }
}

/// The eight bytes of `data` at each of `starts`, the first in the lowest byte. Panics unless `data` has them all.
#[inline(always)]
pub fn load_words(data: &[u8], starts: &[u64; 64]) -> [u64; 64] {
    let last_start = (data.len() as u64).wrapping_sub(8);
    // The top bit is set by a start that is too large, and by data that is too short.
    let mut beyond = last_start;
    for &start in starts {
        beyond |= start | last_start.wrapping_sub(start);
    }
    assert!(beyond >> 63 == 0);
    let mut words = [0; 64];
    for (word, &start) in words.iter_mut().zip(starts) {
        // SAFETY: the assertion found eight bytes of `data` at each start. Bytes need no alignment.
        *word = u64::from_le_bytes(unsafe { data.as_ptr().add(start as usize).cast::<[u8; 8]>().read() });
    }
    words
}
