//! Column types, and the one table that maps each onto a physical_type.

use std::{fmt, ops::RangeInclusive};

use tamis_units::exact::FloatWidth;

/// The type of a column.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum DataType {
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
    /// Up to 38 digits in all (the precision), of which some (the scale) follow the point.
    Decimal(u8, u8),
    String,
    Binary,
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
#[allow(missing_docs)]
pub enum Resolution {
    Seconds,
    Millis,
    Micros,
    Nanos,
}

/// Each resolution, its name and its nanoseconds.
pub const RESOLUTIONS: [(Resolution, &str, i64); 4] = [
    (Resolution::Seconds, "s", 1_000_000_000),
    (Resolution::Millis, "ms", 1_000_000),
    (Resolution::Micros, "us", 1_000),
    (Resolution::Nanos, "ns", 1),
];

pub fn nanos_per_tick(resolution: Resolution) -> i64 {
    RESOLUTIONS[resolution as usize].2
}

/// Every type that has a name without parameters.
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

pub const MAX_PRECISION: u8 = 38;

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

/// How tamis holds the values of a column. Kernels and buffers know only these.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PhysicalType {
    Bit,
    I64,
    U64,
    F64,
    I128,
    Bytes,
}

/// What a column's values are. Two columns, or a column and a literal, compare when theirs is the
/// same.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    Bool,
    Number,
    String,
    Binary,
    Uuid,
    Date,
    Time,
    Instant,
    WallClock,
    Interval,
    Nested,
}

/// What the rest of tamis needs to know of a type.
#[derive(Clone, Debug)]
pub struct Traits {
    pub physical_type: PhysicalType,
    pub family: Family,
    /// The integers that the physical_type may hold.
    pub range: RangeInclusive<i128>,
    /// An integer on the physical_type stands for itself × 10^exponent (of a nanosecond, for
    /// times).
    pub exponent: i32,
    pub float: Option<FloatWidth>,
}

pub fn traits(data_type: DataType) -> Traits {
    use DataType::*;
    let of = |physical_type, family| Traits {
        physical_type,
        family,
        range: i64::MIN.into()..=i64::MAX.into(),
        exponent: 0,
        float: None,
    };
    let signed = |bits: u32| Traits {
        range: -1 << (bits - 1)..=(1 << (bits - 1)) - 1,
        ..of(PhysicalType::I64, Family::Number)
    };
    let unsigned = |bits: u32, physical_type| Traits {
        range: 0..=(1 << bits) - 1,
        ..of(physical_type, Family::Number)
    };
    let float = |width| Traits {
        float: Some(width),
        ..of(PhysicalType::F64, Family::Number)
    };
    let ticks = |family, tick| Traits {
        exponent: nanos_per_tick(tick).ilog10() as i32,
        ..of(PhysicalType::I64, family)
    };
    match data_type {
        Bool => Traits {
            range: 0..=1,
            ..of(PhysicalType::Bit, Family::Bool)
        },
        Int8 => signed(8),
        Int16 => signed(16),
        Int32 => signed(32),
        Int64 => signed(64),
        UInt8 => unsigned(8, PhysicalType::I64),
        UInt16 => unsigned(16, PhysicalType::I64),
        UInt32 => unsigned(32, PhysicalType::I64),
        UInt64 => unsigned(64, PhysicalType::U64),
        Float16 => float(FloatWidth::Half),
        Float32 => float(FloatWidth::Single),
        Float64 => float(FloatWidth::Double),
        Decimal(precision, scale) => {
            let most = 10i128.pow(precision.min(MAX_PRECISION).into()) - 1;
            Traits {
                range: -most..=most,
                exponent: -i32::from(scale),
                ..of(PhysicalType::I128, Family::Number)
            }
        }
        String => of(PhysicalType::Bytes, Family::String),
        Binary => of(PhysicalType::Bytes, Family::Binary),
        Uuid => of(PhysicalType::Bytes, Family::Uuid),
        Interval => of(PhysicalType::Bytes, Family::Interval),
        Nested => of(PhysicalType::Bytes, Family::Nested),
        Date => Traits {
            family: Family::Date,
            ..signed(32)
        },
        Time(tick) => ticks(Family::Time, tick),
        DateTime(tick) => ticks(Family::Instant, tick),
        LocalDateTime(tick) => ticks(Family::WallClock, tick),
    }
}

/// Every key that a physical_type can hold.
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
        flip(value.to_bits() as i64)
    }
}

pub fn key_float(key: i64) -> f64 {
    f64::from_bits(flip(key) as u64)
}

/// Negative floats count upwards as they fall, so all their bits but the sign are inverted.
#[inline(always)]
fn flip(bits: i64) -> i64 {
    bits ^ ((bits >> 63) as u64 >> 1) as i64
}
