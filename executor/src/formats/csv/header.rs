//! Reads what comes before the first row: a BOM, lines to skip, and the rows of the header.
//!
//! It reads ahead, and **puts back what it has not used**, so that the body then starts exactly at
//! the first row.

use tamis_core::{
    Result,
    budget::{Budget, Buffer},
    error::Report,
};
use tamis_parser::{
    csv::{BOM, count_lines, line_length, names},
    dialect::{Dialect, Rules, on},
};

use super::error::{CsvError, HeaderError};
use crate::{
    exec::position::FilePosition,
    formats::text_input::body::Body,
    runtime::skipped::{SkipReason, SkippedLines, add_skipped},
};

/// The smallest read. It holds most headers, and little is read twice.
const MIN_READ_BYTES: usize = 1024;

/// All that comes before the first row of a file.
#[derive(Default)]
pub struct Header {
    /// The names of the columns, or `None` if the dialect has no header.
    pub names: Option<Vec<String>>,
    /// The row of units, if the dialect has one.
    pub units: Option<Vec<String>>,
    /// The text of each row of the header, if the dialect skips their repetitions.
    pub skipped_texts: Vec<Vec<u8>>,
    /// The lines before the first row, but for the names.
    pub skipped: Vec<SkippedLines>,
    /// The records and lines before the first row.
    pub end: FilePosition,
    /// The bytes before the first row.
    pub bytes: u64,
}

/// Reads the header, and returns it with a body that has nothing but rows left.
pub fn read_header(
    body: Body,
    dialect: &Dialect,
    rules: &Rules,
    budget: &Budget,
) -> Result<(Header, Body)> {
    let mut reader = HeaderReader {
        rules,
        body,
        buffer: Buffer::new(budget),
        consumed: 0,
        has_ended: false,
        header: Header::default(),
    };
    reader.skip_bom()?;
    reader.skip_lines(dialect.skip_lines.unwrap_or(0))?;
    reader.note_skipped(SkipReason::AboveTable, 0);
    if !on(dialect.no_header) {
        let Some(names) = reader.next_record(None)? else {
            return Err(HeaderError::EmptyFile.detailed_report().error());
        };
        reader.header.names = Some(names);
    }
    if on(dialect.units_row) {
        reader.header.units = reader.next_record(Some(SkipReason::Header))?;
    }
    while reader.header.end.records < dialect.header_rows.unwrap_or(0) {
        if reader.next_record(Some(SkipReason::Header))?.is_none() {
            break;
        }
    }
    if !on(dialect.repeated_headers) {
        reader.header.skipped_texts.clear();
    }
    let rows = reader.body.unread(reader.buffer, reader.consumed);
    Ok((reader.header, rows))
}

struct HeaderReader<'a> {
    rules: &'a Rules,
    body: Body,
    buffer: Buffer<u8>,
    /// The bytes at the start of `buffer` that have been used.
    consumed: usize,
    has_ended: bool,
    header: Header,
}

impl HeaderReader<'_> {
    fn skip_bom(&mut self) -> Result<()> {
        while self.available().len() < BOM.len() && !self.has_ended {
            self.read_more()?;
        }
        if self.available().starts_with(BOM) {
            self.consume(BOM.len());
        }
        Ok(())
    }

    fn skip_lines(&mut self, count: u64) -> Result<()> {
        let cr_line_ends = self.rules.cr_line_ends;
        let mut quotes = 0;
        for _ in 0..count {
            let line = self.take(|text| {
                let (_, len_with_end) = line_length(text, cr_line_ends)?;
                // A CR at the very end of the buffer may be the first half of CRLF.
                (len_with_end < text.len() || text.ends_with(b"\n")).then_some(len_with_end)
            })?;
            if line.is_empty() {
                break;
            }
            quotes += memchr::memchr_iter(b'"', line).count();
        }
        if self.rules.quoted_strings && quotes % 2 == 1 {
            return Err(CsvError::SkipEndsInCell(count).into());
        }
        Ok(())
    }

    /// Accounts for the lines that have been read since there were `lines_above`.
    fn note_skipped(&mut self, reason: SkipReason, lines_above: u64) {
        let lines = self.header.end.lines - lines_above;
        add_skipped(&mut self.header.skipped, reason, lines, Some(lines_above));
    }

    /// The fields of the next record that is not a comment and is not skipped as blank. It is itself
    /// accounted for as skipped, if there is a `reason`.
    fn next_record(&mut self, reason: Option<SkipReason>) -> Result<Option<Vec<String>>> {
        let rules = self.rules;
        loop {
            let record_number = self.header.end.records + 1;
            let line_number = self.header.end.lines + 1;
            let text = self.take(|text| {
                let record = rules.record(text, 0, |_| {});
                record.complete.then_some(record.next)
            })?;
            let text = rules.without_ctrl_z(text);
            if text.is_empty() {
                return Ok(None);
            }
            let record = rules.record(text, 0, |_| {});
            if record.fields == 0 {
                self.note_skipped(SkipReason::Comment, line_number - 1);
                continue;
            }
            if rules.skip_blank && rules.is_blank(&text[..record.end]) {
                self.note_skipped(SkipReason::Blank, line_number - 1);
                continue;
            }
            let fields = names(rules, text).map_err(|error| {
                let mut report = Report::of(error);
                report.record = Some(record_number);
                report.line = Some(line_number);
                report
            })?;
            let record_text = text[..record.end].to_vec();
            self.header.skipped_texts.push(record_text);
            self.header.end.records += 1;
            if let Some(reason) = reason {
                self.note_skipped(reason, line_number - 1);
            }
            return Ok(Some(fields));
        }
    }

    /// Reads until `measure` can tell a length, and consumes that many bytes. If the text ends
    /// first, consumes all that is left.
    fn take(&mut self, measure: impl Fn(&[u8]) -> Option<usize>) -> Result<&[u8]> {
        let len = loop {
            match measure(self.available()) {
                Some(len) => break len,
                None if self.has_ended => break self.available().len(),
                None => self.read_more()?,
            }
        };
        Ok(self.consume(len))
    }

    fn available(&self) -> &[u8] {
        &self.buffer[self.consumed..]
    }

    fn consume(&mut self, len: usize) -> &[u8] {
        let text = &self.buffer[self.consumed..][..len];
        self.consumed += len;
        self.header.bytes += len as u64;
        self.header.end.lines += count_lines(text, self.rules.cr_line_ends);
        text
    }

    /// The buffer doubles, so that a long header takes linear time.
    fn read_more(&mut self) -> Result<()> {
        let held = self.available().len();
        self.buffer.copy_within(self.consumed.., 0);
        self.buffer.resize(held + held.max(MIN_READ_BYTES), 0)?;
        let read = self.body.read(&mut self.buffer[held..])?;
        self.buffer.truncate(held + read);
        self.consumed = 0;
        self.has_ended = read == 0;
        Ok(())
    }
}
