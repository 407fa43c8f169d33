//! Decodes one value of a leaf column, from a page or from statistics.
//!
//! Two kinds of physical type meet here. `ParquetType` is the format's, and says how a value is
//! stored in the file. `PhysicalType` is that of tamis, and says how it is held in memory. **The
//! stored type is often wider than the column's type**, as `INT32` is for Int8, so every integer is
//! checked against its range.

use bytemuck::pod_read_unaligned;
use parquet::{basic::Type as ParquetType, schema::types::ColumnDescriptor};
use tamis_core::{
    Error,
    calendar::NANOS_PER_DAY,
    error::excerpt,
    types::{DataType, PhysicalType, TypeInfo, nanos_per_tick, type_info},
    value::Cell,
};

use super::error::Mismatch;

/// The Julian day number of 1970-01-01.
const JULIAN_DAY_OF_EPOCH: i64 = 2_440_588;

const NANOS_PER_MICRO: i128 = 1000;

/// The most characters that a message shows of the bytes of a value.
const MAX_SHOWN_CHARS: usize = 40;

/// How one leaf is stored, and what it is read as.
#[derive(Clone, Debug)]
pub struct LeafType {
    /// The physical type in the file.
    pub parquet_type: ParquetType,
    /// The bytes of a value in `PLAIN`, or `None` if each value has its own length. A Boolean
    /// counts as a whole byte, which it is in statistics.
    pub width: Option<usize>,
    /// The type of the column.
    pub data_type: DataType,
    /// The traits of `data_type`.
    pub type_info: TypeInfo,
}

impl LeafType {
    /// A leaf that is read as `data_type`.
    pub fn new(descriptor: &ColumnDescriptor, data_type: DataType) -> Self {
        let width = match descriptor.physical_type() {
            ParquetType::BOOLEAN => Some(1),
            ParquetType::INT32 | ParquetType::FLOAT => Some(4),
            ParquetType::INT64 | ParquetType::DOUBLE => Some(8),
            ParquetType::INT96 => Some(12),
            ParquetType::FIXED_LEN_BYTE_ARRAY => Some(descriptor.type_length().max(0) as usize),
            ParquetType::BYTE_ARRAY => None,
        };
        Self {
            parquet_type: descriptor.physical_type(),
            width,
            data_type,
            type_info: type_info(data_type),
        }
    }

    /// Whether the type of the column has no negative values.
    pub fn is_unsigned(&self) -> bool {
        *self.type_info.range.start() == 0
    }

    /// Whether a signed comparison of the stored values gives the column's true order.
    pub fn sorts_as_signed(&self) -> bool {
        match self.parquet_type {
            ParquetType::BOOLEAN | ParquetType::FLOAT | ParquetType::DOUBLE => true,
            ParquetType::INT32 | ParquetType::INT64 => !self.is_unsigned(),
            _ => false,
        }
    }

    /// Whether `PLAIN` stores each value as the 64-bit word that holds it in memory. Any bits are
    /// then a valid value.
    pub fn is_stored_as_words(&self) -> bool {
        matches!(
            (self.parquet_type, self.type_info.physical_type),
            (ParquetType::INT64, PhysicalType::I64 | PhysicalType::U64) | (ParquetType::DOUBLE, _)
        )
    }

    /// Decodes one value in `PLAIN`, without its length. Gives `None` if the bytes are not a value
    /// of the column's type.
    #[inline]
    pub fn decode<'a>(&self, bytes: &'a [u8]) -> Option<Cell<'a>> {
        let int = match (self.parquet_type, self.type_info.physical_type) {
            (_, PhysicalType::Bytes) => return Some(Cell::Bytes(bytes)),
            _ if self.width.is_some_and(|width| width != bytes.len()) => return None,
            (ParquetType::FLOAT, _) => {
                return Some(Cell::Float(pod_read_unaligned::<f32>(bytes).into()));
            }
            (ParquetType::DOUBLE, _) => return Some(Cell::Float(pod_read_unaligned(bytes))),
            (_, PhysicalType::F64) => {
                let float16 = half::f16::from_bits(pod_read_unaligned(bytes));
                return Some(Cell::Float(float16.to_f64()));
            }
            (ParquetType::BOOLEAN, _) => bytes[0].into(),
            (ParquetType::INT32, _) if self.is_unsigned() => {
                pod_read_unaligned::<u32>(bytes).into()
            }
            (ParquetType::INT32, _) => pod_read_unaligned::<i32>(bytes).into(),
            (ParquetType::INT64, PhysicalType::U64) => pod_read_unaligned::<u64>(bytes).into(),
            (ParquetType::INT64, _) => pod_read_unaligned::<i64>(bytes).into(),
            (ParquetType::INT96, _) => {
                let (nanos_of_day, julian_day) = bytes.split_at(size_of::<i64>());
                self.int96_ticks(
                    pod_read_unaligned(nanos_of_day),
                    pod_read_unaligned(julian_day),
                )?
            }
            _ => decode_big_endian(bytes)?,
        };
        self.type_info
            .range
            .contains(&int)
            .then_some(Cell::Int(int))
    }

    /// The error for bytes that [`decode`](Self::decode) has refused.
    #[cold]
    pub fn invalid_value(&self, bytes: &[u8]) -> Error {
        let text = tamis_core::text::to_string(Cell::Bytes(bytes), DataType::Binary);
        let mismatch = Mismatch::Value {
            data_type: self.data_type,
            parquet_type: self.parquet_type,
            excerpt: excerpt(text.as_bytes(), MAX_SHOWN_CHARS),
        };
        mismatch.error()
    }

    /// An `INT96` timestamp as ticks since 1970, if the column's resolution holds it exactly.
    fn int96_ticks(&self, nanos_of_day: i64, julian_day: i32) -> Option<i128> {
        let (DataType::DateTime(resolution) | DataType::LocalDateTime(resolution)) = self.data_type
        else {
            return None;
        };
        let days = i128::from(i64::from(julian_day) - JULIAN_DAY_OF_EPOCH);
        let nanos = days * i128::from(NANOS_PER_DAY) + i128::from(nanos_of_day);
        let tick_nanos = i128::from(nanos_per_tick(resolution));
        if nanos % tick_nanos != 0 {
            return None;
        }
        let ticks = nanos / tick_nanos;
        // Spark's own sum of microseconds wraps for the latest years, which makes the day negative.
        // It wraps back when Spark reads the value, and so it must here.
        if tick_nanos == NANOS_PER_MICRO && julian_day < 0 {
            return Some((ticks as i64).into());
        }
        Some(ticks)
    }
}

/// Decodes a big-endian integer in two's complement, which is how a byte array holds a decimal.
/// Gives `None` if there are no bytes, or if the value overflows.
#[inline(always)]
fn decode_big_endian(bytes: &[u8]) -> Option<i128> {
    // This starts as -1 for a negative value, and as 0 otherwise: `ff 38` becomes
    // `(-1 * 256 + 255) * 256 + 56`, or -200.
    let mut int = i128::from(*bytes.first()? as i8 >> 7);
    for &byte in bytes {
        int = int.checked_mul(256)? + i128::from(byte);
    }
    Some(int)
}
