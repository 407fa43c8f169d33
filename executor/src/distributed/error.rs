//! What can go wrong when a scan is split, run in parts or merged.

use tamis_core::{ErrorKind, error::Cause};

/// Why a scan cannot be split, or its parts cannot be run or merged.
#[derive(Debug, thiserror::Error)]
pub enum PartError {
    /// The scan reads rows that are in memory.
    #[error("only a scan of files can be split")]
    NotFiles,
    /// The scan, or the size of a part, does not allow splitting.
    #[error(
        "a scan can be split once, into parts of at least one byte, if it reads regular files and \
         has no unique key, no rejects and no digests"
    )]
    CannotSplit,
    /// The scan has an output that its parts cannot share.
    #[error("a scan with rejects or digests cannot be shared; run it in one process")]
    HasRecords,
    /// The scan has a step that needs all rows.
    #[error("a scan cannot be split after a step that needs all rows: {0}")]
    Staged(String),
    /// A part would need the rows of the parts before it.
    #[error(
        "a scan with {0} cannot be split, because that needs the earlier rows; run it in one process"
    )]
    Window(&'static str),
    /// A rule is judged once, for all rows.
    #[error(
        "a scan cannot be split, because its rule {0} is on the whole table; run it in one process"
    )]
    TableRule(String),
    /// A part was asked to compute with aggregates, of which it has only its share.
    #[error(
        "a part takes only plain aggregates; compute with them, or choose among the groups, after the merge"
    )]
    ComputedTotals,
    /// All rows would have to come to one process.
    #[error("a sort can be shared only if it has a limit; add one, or sort in one process")]
    UnlimitedSort,
    /// The numbers of parts and of probes differ.
    #[error("each part needs its own probe")]
    MissingProbe,
    /// A whole scan was run as a part.
    #[error("this scan is not a part")]
    NotAPart,
    /// The outcomes are of different jobs, or have different columns.
    #[error("the outcomes must be those of one job on all the parts of a scan, in order")]
    MismatchedOutcomes,
    /// A part failed, perhaps in another process, with this kind and message.
    #[error("{message}")]
    Failed { kind: ErrorKind, message: String },
}

impl Cause for PartError {
    fn kind(&self) -> ErrorKind {
        match self {
            Self::Failed { kind, .. } => *kind,
            _ => ErrorKind::Usage,
        }
    }
}
