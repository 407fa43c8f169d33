//! Reads a column, and builds a mask, one word of 64 rows at a time.
//!
//! **Whatever a SIMD kernel calls here must be `#[inline(always)]`**, or it is compiled without the
//! kernel's target features.

use tamis_core::{
    bits,
    bits::WORD_ROWS,
    column::Values,
    dispatch,
    simd::{Lanes, Level},
};

/// A word of ones if `all` is set, and otherwise of zeros. It needs no branch: `0 - 1` is all ones.
#[inline(always)]
pub fn all_or_none(all: bool) -> u64 {
    0u64.wrapping_sub(all.into())
}

/// Evaluates a predicate one row at a time, for the rows in `care`.
#[inline(always)]
pub(super) fn test_each_row(
    care: &[u64],
    hits: &mut [u64],
    negated: bool,
    mut holds: impl FnMut(usize) -> bool,
) {
    for (index, (hit, &care)) in hits.iter_mut().zip(care).enumerate() {
        *hit = bits::retain(care, |bit| holds(WORD_ROWS * index + bit)) ^ all_or_none(negated);
    }
}

/// Evaluates a vector expression over 64 rows, and gives a bit for each row.
///
/// For example, `mask_word!(simd, |a in left, b in right| simd.eq(a, b))` loads `a` and `b` from
/// the [`Lanes`] `left` and `right`, one vector at a time, and marks the rows where they are equal.
macro_rules! mask_word {
    ($simd:ident, |$($vector:ident in $lanes:ident),*| $mask:expr) => {
        $simd.word(#[inline(always)] |row| {
            $(let $vector = $simd.load($lanes, row);)*
            $mask
        })
    };
}
pub(super) use mask_word;

/// Reads a column as 64-bit lanes, 64 rows at a time. It reads in place where it can. A narrower
/// type, and the last rows of a column, go through a copy.
pub(super) struct LaneReader<'a> {
    /// The column.
    pub values: Values<'a>,
    /// The whole words that can be read in place.
    in_place: &'a [Lanes],
    copy: Lanes,
}

impl<'a> LaneReader<'a> {
    /// A reader of integers or floats of up to 64 bits.
    #[inline(always)]
    pub fn new(values: Values<'a>) -> Self {
        Self {
            values,
            in_place: values.lanes().unwrap_or_default().as_chunks().0,
            copy: [0; WORD_ROWS],
        }
    }

    /// The rows of word `index`. Lanes past the end of the column are arbitrary.
    #[inline(always)]
    pub fn get(&mut self, index: usize) -> &Lanes {
        match self.in_place.get(index) {
            Some(lanes) => lanes,
            None => {
                widen(&self.values, WORD_ROWS * index, &mut self.copy);
                &self.copy
            }
        }
    }
}

/// This is not inlined, or every kernel would hold a loop for every narrow type.
#[inline(never)]
fn widen(values: &Values<'_>, start: usize, out: &mut Lanes) {
    dispatch!(Level::best(), |_| values.widen(start, out));
}
