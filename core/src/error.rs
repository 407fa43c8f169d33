//! The one error type of every crate.

use std::{
    fmt, io,
    ops::Range,
    path::{Path, PathBuf},
    sync::Arc,
};

use crate::hint::Hint;

/// The result of anything in tamis that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, for programs to act on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A condition or a literal is malformed, or does not fit the schema.
    Condition,
    /// A schema is malformed.
    Schema,
    /// A step, a setting or an argument cannot be used.
    Usage,
    /// The data is at fault.
    Data(Fault),
    /// A limit was passed.
    Limit(Limit),
    /// Reading or writing failed.
    Io,
    /// The value asked for does not exist, such as a missing cell or the mean of no values.
    NoValue,
}

/// What is wrong with the data.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Fault {
    /// The file is empty, or its header does not match the schema.
    Header,
    /// A record has too few or too many fields.
    FieldCount,
    /// A quote stands inside an unquoted field.
    StrayQuote,
    /// Text follows a closing quote.
    TextAfterQuote,
    /// A quoted field never ends.
    UnclosedQuote,
    /// A line ends in another way than the dialect says.
    LineEnd,
    /// A NUL byte.
    Nul,
    /// Text is not in the declared encoding.
    Encoding,
    /// A field is not of its column's type.
    Type,
    /// A value is missing in a column that may not have gaps.
    Missing,
    /// A column can be read in two ways.
    Ambiguous,
    /// A converted value is not finite.
    Overflow,
    /// A file changed while it was read.
    Changed,
    /// A key is missing, or occurs twice where it must be unique.
    Key,
    /// A Parquet file is damaged, encrypted, or uses what cannot be read.
    Damaged,
}

impl Fault {
    /// A name that stays the same in every release.
    pub fn code(self) -> &'static str {
        match self {
            Self::Header => "header",
            Self::FieldCount => "field-count",
            Self::StrayQuote => "stray-quote",
            Self::TextAfterQuote => "text-after-quote",
            Self::UnclosedQuote => "unclosed-quote",
            Self::LineEnd => "line-end",
            Self::Nul => "nul",
            Self::Encoding => "encoding",
            Self::Type => "type",
            Self::Missing => "missing",
            Self::Ambiguous => "ambiguous",
            Self::Overflow => "overflow",
            Self::Changed => "changed",
            Self::Key => "key",
            Self::Damaged => "damaged",
        }
    }
}

/// A limit on a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Limit {
    /// The memory budget.
    Memory,
    /// The bytes that may be spilled.
    Disk,
    /// The rows that may be kept.
    Rows,
    /// The rows that may be scanned.
    ScannedRows,
    /// The bytes that may be scanned.
    ScannedBytes,
    /// The time that a run may take.
    Timeout,
    /// The run was cancelled.
    Cancelled,
}

impl Limit {
    /// The name of the setting, which is also the error's code.
    pub fn code(self) -> &'static str {
        match self {
            Self::Memory => "memory_bytes",
            Self::Disk => "disk_bytes",
            Self::Rows => "max_rows",
            Self::ScannedRows => "max_scanned_rows",
            Self::ScannedBytes => "max_scanned_bytes",
            Self::Timeout => "timeout",
            Self::Cancelled => "cancelled",
        }
    }
}

/// Every kind of error.
pub const KINDS: [ErrorKind; 27] = {
    use ErrorKind::{Condition, Data, Io, Limit as Past, NoValue, Schema, Usage};
    use Fault::*;
    use Limit::*;
    [
        Condition,
        Schema,
        Usage,
        Io,
        NoValue,
        Data(Header),
        Data(FieldCount),
        Data(StrayQuote),
        Data(TextAfterQuote),
        Data(UnclosedQuote),
        Data(LineEnd),
        Data(Nul),
        Data(Encoding),
        Data(Type),
        Data(Missing),
        Data(Ambiguous),
        Data(Overflow),
        Data(Changed),
        Data(Key),
        Data(Damaged),
        Past(Memory),
        Past(Disk),
        Past(Rows),
        Past(ScannedRows),
        Past(ScannedBytes),
        Past(Timeout),
        Past(Cancelled),
    ]
};

/// Some words of a condition or a schema. Where a tree came from is no part of its value, so all
/// spans are equal.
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

    /// A report of it, to which a place can be added.
    fn report(self) -> Box<Report>
    where
        Self: Sized,
    {
        let mut report = Report::new(self.kind(), &self);
        if let Some(hint) = self.hint() {
            report = report.hint(hint);
        }
        report.cause = Some(Arc::new(self));
        report
    }
}

impl<C: Cause> From<C> for Error {
    fn from(cause: C) -> Self {
        cause.report().error()
    }
}

/// The contents of an [`Error`], open to the crates of tamis.
#[derive(Clone, Debug)]
pub struct Report {
    pub kind: ErrorKind,
    pub message: String,
    pub cause: Option<Arc<dyn Cause>>,
    pub hint: Option<Hint>,
    /// The hint in the words of the Rust library.
    pub help: Option<String>,
    pub path: Option<PathBuf>,
    pub record: Option<u64>,
    pub line: Option<u64>,
    pub column: Option<(usize, String)>,
    pub found: Option<String>,
    pub expected: Option<String>,
    pub record_text: Option<String>,
    pub span: Span,
    /// Whether it arose outside the file being read, such as in a consumer, so that the file must
    /// not be named.
    pub is_placed: bool,
    pub source: Option<Arc<dyn std::error::Error + Send + Sync>>,
}

