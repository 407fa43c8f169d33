//! Sums without rounding, which are therefore the same in any order.
//!
//! A term is an integer times a power of its radix, which is two or ten. So a sum is one long
//! fixed-point number. It is kept in limbs that are about 32 bits apart but 128 bits wide, so that
//! adding never carries. For example, 3 × 2^35 adds 3 × 2^3 to the limb whose unit is 2^32.
//!
//! **A term added to a limb has at most 64 bits**, so that a limb can take 2^63 terms.

use num_bigint::BigInt;
use num_rational::BigRational;
use num_traits::{Pow, ToPrimitive, Zero};
use serde::{Deserialize, Serialize};
use tamis_core::{
    Result,
    budget::{Budget, Buffer},
};
use tamis_units::exact::FloatWidth;

/// The radix of integers, and of floats that stand for the binary fractions that they hold.
pub const BINARY: u32 = 2;

/// The radix of floats that stand for the decimals that were written.
pub const DECIMAL: u32 = 10;

/// The square of a root is scaled to about this many bits, which leaves the root a few more than a
/// float holds.
const SQUARE_BITS: i64 = 120;

/// A running sum. Limb `i` counts in units of `LIMB_UNIT^(first + i)`. Only the limbs between the
/// lowest and the highest that were needed exist.
pub struct LongSum<const RADIX: u32> {
    first: i32,
    limbs: Buffer<i128>,
}

impl<const RADIX: u32> LongSum<RADIX> {
    /// The digits from one limb to the next.
    const LIMB_DIGITS: i32 = (1u64 << 32).ilog(RADIX as u64) as i32;
    const LIMB_UNIT: i128 = (RADIX as i128).pow(Self::LIMB_DIGITS as u32);

    /// A sum of no terms.
    pub fn new(budget: &Budget) -> Self {
        Self {
            first: 0,
            limbs: Buffer::new(budget),
        }
    }

    /// Adds `digits × RADIX^exponent`, one limb's worth of digits at a time.
    pub fn add(&mut self, mut digits: i128, exponent: i32) -> Result<()> {
        let mut limb = exponent.div_euclid(Self::LIMB_DIGITS);
        let power = i128::from(RADIX).pow(exponent.rem_euclid(Self::LIMB_DIGITS) as u32);
        while digits != 0 {
            let term = digits % Self::LIMB_UNIT * power;
            // A limb below the first wraps around to a position that does not exist.
            match self.limbs.get_mut((limb - self.first) as usize) {
                Some(sum) => *sum += term,
                None if term == 0 => {}
                None => self.add_new_limb(limb, term)?,
            }
            digits /= Self::LIMB_UNIT;
            limb += 1;
        }
        Ok(())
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

    /// The digits and the exponent of each limb.
    pub fn terms(&self) -> impl Iterator<Item = (i128, i32)> {
        let exponents = (self.first..).map(|limb| Self::LIMB_DIGITS * limb);
        self.limbs.iter().copied().zip(exponents)
    }

    /// The memory that it holds.
    pub fn bytes(&self) -> usize {
        size_of::<Self>() + self.limbs.charged_bytes()
    }

    /// The sum so far.
    pub fn total(&self) -> Exact {
        let mut digits = BigInt::zero();
        for &limb in self.limbs.iter().rev() {
            digits = digits * Self::LIMB_UNIT + limb;
        }
        Exact::new::<RADIX>(digits, Self::LIMB_DIGITS * self.first)
    }
}

/// The number `digits × 2^twos × 5^fives`. Binary and decimal fractions both have this form.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Exact {
    #[serde(with = "crate::plan::serde_with::as_text")]
    digits: BigInt,
    twos: i32,
    fives: i32,
}

impl Exact {
    /// `digits × RADIX^exponent`.
    pub fn new<const RADIX: u32>(digits: impl Into<BigInt>, exponent: i32) -> Self {
        Self {
            digits: digits.into(),
            twos: exponent,
            fives: if RADIX == DECIMAL { exponent } else { 0 },
        }
    }

    /// Its digits at exponents that are not above its own.
    fn digits_at(&self, twos: i32, fives: i32) -> BigInt {
        let digits = &self.digits << (self.twos - twos);
        match self.fives.abs_diff(fives) {
            0 => digits,
            power => digits * BigInt::from(5).pow(power),
        }
    }

    /// The sum of the two.
    pub fn plus(self, other: &Self) -> Self {
        if other.digits.is_zero() {
            return self;
        }
        if self.digits.is_zero() {
            return other.clone();
        }
        let twos = self.twos.min(other.twos);
        let fives = self.fives.min(other.fives);
        Self {
            digits: self.digits_at(twos, fives) + other.digits_at(twos, fives),
            twos,
            fives,
        }
    }

    /// The product of the two.
    pub fn times(&self, other: &Self) -> Self {
        Self {
            digits: &self.digits * &other.digits,
            twos: self.twos + other.twos,
            fives: self.fives + other.fives,
        }
    }

    /// A numerator and a denominator of this divided by `divisor`.
    fn over(&self, divisor: BigInt) -> (BigInt, BigInt) {
        let twos = self.twos.min(0);
        let fives = self.fives.min(0);
        let divisor = Self::new::<BINARY>(divisor, 0);
        (self.digits_at(twos, fives), divisor.digits_at(twos, fives))
    }

    /// The value of a sum of integers.
    pub fn to_integer(&self) -> BigInt {
        let (numerator, denominator) = self.over(1.into());
        numerator / denominator
    }

    /// The `f64` nearest to this divided by `divisor`.
    pub fn divided_by(&self, divisor: BigInt) -> f64 {
        let (numerator, denominator) = self.over(divisor);
        FloatWidth::Double.nearest(&BigRational::new_raw(numerator, denominator))
    }

    /// The `f64` nearest to the square root of this divided by `divisor`. It must not be negative.
    ///
    /// The root is taken in integers. Its last bit is set unless it is exact, which makes it round
    /// as the exact root would.
    pub fn root_of_quotient(&self, divisor: BigInt) -> f64 {
        let (numerator, denominator) = self.over(divisor);
        let shift = (SQUARE_BITS - numerator.bits() as i64 + denominator.bits() as i64) / 2;
        let numerator = numerator << (2 * shift).max(0);
        let denominator = denominator << (-2 * shift).max(0);
        let square = (&numerator / &denominator).to_u128().unwrap_or_default();
        let root = square.isqrt();
        let is_inexact = denominator * (root * root) != numerator;
        Self::new::<BINARY>(root | u128::from(is_inexact), -shift as i32).divided_by(1.into())
    }
}
