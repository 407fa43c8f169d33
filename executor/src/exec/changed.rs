//! A batch after its missing values have been filled and its units converted.

use std::collections::BTreeMap;

use tamis_core::{
    Error, Result,
    arena::Arena,
    bits,
    budget::Buffer,
    column::Column,
    decoded::Slots,
    error::{Fault, Report},
    schema::type_text,
    text,
    types::traits,
    value::Cell,
};
use tamis_vm::machine::{ColumnProvider, KernelCall};

use super::{batch::Batch, binding::Binding};
use crate::storage::RawText;

use super::change::Change;

/// A batch after the steps. A value is changed only when it is asked for.
pub struct Changed<'a> {
    inner: &'a mut dyn Batch,
    binding: &'a Binding,
    changes: &'a BTreeMap<usize, Change>,
    slots: Slots<'a>,
    bytes: &'a mut Buffer<u8>,
}

impl<'a> Changed<'a> {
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

    /// The first of the `live` rows in which a conversion gives no finite result.
    pub fn first_overflow(&mut self, live: &[u64]) -> Result<Option<(usize, Error)>> {
        let mut first: Option<(usize, usize)> = None;
        for (&column, change) in self.changes.iter().filter(|(_, change)| change.converts()) {
            self.inner.load(column, live)?;
            let values = self.inner.column(column);
            let row = bits::rows(live).find(|&row| !change.stays_finite(values.cell(row)));
            first = first.into_iter().chain(row.map(|row| (row, column))).min();
        }
        Ok(first.map(|(row, column)| {
            let [before, after] = [&self.binding.source.schema, &self.binding.schema]
                .map(|schema| &schema.fields()[column]);
            let found = text::to_string(self.inner.column(column).cell(row), before.data_type());
            let mut report = Report::mismatch(
                Fault::Overflow,
                format_args!("a value that is finite as {}", type_text(after)),
                found,
            );
            (report.record, report.column) = (
                Some(self.inner.record(row)),
                Some((column + 1, before.name().into())),
            );
            (row, report.error())
        }))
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
        let lane = traits(self.binding.schema.fields()[column].data_type()).physical_type;
        let Some(mut out) = self.slots.slot(column, lane)?.decode_target(wanted) else {
            return Ok(());
        };
        let values = self.inner.column(column);
        for row in bits::rows(out.rows) {
            match change.apply(values.cell(row)) {
                Cell::Bytes(bytes) => {
                    out.set_span(row, self.bytes.len(), self.bytes.len() + bytes.len());
                    self.bytes.extend(bytes)?;
                }
                cell => out.set(row, cell),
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

    fn test(&mut self, ask: KernelCall<'_>) -> Result<()> {
        let is_changed = ask
            .kernel
            .test
            .columns()
            .iter()
            .any(|column| self.changes.contains_key(column));
        if is_changed {
            ask.answer(self)
        } else {
            self.inner.test(ask)
        }
    }
}

impl Batch for Changed<'_> {
    fn record(&self, row: usize) -> u64 {
        self.inner.record(row)
    }

    fn origins(&self) -> Option<&[u64]> {
        self.inner.origins()
    }

    fn raw_text(&self, column: usize) -> Option<RawText<'_>> {
        let spelling = self.inner.raw_text(column)?;
        match self.changes.get(&column) {
            None => Some(spelling),
            Some(change) if change.converts() => None,
            Some(change) => Some(RawText {
                fill: change.fill.as_ref().map(|fill| &fill.text[..]),
                ..spelling
            }),
        }
    }
}
