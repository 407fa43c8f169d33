//! The values of one derived column in one batch: flat, or as codes into a joined table or into the
//! converted entries of a dictionary. Codes are decoded only if their values are asked for.

use tamis_core::{
    Result,
    arena::Arena,
    bits::{self, Bits, WORD_ROWS},
    budget::Budget,
    column::{Bytes, Column, Values},
    decoded::{DecodeTarget, Slot},
    dictionary::{CodedColumn, Dictionary, DictionaryId, PerEntry},
    types::{PhysicalType, type_info},
    vector::Vector,
};
use tamis_vm::machine::ColumnProvider;

use super::bind::{Argument, DerivedColumn};

/// One derived column of a batch.
pub(super) struct DerivedValues<'a> {
    slot: Slot<'a>,
    /// What the texts in the slot point into.
    bytes: &'a [u8],
    coded: Option<CodedColumn<'a>>,
}

impl<'a> DerivedValues<'a> {
    /// The column whose values are all in a slot.
    pub fn flat(slot: Slot<'a>, bytes: &'a [u8]) -> Self {
        Self {
            slot,
            bytes,
            coded: None,
        }
    }

    /// The column of some codes into the values of a vector.
    pub fn coded(
        coded: CodedColumn<'a>,
        physical_type: PhysicalType,
        arena: &'a Arena,
    ) -> Result<Self> {
        Ok(Self {
            slot: Slot::new(arena, physical_type, coded.codes.len())?,
            bytes: match coded.dictionary.values {
                Values::Bytes(Bytes::Offsets(_, bytes)) => bytes,
                _ => &[],
            },
            coded: Some(coded),
        })
    }

    /// Makes the `wanted` rows readable as values.
    pub fn load(&mut self, wanted: &[u64]) {
        if let Some(coded) = self.coded
            && let Some(target) = self.slot.decode_target(wanted)
        {
            decode(coded, target);
        }
    }

    pub fn column(&self) -> Column<'_> {
        self.slot.column(self.bytes)
    }

    /// Its codes, if it has them. Bools never come so.
    pub fn codes(&self) -> Option<CodedColumn<'_>> {
        let has_bools = |own: &CodedColumn<'_>| matches!(own.dictionary.values, Values::Bits(_));
        self.coded.filter(|own| !has_bools(own))
    }
}

/// The codes of the `wanted` rows of a batch, from the numbers of their keys among the rows of `table`.
pub(super) fn codes_of_keys<'a>(
    numbers: Column<'_>,
    (dictionary, table): (Dictionary<'a>, Column<'_>),
    (rows, wanted): (usize, &[u64]),
    arena: &'a Arena,
) -> Result<CodedColumn<'a>> {
    let codes = arena.slice(rows, 0)?;
    let present = arena.slice(wanted.len(), 0)?;
    let lanes = numbers.values.lanes().unwrap_or_default();
    let words = codes.chunks_mut(WORD_ROWS).zip(lanes.chunks(WORD_ROWS));
    for (index, (codes, lanes)) in words.enumerate() {
        let mut found = 0;
        for (bit, (code, &number)) in codes.iter_mut().zip(lanes).enumerate() {
            let is_found = (number as u64) < dictionary.len as u64;
            *code = if is_found { number as u32 } else { 0 };
            found |= u64::from(is_found) << bit;
        }
        found &= wanted[index] & numbers.present_word(index);
        if table.present.is_some() {
            found = bits::retain(found, |bit| table.is_present(codes[bit] as usize));
        }
        present[index] = found;
    }
    Ok(CodedColumn {
        codes,
        present: Some(Bits::from_words(present)),
        dictionary,
    })
}

/// The results of a conversion for the latest dictionary of its argument.
pub(super) struct ConvertedEntries {
    latest: PerEntry<Option<(DictionaryId, Vector)>>,
    budget: Budget,
}

impl ConvertedEntries {
    /// Converted entries take up to about this many times as much as they did before.
    const MAX_GROWTH: usize = 4;

    pub fn new(budget: &Budget) -> Self {
        Self {
            latest: PerEntry::default(),
            budget: budget.clone(),
        }
    }

    /// The `wanted` rows of a column as codes, if it is a conversion of a dictionary whose entries all
    /// fit its type, and take up to about `max_bytes`.
    pub fn convert<'a>(
        &'a mut self,
        column: &DerivedColumn,
        batch: &mut dyn ColumnProvider,
        wanted: &[u64],
        max_bytes: usize,
        arena: &'a Arena,
    ) -> Result<Option<CodedColumn<'a>>> {
        let (Some(converter), &[Argument::Stored(stored)]) =
            (&column.converter, &column.arguments[..])
        else {
            return Ok(None);
        };
        let is_coded = batch.load_codes(stored, wanted)?;
        let fits = |own: &CodedColumn<'_>| own.dictionary.bytes() * Self::MAX_GROWTH <= max_bytes;
        let Some(coded) = batch.codes(stored).filter(|own| is_coded && fits(own)) else {
            return Ok(None);
        };
        let physical_type = type_info(column.field.data_type()).physical_type;
        let convert = || converter.for_entries(coded.dictionary, physical_type, &self.budget);
        let Some(Some((id, values))) = self.latest.get(coded.dictionary, batch.rows(), convert)?
        else {
            return Ok(None);
        };
        let dictionary = Dictionary {
            id: *id,
            values: values.column().values,
            len: values.rows(),
        };
        with_dictionary(coded, dictionary, arena).map(Some)
    }
}

/// A copy of some codes, for another dictionary that has as many entries.
fn with_dictionary<'a>(
    coded: CodedColumn<'_>,
    dictionary: Dictionary<'a>,
    arena: &'a Arena,
) -> Result<CodedColumn<'a>> {
    let codes = arena.slice(coded.codes.len(), 0)?;
    codes.copy_from_slice(coded.codes);
    let present = arena.slice(bits::words_for(codes.len()), 0)?;
    for (index, word) in present.iter_mut().enumerate() {
        *word = coded.present_word(index);
    }
    Ok(CodedColumn {
        codes,
        present: Some(Bits::from_words(present)),
        dictionary,
    })
}

fn decode(coded: CodedColumn<'_>, mut target: DecodeTarget<'_>) {
    let values = coded.dictionary.values;
    for (index, &wanted) in target.rows.iter().enumerate() {
        let present = wanted & coded.present_word(index);
        let rows = bits::ones(present).map(|bit| WORD_ROWS * index + bit);
        let entries = rows.map(|row| (row, coded.codes[row] as usize));
        match (values, values.lanes()) {
            (_, Some(lanes)) => {
                let (out, _) = target.parts::<i64>();
                entries.for_each(|(row, entry)| out[row] = lanes[entry]);
            }
            (Values::Bytes(Bytes::Offsets(offsets, _)), _) => {
                let (out, _) = target.parts::<[u32; 2]>();
                entries.for_each(|(row, entry)| out[row] = [offsets[entry], offsets[entry + 1]]);
            }
            _ => entries.for_each(|(row, entry)| target.set(row, values.cell(entry))),
        }
        target.present[index] |= present;
    }
}
