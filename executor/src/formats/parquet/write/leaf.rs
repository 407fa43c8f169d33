//! How one leaf of the schema is stored: its physical type, its annotation and its order.

use parquet::{
    basic::{
        ConvertedType, EdgeInterpolationAlgorithm, LogicalType, TimeUnit, Type as ParquetType,
    },
    schema::types::Type,
};
use tamis_core::types::{DataType, Resolution};

use super::thrift::{Fields, Kind};
use crate::formats::parquet::logical_types::{INTERVAL_BYTES, UUID_BYTES};

/// The most digits of a decimal that an `INT32` and an `INT64` hold.
const INT32_DIGITS: u8 = 9;
const INT64_DIGITS: u8 = 18;

/// Parquet has no times in seconds, so those are stored in milliseconds.
const MILLIS_PER_SECOND: i64 = 1000;

/// A physical type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Storage {
    /// `BOOLEAN`
    Bool,
    /// `INT32`
    Int32,
    /// `INT64`
    Int64,
    /// `FIXED_LEN_BYTE_ARRAY` of two bytes.
    Float16,
    /// `FLOAT`
    Float32,
    /// `DOUBLE`
    Float64,
    /// `BYTE_ARRAY`
    Bytes,
    /// `FIXED_LEN_BYTE_ARRAY` of this length.
    Fixed(i32),
}

impl Storage {
    /// Its number in the metadata, and the length of a `FIXED_LEN_BYTE_ARRAY`.
    pub fn physical_type(self) -> (i32, Option<i32>) {
        match self {
            Self::Bool => (0, None),
            Self::Int32 => (1, None),
            Self::Int64 => (2, None),
            Self::Float32 => (4, None),
            Self::Float64 => (5, None),
            Self::Bytes => (6, None),
            Self::Float16 => (7, Some(2)),
            Self::Fixed(len) => (7, Some(len)),
        }
    }

    /// Whether its values are held as slices of bytes. The others are held as words of 64 bits.
    pub fn is_bytes(self) -> bool {
        matches!(self, Self::Bytes | Self::Fixed(_))
    }
}

/// How the values of a leaf are compared for its bounds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    /// Integers, or bytes in big-endian two's complement that all have one length.
    Signed,
    /// Integers, or bytes one by one.
    Unsigned,
    /// Floats, without NaN.
    Float,
    /// It has no bounds.
    None,
}

/// What the values of a leaf or a group mean.
#[derive(Clone, Debug)]
pub enum Annotation {
    /// No more than their physical type says.
    None,
    /// Intervals, which have only a converted type.
    Interval,
    /// A logical type. Its converted type is written too, for older readers.
    Logical(LogicalType),
}

/// The type of a leaf.
#[derive(Clone, Debug)]
pub struct LeafType {
    /// Its physical type.
    pub storage: Storage,
    /// Its meaning.
    pub annotation: Annotation,
    /// Each value is multiplied by this.
    pub factor: i64,
}

/// A leaf, with its place in the schema.
pub struct Leaf {
    /// Its type.
    pub stored: LeafType,
    /// The names from the root to it.
    pub path: Vec<String>,
    /// The optional and repeated elements on that path.
    pub max_definition: u8,
    /// The repeated ones.
    pub max_repetition: u8,
}

impl Leaf {
    /// Its path, for a message.
    pub fn name(&self) -> String {
        self.path.join(".")
    }
}

