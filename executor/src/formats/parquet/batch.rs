//! Some rows of a row group, as the batch that a program and a sink read.
//!
//! A column is decoded only for the rows that are asked for. A test is answered in the cheapest way
//! that works: from what pruning has proved, then from the dictionary, and only then from the
//! values. **What pruning has proved holds only for the scan's own program**, whose kernel calls
//! are the ones that have an id.

use std::ops::Range;

use tamis_core::{Result, column::Column, decoded::Slots, dictionary::CodedColumn};
use tamis_vm::{
    bounds::PruneDecision,
    machine::{ColumnProvider, KernelCall},
    predicate::BoundPredicate,
};

use super::{
    cursor::ColumnCursor,
    pruning::{ColumnBounds, may_intersect},
    row_group::RowGroup,
};
use crate::exec::batch::{Batch, StatisticsTest};

/// A range of the rows of a row group.
pub struct RowGroupBatch<'a, 'g> {
    /// The row group.
    pub group: &'a mut RowGroup<'g>,
    /// The rows, counted from the start of the row group.
    pub rows: Range<usize>,
    /// The row after the last of its task.
    pub task_end: usize,
    /// Whether pruning has proved that all these rows match the condition.
    pub all_match: bool,
    /// The statistics of the row group, unless no row may be skipped.
    pub bounds: Option<&'a mut ColumnBounds>,
    /// The columns, as far as they have been decoded.
    pub slots: Slots<'a>,
}

impl RowGroupBatch<'_, '_> {
    /// The answer that the metadata gives for every row of the batch, if it gives one.
    fn answer_from_metadata(&self, call: &KernelCall<'_>) -> Option<bool> {
        // A program has no `not` above its tests, so it is true if they all are.
        if call.id.is_some() && self.all_match {
            return Some(true);
        }
        if let BoundPredicate::Intersects(column, corners) = &call.kernel.test {
            return Some(may_intersect(self.group, *column, *corners));
        }
        let decision = self.group.decisions[call.id?];
        (decision != PruneDecision::OPEN).then_some(decision.may_be_true)
    }
}

impl ColumnProvider for RowGroupBatch<'_, '_> {
    fn rows(&self) -> usize {
        self.rows.len()
    }

    fn load(&mut self, column: usize, wanted: &[u64]) -> Result<()> {
        let level = self.group.reader.simd_level;
        let load_whole = |cursor: &mut ColumnCursor| cursor.load_whole(level, &self.rows, wanted);
        // A page must not be read for no row.
        if wanted.iter().any(|&word| word != 0) && self.group.with_cursor(column, load_whole)? {
            return Ok(());
        }
        let slot = self.slots.slot(column, self.group.physical_type(column))?;
        let Some(out) = slot.decode_target(wanted) else {
            return Ok(());
        };
        self.group
            .with_cursor(column, |cursor| cursor.load(level, &self.rows, out))
    }

    fn column(&self, column: usize) -> Column<'_> {
        let Some(cursor) = &self.group.cursors[column] else {
            return self.slots.column(column, &[]);
        };
        let in_slot = || self.slots.column(column, cursor.batch_bytes());
        cursor.whole_column(&self.rows).unwrap_or_else(in_slot)
    }

    fn load_codes(&mut self, column: usize, _: &[u64]) -> Result<bool> {
        let level = self.group.reader.simd_level;
        self.group
            .with_cursor(column, |cursor| cursor.load_codes(level, &self.rows))
    }

    fn codes(&self, column: usize) -> Option<CodedColumn<'_>> {
        self.group.cursors[column].as_ref()?.codes(&self.rows)
    }

    fn test(&mut self, call: KernelCall<'_>) -> Result<()> {
        if let Some(truth) = self.answer_from_metadata(&call) {
            call.set_all(truth);
            return Ok(());
        }
        call.answer(self)
    }
}

impl Batch for RowGroupBatch<'_, '_> {
    fn may_hold(&mut self, column: usize, is_wanted: &StatisticsTest<'_>) -> Result<bool> {
        match &mut self.bounds {
            Some(bounds) => bounds.may_hold(self.group, column, self.rows.clone(), is_wanted),
            None => Ok(true),
        }
    }

    fn last_of_task(&mut self, column: usize) -> Option<Option<i64>> {
        self.group.look_ahead(column, &self.rows, self.task_end - 1)
    }

    /// The tasks of a Parquet source count no records, so this is the row's place in its file.
    fn record(&self, row: usize) -> u64 {
        self.group.first_row + (self.rows.start + row) as u64
    }
}
