//! What a run may use. Recipes store these fields by name.

use std::{path::PathBuf, time::Duration};

use serde::{Deserialize, Serialize};

/// The limits of a run. `None` is the default, which for most is no limit.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    /// The budget.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub memory_bytes: Option<usize>,
    /// The most rows in a batch.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub batch_rows: Option<usize>,
    /// The most rows that may be kept.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_rows: Option<u64>,
    /// The most rows that may be scanned.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_scanned_rows: Option<u64>,
    /// The most bytes that may be read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_scanned_bytes: Option<u64>,
    /// The most bytes that may be spilled at once.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub disk_bytes: Option<u64>,
    /// Where rows are spilled.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub spill_dir: Option<PathBuf>,
    /// The time that a run may take.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timeout: Option<Duration>,
    /// The most threads that work at once.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub threads: Option<usize>,
}

impl Limits {
    /// The limits on resources, without those on the rows and the work of one run.
    pub fn resources(&self) -> Self {
        Self {
            max_rows: None,
            max_scanned_rows: None,
            max_scanned_bytes: None,
            ..self.clone()
        }
    }
}
