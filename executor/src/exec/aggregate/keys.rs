//! A hash table that gives each different key the next number, a batch at a time.
//!
//! Each value of a key becomes a *code* of 16 bytes, a column at a time. A number is its own code,
//! and so is a text of up to 15 bytes, under its length: `"ab"` is `0x0200_…_0000_6261`. A longer
//! text is a mark and a hash in the high half, and its place in a heap in the low half.
//!
//! A slot holds the high half of a hash and then the number of its group, or is empty. The top bits
//! of a hash choose its slot, so the table can grow without hashing a key again. Hashes are seeded
//! at random for each table, so keys cannot be chosen to collide.
//!
//! A batch is looked up in two passes: compare each row with the key in its first slot, and search
//! on for the few rows that are left. A table that is too large for the cache is prefetched before.

use std::{hash::BuildHasher, ops::Range};

use foldhash::quality::RandomState;
use tamis_core::{
    Result,
    budget::{Budget, Buffer},
    column::{Bytes, Column, Values},
    simd::prefetch,
    types::{DataType, FloatOrder, PhysicalType, float_key, type_info},
    value::Cell,
};

use super::{
    accumulator::is_all_present,
    extremes::key_cell,
    state::{put, take},
};

/// The group of a row whose key is not in the table.
pub const NO_GROUP: u32 = u32::MAX;

/// A code, as little-endian bytes, so that a short text can be borrowed from it.
type Code = [u8; 16];

/// No value has this code: it is below every decimal, and its top byte is no length.
const MISSING: u128 = 1 << 127;

/// The longest text that a code holds. The sixteenth byte is for the length.
const MAX_SHORT_BYTES: usize = 15;
const LENGTH_SHIFT: usize = 8 * MAX_SHORT_BYTES;

/// The top byte of the code of a longer text.
const LONG: u128 = 16;

/// The low half of the code of a long text that is being looked up. No stored code has it.
const NOT_STORED: u128 = u64::MAX as u128;

/// For each length, the bits of a short text: 0, `0xff`, `0xffff` and so on.
const SHORT_MASKS: [u128; MAX_SHORT_BYTES + 1] = {
    let mut masks = [0; MAX_SHORT_BYTES + 1];
    let mut len = 0;
    while len <= MAX_SHORT_BYTES {
        masks[len] = (1 << (8 * len)) - 1;
        len += 1;
    }
    masks
};

/// Its low half is [`NO_GROUP`].
const EMPTY_SLOT: u64 = u64::MAX;
const INITIAL_SLOTS: usize = 16;

/// While there are fewer slots than this, they are doubled whenever two keys want the same one. So
/// a few keys are found directly, each in its first slot. Beyond that there are two slots a key.
const MAX_SPARSE_SLOTS: usize = 1 << 14;

/// Those slots take no more than one part in this many of a table's limit.
const SPARSE_SHARE: usize = 16;

/// A large table is looked up this many rows at a time. The processor remembers the pages of only
/// so many, from one pass to the next.
const LARGE_TABLE_STEP_ROWS: usize = 256;

/// Texts that lie one after another, each after its length.
pub struct TextHeap(Buffer<u8>);

impl TextHeap {
    pub fn new(budget: &Budget) -> Self {
        Self(Buffer::new(budget))
    }

    /// Adds a text, and returns its place.
    #[inline]
    pub fn push(&mut self, text: &[u8]) -> Result<usize> {
        let place = self.0.len();
        self.0.room(size_of::<usize>() + text.len())?;
        put(&mut self.0, text.len())?;
        self.0.extend(text)?;
        Ok(place)
    }

    #[inline]
    pub fn get(&self, place: usize) -> &[u8] {
        let mut rest = &self.0[place..];
        let len = take(&mut rest).unwrap_or(0);
        &rest[..len]
    }

    pub fn bytes(&self) -> usize {
        self.0.len()
    }
}

