//! Makes a vector of rows that are picked from several others, as sorting and merging do.

use super::storage::{MAX_TEXT_BYTES, SHORT_TEXT_BYTES, Storage, Vector, put_text};
use crate::{
    Result,
    bits::{WORD_ROWS, words_for},
    budget::{Budget, Buffer},
    cell::Cell,
    simd::prefetch,
    types::PhysicalType,
};

/// A text is asked for so many rows before it is copied.
const PREFETCH_ROWS: usize = 16;

/// One row of one of several sources.
#[derive(Clone, Copy, Debug)]
pub struct Pick {
    /// The position of the source in its list.
    pub source: u32,
    /// The row of that source.
    pub row: u32,
}

/// One column of several blocks, as flat vectors of one type. There is at least one.
pub struct Sources<'a> {
    first: &'a Vector,
    /// The bitmap of each, which is empty if it has no missing row.
    present: Vec<&'a [u64]>,
    /// Only the list for their kind of storage is filled.
    words: Vec<&'a [u64]>,
    wide: Vec<&'a [i128]>,
    texts: Vec<(&'a [u32], &'a [u8])>,
}

impl<'a> Sources<'a> {
    /// Lists the buffers of the vectors.
    pub fn new(first: &'a Vector, later: impl Iterator<Item = &'a Vector>) -> Self {
        let mut sources = Self {
            first,
            present: Vec::new(),
            words: Vec::new(),
            wide: Vec::new(),
            texts: Vec::new(),
        };
        for vector in std::iter::once(first).chain(later) {
            sources.present.push(&vector.present);
            match &vector.storage {
                Storage::Bits(words) | Storage::Words(words) => sources.words.push(words),
                Storage::Wide(values) => sources.wide.push(values),
                Storage::Bytes { offsets, data } => sources.texts.push((offsets, data)),
                Storage::Codes { .. } => unreachable!("only flat vectors are interleaved"),
            }
        }
        sources
    }

    /// The value of one row.
    #[inline(always)]
    pub fn cell(&self, pick: Pick) -> Cell<'a> {
        let (source, row) = (pick.source as usize, pick.row as usize);
        let bit_in = |word: &u64| word >> (row % WORD_ROWS) & 1;
        if self.present[source].get(row / WORD_ROWS).map(bit_in) == Some(0) {
            return Cell::Missing;
        }
        match self.first.physical_type {
            PhysicalType::Bytes => {
                let (text, len) = self.text(pick);
                Cell::Bytes(&text[..len])
            }
            PhysicalType::Bit => Cell::Int(bit_in(&self.words[source][row / WORD_ROWS]).into()),
            PhysicalType::I64 => Cell::Int((self.words[source][row] as i64).into()),
            PhysicalType::U64 => Cell::Int(self.words[source][row].into()),
            PhysicalType::F64 => Cell::Float(f64::from_bits(self.words[source][row])),
            PhysicalType::I128 => Cell::Int(self.wide[source][row]),
        }
    }

    /// The bytes from the start of a picked text to the end of its buffer, and the text's length.
    #[inline(always)]
    fn text(&self, pick: Pick) -> (&'a [u8], usize) {
        let (offsets, data) = self.texts[pick.source as usize];
        let start = offsets[pick.row as usize];
        let end = offsets[pick.row as usize + 1];
        (&data[start as usize..], (end - start) as usize)
    }

    /// The vector of the picked rows.
    pub fn interleave(&self, picks: &[Pick], budget: &Budget) -> Result<Vector> {
        let storage = match self.first.storage {
            Storage::Bits(_) => Storage::Bits(pick_bits(&self.words, picks, 0, budget)?),
            Storage::Words(_) => Storage::Words(pick_values(&self.words, picks, budget)?),
            Storage::Wide(_) => Storage::Wide(pick_values(&self.wide, picks, budget)?),
            _ => self.pick_texts(picks, budget)?,
        };
        let mut present = Buffer::new(budget);
        if self.present.iter().any(|words| !words.is_empty()) {
            present = pick_bits(&self.present, picks, !0, budget)?;
        }
        Ok(Vector {
            physical_type: self.first.physical_type,
            len: picks.len(),
            present,
            storage,
        })
    }

    fn pick_texts(&self, picks: &[Pick], budget: &Budget) -> Result<Storage> {
        let mut offsets = Buffer::filled(budget, picks.len() + 1, 0)?;
        let mut texts = Buffer::filled(budget, picks.len(), &[][..])?;
        let mut end = 0;
        for ((&pick, offset), text) in picks.iter().zip(&mut offsets[1..]).zip(&mut texts[..]) {
            let len;
            (*text, len) = self.text(pick);
            end += len;
            *offset = end as u32;
        }
        if end > MAX_TEXT_BYTES {
            return Err(budget.exhausted(end));
        }
        let mut data = Buffer::filled(budget, end + SHORT_TEXT_BYTES, 0)?;
        let (out, texts) = (&mut data[..], &texts[..]);
        for (index, bounds) in offsets.windows(2).enumerate() {
            if let Some(later) = texts.get(index + PREFETCH_ROWS) {
                prefetch(later, 0);
            }
            put_text(
                &mut out[bounds[0] as usize..],
                texts[index],
                (bounds[1] - bounds[0]) as usize,
            );
        }
        data.truncate(end);
        Ok(Storage::Bytes { offsets, data })
    }
}

fn pick_values<T: Copy>(sources: &[&[T]], picks: &[Pick], budget: &Budget) -> Result<Buffer<T>> {
    let value_of = |pick: &Pick| sources[pick.source as usize][pick.row as usize];
    let mut values = Buffer::new(budget);
    values.room(picks.len())?.extend(picks.iter().map(value_of));
    Ok(values)
}

/// `beyond` has the bits of the rows that a source has no word for, and those after the last pick.
fn pick_bits(
    sources: &[&[u64]],
    picks: &[Pick],
    beyond: u64,
    budget: &Budget,
) -> Result<Buffer<u64>> {
    let bit_of = |pick: &Pick| {
        let row = pick.row as usize;
        let word = sources[pick.source as usize].get(row / WORD_ROWS);
        word.unwrap_or(&beyond) >> (row % WORD_ROWS) & 1
    };
    let word_of = |picks: &[Pick]| {
        let picks = picks.iter();
        picks.rfold(beyond, |word, pick| word << 1 | bit_of(pick))
    };
    let mut words = Buffer::new(budget);
    let out = words.room(words_for(picks.len()))?;
    out.extend(picks.chunks(WORD_ROWS).map(word_of));
    Ok(words)
}
