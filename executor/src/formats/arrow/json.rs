//! Prints the values of a nested Arrow array as JSON.
//!
//! It works a column at a time: the children are printed first, and their texts are then joined.
//! The innermost values are printed as tamis prints a column of their type.

use std::ops::Range;

use arrow_array::{Array, ArrayRef, MapArray, StructArray, cast::AsArray};
use arrow_cast::display::array_value_to_string;
use arrow_schema::{DataType as ArrowType, FieldRef};
use tamis_core::{
    Result, text,
    types::{DataType, Family, type_info},
    value::Cell,
};

use super::{
    borrow::{BorrowableArray, to_borrowable},
    error::failure,
    types::{decoded_type, type_from_arrow},
};

/// A text for each value of an array. They share one buffer, since a list may have millions.
pub struct Texts {
    bytes: Vec<u8>,
    /// Where each text starts, and where the last one ends.
    offsets: Vec<usize>,
}

impl Texts {
    /// Calls `print` for each value of `array` that is not null.
    fn of(
        array: &dyn Array,
        mut print: impl FnMut(usize, &mut Vec<u8>) -> Result<()>,
    ) -> Result<Self> {
        let nulls = array.logical_nulls();
        let mut bytes = Vec::new();
        let mut offsets = Vec::with_capacity(array.len() + 1);
        offsets.push(0);
        for row in 0..array.len() {
            if nulls.as_ref().is_some_and(|nulls| nulls.is_null(row)) {
                bytes.extend_from_slice(b"null");
            } else {
                print(row, &mut bytes)?;
            }
            offsets.push(bytes.len());
        }
        Ok(Self { bytes, offsets })
    }

    /// The text of one value.
    pub fn get(&self, row: usize) -> &[u8] {
        &self.bytes[self.offsets[row]..self.offsets[row + 1]]
    }
}

/// The JSON text of each value of `array`.
pub fn to_json(array: &ArrayRef) -> Result<Texts> {
    match array.data_type() {
        ArrowType::Struct(_) => structs_to_json(array.as_struct()),
        ArrowType::Map(..) => maps_to_json(array.as_map()),
        ArrowType::List(item)
        | ArrowType::LargeList(item)
        | ArrowType::FixedSizeList(item, _)
        | ArrowType::ListView(item)
        | ArrowType::LargeListView(item) => lists_to_json(array, item),
        encoded @ (ArrowType::Dictionary(..) | ArrowType::RunEndEncoded(..)) => {
            let decoded = arrow_cast::cast(array, &decoded_type(encoded)).map_err(failure)?;
            to_json(&decoded)
        }
        other => match type_from_arrow(other) {
            DataType::Nested => others_to_json(array),
            data_type => scalars_to_json(array, data_type),
        },
    }
}

fn structs_to_json(array: &StructArray) -> Result<Texts> {
    let columns: Vec<Texts> = array.columns().iter().map(to_json).collect::<Result<_>>()?;
    Texts::of(array, |row, out| {
        put_joined(out, b"{}", 0..columns.len(), |member, out| {
            put_string(out, array.fields()[member].name());
            out.push(b':');
            out.extend_from_slice(columns[member].get(row));
        });
        Ok(())
    })
}

/// A map is printed as a list of pairs, because its keys need not be text.
fn maps_to_json(array: &MapArray) -> Result<Texts> {
    let offsets = array.value_offsets().iter();
    let offsets: Vec<usize> = offsets.map(|&offset| offset as usize).collect();
    let pair = [
        items_to_json(array.keys(), &offsets)?,
        items_to_json(array.values(), &offsets)?,
    ];
    join_lists(array, &offsets, |item, out| {
        put_joined(out, b"[]", 0..pair.len(), |side, out| {
            out.extend_from_slice(pair[side].get(item));
        });
    })
}

/// Every kind of list is cast to one kind first.
fn lists_to_json(array: &ArrayRef, item: &FieldRef) -> Result<Texts> {
    let array = arrow_cast::cast(array, &ArrowType::LargeList(item.clone())).map_err(failure)?;
    let lists = array.as_list::<i64>();
    let offsets = lists.value_offsets().iter();
    let offsets: Vec<usize> = offsets.map(|&offset| offset as usize).collect();
    let items = items_to_json(lists.values(), &offsets)?;
    join_lists(lists, &offsets, |item, out| {
        out.extend_from_slice(items.get(item));
    })
}

/// Prints the items between the first and the last of `offsets`. A sliced array has others too.
fn items_to_json(items: &ArrayRef, offsets: &[usize]) -> Result<Texts> {
    let start = offsets[0];
    let end = offsets[offsets.len() - 1];
    to_json(&items.slice(start, end - start))
}

/// Joins items into lists. For `put_item`, item 0 is the one at `offsets[0]`.
fn join_lists(
    lists: &dyn Array,
    offsets: &[usize],
    put_item: impl Fn(usize, &mut Vec<u8>),
) -> Result<Texts> {
    let first = offsets[0];
    Texts::of(lists, |row, out| {
        let items = offsets[row] - first..offsets[row + 1] - first;
        put_joined(out, b"[]", items, &put_item);
        Ok(())
    })
}

/// Appends some parts between two brackets, with commas between them.
fn put_joined(
    out: &mut Vec<u8>,
    &[open, close]: &[u8; 2],
    parts: Range<usize>,
    put_part: impl Fn(usize, &mut Vec<u8>),
) {
    out.push(open);
    for part in parts.clone() {
        if part > parts.start {
            out.push(b',');
        }
        put_part(part, out);
    }
    out.push(close);
}

/// A type that tamis does not know, such as a union, is printed by Arrow, as a string.
fn others_to_json(array: &ArrayRef) -> Result<Texts> {
    Texts::of(array, |row, out| {
        put_string(out, &array_value_to_string(array, row).map_err(failure)?);
        Ok(())
    })
}

fn scalars_to_json(array: &ArrayRef, data_type: DataType) -> Result<Texts> {
    let borrowable = BorrowableArray::new(to_borrowable(array)?);
    let view_buffers = borrowable.view_buffers();
    let column = borrowable.column(&view_buffers);
    Texts::of(array, |row, out| {
        put_scalar(out, column.cell(row), data_type);
        Ok(())
    })
}

fn put_scalar(out: &mut Vec<u8>, cell: Cell<'_>, data_type: DataType) {
    let needs_quotes = match cell {
        // JSON has no number for NaN or an infinity.
        Cell::Float(float) if !float.is_finite() => true,
        _ => !matches!(type_info(data_type).family, Family::Number | Family::Bool),
    };
    if needs_quotes {
        put_string(out, &text::to_string(cell, data_type));
    } else {
        text::write(out, cell, data_type);
    }
}

fn put_string(out: &mut Vec<u8>, text: &str) {
    serde_json::to_writer(out, text).expect("a vector takes any text");
}