/// The different keys, numbered from 0 in the order in which they were inserted.
pub struct Keys {
    /// The number of columns in a key.
    width: usize,
    order: FloatOrder,
    hasher: RandomState,
    /// Their number is a power of two.
    slots: Buffer<u64>,
    max_sparse_slots: usize,
    /// The codes of each group in turn.
    codes: Buffer<Code>,
    long_texts: TextHeap,
    len: usize,
    /// The codes of each row of the last batch in turn.
    row_codes: Buffer<Code>,
    /// The indexes of the rows of the last batch whose key was not in its first slot.
    misses: Buffer<u32>,
    /// The hash of each row of the last batch that has no group.
    pub hashes: Buffer<u64>,
    /// The group of each row of the last batch.
    pub groups: Buffer<u32>,
    /// The indexes, in the last batch, of the rows that began a group.
    pub new_rows: Buffer<u32>,
}

impl Keys {
    /// An empty table, which is meant to stay within `max_bytes`. Without columns, it has the one
    /// group to which every row belongs.
    pub fn new(width: usize, order: FloatOrder, max_bytes: usize, budget: &Budget) -> Result<Self> {
        Ok(Self {
            width,
            order,
            hasher: RandomState::default(),
            slots: Buffer::filled(budget, INITIAL_SLOTS, EMPTY_SLOT)?,
            max_sparse_slots: MAX_SPARSE_SLOTS.min(max_bytes / SPARSE_SHARE / size_of::<u64>()),
            codes: Buffer::new(budget),
            long_texts: TextHeap::new(budget),
            len: usize::from(width == 0),
            row_codes: Buffer::new(budget),
            misses: Buffer::new(budget),
            hashes: Buffer::new(budget),
            groups: Buffer::new(budget),
            new_rows: Buffer::new(budget),
        })
    }

    /// The number of groups.
    pub fn count(&self) -> usize {
        self.len
    }

    /// The bytes that the keys take.
    pub fn bytes(&self) -> usize {
        size_of_val(&*self.slots) + size_of_val(&*self.codes) + self.long_texts.bytes()
    }

    /// Frees the slots. No key can be looked up afterwards.
    pub fn close(&mut self) {
        self.slots.recycle(0);
    }

