//! The plain tokenizer, which reads one record at a time.
//!
//! It defines what each dialect means, and it reads the chunks that the SIMD tokenizer cannot.
//! **Whatever a faster path accepts, it must split exactly as this does.**

use tamis_core::{error::Fault, schema::MAX_COLUMNS};
use wide::u8x16;

use super::{BOM, CTRL_Z, lines::line_length};
use crate::dialect::Rules;

/// Room for this many fields spares most records a growing list.
const USUAL_FIELDS: usize = 32;

/// What the tokenizer found out about one record. Positions count from the start of the buffer.
#[derive(Clone, Copy, Debug)]
pub struct Record {
    /// Where its text ends, before the line end.
    pub end: usize,
    /// Where the next record starts.
    pub next: usize,
    /// The number of its fields, which is 0 for a comment.
    pub fields: usize,
    /// Its first misplaced quote or CR, as the fault, the position and the column from 0.
    pub fault: Option<(Fault, usize, usize)>,
    /// Whether it would be the same record if more bytes followed the buffer.
    pub complete: bool,
}

impl Record {
    /// Notes a fault in the field that is being read, unless there was an earlier one.
    #[inline(always)]
    fn note_fault(&mut self, fault: Fault, position: usize) {
        if self.fault.is_none() {
            self.fault = Some((fault, position, self.fields));
        }
    }
}

/// What follows a field.
enum Terminator {
    Delimiter,
    /// The record ends with a line end of this length, which is 0 at the end of the buffer.
    RecordEnd(usize),
}

/// The bytes of a text before the first of some special ones. Most fields end within one vector.
#[inline(always)]
fn len_before_any(text: &[u8], special: [u8; 5]) -> usize {
    let (vectors, rest) = text.as_chunks::<16>();
    for (index, &bytes) in vectors.iter().enumerate() {
        let equal = special.map(|byte| u8x16::from_array(bytes).simd_eq(u8x16::splat(byte)));
        let found = equal
            .into_iter()
            .fold(u8x16::ZERO, |any, own| any | own)
            .to_bitmask();
        if found != 0 {
            return 16 * index + found.trailing_zeros() as usize;
        }
    }
    let in_rest = rest.iter().position(|byte| special.contains(byte));
    16 * vectors.len() + in_rest.unwrap_or(rest.len())
}

impl Rules {
    /// Reads the record at `start`, and calls `field_end` with the end of each field.
    ///
    /// After a fault it reads on, and takes the misplaced quote or CR as text.
    #[inline]
    pub fn record(&self, data: &[u8], start: usize, mut field_end: impl FnMut(usize)) -> Record {
        if self.is_comment_at(data, start) {
            return self.comment_record(data, start);
        }
        let mut record = Record {
            end: start,
            next: start,
            fields: 0,
            fault: None,
            complete: false,
        };
        // In a dialect without quotes, LF stands in for the quote, since it is searched for anyway.
        let quote = self.quote.unwrap_or(b'\n');
        let mut at = start;
        loop {
            at = self.skip_spaces(data, at);
            if self.quote.is_some() && data.get(at) == Some(&quote) {
                let Some(close) = self.closing_quote(data, at + 1, quote) else {
                    record.note_fault(Fault::UnclosedQuote, at);
                    field_end(data.len());
                    return Record {
                        end: data.len(),
                        next: data.len(),
                        fields: record.fields + 1,
                        ..record
                    };
                };
                at = close + 1;
                if !self.whitespace {
                    at = self.skip_spaces(data, at);
                }
                if let Some(&byte) = data.get(at)
                    && !self.is_separator(byte)
                    && byte != b'\n'
                    && byte != b'\r'
                {
                    record.note_fault(Fault::TextAfterQuote, at);
                }
            }
            let terminator = self.skip_to_terminator(data, &mut at, quote, &mut record);
            field_end(at);
            record.fields += 1;
            match terminator {
                Terminator::Delimiter => at += 1,
                Terminator::RecordEnd(length) => {
                    return Record {
                        end: at,
                        next: at + length,
                        // A CR at the very end may be the first half of a CRLF.
                        complete: length > 0 && data[at..] != *b"\r",
                        ..record
                    };
                }
            }
        }
    }

    #[inline(always)]
    fn is_separator(&self, byte: u8) -> bool {
        byte == self.delimiter || (self.whitespace && byte == b'\t')
    }

    #[inline(always)]
    fn is_comment_at(&self, data: &[u8], start: usize) -> bool {
        self.comment
            .as_ref()
            .is_some_and(|prefix| data[start..].starts_with(prefix))
    }

    /// Reads the comment at `start`, which runs to the end of its line whatever quotes it holds.
    #[inline(always)]
    fn comment_record(&self, data: &[u8], start: usize) -> Record {
        let mut record = Record {
            end: data.len(),
            next: data.len(),
            fields: 0,
            fault: None,
            complete: false,
        };
        if let Some((text_length, full_length)) = line_length(&data[start..], self.cr_line_ends) {
            record.end = start + text_length;
            record.next = start + full_length;
            record.complete = data[record.end..] != *b"\r";
        }
        record
    }

