//! Counts the rows that each part of a condition keeps.
//!
//! A test is a leaf of the condition, such as `age > 18`. Each is evaluated on every row. A term is
//! an operand of the outermost `and`. Each is evaluated on the rows that the terms before it left.
//! **Counts are listed with the tests first, and then the terms.**

use tamis_core::{Result, bits, budget::Buffer};
use tamis_vm::{
    condition::Condition,
    machine::{EvalMode, Machine},
    program::Program,
};

use crate::{
    exec::{
        batch::Batch,
        binding::Binding,
        run::Run,
        sink::{Outlet, Reads, Rows, Sink},
    },
    runtime::pool::Flow,
};

/// How one test came out, on every row that was read.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct TestCounts {
    /// The test, as text.
    pub test: String,
    /// The rows for which it is true.
    pub true_rows: u64,
    /// The rows for which it is false.
    pub false_rows: u64,
    /// The rows for which it is unknown.
    pub unknown_rows: u64,
}

/// What one term of the outermost `and` did to the rows that the terms before it left.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct TermCounts {
    /// The term, as text.
    pub term: String,
    /// The rows that it removed.
    pub removed: u64,
    /// The rows that it left.
    pub remaining: u64,
}

/// The rows on which a test or a term was evaluated, and how it came out.
#[derive(Clone, Copy, Default)]
struct TruthCounts {
    rows: u64,
    true_rows: u64,
    false_rows: u64,
}

/// A test or a term, compiled on its own.
struct Part {
    condition: Condition,
    program: Program,
}

/// The operator that evaluates each test and each term of a condition separately.
pub struct Analysis {
    tests: Vec<Part>,
    terms: Vec<Part>,
    /// The columns that the condition reads.
    columns: Vec<usize>,
}

impl Analysis {
    /// Compiles the tests and the terms of a bound plan's condition.
    pub fn new(binding: &Binding) -> Result<Self> {
        let mut tests = Vec::new();
        binding
            .condition
            .visit_predicates(&mut |test| tests.push(test.clone()));
        Ok(Self {
            tests: compile_each(tests, binding)?,
            terms: compile_each(binding.condition.conjuncts(), binding)?,
            columns: binding.tested_columns(),
        })
    }

    /// Drives a run, and gives the counts of each test and of each term.
    pub fn run(&self, run: &mut Run<'_>) -> Result<(Vec<TestCounts>, Vec<TermCounts>)> {
        let Run {
            context, memory, ..
        } = *run;
        let budget = &context.budget;
        let registers = self.terms.iter().map(|term| term.program.registers());
        let max_registers = registers.max().unwrap_or(1);
        let mut counts = vec![TruthCounts::default(); self.tests.len() + self.terms.len()];
        let new_sink = || {
            Ok(Analyzer {
                analysis: self,
                machine: context.machine(max_registers, memory)?,
                remaining: Buffer::filled(budget, bits::words_for(memory.batch_rows), 0)?,
                counts: Buffer::filled(budget, counts.len(), TruthCounts::default())?,
            })
        };
        for analyzer in run.drive(new_sink, |_| Ok(true))? {
            for (total, own) in counts.iter_mut().zip(analyzer.counts.iter()) {
                total.rows += own.rows;
                total.true_rows += own.true_rows;
                total.false_rows += own.false_rows;
            }
        }
        let (test_counts, term_counts) = counts.split_at(self.tests.len());
        let tests = self
            .tests
            .iter()
            .zip(test_counts)
            .map(|(test, counts)| TestCounts {
                test: test.condition.to_string(),
                true_rows: counts.true_rows,
                false_rows: counts.false_rows,
                unknown_rows: counts.rows - counts.true_rows - counts.false_rows,
            });
        let terms = self
            .terms
            .iter()
            .zip(term_counts)
            .map(|(term, counts)| TermCounts {
                term: term.condition.to_string(),
                removed: counts.rows - counts.true_rows,
                remaining: counts.true_rows,
            });
        Ok((tests.collect(), terms.collect()))
    }
}

fn compile_each(conditions: Vec<Condition>, binding: &Binding) -> Result<Vec<Part>> {
    let mut parts = Vec::with_capacity(conditions.len());
    for condition in conditions {
        let program = Program::compile_in(&condition, &binding.scope)?;
        parts.push(Part { condition, program });
    }
    Ok(parts)
}

/// One worker's share of an [`Analysis`].
struct Analyzer<'a> {
    analysis: &'a Analysis,
    machine: Machine,
    /// A mask of the rows of the batch that no term has removed yet.
    remaining: Buffer<u64>,
    counts: Buffer<TruthCounts>,
}

impl Sink for Analyzer<'_> {
    fn reads(&self) -> Reads<'_> {
        Reads::values(&self.analysis.columns)
    }

    fn add_batch(&mut self, batch: &mut dyn Batch, rows: Rows<'_>, _: &mut dyn Outlet) -> Flow {
        let Analysis { tests, terms, .. } = self.analysis;
        let remaining = &mut self.remaining[..rows.live.len()];
        remaining.copy_from_slice(rows.live);
        let parts = tests.iter().chain(terms);
        for (position, (part, counts)) in parts.zip(self.counts.iter_mut()).enumerate() {
            let [is_true, is_false] =
                self.machine
                    .run(&part.program, batch, EvalMode::Truth, remaining)?;
            counts.rows += bits::count(remaining) as u64;
            counts.true_rows += bits::count(is_true) as u64;
            counts.false_rows += bits::count(is_false) as u64;
            let is_term = position >= tests.len();
            if is_term {
                remaining.copy_from_slice(is_true);
            }
        }
        Ok(())
    }
}
