//! Lists the values and the levels of one leaf in one row group.
//!
//! Parquet has an *entry* for each value, each missing value and each empty list. Its definition
//! level counts the optional and repeated elements that are present above it, and its repetition
//! level says which list it continues. **Only an entry at the highest definition level has a value.**

use tamis_core::{
    Result,
    arena::Arena,
    bits::{self, words_for},
    budget::{Budget, Buffer},
    column::{Bytes, Column, Values},
    value::Cell,
};

use super::{
    error::Unwritable,
    leaf::{Leaf, Storage},
};

/// The entries of a leaf. Bytes are borrowed from the blocks or from an arena.
pub struct LeafValues<'a> {
    /// Whose they are.
    pub leaf: &'a Leaf,
    /// The definition level of each entry.
    pub definitions: Buffer<u8>,
    /// The repetition level of each entry, or nothing if the leaf is in no list.
    pub repetitions: Buffer<u8>,
    /// The values of a leaf of numbers: integers, or the bits of `f64`s.
    pub words: Buffer<i64>,
    /// The values of any other leaf.
    pub bytes: Buffer<&'a [u8]>,
    arena: &'a Arena,
}

impl<'a> LeafValues<'a> {
    /// An empty list, with room for one value in each of `rows`.
    pub fn new(leaf: &'a Leaf, rows: usize, arena: &'a Arena, budget: &Budget) -> Result<Self> {
        let is_bytes = leaf.stored.storage.is_bytes();
        Ok(Self {
            leaf,
            definitions: Buffer::with_capacity(budget, rows)?,
            repetitions: Buffer::new(budget),
            words: Buffer::with_capacity(budget, if is_bytes { 0 } else { rows })?,
            bytes: Buffer::with_capacity(budget, if is_bytes { rows } else { 0 })?,
            arena,
        })
    }

    /// Adds the rows of a flat column.
    pub fn add_column(&mut self, column: Column<'a>, rows: usize) -> Result<()> {
        let first = self.definitions.len();
        self.definitions
            .resize(first + rows, self.leaf.max_definition)?;
        for word in 0..words_for(rows) {
            let start = 64 * word;
            let len = (rows - start).min(64);
            let missing = !column.present_word(word) & bits::low_bits(len);
            if missing == 0 {
                self.add_values(column.values, start..start + len)?;
                continue;
            }
            if self.leaf.max_definition == 0 {
                return Err(Unwritable::Missing(self.leaf.name()).into());
            }
            for bit in bits::ones(missing) {
                self.definitions[first + start + bit] = 0;
            }
            let present = bits::ones(missing ^ bits::low_bits(len));
            self.add_values(column.values, present.map(|bit| start + bit))?;
        }
        Ok(())
    }

    /// Adds the values of up to 64 rows.
    #[inline(always)]
    fn add_values(&mut self, values: Values<'a>, rows: impl Iterator<Item = usize>) -> Result<()> {
        let count = rows.size_hint().1.unwrap_or(64);
        let stored = &self.leaf.stored;
        match (values, values.lanes(), stored.storage) {
            (_, Some(lanes), Storage::Int64 | Storage::Float64 | Storage::Float32)
                if stored.factor == 1 =>
            {
                self.words.room(count)?.extend(rows.map(|row| lanes[row]));
            }
            (Values::I64(ints), _, Storage::Int32) if stored.factor == 1 => {
                let first = self.words.len();
                self.words.room(count)?.extend(rows.map(|row| ints[row]));
                let added = &self.words[first..];
                // An integer has 32 bits if adding 2^31 leaves the upper half clear.
                let biased = added.iter().map(|int| int.wrapping_add(1 << 31));
                let are_narrow = biased.fold(0, |all, int| all | int) >> 32 == 0;
                if !are_narrow
                    && added
                        .iter()
                        .any(|&int| stored.word_of(int.into()).is_none())
                {
                    return Err(Unwritable::Value(self.leaf.name()).into());
                }
            }
            (Values::Bytes(Bytes::Spans(spans, data)), _, Storage::Bytes) => {
                let bytes_of = |row| Bytes::Spans(spans, data).get(row);
                self.bytes.room(count)?.extend(rows.map(bytes_of));
            }
            _ => {
                for row in rows {
                    self.add_value(values.cell(row))?;
                }
            }
        }
        Ok(())
    }

    /// Adds a value that does not live as long as the list. Its levels are left to the caller.
    pub fn add_copy(&mut self, cell: Cell<'_>) -> Result<()> {
        let cell = match cell {
            Cell::Bytes(bytes) => Cell::Bytes(self.copy(bytes)?),
            Cell::Int(int) => Cell::Int(int),
            Cell::Float(float) => Cell::Float(float),
            Cell::Missing => Cell::Missing,
        };
        self.add_value(cell)
    }

    fn copy(&self, bytes: &[u8]) -> Result<&'a [u8]> {
        let copy = self.arena.slice(bytes.len(), 0)?;
        copy.copy_from_slice(bytes);
        Ok(copy)
    }

    #[inline(always)]
    fn add_value(&mut self, cell: Cell<'a>) -> Result<()> {
        let stored = &self.leaf.stored;
        match (cell, stored.storage) {
            (Cell::Missing, _) => Err(Unwritable::Missing(self.leaf.name()).into()),
            (Cell::Float(float), _) => self.words.push(float.to_bits() as i64),
            (Cell::Int(digits), Storage::Fixed(_)) => {
                self.bytes.push(self.copy(&digits.to_be_bytes())?)
            }
            (Cell::Int(int), _) => match stored.word_of(int) {
                Some(word) => self.words.push(word),
                None => Err(Unwritable::Value(self.leaf.name()).into()),
            },
            (Cell::Bytes(bytes), Storage::Fixed(len)) if bytes.len() != len as usize => {
                Err(Unwritable::Value(self.leaf.name()).into())
            }
            (Cell::Bytes(bytes), _) => self.bytes.push(bytes),
        }
    }
}
