//! Lays the values of some rows side by side, without the missing ones, so that a loop over them can be
//! vectorised. All the accumulators of a column share that work.

use bytemuck::{Pod, cast_slice};
use tamis_core::{
    Result,
    bits::{self, WORD_ROWS},
    budget::{Budget, Buffer},
    column::Values,
    dictionary::AnyColumn,
    value::Cell,
    vector::{Selection, list_rows},
};

/// The most values in a strip. So many numbers of 15 digits have a sum that fits 64 bits.
pub const STRIP_ROWS: usize = 1024;

/// Up to [`STRIP_ROWS`] rows that hold a value in one column.
#[derive(Clone, Copy)]
pub struct Strip<'a> {
    /// The whole column.
    pub column: AnyColumn<'a>,
    /// The rows, which ascend.
    pub rows: &'a [u32],
    /// The group of each.
    pub groups: &'a [u32],
    /// Their values, if those were asked for and have one of the common layouts.
    pub numbers: Numbers<'a>,
}

/// The value of each row of a strip.
#[derive(Clone, Copy)]
pub enum Numbers<'a> {
    Ints(&'a [i64]),
    Floats(&'a [f64]),
    /// They must be read from the column.
    Elsewhere,
}

impl<'a> Strip<'a> {
    /// The value of the row at an index.
    #[inline(always)]
    pub fn cell(&self, index: usize) -> Cell<'a> {
        self.column.values().cell(self.rows[index] as usize)
    }
}

/// Holds what a strip cannot borrow from its batch.
pub struct StripBuffers {
    indexes: Buffer<u32>,
    rows: Buffer<u32>,
    groups: Buffer<u32>,
    numbers: Buffer<u64>,
}

impl StripBuffers {
    /// Buffers that hold no memory yet.
    pub fn new(budget: &Budget) -> Self {
        Self {
            indexes: Buffer::new(budget),
            rows: Buffer::new(budget),
            groups: Buffer::new(budget),
            numbers: Buffer::new(budget),
        }
    }

    /// The strip of those among some ascending rows that hold a value. With `wants_numbers`, the column
    /// must be flat.
    pub fn strip<'a>(
        &'a mut self,
        column: AnyColumn<'a>,
        [mut rows, mut groups]: [&'a [u32]; 2],
        wants_numbers: bool,
    ) -> Result<Strip<'a>> {
        let mut selection = Selection::of_ascending(rows);
        let mut first_row = 0;
        let mut has_value = [0; STRIP_ROWS / WORD_ROWS];
        if let Some(present) = column.present().filter(|_| !column.has_all(rows)) {
            bits::fill(&mut has_value, rows.len());
            // A selection without a mask is visited a whole word at a time.
            selection.for_each_clear(present, |first, missing| {
                has_value[first / WORD_ROWS] &= !missing;
            });
            list_rows(&has_value, &mut self.indexes)?;
            let by_index = Selection::of_mask(&self.indexes, &has_value);
            rows = take(&by_index, rows, &mut self.rows)?;
            groups = take(&by_index, groups, &mut self.groups)?;
            (selection, first_row) = match selection.run {
                Some(run) => (by_index, run.start),
                None => (Selection::of_ascending(rows), 0),
            };
        }
        let take_words = |words: &'a [u64], out| take(&selection, &words[first_row..], out);
        let numbers = match column.values() {
            _ if rows.is_empty() || !wants_numbers => Numbers::Elsewhere,
            Values::I64(ints) => {
                Numbers::Ints(cast_slice(take_words(cast_slice(ints), &mut self.numbers)?))
            }
            Values::F64(floats) => Numbers::Floats(cast_slice(take_words(
                cast_slice(floats),
                &mut self.numbers,
            )?)),
            _ => Numbers::Elsewhere,
        };
        Ok(Strip {
            column,
            rows,
            groups,
            numbers,
        })
    }
}

/// The selected values: in place if they follow one another, and otherwise in `copy`.
fn take<'a, T: Pod>(
    selection: &Selection<'_>,
    values: &'a [T],
    copy: &'a mut Buffer<T>,
) -> Result<&'a [T]> {
    if let Some(run) = selection.run.clone() {
        return Ok(&values[run]);
    }
    copy.clear();
    // The spare room lets the last word be compressed whole.
    selection.copy(values, copy.room(selection.rows.len() + WORD_ROWS)?);
    Ok(copy)
}
