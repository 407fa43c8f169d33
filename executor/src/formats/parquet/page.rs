//! One decoded data page: which of its rows are present, and the values of those rows.
//!
//! A page stores no value for a missing row, so **the index of a row's value is the number of
//! present rows before it**. Pages and batches also start at unrelated rows.
//! [`DataPage::for_each_word`] deals with both, and hands out up to 64 rows at a time.

use std::ops::Range;

use parquet::{basic::Encoding, column::page::Page as RawPage};
use tamis_core::{Result, bits, budget::Buffer, dispatch, simd::Level};

use super::{
    encodings::{
        IndexDecoder, decode_bit_packed_levels, decode_rle_levels, is_one_full_run, take,
        take_length_prefixed,
    },
    file::FileReader,
    leaf::LeafType,
    values::DecodedValues,
};

/// A decoded data page.
pub struct DataPage {
    /// Its rows, counted from the start of the row group.
    pub rows: Range<usize>,
    /// Which rows are present, or `None` if all are.
    pub presence: Option<Presence>,
    /// One entry for each row that is present.
    pub values: PageValues,
}

/// What a reader has done with the next page of a column.
pub enum NextPage {
    /// It has passed over the page, because no row of it is wanted.
    Skipped {
        /// The number of rows in the page.
        row_count: usize,
    },
    /// It has decoded the page.
    Decoded(DataPage),
}

/// The values of a data page.
pub enum PageValues {
    /// Indices into the dictionary of the column chunk. Those that are unpacked are known to be in
    /// range.
    Indices(Box<IndexDecoder>),
    /// The values themselves.
    Direct(DecodedValues),
}

/// A bitmap of the rows of a page that are present, with an index for finding their values.
pub struct Presence {
    words: Buffer<u64>,
    /// For each word, the number of present rows before it.
    ranks: Buffer<usize>,
}

impl Presence {
    /// Indexes a bitmap.
    #[inline(always)]
    pub fn new(words: Buffer<u64>) -> Result<Self> {
        let mut ranks = Buffer::filled(words.budget(), words.len(), 0)?;
        let mut count = 0;
        for (rank, word) in ranks.iter_mut().zip(words.iter()) {
            *rank = count;
            count += word.count_ones() as usize;
        }
        Ok(Self { words, ranks })
    }

    /// The number of present rows before `row`, which may be the end of the page.
    fn rank(&self, row: usize) -> usize {
        let Some(last) = row.checked_sub(1) else {
            return 0;
        };
        let (word, rank) = self.word_and_rank(last);
        rank + (word & 1) as usize
    }

    /// The bits of the 64 rows from `row` on, and the number of present rows before `row`.
    #[inline(always)]
    fn word_and_rank(&self, row: usize) -> (u64, usize) {
        let word = self.words[row / 64];
        let next = self.words.get(row / 64 + 1).copied().unwrap_or(0);
        let bit = row % 64;
        let rank = self.ranks[row / 64] + (word & bits::low_bits(bit)).count_ones() as usize;
        // Two shifts, because a single shift by 64 would overflow.
        (word >> bit | next << 1 << (63 - bit), rank)
    }
}

/// Up to 64 rows that a page and a batch share. In each mask, bit 0 is the first of these rows.
#[derive(Clone, Copy)]
pub struct RowWord {
    /// The place of the first row in the batch.
    pub batch_row: usize,
    /// The rows that are both wanted and present.
    pub selected: u64,
    /// All the rows that are present.
    pub present: u64,
    /// The index of the first row that is present, among the page's values or its unpacked indices.
    pub first_value: usize,
}

impl RowWord {
    /// The index among the page's values of a row that is present. With `present` as `0b1101`, the
    /// row at bit 3 has two present rows before it, and so has the index `first_value + 2`.
    #[inline(always)]
    pub fn value_index(self, bit: usize) -> usize {
        self.first_value + (self.present & ((1 << bit) - 1)).count_ones() as usize
    }
}

impl DataPage {
    /// Decodes a page, apart from its dictionary indices.
    pub fn decode(
        raw: RawPage,
        first_row: usize,
        leaf: &LeafType,
        max_definition_level: u32,
        reader: &FileReader,
    ) -> Result<Self> {
        let row_count = raw.num_values() as usize;
        let mut data = &raw.buffer()[..];

        let bitmap = read_definition_levels(&raw, &mut data, max_definition_level, reader)?;
        let value_count = match bitmap.as_deref() {
            Some(words) => dispatch!(reader.simd_level, |_| bits::count(words)),
            None => row_count,
        };
        let presence = bitmap
            .filter(|_| value_count < row_count)
            .map(Presence::new)
            .transpose()?;

        let values = if is_dictionary_encoding(raw.encoding()) {
            // One byte gives their bit width.
            let width = if value_count > 0 {
                take(&mut data, 1)?[0]
            } else {
                0
            };
            let data = raw.buffer().slice_ref(data);
            PageValues::Indices(
                IndexDecoder::new(data, width.into(), value_count, &reader.budget)?.into(),
            )
        } else {
            PageValues::Direct(DecodedValues::decode(
                leaf,
                raw.encoding(),
                raw.buffer().slice_ref(data),
                value_count,
                &reader.budget,
            )?)
        };
        Ok(Self {
            rows: first_row..first_row + row_count,
            presence,
            values,
        })
    }

