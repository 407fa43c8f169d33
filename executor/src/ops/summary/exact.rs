//! Sums without rounding, which are therefore the same in any order.
//!
//! Every finite float is an integer times a power of two, so a sum of floats is one long
//! fixed-point number. It is kept in limbs that are 32 bits apart but 128 bits wide, so that adding
//! never carries. For example, 3 × 2^35 adds 3 << 3 to the limb whose unit is 2^32.
//!
//! **A term added to a limb has at most 86 bits**, so that a limb can take 2^41 terms.

use num_bigint::BigInt;
use num_rational::BigRational;
use num_traits::Zero;
use serde::{Deserialize, Serialize};
use tamis_core::{
    Result,
    budget::{Budget, Buffer},
};
use tamis_units::exact::FloatWidth;

/// The unit of each limb is 2^32 times that of the one before.
const LIMB_BITS: i32 = 32;

/// The bits of the mantissa of an `f64`. A piece of this size can be added at any exponent.
const MANTISSA_BITS: i32 = f64::MANTISSA_DIGITS as i32;

/// The exponents whose partial sums are kept at once. Most columns use only a few neighbouring
/// ones.
const PARTIAL_SUMS: usize = 8;

/// A running sum. Limb `i` counts in units of 2^(32 × (first + i)). Only the limbs between the
/// lowest and the highest that were needed exist.
struct LongSum {
    first: i32,
    limbs: Buffer<i128>,
}

impl LongSum {
    fn new(budget: &Budget) -> Self {
        Self {
            first: 0,
            limbs: Buffer::new(budget),
        }
    }

    /// Adds `digits × 2^exponent`, where `digits` shifted by `exponent % 32` has at most 86 bits.
    #[inline(always)]
    fn add(&mut self, digits: i128, exponent: i32) -> Result<()> {
        let limb = exponent >> LIMB_BITS.ilog2();
        let term = digits << (exponent & (LIMB_BITS - 1));
        // A limb below the first wraps around to a position that does not exist.
        match self.limbs.get_mut((limb - self.first) as usize) {
            Some(sum) => *sum += term,
            None if term == 0 => {}
            None => self.add_new_limb(limb, term)?,
        }
        Ok(())
    }

    /// Adds `digits × 2^exponent` for digits of any size. The exponent must be a multiple of 32.
    #[inline(always)]
    fn add_wide(&mut self, digits: u128, exponent: i32) -> Result<()> {
        self.add((digits as u64).into(), exponent)?;
        self.add((digits >> 64) as i128, exponent + 64)
    }

    #[cold]
    fn add_new_limb(&mut self, limb: i32, term: i128) -> Result<()> {
        if self.limbs.is_empty() {
            self.first = limb;
        }
        let added_below = (self.first - limb).max(0) as usize;
        self.first -= added_below as i32;
        let position = (limb - self.first) as usize;
        let len = (self.limbs.len() + added_below).max(position + 1);
        self.limbs.resize(len, 0)?;
        self.limbs.rotate_right(added_below);
        self.limbs[position] = term;
        Ok(())
    }

    /// Returns the sum so far, and starts again from zero.
    fn take(&mut self) -> Exact {
        let mut digits = BigInt::zero();
        for &limb in self.limbs.iter().rev() {
            digits = (digits << LIMB_BITS) + limb;
        }
        self.limbs.clear();
        Exact {
            digits,
            exponent: LIMB_BITS * self.first,
        }
    }
}

/// The sum of some numbers, and the sum of their squares.
pub struct Moments {
    sum: LongSum,
    squares: LongSum,
    /// Floats with the same exponent are first added as integers, which needs no shift. The lowest
    /// bits of an exponent choose its slot here.
    partial: [PartialSum; PARTIAL_SUMS],
}

/// The sum of the mantissas of some floats with one exponent, and the sum of their squares.
#[derive(Clone, Copy, Default)]
struct PartialSum {
    exponent: i16,
    sum: i128,
    squares: u128,
}

impl Moments {
    /// Starts both sums at zero.
    pub fn new(budget: &Budget) -> Self {
        Self {
            sum: LongSum::new(budget),
            squares: LongSum::new(budget),
            partial: Default::default(),
        }
    }

