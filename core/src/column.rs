//! A borrowed column, in the layouts that Arrow, CSV text and plain Rust use.
//!
//! Sources lend columns to kernels and sinks without copying. A column knows neither its type nor
//! its number of rows: the schema and the batch do. The value in a missing row is arbitrary, so it
//! must be safe to read but must not affect a result.

use crate::{
    bits::Bits,
    cell::Cell,
    types::{DataType, PhysicalType, type_info},
};

/// An Arrow view holds a value of up to this many bytes in itself.
pub const MAX_INLINE_BYTES: usize = 12;

/// Such a value starts after the four bytes of its length.
const INLINE_START: usize = 4;

/// The values of one column of a batch, and which of them are present.
#[derive(Clone, Copy, Debug)]
pub struct Column<'a> {
    /// A value for each row.
    pub values: Values<'a>,
    /// Which rows hold a value; all of them if `None`. The values of other rows are arbitrary.
    pub present: Option<Bits<'a>>,
}

/// The values of a column.
///
/// The first six layouts are the [`PhysicalType`]s. The others are a caller's narrower slices,
/// which kernels widen 64 rows at a time.
#[derive(Clone, Copy, Debug)]
pub enum Values<'a> {
    /// Bools, one to a bit.
    Bits(Bits<'a>),
    /// Integers, dates or times.
    I64(&'a [i64]),
    /// `UInt64` values.
    U64(&'a [u64]),
    /// Floats of any width.
    F64(&'a [f64]),
    /// The digits of decimals.
    I128(&'a [i128]),
    /// Values of variable length.
    Bytes(Bytes<'a>),
    /// Bools, one to a byte.
    Bools(&'a [bool]),
    /// `Int8` values.
    I8(&'a [i8]),
    /// `Int16` values.
    I16(&'a [i16]),
    /// `Int32` values, dates or times of day.
    I32(&'a [i32]),
    /// `UInt8` values.
    U8(&'a [u8]),
    /// `UInt16` values.
    U16(&'a [u16]),
    /// `UInt32` values.
    U32(&'a [u32]),
    /// The bits of `Float16` values.
    F16(&'a [u16]),
    /// `Float32` values.
    F32(&'a [f32]),
}

/// Variable-length values. A range outside its buffer reads as empty.
#[derive(Clone, Copy, Debug)]
pub enum Bytes<'a> {
    /// Row `i` is `data[offsets[i]..offsets[i + 1]]`.
    Offsets(&'a [u32], &'a [u8]),
    /// The same with 64-bit offsets.
    LargeOffsets(&'a [i64], &'a [u8]),
    /// A start and an end for each row, and the buffer that they point into.
    Spans(&'a [[u32; 2]], &'a [u8]),
    /// Arrow's views and their buffers. A view is a length and then the bytes, if there are up to
    /// 12, or else a prefix, the number of a buffer and an offset.
    Views(&'a [[u8; 16]], &'a [&'a [u8]]),
    /// A string for each row.
    Strs(&'a [&'a str]),
    /// A slice for each row.
    Slices(&'a [&'a [u8]]),
}

impl<'a> Bytes<'a> {
    /// The buffer that holds `row`, and its start and end in it. With these a kernel can load past
    /// the end of a short value. The range is not checked.
    #[inline(always)]
    pub fn locate(self, row: usize) -> (&'a [u8], usize, usize) {
        match self {
            Self::Offsets(offsets, data) => {
                (data, offsets[row] as usize, offsets[row + 1] as usize)
            }
            Self::LargeOffsets(offsets, data) => {
                (data, offsets[row] as usize, offsets[row + 1] as usize)
            }
            Self::Spans(spans, data) => (data, spans[row][0] as usize, spans[row][1] as usize),
            Self::Views(views, buffers) => {
                match bytemuck::cast::<_, [u32; 4]>(views[row]).map(|part| part as usize) {
                    [len @ ..=MAX_INLINE_BYTES, ..] => {
                        (&views[row], INLINE_START, INLINE_START + len)
                    }
                    [len, _prefix, buffer, start] => {
                        let data = buffers.get(buffer).copied().unwrap_or_default();
                        (data, start, start + len)
                    }
                }
            }
            Self::Strs(strs) => (strs[row].as_bytes(), 0, strs[row].len()),
            Self::Slices(slices) => (slices[row], 0, slices[row].len()),
        }
    }

    /// The bytes of `row`.
    #[inline(always)]
    pub fn get(self, row: usize) -> &'a [u8] {
        let (data, start, end) = self.locate(row);
        data.get(start..end).unwrap_or_default()
    }

    /// The length of the buffers that its rows point into.
    pub fn buffer_bytes(self) -> usize {
        match self {
            Self::Offsets(_, data) | Self::LargeOffsets(_, data) | Self::Spans(_, data) => {
                data.len()
            }
            Self::Views(views, buffers) => {
                size_of_val(views) + buffers.iter().map(|buffer| buffer.len()).sum::<usize>()
            }
            Self::Strs(strs) => strs.iter().map(|text| text.len()).sum(),
            Self::Slices(slices) => slices.iter().map(|bytes| bytes.len()).sum(),
        }
    }

    fn skip(self, rows: usize) -> Self {
        match self {
            Self::Offsets(offsets, data) => Self::Offsets(&offsets[rows..], data),
            Self::LargeOffsets(offsets, data) => Self::LargeOffsets(&offsets[rows..], data),
            Self::Spans(spans, data) => Self::Spans(&spans[rows..], data),
            Self::Views(views, buffers) => Self::Views(&views[rows..], buffers),
            Self::Strs(strs) => Self::Strs(&strs[rows..]),
            Self::Slices(slices) => Self::Slices(&slices[rows..]),
        }
    }

    fn capacity(self) -> usize {
        match self {
            Self::Offsets(offsets, _) => offsets.len().saturating_sub(1),
            Self::LargeOffsets(offsets, _) => offsets.len().saturating_sub(1),
            Self::Spans(spans, _) => spans.len(),
            Self::Views(views, _) => views.len(),
            Self::Strs(strs) => strs.len(),
            Self::Slices(slices) => slices.len(),
        }
    }
}

/// Matches every layout that is a plain slice with one arm; `$wrap` is that layout's constructor.
macro_rules! with_slice {
    ($values:expr, |$slice:ident, $wrap:pat_param| $arm:expr, $($rest:tt)*) => {
        with_slice!(
            @ $values, $slice, $wrap, $arm,
            [I64 U64 F64 I128 Bools I8 I16 I32 U8 U16 U32 F16 F32]
            $($rest)*
        )
    };
    // Internal: repeats the arm for each listed layout, and then adds the caller's other arms.
    (
        @ $values:expr, $slice:ident, $wrap:pat_param, $arm:expr,
        [$($layout:ident)*]
        $($rest:tt)*
    ) => {
        match $values {
            $(Values::$layout($slice) => {
                let $wrap = Values::$layout;
                $arm
            })*
            $($rest)*
        }
    };
}

impl<'a> Values<'a> {
    /// How many rows it has values for.
    pub fn capacity(self) -> usize {
        with_slice!(self, |slice, _| slice.len(),
            Self::Bits(bits) => bits.capacity(),
            Self::Bytes(bytes) => bytes.capacity(),
        )
    }

    #[inline]
    fn skip(self, rows: usize) -> Self {
        with_slice!(self, |slice, wrap| wrap(&slice[rows..]),
            Self::Bits(bits) => Self::Bits(bits.skip(rows)),
            Self::Bytes(bytes) => Self::Bytes(bytes.skip(rows)),
        )
    }

    /// Whether this layout can hold a column of `data_type`: it has the type's own width, or is its
    /// physical type.
    pub fn holds(self, data_type: DataType) -> bool {
        use DataType::*;
        let physical_type = type_info(data_type).physical_type;
        match self {
            Self::Bits(_) | Self::Bools(_) => physical_type == PhysicalType::Bit,
            Self::I64(_) => physical_type == PhysicalType::I64,
            Self::U64(_) => physical_type == PhysicalType::U64,
            Self::F64(_) => physical_type == PhysicalType::F64,
            Self::I128(_) => physical_type == PhysicalType::I128,
            Self::Bytes(_) => physical_type == PhysicalType::Bytes,
            Self::I8(_) => data_type == Int8,
            Self::I16(_) => data_type == Int16,
            Self::I32(_) => matches!(data_type, Int32 | Date | Time(_)),
            Self::U8(_) => data_type == UInt8,
            Self::U16(_) => data_type == UInt16,
            Self::U32(_) => data_type == UInt32,
            Self::F16(_) => data_type == Float16,
            Self::F32(_) => data_type == Float32,
        }
    }

    /// The value in `row`, whether or not it is present.
    #[inline(always)]
    pub fn cell(self, row: usize) -> Cell<'a> {
        match self {
            Self::Bits(bits) => Cell::Int(bits.get(row).into()),
            Self::I64(values) => Cell::Int(values[row].into()),
            Self::U64(values) => Cell::Int(values[row].into()),
            Self::F64(values) => Cell::Float(values[row]),
            Self::I128(values) => Cell::Int(values[row]),
            Self::Bytes(bytes) => Cell::Bytes(bytes.get(row)),
            Self::Bools(values) => Cell::Int(values[row].into()),
            Self::I8(values) => Cell::Int(values[row].into()),
            Self::I16(values) => Cell::Int(values[row].into()),
            Self::I32(values) => Cell::Int(values[row].into()),
            Self::U8(values) => Cell::Int(values[row].into()),
            Self::U16(values) => Cell::Int(values[row].into()),
            Self::U32(values) => Cell::Int(values[row].into()),
            Self::F16(values) => Cell::Float(half::f16::from_bits(values[row]).to_f64()),
            Self::F32(values) => Cell::Float(values[row].into()),
        }
    }

    /// The bits of the values, if each is 64 bits wide and so fills one lane of a vector.
    #[inline(always)]
    pub fn lanes(self) -> Option<&'a [i64]> {
        match self {
            Self::I64(values) => Some(values),
            Self::U64(values) => Some(bytemuck::cast_slice(values)),
            Self::F64(values) => Some(bytemuck::cast_slice(values)),
            _ => None,
        }
    }

    /// Widens the 64 rows from `start`, or as many as there are, to 64-bit lanes: integers, or the
    /// bits of `f64`s.
    #[inline(always)]
    pub fn widen(self, start: usize, out: &mut [i64; 64]) {
        #[inline(always)]
        fn convert<T: Copy>(values: &[T], out: &mut [i64; 64], widen: impl Fn(T) -> i64) {
            for (lane, &value) in out.iter_mut().zip(values) {
                *lane = widen(value);
            }
        }
        match self {
            Self::I8(values) => convert(&values[start..], out, i64::from),
            Self::I16(values) => convert(&values[start..], out, i64::from),
            Self::I32(values) => convert(&values[start..], out, i64::from),
            Self::U8(values) => convert(&values[start..], out, i64::from),
            Self::U16(values) => convert(&values[start..], out, i64::from),
            Self::U32(values) => convert(&values[start..], out, i64::from),
            Self::F16(values) => convert(&values[start..], out, |x| {
                half::f16::from_bits(x).to_f64().to_bits() as i64
            }),
            Self::F32(values) => convert(&values[start..], out, |x| f64::from(x).to_bits() as i64),
            _ => {
                if let Some(lanes) = self.lanes() {
                    convert(&lanes[start..], out, |lane| lane);
                }
            }
        }
    }
}

impl<'a> Column<'a> {
    /// A column that has not been loaded.
    pub const EMPTY: Self = Self {
        values: Values::I64(&[]),
        present: None,
    };

    /// The column without its first `rows`.
    #[inline]
    pub fn skip(self, rows: usize) -> Self {
        Self {
            values: self.values.skip(rows),
            present: self.present.map(|bits| bits.skip(rows)),
        }
    }

    /// Whether `row` holds a value.
    #[inline(always)]
    pub fn is_present(self, row: usize) -> bool {
        self.present.is_none_or(|bits| bits.get(row))
    }

    /// Which of the 64 rows from `64 × index` hold a value. Bits after the last row are arbitrary.
    #[inline(always)]
    pub fn present_word(self, index: usize) -> u64 {
        self.present.map_or(!0, |bits| bits.word(index))
    }

    /// The value in `row`, or [`Cell::Missing`].
    #[inline(always)]
    pub fn cell(self, row: usize) -> Cell<'a> {
        if self.is_present(row) {
            self.values.cell(row)
        } else {
            Cell::Missing
        }
    }
}
