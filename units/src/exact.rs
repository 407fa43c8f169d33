//! Converts between floats, decimal text and rationals.
//!
//! A float can stand for two numbers: the binary fraction that it holds ([`represented`]), or the
//! shortest decimal that reads back as it ([`FloatWidth::shortest`]), which is usually what was
//! written. Every conversion to a float must round only once.

use num_bigint::{BigInt, BigUint};
use num_rational::BigRational;
use num_traits::{Pow, Signed, ToPrimitive, Zero};

/// A `Float64` holds every integer up to this one.
pub const MAX_EXACT_INTEGER: u64 = 1 << f64::MANTISSA_DIGITS;

/// The largest decimal exponent that [`decimal`] expands.
pub const MAX_EXPONENT: i32 = 9999;

/// The bits of an `f64` below its exponent.
const F64_FRACTION_BITS: i64 = 52;
/// What an `f64` adds to its exponent before storing it.
const F64_EXPONENT_BIAS: i64 = 1023;
/// The 11 bits of an `f64`'s exponent.
const F64_EXPONENT_MASK: u64 = 0x7ff;
/// This many significant digits tell any two 16-bit floats apart.
const MAX_HALF_DIGITS: usize = 5;

/// An IEEE 754 binary format. Values of every width are held widened, without loss, in an `f64`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FloatWidth {
    /// 16 bits.
    Half,
    /// 32 bits.
    Single,
    /// 64 bits.
    Double,
}

impl FloatWidth {
    /// The bits of the significand, including the implicit one.
    #[inline]
    pub(crate) fn precision(self) -> i64 {
        match self {
            Self::Half => 11,
            Self::Single => 24,
            Self::Double => 53,
        }
    }

    /// The smallest positive value is two to this power.
    fn min_exponent(self) -> i64 {
        match self {
            Self::Half => -24,
            Self::Single => -149,
            Self::Double => -1074,
        }
    }

    /// Below this, floats have fewer bits than their precision.
    #[inline]
    pub(crate) fn min_normal(self) -> f64 {
        match self {
            Self::Half => 1.0 / 16384.0,
            Self::Single => f32::MIN_POSITIVE as f64,
            Self::Double => f64::MIN_POSITIVE,
        }
    }

    /// It holds every integer up to this one.
    pub fn max_exact_integer(self) -> u64 {
        1 << self.precision()
    }

    /// The largest finite value.
    pub fn max(self) -> f64 {
        match self {
            Self::Half => 65504.0,
            Self::Single => f32::MAX as f64,
            Self::Double => f64::MAX,
        }
    }

    /// The float nearest to `value`, with ties to even. It is infinite on overflow.
    pub fn nearest(self, value: &BigRational) -> f64 {
        if value.is_zero() {
            return 0.0;
        }
        let mut magnitude =
            self.round_quotient(value.numer().magnitude(), value.denom().magnitude());
        if magnitude > self.max() {
            magnitude = f64::INFINITY;
        }
        if value.is_negative() {
            -magnitude
        } else {
            magnitude
        }
    }

    /// Rounds a quotient to `significand × 2^exponent`, where the significand fits this width.
    fn round_quotient(self, numerator: &BigUint, denominator: &BigUint) -> f64 {
        // The estimate is right or one too small.
        let estimate = numerator.bits() as i64 - denominator.bits() as i64 - self.precision();
        let mut exponent = estimate.max(self.min_exponent());
        loop {
            let dividend = numerator << (-exponent).max(0);
            let divisor = denominator << exponent.max(0);
            let quotient = &dividend / &divisor;
            if quotient.bits() as i64 > self.precision() {
                exponent += 1;
                continue;
            }
            let twice_remainder = (dividend - &quotient * &divisor) << 1;
            let is_odd = quotient.bit(0);
            let rounds_up = twice_remainder > divisor || (twice_remainder == divisor && is_odd);
            let significand = quotient.to_u64().unwrap_or_default() + u64::from(rounds_up);
            return significand as f64 * power_of_two(exponent);
        }
    }

    /// Parses decimal `text`, correctly rounded to this width.
    pub fn parse(self, text: &str) -> Option<f64> {
        match self {
            Self::Double => text.parse().ok(),
            Self::Single => text.parse::<f32>().ok().map(f64::from),
            Self::Half => parse_half(text),
        }
    }

    /// The shortest decimal text that reads back as `value` at this width.
    pub fn shortest_text(self, value: f64, buffer: &mut ryu::Buffer) -> &str {
        match self {
            Self::Double => buffer.format(value),
            Self::Single => buffer.format(value as f32),
            Self::Half => buffer.format(shortest_half(value)),
        }
    }

    /// The shortest decimal of a finite `value`, as digits and a power of ten: -1.25 gives
    /// `(-125, -2)`.
    pub fn shortest_digits(self, value: f64) -> (i64, i32) {
        let mut buffer = ryu::Buffer::new();
        let text = self.shortest_text(value, &mut buffer);
        let (mantissa, exponent) = text.split_once('e').unwrap_or((text, "0"));
        let fraction_len = mantissa
            .find('.')
            .map_or(0, |point| mantissa.len() - point - 1);
        let magnitude = mantissa
            .bytes()
            .filter(u8::is_ascii_digit)
            .fold(0, |sum, digit| sum * 10 + i64::from(digit - b'0'));
        let digits = if value < 0.0 { -magnitude } else { magnitude };
        let exponent = exponent.parse::<i32>().unwrap_or(0) - fraction_len as i32;
        (digits, exponent)
    }

