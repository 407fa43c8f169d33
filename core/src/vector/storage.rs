//! An owned column, and adding one value at a time.
//!
//! Rows are only ever added at the end. **A missing row has a value too**, which is arbitrary, or
//! empty for bytes.

use std::{mem, sync::Arc};

use bytemuck::cast_slice;

use crate::{
    Result,
    bits::{self, Bits, WORD_ROWS, words_for},
    budget::{Budget, Buffer},
    cell::Cell,
    column::{Bytes, Column, Values},
    dictionary::{AnyColumn, CodedColumn, Dictionary, DictionaryId},
    types::PhysicalType,
};

/// A short text is copied with one move of this size, which takes no call and no loop.
pub(super) const SHORT_TEXT_BYTES: usize = 32;

/// Arrow's offsets are signed and have 32 bits.
pub(super) const MAX_TEXT_BYTES: usize = i32::MAX as usize;

/// A buffer may have room for one part in this many beyond its rows.
const SPARE_DIVISOR: usize = 8;

/// Some rows of one column.
#[derive(Debug)]
pub struct Vector {
    pub(super) physical_type: PhysicalType,
    pub(super) len: usize,
    /// A bit for each row, and set bits after the last. It is empty while no row is missing.
    pub(super) present: Buffer<u64>,
    pub(super) storage: Storage,
}

/// The values of a vector.
#[derive(Debug)]
pub enum Storage {
    /// A bit for each Bool, and clear bits after the last.
    Bits(Buffer<u64>),
    /// Integers, or the bits of `f64`s.
    Words(Buffer<u64>),
    /// The digits of decimals.
    Wide(Buffer<i128>),
    /// Row `i` is `data[offsets[i]..offsets[i + 1]]`.
    Bytes {
        /// One more than there are rows.
        offsets: Buffer<u32>,
        /// The bytes of all rows.
        data: Buffer<u8>,
    },
    /// The entry of a dictionary that each row has.
    Codes {
        /// One for each row.
        codes: Buffer<u32>,
        /// The dictionary, which other vectors may share.
        entries: Arc<Entries>,
    },
}

/// An owned copy of a dictionary.
#[derive(Debug)]
pub struct Entries {
    pub(super) id: DictionaryId,
    pub(super) values: Vector,
}

impl Entries {
    /// A new dictionary with the rows of a flat vector. No present row may have a missing one's code.
    pub fn new(values: Vector) -> Arc<Self> {
        Arc::new(Self {
            id: DictionaryId::unused(),
            values,
        })
    }

    /// The entries.
    pub fn values(&self) -> &Vector {
        &self.values
    }

    /// The entries, borrowed.
    pub fn dictionary(&self) -> Dictionary<'_> {
        Dictionary {
            id: self.id,
            values: self.values.column().values,
            len: self.values.len,
        }
    }
}

impl Storage {
    /// Flat storage without rows.
    pub(super) fn flat(physical_type: PhysicalType, budget: &Budget) -> Result<Self> {
        Ok(match physical_type {
            PhysicalType::Bit => Self::Bits(Buffer::new(budget)),
            PhysicalType::I128 => Self::Wide(Buffer::new(budget)),
            PhysicalType::Bytes => Self::Bytes {
                offsets: Buffer::filled(budget, 1, 0)?,
                data: Buffer::new(budget),
            },
            _ => Self::Words(Buffer::new(budget)),
        })
    }
}

impl Vector {
    /// A flat vector without rows.
    pub fn new(physical_type: PhysicalType, budget: &Budget) -> Result<Self> {
        Ok(Self {
            physical_type,
            len: 0,
            present: Buffer::new(budget),
            storage: Storage::flat(physical_type, budget)?,
        })
    }

    /// A vector of codes. `present` has a bit for each row and set bits after the last, or is empty.
    pub fn of_codes(entries: &Arc<Entries>, codes: Buffer<u32>, present: Buffer<u64>) -> Self {
        Self {
            physical_type: entries.values.physical_type,
            len: codes.len(),
            present,
            storage: Storage::Codes {
                codes,
                entries: entries.clone(),
            },
        }
    }

