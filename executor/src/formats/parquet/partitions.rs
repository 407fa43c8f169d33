//! The value of a column that is the same in every row of a file.

use tamis_core::{Result, error::excerpt, schema::Field, value::Cell};

use super::error::{MAX_QUOTED_CHARS, Mismatch};

/// The cell of a constant column. Only a missing value is one that a file can give.
pub fn parse_value<'a>(text: Option<&'a str>, field: &Field) -> Result<Cell<'a>> {
    if text.is_none() && field.is_nullable() {
        return Ok(Cell::Missing);
    }
    let mismatch = Mismatch::Partition {
        field: field.to_string(),
        excerpt: excerpt(text.unwrap_or_default().as_bytes(), MAX_QUOTED_CHARS),
    };
    Err(mismatch.error())
}
