//! A block as a record batch.

use std::sync::Arc;

use arrow_array::{
    ArrayRef, BinaryArray, BooleanArray, FixedSizeBinaryArray, PrimitiveArray, RecordBatch,
    StringArray, types::*,
};
use arrow_buffer::{BooleanBuffer, NullBuffer};
use arrow_schema::{DataType as Arrow, SchemaRef};
use tamis_core::{
    Result,
    column::Column,
    error::usage,
    schema::Schema,
    types::DataType,
    value::{Cell, interval_parts, nested_parts},
};

use super::{failure, nested};
use crate::storage::Block;

/// `arrow` has the types of [`schema_to_arrow`](super::schema_to_arrow), except that times may be finer and an interval
/// may be 12 bytes.
pub fn record_batch(block: &Block, schema: &Schema, arrow: &SchemaRef) -> Result<RecordBatch> {
    let fields = schema.fields().iter().zip(arrow.fields()).enumerate();
    let arrays = fields.map(|(column, (ours, theirs))| {
        array(
            block.column(column),
            block.rows(),
            ours.data_type(),
            theirs.data_type(),
        )
    });
    RecordBatch::try_new(arrow.clone(), arrays.collect::<Result<_>>()?).map_err(failure)
}

fn array(column: Column<'_>, rows: usize, ours: DataType, arrow: &Arrow) -> Result<ArrayRef> {
    let nulls = Some(NullBuffer::new(BooleanBuffer::collect_bool(rows, |row| {
        column.is_present(row)
    })))
    .filter(|nulls| nulls.null_count() > 0);
    let bytes = || {
        (0..rows).map(|row| {
            if let Cell::Bytes(bytes) = column.cell(row) {
                Some(bytes)
            } else {
                None
            }
        })
    };
    let int = |row| {
        if let Cell::Int(int) = column.values.cell(row) {
            int
        } else {
            0
        }
    };
    let lanes = column.values.lanes().unwrap_or_default();
    macro_rules! of {
        ($type:ty, $value:expr) => {
            Arc::new(PrimitiveArray::<$type>::new(
                lanes.iter().copied().map($value).collect(),
                nulls,
            )) as ArrayRef
        };
    }
    let float = |lane: i64| f64::from_bits(lane as u64);
    let cast = |array: ArrayRef, to: &Arrow| {
        arrow_cast::cast_with_options(
            &array,
            to,
            &arrow_cast::CastOptions {
                safe: false,
                ..Default::default()
            },
        )
        .map_err(failure)
    };
    Ok(match (ours, arrow) {
        (_, Arrow::Boolean) => Arc::new(BooleanArray::new(
            BooleanBuffer::collect_bool(rows, |row| int(row) != 0),
            nulls,
        )),
        (_, Arrow::Float64) => of!(Float64Type, float),
        (_, Arrow::Float32) => of!(Float32Type, |lane| float(lane) as f32),
        (_, Arrow::Float16) => of!(Float16Type, |lane| half::f16::from_f64(float(lane))),
        (_, Arrow::UInt64) => of!(UInt64Type, |lane| lane as u64),
        (DataType::Decimal(..), _) => Arc::new(
            PrimitiveArray::<Decimal128Type>::new((0..rows).map(int).collect(), nulls)
                .with_data_type(arrow.clone()),
        ),
        (DataType::String | DataType::Nested, Arrow::Utf8) => {
            let texts: BinaryArray = bytes()
                .map(|bytes| {
                    bytes.map(|bytes| {
                        if ours == DataType::Nested {
                            nested_parts(bytes).0
                        } else {
                            bytes
                        }
                    })
                })
                .collect();
            Arc::new(StringArray::try_from_binary(texts).map_err(failure)?)
        }
        (DataType::Nested, _) if bytes().flatten().all(|bytes| bytes.contains(&0)) => {
            nested::from_bytes(bytes().map(|bytes| Some(nested_parts(bytes?).1)), arrow)?
        }
        (DataType::Nested, _) => return Err(usage("a nested value has lost its type")),
        (_, Arrow::Binary) => Arc::new(bytes().collect::<BinaryArray>()),
        (_, Arrow::FixedSizeBinary(size)) => Arc::new(
            FixedSizeBinaryArray::try_from_sparse_iter_with_size(bytes(), *size)
                .map_err(failure)?,
        ),
        (DataType::Interval, _) => {
            let interval =
                |[months, days, millis]: [u32; 3]| match (months.try_into(), days.try_into()) {
                    (Ok(months), Ok(days)) => Ok(IntervalMonthDayNano::new(
                        months,
                        days,
                        i64::from(millis) * 1_000_000,
                    )),
                    _ => Err(usage(
                        "an interval of more than 2^31 months or days does not fit Arrow",
                    )),
                };
            Arc::new(
                bytes()
                    .map(|bytes| bytes.map(interval_parts).map(interval).transpose())
                    .collect::<Result<PrimitiveArray<IntervalMonthDayNanoType>>>()?,
            )
        }
        (
            DataType::Time(tick) | DataType::DateTime(tick) | DataType::LocalDateTime(tick),
            Arrow::Time32(unit) | Arrow::Time64(unit) | Arrow::Timestamp(unit, _),
        ) => {
            let finer = 1000i64.pow((*unit as u32).saturating_sub(tick as u32));
            if (0..rows)
                .any(|row| column.is_present(row) && lanes[row].checked_mul(finer).is_none())
            {
                return Err(usage(
                    "a time in seconds is too far away to be held in milliseconds",
                ));
            }
            let ticks = cast(
                of!(Int64Type, |lane| lane.wrapping_mul(finer)),
                if matches!(arrow, Arrow::Time32(_)) {
                    &Arrow::Int32
                } else {
                    &Arrow::Int64
                },
            )?;
            arrow_array::make_array(
                ticks
                    .to_data()
                    .into_builder()
                    .data_type(arrow.clone())
                    .build()
                    .map_err(failure)?,
            )
        }
        _ => cast(of!(Int64Type, |lane| lane), arrow)?,
    })
}
