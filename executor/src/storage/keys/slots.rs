//! The slots of a hash table with linear probing, each of which holds the number of an entry.
//!
//! A slot has the high half of a hash and then that number. The top bits of a hash choose its slot,
//! so the table can grow without hashing a key again.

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

/// While there are fewer slots than this, they are doubled whenever two keys want the same one. So
/// a few keys are found directly, each in its first slot. Beyond that there are two slots a key.
const MAX_SPARSE_SLOTS: usize = 1 << 14;

/// Those slots take no more than one part in this many of a table's limit.
const SPARSE_SHARE: usize = 32;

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

    /// The entry in the first slot of a hash, if its hash is alike.
    #[inline(always)]
    pub fn first_entry(&self, hash: u64) -> u32 {
        let slot = self.slots[self.first_slot(hash)];
        let is_alike = (slot ^ hash) >> u32::BITS == 0;
        if is_alike { slot as u32 } else { NO_ENTRY }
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
        let is_displaced = vacant != self.first_slot(hash);
        self.slots[vacant] = hash >> u32::BITS << u32::BITS | u64::from(entry);
        self.entries += 1;
        if 2 * self.entries > self.slots.len() {
            self.double()?;
        }
        while is_displaced && self.slots.len() < self.max_sparse_slots && self.has_displaced_entry()
        {
            self.double()?;
        }
        Ok(())
    }

    /// Whether any entry is not in its first slot.
    #[cold]
    fn has_displaced_entry(&self) -> bool {
        let mut slots = self.slots.iter().enumerate();
        slots.any(|(at, &slot)| slot != EMPTY && self.first_slot(slot) != at)
    }

    #[cold]
    fn double(&mut self) -> Result<()> {
        let count = 2 * self
            .slots
            .len()
            .max(self.expected_entries.next_power_of_two());
        let doubled = Buffer::filled(self.slots.budget(), count, EMPTY)?;
        let old_slots = std::mem::replace(&mut self.slots, doubled);
        for &slot in old_slots.iter().filter(|&&slot| slot != EMPTY) {
            let mut at = self.first_slot(slot);
            while self.slots[at] != EMPTY {
                at = (at + 1) & (self.slots.len() - 1);
            }
            self.slots[at] = slot;
        }
        Ok(())
    }
}
