//! The page index of one column chunk. It has two parts: the offset index gives the first row of
//! each page, and the column index gives each page's statistics.
//!
//! The index is optional. **One that is too large for the budget, or whose pages do not cover the
//! row group in order, is ignored.**

use std::ops::Range;

use parquet::file::page_index::{
    column_index::ColumnIndexMetaData,
    index_reader::{decode_column_index, decode_offset_index},
};
use tamis_core::{Result, budget::Charge};

use super::statistics::Statistics;
use crate::{
    formats::parquet::{error::guarded, row_group::RowGroup},
    runtime::memory::Share,
};

/// How many times larger a page index is assumed to be once it is decoded.
const INDEX_EXPANSION: usize = 10;

/// A decoded page index.
pub struct PageIndex {
    /// The position of its column in the schema of the source.
    pub column: usize,
    /// The first row of each page, and then the number of rows in the row group.
    boundaries: Vec<usize>,
    column_index: ColumnIndexMetaData,
    _charge: Charge,
}

impl PageIndex {
    /// Reads the page index of a column, if it has one that can be used.
    pub fn read(group: &RowGroup<'_>, column: usize) -> Result<Option<Self>> {
        let Some(chunk) = group.flat_chunk(column) else {
            return Ok(None);
        };
        let chunk = chunk.metadata;
        let offsets_at = Extent::new(chunk.offset_index_offset(), chunk.offset_index_length());
        let statistics_at = Extent::new(chunk.column_index_offset(), chunk.column_index_length());
        let (Some(offsets_at), Some(statistics_at)) = (offsets_at, statistics_at) else {
            return Ok(None);
        };
        let reader = &group.reader;
        let stored_bytes = offsets_at.len + statistics_at.len;
        if stored_bytes >= Share::PAGE_INDEX.of_free(&reader.budget) as u64 {
            return Ok(None);
        }

        let charge = reader
            .budget
            .charge(stored_bytes as usize * INDEX_EXPANSION)?;
        let offset_bytes = reader.read(offsets_at.offset, offsets_at.len)?;
        let statistics_bytes = reader.read(statistics_at.offset, statistics_at.len)?;
        let offset_index = guarded(|| decode_offset_index(&offset_bytes))?;
        let column_index = guarded(|| decode_column_index(&statistics_bytes, chunk.column_type()))?;

        let boundaries: Vec<usize> = offset_index
            .page_locations()
            .iter()
            .map(|page| page.first_row_index as usize)
            .chain([group.row_count()])
            .collect();
        let is_consistent = boundaries[0] == 0
            && boundaries.is_sorted()
            && column_index.num_pages() + 1 == boundaries.len() as u64;
        Ok(is_consistent.then_some(Self {
            column,
            boundaries,
            column_index,
            _charge: charge,
        }))
    }

    /// The rows of each page.
    pub fn pages(&self) -> impl Iterator<Item = Range<usize>> {
        self.boundaries.windows(2).map(|pair| pair[0]..pair[1])
    }

    /// The end of the page that holds `row`.
    pub fn page_end(&self, row: usize) -> usize {
        self.boundaries[self.page_of(row) + 1]
    }

    /// The statistics of the page that holds `row`.
    pub fn page_statistics(&self, row: usize) -> Statistics<'_> {
        let page = self.page_of(row);
        let row_count = self.boundaries[page + 1] - self.boundaries[page];
        Statistics::of_page(&self.column_index, page, row_count as u64)
    }

    fn page_of(&self, row: usize) -> usize {
        self.boundaries.partition_point(|&start| start <= row) - 1
    }
}

/// A range of the bytes of the file.
pub struct Extent {
    offset: u64,
    len: u64,
}

impl Extent {
    /// Gives `None` if either number is absent or negative.
    pub fn new(offset: Option<i64>, len: Option<i32>) -> Option<Self> {
        Some(Self {
            offset: u64::try_from(offset?).ok()?,
            len: u64::try_from(len?).ok()?,
        })
    }

    /// Its offsets.
    pub fn range(self) -> Range<u64> {
        self.offset..self.offset + self.len
    }
}
