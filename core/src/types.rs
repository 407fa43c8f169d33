//! Column types, and the one description of each that generic code uses.
//!
//! [`type_info`] says how a [`DataType`] is stored, what it compares with, and which values it can
//! hold. Kernels, buffers and comparisons ask it instead of matching on the type, so they need only
//! handle the six [`PhysicalType`]s. To add a type, start with an arm in `type_info`; only the code
//! that reads or writes the type in some format should need to name it.
//!
//! The crate `tamis` re-exports `DataType` and [`Resolution`], so what only the crates of tamis may
//! use is a free function and not a method.

use std::{fmt, ops::RangeInclusive};

use tamis_units::exact::FloatWidth;

/// The type of a column.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum DataType {
    /// True or false.
    Bool,
    /// A signed 8-bit integer.
    Int8,
    /// A signed 16-bit integer.
    Int16,
    /// A signed 32-bit integer.
    Int32,
    /// A signed 64-bit integer.
    Int64,
    /// An unsigned 8-bit integer.
    UInt8,
    /// An unsigned 16-bit integer.
    UInt16,
    /// An unsigned 32-bit integer.
    UInt32,
    /// An unsigned 64-bit integer.
    UInt64,
    /// A 16-bit IEEE 754 float.
    Float16,
    /// A 32-bit IEEE 754 float.
    Float32,
    /// A 64-bit IEEE 754 float.
    Float64,
    /// An exact decimal. It has up to 38 digits in all (the precision), of which some (the scale)
    /// follow the point: `Decimal(5, 2)` holds up to 999.99.
    Decimal(u8, u8),
    /// Text in UTF-8.
    String,
    /// Any bytes. They are written as hexadecimal digits.
    Binary,
    /// A universally unique identifier of 16 bytes.
    Uuid,
    /// Days since 1970-01-01.
    Date,
    /// Ticks since midnight.
    Time(Resolution),
    /// An instant: ticks since 1970-01-01T00:00:00Z.
    DateTime(Resolution),
    /// A wall-clock time in no zone: ticks since 1970-01-01T00:00:00.
    LocalDateTime(Resolution),
    /// Months, days and milliseconds, kept apart.
    Interval,
    /// A list, a map or a struct from Parquet or Arrow. It is carried along whole, and reads as
    /// JSON text.
    Nested,
}

/// The length of a tick in a column of times.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Resolution {
    /// A tick is a second.
    Seconds,
    /// A tick is a millisecond.
    Millis,
    /// A tick is a microsecond.
    Micros,
    /// A tick is a nanosecond.
    Nanos,
}

/// Each resolution with its name and its nanoseconds, in the order of the enum.
pub const RESOLUTIONS: [(Resolution, &str, i64); 4] = [
    (Resolution::Seconds, "s", 1_000_000_000),
    (Resolution::Millis, "ms", 1_000_000),
    (Resolution::Micros, "us", 1_000),
    (Resolution::Nanos, "ns", 1),
];

/// The length of a tick in nanoseconds.
pub fn nanos_per_tick(resolution: Resolution) -> i64 {
    let (_, _, nanos) = RESOLUTIONS[resolution as usize];
    nanos
}

/// Every type that a schema can name without parameters.
pub const NAMED_TYPES: [DataType; 20] = {
    use DataType::*;
    use Resolution::Nanos;
    [
        Bool,
        Int8,
        Int16,
        Int32,
        Int64,
        UInt8,
        UInt16,
        UInt32,
        UInt64,
        Float16,
        Float32,
        Float64,
        String,
        Binary,
        Uuid,
        Date,
        Time(Nanos),
        DateTime(Nanos),
        LocalDateTime(Nanos),
        Interval,
    ]
};

/// The largest precision of a decimal. An `i128` holds every number of this many digits.
pub const MAX_PRECISION: u8 = 38;

