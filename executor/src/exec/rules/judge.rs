//! One worker's application of the rules to its batches.
//!
//! **If any key is repeated, one judge must see every batch, in order**, because it finds those
//! rows by counting.

use std::collections::BTreeSet;

use tamis_core::{
    Error, Result,
    bits::{self, words_for},
    budget::{Budget, Buffer},
    error::{Cause, Report, excerpt},
    name::Name,
    schema::Schema,
    text,
    value::Cell,
};
use tamis_vm::{condition::Function, machine::Machine};

use super::{
    error::RuleError,
    repeats::Repeats,
    set::RuleSet,
    verdicts::{Example, Verdicts},
};
use crate::{
    exec::batch::Batch,
    runtime::{context::Context, memory::MemoryPlan},
};

/// The most characters of a value that a message or a report shows.
const MAX_CELL_CHARS: usize = 80;

/// What becomes of a row that fails.
#[derive(Clone, Copy, PartialEq)]
pub enum OnFailure {
    /// It ends the run.
    Stop,
    /// It is set aside, with its text.
    Reject {
        /// Whether it gets an error too, which takes much longer.
        with_error: bool,
    },
    /// It is counted, and described if it is among this many first failures of a rule.
    Describe(usize),
}

/// Judges the batches of one worker.
pub struct Judge<'a> {
    /// The rules.
    pub set: &'a RuleSet,
    repeats: &'a [Repeats],
    on_failure: OnFailure,
    budget: Budget,
    machine: Machine,
    /// For each rule, the rows of the batch that fail it.
    failures: Buffer<u64>,
    /// The rows of the batch that fail any rule.
    failed: Buffer<u64>,
    /// For each rule, the examples that this worker has made. Its tasks come in order, so the
    /// first failures of the source are among the first of its workers.
    examples: Vec<usize>,
    /// The rows whose keys are the first to be repeated.
    firsts: BTreeSet<u64>,
    /// The rows that it has judged.
    rows: u64,
}

impl<'a> Judge<'a> {
    /// A judge for some rules, given the rows that repeat each of their keys.
    pub fn new(
        set: &'a RuleSet,
        repeats: &'a [Repeats],
        on_failure: OnFailure,
        context: &Context,
        memory: MemoryPlan,
    ) -> Result<Self> {
        let budget = &context.budget;
        let registers = set.program.registers();
        Ok(Self {
            set,
            repeats,
            on_failure,
            budget: budget.clone(),
            machine: context.machine(registers, memory)?,
            failures: Buffer::new(budget),
            failed: Buffer::new(budget),
            examples: vec![0; set.rules.len()],
            firsts: repeats.iter().flat_map(Repeats::rows_to_locate).collect(),
            rows: 0,
        })
    }

    /// Takes the failing rows out of `live`. If a failure ends the run, the later rows go too, and
    /// its error is returned.
    pub fn judge(
        &mut self,
        batch: &mut dyn Batch,
        live: &mut [u64],
    ) -> Result<(Verdicts, Option<Error>)> {
        let mut verdicts = self.evaluate(batch, live)?;
        let first_failed = bits::rows(&self.failed).next();
        let mut error = None;
        match (self.on_failure, first_failed) {
            (_, None) => {}
            (OnFailure::Stop, Some(row)) => {
                error = Some(self.error(batch, row)?);
                bits::truncate(live, row);
                verdicts = self.evaluate(batch, live)?;
            }
            (OnFailure::Reject { with_error }, _) => {
                self.reject(batch, &mut verdicts)?;
                if with_error {
                    for row in bits::rows(&self.failed) {
                        verdicts
                            .rejects
                            .errors
                            .push(self.report(batch, row)?.error())?;
                    }
                }
            }
            (OnFailure::Describe(max), _) => self.describe(batch, live, max, &mut verdicts)?,
        }
        for &first in self.firsts.range(self.rows..self.rows + verdicts.rows) {
            let row = bits::rows(live).nth((first - self.rows) as usize);
            verdicts
                .firsts
                .extend(row.map(|row| (first, batch.record(row))));
        }
        let mut before = 0;
        for (live, &failed) in live.iter_mut().zip(self.failed.iter()) {
            for bit in bits::ones(failed) {
                verdicts
                    .failed
                    .push(before + (*live & bits::low_bits(bit)).count_ones())?;
            }
            before += live.count_ones();
            *live &= !failed;
        }
        self.rows += verdicts.rows;
        Ok((verdicts, error))
    }

