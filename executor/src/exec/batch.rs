//! What a source hands to the machine and then to a sink.

use tamis_core::Result;
use tamis_vm::{bounds::ColumnStatistics, machine::ColumnProvider};

use crate::storage::RawText;

/// Some rows of a source. A column's values are decoded only for the rows that are asked for.
pub trait Batch: ColumnProvider {
    /// The records of its task that come before a row.
    fn record(&self, row: usize) -> u64;

    /// Whether a column may hold a wanted value, as far as the source knows without decoding it.
    /// `is_wanted` is asked about the statistics of sets of rows that cover the batch.
    fn may_hold(&mut self, _column: usize, _is_wanted: &StatisticsTest<'_>) -> Result<bool> {
        Ok(true)
    }

    /// Which source row each row was, if that is not just its place in the source.
    fn origins(&self) -> Option<&[u64]> {
        None
    }

    /// A row as it stands in its file, if that is text. Its lines are counted from the row
    /// `since`, or else from the start of the task.
    fn written(&self, _row: usize, _since: Option<usize>) -> Option<WrittenRecord<'_>> {
        None
    }

    /// The line of JSON that holds a row, without its LF. Only a source that
    /// [has such lines](super::columns::SourceColumns::has_json_lines) is asked.
    fn json_line(&self, _row: usize) -> &[u8] {
        &[]
    }

    /// Each column's field in that text.
    fn written_fields(&self, _row: usize) -> Option<Vec<&[u8]>> {
        None
    }

    /// If the batch is part of some Arrow arrays, the row of those at which it starts. All the batches
    /// of a task are part of the same arrays.
    fn first_array_row(&self) -> Option<usize> {
        None
    }

    /// The array of a column, unless a step has made or changed it. It needs no loading.
    #[cfg(feature = "arrow")]
    fn array(&self, _column: usize) -> Result<Option<arrow_array::ArrayRef>> {
        Ok(None)
    }

    /// A column as it was written, if the source knows that. It needs no loading.
    fn raw_text(&self, _column: usize) -> Option<RawText<'_>> {
        None
    }
}

/// Says whether rows with some statistics may hold a wanted value.
pub type StatisticsTest<'a> = dyn Fn(&ColumnStatistics<'_>) -> bool + 'a;

/// A record of a text file.
pub struct WrittenRecord<'a> {
    /// Its bytes, without the line end.
    pub text: &'a [u8],
    /// The lines before it.
    pub lines: u64,
}