    /// The number that a finite `value` stands for when it is taken as written: its shortest decimal.
    pub fn shortest(self, value: f64) -> BigRational {
        let (digits, exponent) = self.shortest_digits(value);
        scaled(digits, exponent)
    }
}

/// Parses a 16-bit float by way of an `f64`.
fn parse_half(text: &str) -> Option<f64> {
    const HALF: FloatWidth = FloatWidth::Half;
    let double: f64 = text.parse().ok()?;
    if !double.is_finite() {
        return Some(double);
    }
    let exponent =
        ((double.to_bits() >> F64_FRACTION_BITS) & F64_EXPONENT_MASK) as i64 - F64_EXPONENT_BIAS;
    // The distance between neighbouring 16-bit floats of this size.
    let spacing = power_of_two((exponent - (HALF.precision() - 1)).max(HALF.min_exponent()));
    let steps = double / spacing;
    // Rounding twice goes wrong only when the first rounding lands on a tie.
    let mut half = if steps.fract().abs() == 0.5 {
        HALF.nearest(&decimal(text)?)
    } else {
        steps.round() * spacing
    };
    if half.abs() > HALF.max() {
        half = f64::INFINITY;
    }
    Some(half.copysign(double))
}

/// The number with the fewest decimal digits that rounds to the 16-bit float `value`.
fn shortest_half(value: f64) -> f64 {
    for decimals in 0..MAX_HALF_DIGITS {
        let last_place = 10f64
            .powf(value.abs().log10().floor() - decimals as f64)
            .copysign(value);
        // Floats lie closer together below a power of two, so the decimal above may read back when
        // the nearest one does not.
        for near in [value, value + last_place / 2.0] {
            let candidate = format!("{near:.decimals$e}").parse().unwrap_or(value);
            if parse_half(ryu::Buffer::new().format(candidate)) == Some(value) {
                return candidate;
            }
        }
    }
    value
}

/// 2^`exponent`, which must not be below the smallest positive `f64`.
fn power_of_two(exponent: i64) -> f64 {
    if exponent > F64_EXPONENT_BIAS {
        f64::INFINITY
    } else if exponent > -F64_EXPONENT_BIAS {
        f64::from_bits(((exponent + F64_EXPONENT_BIAS) as u64) << F64_FRACTION_BITS)
    } else {
        // A subnormal power of two is a single bit of the fraction.
        f64::from_bits(1 << (exponent - FloatWidth::Double.min_exponent()))
    }
}

/// `digits` × 10^`exponent`.
pub fn scaled(digits: impl Into<BigInt>, exponent: i32) -> BigRational {
    let power = BigInt::from(10).pow(exponent.unsigned_abs());
    if exponent < 0 {
        BigRational::new(digits.into(), power)
    } else {
        (digits.into() * power).into()
    }
}

/// The exact value of text such as `-1.5e3`, if its exponent is within [`MAX_EXPONENT`].
pub fn decimal(text: &str) -> Option<BigRational> {
    let (digits, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let exponent = exponent
        .parse::<i32>()
        .ok()
        .filter(|e| (-MAX_EXPONENT..=MAX_EXPONENT).contains(e))?;
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let digits: BigInt = [whole, fraction].concat().parse().ok()?;
    let fraction_len = i32::try_from(fraction.len()).ok()?;
    Some(scaled(digits, exponent - fraction_len))
}

/// The value that a finite float represents.
pub fn represented(value: f64) -> BigRational {
    BigRational::from_float(value).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nearest_agrees_with_the_standard_parsers() {
        let texts = "0.1 -69.8 1e23 9007199254740993 9007199254740995 4.9e-324 2.4e-324 2.5e-324 \
            1.7976931348623158e308 1.7976931348623159e308 1e400 16777217 3.4028235e38 \
            3.4028236e38 7e-46 7.1e-46 2.2250738585072011e-308";
        for text in texts.split_whitespace() {
            let value = decimal(text).unwrap();
            assert_eq!(
                FloatWidth::Double.nearest(&value),
                text.parse::<f64>().unwrap(),
                "{text}"
            );
            assert_eq!(
                FloatWidth::Single.nearest(&value),
                f64::from(text.parse::<f32>().unwrap()),
                "{text}"
            );
        }
    }

    #[test]
    fn half_floats_are_rounded_once() {
        let cases = [
            ("2049", 2048.0),
            ("2049.00000000000000000001", 2050.0),
            ("2051", 2052.0),
            ("65519.9", 65504.0),
        ];
        for (text, wanted) in cases
            .into_iter()
            .chain([("65520", f64::INFINITY), ("3e-8", 2f64.powi(-24))])
        {
            assert_eq!(FloatWidth::Half.parse(text), Some(wanted), "{text}");
        }
    }

    #[test]
    fn shortest_decimals_are_what_was_written() {
        for width in [FloatWidth::Half, FloatWidth::Single, FloatWidth::Double] {
            for text in ["0.1", "-69.8", "1000", "6e-8", "0"] {
                assert_eq!(
                    width.shortest(width.parse(text).unwrap()),
                    decimal(text).unwrap(),
                    "{text} {width:?}"
                );
            }
        }
    }
}
