//! Rows whose fields have been checked. A column is decoded only for the rows that are asked for.

use std::ops::Range;

use tamis_core::{
    Result, budget::Buffer, column::Column, decoded::Slots, simd::Level, types::PhysicalType,
};
use tamis_parser::field::{ChunkValidator, Observations};
use tamis_vm::machine::ColumnProvider;

use super::decoding::Decoding;
use crate::{
    exec::batch::Batch,
    storage::{RawText, Texts},
};
use tamis_parser::field::WrittenColumn;

pub struct CsvBatch<'a> {
    pub decoding: &'a Decoding,
    pub validator: &'a ChunkValidator,
    pub observations: &'a mut Observations,
    /// The chunk starts at `start`. Text that has to be rewritten is appended.
    pub buffer: &'a mut Buffer<u8>,
    pub start: usize,
    pub rows: Range<usize>,
    /// Whether the chunk has a comma that is not its delimiter.
    pub has_commas: bool,
    pub slots: Slots<'a>,
    pub level: Level,
}

impl ColumnProvider for CsvBatch<'_> {
    fn rows(&self) -> usize {
        self.rows.len()
    }

    fn load(&mut self, column: usize, wanted: &[u64]) -> Result<()> {
        let (place, start) = (self.decoding.places[column], self.start);
        let reader = &self.decoding.readers[place];
        let Some(out) = self
            .slots
            .slot(column, reader.physical_type())?
            .decode_target(wanted)
        else {
            return Ok(());
        };
        let index = self.validator.index();
        if reader.physical_type() == PhysicalType::Bytes {
            let fields = index.fields(&[], place, &self.rows);
            return reader.decode_bytes(
                self.level,
                fields,
                (self.buffer, start),
                out,
                self.observations,
            );
        }
        let fields = index.fields(&self.buffer[start..], place, &self.rows);
        reader.decode_column(self.level, fields, out, self.observations);
        Ok(())
    }

    fn column(&self, column: usize) -> Column<'_> {
        self.slots.column(column, self.buffer)
    }
}

impl Batch for CsvBatch<'_> {
    fn record(&self, row: usize) -> u64 {
        self.validator.index().ordinal(self.rows.start + row) as u64
    }

    fn raw_text(&self, column: usize) -> Option<RawText<'_>> {
        let (place, rules) = (self.decoding.places[column], &self.decoding.rules);
        let reader = &self.decoding.readers[place];
        let index = self.validator.index();
        let strict = reader.spells_strictly();
        let bare = if reader.is_text() {
            !index.may_have.quotes && !self.has_commas && !rules.trim && rules.quote == Some(b'"')
        } else {
            strict && self.validator.is_bare(place)
        };
        let fields = index.fields(&self.buffer[self.start..], place, &self.rows);
        Some(RawText {
            texts: Texts::Fields(WrittenColumn {
                fields,
                reader,
                place,
                strict,
                bare,
            }),
            fill: None,
        })
    }
}
