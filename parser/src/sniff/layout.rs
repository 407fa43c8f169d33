//! Detects the line ends, the delimiter and the quoting from the start of a file.
//!
//! Each candidate dialect reads a [`Sample`], and the one whose records are the most regular wins.
//! **Each step relies on those before it**: records cannot be found without the line ends, nor a
//! header without the delimiter.

use tamis_core::{Result, error::Fault, schema::Schema};

use super::{
    header::find_table,
    rare::{has_single_quotes, rare_separator},
    sample::{Sample, SampleRecord, SampleText},
    switch::enable_if,
};
use crate::{
    csv::{count_lines, line_length},
    dialect::{Dialect, Rules, on},
};

/// Of two delimiters that fit equally, the earlier wins, as it is less likely to be inside a field.
const DELIMITERS: [char; 4] = ['\t', ';', '|', ','];

/// The length of `""`.
const EMPTY_QUOTED_LENGTH: usize = 2;

/// Returns the `given` dialect, with the settings that the start of a file calls for.
///
/// `is_whole` says whether `data` is all of the file. A `schema` helps to find the header.
pub fn layout(
    data: &[u8],
    is_whole: bool,
    given: &Dialect,
    schema: Option<&Schema>,
) -> Result<Dialect> {
    let mut dialect = given.clone();
    enable_if(&mut dialect.ctrl_z, true);
    let data = Rules::new(&dialect)?.without_ctrl_z(data);
    enable_if(
        &mut dialect.cr_line_ends,
        has_cr_line_ends(data, is_whole, given)?,
    );
    let cr_line_ends = on(dialect.cr_line_ends);

    let announced = announced_delimiter(data);
    let start = match given.skip_lines {
        Some(count) => skip_lines(data, count, cr_line_ends).unwrap_or(data.len()),
        None if announced.is_some() => skip_lines(data, 1, cr_line_ends).unwrap_or(0),
        None => 0,
    };
    let text = SampleText {
        data,
        start,
        is_whole,
    };
    if !on(dialect.whitespace) {
        dialect.delimiter = dialect.delimiter.or(announced);
    }
    dialect = with_single_quotes(&text, schema, &dialect)
        .unwrap_or_else(|| with_separator(&text, schema, &dialect));
    let sample = choose_quoting(&text, &mut dialect)?;

    let first_record = find_table(&sample, schema, &mut dialect);
    let table = &sample.records[first_record..];
    if let Some(first) = table.first() {
        let lines_above = count_lines(&data[..first.start], cr_line_ends);
        if dialect.skip_lines.is_none() && lines_above > 0 {
            dialect.skip_lines = Some(lines_above);
        }
    }
    detect_quote_settings(table, &sample.rules, &mut dialect);
    // In a file of one column, a blank line is a missing value.
    enable_if(&mut dialect.skip_blank, sample.width > 1);
    enable_if(&mut dialect.repeated_headers, true);
    dialect.loose_header.get_or_insert(true);
    // A comma is the default, so it is named only if the user named it.
    if dialect.delimiter == Some(',') {
        dialect.delimiter = given.delimiter;
    }
    Ok(dialect)
}

/// Returns `dialect` with the separator of the text, unless it has one already.
fn with_separator(text: &SampleText<'_>, schema: Option<&Schema>, dialect: &Dialect) -> Dialect {
    if dialect.delimiter.is_some() || on(dialect.whitespace) {
        return dialect.clone();
    }
    let usual = Dialect {
        delimiter: best_delimiter(text, dialect),
        ..dialect.clone()
    };
    rare_separator(text, schema, &usual).unwrap_or(usual)
}

/// Returns `dialect` with single quotes and the separator that goes with them, if the text has them.
fn with_single_quotes(
    text: &SampleText<'_>,
    schema: Option<&Schema>,
    dialect: &Dialect,
) -> Option<Dialect> {
    if dialect.quote.is_some() || on(dialect.no_quotes) || !text.contains(b'\'') {
        return None;
    }
    let quoted = Dialect {
        quote: Some('\''),
        ..dialect.clone()
    };
    let candidate = with_separator(text, schema, &quoted);
    has_single_quotes(text, &candidate).then_some(candidate)
}

