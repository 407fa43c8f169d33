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
    /// A hash of what its store calls this version. Only an object has one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub version: Option<u64>,
    /// What shows that a file with another time is a copy. Only the slice of a local file has one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fingerprint: Option<Fingerprint>,
}

/// A hash of a small file, or of some samples of a large one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fingerprint {
    /// The hash.
    pub hash: u64,
}

impl Identity {
    /// That of a file of this machine.
    pub fn of_file(bytes: u64, modified: Option<Duration>) -> Self {
        Self {
            bytes,
            modified,
            version: None,
            fingerprint: None,
        }
    }

    /// That of an object, given the name of its version.
    pub fn of_version(bytes: u64, version: &str) -> Self {
        Self {
            version: Some(short_hash(blake3::hash(version.as_bytes()))),
            ..Self::of_file(bytes, None)
        }
    }

    /// With a fingerprint that has this hash.
    pub fn with_fingerprint(self, hash: blake3::Hash) -> Self {
        let fingerprint = Fingerprint {
            hash: short_hash(hash),
        };
        Self {
            fingerprint: Some(fingerprint),
            ..self
        }
    }

    /// Whether it has a fingerprint with this hash.
    pub fn has_fingerprint(&self, hash: blake3::Hash) -> bool {
        self.fingerprint
            .is_some_and(|own| own.hash == short_hash(hash))
    }
}

fn short_hash(hash: blake3::Hash) -> u64 {
    u64::from_le_bytes(std::array::from_fn(|index| hash.as_bytes()[index]))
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
