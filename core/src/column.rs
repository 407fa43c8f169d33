//! A borrowed column, in the layouts that Arrow, CSV text and plain Rust use.

use crate::{
    bits::Bits,
    types::{DataType, PhysicalType, traits},
    value::Cell,
};

#[derive(Clone, Copy, Debug)]
pub struct Column<'a> {
    pub values: Values<'a>,
    /// Which rows hold a value; all of them if `None`. The values of other rows are arbitrary.
    pub present: Option<Bits<'a>>,
}

/// The first six are the lanes. A caller's narrower slices are widened onto them, 64 rows at a
/// time.
#[derive(Clone, Copy, Debug)]
pub enum Values<'a> {
    Bits(Bits<'a>),
    I64(&'a [i64]),
    U64(&'a [u64]),
    F64(&'a [f64]),
    I128(&'a [i128]),
    Bytes(Bytes<'a>),
    Bools(&'a [bool]),
    I8(&'a [i8]),
    I16(&'a [i16]),
    I32(&'a [i32]),
    U8(&'a [u8]),
    U16(&'a [u16]),
    U32(&'a [u32]),
    F16(&'a [u16]),
    F32(&'a [f32]),
}

/// Variable-length values. A range outside its buffer reads as empty.
#[derive(Clone, Copy, Debug)]
pub enum Bytes<'a> {
    /// Row `i` is `data[offsets[i]..offsets[i + 1]]`.
    Offsets(&'a [u32], &'a [u8]),
    LargeOffsets(&'a [i64], &'a [u8]),
    /// A start and an end for each row.
    Spans(&'a [[u32; 2]], &'a [u8]),
    /// Arrow's views: a length, then the bytes if there are up to 12, or else a prefix, a buffer
    /// and an offset.
    Views(&'a [[u8; 16]], &'a [&'a [u8]]),
    Strs(&'a [&'a str]),
    Slices(&'a [&'a [u8]]),
}

impl<'a> Bytes<'a> {
    /// A buffer and the range of `row` in it, so that a kernel may load past the end of a short
    /// value.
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
                    [len @ ..=12, ..] => (&views[row], 4, 4 + len),
                    [len, _, buffer, start] => (
                        buffers.get(buffer).copied().unwrap_or_default(),
                        start,
                        start + len,
                    ),
                }
            }
            Self::Strs(strs) => (strs[row].as_bytes(), 0, strs[row].len()),
            Self::Slices(slices) => (slices[row], 0, slices[row].len()),
        }
    }

    #[inline(always)]
    pub fn get(self, row: usize) -> &'a [u8] {
        let (data, start, end) = self.locate(row);
        data.get(start..end).unwrap_or_default()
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
        with_slice!(@ $values, $slice, $wrap, $arm, [I64 U64 F64 I128 Bools I8 I16 I32 U8 U16 U32 F16 F32] $($rest)*)
    };
    (@ $values:expr, $slice:ident, $wrap:pat_param, $arm:expr, [$($layout:ident)*] $($rest:tt)*) => {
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
        with_slice!(self, |slice, _| slice.len(), Self::Bits(bits) => bits.capacity(), Self::Bytes(b) => b.capacity())
    }

    #[inline]
    fn skip(self, rows: usize) -> Self {
        with_slice!(self, |slice, wrap| wrap(&slice[rows..]),
            Self::Bits(bits) => Self::Bits(bits.skip(rows)),
            Self::Bytes(bytes) => Self::Bytes(bytes.skip(rows)),
        )
    }

    /// Whether this layout can stand for a column of `data_type`: its own width, or its lane.
    pub fn holds(self, data_type: DataType) -> bool {
        use DataType::*;
        let lane = traits(data_type).physical_type;
        match self {
            Self::Bits(_) | Self::Bools(_) => lane == PhysicalType::Bit,
            Self::I64(_) => lane == PhysicalType::I64,
            Self::U64(_) => lane == PhysicalType::U64,
            Self::F64(_) => lane == PhysicalType::F64,
            Self::I128(_) => lane == PhysicalType::I128,
            Self::Bytes(_) => lane == PhysicalType::Bytes,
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

    /// The values as 64-bit lanes, if that is what they are.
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
        fn each<T: Copy>(values: &[T], out: &mut [i64; 64], widen: impl Fn(T) -> i64) {
            out.iter_mut()
                .zip(values)
                .for_each(|(lane, &value)| *lane = widen(value));
        }
        match self {
            Self::I8(values) => each(&values[start..], out, i64::from),
            Self::I16(values) => each(&values[start..], out, i64::from),
            Self::I32(values) => each(&values[start..], out, i64::from),
            Self::U8(values) => each(&values[start..], out, i64::from),
            Self::U16(values) => each(&values[start..], out, i64::from),
            Self::U32(values) => each(&values[start..], out, i64::from),
            Self::F16(values) => each(&values[start..], out, |x| {
                half::f16::from_bits(x).to_f64().to_bits() as i64
            }),
            Self::F32(values) => each(&values[start..], out, |x| f64::from(x).to_bits() as i64),
            _ => each(
                self.lanes().map_or(&[], |lanes| &lanes[start..]),
                out,
                |lane| lane,
            ),
        }
    }
}

impl<'a> Column<'a> {
    /// A column that has not been loaded.
    pub const EMPTY: Self = Self {
        values: Values::I64(&[]),
        present: None,
    };

    #[inline]
    pub fn skip(self, rows: usize) -> Self {
        Self {
            values: self.values.skip(rows),
            present: self.present.map(|bits| bits.skip(rows)),
        }
    }

    #[inline(always)]
    pub fn is_present(self, row: usize) -> bool {
        self.present.is_none_or(|bits| bits.get(row))
    }

    #[inline(always)]
    pub fn present_word(self, index: usize) -> u64 {
        self.present.map_or(!0, |bits| bits.word(index))
    }

    #[inline(always)]
    pub fn cell(self, row: usize) -> Cell<'a> {
        if self.is_present(row) {
            self.values.cell(row)
        } else {
            Cell::Missing
        }
    }
}
