//! Finds the keys that several tables have, so that only those need to be merged.
//!
//! Each key sets four bits in one word of a Bloom filter. If they were all set before, it sets them in a
//! second filter too. **Every key that two tables have is then in that one**, and few others are.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use foldhash::quality::RandomState;
use tamis_core::{
    Result,
    budget::{Budget, Buffer},
    simd::prefetch,
    types::{FloatOrder, PhysicalType},
};

use super::{code::hash_cell, table::KeyTable};

/// With so many keys for each word, about one in 200 is taken to be shared when it is not.
const KEYS_PER_WORD: usize = 4;

/// The word of a key is asked for so many keys before its turn.
const PREFETCH_KEYS: usize = 16;

/// The two filters. Several threads may add to them at once.
pub struct Overlap<'a> {
    /// The type of each value of a key.
    types: &'a [PhysicalType],
    hasher: RandomState,
    seen: Buffer<AtomicU64>,
    seen_again: Buffer<AtomicU64>,
}

impl<'a> Overlap<'a> {
    /// Empty filters, for tables with so many keys in all.
    pub fn new(types: &'a [PhysicalType], keys: usize, budget: &Budget) -> Result<Self> {
        let words = keys.div_ceil(KEYS_PER_WORD).max(1);
        let filter = || Buffer::collect(budget, (0..words).map(|_| Ok(AtomicU64::new(0))));
        Ok(Self {
            types,
            hasher: RandomState::default(),
            seen: filter()?,
            seen_again: filter()?,
        })
    }

    /// The word and the bits of a hash.
    #[inline(always)]
    fn place(&self, hash: u64) -> (usize, u64) {
        let word = (u128::from(hash) * self.seen.len() as u128) >> u64::BITS;
        let bits = [0, 6, 12, 18].map(|shift| 1 << (hash >> shift & 63));
        (
            word as usize,
            bits.into_iter().fold(0, |all, bit| all | bit),
        )
    }

    /// Adds the keys of a table, and gives the hash of each.
    pub fn add(&self, table: &KeyTable) -> Result<Buffer<u64>> {
        let mut hashes = Buffer::filled(self.seen.budget(), table.count(), 0)?;
        for (part, &physical_type) in self.types.iter().enumerate() {
            for (group, hash) in hashes.iter_mut().enumerate() {
                // A table gives the same value for all that are one key to it.
                let value = table.value(group, part, physical_type);
                *hash = hash_cell(*hash, value, FloatOrder::Total, &self.hasher);
            }
        }
        for (group, &hash) in hashes.iter().enumerate() {
            if let Some(&later) = hashes.get(group + PREFETCH_KEYS) {
                prefetch(&self.seen, self.place(later).0);
            }
            let (word, bits) = self.place(hash);
            if self.seen[word].fetch_or(bits, Relaxed) & bits == bits {
                self.seen_again[word].fetch_or(bits, Relaxed);
            }
        }
        Ok(hashes)
    }

    /// Whether another table may have the key with this hash. All must have been added.
    #[inline]
    pub fn may_be_shared(&self, hash: u64) -> bool {
        let (word, bits) = self.place(hash);
        self.seen_again[word].load(Relaxed) & bits == bits
    }
}
