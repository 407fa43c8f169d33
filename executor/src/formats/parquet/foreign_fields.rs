//! Mends a footer whose writer has added fields of its own to `ColumnMetaData`.
//!
//! Dremio once gave the ID 15 to a list, and the format has since given it to an integer. Thrift
//! says to skip a field of an unexpected type, but the `parquet` crate fails on it. So a footer that
//! the crate refuses is copied without such fields, and tried again.

use super::{
    error::Damage,
    thrift::{self, FALSE, I32, I64, LIST, STRUCT, TRUE},
};

/// The IDs of the fields that lead from `FileMetaData` to each `ColumnMetaData`.
const PATH: [usize; 3] = [4, 1, 3];

/// The optional fields of `ColumnMetaData` that were added late, with their types.
const LATE_FIELDS: [(usize, u8); 4] = [(14, I64), (15, I32), (16, STRUCT), (17, STRUCT)];

/// The footer without the foreign fields.
pub fn without_foreign_fields(mut footer: &[u8]) -> Result<Vec<u8>, Damage> {
    let mut mended = Vec::with_capacity(footer.len());
    copy_struct(&mut footer, &PATH, &mut mended)?;
    Ok(mended)
}

/// Copies a struct from which `path` leads to those that are to be mended.
fn copy_struct(data: &mut &[u8], path: &[usize], out: &mut Vec<u8>) -> Result<(), Damage> {
    let mut id = 0;
    while let Some(field_type) = thrift::read_field_header(data, &mut id)? {
        let is_other_type = |&(own, own_type): &(usize, u8)| own == id && own_type != field_type;
        let field_start = out.len();
        // The step from the ID before would be wrong after a field that is left out, so each ID is
        // written whole: a zigzag varint of one byte.
        let whole_id = u8::try_from(id).ok().filter(|&id| id < 64);
        out.extend([field_type, whole_id.unwrap_or(0) << 1]);
        match path.split_first() {
            Some((&next, rest)) if next == id => copy_structs(data, field_type, rest, out)?,
            _ if matches!(field_type, TRUE | FALSE) => {}
            _ => copy(data, out, |data| {
                thrift::skip_value(data, field_type, thrift::MAX_DEPTH)
            })?,
        }
        if whole_id.is_none() || path.is_empty() && LATE_FIELDS.iter().any(is_other_type) {
            out.truncate(field_start);
        }
    }
    out.push(thrift::STOP);
    Ok(())
}

/// Copies a value that is a struct, or a list of them.
fn copy_structs(
    data: &mut &[u8],
    value_type: u8,
    path: &[usize],
    out: &mut Vec<u8>,
) -> Result<(), Damage> {
    let mut count = 1;
    if value_type == LIST {
        (count, _) = copy(data, out, thrift::read_list_header)?;
    }
    (0..count).try_for_each(|_| copy_struct(data, path, out))
}

/// Copies the bytes that `read` moves past.
fn copy<T>(
    data: &mut &[u8],
    out: &mut Vec<u8>,
    read: impl FnOnce(&mut &[u8]) -> Result<T, Damage>,
) -> Result<T, Damage> {
    let before = *data;
    let value = read(data)?;
    out.extend_from_slice(&before[..before.len() - data.len()]);
    Ok(value)
}
