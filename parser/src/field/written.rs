//! Gives the text of a column's fields, for output that copies them without decoding them.
//!
//! Output is always in the strict dialect, so a field in another spelling is rewritten. Nothing is
//! checked here: **the rows must have been validated**.

use tamis_core::{Result, budget::Buffer, text::is_token};

use super::Reader;
use crate::csv::Fields;

/// The bytes by which a field may grow when it is rewritten, as a date or a timestamp does.
const MAX_GROWTH: usize = 64;

/// One column of some validated rows, as it is written in the file.
#[derive(Clone, Copy)]
pub struct WrittenColumn<'a> {
    /// Where its fields are.
    pub fields: Fields<'a>,
    /// How its fields are read.
    pub reader: &'a Reader,
    /// The number of its field in a record, from 0.
    pub place: usize,
    /// Whether each value is spelled as the strict dialect spells it.
    pub strict: bool,
    /// Whether it is `strict`, and also no field is quoted or padded, or would need quotes. Unless
    /// the column is text, each missing value is then the dialect's first missing token.
    pub bare: bool,
}

impl<'a> WrittenColumn<'a> {
    /// Returns a field, or `None` if it is missing. The column must be `bare`, and not text.
    #[inline(always)]
    pub fn bare_value(&self, row: usize) -> Option<&'a [u8]> {
        let text = self.fields.get(row);
        if is_token(text, &self.reader.rules().missing[0]) {
            None
        } else {
            Some(text)
        }
    }

    /// Returns a field as the strict dialect spells it, or `None` if it is missing. The column must
    /// not be text. A field that has to be rewritten is put in `scratch`.
    #[inline]
    pub fn strict_value<'s>(
        &'s self,
        row: usize,
        scratch: &'s mut Buffer<u8>,
    ) -> Result<Option<&'s [u8]>> {
        let rules = self.reader.rules();
        let (text, quoted) = rules.unquote(self.fields.get(row));
        if self.reader.is_missing(text, quoted) {
            return Ok(None);
        }
        if self.strict {
            // Spaces inside the quotes are trimmed too, since the value is not text.
            let text = if rules.trim {
                rules.trimmed(text)
            } else {
                text
            };
            return Ok(Some(text));
        }
        if self.reader.is_missing_number(text) {
            return Ok(None);
        }
        scratch.clear();
        let output = scratch.room(text.len() + MAX_GROWTH)?;
        self.reader.write_strict(text, output);
        Ok(Some(scratch))
    }
}