/// The type as a schema file writes it.
impl fmt::Display for DataType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (name, resolution) = match *self {
            Self::Decimal(precision, scale) => return write!(f, "Decimal({precision},{scale})"),
            Self::Time(resolution) => ("Time", resolution),
            Self::DateTime(resolution) => ("DateTime", resolution),
            Self::LocalDateTime(resolution) => ("LocalDateTime", resolution),
            other => return write!(f, "{other:?}"),
        };
        match resolution {
            Resolution::Nanos => f.write_str(name),
            other => write!(f, "{name}({})", RESOLUTIONS[other as usize].1),
        }
    }
}

/// How tamis stores the values of a column. Kernels and buffers know only these.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PhysicalType {
    /// One bit, for bools.
    Bit,
    /// An `i64`, for dates, times and every integer type that fits it.
    I64,
    /// A `u64`, for `UInt64` alone.
    U64,
    /// An `f64`, for floats of every width.
    F64,
    /// An `i128`, for the digits of decimals.
    I128,
    /// A sequence of bytes of any length.
    Bytes,
}

/// What a column's values mean. Two columns, or a column and a literal, can be compared only if
/// they have the same family.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    /// True or false.
    Bool,
    /// Integers, floats and decimals.
    Number,
    /// Text.
    String,
    /// Bytes that are not text.
    Binary,
    /// Universally unique identifiers.
    Uuid,
    /// Days of the calendar.
    Date,
    /// Times of day.
    Time,
    /// Dates with times, in UTC.
    Instant,
    /// Dates with times, in no time zone.
    WallClock,
    /// Months, days and milliseconds.
    Interval,
    /// Lists, maps and structs.
    Nested,
}

impl Family {
    /// Whether its values are dates, times of day, or both.
    pub fn is_temporal(self) -> bool {
        matches!(
            self,
            Self::Date | Self::Time | Self::Instant | Self::WallClock
        )
    }
}

/// All that generic code needs to know about a column type. [`type_info`] gives it.
#[derive(Clone, Debug)]
pub struct TypeInfo {
    /// How its values are stored.
    pub physical_type: PhysicalType,
    /// What its values can be compared with.
    pub family: Family,
    /// The stored integers that are valid. It has no meaning for floats and bytes.
    pub range: RangeInclusive<i128>,
    /// A stored integer stands for itself × 10^`exponent`. For times the result is in nanoseconds.
    /// So it is -2 for `Decimal(5,2)`, and 6 for `Time(ms)`.
    pub exponent: i32,
    /// The width to which values are rounded, if they are floats.
    pub float: Option<FloatWidth>,
}

// These are always inlined, so that each arm of `type_info` folds to constants.
impl TypeInfo {
    #[inline(always)]
    fn plain(physical_type: PhysicalType, family: Family) -> Self {
        Self {
            physical_type,
            family,
            range: i64::MIN.into()..=i64::MAX.into(),
            exponent: 0,
            float: None,
        }
    }

    #[inline(always)]
    fn signed(bits: u32) -> Self {
        let max = (1 << (bits - 1)) - 1;
        Self {
            range: -max - 1..=max,
            ..Self::plain(PhysicalType::I64, Family::Number)
        }
    }

    #[inline(always)]
    fn unsigned(bits: u32, physical_type: PhysicalType) -> Self {
        let max = (1 << bits) - 1;
        Self {
            range: 0..=max,
            ..Self::plain(physical_type, Family::Number)
        }
    }

    #[inline(always)]
    fn float(width: FloatWidth) -> Self {
        Self {
            float: Some(width),
            ..Self::plain(PhysicalType::F64, Family::Number)
        }
    }

    #[inline(always)]
    fn decimal(precision: u8, scale: u8) -> Self {
        let max = 10i128.pow(precision.min(MAX_PRECISION).into()) - 1;
        Self {
            range: -max..=max,
            exponent: -i32::from(scale),
            ..Self::plain(PhysicalType::I128, Family::Number)
        }
    }

    #[inline(always)]
    fn ticks(family: Family, resolution: Resolution) -> Self {
        Self {
            exponent: nanos_per_tick(resolution).ilog10() as i32,
            ..Self::plain(PhysicalType::I64, family)
        }
    }
}

