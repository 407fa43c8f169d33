//! Picks out the ends of some columns from the ends of all fields, without looking at any field.
//!
//! If every record has the same number of ends, the column of an end follows from how many ends came before it. A
//! pattern has one bit for each end to come, and [`Simd::deposit`] puts those bits on the ends of a block. With three
//! columns, of which the second is wanted:
//!
//! ```text
//! text      12,oslo,3⏎7,rio,25⏎
//! ends      ..1....1.1.1...1..1
//! pattern     0    1 0 0   1  0
//! picked    .......1.......1...
//! ```
//!
//! The result means nothing if a record has another number of ends, so the caller must check that.

use tamis_vm::{
    Result,
    budget::{Budget, Buffer},
    simd::Simd,
};

/// A set of places in a record, repeated for record after record.
pub struct Pattern {
    /// Bit `i` of word `phase` says whether place `phase + i` is in the set. There are at least 64 words, for a whole
    /// number of records, so that the ends of one block never take the phase round twice.
    words: Buffer<u64>,
}

impl Pattern {
    pub fn new(budget: &Budget) -> Self {
        Self { words: Buffer::new(budget) }
    }

    /// Makes it the set of the places that `contains` accepts, in records of `period` ends.
    pub fn set(&mut self, period: usize, contains: impl Fn(usize) -> bool) -> Result<()> {
        let phases = 64usize.next_multiple_of(period);
        self.words.resize(phases, 0)?;
        let mut word = 0;
        for place in (0..64).rev() {
            word = word << 1 | u64::from(contains(place % period));
        }
        for (phase, slot) in self.words.iter_mut().enumerate().rev() {
            word = word << 1 | u64::from(contains(phase % period));
            *slot = word;
        }
        Ok(())
    }

    /// Writes to `picked` those of `ends` that are in the set. `ends_before` is how many the chunk has before these.
    #[inline(always)]
    pub fn pick<S: Simd>(&self, simd: S, ends_before: usize, ends: &[u64], picked: &mut [u64]) {
        let words = &self.words[..];
        let mut phase = ends_before % words.len();
        for (picked, &ends) in picked.iter_mut().zip(ends) {
            *picked = simd.deposit(words[phase], ends);
            phase += ends.count_ones() as usize;
            // Where the subtraction wraps, it gives the larger number.
            phase = phase.min(phase.wrapping_sub(words.len()));
        }
    }
}
