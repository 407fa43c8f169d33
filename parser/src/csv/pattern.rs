//! Picks out the ends of some columns from the ends of all fields, without looking at any field.
//!
//! If every record has the same number of ends, the column of an end follows from how many ends
//! came before it. A pattern has one bit for each end to come, and [`Simd::deposit`] puts those
//! bits on the ends of a block. With three columns, of which the second is wanted:
//!
//! ```text
//! text      12,oslo,3⏎7,rio,25⏎
//! ends      ..1....1.1.1...1..1
//! pattern     0    1 0 0   1  0
//! picked    .......1.......1...
//! ```
//!
//! The result means nothing if a record has another number of ends, so the caller must check that.

use std::hint::select_unpredictable;

use tamis_core::{
    Result,
    budget::{Budget, Buffer},
    simd::Simd,
};

use super::structure::Separators;

/// The most blocks that [`Phases`] holds.
pub const STRIP_BLOCKS: usize = 64;

/// The ends of a whole number of records, and more than the 64 that one block may have.
fn cycle(period: usize) -> usize {
    65usize.next_multiple_of(period)
}

/// The phase after a block with so many ends. Each block waits for this, so its two sums are made side by
/// side, and the carry of one chooses between them.
#[inline(always)]
fn advanced(phase: u32, ends: u32, cycle: u32) -> u32 {
    let (wrapped, ends_cycle) = phase.overflowing_add(ends.wrapping_sub(cycle));
    select_unpredictable(ends_cycle, wrapped, phase + ends)
}

/// For each block of a strip, how many ends the chunk has before it, less whole cycles.
pub struct Phases {
    of_blocks: [u32; STRIP_BLOCKS],
    next: u32,
    cycle: u32,
}

impl Phases {
    /// For the start of a chunk whose records have `period` ends.
    pub fn new(period: usize) -> Self {
        Self {
            of_blocks: [0; STRIP_BLOCKS],
            next: 0,
            cycle: cycle(period) as u32,
        }
    }

    /// Goes on to the strip with these ends.
    #[inline(always)]
    pub fn advance(&mut self, ends: &[u64]) {
        // Counting has a loop of its own. In the next one, some processors would wait for each
        // count in turn.
        for (count, ends) in self.of_blocks.iter_mut().zip(ends) {
            *count = ends.count_ones();
        }
        let mut next = self.next;
        for slot in self.of_blocks.iter_mut().take(ends.len()) {
            let count = std::mem::replace(slot, next);
            next = advanced(next, count, self.cycle);
        }
        self.next = next;
    }

    /// The phase of a block of the strip. The place of its first end is the remainder of that by
    /// the period.
    pub fn of(&self, block: usize) -> usize {
        self.of_blocks[block] as usize
    }
}

/// A set of places in a record, repeated for record after record.
pub struct Pattern {
    /// Bit `i` of word `phase` says whether place `phase + i` is in the set.
    words: Buffer<u64>,
}

impl Pattern {
    /// An empty pattern, which must be [set](Self::set) before it is used.
    pub fn new(budget: &Budget) -> Self {
        Self {
            words: Buffer::new(budget),
        }
    }

    /// Makes it the set of the places that `contains` accepts, in records of `period` ends.
    pub fn set(&mut self, period: usize, contains: impl Fn(usize) -> bool) -> Result<()> {
        self.words.resize(cycle(period), 0)?;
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

    /// Writes to `picked` those of a strip's `ends` that are in the set.
    #[inline(always)]
    pub fn pick<S: Simd>(&self, simd: S, phases: &Phases, ends: &[u64], picked: &mut [u64]) {
        let words = &self.words[..];
        for ((picked, &ends), &phase) in picked.iter_mut().zip(ends).zip(&phases.of_blocks) {
            *picked = simd.deposit(words[phase as usize], ends);
        }
    }
}

/// The ends that `listed` picks from each word of a chunk. It sets `is_irregular` unless the ends
/// that `line_ends` picks are just the LFs, which proves that every record has the patterns' period.
#[inline(always)]
pub fn picked_ends<'a, S: Simd>(
    simd: S,
    [listed, line_ends]: [&'a Pattern; 2],
    separators: &'a Separators,
    is_irregular: &'a mut bool,
) -> impl Iterator<Item = u64> {
    let listed = &listed.words[..];
    let line_ends = &line_ends.words[..listed.len()];
    let mut phase = 0;
    separators.ends.iter().zip(&separators.feeds[..]).map(
        #[inline(always)]
        move |(&ends, &feeds)| {
            let picked = simd.deposit(listed[phase as usize], ends);
            if simd.deposit(line_ends[phase as usize], ends) != feeds {
                *is_irregular = true;
            }
            phase = advanced(phase, ends.count_ones(), listed.len() as u32);
            picked
        },
    )
}
