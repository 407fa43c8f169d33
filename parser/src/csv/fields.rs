//! One column of an indexed chunk: where each of its fields starts and ends.

use tamis_core::simd::{Gather, Sealed};

use super::structure::MayHave;

/// One column of some rows of a chunk.
#[derive(Clone, Copy)]
pub struct Fields<'a> {
    /// The chunk, followed by [`PADDING`](super::PADDING).
    pub data: &'a [u8],
    /// The field of row `r` lies between `positions[r × stride]` and the next position, both left
    /// out.
    pub(super) positions: Sealed<'a>,
    pub(super) stride: usize,
    pub rows: usize,
    pub may_have: MayHave,
}

impl<'a> Fields<'a> {
    /// The same fields of another copy of the chunk.
    pub fn with_data(self, data: &'a [u8]) -> Self {
        Self { data, ..self }
    }

    /// The start and the end of a field.
    #[inline(always)]
    pub fn span(&self, row: usize) -> (usize, usize) {
        self.spanning(row, 1)
    }

    /// The start of a field, and the end of the last of `count` from there. All those columns must
    /// be in the index.
    #[inline(always)]
    pub fn spanning(&self, row: usize, count: usize) -> (usize, usize) {
        let end = self.positions[row * self.stride + count];
        (
            self.positions[row * self.stride].wrapping_add(1) as usize,
            end as usize,
        )
    }

    /// A field as it stands in the file.
    #[inline(always)]
    pub fn get(&self, row: usize) -> &'a [u8] {
        let (start, end) = self.span(row);
        &self.data[start..end]
    }

    /// All the rows.
    #[inline(always)]
    pub fn gather_all<const WIDTH: usize>(&self) -> Gather<'a, WIDTH> {
        Gather::new(self.data, self.positions, self.stride, 0, self.rows)
    }

    /// Up to 64 rows from `first`, and how many.
    #[inline(always)]
    pub fn gather<const WIDTH: usize>(&self, first: usize) -> (Gather<'a, WIDTH>, usize) {
        let rows = (self.rows - first).min(64);
        (
            Gather::new(self.data, self.positions, self.stride, first, rows),
            rows,
        )
    }
}
