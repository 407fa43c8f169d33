//! Turns each value of a key into a *code* of 16 bytes, a column at a time.
//!
//! A number is its own code, and so is a text of up to 15 bytes, under its length: `"ab"` is
//! `0x0200_…_0000_6261`. A longer text is a mark and its number among the [`UniqueTexts`]. **Two
//! values of a column have the same code exactly when `=` holds or both are missing.**

use tamis_core::{
    Result,
    budget::{Budget, Buffer},
    column::{Bytes, Values},
    dictionary::{AnyColumn, CodedColumn, DictionaryId},
    types::{FloatOrder, PhysicalType, float_key, key_float},
    value::Cell,
};

use super::{slots::NO_ENTRY, texts::UniqueTexts};

/// A code, as little-endian bytes, so that a short text can be borrowed from it.
pub type Code = [u8; 16];

/// No value has this code: it is below every decimal, and its top byte is no length.
const MISSING: u128 = 1 << 127;

/// The longest text that a code holds. The sixteenth byte is for the length.
const MAX_SHORT_BYTES: usize = 15;
const LENGTH_SHIFT: usize = 8 * MAX_SHORT_BYTES;

/// Marks a longer text, whose number is in the low bits.
const LONG: u128 = 16 << LENGTH_SHIFT;

/// Marks a longer text that has no number. No key is stored with it.
const UNKNOWN: u128 = 17 << LENGTH_SHIFT;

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

/// The numbers of one dictionary's long entries take no more than one part in this many of a table's
/// limit.
const ENTRY_NUMBERS_SHARE: usize = 16;

/// Long texts are hashed, and their slots prefetched, this many at a time.
const LONG_TEXT_STEP: usize = 32;

/// Whether two values of a column are the same key.
pub fn are_equal(left: Cell<'_>, right: Cell<'_>, order: FloatOrder) -> bool {
    match (left, right) {
        (Cell::Float(left), Cell::Float(right)) => {
            float_code(left, order) == float_code(right, order)
        }
        _ => left == right,
    }
}

/// In the numeric order -0 equals 0. Adding 0 turns the one into the other, and adding -0 changes
/// nothing.
#[inline(always)]
pub fn float_code(float: f64, order: FloatOrder) -> u128 {
    let zero = match order {
        FloatOrder::Numeric => 0.0,
        _ => -0.0,
    };
    float_key(float + zero) as u128
}

/// Makes the codes of the keys of one table.
pub struct Encoder {
    order: FloatOrder,
    long_texts: UniqueTexts,
    /// One for each column of the key.
    entry_numbers: Vec<EntryNumbers>,
    /// For each column of the key, whether it has had a long text.
    has_long_texts: Vec<bool>,
    max_entries: usize,
    /// The indexes, among the rows that are being encoded, of those whose text is not in its code.
    long_rows: Buffer<u32>,
}

/// The number of each long text of a dictionary, as far as rows have had them.
struct EntryNumbers {
    dictionary: Option<DictionaryId>,
    numbers: Buffer<u32>,
}

/// Where the codes of one column go: to every `width`th place.
pub struct Target<'a> {
    pub codes: &'a mut [Code],
    pub width: usize,
    pub part: usize,
}

impl Target<'_> {
    #[inline(always)]
    fn set(&mut self, index: usize, code: u128) {
        self.codes[index * self.width + self.part] = code.to_le_bytes();
    }

    /// Sets the code of each row from the place of its value, which is its own or its entry's.
    #[inline(always)]
    fn fill(
        &mut self,
        column: AnyColumn<'_>,
        rows: &[u32],
        mut code_of: impl FnMut(usize, usize) -> u128,
    ) {
        let part = self.part;
        let keys = self
            .codes
            .chunks_exact_mut(self.width)
            .zip(rows)
            .enumerate();
        match column {
            AnyColumn::Flat(_) => {
                for (index, (key, &row)) in keys {
                    key[part] = code_of(index, row as usize).to_le_bytes();
                }
            }
            AnyColumn::Coded(CodedColumn { codes, .. }) => {
                for (index, (key, &row)) in keys {
                    key[part] = code_of(index, codes[row as usize] as usize).to_le_bytes();
                }
            }
        }
    }
}

