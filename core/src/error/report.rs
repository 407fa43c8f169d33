//! Why something failed ([`Cause`]), and where ([`Report`]).
//!
//! The code that finds a fault seldom knows the file or the record, so its callers add them to the
//! report. The innermost file and span are the most precise, so the first one given is kept.

use std::{
    ops::Range,
    path::{Path, PathBuf},
    sync::Arc,
};

use super::kind::ErrorKind;
use crate::{hint::Hint, types::Family};

/// The text of a condition or a schema, and a range of bytes in it.
///
/// All spans are equal, so that two syntax trees compare without regard to where they came from.
#[derive(Clone, Debug, Default)]
pub struct Span(pub Option<(Arc<str>, Range<usize>)>);

impl PartialEq for Span {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

/// Why something failed, as data. Each part of tamis has an enum of its own causes, whose `Display`
/// is the message.
pub trait Cause: std::error::Error + Send + Sync + 'static {
    /// The kind, which gives the error's code and the exit status.
    fn kind(&self) -> ErrorKind;

    /// What to do about it.
    fn hint(&self) -> Option<Hint> {
        None
    }

    /// The column whose type is the reason, so that a source can say why it has inferred that type.
    fn mistyped_column(&self) -> Option<&str> {
        None
    }

    /// The kind of value that the mistyped column was used as. A source that has inferred text for
    /// that column then tries to read it so.
    fn wanted_family(&self) -> Option<Family> {
        None
    }

    /// The column that needs a unit and has none. A source then tries the one in its header.
    fn unitless_column(&self) -> Option<&str> {
        None
    }

    /// All such columns, for an error that blames several.
    fn unitless_columns(&self) -> Vec<&str> {
        Vec::from_iter(self.unitless_column())
    }

    /// A report of it, to which a place can be added.
    fn report(self) -> Box<Report>
    where
        Self: Sized,
    {
        let mut report = Report::with_message(self.kind(), self.to_string());
        if let Some(hint) = self.hint() {
            report = report.hint(hint);
        }
        report.cause = Some(Arc::new(self));
        report
    }
}

/// A bad unit counts as a fault of a condition, unless the caller wraps it in a cause of its own.
impl Cause for tamis_units::UnitError {
    fn kind(&self) -> ErrorKind {
        ErrorKind::Condition
    }
}

/// The contents of an [`Error`](crate::Error), which the crates of tamis may change.
///
/// It is always boxed, to keep a `Result` small.
#[derive(Clone, Debug)]
pub struct Report {
    /// The category of the failure.
    pub kind: ErrorKind,
    /// What happened, without the place or the hint.
    pub message: String,
    /// The cause from which the report was made, if there was one.
    pub cause: Option<Arc<dyn Cause>>,
    /// What to do about it. Set it with [`Report::hint`], which also sets `help`.
    pub hint: Option<Hint>,
    /// The hint in the words of the Rust library.
    pub help: Option<String>,
    /// The file at fault.
    pub path: Option<PathBuf>,
    /// The record at fault, from 1. A header is record 1.
    pub record: Option<u64>,
    /// The line on which the fault lies, from 1.
    pub line: Option<u64>,
    /// The number of the column at fault, from 1, and its name, which is empty if it is not known.
    pub column: Option<(usize, String)>,
    /// The cell of a workbook, such as `Jan!C17`. The path then ends in the name of that sheet.
    pub cell: Option<String>,
    /// What was found, in words.
    pub found: Option<String>,
    /// What was expected, in words.
    pub expected: Option<String>,
    /// The start of the record at fault.
    pub record_text: Option<String>,
    /// The part of a condition or a schema that is at fault.
    pub span: Span,
    /// Whether the error arose outside the file being read, such as in a consumer, so that the file
    /// must not be named.
    pub is_placed: bool,
    /// The underlying error, for [`std::error::Error::source`].
    pub source: Option<Arc<dyn std::error::Error + Send + Sync>>,
}

impl Report {
    /// A report that has no cause, hint or place yet.
    pub(super) fn with_message(kind: ErrorKind, message: String) -> Box<Self> {
        Box::new(Self {
            kind,
            message,
            cause: None,
            hint: None,
            help: None,
            path: None,
            record: None,
            line: None,
            column: None,
            cell: None,
            found: None,
            expected: None,
            record_text: None,
            span: Span::default(),
            is_placed: false,
            source: None,
        })
    }

    /// Says what to do, in place of what the cause said.
    pub fn hint(mut self: Box<Self>, hint: impl Into<Hint>) -> Box<Self> {
        let hint = hint.into();
        self.help = Some(hint.to_string());
        self.hint = Some(hint);
        self
    }

    /// Points at `span`, unless the error already points at something.
    pub fn at(mut self: Box<Self>, span: &Span) -> Box<Self> {
        if self.span.0.is_none() {
            self.span = span.clone();
        }
        self
    }

    /// Names the file, unless the error already names one.
    pub fn in_file(mut self: Box<Self>, path: Option<&Path>) -> Box<Self> {
        if self.path.is_none() {
            self.path = path.map(Path::to_owned);
        }
        self
    }
}
