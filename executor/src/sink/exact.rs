//! Sums without rounding, which are therefore the same in any order.

use num_bigint::BigInt;
use num_traits::Zero;
use serde::{Deserialize, Serialize};
use tamis_vm::{
    Result,
    budget::{Budget, Buffer},
};

/// A running sum. Bin `i` counts in steps of 2^(32 × (first + i)), and only the bins that were needed exist.
///
/// A term is at most 86 bits, so a bin takes 2^41 of them.
pub struct Bins {
    first: i32,
    bins: Buffer<i128>,
}

impl Bins {
    pub fn new(budget: &Budget) -> Self {
        Self { first: 0, bins: Buffer::new(budget) }
    }

    /// Adds `digits × 2^exponent`, where `digits` shifted by `exponent % 32` has at most 86 bits.
    #[inline(always)]
    pub fn add(&mut self, digits: i128, exponent: i32) -> Result<()> {
        let (bin, term) = (exponent >> 5, digits << (exponent & 31));
        match self.bins.get_mut((bin - self.first) as usize) {
            Some(sum) => *sum += term,
            None if term == 0 => {}
            None => self.widen(bin, term)?,
        }
        Ok(())
    }

    /// Adds a number of any size at a multiple of 32 bits.
    #[inline(always)]
    pub fn add_wide(&mut self, digits: u128, exponent: i32) -> Result<()> {
        self.add((digits as u64).into(), exponent)?;
        self.add((digits >> 64) as i128, exponent + 64)
    }

    #[cold]
    fn widen(&mut self, bin: i32, term: i128) -> Result<()> {
        if self.bins.is_empty() {
            self.first = bin;
        }
        let (old, below) = (self.bins.len(), (self.first - bin).max(0) as usize);
        self.first -= below as i32;
        self.bins.resize((old + below).max((bin - self.first) as usize + 1), 0)?;
        self.bins.rotate_right(below);
        self.bins[(bin - self.first) as usize] = term;
        Ok(())
    }

    /// The sum so far, after which it starts again.
    pub fn take(&mut self) -> Exact {
        let digits = self.bins.iter().rev().fold(BigInt::zero(), |sum, &bin| (sum << 32) + bin);
        self.bins.clear();
        Exact { digits, exponent: 32 * self.first }
    }
}

/// `digits × 2^exponent`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Exact {
    #[serde(with = "crate::recipe::as_text")]
    pub digits: BigInt,
    pub exponent: i32,
}

impl Exact {
    pub fn plus(&self, other: &Self) -> Self {
        let exponent = self.exponent.min(other.exponent);
        Self {
            digits: (&self.digits << (self.exponent - exponent)) + (&other.digits << (other.exponent - exponent)),
            exponent,
        }
    }

    /// The `Float64` nearest to this divided by `divisor`.
    pub fn over(&self, divisor: BigInt) -> f64 {
        let (top, bottom) = (&self.digits << self.exponent.max(0), divisor << (-self.exponent).max(0));
        tamis_units::exact::FloatWidth::Double.nearest(&num_rational::BigRational::new_raw(top, bottom))
    }
}
