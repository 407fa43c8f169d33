//! Views Arrow arrays of any type as columns.
//!
//! Encoded arrays are decoded, nested ones are turned into bytes, and `borrow` does the rest.
//! **Arrow allocates those copies outside the budget**, so their size is handed to the caller.

use std::sync::Arc;

use arrow_array::{Array, ArrayRef};
use arrow_schema::DataType as ArrowType;
use tamis_core::{Result, column::Column, types::DataType};

use super::{
    borrow::{BorrowableArray, cast_checked, to_borrowable},
    nested,
    types::type_from_arrow,
};

/// Calls `visit` with a column for each array, and with the bytes that had to be copied to make
/// them. An array that is `None` gives an empty column.
pub fn with_columns<'a, T>(
    arrays: impl Iterator<Item = Option<&'a ArrayRef>>,
    visit: impl FnOnce(&[Column<'_>], usize) -> T,
) -> Result<T> {
    let mut copied_bytes = 0;
    let mut imported = Vec::with_capacity(arrays.size_hint().0);
    for original in arrays {
        let Some(original) = original else {
            imported.push(None);
            continue;
        };
        let array = import(original)?;
        if !Arc::ptr_eq(&array, original) {
            copied_bytes += array.get_array_memory_size();
        }
        imported.push(Some(BorrowableArray::new(array)));
    }

    let view_buffers: Vec<Vec<&[u8]>> = imported
        .iter()
        .map(|array| match array {
            Some(array) => array.view_buffers(),
            None => Vec::new(),
        })
        .collect();
    let columns: Vec<Column<'_>> = imported
        .iter()
        .zip(&view_buffers)
        .map(|(array, buffers)| match array {
            Some(array) => array.column(buffers),
            None => Column::EMPTY,
        })
        .collect();
    Ok(visit(&columns, copied_bytes))
}

/// The same values in a layout that a column can borrow.
pub fn import(array: &ArrayRef) -> Result<ArrayRef> {
    match (array.data_type(), type_from_arrow(array.data_type())) {
        // Views point into the dictionary, so no text is copied.
        (ArrowType::Dictionary(..), DataType::String) => cast_checked(array, &ArrowType::Utf8View),
        (ArrowType::Dictionary(_, values), _) => import(&cast_checked(array, values)?),
        (ArrowType::RunEndEncoded(_, values), _) => {
            import(&cast_checked(array, values.data_type())?)
        }
        (_, DataType::Nested) => Ok(Arc::new(nested::to_bytes(array)?)),
        _ => to_borrowable(array),
    }
}
