//! The Rust types that the cells of a table can be read as. **No conversion may change a value**,
//! so each type reads only the columns whose every value it can hold.

use tamis_core::types::{Family, PhysicalType, type_info};

use self::sealed::Sealed;
use crate::{DataType, Value};

/// A Rust type that cells can be read as: `bool`, `i64` (any integer type but `UInt64`), `u64`
/// (unsigned integers), `f64` (floats), `String`, `Vec<u8>`, and [`Value`] (anything).
pub trait FromValue: Sealed {}

mod sealed {
    use crate::{DataType, Value};

    /// The methods of `FromValue`, which other crates can neither name nor implement.
    pub trait Sealed: Sized {
        /// Whether a column of this type can be read as `Self`.
        fn reads(data_type: DataType) -> bool;

        /// Converts a cell of such a column. It gives `None` if the value is missing.
        fn from_value(value: Value) -> Option<Self>;
    }
}

impl FromValue for bool {}

impl Sealed for bool {
    fn reads(data_type: DataType) -> bool {
        data_type == DataType::Bool
    }

    fn from_value(value: Value) -> Option<Self> {
        match value {
            Value::Bool(bit) => Some(bit),
            _ => None,
        }
    }
}

impl FromValue for i64 {}

impl Sealed for i64 {
    fn reads(data_type: DataType) -> bool {
        let type_info = type_info(data_type);
        type_info.family == Family::Number && type_info.physical_type == PhysicalType::I64
    }

    fn from_value(value: Value) -> Option<Self> {
        match value {
            Value::Int(int) => Some(int as i64),
            _ => None,
        }
    }
}

impl FromValue for u64 {}

impl Sealed for u64 {
    fn reads(data_type: DataType) -> bool {
        matches!(
            data_type,
            DataType::UInt8 | DataType::UInt16 | DataType::UInt32 | DataType::UInt64
        )
    }

    fn from_value(value: Value) -> Option<Self> {
        match value {
            Value::Int(int) => Some(int as u64),
            _ => None,
        }
    }
}

impl FromValue for f64 {}

impl Sealed for f64 {
    fn reads(data_type: DataType) -> bool {
        type_info(data_type).float.is_some()
    }

    fn from_value(value: Value) -> Option<Self> {
        match value {
            Value::Float(float) => Some(float),
            _ => None,
        }
    }
}

impl FromValue for String {}

impl Sealed for String {
    fn reads(data_type: DataType) -> bool {
        data_type == DataType::String
    }

    fn from_value(value: Value) -> Option<Self> {
        match value {
            Value::String(text) => Some(text),
            _ => None,
        }
    }
}

impl FromValue for Vec<u8> {}

impl Sealed for Vec<u8> {
    fn reads(data_type: DataType) -> bool {
        data_type == DataType::Binary
    }

    fn from_value(value: Value) -> Option<Self> {
        match value {
            Value::Binary(bytes) => Some(bytes),
            _ => None,
        }
    }
}

impl FromValue for Value {}

impl Sealed for Value {
    fn reads(_: DataType) -> bool {
        true
    }

    fn from_value(value: Value) -> Option<Self> {
        match value {
            Value::Missing => None,
            value => Some(value),
        }
    }
}
