//! The type of tamis that a leaf is read as, from its physical type and its annotation.
//!
//! An annotation is a logical type or, in older files, a converted type. The crate fills in the
//! converted type wherever the logical type has one, so most cases below test only that.

use parquet::{
    basic::{ConvertedType, LogicalType, TimeUnit, Type as ParquetType},
    schema::types::ColumnDescriptor,
};
use tamis_core::types::{DataType, MAX_PRECISION, Resolution};

/// The length of the `FIXED_LEN_BYTE_ARRAY` that holds a `UUID`.
pub const UUID_BYTES: i32 = 16;

/// The length of an `INTERVAL`: months, days and milliseconds, in four bytes each.
pub const INTERVAL_BYTES: i32 = 12;

/// The length of a `FLOAT16`.
const FLOAT16_BYTES: i32 = 2;

/// The type of a leaf. An annotation that is unknown, or that does not suit the physical type, is
/// ignored. An `INT96` timestamp has no resolution of its own, and gets `int96_resolution`.
pub fn data_type_of(leaf: &ColumnDescriptor, int96_resolution: Resolution) -> DataType {
    match leaf.physical_type() {
        ParquetType::BOOLEAN => DataType::Bool,
        ParquetType::FLOAT => DataType::Float32,
        ParquetType::DOUBLE => DataType::Float64,
        ParquetType::INT96 => DataType::LocalDateTime(int96_resolution),
        _ if is_supported_decimal(leaf) => {
            DataType::Decimal(leaf.type_precision() as u8, leaf.type_scale() as u8)
        }
        ParquetType::INT32 => int32_type(leaf),
        ParquetType::INT64 => int64_type(leaf),
        ParquetType::BYTE_ARRAY => byte_array_type(leaf),
        ParquetType::FIXED_LEN_BYTE_ARRAY => fixed_len_type(leaf),
    }
}

fn is_supported_decimal(leaf: &ColumnDescriptor) -> bool {
    let precision = leaf.type_precision();
    leaf.converted_type() == ConvertedType::DECIMAL
        && (1..=MAX_PRECISION.into()).contains(&precision)
        && (0..=precision).contains(&leaf.type_scale())
}

fn int32_type(leaf: &ColumnDescriptor) -> DataType {
    if let Some(LogicalType::Time(time)) = leaf.logical_type_ref() {
        return DataType::Time(resolution_of(&time.unit));
    }
    match leaf.converted_type() {
        ConvertedType::TIME_MILLIS => DataType::Time(Resolution::Millis),
        ConvertedType::DATE => DataType::Date,
        ConvertedType::INT_8 => DataType::Int8,
        ConvertedType::INT_16 => DataType::Int16,
        ConvertedType::UINT_8 => DataType::UInt8,
        ConvertedType::UINT_16 => DataType::UInt16,
        ConvertedType::UINT_32 => DataType::UInt32,
        _ => DataType::Int32,
    }
}

fn int64_type(leaf: &ColumnDescriptor) -> DataType {
    match leaf.logical_type_ref() {
        Some(LogicalType::Time(time)) => DataType::Time(resolution_of(&time.unit)),
        Some(LogicalType::Timestamp(timestamp)) => {
            let resolution = resolution_of(&timestamp.unit);
            if timestamp.is_adjusted_to_u_t_c {
                DataType::DateTime(resolution)
            } else {
                DataType::LocalDateTime(resolution)
            }
        }
        _ => match leaf.converted_type() {
            ConvertedType::TIME_MICROS => DataType::Time(Resolution::Micros),
            ConvertedType::TIMESTAMP_MILLIS => DataType::DateTime(Resolution::Millis),
            ConvertedType::TIMESTAMP_MICROS => DataType::DateTime(Resolution::Micros),
            ConvertedType::UINT_64 => DataType::UInt64,
            _ => DataType::Int64,
        },
    }
}

fn byte_array_type(leaf: &ColumnDescriptor) -> DataType {
    match leaf.converted_type() {
        ConvertedType::UTF8 | ConvertedType::ENUM | ConvertedType::JSON => DataType::String,
        _ => DataType::Binary,
    }
}

fn fixed_len_type(leaf: &ColumnDescriptor) -> DataType {
    match (leaf.logical_type_ref(), leaf.type_length()) {
        (Some(LogicalType::Uuid), UUID_BYTES) => DataType::Uuid,
        (Some(LogicalType::Float16), FLOAT16_BYTES) => DataType::Float16,
        (_, INTERVAL_BYTES) if leaf.converted_type() == ConvertedType::INTERVAL => {
            DataType::Interval
        }
        _ => DataType::Binary,
    }
}

fn resolution_of(unit: &TimeUnit) -> Resolution {
    match unit {
        TimeUnit::MILLIS => Resolution::Millis,
        TimeUnit::MICROS => Resolution::Micros,
        TimeUnit::NANOS => Resolution::Nanos,
    }
}
