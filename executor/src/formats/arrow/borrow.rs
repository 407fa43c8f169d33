//! Views an Arrow array of a flat type as a column.
//!
//! Numbers, times, Bools and every kind of string are borrowed as they are, and the other flat
//! types are cast first. **[`BorrowableArray::column`] must handle each layout that
//! [`to_borrowable`] can return.**

use std::sync::Arc;

use arrow_array::{Array, ArrayRef, BinaryArray, builder::BinaryBuilder, cast::AsArray, types::*};
use arrow_buffer::{ArrowNativeType, NullBuffer};
use arrow_cast::CastOptions;
use arrow_schema::{DataType as ArrowType, IntervalUnit, TimeUnit};
use bytemuck::cast_slice;
use tamis_core::{
    Result,
    bits::Bits,
    column::{Bytes, Column, Values},
    types::DataType,
    value::{interval_bytes, signed_interval_bytes},
};

use super::{
    error::failure,
    types::{NANOS_PER_MILLI, type_from_arrow},
};

/// Casts an array. A value that does not fit is an error, where Arrow would make it null.
pub fn cast_checked(array: &ArrayRef, to: &ArrowType) -> Result<ArrayRef> {
    let options = CastOptions {
        safe: false,
        ..CastOptions::default()
    };
    arrow_cast::cast_with_options(array, to, &options).map_err(failure)
}

/// Casts an array to a layout that a column can borrow, unless it has one. It must not be nested,
/// a dictionary or run-end encoded.
pub fn to_borrowable(array: &ArrayRef) -> Result<ArrayRef> {
    match (array.data_type(), type_from_arrow(array.data_type())) {
        (ArrowType::Null, _) => cast_checked(array, &ArrowType::Utf8View),
        (ArrowType::FixedSizeBinary(_), _) => cast_checked(array, &ArrowType::Binary),
        (ArrowType::Date64, _) => cast_checked(array, &ArrowType::Date32),
        (ArrowType::Decimal128(..), _) => Ok(array.clone()),
        (_, DataType::Decimal(precision, scale)) => {
            cast_checked(array, &ArrowType::Decimal128(precision, scale as i8))
        }
        (_, DataType::Interval) => Ok(Arc::new(intervals_to_bytes(array)?)),
        _ => Ok(array.clone()),
    }
}

fn intervals_to_bytes(array: &ArrayRef) -> Result<BinaryArray> {
    let intervals = cast_checked(array, &ArrowType::Interval(IntervalUnit::MonthDayNano))?;
    let mut bytes = BinaryBuilder::new();
    for interval in intervals.as_primitive::<IntervalMonthDayNanoType>() {
        let Some(interval) = interval else {
            bytes.append_null();
            continue;
        };
        match split_interval(interval) {
            Some(parts) => bytes.append_value(interval_bytes(parts)),
            None => bytes.append_value(signed_interval_bytes(
                interval.months,
                interval.days,
                interval.nanoseconds,
            )),
        }
    }
    Ok(bytes.finish())
}

/// The months, days and milliseconds of an interval, if they are whole and not negative.
fn split_interval(interval: IntervalMonthDayNano) -> Option<[u32; 3]> {
    if interval.nanoseconds % NANOS_PER_MILLI != 0 {
        return None;
    }
    let months = interval.months.try_into().ok()?;
    let days = interval.days.try_into().ok()?;
    let millis = (interval.nanoseconds / NANOS_PER_MILLI).try_into().ok()?;
    Some([months, days, millis])
}

/// An array in a layout that a column can borrow.
pub struct BorrowableArray {
    array: ArrayRef,
    nulls: Option<NullBuffer>,
}

impl BorrowableArray {
    /// Wraps an array in one of the layouts that [`to_borrowable`] returns.
    pub fn new(array: ArrayRef) -> Self {
        Self {
            nulls: array.logical_nulls(),
            array,
        }
    }

    /// The buffers that its string views point into. The caller holds this list, so that
    /// [`column`](Self::column) can borrow it.
    pub fn view_buffers(&self) -> Vec<&[u8]> {
        let buffers: &[_] = match self.array.data_type() {
            ArrowType::Utf8View => self.array.as_string_view().data_buffers(),
            ArrowType::BinaryView => self.array.as_binary_view().data_buffers(),
            _ => &[],
        };
        buffers.iter().map(|buffer| buffer.as_slice()).collect()
    }

