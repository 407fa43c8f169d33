//! One value of a formula, and how a column's cell becomes one.

use std::{borrow::Cow, fmt};

use tamis_core::{
    text::Quoted,
    types::{DataType, Family, PhysicalType, type_info},
    value::Cell,
};
use tamis_units::exact::FloatWidth;

use super::real::Real;
use crate::kernel::Fraction;

/// A second is ten to this power of nanoseconds.
const NANOSECOND_DIGITS: i32 = 9;

/// A value in one row.
#[derive(Clone, Debug)]
pub enum Scalar<'a> {
    /// No value. For a Bool, that is unknown.
    Missing,
    /// True or false.
    Bool(bool),
    /// A number, a date or a time.
    Number(Real),
    /// Text, or any other value that is held as bytes.
    Bytes(Cow<'a, [u8]>),
}

impl Scalar<'_> {
    /// The same value, without a copy of its bytes.
    pub fn borrowed(&self) -> Scalar<'_> {
        match self {
            Self::Bytes(bytes) => Scalar::Bytes(Cow::Borrowed(bytes)),
            other => other.clone(),
        }
    }

    /// The same value, with bytes of its own.
    pub fn into_owned(self) -> Scalar<'static> {
        match self {
            Self::Missing => Scalar::Missing,
            Self::Bool(truth) => Scalar::Bool(truth),
            Self::Number(number) => Scalar::Number(number),
            Self::Bytes(bytes) => Scalar::Bytes(bytes.into_owned().into()),
        }
    }
}

/// Two values print alike only if they are equal.
impl fmt::Display for Scalar<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Missing => f.write_str("null"),
            Self::Bool(truth) => truth.fmt(f),
            Self::Number(number) => number.fmt(f),
            Self::Bytes(bytes) => match str::from_utf8(bytes) {
                Ok(text) => Quoted('\'', text).fmt(f),
                Err(_) => write!(f, "{bytes:02x?}"),
            },
        }
    }
}

/// The characters in a text. Each byte starts one, but for those of the form `10xxxxxx`.
#[inline]
pub fn length(text: &[u8]) -> usize {
    if text.is_ascii() {
        return text.len();
    }
    text.iter().filter(|&&byte| byte >> 6 != 0b10).count()
}

/// What the cells of a column stand for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reading {
    /// True or false.
    Bool,
    /// An integer, divided by ten to this power.
    Scaled(u32),
    /// The shortest decimal of a float of this width.
    Float(FloatWidth),
    /// Bytes.
    Bytes,
    /// The number of characters in a text.
    Length,
}

impl Reading {
    /// How a column of this type is read.
    pub fn of(data_type: DataType) -> Self {
        let info = type_info(data_type);
        match (info.physical_type, info.float, info.family) {
            (PhysicalType::Bit, ..) => Self::Bool,
            (PhysicalType::Bytes, ..) => Self::Bytes,
            (_, Some(width), _) => Self::Float(width),
            (.., Family::Time | Family::Instant | Family::WallClock) => {
                Self::Scaled((NANOSECOND_DIGITS - info.exponent) as u32)
            }
            _ => Self::Scaled(info.exponent.unsigned_abs()),
        }
    }

    /// The value of a cell.
    #[inline]
    pub fn scalar(self, cell: Cell<'_>) -> Scalar<'_> {
        match (cell, self) {
            (Cell::Int(bit), Self::Bool) => Scalar::Bool(bit != 0),
            (Cell::Int(numerator), Self::Scaled(scale)) => Scalar::Number(Real::Small(Fraction {
                numerator,
                denominator: 10i128.pow(scale),
            })),
            (Cell::Float(float), Self::Float(width)) => {
                Scalar::Number(Real::of_float(float, width))
            }
            (Cell::Bytes(text), Self::Length) => Scalar::Number(Real::whole(length(text) as i128)),
            (Cell::Bytes(bytes), _) => Scalar::Bytes(bytes.into()),
            _ => Scalar::Missing,
        }
    }
}
