//! Where rows come from.
//!
//! Files are opened by their format. Rows in memory are a source from the start.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use tamis_core::{Error, Result, hint::Hint, schema::Schema};
use tamis_parser::dialect::Dialect;
use tamis_units::Unit;

use super::{
    binding::Binding, columns::SourceColumns, lines::LineFormat, pass::Pass, worker::WorkerPool,
};
use crate::{
    plan::{Files, Guesses, Plan},
    runtime::receipt::{InputFacts, Receipt},
};

/// What a job wants of its source. Only for [`Rows`](Self::Rows) does any row go through the steps.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Reading {
    /// Its rows.
    #[default]
    Rows,
    /// Its columns, as far as a sample shows them.
    FirstGuess,
    /// Its columns, for which inference may read all of it.
    FinalTypes,
    /// The same, unless it is [large](Source::is_large). It then gives its first guess.
    LikelyTypes,
}

/// How a job reads its source.
#[derive(Clone, Debug, Default)]
pub struct RunOptions {
    /// What it wants.
    pub reading: Reading,
    /// What the job does cannot be taken back, so it must not start twice.
    pub irrevocable: bool,
    /// The job holds rows, and so needs most of the budget for itself.
    pub holds_rows: bool,
    /// What the job or its operator gives goes straight to a writer, and so needs little more memory.
    pub is_written: bool,
    /// The job takes the faulty records itself.
    pub takes_faults: bool,
    /// It hopes that there are none, and wants the run to stop at the first.
    pub expects_no_faults: bool,
    /// The job wants only so many rows, and the rest of the source is not looked at.
    pub preview: Option<u64>,
    /// The job needs the values of the selected columns, and not only their text.
    pub needs_values: bool,
    /// It needs nothing but those values, so rows that are held for it need not keep their text.
    pub ignores_spelling: bool,
    /// Other columns whose values it needs.
    pub keys: Vec<String>,
    /// The job holds rows, but nothing in its result says where in the source they were.
    pub ignores_row_numbers: bool,
    /// The job only writes each row as a line in this format, so a row that is such a line needs none of
    /// its columns.
    pub line_format: Option<Arc<dyn LineFormat>>,
}

impl RunOptions {
    /// Whether someone may be waiting for the first rows, while a pipe is still open.
    pub fn is_live(&self) -> bool {
        self.irrevocable || self.preview.is_some()
    }

    /// Whether the result may say where in the source a row was, so that all rows must be counted.
    pub fn needs_row_numbers(&self) -> bool {
        let hands_over_rows = self.holds_rows || (self.irrevocable && self.needs_values);
        hands_over_rows && !self.ignores_row_numbers
    }

    /// Whether a run of `plan` goes on after a faulty record.
    pub fn is_tolerant(&self, plan: &Plan) -> bool {
        (self.takes_faults && !self.expects_no_faults) || plan.rejects.is_some()
    }
}

/// The dialect and the schema that all the rows of a source call for.
pub struct Proposal {
    /// How to read it.
    pub dialect: Dialect,
    /// Its columns.
    pub schema: Schema,
    /// What could not be settled.
    pub remarks: Vec<Hint>,
}

/// What one file is found to hold, before it is read together with others.
pub struct Description {
    /// Its columns, with their final types.
    pub columns: SourceColumns,
    /// Those in which it has no value, so that their types say nothing.
    pub empty_columns: BTreeSet<usize>,
    /// The units that its header offers.
    pub offered_units: BTreeMap<usize, Unit>,
    /// The cells of its row of units that are not empty, and offer no unit.
    pub unknown_units: BTreeMap<usize, String>,
    /// For each column of codes that the plan orders as text, their one length.
    pub code_lengths: BTreeMap<usize, usize>,
    /// For each column of text, the missing tokens that are like its values, and so would be text in it.
    pub resembled_tokens: BTreeMap<usize, Vec<&'static str>>,
    /// For each column that holds only tokens, those that are guessed to be missing.
    pub lone_tokens: BTreeMap<usize, Vec<&'static str>>,
    /// For each column with two readings, the error for a plan that uses its values.
    pub ambiguities: BTreeMap<usize, Error>,
    /// The fault at which the search for its types stopped, so that they may be wrong.
    pub fault: Option<Error>,
    /// Settings that read it again with nothing left to infer, if anything was inferred.
    pub declared: Option<Files>,
    /// What was guessed.
    pub guessed: Guesses,
}

impl Description {
    /// The description of a file that states its own columns.
    pub fn of(columns: SourceColumns) -> Self {
        Self {
            columns,
            empty_columns: BTreeSet::new(),
            offered_units: BTreeMap::new(),
            unknown_units: BTreeMap::new(),
            code_lengths: BTreeMap::new(),
            resembled_tokens: BTreeMap::new(),
            lone_tokens: BTreeMap::new(),
            ambiguities: BTreeMap::new(),
            fault: None,
            declared: None,
            guessed: Guesses::default(),
        }
    }
}

/// A source that has been opened for one run.
pub trait Source {
    /// Its columns, as far as it knows them now.
    fn columns(&self) -> SourceColumns;

    /// Hands every row to the pool's workers.
    fn run(&mut self, binding: &Binding, pool: &mut WorkerPool<'_>) -> Result<()>;

    /// Binds a plan to its columns. A source that infers types may read its input to do so, if the
    /// plan does not fit the first guess.
    fn bind(&mut self, pass: &Pass) -> Result<Binding> {
        Binding::new(pass, self.columns())
    }

    /// Called when binding or a run has failed. Says whether an inferred type has since changed, so
    /// that another attempt may succeed.
    fn widen(&mut self, _error: &Error) -> Result<bool> {
        Ok(false)
    }

    /// Whether making its types final would take much longer than guessing them has.
    fn is_large(&self) -> bool {
        false
    }

    /// Makes its inferred types final.
    fn finish_inference(&mut self) -> Result<()> {
        Ok(())
    }

    /// Reads as far as it must to know the name of every column.
    fn find_all_columns(&mut self) -> Result<()> {
        Ok(())
    }

    /// Tries to read the column of text that an error of binding blames as the plan needs it.
    fn settle(&mut self, _error: &Error) -> Result<()> {
        Ok(())
    }

    /// Makes its types final, and says what it holds.
    fn describe(&mut self) -> Result<Description> {
        self.finish_inference()?;
        Ok(Description::of(self.columns()))
    }

    /// What a user could declare, to read it in the same way without inference.
    fn propose(&mut self) -> Result<Proposal> {
        let columns = self.columns();
        let visible: Vec<usize> = (0..columns.visible).collect();
        Ok(Proposal {
            dialect: Dialect::default(),
            schema: columns.schema.project(&visible)?,
            remarks: Vec::new(),
        })
    }

    /// The dialect that it reads in.
    fn dialect(&self) -> Dialect {
        Dialect::default()
    }

    /// What it has guessed.
    fn guesses(&self) -> Guesses {
        Guesses::default()
    }

    /// The files of the last run, for the receipt. Every source that reads files must give them.
    fn inputs(&self) -> Vec<InputFacts> {
        Vec::new()
    }

    /// The receipt of the run that made its rows.
    fn parent_receipt(&self) -> Option<Arc<Receipt>> {
        None
    }
}
