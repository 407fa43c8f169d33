//! Sums without rounding, which are therefore the same in any order.

use num_bigint::BigInt;
use num_traits::Zero;
use serde::{Deserialize, Serialize};
use tamis_core::{
    Result,
    budget::{Budget, Buffer},
};

/// A running sum. Bin `i` counts in steps of 2^(32 × (first + i)), and only the bins that were
/// needed exist.
///
/// A term is at most 86 bits, so a bin takes 2^41 of them.
struct Bins {
    first: i32,
    bins: Buffer<i128>,
}

impl Bins {
    fn new(budget: &Budget) -> Self {
        Self {
            first: 0,
            bins: Buffer::new(budget),
        }
    }

    /// Adds `digits × 2^exponent`, where `digits` shifted by `exponent % 32` has at most 86 bits.
    #[inline(always)]
    fn add(&mut self, digits: i128, exponent: i32) -> Result<()> {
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
    fn add_wide(&mut self, digits: u128, exponent: i32) -> Result<()> {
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
        self.bins
            .resize((old + below).max((bin - self.first) as usize + 1), 0)?;
        self.bins.rotate_right(below);
        self.bins[(bin - self.first) as usize] = term;
        Ok(())
    }

    /// The sum so far, after which it starts again.
    fn take(&mut self) -> Exact {
        let digits = self
            .bins
            .iter()
            .rev()
            .fold(BigInt::zero(), |sum, &bin| (sum << 32) + bin);
        self.bins.clear();
        Exact {
            digits,
            exponent: 32 * self.first,
        }
    }
}

/// The sum of some numbers, and the sum of their squares.
pub struct Moments {
    sum: Bins,
    squares: Bins,
    /// Floats with one exponent are first added as whole numbers. Each exponent has its place by
    /// its lowest bits.
    pending: [Pending; 8],
}

#[derive(Clone, Copy, Default)]
struct Pending {
    exponent: i16,
    sum: i128,
    squares: u128,
}

impl Moments {
    pub fn new(budget: &Budget) -> Self {
        Self {
            sum: Bins::new(budget),
            squares: Bins::new(budget),
            pending: Default::default(),
        }
    }

    #[inline(always)]
    pub fn add_int(&mut self, int: i128) -> Result<()> {
        let (high, low) = (
            int.unsigned_abs() >> 64,
            u128::from(int.unsigned_abs() as u64),
        );
        self.sum.add(int.signum() * low as i128, 0)?;
        self.squares.add_wide(low * low, 0)?;
        if high != 0 {
            self.sum.add(int.signum() * high as i128, 64)?;
            self.squares.add_wide(2 * high * low, 64)?;
            self.squares.add_wide(high * high, 128)?;
        }
        Ok(())
    }

    #[inline(always)]
    pub fn add_finite(&mut self, float: f64) -> Result<()> {
        let (digits, exponent, sign) = num_traits::Float::integer_decode(float);
        let place = exponent as usize % self.pending.len();
        // A square has at most 106 bits.
        if self.pending[place].exponent != exponent || self.pending[place].squares >> 127 != 0 {
            self.settle(place)?;
            self.pending[place].exponent = exponent;
        }
        self.pending[place].sum += i128::from(digits as i64 * i64::from(sign));
        self.pending[place].squares += u128::from(digits) * u128::from(digits);
        Ok(())
    }

    /// Moves what is pending into the bins, 53 bits at a time.
    #[inline(never)]
    fn settle(&mut self, place: usize) -> Result<()> {
        const LOW: i128 = (1 << 53) - 1;
        let Pending {
            exponent,
            sum,
            squares,
        } = std::mem::take(&mut self.pending[place]);
        let exponent = i32::from(exponent);
        self.sum.add(sum & LOW, exponent)?;
        self.sum.add(sum >> 53, exponent + 53)?;
        (0..3).try_for_each(|part| {
            self.squares.add(
                (squares >> (53 * part)) as i128 & LOW,
                2 * exponent + 53 * part,
            )
        })
    }

    /// Both sums so far, after which it starts again.
    pub fn take(&mut self) -> Result<[Exact; 2]> {
        for place in 0..self.pending.len() {
            if self.pending[place].squares != 0 {
                self.settle(place)?;
            }
        }
        Ok([self.sum.take(), self.squares.take()])
    }
}

/// `digits × 2^exponent`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Exact {
    #[serde(with = "crate::plan::serde_with::as_text")]
    pub digits: BigInt,
    pub exponent: i32,
}

impl Exact {
    pub fn plus(&self, other: &Self) -> Self {
        let exponent = self.exponent.min(other.exponent);
        Self {
            digits: (&self.digits << (self.exponent - exponent))
                + (&other.digits << (other.exponent - exponent)),
            exponent,
        }
    }

    /// The `Float64` nearest to this divided by `divisor`.
    pub fn over(&self, divisor: BigInt) -> f64 {
        let (top, bottom) = (
            &self.digits << self.exponent.max(0),
            divisor << (-self.exponent).max(0),
        );
        tamis_units::exact::FloatWidth::Double
            .nearest(&num_rational::BigRational::new_raw(top, bottom))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn more_squares_than_128_bits_hold_are_summed_exactly() {
        let (mut moments, count, digits) = (
            Moments::new(&Budget::unlimited()),
            5 << 20,
            (1i64 << 53) - 1,
        );
        (0..count).for_each(|_| moments.add_finite(-digits as f64).unwrap());
        let wanted = [
            BigInt::from(-digits) * count,
            BigInt::from(digits).pow(2) * count,
        ];
        assert_eq!(
            moments
                .take()
                .unwrap()
                .map(|exact| exact.plus(&Exact::default()).digits),
            wanted
        );
    }
}
