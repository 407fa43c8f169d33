//! Loads the starts of many fields with one check of bounds for them all.
#![allow(unsafe_code)]

/// Fields of `data`, the one in row `r` lying between `positions[r × stride]` and the next position. A field that would
/// start too near the end of `data` to have `WIDTH` bytes after it gives the last `WIDTH` bytes instead.
#[derive(Clone, Copy)]
pub struct Gather<'a, const WIDTH: usize> {
    data: &'a [u8],
    positions: &'a [u32],
    stride: usize,
    rows: usize,
    last_start: u32,
}

impl<'a, const WIDTH: usize> Gather<'a, WIDTH> {
    /// Panics unless `positions` has both ends of every row, and `data` has `WIDTH` bytes.
    #[inline(always)]
    pub fn new(data: &'a [u8], positions: &'a [u32], stride: usize, rows: usize) -> Self {
        assert!(
            rows > 0
                && (rows - 1).checked_mul(stride).is_some_and(|last| last < positions.len().saturating_sub(1))
                && data.len() >= WIDTH
        );
        Self { data, positions, stride, rows, last_start: (data.len() - WIDTH).min(u32::MAX as usize) as u32 }
    }

    /// For `COUNT` rows from `first`: the bytes from `skipped` after the start of each field, and its length.
    #[inline(always)]
    pub fn heads<const COUNT: usize>(&self, first: usize, skipped: u32) -> ([[u8; WIDTH]; COUNT], [u32; COUNT]) {
        assert!(self.rows.checked_sub(COUNT).is_some_and(|last| first <= last));
        let (mut heads, mut lengths) = ([[0; WIDTH]; COUNT], [0; COUNT]);
        for index in 0..COUNT {
            // SAFETY: the row is below `rows`, for all of which `new` found both positions.
            let [before, end] =
                unsafe { self.positions.as_ptr().add((first + index) * self.stride).cast::<[u32; 2]>().read() };
            let start = before.wrapping_add(1 + skipped);
            // SAFETY: `last_start + WIDTH` is at most the length of `data`, and bytes need no alignment.
            heads[index] =
                unsafe { self.data.as_ptr().add(start.min(self.last_start) as usize).cast::<[u8; WIDTH]>().read() };
            lengths[index] = end.wrapping_sub(start);
        }
        (heads, lengths)
    }
}
