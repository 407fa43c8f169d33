//! Evaluates a predicate or an added column once for each entry of a dictionary.
//!
//! The entries go through the ordinary kernels, as batches of their own. A row then only looks up
//! the result by its code. One more row stands for a missing value, which `coalesce` can turn into
//! a result.
//!
//! **No row need have a given entry**, so an entry that gives no value or does not fit is no error.
//! The column is then computed row by row.

use std::array::from_fn;

use bytemuck::cast_slice;
use tamis_core::{
    Result,
    arena::Arena,
    bits::{self, Bits, WORD_ROWS, words_for},
    budget::{Budget, Buffer},
    column::{Bytes, Column, Values},
    decoded::Slot,
    dictionary::{CodedColumn, Dictionary, DictionaryId},
    simd::Simd,
    types::{DataType, PhysicalType, type_info},
    value::Cell,
};

use crate::{formula::Output, kernel::all_or_none, statistics::PruneDecision};

/// The entries that are evaluated at a time.
const STEP_ENTRIES: usize = 1024;
const STEP_WORDS: usize = STEP_ENTRIES / WORD_ROWS;

/// The results for one dictionary may take one part in this many of the memory that is free.
const FREE_MEMORY_PARTS: usize = 32;

// The result of a predicate for one entry, as flags.
const HOLDS: u8 = 1;
const IS_KNOWN: u8 = 2;
const FLAG_BITS: u32 = 2;

/// The flags of so many entries fit a word of a table that [`Simd::permute`] reads.
const ENTRIES_PER_WORD: usize = (u32::BITS / FLAG_BITS) as usize;
const TABLE_WORDS: usize = 32;

/// Whether there is room for a result of this many bytes.
fn has_room(bytes: usize, budget: &Budget) -> bool {
    bytes <= budget.available() / FREE_MEMORY_PARTS
}

/// Gives each bit a byte of its own: `0b101` becomes `0x01_00_01`.
fn bytes_of_bits(bits: u8) -> u64 {
    const LOW_BITS: u64 = 0x0101_0101_0101_0101;
    // Each byte keeps one bit of a copy, which the addition carries up to the byte's top.
    let own_bits = (u64::from(bits) * LOW_BITS) & 0x8040_2010_0804_0201;
    (own_bits + 0x7f * LOW_BITS) >> 7 & LOW_BITS
}

/// The entries as columns of a few rows, each with its number of rows. The last is one missing row.
fn steps(dictionary: Dictionary<'_>) -> impl Iterator<Item = (Column<'_>, usize)> {
    let missing = Column {
        values: dictionary.values,
        present: Some(Bits::from_words(&[0; STEP_WORDS])),
    };
    let starts = (0..dictionary.len).step_by(STEP_ENTRIES);
    starts
        .map(move |start| {
            let rows = STEP_ENTRIES.min(dictionary.len - start);
            (dictionary.column().skip(start), rows)
        })
        .chain([(missing, 1)])
}

/// The result of a predicate for each entry, and then for a missing value.
pub(crate) struct EntryTruths {
    flags: Buffer<u8>,
    shortcut: Shortcut,
}

/// A quicker way to the flags of an entry than their list.
#[derive(Clone, Copy)]
enum Shortcut {
    /// They are those of the first.
    AllAlike,
    /// They lie side by side in this word, which a vector can shift by each code.
    Packed(u64),
    /// They lie side by side in these, among which some vectors can pick.
    Table([u32; TABLE_WORDS]),
    None,
}

impl Shortcut {
    fn to(flags: &[u8]) -> Self {
        if flags.iter().all(|own| *own == flags[0]) {
            return Self::AllAlike;
        }
        let pack = |flags: &[u8]| {
            let flags = flags.iter().map(|&own| u64::from(own));
            flags.rfold(0, |packed, own| packed << FLAG_BITS | own)
        };
        if flags.len() <= (u64::BITS / FLAG_BITS) as usize {
            return Self::Packed(pack(flags));
        }
        if flags.len() > ENTRIES_PER_WORD * TABLE_WORDS {
            return Self::None;
        }
        let mut table = [0; TABLE_WORDS];
        for (word, flags) in table.iter_mut().zip(flags.chunks(ENTRIES_PER_WORD)) {
            *word = pack(flags) as u32;
        }
        Self::Table(table)
    }
}

