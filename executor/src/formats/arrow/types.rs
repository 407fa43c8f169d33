//! Between Arrow's fields and ours.

use std::collections::HashMap;

use arrow_schema::{
    DataType as Arrow, Field as ArrowField, IntervalUnit, Schema as ArrowSchema, TimeUnit,
};
use tamis_core::{
    Result,
    schema::{Field, Schema, carried, carrying},
    types::{DataType, MAX_PRECISION, Resolution},
};

const UNIT_KEY: &str = "tamis:unit";
const EXTENSION_KEY: &str = "ARROW:extension:name";
const UUID: &str = "arrow.uuid";

const PLAIN: [(DataType, Arrow); 16] = [
    (DataType::Bool, Arrow::Boolean),
    (DataType::Int8, Arrow::Int8),
    (DataType::Int16, Arrow::Int16),
    (DataType::Int32, Arrow::Int32),
    (DataType::Int64, Arrow::Int64),
    (DataType::UInt8, Arrow::UInt8),
    (DataType::UInt16, Arrow::UInt16),
    (DataType::UInt32, Arrow::UInt32),
    (DataType::UInt64, Arrow::UInt64),
    (DataType::Float16, Arrow::Float16),
    (DataType::Float32, Arrow::Float32),
    (DataType::Float64, Arrow::Float64),
    (DataType::String, Arrow::Utf8),
    (DataType::Binary, Arrow::Binary),
    (DataType::Date, Arrow::Date32),
    (
        DataType::Interval,
        Arrow::Interval(IntervalUnit::MonthDayNano),
    ),
];

const TICKS: [(Resolution, TimeUnit); 4] = [
    (Resolution::Seconds, TimeUnit::Second),
    (Resolution::Millis, TimeUnit::Millisecond),
    (Resolution::Micros, TimeUnit::Microsecond),
    (Resolution::Nanos, TimeUnit::Nanosecond),
];

/// What has no type of ours is carried as nested.
pub(super) fn data_type(arrow: &Arrow) -> DataType {
    let tick = |unit: &TimeUnit| TICKS[*unit as usize].0;
    match arrow {
        Arrow::Dictionary(_, values) => data_type(values),
        Arrow::RunEndEncoded(_, values) => data_type(values.data_type()),
        Arrow::Null | Arrow::LargeUtf8 | Arrow::Utf8View => DataType::String,
        Arrow::LargeBinary | Arrow::BinaryView | Arrow::FixedSizeBinary(_) => DataType::Binary,
        &(Arrow::Decimal32(precision, scale)
        | Arrow::Decimal64(precision, scale)
        | Arrow::Decimal128(precision, scale)
        | Arrow::Decimal256(precision, scale))
            if precision <= MAX_PRECISION && (0..=precision as i8).contains(&scale) =>
        {
            DataType::Decimal(precision, scale as u8)
        }
        Arrow::Date64 => DataType::Date,
        Arrow::Time32(unit) | Arrow::Time64(unit) => DataType::Time(tick(unit)),
        Arrow::Timestamp(unit, Some(zone)) if !zone.is_empty() => DataType::DateTime(tick(unit)),
        Arrow::Timestamp(unit, _) => DataType::LocalDateTime(tick(unit)),
        Arrow::Duration(_) => DataType::Int64,
        Arrow::Interval(_) => DataType::Interval,
        _ => PLAIN
            .iter()
            .find(|(_, plain)| plain == arrow)
            .map_or(DataType::Nested, |(ours, _)| *ours),
    }
}

pub fn from_arrow(arrow: &ArrowField) -> Result<Field> {
    let is_uuid = arrow.data_type() == &Arrow::FixedSizeBinary(16)
        && arrow
            .metadata()
            .get(EXTENSION_KEY)
            .is_some_and(|name| name == UUID);
    let data_type = if is_uuid {
        DataType::Uuid
    } else {
        data_type(arrow.data_type())
    };
    let unit = match arrow.data_type() {
        Arrow::Duration(unit) => Some(tamis_core::types::RESOLUTIONS[*unit as usize].1),
        _ => arrow.metadata().get(UNIT_KEY).map(String::as_str),
    };
    // The values of a dictionary may be null even where its keys are not.
    let nullable = arrow.is_nullable()
        || matches!(
            arrow.data_type(),
            Arrow::Null | Arrow::Dictionary(..) | Arrow::RunEndEncoded(..)
        );
    let field = Field::new(arrow.name(), data_type)
        .with_nullable(nullable)
        .with_unit(unit.map(str::parse).transpose()?);
    Ok(if data_type == DataType::Nested {
        carrying(field, super::nested::plain_type(arrow.data_type()))
    } else {
        field
    })
}

pub fn schema_from_arrow(arrow: &ArrowSchema) -> Result<Schema> {
    Schema::new(
        arrow
            .fields()
            .iter()
            .map(|field| from_arrow(field))
            .collect::<Result<_>>()?,
    )
}

fn to_arrow(field: &Field) -> ArrowField {
    let unit = |tick: Resolution| TICKS[tick as usize].1;
    let data_type = match field.data_type() {
        DataType::Decimal(precision, scale) => Arrow::Decimal128(precision, scale as i8),
        DataType::Uuid => Arrow::FixedSizeBinary(16),
        DataType::Time(tick @ (Resolution::Seconds | Resolution::Millis)) => {
            Arrow::Time32(unit(tick))
        }
        DataType::Time(tick) => Arrow::Time64(unit(tick)),
        DataType::DateTime(tick) => Arrow::Timestamp(unit(tick), Some("UTC".into())),
        DataType::LocalDateTime(tick) => Arrow::Timestamp(unit(tick), None),
        DataType::Nested => carried(field).cloned().unwrap_or(Arrow::Utf8),
        own => PLAIN
            .into_iter()
            .find(|(ours, _)| *ours == own)
            .map_or(Arrow::Binary, |(_, arrow)| arrow),
    };
    let unit = field
        .unit()
        .map(|unit| (UNIT_KEY.to_string(), unit.to_string()));
    let extension =
        (field.data_type() == DataType::Uuid).then(|| (EXTENSION_KEY.into(), UUID.into()));
    ArrowField::new(field.name(), data_type, field.is_nullable())
        .with_metadata(unit.into_iter().chain(extension).collect::<HashMap<_, _>>())
}

pub fn schema_to_arrow(schema: &Schema) -> ArrowSchema {
    ArrowSchema::new(schema.fields().iter().map(to_arrow).collect::<Vec<_>>())
}
