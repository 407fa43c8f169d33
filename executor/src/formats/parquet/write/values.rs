//! Lists the values and the levels of one leaf in one row group.
//!
//! Parquet has an *entry* for each value, each missing value and each empty list. Its definition
//! level counts the optional and repeated elements that are present above it, and its repetition
//! level says which list it continues. **Only an entry at the highest definition level has a value.**

use tamis_core::{
    Result,
    arena::Arena,
    bits::{self, Bits, words_for},
    budget::{Budget, Buffer},
    column::{Bytes, Column, Values},
    dictionary::{CodedColumn, DictionaryId},
    simd::append_looked_up,
    value::Cell,
    vector::{Selection, list_rows},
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
    /// Once a dictionary has been added, the place in those lists of each value. They then hold each of
    /// its entries that is used only once.
    pub places: Option<Buffer<u32>>,
    /// The latest dictionary, and the place of each of its entries.
    latest: Option<(DictionaryId, Buffer<u32>)>,
    arena: &'a Arena,
}

/// The place of an entry that no row has used.
const UNUSED: u32 = u32::MAX;

/// So many rows are searched at once for an entry that had not been used.
const STEP: usize = 32;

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
            places: None,
            latest: None,
            arena,
        })
    }

    /// The length of its list of values.
    fn listed(&self) -> u32 {
        (self.words.len() + self.bytes.len()) as u32
    }

    /// Adds the rows of a flat column.
    pub fn add_column(&mut self, column: Column<'a>, rows: usize) -> Result<()> {
        let first_place = self.listed();
        self.add_levels(column.present, rows)?;
        for (start, present) in present_words(column.present, rows) {
            if present == !0 {
                self.add_values(column.values, start..start + 64)?;
            } else {
                self.add_values(column.values, bits::ones(present).map(|bit| start + bit))?;
            }
        }
        let new_places = first_place..self.listed();
        if let Some(places) = &mut self.places {
            places.room(new_places.len())?.extend(new_places);
        }
        Ok(())
    }

    /// Adds the rows of a column that is a dictionary. An entry is listed when it is first used.
    pub fn add_codes(&mut self, column: CodedColumn<'a>) -> Result<()> {
        let CodedColumn {
            codes,
            present,
            dictionary,
        } = column;
        let budget = &self.words.budget().clone();
        self.add_levels(present, codes.len())?;
        let mut places = match self.places.take() {
            Some(places) => places,
            None => {
                let mut places = Buffer::with_capacity(budget, self.definitions.charged_bytes())?;
                places.room(0)?.extend(0..self.listed());
                places
            }
        };
        let mut entry_places = match self.latest.take() {
            Some((id, entry_places)) if id == dictionary.id => entry_places,
            _ => Buffer::filled(budget, dictionary.len, UNUSED)?,
        };
        let mut present_codes = Buffer::new(budget);
        let mut codes = codes;
        if present.is_some() {
            let mut mask = Buffer::new(budget);
            let words = present_words(present, codes.len()).map(|(_, word)| word);
            mask.room(words_for(codes.len()))?.extend(words);
            let mut rows = Buffer::new(budget);
            list_rows(&mask, &mut rows)?;
            Selection::of_mask(&rows, &mask).copy(codes, present_codes.room(rows.len())?);
            codes = &present_codes;
        }
        let first = places.len();
        append_looked_up(&entry_places, codes, places.room(codes.len())?);
        let steps = places[first..].chunks_mut(STEP).zip(codes.chunks(STEP));
        for (step, codes) in steps {
            // `UNUSED` has every bit, and no place has the highest bit.
            if step.iter().fold(0, |all, place| all | place) != UNUSED {
                continue;
            }
            for (place, &code) in step.iter_mut().zip(codes) {
                let entry_place = &mut entry_places[code as usize];
                if *entry_place == UNUSED {
                    *entry_place = self.add_entry(dictionary.values, code)?;
                }
                *place = *entry_place;
            }
        }
        self.places = Some(places);
        self.latest = Some((dictionary.id, entry_places));
        Ok(())
    }

    /// Lists an entry of a dictionary, and gives its place.
    #[cold]
    fn add_entry(&mut self, entries: Values<'a>, code: u32) -> Result<u32> {
        self.add_value(entries.cell(code as usize))?;
        Ok(self.listed() - 1)
    }

    /// Adds the definition levels of some rows of a flat column.
    fn add_levels(&mut self, present: Option<Bits<'_>>, rows: usize) -> Result<()> {
        let first = self.definitions.len();
        self.definitions
            .resize(first + rows, self.leaf.max_definition)?;
        if present.is_none() {
            return Ok(());
        }
        for (start, present) in present_words(present, rows) {
            let missing = !present & bits::low_bits(rows - start);
            if missing != 0 && self.leaf.max_definition == 0 {
                return Err(Unwritable::Missing(self.leaf.name()).into());
            }
            for bit in bits::ones(missing) {
                self.definitions[first + start + bit] = 0;
            }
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
            (Values::Bytes(Bytes::Offsets(offsets, data)), _, Storage::Bytes) => {
                let bytes_of = |row| Bytes::Offsets(offsets, data).get(row);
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

/// The first of each 64 rows, and a bit for each of them that is present.
fn present_words(present: Option<Bits<'_>>, rows: usize) -> impl Iterator<Item = (usize, u64)> {
    (0..words_for(rows)).map(move |index| {
        let word = present.map_or(!0, |bits| bits.word(index));
        (64 * index, word & bits::low_bits(rows - 64 * index))
    })
}
