//! A set of keys, for `in`. A key is one value or several.
//!
//! **Equal values must have equal encodings, whatever their columns' types**: the integer 2, the
//! decimal 2.0 and the float 2.0 are one key. So a set stays right if a column's type is widened.
//!
//! A lone integer, or a lone text of up to 7 bytes, is held in its slot. Any other key is held as
//! bytes, and its slot has its offset and a part of its hash.
//!
//! - `numbers`: gives each key the number of its row, for a join.
//! - `stored`: the keys that did not fit in memory.

mod numbers;
mod stored;

use std::{fmt, hash::BuildHasher, sync::Arc};

use foldhash::quality::RandomState;
use tamis_core::{
    Result, bits,
    budget::{Budget, Buffer},
    column::{Bytes, Column, Values},
    schema::Field,
    simd::{Lanes, prefetch},
    types::DataType,
};

use super::scalar::{Reading, Scalar};

/// Marks a free slot.
const FREE: u64 = 0;

/// The slots of a new table. The number is always a power of two.
const FIRST_SLOTS: usize = 16;

/// The low bits of a long key's slot, which hold its offset plus one.
const OFFSET_BITS: u32 = 40;

/// The bytes before each long key, which hold its length.
const LENGTH_BYTES: usize = size_of::<u64>();

/// A hash table with linear probing, at most half full.
struct Slots {
    slots: Buffer<u64>,
    len: usize,
}

impl Slots {
    fn new(budget: &Budget, count: usize) -> Result<Self> {
        Ok(Self {
            slots: Buffer::filled(budget, count, FREE)?,
            len: 0,
        })
    }

    /// What the first two slots for this hash hold.
    #[inline(always)]
    fn first_two(&self, hash: u64) -> [u64; 2] {
        let mask = self.slots.len() - 1;
        let position = hash as usize;
        [
            self.slots[position & mask],
            self.slots[position.wrapping_add(1) & mask],
        ]
    }

    /// The position of the slot that `is_match` accepts, or else of a free one.
    #[inline(always)]
    fn find(&self, hash: u64, is_match: impl Fn(u64) -> bool) -> usize {
        let mask = self.slots.len() - 1;
        let mut position = hash as usize & mask;
        while self.slots[position] != FREE && !is_match(self.slots[position]) {
            position = (position + 1) & mask;
        }
        position
    }

    #[inline(always)]
    fn has(&self, hash: u64, is_match: impl Fn(u64) -> bool) -> bool {
        self.slots[self.find(hash, is_match)] != FREE
    }

    /// Adds an entry that is not in the table.
    fn add(&mut self, entry: u64, hash_of: impl Fn(u64) -> u64) -> Result<()> {
        if 2 * self.len >= self.slots.len() {
            let mut larger = Self::new(self.slots.budget(), 2 * self.slots.len())?;
            for &old in self.slots.iter().filter(|&&slot| slot != FREE) {
                larger.place(old, hash_of(old));
            }
            *self = larger;
        }
        self.place(entry, hash_of(entry));
        Ok(())
    }

    fn place(&mut self, entry: u64, hash: u64) {
        let position = self.find(hash, |_| false);
        self.slots[position] = entry;
        self.len += 1;
    }
}

/// An encoded key.
#[derive(Clone, Copy)]
enum Key<'a> {
    Short(u64),
    Long(&'a [u8]),
}

impl<'a> Key<'a> {
    /// Lends its bytes, after one that says whether it is long.
    fn with_bytes<T>(self, visit: impl FnOnce(&[u8]) -> T) -> T {
        match self {
            Self::Short(word) => {
                let mut bytes = [0; 1 + size_of::<u64>()];
                bytes[1..].copy_from_slice(&word.to_le_bytes());
                visit(&bytes)
            }
            Self::Long(bytes) => visit(&[&[1], bytes].concat()),
        }
    }

