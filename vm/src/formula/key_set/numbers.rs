//! Gives each key of a table the number of its row.
//!
//! Integers that lie close together, as the IDs of most tables do, are places in a list and need no
//! hash. Any other key has its number beside its slot.

use tamis_core::{
    Error, Result, bits,
    bits::WORD_ROWS,
    budget::{Budget, Buffer},
    column::{Bytes, Column, Values},
    schema::Field,
    simd::prefetch,
    types::DataType,
};

use super::{
    FIRST_SLOTS, FREE, Key, KeySet, OFFSET_BITS, RowNumbers, Scalar, Slots, each_key, long_key,
};

/// The number of a place that no key has.
const NO_ROW: u32 = u32::MAX;

/// A list is used if it has no more than this many places for each row.
const MAX_PLACES_PER_ROW: u64 = 8;

/// There are two to four slots for each key, and a number beside each.
const BYTES_PER_KEY: usize = 3 * (size_of::<u64>() + size_of::<u32>());

/// Makes the error for two rows that have the same key.
type OnRepeat<'a> = &'a dyn Fn([usize; 2]) -> Error;

/// Notes the row of a key, unless it has one already.
#[inline(always)]
fn set_row(number: &mut u32, row: usize, on_repeat: OnRepeat<'_>) -> Result<()> {
    match std::mem::replace(number, row as u32) {
        NO_ROW => Ok(()),
        earlier => Err(on_repeat([earlier as usize, row])),
    }
}

impl KeySet {
    /// About what [`numbered`](Self::numbered) takes for so many rows of so many bytes.
    pub fn numbered_bytes(fields: &[Field], rows: usize, row_bytes: usize) -> usize {
        match fields {
            [only] if only.data_type() == DataType::Int64 => rows * BYTES_PER_KEY,
            _ => rows * BYTES_PER_KEY + row_bytes,
        }
    }

    /// The keys of `count` rows, each with the number of its row. A key with a missing part is left out.
    pub fn numbered(
        fields: &[Field],
        columns: &[Column<'_>],
        count: usize,
        budget: &Budget,
        on_repeat: OnRepeat<'_>,
    ) -> Result<Self> {
        let mut set = Self::new(budget)?;
        let mut wanted = Buffer::filled(budget, bits::words_for(count), 0)?;
        bits::fill(&mut wanted, count);
        for present in columns.iter().filter_map(|column| column.present) {
            present.intersect(&mut wanted);
        }
        let only = match (fields, columns) {
            ([field], [column]) => Some((field.data_type(), column.values)),
            _ => None,
        };
        if let Some((DataType::Int64, Values::I64(integers))) = only {
            set.numbers = dense(integers, &wanted, budget, on_repeat)?;
            if set.numbers.is_some() {
                return Ok(set);
            }
            set.short = Slots::new(budget, (2 * count + 1).next_power_of_two().max(FIRST_SLOTS))?;
        }
        set.add_rows(fields, columns, &wanted)?;
        let places = 1 + set.short.slots.len() + set.long.slots.len();
        let mut rows = Buffer::filled(budget, places, NO_ROW)?;
        match only {
            Some((DataType::Int64, Values::I64(integers))) => {
                set.note_rows(&wanted, &mut rows, on_repeat, |row| {
                    Key::Short(integers[row] as u64)
                })?;
            }
            Some((DataType::String, Values::Bytes(texts))) => {
                set.note_rows(&wanted, &mut rows, on_repeat, |row| {
                    Key::of_bytes(texts.get(row))
                })?;
            }
            _ => each_key(fields, columns, 0..count, |row, key| {
                let place = set.place(key, set.hash(key)).unwrap_or(0);
                set_row(&mut rows[place], row, on_repeat)
            })?,
        }
        set.numbers = Some(RowNumbers::BySlot { rows, count });
        Ok(set)
    }

    /// Notes the row of each key. The slots of 64 are prefetched before any is read.
    #[inline(always)]
    fn note_rows<'a>(
        &self,
        wanted: &[u64],
        rows: &mut [u32],
        on_repeat: OnRepeat<'_>,
        key_at: impl Fn(usize) -> Key<'a>,
    ) -> Result<()> {
        for (word, &wanted) in wanted.iter().enumerate() {
            let mut hashes = [0; WORD_ROWS];
            for bit in bits::ones(wanted) {
                hashes[bit] = self.prefetch(key_at(WORD_ROWS * word + bit), rows);
            }
            for bit in bits::ones(wanted) {
                let row = WORD_ROWS * word + bit;
                let place = self.place(key_at(row), hashes[bit]).unwrap_or(0);
                set_row(&mut rows[place], row, on_repeat)?;
            }
        }
        Ok(())
    }

    /// The first place of the slots that a key may be in.
    #[inline(always)]
    fn first_place(&self, key: Key<'_>) -> usize {
        match key {
            Key::Short(_) => 1,
            Key::Long(_) => 1 + self.short.slots.len(),
        }
    }

    /// Asks the cache for the first slot of a key and for its number, and gives its hash.
    #[inline(always)]
    fn prefetch(&self, key: Key<'_>, rows: &[u32]) -> u64 {
        let hash = self.hash(key);
        let slots = &self.table_of(key).slots;
        let position = hash as usize & (slots.len() - 1);
        prefetch(slots, position);
        prefetch(rows, self.first_place(key) + position);
        hash
    }

