//! A histogram made in one pass, and the same in any order.
//!
//! Its bins are as wide as a power of two and start at multiples of that, so two of them always
//! merge into one of a coarser histogram. The width is the least that fits the values into [`BINS`]
//! bins.

use serde::{Deserialize, Serialize};

const BINS: i64 = 16;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Histogram {
    /// Bins are 2^exponent wide. `None` while it is empty.
    exponent: Option<i32>,
    first: i64,
    last: i64,
    /// Bin `i` is at `i mod 16`.
    counts: [u64; BINS as usize],
}

impl Histogram {
    /// Values that are not finite are left out.
    #[inline]
    pub fn add(&mut self, value: f64) {
        if value.is_finite() {
            let (digits, exponent, sign) = num_traits::Float::integer_decode(value);
            self.add_bin(digits as i64 * i64::from(sign), exponent.into(), 1);
        }
    }

    #[inline]
    fn add_bin(&mut self, bin: i64, exponent: i32, count: u64) {
        if self.exponent.is_none() {
            (self.exponent, self.first, self.last) = (Some(exponent), bin, bin);
        }
        loop {
            let finer_by = self.exponent.unwrap_or(exponent) - exponent;
            let own = bin >> finer_by.clamp(0, 63);
            if finer_by >= 0 && own.max(self.last) - own.min(self.first) < BINS {
                (self.first, self.last) = (own.min(self.first), own.max(self.last));
                self.counts[own.rem_euclid(BINS) as usize] += count;
                return;
            }
            self.coarsen((-finer_by).max(1));
        }
    }

    #[cold]
    fn coarsen(&mut self, by: i32) {
        let (mut counts, shift) = ([0; BINS as usize], by.min(63));
        self.bins()
            .for_each(|(bin, count)| counts[(bin >> shift).rem_euclid(BINS) as usize] += count);
        *self = Self {
            exponent: self.exponent.map(|own| own + by),
            first: self.first >> shift,
            last: self.last >> shift,
            counts,
        };
    }

    fn bins(&self) -> impl Iterator<Item = (i64, u64)> {
        (self.first..=self.last)
            .filter(|_| self.exponent.is_some())
            .map(|bin| (bin, self.counts[bin.rem_euclid(BINS) as usize]))
    }

    pub fn merge(&mut self, other: &Self) {
        other
            .bins()
            .filter(|(_, count)| *count > 0)
            .for_each(|(bin, count)| self.add_bin(bin, other.exponent.unwrap_or(0), count));
    }

    /// The counts, from the bin of the least value to that of the greatest.
    pub fn counts(&self) -> Vec<u64> {
        self.bins().map(|(_, count)| count).collect()
    }
}
