//! A batch with its derived columns.

use std::collections::BTreeMap;

use tamis_core::{
    Error, Result,
    arena::Arena,
    bits::{self, Bits},
    budget::{Budget, Buffer},
    column::Column,
    decoded::{DecodeTarget, Slot, Slots},
    dictionary::CodedColumn,
    error::{Cause, excerpt},
    schema::Field,
    text,
    types::{DataType, PhysicalType, type_info},
    value::Cell,
};
use tamis_vm::{
    formula::Output,
    machine::{ColumnProvider, EvalMode, Machine},
};

use super::{
    bind::{Argument, Derived, DerivedColumn},
    convert::print_numbers,
    names::Derivation,
    relay::{Memories, Relay},
    values::{ConvertedEntries, DerivedValues, codes_of_keys},
    window::set_cell,
};
use crate::{
    exec::{
        added::misfit_error,
        batch::{Batch, StatisticsTest, WrittenRecord},
        error::{RowError, advise_for_dropped},
        rules::verdicts::Rejected,
        sink::{Outlet, Piece},
    },
    runtime::{context::Context, memory::MemoryPlan, pool::Flow},
    storage::RawText,
};

/// How the rows with a fault are set aside.
#[derive(Clone, Copy)]
pub struct Rejecting<'a> {
    /// The columns that make a row.
    pub fields: &'a [Field],
    /// Whether each row gets an error too.
    pub with_error: bool,
}

impl Rejecting<'_> {
    /// Takes the rows of `faults`, and marks them in the empty mask `faulty`.
    fn set_aside(
        self,
        batch: &mut WithDerived<'_>,
        faults: BTreeMap<usize, Option<Error>>,
        faulty: &mut [u64],
        budget: &Budget,
    ) -> Result<Rejected> {
        let mut rejected = Rejected::new(budget);
        for (row, error) in faults {
            bits::set(faulty, row, true);
            if let Some(error) = error {
                rejected.errors.push(error)?;
            }
        }
        rejected.add_rows(batch, faulty, self.fields, &|_, out| out.extend(b"type"))?;
        Ok(rejected)
    }
}

/// The most characters of a value that a message shows.
const MAX_VALUE_CHARS: usize = 60;

/// The memory in which one worker derives columns.
pub struct Deriver<'a> {
    derived: &'a Derived,
    /// Its access to what the window functions remember.
    pub relay: Relay<'a>,
    /// If it is set, a row with a fault is set aside, and does not end the run.
    pub rejects: Option<Rejecting<'a>>,
    /// The positions of the conversions that must succeed in the dropped rows too.
    pub strict_everywhere: Vec<usize>,
    memory: MemoryPlan,
    machine: Machine,
    arena: Arena,
    /// One for each column.
    rooms: Vec<Room>,
    /// The bytes that computed arguments point into.
    argument_bytes: Buffer<u8>,
}

/// What the values of one column point into.
struct Room {
    values: Buffer<i128>,
    bytes: Buffer<u8>,
    entries: ConvertedEntries,
}

impl<'a> Deriver<'a> {
    /// A deriver for one worker of the run that has these `memories`.
    pub fn new(
        derived: &'a Derived,
        memories: &Memories,
        context: &Context,
        memory: MemoryPlan,
    ) -> Result<Self> {
        let budget = &context.budget;
        Ok(Self {
            derived,
            relay: Relay::new(derived, memories, budget),
            rejects: None,
            strict_everywhere: Vec::new(),
            memory,
            machine: context.machine(derived.registers(), memory)?,
            arena: Arena::new(budget),
            rooms: derived
                .columns
                .iter()
                .map(|_| Room {
                    values: Buffer::new(budget),
                    bytes: Buffer::new(budget),
                    entries: ConvertedEntries::new(budget),
                })
                .collect(),
            argument_bytes: Buffer::new(budget),
        })
    }