impl LeafType {
    /// The usual way to store a type.
    pub fn of(data_type: DataType) -> Self {
        let integer = |storage, bits, is_signed| {
            Self::logical(storage, LogicalType::integer(bits, is_signed))
        };
        match data_type {
            DataType::Bool => Self::plain(Storage::Bool),
            DataType::Int8 => integer(Storage::Int32, 8, true),
            DataType::Int16 => integer(Storage::Int32, 16, true),
            DataType::Int32 => Self::plain(Storage::Int32),
            DataType::Int64 => Self::plain(Storage::Int64),
            DataType::UInt8 => integer(Storage::Int32, 8, false),
            DataType::UInt16 => integer(Storage::Int32, 16, false),
            DataType::UInt32 => integer(Storage::Int32, 32, false),
            DataType::UInt64 => integer(Storage::Int64, 64, false),
            DataType::Float16 => Self::logical(Storage::Float16, LogicalType::Float16),
            DataType::Float32 => Self::plain(Storage::Float32),
            DataType::Float64 => Self::plain(Storage::Float64),
            DataType::Decimal(precision, scale) => {
                let storage = match precision {
                    ..=INT32_DIGITS => Storage::Int32,
                    _ if precision <= INT64_DIGITS => Storage::Int64,
                    _ => Storage::Fixed(size_of::<i128>() as i32),
                };
                Self::logical(
                    storage,
                    LogicalType::decimal(scale.into(), precision.into()),
                )
            }
            DataType::String => Self::logical(Storage::Bytes, LogicalType::String),
            DataType::Uuid => Self::logical(Storage::Fixed(UUID_BYTES), LogicalType::Uuid),
            DataType::Date => Self::logical(Storage::Int32, LogicalType::Date),
            DataType::Time(tick @ (Resolution::Seconds | Resolution::Millis)) => {
                Self::ticks(Storage::Int32, tick, |unit| LogicalType::time(false, unit))
            }
            DataType::Time(tick) => {
                Self::ticks(Storage::Int64, tick, |unit| LogicalType::time(false, unit))
            }
            DataType::DateTime(tick) => Self::ticks(Storage::Int64, tick, |unit| {
                LogicalType::timestamp(true, unit)
            }),
            DataType::LocalDateTime(tick) => Self::ticks(Storage::Int64, tick, |unit| {
                LogicalType::timestamp(false, unit)
            }),
            DataType::Interval => Self {
                annotation: Annotation::Interval,
                ..Self::plain(Storage::Fixed(INTERVAL_BYTES))
            },
            _ => Self::plain(Storage::Bytes),
        }
    }

    /// A type without an annotation.
    pub fn plain(storage: Storage) -> Self {
        Self {
            storage,
            annotation: Annotation::None,
            factor: 1,
        }
    }

    /// A type with a logical type.
    pub fn logical(storage: Storage, logical_type: LogicalType) -> Self {
        Self {
            annotation: Annotation::Logical(logical_type),
            ..Self::plain(storage)
        }
    }

    fn ticks(
        storage: Storage,
        tick: Resolution,
        logical_type: impl Fn(TimeUnit) -> LogicalType,
    ) -> Self {
        let (unit, factor) = match tick {
            Resolution::Seconds => (TimeUnit::MILLIS, MILLIS_PER_SECOND),
            Resolution::Millis => (TimeUnit::MILLIS, 1),
            Resolution::Micros => (TimeUnit::MICROS, 1),
            _ => (TimeUnit::NANOS, 1),
        };
        Self {
            factor,
            ..Self::logical(storage, logical_type(unit))
        }
    }

    /// The type of a leaf of an input file, if that holds bytes. Those are read unchanged, even
    /// where their annotation means nothing to tamis.
    pub fn of_stored_bytes(element: &Type) -> Option<Self> {
        let &Type::PrimitiveType {
            physical_type,
            type_length,
            scale,
            precision,
            ..
        } = element
        else {
            return None;
        };
        let storage = match physical_type {
            ParquetType::BYTE_ARRAY => Storage::Bytes,
            ParquetType::FIXED_LEN_BYTE_ARRAY => Storage::Fixed(type_length),
            _ => return None,
        };
        let info = element.get_basic_info();
        let logical_type = match (info.logical_type_ref(), info.converted_type()) {
            (Some(LogicalType::_Unknown { .. }), _) => return Some(Self::plain(storage)),
            (Some(logical_type), _) => logical_type.clone(),
            (None, ConvertedType::UTF8) => LogicalType::String,
            (None, ConvertedType::ENUM) => LogicalType::Enum,
            (None, ConvertedType::JSON) => LogicalType::Json,
            (None, ConvertedType::BSON) => LogicalType::Bson,
            (None, ConvertedType::DECIMAL) => LogicalType::decimal(scale, precision),
            (None, ConvertedType::INTERVAL) => return Some(Self::of(DataType::Interval)),
            (None, _) => return Some(Self::plain(storage)),
        };
        Some(Self::logical(storage, logical_type))
    }

    /// The word that stands for an integer, if the physical type can hold it.
    #[inline(always)]
    pub fn word_of(&self, int: i128) -> Option<i64> {
        if let Annotation::Logical(LogicalType::Integer(_)) = self.annotation {
            // The width is that of the column's own type. Unsigned values keep their bits.
            return Some(int as i64);
        }
        let word = i64::try_from(int).ok()?.checked_mul(self.factor)?;
        let fits = self.storage != Storage::Int32 || i32::try_from(word).is_ok();
        fits.then_some(word)
    }

