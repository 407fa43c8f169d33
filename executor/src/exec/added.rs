//! A batch with the columns that a plan adds, as a sink sees it.
//!
//! A value is computed when it is loaded, so only the rows that a sink wants cost anything. A
//! renamed column is passed through to its source. **The filter does not read these values**: its
//! program has each added column's expression in the column's place.

use std::{collections::BTreeMap, sync::Arc};

use tamis_core::{
    Error, Result,
    arena::Arena,
    bits,
    budget::Buffer,
    column::Column,
    decoded::Slots,
    dictionary::{CodedColumn, PerEntry},
    error::{Cause, excerpt},
    types::type_info,
};
use tamis_vm::{
    computed::{ComputedColumn, Misfit},
    entries::EntryValues,
    formula::Output,
    machine::{ColumnProvider, KernelCall, Machine},
};

use super::{
    batch::{Batch, StatisticsTest},
    binding::Binding,
    error::RowError,
};
use crate::{
    runtime::{context::Context, memory::MemoryPlan},
    storage::RawText,
};

/// The characters of a value that a message shows. An exact number may have thousands.
const MAX_VALUE_CHARS: usize = 60;

/// The memory in which one worker computes added columns.
pub struct Adder {
    memory: MemoryPlan,
    machine: Machine,
    arena: Arena,
    /// The bytes that the slots of text columns point into.
    bytes: Buffer<u8>,
    /// The values of each added column for the latest dictionary of the column that it reads.
    entries: BTreeMap<usize, PerEntry<Option<Arc<EntryValues>>>>,
}

impl Adder {
    /// There is none if the plan neither adds nor renames a column.
    pub fn new(context: &Context, memory: MemoryPlan, binding: &Binding) -> Result<Option<Self>> {
        if !binding.has_added_columns() {
            return Ok(None);
        }
        let budget = &context.budget;
        let registers = binding.computed.values().map(ComputedColumn::registers);
        let registers = registers.max().unwrap_or(0);
        Ok(Some(Self {
            memory,
            machine: context.machine(registers, memory)?,
            arena: Arena::new(budget),
            bytes: Buffer::new(budget),
            entries: BTreeMap::new(),
        }))
    }
}

/// A batch and its added columns.
pub struct WithAdded<'a> {
    inner: &'a mut dyn Batch,
    binding: &'a Binding,
    machine: &'a mut Machine,
    slots: Slots<'a>,
    bytes: &'a mut Buffer<u8>,
    entries: &'a mut BTreeMap<usize, PerEntry<Option<Arc<EntryValues>>>>,
    /// The added columns that this batch has as codes: their source's column and their entries.
    coded: BTreeMap<usize, (usize, Arc<EntryValues>)>,
}

impl<'a> WithAdded<'a> {
    /// Wraps a batch. The values of the batch before are forgotten.
    pub fn new(
        inner: &'a mut dyn Batch,
        binding: &'a Binding,
        adder: &'a mut Adder,
    ) -> Result<Self> {
        adder.arena.reset(adder.memory.arena_bytes());
        adder.bytes.recycle(adder.memory.block_bytes());
        Ok(Self {
            slots: Slots::new(&adder.arena, binding.schema.fields().len(), inner.rows())?,
            inner,
            binding,
            machine: &mut adder.machine,
            bytes: &mut adder.bytes,
            entries: &mut adder.entries,
            coded: BTreeMap::new(),
        })
    }

    /// Computes the added ones among `columns` for some rows. Returns the first row in which a
    /// value does not fit, and the error for the first such column.
    pub fn first_misfit<'c>(
        &mut self,
        columns: impl Iterator<Item = &'c usize>,
        rows: &[u64],
    ) -> Result<Option<(usize, Error)>> {
        let mut first: Option<(usize, Error)> = None;
        for &column in columns {
            let column = self.binding.scope.origin(column);
            // Every entry of a dictionary fits, or there would be none.
            if !self.binding.computed.contains_key(&column) || self.load_codes(column, rows)? {
                continue;
            }
            if let Some((row, error)) = self.compute(column, rows)?
                && first.as_ref().is_none_or(|(first_row, _)| row < *first_row)
            {
                first = Some((row, error));
            }
        }
        Ok(first)
    }

    /// Computes some rows of a column, if it is a computed one, up to the first misfit.
    fn compute(&mut self, column: usize, rows: &[u64]) -> Result<Option<(usize, Error)>> {
        let Some(computed) = self.binding.computed.get(&column) else {
            return Ok(None);
        };
        let data_type = computed.field().data_type();
        let slot = self
            .slots
            .slot(column, type_info(data_type).physical_type)?;
        let Some(target) = slot.decode_target(rows) else {
            return Ok(None);
        };
        let mut output = Output {
            data_type,
            target,
            bytes: self.bytes,
        };
        let misfit = computed.compute(self.machine, self.inner, &mut output)?;
        Ok(misfit.map(|misfit| {
            (
                misfit.row,
                misfit_error(&misfit, computed, column, self.inner),
            )
        }))
    }
}

