//! What can go wrong with Parquet, and how a failure of the `parquet` crate becomes an error.

use std::{
    cell::Cell,
    panic::{self, AssertUnwindSafe, catch_unwind},
    sync::Once,
    thread,
};

use parquet::{
    basic::{Compression, Encoding, Type as ParquetType},
    errors::ParquetError,
};
use tamis_core::{
    Error, ErrorKind, Result,
    error::{Cause, Fault},
    hint,
    hint::{Hint, Setting},
    name::Name,
    types::DataType,
};
use tamis_units::UnitError;

/// The most characters of a text that a message quotes.
pub const MAX_QUOTED_CHARS: usize = 60;

/// Why a file cannot be read: it is damaged or encrypted, or uses a feature that is not supported.
#[derive(Debug, thiserror::Error)]
pub enum Damage {
    /// The file does not end in a footer and the magic number.
    #[error("this is not a Parquet file, or it is cut short")]
    NotParquet,
    /// The footer is encrypted.
    #[error("the file is encrypted")]
    Encrypted,
    /// The column chunks are in other files, as they are for a `_metadata` summary file.
    #[error("this file only describes others; name those instead")]
    SummaryFile,
    /// An offset or a length in the metadata is too large.
    #[error("the metadata points past the end of the file")]
    PastEndOfFile,
    /// The counts or offsets of the row group with this number, from 1, are impossible.
    #[error("row group {0}: its metadata contradicts itself")]
    InconsistentRowGroup(usize),
    /// The schema is nested more deeply than this limit.
    #[error("the schema exceeds the limit of {0} levels")]
    SchemaTooDeep(usize),
    /// The nested column with this name has no Arrow type.
    #[error("the type of {0:?} cannot be read")]
    UnreadableType(String),
    /// The columns of the file do not make a schema, for this reason.
    #[error("{0}")]
    InvalidSchema(Error),
    /// The key-value metadata gives a unit that cannot be parsed.
    #[error("{0}")]
    InvalidUnit(UnitError),
    /// A flat column has no column chunk.
    #[error("a column has no chunk")]
    NoColumnChunk,
    /// The bytes at which a page should start are not a page header.
    #[error("a page has no header, or the file is encrypted")]
    NoPageHeader,
    /// A page header gives a size above that of its whole column chunk.
    #[error("a page claims to be larger than its column")]
    PageTooLarge,
    /// The CRC-32 in a page's header is not that of its body.
    #[error("a page does not match its checksum")]
    WrongChecksum,
    /// The body of a page is not valid for its codec, or does not have the size in its header.
    #[error("a page cannot be decompressed")]
    InvalidCompression,
    /// The codec is not supported.
    #[error("tamis cannot read pages that are compressed with {0}")]
    UnsupportedCodec(Compression),
    /// A page header gives this number, which no encoding has.
    #[error("a page has the unknown encoding {0}")]
    UnknownEncoding(u32),
    /// The pages of a column chunk have more or fewer rows than the row group.
    #[error("the pages do not hold the rows that the metadata gives")]
    WrongRowCount,
    /// A page has too few bytes for its values.
    #[error("a page ends before its values do")]
    TruncatedPage,
    /// A varint has more than ten bytes.
    #[error("a number in a page is too long")]
    VarintTooLong,
    /// The bit width of dictionary indices is above 32.
    #[error("a page has codes of more than 32 bits")]
    IndexTooWide,
    /// A dictionary index is past the end of the dictionary.
    #[error("a page has a code that its dictionary lacks")]
    IndexOutOfRange,
    /// A definition level is above the column's maximum, or a Boolean is neither 0 nor 1.
    #[error("a page has a level or a Bool that is out of range")]
    LevelOutOfRange,
    /// The header or the lengths of a delta-encoded page are impossible.
    #[error("a page of differences contradicts itself")]
    InconsistentDeltas,
    /// The encoding is not supported for the physical type.
    #[error("tamis cannot read {parquet_type} in the encoding {encoding}")]
    UnsupportedEncoding {
        /// The physical type of the column.
        parquet_type: ParquetType,
        /// The encoding of the page.
        encoding: Encoding,
    },
    /// The `parquet` crate refused the file, with this message.
    #[error("{0}")]
    Refused(String),
    /// The `parquet` crate panicked.
    #[error("the file is damaged")]
    Panicked,
}

impl Damage {
    /// The error. Unlike `into`, this keeps the code that builds it out of a decoding loop.
    #[cold]
    #[inline(never)]
    pub fn error(self) -> Error {
        self.into()
    }
}

impl Cause for Damage {
    fn kind(&self) -> ErrorKind {
        ErrorKind::Data(Fault::Damaged)
    }

    fn hint(&self) -> Option<Hint> {
        match self {
            Self::Encrypted => Some("decrypt it first; tamis reads no encrypted Parquet".into()),
            _ => None,
        }
    }
}

/// The error for [`Damage::TruncatedPage`], as a function to give to `ok_or_else`.
#[cold]
pub fn truncated_page() -> Error {
    Damage::TruncatedPage.into()
}

