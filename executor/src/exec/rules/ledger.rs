//! Adds up the verdicts of a run, in file order.

use std::{collections::HashMap, path::PathBuf};

use serde::{Deserialize, Serialize};
use tamis_core::bits;

use super::{
    set::RuleSet,
    totals::TableVerdict,
    verdicts::{Example, Verdicts},
};
use crate::{
    exec::position::FilePosition, plan::serde_with::lossy_path, runtime::counts::RuleCounts,
};

/// The most stretches into which a source is divided, to show where its failures lie.
const MAX_STRETCHES: usize = 128;

/// A row that fails a rule, with its place in its file.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Failure {
    /// Its file.
    #[serde(with = "lossy_path")]
    pub path: Option<PathBuf>,
    /// Its record, from 1.
    pub record: u64,
    /// Its line, from 1.
    pub line: Option<u64>,
    /// The text of each column.
    pub cells: Vec<String>,
    /// The file and the record of the first row with the same key.
    #[serde(skip)]
    pub first: Option<(Option<PathBuf>, u64)>,
    /// The number of that row, or its name if it lies in a part.
    pub first_row: Option<u64>,
}

/// What the rules have said of the rows so far.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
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
    /// If it is set, it gets a bit for each failed row, so that the ledger can be appended to
    /// another. Only the words that are not zero are kept, each after its position.
    pub failed_words: Option<Vec<(u64, u64)>>,
    counts: Vec<[u64; 2]>,
    /// What the rules on the whole table say, once all of it has been read.
    pub totals: Vec<TableVerdict>,
    /// The file and the record of each row whose key a failure repeats.
    pub firsts: HashMap<u64, (Option<PathBuf>, u64)>,
}

impl Ledger {
    /// Adds the next batch, whose task starts at `start`.
    pub fn add(&mut self, verdicts: &mut Verdicts, start: &FilePosition) {
        self.add_counts(&verdicts.counts);
        for &(row, record) in &verdicts.firsts {
            self.firsts
                .insert(row, (start.path.clone(), start.records + record + 1));
        }
        for example in verdicts.examples.drain(..) {
            self.add_example(example, start);
        }
        self.add_rows(verdicts.rows, verdicts.failed.iter().map(|&row| row.into()));
    }

    /// Adds the ledger of the next part of a scan, which starts at `start`. `locate` gives the file
    /// and the record of a first row from its name.
    pub fn append(
        &mut self,
        part: &Self,
        start: &FilePosition,
        locate: impl Fn(u64) -> Option<(Option<PathBuf>, u64)>,
    ) {
        self.add_counts(&part.counts);
        for (&rule, failures) in &part.failures {
            let own = self.failures.entry(rule).or_default();
            let room = self.max_failures.saturating_sub(own.len());
            own.extend(failures.iter().take(room).map(|failure| Failure {
                record: start.records + failure.record,
                line: failure.line.map(|line| start.lines + line),
                first: failure.first_row.and_then(&locate),
                ..failure.clone()
            }));
        }
        let words = part.failed_words.iter().flatten();
        let failed =
            words.flat_map(|&(at, word)| bits::ones(word).map(move |bit| 64 * at + bit as u64));
        self.add_rows(part.rows, failed.filter(|&row| row < part.rows));
    }

    fn add_counts(&mut self, counts: &[[u64; 2]]) {
        self.counts
            .resize(counts.len().max(self.counts.len()), [0; 2]);
        for (total, [passed, failed]) in self.counts.iter_mut().zip(counts) {
            total[0] += passed;
            total[1] += failed;
        }
    }

    /// Adds some rows, of which those at the positions `failed` have failed.
    fn add_rows(&mut self, rows: u64, failed: impl Iterator<Item = u64>) {
        let rows_before = self.rows;
        self.rows += rows;
        while self.stretch_count() > MAX_STRETCHES {
            self.stretches = self
                .stretches
                .chunks(2)
                .map(|pair| pair.iter().sum())
                .collect();
            self.stretch_shift += 1;
        }
        self.stretches.resize(self.stretch_count(), 0);
        for row in failed.map(|row| rows_before + row) {
            self.failed_rows += 1;
            self.stretches[(row >> self.stretch_shift) as usize] += 1;
            if let Some(words) = &mut self.failed_words {
                match words.last_mut() {
                    Some((at, word)) if *at == row / 64 => *word |= 1 << (row % 64),
                    _ => words.push((row / 64, 1 << (row % 64))),
                }
            }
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
                first_row: example.first_row,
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
