//! What comes before the first row: a BOM, lines to skip, the header and a row of units.

use tamis_core::{
    Result,
    budget::{Budget, Buffer},
    error::{Fault, Report},
};
use tamis_parser::{
    csv::{count_lines, line_length, names},
    dialect::{Dialect, Rules, on},
};

use super::text::Body;
use crate::exec::position::FilePosition;

pub struct Header {
    /// `None` if the dialect has no header.
    pub names: Option<Vec<String>>,
    pub units: Option<Vec<String>>,
    /// Where the rows start.
    pub place: FilePosition,
    pub bytes: u64,
}

struct Prelude {
    body: Body,
    buffer: Buffer<u8>,
    at: usize,
    ended: bool,
    header: Header,
}

/// Reads the header, and gives the body with nothing but rows left.
pub fn read(
    body: Body,
    dialect: &Dialect,
    rules: &Rules,
    budget: &Budget,
) -> Result<(Header, Body)> {
    let header = Header {
        names: None,
        units: None,
        place: FilePosition::default(),
        bytes: 0,
    };
    let mut prelude = Prelude {
        body,
        buffer: Buffer::new(budget),
        at: 0,
        ended: false,
        header,
    };
    prelude.take(
        rules,
        |data| {
            (data.len() >= 3).then_some(if data.starts_with("\u{feff}".as_bytes()) {
                3
            } else {
                0
            })
        },
        Some(0),
    )?;
    for _ in 0..dialect.skip_lines.unwrap_or(0) {
        let line = |data: &[u8]| {
            line_length(data, rules.cr_line_ends)
                .map(|(_, whole)| whole)
                .filter(|&whole| whole < data.len())
        };
        if prelude.take(rules, line, None)?.is_empty() {
            break;
        }
    }
    if !on(dialect.no_header) {
        prelude.header.names = Some(prelude.record(rules)?.ok_or_else(empty_file)?);
    }
    if on(dialect.units_row) {
        prelude.header.units = prelude.record(rules)?;
    }
    Ok((
        prelude.header,
        prelude.body.unread(prelude.buffer, prelude.at),
    ))
}

pub fn empty_file() -> tamis_core::Error {
    Report::mismatch(Fault::Header, "a header", "an empty file").error()
}

impl Prelude {
    /// Takes as many bytes as `measure` says once it has seen enough. If the text ends first, takes
    /// `or_else`, or all.
    fn take(
        &mut self,
        rules: &Rules,
        measure: impl Fn(&[u8]) -> Option<usize>,
        or_else: Option<usize>,
    ) -> Result<&[u8]> {
        let len = loop {
            let held = self.buffer.len() - self.at;
            match measure(&self.buffer[self.at..]) {
                Some(len) => break len,
                None if self.ended => break or_else.unwrap_or(held),
                None => {
                    self.buffer.copy_within(self.at.., 0);
                    self.buffer.resize(held + held.max(1024), 0)?;
                    let got = self.body.read(&mut self.buffer[held..])?;
                    self.buffer.truncate(held + got);
                    (self.at, self.ended) = (0, got == 0);
                }
            }
        };
        let taken = &self.buffer[self.at..][..len];
        self.at += len;
        self.header.bytes += len as u64;
        self.header.place.lines += count_lines(taken, rules.cr_line_ends);
        Ok(taken)
    }

    /// The texts of the next record that is no comment and is not skipped as blank.
    fn record(&mut self, rules: &Rules) -> Result<Option<Vec<String>>> {
        loop {
            let (records, lines) = (self.header.place.records, self.header.place.lines);
            let text = self.take(
                rules,
                |data| {
                    Some(rules.record(data, 0, |_| {}))
                        .filter(|record| record.complete)
                        .map(|record| record.next)
                },
                None,
            )?;
            let record = rules.record(text, 0, |_| {});
            if text.is_empty() {
                return Ok(None);
            }
            if record.fields > 0 && !(rules.skip_blank && rules.is_blank(&text[..record.end])) {
                let texts = names(rules, text).map_err(|error| {
                    let mut report = Report::of(error);
                    (report.record, report.line) = (Some(records + 1), Some(lines + 1));
                    report
                });
                self.header.place.records += 1;
                return Ok(Some(texts?));
            }
        }
    }
}