    /// A short text has its length in the top byte: `ab` is `0x02000000_00006261`.
    #[inline(always)]
    fn of_bytes(bytes: &'a [u8]) -> Self {
        if bytes.len() >= size_of::<u64>() {
            return Self::Long(bytes);
        }
        let word = bytes
            .iter()
            .rfold(0, |word, &byte| word << 8 | u64::from(byte));
        Self::Short(word | (bytes.len() as u64) << 56)
    }

    /// Encodes some values, of which none is missing. `buffer` must be empty.
    fn of<'s: 'a>(
        mut values: impl ExactSizeIterator<Item = &'a Scalar<'s>>,
        buffer: &'a mut Vec<u8>,
    ) -> Self {
        let is_alone = values.len() == 1;
        for value in &mut values {
            let integer = match value {
                Scalar::Bool(truth) => Some(i64::from(*truth)),
                Scalar::Number(number) => number.to_integer().and_then(|n| n.try_into().ok()),
                _ => None,
            };
            match (integer, value) {
                (Some(integer), _) if is_alone => return Self::Short(integer as u64),
                (_, Scalar::Bytes(bytes)) if is_alone => return Self::of_bytes(bytes),
                (Some(integer), _) => push_part(buffer, b'i', &integer.to_le_bytes()),
                (_, Scalar::Bytes(bytes)) => push_part(buffer, b'b', bytes),
                _ => push_part(buffer, b'n', value.to_string().as_bytes()),
            }
        }
        Self::Long(buffer)
    }
}

/// Appends one value of a key, after a tag for its encoding and its length.
fn push_part(buffer: &mut Vec<u8>, tag: u8, bytes: &[u8]) {
    buffer.push(tag);
    buffer.extend((bytes.len() as u32).to_le_bytes());
    buffer.extend(bytes);
}

/// The numbers of the keys that a set holds.
enum RowNumbers {
    /// The row of each integer from `least` on. The set's slots are empty.
    Dense {
        least: i64,
        rows: Buffer<u32>,
        count: usize,
    },
    /// The row of the key at each [place](KeySet::place).
    BySlot { rows: Buffer<u32>, count: usize },
}

/// Keys that are kept elsewhere, as [`KeySet::encode_rows`] has encoded them.
pub trait StoredKeys: Send + Sync {
    /// A number that only this key has, if it is among them. One that cannot tell must end the run.
    fn number(&self, key: &[u8]) -> Option<u64>;

    /// No number is as great as this.
    fn number_limit(&self) -> u64;
}

/// The distinct keys of a list or of a table. Its memory is charged to a budget.
pub struct KeySet {
    hasher: RandomState,
    short: Slots,
    /// Whether the short key that equals [`FREE`] is in the set.
    has_zero: bool,
    long: Slots,
    /// Each long key, after its length.
    bytes: Buffer<u8>,
    /// There are some if the keys are those of a join.
    numbers: Option<RowNumbers>,
    stored: Option<Arc<dyn StoredKeys>>,
}

impl KeySet {
    /// An empty set.
    pub fn new(budget: &Budget) -> Result<Self> {
        Ok(Self {
            hasher: RandomState::default(),
            short: Slots::new(budget, FIRST_SLOTS)?,
            has_zero: false,
            long: Slots::new(budget, FIRST_SLOTS)?,
            bytes: Buffer::new(budget),
            numbers: None,
            stored: None,
        })
    }

    /// The memory that it takes.
    pub fn bytes(&self) -> usize {
        size_of_val(&*self.short.slots) + size_of_val(&*self.long.slots) + self.bytes.len()
    }

    /// The number of keys in its slots.
    pub(crate) fn len(&self) -> usize {
        self.short.len + self.long.len + usize::from(self.has_zero)
    }

    /// Whether it has no key.
    pub fn is_empty(&self) -> bool {
        let has_dense_keys = matches!(self.numbers, Some(RowNumbers::Dense { .. }));
        self.len() == 0 && !has_dense_keys && self.stored.is_none()
    }

