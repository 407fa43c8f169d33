//! A column as it stands in a file, for output that copies its text.

use tamis_core::{Result, budget::Buffer};

use super::Reader;
use crate::csv::Fields;

/// A date may be this much longer in the strict dialect.
const MAX_GROWTH: usize = 64;

/// One column of some rows that have been validated.
#[derive(Clone, Copy)]
pub struct WrittenColumn<'a> {
    /// Where its fields are.
    pub fields: Fields<'a>,
    /// How they are read.
    pub reader: &'a Reader,
    /// The column's place in a record.
    pub place: usize,
    /// Whether each value is spelled as the strict dialect spells it.
    pub strict: bool,
    /// Whether, besides, no field is quoted or padded, or would need quotes. Unless the column is
    /// text, each missing value is then the dialect's first token.
    pub bare: bool,
}

impl<'a> WrittenColumn<'a> {
    /// A field of a bare column that is not text, or `None` if it is missing.
    #[inline(always)]
    pub fn bare_value(&self, row: usize) -> Option<&'a [u8]> {
        Some(self.fields.get(row)).filter(|&text| *text != *self.reader.rules().missing[0])
    }

    /// A field of any column that is not text, as the strict dialect spells it, or `None` if it is
    /// missing.
    #[inline]
    pub fn strict_value<'s>(
        &'s self,
        row: usize,
        scratch: &'s mut Buffer<u8>,
    ) -> Result<Option<&'s [u8]>> {
        let rules = self.reader.rules();
        let (text, quoted) = rules.unwrap(self.fields.get(row));
        if rules.is_missing(text, quoted) {
            return Ok(None);
        }
        if self.strict {
            return Ok(Some(if rules.trim {
                rules.trimmed(text)
            } else {
                text
            }));
        }
        scratch.clear();
        self.reader
            .write_strict(text, scratch.room(text.len() + MAX_GROWTH)?);
        Ok(Some(scratch))
    }
}
