//! Faulty records: the error for one, and many set aside.

use crate::exec::faults::{FaultBatch, FaultyRecord};
use std::{ops::Range, sync::Arc};

use tamis_core::{
    Error, Result,
    budget::{Budget, Buffer},
    error::{Fault, excerpt},
};
use tamis_parser::csv::{Flaw, Misshapen, count_lines, diagnose};

use super::decoding::Decoding;

use crate::exec::position::FilePosition;

/// The first fault of the record at `start`, and where its field starts.
fn first_flaw<'a>(decoding: &Decoding, text: &'a [u8], start: usize) -> (Flaw<'a>, usize, usize) {
    let (record, flaw) = diagnose(&decoding.rules, &decoding.readers, text, start);
    let (flaw, at) = flaw.unwrap_or((
        Flaw {
            fault: Fault::Type,
            column: 0,
            text: &text[start..record.end],
            counts: [0; 2],
        },
        start,
    ));
    (flaw, at, record.end)
}

fn error(decoding: &Decoding, flaw: Flaw<'_>, record_text: &[u8], record: u64, line: u64) -> Error {
    let mut report = flaw.report(&decoding.rules, decoding.readers.get(flaw.column));
    (report.record, report.line) = (Some(record), Some(line));
    report.column = Some((flaw.column + 1, decoding.name(flaw.column).into()));
    report.record_text = Some(excerpt(record_text, 200));
    report.error()
}

/// The error for the record at `start` of a chunk. Its record and line count from the start of the
/// chunk.
pub fn first_error(decoding: &Decoding, text: &[u8], start: usize, ordinal: usize) -> Error {
    let (flaw, at, end) = first_flaw(decoding, text, start);
    error(
        decoding,
        flaw,
        &text[start..end],
        ordinal as u64,
        count_lines(&text[..at], decoding.rules.cr_line_ends),
    )
}

struct Entry {
    ordinal: u32,
    /// On which the record starts.
    line: u32,
    place: u32,
    fault: Fault,
    text: Range<u32>,
}

/// Some faulty records of one chunk, in order.
pub struct Faults {
    decoding: Arc<Decoding>,
    entries: Buffer<Entry>,
    text: Buffer<u8>,
    /// Faulty fields, by their place in a record.
    counts: Buffer<[u32; 2]>,
    /// A position in the chunk, and the lines before it.
    counted: (usize, u64),
}

impl Faults {
    pub(super) fn new(decoding: &Arc<Decoding>, budget: &Budget) -> Self {
        Self {
            decoding: decoding.clone(),
            entries: Buffer::new(budget),
            text: Buffer::new(budget),
            counts: Buffer::new(budget),
            counted: (0, 0),
        }
    }

    pub(super) fn begin_chunk(&mut self) {
        self.counted = (0, 0);
    }

    pub(super) fn count(&mut self, place: usize, fields: usize) -> Result<()> {
        self.counts.push([place as u32, fields as u32])
    }

    pub(super) fn add_row(
        &mut self,
        chunk: &[u8],
        ordinal: usize,
        record: Range<usize>,
        place: usize,
        field: (usize, usize),
    ) -> Result<()> {
        let fault = self.decoding.readers[place]
            .check(&chunk[field.0..field.1])
            .err()
            .unwrap_or(Fault::Type);
        self.add(chunk, ordinal, record, place, fault)
    }

    /// Fails on an unclosed quote, which has swallowed the records after it.
    pub(super) fn add_misshapen(&mut self, chunk: &[u8], record: &Misshapen) -> Result<()> {
        let (flaw, _, end) = first_flaw(&self.decoding, chunk, record.start);
        if end == chunk.len() && self.decoding.rules.ends_in_quotes(chunk, record.start) {
            return Err(first_error(
                &self.decoding,
                chunk,
                record.start,
                record.ordinal,
            ));
        }
        if flaw.fault != Fault::FieldCount {
            self.count(flaw.column, 1)?;
        }
        self.add(
            chunk,
            record.ordinal,
            record.start..end,
            flaw.column,
            flaw.fault,
        )
    }

    fn add(
        &mut self,
        chunk: &[u8],
        ordinal: usize,
        record: Range<usize>,
        place: usize,
        fault: Fault,
    ) -> Result<()> {
        let line = self.counted.1
            + count_lines(
                &chunk[self.counted.0..record.start],
                self.decoding.rules.cr_line_ends,
            );
        self.counted = (record.start, line);
        let start = self.text.len() as u32;
        self.text.extend(&chunk[record])?;
        self.entries.push(Entry {
            ordinal: ordinal as u32,
            line: line as u32,
            place: place as u32,
            fault,
            text: start..self.text.len() as u32,
        })
    }

    pub(super) fn take_if_beyond(&mut self, bytes: usize) -> Option<Self> {
        let fresh = |own: &Self| Self {
            counted: own.counted,
            ..Self::new(&own.decoding, own.text.budget())
        };
        (!self.entries.is_empty() && self.bytes() > bytes)
            .then(|| fresh(self))
            .map(|fresh| std::mem::replace(self, fresh))
    }

    /// The number of records.
    pub(crate) fn len(&self) -> usize {
        self.entries.len()
    }

    fn text(&self, entry: &Entry) -> &[u8] {
        &self.text[entry.text.start as usize..entry.text.end as usize]
    }
}

impl FaultBatch for Faults {
    fn bytes(&self) -> usize {
        self.entries.charged_bytes() + self.text.charged_bytes() + self.counts.charged_bytes()
    }

    fn records(&self) -> Box<dyn Iterator<Item = FaultyRecord<'_>> + '_> {
        Box::new(self.entries.iter().map(|entry| FaultyRecord {
            record: entry.ordinal.into(),
            line: entry.line.into(),
            field: entry.place.into(),
            fault: entry.fault,
            text: self.text(entry),
        }))
    }

    fn counts(&self) -> Box<dyn Iterator<Item = (Option<usize>, u64)> + '_> {
        let fields = self.counts.iter().map(|&[place, count]| {
            (
                self.decoding.columns.get(place as usize).copied().flatten(),
                count.into(),
            )
        });
        Box::new(
            fields.chain([(
                None,
                self.entries
                    .iter()
                    .filter(|entry| entry.fault == Fault::FieldCount)
                    .count() as u64,
            )]),
        )
    }

    fn errors<'a>(&'a self, place: &'a FilePosition) -> Box<dyn Iterator<Item = Error> + 'a> {
        let (decoding, rules) = (&*self.decoding, &self.decoding.rules);
        Box::new(self.entries.iter().flat_map(move |entry| {
            let text = self.text(entry);
            let ((first, at, _), (fields, record)) =
                (first_flaw(decoding, text, 0), rules.split(text, 0));
            let is_row = matches!(first.fault, Fault::Type | Fault::Missing)
                && record.flaw.is_none()
                && record.fields == decoding.readers.len();
            let later = fields
                .into_iter()
                .zip(&decoding.readers)
                .enumerate()
                .skip(first.column + 1)
                .filter(move |_| is_row);
            let later = later.filter_map(move |(column, (field, reader))| {
                let flaw = Flaw {
                    fault: reader.check(field).err()?,
                    column,
                    text: field,
                    ..first
                };
                Some((flaw, field.as_ptr().addr() - text.as_ptr().addr()))
            });
            std::iter::once((first, at))
                .chain(later)
                .map(move |(flaw, at)| {
                    let line = u64::from(entry.line) + count_lines(&text[..at], rules.cr_line_ends);
                    place.rebase(error(decoding, flaw, text, entry.ordinal.into(), line))
                })
        }))
    }
}