impl EntryTruths {
    /// Runs `test` on the entries, unless there is no room for the results. It is given a column,
    /// the rows to test, and the masks for the hits and for the known rows.
    pub fn new(
        dictionary: Dictionary<'_>,
        budget: &Budget,
        mut test: impl FnMut(Column<'_>, &[u64], [&mut [u64]; 2]) -> Result<()>,
    ) -> Result<Option<Self>> {
        if !has_room(dictionary.len, budget) {
            return Ok(None);
        }
        let mut truths = Buffer::with_capacity(budget, dictionary.len + 1)?;
        for (column, rows) in steps(dictionary) {
            let mut masks = [[0; STEP_WORDS]; 3];
            let [care, hits, known] = masks.each_mut().map(|mask| &mut mask[..words_for(rows)]);
            bits::fill(care, rows);
            test(column, care, [hits, known])?;
            let bytes = cast_slice::<u64, u8>(hits)
                .iter()
                .zip(cast_slice::<u64, u8>(known));
            let mut flags = [0; STEP_ENTRIES / 8];
            for (flags, (&hits, &known)) in flags.iter_mut().zip(bytes) {
                *flags = u64::from(HOLDS) * bytes_of_bits(hits)
                    + u64::from(IS_KNOWN) * bytes_of_bits(known);
            }
            truths.extend(&cast_slice(&flags)[..rows])?;
        }
        Ok(Some(Self {
            shortcut: Shortcut::to(&truths[..dictionary.len]),
            flags: truths,
        }))
    }

    /// What the predicate may be on rows that have any of the entries, or perhaps a missing value.
    pub fn judge(&self, may_be_missing: bool) -> PruneDecision {
        let possible = &self.flags[..self.flags.len() - usize::from(!may_be_missing)];
        let is_true = |flags: &u8| *flags == HOLDS | IS_KNOWN;
        PruneDecision {
            may_be_true: possible.iter().any(is_true),
            may_be_other: !possible.iter().all(is_true),
        }
    }

    /// Marks the hits and the known rows, in each word that has a row in `care`.
    #[inline(always)]
    pub fn look_up<S: Simd>(
        &self,
        simd: S,
        column: CodedColumn<'_>,
        care: &[u64],
        [hits, known]: [&mut [u64]; 2],
    ) {
        let of_missing = self.flags[column.dictionary.len];
        // The flags of several words are written first, since a vector stalls if it is read just
        // after its parts were written.
        let mut flags = [[self.flags[0]; WORD_ROWS]; STEP_WORDS];
        let steps = column.codes.chunks(STEP_ENTRIES);
        for (step, (codes, care)) in steps.zip(care.chunks(STEP_WORDS)).enumerate() {
            for ((flags, codes), &care) in flags.iter_mut().zip(codes.chunks(WORD_ROWS)).zip(care) {
                if care != 0 {
                    self.write_flags(simd, codes, flags);
                }
            }
            for (index, (flags, &care)) in flags.iter().zip(care).enumerate() {
                if care == 0 {
                    continue;
                }
                let word = step * STEP_WORDS + index;
                let flags = simd.block(flags);
                let present = column.present_word(word);
                for (flag, out) in [(HOLDS, &mut hits[word]), (IS_KNOWN, &mut known[word])] {
                    let own = simd.block_and(flags, simd.block(&[flag; WORD_ROWS]));
                    let of_missing = all_or_none(of_missing & flag != 0);
                    *out = simd.block_eq(own, flag) & present | of_missing & !present;
                }
            }
        }
    }

    /// Gives each code its flags, unless all have those of the first entry.
    #[inline(always)]
    fn write_flags<S: Simd>(&self, simd: S, codes: &[u32], out: &mut [u8; WORD_ROWS]) {
        match &self.shortcut {
            Shortcut::AllAlike => {}
            Shortcut::Packed(packed) => {
                for (flags, &code) in out.iter_mut().zip(codes) {
                    *flags = packed.wrapping_shr(FLAG_BITS * code) as u8;
                }
            }
            Shortcut::Table(table) if S::PERMUTES_QUICKLY && codes.len() == WORD_ROWS => {
                let steps = out.as_chunks_mut::<16>().0.iter_mut();
                for (out, codes) in steps.zip(codes.as_chunks::<16>().0) {
                    let places = from_fn(|lane| codes[lane] / ENTRIES_PER_WORD as u32);
                    let words = simd.permute(table, places);
                    *out = from_fn(|lane| words[lane].wrapping_shr(FLAG_BITS * codes[lane]) as u8);
                }
            }
            Shortcut::Table(_) | Shortcut::None => {
                let all = &self.flags[..];
                for (flags, &code) in out.iter_mut().zip(codes) {
                    *flags = all[code as usize];
                }
            }
        }
    }
}

/// The value of an added column for each entry, as a dictionary with the same codes.
pub struct EntryValues {
    id: DictionaryId,
    physical_type: PhysicalType,
    /// The bits of each number, or the span of each text in `bytes`.
    words: Buffer<u64>,
    bytes: Buffer<u8>,
}

impl EntryValues {
    /// Runs `compute` on the entries. It says whether all their values fit. There is no result unless
    /// each entry has a value and a missing row has none.
    pub(crate) fn new(
        dictionary: Dictionary<'_>,
        data_type: DataType,
        budget: &Budget,
        mut compute: impl FnMut(Column<'_>, &mut Output<'_>) -> Result<bool>,
    ) -> Result<Option<Self>> {
        let physical_type = type_info(data_type).physical_type;
        let mut words = Buffer::new(budget);
        let mut bytes = Buffer::new(budget);
        for (column, rows) in steps(dictionary) {
            if !has_room(size_of::<u64>() * dictionary.len + bytes.len(), budget) {
                return Ok(None);
            }
            let arena = Arena::new(budget);
            let mut slot = Slot::new(&arena, physical_type, rows)?;
            let mut wanted = [0; STEP_WORDS];
            let wanted = &mut wanted[..words_for(rows)];
            bits::fill(wanted, rows);
            let Some(target) = slot.decode_target(wanted) else {
                continue;
            };
            let bytes = &mut bytes;
            let mut output = Output {
                data_type,
                target,
                bytes,
            };
            let all_fit = compute(column, &mut output)?;
            let has_values = column.cell(0) != Cell::Missing;
            let (values, present) = output.target.parts::<u64>();
            if !all_fit || bits::count(present) != if has_values { rows } else { 0 } {
                return Ok(None);
            }
            if has_values {
                words.extend(&values[..rows])?;
            }
        }
        Ok(Some(Self {
            id: DictionaryId::unused(),
            physical_type,
            words,
            bytes,
        }))
    }

