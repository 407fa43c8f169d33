//! What a source hands to the machine and then to a sink.

use tamis_parser::{csv::Fields, field::Reader};
use tamis_vm::{Result, budget::Buffer, column::Column, machine::Supply, value::Cell};

pub trait Batch: Supply {
    /// The records of its task that come before a row.
    fn record(&self, row: usize) -> u64;

    /// Which source row each row was, if that is not just its place in the source.
    fn origins(&self) -> Option<&[u64]> {
        None
    }

    /// A column as it was written, if the source knows that. It needs no loading.
    fn spelling(&self, _column: usize) -> Option<Spelling<'_>> {
        None
    }
}

/// The text of a column's values, so that output keeps their digits.
#[derive(Clone, Copy)]
pub struct Spelling<'a> {
    pub texts: Texts<'a>,
    /// What stands in for a missing value.
    pub fill: Option<&'a [u8]>,
}

#[derive(Clone, Copy)]
pub enum Texts<'a> {
    Fields(Written<'a>),
    /// A column of bytes that holds each value's strict text.
    Strict(Column<'a>),
}

/// The fields of a CSV file.
#[derive(Clone, Copy)]
pub struct Written<'a> {
    pub fields: Fields<'a>,
    pub reader: &'a Reader,
    /// The column's place in a record.
    pub place: usize,
    /// Whether each value is spelled as the strict dialect spells it.
    pub strict: bool,
    /// Whether, besides, no field is quoted or padded, or would need quotes. Unless the column is text, each missing
    /// value is then the dialect's first token.
    pub bare: bool,
}

impl<'a> Spelling<'a> {
    /// The strict text of a value that is not a `String`, or `None` if it is missing.
    #[inline(always)]
    pub fn get<'s>(&'s self, row: usize, scratch: &'s mut Buffer<u8>) -> Result<Option<&'s [u8]>> {
        let text = match &self.texts {
            Texts::Strict(column) => {
                if let Cell::Bytes(text) = column.cell(row) {
                    Some(text)
                } else {
                    None
                }
            }
            Texts::Fields(written) if written.bare => written.bare_value(row),
            Texts::Fields(written) => written.respelled(row, scratch)?,
        };
        Ok(text.or(self.fill))
    }
}

impl<'a> Written<'a> {
    /// A field of a bare column that is not text, or `None` if it is missing.
    #[inline(always)]
    pub fn bare_value(&self, row: usize) -> Option<&'a [u8]> {
        Some(self.fields.get(row)).filter(|&text| *text != *self.reader.rules().missing[0])
    }

    #[inline]
    fn respelled<'s>(&'s self, row: usize, scratch: &'s mut Buffer<u8>) -> Result<Option<&'s [u8]>> {
        let rules = self.reader.rules();
        let (text, quoted) = rules.unwrap(self.fields.get(row));
        if rules.is_missing(text, quoted) {
            return Ok(None);
        }
        if self.strict {
            return Ok(Some(if rules.trim { rules.trimmed(text) } else { text }));
        }
        scratch.clear();
        self.reader.write_strict(text, scratch.room(text.len() + 64)?);
        Ok(Some(scratch))
    }
}
