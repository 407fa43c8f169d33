//! One row group, and some of its rows as a batch.

use std::ops::Range;

use parquet::file::metadata::{ColumnChunkMetaData, RowGroupMetaData};
use tamis_core::{
    Error, Result,
    budget::Buffer,
    column::Column,
    decoded::Slots,
    error::Report,
    schema::Schema,
    types::{PhysicalType, traits},
    value::Cell,
};
use tamis_vm::{
    bind::Test,
    bounds::PruneDecision,
    machine::{ColumnProvider, KernelCall},
};

use super::{
    columns::Access,
    cursor::{Cursor, Pages},
    evidence,
    file::Reads,
    folders,
    nested::NestedReader,
    values::{Lanes, Leaf},
};
use crate::exec::batch::Batch;

/// Where a column of the source lies for one file.
#[derive(Clone, Debug)]
pub enum Home {
    File(Access),
    /// The text of its value, unless that is missing.
    Folder(Option<String>),
}

pub struct Group<'a> {
    pub reads: Reads,
    pub number: usize,
    /// The rows of the file before it.
    pub first_row: u64,
    pub schema: &'a Schema,
    pub homes: &'a [Home],
    /// The bytes that one nested column may take.
    pub share: usize,
    pub cursors: Buffer<Option<Box<Cursor>>>,
    /// What the evidence says of each test of the filter, for the whole row group.
    pub verdicts: Buffer<PruneDecision>,
}

impl Group<'_> {
    pub fn metadata(&self) -> &RowGroupMetaData {
        self.reads.file.metadata.row_group(self.number)
    }

    pub fn rows(&self) -> usize {
        self.metadata().num_rows() as usize
    }

    pub fn physical_type(&self, column: usize) -> PhysicalType {
        traits(self.schema.fields()[column].data_type()).physical_type
    }

    /// For a column that is a leaf: its number, its chunk and how it is stored.
    pub fn leaf(&self, column: usize) -> Option<(usize, &ColumnChunkMetaData, Leaf)> {
        let Home::File(Access::Leaf(number)) = self.homes[column] else {
            return None;
        };
        let chunk = self.metadata().column(number);
        Some((
            number,
            chunk,
            Leaf::new(
                chunk.column_descr(),
                self.schema.fields()[column].data_type(),
            ),
        ))
    }

    /// Does something with a column's cursor, and names the column if that fails.
    pub fn with_cursor<T>(
        &mut self,
        column: usize,
        act: impl FnOnce(&mut Cursor) -> Result<T>,
    ) -> Result<T> {
        let result = match self.cursors[column].take() {
            Some(cursor) => Ok(cursor),
            None => self.open(column).map(Box::new),
        };
        result
            .and_then(|cursor| act(self.cursors[column].insert(cursor)))
            .map_err(|error| self.place(error, column))
    }

    fn open(&self, column: usize) -> Result<Cursor> {
        let (lane, rows, budget) = (self.physical_type(column), self.rows(), &self.reads.budget);
        match (&self.homes[column], self.leaf(column)) {
            (Home::Folder(text), _) => {
                let cell = folders::cell(text.as_deref(), &self.schema.fields()[column])?;
                Ok(Cursor::new(
                    Pages::Constant {
                        is_present: cell != Cell::Missing,
                    },
                    lane,
                    rows,
                    Some(Lanes::of_cell(cell, lane, budget)?),
                    budget,
                ))
            }
            (Home::File(Access::Nested(leaves, depth)), _) => Ok(Cursor::new(
                Pages::Nested(NestedReader::new(
                    &self.reads,
                    self.number,
                    leaves.clone(),
                    *depth,
                    self.share,
                )?),
                lane,
                rows,
                None,
                budget,
            )),
            (_, Some((_, chunk, leaf))) => Cursor::flat(&self.reads, chunk, leaf, rows),
            (_, None) => Err(super::damaged("a column has no chunk")),
        }
    }

    pub fn place(&self, error: Error, column: usize) -> Error {
        let mut report = Report::of(error);
        report.message = format!("row group {}: {}", self.number + 1, report.message);
        report.column = Some((column + 1, self.schema.fields()[column].name().into()));
        report.error()
    }

    pub fn intersects(&self, column: usize, corners: [f64; 4]) -> bool {
        self.leaf(column)
            .is_none_or(|(_, chunk, _)| evidence::may_intersect(chunk, corners))
    }
}

pub struct GroupBatch<'a, 'g> {
    pub group: &'a mut Group<'g>,
    pub rows: Range<usize>,
    /// Whether the evidence proves the filter true for these rows.
    pub is_proved: bool,
    pub slots: Slots<'a>,
}

impl ColumnProvider for GroupBatch<'_, '_> {
    fn rows(&self) -> usize {
        self.rows.len()
    }

    fn load(&mut self, column: usize, wanted: &[u64]) -> Result<()> {
        let Some(out) = self
            .slots
            .slot(column, self.group.physical_type(column))?
            .decode_target(wanted)
        else {
            return Ok(());
        };
        let level = self.group.reads.level;
        self.group
            .with_cursor(column, |cursor| cursor.load(level, &self.rows, out))
    }

    fn column(&self, column: usize) -> Column<'_> {
        self.slots.column(
            column,
            self.group.cursors[column]
                .as_ref()
                .map_or(&[], |cursor| cursor.text()),
        )
    }

    fn test(&mut self, mut ask: KernelCall<'_>) -> Result<()> {
        // A program has no `not` above its tests, so it is true if they all are.
        let truth = match (ask.id.map(|id| self.group.verdicts[id]), &ask.kernel.test) {
            (Some(_), _) if self.is_proved => Some(true),
            (_, Test::Intersects(column, corners)) => {
                Some(self.group.intersects(*column, *corners))
            }
            (Some(verdict), _) if verdict != PruneDecision::OPEN => Some(verdict.may_be_true),
            _ => None,
        };
        if let Some(truth) = truth {
            ask.answer_all(truth);
            return Ok(());
        }
        if let (
            Some(id),
            &(Test::Keys(column, _) | Test::Texts(column, _) | Test::Pattern { column, .. }),
        ) = (ask.id, &ask.kernel.test)
            && self
                .group
                .with_cursor(column, |cursor| cursor.test(&self.rows, id, &mut ask))?
        {
            return Ok(());
        }
        ask.answer(self)
    }
}

impl Batch for GroupBatch<'_, '_> {
    /// Tasks count no records, so this is the row's place in its file.
    fn record(&self, row: usize) -> u64 {
        self.group.first_row + (self.rows.start + row) as u64
    }
}
