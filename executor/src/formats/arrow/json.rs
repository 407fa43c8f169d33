//! Prints the values of a nested Arrow array as JSON.
//!
//! It works a column at a time: the children are printed first, and their texts are then joined.
//! The innermost values are printed as tamis prints a column of their type.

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

/// The JSON text of each value of `array`.
pub fn to_json(array: &ArrayRef) -> Result<Vec<String>> {
    let mut texts = match array.data_type() {
        ArrowType::Struct(_) => structs_to_json(array.as_struct())?,
        ArrowType::Map(..) => maps_to_json(array.as_map())?,
        ArrowType::List(item)
        | ArrowType::LargeList(item)
        | ArrowType::FixedSizeList(item, _)
        | ArrowType::ListView(item)
        | ArrowType::LargeListView(item) => lists_to_json(array, item)?,
        encoded @ (ArrowType::Dictionary(..) | ArrowType::RunEndEncoded(..)) => {
            let decoded = arrow_cast::cast(array, &decoded_type(encoded)).map_err(failure)?;
            to_json(&decoded)?
        }
        other => match type_from_arrow(other) {
            DataType::Nested => others_to_json(array)?,
            data_type => scalars_to_json(array, data_type)?,
        },
    };
    if let Some(nulls) = array.logical_nulls() {
        for (text, is_valid) in texts.iter_mut().zip(&nulls) {
            if !is_valid {
                *text = "null".into();
            }
        }
    }
    Ok(texts)
}

fn structs_to_json(array: &StructArray) -> Result<Vec<String>> {
    let columns: Vec<Vec<String>> = array.columns().iter().map(to_json).collect::<Result<_>>()?;
    let names: Vec<String> = array
        .fields()
        .iter()
        .map(|field| json_string(field.name()))
        .collect();
    let mut texts = Vec::with_capacity(array.len());
    for row in 0..array.len() {
        let members: Vec<String> = names
            .iter()
            .zip(&columns)
            .map(|(name, column)| format!("{name}:{}", column[row]))
            .collect();
        texts.push(format!("{{{}}}", members.join(",")));
    }
    Ok(texts)
}

/// A map is printed as a list of pairs, because its keys need not be text.
fn maps_to_json(array: &MapArray) -> Result<Vec<String>> {
    let offsets = array.value_offsets().iter();
    let offsets: Vec<usize> = offsets.map(|&offset| offset as usize).collect();
    let keys = items_to_json(array.keys(), &offsets)?;
    let values = items_to_json(array.values(), &offsets)?;
    let pairs: Vec<String> = keys
        .into_iter()
        .zip(values)
        .map(|(key, value)| format!("[{key},{value}]"))
        .collect();
    Ok(join_lists(&pairs, &offsets))
}

/// Every kind of list is cast to one kind first.
fn lists_to_json(array: &ArrayRef, item: &FieldRef) -> Result<Vec<String>> {
    let array = arrow_cast::cast(array, &ArrowType::LargeList(item.clone())).map_err(failure)?;
    let lists = array.as_list::<i64>();
    let offsets = lists.value_offsets().iter();
    let offsets: Vec<usize> = offsets.map(|&offset| offset as usize).collect();
    let items = items_to_json(lists.values(), &offsets)?;
    Ok(join_lists(&items, &offsets))
}

/// Prints the items between the first and the last of `offsets`. A sliced array has others too.
fn items_to_json(items: &ArrayRef, offsets: &[usize]) -> Result<Vec<String>> {
    let start = offsets[0];
    let end = offsets[offsets.len() - 1];
    to_json(&items.slice(start, end - start))
}

/// Joins items into lists. The first item is the one at `offsets[0]`.
fn join_lists(items: &[String], offsets: &[usize]) -> Vec<String> {
    let first = offsets[0];
    offsets
        .windows(2)
        .map(|ends| format!("[{}]", items[ends[0] - first..ends[1] - first].join(",")))
        .collect()
}

/// A type that tamis does not know, such as a union, is printed by Arrow, as a string.
fn others_to_json(array: &ArrayRef) -> Result<Vec<String>> {
    let mut texts = Vec::with_capacity(array.len());
    for row in 0..array.len() {
        let text = array_value_to_string(array, row).map_err(failure)?;
        texts.push(json_string(&text));
    }
    Ok(texts)
}

fn scalars_to_json(array: &ArrayRef, data_type: DataType) -> Result<Vec<String>> {
    let borrowable = BorrowableArray::new(to_borrowable(array)?);
    let view_buffers = borrowable.view_buffers();
    let column = borrowable.column(&view_buffers);
    let texts = (0..array.len()).map(|row| scalar_to_json(column.cell(row), data_type));
    Ok(texts.collect())
}

fn scalar_to_json(cell: Cell<'_>, data_type: DataType) -> String {
    let text = text::to_string(cell, data_type);
    let needs_quotes = match cell {
        // JSON has no number for NaN or an infinity.
        Cell::Float(float) if !float.is_finite() => true,
        _ => !matches!(type_info(data_type).family, Family::Number | Family::Bool),
    };
    if needs_quotes {
        json_string(&text)
    } else {
        text
    }
}

fn json_string(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}
