//! Shows the batches of one source, the *member*, as those of a wider one that is made of it.
//!
//! The wider source may order the columns differently, widen their types, lack values for some, and
//! have *constants*: columns with one value for each file, such as its path. The member knows
//! nothing of that. It is given the part of the condition that needs only its own columns, so it
//! still skips by statistics and tests by dictionaries. The pipeline then runs the rest of the
//! condition on the [`Adapted`] batch.
//!
//! **A member that reads several files in one pass must say when it enters each**; see
//! [`Worker::enter_file`](super::worker::Worker::enter_file).

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    sync::Arc,
};

use tamis_core::{
    Error, Result,
    arena::Arena,
    bits::{self, Bits},
    column::{Bytes, Column, Values},
    decoded::{DecodeTarget, Slots},
    dictionary::CodedColumn,
    error::Cause,
    schema::{Schema, type_text},
    text,
    types::{PhysicalType, type_info},
    value::Cell,
};
use tamis_vm::{
    machine::{BATCH_ROWS, ColumnProvider, EvalMode, Machine},
    program::Program,
};

use super::{
    batch::{Batch, StatisticsTest, WrittenRecord},
    cast::Cast,
    error::RowError,
    faults::{FaultBatch, FaultyRecord},
    position::FilePosition,
    sink::OwnedReads,
};
use crate::{
    runtime::{context::Context, memory::MemoryPlan},
    storage::{RawText, Texts},
};

/// The raw text of a column that a member lacks points into these.
static NO_SPANS: [[u32; 2]; BATCH_ROWS] = [[0; 2]; BATCH_ROWS];
static NO_ROWS: [u64; BATCH_ROWS / u64::BITS as usize] = [0; _];

/// Where a column of the wider source has its values.
#[derive(Clone, Debug)]
pub enum ColumnSource {
    /// In this column of the member.
    Stored(usize),
    /// In this column of the member, which has another type or unit.
    Cast(usize, Cast),
    /// In this one of the file's constants.
    Constant(usize),
    /// Nowhere.
    Missing,
}

impl ColumnSource {
    /// The column of the member, if it has one.
    pub fn stored(&self) -> Option<usize> {
        match self {
            Self::Stored(column) | Self::Cast(column, _) => Some(*column),
            Self::Constant(_) | Self::Missing => None,
        }
    }
}

/// A value that all the rows of a file have.
#[derive(Clone, Debug)]
pub enum Constant {
    /// A value that is stored as a number, or a missing one.
    Number(Cell<'static>),
    /// A text.
    Text(String),
}

impl Constant {
    /// The bytes that its rows point into.
    pub fn bytes(&self) -> &[u8] {
        match self {
            Self::Number(_) => &[],
            Self::Text(text) => text.as_bytes(),
        }
    }

    /// Gives every row of a target this value.
    pub fn fill(&self, mut target: DecodeTarget<'_>, physical_type: PhysicalType) {
        match (self, physical_type) {
            (Self::Number(Cell::Missing), _) => return,
            (Self::Text(text), _) => target.parts().0.fill([0, text.len() as u32]),
            (Self::Number(Cell::Int(int)), PhysicalType::I64) => target.parts().0.fill(*int as i64),
            (Self::Number(cell), _) => {
                for row in bits::rows(target.rows) {
                    target.set(row, *cell);
                }
            }
        }
        for (present, rows) in target.present.iter_mut().zip(target.rows) {
            *present |= rows;
        }
    }
}

/// What is the same for all the rows of one file.
#[derive(Clone, Debug, Default)]
pub struct FileConstants {
    /// Its constants.
    pub values: Vec<Constant>,
    /// Whether they show that none of its rows matches.
    pub is_ruled_out: bool,
}

/// How one member is shown during one run.
pub struct Adaptation {
    /// The columns of the wider source.
    pub schema: Schema,
    /// Where each of them has its values.
    pub sources: Vec<ColumnSource>,
    /// The member's part of the condition, compiled for the member's columns.
    pub member_program: Program,
    /// The rest of the condition, compiled for the wider source.
    pub remaining_program: Program,
    /// What the run asks of the member's columns, beyond the member's program.
    pub reads: Vec<OwnedReads>,
    /// The columns of the wider source that the run uses, and whose cast may refuse a value.
    pub checked_columns: Vec<usize>,
    /// The constants of each file, by its path. A stream has none.
    pub files: HashMap<Option<PathBuf>, Arc<FileConstants>>,
}

/// The memory in which one worker adapts batches.
pub struct Adapter {
    /// What it does.
    pub adaptation: Arc<Adaptation>,
    /// Stands in for the member's program, once the member has widened a type.
    program: Option<Program>,
    file: Arc<FileConstants>,
    memory: MemoryPlan,
    /// Runs the program on the member's own batches.
    pub machine: Machine,
    arena: Arena,
}

impl Adapter {
    /// An adapter that has entered no file yet.
    pub fn new(
        adaptation: &Arc<Adaptation>,
        context: &Context,
        memory: MemoryPlan,
    ) -> Result<Self> {
        Ok(Self {
            adaptation: adaptation.clone(),
            program: None,
            file: Arc::default(),
            memory,
            machine: context.machine(adaptation.member_program.registers(), memory)?,
            arena: Arena::new(&context.budget),
        })
    }

