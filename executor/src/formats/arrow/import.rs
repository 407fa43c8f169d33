//! An array as a column. Numbers, times, Bools and every kind of string are borrowed, and the rest
//! is cast first.

use std::sync::Arc;

use arrow_array::{Array, ArrayRef, BinaryArray, cast::AsArray, types::*};
use arrow_buffer::NullBuffer;
use arrow_schema::{DataType as Arrow, IntervalUnit, TimeUnit};
use bytemuck::cast_slice;
use tamis_core::{
    Result,
    bits::Bits,
    column::{Bytes, Column, Values},
    error::{Fault, Report},
    types::DataType,
    value::interval_bytes,
};

use super::{failure, nested, types::data_type};

/// An array in a layout that a column can borrow.
pub struct Imported {
    array: ArrayRef,
    nulls: Option<NullBuffer>,
    /// The bytes that had to be made for it.
    pub copied_bytes: usize,
}

impl Imported {
    pub fn new(original: &ArrayRef) -> Result<Self> {
        let cast = |to: Arrow| {
            arrow_cast::cast_with_options(
                original,
                &to,
                &arrow_cast::CastOptions {
                    safe: false,
                    ..Default::default()
                },
            )
            .map_err(failure)
        };
        let array = match (original.data_type(), data_type(original.data_type())) {
            (Arrow::Null | Arrow::Dictionary(..), DataType::String) => cast(Arrow::Utf8View)?,
            (Arrow::Dictionary(_, values), _) => Self::new(&cast((**values).clone())?)?.array,
            (Arrow::RunEndEncoded(_, values), _) => {
                Self::new(&cast(values.data_type().clone())?)?.array
            }
            (_, DataType::Nested) => Arc::new(nested::to_bytes(original)?),
            (Arrow::FixedSizeBinary(_), _) => cast(Arrow::Binary)?,
            (Arrow::Date64, _) => cast(Arrow::Date32)?,
            (Arrow::Decimal128(..), _) => original.clone(),
            (_, DataType::Decimal(precision, scale)) => {
                cast(Arrow::Decimal128(precision, scale as i8))?
            }
            (_, DataType::Interval) => Arc::new(intervals(&cast(Arrow::Interval(
                IntervalUnit::MonthDayNano,
            ))?)?),
            _ => original.clone(),
        };
        let copied_bytes = if Arc::ptr_eq(&array, original) {
            0
        } else {
            array.get_array_memory_size()
        };
        Ok(Self {
            nulls: array.logical_nulls(),
            array,
            copied_bytes,
        })
    }

    /// The buffers that its views point into, which [`column`](Self::column) borrows.
    pub fn buffers(&self) -> Vec<&[u8]> {
        let buffers: &[_] = match self.array.data_type() {
            Arrow::Utf8View => self.array.as_string_view().data_buffers(),
            Arrow::BinaryView => self.array.as_binary_view().data_buffers(),
            _ => &[],
        };
        buffers.iter().map(|buffer| buffer.as_slice()).collect()
    }

