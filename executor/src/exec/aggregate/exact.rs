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

/// A piece of this many bits can be added at any exponent.
const PIECE_BITS: i32 = 53;

/// A running sum. Limb `i` counts in units of 2^(32 × (first + i)). Only the limbs between the
/// lowest and the highest that were needed exist.
pub struct LongSum {
    first: i32,
    limbs: Buffer<i128>,
}

impl LongSum {
    /// A sum of no terms.
    pub fn new(budget: &Budget) -> Self {
        Self {
            first: 0,
            limbs: Buffer::new(budget),
        }
    }

    /// Adds `digits × 2^exponent`, where `digits` shifted by `exponent % 32` has at most 86 bits.
    #[inline(always)]
    fn add_piece(&mut self, digits: i128, exponent: i32) -> Result<()> {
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

    /// Adds `digits × 2^exponent`.
    pub fn add(&mut self, digits: i128, exponent: i32) -> Result<()> {
        const PIECE_MASK: i128 = (1 << PIECE_BITS) - 1;
        self.add_piece(digits & PIECE_MASK, exponent)?;
        self.add_piece((digits >> PIECE_BITS) & PIECE_MASK, exponent + PIECE_BITS)?;
        self.add_piece(digits >> (2 * PIECE_BITS), exponent + 2 * PIECE_BITS)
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
        let exponents = (self.first..).map(|limb| LIMB_BITS * limb);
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
            digits = (digits << LIMB_BITS) + limb;
        }
        Exact {
            digits,
            exponent: LIMB_BITS * self.first,
        }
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

    /// The value of a sum of integers.
    pub fn to_integer(&self) -> BigInt {
        (&self.digits << self.exponent.max(0)) >> (-self.exponent).max(0)
    }

    /// The `f64` nearest to this divided by `divisor`.
    pub fn divided_by(&self, divisor: BigInt) -> f64 {
        let numerator = &self.digits << self.exponent.max(0);
        let denominator = divisor << (-self.exponent).max(0);
        FloatWidth::Double.nearest(&BigRational::new_raw(numerator, denominator))
    }
}
