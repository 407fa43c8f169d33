//! Converts schemas and fields between Arrow and tamis.
//!
//! Several Arrow types may map to one type of tamis, and any type without a counterpart maps to
//! `Nested`. **`borrow` and `export` must agree with this module** on the layout of each type.

use std::collections::HashMap;

use arrow_schema::{
    DataType as ArrowType, Field as ArrowField, IntervalUnit, Schema as ArrowSchema, TimeUnit,
};
use tamis_core::{
    Result,
    schema::{Field, Schema, carried, carrying},
    types::{DataType, MAX_PRECISION, RESOLUTIONS, Resolution},
};

use super::original::Original;

/// The key of a field's metadata that holds its unit.
const UNIT_KEY: &str = "tamis:unit";

/// The key of a field's metadata that names its extension type.
pub(super) const EXTENSION_KEY: &str = "ARROW:extension:name";

/// The name of Arrow's canonical extension type for UUIDs.
const UUID_EXTENSION: &str = "arrow.uuid";

/// The type that stores that extension type.
const UUID_STORAGE: ArrowType = ArrowType::FixedSizeBinary(16);

/// Arrow's intervals count nanoseconds, and those of tamis count milliseconds.
pub(super) const NANOS_PER_MILLI: i64 = 1_000_000;

/// The types that have no parameters, and map to each other in both directions.
const SIMPLE_TYPES: [(DataType, ArrowType); 16] = [
    (DataType::Bool, ArrowType::Boolean),
    (DataType::Int8, ArrowType::Int8),
    (DataType::Int16, ArrowType::Int16),
    (DataType::Int32, ArrowType::Int32),
    (DataType::Int64, ArrowType::Int64),
    (DataType::UInt8, ArrowType::UInt8),
    (DataType::UInt16, ArrowType::UInt16),
    (DataType::UInt32, ArrowType::UInt32),
    (DataType::UInt64, ArrowType::UInt64),
    (DataType::Float16, ArrowType::Float16),
    (DataType::Float32, ArrowType::Float32),
    (DataType::Float64, ArrowType::Float64),
    (DataType::String, ArrowType::Utf8),
    (DataType::Binary, ArrowType::Binary),
    (DataType::Date, ArrowType::Date32),
    (
        DataType::Interval,
        ArrowType::Interval(IntervalUnit::MonthDayNano),
    ),
];

/// Each resolution and its unit in Arrow. Both enums have this order, so either can be the index.
const TIME_UNITS: [(Resolution, TimeUnit); 4] = [
    (Resolution::Seconds, TimeUnit::Second),
    (Resolution::Millis, TimeUnit::Millisecond),
    (Resolution::Micros, TimeUnit::Microsecond),
    (Resolution::Nanos, TimeUnit::Nanosecond),
];

/// Converts an Arrow schema.
pub fn schema_from_arrow(arrow: &ArrowSchema) -> Result<Schema> {
    let fields = arrow.fields().iter().map(|field| from_arrow(field));
    Schema::new(fields.collect::<Result<_>>()?)
}

/// Converts an Arrow field. Its unit comes from its metadata, or from its type if it is a duration.
pub fn from_arrow(arrow: &ArrowField) -> Result<Field> {
    if let ArrowType::Dictionary(_, values) = arrow.data_type()
        && matches!(**values, ArrowType::Duration(_) | ArrowType::Timestamp(..))
    {
        return from_arrow(
            &arrow
                .clone()
                .with_data_type(*values.clone())
                .with_nullable(true),
        );
    }
    let arrow_type = arrow.data_type();
    let metadata = |key: &str| arrow.metadata().get(key).map(String::as_str);
    let is_uuid = *arrow_type == UUID_STORAGE && metadata(EXTENSION_KEY) == Some(UUID_EXTENSION);
    let data_type = if is_uuid {
        DataType::Uuid
    } else {
        type_from_arrow(arrow_type)
    };
    let unit = match arrow_type {
        ArrowType::Duration(unit) => {
            let (_, symbol, _) = RESOLUTIONS[resolution_of(*unit) as usize];
            Some(symbol)
        }
        _ => metadata(UNIT_KEY),
    };
    // The values of a dictionary may be null even where its keys are not.
    let may_hide_nulls = matches!(
        arrow_type,
        ArrowType::Null | ArrowType::Dictionary(..) | ArrowType::RunEndEncoded(..)
    );
    let field = Field::new(arrow.name(), data_type)
        .with_nullable(arrow.is_nullable() || may_hide_nulls)
        .with_unit(unit.map(str::parse).transpose()?);
    let field = Original::attach(field, arrow);
    if data_type == DataType::Nested {
        // The field keeps the Arrow type, so that its values can be rebuilt.
        return Ok(carrying(field, decoded_type(arrow_type)));
    }
    Ok(field)
}

