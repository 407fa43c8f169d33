//! The values of a page or a dictionary, on their lane and checked against their type.

use bytemuck::{cast_slice, cast_slice_mut, pod_read_unaligned};
use bytes::Bytes;
use parquet::{
    basic::{Encoding, Type as Physical},
    schema::types::ColumnDescriptor,
};
use tamis_core::{
    Result,
    budget::{Budget, Buffer, Charge},
    calendar::NANOS_PER_DAY,
    column,
    column::Values,
    error::{Fault, Report, excerpt},
    types::{DataType, PhysicalType, Traits, nanos_per_tick, traits},
    value::Cell,
};

use super::{
    damaged,
    encodings::{cut_short, delta_bytes, deltas, joined_streams, levels, take, take_sized},
};

/// How one leaf is stored, and what it is read as.
#[derive(Clone, Debug)]
pub struct Leaf {
    pub physical: Physical,
    /// Of a value in `PLAIN`, unless each has its own.
    pub width: Option<usize>,
    pub data_type: DataType,
    pub traits: Traits,
}

/// Days from the start of the Julian period to 1970-01-01.
const JULIAN_1970: i64 = 2_440_588;

impl Leaf {
    pub fn new(descriptor: &ColumnDescriptor, data_type: DataType) -> Self {
        let width = match descriptor.physical_type() {
            Physical::BOOLEAN => Some(1),
            Physical::INT32 | Physical::FLOAT => Some(4),
            Physical::INT64 | Physical::DOUBLE => Some(8),
            Physical::INT96 => Some(12),
            Physical::FIXED_LEN_BYTE_ARRAY => Some(descriptor.type_length().max(0) as usize),
            Physical::BYTE_ARRAY => None,
        };
        Self {
            physical: descriptor.physical_type(),
            width,
            data_type,
            traits: traits(data_type),
        }
    }

    pub fn is_unsigned(&self) -> bool {
        *self.traits.range.start() == 0
    }

    /// One value in `PLAIN`, if it is one of the type. A Bool is a whole byte here.
    #[inline]
    pub fn cell<'a>(&self, bytes: &'a [u8]) -> Option<Cell<'a>> {
        let int = match (self.physical, self.traits.physical_type) {
            (_, PhysicalType::Bytes) => return Some(Cell::Bytes(bytes)),
            _ if self.width.is_some_and(|width| width != bytes.len()) => return None,
            (Physical::FLOAT, _) => {
                return Some(Cell::Float(pod_read_unaligned::<f32>(bytes).into()));
            }
            (Physical::DOUBLE, _) => return Some(Cell::Float(pod_read_unaligned(bytes))),
            (_, PhysicalType::F64) => {
                return Some(Cell::Float(
                    half::f16::from_bits(pod_read_unaligned(bytes)).to_f64(),
                ));
            }
            (Physical::BOOLEAN, _) => bytes[0].into(),
            (Physical::INT32, _) if self.is_unsigned() => pod_read_unaligned::<u32>(bytes).into(),
            (Physical::INT32, _) => pod_read_unaligned::<i32>(bytes).into(),
            (Physical::INT64, PhysicalType::U64) => pod_read_unaligned::<u64>(bytes).into(),
            (Physical::INT64, _) => pod_read_unaligned::<i64>(bytes).into(),
            (Physical::INT96, _) => self.int96(
                pod_read_unaligned(&bytes[..8]),
                pod_read_unaligned(&bytes[8..]),
            )?,
            _ => bytes
                .iter()
                .try_fold(i128::from(*bytes.first()? as i8 >> 7), |int, &byte| {
                    int.checked_mul(256).map(|int| int + i128::from(byte))
                })?,
        };
        self.traits.range.contains(&int).then_some(Cell::Int(int))
    }

    fn int96(&self, nanos: i64, julian_day: i32) -> Option<i128> {
        let (DataType::DateTime(tick) | DataType::LocalDateTime(tick)) = self.data_type else {
            return None;
        };
        let (nanos, tick) = (
            i128::from(i64::from(julian_day) - JULIAN_1970) * i128::from(NANOS_PER_DAY)
                + i128::from(nanos),
            i128::from(nanos_per_tick(tick)),
        );
        // Spark's own sum of microseconds wraps for the latest years, and wraps back when it reads
        // them.
        (nanos % tick == 0).then(|| {
            if tick == 1000 && julian_day < 0 {
                ((nanos / tick) as i64).into()
            } else {
                nanos / tick
            }
        })
    }

    #[cold]
    fn misfit(&self, bytes: &[u8]) -> tamis_core::Error {
        let report = Report::mismatch(
            Fault::Type,
            self.data_type,
            format_args!(
                "the bytes {}",
                excerpt(
                    tamis_core::text::to_string(Cell::Bytes(bytes), DataType::Binary).as_bytes(),
                    40
                )
            ),
        );
        if self.physical == Physical::INT96 {
            report.help("choose its resolution with --type, as in 'NAME: LocalDateTime(us)'")
        } else {
            report
        }
        .error()
    }
}

