//! Turns each value of a key into a *code* of 16 bytes, a column at a time.
//!
//! A number is its own code, and so is a text of up to 15 bytes, under its length: `"ab"` is
//! `0x0200_…_0000_6261`. A longer text is a mark and its number among the [`UniqueTexts`]. **Two
//! values of a column have the same code exactly when `=` holds or both are missing.**

use std::hash::BuildHasher;

use bytemuck::{cast, pod_read_unaligned};
use foldhash::quality::RandomState;
use tamis_core::{
    Result,
    budget::{Budget, Buffer},
    column::{Bytes, Values},
    dictionary::{AnyColumn, CodedColumn, DictionaryId},
    types::{FloatOrder, PhysicalType, float_key, key_float},
    value::Cell,
};
use wide::u8x16;

use super::{slots::NO_ENTRY, texts::UniqueTexts};

/// A code, as little-endian bytes, so that a short text can be borrowed from it.
pub type Code = [u8; 16];

/// No value has this code: it is below every decimal, and its top byte is no length.
pub const MISSING: u128 = 1 << 127;

/// The longest text that a code holds. The sixteenth byte is for the length.
const MAX_SHORT_BYTES: usize = 15;
const LENGTH_SHIFT: usize = 8 * MAX_SHORT_BYTES;

/// Marks a longer text, whose number is in the low bits.
const LONG: u128 = 16 << LENGTH_SHIFT;

/// Marks a longer text that has no number. No key is stored with it.
const UNKNOWN: u128 = 17 << LENGTH_SHIFT;

/// For each length, the bits of a text that its code has (0, `0xff`, `0xffff` and so on), and the other bits
/// of that code. The last is for any longer text, which has no number yet.
static SHORT_CODES: [[Code; 2]; MAX_SHORT_BYTES + 2] = {
    let mut codes = [[[0; 16], UNKNOWN.to_le_bytes()]; MAX_SHORT_BYTES + 2];
    let mut len = 0;
    while len <= MAX_SHORT_BYTES {
        let mask: u128 = (1 << (8 * len)) - 1;
        codes[len] = [
            mask.to_le_bytes(),
            ((len as u128) << LENGTH_SHIFT).to_le_bytes(),
        ];
        len += 1;
    }
    codes
};

/// The numbers of one dictionary's long entries take no more than one part in this many of a table's
/// limit.
const ENTRY_NUMBERS_SHARE: usize = 16;

/// Long texts are hashed, and their slots prefetched, this many at a time.
const LONG_TEXT_STEP: usize = 64;

/// Whether two values of a column are the same key.
pub fn are_equal(left: Cell<'_>, right: Cell<'_>, order: FloatOrder) -> bool {
    match (left, right) {
        (Cell::Float(left), Cell::Float(right)) => {
            float_code(left, order) == float_code(right, order)
        }
        _ => left == right,
    }
}

/// Adds a value to the hash of a key. Unlike a code, it is the same in every table.
#[inline(always)]
pub fn hash_cell(hash: u64, cell: Cell<'_>, order: FloatOrder, hasher: &RandomState) -> u64 {
    match cell {
        Cell::Missing => hasher.hash_one(hash),
        Cell::Int(int) => hasher.hash_one((hash, int)),
        Cell::Float(float) => hasher.hash_one((hash, float_code(float, order))),
        Cell::Bytes(bytes) => hasher.hash_one((hash, bytes)),
    }
}

/// In the numeric order -0 equals 0. Adding 0 turns the one into the other, and adding -0 changes
/// nothing.
#[inline(always)]
fn float_code(float: f64, order: FloatOrder) -> u128 {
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

/// The first `count` of an encoder's long rows, among some rows of a column.
#[derive(Clone, Copy)]
struct LongRows<'a> {
    column: AnyColumn<'a>,
    rows: &'a [u32],
    count: usize,
    may_insert: bool,
}

/// A list that is filled without a branch. It must have room for every index that it is offered.
pub struct IndexList<'a> {
    pub indexes: &'a mut [u32],
    pub len: usize,
}

