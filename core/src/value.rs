//! Single values as a user receives them, and their conversion to and from a [`Cell`].
//!
//! A [`Value`] owns its bytes and carries its own meaning, with every time in nanoseconds. The
//! crate `tamis` re-exports it, so the conversions are free functions and not methods.

use std::fmt;

pub use crate::cell::{
    Cell, interval_bytes, interval_parts, nested_parts, signed_interval_bytes,
    signed_interval_parts,
};
use crate::{
    text,
    types::{DataType, MAX_PRECISION, Resolution, nanos_per_tick},
};

/// One value of any type. It prints as it would stand in a CSV file.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Value {
    /// No value.
    Missing,
    /// A `Bool`.
    Bool(bool),
    /// An integer of any width, signed or not.
    Int(i128),
    /// A float of any width.
    Float(f64),
    /// Digits and a scale: `Decimal(150, 2)` is 1.50.
    Decimal(i128, u8),
    /// A `String`.
    String(String),
    /// A `Binary`.
    Binary(Vec<u8>),
    /// A `Uuid`.
    Uuid([u8; 16]),
    /// Days since 1970-01-01.
    Date(i32),
    /// Nanoseconds since midnight.
    Time(i64),
    /// Nanoseconds since 1970-01-01T00:00:00Z.
    DateTime(i128),
    /// Nanoseconds since 1970-01-01T00:00:00 on a wall clock.
    LocalDateTime(i128),
    /// Months, days and milliseconds. An interval from Arrow that these cannot hold, such as a
    /// negative one, is given as a `String` such as `P0M-1DT0.000001000S`.
    Interval(u32, u32, u32),
}

/// What `cell` means in a column of `data_type`.
pub fn value(cell: Cell<'_>, data_type: DataType) -> Value {
    let nanos = |ticks: i128, resolution| ticks * i128::from(nanos_per_tick(resolution));
    match (cell, data_type) {
        (Cell::Missing, _) => Value::Missing,
        (Cell::Int(bit), DataType::Bool) => Value::Bool(bit != 0),
        (Cell::Int(digits), DataType::Decimal(_, scale)) => Value::Decimal(digits, scale),
        (Cell::Int(days), DataType::Date) => Value::Date(days as i32),
        (Cell::Int(ticks), DataType::Time(tick)) => Value::Time(nanos(ticks, tick) as i64),
        (Cell::Int(ticks), DataType::DateTime(tick)) => Value::DateTime(nanos(ticks, tick)),
        (Cell::Int(ticks), DataType::LocalDateTime(tick)) => {
            Value::LocalDateTime(nanos(ticks, tick))
        }
        (Cell::Int(int), _) => Value::Int(int),
        (Cell::Float(float), _) => Value::Float(float),
        (Cell::Bytes(bytes), DataType::String) => {
            Value::String(String::from_utf8_lossy(bytes).into_owned())
        }
        (Cell::Bytes(_), DataType::Nested) => Value::String(text::to_string(cell, data_type)),
        (Cell::Bytes(bytes), DataType::Uuid) => Value::Uuid(bytes.try_into().unwrap_or_default()),
        (Cell::Bytes(bytes), DataType::Interval) if signed_interval_parts(bytes).is_some() => {
            Value::String(text::to_string(cell, data_type))
        }
        (Cell::Bytes(bytes), DataType::Interval) => {
            let [months, days, millis] = interval_parts(bytes);
            Value::Interval(months, days, millis)
        }
        (Cell::Bytes(bytes), _) => Value::Binary(bytes.to_vec()),
    }
}

/// Calls `visit` with `value` as a cell, and the widest type that holds it.
pub fn with_cell<T>(value: &Value, visit: impl FnOnce(Cell<'_>, DataType) -> T) -> T {
    const NANOS: Resolution = Resolution::Nanos;
    match *value {
        Value::Missing => visit(Cell::Missing, DataType::String),
        Value::Bool(bit) => visit(Cell::Int(bit.into()), DataType::Bool),
        Value::Int(int) => visit(Cell::Int(int), DataType::Int64),
        Value::Float(float) => visit(Cell::Float(float), DataType::Float64),
        Value::Decimal(digits, scale) => {
            visit(Cell::Int(digits), DataType::Decimal(MAX_PRECISION, scale))
        }
        Value::String(ref text) => visit(Cell::Bytes(text.as_bytes()), DataType::String),
        Value::Binary(ref bytes) => visit(Cell::Bytes(bytes), DataType::Binary),
        Value::Uuid(ref bytes) => visit(Cell::Bytes(bytes), DataType::Uuid),
        Value::Date(days) => visit(Cell::Int(days.into()), DataType::Date),
        Value::Time(nanos) => visit(Cell::Int(nanos.into()), DataType::Time(NANOS)),
        Value::DateTime(nanos) => visit(Cell::Int(nanos), DataType::DateTime(NANOS)),
        Value::LocalDateTime(nanos) => visit(Cell::Int(nanos), DataType::LocalDateTime(NANOS)),
        Value::Interval(months, days, millis) => visit(
            Cell::Bytes(&interval_bytes([months, days, millis])),
            DataType::Interval,
        ),
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&with_cell(self, text::to_string))
    }
}