    /// Finds the group of each of `rows`. A new key begins a group if `may_insert`, and otherwise
    /// gives [`NO_GROUP`].
    pub fn look_up(
        &mut self,
        columns: &[Column<'_>],
        rows: &[u32],
        may_insert: bool,
    ) -> Result<()> {
        self.new_rows.clear();
        self.groups.resize(rows.len(), 0)?;
        if self.width == 0 {
            return Ok(());
        }
        self.row_codes
            .resize(rows.len() * self.width, Code::default())?;
        self.hashes.resize(rows.len(), 0)?;
        // One column is the usual case, and is given loops of its own.
        if self.width == 1 {
            self.find_groups(1, columns, rows, may_insert)
        } else {
            self.find_groups(self.width, columns, rows, may_insert)
        }
    }

    #[inline(always)]
    fn find_groups(
        &mut self,
        width: usize,
        columns: &[Column<'_>],
        rows: &[u32],
        may_insert: bool,
    ) -> Result<()> {
        for (part, &column) in columns.iter().enumerate() {
            self.encode(width, part, column, rows);
        }
        let seeds = [0u8, 1, 2].map(|number| self.hasher.hash_one(number));
        let step = if self.is_large() {
            LARGE_TABLE_STEP_ROWS
        } else {
            rows.len().max(1)
        };
        for start in (0..rows.len()).step_by(step) {
            self.try_first_slots(width, start..rows.len().min(start + step), seeds)?;
            for miss in 0..self.misses.len() {
                let index = self.misses[miss] as usize;
                self.hashes[index] = hash_key(&self.row_codes[index * width..][..width], seeds);
                self.groups[index] = self.search(width, index, columns, rows[index], may_insert)?;
            }
        }
        Ok(())
    }

    /// Whether it is too large for the cache.
    fn is_large(&self) -> bool {
        self.slots.len() > MAX_SPARSE_SLOTS
    }

    /// Finds the group of each row of the batch at `indexes` whose key is in its first slot, and
    /// lists the others in `misses`.
    #[inline(always)]
    fn try_first_slots(
        &mut self,
        width: usize,
        indexes: Range<usize>,
        seeds: [u64; 3],
    ) -> Result<()> {
        let shift = self.slot_shift();
        let slots = &self.slots[..];
        let codes = &self.codes[..];
        let keys = self.row_codes[indexes.start * width..indexes.end * width].chunks_exact(width);
        let first_group = |key: &[Code]| {
            let hash = hash_key(key, seeds);
            let slot = slots[(hash >> shift) as usize];
            let is_alike = (slot ^ hash) >> u32::BITS == 0;
            if is_alike { slot as u32 } else { NO_GROUP }
        };
        if self.is_large() {
            for key in keys.clone() {
                prefetch(slots, (hash_key(key, seeds) >> shift) as usize);
            }
            for key in keys.clone() {
                let group = first_group(key);
                if group != NO_GROUP {
                    prefetch(codes, group as usize * width);
                }
            }
        }
        self.misses.clear();
        let misses = self.misses.room(indexes.len())?;
        let first_index = indexes.start as u32;
        for (index, (group, key)) in (first_index..).zip(self.groups[indexes].iter_mut().zip(keys))
        {
            *group = first_group(key);
            let stored = codes.get((*group as usize).saturating_mul(width)..);
            if stored.and_then(|stored| stored.get(..width)) != Some(key) {
                misses.push(index);
            }
        }
        Ok(())
    }

    /// Sets the code of one column in the key of each row.
    #[inline(always)]
    fn encode(&mut self, width: usize, part: usize, column: Column<'_>, rows: &[u32]) {
        #[inline(always)]
        fn fill(
            keys: std::slice::ChunksExactMut<'_, Code>,
            part: usize,
            rows: &[u32],
            code_of: impl Fn(usize) -> u128,
        ) {
            for (key, &row) in keys.zip(rows) {
                key[part] = code_of(row as usize).to_le_bytes();
            }
        }
        let hasher = &self.hasher;
        let keys = self.row_codes.chunks_exact_mut(width);
        // In the numeric order -0 equals 0. Adding 0 turns the one into the other, and adding -0
        // changes nothing.
        let zero = if self.order == FloatOrder::Numeric {
            0.0
        } else {
            -0.0
        };
        // Naming a common layout gives it a loop of its own.
        match column.values {
            Values::Bytes(Bytes::Spans(spans, data)) => fill(
                keys,
                part,
                rows,
                #[inline(always)]
                |row| text_code(Bytes::Spans(spans, data), row, hasher),
            ),
            Values::Bytes(texts) => fill(keys, part, rows, |row| text_code(texts, row, hasher)),
            Values::I64(ints) => fill(keys, part, rows, |row| ints[row] as u128),
            values => fill(keys, part, rows, |row| match values.cell(row) {
                Cell::Int(int) => int as u128,
                Cell::Float(float) => float_key(float + zero) as u128,
                Cell::Missing | Cell::Bytes(_) => MISSING,
            }),
        }
        if !is_all_present(column, rows) {
            for (key, &row) in self.row_codes.chunks_exact_mut(width).zip(rows) {
                if !column.is_present(row as usize) {
                    key[part] = MISSING.to_le_bytes();
                }
            }
        }
    }

    /// How far a hash is shifted to give its first slot.
    #[inline(always)]
    fn slot_shift(&self) -> u32 {
        u64::BITS - self.slots.len().trailing_zeros()
    }

    /// Goes through the slots for the key of `row`, which is at `index` in the batch.
    #[inline(always)]
    fn search(
        &mut self,
        width: usize,
        index: usize,
        columns: &[Column<'_>],
        row: u32,
        may_insert: bool,
    ) -> Result<u32> {
        let hash = self.hashes[index];
        let key = &self.row_codes[index * width..][..width];
        let first_slot = (hash >> self.slot_shift()) as usize;
        let mut slot = first_slot;
        while self.slots[slot] != EMPTY_SLOT {
            if (self.slots[slot] ^ hash) >> u32::BITS == 0 {
                let group = self.slots[slot] as u32;
                let stored = &self.codes[group as usize * width..][..width];
                let is_equal = |part: usize| match long_text(key[part], columns[part], row) {
                    Some(text) => self.stored_long_text(stored[part]) == Some(text),
                    None => stored[part] == key[part],
                };
                if stored == key || (0..width).all(is_equal) {
                    return Ok(group);
                }
            }
            slot = (slot + 1) & (self.slots.len() - 1);
        }
        if !may_insert {
            return Ok(NO_GROUP);
        }
        for (&code, &column) in key.iter().zip(columns) {
            let mut stored = u128::from_le_bytes(code);
            if let Some(text) = long_text(code, column, row) {
                stored = stored & !NOT_STORED | self.long_texts.push(text)? as u128;
            }
            self.codes.push(stored.to_le_bytes())?;
        }
        let group = self.len as u32;
        self.slots[slot] = hash >> u32::BITS << u32::BITS | u64::from(group);
        self.len += 1;
        self.new_rows.push(index as u32)?;
        if 2 * self.len > self.slots.len() {
            self.double_slots()?;
        }
        if slot != first_slot {
            while self.slots.len() < self.max_sparse_slots && self.has_displaced_key() {
                self.double_slots()?;
            }
        }
        Ok(group)
    }

    /// Whether any key is not in its first slot.
    #[cold]
    fn has_displaced_key(&self) -> bool {
        let shift = self.slot_shift();
        let mut slots = self.slots.iter().enumerate();
        slots
            .any(|(slot, &contents)| contents != EMPTY_SLOT && (contents >> shift) as usize != slot)
    }

    #[cold]
    fn double_slots(&mut self) -> Result<()> {
        let doubled = Buffer::filled(self.slots.budget(), 2 * self.slots.len(), EMPTY_SLOT)?;
        let old_slots = std::mem::replace(&mut self.slots, doubled);
        let shift = self.slot_shift();
        for &contents in old_slots.iter().filter(|&&contents| contents != EMPTY_SLOT) {
            let mut slot = (contents >> shift) as usize;
            while self.slots[slot] != EMPTY_SLOT {
                slot = (slot + 1) & (self.slots.len() - 1);
            }
            self.slots[slot] = contents;
        }
        Ok(())
    }

    /// The text of a stored code from a column of texts, if it is a long one.
    #[inline]
    fn stored_long_text(&self, code: Code) -> Option<&[u8]> {
        let code = u128::from_le_bytes(code);
        (code >> LENGTH_SHIFT == LONG).then(|| self.long_texts.get(code as u64 as usize))
    }

    /// One value of the key of a group.
    #[inline]
    pub fn value(&self, group: usize, part: usize, data_type: DataType) -> Cell<'_> {
        let bytes = &self.codes[group * self.width + part];
        let code = u128::from_le_bytes(*bytes);
        if code == MISSING {
            return Cell::Missing;
        }
        match type_info(data_type).physical_type {
            PhysicalType::Bytes => Cell::Bytes(match self.stored_long_text(*bytes) {
                Some(text) => text,
                None => &bytes[..(code >> LENGTH_SHIFT) as usize],
            }),
            physical_type => key_cell(code as i128, physical_type == PhysicalType::F64),
        }
    }
}

/// The text in a row, if its code does not hold it.
#[inline(always)]
fn long_text(code: Code, column: Column<'_>, row: u32) -> Option<&[u8]> {
    match column.values {
        Values::Bytes(texts) if u128::from_le_bytes(code) >> LENGTH_SHIFT == LONG => {
            Some(texts.get(row as usize))
        }
        _ => None,
    }
}

/// Where it can, this loads 16 bytes at once, and clears those after the text.
#[inline(always)]
fn text_code(texts: Bytes<'_>, row: usize, hasher: &RandomState) -> u128 {
    let (data, start, end) = texts.locate(row);
    let len = end.wrapping_sub(start);
    match (
        SHORT_MASKS.get(len),
        data.get(start..).and_then(<[u8]>::first_chunk),
    ) {
        (Some(mask), Some(head)) => {
            u128::from_le_bytes(*head) & mask | (len as u128) << LENGTH_SHIFT
        }
        _ => any_text_code(texts.get(row), hasher),
    }
}

#[inline(never)]
fn any_text_code(text: &[u8], hasher: &RandomState) -> u128 {
    if text.len() > MAX_SHORT_BYTES {
        let hash = u128::from(hasher.hash_one(text) >> u8::BITS);
        return LONG << LENGTH_SHIFT | hash << u64::BITS | NOT_STORED;
    }
    let mut code = Code::default();
    code[..text.len()].copy_from_slice(text);
    code[MAX_SHORT_BYTES] = text.len() as u8;
    u128::from_le_bytes(code)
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
