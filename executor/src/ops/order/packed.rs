//! Packs the cells of a row into one string of bytes, and unpacks them.
//!
//! A sort moves rows in a random order. In columns, each cell would cost a miss of the cache, but a
//! packed row costs only one. Each cell starts with a tag:
//!
//! | Cell | Bytes |
//! |---|---|
//! | missing | `0` |
//! | up to 253 bytes | their length plus 1, then the bytes |
//! | more bytes | `255`, their length in 4 bytes, then the bytes |
//!
//! A number is its bytes: 8 of them, or 16 for an integer that needs more.

use std::{ops::Range, sync::Arc};

use tamis_core::{
    Result,
    budget::Buffer,
    column::{Column, Values},
    types::PhysicalType,
    value::Cell,
};

use crate::storage::{Block, Layout};

/// The column of a packed block that holds the tail of the key. The sorter looks for it there.
pub const TAIL: usize = 0;
/// The column that holds the packed cells.
pub const CELLS: usize = 1;
/// The column that holds the prefix of the key.
pub const PREFIX: usize = 2;

const MISSING_TAG: u8 = 0;
const LONG_TAG: u8 = u8::MAX;

/// The layout of packed rows.
pub fn layout() -> Arc<Layout> {
    Layout::new([Layout::BYTES, Layout::BYTES, Layout::NUMBER])
}

/// A text of up to this many bytes is packed with one move of a fixed size.
const SHORT_BYTES: usize = 32;

/// Appends the cell of a column in one row.
#[inline(always)]
pub fn pack(column: &Column<'_>, row: usize, out: &mut Buffer<u8>) -> Result<()> {
    if let Values::Bytes(texts) = column.values
        && column.is_present(row)
        && let (data, start, end) = texts.locate(row)
        && let Some(head) = data
            .get(start..)
            .and_then(<[u8]>::first_chunk::<SHORT_BYTES>)
        && let len @ ..=SHORT_BYTES = end.wrapping_sub(start)
    {
        let out = out.room(1 + SHORT_BYTES)?;
        let packed_len = out.len() + 1 + len;
        out.push(len as u8 + 1);
        out.extend_from_slice(head);
        out.truncate(packed_len);
        return Ok(());
    }
    match column.cell(row) {
        Cell::Missing => out.push(MISSING_TAG),
        Cell::Bytes(bytes) => put_bytes(bytes, out),
        Cell::Float(float) => put_bytes(&float.to_le_bytes(), out),
        Cell::Int(int) => match i64::try_from(int) {
            Ok(narrow) => put_bytes(&narrow.to_le_bytes(), out),
            Err(_) => put_bytes(&int.to_le_bytes(), out),
        },
    }
}

#[inline(always)]
fn put_bytes(bytes: &[u8], out: &mut Buffer<u8>) -> Result<()> {
    let out = out.room(1 + size_of::<u32>() + bytes.len())?;
    if bytes.len() + 1 < usize::from(LONG_TAG) {
        out.push(bytes.len() as u8 + 1);
    } else {
        out.push(LONG_TAG);
        // The text of a block is shorter than 4 GiB.
        out.extend_from_slice(&(bytes.len() as u32).to_le_bytes());
    }
    out.extend_from_slice(bytes);
    Ok(())
}

/// Adds the cells of a row to `block` for each of `starts`, which are the places of packed rows in
/// `text`. It goes a column at a time.
pub fn unpack(text: &[u8], starts: &mut [usize], block: &mut Block) -> Result<()> {
    for column in 0..block.layout().origin() {
        let physical_type = block.layout().physical_type(column);
        for (offset, place) in starts.iter_mut().enumerate() {
            match next_cell(text, place) {
                None => block.set(column, offset, Cell::Missing)?,
                Some(range) if physical_type == PhysicalType::Bytes => {
                    block.push_bytes(column, &text[range.start..], range.len())?;
                }
                Some(range) => block.set(column, offset, Cell::Int(number_of(&text[range])))?,
            }
        }
    }
    Ok(())
}

/// A packed integer, or the bits of a packed float.
#[inline(always)]
fn number_of(bytes: &[u8]) -> i128 {
    match (bytes.first_chunk(), bytes.first_chunk()) {
        (Some(&wide), _) => i128::from_le_bytes(wide),
        (None, Some(&word)) => i64::from_le_bytes(word).into(),
        (None, None) => 0,
    }
}

/// Where the bytes of the cell at `place` are, unless it is missing. It moves on to the next cell.
#[inline(always)]
fn next_cell(text: &[u8], place: &mut usize) -> Option<Range<usize>> {
    let tag = text[*place];
    *place += 1;
    let len = match tag {
        MISSING_TAG => return None,
        LONG_TAG => {
            let len = u32::from_le_bytes(*text[*place..].first_chunk()?);
            *place += size_of::<u32>();
            len as usize
        }
        _ => usize::from(tag) - 1,
    };
    *place += len;
    Some(*place - len..*place)
}
