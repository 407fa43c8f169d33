//! Gives the pages of one leaf to the crate's Arrow reader, and charges for what it makes of them.
//!
//! **The Arrow reader's memory cannot be measured, and an average says nothing about one long
//! list.** So the rows of each page are counted here first, from its repetition levels, and the
//! largest batch so far is charged before the reader sees the page.

use std::sync::{Arc, Mutex};

use parquet::{
    basic::Encoding,
    column::page::{Page as RawPage, PageMetadata, PageReader},
    errors::{ParquetError, Result as ParquetResult},
    file::metadata::ColumnChunkMetaData,
};
use tamis_core::{Error, Result, budget::Charge, sync::lock};

use super::{
    chunk::ChunkPages,
    encodings::{for_each_level, take, take_length_prefixed},
    file::FileReader,
    page::is_dictionary_encoding,
    page_header::PageKind,
};

/// The copies of a value's bytes that the Arrow reader holds while its buffer grows.
const COPIES_OF_BYTES: u64 = 2;

/// What it holds for one value of a leaf beyond those copies: its levels, and its place in an array.
const OVERHEAD_PER_VALUE: u64 = 16;

/// The memory for assembling `count` values that have `bytes` in all.
pub fn assembly_bytes(count: u64, bytes: u64) -> u64 {
    let overhead = count.saturating_mul(OVERHEAD_PER_VALUE);
    overhead.saturating_add(bytes.saturating_mul(COPIES_OF_BYTES))
}

/// Where the pages leave their error, because the Arrow reader would hand on only its text.
pub type Failure = Arc<Mutex<Option<Error>>>;

/// The pages of one leaf of a nested column.
pub struct NestedPages {
    pages: ChunkPages,
    max_repetition_level: u32,
    /// The number of rows that the Arrow reader assembles at a time.
    batch_rows: usize,
    /// The rows that have started in the last batch that the pages so far reach into.
    rows_in_batch: usize,
    /// The memory for the values of those rows.
    bytes_in_batch: u64,
    /// The average size of an entry of the dictionary.
    entry_bytes: u64,
    charge: Charge,
    failure: Failure,
}

impl NestedPages {
    /// Opens a column chunk whose rows will be read `batch_rows` at a time.
    pub fn open(
        reader: &FileReader,
        metadata: &ColumnChunkMetaData,
        batch_rows: usize,
        failure: &Failure,
    ) -> Self {
        Self {
            pages: ChunkPages::open(reader, metadata),
            max_repetition_level: metadata.column_descr().max_rep_level() as u32,
            batch_rows,
            rows_in_batch: 0,
            bytes_in_batch: 0,
            entry_bytes: 0,
            charge: reader.budget.open(),
            failure: failure.clone(),
        }
    }

    fn read(&mut self) -> Result<Option<RawPage>> {
        let Some(page) = self.pages.read()? else {
            return Ok(None);
        };
        let count = u64::from(page.num_values());
        let mut value_bytes = (page.buffer().len() as u64).div_ceil(count.max(1));
        if page.is_dictionary_page() {
            self.entry_bytes = value_bytes;
            // The reader allocates for as many entries as the header claims.
            self.charge_at_least(count * size_of::<u64>() as u64 + page.buffer().len() as u64)?;
            return Ok(Some(page));
        }
        if is_dictionary_encoding(page.encoding()) {
            value_bytes = self.entry_bytes;
        }
        let largest = self.count_rows(&page, assembly_bytes(1, value_bytes))?;
        self.charge_at_least(largest)?;
        Ok(Some(page))
    }

    fn fail(&self, error: Error) -> ParquetError {
        let message = error.to_string();
        *lock(&self.failure) = Some(error);
        ParquetError::General(message)
    }

    fn charge_at_least(&mut self, bytes: u64) -> Result<()> {
        let bytes = usize::try_from(bytes).unwrap_or(usize::MAX);
        self.charge.resize(bytes.max(self.charge.bytes()))
    }

    /// Adds the values of a data page to their batches, and gives the bytes of the largest of those.
    fn count_rows(&mut self, page: &RawPage, bytes_per_value: u64) -> Result<u64> {
        let count = page.num_values() as usize;
        let max_level = self.max_repetition_level;
        let mut largest = 0;
        // A value at level 0 starts a row, and any other continues one.
        let mut add = |level: u32, mut repeats: usize| {
            while repeats > 0 {
                let mut step = repeats;
                if level == 0 {
                    if self.rows_in_batch == self.batch_rows {
                        self.rows_in_batch = 0;
                        self.bytes_in_batch = 0;
                    }
                    step = step.min(self.batch_rows - self.rows_in_batch);
                    self.rows_in_batch += step;
                }
                let bytes = bytes_per_value.saturating_mul(step as u64);
                self.bytes_in_batch = self.bytes_in_batch.saturating_add(bytes);
                largest = self.bytes_in_batch.max(largest);
                repeats -= step;
            }
        };
        let data = &mut &page.buffer()[..];
        match page {
            _ if max_level == 0 => add(0, count),
            RawPage::DataPageV2 {
                rep_levels_byte_len,
                ..
            } => {
                for_each_level(
                    take(data, *rep_levels_byte_len as usize)?,
                    max_level,
                    count,
                    add,
                )?;
            }
            RawPage::DataPage {
                rep_level_encoding: Encoding::RLE,
                ..
            } => {
                for_each_level(take_length_prefixed(data)?, max_level, count, add)?;
            }
            // In the deprecated encoding, the page counts as one batch, with the end of the last.
            _ => largest = bytes_per_value.saturating_mul(2 * count as u64),
        }
        Ok(largest)
    }
}

impl PageReader for NestedPages {
    fn get_next_page(&mut self) -> ParquetResult<Option<RawPage>> {
        self.read().map_err(|error| self.fail(error))
    }

    fn peek_next_page(&mut self) -> ParquetResult<Option<PageMetadata>> {
        let header = self.pages.peek().map_err(|error| self.fail(error))?;
        Ok(header.map(|header| PageMetadata {
            num_rows: match header.kind {
                PageKind::DataV2 { row_count, .. } => Some(row_count as usize),
                _ => None,
            },
            num_levels: (!header.is_dictionary()).then_some(header.value_count as usize),
            is_dict: header.is_dictionary(),
        }))
    }

    fn skip_next_page(&mut self) -> ParquetResult<()> {
        self.get_next_page().map(drop)
    }
}

impl Iterator for NestedPages {
    type Item = ParquetResult<RawPage>;

    fn next(&mut self) -> Option<Self::Item> {
        self.get_next_page().transpose()
    }
}