    /// Wraps a batch. If a value does not fit and is not set aside, `live` ends before that row, and
    /// `failure` gets the error.
    pub fn derive<'b>(
        &'b mut self,
        inner: &'b mut dyn Batch,
        live: &mut [u64],
        failure: &mut Option<Error>,
        outlet: &mut dyn Outlet,
    ) -> Flow<WithDerived<'b>> {
        let derived = self.derived;
        let rows = inner.rows();
        self.relay.look_ahead(inner, outlet)?;
        self.arena.reset(self.memory.arena_bytes());
        let mut batch = WithDerived {
            inner,
            first: derived.first,
            columns: Vec::with_capacity(derived.columns.len()),
        };
        let mut scratch = [Vec::new(), Vec::new()];
        // The rows that are set aside, each with its error if that is wanted.
        let mut faults = BTreeMap::new();
        for (index, (column, room)) in derived.columns.iter().zip(&mut self.rooms).enumerate() {
            let Room {
                values,
                bytes,
                entries,
            } = room;
            let own_type = physical_type(&column.field);
            let [is_true, _] = self
                .machine
                .run(&column.reach, &mut batch, EvalMode::Keep, live)?;
            let reached = self.arena.slice(live.len(), 0)?;
            reached.copy_from_slice(is_true);
            // The rows that a filter has dropped may still be written, and then need their values.
            let wanted = self.arena.slice(live.len(), 0)?;
            let is_window = matches!(column.derivation, Derivation::Window(_));
            wanted.copy_from_slice(match &column.branch {
                Some(branch) => self.machine.run(branch, &mut batch, EvalMode::Keep, live)?[0],
                None if is_window => reached,
                None => live,
            });
            let max_bytes = self.memory.dictionary_bytes() / derived.columns.len();
            if let Some(coded) =
                entries.convert(column, &mut batch, wanted, max_bytes, &self.arena)?
            {
                batch
                    .columns
                    .push(DerivedValues::coded(coded, own_type, &self.arena)?);
                continue;
            }
            self.argument_bytes.recycle(self.memory.block_bytes());
            let mut slots = Slots::new(&self.arena, column.arguments.len(), rows)?;
            for (position, argument) in column.arguments.iter().enumerate() {
                let computed = match argument {
                    Argument::Computed(computed) => computed,
                    Argument::Stored(stored) => {
                        batch.load(*stored, wanted)?;
                        continue;
                    }
                };
                let slot = slots.slot(position, physical_type(computed.field()))?;
                let Some(target) = slot.decode_target(wanted) else {
                    continue;
                };
                let mut output = Output {
                    data_type: computed.field().data_type(),
                    target,
                    bytes: &mut self.argument_bytes,
                };
                if let Some(misfit) =
                    computed.compute(&mut self.machine, &mut batch, &mut output)?
                {
                    bits::truncate(live, misfit.row);
                    bits::truncate(wanted, misfit.row);
                    let position = derived.first + index;
                    *failure = Some(misfit_error(&misfit, computed, position, &batch));
                }
            }
            let lend = |(position, argument): (usize, &Argument)| match argument {
                Argument::Stored(stored) => batch.column(*stored),
                Argument::Computed(_) => slots.column(position, &self.argument_bytes),
            };
            let arguments: Vec<_> = column.arguments.iter().enumerate().map(lend).collect();
            if let Derivation::Joined(table, position) = &column.derivation
                && let Some(table) = table.dictionary(*position)
            {
                let coded = codes_of_keys(arguments[0], table, (rows, wanted), &self.arena)?;
                batch
                    .columns
                    .push(DerivedValues::coded(coded, own_type, &self.arena)?);
                continue;
            }
            bytes.recycle(self.memory.block_bytes());
            let mut slot = Slot::reusing(values, &self.arena, own_type, rows)?;
            match (slot.decode_target(wanted), &column.derivation) {
                (None, _) => {}
                (Some(target), Derivation::Window(window)) => {
                    self.relay.with_memory(index, *window, outlet, |memory| {
                        memory.advance(&arguments, target, bytes)
                    })?;
                }
                (Some(mut target), Derivation::Joined(table, position)) => {
                    let mut stored = Buffer::new(bytes.budget());
                    for row in bits::rows(target.rows) {
                        let cell = table.cell(*position, arguments[0].cell(row), &mut stored)?;
                        set_cell(&mut target, row, cell, bytes)?;
                    }
                }
                (Some(mut target), Derivation::Convert(..))
                    if prints_numbers(column) && arguments[0].values.lanes().is_some() =>
                {
                    print_numbers(arguments[0], &mut target, bytes)?;
                }
                (Some(mut target), Derivation::Convert(..)) => {
                    let minds_dropped = self.strict_everywhere.contains(&(derived.first + index));
                    for row in bits::rows(target.rows) {
                        let cells = [0, arguments.len() - 1].map(|at| arguments[at].cell(row));
                        let converter = column.converter.as_ref();
                        if let Some(cell) = converter.and_then(|own| own.apply(cells, &mut scratch))
                        {
                            set_cell(&mut target, row, cell, bytes)?;
                            continue;
                        }
                        let is_dropped = !Bits::from_words(reached).get(row);
                        if column.is_strict && (minds_dropped || !is_dropped) {
                            let error =
                                || unconvertible(column, cells[0], batch.record(row), is_dropped);
                            let Some(rejects) = self.rejects else {
                                bits::truncate(live, row);
                                *failure = Some(error());
                                break;
                            };
                            live[row / bits::WORD_ROWS] &= !(1 << (row % bits::WORD_ROWS));
                            faults.insert(row, rejects.with_error.then(error));
                        }
                    }
                }
                (Some(mut target), Derivation::Value | Derivation::KeyNumber(_)) => {
                    copy_values(arguments[0], &mut target, bytes)?;
                }
            }
            batch.columns.push(DerivedValues::flat(slot, bytes));
        }
        self.relay.end_batch(rows, outlet);
        if let Some(rejects) = self.rejects {
            let faulty = self.arena.slice(live.len(), 0)?;
            let rejected =
                rejects.set_aside(&mut batch, faults, faulty, self.argument_bytes.budget())?;
            outlet.emit(Piece::Rejected(rejected.into()))?;
        }
        Ok(batch)
    }
}

