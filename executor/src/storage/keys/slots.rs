//! The slots of a hash table with linear probing, each of which holds the number of an entry.
//!
//! A slot has the high half of a hash and then that number. The top bits of a hash choose its slot,
//! so the table can grow without hashing a key again.

use std::{hint::select_unpredictable, mem};

use tamis_core::{
    Result,
    budget::{Budget, Buffer},
    simd::prefetch,
};

/// The number that stands for no entry.
pub const NO_ENTRY: u32 = u32::MAX;

/// Its low half is [`NO_ENTRY`].
const EMPTY: u64 = u64::MAX;
const INITIAL_SLOTS: usize = 16;

/// Up to this many slots stay in the cache, and there are so many for each key that nearly every key is
/// in one of its first two. Beyond that there are two slots a key.
const MAX_SPARSE_SLOTS: usize = 1 << 15;
const SPARSE_SLOTS_PER_KEY: usize = 8;

/// Those slots take no more than one part in this many of a table's limit.
const SPARSE_SHARE: usize = 16;

/// The slots.
pub struct Slots {
    /// Their number is a power of two.
    slots: Buffer<u64>,
    entries: usize,
    max_sparse_slots: usize,
    /// When they grow, they make room for this many entries at once.
    pub expected_entries: usize,
}

/// What a search has found.
pub enum Found {
    /// The entry with this number.
    Entry(u32),
    /// Only this empty slot, where the key would go.
    Vacant(usize),
}

impl Slots {
    /// The slots of an empty table that is meant to stay within `max_bytes`.
    pub fn new(max_bytes: usize, budget: &Budget) -> Result<Self> {
        Ok(Self {
            slots: Buffer::filled(budget, INITIAL_SLOTS, EMPTY)?,
            entries: 0,
            expected_entries: 0,
            max_sparse_slots: MAX_SPARSE_SLOTS.min(max_bytes / SPARSE_SHARE / size_of::<u64>()),
        })
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&*self.slots)
    }

    /// The bytes that they may grow by, if so many entries are added.
    pub fn growth_bytes(&self, entries: usize) -> usize {
        if 2 * (self.entries + entries) > self.slots.len() {
            self.bytes()
        } else {
            0
        }
    }

    /// Frees them. Nothing can be looked up afterwards.
    pub fn close(&mut self) {
        self.slots.recycle(0);
    }

    /// Whether they are too many for the cache.
    pub fn are_many(&self) -> bool {
        self.slots.len() > MAX_SPARSE_SLOTS
    }

    #[inline(always)]
    fn first_slot(&self, hash: u64) -> usize {
        (hash >> (u64::BITS - self.slots.len().trailing_zeros())) as usize
    }

    /// Asks the cache for the first slot of a hash.
    #[inline(always)]
    pub fn prefetch(&self, hash: u64) {
        prefetch(&self.slots, self.first_slot(hash));
    }

    /// Gives the entry in one of the first two slots of a hash, if its hash is alike. Which it is cannot
    /// be predicted, so that takes no branch.
    #[inline(always)]
    pub fn likely_entries(&self) -> impl Fn(u64) -> u32 {
        let last = self.slots.len() - 1;
        let slots = &self.slots[..=last];
        let shift = last.leading_zeros() + u64::BITS - usize::BITS;
        move |hash| {
            let at = (hash >> shift) as usize;
            let entry_or = |slot: u64, other: u32| {
                select_unpredictable((slot ^ hash) >> u32::BITS == 0, slot as u32, other)
            };
            entry_or(slots[at & last], entry_or(slots[(at + 1) & last], NO_ENTRY))
        }
    }

    /// Goes through the slots of a hash until `is_match` accepts an entry, or one is empty.
    #[inline(always)]
    pub fn find(&self, hash: u64, is_match: impl Fn(usize) -> bool) -> Found {
        let mut at = self.first_slot(hash);
        while self.slots[at] != EMPTY {
            let entry = self.slots[at] as u32;
            if (self.slots[at] ^ hash) >> u32::BITS == 0 && is_match(entry as usize) {
                return Found::Entry(entry);
            }
            at = (at + 1) & (self.slots.len() - 1);
        }
        Found::Vacant(at)
    }

    /// Puts an entry in the slot that a search has just found vacant.
    #[inline(always)]
    pub fn insert(&mut self, vacant: usize, hash: u64, entry: u32) -> Result<()> {
        self.slots[vacant] = hash >> u32::BITS << u32::BITS | u64::from(entry);
        self.entries += 1;
        let is_sparse = self.slots.len() < self.max_sparse_slots;
        let slots_per_key = if is_sparse { SPARSE_SLOTS_PER_KEY } else { 2 };
        if slots_per_key * self.entries > self.slots.len() {
            self.double()?;
        }
        Ok(())
    }

    #[cold]
    fn double(&mut self) -> Result<()> {
        let count = 2 * self
            .slots
            .len()
            .max(self.expected_entries.next_power_of_two());
        let doubled = Buffer::filled(self.slots.budget(), count, EMPTY)?;
        let mut old_slots = mem::replace(&mut self.slots, doubled);
        // Every slot is moved down, and is overwritten by the next if it is empty.
        let mut filled = 0;
        for at in 0..old_slots.len() {
            let slot = old_slots[at];
            old_slots[filled] = slot;
            filled += usize::from(slot != EMPTY);
        }
        for &slot in &old_slots[..filled] {
            let mut at = self.first_slot(slot);
            while self.slots[at] != EMPTY {
                at = (at + 1) & (self.slots.len() - 1);
            }
            self.slots[at] = slot;
        }
        Ok(())
    }
}
