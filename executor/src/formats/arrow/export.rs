//! Copies a block of rows into a record batch.
//!
//! A block holds each number and time of up to 64 bits in a 64-bit *lane*, and each float as the
//! bits of an `f64`. **The lane of a missing value may hold anything**, so it must never cause an
//! error.

use std::sync::Arc;

use arrow_array::{
    ArrayRef, BinaryArray, BooleanArray, FixedSizeBinaryArray, PrimitiveArray, RecordBatch,
    StringArray, make_array, types::*,
};
use arrow_buffer::{BooleanBuffer, NullBuffer};
use arrow_schema::{DataType as ArrowType, SchemaRef, TimeUnit};
use half::f16;
use tamis_core::{
    Result,
    column::Column,
    schema::Schema,
    types::{DataType, Resolution},
    value::{Cell, interval_parts, nested_parts, signed_interval_parts},
};

use super::{
    borrow::cast_checked,
    error::{ExportError, failure},
    nested,
    types::{NANOS_PER_MILLI, type_to_arrow},
};
use crate::storage::{Block, nested::from_rows};

/// Each unit of time, from seconds to nanoseconds, holds this many of the next.
const TIME_UNIT_RATIO: i64 = 1000;

/// Copies a block whose columns are those of `schema`. `arrow_schema` must be the result of
/// [`schema_to_arrow`](super::schema_to_arrow).
pub fn record_batch(
    block: &Block,
    schema: &Schema,
    arrow_schema: &SchemaRef,
) -> Result<RecordBatch> {
    let mut arrays = Vec::with_capacity(schema.fields().len());
    let fields = schema.fields().iter().zip(arrow_schema.fields());
    for (column, (field, arrow_field)) in fields.enumerate() {
        let column = block.column(column);
        let array = to_array(
            column,
            block.rows(),
            field.data_type(),
            &type_to_arrow(field),
        )?;
        arrays.push(with_type(array, arrow_field.data_type())?);
    }
    RecordBatch::try_new(arrow_schema.clone(), arrays).map_err(failure)
}

/// Gives an array the type that its column came in with.
fn with_type(array: ArrayRef, original: &ArrowType) -> Result<ArrayRef> {
    match original {
        _ if array.data_type() == original => Ok(array),
        // Only the name of the zone differs. A cast would need a database of zones.
        ArrowType::Timestamp(..) => relabel(&array, original),
        _ => cast_checked(&array, original),
    }
}

/// The same buffers under another type with the same layout.
fn relabel(array: &ArrayRef, arrow_type: &ArrowType) -> Result<ArrayRef> {
    let builder = array.to_data().into_builder().data_type(arrow_type.clone());
    Ok(make_array(builder.build().map_err(failure)?))
}

/// Copies one column of a block.
pub fn to_array(
    column: Column<'_>,
    rows: usize,
    data_type: DataType,
    arrow_type: &ArrowType,
) -> Result<ArrayRef> {
    ColumnExporter::new(column, rows).export(data_type, arrow_type)
}

/// Copies one column into an array.
struct ColumnExporter<'a> {
    column: Column<'a>,
    rows: usize,
    /// `None` if no value is missing.
    nulls: Option<NullBuffer>,
}

impl<'a> ColumnExporter<'a> {
    fn new(column: Column<'a>, rows: usize) -> Self {
        let present = BooleanBuffer::collect_bool(rows, |row| column.is_present(row));
        let nulls = NullBuffer::new(present);
        Self {
            column,
            rows,
            nulls: (nulls.null_count() > 0).then_some(nulls),
        }
    }

    fn export(self, data_type: DataType, arrow_type: &ArrowType) -> Result<ArrayRef> {
        let float = |lane: i64| f64::from_bits(lane as u64);
        Ok(match (data_type, arrow_type) {
            (_, ArrowType::Boolean) => self.bools(),
            (_, ArrowType::Float64) => self.map_lanes::<Float64Type>(float),
            (_, ArrowType::Float32) => self.map_lanes::<Float32Type>(|lane| float(lane) as f32),
            (_, ArrowType::Float16) => {
                self.map_lanes::<Float16Type>(|lane| f16::from_f64(float(lane)))
            }
            (_, ArrowType::UInt64) => self.map_lanes::<UInt64Type>(|lane| lane as u64),
            (DataType::Decimal(..), _) => self.decimals(arrow_type),
            (DataType::String | DataType::Nested, ArrowType::Utf8) => self.strings(data_type)?,
            (DataType::Nested, _) => self.nested(arrow_type)?,
            (_, ArrowType::Binary) => Arc::new(self.bytes().collect::<BinaryArray>()),
            (_, ArrowType::FixedSizeBinary(size)) => {
                let array =
                    FixedSizeBinaryArray::try_from_sparse_iter_with_size(self.bytes(), *size);
                Arc::new(array.map_err(failure)?)
            }
            (DataType::Interval, _) => self.intervals()?,
            (
                DataType::Time(resolution)
                | DataType::DateTime(resolution)
                | DataType::LocalDateTime(resolution),
                ArrowType::Time32(unit) | ArrowType::Time64(unit) | ArrowType::Timestamp(unit, _),
            ) => self.times(resolution, *unit, arrow_type)?,
            _ => cast_checked(&self.map_lanes::<Int64Type>(|lane| lane), arrow_type)?,
        })
    }

