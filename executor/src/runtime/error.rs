//! The limits that end a run.

use std::time::Duration;

use tamis_core::{
    ErrorKind,
    error::{Cause, Limit},
};

/// Why a run cannot start or go on.
#[derive(Debug, thiserror::Error)]
pub enum RunError {
    /// A limit is zero.
    #[error("threads and batch_rows must be at least 1")]
    ZeroLimit,
    /// The user has cancelled it.
    #[error("the run was cancelled")]
    Cancelled,
    /// It has used its time.
    #[error("the run needs more time, which exceeds the limit timeout = {0:?}")]
    TimedOut(Duration),
    /// It keeps more rows than this.
    #[error("more rows are kept, which exceeds the limit max_rows = {0}")]
    TooManyRows(u64),
    /// It scans more rows than this.
    #[error("the source has more rows, which exceeds the limit max_scanned_rows = {0}")]
    TooManyScannedRows(u64),
    /// It reads more bytes than this.
    #[error("there are more bytes to read, which exceeds the limit max_scanned_bytes = {0}")]
    TooManyScannedBytes(u64),
}

impl Cause for RunError {
    fn kind(&self) -> ErrorKind {
        match self {
            Self::ZeroLimit => ErrorKind::Usage,
            Self::Cancelled => ErrorKind::Limit(Limit::Cancelled),
            Self::TimedOut(_) => ErrorKind::Limit(Limit::Timeout),
            Self::TooManyRows(_) => ErrorKind::Limit(Limit::Rows),
            Self::TooManyScannedRows(_) => ErrorKind::Limit(Limit::ScannedRows),
            Self::TooManyScannedBytes(_) => ErrorKind::Limit(Limit::ScannedBytes),
        }
    }
}