    /// The order that the format defines for it.
    pub fn order(&self) -> Order {
        use LogicalType::{Decimal, Geography, Geometry, Integer};
        match (self.storage, &self.annotation) {
            (Storage::Float16 | Storage::Float32 | Storage::Float64, _) => Order::Float,
            (_, Annotation::Interval | Annotation::Logical(Geometry(_) | Geography(_))) => {
                Order::None
            }
            (Storage::Bytes, Annotation::Logical(Decimal(_))) => Order::None,
            (_, Annotation::Logical(Decimal(_))) => Order::Signed,
            (_, Annotation::Logical(Integer(integer))) if !integer.is_signed => Order::Unsigned,
            (Storage::Bytes | Storage::Fixed(_), _) => Order::Unsigned,
            _ => Order::Signed,
        }
    }
}

impl Annotation {
    /// Appends the last fields of a `SchemaElement`.
    pub fn write(&self, element: &mut Fields<'_>) {
        let (converted_type, logical_type) = match self {
            Self::None => return,
            Self::Interval => (ConvertedType::INTERVAL, None),
            Self::Logical(logical_type) => (converted_type_of(logical_type), Some(logical_type)),
        };
        if converted_type != ConvertedType::NONE {
            element.i32(6, converted_type as i32); // converted_type
        }
        if let Some(LogicalType::Decimal(decimal)) = logical_type {
            element.i32(7, decimal.scale);
            element.i32(8, decimal.precision);
        }
        if let Some(logical_type) = logical_type {
            element.nested(10, |union| write_logical_type(logical_type, union));
        }
    }
}

fn converted_type_of(logical_type: &LogicalType) -> ConvertedType {
    Some(logical_type.clone()).into()
}

fn write_logical_type(logical_type: &LogicalType, union: &mut Fields<'_>) {
    let id = match logical_type {
        LogicalType::String => 1,
        LogicalType::Map => 2,
        LogicalType::List => 3,
        LogicalType::Enum => 4,
        LogicalType::Decimal(_) => 5,
        LogicalType::Date => 6,
        LogicalType::Time(_) => 7,
        LogicalType::Timestamp(_) => 8,
        LogicalType::Integer(_) => 10,
        LogicalType::Json => 12,
        LogicalType::Bson => 13,
        LogicalType::Uuid => 14,
        LogicalType::Float16 => 15,
        LogicalType::Variant(_) => 16,
        LogicalType::Geometry(_) => 17,
        LogicalType::Geography(_) => 18,
        // `UNKNOWN`, for a column in which every value is missing.
        _ => 11,
    };
    union.nested(id, |fields| write_parameters(logical_type, fields));
}

fn write_parameters(logical_type: &LogicalType, fields: &mut Fields<'_>) {
    match logical_type {
        LogicalType::Decimal(decimal) => {
            fields.i32(1, decimal.scale);
            fields.i32(2, decimal.precision);
        }
        LogicalType::Time(time) | LogicalType::Timestamp(time) => {
            let unit = match time.unit {
                TimeUnit::MILLIS => 1,
                TimeUnit::MICROS => 2,
                TimeUnit::NANOS => 3,
            };
            fields.bool(1, time.is_adjusted_to_u_t_c);
            fields.nested(2, |union| union.nested(unit, |_| {}));
        }
        LogicalType::Integer(integer) => {
            fields.begin(1, Kind::I8).push(integer.bit_width as u8);
            fields.bool(2, integer.is_signed);
        }
        LogicalType::Variant(variant) => {
            if let Some(version) = variant.specification_version {
                fields.begin(1, Kind::I8).push(version as u8);
            }
        }
        LogicalType::Geometry(geometry) => {
            if let Some(crs) = &geometry.crs {
                fields.binary(1, crs);
            }
        }
        LogicalType::Geography(geography) => {
            if let Some(crs) = &geography.crs {
                fields.binary(1, crs);
            }
            if let Some(algorithm) = geography.algorithm {
                fields.i32(2, algorithm_number(algorithm));
            }
        }
        _ => {}
    }
}

fn algorithm_number(algorithm: EdgeInterpolationAlgorithm) -> i32 {
    match algorithm {
        EdgeInterpolationAlgorithm::SPHERICAL => 0,
        EdgeInterpolationAlgorithm::VINCENTY => 1,
        EdgeInterpolationAlgorithm::THOMAS => 2,
        EdgeInterpolationAlgorithm::ANDOYER => 3,
        EdgeInterpolationAlgorithm::KARNEY => 4,
        EdgeInterpolationAlgorithm::_Unknown(number) => number,
    }
}
