//! Deals with what lies below the table of a file: a row of totals, and notes.
//!
//! Such lines may pass for rows, and would turn a column of numbers into text. **They are never
//! skipped on a guess.** The run stops and names the setting, unless the user has given it.

use tamis_core::{
    Error, ErrorKind, Result,
    budget::Budget,
    error::{Cause, Fault, Report},
};
use tamis_parser::{
    dialect::{Dialect, Rules, on},
    sniff::{notes_below, totals_rows},
};

use super::error::{CsvError, footer_advice};
use crate::formats::text_input::{
    body::Body,
    error::record_excerpt,
    footer::WithoutFooter,
    tail::{TAIL_BYTES, Tail},
};

/// Where the rows of totals start, if `text` ends in any.
pub fn start_of_totals(text: &[u8], rules: &Rules) -> Option<usize> {
    let tail = &text[text.len().saturating_sub(TAIL_BYTES)..];
    let row = *totals_rows(rules.without_ctrl_z(tail), rules).first()?;
    Some(row.as_ptr().addr() - text.as_ptr().addr())
}

/// The end of one file.
pub struct Ending<'a> {
    dialect: &'a Dialect,
    rules: &'a Rules,
    /// Whether a line that does not look like a row is to stop the run.
    is_checked: bool,
    tail: Tail,
    /// The byte at which the rows of a file end, if that is before its totals.
    pub rows_end: Option<u64>,
}

impl<'a> Ending<'a> {
    /// Looks at the end of `body`. If the dialect skips totals, a stream is returned without them.
    pub fn of(
        mut body: Body,
        dialect: &'a Dialect,
        rules: &'a Rules,
        is_checked: bool,
        budget: &Budget,
    ) -> Result<(Self, Body)> {
        let skips_totals = on(dialect.skip_totals);
        let mut tail = Tail::default();
        if is_checked || skips_totals {
            (tail, body) = Tail::of(body)?;
        }
        let mut rows_end = None;
        if skips_totals {
            if let Body::File { file, .. } = &body {
                let bytes = tail.bytes();
                let tail_start = file.size() - bytes.len() as u64;
                rows_end = start_of_totals(&bytes, rules).map(|at| tail_start + at as u64);
            }
            let rules = rules.clone();
            let find_totals = move |text: &[u8], has_ended: bool| match has_ended {
                true => start_of_totals(text, &rules).unwrap_or(text.len()),
                false => text.len().saturating_sub(TAIL_BYTES),
            };
            body =
                body.map_stream(|inner| Box::new(WithoutFooter::new(inner, find_totals, budget)));
        }
        let ending = Self {
            dialect,
            rules,
            is_checked,
            tail,
            rows_end,
        };
        Ok((ending, body))
    }

    /// The rows of totals that have been left out.
    pub fn skipped_totals(&self) -> u64 {
        if !on(self.dialect.skip_totals) {
            return 0;
        }
        totals_rows(self.rules.without_ctrl_z(&self.tail.bytes()), self.rules).len() as u64
    }

    /// Fails if the file is known to end in totals or notes that would be read as rows of `width`
    /// fields. `sampled_rows` stand for the end of a stream that has not been reached.
    pub fn check(&self, sampled_rows: &[u8], width: usize) -> Result<()> {
        if !self.is_checked || self.dialect.skip_footer == Some(0) {
            return Ok(());
        }
        let mut tail = self.tail.bytes();
        if tail.is_empty() {
            tail.extend(&sampled_rows[sampled_rows.len().saturating_sub(TAIL_BYTES)..]);
        }
        let tail = self.rules.without_ctrl_z(&tail);
        let notes = notes_below(tail, self.rules, width).filter(|notes| notes.pass_for_rows);
        let (cause, line) = if self.dialect.skip_totals.is_none()
            && let Some(&row) = totals_rows(tail, self.rules).last()
        {
            (CsvError::TotalsRow, row)
        } else if let (None, Some(notes)) = (self.dialect.skip_footer, notes) {
            (CsvError::Notes { lines: notes.lines }, notes.first)
        } else {
            return Ok(());
        };
        let mut report = cause.report();
        report.record_text = Some(record_excerpt(line));
        Err(report.error())
    }

    /// If the record that an error blames is among the notes at the end, advises to leave them out.
    pub fn advise(&self, error: Error, width: usize) -> Error {
        let report = Report::of(error);
        let tail = self.tail.bytes();
        let tail = self.rules.without_ctrl_z(&tail);
        if report.kind == ErrorKind::Data(Fault::FieldCount)
            && let Some(notes) = notes_below(tail, self.rules, width)
            // Comments have advice of their own, which also holds for those further up.
            && !matches!(notes.first, [b'#' | b'%', ..])
        {
            let start = notes.first.as_ptr().addr() - tail.as_ptr().addr();
            let mut lines = tail[start..].split(|byte| b"\r\n".contains(byte));
            if lines.any(|line| report.record_text == Some(record_excerpt(line))) {
                let lines = notes.lines + self.dialect.skip_footer.unwrap_or(0);
                return report.hint(footer_advice(lines)).error();
            }
        }
        report.error()
    }
}
