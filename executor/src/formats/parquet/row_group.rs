//! One row group while it is read: its metadata, and a cursor for each column that has been needed.
//!
//! Pruning and the batches share it, so a dictionary that pruning has read is not read again.
//! **A `column` here is a position in the schema of the source**, and not the index of a leaf.

use std::ops::Range;

use parquet::{
    basic::ColumnOrder,
    file::metadata::{ColumnChunkMetaData, RowGroupMetaData},
};
use tamis_core::{
    Error, Result,
    budget::Buffer,
    error::Report,
    schema::{Field, Schema},
    types::{PhysicalType, type_info},
};
use tamis_vm::bounds::PruneDecision;

use super::{
    columns::Layout, cursor::ColumnCursor, error::Damage, file::FileReader, leaf::LeafType,
    nested::NestedReader, source_schema::ColumnOrigin, writers::Trust,
};

/// A row group that is being read.
pub struct RowGroup<'a> {
    /// The reader of its file, which counts the bytes read for this row group.
    pub reader: FileReader,
    /// Its place among the row groups of the file, from 0.
    pub index: usize,
    /// The number of rows of the file that come before it.
    pub first_row: u64,
    /// The schema of the source.
    pub schema: &'a Schema,
    /// Where the file has each column of the schema.
    pub origins: &'a [ColumnOrigin],
    /// The memory that the reader of one nested column may use.
    pub max_nested_bytes: usize,
    /// The cursor of each column, once it has been opened.
    pub cursors: Buffer<Option<Box<ColumnCursor>>>,
    /// What pruning has found for each kernel of the program. It holds for the whole row group.
    pub decisions: Buffer<PruneDecision>,
}

/// The column chunk of a flat column.
pub struct FlatChunk<'a> {
    /// The index of its leaf in the schema of the file.
    pub leaf_index: usize,
    /// Its metadata.
    pub metadata: &'a ColumnChunkMetaData,
    /// How its values are stored, and what they are read as.
    pub leaf: LeafType,
    /// How much of its statistics its writer got right.
    pub trust: Trust,
}

impl RowGroup<'_> {
    /// The number of its rows.
    pub fn row_count(&self) -> usize {
        self.metadata().num_rows() as usize
    }

    /// The name and type of a column.
    pub fn field(&self, column: usize) -> &Field {
        &self.schema.fields()[column]
    }

    /// How the values of a column are held in memory.
    pub fn physical_type(&self, column: usize) -> PhysicalType {
        type_info(self.field(column).data_type()).physical_type
    }

    /// The column chunk of a column, unless that column is nested or always missing.
    pub fn flat_chunk(&self, column: usize) -> Option<FlatChunk<'_>> {
        let ColumnOrigin::Stored(Layout::Flat(leaf_index)) = self.origins[column] else {
            return None;
        };
        let metadata = self.metadata().column(leaf_index);
        let leaf = LeafType::new(metadata.column_descr(), self.field(column).data_type());
        Some(FlatChunk {
            leaf_index,
            metadata,
            trust: self.reader.file.writer.trust(&leaf),
            leaf,
        })
    }

    /// The order in which the file says that the statistics of a chunk were taken.
    pub fn column_order(&self, chunk: &FlatChunk<'_>) -> ColumnOrder {
        match self.reader.file.metadata.file_metadata().column_orders() {
            Some(orders) => *orders
                .get(chunk.leaf_index)
                .unwrap_or(&ColumnOrder::UNKNOWN),
            None => ColumnOrder::UNDEFINED,
        }
    }

    /// Runs `action` on the cursor of a column, which is opened when it is first needed. An error
    /// names the row group and the column.
    pub fn with_cursor<T>(
        &mut self,
        column: usize,
        action: impl FnOnce(&mut ColumnCursor) -> Result<T>,
    ) -> Result<T> {
        let cursor = match self.cursors[column].take() {
            Some(cursor) => cursor,
            None => match self.open_cursor(column) {
                Ok(cursor) => Box::new(cursor),
                Err(error) => return Err(self.locate_error(error, column)),
            },
        };
        let result = action(self.cursors[column].insert(cursor));
        result.map_err(|error| self.locate_error(error, column))
    }

    /// The lane of a column in a `row` that does not come before a batch, as
    /// [`Batch::last_of_task`](crate::exec::batch::Batch::last_of_task) gives it. A fault is met again
    /// in its turn.
    pub fn look_ahead(
        &mut self,
        column: usize,
        batch: &Range<usize>,
        row: usize,
    ) -> Option<Option<i64>> {
        use PhysicalType::{F64, I64, U64};
        if !matches!(self.physical_type(column), I64 | U64 | F64) {
            return None;
        }
        self.flat_chunk(column)?;
        let held = self.with_cursor(column, |cursor| cursor.look_ahead(batch, row));
        match held {
            Ok(Some(lane)) => return Some(lane),
            Ok(None) => {}
            Err(_) => {
                self.cursors[column] = None;
                return None;
            }
        }
        // The row is in a later page, which a second cursor reads. Its bytes are not counted.
        let budget = &self.reader.budget;
        if self.reader.fetched.is_some() || budget.available() < budget.limit() / 2 {
            return None;
        }
        let chunk = self.flat_chunk(column)?;
        let reader = self.reader.uncounted();
        let mut cursor = ColumnCursor::flat(&reader, chunk.metadata, chunk.leaf, self.row_count());
        cursor.look_ahead(&(row..row + 1), row).ok()?
    }

    /// Adds the row group and the column to an error.
    pub fn locate_error(&self, error: Error, column: usize) -> Error {
        let mut report = Report::of(error);
        report.message = format!("row group {}: {}", self.index + 1, report.message);
        report.column = Some((column + 1, self.field(column).name().into()));
        report.error()
    }

    /// The number of data pages that its cursors have decoded.
    pub fn pages_read(&self) -> u64 {
        let cursors = self.cursors.iter().flatten();
        cursors.map(|cursor| cursor.pages_read).sum()
    }

    fn metadata(&self) -> &RowGroupMetaData {
        self.reader.file.metadata.row_group(self.index)
    }

    fn open_cursor(&self, column: usize) -> Result<ColumnCursor> {
        let physical_type = self.physical_type(column);
        let rows = self.row_count();
        let budget = &self.reader.budget;
        match &self.origins[column] {
            ColumnOrigin::Missing => ColumnCursor::missing(physical_type, rows, budget),
            ColumnOrigin::Stored(Layout::Nested { leaves, depth }) => {
                let reader = NestedReader::open(
                    &self.reader,
                    self.index,
                    leaves.clone(),
                    *depth,
                    self.field(column),
                    self.max_nested_bytes,
                )?;
                Ok(ColumnCursor::nested(reader, physical_type, rows, budget))
            }
            ColumnOrigin::Stored(Layout::Flat(_)) => {
                let chunk = self.flat_chunk(column).ok_or(Damage::NoColumnChunk)?;
                Ok(ColumnCursor::flat(
                    &self.reader,
                    chunk.metadata,
                    chunk.leaf,
                    rows,
                ))
            }
        }
    }
}
