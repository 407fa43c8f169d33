//! Runs the phases that find the table in the start of a file, and turns their result into settings.
//!
//! **Each phase relies on those before it**: records cannot be found without the line ends, nor a
//! header without the delimiter.

use tamis_core::{Result, error::Fault, schema::Schema};

use super::{
    candidates::{Reading, best_reading},
    cells::{CellKind, ValueKind},
    extent::Table,
    header::Head,
    safeguards::{refuse_lines_above, refuse_shifted_names, refuse_skipped_rows},
    sample::{SampleRecord, SampleText},
    switch::enable_if,
};
use crate::{
    csv::{count_lines, line_length},
    dialect::{Dialect, Rules, on, unscoped},
};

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
    if !on(dialect.whitespace) {
        dialect.delimiter = dialect.delimiter.or(announced);
    }
    let text = SampleText::new(data, start, is_whole);
    let past_comments = text.past_comments();
    let (found, head) = read_table(&past_comments, &dialect, schema)?;
    // If the table starts at once, the lines that were passed over as comments are part of it.
    if head.start == 0 && past_comments.start > text.start {
        return Ok(read_table(&text, &dialect, schema)?.0);
    }
    Ok(found)
}

fn read_table(
    text: &SampleText<'_>,
    given: &Dialect,
    schema: Option<&Schema>,
) -> Result<(Dialect, Head)> {
    let Reading {
        mut dialect,
        sample,
        ..
    } = best_reading(text, given, schema)?;
    let table = Table::of(&sample);
    let head = Head::find(&table, schema, &dialect);
    if given.skip_lines.is_none() {
        refuse_skipped_rows(&table, &head, text.data)?;
        refuse_lines_above(&table, &head, text.data)?;
    }
    if given.row_labels.is_none() {
        refuse_shifted_names(&table, &head, text.data)?;
    }

    if let Some(first) = sample.records.get(head.start) {
        let lines_above = count_lines(&text.data[..first.start], sample.rules.cr_line_ends);
        if dialect.skip_lines.is_none() && lines_above > 0 {
            dialect.skip_lines = Some(lines_above);
        }
        add_header_settings(&table, &head, schema, &mut dialect);
        add_quote_settings(&table, &head, &mut dialect);
    }
    // In a file of one column, a blank line is a missing value.
    enable_if(&mut dialect.skip_blank, sample.width > 1);
    enable_if(&mut dialect.repeated_headers, true);
    dialect.loose_header.get_or_insert(true);
    Ok((dialect, head))
}

/// Whether a CR without an LF ends some line.
fn has_cr_line_ends(data: &[u8], is_whole: bool, given: &Dialect) -> Result<bool> {
    // A CR that is the last byte of a partial text may have had its LF cut off.
    let is_bare = |at: usize| data.get(at + 1).map_or(is_whole, |&next| next != b'\n');
    if !memchr::memchr_iter(b'\r', data).any(is_bare) {
        return Ok(false);
    }
    // A record keeps only its first fault, so a stray quote must not hide a CR.
    let lenient = Dialect {
        stray_quotes: Some(true),
        ..given.clone()
    };
    let sample = SampleText::new(data, 0, true).read(&lenient)?;
    let has_bare_cr = |record: &SampleRecord<'_>| record.fault == Some(Fault::LineEnd);
    Ok(sample.records.iter().any(has_bare_cr) || first_line_ends_in_cr(data))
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

/// Adds the settings that describe the header.
fn add_header_settings(
    table: &Table<'_>,
    head: &Head,
    schema: Option<&Schema>,
    dialect: &mut Dialect,
) {
    let sample = table.sample;
    let first = &sample.records[head.start];
    enable_if(&mut dialect.no_header, !head.has_names);
    enable_if(&mut dialect.row_labels, head.has_row_labels);
    enable_if(&mut dialect.units_row, head.has_units);
    if head.rows > 1 + usize::from(head.has_units) {
        dialect.header_rows.get_or_insert(head.rows as u64);
    }
    enable_if(
        &mut dialect.header_delimiter,
        head.has_names && table.has_extra_delimiter(first),
    );

    let is_in_schema = |schema: &Schema| {
        if head.has_names {
            let name = format!("column_{}", sample.width);
            schema.position(&name).is_some()
        } else {
            schema.fields().len() >= sample.width
        }
    };
    let has_last_name =
        !sample.cell(first, sample.width - 1).is_empty() || schema.is_some_and(is_in_schema);
    let has_rows = head.start + 1 < sample.records.len();
    enable_if(
        &mut dialect.trailing_delimiter,
        table.is_last_column_empty && sample.width > 1 && !has_last_name && has_rows,
    );
}

/// Turns on the switches that the quotes in the table call for.
fn add_quote_settings(table: &Table<'_>, head: &Head, dialect: &mut Dialect) {
    let rules = &table.sample.rules;
    let records = &table.sample.records[head.start..];
    let has_stray_quotes = records
        .iter()
        .any(|record| record.fault == Some(Fault::StrayQuote));
    enable_if(&mut dialect.stray_quotes, has_stray_quotes);

    let fields = || records.iter().flat_map(|record| &record.fields);
    let is_quoted = |field: &[u8]| rules.unquote(field).1;
    let has_spaces_around_quotes =
        fields().any(|field| rules.trimmed(field).len() < field.len() && is_quoted(field));
    enable_if(
        &mut dialect.trim,
        has_spaces_around_quotes && !rules.whitespace,
    );

    // A program that quotes every field can write a missing value only as `""`.
    let quotes_missing_values = records.len() > 1
        && fields().all(|field| is_quoted(field))
        && fields().any(|field| rules.unquote(field).0.is_empty());
    enable_if(&mut dialect.quoted_missing, quotes_missing_values);

    let rows = records.get(head.rows..).unwrap_or_default();
    let given_tokens = dialect.missing.as_deref().unwrap_or_default();
    let are_tokens_guessed = unscoped(given_tokens).next().is_none();
    enable_if(
        &mut dialect.quoted_text,
        are_tokens_guessed && quotes_all_text(table, rows),
    );
}

/// Whether all the text in some rows has quotes, though some of it needs none. Some programs quote
/// dates as text, and others do not.
fn quotes_all_text<'a>(table: &Table<'a>, rows: &[SampleRecord<'a>]) -> bool {
    let sample = table.sample;
    let has_bare_text = |column| {
        let mut bare = rows.iter().filter(|row| !sample.is_quoted(row, column));
        bare.any(|row| sample.cell_kind(row, column) == CellKind::Text)
    };
    let has_needless_quotes = |column| {
        let is_plain = |byte: &u8| *byte > b' ' && !b"\"',;|#".contains(byte);
        let mut quoted = rows.iter().filter(|row| sample.is_quoted(row, column));
        quoted.any(|row| {
            let kind = sample.cell_kind(row, column);
            sample.cell(row, column).iter().all(is_plain)
                && matches!(kind, CellKind::Text | CellKind::Value(ValueKind::Moment))
        })
    };
    let mut columns = table.text_columns().chain(table.moment_columns());
    columns.any(has_needless_quotes) && !table.text_columns().any(has_bare_text)
}
