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

    /// For `COUNT` rows from `first`: the first bytes of each field, or those after its first, and its length.
    #[inline(always)]
    pub fn heads<const COUNT: usize>(&self, first: usize, skips_one: bool) -> ([[u8; WIDTH]; COUNT], [u32; COUNT]) {
        assert!(self.rows.checked_sub(COUNT).is_some_and(|last| first <= last));
        let (mut heads, mut lengths) = ([[0; WIDTH]; COUNT], [0; COUNT]);
        let mut row = self.positions.as_ptr().wrapping_add(first * self.stride).cast::<i32>();
        for index in 0..COUNT {
            // SAFETY: the row is below `rows`, for all of which `new` found both positions.
            let (before, end) = unsafe { (row.read(), row.add(1).read()) };
            let start = before as isize + 1 + isize::from(skips_one);
            // SAFETY: the position is sealed, so `start` lies from 0 to `last_start + 1`, and `new` found `WIDTH` bytes
            // after that. Bytes need no alignment.
            heads[index] = unsafe { self.data.as_ptr().offset(start).cast::<[u8; WIDTH]>().read() };
            lengths[index] = end.wrapping_sub(start as i32) as u32;
            row = row.wrapping_add(self.stride);
        }
        (heads, lengths)
    }
}
