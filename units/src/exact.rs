//! Exact passage between floats, decimal text and rationals.

use num_bigint::BigInt;
use num_rational::BigRational;
use num_traits::{Pow, Signed, ToPrimitive, Zero};

/// The largest decimal exponent that [`decimal`] expands.
pub const MAX_EXPONENT: i32 = 9999;

/// An IEEE 754 binary format. Values of every width are held widened, without loss, in an `f64`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FloatWidth {
    Half,
    Single,
    Double,
}

impl FloatWidth {
    /// Significand bits, the exponent of the least subnormal, and the largest finite value.
    fn shape(self) -> (i64, i64, f64) {
        match self {
            Self::Half => (11, -24, 65504.0),
            Self::Single => (24, -149, f32::MAX as f64),
            Self::Double => (53, -1074, f64::MAX),
        }
    }

    /// The largest finite value.
    pub fn max(self) -> f64 {
        self.shape().2
    }

    /// The float nearest to `value`, ties to even; infinite on overflow.
    pub fn nearest(self, value: &BigRational) -> f64 {
        if value.is_zero() {
            return 0.0;
        }
        let (precision, least, max) = self.shape();
        let (numerator, denominator) = (value.numer().magnitude(), value.denom().magnitude());
        let mut exponent =
            (numerator.bits() as i64 - denominator.bits() as i64 - precision).max(least);
        let magnitude = loop {
            let (top, bottom) = (
                numerator << (-exponent).max(0),
                denominator << exponent.max(0),
            );
            let quotient = &top / &bottom;
            if quotient.bits() as i64 > precision {
                exponent += 1;
                continue;
            }
            let twice_rest = (top - &quotient * &bottom) << 1;
            let up = twice_rest > bottom || (twice_rest == bottom && quotient.bit(0));
            break (quotient.to_u64().unwrap_or_default() + u64::from(up)) as f64
                * power_of_two(exponent);
        };
        let magnitude = if magnitude > max {
            f64::INFINITY
        } else {
            magnitude
        };
        if value.is_negative() {
            -magnitude
        } else {
            magnitude
        }
    }

    /// Decimal `text` correctly rounded to this width.
    pub fn parse(self, text: &str) -> Option<f64> {
        match self {
            Self::Double => text.parse().ok(),
            Self::Single => text.parse::<f32>().ok().map(f64::from),
            Self::Half => {
                let double: f64 = text.parse().ok()?;
                if !double.is_finite() {
                    return Some(double);
                }
                let exponent = ((double.to_bits() >> 52 & 0x7ff) as i64 - 1023 - 10).max(-24);
                let steps = double / power_of_two(exponent);
                // Rounding twice goes wrong only when the first rounding lands on a tie.
                let half = if steps.fract().abs() == 0.5 {
                    self.nearest(&decimal(text)?)
                } else {
                    steps.round() * power_of_two(exponent)
                };
                Some(
                    if half.abs() > self.max() {
                        f64::INFINITY
                    } else {
                        half
                    }
                    .copysign(double),
                )
            }
        }
    }

    /// The shortest decimal text that reads back as `value` at this width.
    pub fn shortest_text(self, value: f64, buffer: &mut ryu::Buffer) -> &str {
        match self {
            Self::Double => buffer.format(value),
            Self::Single => buffer.format(value as f32),
            Self::Half => {
                let reads_back =
                    |short: &f64| self.parse(ryu::Buffer::new().format(*short)) == Some(value);
                // Below a power of two floats lie closer, so the digit above may read back when the
                // nearest does not.
                let candidates = (0..5).flat_map(|digits| {
                    let step = 10f64
                        .powf(value.abs().log10().floor() - digits as f64)
                        .copysign(value);
                    [value, value + step / 2.0]
                        .map(|near| format!("{near:.digits$e}").parse().unwrap_or(value))
                });
                buffer.format(candidates.into_iter().find(reads_back).unwrap_or(value))
            }
        }
    }

    /// The shortest decimal of a finite `value`, as digits and a power of ten.
    pub fn shortest_digits(self, value: f64) -> (i64, i32) {
        let mut buffer = ryu::Buffer::new();
        let text = self.shortest_text(value, &mut buffer);
        let (digits, exponent) = text.split_once('e').unwrap_or((text, "0"));
        let fraction = digits.find('.').map_or(0, |point| digits.len() - point - 1) as i32;
        let whole = digits
            .bytes()
            .filter(u8::is_ascii_digit)
            .fold(0, |sum, digit| sum * 10 + i64::from(digit - b'0'));
        (
            if value < 0.0 { -whole } else { whole },
            exponent.parse::<i32>().unwrap_or(0) - fraction,
        )
    }

    /// The number that a finite `value` stands for across units: its shortest decimal.
    pub fn shortest(self, value: f64) -> BigRational {
        let (digits, exponent) = self.shortest_digits(value);
        scaled(digits, exponent)
    }
}

fn power_of_two(exponent: i64) -> f64 {
    match exponent {
        1024.. => f64::INFINITY,
        -1022.. => f64::from_bits(((exponent + 1023) as u64) << 52),
        _ => f64::from_bits(1 << (exponent + 1074)),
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
    Some(scaled(
        digits,
        exponent - i32::try_from(fraction.len()).ok()?,
    ))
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
        let texts = "0.1 -69.8 1e23 9007199254740993 9007199254740995 4.9e-324 2.4e-324 2.5e-324 1.7976931348623158e308 \
                     1.7976931348623159e308 1e400 16777217 3.4028235e38 3.4028236e38 7e-46 7.1e-46 2.2250738585072011e-308";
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
