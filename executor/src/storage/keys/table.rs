//! A hash table that gives each different key the next number, a batch at a time.
//!
//! A batch is looked up in two passes: compare each row with the key in its first slot, and search
//! on for the few rows that are left. A table that is too large for the cache is prefetched before.
//!
//! A long text has been hashed already, to get its number. So **the first group whose newest long text
//! has that number is listed under it, and has no slot**.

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
    code::{Code, Encoder, Target},
    dense::DenseGroups,
    slots::{Found, NO_ENTRY, Slots},
};

/// The group of a row whose key is not in the table.
pub const NO_GROUP: u32 = NO_ENTRY;

/// The numbers of groups and of slots must fit 32 bits.
const MAX_GROUPS: usize = 1 << 30;

/// A large table is looked up this many rows at a time. The processor remembers the pages of only
/// so many, from one pass to the next.
const LARGE_TABLE_STEP_ROWS: usize = 256;

/// About the most that one part of a new group takes, together with what its row takes while it is
/// looked up.
const BYTES_PER_PART: usize = 128;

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
    /// For each long text, the first group whose newest it is.
    text_groups: Buffer<u32>,
    dense: DenseGroups,
    /// The codes of each group in turn.
    codes: Buffer<Code>,
    len: usize,
    /// The codes of each row of the last batch in turn.
    row_codes: Buffer<Code>,
    /// The indexes of the rows of the last batch whose key was not in its first slot.
    misses: Buffer<u32>,
    /// For the rows of the last batch that `dense` did not know: their indexes, the rows themselves,
    /// and room for their groups.
    unknown: [Buffer<u32>; 3],
    /// The hash of each row of the last batch.
    hashes: Buffer<u64>,
    /// The group of each row of the last batch.
    pub groups: Buffer<u32>,
    /// The indexes, in the last batch, of the rows that began a group.
    pub new_rows: Buffer<u32>,
}