    fn lanes(&self) -> &'a [i64] {
        self.column.values.lanes().unwrap_or_default()
    }

    /// The integer that is stored for a row, even if its value is missing.
    fn integer(&self, row: usize) -> i128 {
        match self.column.values.cell(row) {
            Cell::Int(integer) => integer,
            _ => 0,
        }
    }

    /// The bytes of each row, or `None` for a missing value.
    fn bytes(&self) -> impl Iterator<Item = Option<&[u8]>> {
        (0..self.rows).map(|row| match self.column.cell(row) {
            Cell::Bytes(bytes) => Some(bytes),
            _ => None,
        })
    }

    fn map_lanes<A: ArrowPrimitiveType>(self, convert: impl Fn(i64) -> A::Native) -> ArrayRef {
        let values = self.lanes().iter().copied().map(convert).collect();
        Arc::new(PrimitiveArray::<A>::new(values, self.nulls))
    }

    fn bools(self) -> ArrayRef {
        let values = BooleanBuffer::collect_bool(self.rows, |row| self.integer(row) != 0);
        Arc::new(BooleanArray::new(values, self.nulls))
    }

    fn decimals(self, arrow_type: &ArrowType) -> ArrayRef {
        let values = (0..self.rows).map(|row| self.integer(row)).collect();
        let array = PrimitiveArray::<Decimal128Type>::new(values, self.nulls);
        Arc::new(array.with_data_type(arrow_type.clone()))
    }

    /// Text, or the JSON text of nested values.
    fn strings(self, data_type: DataType) -> Result<ArrayRef> {
        let texts: BinaryArray = if data_type == DataType::Nested {
            let json_texts = self.bytes().map(|bytes| Some(nested_parts(bytes?).0));
            json_texts.collect()
        } else {
            self.bytes().collect()
        };
        let array = StringArray::try_from_binary(texts).map_err(failure)?;
        Ok(Arc::new(array))
    }

    fn nested(self, arrow_type: &ArrowType) -> Result<ArrayRef> {
        let has_row_format = |bytes: &[u8]| bytes.contains(&nested::SEPARATOR);
        if !self.bytes().flatten().all(has_row_format) {
            return Err(ExportError::NestedWithoutType.into());
        }
        let rows = self.bytes().map(|bytes| Some(nested_parts(bytes?).1));
        from_rows(rows, arrow_type).map_err(failure)
    }

    fn intervals(self) -> Result<ArrayRef> {
        let array: PrimitiveArray<IntervalMonthDayNanoType> = self
            .bytes()
            .map(|bytes| bytes.map(interval_to_arrow).transpose())
            .collect::<Result<_>>()?;
        Ok(Arc::new(array))
    }

    /// Times at `resolution` as an array of `arrow_type`, whose `unit` may be finer.
    fn times(
        self,
        resolution: Resolution,
        unit: TimeUnit,
        arrow_type: &ArrowType,
    ) -> Result<ArrayRef> {
        // Both enums count from seconds to nanoseconds.
        let finer_steps = (unit as u32).saturating_sub(resolution as u32);
        let factor = TIME_UNIT_RATIO.pow(finer_steps);
        let lanes = self.lanes();
        let overflows = (0..self.rows)
            .any(|row| self.column.is_present(row) && lanes[row].checked_mul(factor).is_none());
        if overflows {
            return Err(ExportError::TimeOverflow.into());
        }
        let storage_type = match arrow_type {
            ArrowType::Time32(_) => ArrowType::Int32,
            _ => ArrowType::Int64,
        };
        let ticks = self.map_lanes::<Int64Type>(|lane| lane.wrapping_mul(factor));
        relabel(&cast_checked(&ticks, &storage_type)?, arrow_type)
    }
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