impl IndexList<'_> {
    /// Every index is written, and is overwritten by the next unless it is wanted.
    #[inline(always)]
    pub fn push_if(&mut self, index: usize, is_wanted: bool) {
        self.indexes[self.len] = index as u32;
        self.len += usize::from(is_wanted);
    }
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

    /// Sets the code of each row from the place of its value, which is its own or its entry's. It gives
    /// the bits that any of those codes has.
    #[inline(never)]
    fn fill(
        &mut self,
        column: AnyColumn<'_>,
        rows: &[u32],
        code_of: impl Fn(usize) -> Code,
    ) -> u128 {
        let mut all_bits = u8x16::default();
        let mut at = self.part;
        let (codes, width) = (&mut *self.codes, self.width);
        let mut set = |place: u32| {
            let code = code_of(place as usize);
            codes[at] = code;
            all_bits |= u8x16::from_array(code);
            at += width;
        };
        match column.coded() {
            None => rows.iter().for_each(|&row| set(row)),
            Some(coded) => rows.iter().for_each(|&row| set(coded.codes[row as usize])),
        }
        u128::from_le_bytes(all_bits.to_array())
    }

    /// Lists the indexes of those among the first `count` codes that are [`UNKNOWN`], and gives their number.
    fn list_unknown(&self, count: usize, indexes: &mut [u32]) -> usize {
        let mut list = IndexList { indexes, len: 0 };
        for index in 0..count {
            let mark = self.codes[index * self.width + self.part][MAX_SHORT_BYTES];
            list.push_if(index, u128::from(mark) == UNKNOWN >> LENGTH_SHIFT);
        }
        list.len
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

    /// The bytes that their lists may grow by, if so many are added.
    pub fn growth_bytes(&self, texts: usize) -> usize {
        self.long_texts.slots.growth_bytes(texts) + self.long_texts.heap.growth_bytes(texts)
    }

    /// Whether the long texts are too many for the cache.
    pub fn has_many_texts(&self) -> bool {
        self.long_texts.slots.are_many()
    }

    /// The number of different long texts.
    pub fn long_text_count(&self) -> usize {
        self.long_texts.heap.count()
    }

    /// No key has more long text than this.
    pub fn longest_key(&self) -> usize {
        let parts = self.has_long_texts.iter().filter(|&&own| own);
        parts.count() * self.long_texts.heap.longest
    }

    /// The length of the long texts of a key.
    pub fn text_bytes(&self, key: &[Code]) -> usize {
        let numbers = self.numbered(key).filter_map(|(_, text)| text);
        numbers.map(|own| self.long_texts.heap.get(own).len()).sum()
    }

    /// Each code of a key, with the number of its long text if it has one.
    #[inline(always)]
    fn numbered(&self, key: &[Code]) -> impl Iterator<Item = (u128, Option<usize>)> {
        let parts = key.iter().zip(&self.has_long_texts);
        parts.map(|(&code, &may_be_long)| {
            let code = u128::from_le_bytes(code);
            let is_long = may_be_long && code >> LENGTH_SHIFT == LONG >> LENGTH_SHIFT;
            (code, is_long.then_some(code as u32 as usize))
        })
    }

    /// The highest number of a long text in a key, if it has one.
    #[inline(always)]
    pub fn newest_text(&self, key: &[Code]) -> Option<usize> {
        self.numbered(key)
            .fold(None, |newest, (_, text)| newest.max(text))
    }

    /// The codes of a key, with the hash of each long text in place of its number. They are then the same
    /// in every table.
    #[inline(always)]
    pub fn portable_codes(&self, key: &[Code], hasher: &RandomState) -> impl Iterator<Item = u128> {
        self.numbered(key).map(|(code, text)| match text {
            Some(number) => LONG | u128::from(hasher.hash_one(self.long_texts.heap.get(number))),
            None => code,
        })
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
    #[inline(never)]
    pub fn encode(
        &mut self,
        column: AnyColumn<'_>,
        rows: &[u32],
        mut target: Target<'_>,
        may_insert: bool,
    ) -> Result<()> {
        let order = self.order;
        // Naming a common layout gives it a loop of its own.
        let all_bits = match column.values() {
            Values::Bytes(Bytes::Spans(spans, data)) => target.fill(column, rows, move |place| {
                text_code(Bytes::Spans(spans, data), place)
            }),
            Values::Bytes(Bytes::Offsets(offsets, data)) => {
                target.fill(column, rows, move |place| {
                    text_code(Bytes::Offsets(offsets, data), place)
                })
            }
            Values::Bytes(texts) => target.fill(column, rows, move |place| text_code(texts, place)),
            Values::I64(ints) => target.fill(column, rows, move |place| {
                (ints[place] as u128).to_le_bytes()
            }),
            Values::F64(floats) => target.fill(column, rows, move |place| {
                float_code(floats[place], order).to_le_bytes()
            }),
            values => target.fill(column, rows, |place| {
                let code = match values.cell(place) {
                    Cell::Int(int) => int as u128,
                    Cell::Float(float) => float_code(float, order),
                    Cell::Missing | Cell::Bytes(_) => MISSING,
                };
                code.to_le_bytes()
            }),
        };
        self.long_rows.grow_to(rows.len(), 0)?;
        if let Values::Bytes(texts) = column.values()
            && all_bits & LONG != 0
            && let long_count @ 1.. = target.list_unknown(rows.len(), &mut self.long_rows)
        {
            self.has_long_texts[target.part] = true;
            let long = LongRows {
                column,
                rows,
                count: long_count,
                may_insert,
            };
            match texts {
                Bytes::Spans(spans, data) => self
                    .encode_long_texts(long, &mut target, |at| Bytes::Spans(spans, data).get(at)),
                _ => self.encode_long_texts(long, &mut target, |at| texts.get(at)),
            }?;
        }
        column.for_each_missing(rows, |index| target.set(index, MISSING));
        Ok(())
    }

    #[inline(never)]
    fn encode_long_texts<'t>(
        &mut self,
        long: LongRows<'_>,
        target: &mut Target<'_>,
        text_at: impl Fn(usize) -> &'t [u8],
    ) -> Result<()> {
        let LongRows { column, rows, .. } = long;
        let known = self.entry_numbers[target.part].of(column, self.max_entries)?;
        let texts = &mut self.long_texts;
        let mut pending = [(0, &[][..], 0); LONG_TEXT_STEP];
        for step in self.long_rows[..long.count].chunks(LONG_TEXT_STEP) {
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
                let text = text_at(place);
                if text.len() <= MAX_SHORT_BYTES {
                    target.set(index as usize, padded_code(text));
                    continue;
                }
                let hash = texts.hash(text);
                texts.slots.prefetch(hash);
                pending[count] = (index as usize, text, hash);
                count += 1;
            }
            if texts.slots.are_many() {
                for &(_, _, hash) in &pending[..count] {
                    texts.prefetch_text(hash);
                }
            }
            for &(index, text, hash) in &pending[..count] {
                let Some(number) = texts.number(text, hash, long.may_insert)? else {
                    target.set(index, UNKNOWN);
                    continue;
                };
                target.set(index, LONG | u128::from(number));
                if !known.is_empty() {
                    known[column.place(rows[index] as usize)] = number;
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

/// The code of a short text, if 16 bytes can be loaded from its start, and otherwise [`UNKNOWN`].
#[inline(always)]
fn text_code(texts: Bytes<'_>, place: usize) -> Code {
    let (data, start, end) = texts.locate(place);
    let Some(head) = data.get(start..start.wrapping_add(size_of::<Code>())) else {
        return UNKNOWN.to_le_bytes();
    };
    let [mask, rest] =
        SHORT_CODES[end.wrapping_sub(start).min(MAX_SHORT_BYTES + 1)].map(u8x16::from_array);
    cast(pod_read_unaligned::<u8x16>(head) & mask | rest)
}

/// The code of any short text.
fn padded_code(text: &[u8]) -> u128 {
    let mut code = Code::default();
    code[..text.len()].copy_from_slice(text);
    code[MAX_SHORT_BYTES] = text.len() as u8;
    u128::from_le_bytes(code)
}