impl KeyTable {
    /// An empty table, which is meant to stay within `max_bytes`. Without columns, it has the one
    /// group to which every row belongs.
    pub fn new(width: usize, order: FloatOrder, max_bytes: usize, budget: &Budget) -> Result<Self> {
        let hasher = RandomState::default();
        Ok(Self {
            width,
            max_bytes,
            seeds: [0u8, 1, 2].map(|number| hasher.hash_one(number)),
            encoder: Encoder::new(width, order, max_bytes, budget)?,
            slots: Slots::new(max_bytes, budget)?,
            text_groups: Buffer::new(budget),
            dense: DenseGroups::new(max_bytes, budget),
            codes: Buffer::new(budget),
            len: usize::from(width == 0),
            row_codes: Buffer::new(budget),
            misses: Buffer::new(budget),
            unknown: std::array::from_fn(|_| Buffer::new(budget)),
            hashes: Buffer::new(budget),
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
            + size_of_val(&*self.codes)
            + size_of_val(&*self.text_groups)
            + self.encoder.bytes()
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
        self.hashes.resize(rows.len(), 0)?;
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
        // The usual widths are given loops of their own.
        match (self.width, self.text_groups.is_empty()) {
            (1, true) => self.find_groups::<false>(1, may_insert),
            (2, true) => self.find_groups::<false>(2, may_insert),
            (1, false) => self.find_groups::<true>(1, may_insert),
            (2, false) => self.find_groups::<true>(2, may_insert),
            (width, _) => self.find_groups::<true>(width, may_insert),
        }
    }

    /// Unless `LONG`, no key has a long text.
    #[inline(always)]
    fn find_groups<const LONG: bool>(&mut self, width: usize, may_insert: bool) -> Result<()> {
        let rows = self.groups.len();
        for start in (0..rows).step_by(LARGE_TABLE_STEP_ROWS) {
            self.try_first_slots::<LONG>(width, start..rows.min(start + LARGE_TABLE_STEP_ROWS))?;
            for miss in 0..self.misses.len() {
                let index = self.misses[miss] as usize;
                self.groups[index] = self.search::<LONG>(width, index, may_insert)?;
            }
        }
        Ok(())
    }

    /// Finds the group of each row of the batch at `indexes` whose key is in its first slot, and
    /// lists the others in `misses`.
    #[inline(always)]
    fn try_first_slots<const LONG: bool>(
        &mut self,
        width: usize,
        indexes: Range<usize>,
    ) -> Result<()> {
        let slots = &self.slots;
        let codes = &self.codes[..];
        let keys = self.row_codes[indexes.start * width..indexes.end * width].chunks_exact(width);
        let hashes = &mut self.hashes[indexes.clone()];
        for (hash, key) in hashes.iter_mut().zip(keys.clone()) {
            *hash = hash_key(key, self.seeds);
        }
        if slots.are_many() {
            hashes.iter().for_each(|&hash| slots.prefetch(hash));
            for &hash in hashes.iter() {
                let group = slots.first_entry(hash);
                let group = if group == NO_GROUP { 0 } else { group };
                prefetch(codes, group as usize * width);
            }
        }
        self.misses.clear();
        let misses = self.misses.room(indexes.len())?;
        let rows = self.groups[indexes.clone()].iter_mut().zip(keys);
        for (index, ((group, key), &hash)) in (indexes.start as u32..).zip(rows.zip(&*hashes)) {
            let has_key = |group: u32| {
                let stored = codes.get((group as usize).saturating_mul(width)..);
                stored.is_some_and(|stored| starts_with_key(stored, key))
            };
            *group = slots.first_entry(hash);
            if LONG
                && *group == NO_GROUP
                && let Some(text) = self.encoder.newest_text(key)
            {
                *group = self.text_groups[text];
            }
            if !has_key(*group) {
                misses.push(index);
            }
        }
        Ok(())
    }

    /// Goes through the slots for the key at `index` in the batch.
    #[inline(always)]
    fn search<const LONG: bool>(
        &mut self,
        width: usize,
        index: usize,
        may_insert: bool,
    ) -> Result<u32> {
        let hash = self.hashes[index];
        let key = &self.row_codes[index * width..][..width];
        let is_match = |group: usize| starts_with_key(&self.codes[group * width..], key);
        let next_group = self.len as u32;
        let text = self.encoder.newest_text(key).filter(|_| LONG);
        match text.map(|text| &mut self.text_groups[text]) {
            Some(&mut NO_GROUP) if !may_insert => return Ok(NO_GROUP),
            Some(first @ &mut NO_GROUP) => *first = next_group,
            Some(&mut first) if is_match(first as usize) => return Ok(first),
            _ => match self.slots.find(hash, is_match) {
                Found::Entry(group) => return Ok(group),
                Found::Vacant(slot) if may_insert => self.slots.insert(slot, hash, next_group)?,
                Found::Vacant(_) => return Ok(NO_GROUP),
            },
        }
        self.codes.extend(key)?;
        self.new_rows.push(index as u32)?;
        self.len += 1;
        Ok(next_group)
    }

    /// One value of the key of a group.
    #[inline(always)]
    pub fn value(&self, group: usize, part: usize, physical_type: PhysicalType) -> Cell<'_> {
        let code = &self.codes[group * self.width + part];
        self.encoder.value(code, physical_type)
    }
}

/// Compares a code at a time, which needs no call.
#[inline(always)]
fn starts_with_key(stored: &[Code], key: &[Code]) -> bool {
    let Some(stored) = stored.get(..key.len()) else {
        return false;
    };
    let pairs = stored.iter().zip(key);
    pairs.fold(true, |is_equal, (left, right)| is_equal & (left == right))
}

/// Multiplies the seeded halves of each code, and folds the product to 64 bits. One more product
/// spreads neighbouring numbers over all the slots.
#[inline(always)]
fn hash_key(key: &[Code], [low_seed, high_seed, last_seed]: [u64; 3]) -> u64 {
    let fold = |left: u64, right: u64| {
        let product = u128::from(left) * u128::from(right);
        product as u64 ^ (product >> u64::BITS) as u64
    };
    let mut hash = low_seed;
    for &code in key {
        let code = u128::from_le_bytes(code);
        hash = fold(code as u64 ^ hash, (code >> u64::BITS) as u64 ^ high_seed);
    }
    fold(hash, last_seed)
}
