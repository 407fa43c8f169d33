//! The VM on its own: a bound condition, run on the caller's columns.
//!
//! The machine's registers hold `BATCH_ROWS` rows, so a longer batch is run in pieces. **An
//! evaluator must not allocate for a batch that is no longer than an earlier one.**

use std::{fmt, sync::Arc};

use tamis_core::{
    bits::{self, WORD_ROWS, words_for},
    budget::Budget,
    column::Column,
    simd::Level,
};
use tamis_vm::{
    machine::{BATCH_ROWS, EvalMode, InMemoryBatch, Machine},
    program,
};

use crate::{Batch, Condition, FloatOrder, Result, Schema, error::BatchError};

impl Condition {
    /// Checks names, types and units against a schema, and compiles.
    ///
    /// # Errors
    ///
    /// Fails if the condition names a column that the schema lacks, or compares types or units that
    /// do not go together.
    pub fn bind(&self, schema: &Schema) -> Result<Program> {
        self.bind_with(schema, FloatOrder::Numeric)
    }

    /// [`bind`](Self::bind), with a choice of how floats are ordered.
    ///
    /// # Errors
    ///
    /// Fails as [`bind`](Self::bind) does.
    pub fn bind_with(&self, schema: &Schema, order: FloatOrder) -> Result<Program> {
        let program = program::Program::compile(&self.0, &schema.0, order)?;
        Ok(Program(Arc::new(program)))
    }
}

/// A condition bound to a schema and compiled to bytecode, which it prints as. It is cheap to clone
/// and to share. `examples/embedded.rs` runs one inside another engine.
///
/// ```
/// use tamis::{Batch, Column, Schema, col};
///
/// let schema: Schema = "level: Float64? \n site: String".parse()?;
/// let program = (col("level").gt(2.5) & col("site").ne("b")).bind(&schema)?;
///
/// let levels = Column::from(&[3.0, 9.0, 1.0, 7.0]).with_present(&[0b1101]);
/// let sites = Column::from(&["a", "a", "a", "b"]);
/// let batch = Batch::new(&schema, [levels, sites])?;
/// let mut evaluator = program.evaluator();
/// assert_eq!(evaluator.keep(&batch)?.ones().collect::<Vec<_>>(), [0]);
/// # Ok::<(), tamis::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Program(pub(crate) Arc<program::Program>);

impl Program {
    /// The schema that it is bound to.
    pub fn schema(&self) -> Schema {
        Schema(self.0.schema().clone())
    }

    /// Makes an evaluator, which holds the registers that one thread needs to run it.
    pub fn evaluator(&self) -> Evaluator {
        self.evaluator_at(Level::best())
    }

    /// For tests and benchmarks, and no part of the API.
    #[doc(hidden)]
    pub fn evaluator_at(&self, level: Level) -> Evaluator {
        Evaluator {
            program: self.clone(),
            level,
            machine: None,
            masks: Default::default(),
        }
    }
}

impl fmt::Display for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// Runs a [`Program`]. Once it has seen a batch, it allocates nothing for others that are no
/// longer, unless an expression has to be computed row by row, as one on text is.
///
/// ```
/// use tamis::{Batch, Column, Schema, col};
///
/// let schema: Schema = "level: Int64?".parse()?;
/// let mut evaluator = col("level").gt(2).bind(&schema)?.evaluator();
/// let batch = Batch::new(&schema, [Column::from(&[3i64, 1, 0]).with_present(&[0b011])])?;
/// let (is_true, is_false) = evaluator.truth(&batch)?;
/// assert_eq!((is_true.words(), is_false.words()), (&[0b001][..], &[0b010][..]));
/// # Ok::<(), tamis::Error>(())
/// ```
pub struct Evaluator {
    program: Program,
    level: Level,
    /// It is made for the first batch, because making it can fail.
    machine: Option<Machine>,
    /// The rows of the last batch that are true, and those that are false.
    masks: [Mask; 2],
}

impl Evaluator {
    /// The rows that are true. This is quicker than [`truth`](Self::truth), because it stops
    /// testing a row as soon as the row cannot be true.
    ///
    /// # Errors
    ///
    /// Fails if the batch has another schema than the program.
    pub fn keep(&mut self, batch: &Batch<'_>) -> Result<&Mask> {
        self.check(batch)?;
        let [is_true, _] = self.run(&batch.columns, batch.rows, EvalMode::Keep)?;
        Ok(is_true)
    }

    /// The rows that are true, and those that are false. The others are unknown.
    ///
    /// # Errors
    ///
    /// Fails if the batch has another schema than the program.
    pub fn truth(&mut self, batch: &Batch<'_>) -> Result<(&Mask, &Mask)> {
        self.check(batch)?;
        let [is_true, is_false] = self.run(&batch.columns, batch.rows, EvalMode::Truth)?;
        Ok((is_true, is_false))
    }

    /// For tests and benchmarks, and no part of the API.
    #[doc(hidden)]
    pub fn exact_rows(&self) -> u64 {
        self.machine.as_ref().map_or(0, Machine::exact_rows)
    }

    fn check(&self, batch: &Batch<'_>) -> Result<()> {
        if batch.schema.0 == *self.program.0.schema() {
            Ok(())
        } else {
            Err(BatchError::OtherSchema.into())
        }
    }

    /// The rows that are true, and those that are false. `EvalMode::Keep` fills only the first.
    pub(crate) fn run(
        &mut self,
        columns: &[Column<'_>],
        rows: usize,
        mode: EvalMode,
    ) -> Result<&[Mask; 2]> {
        let program = &self.program.0;
        let machine = match &mut self.machine {
            Some(machine) => machine,
            none => none.insert(Machine::new(
                program.registers(),
                BATCH_ROWS,
                self.level,
                &Budget::unlimited(),
            )?),
        };
        let mask_count = if mode == EvalMode::Keep { 1 } else { 2 };
        let masks = &mut self.masks[..mask_count];
        for mask in masks.iter_mut() {
            mask.rows = rows;
            mask.words.clear();
            mask.words.reserve(words_for(rows));
        }
        let mut live = [!0; BATCH_ROWS / WORD_ROWS];
        for first in (0..rows).step_by(BATCH_ROWS) {
            let mut piece = InMemoryBatch {
                columns,
                first,
                rows: (rows - first).min(BATCH_ROWS),
            };
            bits::truncate(&mut live, piece.rows);
            let live = &live[..words_for(piece.rows)];
            let results = machine.run(program, &mut piece, mode, live)?;
            for (mask, words) in masks.iter_mut().zip(results) {
                mask.words.extend_from_slice(words);
            }
        }
        Ok(&self.masks)
    }
}

impl fmt::Debug for Evaluator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Evaluator")
            .field("program", &self.program)
            .finish_non_exhaustive()
    }
}

/// One bit for each row of a batch.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Mask {
    words: Vec<u64>,
    rows: usize,
}

impl Mask {
    /// The rows of the batch.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The bits, the first row in the lowest. Those past the last row are zero.
    pub fn words(&self) -> &[u64] {
        &self.words
    }

    /// Whether a row's bit is set.
    pub fn contains(&self, row: usize) -> bool {
        self.words
            .get(row / WORD_ROWS)
            .is_some_and(|word| (word >> (row % WORD_ROWS)) & 1 == 1)
    }

    /// How many bits are set.
    pub fn count(&self) -> usize {
        tamis_core::dispatch!(Level::best(), |_| bits::count(&self.words))
    }

    /// The rows whose bit is set, in order.
    pub fn ones(&self) -> impl Iterator<Item = usize> {
        bits::rows(&self.words)
    }
}