    /// How its values are stored.
    pub fn physical_type(&self) -> PhysicalType {
        self.physical_type
    }

    /// The number of its rows.
    #[inline]
    pub fn rows(&self) -> usize {
        self.len
    }

    /// The bytes that it has charged to the budget, without those of a shared dictionary.
    pub fn charged_bytes(&self) -> usize {
        let values = match &self.storage {
            Storage::Bits(words) | Storage::Words(words) => words.charged_bytes(),
            Storage::Wide(values) => values.charged_bytes(),
            Storage::Bytes { offsets, data } => offsets.charged_bytes() + data.charged_bytes(),
            Storage::Codes { codes, .. } => codes.charged_bytes(),
        };
        values + self.present.charged_bytes()
    }

    /// The same without its spare room.
    pub fn used_bytes(&self) -> usize {
        let values = match &self.storage {
            Storage::Bits(words) | Storage::Words(words) => size_of_val(&words[..]),
            Storage::Wide(values) => size_of_val(&values[..]),
            Storage::Bytes { offsets, data } => size_of_val(&offsets[..]) + data.len(),
            Storage::Codes { codes, .. } => size_of_val(&codes[..]),
        };
        values + size_of_val(&self.present[..])
    }

    /// All its values one after another, if they are flat bytes.
    #[inline]
    pub fn all_text(&self) -> &[u8] {
        match &self.storage {
            Storage::Bytes { data, .. } => data,
            _ => &[],
        }
    }

    /// The value of a row, if its values are flat bytes.
    #[inline(always)]
    pub fn text(&self, row: usize) -> &[u8] {
        match &self.storage {
            Storage::Bytes { offsets, data } => {
                &data[offsets[row] as usize..offsets[row + 1] as usize]
            }
            _ => &[],
        }
    }

    /// The length of the longest of those.
    pub fn longest_text(&self) -> usize {
        let Storage::Bytes { offsets, .. } = &self.storage else {
            return 0;
        };
        let lengths = offsets[1..]
            .iter()
            .zip(&offsets[..])
            .map(|(end, start)| end - start);
        lengths.fold(0, u32::max) as usize
    }

