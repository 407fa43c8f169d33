//! The text of a column's values, so that output keeps their digits: `6.00` stays `6.00`.

use tamis_core::{Result, budget::Buffer, column::Column, value::Cell};
use tamis_parser::field::WrittenColumn;

/// One column of a batch, as text.
#[derive(Clone, Copy)]
pub struct RawText<'a> {
    /// The text of each row.
    pub texts: Texts<'a>,
    /// What stands in for a missing value.
    pub fill: Option<&'a [u8]>,
}

/// Where the text of a column is.
#[derive(Clone, Copy)]
pub enum Texts<'a> {
    /// In the fields of a text file, in that file's dialect.
    Fields(WrittenColumn<'a>),
    /// In a column of bytes, in the strict dialect.
    Strict(Column<'a>),
}

impl RawText<'_> {
    /// The strict text of a value that is not a `String`, or `None` if it is missing.
    #[inline(always)]
    pub fn get<'s>(&'s self, row: usize, scratch: &'s mut Buffer<u8>) -> Result<Option<&'s [u8]>> {
        let text = match &self.texts {
            Texts::Strict(column) => match column.cell(row) {
                Cell::Bytes(text) => Some(text),
                _ => None,
            },
            Texts::Fields(written) if written.bare => written.bare_value(row),
            Texts::Fields(written) => written.strict_value(row, scratch)?,
        };
        Ok(text.or(self.fill))
    }
}
