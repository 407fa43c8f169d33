//! What can go wrong between Arrow and tamis.

use std::io;

use arrow_schema::ArrowError;
use tamis_core::{
    Error, ErrorKind,
    error::{Cause, Fault},
    name::Name,
};

const SAME_SCHEMA: &str = "record batches with the schema of their reader";
const OTHER_SCHEMA: &str = "one with another";

/// How Arrow data differs from what can be imported.
#[derive(Debug, thiserror::Error)]
pub enum ImportError {
    /// A record batch does not have the schema that its reader has announced.
    #[error("expected {SAME_SCHEMA}, found {OTHER_SCHEMA}")]
    SchemaMismatch,
    /// The run uses a column whose description is invalid, or whose values never became Arrow data.
    #[error("the column {} cannot be read: {reason}", Name(.column))]
    Unreadable { column: String, reason: String },
}

impl ImportError {
    /// The error for [`SchemaMismatch`](Self::SchemaMismatch), with `expected` and `found` as fields.
    pub fn schema_mismatch() -> Error {
        let mut report = Self::SchemaMismatch.report();
        report.expected = Some(SAME_SCHEMA.into());
        report.found = Some(OTHER_SCHEMA.into());
        report.error()
    }
}

impl Cause for ImportError {
    fn kind(&self) -> ErrorKind {
        match self {
            Self::Unreadable { .. } => ErrorKind::Data(Fault::Type),
            Self::SchemaMismatch => ErrorKind::Data(Fault::Header),
        }
    }
}

/// Why rows cannot be handed over as Arrow data.
#[derive(Debug, thiserror::Error)]
pub enum ExportError {
    /// A nested value has only its JSON text, from which it cannot be rebuilt.
    #[error("a nested value has lost its type")]
    NestedWithoutType,
    /// Arrow's months and days are signed, and so hold less than those of tamis.
    #[error("an interval of more than 2^31 months or days does not fit Arrow")]
    IntervalTooLong,
    /// A time overflows in the finer unit that it must be written in.
    #[error("a time in seconds is too far away to be held in milliseconds")]
    TimeOverflow,
    /// A column of text holds other bytes.
    #[error("a column of text holds bytes that are not UTF-8")]
    InvalidText,
    /// Nobody is left to take the batches.
    #[error("the reader was dropped")]
    ReaderDropped,
    /// A reader is used by a forked child, which lacks the thread of its scan.
    #[error("this stream was started before the process forked; start it again in the child")]
    Forked,
    /// The first message of a scan was not its schema.
    #[error("the scan gave no schema")]
    NoSchema,
    /// The thread of a scan has ended without a last message, as after a panic.
    #[error("the scan ended without a result")]
    NoResult,
}

impl Cause for ExportError {
    fn kind(&self) -> ErrorKind {
        match self {
            Self::NoResult => ErrorKind::Io,
            Self::NestedWithoutType
            | Self::IntervalTooLong
            | Self::TimeOverflow
            | Self::InvalidText
            | Self::ReaderDropped
            | Self::Forked
            | Self::NoSchema => ErrorKind::Usage,
        }
    }
}

/// Converts an error of Arrow. An error of tamis that has travelled inside it is unwrapped.
pub fn failure(error: ArrowError) -> Error {
    match error {
        ArrowError::ExternalError(inner) => match inner.downcast::<Error>() {
            Ok(ours) => *ours,
            Err(other) => io::Error::other(other).into(),
        },
        other => io::Error::other(other).into(),
    }
}
