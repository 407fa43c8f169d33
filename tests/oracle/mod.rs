//! Independent oracles, and the properties that hold tamis to them. The test suite and the fuzz
//! targets share these.
//!
//! - `dice`: choices from a seed or from a fuzzer's bytes.
//! - `data`: random typed rows, rich in edge values.
//! - `expr`: random conditions, and the row-at-a-time reference evaluator.
//! - `reader`: a plain CSV reader, and the standard parsers for fields.
//! - `vm`, `csv`, `text`, `pruning`: the properties.
#![allow(dead_code)]

pub mod csv;
pub mod data;
pub mod dice;
pub mod expr;
pub mod pruning;
pub mod reader;
pub mod text;
pub mod vm;

pub use dice::Dice;
use tamis::{Input, Table, Value};

pub fn stream(bytes: impl Into<Vec<u8>>) -> Input {
    Input::reader(std::io::Cursor::new(bytes.into()))
}

pub fn rows_of(table: &Table) -> Vec<Vec<Value>> {
    let mut rows = vec![Vec::new(); table.rows() as usize];
    for field in table.schema().fields() {
        for (row, value) in rows
            .iter_mut()
            .zip(table.column::<Value>(field.name()).unwrap())
        {
            row.push(value.unwrap().unwrap_or(Value::Missing));
        }
    }
    rows
}

pub fn source_rows(table: &Table) -> Vec<usize> {
    table
        .source_rows()
        .map(|row| row.unwrap() as usize)
        .collect()
}

/// Equal down to the sign of a zero, with NaN equal to itself.
#[track_caller]
pub fn assert_same<T: std::fmt::Debug + ?Sized>(
    found: &T,
    wanted: &T,
    context: impl std::fmt::Display,
) {
    assert_eq!(format!("{found:?}"), format!("{wanted:?}"), "{context}");
}
