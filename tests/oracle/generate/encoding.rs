//! The other layouts in which Arrow can hold the same values: views, large offsets and dictionaries.

use std::sync::Arc;

use arrow_array::{
    Array, ArrayRef, BinaryViewArray, DictionaryArray, Int16Array, LargeStringArray, RecordBatch,
    StringViewArray, UInt32Array, cast::AsArray,
};
use arrow_schema::{DataType, Schema};

/// The same rows, with each column in a layout that `choices` picks, two bits for each.
///
/// A slice of the result has unused entries in its dictionaries.
pub fn encoded(batch: &RecordBatch, choices: u8) -> RecordBatch {
    let mut fields = Vec::new();
    let mut arrays = Vec::new();
    let schema = batch.schema();
    for (column, (field, array)) in schema.fields().iter().zip(batch.columns()).enumerate() {
        let array = match choices >> (2 * (column % 4)) & 3 {
            // An extension type has only the one layout.
            _ if field.extension_type_name().is_some() => array.clone(),
            0 => other_layout(array, false),
            1 => other_layout(array, true),
            2 => dictionary_of(array),
            _ => dictionary_of(&other_layout(array, true)),
        };
        let field = field.as_ref().clone();
        fields.push(field.with_data_type(array.data_type().clone()));
        arrays.push(array);
    }
    RecordBatch::try_new(Arc::new(Schema::new(fields)), arrays).unwrap()
}

fn other_layout(array: &ArrayRef, as_views: bool) -> ArrayRef {
    match array.data_type() {
        DataType::Utf8 if as_views => Arc::new(StringViewArray::from(array.as_string::<i32>())),
        DataType::Utf8 => Arc::new(LargeStringArray::from_iter(array.as_string::<i32>())),
        DataType::Binary if as_views => Arc::new(BinaryViewArray::from(array.as_binary::<i32>())),
        _ => array.clone(),
    }
}

/// A dictionary that has each value twice, in two orders. Every other missing row has a null key, and
/// the rest refer to a null entry.
fn dictionary_of(array: &ArrayRef) -> ArrayRef {
    let mut firsts: Vec<u32> = Vec::new();
    let mut places = Vec::new();
    for row in 0..array.len() {
        let is_equal = |&first: &u32| array.slice(first as usize, 1) == array.slice(row, 1);
        places.push(firsts.iter().position(is_equal).unwrap_or(firsts.len()));
        if places[row] == firsts.len() {
            firsts.push(row as u32);
        }
    }
    let last = (2 * firsts.len()).saturating_sub(1);
    let keys = places.iter().enumerate().map(|(row, &place)| {
        let key = if row % 3 == 0 { last - place } else { place };
        (array.is_valid(row) || row % 2 == 0).then_some(key as i16)
    });
    let rows = UInt32Array::from_iter_values(firsts.iter().chain(firsts.iter().rev()).copied());
    let entries = arrow_select::take::take(array, &rows, None).unwrap();
    Arc::new(DictionaryArray::new(Int16Array::from_iter(keys), entries))
}
