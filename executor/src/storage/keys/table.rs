//! A hash table that gives each different key the next number, a batch at a time.
//!
//! A batch is looked up in three passes: guess the group of each row from its first slots, compare their keys,
//! and search on for the few rows that are left. The first two take no branch.
//!
//! A long text has been hashed already, to get its number. So once there are many, **the first group whose
//! newest long text has that number is listed under it, and has no slot**.

use std::{hash::BuildHasher, mem, ops::Range};

use foldhash::quality::RandomState;
use tamis_core::{
    Result,
    budget::{Budget, Buffer},
    dictionary::AnyColumn,
    simd::prefetch,
    types::{FloatOrder, PhysicalType},
    value::Cell,
};

use super::{
    code::{Code, Encoder, IndexList, Target},
    dense::DenseGroups,
    range::KeyRange,
    slots::{Found, NO_ENTRY, Slots},
    texts::fold,
};
use crate::storage::block::cut_into_pieces;

/// The group of a row whose key is not in the table.
pub const NO_GROUP: u32 = NO_ENTRY;

/// The numbers of groups and of slots must fit 32 bits.
pub const MAX_GROUPS: usize = 1 << 30;

/// So many rows are looked up at a time. The processor remembers the pages of only so many, from one
/// pass to the next.
const STEP_ROWS: usize = 256;

/// About the most that one part of a new group takes, together with what its row takes while it is
/// looked up.
const BYTES_PER_PART: usize = 128;

/// About what the slots take for each key.
const SLOT_BYTES_PER_KEY: usize = 24;

/// A table that has lost its range tries again once it has so many times the groups, and at least so many.
const RANGE_TRIAL_FACTOR: usize = 4;
const MIN_RANGE_TRIAL: usize = 1024;

/// One step adds no more than this fraction of a table's limit, by which it may exceed that.
const STEPS_PER_LIMIT: usize = 2;

/// The different keys, numbered from 0 in the order in which they were inserted.
pub struct KeyTable {
    /// The number of columns in a key.
    width: usize,
    /// The bytes at which it is full. Its buffers may have room for as much again.
    pub max_bytes: usize,
    seeds: [u64; 3],
    encoder: Encoder,
    slots: Slots,
    /// While there is one, the slots are empty.
    range: Option<KeyRange>,
    /// With so many groups, a table without a range sees whether it can have one again.
    next_range_trial: usize,
    /// For each long text, the first group whose newest it is.
    text_groups: Buffer<u32>,
    dense: DenseGroups,
    /// The codes of each group in turn.
    codes: Buffer<Code>,
    len: usize,
    /// The codes of each row of the last batch in turn.
    row_codes: Buffer<Code>,
    /// For the rows of the last batch that `dense` did not know: their indexes, the rows themselves,
    /// and room for their groups.
    unknown: [Buffer<u32>; 3],
    /// The group of each row of the last batch.
    pub groups: Buffer<u32>,
    /// The indexes, in the last batch, of the rows that began a group.
    pub new_rows: Buffer<u32>,
}

impl KeyTable {
    /// An empty table, which is meant to stay within `max_bytes`. Without columns, it has the one
    /// group to which every row belongs.
    pub fn new(width: usize, order: FloatOrder, max_bytes: usize, budget: &Budget) -> Result<Self> {
        Ok(Self {
            width,
            max_bytes,
            seeds: seeds_of(&RandomState::default()),
            encoder: Encoder::new(width, order, max_bytes, budget)?,
            slots: Slots::new(max_bytes, budget)?,
            range: (width == 1).then(|| KeyRange::empty(budget)),
            next_range_trial: usize::MAX,
            text_groups: Buffer::new(budget),
            dense: DenseGroups::new(max_bytes, budget),
            codes: Buffer::new(budget),
            len: usize::from(width == 0),
            row_codes: Buffer::new(budget),
            unknown: std::array::from_fn(|_| Buffer::new(budget)),
            groups: Buffer::new(budget),
            new_rows: Buffer::new(budget),
        })
    }

    /// Notes that up to this many groups may come, so that it need not grow step by step.
    pub fn expect(&mut self, groups: usize) {
        let groups = groups.min(self.max_bytes / (2 * BYTES_PER_PART));
        self.slots.expected_entries = groups;
        self.encoder.expect(groups);
    }

    /// The number of groups.
    pub fn count(&self) -> usize {
        self.len
    }

