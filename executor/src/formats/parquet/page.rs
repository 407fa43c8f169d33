//! One data page: which of its rows are present, and the values of those.

use std::ops::Range;

use parquet::{basic::Encoding, column::page::Page as RawPage};
use tamis_core::{Result, bits, budget::Buffer, dispatch};

use super::{
    chunk::Chunk,
    damaged,
    encodings::{hybrid, levels, old_levels, take, take_sized},
    values::{Lanes, Leaf},
};

pub struct Page {
    /// In the row group.
    pub rows: Range<usize>,
    /// `None` if every row is present.
    pub presence: Option<Presence>,
    pub values: Values,
}

/// One for each row that is present.
pub enum Values {
    /// Places in the dictionary.
    Codes(Buffer<u32>),
    Own(Lanes),
}

pub struct Presence {
    words: Buffer<u64>,
    /// For each word, the rows before it that are present.
    before: Buffer<usize>,
}

impl Presence {
    #[inline(always)]
    pub fn new(words: Buffer<u64>) -> Result<Self> {
        let (mut before, mut count) = (Buffer::filled(words.budget(), words.len(), 0)?, 0);
        for (before, word) in before.iter_mut().zip(words.iter()) {
            (*before, count) = (count, count + word.count_ones() as usize);
        }
        Ok(Self { words, before })
    }
}

/// Up to 64 rows that a page and a batch share.
#[derive(Clone, Copy)]
pub struct Word {
    /// The place of the first in the batch.
    pub at: usize,
    /// Those that are both wanted and present, and all that are present.
    pub rows: u64,
    pub present: u64,
    /// The place among the page's values of the first that is present.
    pub first: usize,
}

impl Word {
    /// The place of a row's value.
    #[inline(always)]
    pub fn place(self, bit: usize) -> usize {
        self.first + (self.present & ((1 << bit) - 1)).count_ones() as usize
    }

    /// Moves a bit for each value to its row: with `present` as `1101`, `abc` becomes `ab0c`.
    /// Adding the bits from a gap on to themselves moves them up by one.
    #[inline(always)]
    pub fn spread(self, bits: u64) -> u64 {
        bits::ones(!self.present).fold(bits, |bits, gap| bits.wrapping_add(bits & !0 << gap))
    }
}

impl Page {
    /// Visits the rows that it shares with a batch, where `mask` has any that are present.
    #[inline(always)]
    pub fn each_word(
        &self,
        batch: &Range<usize>,
        mask: &[u64],
        mut visit: impl FnMut(Word) -> Result<()>,
    ) -> Result<()> {
        let (mut row, end) = (
            self.rows.start.max(batch.start),
            self.rows.end.min(batch.end),
        );
        while row < end {
            let (at, own) = (row - batch.start, row - self.rows.start);
            let len = (64 - at % 64).min(end - row);
            let wanted = mask[at / 64] >> (at % 64) & bits::low_bits(len);
            row += len;
            if wanted == 0 {
                continue;
            }
            let (present, first) = match &self.presence {
                None => (!0, own),
                Some(Presence { words, before }) => {
                    let (word, next) = (
                        words[own / 64],
                        words.get(own / 64 + 1).copied().unwrap_or(0),
                    );
                    let first =
                        before[own / 64] + (word & bits::low_bits(own % 64)).count_ones() as usize;
                    (word >> (own % 64) | next << 1 << (63 - own % 64), first)
                }
            };
            if wanted & present != 0 {
                visit(Word {
                    at,
                    rows: wanted & present,
                    present,
                    first,
                })?;
            }
        }
        Ok(())
    }

    pub fn own_values(&self) -> Option<&Lanes> {
        if let Values::Own(values) = &self.values {
            Some(values)
        } else {
            None
        }
    }

    pub fn codes(&self) -> Option<&[u32]> {
        if let Values::Codes(codes) = &self.values {
            Some(codes)
        } else {
            None
        }
    }
}

/// `known` is the size of the dictionary.
pub fn decode(
    raw: RawPage,
    first: usize,
    leaf: &Leaf,
    most_level: u32,
    known: usize,
    chunk: &Chunk,
) -> Result<Page> {
    let (count, mut data, charge) = (
        raw.num_values() as usize,
        &raw.buffer()[..],
        chunk.take_charge(),
    );
    let (budget, level) = (&chunk.reads.budget, chunk.reads.level);
    let levels = |bytes| dispatch!(level, |_| levels(bytes, most_level, count, budget));
    let present = match raw {
        RawPage::DataPageV2 {
            rep_levels_byte_len,
            def_levels_byte_len,
            ..
        } => {
            let own = take(&mut data, rep_levels_byte_len as usize)
                .and_then(|_| take(&mut data, def_levels_byte_len as usize))?;
            (most_level > 0).then(|| levels(own)).transpose()?
        }
        _ if most_level == 0 => None,
        RawPage::DataPage {
            def_level_encoding: Encoding::RLE,
            ..
        } => Some(levels(take_sized(&mut data)?)?),
        _ => Some(old_levels(&mut data, most_level, count, budget)?),
    };
    let filled = present
        .as_deref()
        .map_or(count, |words| dispatch!(level, |_| bits::count(words)));
    let presence = present
        .filter(|_| filled < count)
        .map(Presence::new)
        .transpose()?;
    let values = if matches!(
        raw.encoding(),
        Encoding::RLE_DICTIONARY | Encoding::PLAIN_DICTIONARY
    ) {
        let mut codes = Buffer::filled(budget, filled, 0)?;
        if filled > 0 {
            let width = take(&mut data, 1)?[0].into();
            dispatch!(level, |simd| hybrid(simd, data, width, &mut codes))?;
            if dispatch!(level, |_| codes
                .iter()
                .fold(0, |most, &code| code.max(most))) as usize
                >= known
            {
                return Err(damaged("a page has a code that its dictionary lacks"));
            }
        }
        Values::Codes(codes)
    } else {
        Values::Own(Lanes::decode(
            leaf,
            raw.encoding(),
            raw.buffer().slice_ref(data),
            filled,
            charge,
            budget,
        )?)
    };
    Ok(Page {
        rows: first..first + count,
        presence,
        values,
    })
}