    #[inline]
    fn presence(&self) -> Option<Bits<'_>> {
        (!self.present.is_empty()).then(|| Bits::from_words(&self.present))
    }

    /// Its rows. **It has no values to lend if it is [coded](Self::coded).**
    #[inline]
    pub fn column(&self) -> Column<'_> {
        let values = match (&self.storage, self.physical_type) {
            (Storage::Bits(words), _) => Values::Bits(Bits::from_words(words)),
            (Storage::Words(words), PhysicalType::U64) => Values::U64(words),
            (Storage::Words(words), PhysicalType::F64) => Values::F64(cast_slice(words)),
            (Storage::Words(words), _) => Values::I64(cast_slice(words)),
            (Storage::Wide(values), _) => Values::I128(values),
            (Storage::Bytes { offsets, data }, _) => Values::Bytes(Bytes::Offsets(offsets, data)),
            (Storage::Codes { .. }, _) => Column::EMPTY.values,
        };
        Column {
            values,
            present: self.presence(),
        }
    }

    /// Its rows, if they are codes.
    pub fn coded(&self) -> Option<CodedColumn<'_>> {
        let Storage::Codes { codes, entries } = &self.storage else {
            return None;
        };
        Some(CodedColumn {
            codes,
            present: self.presence(),
            dictionary: entries.dictionary(),
        })
    }

    /// Its dictionary, if its rows are codes.
    pub fn entries(&self) -> Option<&Arc<Entries>> {
        match &self.storage {
            Storage::Codes { entries, .. } => Some(entries),
            _ => None,
        }
    }

    /// Its rows, in the form that they have.
    pub fn any_column(&self) -> AnyColumn<'_> {
        let flat = || AnyColumn::Flat(self.column());
        self.coded().map_or_else(flat, AnyColumn::Coded)
    }

    /// The flat vector that has its values: itself, or its dictionary.
    #[inline]
    pub fn values(&self) -> &Self {
        match &self.storage {
            Storage::Codes { entries, .. } => &entries.values,
            _ => self,
        }
    }

    /// Where a row has its value among [those](Self::values), unless it is missing.
    #[inline]
    pub fn place(&self, row: u32) -> Option<u32> {
        let is_present = self.presence().is_none_or(|bits| bits.get(row as usize));
        match &self.storage {
            _ if !is_present => None,
            Storage::Codes { codes, .. } => Some(codes[row as usize]),
            _ => Some(row),
        }
    }

    /// Its values, if each is one word.
    #[inline]
    pub fn words(&self) -> &[u64] {
        match &self.storage {
            Storage::Words(words) => words,
            _ => &[],
        }
    }

    /// The same, to be changed.
    pub fn words_mut(&mut self) -> &mut [u64] {
        match &mut self.storage {
            Storage::Words(words) => words,
            _ => &mut [],
        }
    }

    /// Its bitmap of present rows, unless all are, and its values.
    pub fn into_parts(self) -> (Option<Buffer<u64>>, Storage) {
        let has_missing = !self.present.is_empty();
        (has_missing.then_some(self.present), self.storage)
    }

    /// Counts `count` more rows, which are present unless they are then marked.
    #[inline(always)]
    pub(super) fn advance(&mut self, count: usize) -> Result<()> {
        self.len += count;
        if self.present.is_empty() {
            return Ok(());
        }
        self.present.grow_to(words_for(self.len), !0)
    }

    /// Marks as missing the rows from `first` on that have a bit in `missing`.
    pub(super) fn mark_missing(&mut self, first: usize, missing: u64) -> Result<()> {
        self.present.grow_to(words_for(self.len), !0)?;
        flip_bits(&mut self.present, first, missing);
        Ok(())
    }

    /// Adds a row to a flat vector. A cell of another kind than it holds counts as missing.
    #[inline(always)]
    pub fn push(&mut self, cell: Cell<'_>) -> Result<()> {
        let row = self.len;
        match (&mut self.storage, cell) {
            (Storage::Words(words), Cell::Int(int)) => words.push(int as u64)?,
            (Storage::Words(words), Cell::Float(float)) => words.push(float.to_bits())?,
            (Storage::Wide(values), Cell::Int(int)) => values.push(int)?,
            (Storage::Bits(words), Cell::Int(bit)) => {
                words.grow_to(words_for(row + 1), 0)?;
                bits::set(words, row, bit != 0);
            }
            (_, Cell::Bytes(bytes)) => return self.push_bytes(bytes, bytes.len()),
            _ => return self.pad_to(row + 1),
        }
        self.advance(1)
    }

    /// Adds a row with the first `len` bytes of `from`. It is quickest if `from` runs on after them.
    #[inline(always)]
    pub fn push_bytes(&mut self, from: &[u8], len: usize) -> Result<()> {
        let Storage::Bytes { offsets, data } = &mut self.storage else {
            return self.pad_to(self.len + 1);
        };
        if data.len() + len > MAX_TEXT_BYTES {
            return Err(data.budget().exhausted(len));
        }
        copy_text(data.room(len + SHORT_TEXT_BYTES)?, from, len);
        offsets.push(data.len() as u32)?;
        self.advance(1)
    }

    /// Does what [`push`](Self::push) does for each cell, with one loop for each layout.
    #[inline(always)]
    pub fn extend_cells<'c>(
        &mut self,
        mut cells: impl ExactSizeIterator<Item = Cell<'c>> + Clone,
    ) -> Result<()> {
        let first = self.len;
        let count = cells.len();
        let mut has_missing = false;
        match &mut self.storage {
            Storage::Words(words) => {
                words
                    .room(count)?
                    .extend(cells.clone().map(|cell| match cell {
                        Cell::Int(int) => int as u64,
                        Cell::Float(float) => float.to_bits(),
                        Cell::Missing | Cell::Bytes(_) => {
                            has_missing = true;
                            0
                        }
                    }))
            }
            Storage::Bytes { offsets, data } => {
                let mut texts = Buffer::new(data.budget());
                texts
                    .room(count)?
                    .extend(cells.clone().map(|cell| match cell {
                        Cell::Bytes(text) => text,
                        _ => {
                            has_missing = true;
                            &[]
                        }
                    }));
                append_texts(&texts, offsets, data)?;
            }
            _ => {
                self.reserve(count)?;
                return cells.try_for_each(|cell| self.push(cell));
            }
        }
        self.advance(count)?;
        if has_missing {
            let is_text = self.physical_type == PhysicalType::Bytes;
            for (row, cell) in (first..).zip(cells) {
                if cell == Cell::Missing || matches!(cell, Cell::Bytes(_)) != is_text {
                    self.mark_missing(row, 1)?;
                }
            }
        }
        Ok(())
    }

    /// Adds a row for each word, to a vector of such.
    #[inline(always)]
    pub fn extend_words(&mut self, values: impl ExactSizeIterator<Item = u64>) -> Result<()> {
        let count = values.len();
        let Storage::Words(words) = &mut self.storage else {
            return self.pad_to(self.len + count);
        };
        words.room(count)?.extend(values);
        self.advance(count)
    }

    /// Adds missing rows until it has `rows`.
    #[inline(always)]
    pub fn pad_to(&mut self, rows: usize) -> Result<()> {
        if self.len < rows {
            self.add_missing(rows)?;
        }
        Ok(())
    }

    fn add_missing(&mut self, rows: usize) -> Result<()> {
        match &mut self.storage {
            Storage::Bits(words) => words.resize(words_for(rows), 0)?,
            Storage::Words(words) => words.resize(rows, 0)?,
            Storage::Wide(values) => values.resize(rows, 0)?,
            Storage::Bytes { offsets, data } => offsets.resize(rows + 1, data.len() as u32)?,
            Storage::Codes { codes, .. } => codes.resize(rows, 0)?,
        }
        let first = mem::replace(&mut self.len, rows);
        for start in (first..rows).step_by(WORD_ROWS) {
            self.mark_missing(start, bits::low_bits(rows - start))?;
        }
        Ok(())
    }

    /// Makes room for so many more rows, apart from their text.
    pub fn reserve(&mut self, rows: usize) -> Result<()> {
        match &mut self.storage {
            Storage::Bits(words) => words.room(words_for(rows)).map(drop),
            Storage::Words(words) => words.room(rows).map(drop),
            Storage::Wide(values) => values.room(rows).map(drop),
            Storage::Bytes { offsets: list, .. } | Storage::Codes { codes: list, .. } => {
                list.room(rows).map(drop)
            }
        }
    }

    /// Removes all rows, and keeps the memory.
    pub fn clear(&mut self) {
        self.len = 0;
        self.present.clear();
        match &mut self.storage {
            Storage::Bits(words) | Storage::Words(words) => words.clear(),
            Storage::Wide(values) => values.clear(),
            Storage::Bytes { offsets, data } => {
                offsets.truncate(1);
                data.clear();
            }
            Storage::Codes { codes, .. } => codes.clear(),
        }
    }

    /// Moves its rows to a new vector without copying them. It then has room for about as many
    /// again, with up to `max_text_bytes`.
    pub fn take(&mut self, max_text_bytes: usize) -> Result<Self> {
        let budget = self.present.budget().clone();
        let storage = match &mut self.storage {
            Storage::Bits(words) => Storage::Bits(take_buffer(words, usize::MAX)?),
            Storage::Words(words) => Storage::Words(take_buffer(words, usize::MAX)?),
            Storage::Wide(values) => Storage::Wide(take_buffer(values, usize::MAX)?),
            Storage::Bytes { offsets, data } => {
                let taken = take_buffer(offsets, usize::MAX)?;
                offsets.push(0)?;
                Storage::Bytes {
                    offsets: taken,
                    data: take_buffer(data, max_text_bytes)?,
                }
            }
            Storage::Codes { codes, entries } => Storage::Codes {
                codes: take_buffer(codes, usize::MAX)?,
                entries: entries.clone(),
            },
        };
        Ok(Self {
            physical_type: self.physical_type,
            len: mem::take(&mut self.len),
            present: mem::replace(&mut self.present, Buffer::new(&budget)),
            storage,
        })
    }
}

