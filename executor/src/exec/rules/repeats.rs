//! Finds the rows whose key an earlier row has, among more keys than fit in memory.
//!
//! Keys are dealt to partitions by their hash, and a partition spills when its buffer is full. Each
//! partition is then searched alone, with a hash table that is small enough for the cache.
//!
//! **Keys must be added in the order of the source**, so that the first to be met is the first.

use std::{collections::BTreeMap, hash::BuildHasher};

use foldhash::quality::RandomState;
use serde::{Deserialize, Serialize};
use tamis_core::{
    Result, bits,
    budget::{Budget, Buffer},
};

use super::keys::split_key;
use crate::{
    runtime::{context::Context, memory::Share},
    storage::Spill,
};

/// With this many, a partition of some tens of millions of keys fits in the cache.
const MAX_PARTITIONS: usize = 256;

/// A smaller write to the disk is not worth its call.
const MIN_BUFFER_BYTES: usize = 4096;

/// The slots of an empty table.
const MIN_SLOTS: usize = 64;

/// The rows that repeat a key. A row's number counts the well-typed rows before it.
pub struct Repeats {
    /// A bit for each row, up to the last that is set.
    rows: Buffer<u64>,
    /// For the earliest of those rows, the first row with the same key.
    pub firsts: BTreeMap<u64, u64>,
    /// The rows whose key a row of another part repeats, and whose place that part needs.
    sought: Vec<u64>,
    max_firsts: usize,
}

/// The rows of one part of a scan that repeat a key of any part.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct PartRepeats {
    /// Those rows, in any order.
    pub rows: Vec<u64>,
    /// For some of them, a name for the first row with the same key. It is no number of a row here.
    pub firsts: Vec<(u64, u64)>,
    /// The rows of this part that have such a name.
    pub sought: Vec<u64>,
}

impl Repeats {
    /// Those that were found by comparing the keys of all parts.
    pub fn of_part(part: &PartRepeats, budget: &Budget) -> Result<Self> {
        let len = part.rows.iter().max().map_or(0, |&last| last as usize + 1);
        let mut rows = Buffer::filled(budget, bits::words_for(len), 0)?;
        for &row in &part.rows {
            bits::set(&mut rows, row as usize, true);
        }
        Ok(Self {
            rows,
            firsts: part.firsts.iter().copied().collect(),
            sought: part.sought.clone(),
            max_firsts: 0,
        })
    }

    /// Whether no row repeats a key, or is repeated.
    pub fn is_empty(&self) -> bool {
        self.rows.is_empty() && self.sought.is_empty()
    }

    /// The rows whose place in the file a report needs.
    pub fn rows_to_locate(&self) -> impl Iterator<Item = u64> {
        self.firsts.values().chain(&self.sought).copied()
    }

    /// The rows that repeat a key, in order.
    pub fn rows(&self) -> impl Iterator<Item = usize> {
        bits::rows(&self.rows)
    }

    /// Whether a row repeats a key.
    pub fn contains(&self, row: u64) -> bool {
        let word = self.rows.get((row / 64) as usize);
        word.is_some_and(|word| word >> (row % 64) & 1 == 1)
    }

    fn insert(&mut self, row: u64, first: u64) -> Result<()> {
        let words = bits::words_for(row as usize + 1);
        if self.rows.len() < words {
            self.rows.resize(words, 0)?;
        }
        bits::set(&mut self.rows, row as usize, true);
        let last = self.firsts.last_key_value();
        if self.firsts.len() < self.max_firsts || last.is_some_and(|(&last, _)| row < last) {
            self.firsts.insert(row, first);
            if self.firsts.len() > self.max_firsts {
                self.firsts.pop_last();
            }
        }
        Ok(())
    }
}

/// Some entries, in order. An entry is a row's number, and then its key with its length.
struct Partition {
    /// The offset and the length of each part that was spilled.
    spilled: Buffer<(u64, usize)>,
    /// The entries after those.
    buffer: Buffer<u8>,
}

/// Collects the keys of a source.
pub struct RepeatFinder<'a> {
    context: &'a Context,
    hasher: RandomState,
    partitions: Vec<Partition>,
    buffer_bytes: usize,
    spill: Option<Spill>,
    rows: u64,
}

impl<'a> RepeatFinder<'a> {
    /// A finder without keys.
    pub fn new(context: &'a Context) -> Self {
        // A growing buffer may be charged for twice its length.
        let bytes = Share::UNIQUE_KEYS.of(&context.budget) / 2;
        let count = 1 << (bytes / MIN_BUFFER_BYTES).clamp(1, MAX_PARTITIONS).ilog2();
        let new_partition = |_| Partition {
            spilled: Buffer::new(&context.budget),
            buffer: Buffer::new(&context.budget),
        };
        Self {
            context,
            hasher: RandomState::default(),
            partitions: (0..count).map(new_partition).collect(),
            buffer_bytes: bytes / count,
            spill: None,
            rows: 0,
        }
    }

