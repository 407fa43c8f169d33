//! Borrowed columns.

use tamis_core::{
    bits,
    bits::Bits,
    column,
    column::{Bytes, Values},
    error::usage,
    value::{Cell, value},
};

use crate::{ErrorKind, Result, Schema, Value};

/// A borrowed column: a slice of numbers, Bools or strings, or buffers in Arrow's layout. Nothing
/// is copied.
///
/// A column of a narrow type may be given in its own width or in 64 bits. Dates are days, times are
/// ticks, and decimals are their digits as `i128`.
#[derive(Clone, Copy, Debug)]
pub struct Column<'a> {
    pub(crate) inner: column::Column<'a>,
    rows: usize,
}

macro_rules! from_slices {
    ($($type:ty => $layout:expr,)*) => {$(
        impl<'a> From<&'a [$type]> for Column<'a> {
            fn from(values: &'a [$type]) -> Self {
                Self::of($layout(values), values.len())
            }
        }

        impl<'a> From<&'a Vec<$type>> for Column<'a> {
            fn from(values: &'a Vec<$type>) -> Self {
                values[..].into()
            }
        }

        impl<'a, const N: usize> From<&'a [$type; N]> for Column<'a> {
            fn from(values: &'a [$type; N]) -> Self {
                values[..].into()
            }
        }
    )*};
}

from_slices! {
    bool => Values::Bools, i8 => Values::I8, i16 => Values::I16, i32 => Values::I32, i64 => Values::I64, i128 => Values::I128,
    u8 => Values::U8, u16 => Values::U16, u32 => Values::U32, u64 => Values::U64, f32 => Values::F32, f64 => Values::F64,
    &'a str => |strs| Values::Bytes(Bytes::Strs(strs)),
    &'a [u8] => |slices| Values::Bytes(Bytes::Slices(slices)),
}

impl<'a> Column<'a> {
    fn of(values: Values<'a>, rows: usize) -> Self {
        Self {
            inner: column::Column {
                values,
                present: None,
            },
            rows,
        }
    }

    /// Bools as a bitmap, the first row in the lowest bit.
    pub fn from_bits(bitmap: &'a [u8], rows: usize) -> Self {
        Self::of(Values::Bits(Bits::new(bitmap, 0)), rows)
    }

    /// Text or bytes: row `i` is `data[offsets[i]..offsets[i + 1]]`.
    pub fn from_offsets(offsets: &'a [u32], data: &'a [u8]) -> Self {
        Self::of(
            Values::Bytes(Bytes::Offsets(offsets, data)),
            offsets.len().saturating_sub(1),
        )
    }

    /// Marks the rows that have a value, the first in the lowest bit. The others are missing.
    pub fn with_present(mut self, bitmap: &'a [u8]) -> Self {
        self.inner.present = Some(Bits::new(bitmap, 0));
        self
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// Whether the row exists and has a value.
    pub fn is_present(&self, row: usize) -> bool {
        row < self.rows && self.inner.present_word(row / 64) >> (row % 64) & 1 == 1
    }

    /// The values, if they are held as `i64`. A scan holds every signed or narrow integer, date and
    /// time so. Where a value is missing, the number is arbitrary.
    pub fn as_i64s(&self) -> Option<&'a [i64]> {
        if let Values::I64(values) = self.inner.values {
            values.get(..self.rows)
        } else {
            None
        }
    }

    /// The values, if they are held as `f64`, as a scan holds every float. Where one is missing, it
    /// is arbitrary.
    pub fn as_f64s(&self) -> Option<&'a [f64]> {
        if let Values::F64(values) = self.inner.values {
            values.get(..self.rows)
        } else {
            None
        }
    }

    /// The bytes of one row, if it has a value and the column holds text or bytes.
    pub fn bytes(&self, row: usize) -> Option<&'a [u8]> {
        if let Some(Cell::Bytes(bytes)) = self.is_present(row).then(|| self.inner.values.cell(row))
        {
            Some(bytes)
        } else {
            None
        }
    }
}

/// Columns of equal length under a schema: what a [`Program`](crate::Program) is run on, and what
/// [`Scan::for_each_batch`](crate::Scan::for_each_batch) lends.
#[derive(Clone, Debug)]
pub struct Batch<'a> {
    pub(crate) schema: Schema,
    pub(crate) columns: Vec<column::Column<'a>>,
    pub(crate) rows: usize,
}

impl<'a> Batch<'a> {
    /// Fails unless there is one column for each field, all of one length, each in a layout that
    /// holds its type and without gaps where the schema allows none.
    pub fn new(schema: &Schema, columns: impl IntoIterator<Item = Column<'a>>) -> Result<Self> {
        let columns: Vec<Column<'a>> = columns.into_iter().collect();
        if columns.len() != schema.fields().len() {
            return Err(usage(format_args!(
                "the schema has {} columns, and the batch has {}",
                schema.fields().len(),
                columns.len()
            )));
        }
        let rows = columns[0].rows;
        for (Column { inner, rows: own }, field) in columns.iter().zip(schema.fields()) {
            let has_gaps = || {
                (0..bits::words_for(rows)).any(|index| {
                    !inner.present_word(index) & bits::low_bits(rows - 64 * index) != 0
                })
            };
            let flaw = match inner.present {
                _ if *own != rows || inner.values.capacity() < rows => {
                    "another number of rows than the first"
                }
                _ if !inner.values.holds(field.data_type()) => "values of another type",
                Some(present) if present.capacity() < rows => "a bitmap that is too short",
                Some(_) if !field.is_nullable() && has_gaps() => "a missing value",
                _ => continue,
            };
            return Err(usage(format_args!("the column for `{field}` has {flaw}")));
        }
        Ok(Self {
            schema: schema.clone(),
            columns: columns.iter().map(|column| column.inner).collect(),
            rows,
        })
    }

    /// The names and types of its columns.
    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// A column by its name.
    pub fn column(&self, name: &str) -> Result<Column<'a>> {
        Ok(Column {
            inner: self.columns[self.schema.0.find(name, ErrorKind::Usage)?],
            rows: self.rows,
        })
    }

    /// One cell, by its row from 0.
    pub fn value(&self, row: usize, name: &str) -> Result<Value> {
        let column = self.schema.0.find(name, ErrorKind::Usage)?;
        if row >= self.rows {
            return Err(usage(format_args!(
                "there is no row {row} in a batch of {}",
                self.rows
            )));
        }
        Ok(value(
            self.columns[column].cell(row),
            self.schema.fields()[column].data_type(),
        ))
    }
}
