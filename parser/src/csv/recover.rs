//! Finds where reading resumes after a record with broken quotes.
//!
//! A quote that is never closed swallows the lines after it, up to some other field's quote. A run
//! that sets faulty records aside ends such a record at the first of those lines that starts a
//! sound record. **Cutting and indexing must agree on that place.** They do, though a chunk may end
//! there: the quote is then still open, and no earlier line has become sound.

use tamis_core::error::Fault;

use super::{lines::line_length, record::Record};
use crate::dialect::Rules;

impl Rules {
    /// Shortens `record`, which was read at `start`, if its quotes are broken and one of its later
    /// lines starts a record with a number of fields that `is_right_width`.
    ///
    /// The result is complete only if more bytes after `data` could not change it. `is_doomed` says
    /// that a quote which is open at the end of `data` is known never to close properly.
    #[inline]
    pub fn recover(
        &self,
        data: &[u8],
        start: usize,
        record: Record,
        is_right_width: impl Fn(usize) -> bool,
        is_doomed: bool,
    ) -> Record {
        let has_broken_quotes = matches!(
            record.fault,
            Some((
                Fault::UnclosedQuote | Fault::TextAfterQuote | Fault::StrayQuote,
                ..
            ))
        );
        if !has_broken_quotes || !(record.complete || is_doomed) {
            return record;
        }
        let mut line = start;
        while let Some((text_length, full_length)) =
            line_length(&data[line..record.end], self.cr_line_ends)
        {
            let end = line + text_length;
            line += full_length;
            if line == data.len() {
                return Record { end, ..record };
            }
            let next = self.record(data, line, |_| {});
            if next.fault.is_none() && is_right_width(next.fields) {
                return Record {
                    end,
                    next: line,
                    complete: next.complete,
                    ..record
                };
            }
        }
        record
    }

    /// Whether a record of `fields` fields can be a row of a table that has `width`.
    pub fn fits_width(&self, fields: usize, width: usize) -> bool {
        fields == width || (self.pad_rows && (1..width).contains(&fields))
    }
}
