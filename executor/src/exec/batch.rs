//! What a source hands to the machine and then to a sink.

use tamis_core::{Result, dictionary::AnyColumn};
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

    /// The lane that a column has in the last row of the task, or `Some(None)` if it is missing there.
    /// A source that cannot look ahead, or finds a fault on the way, gives `None`.
    fn last_of_task(&mut self, _column: usize) -> Option<Option<i64>> {
        None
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

/// Some columns of a batch that have been loaded, each as codes if the source has it so.
pub struct LoadedColumns(Vec<(usize, bool)>);

impl LoadedColumns {
    /// Loads the `wanted` rows of the columns.
    pub fn load(batch: &mut dyn Batch, columns: &[usize], wanted: &[u64]) -> Result<Self> {
        let mut loaded = Vec::with_capacity(columns.len());
        for &column in columns {
            let is_coded = batch.load_codes(column, wanted)? && batch.codes(column).is_some();
            if !is_coded {
                batch.load(column, wanted)?;
            }
            loaded.push((column, is_coded));
        }
        Ok(Self(loaded))
    }

    /// The columns, in their order, from the batch that loaded them.
    pub fn of<'b>(&self, batch: &'b dyn Batch) -> Vec<AnyColumn<'b>> {
        let lend = |&(column, is_coded): &(usize, bool)| match batch.codes(column) {
            Some(coded) if is_coded => AnyColumn::Coded(coded),
            _ => AnyColumn::Flat(batch.column(column)),
        };
        self.0.iter().map(lend).collect()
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
