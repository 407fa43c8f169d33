//! What the rules say of one batch, on its way to the committer.
//!
//! **Its records and lines count from the start of its task.**

use std::ops::Range;

use tamis_core::{
    Error, Result, bits,
    budget::{Budget, Buffer},
    schema::Field,
    text,
    value::Cell,
};

use crate::exec::{
    batch::Batch,
    faults::{FaultBatch, FaultyRecord},
    position::FilePosition,
};

/// The findings for one batch.
pub struct Verdicts {
    /// The rows that were judged.
    pub rows: u64,
    /// For each rule, the rows that passed and the rows that failed.
    pub counts: Vec<[u64; 2]>,
    /// For each row that failed any rule, the judged rows before it.
    pub failed: Buffer<u32>,
    /// The failures that a report may show.
    pub examples: Vec<Example>,
    /// The number and the record of each row that has a key which an example repeats.
    pub firsts: Vec<(u64, u64)>,
    /// The failing rows, if they go to a file.
    pub rejects: Rejected,
}

/// A row that fails a rule, for people to look at.
#[derive(Clone, Debug)]
pub struct Example {
    /// The position of the rule.
    pub rule: usize,
    /// The records before it.
    pub record: u64,
    /// The lines before it, if the source has lines.
    pub line: Option<u64>,
    /// The text of each column.
    pub cells: Vec<String>,
    /// The number of the first row with the same key.
    pub first_row: Option<u64>,
}

/// The failing rows of a batch, as the file of rejects needs them.
pub struct Rejected {
    /// The rows, in order.
    pub records: Buffer<RejectedRow>,
    /// Their faults and their texts.
    pub text: Buffer<u8>,
    /// An error for each row, if they were asked for.
    pub errors: Buffer<Error>,
    /// The faulty records that the source has set aside from the same batch.
    pub faulty: Option<Box<dyn FaultBatch>>,
}

/// One failing row.
pub struct RejectedRow {
    /// The records before it.
    pub record: u64,
    /// The lines before it, if the source has lines.
    pub line: Option<u64>,
    /// The names of the rules that it fails, in [`Rejected::text`].
    pub fault: Range<usize>,
    /// The record, in [`Rejected::text`].
    pub text: Range<usize>,
}

impl Verdicts {
    /// No findings yet.
    pub fn new(rows: u64, budget: &Budget) -> Self {
        Self {
            rows,
            counts: Vec::new(),
            failed: Buffer::new(budget),
            examples: Vec::new(),
            firsts: Vec::new(),
            rejects: Rejected::new(budget),
        }
    }

    /// The memory that it holds.
    pub fn bytes(&self) -> usize {
        size_of_val(&self.counts[..]) + self.failed.charged_bytes() + self.rejects.bytes()
    }
}

impl Rejected {
    /// No rows yet.
    pub fn new(budget: &Budget) -> Self {
        Self {
            records: Buffer::new(budget),
            text: Buffer::new(budget),
            errors: Buffer::new(budget),
            faulty: None,
        }
    }

    /// Takes some rows of a batch, which have these `fields`. `write_fault` says what is wrong with one.
    pub fn add_rows(
        &mut self,
        batch: &mut dyn Batch,
        rows: &[u64],
        fields: &[Field],
        write_fault: &dyn Fn(usize, &mut Buffer<u8>) -> Result<()>,
    ) -> Result<()> {
        let out = &mut self.text;
        let mut previous = None;
        let mut lines = 0;
        for row in bits::rows(rows) {
            let start = out.len();
            write_fault(row, out)?;
            let text_start = out.len();
            let mut line = None;
            if let Some(written) = batch.written(row, previous) {
                lines += written.lines;
                line = Some(lines);
                out.extend(written.text)?;
            } else {
                if previous.is_none() {
                    for column in 0..fields.len() {
                        batch.load(column, rows)?;
                    }
                }
                print_row(batch, row, fields, out)?;
            }
            self.records.push(RejectedRow {
                record: batch.record(row),
                line,
                fault: start..text_start,
                text: text_start..out.len(),
            })?;
            previous = Some(row);
        }
        Ok(())
    }
}

/// Writes a row that has no text of its own, with commas between its values.
fn print_row(batch: &dyn Batch, row: usize, fields: &[Field], out: &mut Buffer<u8>) -> Result<()> {
    for (column, field) in fields.iter().enumerate() {
        if column > 0 {
            out.push(b',')?;
        }
        let cell = batch.column(column).cell(row);
        if cell == Cell::Missing {
            continue;
        }
        let mut value = text::to_string(cell, field.data_type());
        if value.is_empty() || value.contains([',', '"', '\r', '\n']) {
            value = text::Quoted('"', &value).to_string();
        }
        out.extend(value.as_bytes())?;
    }
    Ok(())
}

/// About the memory that one error holds.
const ERROR_BYTES: usize = 512;

/// Merges two sequences that are each in the order of their records.
fn merged<'a, T: 'a>(
    first: impl Iterator<Item = T> + 'a,
    second: impl Iterator<Item = T> + 'a,
    record_of: fn(&T) -> Option<u64>,
) -> Box<dyn Iterator<Item = T> + 'a> {
    let mut first = first.peekable();
    let mut second = second.peekable();
    Box::new(std::iter::from_fn(move || match second.peek() {
        Some(other) => first
            .next_if(|own| record_of(own) < record_of(other))
            .or_else(|| second.next()),
        None => first.next(),
    }))
}

/// Its records and errors are those of the failing rows and the faulty records, in the order of the
/// file. Its counts are only those of the faulty records, since rules are counted apart.
impl FaultBatch for Rejected {
    fn bytes(&self) -> usize {
        self.records.charged_bytes() + self.text.charged_bytes() + ERROR_BYTES * self.errors.len()
    }

    fn records(&self) -> Box<dyn Iterator<Item = FaultyRecord<'_>> + '_> {
        let failing = self.records.iter().map(|row| FaultyRecord {
            record: row.record,
            line: row.line,
            field: None,
            fault: &self.text[row.fault.clone()],
            text: &self.text[row.text.clone()],
        });
        let faulty = self.faulty.iter().flat_map(|faults| faults.records());
        merged(faulty, failing, |own| Some(own.record))
    }

    fn counts(&self) -> Box<dyn Iterator<Item = (Option<usize>, u64)> + '_> {
        Box::new(self.faulty.iter().flat_map(|faults| faults.counts()))
    }

    fn errors<'a>(&'a self, start: &'a FilePosition) -> Box<dyn Iterator<Item = Error> + 'a> {
        let faulty = self.faulty.iter().flat_map(|faults| faults.errors(start));
        let failing = self.errors.iter().map(|error| start.rebase(error.clone()));
        merged(faulty, failing, Error::record)
    }
}
