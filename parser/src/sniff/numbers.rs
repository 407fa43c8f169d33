//! What the fields of a column are like as numbers, and the type that holds them.
//!
//! A column has one of these for each style of number. **The type must lose nothing**: no leading
//! zero of a code, and no digit of a long number.

use tamis_core::types::DataType;
use tamis_units::exact::FloatWidth;

use super::spellings::{NumberStyle, STYLES};
use crate::{
    dialect::Rules,
    field::{
        lenient::{self, Scratch},
        loose,
        strict::{self, Digits, INT64_SAFE_DIGITS},
    },
};

/// A `Float64` reaches about 1e308, so a number with fewer whole digits than this and no exponent
/// is finite, and need not be parsed.
const FINITE_DIGITS: usize = 300;

/// The precision of the widest `Decimal`.
pub const MAX_DECIMAL_DIGITS: u8 = 38;

/// No program that prints a `Float64` needs more digits than this.
const FLOAT64_PRINTED_DIGITS: usize = 17;

/// Marks are the exception in a column if fewer than one value in so many has one.
const VALUES_PER_MARK: usize = 3;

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
    /// Whether a `Float64` would change the digits of some number.
    exceeds_float64: bool,
    /// The same, for a number that may just be a float whose last digit was printed carelessly.
    may_exceed_float64: bool,
    exceeds_int64: bool,
    /// The most digits that a number has before its mark.
    pub max_whole_digits: usize,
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
        let is_rounded = digits.is_rounded_by_float(text);
        let is_long = || digits.significant().count() > FLOAT64_PRINTED_DIGITS;
        Self {
            is_ruled_out: false,
            has_leading_zero: digits.has_leading_zero(),
            has_reals: digits.fraction.is_some() || digits.exponent,
            has_zero_fraction: loose::without_zero_fraction(text) != text,
            has_exponent: digits.exponent,
            exceeds_float64: digits.is_beyond_floats() || (is_rounded && is_long()),
            may_exceed_float64: is_rounded,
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
        self.may_exceed_float64 |= other.may_exceed_float64;
        self.exceeds_int64 |= other.exceeds_int64;
        self.max_whole_digits = self.max_whole_digits.max(other.max_whole_digits);
        self.max_fraction_digits = self.max_fraction_digits.max(other.max_fraction_digits);
    }

    /// Whether a `Decimal` holds all the numbers.
    pub fn fits_decimal(&self) -> bool {
        let digits = self.max_whole_digits + self.max_fraction_digits;
        !self.has_exponent && digits <= MAX_DECIMAL_DIGITS.into()
    }

    /// The type that holds all the numbers without loss, if there is one.
    pub fn data_type(&self) -> Option<DataType> {
        let fits_decimal = self.fits_decimal();
        let needs_decimal = self.exceeds_float64 || (self.may_exceed_float64 && fits_decimal);
        if self.is_ruled_out || self.has_leading_zero {
            None
        } else if !self.has_reals && !self.exceeds_int64 {
            Some(DataType::Int64)
        } else if self.has_reals && !needs_decimal {
            Some(DataType::Float64)
        } else if fits_decimal {
            let scale = self.max_fraction_digits as u8;
            Some(DataType::Decimal(MAX_DECIMAL_DIGITS, scale))
        } else {
            None
        }
    }
}

/// What the fields of a column are like as numbers, in each of the [`STYLES`].
#[derive(Clone, Debug, Default)]
pub struct StyledNumbers {
    /// In the order of the styles.
    pub styles: [NumberObservations; STYLES.len()],
    /// The values that were observed.
    values: usize,
    /// Those with a mark such as a point or a comma, on which the styles may disagree.
    marked: usize,
    /// Whether the sample had many values without a mark, and few with one.
    pub are_marks_odd: bool,
}

impl StyledNumbers {
    /// Notes that some field is no number in any style.
    pub fn rule_out(&mut self) {
        for numbers in &mut self.styles {
            numbers.is_ruled_out = true;
        }
    }

    /// Whether no style reads all the fields.
    pub fn is_ruled_out(&self) -> bool {
        self.styles.iter().all(|numbers| numbers.is_ruled_out)
    }

    /// Whether some value has a needless leading zero, in any style.
    pub fn has_leading_zero(&self) -> bool {
        self.styles.iter().any(|numbers| numbers.has_leading_zero)
    }

    /// Whether some value has a mark.
    pub fn has_marks(&self) -> bool {
        self.marked > 0
    }

    /// Settles whether marks are the exception.
    pub fn end_sample(&mut self) {
        self.are_marks_odd = self.marked * VALUES_PER_MARK < self.values;
    }

    /// Adds an infinity.
    pub fn add_infinity(&mut self) {
        self.styles
            .iter_mut()
            .for_each(NumberObservations::add_infinity);
    }

    /// Observes a value, and returns whether it equals a missing token that the user gave. If it
    /// `may_be_code`, a leading zero counts against it.
    pub fn observe(&mut self, text: &[u8], given: &Rules, may_be_code: bool) -> bool {
        let is_unmarked = text
            .iter()
            .all(|byte| byte.is_ascii_alphanumeric() || b"+-".contains(byte));
        self.values += 1;
        self.marked += usize::from(!is_unmarked);
        if self.has_seen_the_like_of(text, given) {
            return false;
        }
        let is_plain = !is_unmarked && given.thousands.is_none() && Digits::of(text).is_some();
        let mut is_missing = false;
        let mut scratch = Scratch::default();
        // The styles that read the value as it stands all find the same, so it is read only once.
        let mut as_it_stands = None;
        for (numbers, mut style) in self.styles.iter_mut().zip(STYLES) {
            if numbers.is_ruled_out {
                continue;
            }
            // If the user gave a thousands mark, the user's style takes the place of all of them.
            if given.thousands.is_some() {
                style = NumberStyle::new(given.decimal, given.thousands);
            }
            let mut read = || {
                let plain = lenient::number(text, style.decimal, style.thousands, &mut scratch);
                let equals = |token| plain.is_some_and(|own| strict::are_equal_numbers(own, token));
                is_missing |= given.missing_numbers().any(equals);
                let mut observed = NumberObservations::of(plain);
                observed.has_leading_zero &= may_be_code;
                observed
            };
            if is_unmarked || (is_plain && style.decimal == b'.') {
                numbers.merge(as_it_stands.get_or_insert_with(read));
            } else {
                numbers.merge(&read());
            }
        }
        is_missing
    }

    /// Whether a value is a short number in the plain style that can show nothing new, as most are.
    fn has_seen_the_like_of(&self, text: &[u8], given: &Rules) -> bool {
        let Some(digits) = Digits::of(text).filter(|own| !own.exponent) else {
            return false;
        };
        let is_known = |(own, style): (&NumberObservations, NumberStyle)| {
            let knows_fraction = |fraction: &[u8]| {
                style.decimal == b'.'
                    && (1..=own.max_fraction_digits).contains(&fraction.len())
                    && (own.has_zero_fraction || fraction.iter().any(|&digit| digit != b'0'))
            };
            own.is_ruled_out
                || ((1..=own.max_whole_digits).contains(&digits.whole.len())
                    && digits.fraction.is_none_or(knows_fraction))
        };
        text.len() <= f64::DIGITS as usize
            && !digits.has_leading_zero()
            && given.thousands.is_none()
            && self.styles.iter().zip(STYLES).all(is_known)
            && given.missing_numbers().next().is_none()
    }
}