    /// The page of a batch and the places of its rows among that page's values, if there is only one page,
    /// and that has no missing row.
    #[inline(always)]
    pub fn sole<'a>(pages: &'a [Self], batch: &Range<usize>) -> Option<(&'a Self, Range<usize>)> {
        let [page @ Self { presence: None, .. }] = pages else {
            return None;
        };
        let start = batch
            .start
            .checked_sub(page.rows.start + page.values_before())?;
        Some((page, start..start + batch.len()))
    }

    /// Unpacks the dictionary indices of the rows that it shares with a batch, if it has indices. Gives
    /// how many of the dictionary's first entries they refer to.
    pub fn unpack_indices(&mut self, batch: &Range<usize>, level: Level) -> Result<usize> {
        let PageValues::Indices(decoder) = &mut self.values else {
            return Ok(0);
        };
        let [start, end] = [batch.start, batch.end].map(|row| {
            let row = row.clamp(self.rows.start, self.rows.end) - self.rows.start;
            self.presence
                .as_ref()
                .map_or(row, |presence| presence.rank(row))
        });
        dispatch!(level, |simd| decoder.unpack(simd, start..end))?;
        let indices = decoder.indices();
        let highest = dispatch!(level, |_| indices
            .iter()
            .fold(0, |max, &index| index.max(max)));
        Ok(highest as usize + usize::from(!indices.is_empty()))
    }

    /// Where the value of a row is among its own values or in the dictionary, unless it is missing.
    pub fn position_of(&self, row: usize) -> Result<Option<usize>> {
        let row = row - self.rows.start;
        let (present, rank) = match &self.presence {
            Some(presence) => presence.word_and_rank(row),
            None => (!0, row),
        };
        match &self.values {
            _ if present & 1 == 0 => Ok(None),
            PageValues::Indices(decoder) => decoder.index_at(rank).map(Some),
            PageValues::Direct(_) => Ok(Some(rank)),
        }
    }

    /// How many of its values come before those that [`RowWord::first_value`] counts from.
    #[inline(always)]
    pub fn values_before(&self) -> usize {
        match &self.values {
            PageValues::Indices(decoder) => decoder.first(),
            PageValues::Direct(_) => 0,
        }
    }

    /// Visits the rows that the page shares with a batch, a word at a time. `wanted` has a bit for
    /// each row of the batch. A word in which no wanted row is present is not visited.
    #[inline(always)]
    pub fn for_each_word(
        &self,
        batch: &Range<usize>,
        wanted: &[u64],
        mut visit: impl FnMut(RowWord) -> Result<()>,
    ) -> Result<()> {
        let mut row = self.rows.start.max(batch.start);
        let end = self.rows.end.min(batch.end);
        let values_before = self.values_before();
        while row < end {
            let batch_row = row - batch.start;
            let page_row = row - self.rows.start;
            // Each step stays within one word of the batch's masks.
            let len = (64 - batch_row % 64).min(end - row);
            let wanted_rows = wanted[batch_row / 64] >> (batch_row % 64) & bits::low_bits(len);
            row += len;
            if wanted_rows == 0 {
                continue;
            }
            let (present, first_value) = match &self.presence {
                None => (!0, page_row),
                Some(presence) => presence.word_and_rank(page_row),
            };
            if wanted_rows & present != 0 {
                visit(RowWord {
                    batch_row,
                    selected: wanted_rows & present,
                    present,
                    first_value: first_value - values_before,
                })?;
            }
        }
        Ok(())
    }

    /// The values, if the page is not dictionary-encoded.
    pub fn direct_values(&self) -> Option<&DecodedValues> {
        match &self.values {
            PageValues::Direct(values) => Some(values),
            PageValues::Indices(_) => None,
        }
    }

    /// The dictionary indices that are unpacked, if the page is dictionary-encoded.
    pub fn indices(&self) -> Option<&[u32]> {
        match &self.values {
            PageValues::Indices(decoder) => Some(decoder.indices()),
            PageValues::Direct(_) => None,
        }
    }
}

/// Whether a data page in this encoding holds dictionary indices.
pub fn is_dictionary_encoding(encoding: Encoding) -> bool {
    matches!(
        encoding,
        Encoding::RLE_DICTIONARY | Encoding::PLAIN_DICTIONARY
    )
}

/// Moves `data` past the levels, and gives a bitmap of the rows that are present. There is none for a
/// required column, nor for most pages without a missing row.
fn read_definition_levels(
    raw: &RawPage,
    data: &mut &[u8],
    max_level: u32,
    reader: &FileReader,
) -> Result<Option<Buffer<u64>>> {
    let count = raw.num_values() as usize;
    let budget = &reader.budget;
    let runs = match raw {
        // Version 2 gives the lengths of the levels in the page header.
        RawPage::DataPageV2 {
            rep_levels_byte_len,
            def_levels_byte_len,
            ..
        } => {
            take(data, *rep_levels_byte_len as usize)?;
            take(data, *def_levels_byte_len as usize)?
        }
        _ if max_level == 0 => return Ok(None),
        RawPage::DataPage {
            def_level_encoding: Encoding::RLE,
            ..
        } => take_length_prefixed(data)?,
        _ => return decode_bit_packed_levels(data, max_level, count, budget).map(Some),
    };
    if max_level == 0 || is_one_full_run(runs, max_level, count) {
        return Ok(None);
    }
    let level = reader.simd_level;
    dispatch!(level, |_| decode_rle_levels(runs, max_level, count, budget)).map(Some)
}
