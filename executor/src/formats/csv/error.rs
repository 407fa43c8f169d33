//! What can go wrong with a CSV file, beyond the faults that the parser finds in a record.

use tamis_core::{
    Error, ErrorKind,
    error::{Cause, Fault, Report, cause_of, excerpt},
    hint,
    hint::{Hint, Setting},
};

/// The characters of a name or a unit that a message shows, so that it stays on one line.
const MAX_SHOWN_FIELD_CHARS: usize = 60;

/// Why a CSV file cannot be read.
#[derive(Debug, thiserror::Error)]
pub enum CsvError {
    /// The last row may be data or a sum of the other rows, and the user has not said which.
    #[error("the last row looks like a row of totals")]
    TotalsRow,
    /// The file ends in lines that may be notes or rows, and the user has not said which.
    #[error("the table seems to end above this line, which looks like a note")]
    Notes {
        /// The lines from that one on.
        lines: u64,
    },
    /// The values of a column can be read in two ways.
    #[error("{reason}")]
    AmbiguousColumn {
        /// What the two readings are, as the sniffer words it.
        reason: String,
        /// The settings that choose between them.
        choices: Hint,
    },
    /// So many lines are to be skipped, and the last of them ends inside a cell.
    #[error("the lines to skip end inside a cell, in which each line break counts")]
    SkipEndsInCell(u64),
    /// Ends a pass whose guess is outdated. The source starts again, so no user sees this.
    #[error("the inferred types have changed")]
    OutdatedTypes,
}

impl Cause for CsvError {
    fn kind(&self) -> ErrorKind {
        match self {
            Self::TotalsRow | Self::Notes { .. } | Self::AmbiguousColumn { .. } => {
                ErrorKind::Data(Fault::Ambiguous)
            }
            Self::SkipEndsInCell(_) => ErrorKind::Usage,
            Self::OutdatedTypes => ErrorKind::Data(Fault::Type),
        }
    }

    fn hint(&self) -> Option<Hint> {
        match self {
            Self::TotalsRow => Some(hint![
                Setting::switch("skip_totals", true),
                " leaves it out, and ",
                Setting::switch("skip_totals", false),
                " reads it as data"
            ]),
            Self::Notes { lines } => Some(hint![
                footer_advice(*lines),
                ", and ",
                Setting::number("skip_footer", 0),
                " reads them as data"
            ]),
            Self::AmbiguousColumn { choices, .. } => Some(choices.clone()),
            Self::SkipEndsInCell(lines) => Some(hint![
                "try ",
                Setting::number("skip_lines", lines.saturating_add(1))
            ]),
            Self::OutdatedTypes => None,
        }
    }
}

/// The advice for a file that ends in so many `lines` of notes.
pub fn footer_advice(lines: u64) -> Hint {
    hint![
        Setting::number("skip_footer", lines),
        " leaves out the notes below the table"
    ]
}

/// How the header or the row of units differs from what was expected.
#[derive(Debug, thiserror::Error)]
#[error("expected {}, found {}", self.expected(), self.found())]
pub enum HeaderError {
    /// The file has no record at all.
    EmptyFile,
    /// A later file has a column that the first file lacks.
    ExtraColumn {
        /// The name of that column.
        name: String,
    },
    /// The row of units contradicts the schema.
    NotDeclaredUnit {
        /// The unit in the schema.
        declared: String,
        /// The text in the row of units.
        found: String,
    },
    /// The row of units contradicts that of the first file.
    NotFirstUnit {
        /// The text in the first file.
        first: String,
        /// The text in this file.
        found: String,
    },
    /// The row of units holds a number, so it is probably a row of data.
    NumberAsUnit {
        /// The text of the number.
        found: String,
    },
}

impl HeaderError {
    /// A report that also has `expected` and `found` as fields.
    pub fn detailed_report(self) -> Box<Report> {
        let expected = self.expected();
        let found = self.found();
        let mut report = self.report();
        report.expected = Some(expected);
        report.found = Some(found);
        report
    }

    fn expected(&self) -> String {
        match self {
            Self::EmptyFile => "a header".into(),
            Self::ExtraColumn { .. } => "the columns of the first file".into(),
            Self::NotDeclaredUnit { declared, .. } => format!("the declared unit, {declared}"),
            Self::NotFirstUnit { first, .. } => {
                format!("the unit {}, as in the first file", quoted_excerpt(first))
            }
            Self::NumberAsUnit { .. } => "a unit".into(),
        }
    }

    fn found(&self) -> String {
        match self {
            Self::EmptyFile => "an empty file".into(),
            Self::ExtraColumn { name } => quoted_excerpt(name),
            Self::NotDeclaredUnit { found, .. }
            | Self::NotFirstUnit { found, .. }
            | Self::NumberAsUnit { found } => quoted_excerpt(found),
        }
    }
}

impl Cause for HeaderError {
    fn kind(&self) -> ErrorKind {
        ErrorKind::Data(Fault::Header)
    }

    fn hint(&self) -> Option<Hint> {
        match self {
            Self::EmptyFile => None,
            Self::ExtraColumn { .. } => Some(hint![
                Setting::switch("loose_header", true),
                " leaves out the columns that the first file lacks"
            ]),
            Self::NotDeclaredUnit { .. }
            | Self::NotFirstUnit { .. }
            | Self::NumberAsUnit { .. } => {
                Some("files are read together only if each has the same row of units".into())
            }
        }
    }
}

/// Turns the error of a schema that was made from a header's names into a fault of that header.
pub fn blame_header_names(error: Error) -> Error {
    let mut report = Report::of(error);
    report.kind = ErrorKind::Data(Fault::Header);
    report.record = Some(1);
    let hint = hint![
        Setting::switch("loose_header", true),
        " gives empty and repeated names distinct ones"
    ];
    report.hint(hint).error()
}

/// Adds to the fault of a later file's header what the `first` file was, and that files can be read
/// although they differ.
pub fn offer_union(error: Error, first: &str) -> Error {
    let is_empty = matches!(cause_of(&error), Some(HeaderError::EmptyFile));
    let report = Report::of(error);
    if report.kind != ErrorKind::Data(Fault::Header) || is_empty {
        return report.error();
    }
    let mut hint = hint![
        format!("the first file is {first}, and "),
        Setting::union(),
        " reads files whose columns or units differ"
    ];
    if let Some(advice) = &report.hint {
        hint = hint![advice.clone(), "; ", hint];
    }
    report.hint(hint).error()
}

fn quoted_excerpt(text: &str) -> String {
    format!("\"{}\"", excerpt(text.as_bytes(), MAX_SHOWN_FIELD_CHARS))
}