impl Report {
    pub fn new(kind: ErrorKind, message: impl fmt::Display) -> Box<Self> {
        Box::new(Self {
            kind,
            message: message.to_string(),
            cause: None,
            hint: None,
            help: None,
            path: None,
            record: None,
            line: None,
            column: None,
            found: None,
            expected: None,
            record_text: None,
            span: Span::default(),
            is_placed: false,
            source: None,
        })
    }

    pub fn of(error: Error) -> Box<Self> {
        error.0
    }

    /// "expected …, found …".
    pub fn mismatch(
        fault: Fault,
        expected: impl fmt::Display,
        found: impl fmt::Display,
    ) -> Box<Self> {
        let mut report = Self::new(
            ErrorKind::Data(fault),
            format_args!("expected {expected}, found {found}"),
        );
        (report.expected, report.found) = (Some(expected.to_string()), Some(found.to_string()));
        report
    }

    /// "…, which exceeds the limit name = value".
    pub fn limit(limit: Limit, value: impl fmt::Display, what: impl fmt::Display) -> Box<Self> {
        Self::new(
            ErrorKind::Limit(limit),
            format_args!("{what}, which exceeds the limit {} = {value}", limit.code()),
        )
    }

    pub fn help(mut self: Box<Self>, help: impl fmt::Display) -> Box<Self> {
        self = self.hint(help.to_string());
        self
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
        self.span.0 = self.span.0.or_else(|| span.0.clone());
        self
    }

    /// Names the file, unless the error already names one.
    pub fn in_file(mut self: Box<Self>, path: Option<&Path>) -> Box<Self> {
        self.path = self.path.or_else(|| path.map(Path::to_owned));
        self
    }

    pub fn error(self: Box<Self>) -> Error {
        Error(self)
    }
}

/// An error of the kind [`ErrorKind::Usage`].
pub fn usage(message: impl fmt::Display) -> Error {
    Report::new(ErrorKind::Usage, message).error()
}

/// For `map_err`: names the file in which an error arose.
pub fn in_file<E: Into<Error>>(path: &Path) -> impl Fn(E) -> Error {
    move |error| error.into().0.in_file(Some(path)).error()
}

/// The start of `bytes` as text for a message, with invalid bytes and control characters escaped.
pub fn excerpt(bytes: &[u8], most: usize) -> String {
    let mut text = String::new();
    // A character is at most four bytes, so one that this cuts is never reached.
    let start = &bytes[..bytes.len().min(most * 4 + 4)];
    let pieces = start.utf8_chunks().flat_map(|chunk| {
        chunk
            .valid()
            .chars()
            .map(Ok)
            .chain(chunk.invalid().iter().map(Err))
    });
    for (count, piece) in pieces.enumerate() {
        match piece {
            _ if count == most => return text + "…",
            Ok(c) if is_control(c) => text.extend(c.escape_default()),
            Ok(c) => text.push(c),
            Err(byte) => text.extend(byte.escape_ascii().map(char::from)),
        }
    }
    text
}

/// Whether a terminal would act on `c`: a control code, or a mark that reorders the text around it.
pub fn is_control(c: char) -> bool {
    c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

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
        self.0.column.as_ref().map(|column| column.0)
    }

    /// The name of the column at fault.
    pub fn column_name(&self) -> Option<&str> {
        self.0
            .column
            .as_ref()
            .map(|column| column.1.as_str())
            .filter(|name| !name.is_empty())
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
        self.0
            .span
            .0
            .as_ref()
            .map(|(text, range)| (&**text, range.clone()))
    }

    /// What to do about it.
    pub fn help(&self) -> Option<&str> {
        self.0.help.as_deref()
    }
}

/// What to do about an error, for a front end to word. This is no method, because those of `Error`
/// are public.
pub fn hint_of(error: &Error) -> Option<&Hint> {
    error.0.hint.as_ref()
}

/// The cause of an error, if it is of this type.
pub fn cause_of<C: Cause>(error: &Error) -> Option<&C> {
    let cause: &dyn std::error::Error = error.0.cause.as_deref()?;
    cause.downcast_ref()
}

/// One line; the alternate form `{:#}` adds the help.
impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = self
            .path()
            .map_or(String::new(), |path| format!("{}: ", path.display()));
        let record = self.record().map(|record| format!("record {record}"));
        let column = self.column().map(|column| match self.column_name() {
            Some(name) => format!("column {column} ({name})"),
            None => format!("column {column}"),
        });
        let place: Vec<String> = record.into_iter().chain(column).collect();
        if !place.is_empty() {
            text += &(place.join(", ") + ": ");
        }
        text += &self.0.message;
        if let Some(help) = self.help().filter(|_| f.alternate()) {
            text += &format!(" ({help})");
        }
        f.write_str(&excerpt(text.as_bytes(), 4000))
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
        // An error of ours may have travelled through a `Read` or a `Write`.
        error.downcast::<Self>().unwrap_or_else(|error| {
            let mut report = Report::new(ErrorKind::Io, &error);
            report.source = Some(Arc::new(error));
            report.error()
        })
    }
}

impl From<tamis_units::UnitError> for Error {
    fn from(error: tamis_units::UnitError) -> Self {
        Report::new(ErrorKind::Condition, error).error()
    }
}