/// The error for a value that does not fit the computed column at a position.
pub fn misfit_error(
    misfit: &Misfit,
    computed: &ComputedColumn,
    column: usize,
    batch: &dyn Batch,
) -> Error {
    let found = excerpt(misfit.value.as_bytes(), MAX_VALUE_CHARS);
    let data_type = computed.field().data_type();
    let mut report = RowError::Misfit { found, data_type }.report();
    report.record = Some(batch.record(misfit.row));
    report.column = Some((column + 1, computed.field().name().into()));
    report.error()
}

impl ColumnProvider for WithAdded<'_> {
    fn rows(&self) -> usize {
        self.inner.rows()
    }

    fn load(&mut self, column: usize, wanted: &[u64]) -> Result<()> {
        let column = self.binding.scope.origin(column);
        if !self.binding.computed.contains_key(&column) {
            return self.inner.load(column, wanted);
        }
        match self.compute(column, wanted)? {
            Some((_, error)) => Err(error),
            None => Ok(()),
        }
    }

    fn column(&self, column: usize) -> Column<'_> {
        let column = self.binding.scope.origin(column);
        if self.binding.computed.contains_key(&column) {
            self.slots.column(column, self.bytes)
        } else {
            self.inner.column(column)
        }
    }

    fn load_codes(&mut self, column: usize, wanted: &[u64]) -> Result<bool> {
        let column = self.binding.scope.origin(column);
        let Some(computed) = self.binding.computed.get(&column) else {
            return self.inner.load_codes(column, wanted);
        };
        if let Some(source) = computed.only_column()
            && self.inner.load_codes(source, wanted)?
            && let Some(CodedColumn { dictionary, .. }) = self.inner.codes(source)
        {
            let compute = || {
                Ok(computed
                    .for_entries(self.machine, dictionary)?
                    .map(Arc::new))
            };
            let entries = self.entries.entry(column).or_default();
            if let Some(Some(values)) = entries.get(dictionary, bits::count(wanted), compute)? {
                self.coded.insert(column, (source, values.clone()));
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn codes(&self, column: usize) -> Option<CodedColumn<'_>> {
        let column = self.binding.scope.origin(column);
        if !self.binding.computed.contains_key(&column) {
            return self.inner.codes(column);
        }
        let (source, values) = self.coded.get(&column)?;
        Some(CodedColumn {
            dictionary: values.dictionary(),
            ..self.inner.codes(*source)?
        })
    }

    /// A program reads only the source's columns.
    fn test(&mut self, call: KernelCall<'_>) -> Result<()> {
        self.inner.test(call)
    }
}

impl Batch for WithAdded<'_> {
    fn first_array_row(&self) -> Option<usize> {
        self.inner.first_array_row()
    }

    #[cfg(feature = "arrow")]
    fn array(&self, column: usize) -> Result<Option<arrow_array::ArrayRef>> {
        let column = self.binding.scope.origin(column);
        if self.binding.computed.contains_key(&column) {
            return Ok(None);
        }
        self.inner.array(column)
    }

    fn record(&self, row: usize) -> u64 {
        self.inner.record(row)
    }

    fn may_hold(&mut self, column: usize, is_wanted: &StatisticsTest<'_>) -> Result<bool> {
        let column = self.binding.scope.origin(column);
        let is_computed = self.binding.computed.contains_key(&column);
        Ok(is_computed || self.inner.may_hold(column, is_wanted)?)
    }

    fn origins(&self) -> Option<&[u64]> {
        self.inner.origins()
    }

    fn json_line(&self, row: usize) -> &[u8] {
        self.inner.json_line(row)
    }

    fn raw_text(&self, column: usize) -> Option<RawText<'_>> {
        let column = self.binding.scope.origin(column);
        if self.binding.computed.contains_key(&column) {
            return None;
        }
        self.inner.raw_text(column)
    }
}