    /// Adds the key of each of some `rows`, unless a part of it is missing.
    pub fn add_rows(
        &mut self,
        fields: &[Field],
        columns: &[Column<'_>],
        rows: &[u64],
    ) -> Result<()> {
        let readings = fields.iter().map(|field| Reading::of(field.data_type()));
        let readings: Vec<Reading> = readings.collect();
        if let [column] = columns {
            match (fields[0].data_type(), column.values) {
                (DataType::Int64, Values::I64(integers)) => {
                    return self.add_each(*column, rows, |row| Key::Short(integers[row] as u64));
                }
                (DataType::String, Values::Bytes(texts)) => {
                    return self.add_each(*column, rows, |row| Key::of_bytes(texts.get(row)));
                }
                _ => {}
            }
        }
        let mut values = Vec::new();
        for row in bits::rows(rows) {
            values.clear();
            for (reading, column) in readings.iter().zip(columns) {
                values.push(reading.scalar(column.cell(row)));
            }
            self.add(&values)?;
        }
        Ok(())
    }

    /// Adds the keys of one column. Searching 64 at a time first brings their slots into the cache.
    fn add_each<'a>(
        &mut self,
        column: Column<'_>,
        rows: &[u64],
        key_at: impl Fn(usize) -> Key<'a>,
    ) -> Result<()> {
        for (word, &wanted) in rows.iter().enumerate() {
            let present = wanted & column.present_word(word);
            let known = self.contains_each(present, |bit| key_at(64 * word + bit));
            for bit in bits::ones(present & !known) {
                self.add_key(key_at(64 * word + bit))?;
            }
        }
        Ok(())
    }