    /// Whether it should take no more groups, if its owner holds `other_bytes` for them. One group
    /// always fits, so that every table makes progress.
    pub fn is_full(&self, other_bytes: usize) -> bool {
        self.len > 1 && (self.bytes() + other_bytes > self.max_bytes || self.len > MAX_GROUPS)
    }

    /// The memory that the keys take.
    pub fn bytes(&self) -> usize {
        self.slots.bytes()
            + self.range_bytes()
            + size_of_val(&*self.codes)
            + size_of_val(&*self.text_groups)
            + self.encoder.bytes()
    }

    /// What its range takes, or the slots that may replace that at any time.
    fn range_bytes(&self) -> usize {
        let with_slots = |range: &KeyRange| range.bytes().max(SLOT_BYTES_PER_KEY * self.len);
        self.range.as_ref().map_or(0, with_slots)
    }

    /// The bytes that its lists may grow by, if so many groups are added.
    pub fn growth_bytes(&self, groups: usize) -> usize {
        let values = groups * self.width;
        self.slots.growth_bytes(groups)
            + self.range_bytes()
            + self.codes.growth_bytes(values)
            + self.text_groups.growth_bytes(values)
            + self.encoder.growth_bytes(values)
    }

    /// The most rows to add before asking again whether it is full, if its owner holds `other_parts`
    /// for each group.
    pub fn step_rows(&self, other_parts: usize) -> usize {
        if self.width == 0 {
            return usize::MAX;
        }
        let group_bytes = BYTES_PER_PART * (self.width + other_parts);
        (self.max_bytes / STEPS_PER_LIMIT / group_bytes).max(1)
    }

    /// Frees the slots. No key can be looked up afterwards.
    pub fn close(&mut self) {
        self.slots.close();
        self.range = None;
        self.text_groups.recycle(0);
        self.encoder.close();
        self.dense = DenseGroups::new(0, self.codes.budget());
    }

