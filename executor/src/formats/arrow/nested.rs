//! Stores lists, maps and structs as bytes.
//!
//! A scan only carries nested values along. Each is stored as its JSON text, which is what text
//! output shows, then a NUL, and then Arrow's row format, from which it is rebuilt exactly. **The
//! first NUL divides the two**, which works because JSON escapes any NUL of its own.

use arrow_array::{Array, ArrayRef, BinaryArray};
use arrow_buffer::OffsetBuffer;
use arrow_schema::ArrowError;
use tamis_core::Result;

use super::{error::failure, json::to_json};
use crate::storage::nested::to_rows;

/// The byte between the JSON text and the row format.
pub const SEPARATOR: u8 = 0;

/// Stores each value of a nested array as bytes. A null stays null.
pub fn to_bytes(array: &ArrayRef) -> Result<BinaryArray> {
    let json = to_json(array)?;
    let rows = to_rows(array).map_err(failure)?;
    let nulls = array.logical_nulls();
    let len_of = |row| json.get(row).len() + 1 + rows.row(row).data().len();
    let max_bytes: usize = (0..array.len()).map(len_of).sum();
    if i32::try_from(max_bytes).is_err() {
        return Err(failure(ArrowError::OffsetOverflowError(max_bytes)));
    }
    let mut bytes = Vec::with_capacity(max_bytes);
    let mut offsets = vec![0];
    for row in 0..array.len() {
        if nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row)) {
            bytes.extend_from_slice(json.get(row));
            bytes.push(SEPARATOR);
            bytes.extend_from_slice(rows.row(row).data());
        }
        offsets.push(bytes.len() as i32);
    }
    BinaryArray::try_new(OffsetBuffer::new(offsets.into()), bytes.into(), nulls).map_err(failure)
}
