//! The categories of error, on which programs can act.
//!
//! The codes are public and stay the same in every release. A new kind must be added to [`KINDS`].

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
    /// A limit was exceeded.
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
    /// A value is missing in a column that does not allow missing values.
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
    /// The data does not meet its contract.
    Rule,
    /// A line of JSON Lines is not a JSON object, or exceeds a limit on its nesting or its keys.
    Json,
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
            Self::Rule => "rule",
            Self::Json => "json",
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

/// Every kind of error, for finding a kind by its code.
pub const KINDS: [ErrorKind; 29] = {
    use ErrorKind::Data;
    [
        ErrorKind::Condition,
        ErrorKind::Schema,
        ErrorKind::Usage,
        ErrorKind::Io,
        ErrorKind::NoValue,
        Data(Fault::Header),
        Data(Fault::FieldCount),
        Data(Fault::StrayQuote),
        Data(Fault::TextAfterQuote),
        Data(Fault::UnclosedQuote),
        Data(Fault::LineEnd),
        Data(Fault::Nul),
        Data(Fault::Encoding),
        Data(Fault::Type),
        Data(Fault::Missing),
        Data(Fault::Ambiguous),
        Data(Fault::Overflow),
        Data(Fault::Changed),
        Data(Fault::Key),
        Data(Fault::Damaged),
        Data(Fault::Rule),
        Data(Fault::Json),
        ErrorKind::Limit(Limit::Memory),
        ErrorKind::Limit(Limit::Disk),
        ErrorKind::Limit(Limit::Rows),
        ErrorKind::Limit(Limit::ScannedRows),
        ErrorKind::Limit(Limit::ScannedBytes),
        ErrorKind::Limit(Limit::Timeout),
        ErrorKind::Limit(Limit::Cancelled),
    ]
};