    /// Finds the group of each of `rows`, which ascend. A new key begins a group if `may_insert`, and
    /// otherwise gives [`NO_GROUP`].
    pub fn look_up(
        &mut self,
        columns: &[AnyColumn<'_>],
        rows: &[u32],
        may_insert: bool,
    ) -> Result<()> {
        self.new_rows.clear();
        self.groups.resize(rows.len(), 0)?;
        if self.width == 0 {
            return Ok(());
        }
        let [indexes, ..] = &mut self.unknown;
        if !may_insert
            || !self
                .dense
                .look_up(columns, rows, &mut self.groups, indexes)?
        {
            return self.hash_rows(columns, rows, may_insert);
        }
        if indexes.is_empty() {
            return Ok(());
        }
        self.hash_unknown_rows(columns, rows)
    }

    /// Finds the groups of the rows that `dense` did not know, and tells it.
    fn hash_unknown_rows(&mut self, columns: &[AnyColumn<'_>], rows: &[u32]) -> Result<()> {
        let empty = std::array::from_fn(|_| Buffer::new(self.codes.budget()));
        let [indexes, mut own_rows, mut groups] = mem::replace(&mut self.unknown, empty);
        own_rows.clear();
        let listed = indexes.iter().map(|&index| rows[index as usize]);
        own_rows.room(indexes.len())?.extend(listed);
        groups.resize(indexes.len(), 0)?;
        mem::swap(&mut self.groups, &mut groups);
        self.hash_rows(columns, &own_rows, true)?;
        mem::swap(&mut self.groups, &mut groups);
        for (&index, &group) in indexes.iter().zip(groups.iter()) {
            self.groups[index as usize] = group;
            self.dense.set(index as usize, group);
        }
        for index in self.new_rows.iter_mut() {
            *index = indexes[*index as usize];
        }
        self.unknown = [indexes, own_rows, groups];
        Ok(())
    }

    fn hash_rows(
        &mut self,
        columns: &[AnyColumn<'_>],
        rows: &[u32],
        may_insert: bool,
    ) -> Result<()> {
        self.row_codes
            .resize(rows.len() * self.width, Code::default())?;
        for (part, &column) in columns.iter().enumerate() {
            let target = Target {
                codes: &mut self.row_codes,
                width: self.width,
                part,
            };
            self.encoder.encode(column, rows, target, may_insert)?;
        }
        self.text_groups
            .grow_to(self.encoder.long_text_count(), NO_GROUP)?;
        if self.len >= self.next_range_trial {
            self.choose_range(self.codes[0])?;
        }
        let done = self.find_in_range(may_insert)?;
        // The usual widths are given loops of their own.
        match self.width {
            1 => self.find_groups::<1>(done, may_insert),
            2 => self.find_groups::<2>(done, may_insert),
            _ => self.find_groups::<0>(done, may_insert),
        }
    }

    /// Finds the groups of the rows of the batch for as long as it has a range, and says of how many.
    #[inline(never)]
    fn find_in_range(&mut self, may_insert: bool) -> Result<usize> {
        let Some(range) = &self.range else {
            return Ok(0);
        };
        let known_group = range.known_groups();
        let mut all_bits = 0;
        for (group, &key) in self.groups.iter_mut().zip(self.row_codes.iter()) {
            *group = known_group(key);
            all_bits |= *group;
        }
        drop(known_group);
        // No group has the highest bit.
        if all_bits != NO_GROUP || !may_insert {
            return Ok(self.groups.len());
        }
        for index in 0..self.groups.len() {
            if self.groups[index] != NO_GROUP {
                continue;
            }
            let key = self.row_codes[index];
            if self
                .range
                .as_mut()
                .and_then(|own| own.place_of(key))
                .is_none()
            {
                self.choose_range(key)?;
            }
            let Some(group) = self.range.as_mut().and_then(|own| own.place_of(key)) else {
                return Ok(index);
            };
            if *group == NO_GROUP {
                *group = self.len as u32;
                self.codes.push(key)?;
                self.new_rows.push(index as u32)?;
                self.len += 1;
            }
            self.groups[index] = *group;
        }
        Ok(self.groups.len())
    }

    /// Puts all keys in a range that also covers `next`, or else in the slots.
    #[cold]
    fn choose_range(&mut self, next: Code) -> Result<()> {
        let budget = &self.codes.budget().clone();
        let had_range = self.range.take().is_some();
        self.range = KeyRange::covering(&self.codes, next, self.max_bytes / 2, budget)?;
        if self.range.is_some() {
            self.next_range_trial = usize::MAX;
            if !had_range {
                self.slots = Slots::new(self.max_bytes, budget)?;
            }
            return Ok(());
        }
        self.next_range_trial = (RANGE_TRIAL_FACTOR * self.len).max(MIN_RANGE_TRIAL);
        if had_range {
            for (group, &key) in (0..).zip(self.codes.iter()) {
                let hash = hash_key(&[key], self.seeds);
                if let Found::Vacant(slot) = self.slots.find(hash, |_| false) {
                    self.slots.insert(slot, hash, group)?;
                }
            }
        }
        Ok(())
    }

    /// Finds the groups of the rows of the batch from `first` on. `WIDTH` is the width, or zero.
    #[inline(never)]
    fn find_groups<const WIDTH: usize>(&mut self, first: usize, may_insert: bool) -> Result<()> {
        let width = if WIDTH == 0 { self.width } else { WIDTH };
        let rows = self.groups.len();
        let mut hashes = [0; STEP_ROWS];
        let mut misses = [0; STEP_ROWS];
        for start in (first..rows).step_by(STEP_ROWS) {
            let indexes = start..rows.min(start + STEP_ROWS);
            let hashes = &mut hashes[..indexes.len()];
            self.guess_groups(width, indexes.clone(), hashes);
            let count = self.list_wrong_guesses(width, indexes, &mut misses);
            for &offset in &misses[..count] {
                let index = start + offset as usize;
                self.groups[index] =
                    self.search(width, index, hashes[offset as usize], may_insert)?;
            }
        }
        Ok(())
    }

    /// Hashes the rows of the batch at `indexes`, and gives each the group that its first slots point to.
    #[inline(always)]
    fn guess_groups(&mut self, width: usize, indexes: Range<usize>, hashes: &mut [u64]) {
        let keys = self.row_codes[indexes.start * width..indexes.end * width].chunks_exact(width);
        let groups = &mut self.groups[indexes];
        let likely_entry = self.slots.likely_entries();
        let seeds = self.seeds;
        if !self.slots.are_many() {
            for ((hash, group), key) in hashes.iter_mut().zip(groups).zip(keys) {
                *hash = hash_key(key, seeds);
                *group = likely_entry(*hash);
            }
            return;
        }
        for (hash, key) in hashes.iter_mut().zip(keys) {
            *hash = hash_key(key, seeds);
            self.slots.prefetch(*hash);
        }
        for (&hash, group) in hashes.iter().zip(groups) {
            *group = likely_entry(hash);
            prefetch(&self.codes, (*group as usize).min(self.len) * width);
        }
    }

    /// Lists the offsets, among the rows at `indexes`, of those whose key is not that of their group. It says
    /// how many they are.
    #[inline(always)]
    fn list_wrong_guesses(&self, width: usize, indexes: Range<usize>, misses: &mut [u32]) -> usize {
        let codes = &self.codes[..];
        let keys = self.row_codes[indexes.start * width..indexes.end * width].chunks_exact(width);
        let mut misses = IndexList {
            indexes: misses,
            len: 0,
        };
        for (offset, (&group, key)) in self.groups[indexes].iter().zip(keys).enumerate() {
            misses.push_if(offset, !has_key(codes, group as usize, key));
        }
        misses.len
    }

    /// Goes through the slots for the key at `index` in the batch.
    #[inline(always)]
    fn search(&mut self, width: usize, index: usize, hash: u64, may_insert: bool) -> Result<u32> {
        let key = &self.row_codes[index * width..][..width];
        let is_match = |group: usize| has_key(&self.codes, group, key);
        let next_group = self.len as u32;
        let text = self.encoder.newest_text(key);
        let first = text.map(|text| self.text_groups[text]);
        match first {
            Some(NO_GROUP) if !may_insert => return Ok(NO_GROUP),
            Some(NO_GROUP) if self.encoder.has_many_texts() => {}
            Some(first) if first != NO_GROUP && is_match(first as usize) => return Ok(first),
            _ => match self.slots.find(hash, is_match) {
                Found::Entry(group) => return Ok(group),
                Found::Vacant(slot) if may_insert => self.slots.insert(slot, hash, next_group)?,
                Found::Vacant(_) => return Ok(NO_GROUP),
            },
        }
        if let (Some(text), Some(NO_GROUP)) = (text, first) {
            self.text_groups[text] = next_group;
        }
        self.codes.extend(key)?;
        self.new_rows.push(index as u32)?;
        self.len += 1;
        Ok(next_group)
    }

    /// A hash of the key of each group. Tables that are given one `hasher` give equal keys the same.
    pub fn hashes(&self, hasher: &RandomState) -> Result<Buffer<u64>> {
        let seeds = seeds_of(hasher);
        let mut hashes = Buffer::new(self.codes.budget());
        let keys = self.codes.chunks_exact(self.width.max(1));
        let hash_of = |key: &[Code]| hash_codes(self.encoder.portable_codes(key, hasher), seeds);
        hashes.room(self.len)?.extend(keys.map(hash_of));
        Ok(hashes)
    }

    /// Cuts a list of groups into pieces whose keys have about `max_bytes` of text at most. The table has a
    /// text only once, however many keys share it.
    pub fn pieces(&self, groups: &[u32], max_bytes: usize) -> Result<Buffer<Range<usize>>> {
        let key_of =
            |index: usize| &self.codes[groups[index] as usize * self.width..][..self.width];
        let text_bytes = |index| self.encoder.text_bytes(key_of(index));
        let longest = self.encoder.longest_key();
        cut_into_pieces(
            0..groups.len(),
            longest,
            max_bytes,
            text_bytes,
            self.codes.budget(),
        )
    }

    /// One value of the key of a group.
    #[inline(always)]
    pub fn value(&self, group: usize, part: usize, physical_type: PhysicalType) -> Cell<'_> {
        let code = &self.codes[group * self.width + part];
        self.encoder.value(code, physical_type)
    }
}

/// Whether a group has this key. It compares a code at a time, which needs no call.
#[inline(always)]
fn has_key(codes: &[Code], group: usize, key: &[Code]) -> bool {
    let Some(stored) = codes.get(group.saturating_mul(key.len())..) else {
        return false;
    };
    let Some(stored) = stored.get(..key.len()) else {
        return false;
    };
    let pairs = stored.iter().zip(key);
    pairs.fold(true, |is_equal, (left, right)| is_equal & (left == right))
}

fn seeds_of(hasher: &RandomState) -> [u64; 3] {
    [0u8, 1, 2].map(|number| hasher.hash_one(number))
}

#[inline(always)]
fn hash_key(key: &[Code], seeds: [u64; 3]) -> u64 {
    hash_codes(key.iter().copied().map(u128::from_le_bytes), seeds)
}

/// Multiplies the seeded halves of each code, and folds the product to 64 bits. One more product
/// spreads neighbouring numbers over all the slots.
#[inline(always)]
fn hash_codes(
    codes: impl Iterator<Item = u128>,
    [low_seed, high_seed, last_seed]: [u64; 3],
) -> u64 {
    let mut hash = low_seed;
    for code in codes {
        hash = fold(code as u64 ^ hash, (code >> u64::BITS) as u64 ^ high_seed);
    }
    fold(hash, last_seed)
}
