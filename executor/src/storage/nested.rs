//! Arrow's row format, in which a list, a map or a struct is stored after its JSON text.

use std::slice;

use arrow_array::{ArrayRef, new_null_array};
use arrow_row::{RowConverter, Rows, SortField};
use arrow_schema::{ArrowError, DataType as ArrowType};

/// The bytes of each value of an array.
pub fn to_rows(array: &ArrayRef) -> Result<Rows, ArrowError> {
    row_converter(array.data_type())?.convert_columns(slice::from_ref(array))
}

/// Rebuilds an array of `arrow_type` from such bytes. `None` is a missing value.
pub fn from_rows<'a>(
    rows: impl Iterator<Item = Option<&'a [u8]>>,
    arrow_type: &ArrowType,
) -> Result<ArrayRef, ArrowError> {
    let converter = row_converter(arrow_type)?;
    let null_rows = converter.convert_columns(&[new_null_array(arrow_type, 1)])?;
    let null_row = null_rows.row(0).data();
    let parser = converter.parser();
    let rows = rows.map(|row| parser.parse(row.unwrap_or(null_row)));
    let array = converter.convert_rows(rows)?.swap_remove(0);
    // The row format does not keep the dictionaries inside a value.
    arrow_cast::cast(&array, arrow_type)
}

fn row_converter(arrow_type: &ArrowType) -> Result<RowConverter, ArrowError> {
    RowConverter::new(vec![SortField::new(arrow_type.clone())])
}
