//! Why rows cannot be spilled.

use std::{io, sync::Arc};

use tamis_core::{
    ErrorKind,
    error::{Cause, Limit},
    hint,
    hint::{Hint, Setting},
};

/// Why a spill file cannot be made, written or read.
#[derive(Debug, thiserror::Error)]
pub(super) enum SpillError {
    /// The run's spill files would hold more than it allows.
    #[error(
        "the rows that do not fit in memory need more disk, which exceeds the limit {} = {limit}",
        Limit::Disk.code()
    )]
    DiskLimit {
        /// The bytes that are allowed.
        limit: u64,
    },
    /// The system failed, most often because the disk is full.
    #[error("cannot spill rows: {0}")]
    Io(Arc<io::Error>),
}

impl Cause for SpillError {
    fn kind(&self) -> ErrorKind {
        match self {
            Self::DiskLimit { .. } => ErrorKind::Limit(Limit::Disk),
            Self::Io(_) => ErrorKind::Io,
        }
    }

    fn hint(&self) -> Option<Hint> {
        let remedy = match self {
            Self::DiskLimit { .. } => hint!["raise it with ", Setting::Disk],
            Self::Io(_) => hint![
                "free some space, choose another folder with ",
                Setting::SpillFolder
            ],
        };
        Some(hint![
            remedy,
            ", or give the run more with ",
            Setting::Memory
        ])
    }
}
