//! The last phase of the layout: the rules that forbid losing a row.
//!
//! The other phases are heuristics, and may be wrong. **These rules look only at what their result
//! would do**, so they hold whatever was chosen. A file that breaks one has two readings, and the
//! user must say which is true.

use tamis_core::{
    Error, ErrorKind, Result,
    error::{Cause, Fault, excerpt},
    hint,
    hint::{Hint, Setting},
};

use super::{
    extent::Table,
    header::Head,
    sample::{MAX_NOTE_CELLS, SampleRecord},
};
use crate::{csv::count_lines, dialect::Rules, field::strict};

/// The characters of a record that an error shows.
const MAX_SHOWN_CHARS: usize = 200;

/// Why a file has two layouts.
#[derive(Debug, thiserror::Error)]
pub enum LayoutError {
    /// The table seems to start below some lines that could be rows.
    #[error("this line looks like a row, but the table seems to start on line {}", .skipped_lines + 1)]
    RowAboveTable {
        /// The lines above the table.
        skipped_lines: u64,
    },
    /// The first line is too narrow or too wide to be the header, and more such lines follow.
    #[error("this line does not fit the table, which seems to start on line {}", .skipped_lines + 1)]
    LinesAboveTable {
        /// The lines above the table.
        skipped_lines: u64,
    },
    /// The header lacks one name, and nothing says which.
    #[error("the header has one name too few, so its names may belong to other columns")]
    ShortHeader {
        /// The lines above the rows.
        skipped_lines: u64,
    },
    /// See [`quotes_swallow_rows`].
    #[error("a quoted field spans several lines, and without its quotes each would be a row")]
    QuotedRows {
        /// The quote.
        quote: char,
    },
}

impl Cause for LayoutError {
    fn kind(&self) -> ErrorKind {
        ErrorKind::Data(Fault::Ambiguous)
    }

    fn hint(&self) -> Option<Hint> {
        Some(match *self {
            Self::RowAboveTable { skipped_lines } => hint![
                Setting::number("skip_lines", skipped_lines),
                " starts there, and ",
                Setting::number("skip_lines", 0),
                " reads the file from its first line"
            ],
            Self::LinesAboveTable { skipped_lines } => {
                hint![
                    Setting::number("skip_lines", skipped_lines),
                    " starts there"
                ]
            }
            Self::ShortHeader { skipped_lines } => hint![
                Setting::switch("row_labels", true),
                " says that the first column has no name, and ",
                Setting::number("skip_lines", skipped_lines),
                " reads the rows without the header"
            ],
            Self::QuotedRows { quote } => hint![
                Setting::switch("no_quotes", true),
                " reads each line as a row, and ",
                Setting::text("quote", quote),
                " reads them as one"
            ],
        })
    }
}

/// Fails if `head` would skip a record that fits the table, or the rows of another table. `data` is
/// the text of the sample.
pub fn refuse_skipped_rows<'a>(table: &Table<'a>, head: &Head, data: &[u8]) -> Result<()> {
    let sample = table.sample;
    let (above, [first, ..]) = sample.records.split_at(head.start) else {
        return Ok(());
    };
    let values = |record: &SampleRecord<'a>| {
        let is_value = |&field: &usize| sample.cell_kind(record, field).is_value();
        (0..record.fields.len()).filter(is_value).count()
    };
    let starts_with_values =
        |record: &SampleRecord<'a>| values(record) > 1 && sample.cell_kind(record, 0).is_value();
    // Another table has two rows, or names and one row above a blank line or the next names.
    let row_of_other_table = |three: &'a [SampleRecord<'a>]| {
        let [upper, lower, next] = three else {
            return None;
        };
        let width = upper.fields.len();
        if upper.is_comment || lower.fields.len() != width {
            None
        } else if starts_with_values(upper) && starts_with_values(lower) {
            Some(upper)
        } else {
            let has_names = width > MAX_NOTE_CELLS && values(upper) == 0;
            let ends_at_blank = next.follows_blank && 2 * values(lower) > width;
            let ends_at_names = sample.is_full(lower)
                && values(lower) > 0
                && values(next) == 0
                && sample.filled_cells(upper).min(sample.filled_cells(lower)) > width / 2
                && sample.filled_cells(lower) > MAX_NOTE_CELLS;
            (has_names && (ends_at_blank || ends_at_names)).then_some(lower)
        }
    };
    let mut runs = sample.records[..=head.start].windows(3);
    let row = above.iter().find(|record| table.is_fitted_by(record));
    let row = row.or_else(|| runs.find_map(row_of_other_table));
    let Some(row) = row else {
        return Ok(());
    };
    let skipped_lines = lines_above(table, first, data);
    Err(error_at(
        LayoutError::RowAboveTable { skipped_lines },
        table,
        row,
        data,
    ))
}

