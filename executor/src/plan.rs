//! What a scan is asked to do. A plan holds no open file and no state of a run.

use std::{
    fmt,
    io::Read,
    path::PathBuf,
    sync::{Arc, Mutex, atomic::AtomicBool},
    time::Duration,
};

use serde::{Deserialize, Serialize};
use tamis_parser::dialect::Dialect;
use tamis_units::Unit;
use tamis_vm::{
    Result,
    condition::Condition,
    error::usage,
    literal::Literal,
    schema::{Field, Schema},
    simd::Level,
    types::FloatOrder,
};

use crate::{context::Progress, part::Slice, source::Provider};

#[derive(Clone, Debug)]
pub struct Plan {
    pub origin: Origin,
    pub steps: Vec<Step>,
    pub float_order: FloatOrder,
    /// Whether a Parquet file's metadata may rule rows out.
    pub skipping: bool,
    /// Where faulty records go, instead of stopping the run.
    pub rejects: Option<PathBuf>,
    pub digests: bool,
    pub limits: Limits,
    pub hooks: Hooks,
}

#[derive(Clone, Debug)]
pub enum Origin {
    Files(Arc<Files>),
    /// Rows that are not in a file: a table, Arrow batches, or the result of grouping.
    Rows(Arc<dyn Provider>),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Files {
    pub inputs: Vec<Input>,
    /// If `None`, the first bytes of the first file decide.
    pub format: Option<FileFormat>,
    pub schema: Option<Schema>,
    /// Columns whose type is declared, whatever the schema or the inference says.
    pub types: Vec<Field>,
    pub dialect: Dialect,
    pub sniff: bool,
    /// The share of the only input that one part of a split scan reads.
    pub slice: Option<Slice>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum FileFormat {
    Csv,
    Parquet,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Input {
    Path(PathBuf),
    Stream(Once<Box<dyn Read + Send>>),
}

/// Something that only one run can have.
pub struct Once<T>(Arc<Mutex<Option<T>>>);

impl<T> Once<T> {
    pub fn new(item: T) -> Self {
        Self(Arc::new(Mutex::new(Some(item))))
    }

    pub fn take(&self) -> Result<T> {
        crate::crew::lock(&self.0)
            .take()
            .ok_or_else(|| usage("a stream can be read once, and an earlier run has read it"))
    }

    pub fn put_back(&self, item: T) {
        *crate::crew::lock(&self.0) = Some(item);
    }
}

impl<T> Clone for Once<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T> PartialEq for Once<T> {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl<T> fmt::Debug for Once<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a stream")
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    Filter(Condition),
    Select(Vec<String>),
    Fill(String, Literal),
    Convert(String, Unit),
    DropMissing,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub memory_bytes: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub batch_rows: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_rows: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_scanned_rows: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_scanned_bytes: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub disk_bytes: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub spill_dir: Option<PathBuf>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timeout: Option<Duration>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub threads: Option<usize>,
}

impl Limits {
    /// The limits on resources, without those on the rows and the work of one run.
    pub fn resources(&self) -> Self {
        Self { max_rows: None, max_scanned_rows: None, max_scanned_bytes: None, ..self.clone() }
    }
}

pub type Watcher = Arc<dyn Fn(&Progress) + Send + Sync>;

/// What belongs to this process, and so to no recipe.
#[derive(Clone, Default)]
pub struct Hooks {
    pub cancel: Option<Arc<AtomicBool>>,
    pub watcher: Option<Watcher>,
    /// For tests and benchmarks.
    pub level: Option<Level>,
    pub chunk_bytes: Option<usize>,
}

impl fmt::Debug for Hooks {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Hooks").finish_non_exhaustive()
    }
}

impl Plan {
    pub fn new(origin: Origin) -> Self {
        let (steps, float_order, limits, hooks) = Default::default();
        Self { origin, steps, float_order, skipping: true, rejects: None, digests: false, limits, hooks }
    }

    pub fn of_files(files: Files) -> Self {
        Self::new(Origin::Files(Arc::new(files)))
    }

    pub fn of_rows(provider: impl Provider + 'static) -> Self {
        Self::new(Origin::Rows(Arc::new(provider)))
    }

    pub fn with(&self, step: Step) -> Self {
        let mut plan = self.clone();
        plan.steps.push(step);
        plan
    }

    pub fn files(&self) -> Option<&Files> {
        match &self.origin {
            Origin::Files(files) => Some(files),
            Origin::Rows(_) => None,
        }
    }
}

impl PartialEq for Plan {
    fn eq(&self, other: &Self) -> bool {
        let same_origin = match (&self.origin, &other.origin) {
            (Origin::Rows(a), Origin::Rows(b)) => Arc::ptr_eq(a, b),
            _ => self.files() == other.files(),
        };
        let settings = |plan: &Self| (plan.float_order, plan.skipping, plan.digests);
        same_origin
            && settings(self) == settings(other)
            && (&self.steps, &self.rejects, &self.limits) == (&other.steps, &other.rejects, &other.limits)
    }
}
