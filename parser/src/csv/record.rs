//! The plain tokenizer. Whatever a faster path accepts, it must read the same.

use tamis_core::error::Fault;

use crate::dialect::Rules;

#[derive(Clone, Copy, Debug)]
pub struct Record {
    /// Where its text ends, and where the next record starts.
    pub end: usize,
    pub next: usize,
    /// None for a comment.
    pub fields: usize,
    /// Its first fault of structure, with the position and the column.
    pub flaw: Option<(Fault, usize, usize)>,
    /// Whether more bytes could not change it.
    pub complete: bool,
}

impl Rules {
    /// Reads the record at `start`, and tells `field_end` where each field ends. After a flaw it
    /// reads on, taking the quote or the CR as text.
    #[inline]
    pub fn record(&self, data: &[u8], start: usize, mut field_end: impl FnMut(usize)) -> Record {
        let mut record = Record {
            end: start,
            next: start,
            fields: 0,
            flaw: None,
            complete: false,
        };
        let mut at = start;
        if self
            .comment
            .as_ref()
            .is_some_and(|prefix| data[start..].starts_with(prefix))
        {
            let length = super::line_length(&data[start..], self.cr_line_ends);
            let (end, next) = length.map_or((data.len(), data.len()), |(text, whole)| {
                (start + text, start + whole)
            });
            return Record {
                end,
                next,
                complete: length.is_some() && data[end..] != *b"\r",
                ..record
            };
        }
        let quote = self.quote.unwrap_or(b'\n');
        let skip_spaces = |at: usize| {
            at + data[at..]
                .iter()
                .take_while(|&&byte| self.trim && self.is_space(byte))
                .count()
        };
        loop {
            let column = record.fields;
            let mut flag = |fault, at| record.flaw = record.flaw.or(Some((fault, at, column)));
            at = skip_spaces(at);
            if self.quote.is_some() && data.get(at) == Some(&quote) {
                match self.closing_quote(data, at + 1, quote) {
                    Some(close) => at = skip_spaces(close + 1),
                    None => {
                        flag(Fault::UnclosedQuote, at);
                        field_end(data.len());
                        return Record {
                            end: data.len(),
                            next: data.len(),
                            fields: column + 1,
                            ..record
                        };
                    }
                }
                if data
                    .get(at)
                    .is_some_and(|&byte| byte != self.delimiter && byte != b'\n' && byte != b'\r')
                {
                    flag(Fault::TextAfterQuote, at);
                }
            }
            let line_end = loop {
                let is_special = |&byte: &u8| {
                    byte == self.delimiter || byte == quote || byte == b'\n' || byte == b'\r'
                };
                at += data[at..]
                    .iter()
                    .position(is_special)
                    .unwrap_or(data.len() - at);
                match data[at..] {
                    [] => break Some(0),
                    [b'\n', ..] => break Some(1),
                    [b'\r', b'\n', ..] => break Some(2),
                    [b'\r', ..] if self.cr_line_ends => break Some(1),
                    [b'\r', ..] => flag(Fault::LineEnd, at),
                    [byte, ..] if byte == self.delimiter => break None,
                    _ if self.stray_quotes => {}
                    _ => flag(Fault::StrayQuote, at),
                }
                at += 1;
            };
            field_end(at);
            record.fields += 1;
            match line_end {
                Some(length) => {
                    return Record {
                        end: at,
                        next: at + length,
                        complete: length > 0 && data[at..] != *b"\r",
                        ..record
                    };
                }
                None => at += 1,
            }
        }
    }

    fn closing_quote(&self, data: &[u8], mut at: usize, quote: u8) -> Option<usize> {
        loop {
            at += memchr::memchr2(quote, self.escape.unwrap_or(quote), data.get(at..)?)?;
            if data[at] == quote && data.get(at + 1) != Some(&quote) {
                return Some(at);
            }
            at += 2;
        }
    }

    /// Whether the record at `start` has a quote that is never closed, whatever other faults it
    /// has.
    pub fn ends_in_quotes(&self, data: &[u8], start: usize) -> bool {
        let (mut last, mut next) = (start, start);
        self.record(data, start, |end| (last, next) = (next, end + 1));
        let is_comment = self
            .comment
            .as_ref()
            .is_some_and(|prefix| data[last..].starts_with(prefix));
        !is_comment
            && matches!(
                self.record(data, last, |_| {}).flaw,
                Some((Fault::UnclosedQuote, ..))
            )
    }

    /// The fields of the record at `start`, as they stand in the file.
    pub fn split<'a>(&self, data: &'a [u8], start: usize) -> (Vec<&'a [u8]>, Record) {
        let (mut fields, mut from) = (Vec::new(), start);
        let record = self.record(data, start, |end| {
            if fields.len() <= tamis_core::schema::MAX_COLUMNS {
                fields.push(&data[from..end]);
            }
            from = end + 1;
        });
        (fields, record)
    }

    /// Whether the text of a record holds nothing but separators and spaces.
    #[inline]
    pub fn is_blank(&self, text: &[u8]) -> bool {
        text.iter()
            .all(|&byte| byte == self.delimiter || self.is_space(byte))
    }

    /// A field without its outer spaces, if they are trimmed, and without its quotes; and whether
    /// it had them.
    #[inline(always)]
    pub fn unwrap<'a>(&self, mut field: &'a [u8]) -> (&'a [u8], bool) {
        if self.trim {
            field = self.trimmed(field);
        }
        match field {
            [first, inner @ .., _] if Some(*first) == self.quote => (inner, true),
            _ => (field, false),
        }
    }

    #[inline(always)]
    pub fn trimmed<'a>(&self, mut text: &'a [u8]) -> &'a [u8] {
        while let [first, rest @ ..] = text
            && self.is_space(*first)
        {
            text = rest;
        }
        while let [rest @ .., last] = text
            && self.is_space(*last)
        {
            text = rest;
        }
        text
    }

    /// Whether the inside of a quoted field needs [`unescape`](Self::unescape).
    #[inline(always)]
    pub fn has_escapes(&self, inner: &[u8]) -> bool {
        self.quote.is_some_and(|quote| {
            memchr::memchr2(quote, self.escape.unwrap_or(quote), inner).is_some()
        })
    }

    /// Drops the first of each doubled quote, and each escape, and gives the new length.
    pub fn unescape(&self, inner: &mut [u8]) -> usize {
        let quote = self.quote.unwrap_or_default();
        let (mut from, mut to) = (0, 0);
        while from < inner.len() {
            let run = memchr::memchr2(quote, self.escape.unwrap_or(quote), &inner[from..])
                .unwrap_or(inner.len() - from);
            inner.copy_within(from..from + run, to);
            (from, to) = (from + run + 2, to + run);
            if let Some(&escaped) = inner.get(from - 1) {
                inner[to] = escaped;
                to += 1;
            }
        }
        to
    }

    /// The text that a field stands for.
    pub fn text(&self, field: &[u8]) -> Vec<u8> {
        let (inner, quoted) = self.unwrap(field);
        let mut text = inner.to_vec();
        if quoted {
            let length = self.unescape(&mut text);
            text.truncate(length);
        }
        text
    }
}

/// The line ends in `data`, where CRLF is one.
pub fn count_lines(data: &[u8], cr_line_ends: bool) -> u64 {
    let lone_cr = |&at: &usize| data.get(at + 1) != Some(&b'\n');
    let crs = if cr_line_ends {
        memchr::memchr_iter(b'\r', data).filter(lone_cr).count()
    } else {
        0
    };
    (memchr::memchr_iter(b'\n', data).count() + crs) as u64
}