/// Something in a well-formed file that is not what the schema of the source says. Make an error of
/// it with [`Mismatch::error`], which records what was expected and what was found.
#[derive(Debug, thiserror::Error)]
#[error("expected {}, found {}", self.expected(), self.found())]
pub enum Mismatch {
    /// A stored value is outside the range of its column's type.
    Value {
        /// The type of the column.
        data_type: DataType,
        /// The physical type, as which the value is stored.
        parquet_type: ParquetType,
        /// The start of the stored bytes, written as a Binary value.
        excerpt: String,
    },
    /// An `INT96` timestamp inside a list, a map or a struct does not fit this type.
    NestedTimestamp(DataType),
    /// A value of a String column is not UTF-8.
    Text {
        /// The start of the value, with invalid bytes escaped.
        excerpt: String,
    },
    /// A column of a later file differs from that of the first file.
    Column {
        /// The name of the column.
        name: String,
        /// Its type in the first file, or `None` if that file does not have it.
        expected: Option<String>,
        /// Its type in this file, or `None` if this file does not have it.
        found: Option<String>,
    },
}

impl Mismatch {
    /// The error, with its `expected` and `found` set.
    #[cold]
    pub fn error(self) -> Error {
        let expected = self.expected();
        let found = self.found();
        let mut report = self.report();
        report.expected = Some(expected);
        report.found = Some(found);
        report.error()
    }

    fn expected(&self) -> String {
        match self {
            Self::Value { data_type, .. } | Self::NestedTimestamp(data_type) => {
                data_type.to_string()
            }
            Self::Text { .. } => "UTF-8".into(),
            Self::Column { name, expected, .. } => format!(
                "{} for the column {}, as in the first file",
                expected.as_deref().unwrap_or("nothing"),
                Name(name)
            ),
        }
    }

    fn found(&self) -> String {
        match self {
            Self::Value { excerpt, .. } => format!("the bytes {excerpt}"),
            Self::NestedTimestamp(_) => "an INT96 timestamp that it cannot hold exactly".into(),
            Self::Text { excerpt } => format!("\"{excerpt}\""),
            Self::Column { found, .. } => found.as_deref().unwrap_or("no such column").into(),
        }
    }
}

impl Cause for Mismatch {
    fn kind(&self) -> ErrorKind {
        ErrorKind::Data(match self {
            Self::Value { .. } | Self::NestedTimestamp(_) => Fault::Type,
            Self::Text { .. } => Fault::Encoding,
            Self::Column { .. } => Fault::Header,
        })
    }

    fn hint(&self) -> Option<Hint> {
        match self {
            Self::Value {
                parquet_type: ParquetType::INT96,
                ..
            } => Some(hint![
                "choose its resolution with ",
                Setting::Type(None),
                ", as in 'NAME: LocalDateTime(us)'"
            ]),
            Self::Column { .. } => Some(hint![
                "files are read together only if their columns agree; ",
                Setting::Type(None),
                " declares one that the first file leaves empty"
            ]),
            _ => None,
        }
    }
}

/// The user has declared a type that a column of the file cannot be read as.
#[derive(Debug, thiserror::Error)]
#[error("{} is {stored} in the file, and only its unit can be declared", Name(.name))]
pub struct WrongDeclaration {
    /// The name of the column.
    pub name: String,
    /// The type that it has in the file.
    pub stored: DataType,
}

impl Cause for WrongDeclaration {
    fn kind(&self) -> ErrorKind {
        ErrorKind::Schema
    }
}

thread_local! {
    /// Whether this thread is inside [`guarded`].
    static IS_GUARDED: Cell<bool> = const { Cell::new(false) };
}

/// Makes a call of the `parquet` crate that reads. The crate is known to panic on some damaged
/// files, so a panic becomes an error too, and its text is not printed.
pub fn guarded<T>(call: impl FnOnce() -> parquet::errors::Result<T>) -> Result<T> {
    silence_guarded_panics();
    let was_guarded = IS_GUARDED.replace(true);
    let outcome = catch_unwind(AssertUnwindSafe(call));
    IS_GUARDED.set(was_guarded);
    match outcome {
        Ok(result) => result.map_err(from_parquet_error),
        Err(_) => Err(Damage::Panicked.error()),
    }
}

/// Wraps the panic hook of the process, which still sees every other panic.
fn silence_guarded_panics() {
    static WRAPPED: Once = Once::new();
    // A thread that is panicking cannot change the hook.
    if thread::panicking() {
        return;
    }
    WRAPPED.call_once(|| {
        let earlier = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            if !IS_GUARDED.get() {
                earlier(info);
            }
        }));
    });
}

fn from_parquet_error(error: ParquetError) -> Error {
    let message = match error {
        ParquetError::General(message) => message,
        ParquetError::External(external) => external.to_string(),
        other => other.to_string(),
    };
    Damage::Refused(message).into()
}
