//! Validates every field of a chunk, and indexes only the columns that this or the query needs.
//!
//! A column needs no positions if any text is valid in it, or if the bitmask stage has proven it.
//! The other columns are validated a batch at a time. So is one whose values are likely to be wanted in most
//! rows, since reading a value validates it.

use std::ops::Range;

use bytemuck::cast_slice;
use tamis_core::{
    Result, bits,
    bits::{Bits, WORD_ROWS, words_for},
    budget::{Budget, Buffer},
    column::{Column, Values},
    simd::Level,
    types::PhysicalType,
};

use super::{
    Observations, Reader, Usage,
    bitmask::BitmaskValidator,
    validate::{ColumnBatch, KeptValues, TierState, Underflows},
};
use crate::csv::{ChunkText, Index, MayHave};

/// Each column is validated for this many words of rows at a time, so that what its neighbours
/// share with it stays in the first level of cache.
const TILE_WORDS: usize = 4;

#[derive(Clone, Copy, Default)]
struct ColumnState {
    tiers: TierState,
    is_bare: bool,
    may_have_long_integer: bool,
    /// If its values of the last batch were kept, where they start.
    kept_start: Option<usize>,
}

/// One worker's index and validation of chunks. Each call takes a reader and a usage for each place
/// in a record.
pub struct ChunkValidator {
    index: Index,
    bitmask: BitmaskValidator,
    columns: Buffer<ColumnState>,
    is_indexed: Buffer<bool>,
    /// The places whose values are kept as they are validated.
    is_decoded: Buffer<bool>,
    /// For each of those, the bitmap of the present rows of the last batch, and then its values.
    kept: Buffer<u64>,
    /// The places whose fields are validated batch by batch.
    unproven: Buffer<u32>,
    /// For each of those, a bitmap of the batch's undecided rows and then of its faulty ones, and
    /// one to spare.
    bitmaps: Buffer<u64>,
    words: usize,
    underflows: Underflows,
}

impl ChunkValidator {
    /// For records of `width` fields.
    pub fn new(width: usize, budget: &Budget) -> Result<Self> {
        Ok(Self {
            index: Index::new(width, budget),
            bitmask: BitmaskValidator::new(width, budget)?,
            columns: Buffer::filled(budget, width, ColumnState::default())?,
            is_indexed: Buffer::filled(budget, width, true)?,
            is_decoded: Buffer::filled(budget, width, false)?,
            kept: Buffer::new(budget),
            unproven: Buffer::with_capacity(budget, width)?,
            bitmaps: Buffer::new(budget),
            words: 0,
            underflows: Underflows::default(),
        })
    }

    /// The rows of the last chunk.
    pub fn index(&self) -> &Index {
        &self.index
    }

    /// Gives back the memory that an unusually large chunk took.
    pub fn shrink(&mut self) {
        self.index.shrink();
    }

    /// Tries every stage again for each column, because the readers have changed.
    pub fn reset_stages(&mut self) {
        self.bitmask.wake_all();
        for column in self.columns.iter_mut() {
            column.tiers.wake();
        }
    }

    /// Says at which places the values of most rows are likely to be wanted, from the next chunk on. It
    /// decides only the speed.
    pub fn expect_loads(&mut self, is_wanted: &[bool]) {
        self.is_decoded.copy_from_slice(is_wanted);
    }

    /// Prepares a chunk for its batches. It validates all that the bitmasks can, and then finds the
    /// rows, with positions only for the columns that the query or a later stage needs. Unless
    /// `tolerant`, it stops after the first malformed record.
    pub fn begin(
        &mut self,
        text: ChunkText<'_>,
        readers: &[Reader],
        usage: &[Usage],
        tolerant: bool,
    ) -> Result<()> {
        let ends = self.index.find_ends(text)?;
        for (is_decoded, reader) in self.is_decoded.iter_mut().zip(readers) {
            use PhysicalType::{F64, I64, U64};
            *is_decoded &= matches!(reader.physical_type(), I64 | U64 | F64);
        }
        self.bitmask
            .validate(text, ends, readers, usage, &self.is_decoded)?;
        let may_have_null_marker = readers.iter().any(|reader| reader.watches_null_marker)
            && memchr::memchr(b'\\', &text.data[..text.len]).is_some();
        let needs_later_stages = |place: usize, may_have: MayHave, is_regular: bool| {
            let reader = &readers[place];
            let is_proven =
                is_regular && self.bitmask.has_proven(place) && !reader.minds_padding(may_have);
            (reader.needs_validation(may_have) && !is_proven)
                || self.is_decoded[place]
                || (reader.watches_null_marker && may_have_null_marker)
        };
        let mut wanted = None;
        // Picking columns needs a quick deposit instruction. Without it, all get positions.
        if let Some(ends) = ends.filter(|_| text.level.deposits_quickly()) {
            for (place, is_indexed) in self.is_indexed.iter_mut().enumerate() {
                *is_indexed =
                    usage[place] != Usage::None || needs_later_stages(place, ends.may_have, true);
            }
            wanted = Some(&self.is_indexed[..]);
        }
        self.index.find_rows(text, wanted, tolerant)?;
        self.unproven.clear();
        let may_have = self.index.may_have;
        for (place, column) in self.columns.iter_mut().enumerate() {
            column.is_bare = usage[place] == Usage::Text;
            column.kept_start = None;
            // The bitmasks took every record for a row, which only now is known to be so.
            if needs_later_stages(place, may_have, self.index.is_regular) {
                self.unproven.push(place as u32)?;
            }
        }
        Ok(())
    }

