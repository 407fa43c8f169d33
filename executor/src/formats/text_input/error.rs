//! Why an input cannot be read as the text that it was taken for.

use tamis_core::{
    Error, ErrorKind,
    error::{Cause, Fault, Limit, Report, excerpt},
    hint,
    hint::{Hint, Setting},
};
use tamis_parser::csv::ERROR_CELL_MARK;

/// The characters of a record that an error shows, which is about two lines of a terminal.
const MAX_SHOWN_RECORD_CHARS: usize = 200;

/// Why an input cannot be read as text.
#[derive(Debug, thiserror::Error)]
pub enum TextError {
    /// The file starts with the magic number of another format.
    #[error("this is {title}, not CSV or JSON Lines")]
    OtherFormat {
        /// What the file is, in words.
        title: &'static str,
        /// How to read it after all.
        advice: &'static str,
    },
    /// The file is text of another kind.
    #[error("this seems to be {title}, not CSV")]
    ForeignText {
        /// What the file is, in words.
        title: &'static str,
    },
    /// A record is too long to be indexed.
    #[error("a record exceeds the limit of 1 GiB")]
    RecordTooLong,
}

impl Cause for TextError {
    fn kind(&self) -> ErrorKind {
        match self {
            Self::OtherFormat { .. } | Self::ForeignText { .. } => ErrorKind::Data(Fault::Encoding),
            Self::RecordTooLong => ErrorKind::Limit(Limit::Memory),
        }
    }

    fn hint(&self) -> Option<Hint> {
        match self {
            Self::OtherFormat { advice, .. } => Some(Hint::from(*advice)),
            Self::ForeignText { title } if title.starts_with("JSON") => Some(hint![
                "if it is an array of objects, or each line is one, read it with ",
                Setting::json_lines(),
                "; if it is a table after all, say what separates its fields with ",
                Setting::named("delimiter")
            ]),
            Self::ForeignText { .. } => Some(hint![
                "convert it to CSV; if it is a table after all, say what separates its fields with ",
                Setting::named("delimiter")
            ]),
            Self::RecordTooLong => None,
        }
    }
}

/// Places an error about memory at the first record of a chunk, which has grown too long.
pub fn blame_long_record(error: Error, has_quotes: bool) -> Error {
    let mut report = Report::of(error);
    report.record = Some(0);
    report.line = Some(0);
    let doubt = if has_quotes {
        "this record may hold a quote that is never closed; "
    } else {
        "this line may have lost its end; "
    };
    let hint = hint![
        doubt,
        "if it is really so long, raise the limit with ",
        Setting::Memory
    ];
    report.hint(hint).error()
}

/// The start of a record, as an error shows it. That is without the marks of a sheet's error cells.
pub fn record_excerpt(record: &[u8]) -> String {
    let unmarked = without_error_marks(record);
    excerpt(
        unmarked.as_deref().unwrap_or(record),
        MAX_SHOWN_RECORD_CHARS,
    )
}

/// A row of a sheet as it is shown, if it has error cells.
pub fn without_error_marks(record: &[u8]) -> Option<Vec<u8>> {
    let marked = str::from_utf8(record).ok()?;
    let unmarked = || marked.replace(ERROR_CELL_MARK, "").into_bytes();
    marked.contains(ERROR_CELL_MARK).then(unmarked)
}