impl Encoder {
    /// An encoder for keys of `width` columns, in a table that is meant to stay within `max_bytes`.
    pub fn new(width: usize, order: FloatOrder, max_bytes: usize, budget: &Budget) -> Result<Self> {
        let no_numbers = |_| EntryNumbers {
            dictionary: None,
            numbers: Buffer::new(budget),
        };
        Ok(Self {
            order,
            long_texts: UniqueTexts::new(max_bytes, budget)?,
            entry_numbers: (0..width).map(no_numbers).collect(),
            has_long_texts: vec![false; width],
            max_entries: max_bytes / ENTRY_NUMBERS_SHARE / size_of::<u32>() / width.max(1),
            long_rows: Buffer::new(budget),
        })
    }

    /// The memory that the long texts take.
    pub fn bytes(&self) -> usize {
        self.long_texts.slots.bytes() + self.long_texts.heap.bytes()
    }

    /// The number of different long texts.
    pub fn long_text_count(&self) -> usize {
        self.long_texts.heap.count()
    }

    /// The highest number of a long text in a key, if it has one.
    #[inline(always)]
    pub fn newest_text(&self, key: &[Code]) -> Option<usize> {
        let mut newest = None;
        for (&code, &may_be_long) in key.iter().zip(&self.has_long_texts) {
            let code = u128::from_le_bytes(code);
            if may_be_long && code >> LENGTH_SHIFT == LONG >> LENGTH_SHIFT {
                newest = newest.max(Some(code as u32 as usize));
            }
        }
        newest
    }

    /// Notes how many long texts there may be.
    pub fn expect(&mut self, texts: usize) {
        self.long_texts.slots.expected_entries = texts;
    }

    /// Frees what only encoding needs.
    pub fn close(&mut self) {
        self.long_texts.slots.close();
        self.entry_numbers.clear();
    }

    /// Sets the codes of one column. A new long text is kept only if `may_insert`.
    #[inline(always)]
    pub fn encode(
        &mut self,
        column: AnyColumn<'_>,
        rows: &[u32],
        mut target: Target<'_>,
        may_insert: bool,
    ) -> Result<()> {
        let order = self.order;
        self.long_rows.clear();
        let long_rows = self.long_rows.room(rows.len())?;
        // Naming a common layout gives it a loop of its own.
        match column.values() {
            Values::Bytes(Bytes::Spans(spans, data)) => target.fill(
                column,
                rows,
                #[inline(always)]
                |index, place| text_code(Bytes::Spans(spans, data), place, index, long_rows),
            ),
            Values::Bytes(texts) => target.fill(
                column,
                rows,
                #[inline(always)]
                |index, place| text_code(texts, place, index, long_rows),
            ),
            Values::I64(ints) => target.fill(column, rows, |_, place| ints[place] as u128),
            Values::F64(floats) => {
                target.fill(column, rows, |_, place| float_code(floats[place], order));
            }
            values => target.fill(column, rows, |_, place| match values.cell(place) {
                Cell::Int(int) => int as u128,
                Cell::Float(float) => float_code(float, order),
                Cell::Missing | Cell::Bytes(_) => MISSING,
            }),
        }
        if let Values::Bytes(texts) = column.values()
            && !self.long_rows.is_empty()
        {
            self.has_long_texts[target.part] = true;
            self.encode_long_texts(column, texts, rows, &mut target, may_insert)?;
        }
        if !column.has_all(rows) {
            for (index, &row) in rows.iter().enumerate() {
                if !column.is_present(row as usize) {
                    target.set(index, MISSING);
                }
            }
        }
        Ok(())
    }