/// The description of a column type. This is the one table of types: generic code asks it instead
/// of matching on [`DataType`].
pub fn type_info(data_type: DataType) -> TypeInfo {
    match data_type {
        DataType::Bool => TypeInfo {
            range: 0..=1,
            ..TypeInfo::plain(PhysicalType::Bit, Family::Bool)
        },
        DataType::Int8 => TypeInfo::signed(8),
        DataType::Int16 => TypeInfo::signed(16),
        DataType::Int32 => TypeInfo::signed(32),
        DataType::Int64 => TypeInfo::signed(64),
        DataType::UInt8 => TypeInfo::unsigned(8, PhysicalType::I64),
        DataType::UInt16 => TypeInfo::unsigned(16, PhysicalType::I64),
        DataType::UInt32 => TypeInfo::unsigned(32, PhysicalType::I64),
        DataType::UInt64 => TypeInfo::unsigned(64, PhysicalType::U64),
        DataType::Float16 => TypeInfo::float(FloatWidth::Half),
        DataType::Float32 => TypeInfo::float(FloatWidth::Single),
        DataType::Float64 => TypeInfo::float(FloatWidth::Double),
        DataType::Decimal(precision, scale) => TypeInfo::decimal(precision, scale),
        DataType::String => TypeInfo::plain(PhysicalType::Bytes, Family::String),
        DataType::Binary => TypeInfo::plain(PhysicalType::Bytes, Family::Binary),
        DataType::Uuid => TypeInfo::plain(PhysicalType::Bytes, Family::Uuid),
        DataType::Interval => TypeInfo::plain(PhysicalType::Bytes, Family::Interval),
        DataType::Nested => TypeInfo::plain(PhysicalType::Bytes, Family::Nested),
        DataType::Date => TypeInfo {
            family: Family::Date,
            ..TypeInfo::signed(32)
        },
        DataType::Time(resolution) => TypeInfo::ticks(Family::Time, resolution),
        DataType::DateTime(resolution) => TypeInfo::ticks(Family::Instant, resolution),
        DataType::LocalDateTime(resolution) => TypeInfo::ticks(Family::WallClock, resolution),
    }
}

/// The range of the keys of a physical type. A key is an integer that sorts as its value does: the
/// stored integer itself, or the [`float_key`] of a float.
pub fn key_range(physical_type: PhysicalType) -> RangeInclusive<i128> {
    match physical_type {
        PhysicalType::Bit => 0..=1,
        PhysicalType::I64 => i64::MIN.into()..=i64::MAX.into(),
        PhysicalType::U64 => 0..=u64::MAX.into(),
        PhysicalType::F64 => float_key(f64::NEG_INFINITY).into()..=NAN_KEY.into(),
        PhysicalType::I128 | PhysicalType::Bytes => i128::MIN..=i128::MAX,
    }
}

/// How floats are ordered. In both orders every NaN equals every other and sorts above infinity.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum FloatOrder {
    /// `-0.0` equals `0.0`, and a literal must be finite.
    #[default]
    Numeric,
    /// `-0.0` is below `0.0`, and `nan`, `inf` and `-inf` are literals.
    Total,
}

/// The key of every NaN: one above that of infinity.
pub const NAN_KEY: i64 = 0x7ff0_0000_0000_0001;

/// An integer that sorts as `value` does in the total order. Neighbouring floats have neighbouring
/// keys.
#[inline(always)]
pub fn float_key(value: f64) -> i64 {
    if value.is_nan() {
        NAN_KEY
    } else {
        flip_if_negative(value.to_bits() as i64)
    }
}

/// The float that has this [`float_key`].
pub fn key_float(key: i64) -> f64 {
    f64::from_bits(flip_if_negative(key) as u64)
}

/// Turns a float's bits into its key, and back. The bits of a negative float grow as it falls, so
/// all of them but the sign are inverted: `-0.0` is `0x8000…0000` and becomes -1, just below `0.0`.
#[inline(always)]
fn flip_if_negative(bits: i64) -> i64 {
    bits ^ ((bits >> 63) as u64 >> 1) as i64
}
