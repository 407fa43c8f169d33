//! Adds up the verdicts of a run, in file order.

use std::{collections::HashMap, path::PathBuf};

use super::{
    set::RuleSet,
    verdicts::{Example, Verdicts},
};
use crate::{exec::position::FilePosition, runtime::counts::RuleCounts};

/// The most stretches into which a source is divided, to show where its failures lie.
const MAX_STRETCHES: usize = 128;

/// A row that fails a rule, with its place in its file.
#[derive(Clone, Debug)]
pub struct Failure {
    /// Its file.
    pub path: Option<PathBuf>,
    /// Its record, from 1.
    pub record: u64,
    /// Its line, from 1.
    pub line: Option<u64>,
    /// The text of each column.
    pub cells: Vec<String>,
    /// The file and the record of the first row with the same key.
    pub first: Option<(Option<PathBuf>, u64)>,
}

/// What the rules have said of the rows so far.
#[derive(Clone, Debug, Default)]
pub struct Ledger {
    /// The most failures that are kept for each rule.
    pub max_failures: usize,
    /// The rows that were judged.
    pub rows: u64,
    /// The rows that failed at least one rule.
    pub failed_rows: u64,
    /// The first failures of each rule that has any, by its position.
    pub failures: HashMap<usize, Vec<Failure>>,
    /// The failed rows in each stretch of the source.
    pub stretches: Vec<u64>,
    /// A stretch has two to this power of rows.
    pub stretch_shift: u32,
    counts: Vec<[u64; 2]>,
    firsts: HashMap<u64, (Option<PathBuf>, u64)>,
}

impl Ledger {
    /// Adds the next batch, whose task starts at `start`.
    pub fn add(&mut self, verdicts: &mut Verdicts, start: &FilePosition) {
        self.counts.resize(verdicts.counts.len(), [0; 2]);
        for (total, [passed, failed]) in self.counts.iter_mut().zip(&verdicts.counts) {
            total[0] += passed;
            total[1] += failed;
        }
        for &(row, record) in &verdicts.firsts {
            self.firsts
                .insert(row, (start.path.clone(), start.records + record + 1));
        }
        for example in verdicts.examples.drain(..) {
            self.add_example(example, start);
        }
        let rows_before = self.rows;
        self.rows += verdicts.rows;
        self.failed_rows += verdicts.failed.len() as u64;
        while self.stretch_count() > MAX_STRETCHES {
            self.stretches = self
                .stretches
                .chunks(2)
                .map(|pair| pair.iter().sum())
                .collect();
            self.stretch_shift += 1;
        }
        self.stretches.resize(self.stretch_count(), 0);
        for &row in verdicts.failed.iter() {
            self.stretches[((rows_before + u64::from(row)) >> self.stretch_shift) as usize] += 1;
        }
    }

    fn stretch_count(&self) -> usize {
        self.rows.div_ceil(1 << self.stretch_shift) as usize
    }

    fn add_example(&mut self, example: Example, start: &FilePosition) {
        let failures = self.failures.entry(example.rule).or_default();
        if failures.len() < self.max_failures {
            failures.push(Failure {
                path: start.path.clone(),
                record: start.records + example.record + 1,
                line: example.line.map(|line| start.lines + line + 1),
                cells: example.cells,
                first: example
                    .first_row
                    .and_then(|row| self.firsts.get(&row).cloned()),
            });
        }
    }

    /// The position and the counts of each rule. An implied rule is listed only if it has failed.
    pub fn counts(&self, set: &RuleSet) -> Vec<(usize, RuleCounts)> {
        let mut all = Vec::new();
        for (position, rule) in set.rules.iter().enumerate() {
            let [passed, failed] = self.counts.get(position).copied().unwrap_or_default();
            if failed > 0 || !rule.is_implied {
                let unknown = self.rows - passed - failed;
                all.push((
                    position,
                    RuleCounts {
                        name: rule.name.clone(),
                        passed,
                        failed,
                        unknown,
                    },
                ));
            }
        }
        all
    }
}
