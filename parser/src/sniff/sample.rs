//! The first records of a file, split into fields in a candidate dialect.
//!
//! `layout` compares samples in several dialects, and `header` searches the best one. A sample
//! leaves out blank records and comments, so **each of its records has at least one field**.

use std::collections::{HashMap, HashSet};

use tamis_core::{Result, error::Fault};

use super::observations::TypeObservations;
use crate::{
    csv::BOM,
    dialect::{Dialect, Rules},
};

/// The records in a sample. This is enough for a table to outnumber the notes above it.
const MAX_RECORDS: usize = 300;

/// The records at the end of a sample that decide whether a column is text. These are the least
/// likely to be headers or notes.
const MAX_VOTING_RECORDS: usize = 8;

/// The smallest table: a header and one record.
const MIN_TABLE_RECORDS: usize = 2;

/// The text from which samples are read.
pub struct SampleText<'a> {
    /// The start of the file.
    pub data: &'a [u8],
    /// The position after the lines that are known to be skipped.
    pub start: usize,
    /// Whether `data` is all of the file.
    pub is_whole: bool,
}

impl<'a> SampleText<'a> {
    /// Whether the text holds this byte anywhere.
    pub fn contains(&self, byte: u8) -> bool {
        self.data[self.start..].contains(&byte)
    }

    /// Reads the sample in a candidate dialect.
    pub fn read(&self, dialect: &Dialect) -> Result<Sample<'a>> {
        Sample::read(self.data, self.start, self.is_whole, dialect)
    }
}

/// One record of a [`Sample`].
pub struct SampleRecord<'a> {
    /// Its position in the file.
    pub start: usize,
    /// Its raw fields, with their quotes and spaces.
    pub fields: Vec<&'a [u8]>,
    /// Its first misplaced quote or CR.
    pub fault: Option<Fault>,
    /// Whether a blank record or a comment comes just before it.
    pub follows_blank: bool,
}

/// What a cell holds, judged by itself.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum CellKind {
    /// Nothing, or a token that may stand for a missing value.
    Missing,
    /// A number, a Bool, a date, a time or a UUID.
    Typed,
    /// Anything else.
    Text,
}

/// The first records of a file in one dialect, without the blank ones.
pub struct Sample<'a> {
    /// The dialect, with trimming on unless the user turned it off.
    pub rules: Rules,
    /// The records, in order.
    pub records: Vec<SampleRecord<'a>>,
    /// The number of fields in a record of the table, which is at least 1.
    pub width: usize,
}

impl<'a> Sample<'a> {
    /// Reads records from `start`. Unless `data` is the whole file, a last record that may be cut
    /// short is left out.
    pub fn read(data: &'a [u8], start: usize, is_whole: bool, dialect: &Dialect) -> Result<Self> {
        let rules = Rules::new(&dialect.or(&Dialect {
            trim: Some(true),
            ..Dialect::default()
        }))?;
        let mut records: Vec<SampleRecord<'a>> = Vec::new();
        let mut follows_blank = false;
        let mut at = start;
        while at < data.len() && records.len() < MAX_RECORDS {
            // Files that were joined end to end each bring their own BOM.
            if data[at..].starts_with(BOM) {
                at += BOM.len();
            }
            let (mut fields, whole_record) = rules.split(data, at);
            // Broken quotes must not hide the records after them.
            let is_like_previous =
                |width| records.last().is_none_or(|last| last.fields.len() == width);
            let record = rules.recover(data, at, whole_record, is_like_previous, is_whole);
            if record.end < whole_record.end {
                fields = rules.split(&data[..record.end], at).0;
            }
            if !record.complete && !is_whole {
                break;
            }
            let is_blank = fields.iter().all(|field| rules.unquote(field).0.is_empty());
            if !is_blank {
                records.push(SampleRecord {
                    start: at,
                    fields,
                    fault: record.fault.map(|(fault, ..)| fault),
                    follows_blank,
                });
            }
            follows_blank = is_blank;
            at = record.next;
        }
        if rules.pad_rows {
            pad_short_records(&mut records);
        }
        Ok(Self {
            rules,
            width: table_width(&records),
            records,
        })
    }

    /// Whether this is the first fault of some record.
    pub fn has_fault(&self, fault: Fault) -> bool {
        self.records
            .iter()
            .any(|record| record.fault == Some(fault))
    }

