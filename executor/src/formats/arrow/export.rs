//! Turns vectors into Arrow's arrays. The buffers of the common types are moved, and not copied.
//!
//! A vector holds each number and time of up to 64 bits in a word, and each float as the bits of an
//! `f64`. **The word of a missing value may hold anything**, so it must never cause an error.

use std::sync::Arc;

use arrow_array::{
    ArrayRef, BinaryArray, BooleanArray, FixedSizeBinaryArray, Int64Array, PrimitiveArray,
    StringArray, make_array, types::*,
};
use arrow_buffer::{
    ArrowNativeType, BooleanBuffer, Buffer as ArrowBuffer, NullBuffer, OffsetBuffer, ScalarBuffer,
};
use arrow_schema::{DataType as ArrowType, TimeUnit};
use half::f16;
use tamis_core::{
    Result,
    budget::Buffer,
    column::Column,
    schema::Field,
    types::{DataType, Resolution},
    value::{Cell, interval_parts, nested_parts, signed_interval_parts},
    vector::{Storage, Vector},
};

use super::{
    borrow::cast_checked,
    error::{ExportError, failure},
    nested,
    simd::text_array,
    types::{NANOS_PER_MILLI, type_to_arrow},
};
use crate::storage::nested::from_rows;

/// Each unit of time, from seconds to nanoseconds, holds this many of the next.
const TIME_UNIT_RATIO: i64 = 1000;

/// Turns the vectors of one column into arrays.
pub struct ColumnExporter {
    data_type: DataType,
    /// The type that its values have at first, and the one that they are then given.
    own_type: ArrowType,
    /// The type of the arrays.
    pub target_type: ArrowType,
}

impl ColumnExporter {
    /// An exporter for the values of `field`.
    pub fn new(field: &Field, target_type: &ArrowType) -> Self {
        Self {
            data_type: field.data_type(),
            own_type: match (field.data_type(), target_type) {
                (DataType::String, ArrowType::LargeUtf8) => ArrowType::LargeUtf8,
                _ => type_to_arrow(field),
            },
            target_type: target_type.clone(),
        }
    }

    /// The array with the rows of a flat vector.
    pub fn export(&self, vector: Vector) -> Result<ArrayRef> {
        let array = to_array(vector, self.data_type, &self.own_type)?;
        match &self.target_type {
            target if array.data_type() == target => Ok(array),
            // Only the name of the zone differs. A cast would need a database of zones.
            target @ ArrowType::Timestamp(..) => relabel(&array, target),
            target => cast_checked(&array, target),
        }
    }
}

/// The same buffers under another type with the same layout.
fn relabel(array: &ArrayRef, arrow_type: &ArrowType) -> Result<ArrayRef> {
    let builder = array.to_data().into_builder().data_type(arrow_type.clone());
    Ok(make_array(builder.build().map_err(failure)?))
}

/// A buffer's items as those of another type with the same size.
fn moved<T: ArrowNativeType, U: ArrowNativeType>(items: Buffer<T>) -> ScalarBuffer<U> {
    ArrowBuffer::from_vec(items.into_vec()).into()
}

/// The first `rows` bits of `words`, without a copy.
pub(super) fn bitmap_of(words: Buffer<u64>, rows: usize) -> BooleanBuffer {
    BooleanBuffer::new(ArrowBuffer::from_vec(words.into_vec()), 0, rows)
}

fn nulls_of(present: Option<Buffer<u64>>, rows: usize) -> Option<NullBuffer> {
    present.map(|words| NullBuffer::new(bitmap_of(words, rows)))
}

fn to_array(vector: Vector, data_type: DataType, arrow_type: &ArrowType) -> Result<ArrayRef> {
    let rows = vector.rows();
    let column = vector.column();
    match (data_type, arrow_type) {
        (DataType::Nested, _) => return nested_array(column, rows, arrow_type),
        (DataType::Interval, _) => return interval_array(column, rows),
        (_, &ArrowType::FixedSizeBinary(size)) => {
            let values = bytes_of(column, rows);
            let array = FixedSizeBinaryArray::try_from_sparse_iter_with_size(values, size);
            return Ok(Arc::new(array.map_err(failure)?));
        }
        _ => {}
    }
    let (present, storage) = vector.into_parts();
    let nulls = nulls_of(present, rows);
    Ok(match storage {
        Storage::Bits(words) => Arc::new(BooleanArray::new(bitmap_of(words, rows), nulls)),
        Storage::Words(words) => word_array(words, nulls, data_type, arrow_type)?,
        Storage::Wide(digits) => {
            let array = PrimitiveArray::<Decimal128Type>::new(moved(digits), nulls);
            Arc::new(array.with_data_type(arrow_type.clone()))
        }
        Storage::Bytes { offsets, data } if *arrow_type == ArrowType::LargeUtf8 => {
            let offsets = OffsetBuffer::new(offsets.iter().copied().map(i64::from).collect());
            let data = ArrowBuffer::from_vec(data.into_vec());
            text_array(offsets, data, nulls)?
        }
        Storage::Bytes { offsets, data } => {
            let offsets = OffsetBuffer::new(moved(offsets));
            let data = ArrowBuffer::from_vec(data.into_vec());
            if data_type == DataType::String {
                text_array::<i32>(offsets, data, nulls)?
            } else {
                Arc::new(BinaryArray::try_new(offsets, data, nulls).map_err(failure)?)
            }
        }
        Storage::Codes { .. } => unreachable!("the vector is flat"),
    })
}