fn append_texts(texts: &[&[u8]], offsets: &mut Buffer<u32>, data: &mut Buffer<u8>) -> Result<()> {
    let bytes: usize = texts.iter().map(|text| text.len()).sum();
    if data.len() + bytes > MAX_TEXT_BYTES {
        return Err(data.budget().exhausted(bytes));
    }
    let out = data.room(bytes)?;
    offsets.room(texts.len())?.extend(texts.iter().map(|text| {
        out.extend_from_slice(text);
        out.len() as u32
    }));
    Ok(())
}

/// Takes the items of a buffer, without much spare room, and leaves it room for about as many. A few
/// are copied out instead, so that one short block does not make the next grow again.
fn take_buffer<T: Copy>(buffer: &mut Buffer<T>, max_len: usize) -> Result<Buffer<T>> {
    let len = buffer.len();
    let mut taken = Buffer::new(buffer.budget());
    let room = buffer.charged_bytes() / size_of::<T>();
    if 2 * len < room && room <= max_len {
        taken.extend(buffer)?;
        buffer.clear();
        return Ok(taken);
    }
    mem::swap(buffer, &mut taken);
    if taken.charged_bytes() > size_of::<T>() * (len + 2 * len / SPARE_DIVISOR) + SHORT_TEXT_BYTES {
        taken.shrink_to_fit();
    }
    buffer.room((len + len / SPARE_DIVISOR).min(max_len))?;
    Ok(taken)
}