    /// Where a key is: at 0 for zero, and then in the short slots and in the long ones.
    #[inline(always)]
    fn place(&self, key: Key<'_>, hash: u64) -> Option<usize> {
        let position = match key {
            Key::Short(FREE) => return self.has_zero.then_some(0),
            Key::Short(word) => self.short.find(hash, |slot| slot == word),
            Key::Long(key) => self.long.find(hash, |slot| {
                (slot ^ hash) >> OFFSET_BITS == 0 && long_key(&self.bytes, slot) == key
            }),
        };
        (self.table_of(key).slots[position] != FREE).then(|| self.first_place(key) + position)
    }

    /// The rows that its own keys came from.
    fn held_rows(&self) -> u64 {
        match self.numbers {
            Some(RowNumbers::Dense { count, .. } | RowNumbers::BySlot { count, .. }) => {
                count as u64
            }
            None => 0,
        }
    }

    /// No key has a number as great as this.
    pub(in crate::formula) fn number_limit(&self) -> u64 {
        self.held_rows() + self.stored.as_ref().map_or(0, |own| own.number_limit()) + 1
    }

    #[inline(always)]
    pub(super) fn held_number(&self, key: Key<'_>, hash: u64) -> Option<u32> {
        let number = match (self.numbers.as_ref()?, key) {
            (RowNumbers::Dense { least, rows, .. }, Key::Short(word)) => {
                *rows.get(word.wrapping_sub(*least as u64) as usize)?
            }
            (RowNumbers::Dense { .. }, Key::Long(_)) => NO_ROW,
            (RowNumbers::BySlot { rows, .. }, _) => rows[self.place(key, hash)?],
        };
        (number != NO_ROW).then_some(number)
    }

    /// The number of a key, or -1 if it is not in the set.
    #[inline(always)]
    fn number(&self, key: Key<'_>, hash: u64) -> i64 {
        let stored = || Some(self.held_rows() + self.stored_number(key)?);
        let number = self.held_number(key, hash).map(u64::from).or_else(stored);
        number.map_or(-1, |number| number as i64)
    }

    /// The number of the key that some values make, or -1. None may be missing.
    pub(in crate::formula) fn number_of<'a, 's: 'a>(
        &self,
        values: impl ExactSizeIterator<Item = &'a Scalar<'s>>,
    ) -> i64 {
        let mut buffer = Vec::new();
        let key = Key::of(values.map(|value| -> &Scalar<'s> { value }), &mut buffer);
        self.number(key, self.hash(key))
    }

    /// Gives each of the `wanted` rows the number of its integer, or -1.
    pub(in crate::formula) fn number_integers(
        &self,
        integers: &[i64],
        wanted: &[u64],
        out: &mut [i64],
    ) {
        if let (Some(RowNumbers::Dense { least, rows, .. }), None) = (&self.numbers, &self.stored) {
            for (number, integer) in out.iter_mut().zip(integers) {
                let row = rows.get(integer.wrapping_sub(*least) as usize);
                *number = i64::from(*row.unwrap_or(&NO_ROW) as i32);
            }
            return;
        }
        self.number_each(wanted, out, |row| Key::Short(integers[row] as u64));
    }

    /// The same for the texts from the row `first`.
    pub(in crate::formula) fn number_texts(
        &self,
        texts: Bytes<'_>,
        first: usize,
        wanted: &[u64],
        out: &mut [i64],
    ) {
        self.number_each(wanted, out, |row| Key::of_bytes(texts.get(first + row)));
    }

    /// All slots are prefetched before any is read.
    #[inline(always)]
    fn number_each<'a>(&self, wanted: &[u64], out: &mut [i64], key_at: impl Fn(usize) -> Key<'a>) {
        let count = out.len();
        let rows = match &self.numbers {
            Some(RowNumbers::BySlot { rows, .. }) => &rows[..],
            _ => &[],
        };
        for row in bits::rows(wanted).take_while(|&row| row < count) {
            out[row] = self.prefetch(key_at(row), rows) as i64;
        }
        for row in bits::rows(wanted).take_while(|&row| row < count) {
            out[row] = self.number(key_at(row), out[row] as u64);
        }
    }
}

/// The list for the `wanted` integers, if there are some and they lie close together.
fn dense(
    integers: &[i64],
    wanted: &[u64],
    budget: &Budget,
    on_repeat: OnRepeat<'_>,
) -> Result<Option<RowNumbers>> {
    let widen =
        |(least, most): (i64, i64), row: usize| (least.min(integers[row]), most.max(integers[row]));
    let (least, most) = bits::rows(wanted).fold((i64::MAX, i64::MIN), widen);
    let count = integers.len();
    if least > most || most.abs_diff(least) >= MAX_PLACES_PER_ROW * count as u64 {
        return Ok(None);
    }
    let mut rows = Buffer::filled(budget, most.abs_diff(least) as usize + 1, NO_ROW)?;
    for row in bits::rows(wanted) {
        set_row(
            &mut rows[integers[row].abs_diff(least) as usize],
            row,
            on_repeat,
        )?;
    }
    Ok(Some(RowNumbers::Dense { least, rows, count }))
}