    /// Takes another program for the member's part of the condition.
    pub fn replace_program(&mut self, program: &Program, context: &Context) -> Result<()> {
        self.machine = context.machine(program.registers(), self.memory)?;
        self.program = Some(program.clone());
        Ok(())
    }

    /// Takes the constants of a file, and says whether they rule it out.
    pub fn enter_file(&mut self, path: Option<&Path>) -> bool {
        let constants = self.adaptation.files.get(&path.map(Path::to_owned));
        self.file = constants.cloned().unwrap_or_default();
        self.file.is_ruled_out
    }

    /// Wraps a batch, and sets `candidates` to the `live` rows that pass the member's program.
    pub fn adapt<'a>(
        &'a mut self,
        inner: &'a mut dyn Batch,
        live: &[u64],
        candidates: &mut [u64],
    ) -> Result<Adapted<'a>> {
        if self.file.is_ruled_out {
            candidates.fill(0);
        } else {
            let program = self
                .program
                .as_ref()
                .unwrap_or(&self.adaptation.member_program);
            let [is_true, _] = self.machine.run(program, inner, EvalMode::Keep, live)?;
            candidates.copy_from_slice(is_true);
        }
        self.arena.reset(self.memory.arena_bytes());
        Ok(Adapted {
            slots: Slots::new(&self.arena, self.adaptation.sources.len(), inner.rows())?,
            inner,
            adaptation: &self.adaptation,
            constants: &self.file.values,
        })
    }
}

/// A batch of a member, with the columns of the wider source.
pub struct Adapted<'a> {
    inner: &'a mut dyn Batch,
    adaptation: &'a Adaptation,
    constants: &'a [Constant],
    /// The columns that are not the member's own, as far as they have been loaded.
    slots: Slots<'a>,
}

impl Adapted<'_> {
    /// Finds the first of the `live` rows that has a value which its cast refuses.
    pub fn first_misfit(&mut self, live: &[u64]) -> Result<Option<(usize, Error)>> {
        let mut first: Option<(usize, Error)> = None;
        for &column in &self.adaptation.checked_columns {
            let ColumnSource::Cast(stored, cast) = &self.adaptation.sources[column] else {
                continue;
            };
            self.inner.load(*stored, live)?;
            let values = self.inner.column(*stored);
            if let Some(row) = bits::rows(live).find(|&row| cast.apply(values.cell(row)).is_none())
                && first.as_ref().is_none_or(|(first_row, _)| row < *first_row)
            {
                let own = &self.adaptation.member_program.schema().fields()[*stored];
                let wider = &self.adaptation.schema.fields()[column];
                let mut report = RowError::InexactCast {
                    found: text::to_string(values.cell(row), own.data_type()),
                    wider: type_text(wider),
                }
                .report();
                report.record = Some(self.inner.record(row));
                report.column = Some((stored + 1, wider.name().into()));
                first = Some((row, report.error()));
            }
        }
        Ok(first)
    }
}