    pub fn column<'a>(&'a self, buffers: &'a [&'a [u8]]) -> Column<'a> {
        let array = &self.array;
        macro_rules! of {
            ($layout:ident, $type:ty) => {
                Values::$layout(array.as_primitive::<$type>().values().inner().typed_data())
            };
        }
        macro_rules! ticks {
            ($unit:expr, $($type:ty),*) => {
                match $unit {
                    unit => [$(|array: &'a ArrayRef| -> &'a [i64] { array.as_primitive::<$type>().values() }),*][*unit as usize](array),
                }
            };
        }
        let values = match array.data_type() {
            Arrow::Boolean => Values::Bits(Bits::new(
                array.as_boolean().values().values(),
                array.as_boolean().values().offset(),
            )),
            Arrow::Int8 => of!(I8, Int8Type),
            Arrow::Int16 => of!(I16, Int16Type),
            Arrow::Int32 => of!(I32, Int32Type),
            Arrow::Int64 => of!(I64, Int64Type),
            Arrow::UInt8 => of!(U8, UInt8Type),
            Arrow::UInt16 => of!(U16, UInt16Type),
            Arrow::UInt32 => of!(U32, UInt32Type),
            Arrow::UInt64 => of!(U64, UInt64Type),
            Arrow::Float16 => of!(F16, Float16Type),
            Arrow::Float32 => of!(F32, Float32Type),
            Arrow::Float64 => of!(F64, Float64Type),
            Arrow::Decimal128(..) => of!(I128, Decimal128Type),
            Arrow::Date32 => of!(I32, Date32Type),
            Arrow::Time32(TimeUnit::Second) => of!(I32, Time32SecondType),
            Arrow::Time32(_) => of!(I32, Time32MillisecondType),
            Arrow::Time64(TimeUnit::Microsecond) => of!(I64, Time64MicrosecondType),
            Arrow::Time64(_) => of!(I64, Time64NanosecondType),
            Arrow::Timestamp(unit, _) => Values::I64(ticks!(
                unit,
                TimestampSecondType,
                TimestampMillisecondType,
                TimestampMicrosecondType,
                TimestampNanosecondType
            )),
            Arrow::Duration(unit) => Values::I64(ticks!(
                unit,
                DurationSecondType,
                DurationMillisecondType,
                DurationMicrosecondType,
                DurationNanosecondType
            )),
            Arrow::Utf8 => Values::Bytes(Bytes::Offsets(
                cast_slice(array.as_string::<i32>().value_offsets()),
                array.as_string::<i32>().value_data(),
            )),
            Arrow::LargeUtf8 => Values::Bytes(Bytes::LargeOffsets(
                array.as_string::<i64>().value_offsets(),
                array.as_string::<i64>().value_data(),
            )),
            Arrow::LargeBinary => Values::Bytes(Bytes::LargeOffsets(
                array.as_binary::<i64>().value_offsets(),
                array.as_binary::<i64>().value_data(),
            )),
            Arrow::Utf8View => Values::Bytes(Bytes::Views(
                cast_slice(array.as_string_view().views()),
                buffers,
            )),
            Arrow::BinaryView => Values::Bytes(Bytes::Views(
                cast_slice(array.as_binary_view().views()),
                buffers,
            )),
            _ => Values::Bytes(Bytes::Offsets(
                cast_slice(array.as_binary::<i32>().value_offsets()),
                array.as_binary::<i32>().value_data(),
            )),
        };
        Column {
            values,
            present: self
                .nulls
                .as_ref()
                .map(|nulls| Bits::new(nulls.validity(), nulls.offset())),
        }
    }
}

fn intervals(array: &ArrayRef) -> Result<BinaryArray> {
    let bytes = |interval: IntervalMonthDayNano| {
        let millis =
            (interval.nanoseconds % 1_000_000 == 0).then_some(interval.nanoseconds / 1_000_000);
        let parts = (|| {
            Some([
                interval.months.try_into().ok()?,
                interval.days.try_into().ok()?,
                millis?.try_into().ok()?,
            ])
        })();
        parts.map(interval_bytes).ok_or_else(|| {
            Report::mismatch(
                Fault::Type,
                "whole months, days and milliseconds, none negative",
                format_args!("{interval:?}"),
            )
            .error()
        })
    };
    array
        .as_primitive::<IntervalMonthDayNanoType>()
        .iter()
        .map(|interval| interval.map(bytes).transpose())
        .collect()
}

/// Calls `visit` with a column for each array that is given, and the bytes that had to be made.
pub fn with_columns<'a, T>(
    arrays: impl Iterator<Item = Option<&'a ArrayRef>>,
    visit: impl FnOnce(&[Column<'_>], usize) -> T,
) -> Result<T> {
    let imported = arrays
        .map(|array| array.map(Imported::new).transpose())
        .collect::<Result<Vec<_>>>()?;
    let buffers: Vec<_> = imported
        .iter()
        .map(|imported| imported.as_ref().map(Imported::buffers).unwrap_or_default())
        .collect();
    let columns: Vec<_> = imported
        .iter()
        .zip(&buffers)
        .map(|(imported, buffers)| {
            imported
                .as_ref()
                .map_or(Column::EMPTY, |imported| imported.column(buffers))
        })
        .collect();
    Ok(visit(
        &columns,
        imported
            .iter()
            .flatten()
            .map(|imported| imported.copied_bytes)
            .sum(),
    ))
}
