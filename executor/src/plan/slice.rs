//! The share of a file that one part of a split scan reads. Recipes store these fields by name.

use std::{ops::Range, time::Duration};

use serde::{Deserialize, Serialize};

/// What tells that a file has changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Identity {
    /// Its length.
    pub bytes: u64,
    /// When it was last changed, since 1970.
    pub modified: Option<Duration>,
}

/// The share of one file that a part reads.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Slice {
    /// The file as it was at the split.
    #[serde(rename = "stamp")]
    pub identity: Identity,
    /// In the units of the file's format, such as bytes or row groups. `None` is the whole file.
    pub range: Option<Range<u64>>,
    /// Where the file's rows start. It is set only until the range has been aligned with the
    /// records.
    pub rows_start: Option<u64>,
    /// How many of the last parts of the path lay inside a folder that was given.
    pub depth: usize,
}

impl Slice {
    /// Whether the part before it reads the same file.
    pub fn continues(&self) -> bool {
        self.range.as_ref().is_some_and(|range| range.start > 0)
    }
}