    /// Validates some rows of the chunk, and says whether any has a fault.
    pub fn validate(
        &mut self,
        level: Level,
        data: &[u8],
        (readers, usage): (&[Reader], &[Usage]),
        rows: &Range<usize>,
        observations: &mut Observations,
    ) -> Result<bool> {
        let words = words_for(rows.len());
        self.words = words;
        self.underflows = Underflows::default();
        self.bitmaps.grow_to((self.unproven.len() + 1) * words, 0)?;
        let (bitmaps, undecided) = self.bitmaps.split_at_mut(self.unproven.len() * words);
        let undecided = &mut undecided[..words];
        let places = || self.unproven.iter().map(|&place| place as usize);
        let column = |place: usize| ColumnBatch {
            level,
            reader: &readers[place],
            fields: self.index.fields(data, place, rows),
            is_copied: usage[place] == Usage::Text,
            is_decoded: self.is_decoded[place],
        };
        let kept_len = words + WORD_ROWS * words;
        let decoded_count = places().filter(|&place| self.is_decoded[place]).count();
        self.kept.grow_to(decoded_count * kept_len, 0)?;
        let mut kept_starts = (0..).step_by(kept_len.max(1));
        for first in (0..words).step_by(TILE_WORDS) {
            for (place, bitmap) in places().zip(bitmaps.chunks_exact_mut(words)) {
                let tile = &mut bitmap[first..words.min(first + TILE_WORDS)];
                column(place).validate_in_slots(self.columns[place].tiers, first, tile);
            }
        }
        for (place, bitmap) in places().zip(bitmaps.chunks_exact_mut(words)) {
            undecided.copy_from_slice(bitmap);
            bits::truncate(undecided, rows.len());
            bitmap.fill(0);
            let state = &mut self.columns[place];
            let mut kept = None;
            if self.is_decoded[place] {
                state.kept_start = kept_starts.next();
            }
            if let Some(start) = state.kept_start {
                let (present, words) = self.kept[start..][..kept_len].split_at_mut(words);
                present.fill(0);
                kept = Some(KeptValues { words, present });
            }
            let outcome = column(place).validate_rest(
                &mut state.tiers,
                undecided,
                bitmap,
                kept,
                observations,
            );
            self.underflows.add(outcome.underflows);
            state.is_bare = outcome.is_bare;
            state.may_have_long_integer |= outcome.may_have_long_integer;
        }
        Ok(bitmaps.iter().any(|&word| word != 0))
    }

    /// The values of the first `rows` of the last batch at a place, if they were kept. `reader` must be
    /// the one that validated them.
    pub fn kept_column(&self, place: usize, reader: &Reader, rows: usize) -> Option<Column<'_>> {
        let (present, words) = self.kept[self.columns[place].kept_start?..].split_at(self.words);
        let words = &words[..rows];
        let values = match reader.physical_type() {
            PhysicalType::U64 => Values::U64(words),
            PhysicalType::F64 => Values::F64(cast_slice(words)),
            _ => Values::I64(cast_slice(words)),
        };
        Some(Column {
            values,
            present: Some(Bits::from_words(present)),
        })
    }

    /// Each place that has faults in the last batch, in order, with its faulty rows.
    pub fn faults(&self) -> impl Iterator<Item = (usize, &[u64])> {
        let bitmaps = self
            .unproven
            .iter()
            .zip(self.bitmaps.chunks_exact(self.words));
        bitmaps
            .filter(|(_, rows)| rows.iter().any(|&word| word != 0))
            .map(|(&place, rows)| (place as usize, rows))
    }

    /// Whether, in the last batch, no field of a column has quotes or spaces around it, and each
    /// missing value is the dialect's first token. It is known only for a column that is not text
    /// and whose [`Usage`] is text.
    pub fn is_bare(&self, place: usize) -> bool {
        self.columns[place].is_bare
    }

    /// The numbers of the last batch that are too small for their types.
    pub fn underflows(&self) -> Underflows {
        self.underflows
    }

    /// Whether a column of integers may have had one that a float cannot hold, in any chunk.
    pub fn may_have_long_integer(&self, place: usize) -> bool {
        self.columns[place].may_have_long_integer
    }

    /// Whether the bitmask stage has spared a column of the last chunk the other stages.
    #[cfg(test)]
    pub fn is_proven(&self, place: usize) -> bool {
        !self.unproven.contains(&(place as u32))
    }
}
