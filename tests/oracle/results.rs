//! Gives bytes to a scan, and turns its results into plain values that can be compared.

use std::fmt::{Debug, Display};

use tamis::{Input, Table, Value};

/// An input that can be read only once, as a pipe can.
pub fn stream(bytes: impl Into<Vec<u8>>) -> Input {
    Input::reader(std::io::Cursor::new(bytes.into()))
}

/// Every value of a table, row by row.
pub fn rows_of(table: &Table) -> Vec<Vec<Value>> {
    let mut rows = vec![Vec::new(); table.rows() as usize];
    for field in table.schema().fields() {
        let values = table.column::<Value>(field.name()).unwrap();
        for (row, value) in rows.iter_mut().zip(values) {
            row.push(value.unwrap().unwrap_or(Value::Missing));
        }
    }
    rows
}

/// The position that each row of a table had in its source.
pub fn source_rows(table: &Table) -> Vec<usize> {
    table
        .source_rows()
        .map(|row| row.unwrap() as usize)
        .collect()
}

/// Asserts equality down to the sign of a zero, with NaN equal to itself.
#[track_caller]
pub fn assert_same<T: Debug + ?Sized>(found: &T, wanted: &T, context: impl Display) {
    assert_eq!(format!("{found:?}"), format!("{wanted:?}"), "{context}");
}
