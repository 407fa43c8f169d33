//! Where the rows went: each test on its own, and each `and` term in turn.

use crate::exec::sink::Operator;
use tamis_core::{Result, bits, bits::words_for, budget::Buffer, types::FloatOrder};
use tamis_vm::{
    condition::Condition,
    machine::{EvalMode, Machine},
    program::Program,
};

use crate::{
    exec::{
        batch::Batch,
        binding::Binding,
        sink::{Outlet, Reads, Rows, Sink},
    },
    runtime::{context::Context, memory::MemoryPlan, pool::Flow},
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

pub struct Analysis {
    tests: Vec<(Condition, Program)>,
    terms: Vec<(Condition, Program)>,
    columns: Vec<usize>,
}

impl Analysis {
    pub fn new(binding: &Binding, order: FloatOrder) -> Result<Self> {
        let mut tests = Vec::new();
        binding
            .condition
            .visit_tests(&mut |test| tests.push(test.clone()));
        let compile = |parts: Vec<Condition>| -> Result<Vec<_>> {
            parts
                .into_iter()
                .map(|part| {
                    Ok((
                        part.clone(),
                        Program::compile(&part, &binding.schema, order)?,
                    ))
                })
                .collect()
        };
        Ok(Self {
            tests: compile(tests)?,
            terms: compile(binding.condition.conjuncts())?,
            columns: binding.tested_columns(),
        })
    }

    /// The counts of each test and of each term, from the output of this operator.
    pub fn results(&self, counts: &[[u64; 3]]) -> (Vec<TestCounts>, Vec<TermCounts>) {
        let total = |at: usize| counts[at];
        let tests = self.tests.iter().enumerate().map(|(at, (test, _))| {
            let [seen, true_rows, false_rows] = total(at);
            TestCounts {
                test: test.to_string(),
                true_rows,
                false_rows,
                unknown_rows: seen - true_rows - false_rows,
            }
        });
        let terms = self.terms.iter().enumerate().map(|(at, (term, _))| {
            let [seen, remaining, _] = total(self.tests.len() + at);
            TermCounts {
                term: term.to_string(),
                removed: seen - remaining,
                remaining,
            }
        });
        (tests.collect(), terms.collect())
    }
}

impl<'a> Operator for &'a Analysis {
    type State = Analyzer<'a>;
    type Output = Vec<[u64; 3]>;

    fn start(&self, context: &Context, memory: MemoryPlan) -> Result<Analyzer<'a>> {
        let registers = self
            .terms
            .iter()
            .map(|(_, program)| program.registers())
            .max()
            .unwrap_or(1);
        Ok(Analyzer {
            analysis: self,
            machine: Machine::new(registers, memory.batch_rows, context.level, &context.budget)?,
            left: Buffer::filled(&context.budget, words_for(memory.batch_rows), 0)?,
            counts: Buffer::filled(&context.budget, self.tests.len() + self.terms.len(), [0; 3])?,
        })
    }

    fn finish(&self, state: Analyzer<'a>) -> Result<Self::Output> {
        Ok(state.counts.to_vec())
    }

    fn merge(&self, mut first: Self::Output, second: Self::Output) -> Self::Output {
        for (count, more) in first
            .as_flattened_mut()
            .iter_mut()
            .zip(second.as_flattened())
        {
            *count += more;
        }
        first
    }
}

pub struct Analyzer<'a> {
    analysis: &'a Analysis,
    machine: Machine,
    left: Buffer<u64>,
    /// For each test and then each term: the rows seen, true and false.
    counts: Buffer<[u64; 3]>,
}

impl Sink for Analyzer<'_> {
    fn reads(&self) -> Reads<'_> {
        Reads::values(&self.analysis.columns)
    }

    fn add_batch(&mut self, batch: &mut dyn Batch, rows: Rows<'_>, _: &mut dyn Outlet) -> Flow {
        let Analysis { tests, terms, .. } = self.analysis;
        let left = &mut self.left[..rows.live.len()];
        left.copy_from_slice(rows.live);
        for (at, ((_, program), counts)) in tests
            .iter()
            .chain(terms)
            .zip(self.counts.iter_mut())
            .enumerate()
        {
            let [is_true, is_false] = self.machine.run(program, batch, EvalMode::Truth, left)?;
            counts
                .iter_mut()
                .zip([&*left, is_true, is_false])
                .for_each(|(count, mask)| *count += bits::count(mask) as u64);
            if at >= tests.len() {
                left.copy_from_slice(is_true);
            }
        }
        Ok(())
    }
}
