//! Which rows of a column are to be copied. It is worked out once, and used for every column.

use std::ops::Range;

use crate::{
    bits::{self, Bits, WORD_ROWS},
    column::{Bytes, Values},
};

/// Some rows, in the order in which they are wanted.
#[derive(Clone, Debug)]
pub struct Selection<'a> {
    /// The rows.
    pub rows: &'a [u32],
    /// The same as a range, if each follows the one before it.
    pub run: Option<Range<usize>>,
    /// If the rows rise, a bitmap that has exactly them between the first and the last.
    mask: Option<&'a [u64]>,
}

impl<'a> Selection<'a> {
    /// Rows in any order.
    pub fn of_list(rows: &'a [u32]) -> Self {
        // Without an early exit, this becomes vector code.
        let steps = rows.iter().zip(rows.get(1..).unwrap_or_default());
        let is_run = steps.fold(true, |is_run, (row, next)| is_run & (row + 1 == *next));
        Self {
            rows,
            run: is_run.then(|| span_of(rows)),
            mask: None,
        }
    }

    /// Some consecutive ones of the rows that a bitmap has.
    pub fn of_mask(rows: &'a [u32], mask: &'a [u64]) -> Self {
        let span = span_of(rows);
        Self {
            rows,
            run: (span.len() == rows.len()).then_some(span),
            mask: Some(mask),
        }
    }

    /// The length of these rows among some values, or zero unless those are bytes. Missing rows may
    /// count.
    pub fn text_bytes(&self, values: Values<'_>) -> usize {
        let len_of = |&[start, end]: &[u32; 2]| end.saturating_sub(start) as usize;
        let rows = self.rows.iter().map(|&row| row as usize);
        match (values, self.run.clone()) {
            (Values::Bytes(Bytes::Spans(spans, _)), Some(run)) => {
                spans[run].iter().map(len_of).sum()
            }
            (Values::Bytes(Bytes::Spans(spans, _)), None) => {
                rows.map(|row| len_of(&spans[row])).sum()
            }
            (Values::Bytes(Bytes::Offsets(offsets, _)), Some(run)) => {
                len_of(&[offsets[run.start], offsets[run.end]])
            }
            (Values::Bytes(bytes), _) => rows.map(|row| bytes.get(row).len()).sum(),
            _ => 0,
        }
    }

    /// Calls `visit` with a position in the selection and a word, for each word that is not zero. Its
    /// bits are those of the rows from that position on whose bit in `bits` is clear.
    #[inline]
    pub(super) fn for_each_clear(&self, bits: Bits<'_>, mut visit: impl FnMut(usize, u64)) {
        if let Some(run) = &self.run {
            let bits = bits.skip(run.start);
            for index in 0..bits::words_for(run.len()) {
                let position = WORD_ROWS * index;
                let clear = !bits.word(index) & bits::low_bits(run.len() - position);
                if clear != 0 {
                    visit(position, clear);
                }
            }
            return;
        }
        if self.mask.is_some_and(|mask| self.are_all_set(mask, bits)) {
            return;
        }
        for (index, rows) in self.rows.chunks(WORD_ROWS).enumerate() {
            let is_clear = |&row: &u32| u64::from(!bits.get(row as usize));
            let clear = rows.iter().rfold(0, |word, row| word << 1 | is_clear(row));
            if clear != 0 {
                visit(WORD_ROWS * index, clear);
            }
        }
    }

    /// It may also look at the rows of the mask that share a word with the first or the last.
    fn are_all_set(&self, mask: &[u64], bits: Bits<'_>) -> bool {
        let span = span_of(self.rows);
        let mut words = span.start / WORD_ROWS..bits::words_for(span.end);
        words.all(|index| mask[index] & !bits.word(index) == 0)
    }
}

/// From the first row to the last.
fn span_of(rows: &[u32]) -> Range<usize> {
    match (rows.first(), rows.last()) {
        (Some(&first), Some(&last)) => first as usize..last as usize + 1,
        _ => 0..0,
    }
}
