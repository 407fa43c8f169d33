//! Reports a faulty record as an error, or collects many of them to be set aside.
//!
//! Validation only says *that* a record is faulty. This module reads such a record again, slowly,
//! to say why. **Record and line numbers count from the start of the chunk**; the committer adds
//! what came before.

use std::{mem, ops::Range, sync::Arc};

use tamis_core::{
    Error, Result,
    budget::{Budget, Buffer},
    error::{Cause, Fault},
};
use tamis_parser::{
    csv::{FieldFault, Index, Malformed, count_lines, diagnose},
    sniff::{LayoutError, quotes_swallow_rows},
};

use super::decoding::Decoding;
use crate::{
    exec::{
        faults::{FaultBatch, FaultyRecord},
        position::FilePosition,
    },
    formats::text_input::error::{record_excerpt, without_error_marks},
};

/// One fault of a record. The positions are in the text that holds the record.
#[derive(Clone, Copy)]
struct Diagnosis<'a> {
    fault: FieldFault<'a>,
    field_start: usize,
    record_end: usize,
}

/// The first fault of the record at `start`.
fn first_fault<'a>(decoding: &Decoding, text: &'a [u8], start: usize) -> Diagnosis<'a> {
    let (record, found) = diagnose(&decoding.rules, &decoding.readers, text, start);
    match found {
        Some((fault, field_start)) => Diagnosis {
            fault,
            field_start,
            record_end: record.end,
        },
        // Validation has refused the record, so it is blamed as a whole.
        None => Diagnosis {
            fault: FieldFault {
                fault: Fault::Type,
                column: 0,
                text: &text[start..record.end],
                counts: [0; 2],
            },
            field_start: start,
            record_end: record.end,
        },
    }
}

/// The faults of a record that is all of `text`. After a fault of structure the fields cannot be
/// trusted, so then there is only the first.
fn all_faults<'a>(decoding: &'a Decoding, text: &'a [u8]) -> impl Iterator<Item = Diagnosis<'a>> {
    let first = first_fault(decoding, text, 0);
    let (mut fields, record) = decoding.rules.split(text, 0);
    let is_well_formed = matches!(first.fault.fault, Fault::Type | Fault::Missing)
        && record.fault.is_none()
        && record.fields == decoding.readers.len();
    if !is_well_formed {
        fields.clear();
    }
    let later_fields = fields
        .into_iter()
        .zip(&decoding.readers)
        .enumerate()
        .skip(first.fault.column + 1);
    let later_faults = later_fields.filter_map(move |(place, (field, reader))| {
        let fault = FieldFault {
            fault: reader.check(field).err()?,
            column: place,
            text: field,
            ..first.fault
        };
        Some(Diagnosis {
            fault,
            field_start: field.as_ptr().addr() - text.as_ptr().addr(),
            record_end: first.record_end,
        })
    });
    std::iter::once(first).chain(later_faults)
}

fn to_error(
    decoding: &Decoding,
    fault: FieldFault<'_>,
    record_text: &[u8],
    record: u64,
    line: u64,
) -> Error {
    let mut report = fault.report(&decoding.rules, &decoding.readers, record_text);
    report.record = Some(record);
    report.line = Some(line);
    report.column = Some((fault.column + 1, decoding.name(fault.column).into()));
    report.record_text = Some(record_excerpt(record_text));
    report.error()
}

/// The error for the record at `start` of a chunk, which has `ordinal` records before it.
pub fn first_error(decoding: &Decoding, chunk: &[u8], start: usize, ordinal: usize) -> Error {
    let diagnosis = first_fault(decoding, chunk, start);
    let record_text = &chunk[start..diagnosis.record_end];
    let line = count_lines(&chunk[..diagnosis.field_start], decoding.rules.cr_line_ends);
    to_error(decoding, diagnosis.fault, record_text, ordinal as u64, line)
}

/// Fails if a row of a chunk spans several lines that could each be a row.
pub fn refuse_swallowed_rows(decoding: &Decoding, index: &Index, chunk: &[u8]) -> Result<()> {
    let Decoding { rules, readers, .. } = decoding;
    let has_long_records = index.lines > (index.records + index.skipped.comments.count) as u64;
    let Some(quote) = rules.quote.filter(|_| has_long_records) else {
        return Ok(());
    };
    let fits = |place: usize, field: &[u8]| {
        readers[place].is_text() || readers[place].check(field).is_ok()
    };
    for row in 0..index.rows {
        let extent = index.extent(row);
        let text = &chunk[extent.clone()];
        if quotes_swallow_rows(text, rules, readers.len(), fits) {
            let quote = quote.into();
            let mut report = LayoutError::QuotedRows { quote }.report();
            report.record = Some(index.ordinal(row) as u64);
            report.line = Some(count_lines(&chunk[..extent.start], rules.cr_line_ends));
            report.record_text = Some(record_excerpt(text));
            return Err(report.error());
        }
    }
    Ok(())
}

/// A record that has been set aside.
struct RejectedRecord {
    /// The records before it in the chunk.
    ordinal: u32,
    /// The lines before it in the chunk.
    line: u32,
    /// The place of its first fault.
    place: u32,
    fault: Fault,
    /// Its bytes in [`Faults::text`].
    text: Range<u32>,
    /// The same, or a copy without the marks of error cells.
    shown: Range<u32>,
}

/// A number of faulty fields at one place of the records.
struct FaultCount {
    place: u32,
    fields: u32,
}

/// How far the lines of a chunk have been counted, so that no byte is counted twice.
#[derive(Clone, Copy, Default)]
struct LineCursor {
    offset: usize,
    lines: u64,
}