    /// Adds a key, unless a part of it is missing.
    pub(crate) fn add(&mut self, values: &[Scalar<'_>]) -> Result<()> {
        if values.iter().any(|value| matches!(value, Scalar::Missing)) {
            return Ok(());
        }
        let mut buffer = Vec::new();
        self.add_key(Key::of(values.iter(), &mut buffer))
    }

    #[inline(always)]
    fn add_key(&mut self, key: Key<'_>) -> Result<()> {
        let hash = self.hash(key);
        if self.has(key, hash) {
            return Ok(());
        }
        match key {
            Key::Short(FREE) => self.has_zero = true,
            Key::Short(word) => self.short.add(word, |word| self.hasher.hash_one(word))?,
            Key::Long(key) => {
                let entry = hash >> OFFSET_BITS << OFFSET_BITS | (self.bytes.len() as u64 + 1);
                self.bytes.extend(&(key.len() as u64).to_le_bytes())?;
                self.bytes.extend(key)?;
                let hash_of = |entry| self.hasher.hash_one(long_key(&self.bytes, entry));
                self.long.add(entry, hash_of)?;
            }
        }
        Ok(())
    }

    #[inline]
    fn stored_number(&self, key: Key<'_>) -> Option<u64> {
        let stored = self.stored.as_ref()?;
        key.with_bytes(|bytes| stored.number(bytes))
    }

    #[inline(always)]
    fn table_of(&self, key: Key<'_>) -> &Slots {
        match key {
            Key::Short(_) => &self.short,
            Key::Long(_) => &self.long,
        }
    }

    #[inline(always)]
    fn hash(&self, key: Key<'_>) -> u64 {
        match key {
            Key::Short(word) => self.hasher.hash_one(word),
            Key::Long(bytes) => self.hasher.hash_one(bytes),
        }
    }

    #[inline(always)]
    fn has(&self, key: Key<'_>, hash: u64) -> bool {
        match key {
            Key::Short(FREE) => self.has_zero,
            Key::Short(word) => self.short.has(hash, |slot| slot == word),
            Key::Long(key) => self.long.has(hash, |slot| {
                (slot ^ hash) >> OFFSET_BITS == 0 && long_key(&self.bytes, slot) == key
            }),
        }
    }

    /// Whether some values, of which none is missing, are a key.
    pub(super) fn contains<'a, 's: 'a>(
        &self,
        values: impl ExactSizeIterator<Item = &'a Scalar<'s>>,
    ) -> bool {
        let mut buffer = Vec::new();
        let key = Key::of(values.map(|value| -> &Scalar<'s> { value }), &mut buffer);
        self.has(key, self.hash(key)) || self.stored_number(key).is_some()
    }

    /// Which of the `wanted` among 64 integers are keys.
    pub(super) fn contains_integers(&self, integers: &Lanes, wanted: u64) -> u64 {
        self.contains_anywhere(wanted, |row| Key::Short(integers[row] as u64))
    }

    /// Which of the `wanted` among the 64 texts from the row `first` are keys.
    pub(super) fn contains_texts(&self, texts: Bytes<'_>, first: usize, wanted: u64) -> u64 {
        self.contains_anywhere(wanted, |row| Key::of_bytes(texts.get(first + row)))
    }

    #[inline(always)]
    fn contains_anywhere<'a>(&self, wanted: u64, key_at: impl Fn(usize) -> Key<'a>) -> u64 {
        let held = self.contains_each(wanted, &key_at);
        if self.stored.is_none() {
            return held;
        }
        held | bits::retain(wanted & !held, |row| {
            self.stored_number(key_at(row)).is_some()
        })
    }

    /// A large table is not in the cache, and whether a row is in it cannot be predicted. So the
    /// first two slots of every row are read in a loop without branches, in which the reads overlap.
    /// That decides most short keys. Only the other rows are searched for.
    #[inline(always)]
    fn contains_each<'a>(&self, wanted: u64, key_at: impl Fn(usize) -> Key<'a>) -> u64 {
        let mut keys = [(Key::Short(FREE), 0); 64];
        for row in bits::ones(wanted) {
            let key = key_at(row);
            let hash = self.hash(key);
            let slots = &self.table_of(key).slots;
            prefetch(slots, hash as usize & (slots.len() - 1));
            keys[row] = (key, hash);
        }
        let mut slots = [[FREE; 2]; 64];
        for (slots, &(key, hash)) in slots.iter_mut().zip(&keys) {
            *slots = self.table_of(key).first_two(hash);
        }
        let mut found = 0;
        let mut may_be_keys = 0;
        for (row, (&(key, hash), [first, second])) in keys.iter().zip(slots).enumerate() {
            let goes_on = (first != FREE) & (second != FREE);
            let may_be_key = match key {
                Key::Short(FREE) => true,
                Key::Short(word) => {
                    found |= u64::from((first == word) | (second == word)) << row;
                    goes_on
                }
                Key::Long(_) => goes_on | (first != FREE) & ((first ^ hash) >> OFFSET_BITS == 0),
            };
            may_be_keys |= u64::from(may_be_key) << row;
        }
        wanted & found
            | bits::retain(wanted & may_be_keys & !found, |row| {
                let (key, hash) = keys[row];
                self.has(key, hash)
            })
    }
}

/// The key that a slot of the long table points at.
#[inline(always)]
fn long_key(bytes: &[u8], slot: u64) -> &[u8] {
    let offset = (slot & bits::low_bits(OFFSET_BITS as usize)) as usize - 1;
    let (length, rest) = bytes[offset..].split_at(LENGTH_BYTES);
    &rest[..bytemuck::pod_read_unaligned::<u64>(length) as usize]
}

/// Calls `visit` with each of some rows whose key has no missing part, and that key.
fn each_key(
    fields: &[Field],
    columns: &[Column<'_>],
    rows: impl Iterator<Item = usize>,
    mut visit: impl FnMut(usize, Key<'_>) -> Result<()>,
) -> Result<()> {
    let readings = Vec::from_iter(fields.iter().map(|field| Reading::of(field.data_type())));
    let mut values = Vec::new();
    let mut buffer = Vec::new();
    for row in rows.filter(|&row| columns.iter().all(|column| column.is_present(row))) {
        values.clear();
        buffer.clear();
        for (reading, column) in readings.iter().zip(columns) {
            values.push(reading.scalar(column.cell(row)));
        }
        visit(row, Key::of(values.iter(), &mut buffer))?;
    }
    Ok(())
}

impl fmt::Debug for KeySet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "KeySet({} keys)", self.len())
    }
}
