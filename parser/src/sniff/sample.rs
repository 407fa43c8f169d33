//! The first records of a file, split into fields in a candidate dialect.
//!
//! A sample leaves out blank records, so **each of its records has at least one field**. It looks
//! past the comments at the top of a file, however many they are, and keeps only the last of them.

use std::collections::HashMap;

use tamis_core::{Result, error::Fault};

use super::cells::CellKind;
use crate::{
    csv::{BOM, line_length},
    dialect::{Dialect, Rules},
};

/// The records in a sample. This is enough for a table to outnumber the notes above it.
const MAX_RECORDS: usize = 300;

/// The comments that a sample keeps. The last ones may be a header, or rows.
const MAX_COMMENTS: usize = 20;

/// What the comments at the top of a file start with.
const COMMENT_MARKS: [&str; 5] = ["#", "%", "!", "//", "@"];

/// A note is often a key and a value, so a record with no more cells than this may be one.
pub const MAX_NOTE_CELLS: usize = 2;

/// The lines of `text`, each with its line end. A CR alone ends a line here.
fn lines(mut text: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let length = line_length(text, true).map_or(text.len(), |(_, full_length)| full_length);
        let (line, rest) = text.split_at(length);
        text = rest;
        (!line.is_empty()).then_some(line)
    })
}

/// The length of the comments and the blank lines with which `text` starts. They start with the
/// `given` prefix or with a usual mark.
pub fn end_of_comments(text: &[u8], given: Option<&str>) -> usize {
    let start = text.trim_ascii_start();
    let mut marks = COMMENT_MARKS.into_iter().chain(given);
    let Some(mark) = marks.find(|mark| !mark.is_empty() && start.starts_with(mark.as_bytes()))
    else {
        return 0;
    };
    lines(text)
        .take_while(|line| line.starts_with(mark.as_bytes()) || line.trim_ascii().is_empty())
        .map(<[u8]>::len)
        .sum()
}

/// The text from which samples are read.
#[derive(Clone, Copy)]
pub struct SampleText<'a> {
    /// The start of the file.
    pub data: &'a [u8],
    /// Where samples start.
    pub start: usize,
    /// Where the comments at the top end, which is `start` if there are none.
    pub body: usize,
    /// Whether `data` is all of the file.
    pub is_whole: bool,
}

impl<'a> SampleText<'a> {
    /// The text from `start` on, in which no line is taken for a comment.
    pub fn new(data: &'a [u8], start: usize, is_whole: bool) -> Self {
        Self {
            data,
            start,
            body: start,
            is_whole,
        }
    }

    /// The same text, from the last of the comments at its top. Lines that have nothing below them
    /// are no comments.
    pub fn past_comments(self) -> Self {
        let body = self.start + end_of_comments(&self.data[self.start..], None);
        if body == self.data.len() {
            return self;
        }
        let comments = &self.data[self.start..body];
        let dropped = lines(comments).count().saturating_sub(MAX_COMMENTS);
        let dropped_bytes: usize = lines(comments).take(dropped).map(<[u8]>::len).sum();
        Self {
            start: self.start + dropped_bytes,
            body,
            ..self
        }
    }

    /// Whether the text below the comments holds this byte.
    pub fn contains(&self, byte: u8) -> bool {
        memchr::memchr(byte, &self.data[self.body..]).is_some()
    }

    /// Reads the sample in a candidate dialect. Unless the text is the whole file, a last record
    /// that may be cut short is left out.
    pub fn read(&self, dialect: &Dialect) -> Result<Sample<'a>> {
        let mut rules = Rules::new(dialect)?;
        rules.trim |= dialect.trim.is_none();
        let mut records: Vec<SampleRecord<'a>> = Vec::new();
        let mut follows_blank = false;
        let mut at = self.start;
        while at < self.data.len() && records.len() < MAX_RECORDS {
            // Files that were joined end to end each bring their own BOM.
            if self.data[at..].starts_with(BOM) {
                at += BOM.len();
            }
            let previous_width = records.last().map(|last| last.fields.len());
            let Some((mut record, next)) = self.record_at(at, &rules, previous_width) else {
                break;
            };
            record.follows_blank = follows_blank;
            let is_empty = |field: &&[u8]| rules.unquote(field).0.is_empty();
            follows_blank = record.fields.iter().all(is_empty);
            if !follows_blank {
                records.push(record);
            }
            at = next;
        }
        if rules.pad_rows {
            pad_short_records(&mut records);
        }
        let mut sample = Sample {
            rules,
            records,
            width: 1,
        };
        sample.width = sample.table_width();
        Ok(sample)
    }

    /// The record at `start` and the position of the next, unless it may be cut short.
    fn record_at(
        &self,
        start: usize,
        rules: &Rules,
        previous_width: Option<usize>,
    ) -> Option<(SampleRecord<'a>, usize)> {
        let is_comment = start < self.body;
        // A comment ends with its line, whatever quotes it holds.
        let mut data = self.data;
        if is_comment && let Some(line) = lines(&data[start..]).next() {
            data = &data[..start + line.len()];
        }
        let (mut fields, whole_record) = rules.split(data, start);
        // Broken quotes must not hide the records after them.
        let is_like_previous = |width| previous_width.is_none_or(|previous| previous == width);
        let record = rules.recover(data, start, whole_record, is_like_previous, self.is_whole);
        if record.end < whole_record.end {
            fields = rules.split(&data[..record.end], start).0;
        }
        let sample_record = SampleRecord {
            start,
            text: &data[start..record.end],
            fields,
            fault: record.fault.map(|(fault, ..)| fault),
            follows_blank: false,
            is_comment,
        };
        (record.complete || self.is_whole || is_comment).then_some((sample_record, record.next))
    }
}