impl ColumnProvider for Adapted<'_> {
    fn rows(&self) -> usize {
        self.inner.rows()
    }

    fn load(&mut self, column: usize, wanted: &[u64]) -> Result<()> {
        let source = &self.adaptation.sources[column];
        if let ColumnSource::Stored(stored) = source {
            return self.inner.load(*stored, wanted);
        }
        let data_type = self.adaptation.schema.fields()[column].data_type();
        let physical_type = type_info(data_type).physical_type;
        let slot = self.slots.slot(column, physical_type)?;
        let Some(mut target) = slot.decode_target(wanted) else {
            return Ok(());
        };
        match source {
            ColumnSource::Cast(stored, cast) => {
                self.inner.load(*stored, wanted)?;
                let values = self.inner.column(*stored);
                // The batch ends before a value that is refused.
                for row in bits::rows(target.rows) {
                    target.set(row, cast.apply(values.cell(row)).unwrap_or(Cell::Missing));
                }
            }
            ColumnSource::Constant(index) => {
                if let Some(constant) = self.constants.get(*index) {
                    constant.fill(target, physical_type);
                }
            }
            ColumnSource::Stored(_) | ColumnSource::Missing => {}
        }
        Ok(())
    }

    fn column(&self, column: usize) -> Column<'_> {
        let bytes = match &self.adaptation.sources[column] {
            ColumnSource::Stored(stored) => return self.inner.column(*stored),
            ColumnSource::Constant(index) => self.constants.get(*index).map(Constant::bytes),
            ColumnSource::Cast(..) | ColumnSource::Missing => None,
        };
        self.slots.column(column, bytes.unwrap_or_default())
    }

    fn load_codes(&mut self, column: usize, wanted: &[u64]) -> Result<bool> {
        match self.adaptation.sources[column] {
            ColumnSource::Stored(stored) => self.inner.load_codes(stored, wanted),
            _ => Ok(false),
        }
    }

    fn codes(&self, column: usize) -> Option<CodedColumn<'_>> {
        match self.adaptation.sources[column] {
            ColumnSource::Stored(stored) => self.inner.codes(stored),
            _ => None,
        }
    }
}

impl Batch for Adapted<'_> {
    fn record(&self, row: usize) -> u64 {
        self.inner.record(row)
    }

    fn written(&self, row: usize, since: Option<usize>) -> Option<WrittenRecord<'_>> {
        self.inner.written(row, since)
    }

    fn may_hold(&mut self, column: usize, is_wanted: &StatisticsTest<'_>) -> Result<bool> {
        match self.adaptation.sources[column] {
            ColumnSource::Stored(stored) => self.inner.may_hold(stored, is_wanted),
            _ => Ok(true),
        }
    }

    fn json_line(&self, row: usize) -> &[u8] {
        self.inner.json_line(row)
    }

    fn raw_text(&self, column: usize) -> Option<RawText<'_>> {
        match &self.adaptation.sources[column] {
            ColumnSource::Constant(_) | ColumnSource::Cast(_, Cast::Convert(_)) => None,
            ColumnSource::Stored(stored) | ColumnSource::Cast(stored, _) => {
                self.inner.raw_text(*stored)
            }
            ColumnSource::Missing => Some(RawText {
                texts: Texts::Strict(Column {
                    values: Values::Bytes(Bytes::Spans(&NO_SPANS[..self.rows()], &[])),
                    present: Some(Bits::from_words(&NO_ROWS)),
                }),
                fill: None,
            }),
        }
    }
}

/// The faulty records of a member, counted for the columns of the wider source.
pub struct AdaptedFaults {
    /// The records.
    pub inner: Box<dyn FaultBatch>,
    /// How the member is shown.
    pub adaptation: Arc<Adaptation>,
}

impl FaultBatch for AdaptedFaults {
    fn bytes(&self) -> usize {
        self.inner.bytes()
    }

    fn records(&self) -> Box<dyn Iterator<Item = FaultyRecord<'_>> + '_> {
        self.inner.records()
    }

    fn counts(&self) -> Box<dyn Iterator<Item = (Option<usize>, u64)> + '_> {
        let sources = &self.adaptation.sources;
        let wider = move |stored| sources.iter().position(|own| own.stored() == Some(stored));
        Box::new(
            self.inner
                .counts()
                .map(move |(stored, count)| (stored.and_then(wider), count)),
        )
    }

    fn errors<'a>(&'a self, start: &'a FilePosition) -> Box<dyn Iterator<Item = Error> + 'a> {
        self.inner.errors(start)
    }
}