/// Values without gaps. A Bool takes a whole word, and bytes are spans of `text`.
pub struct Lanes {
    physical_type: PhysicalType,
    pub count: usize,
    /// Empty if the page itself holds the words.
    cells: Buffer<i128>,
    pub text: Bytes,
    _charge: Option<Charge>,
}

impl Lanes {
    fn zeroed(physical_type: PhysicalType, count: usize, budget: &Budget) -> Result<Self> {
        // Never empty, because that means that the page holds the words.
        let cells = Buffer::filled(
            budget,
            if physical_type == PhysicalType::I128 {
                count + 1
            } else {
                count / 2 + 1
            },
            0,
        )?;
        Ok(Self {
            physical_type,
            count,
            cells,
            text: Bytes::new(),
            _charge: None,
        })
    }

    pub fn of_cell(cell: Cell<'_>, physical_type: PhysicalType, budget: &Budget) -> Result<Self> {
        let mut lanes = Self::zeroed(physical_type, 1, budget)?;
        if let Cell::Bytes(bytes) = cell {
            lanes.text = Bytes::copy_from_slice(bytes);
        }
        lanes.set(0, cell, 0);
        Ok(lanes)
    }

    /// Values that are spans of `text`.
    pub fn of_spans(
        spans: impl Iterator<Item = [i32; 2]>,
        count: usize,
        text: Bytes,
        budget: &Budget,
    ) -> Result<Self> {
        let mut lanes = Self::zeroed(PhysicalType::Bytes, count, budget)?;
        cast_slice_mut(&mut lanes.cells)
            .iter_mut()
            .zip(spans)
            .for_each(|(own, span): (&mut [i32; 2], _)| *own = span);
        Ok(Self {
            _charge: Some(budget.charge(text.len())?),
            text,
            ..lanes
        })
    }

    /// `charge` is that of the page that `data` lies in.
    pub fn decode(
        leaf: &Leaf,
        encoding: Encoding,
        data: Bytes,
        count: usize,
        charge: Option<Charge>,
        budget: &Budget,
    ) -> Result<Self> {
        let plain = match (encoding, leaf.physical, leaf.width) {
            _ if count == 0 => return Self::zeroed(leaf.traits.physical_type, 0, budget),
            (Encoding::PLAIN, Physical::BOOLEAN, _) => {
                let bits = tamis_core::bits::Bits::new(take(&mut &data[..], count.div_ceil(8))?, 0);
                return Self::of_words(leaf, (0..count).map(|row| bits.get(row).into()), budget);
            }
            (Encoding::RLE, Physical::BOOLEAN, _) => {
                let words = levels(take_sized(&mut &data[..])?, 1, count, budget)?;
                let bits = tamis_core::bits::Bits::from_words(&words);
                return Self::of_words(leaf, (0..count).map(|row| bits.get(row).into()), budget);
            }
            (Encoding::PLAIN, ..) => return Self::plain(leaf, data, count, charge, budget),
            (Encoding::DELTA_BINARY_PACKED, Physical::INT32 | Physical::INT64, Some(width)) => {
                let (values, mut plain) = (
                    deltas(&mut &data[..], count, budget)?,
                    Buffer::with_capacity(budget, count * width)?,
                );
                values
                    .iter()
                    .try_for_each(|value| plain.extend(&value.to_le_bytes()[..width]))
                    .map(|()| plain)?
            }
            (Encoding::DELTA_LENGTH_BYTE_ARRAY, Physical::BYTE_ARRAY, _) => {
                delta_bytes(&data, false, None, count, budget)?
            }
            (
                Encoding::DELTA_BYTE_ARRAY,
                Physical::BYTE_ARRAY | Physical::FIXED_LEN_BYTE_ARRAY,
                width,
            ) => delta_bytes(&data, true, width, count, budget)?,
            (Encoding::BYTE_STREAM_SPLIT, _, Some(width)) => {
                joined_streams(&data, width, count, budget)?
            }
            _ => {
                return Err(damaged(format_args!(
                    "tamis cannot read {} in the encoding {encoding}",
                    leaf.physical
                )));
            }
        };
        Self::plain(leaf, Bytes::from_owner(plain), count, None, budget)
    }

