//! Reads the pages of a flat column: one that is a single leaf, and is not repeated.
//!
//! Such a column has one value or missing value in each row, so the count in a page's header is its
//! number of rows, and a page can be skipped without being decompressed. **The dictionary page must
//! be read first.**

use std::ops::Range;

use parquet::{
    basic::Encoding,
    column::page::{Page as RawPage, PageReader},
    file::metadata::ColumnChunkMetaData,
};
use tamis_core::{Result, budget::Budget};

use super::{
    chunk::ChunkPages,
    error::{Damage, guarded, truncated_page},
    file::FileReader,
    leaf::LeafType,
    page::{DataPage, NextPage},
    values::DecodedValues,
};

/// Decodes or skips the pages of one column chunk, in order.
pub struct FlatReader {
    chunk: ChunkPages,
    leaf: LeafType,
    max_definition_level: u32,
}

impl FlatReader {
    /// Opens a column chunk of a row group that has `row_count` rows.
    pub fn open(
        reader: &FileReader,
        metadata: &ColumnChunkMetaData,
        leaf: LeafType,
        row_count: usize,
    ) -> Result<Self> {
        Ok(Self {
            chunk: ChunkPages::open(reader, metadata, row_count)?,
            leaf,
            max_definition_level: metadata.column_descr().max_def_level() as u32,
        })
    }

    /// Decodes the next page if it is a dictionary page.
    pub fn read_dictionary_page(&mut self, budget: &Budget) -> Result<Option<DecodedValues>> {
        let pages = &mut self.chunk.pages;
        let header = guarded(|| pages.peek_next_page())?;
        if !header.is_some_and(|header| header.is_dict) {
            return Ok(None);
        }
        let Some(RawPage::DictionaryPage {
            buf, num_values, ..
        }) = guarded(|| pages.get_next_page())?
        else {
            return Err(truncated_page());
        };
        let count = num_values as usize;
        let charge = self.chunk.bytes.take_page_charge();
        DecodedValues::decode(&self.leaf, Encoding::PLAIN, buf, count, charge, budget).map(Some)
    }

    /// Decodes the next data page, or skips it if it has no row from `first_wanted_row` on.
    /// `unread_rows` are the rows of this page and of all later ones.
    pub fn next_page(
        &mut self,
        unread_rows: Range<usize>,
        first_wanted_row: usize,
        dictionary_len: usize,
    ) -> Result<NextPage> {
        let pages = &mut self.chunk.pages;
        let header = guarded(|| pages.peek_next_page())?;
        let row_count = match header.and_then(|header| header.num_levels) {
            Some(count) if count <= unread_rows.len() => count,
            _ => return Err(Damage::WrongRowCount.error()),
        };
        if row_count == 0 || unread_rows.start + row_count <= first_wanted_row {
            guarded(|| pages.skip_next_page())?;
            return Ok(NextPage::Skipped { row_count });
        }
        let raw = match guarded(|| pages.get_next_page())? {
            Some(raw) if raw.num_values() as usize == row_count => raw,
            _ => return Err(Damage::WrongRowCount.error()),
        };
        let page = DataPage::decode(
            raw,
            unread_rows.start,
            &self.leaf,
            self.max_definition_level,
            dictionary_len,
            &self.chunk.bytes,
        )?;
        Ok(NextPage::Decoded(page))
    }
}