/// Some faulty records of one chunk. They must be added in the order of the file.
pub struct Faults {
    decoding: Arc<Decoding>,
    records: Buffer<RejectedRecord>,
    text: Buffer<u8>,
    counts: Buffer<FaultCount>,
    cursor: LineCursor,
}

impl Faults {
    /// An empty collection for the records of a file that is read with `decoding`.
    pub(super) fn new(decoding: &Arc<Decoding>, budget: &Budget) -> Self {
        Self {
            decoding: decoding.clone(),
            records: Buffer::new(budget),
            text: Buffer::new(budget),
            counts: Buffer::new(budget),
            cursor: LineCursor::default(),
        }
    }

    /// Starts to count lines from the start of a new chunk.
    pub(super) fn begin_chunk(&mut self) {
        self.cursor = LineCursor::default();
    }

    /// Counts some faulty `fields` at `place`.
    pub(super) fn count(&mut self, place: usize, fields: usize) -> Result<()> {
        self.counts.push(FaultCount {
            place: place as u32,
            fields: fields as u32,
        })
    }

    /// Adds a well-formed record whose first faulty field is at `place`.
    pub(super) fn add_row(
        &mut self,
        chunk: &[u8],
        ordinal: usize,
        record: Range<usize>,
        place: usize,
        (field_start, field_end): (usize, usize),
    ) -> Result<()> {
        let outcome = self.decoding.readers[place].check(&chunk[field_start..field_end]);
        let fault = outcome.err().unwrap_or(Fault::Type);
        self.add(chunk, ordinal, record, place, fault)
    }

    /// Adds a record with a fault of structure.
    pub(super) fn add_malformed(&mut self, chunk: &[u8], record: &Malformed) -> Result<()> {
        // The record is read by itself, since a broken quote would run on into the next ones.
        let record_end = record.end.min(chunk.len());
        let fault = first_fault(&self.decoding, &chunk[..record_end], record.start).fault;
        if fault.fault != Fault::FieldCount {
            self.count(fault.column, 1)?;
        }
        let bytes = record.start..record_end;
        self.add(chunk, record.ordinal, bytes, fault.column, fault.fault)
    }

    fn add(
        &mut self,
        chunk: &[u8],
        ordinal: usize,
        record: Range<usize>,
        place: usize,
        mut fault: Fault,
    ) -> Result<()> {
        let uncounted = &chunk[self.cursor.offset..record.start];
        self.cursor.lines += count_lines(uncounted, self.decoding.rules.cr_line_ends);
        self.cursor.offset = record.start;
        let text_start = self.text.len() as u32;
        let record = &chunk[record];
        self.text.extend(record)?;
        let text = text_start..self.text.len() as u32;
        let mut shown = text.clone();
        if fault == Fault::Nul
            && self.decoding.rules.quoted_strings
            && let Some(unmarked) = without_error_marks(record)
        {
            self.text.extend(&unmarked)?;
            shown = text.end..self.text.len() as u32;
            fault = Fault::Type;
        }
        self.records.push(RejectedRecord {
            ordinal: ordinal as u32,
            line: self.cursor.lines as u32,
            place: place as u32,
            fault,
            text,
            shown,
        })
    }

    /// Takes the records so far, if there are any and they hold more than `max_bytes`.
    pub(super) fn take_if_larger_than(&mut self, max_bytes: usize) -> Option<Self> {
        if self.records.is_empty() || self.bytes() <= max_bytes {
            return None;
        }
        let mut empty = Self::new(&self.decoding, self.text.budget());
        empty.cursor = self.cursor;
        Some(mem::replace(self, empty))
    }

    /// The number of records.
    pub(crate) fn len(&self) -> usize {
        self.records.len()
    }

    fn text_of(&self, record: &RejectedRecord) -> &[u8] {
        &self.text[record.text.start as usize..record.text.end as usize]
    }

    /// An error for each fault of `record`, counted from the start of the chunk.
    fn errors_of<'a>(&'a self, record: &'a RejectedRecord) -> impl Iterator<Item = Error> {
        let decoding = &*self.decoding;
        let text = self.text_of(record);
        all_faults(decoding, text).map(move |diagnosis| {
            let before_field = &text[..diagnosis.field_start];
            let line =
                u64::from(record.line) + count_lines(before_field, decoding.rules.cr_line_ends);
            to_error(decoding, diagnosis.fault, text, record.ordinal.into(), line)
        })
    }
}

impl FaultBatch for Faults {
    fn bytes(&self) -> usize {
        self.records.charged_bytes() + self.text.charged_bytes() + self.counts.charged_bytes()
    }

    fn records(&self) -> Box<dyn Iterator<Item = FaultyRecord<'_>> + '_> {
        Box::new(self.records.iter().map(|record| FaultyRecord {
            record: record.ordinal.into(),
            line: Some(record.line.into()),
            field: Some(record.place.into()),
            fault: record.fault.code().as_bytes(),
            text: &self.text[record.shown.start as usize..record.shown.end as usize],
        }))
    }

    fn counts(&self) -> Box<dyn Iterator<Item = (Option<usize>, u64)> + '_> {
        let by_column = self.counts.iter().map(|count| {
            let column = self.decoding.columns.get(count.place as usize);
            (column.copied().flatten(), u64::from(count.fields))
        });
        // A wrong number of fields belongs to no column.
        let wrong_widths = self
            .records
            .iter()
            .filter(|record| record.fault == Fault::FieldCount)
            .count();
        Box::new(by_column.chain([(None, wrong_widths as u64)]))
    }

    fn errors<'a>(&'a self, start: &'a FilePosition) -> Box<dyn Iterator<Item = Error> + 'a> {
        let errors = self
            .records
            .iter()
            .flat_map(|record| self.errors_of(record));
        Box::new(errors.map(|error| start.rebase(error)))
    }
}