    #[inline(always)]
    fn of_words(
        leaf: &Leaf,
        words: impl ExactSizeIterator<Item = u64>,
        budget: &Budget,
    ) -> Result<Self> {
        let mut lanes = Self::zeroed(leaf.traits.physical_type, words.len(), budget)?;
        cast_slice_mut(&mut lanes.cells)
            .iter_mut()
            .zip(words)
            .for_each(|(physical_type, word): (&mut u64, _)| *physical_type = word);
        Ok(lanes)
    }

    fn plain(
        leaf: &Leaf,
        data: Bytes,
        count: usize,
        charge: Option<Charge>,
        budget: &Budget,
    ) -> Result<Self> {
        if count
            .checked_mul(leaf.width.unwrap_or(4))
            .is_none_or(|least| least > data.len())
            || data.len() > u32::MAX as usize
        {
            return Err(cut_short());
        }
        // These need no check, and no look at their type for each value.
        match (leaf.physical, leaf.traits.physical_type, leaf.data_type) {
            (Physical::INT64, PhysicalType::I64 | PhysicalType::U64, _)
            | (Physical::DOUBLE, ..) => {
                if data.as_ptr().addr().is_multiple_of(8) {
                    return Ok(Self {
                        physical_type: leaf.traits.physical_type,
                        count,
                        cells: Buffer::new(budget),
                        text: data.slice(..8 * count),
                        _charge: charge,
                    });
                }
                return Self::of_words(
                    leaf,
                    data.as_chunks().0[..count]
                        .iter()
                        .map(|bytes| u64::from_le_bytes(*bytes)),
                    budget,
                );
            }
            (_, _, DataType::Int32 | DataType::Date) => {
                return Self::of_words(
                    leaf,
                    data.as_chunks().0[..count]
                        .iter()
                        .map(|bytes| i64::from(i32::from_le_bytes(*bytes)) as u64),
                    budget,
                );
            }
            _ => {}
        }
        let (mut lanes, mut rest) = (
            Self::zeroed(leaf.traits.physical_type, count, budget)?,
            &data[..],
        );
        let may_be_invalid = leaf.data_type == DataType::String && !data.is_ascii();
        for index in 0..count {
            let bytes = match leaf.width {
                Some(width) => take(&mut rest, width)?,
                None => take_sized(&mut rest)?,
            };
            if may_be_invalid && simdutf8::basic::from_utf8(bytes).is_err() {
                return Err(Report::mismatch(
                    Fault::Encoding,
                    "UTF-8",
                    format_args!("\"{}\"", excerpt(bytes, 60)),
                )
                .error());
            }
            lanes.set(
                index,
                leaf.cell(bytes).ok_or_else(|| leaf.misfit(bytes))?,
                data.len() - rest.len() - bytes.len(),
            );
        }
        Ok(if leaf.traits.physical_type == PhysicalType::Bytes {
            Self {
                text: data,
                _charge: charge,
                ..lanes
            }
        } else {
            lanes
        })
    }

    /// Bytes lie at `start` in the text.
    #[inline(always)]
    fn set(&mut self, index: usize, cell: Cell<'_>, start: usize) {
        let word = match cell {
            Cell::Int(int) if self.physical_type == PhysicalType::I128 => {
                return self.cells[index] = int;
            }
            Cell::Int(int) => int as u64,
            Cell::Float(float) => float.to_bits(),
            Cell::Bytes(bytes) => bytemuck::cast([start as u32, (start + bytes.len()) as u32]),
            Cell::Missing => 0,
        };
        cast_slice_mut(&mut self.cells)[index] = word;
    }

    /// For any lane but that of 128 bits.
    pub fn words(&self) -> &[u64] {
        if self.cells.is_empty() {
            cast_slice(&self.text)
        } else {
            cast_slice(&self.cells)
        }
    }

    pub fn wide(&self) -> &[i128] {
        &self.cells
    }

    /// Bools come as integers.
    pub fn values(&self) -> Values<'_> {
        let words = || &self.words()[..self.count];
        match self.physical_type {
            PhysicalType::I128 => Values::I128(&self.cells[..self.count]),
            PhysicalType::U64 => Values::U64(words()),
            PhysicalType::F64 => Values::F64(cast_slice(words())),
            PhysicalType::Bytes => {
                Values::Bytes(column::Bytes::Spans(cast_slice(words()), &self.text))
            }
            PhysicalType::I64 | PhysicalType::Bit => Values::I64(cast_slice(words())),
        }
    }
}