    /// The records that are as wide as the table.
    pub fn full_records(&self) -> impl Iterator<Item = &SampleRecord<'a>> {
        self.records
            .iter()
            .filter(|record| record.fields.len() == self.width)
    }

    /// Whether no record has a misplaced quote or CR.
    pub fn is_faultless(&self) -> bool {
        self.records.iter().all(|record| record.fault.is_none())
    }

    /// How well the dialect fits. Each record of the table's width scores 2, or 1 if it has a stray
    /// quote, which a setting can allow, or nothing if it has another fault.
    pub fn score(&self) -> usize {
        self.full_records()
            .map(|record| match record.fault {
                None => 2,
                Some(Fault::StrayQuote) => 1,
                Some(_) => 0,
            })
            .sum()
    }

    /// A field without its quotes and spaces. It is empty if the record is too short.
    pub fn cell(&self, record: &SampleRecord<'a>, column: usize) -> &'a [u8] {
        match record.fields.get(column) {
            Some(field) => self.rules.unquote(field).0.trim_ascii(),
            None => &[],
        }
    }

    /// The number of different cells in a record, not counting empty ones. A title that is repeated
    /// across merged cells so counts once.
    pub fn distinct_cells(&self, record: &SampleRecord<'a>) -> usize {
        let cells: HashSet<&[u8]> = (0..record.fields.len())
            .map(|column| self.cell(record, column))
            .collect();
        cells.len() - usize::from(cells.contains(&[][..]))
    }

    /// What one cell holds.
    pub fn cell_kind(&self, record: &SampleRecord<'a>, column: usize) -> CellKind {
        let Some(field) = record.fields.get(column) else {
            return CellKind::Missing;
        };
        let mut observations = TypeObservations::default();
        observations.observe(field, &self.rules, true);
        if !observations.has_values {
            CellKind::Missing
        } else if observations.is_text() {
            CellKind::Text
        } else {
            CellKind::Typed
        }
    }

    /// The columns in which the last records hold more typed cells than text.
    pub fn typed_columns(&self) -> Vec<usize> {
        let mut table: Vec<_> = self.full_records().collect();
        // Repetitions of a header must not make its columns text.
        if let Some(&first) = table.first() {
            table.retain(|record| record.start == first.start || record.fields != first.fields);
        }
        // The first half never votes, since in a short table it is mostly the header.
        let voters = (table.len() / 2).clamp(1, MAX_VOTING_RECORDS);
        let first_voter = table.len().saturating_sub(voters);
        let mut typed_columns = Vec::new();
        for column in 0..self.width {
            let mut votes = 0;
            for record in &table[first_voter..] {
                match self.cell_kind(record, column) {
                    CellKind::Typed => votes += 1,
                    CellKind::Text => votes -= 1,
                    CellKind::Missing => {}
                }
            }
            if votes > 0 {
                typed_columns.push(column);
            }
        }
        typed_columns
    }
}

/// Gives empty fields to the records that are narrower than an earlier one. A title above the table
/// so stays as it is.
fn pad_short_records(records: &mut [SampleRecord<'_>]) {
    let mut width = 0;
    for record in records {
        width = width.max(record.fields.len());
        record.fields.resize(width, &[]);
    }
}

/// The number of fields in the table's records: the most common one, and the larger in a tie.
fn table_width(records: &[SampleRecord<'_>]) -> usize {
    // A delimiter at the end of a header must not outvote the only record.
    if let [header, only] = records
        && header.fields.len() == only.fields.len() + 1
        && header.fields.last().is_some_and(|last| last.is_empty())
    {
        return only.fields.len();
    }
    let mut counts = HashMap::new();
    let has_fields_in_doubt = |record: &&SampleRecord<'_>| {
        matches!(
            record.fault,
            Some(Fault::UnclosedQuote | Fault::TextAfterQuote)
        )
    };
    let all_in_doubt = records.iter().all(|record| has_fields_in_doubt(&record));
    for record in records
        .iter()
        .filter(|record| all_in_doubt || !has_fields_in_doubt(record))
    {
        *counts.entry(record.fields.len()).or_insert(0) += 1;
    }
    let most_common = counts
        .into_iter()
        .max_by_key(|&(width, count)| (count, width))
        .map_or(1, |(width, _)| width);
    if most_common > 1 {
        return most_common;
    }
    // A table may be shorter than the notes above it, but it comes last.
    match records.last_chunk::<MIN_TABLE_RECORDS>() {
        Some([previous, last]) if previous.fields.len() == last.fields.len() => last.fields.len(),
        _ => 1,
    }
}