    /// Returns the position after the spaces at `at` if the dialect trims them, and otherwise `at`.
    #[inline(always)]
    fn skip_spaces(&self, data: &[u8], at: usize) -> usize {
        let spaces = data[at..]
            .iter()
            .take_while(|&&byte| self.trim && self.is_space(byte));
        at + spaces.count()
    }

    /// Moves `at` over unquoted text to the end of the field, and notes the faults on the way.
    #[inline(always)]
    fn skip_to_terminator(
        &self,
        data: &[u8],
        at: &mut usize,
        quote: u8,
        record: &mut Record,
    ) -> Terminator {
        let second_separator = if self.whitespace {
            b'\t'
        } else {
            self.delimiter
        };
        let special = [self.delimiter, second_separator, quote, b'\n', b'\r'];
        let start = *at;
        loop {
            *at += len_before_any(&data[*at..], special);
            match data[*at..] {
                [] => return Terminator::RecordEnd(0),
                [b'\n', ..] => return Terminator::RecordEnd(1),
                [b'\r', b'\n', ..] => return Terminator::RecordEnd(2),
                [b'\r', ..] if self.cr_line_ends => return Terminator::RecordEnd(1),
                [b'\r', ..] => record.note_fault(Fault::LineEnd, *at),
                _ if self.escape.is_some() && self.is_escaped_delimiter(&data[start..=*at]) => {}
                [byte, ..] if self.is_separator(byte) => {
                    if !self.whitespace {
                        return Terminator::Delimiter;
                    }
                    // Spaces at the end of a line belong to the last field.
                    let run_end = self.skip_spaces(data, *at);
                    if !matches!(data[run_end..], [] | [b'\r' | b'\n', ..]) {
                        return Terminator::Delimiter;
                    }
                    *at = run_end;
                    continue;
                }
                _ if self.stray_quotes => {}
                _ => record.note_fault(Fault::StrayQuote, *at),
            }
            *at += 1;
        }
    }

    /// Whether some unquoted text ends in a delimiter that follows an odd number of escapes.
    fn is_escaped_delimiter(&self, text: &[u8]) -> bool {
        let [before @ .., last] = text else {
            return false;
        };
        let is_escape = |&&byte: &&u8| Some(byte) == self.escape;
        *last == self.delimiter && before.iter().rev().take_while(is_escape).count() % 2 == 1
    }

    /// Finds the quote that closes a field whose contents start at `at`.
    fn closing_quote(&self, data: &[u8], mut at: usize, quote: u8) -> Option<usize> {
        loop {
            at += memchr::memchr2(quote, self.escape.unwrap_or(quote), data.get(at..)?)?;
            if data[at] == quote && data.get(at + 1) != Some(&quote) {
                return Some(at);
            }
            // This is a doubled quote, or an escape and the byte that it escapes.
            at += 2;
        }
    }

    /// Whether the record at `start` has a quote that is never closed, whatever other faults it
    /// has.
    pub fn ends_in_quotes(&self, data: &[u8], start: usize) -> bool {
        // A record keeps only its first fault, so the last field is read again on its own.
        let mut last_field = start;
        let mut next_field = start;
        self.record(data, start, |end| {
            last_field = next_field;
            next_field = end + 1;
        });
        if self.is_comment_at(data, last_field) {
            return false;
        }
        let fault = self.record(data, last_field, |_| {}).fault;
        matches!(fault, Some((Fault::UnclosedQuote, ..)))
    }

    /// Returns the raw fields of the record at `start`, with their quotes and spaces.
    ///
    /// It keeps at most one field more than [`MAX_COLUMNS`], which shows that there are too many.
    pub fn split<'a>(&self, data: &'a [u8], start: usize) -> (Vec<&'a [u8]>, Record) {
        let mut fields = Vec::with_capacity(USUAL_FIELDS);
        let mut field_start = start;
        let record = self.record(data, start, |end| {
            if fields.len() <= MAX_COLUMNS {
                fields.push(&data[field_start..end]);
            }
            field_start = end + 1;
        });
        (fields, record)
    }

    /// Whether the text of a record repeats the header. Files that were joined end to end each
    /// bring their own BOM.
    #[inline]
    pub fn repeats_header(&self, text: &[u8]) -> bool {
        self.header_records
            .iter()
            .any(|header| text.strip_prefix(BOM).unwrap_or(text) == header)
    }

    /// The end of a file, without the Ctrl-Z that the dialect may allow there.
    pub fn without_ctrl_z<'a>(&self, text: &'a [u8]) -> &'a [u8] {
        match text {
            [rest @ .., CTRL_Z] if self.ctrl_z => rest,
            _ => text,
        }
    }

    /// Whether the text of a record holds nothing but delimiters and spaces.
    #[inline]
    pub fn is_blank(&self, text: &[u8]) -> bool {
        text.iter()
            .all(|&byte| byte == self.delimiter || self.is_space(byte))
    }
}
