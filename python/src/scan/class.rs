//! The struct of the class `Scan`. Its methods are in `methods`.

use std::sync::Arc;

use pyo3::prelude::*;

use crate::files::Source;

/// A plan: a source, some steps and some limits. Make one with `tamis.scan`.
///
/// It is immutable: each step returns a new scan. It opens nothing until it is run, and each run
/// reads the source again. A scan of paths can be pickled.
#[pyclass(frozen, module = "tamis")]
pub struct Scan(pub tamis::Scan, Option<Arc<[Source]>>);

impl Scan {
    /// A scan that needs nothing from Python in order to run again.
    pub fn of(scan: tamis::Scan) -> Self {
        Self(scan, None)
    }

    /// `scan`, made to read `sources`. They are kept if a run has to rewind any of them.
    pub fn reading(py: Python<'_>, scan: tamis::Scan, sources: Vec<Source>) -> PyResult<Self> {
        let scan = scan.with_input(Source::input(py, &sources)?);
        let needs_rewinding = sources
            .iter()
            .any(|source| matches!(source, Source::Seekable(_)));
        Ok(Self(scan, needs_rewinding.then(|| sources.into())))
    }

    /// This scan with a change that leaves its input as it is.
    pub fn then(&self, change: impl FnOnce(tamis::Scan) -> tamis::Scan) -> Self {
        Self(change(self.0.clone()), self.1.clone())
    }

    /// The scan for one run, which reads each file object from its start.
    pub fn rewound(&self, py: Python<'_>) -> PyResult<tamis::Scan> {
        match &self.1 {
            Some(sources) => Ok(self.0.clone().with_input(Source::input(py, sources)?)),
            None => Ok(self.0.clone()),
        }
    }
}
