//! A histogram that is made in one pass, and is the same for any order of the values.
//!
//! **Bins are as wide as a power of two and start at multiples of that width**, so a bin always
//! lies inside one bin of any coarser histogram. The width is the smallest that fits the values
//! into [`BINS`] bins. For example, the values 3 and 40 would span 20 bins of width 2, so the width
//! is 4 and they are in the bins numbered 0 and 10.

use serde::{Deserialize, Serialize};
use tamis_core::{
    Result,
    budget::Buffer,
    dispatch,
    simd::Level,
    types::{float_key, key_float},
    value::Cell,
};

use super::{
    state::{put, take},
    strips::{Numbers, STRIP_ROWS, Strip},
};

/// The most bins, which is about as many as one line of a summary can show.
const BINS: i64 = 16;

/// Shifting a bin's number by this much leaves only its sign, as any larger shift would.
const MAX_SHIFT: i32 = i64::BITS as i32 - 1;

/// With a width of two to one of these, the start of every bin is a float.
const EXACT_EXPONENTS: std::ops::Range<i32> = -1000..900;

/// The counts of the finite values of a column, in bins of equal width.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Histogram {
    /// Bins are 2^exponent wide. `None` while it is empty.
    exponent: Option<i32>,
    /// The number of the bin that holds the smallest value.
    first: i64,
    /// The number of the bin that holds the largest value.
    last: i64,
    /// A ring, so that no count moves when `first` does. See [`ring_position`].
    counts: [u64; BINS as usize],
}

#[inline(always)]
fn ring_position(bin: i64) -> usize {
    bin.rem_euclid(BINS) as usize
}

impl Histogram {
    /// Counts the values of a strip, which must have some.
    pub(super) fn add_strip(&mut self, strip: Strip<'_>) {
        match strip.numbers {
            Numbers::Floats(floats) => self.add_floats(floats),
            Numbers::Ints(ints) => {
                let floats = &mut [0.0; STRIP_ROWS][..ints.len()];
                dispatch!(Level::best(), |_| {
                    for (float, &int) in floats.iter_mut().zip(ints) {
                        *float = int as f64;
                    }
                });
                self.add_floats(floats);
            }
            Numbers::Elsewhere => {
                for index in 0..strip.rows.len() {
                    match strip.cell(index) {
                        Cell::Float(float) => self.add(float, 1),
                        Cell::Int(int) => self.add(int as f64, 1),
                        Cell::Missing | Cell::Bytes(_) => {}
                    }
                }
            }
        }
    }

    /// Widens the bins for the least and the greatest value, and then counts in vectors how many
    /// values lie below the start of each bin.
    fn add_floats(&mut self, floats: &[f64]) {
        let level = Level::best();
        let extremes = dispatch!(level, |_| {
            let keys = floats.iter().map(|&float| float_key(float));
            keys.fold([i64::MAX, i64::MIN], |[min, max], key| {
                [min.min(key), max.max(key)]
            })
        });
        let [least, greatest] = extremes.map(key_float);
        self.add(least, 0);
        self.add(greatest, 0);
        let is_finite = least.is_finite() && greatest.is_finite();
        let exponent = self.exponent.filter(|own| EXACT_EXPONENTS.contains(own));
        let Some(exponent) = exponent.filter(|_| is_finite) else {
            floats.iter().for_each(|&float| self.add(float, 1));
            return;
        };
        let width = 2f64.powi(exponent);
        let mut counted = 0;
        for bin in self.first..=self.last {
            let end = (bin + 1) as f64 * width;
            let below = match end {
                _ if end <= least => 0,
                _ if end > greatest => floats.len(),
                _ => dispatch!(level, |_| floats
                    .iter()
                    .filter(|&&float| float < end)
                    .count()),
            };
            self.counts[ring_position(bin)] += (below - counted) as u64;
            counted = below;
        }
    }

    /// Counts a value so many times, unless it is infinite or NaN.
    #[inline]
    fn add(&mut self, value: f64, count: u64) {
        if value.is_finite() {
            // A float is `mantissa × 2^exponent`, which is the start of a bin of that width.
            let (mantissa, exponent, sign) = num_traits::Float::integer_decode(value);
            self.add_bin(mantissa as i64 * i64::from(sign), exponent.into(), count);
        }
    }

    /// Adds the count of a bin that is 2^exponent wide, and widens the bins until it fits.
    #[inline]
    fn add_bin(&mut self, bin: i64, exponent: i32, count: u64) {
        if self.exponent.is_none() {
            self.exponent = Some(exponent);
            self.first = bin;
            self.last = bin;
        }
        loop {
            let finer_by = self.exponent.unwrap_or(exponent) - exponent;
            let own_bin = bin >> finer_by.clamp(0, MAX_SHIFT);
            if finer_by >= 0 && own_bin.max(self.last) - own_bin.min(self.first) < BINS {
                self.first = own_bin.min(self.first);
                self.last = own_bin.max(self.last);
                self.counts[ring_position(own_bin)] += count;
                return;
            }
            self.coarsen((-finer_by).max(1));
        }
    }

    /// Doubles the width of the bins this many times.
    #[cold]
    fn coarsen(&mut self, doublings: i32) {
        let shift = doublings.min(MAX_SHIFT);
        let mut counts = [0; BINS as usize];
        for (bin, count) in self.bins() {
            counts[ring_position(bin >> shift)] += count;
        }
        *self = Self {
            exponent: self.exponent.map(|exponent| exponent + doublings),
            first: self.first >> shift,
            last: self.last >> shift,
            counts,
        };
    }

    /// The number and the count of each bin, in order.
    fn bins(&self) -> impl Iterator<Item = (i64, u64)> {
        (self.first..=self.last)
            .filter(|_| self.exponent.is_some())
            .map(|bin| (bin, self.counts[ring_position(bin)]))
    }

    /// Adds the values that another histogram has counted.
    pub fn merge(&mut self, other: &Self) {
        let Some(exponent) = other.exponent else {
            return;
        };
        for (bin, count) in other.bins() {
            if count > 0 {
                self.add_bin(bin, exponent, count);
            }
        }
    }

    /// Appends its state.
    pub(super) fn export(&self, state: &mut Buffer<u8>) -> Result<()> {
        for (bin, count) in self.bins().filter(|&(_, count)| count > 0) {
            put(
                state,
                [bin, self.exponent.unwrap_or(0).into(), count as i64],
            )?;
        }
        Ok(())
    }

    /// Adds the values that a state has counted.
    pub(super) fn import(&mut self, mut state: &[u8]) {
        while let Some([bin, exponent, count]) = take::<[i64; 3]>(&mut state) {
            self.add_bin(bin, exponent as i32, count as u64);
        }
    }

    /// The counts, from the bin of the smallest value to that of the largest.
    pub fn counts(&self) -> Vec<u64> {
        self.bins().map(|(_, count)| count).collect()
    }
}