/// Inverts the bits of `words` from `first` on that are set in `flipped`.
#[inline]
pub(super) fn flip_bits(words: &mut [u64], first: usize, flipped: u64) {
    let shifted = u128::from(flipped) << (first % WORD_ROWS);
    words[first / WORD_ROWS] ^= shifted as u64;
    if let Some(next) = words.get_mut(first / WORD_ROWS + 1) {
        *next ^= (shifted >> WORD_ROWS) as u64;
    }
}

/// Appends the first `len` bytes of `from`. `out` must have room for them and for
/// [`SHORT_TEXT_BYTES`] more.
#[inline(always)]
fn copy_text(out: &mut Vec<u8>, from: &[u8], len: usize) {
    match from.first_chunk::<SHORT_TEXT_BYTES>() {
        Some(head) if len <= SHORT_TEXT_BYTES => {
            let end = out.len() + len;
            out.extend_from_slice(head);
            out.truncate(end);
        }
        _ => copy_long_text(out, &from[..len]),
    }
}

/// Copies the first `len` bytes of `from` to the start of `out`, and perhaps [`SHORT_TEXT_BYTES`].
#[inline(always)]
pub(super) fn put_text(out: &mut [u8], from: &[u8], len: usize) {
    match (
        from.first_chunk::<SHORT_TEXT_BYTES>(),
        out.first_chunk_mut(),
    ) {
        (Some(head), Some(room)) if len <= SHORT_TEXT_BYTES => *room = *head,
        _ => put_long_text(&mut out[..len], &from[..len]),
    }
}

#[inline(never)]
fn put_long_text(out: &mut [u8], text: &[u8]) {
    out.copy_from_slice(text);
}

/// Inlined, this would be joined with the copy of a fixed size into one call that is given the length.
#[inline(never)]
fn copy_long_text(out: &mut Vec<u8>, text: &[u8]) {
    out.extend_from_slice(text);
}