    /// Adds an integer. Its square may need 256 bits, so it is taken in halves:
    /// (high × 2^64 + low)² = high² × 2^128 + 2 × high × low × 2^64 + low².
    #[inline(always)]
    pub fn add_int(&mut self, int: i128) -> Result<()> {
        let high = int.unsigned_abs() >> 64;
        let low = u128::from(int.unsigned_abs() as u64);
        self.sum.add(int.signum() * low as i128, 0)?;
        self.squares.add_wide(low * low, 0)?;
        if high != 0 {
            self.sum.add(int.signum() * high as i128, 64)?;
            self.squares.add_wide(2 * high * low, 64)?;
            self.squares.add_wide(high * high, 128)?;
        }
        Ok(())
    }

    /// Adds a float that is neither infinite nor NaN.
    #[inline(always)]
    pub fn add_finite(&mut self, float: f64) -> Result<()> {
        let (mantissa, exponent, sign) = num_traits::Float::integer_decode(float);
        let slot = exponent as usize % PARTIAL_SUMS;
        // A square has at most 106 bits, so one more always fits while the top bit is clear.
        if self.partial[slot].exponent != exponent
            || self.partial[slot].squares >> (u128::BITS - 1) != 0
        {
            self.flush(slot)?;
            self.partial[slot].exponent = exponent;
        }
        self.partial[slot].sum += i128::from(mantissa as i64 * i64::from(sign));
        self.partial[slot].squares += u128::from(mantissa) * u128::from(mantissa);
        Ok(())
    }

    /// Moves a partial sum into the limbs, 53 bits at a time.
    #[inline(never)]
    fn flush(&mut self, slot: usize) -> Result<()> {
        const PIECE_MASK: i128 = (1 << MANTISSA_BITS) - 1;
        const PIECES: i32 = u128::BITS.div_ceil(f64::MANTISSA_DIGITS) as i32;
        let partial = std::mem::take(&mut self.partial[slot]);
        let exponent = i32::from(partial.exponent);
        self.sum.add(partial.sum & PIECE_MASK, exponent)?;
        self.sum
            .add(partial.sum >> MANTISSA_BITS, exponent + MANTISSA_BITS)?;
        for piece in 0..PIECES {
            let shift = MANTISSA_BITS * piece;
            let digits = (partial.squares >> shift) as i128 & PIECE_MASK;
            self.squares.add(digits, 2 * exponent + shift)?;
        }
        Ok(())
    }

    /// Returns the sum and the sum of squares so far, and starts again from zero.
    pub fn take(&mut self) -> Result<[Exact; 2]> {
        for slot in 0..PARTIAL_SUMS {
            if self.partial[slot].squares != 0 {
                self.flush(slot)?;
            }
        }
        Ok([self.sum.take(), self.squares.take()])
    }
}

/// The number `digits × 2^exponent`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Exact {
    /// An integer of any size.
    #[serde(with = "crate::plan::serde_with::as_text")]
    pub digits: BigInt,
    /// The power of two by which it is multiplied.
    pub exponent: i32,
}

impl Exact {
    /// The sum of the two, at the smaller of their exponents.
    pub fn plus(&self, other: &Self) -> Self {
        let exponent = self.exponent.min(other.exponent);
        let own_digits = &self.digits << (self.exponent - exponent);
        let other_digits = &other.digits << (other.exponent - exponent);
        Self {
            digits: own_digits + other_digits,
            exponent,
        }
    }

    /// The value of a sum of integers, whose exponent is never negative.
    pub fn to_integer(&self) -> BigInt {
        // Adding zero brings the exponent down to 0.
        self.plus(&Self::default()).digits
    }

    /// The `f64` nearest to this divided by `divisor`.
    pub fn divided_by(&self, divisor: BigInt) -> f64 {
        let numerator = &self.digits << self.exponent.max(0);
        let denominator = divisor << (-self.exponent).max(0);
        FloatWidth::Double.nearest(&BigRational::new_raw(numerator, denominator))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn more_squares_than_128_bits_hold_are_summed_exactly() {
        let count = 5 << 20;
        let mantissa = (1i64 << 53) - 1;
        let mut moments = Moments::new(&Budget::unlimited());
        for _ in 0..count {
            moments.add_finite(-mantissa as f64).unwrap();
        }
        let [sum, squares] = moments.take().unwrap();
        assert_eq!(sum.to_integer(), BigInt::from(-mantissa) * count);
        assert_eq!(squares.to_integer(), BigInt::from(mantissa).pow(2) * count);
    }
}
