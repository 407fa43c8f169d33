//! The statistics of one column in a range of rows, for a sink whose wishes change as it runs.
//!
//! A sort with a limit wants fewer values the more rows it has seen, so it cannot be served by the
//! pruning that is done before a row group is read.

use std::ops::Range;

use tamis_core::Result;
use tamis_vm::bounds::ColumnStatistics;

use super::{page_index::PageIndex, statistics::Statistics};
use crate::{exec::batch::StatisticsTest, formats::parquet::row_group::RowGroup};

/// The statistics of a whole column of a row group, if that is flat.
pub fn chunk_bounds<'g>(group: &'g RowGroup<'_>, column: usize) -> Option<ColumnStatistics<'g>> {
    let chunk = group.flat_chunk(column)?;
    Some(Statistics::of_chunk(chunk.metadata).bounds(&chunk, group.column_order(&chunk)))
}

/// Answers questions about one row group, and keeps the page index that it has read for that.
#[derive(Default)]
pub struct ColumnBounds {
    /// The column that was last asked about, and its page index if it has one.
    index: Option<(usize, Option<PageIndex>)>,
}

impl ColumnBounds {
    /// Whether both the column chunk and some page that overlaps `rows` may hold a wanted value.
    pub fn may_hold(
        &mut self,
        group: &RowGroup<'_>,
        column: usize,
        rows: Range<usize>,
        is_wanted: &StatisticsTest<'_>,
    ) -> Result<bool> {
        let Some(chunk) = group.flat_chunk(column) else {
            return Ok(true);
        };
        let order = group.column_order(&chunk);
        if chunk_bounds(group, column).is_some_and(|bounds| !is_wanted(&bounds)) {
            return Ok(false);
        }
        if self.index.as_ref().is_none_or(|(own, _)| *own != column) {
            let index = PageIndex::read(group, column);
            let index = index.map_err(|error| group.locate_error(error, column))?;
            self.index = Some((column, index));
        }
        let Some((_, Some(index))) = &self.index else {
            return Ok(true);
        };
        let mut row = rows.start;
        while row < rows.end {
            if is_wanted(&index.page_statistics(row).bounds(&chunk, order)) {
                return Ok(true);
            }
            row = index.page_end(row);
        }
        Ok(false)
    }
}
