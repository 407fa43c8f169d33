//! The error that users see: a read-only view of a [`Report`].
//!
//! The crate `tamis` re-exports [`Error`], so each of its methods is public API. What only the
//! crates of tamis may use is a free function or a method of `Report`.

use std::{fmt, io, ops::Range, path::Path, sync::Arc};

use super::{
    escape::excerpt,
    kind::ErrorKind,
    report::{Cause, Report},
};
use crate::hint::Hint;

/// The result of anything in tamis that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// An error is cut off after this many characters, because a name from a file can be of any length.
const MAX_DISPLAY_CHARS: usize = 4000;

/// An error: what happened, where, and often what to do about it.
///
/// Its text never holds a file's control characters raw.
#[derive(Clone)]
pub struct Error(Box<Report>);

impl Error {
    /// What went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// A name for the kind that stays the same in every release.
    pub fn code(&self) -> &'static str {
        match self.0.kind {
            ErrorKind::Condition => "condition",
            ErrorKind::Schema => "schema",
            ErrorKind::Usage => "usage",
            ErrorKind::Data(fault) => fault.code(),
            ErrorKind::Limit(limit) => limit.code(),
            ErrorKind::Io => "io",
            ErrorKind::NoValue => "no-value",
        }
    }

    /// The file at fault.
    pub fn path(&self) -> Option<&Path> {
        self.0.path.as_deref()
    }

    /// The record at fault, from 1. A header is record 1.
    pub fn record(&self) -> Option<u64> {
        self.0.record
    }

    /// The line of the file on which the fault lies, from 1.
    pub fn line(&self) -> Option<u64> {
        self.0.line
    }

    /// The column at fault, from 1.
    pub fn column(&self) -> Option<usize> {
        let (number, _) = self.0.column.as_ref()?;
        Some(*number)
    }

    /// The name of the column at fault.
    pub fn column_name(&self) -> Option<&str> {
        let (_, name) = self.0.column.as_ref()?;
        (!name.is_empty()).then_some(name.as_str())
    }

    /// What was found, in words.
    pub fn found(&self) -> Option<&str> {
        self.0.found.as_deref()
    }

    /// What was expected, in words.
    pub fn expected(&self) -> Option<&str> {
        self.0.expected.as_deref()
    }

    /// The start of the record at fault.
    pub fn record_text(&self) -> Option<&str> {
        self.0.record_text.as_deref()
    }

    /// The text of the condition or schema, and the bytes of it that are at fault.
    pub fn span(&self) -> Option<(&str, Range<usize>)> {
        let (text, range) = self.0.span.0.as_ref()?;
        Some((text, range.clone()))
    }

    /// What to do about it.
    pub fn help(&self) -> Option<&str> {
        self.0.help.as_deref()
    }
}

impl Report {
    /// Opens an error, so that more can be added to it.
    pub fn of(error: Error) -> Box<Self> {
        error.0
    }

    /// Wraps the report as an error.
    pub fn error(self: Box<Self>) -> Error {
        Error(self)
    }
}

/// A function for `map_err` that names the file in which an error arose.
pub fn in_file<E: Into<Error>>(path: &Path) -> impl Fn(E) -> Error {
    move |error| Report::of(error.into()).in_file(Some(path)).error()
}

/// What to do about an error, for a front end to put in its own words.
pub fn hint_of(error: &Error) -> Option<&Hint> {
    error.0.hint.as_ref()
}

/// The cause of an error, if it is of this type.
pub fn cause_of<C: Cause>(error: &Error) -> Option<&C> {
    let cause: &dyn std::error::Error = error.0.cause.as_deref()?;
    cause.downcast_ref()
}

fn place_in_file(error: &Error) -> String {
    let mut text = String::new();
    if let Some(path) = error.path() {
        text += &format!("{}: ", path.display());
    }
    if let Some(record) = error.record() {
        let separator = if error.column().is_some() { "," } else { ":" };
        text += &format!("record {record}{separator} ");
    }
    if let Some(column) = error.column() {
        text += &match error.column_name() {
            Some(name) => format!("column {column} ({name}): "),
            None => format!("column {column}: "),
        };
    }
    text
}

fn place_in_workbook(error: &Error, cell: &str) -> String {
    let workbook = error.path().and_then(Path::parent).unwrap_or(Path::new(""));
    match error.column_name() {
        Some(name) => format!("{}: {cell} ({name}): ", workbook.display()),
        None => format!("{}: {cell}: ", workbook.display()),
    }
}

/// One line, such as `a.csv: record 3, column 2 (age): …`. The alternate form `{:#}` adds the help.
impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = match &self.0.cell {
            Some(cell) => place_in_workbook(self, cell),
            None => place_in_file(self),
        };
        text += &self.0.message;
        if f.alternate()
            && let Some(help) = self.help()
        {
            text += &format!(" ({help})");
        }
        f.write_str(&excerpt(text.as_bytes(), MAX_DISPLAY_CHARS))
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self:#}")
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.0.source.as_deref().map(|source| source as _)
    }
}

impl From<Box<Report>> for Error {
    fn from(report: Box<Report>) -> Self {
        Self(report)
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        match error.downcast::<Self>() {
            // An error of ours has travelled through a `Read` or a `Write`.
            Ok(own) => own,
            Err(error) => {
                let mut report = Report::with_message(ErrorKind::Io, error.to_string());
                report.source = Some(Arc::new(error));
                report.error()
            }
        }
    }
}

impl<C: Cause> From<C> for Error {
    fn from(cause: C) -> Self {
        cause.report().error()
    }
}