/// Fails if `head` starts with lines of several widths, of which none is the table's. Every row
/// would then be a fault.
pub fn refuse_lines_above(table: &Table<'_>, head: &Head, data: &[u8]) -> Result<()> {
    let records = &table.sample.records[head.start..];
    let above = records
        .iter()
        .take_while(|record| !table.is_spanned_by(record));
    let (above @ [first, ..], rows @ [row, ..]) = records.split_at(above.count()) else {
        return Ok(());
    };
    let is_ragged = above
        .iter()
        .any(|other| other.fields.len() != first.fields.len());
    if !is_ragged || rows.len() <= above.len() || !table.is_fitted_by(row) {
        return Ok(());
    }
    let skipped_lines = lines_above(table, row, data);
    Err(error_at(
        LayoutError::LinesAboveTable { skipped_lines },
        table,
        first,
        data,
    ))
}

/// Fails if `head` takes a first column of times or measurements for row labels. Those are words,
/// row numbers, or in quotes. Here the name that is absent may as well be the last.
pub fn refuse_shifted_names(table: &Table<'_>, head: &Head, data: &[u8]) -> Result<()> {
    let sample = table.sample;
    let [header, first, ..] = &sample.records[head.start..] else {
        return Ok(());
    };
    let is_label = |row| {
        sample.is_quoted(row, 0)
            || !sample.cell_kind(row, 0).is_value()
            || strict::integer(sample.cell(row, 0)).is_some()
    };
    if !head.has_row_labels || sample.records[head.start + 1..].iter().any(is_label) {
        return Ok(());
    }
    let skipped_lines = lines_above(table, first, data);
    Err(error_at(
        LayoutError::ShortHeader { skipped_lines },
        table,
        header,
        data,
    ))
}

fn lines_above(table: &Table<'_>, record: &SampleRecord<'_>, data: &[u8]) -> u64 {
    count_lines(&data[..record.start], table.sample.rules.cr_line_ends)
}

fn error_at(
    cause: LayoutError,
    table: &Table<'_>,
    record: &SampleRecord<'_>,
    data: &[u8],
) -> Error {
    let mut report = cause.report();
    report.line = Some(lines_above(table, record, data) + 1);
    report.record_text = Some(excerpt(record.text, MAX_SHOWN_CHARS));
    report.error()
}

/// Whether the text of a record spans several lines, each of which would be a whole record if quotes
/// were text. `fits` says whether a field suits its place, of which a record has `width`.
pub fn quotes_swallow_rows(
    text: &[u8],
    rules: &Rules,
    width: usize,
    fits: impl Fn(usize, &[u8]) -> bool,
) -> bool {
    let is_record = |line: &[u8]| {
        let line = line.strip_suffix(b"\r").unwrap_or(line);
        let fields = line.split(|&byte| byte == rules.delimiter);
        fields.clone().count() == width && fields.enumerate().all(|(at, field)| fits(at, field))
    };
    // With one column, any line at all is a record.
    width > 1 && text.contains(&b'\n') && text.split(|&byte| byte == b'\n').all(is_record)
}