    #[inline(never)]
    fn encode_long_texts(
        &mut self,
        column: AnyColumn<'_>,
        texts: Bytes<'_>,
        rows: &[u32],
        target: &mut Target<'_>,
        may_insert: bool,
    ) -> Result<()> {
        let known = self.entry_numbers[target.part].of(column, self.max_entries)?;
        let mut pending = [(0, 0, 0); LONG_TEXT_STEP];
        for step in self.long_rows.chunks(LONG_TEXT_STEP) {
            let mut count = 0;
            for &index in step {
                let row = rows[index as usize] as usize;
                if !column.is_present(row) {
                    continue;
                }
                let place = column.place(row);
                if let Some(&number) = known.get(place).filter(|&&number| number != NO_ENTRY) {
                    target.set(index as usize, LONG | u128::from(number));
                    continue;
                }
                let text = texts.get(place);
                if text.len() <= MAX_SHORT_BYTES {
                    target.set(index as usize, padded_code(text));
                    continue;
                }
                let hash = self.long_texts.hash(text);
                self.long_texts.slots.prefetch(hash);
                pending[count] = (index as usize, place, hash);
                count += 1;
            }
            for &(index, place, hash) in &pending[..count] {
                let Some(number) = self.long_texts.number(texts.get(place), hash, may_insert)?
                else {
                    target.set(index, UNKNOWN);
                    continue;
                };
                target.set(index, LONG | u128::from(number));
                if let Some(known) = known.get_mut(place) {
                    *known = number;
                }
            }
        }
        Ok(())
    }

    /// The value that a stored code stands for.
    #[inline(always)]
    pub fn value<'a>(&'a self, bytes: &'a Code, physical_type: PhysicalType) -> Cell<'a> {
        let code = u128::from_le_bytes(*bytes);
        match physical_type {
            _ if code == MISSING => Cell::Missing,
            PhysicalType::Bytes if code & LONG != 0 => {
                Cell::Bytes(self.long_texts.heap.get(code as u32 as usize))
            }
            PhysicalType::Bytes => Cell::Bytes(&bytes[..(code >> LENGTH_SHIFT) as usize]),
            PhysicalType::F64 => Cell::Float(key_float(code as i64)),
            _ => Cell::Int(code as i128),
        }
    }
}

impl EntryNumbers {
    /// The numbers for the dictionary of a column. There are none if it is flat or too large.
    fn of(&mut self, column: AnyColumn<'_>, max_entries: usize) -> Result<&mut [u32]> {
        let AnyColumn::Coded(CodedColumn { dictionary, .. }) = column else {
            return Ok(&mut []);
        };
        if self.dictionary != Some(dictionary.id) {
            self.dictionary = Some(dictionary.id);
            self.numbers.clear();
            if dictionary.len <= max_entries {
                self.numbers.resize(dictionary.len, NO_ENTRY)?;
            }
        }
        Ok(&mut self.numbers)
    }
}

/// The code of a short text. For any other, the `index` of its row is added to `left`.
#[inline(always)]
fn text_code(texts: Bytes<'_>, place: usize, index: usize, left: &mut Vec<u32>) -> u128 {
    let code = short_text_code(texts, place);
    if code.is_none() {
        left.push(index as u32);
    }
    code.unwrap_or(0)
}

/// The code of a short text, if 16 bytes can be loaded from its start.
#[inline(always)]
fn short_text_code(texts: Bytes<'_>, place: usize) -> Option<u128> {
    let (data, start, end) = texts.locate(place);
    let len = end.wrapping_sub(start);
    let mask = SHORT_MASKS.get(len)?;
    let head = data.get(start..)?.first_chunk()?;
    Some(u128::from_le_bytes(*head) & mask | (len as u128) << LENGTH_SHIFT)
}

/// The code of any short text.
fn padded_code(text: &[u8]) -> u128 {
    let mut code = Code::default();
    code[..text.len()].copy_from_slice(text);
    code[MAX_SHORT_BYTES] = text.len() as u8;
    u128::from_le_bytes(code)
}