    /// The array as a column, given its own [`view_buffers`](Self::view_buffers).
    pub fn column<'a>(&'a self, view_buffers: &'a [&'a [u8]]) -> Column<'a> {
        let nulls = self.nulls.as_ref();
        Column {
            values: self.values(view_buffers),
            present: nulls.map(|nulls| Bits::new(nulls.validity(), nulls.offset())),
        }
    }

    fn values<'a>(&'a self, view_buffers: &'a [&'a [u8]]) -> Values<'a> {
        use TimeUnit::{Microsecond, Second};
        match self.array.data_type() {
            ArrowType::Boolean => {
                let bits = self.array.as_boolean().values();
                Values::Bits(Bits::new(bits.values(), bits.offset()))
            }
            ArrowType::Int8 => Values::I8(self.slice::<Int8Type, _>()),
            ArrowType::Int16 => Values::I16(self.slice::<Int16Type, _>()),
            ArrowType::Int32 => Values::I32(self.slice::<Int32Type, _>()),
            ArrowType::Int64 => Values::I64(self.slice::<Int64Type, _>()),
            ArrowType::UInt8 => Values::U8(self.slice::<UInt8Type, _>()),
            ArrowType::UInt16 => Values::U16(self.slice::<UInt16Type, _>()),
            ArrowType::UInt32 => Values::U32(self.slice::<UInt32Type, _>()),
            ArrowType::UInt64 => Values::U64(self.slice::<UInt64Type, _>()),
            ArrowType::Float16 => Values::F16(self.slice::<Float16Type, _>()),
            ArrowType::Float32 => Values::F32(self.slice::<Float32Type, _>()),
            ArrowType::Float64 => Values::F64(self.slice::<Float64Type, _>()),
            ArrowType::Decimal128(..) => Values::I128(self.slice::<Decimal128Type, _>()),
            ArrowType::Date32 => Values::I32(self.slice::<Date32Type, _>()),
            ArrowType::Time32(Second) => Values::I32(self.slice::<Time32SecondType, _>()),
            ArrowType::Time32(_) => Values::I32(self.slice::<Time32MillisecondType, _>()),
            ArrowType::Time64(Microsecond) => Values::I64(self.slice::<Time64MicrosecondType, _>()),
            ArrowType::Time64(_) => Values::I64(self.slice::<Time64NanosecondType, _>()),
            ArrowType::Timestamp(unit, _) => Values::I64(self.timestamps(*unit)),
            ArrowType::Duration(unit) => Values::I64(self.durations(*unit)),
            _ => Values::Bytes(self.bytes(view_buffers)),
        }
    }

    fn timestamps(&self, unit: TimeUnit) -> &[i64] {
        match unit {
            TimeUnit::Second => self.slice::<TimestampSecondType, _>(),
            TimeUnit::Millisecond => self.slice::<TimestampMillisecondType, _>(),
            TimeUnit::Microsecond => self.slice::<TimestampMicrosecondType, _>(),
            TimeUnit::Nanosecond => self.slice::<TimestampNanosecondType, _>(),
        }
    }

    fn durations(&self, unit: TimeUnit) -> &[i64] {
        match unit {
            TimeUnit::Second => self.slice::<DurationSecondType, _>(),
            TimeUnit::Millisecond => self.slice::<DurationMillisecondType, _>(),
            TimeUnit::Microsecond => self.slice::<DurationMicrosecondType, _>(),
            TimeUnit::Nanosecond => self.slice::<DurationNanosecondType, _>(),
        }
    }

    /// The values of a primitive array of the Arrow type `A`, as items of the same width.
    fn slice<A: ArrowPrimitiveType, Item: ArrowNativeType>(&self) -> &[Item] {
        self.array.as_primitive::<A>().values().inner().typed_data()
    }

    fn bytes<'a>(&'a self, view_buffers: &'a [&'a [u8]]) -> Bytes<'a> {
        let array = &self.array;
        match array.data_type() {
            ArrowType::Utf8 => {
                let array = array.as_string::<i32>();
                Bytes::Offsets(cast_slice(array.value_offsets()), array.value_data())
            }
            ArrowType::LargeUtf8 => {
                let array = array.as_string::<i64>();
                Bytes::LargeOffsets(array.value_offsets(), array.value_data())
            }
            ArrowType::LargeBinary => {
                let array = array.as_binary::<i64>();
                Bytes::LargeOffsets(array.value_offsets(), array.value_data())
            }
            ArrowType::Utf8View => {
                Bytes::Views(cast_slice(array.as_string_view().views()), view_buffers)
            }
            ArrowType::BinaryView => {
                Bytes::Views(cast_slice(array.as_binary_view().views()), view_buffers)
            }
            _ => {
                let array = array.as_binary::<i32>();
                Bytes::Offsets(cast_slice(array.value_offsets()), array.value_data())
            }
        }
    }
}
