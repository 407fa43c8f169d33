//! Loads the starts of many fields with one check of bounds for them all.
#![allow(unsafe_code)]

use std::ops::Deref;

use super::Level;
use crate::{
    budget::{Budget, Buffer},
    dispatch,
};

/// Positions in a text, each that of the byte before a field. `u32::MAX` stands before the first
/// byte.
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
        Self {
            list: Buffer::new(budget),
            sealed: 0,
            last_start: 0,
        }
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
        self.last_start = dispatch!(level, |_| list
            .iter()
            .fold(0, |last: u32, at| last.max(at.wrapping_add(1))));
        self.sealed = count;
    }

    /// The sealed positions from `first` on.
    #[inline(always)]
    pub fn sealed(&self, first: usize) -> Sealed<'_> {
        Sealed {
            list: &self.list[first..self.sealed],
            last_start: self.last_start,
        }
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

/// Fields of `data`, the one in row `r` lying between `positions[r × stride]` and the next
/// position.
#[derive(Clone, Copy)]
pub struct Gather<'a, const WIDTH: usize> {
    data: &'a [u8],
    positions: &'a [u32],
    stride: usize,
    rows: usize,
}

impl<'a, const WIDTH: usize> Gather<'a, WIDTH> {
    /// The `rows` from `first`. Panics unless `sealed` has both ends of each, and `data` has more
    /// than `WIDTH` bytes from every start.
    #[inline(always)]
    pub fn new(
        data: &'a [u8],
        sealed: Sealed<'a>,
        stride: usize,
        first: usize,
        rows: usize,
    ) -> Self {
        let positions = &sealed.list[first * stride..];
        let last = rows
            .checked_sub(1)
            .and_then(|last| last.checked_mul(stride));
        assert!(last.is_some_and(|last| last < positions.len().saturating_sub(1)));
        assert!(
            i32::try_from(sealed.last_start).is_ok()
                && sealed.last_start as usize + WIDTH < data.len()
        );
        Self {
            data,
            positions,
            stride,
            rows,
        }
    }

    /// For `COUNT` rows from `first`: the first bytes of each field, or those after its first.
    #[inline(always)]
    pub fn heads<const COUNT: usize>(&self, first: usize, skips_one: bool) -> [[u8; WIDTH]; COUNT] {
        assert!(
            self.rows
                .checked_sub(COUNT)
                .is_some_and(|last| first <= last)
        );
        let mut heads = [[0; WIDTH]; COUNT];
        let mut row = self
            .positions
            .as_ptr()
            .wrapping_add(first * self.stride)
            .cast::<i32>();
        for head in &mut heads {
            // SAFETY: the row is below `rows`, for all of which `new` found both positions.
            let before = unsafe { row.read() };
            let start = before as isize + 1 + isize::from(skips_one);
            // SAFETY: the position is sealed, so `start` lies from 0 to `last_start + 1`, and `new`
            // found `WIDTH` bytes after that. Bytes need no alignment.
            *head = unsafe {
                self.data
                    .as_ptr()
                    .offset(start)
                    .cast::<[u8; WIDTH]>()
                    .read()
            };
            row = row.wrapping_add(self.stride);
        }
        heads
    }
}

impl Gather<'_, 8> {
    /// For each of 64 rows: the positions on both sides of its field, the one before it in the low
    /// half, and the field's first eight bytes.
    #[inline(always)]
    pub fn bounds_and_heads(
        &self,
        rows: &[u32; 64],
        bounds: &mut [u64; 64],
        heads: &mut [u64; 64],
    ) {
        assert!((rows.iter().fold(0, |last, &row| last.max(row)) as usize) < self.rows);
        for (rows, (bounds, heads)) in rows
            .chunks_exact(8)
            .zip(bounds.chunks_exact_mut(8).zip(heads.chunks_exact_mut(8)))
        {
            for ((&row, bounds), head) in rows.iter().zip(bounds).zip(heads) {
                // SAFETY: the row was found to be below `rows`.
                (*bounds, *head) = unsafe {
                    self.read_field(self.positions.as_ptr().add(row as usize * self.stride))
                };
            }
        }
    }

    /// The same for its first 64 rows.
    #[inline(always)]
    pub fn first_bounds_and_heads(&self, bounds: &mut [u64; 64], heads: &mut [u64; 64]) {
        assert!(self.rows >= 64);
        let mut row = self.positions.as_ptr();
        for (bounds, heads) in bounds.chunks_exact_mut(8).zip(heads.chunks_exact_mut(8)) {
            for (bounds, head) in bounds.iter_mut().zip(heads) {
                // SAFETY: the row is below 64, and so below `rows`.
                (*bounds, *head) = unsafe { self.read_field(row) };
                row = row.wrapping_add(self.stride);
            }
        }
    }

    /// # Safety
    ///
    /// `row` must point to the first position of a row below `rows`.
    #[inline(always)]
    unsafe fn read_field(&self, row: *const u32) -> (u64, u64) {
        // SAFETY: `new` found both positions of each such row. They are sealed, so the field starts
        // from 0 to `last_start`, and `new` found eight bytes after that.
        unsafe {
            let bounds = read_word(row.cast());
            (
                bounds,
                read_word(self.data.as_ptr().offset(bounds as i32 as isize + 1)),
            )
        }
    }
}

/// Reads eight bytes, the first into the lowest. The read is volatile so that the compiler does not
/// join several into a gather instruction, which is much slower than plain loads on many
/// processors.
///
/// # Safety
///
/// Eight bytes from `at` must be readable. They need no alignment.
#[inline(always)]
unsafe fn read_word(at: *const u8) -> u64 {
    #[repr(C, packed)]
    struct Unaligned(u64);
    // SAFETY: the caller vouches for the bytes, and the type has no alignment.
    unsafe { at.cast::<Unaligned>().read_volatile().0 }
}

/// Reads the eight bytes of `data` at each of `starts`, the first into the lowest byte. Unless
/// `data` has them all, it reads nothing and gives `false`.
#[inline(always)]
#[must_use]
pub fn load_words(data: &[u8], starts: &[u64; 64], words: &mut [u64; 64]) -> bool {
    let last_start = (data.len() as u64).wrapping_sub(8);
    // The top bit is set by a start that is too large, and by data that is too short.
    let mut beyond = last_start;
    for &start in starts {
        beyond |= start | last_start.wrapping_sub(start);
    }
    if beyond >> 63 != 0 {
        return false;
    }
    for (words, starts) in words
        .as_chunks_mut::<8>()
        .0
        .iter_mut()
        .zip(starts.as_chunks::<8>().0)
    {
        for (word, &start) in words.iter_mut().zip(starts) {
            // SAFETY: `data` was found to have eight bytes at each start.
            *word = unsafe { read_word(data.as_ptr().add(start as usize)) };
        }
    }
    true
}
