//! The VM on its own: a bound condition, run on the caller's columns.

use std::{fmt, sync::Arc};

use tamis_core::{
    bits, bits::words_for, budget::Budget, column::Column, error::usage, simd::Level,
};
use tamis_vm::{
    machine::{BATCH_ROWS, EvalMode, Loaded, Machine},
    program,
};

use crate::{Batch, Condition, FloatOrder, Result, Schema};

impl Condition {
    /// Checks names, types and units against a schema, and compiles.
    pub fn bind(&self, schema: &Schema) -> Result<Program> {
        self.bind_with(schema, FloatOrder::Numeric)
    }

    /// [`bind`](Self::bind), with a choice of how floats are ordered.
    pub fn bind_with(&self, schema: &Schema, order: FloatOrder) -> Result<Program> {
        Ok(Program(Arc::new(program::Program::compile(
            &self.0, &schema.0, order,
        )?)))
    }
}

/// A condition bound to a schema and compiled to bytecode, which it prints as. It is cheap to clone
/// and to share.
///
/// ```
/// use tamis::{Batch, Column, Schema, col};
///
/// let schema: Schema = "level: Float64? \n site: String".parse()?;
/// let program = (col("level").gt(2.5) & col("site").ne("b")).bind(&schema)?;
///
/// let (levels, sites) = ([3.0, 9.0, 1.0, 7.0], ["a", "a", "a", "b"]);
/// let batch = Batch::new(&schema, [Column::from(&levels).with_present(&[0b1101]), Column::from(&sites)])?;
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

    /// Registers to run it in, for one thread.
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
/// longer.
pub struct Evaluator {
    program: Program,
    level: Level,
    machine: Option<Machine>,
    masks: [Mask; 2],
}

impl Evaluator {
    /// The rows that are true. This is quicker than [`truth`](Self::truth), because it leaves a row
    /// alone as soon as that cannot be true.
    pub fn keep(&mut self, batch: &Batch<'_>) -> Result<&Mask> {
        self.check(batch)?;
        self.run(&batch.columns, batch.rows, EvalMode::Keep)
            .map(|[is_true, _]| is_true)
    }

    /// The rows that are true, and those that are false. The others are unknown.
    pub fn truth(&mut self, batch: &Batch<'_>) -> Result<(&Mask, &Mask)> {
        self.check(batch)?;
        self.run(&batch.columns, batch.rows, EvalMode::Truth)
            .map(|[is_true, is_false]| (is_true, is_false))
    }

    fn check(&self, batch: &Batch<'_>) -> Result<()> {
        if batch.schema.0 == *self.program.0.schema() {
            Ok(())
        } else {
            Err(usage(
                "the batch has another schema than the program is bound to",
            ))
        }
    }

    pub(crate) fn run(
        &mut self,
        columns: &[Column<'_>],
        rows: usize,
        goal: EvalMode,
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
        let masks = &mut self.masks[..if goal == EvalMode::Keep { 1 } else { 2 }];
        for mask in masks.iter_mut() {
            mask.rows = rows;
            mask.words.clear();
            mask.words.reserve(words_for(rows));
        }
        let mut live = [!0; BATCH_ROWS / 64];
        for first in (0..rows).step_by(BATCH_ROWS) {
            let mut supply = Loaded {
                columns,
                first,
                rows: (rows - first).min(BATCH_ROWS),
            };
            bits::truncate(&mut live, supply.rows);
            let live = &live[..words_for(supply.rows)];
            masks
                .iter_mut()
                .zip(machine.run(program, &mut supply, goal, live)?)
                .for_each(|(mask, words)| mask.words.extend_from_slice(words));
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
            .get(row / 64)
            .is_some_and(|word| word >> (row % 64) & 1 == 1)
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
