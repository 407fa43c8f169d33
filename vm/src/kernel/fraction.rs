//! Fractions of 128-bit integers: exact arithmetic that does not allocate.
//!
//! **Every operation returns `None` where 128 bits are not enough**, and the caller then uses big
//! rationals. Fractions are not reduced.

use std::cmp::Ordering;

/// A quotient needs this many bits to be rounded once: the 53 of a `Float64`, and three below them.
const MIN_QUOTIENT_BITS: u32 = 56;

/// An exact number.
#[derive(Clone, Copy, Debug)]
pub struct Fraction {
    /// It carries the sign.
    pub numerator: i128,
    /// It is always positive.
    pub denominator: i128,
}

impl Fraction {
    /// A whole number.
    #[inline(always)]
    pub fn whole(numerator: i128) -> Self {
        Self {
            numerator,
            denominator: 1,
        }
    }

    /// `digits × base^exponent`.
    #[inline(always)]
    pub fn scaled(digits: i64, base: i128, exponent: i32) -> Option<Self> {
        let power = base.checked_pow(exponent.unsigned_abs())?;
        if exponent < 0 {
            Some(Self {
                numerator: digits.into(),
                denominator: power,
            })
        } else {
            power.checked_mul(digits.into()).map(Self::whole)
        }
    }

    /// The exact value of a finite float that is not zero. For example, 0.75 is `3 × 2^-2`.
    #[inline(always)]
    pub fn from_float(float: f64) -> Option<Self> {
        let (mantissa, exponent, sign) = num_traits::Float::integer_decode(float);
        // Without the trailing zeros, the numbers are smaller and overflow less often.
        let zeros = mantissa.trailing_zeros();
        let digits = (mantissa >> zeros) as i64 * i64::from(sign);
        Self::scaled(digits, 2, i32::from(exponent) + zeros as i32)
    }

    /// Compares two fractions by cross-multiplying.
    #[inline(always)]
    pub fn checked_cmp(self, other: Self) -> Option<Ordering> {
        let left = self.numerator.checked_mul(other.denominator)?;
        let right = other.numerator.checked_mul(self.denominator)?;
        Some(left.cmp(&right))
    }

    /// The nearest float, if one integer division gives enough bits to tell.
    ///
    /// The numerator is shifted up as far as it goes, and any remainder sets the last bit of the
    /// quotient. So a quotient that is just above a tie between two floats is not rounded as a tie.
    pub fn nearest_float(self) -> Option<f64> {
        let shift = self.numerator.unsigned_abs().leading_zeros();
        let dividend = self.numerator.unsigned_abs().checked_shl(shift)?;
        let divisor = self.denominator.unsigned_abs();
        let quotient = dividend / divisor;
        if quotient >> (MIN_QUOTIENT_BITS - 1) == 0 {
            return None;
        }
        let has_remainder = quotient * divisor != dividend;
        let magnitude = (quotient | u128::from(has_remainder)) as f64 / (1u128 << shift) as f64;
        Some(if self.numerator < 0 {
            -magnitude
        } else {
            magnitude
        })
    }
}