/// Whether a CR without an LF ends some line.
fn has_cr_line_ends(data: &[u8], is_whole: bool, given: &Dialect) -> Result<bool> {
    // A record keeps only its first fault, so a stray quote must not hide a CR.
    let lenient = Dialect {
        stray_quotes: Some(true),
        ..given.clone()
    };
    let has_bare_cr = Sample::read(data, 0, true, &lenient)?.has_fault(Fault::LineEnd);
    if !has_bare_cr && !first_line_ends_in_cr(data) {
        return Ok(false);
    }
    // If the only such CR is the last byte of a partial text, its LF may have been cut off.
    let is_cut_in_crlf = !is_whole
        && memchr::memchr_iter(b'\r', data)
            .all(|at| data.get(at + 1).is_none_or(|&next| next == b'\n'));
    Ok(!is_cut_in_crlf)
}

/// Whether the first line ends in a CR alone, which cannot be inside quotes.
fn first_line_ends_in_cr(data: &[u8]) -> bool {
    let Some((text_length, full_length)) = line_length(data, true) else {
        return false;
    };
    data[text_length..full_length] == *b"\r" && !data[..text_length].contains(&b'"')
}

/// The position after the first `count` lines, if there are so many.
fn skip_lines(data: &[u8], count: u64, cr_line_ends: bool) -> Option<usize> {
    let mut at = 0;
    for _ in 0..count {
        let (_, full_length) = line_length(&data[at..], cr_line_ends)?;
        at += full_length;
    }
    Some(at)
}

/// The delimiter in a first line such as `sep=;`, which Excel understands. It may be in quotes.
fn announced_delimiter(data: &[u8]) -> Option<char> {
    let line = data.strip_prefix(b"\"").unwrap_or(data);
    let (key, rest) = line.split_at_checked("sep=".len())?;
    match rest {
        [delimiter, b'\r' | b'\n' | b'"', ..] if key.eq_ignore_ascii_case(b"sep=") => {
            Some(char::from(*delimiter))
        }
        _ => None,
    }
}

/// The delimiter that gives the most regular table, unless each gives only one column.
fn best_delimiter(text: &SampleText<'_>, dialect: &Dialect) -> Option<char> {
    let mut best = None;
    let mut best_score = 0;
    for delimiter in DELIMITERS {
        let candidate = Dialect {
            delimiter: Some(delimiter),
            ..dialect.clone()
        };
        if !text.contains(delimiter as u8) {
            continue;
        }
        // Reading fails if the delimiter clashes with a setting that the user gave.
        if let Ok(sample) = text.read(&candidate)
            && sample.width > 1
            && (best.is_none() || sample.score() > best_score)
        {
            best = Some(delimiter);
            best_score = sample.score();
        }
    }
    best
}

/// Reads the sample. If its quotes make no sense, this tries backslash escapes and then no quoting,
/// and changes `dialect` to one that fits better and leaves no fault.
fn choose_quoting<'a>(text: &SampleText<'a>, dialect: &mut Dialect) -> Result<Sample<'a>> {
    let mut best = text.read(dialect)?;
    let has_bad_quotes =
        best.has_fault(Fault::TextAfterQuote) || best.has_fault(Fault::UnclosedQuote);
    if !has_bad_quotes || dialect.escape.is_some() {
        return Ok(best);
    }
    let escaped = Dialect {
        escape: Some('\\'),
        ..dialect.clone()
    };
    // Only tab-separated files are commonly written without any quoting.
    let mut unquoted = dialect.clone();
    enable_if(&mut unquoted.no_quotes, dialect.delimiter == Some('\t'));
    for candidate in [escaped, unquoted] {
        let sample = text.read(&candidate)?;
        if sample.is_faultless() && sample.score() > best.score() {
            best = sample;
            *dialect = candidate;
        }
    }
    Ok(best)
}

/// Turns on the switches that the quotes in the table call for.
fn detect_quote_settings(table: &[SampleRecord<'_>], rules: &Rules, dialect: &mut Dialect) {
    let has_stray_quotes = table
        .iter()
        .any(|record| record.fault == Some(Fault::StrayQuote));
    enable_if(&mut dialect.stray_quotes, has_stray_quotes);

    let fields = || table.iter().flat_map(|record| &record.fields);
    let is_quoted = |field: &[u8]| rules.unquote(field).1;
    let has_spaces_around_quotes =
        fields().any(|field| is_quoted(field) && rules.trimmed(field).len() < field.len());
    enable_if(
        &mut dialect.trim,
        has_spaces_around_quotes && !rules.whitespace,
    );

    // A program that quotes every field can write a missing value only as `""`.
    let quotes_missing_values = table.len() > 1
        && fields().all(|field| is_quoted(field))
        && fields().any(|field| field.len() == EMPTY_QUOTED_LENGTH);
    enable_if(&mut dialect.quoted_missing, quotes_missing_values);
}
