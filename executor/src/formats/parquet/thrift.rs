//! Reads Thrift's compact protocol, in which Parquet stores its page headers and its footer.
//!
//! A field starts with one byte that holds the step from the previous field's ID and the field's
//! type. An integer follows as a zigzag varint, and a zero byte ends a struct. For example,
//! `15 00 15 c8 01` gives field 1 the value 0, and field 2 the value 100.

use super::{encodings, error::Damage};

/// [`Damage::TruncatedPage`] means that more bytes may complete the value.
type Result<T> = std::result::Result<T, Damage>;

/// The byte that ends a struct.
pub const STOP: u8 = 0;

/// The types of values. A Boolean field has its value in its type.
pub const TRUE: u8 = 1;
pub const FALSE: u8 = 2;
const BYTE: u8 = 3;
const I16: u8 = 4;
pub const I32: u8 = 5;
pub const I64: u8 = 6;
const DOUBLE: u8 = 7;
const BINARY: u8 = 8;
pub const LIST: u8 = 9;
const SET: u8 = 10;
pub const STRUCT: u8 = 12;

/// A list of this length or more gives its length in a varint of its own.
const LONG_LIST: u8 = 15;

/// No metadata nests this deeply, and the limit keeps damaged bytes from overflowing the stack.
pub const MAX_DEPTH: usize = 16;

/// Reads the start of a field, moves `id` on to its ID, and gives its type. `None` is the end of
/// the struct.
pub fn read_field_header(data: &mut &[u8], id: &mut usize) -> Result<Option<u8>> {
    let byte = take(data, 1)?[0];
    let field_type = byte & 0x0f;
    if field_type == STOP {
        return Ok(None);
    }
    *id = match byte >> 4 {
        0 => read_zigzag(data)? as usize,
        step => id.saturating_add(step.into()),
    };
    Ok(Some(field_type))
}

/// Reads the start of a list, and gives its length and the type of its items.
pub fn read_list_header(data: &mut &[u8]) -> Result<(u64, u8)> {
    let byte = take(data, 1)?[0];
    let count = match byte >> 4 {
        LONG_LIST => read_varint(data)?,
        short => short.into(),
    };
    Ok((count, byte & 0x0f))
}

/// Moves past a value, which must not be a Boolean field. Each value takes at least one byte, so a
/// damaged length cannot make this loop for long.
pub fn skip_value(data: &mut &[u8], value_type: u8, max_depth: usize) -> Result<()> {
    let max_depth = max_depth.checked_sub(1).ok_or(Damage::NoPageHeader)?;
    let len = match value_type {
        TRUE | FALSE | BYTE => 1,
        DOUBLE => size_of::<f64>(),
        BINARY => usize::try_from(read_varint(data)?).unwrap_or(usize::MAX),
        I16 | I32 | I64 => return read_varint(data).map(drop),
        STRUCT => {
            while let Some(field_type) = read_field_header(data, &mut 0)? {
                if !matches!(field_type, TRUE | FALSE) {
                    skip_value(data, field_type, max_depth)?;
                }
            }
            return Ok(());
        }
        LIST | SET => {
            let (count, item_type) = read_list_header(data)?;
            return (0..count).try_for_each(|_| skip_value(data, item_type, max_depth));
        }
        _ => return Err(Damage::NoPageHeader),
    };
    take(data, len).map(drop)
}

fn take<'a>(data: &mut &'a [u8], len: usize) -> Result<&'a [u8]> {
    data.split_off(..len).ok_or(Damage::TruncatedPage)
}

fn read_varint(data: &mut &[u8]) -> Result<u64> {
    encodings::read_varint(data).map_err(|_| Damage::TruncatedPage)
}

/// Reads a signed integer.
pub fn read_zigzag(data: &mut &[u8]) -> Result<i64> {
    encodings::read_zigzag(data).map_err(|_| Damage::TruncatedPage)
}
