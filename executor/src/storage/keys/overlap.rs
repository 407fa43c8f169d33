//! Finds the keys that several tables have, so that only those need to be merged.
//!
//! Each key sets four bits in one word of a Bloom filter. If they were all set before, it sets them in a
//! second filter too. **Every key that two tables have is then in that one**, and few others are.
//!
//! Each thread fills its own part of the filters, since a word that threads share would go from cache to
//! cache.

use tamis_core::{
    Result,
    budget::{Budget, Buffer},
    simd::prefetch,
};

use super::code::IndexList;
use crate::runtime::parallel;

/// With so many keys for each word, about one in 200 is taken to be shared when it is not.
const KEYS_PER_WORD: usize = 4;

/// A part picks its own among so many keys at a time.
const STEP_KEYS: usize = 256;

/// The word of a key is asked for so many keys before its turn.
const PREFETCH_KEYS: usize = 32;

/// Each part goes through all the hashes, so more would gain little.
const MAX_PARTS: usize = 8;

/// The second filter.
pub struct Overlap {
    words: Buffer<u64>,
}

impl Overlap {
    /// The filter of some tables, each of which is given as its [hashes](super::KeyTable::hashes).
    pub fn new(tables: &[Buffer<u64>], threads: usize, budget: &Budget) -> Result<Self> {
        let keys: usize = tables.iter().map(|hashes| hashes.len()).sum();
        let count = keys.div_ceil(KEYS_PER_WORD).max(1);
        let mut words = Buffer::filled(budget, count, 0)?;
        let part_words = count.div_ceil(threads.min(MAX_PARTS));
        let parts = (0..).step_by(part_words).zip(words.chunks_mut(part_words));
        parallel::for_each(parts.collect(), threads, &|(first, seen_again)| {
            let mut seen = Buffer::filled(budget, seen_again.len(), 0u64)?;
            let word_in_part = |hash: u64| word_of(hash, count).wrapping_sub(first);
            let mut indexes = [0; STEP_KEYS];
            for step in tables.iter().flat_map(|hashes| hashes.chunks(STEP_KEYS)) {
                let mut own = IndexList {
                    indexes: &mut indexes,
                    len: 0,
                };
                for (index, &hash) in step.iter().enumerate() {
                    own.push_if(index, word_in_part(hash) < seen.len());
                }
                for &index in &own.indexes[..own.len] {
                    let hash = step[index as usize];
                    let word = word_in_part(hash);
                    let bits = bits_of(hash);
                    if seen[word] & bits == bits {
                        seen_again[word] |= bits;
                    }
                    seen[word] |= bits;
                }
            }
            Ok(())
        })?;
        Ok(Self { words })
    }

    /// The groups of a table that no other has, and the rest.
    pub fn split(&self, hashes: &[u64]) -> Result<[Buffer<u32>; 2]> {
        let budget = self.words.budget();
        let words = &self.words[..];
        let mut own = Buffer::with_capacity(budget, hashes.len())?;
        let mut shared = Buffer::new(budget);
        for (group, &hash) in hashes.iter().enumerate() {
            if let Some(&later) = hashes.get(group + PREFETCH_KEYS) {
                prefetch(words, word_of(later, words.len()));
            }
            let bits = bits_of(hash);
            if words[word_of(hash, words.len())] & bits == bits {
                shared.push(group as u32)?;
            } else {
                own.push(group as u32)?;
            }
        }
        Ok([own, shared])
    }
}

/// Scales a hash to the number of words.
#[inline(always)]
fn word_of(hash: u64, count: usize) -> usize {
    ((u128::from(hash) * count as u128) >> u64::BITS) as usize
}

#[inline(always)]
fn bits_of(hash: u64) -> u64 {
    let bits = [0, 6, 12, 18].map(|shift| 1 << (hash >> shift & 63));
    bits.into_iter().fold(0, |all, bit| all | bit)
}