/// Attaches the duration or the time zone that a Parquet file states for a flat column. The
/// file may store a time in a finer unit than it states, and the field has the stored one.
pub fn with_stated_type(field: Field, stated: &ArrowType) -> Field {
    let arrow_type = match (stated, type_to_arrow(&field)) {
        (ArrowType::Timestamp(_, zone), ArrowType::Timestamp(unit, Some(_))) => {
            ArrowType::Timestamp(unit, zone.clone())
        }
        (ArrowType::Duration(_), ArrowType::Int64) => stated.clone(),
        _ => return field,
    };
    Original::attach(field, &ArrowField::new("", arrow_type, true))
}

/// The type that holds the values of an Arrow type. It is `Nested` if no other can.
pub(super) fn type_from_arrow(arrow: &ArrowType) -> DataType {
    match arrow {
        ArrowType::Dictionary(_, values) => type_from_arrow(values),
        ArrowType::RunEndEncoded(_, values) => type_from_arrow(values.data_type()),
        ArrowType::Null | ArrowType::LargeUtf8 | ArrowType::Utf8View => DataType::String,
        ArrowType::LargeBinary | ArrowType::BinaryView | ArrowType::FixedSizeBinary(_) => {
            DataType::Binary
        }
        &(ArrowType::Decimal32(precision, scale)
        | ArrowType::Decimal64(precision, scale)
        | ArrowType::Decimal128(precision, scale)
        | ArrowType::Decimal256(precision, scale))
            if precision <= MAX_PRECISION && (0..=precision as i8).contains(&scale) =>
        {
            DataType::Decimal(precision, scale as u8)
        }
        ArrowType::Date64 => DataType::Date,
        ArrowType::Time32(unit) | ArrowType::Time64(unit) => DataType::Time(resolution_of(*unit)),
        ArrowType::Timestamp(unit, Some(zone)) if !zone.is_empty() => {
            DataType::DateTime(resolution_of(*unit))
        }
        ArrowType::Timestamp(unit, _) => DataType::LocalDateTime(resolution_of(*unit)),
        ArrowType::Duration(_) => DataType::Int64,
        ArrowType::Interval(_) => DataType::Interval,
        _ => SIMPLE_TYPES
            .iter()
            .find(|(_, simple)| simple == arrow)
            .map_or(DataType::Nested, |(ours, _)| *ours),
    }
}

/// An Arrow type without any dictionary or run-end encoding around it.
pub(super) fn decoded_type(arrow: &ArrowType) -> ArrowType {
    match arrow {
        ArrowType::Dictionary(_, values) => decoded_type(values),
        ArrowType::RunEndEncoded(_, values) => decoded_type(values.data_type()),
        other => other.clone(),
    }
}

/// The schema of the record batches that hold rows of `schema`.
pub fn schema_to_arrow(schema: &Schema) -> ArrowSchema {
    let fields: Vec<ArrowField> = schema.fields().iter().map(field_to_arrow).collect();
    ArrowSchema::new(fields)
}

fn field_to_arrow(field: &Field) -> ArrowField {
    let mut metadata = HashMap::new();
    if let Some(unit) = field.unit() {
        metadata.insert(UNIT_KEY.to_string(), unit.to_string());
    }
    if field.data_type() == DataType::Uuid {
        metadata.insert(EXTENSION_KEY.to_string(), UUID_EXTENSION.to_string());
    }
    let arrow_type = match Original::of(field) {
        Some(original) => {
            metadata.extend(original.extension.clone());
            original.arrow_type.clone()
        }
        None => type_to_arrow(field),
    };
    ArrowField::new(field.name(), arrow_type, field.is_nullable()).with_metadata(metadata)
}

/// The Arrow type in which the values of a field are first exported.
pub(super) fn type_to_arrow(field: &Field) -> ArrowType {
    match field.data_type() {
        DataType::Decimal(precision, scale) => ArrowType::Decimal128(precision, scale as i8),
        DataType::Uuid => UUID_STORAGE,
        DataType::Time(resolution @ (Resolution::Seconds | Resolution::Millis)) => {
            ArrowType::Time32(time_unit_of(resolution))
        }
        DataType::Time(resolution) => ArrowType::Time64(time_unit_of(resolution)),
        DataType::DateTime(resolution) => {
            ArrowType::Timestamp(time_unit_of(resolution), Some("UTC".into()))
        }
        DataType::LocalDateTime(resolution) => ArrowType::Timestamp(time_unit_of(resolution), None),
        // Without the Arrow type that it came from, a nested value is given as its JSON text.
        DataType::Nested => carried(field).cloned().unwrap_or(ArrowType::Utf8),
        data_type => SIMPLE_TYPES
            .into_iter()
            .find(|(ours, _)| *ours == data_type)
            .map_or(ArrowType::Binary, |(_, arrow)| arrow),
    }
}

fn resolution_of(unit: TimeUnit) -> Resolution {
    let (resolution, _) = TIME_UNITS[unit as usize];
    resolution
}

fn time_unit_of(resolution: Resolution) -> TimeUnit {
    let (_, unit) = TIME_UNITS[resolution as usize];
    unit
}