    /// Adds the keys of the next rows, as a [`KeySink`](super::keys::KeySink) emits them.
    pub fn add(&mut self, mut keys: &[u8]) -> Result<()> {
        let mask = self.partitions.len() - 1;
        while let Some((key, rest)) = split_key(keys) {
            if !key.is_empty() {
                // A table uses the low bits of the hash.
                let top_byte = self.hasher.hash_one(key) >> 56;
                let partition = &mut self.partitions[top_byte as usize & mask];
                partition.buffer.extend(&self.rows.to_le_bytes())?;
                partition.buffer.extend(&keys[..keys.len() - rest.len()])?;
                if partition.buffer.len() >= self.buffer_bytes {
                    let spill = match &mut self.spill {
                        Some(spill) => spill,
                        empty => empty.insert(Spill::new(self.context)?),
                    };
                    let offset = spill.append(&partition.buffer, self.context)?;
                    partition.spilled.push((offset, partition.buffer.len()))?;
                    partition.buffer.recycle(4 * self.buffer_bytes);
                    partition.buffer.clear();
                }
            }
            self.rows += 1;
            keys = rest;
        }
        Ok(())
    }

    /// The rows that repeat a key, with the first row for the earliest `max_firsts` of them.
    pub fn finish(self, max_firsts: usize) -> Result<Repeats> {
        let budget = &self.context.budget;
        let mut repeats = Repeats {
            rows: Buffer::new(budget),
            firsts: BTreeMap::new(),
            sought: Vec::new(),
            max_firsts,
        };
        let mut table = Table {
            slots: Buffer::new(budget),
            entries: Buffer::new(budget),
            len: 0,
        };
        // A partition with too many keys is searched in several rounds, each for a share of them.
        let mut rounds = 1;
        for partition in &self.partitions {
            let mut round = 0;
            while round < rounds {
                if self.search(partition, [round, rounds], &mut table, &mut repeats)? {
                    round += 1;
                } else {
                    rounds *= 2;
                    round = 0;
                }
            }
        }
        Ok(repeats)
    }

    /// Searches one share of a partition. Returns false if its keys do not fit in the table.
    fn search(
        &self,
        partition: &Partition,
        [round, rounds]: [u64; 2],
        table: &mut Table,
        repeats: &mut Repeats,
    ) -> Result<bool> {
        let max_bytes = Share::UNIQUE_KEYS.of(&self.context.budget) / 2;
        table.clear()?;
        let mut search_part = |mut entries: &[u8]| -> Result<bool> {
            self.context.check()?;
            while let Some((row, key, rest)) = split_entry(entries) {
                let hash = self.hasher.hash_one(key);
                if (hash >> 32) & (rounds - 1) == round {
                    let entry = &entries[..entries.len() - rest.len()];
                    match table.find_or_insert(hash as u32, key, entry)? {
                        Some(first) => repeats.insert(row, first)?,
                        None if table.len > 1
                            && table.bytes() > max_bytes.min(u32::MAX as usize) =>
                        {
                            return Ok(false);
                        }
                        None => {}
                    }
                }
                entries = rest;
            }
            Ok(true)
        };
        let mut part = Buffer::new(&self.context.budget);
        if let Some(spill) = &self.spill {
            for &(offset, len) in partition.spilled.iter() {
                part.resize(len, 0)?;
                spill.read(&mut part, offset)?;
                if !search_part(&part)? {
                    return Ok(false);
                }
            }
        }
        search_part(&partition.buffer)
    }
}

/// The row and the key of the first entry, and the entries after it.
#[inline]
fn split_entry(entries: &[u8]) -> Option<(u64, &[u8], &[u8])> {
    let (row, rest) = entries.split_first_chunk()?;
    let (key, rest) = split_key(rest)?;
    Some((u64::from_le_bytes(*row), key, rest))
}

/// The first entry for each key, in a hash table with linear probing.
struct Table {
    /// A hash and one more than the offset of its entry, or zeros.
    slots: Buffer<[u32; 2]>,
    entries: Buffer<u8>,
    len: usize,
}

impl Table {
    /// Empties it. It keeps room for as many keys as it had, since partitions are of a size.
    fn clear(&mut self) -> Result<()> {
        self.slots.clear();
        self.slots
            .resize(self.len.next_power_of_two().max(MIN_SLOTS), [0; 2])?;
        self.entries.clear();
        self.len = 0;
        Ok(())
    }

    /// What its keys need. Each has up to four slots.
    fn bytes(&self) -> usize {
        self.entries.len() + 4 * self.len * size_of::<[u32; 2]>()
    }

    /// The row that has this key already. If there is none, the entry is added.
    #[inline]
    fn find_or_insert(&mut self, hash: u32, key: &[u8], entry: &[u8]) -> Result<Option<u64>> {
        let mask = self.slots.len() - 1;
        let mut at = hash as usize & mask;
        while let [own_hash, place @ 1..=u32::MAX] = self.slots[at] {
            if own_hash == hash
                && let Some((row, own_key, _)) = split_entry(&self.entries[place as usize - 1..])
                && own_key == key
            {
                return Ok(Some(row));
            }
            at = (at + 1) & mask;
        }
        self.slots[at] = [hash, self.entries.len() as u32 + 1];
        self.entries.extend(entry)?;
        self.len += 1;
        if 2 * self.len > self.slots.len() {
            self.grow()?;
        }
        Ok(None)
    }

    fn grow(&mut self) -> Result<()> {
        let mut slots = Buffer::filled(self.slots.budget(), 2 * self.slots.len(), [0; 2])?;
        let mask = slots.len() - 1;
        for &[hash, place] in self.slots.iter().filter(|[_, place]| *place != 0) {
            let mut at = hash as usize & mask;
            while slots[at][1] != 0 {
                at = (at + 1) & mask;
            }
            slots[at] = [hash, place];
        }
        self.slots = slots;
        Ok(())
    }
}