/// Whether a conversion only gives the text of an `Int64` or a `Float64`.
fn prints_numbers(column: &DerivedColumn) -> bool {
    matches!(column.types[..], [DataType::Int64 | DataType::Float64, ..])
        && column.field.data_type() == DataType::String
}

/// Gives the rows of `target` the values that they have in a column.
fn copy_values(
    column: Column<'_>,
    target: &mut DecodeTarget<'_>,
    bytes: &mut Buffer<u8>,
) -> Result<()> {
    let wanted = target.rows;
    let Some(lanes) = column.values.lanes() else {
        return bits::rows(wanted)
            .try_for_each(|row| set_cell(target, row, column.cell(row), bytes));
    };
    let (out, present) = target.parts::<i64>();
    let rows = out.len().min(lanes.len());
    out[..rows].copy_from_slice(&lanes[..rows]);
    for (index, (present, wanted)) in present.iter_mut().zip(wanted).enumerate() {
        *present = wanted & column.present_word(index);
    }
    Ok(())
}

/// The error for a value that a column cannot convert, in the record after so many.
fn unconvertible(column: &DerivedColumn, value: Cell<'_>, record: u64, is_dropped: bool) -> Error {
    let from = column.types.first().copied();
    let found = text::to_string(value, from.unwrap_or(DataType::String));
    let cause = RowError::Unconvertible {
        call: column.field.name().trim_end_matches('\'').into(),
        found: excerpt(found.as_bytes(), MAX_VALUE_CHARS),
    };
    let mut report = cause.report();
    report.record = Some(record);
    if is_dropped {
        return advise_for_dropped(report.error());
    }
    report.error()
}

fn physical_type(field: &Field) -> PhysicalType {
    type_info(field.data_type()).physical_type
}

/// A batch and its derived columns.
pub struct WithDerived<'a> {
    inner: &'a mut dyn Batch,
    /// The position of the first derived column.
    first: usize,
    columns: Vec<DerivedValues<'a>>,
}

/// No test is passed on to the source, which knows the kernels of only one program.
impl ColumnProvider for WithDerived<'_> {
    fn rows(&self) -> usize {
        self.inner.rows()
    }

    fn load(&mut self, column: usize, wanted: &[u64]) -> Result<()> {
        let Some(index) = column.checked_sub(self.first) else {
            return self.inner.load(column, wanted);
        };
        self.columns[index].load(wanted);
        Ok(())
    }

    fn column(&self, column: usize) -> Column<'_> {
        let Some(index) = column.checked_sub(self.first) else {
            return self.inner.column(column);
        };
        self.columns[index].column()
    }

    fn load_codes(&mut self, column: usize, wanted: &[u64]) -> Result<bool> {
        match column.checked_sub(self.first) {
            Some(index) => Ok(self.columns[index].codes().is_some()),
            None => self.inner.load_codes(column, wanted),
        }
    }

    fn codes(&self, column: usize) -> Option<CodedColumn<'_>> {
        match column.checked_sub(self.first) {
            Some(index) => self.columns[index].codes(),
            None => self.inner.codes(column),
        }
    }
}

impl Batch for WithDerived<'_> {
    fn record(&self, row: usize) -> u64 {
        self.inner.record(row)
    }

    fn may_hold(&mut self, column: usize, is_wanted: &StatisticsTest<'_>) -> Result<bool> {
        Ok(column >= self.first || self.inner.may_hold(column, is_wanted)?)
    }

    fn origins(&self) -> Option<&[u64]> {
        self.inner.origins()
    }

    fn written(&self, row: usize, since: Option<usize>) -> Option<WrittenRecord<'_>> {
        self.inner.written(row, since)
    }

    fn json_line(&self, row: usize) -> &[u8] {
        self.inner.json_line(row)
    }

    fn written_fields(&self, row: usize) -> Option<Vec<&[u8]>> {
        self.inner.written_fields(row)
    }

    fn first_array_row(&self) -> Option<usize> {
        self.inner.first_array_row()
    }

    #[cfg(feature = "arrow")]
    fn array(&self, column: usize) -> Result<Option<arrow_array::ArrayRef>> {
        if column >= self.first {
            return Ok(None);
        }
        self.inner.array(column)
    }

    fn raw_text(&self, column: usize) -> Option<RawText<'_>> {
        (column < self.first).then(|| self.inner.raw_text(column))?
    }
}
