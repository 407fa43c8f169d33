//! A borrowed column. It is not checked against a type until it is put in a batch.

use tamis_core::{
    bits::{self, Bits, WORD_ROWS},
    column::{self, Bytes, Values},
    value::Cell,
};

/// A borrowed column: a slice of numbers, Bools or strings, or buffers in Arrow's layout. Nothing
/// is copied.
///
/// A column of a narrow type may be given in its own width or in 64 bits. Dates are days, times are
/// ticks, and decimals are their digits as `i128`.
///
/// ```
/// let sites = tamis::Column::from_offsets(&[0, 4, 4, 8], b"oslolima").with_present(&[0b101]);
/// assert_eq!((sites.rows(), sites.bytes(1), sites.bytes(2)), (3, None, Some(&b"lima"[..])));
/// # Ok::<(), tamis::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Column<'a> {
    pub(crate) inner: column::Column<'a>,
    pub(crate) rows: usize,
}

/// Lets a slice, a vector or an array of each type become a column with the given layout.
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
    bool => Values::Bools,
    i8 => Values::I8,
    i16 => Values::I16,
    i32 => Values::I32,
    i64 => Values::I64,
    i128 => Values::I128,
    u8 => Values::U8,
    u16 => Values::U16,
    u32 => Values::U32,
    u64 => Values::U64,
    f32 => Values::F32,
    f64 => Values::F64,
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
        row < self.rows && (self.inner.present_word(row / WORD_ROWS) >> (row % WORD_ROWS)) & 1 == 1
    }

    /// Whether the value of any row is missing.
    #[inline]
    pub(crate) fn has_missing(&self) -> bool {
        (0..bits::words_for(self.rows)).any(|word| {
            let existing_rows = bits::low_bits(self.rows - WORD_ROWS * word);
            !self.inner.present_word(word) & existing_rows != 0
        })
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
        if !self.is_present(row) {
            return None;
        }
        match self.inner.values.cell(row) {
            Cell::Bytes(bytes) => Some(bytes),
            _ => None,
        }
    }
}
