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

use std::sync::Arc;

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

/// Sets the cells of the next row of `block` to those that were packed.
#[inline]
pub fn unpack(mut packed: &[u8], block: &mut Block) -> Result<()> {
    for column in 0..block.layout().origin() {
        let (start, len) = match packed[0] {
            MISSING_TAG => {
                packed = &packed[1..];
                continue;
            }
            LONG_TAG => {
                let len = u32::from_le_bytes(first_bytes(&packed[1..]));
                (1 + size_of::<u32>(), len as usize)
            }
            tag => (1, usize::from(tag) - 1),
        };
        let rest = &packed[start..];
        match block.layout().physical_type(column) {
            PhysicalType::Bytes => block.set_bytes(column, rest, len)?,
            physical_type => block.set(column, 0, number(&rest[..len], physical_type))?,
        }
        packed = &rest[len..];
    }
    Ok(())
}

#[inline(always)]
fn number(bytes: &[u8], physical_type: PhysicalType) -> Cell<'static> {
    if physical_type == PhysicalType::F64 {
        Cell::Float(f64::from_le_bytes(first_bytes(bytes)))
    } else if bytes.len() == size_of::<i64>() {
        Cell::Int(i64::from_le_bytes(first_bytes(bytes)).into())
    } else {
        Cell::Int(i128::from_le_bytes(first_bytes(bytes)))
    }
}

#[inline(always)]
fn first_bytes<const N: usize>(bytes: &[u8]) -> [u8; N] {
    *bytes.first_chunk().expect("the cell was packed whole")
}
