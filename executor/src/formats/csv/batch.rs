//! Validated CSV rows as a batch. A column is decoded only for the rows that are asked for.
//!
//! `check` makes one for each group of rows that it has validated. **Decoding relies on that
//! validation**, and does not report a faulty field again.

use std::ops::Range;

use tamis_core::{
    Result, bits, budget::Buffer, column::Column, decoded::Slots, simd::Level, types::PhysicalType,
};
use tamis_parser::{
    csv::count_lines,
    field::{ChunkValidator, Observations, Reader, WrittenColumn},
};
use tamis_vm::machine::ColumnProvider;

use super::{decoding::Decoding, error::CsvError};
use crate::{
    exec::batch::{Batch, WrittenRecord},
    storage::{RawText, Texts},
};

/// Some consecutive rows of a chunk.
pub struct CsvBatch<'a> {
    /// The place and the reader of each column.
    pub decoding: &'a Decoding,
    /// The index of the chunk, and what validation has found out about these rows.
    pub validator: &'a ChunkValidator,
    /// What decoding notices that matters to inference.
    pub observations: &'a mut Observations,
    /// The buffer that holds the chunk. Text that has to be unescaped is appended to it.
    pub buffer: &'a mut Buffer<u8>,
    /// Where the chunk starts in `buffer`.
    pub start: usize,
    /// The rows of the chunk that make up this batch.
    pub rows: Range<usize>,
    /// Whether the chunk has a comma that is not its delimiter.
    pub has_commas: bool,
    /// The values that have been decoded so far.
    pub slots: Slots<'a>,
    /// For each place, whether the values of most rows of some batch have been asked for.
    pub is_mostly_loaded: &'a mut [bool],
    /// The instruction set to decode with.
    pub level: Level,
}

impl<'a> CsvBatch<'a> {
    fn strict_decoder(&self, place: usize) -> Option<&'a Reader> {
        let mut decoders = self.decoding.strict_decoders.iter();
        decoders.find(|(own, _)| *own == place).map(|(_, own)| own)
    }

    /// The values at a place, if validation has kept them and they need no stricter reading.
    fn kept_column(&self, place: usize) -> Option<Column<'_>> {
        let reader = &self.decoding.readers[place];
        let kept = self.validator.kept_column(place, reader, self.rows.len())?;
        self.strict_decoder(place).is_none().then_some(kept)
    }
}

impl ColumnProvider for CsvBatch<'_> {
    fn rows(&self) -> usize {
        self.rows.len()
    }

    fn load(&mut self, column: usize, wanted: &[u64]) -> Result<()> {
        let place = self.decoding.places[column];
        let reader = &self.decoding.readers[place];
        let strict = self.strict_decoder(place);
        if strict.is_none() && !self.is_mostly_loaded[place] {
            self.is_mostly_loaded[place] = 8 * bits::count(wanted) >= 7 * self.rows.len();
        }
        if self.kept_column(place).is_some() {
            return Ok(());
        }
        let slot = self.slots.slot(column, reader.physical_type())?;
        let Some(target) = slot.decode_target(wanted) else {
            return Ok(());
        };
        let index = self.validator.index();
        if reader.physical_type() == PhysicalType::Bytes {
            // The buffer may grow, so the fields cannot borrow it and hold only positions.
            let fields = index.fields(&[], place, &self.rows);
            let chunk = (&mut *self.buffer, self.start);
            return reader.decode_bytes(self.level, fields, chunk, target, self.observations);
        }
        let fields = index.fields(&self.buffer[self.start..], place, &self.rows);
        let Some(strict) = strict else {
            reader.decode_column(self.level, fields, target, self.observations);
            return Ok(());
        };
        if !strict.decode_column(self.level, fields, target, self.observations) {
            return Err(CsvError::OutdatedTypes.into());
        }
        Ok(())
    }

    fn column(&self, column: usize) -> Column<'_> {
        let place = self.decoding.places.get(column);
        let kept = place.and_then(|&place| self.kept_column(place));
        kept.unwrap_or_else(|| self.slots.column(column, self.buffer))
    }
}

impl Batch for CsvBatch<'_> {
    fn record(&self, row: usize) -> u64 {
        self.validator.index().ordinal(self.rows.start + row) as u64
    }

    fn written(&self, row: usize, since: Option<usize>) -> Option<WrittenRecord<'_>> {
        let extent = |row| self.validator.index().extent(self.rows.start + row);
        let chunk = &self.buffer[self.start..];
        let record = extent(row);
        let before = &chunk[since.map_or(0, |row| extent(row).start)..record.start];
        Some(WrittenRecord {
            lines: count_lines(before, self.decoding.rules.cr_line_ends),
            text: &chunk[record],
        })
    }

    fn written_fields(&self, row: usize) -> Option<Vec<&[u8]>> {
        let record = self.validator.index().extent(self.rows.start + row);
        let (fields, _) = self
            .decoding
            .rules
            .split(&self.buffer[self.start..][record], 0);
        let field = |&place: &usize| fields.get(place).copied().unwrap_or_default();
        Some(self.decoding.places.iter().map(field).collect())
    }

    fn raw_text(&self, column: usize) -> Option<RawText<'_>> {
        let place = self.decoding.places[column];
        let reader = &self.decoding.readers[place];
        let rules = &self.decoding.rules;
        let index = self.validator.index();
        let strict = reader.spells_strictly();
        // Bare fields can be copied into strict CSV as they stand, with no quotes to add or remove.
        let bare = if reader.is_text() {
            !index.may_have.quotes && !self.has_commas && !rules.trim && rules.quote == Some(b'"')
        } else {
            strict && self.validator.is_bare(place) && !rules.whitespace
        };
        let written = WrittenColumn {
            fields: index.fields(&self.buffer[self.start..], place, &self.rows),
            reader,
            place,
            strict,
            bare,
        };
        Some(RawText {
            texts: Texts::Fields(written),
            fill: None,
        })
    }
}
