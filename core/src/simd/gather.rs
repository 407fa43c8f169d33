//! Loads the first bytes of many fields, with one bounds check for them all.
//!
//! The CSV index is a list of [`Positions`]. *Sealing* the list finds its largest position, once. A
//! [`Gather`] compares that with the length of the text, and then reads without checks. This is
//! sound only because the list cannot change while it is sealed: [`Positions::edit`] unseals it.
//!
//! ```text
//! text        ab,c⏎de,f⏎
//! positions   MAX 2 4 7 9      with a stride of 2, the first column is (MAX, 2) and (4, 7)
//! ```
#![allow(unsafe_code)]

use std::ops::Deref;

use super::level::Level;
use crate::{
    budget::{Budget, Buffer},
    dispatch,
};

/// Positions in a text, each that of the byte before a field. `u32::MAX` stands for -1, the
/// position before the first byte.
pub struct Positions {
    list: Buffer<u32>,
    /// How many positions are sealed.
    sealed: usize,
    /// No field of a sealed position starts after this.
    last_start: u32,
}

/// A slice of sealed positions, with an upper bound on where their fields start.
#[derive(Clone, Copy)]
pub struct Sealed<'a> {
    list: &'a [u32],
    last_start: u32,
}

impl Positions {
    /// An empty list.
    pub fn new(budget: &Budget) -> Self {
        Self {
            list: Buffer::new(budget),
            sealed: 0,
            last_start: 0,
        }
    }

    /// Unseals the list, and lends it to be changed.
    #[inline(always)]
    pub fn edit(&mut self) -> &mut Buffer<u32> {
        self.sealed = 0;
        &mut self.list
    }

    /// Seals the first `count` positions, by finding the last place at which one of their fields
    /// starts.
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

/// Reads `WIDTH` bytes from each field of one column of `data`. The field in row `r` lies between
/// `positions[r × stride]` and the next position.
#[derive(Clone, Copy)]
pub struct Gather<'a, const WIDTH: usize> {
    data: &'a [u8],
    positions: &'a [u32],
    stride: usize,
    rows: usize,
}

impl<'a, const WIDTH: usize> Gather<'a, WIDTH> {
    /// A reader for `rows` rows, starting at row `first`.
    ///
    /// # Panics
    ///
    /// Panics unless `sealed` has both ends of each field, and `data` has more than `WIDTH` bytes
    /// from every start.
    #[inline(always)]
    pub fn new(
        data: &'a [u8],
        sealed: Sealed<'a>,
        stride: usize,
        first: usize,
        rows: usize,
    ) -> Self {
        let positions = &sealed.list[first * stride..];
        let last_row_index = rows
            .checked_sub(1)
            .and_then(|last| last.checked_mul(stride));
        assert!(last_row_index.is_some_and(|index| index < positions.len().saturating_sub(1)));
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

    /// The first `WIDTH` bytes of the fields in `COUNT` rows from `first`. With `skips_one` they
    /// start one byte later, to pass an opening quote. Bytes after a short field are whatever
    /// follows it in the text.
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

/// The two words that are read for one field.
struct FieldWords {
    /// The position before it in the low half, and the position after it in the high half.
    bounds: u64,
    /// Its first eight bytes.
    head: u64,
}

impl Gather<'_, 8> {
    /// Reads the fields of any 64 rows. `bounds` gets the position before each field in its low
    /// half, and the position after it in its high half. `heads` gets the field's first eight
    /// bytes.
    #[inline(always)]
    pub fn bounds_and_heads(
        &self,
        rows: &[u32; 64],
        bounds: &mut [u64; 64],
        heads: &mut [u64; 64],
    ) {
        let max_row = rows.iter().fold(0, |max, &row| max.max(row));
        assert!((max_row as usize) < self.rows);
        // The inner loop has a fixed length of eight, so that the compiler unrolls it.
        for (rows, (bounds, heads)) in rows
            .chunks_exact(8)
            .zip(bounds.chunks_exact_mut(8).zip(heads.chunks_exact_mut(8)))
        {
            for ((&row, bounds), head) in rows.iter().zip(bounds).zip(heads) {
                // SAFETY: the row was found to be below `rows`.
                let field = unsafe {
                    self.read_field(self.positions.as_ptr().add(row as usize * self.stride))
                };
                *bounds = field.bounds;
                *head = field.head;
            }
        }
    }

    /// Does what [`bounds_and_heads`](Self::bounds_and_heads) does, for the first 64 rows.
    #[inline(always)]
    pub fn first_bounds_and_heads(&self, bounds: &mut [u64; 64], heads: &mut [u64; 64]) {
        assert!(self.rows >= 64);
        let mut row = self.positions.as_ptr();
        for (bounds, heads) in bounds.chunks_exact_mut(8).zip(heads.chunks_exact_mut(8)) {
            for (bounds, head) in bounds.iter_mut().zip(heads) {
                // SAFETY: the row is below 64, and so below `rows`.
                let field = unsafe { self.read_field(row) };
                *bounds = field.bounds;
                *head = field.head;
                row = row.wrapping_add(self.stride);
            }
        }
    }

    /// # Safety
    ///
    /// `row` must point to the first position of a row below `rows`.
    #[inline(always)]
    unsafe fn read_field(&self, row: *const u32) -> FieldWords {
        // SAFETY: `new` found both positions of each such row. They are sealed, so the field starts
        // from 0 to `last_start`, and `new` found eight bytes after that.
        unsafe {
            let bounds = read_word(row.cast());
            let start = bounds as i32 as isize + 1;
            let head = read_word(self.data.as_ptr().offset(start));
            FieldWords { bounds, head }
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
    // The top bit is set by a start that is too large, and by data that is too short. With 10 bytes
    // the last start is 2, and a start of 3 gives 2 - 3, which wraps around.
    let mut beyond = last_start;
    for &start in starts {
        beyond |= start | last_start.wrapping_sub(start);
    }
    if beyond >> 63 != 0 {
        return false;
    }
    let (word_groups, _) = words.as_chunks_mut::<8>();
    let (start_groups, _) = starts.as_chunks::<8>();
    for (words, starts) in word_groups.iter_mut().zip(start_groups) {
        for (word, &start) in words.iter_mut().zip(starts) {
            // SAFETY: `data` was found to have eight bytes at each start.
            *word = unsafe { read_word(data.as_ptr().add(start as usize)) };
        }
    }
    true
}