    /// Finds and counts the rows that fail each rule.
    fn evaluate(&mut self, batch: &mut dyn Batch, live: &[u64]) -> Result<Verdicts> {
        let mut verdicts = Verdicts::new(bits::count(live) as u64, &self.budget);
        self.failures.clear();
        let outputs = self.machine.run_each(&self.set.program, batch, live)?;
        for rule in 0..self.set.conditions {
            let masks = outputs.get(rule);
            verdicts
                .counts
                .push(masks.map(|mask| bits::count(mask) as u64));
            self.failures.extend(masks[1])?;
        }
        for repeats in self.repeats {
            let start = self.failures.len();
            self.failures.resize(start + live.len(), 0)?;
            let mask = &mut self.failures[start..];
            if !repeats.is_empty() {
                for (number, row) in (self.rows..).zip(bits::rows(live)) {
                    bits::set(mask, row, repeats.contains(number));
                }
            }
            let failed = bits::count(mask) as u64;
            verdicts.counts.push([verdicts.rows - failed, failed]);
        }
        self.failed.clear();
        self.failed.resize(live.len(), 0)?;
        for mask in self.failures.chunks(live.len().max(1)) {
            for (failed, own) in self.failed.iter_mut().zip(mask) {
                *failed |= own;
            }
        }
        Ok(verdicts)
    }

    /// The positions of the rules that a row fails.
    fn failed_rules(&self, row: usize) -> impl Iterator<Item = usize> {
        let masks = self.failures.chunks(self.failed.len()).enumerate();
        masks
            .filter(move |(_, mask)| mask[row / 64] >> (row % 64) & 1 == 1)
            .map(|(rule, _)| rule)
    }

    /// Says which rule a row fails first, and for which values.
    fn report(&self, batch: &mut dyn Batch, row: usize) -> Result<Box<Report>> {
        let rule = &self.set.rules[self.failed_rules(row).next().unwrap_or_default()];
        let cells = self.cells(batch, row)?;
        let details = details(&self.set.scope.source, &rule.columns, &cells);
        let mut report = RuleError::Failed {
            rule: rule.name.clone(),
            details,
        }
        .report();
        report.record = Some(batch.record(row));
        report.expected = Some(rule.text.clone());
        Ok(report)
    }

    fn error(&self, batch: &mut dyn Batch, row: usize) -> Result<Error> {
        let mut report = self.report(batch, row)?;
        if let Some(written) = batch.written(row, None) {
            report.line = Some(written.lines);
            report.record_text = Some(excerpt(written.text, 2 * MAX_CELL_CHARS));
        }
        Ok(report.error())
    }

    fn describe(
        &mut self,
        batch: &mut dyn Batch,
        live: &[u64],
        max: usize,
        verdicts: &mut Verdicts,
    ) -> Result<()> {
        for (rule, mask) in self.failures.chunks(live.len()).enumerate() {
            for row in bits::rows(mask).take(max - self.examples[rule]) {
                let first_row = rule.checked_sub(self.set.conditions).and_then(|key| {
                    let before = bits::rows(live).take_while(|&own| own < row).count();
                    self.repeats[key]
                        .firsts
                        .get(&(self.rows + before as u64))
                        .copied()
                });
                verdicts.examples.push(Example {
                    rule,
                    record: batch.record(row),
                    line: batch.written(row, None).map(|written| written.lines),
                    cells: self.cells(batch, row)?,
                    first_row,
                });
                self.examples[rule] += 1;
            }
        }
        Ok(())
    }

    /// The text of each column of a row, made short and safe to print.
    fn cells(&self, batch: &mut dyn Batch, row: usize) -> Result<Vec<String>> {
        let shown = |text: &[u8]| excerpt(text, MAX_CELL_CHARS);
        let written = batch.written_fields(row).unwrap_or_default();
        let mut cells: Vec<String> = written.into_iter().map(shown).collect();
        let mut wanted = vec![0; words_for(batch.rows())];
        bits::set(&mut wanted, row, true);
        let fields = self.set.scope.source.fields().iter();
        for (column, field) in fields.enumerate().skip(cells.len()) {
            batch.load(column, &wanted)?;
            cells.push(match batch.column(column).cell(row) {
                Cell::Missing => String::new(),
                cell => shown(text::to_string(cell, field.data_type()).as_bytes()),
            });
        }
        Ok(cells)
    }

    fn reject(&self, batch: &mut dyn Batch, verdicts: &mut Verdicts) -> Result<()> {
        let fields = &self.set.source.schema.fields()[..self.set.source.visible];
        verdicts
            .rejects
            .add_rows(batch, &self.failed, fields, &|row, out| {
                for (index, rule) in self.failed_rules(row).enumerate() {
                    let prefix = if index == 0 { "rule:" } else { " rule:" };
                    out.extend(prefix.as_bytes())?;
                    out.extend(self.set.rules[rule].name.as_bytes())?;
                }
                Ok(())
            })
    }
}

/// The values of some columns, to follow the name of a rule: `: qty is 0, price is missing`.
pub fn details(schema: &Schema, columns: &[usize], cells: &[String]) -> String {
    let mut text = String::new();
    for &column in columns {
        let separator = if text.is_empty() { ':' } else { ',' };
        let value = cells.get(column).filter(|cell| !cell.is_empty());
        let name = schema.fields()[column].name();
        // A derived column is named by its call, which needs no quotes.
        let is_call = name
            .split_once('(')
            .and_then(|(word, _)| Function::named(word))
            .is_some();
        let name = if is_call {
            name.into()
        } else {
            Name(name).to_string()
        };
        text += &format!(
            "{separator} {name} is {}",
            value.map_or("missing", String::as_str)
        );
    }
    text
}
