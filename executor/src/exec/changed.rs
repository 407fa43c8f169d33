//! A batch as it looks after its missing values are filled and its units are converted.
//!
//! [`Changed`] wraps a source's batch, and the program and the sink see only the wrapper. A value
//! is changed when it is loaded, so a row that the filter drops costs little.
//!
//! A source's dictionaries and statistics describe the values before the change. So **a predicate
//! on a changed column must never be passed on to the source**.

use std::collections::BTreeMap;

use tamis_core::{
    Error, Result, arena::Arena, bits, budget::Buffer, column::Column, decoded::Slots,
    dictionary::CodedColumn, error::Cause, schema::type_text, text, types::type_info, value::Cell,
};
use tamis_vm::machine::{ColumnProvider, KernelCall};

use super::{
    batch::{Batch, StatisticsTest, WrittenRecord},
    binding::Binding,
    change::Change,
    error::RowError,
};
use crate::storage::RawText;

/// A batch after the steps that fill and convert.
pub struct Changed<'a> {
    inner: &'a mut dyn Batch,
    binding: &'a Binding,
    changes: &'a BTreeMap<usize, Change>,
    /// The values of the changed columns, as far as they have been loaded.
    slots: Slots<'a>,
    /// The bytes that the slots of text and binary columns point into.
    bytes: &'a mut Buffer<u8>,
}

impl<'a> Changed<'a> {
    /// Wraps a batch. The changed values are stored in `arena` and in `bytes`, which is cleared.
    pub fn new(
        inner: &'a mut dyn Batch,
        binding: &'a Binding,
        arena: &'a Arena,
        bytes: &'a mut Buffer<u8>,
    ) -> Result<Self> {
        let slots = Slots::new(arena, binding.schema.fields().len(), inner.rows())?;
        bytes.clear();
        Ok(Self {
            inner,
            binding,
            changes: &binding.changes,
            slots,
            bytes,
        })
    }

    /// Finds the first of the `live` rows in which a conversion gives no finite result. Returns
    /// that row, and the error for its leftmost such column.
    pub fn first_overflow(&mut self, live: &[u64]) -> Result<Option<(usize, Error)>> {
        let mut first: Option<(usize, usize)> = None;
        for (&column, change) in self.changes {
            if !change.converts() {
                continue;
            }
            self.inner.load(column, live)?;
            let values = self.inner.column(column);
            if let Some(row) = bits::rows(live).find(|&row| !change.stays_finite(values.cell(row)))
                && first.is_none_or(|(first_row, _)| row < first_row)
            {
                first = Some((row, column));
            }
        }
        Ok(first.map(|(row, column)| (row, self.overflow_error(row, column))))
    }

    fn overflow_error(&self, row: usize, column: usize) -> Error {
        let before = &self.binding.source.schema.fields()[column];
        let after = &self.binding.scope.source.fields()[column];
        let expected = format!("a value that is finite as {}", type_text(after));
        let found = text::to_string(self.inner.column(column).cell(row), before.data_type());
        let mut report = RowError::ConversionOverflow {
            expected: expected.clone(),
            found: found.clone(),
        }
        .report();
        report.expected = Some(expected);
        report.found = Some(found);
        report.record = Some(self.inner.record(row));
        report.column = Some((column + 1, before.name().into()));
        report.error()
    }
}

impl ColumnProvider for Changed<'_> {
    fn rows(&self) -> usize {
        self.inner.rows()
    }

    fn load(&mut self, column: usize, wanted: &[u64]) -> Result<()> {
        self.inner.load(column, wanted)?;
        let Some(change) = self.changes.get(&column) else {
            return Ok(());
        };
        let physical_type =
            type_info(self.binding.schema.fields()[column].data_type()).physical_type;
        let Some(mut target) = self
            .slots
            .slot(column, physical_type)?
            .decode_target(wanted)
        else {
            return Ok(());
        };
        let values = self.inner.column(column);
        if let Some(members) = &change.members {
            return members.apply(values, target, self.bytes);
        }
        for row in bits::rows(target.rows) {
            match change.apply(values.cell(row)) {
                Cell::Bytes(bytes) => {
                    target.set_span(row, self.bytes.len(), self.bytes.len() + bytes.len());
                    self.bytes.extend(bytes)?;
                }
                cell => target.set(row, cell),
            }
        }
        Ok(())
    }

    fn column(&self, column: usize) -> Column<'_> {
        if self.changes.contains_key(&column) {
            self.slots.column(column, self.bytes)
        } else {
            self.inner.column(column)
        }
    }

    fn load_codes(&mut self, column: usize, wanted: &[u64]) -> Result<bool> {
        Ok(!self.changes.contains_key(&column) && self.inner.load_codes(column, wanted)?)
    }

    fn codes(&self, column: usize) -> Option<CodedColumn<'_>> {
        let is_unchanged = !self.changes.contains_key(&column);
        self.inner.codes(column).filter(|_| is_unchanged)
    }

    fn test(&mut self, call: KernelCall<'_>) -> Result<()> {
        let columns = call.kernel.test.columns();
        if columns
            .iter()
            .any(|column| self.changes.contains_key(column))
        {
            call.answer(self)
        } else {
            self.inner.test(call)
        }
    }
}

impl Batch for Changed<'_> {
    fn record(&self, row: usize) -> u64 {
        self.inner.record(row)
    }

    fn may_hold(&mut self, column: usize, is_wanted: &StatisticsTest<'_>) -> Result<bool> {
        Ok(self.changes.contains_key(&column) || self.inner.may_hold(column, is_wanted)?)
    }

    fn written(&self, row: usize, since: Option<usize>) -> Option<WrittenRecord<'_>> {
        self.inner.written(row, since)
    }

    fn origins(&self) -> Option<&[u64]> {
        self.inner.origins()
    }

    fn first_array_row(&self) -> Option<usize> {
        self.inner.first_array_row()
    }

    #[cfg(feature = "arrow")]
    fn array(&self, column: usize) -> Result<Option<arrow_array::ArrayRef>> {
        if self.changes.contains_key(&column) {
            return Ok(None);
        }
        self.inner.array(column)
    }

    fn raw_text(&self, column: usize) -> Option<RawText<'_>> {
        let raw_text = self.inner.raw_text(column)?;
        match self.changes.get(&column) {
            None => Some(raw_text),
            // The text in the file is in the old unit, or has the old members.
            Some(change) if change.converts() || change.members.is_some() => None,
            Some(change) => Some(RawText {
                fill: change.fill_text(),
                ..raw_text
            }),
        }
    }
}