/// One record of a [`Sample`].
pub struct SampleRecord<'a> {
    /// Its position in the file.
    pub start: usize,
    /// Its text, without the line end.
    pub text: &'a [u8],
    /// Its raw fields, with their quotes and spaces.
    pub fields: Vec<&'a [u8]>,
    /// Its first misplaced quote or CR.
    pub fault: Option<Fault>,
    /// Whether a blank record comes just before it.
    pub follows_blank: bool,
    /// Whether it is among the lines at the top that start like comments. `#id,x` is one, though
    /// it is a header.
    pub is_comment: bool,
}

impl SampleRecord<'_> {
    /// Whether it is a comment in words, with a space after its mark.
    pub fn is_prose(&self) -> bool {
        let is_mark = |byte: &&u8| {
            COMMENT_MARKS
                .iter()
                .any(|mark| mark.as_bytes()[0] == **byte)
        };
        let mut after_mark = self.text.iter().skip_while(is_mark);
        self.is_comment && after_mark.next().is_none_or(|&byte| byte == b' ')
    }

    /// Whether its quotes are so broken that its fields cannot be trusted.
    pub fn has_broken_quotes(&self) -> bool {
        matches!(
            self.fault,
            Some(Fault::UnclosedQuote | Fault::TextAfterQuote)
        )
    }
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
    /// The records below the comments.
    pub fn body(&self) -> &[SampleRecord<'a>] {
        &self.records[self.records.partition_point(|record| record.is_comment)..]
    }

    /// The records below the comments that are as wide as the table.
    pub fn full_records(&self) -> impl Iterator<Item = &SampleRecord<'a>> {
        self.body().iter().filter(|record| self.is_full(record))
    }

    /// Whether a record is as wide as the table.
    pub fn is_full(&self, record: &SampleRecord<'a>) -> bool {
        record.fields.len() == self.width
    }

    /// A field without its quotes and spaces. It is empty if the record is too short.
    pub fn cell(&self, record: &SampleRecord<'a>, column: usize) -> &'a [u8] {
        match record.fields.get(column) {
            Some(field) => self.rules.trimmed(self.rules.unquote(field).0),
            None => &[],
        }
    }

    /// All the cells of a record.
    pub fn cells(&self, record: &SampleRecord<'a>) -> impl Iterator<Item = &'a [u8]> {
        (0..record.fields.len()).map(|column| self.cell(record, column))
    }

    /// The number of cells in a record that are not empty.
    pub fn filled_cells(&self, record: &SampleRecord<'a>) -> usize {
        self.cells(record).filter(|cell| !cell.is_empty()).count()
    }

    /// What one cell holds.
    pub fn cell_kind(&self, record: &SampleRecord<'a>, column: usize) -> CellKind {
        CellKind::of(self.cell(record, column), &self.rules)
    }

    /// Whether a record has this field, and in quotes.
    pub fn is_quoted(&self, record: &SampleRecord<'a>, column: usize) -> bool {
        let field = record.fields.get(column);
        field.is_some_and(|field| self.rules.unquote(field).1)
    }

    /// The most common number of fields, unless that is the width of some notes above the table.
    fn table_width(&self) -> usize {
        let records = self.body();
        // A delimiter at the end of a header must not outvote the only record.
        if let [header, only] = records
            && header.fields.len() == only.fields.len() + 1
            && header.fields.last().is_some_and(|last| last.is_empty())
        {
            return only.fields.len();
        }
        let most_common = most_common_width(records);
        // A table may be shorter than the notes above it, but it comes last.
        let mut runs = records.chunk_by(|a, b| a.fields.len() == b.fields.len());
        let Some(last_run @ [first, _, ..]) = runs.next_back() else {
            return most_common;
        };
        let width = first.fields.len();
        let has_value = |record| (0..width).any(|column| self.cell_kind(record, column).is_value());
        let is_table_below_notes = width > most_common
            && (most_common == 1 || (!has_value(first) && last_run[1..].iter().all(has_value)));
        if is_table_below_notes {
            width
        } else {
            most_common
        }
    }
}

/// Gives empty fields to the records that are narrower than an earlier one. A title above the table
/// so stays as it is.
fn pad_short_records(records: &mut [SampleRecord<'_>]) {
    let mut width = 0;
    for record in records.iter_mut().filter(|record| !record.is_prose()) {
        width = width.max(record.fields.len());
        record.fields.resize(width, &[]);
    }
}

/// The larger width wins a tie. Records with broken quotes count only if all have them.
fn most_common_width(records: &[SampleRecord<'_>]) -> usize {
    let are_all_broken = records.iter().all(SampleRecord::has_broken_quotes);
    let mut counts = HashMap::new();
    for record in records {
        if are_all_broken || !record.has_broken_quotes() {
            *counts.entry(record.fields.len()).or_insert(0) += 1;
        }
    }
    counts
        .into_iter()
        .max_by_key(|&(width, count)| (count, width))
        .map_or(1, |(width, _)| width)
}