fn word_array(
    words: Buffer<u64>,
    nulls: Option<NullBuffer>,
    data_type: DataType,
    arrow_type: &ArrowType,
) -> Result<ArrayRef> {
    fn narrowed<A: ArrowPrimitiveType>(
        words: &[u64],
        nulls: Option<NullBuffer>,
        narrow: impl Fn(u64) -> A::Native,
    ) -> ArrayRef {
        let values = words.iter().copied().map(narrow).collect();
        Arc::new(PrimitiveArray::<A>::new(values, nulls))
    }
    let float = f64::from_bits;
    Ok(match (data_type, arrow_type) {
        (DataType::Float64, _) => Arc::new(PrimitiveArray::<Float64Type>::new(moved(words), nulls)),
        (DataType::Float32, _) => narrowed::<Float32Type>(&words, nulls, |word| float(word) as f32),
        (DataType::Float16, _) => {
            narrowed::<Float16Type>(&words, nulls, |word| f16::from_f64(float(word)))
        }
        (DataType::UInt64, _) => Arc::new(PrimitiveArray::<UInt64Type>::new(moved(words), nulls)),
        (DataType::Int32, _) => narrowed::<Int32Type>(&words, nulls, |word| word as i32),
        (
            DataType::Time(resolution)
            | DataType::DateTime(resolution)
            | DataType::LocalDateTime(resolution),
            ArrowType::Time32(unit) | ArrowType::Time64(unit) | ArrowType::Timestamp(unit, _),
        ) => {
            let ticks = Int64Array::new(moved(words), nulls);
            time_array(ticks, resolution, *unit, arrow_type)?
        }
        (DataType::Int64, ArrowType::Int64) => Arc::new(Int64Array::new(moved(words), nulls)),
        (DataType::Date, ArrowType::Date32) if all_fit_32_bits(&words) => {
            narrowed::<Date32Type>(&words, nulls, |word| word as i32)
        }
        (DataType::Date, _) => {
            let days: ArrayRef = Arc::new(Int64Array::new(moved(words), nulls));
            relabel(&cast_checked(&days, &ArrowType::Int32)?, arrow_type)?
        }
        _ => {
            let integers: ArrayRef = Arc::new(Int64Array::new(moved(words), nulls));
            cast_checked(&integers, arrow_type)?
        }
    })
}

/// An integer has 32 bits if adding 2^31 leaves the upper half clear.
fn all_fit_32_bits(words: &[u64]) -> bool {
    let biased = words.iter().map(|word| word.wrapping_add(1 << 31));
    biased.fold(0, |all, word| all | word) >> 32 == 0
}

/// Times at `resolution` as an array of `arrow_type`, whose `unit` may be finer.
fn time_array(
    mut ticks: Int64Array,
    resolution: Resolution,
    unit: TimeUnit,
    arrow_type: &ArrowType,
) -> Result<ArrayRef> {
    // Both enums count from seconds to nanoseconds.
    let finer_steps = (unit as u32).saturating_sub(resolution as u32);
    if finer_steps > 0 {
        let factor = TIME_UNIT_RATIO.pow(finer_steps);
        ticks =
            ticks.try_unary(|tick| tick.checked_mul(factor).ok_or(ExportError::TimeOverflow))?;
    }
    let storage_type = match arrow_type {
        ArrowType::Time32(_) => ArrowType::Int32,
        _ => ArrowType::Int64,
    };
    let ticks: ArrayRef = Arc::new(ticks);
    relabel(&cast_checked(&ticks, &storage_type)?, arrow_type)
}

/// The bytes of each row, or `None` for a missing value.
fn bytes_of(column: Column<'_>, rows: usize) -> impl Iterator<Item = Option<&[u8]>> {
    (0..rows).map(move |row| match column.cell(row) {
        Cell::Bytes(bytes) => Some(bytes),
        _ => None,
    })
}

/// Nested values as an array of their own type, or as their JSON text.
pub fn nested_array(column: Column<'_>, rows: usize, arrow_type: &ArrowType) -> Result<ArrayRef> {
    let values = || bytes_of(column, rows);
    if *arrow_type == ArrowType::Utf8 {
        let texts: BinaryArray = values().map(|bytes| Some(nested_parts(bytes?).0)).collect();
        let array = StringArray::try_from_binary(texts).map_err(failure)?;
        return Ok(Arc::new(array));
    }
    let has_row_format = |bytes: &[u8]| bytes.contains(&nested::SEPARATOR);
    if !values().flatten().all(has_row_format) {
        return Err(ExportError::NestedWithoutType.into());
    }
    let rows = values().map(|bytes| Some(nested_parts(bytes?).1));
    from_rows(rows, arrow_type).map_err(failure)
}

fn interval_array(column: Column<'_>, rows: usize) -> Result<ArrayRef> {
    let array: PrimitiveArray<IntervalMonthDayNanoType> = bytes_of(column, rows)
        .map(|bytes| bytes.map(interval_to_arrow).transpose())
        .collect::<Result<_>>()?;
    Ok(Arc::new(array))
}

/// Converts the bytes of an interval.
pub fn interval_to_arrow(bytes: &[u8]) -> Result<IntervalMonthDayNano> {
    if let Some((months, days, nanos)) = signed_interval_parts(bytes) {
        return Ok(IntervalMonthDayNano::new(months, days, nanos));
    }
    let [months, days, millis] = interval_parts(bytes);
    let (Ok(months), Ok(days)) = (months.try_into(), days.try_into()) else {
        return Err(ExportError::IntervalTooLong.into());
    };
    let nanos = i64::from(millis) * NANOS_PER_MILLI;
    Ok(IntervalMonthDayNano::new(months, days, nanos))
}