    /// Whether the values of a type take 64 bits each, as those of such a dictionary must.
    pub(crate) fn can_hold(data_type: DataType) -> bool {
        !matches!(
            type_info(data_type).physical_type,
            PhysicalType::Bit | PhysicalType::I128
        )
    }

    /// The values.
    pub fn dictionary(&self) -> Dictionary<'_> {
        let words = &self.words[..];
        Dictionary {
            id: self.id,
            len: words.len(),
            values: match self.physical_type {
                PhysicalType::F64 => Values::F64(bytemuck::cast_slice(words)),
                PhysicalType::I64 => Values::I64(bytemuck::cast_slice(words)),
                PhysicalType::Bytes => {
                    Values::Bytes(Bytes::Spans(bytemuck::cast_slice(words), &self.bytes))
                }
                _ => Values::U64(words),
            },
        }
    }
}

#[cfg(test)]
mod tests {
    use tamis_core::{dispatch, simd::Level};

    use super::*;

    #[test]
    fn each_row_gets_the_result_of_its_entry_in_a_dictionary_of_any_size() {
        const ROWS: usize = 1500;
        let holds = |entry: i64| entry % 3 == 0 || entry % 7 == 1;
        for len in [1, 2, 32, 33, 100, 512, 513] {
            let entries = Vec::from_iter(0..len as i64);
            let dictionary = Dictionary {
                id: DictionaryId::unused(),
                values: Values::I64(&entries),
                len,
            };
            let test = |column: Column<'_>, care: &[u64], [hits, known]: [&mut [u64]; 2]| {
                for row in bits::rows(care) {
                    if let Cell::Int(entry) = column.cell(row) {
                        bits::set(hits, row, holds(entry as i64));
                        bits::set(known, row, entry % 5 != 4);
                    }
                }
                Ok(())
            };
            let truths = EntryTruths::new(dictionary, &Budget::unlimited(), test);
            let truths = truths.unwrap().unwrap();
            let codes = Vec::from_iter((0..ROWS).map(|row| (row * 11 % len) as u32));
            let column = CodedColumn {
                codes: &codes,
                present: None,
                dictionary,
            };
            for level in Level::available() {
                let [mut care, mut hits, mut known] = [(); 3].map(|()| vec![0; words_for(ROWS)]);
                bits::fill(&mut care, ROWS);
                let results = [&mut hits[..], &mut known[..]];
                dispatch!(level, |simd| truths.look_up(simd, column, &care, results));
                for (row, &code) in codes.iter().enumerate() {
                    let found = [&hits, &known].map(|mask| Bits::from_words(mask).get(row));
                    assert_eq!(found, [holds(code.into()), code % 5 != 4], "{len} {row}");
                }
            }
        }
    }
}
