//! What the fields of a column are like as numbers, and the type that holds them.
//!
//! A column has one of these for each style of number. **The type must lose nothing**: no leading
//! zero of a code, and no digit of a long integer.

use tamis_core::types::DataType;
use tamis_units::exact::FloatWidth;

use crate::field::{
    loose,
    strict::{self, Digits, INT64_SAFE_DIGITS},
};

/// A `Float64` reaches about 1e308, so a number with fewer whole digits than this and no exponent
/// is finite, and need not be parsed.
const FINITE_DIGITS: usize = 300;

/// The precision of the widest `Decimal`.
const MAX_DECIMAL_DIGITS: u8 = 38;

/// What some fields are like, when they are read as numbers in one style.
#[derive(Clone, Copy, Debug, Default)]
pub struct NumberObservations {
    /// Whether some field is not a number in this style.
    pub is_ruled_out: bool,
    /// Whether some number has a needless leading zero, like `007`.
    pub has_leading_zero: bool,
    /// Whether some number has a decimal mark or an exponent.
    pub has_reals: bool,
    /// Whether some number is an integer with a decimal mark, like `3.0`.
    pub has_zero_fraction: bool,
    has_exponent: bool,
    /// Whether some integer would be rounded by a `Float64`.
    exceeds_float64: bool,
    exceeds_int64: bool,
    max_whole_digits: usize,
    max_fraction_digits: usize,
}

impl NumberObservations {
    /// Observes one field that has been rewritten in the plain style, or `None` if it could not be.
    pub fn of(text: Option<&[u8]>) -> Self {
        let ruled_out = Self {
            is_ruled_out: true,
            ..Self::default()
        };
        let Some(text) = text else {
            return ruled_out;
        };
        let Some(digits) = Digits::of(text) else {
            return ruled_out;
        };
        let may_overflow = digits.exponent || digits.whole.len() >= FINITE_DIGITS;
        if may_overflow && strict::float(text, FloatWidth::Double).is_none() {
            return ruled_out;
        }
        Self {
            is_ruled_out: false,
            has_leading_zero: digits.has_leading_zero(),
            has_reals: digits.fraction.is_some() || digits.exponent,
            has_zero_fraction: loose::without_zero_fraction(text) != text,
            has_exponent: digits.exponent,
            exceeds_float64: digits.is_beyond_floats(),
            exceeds_int64: digits.whole.len() > INT64_SAFE_DIGITS
                && strict::integer(text).is_none_or(|integer| i64::try_from(integer).is_err()),
            max_whole_digits: digits.whole.len(),
            max_fraction_digits: digits.fraction.map_or(0, <[u8]>::len),
        }
    }

    /// Adds an infinity, which only a float holds.
    pub fn add_infinity(&mut self) {
        self.has_reals = true;
        self.has_exponent = true;
    }

    /// Adds what other fields have shown.
    pub fn merge(&mut self, other: &Self) {
        self.is_ruled_out |= other.is_ruled_out;
        self.has_leading_zero |= other.has_leading_zero;
        self.has_reals |= other.has_reals;
        self.has_zero_fraction |= other.has_zero_fraction;
        self.has_exponent |= other.has_exponent;
        self.exceeds_float64 |= other.exceeds_float64;
        self.exceeds_int64 |= other.exceeds_int64;
        self.max_whole_digits = self.max_whole_digits.max(other.max_whole_digits);
        self.max_fraction_digits = self.max_fraction_digits.max(other.max_fraction_digits);
    }

    /// The type that holds all the numbers without loss, if there is one.
    pub fn data_type(&self) -> Option<DataType> {
        let digits = self.max_whole_digits + self.max_fraction_digits;
        if self.is_ruled_out || self.has_leading_zero {
            None
        } else if !self.has_reals && !self.exceeds_int64 {
            Some(DataType::Int64)
        } else if self.has_reals && !self.exceeds_float64 {
            Some(DataType::Float64)
        } else if !self.has_exponent && digits <= MAX_DECIMAL_DIGITS.into() {
            let scale = self.max_fraction_digits as u8;
            Some(DataType::Decimal(MAX_DECIMAL_DIGITS, scale))
        } else {
            None
        }
    }
}
