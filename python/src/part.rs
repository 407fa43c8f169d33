//! The class `Part`. Probes and outcomes are JSON text, so that any scheduler can carry them.

use std::path::PathBuf;

use pyo3::{prelude::*, types::PyDict};

use crate::{
    aggregate::to_aggregation,
    arguments::{Names, output_format},
    errors::Raise,
};

/// A share of a scan, which any process that sees the same files can run. It can be pickled.
#[pyclass(frozen, module = "tamis")]
pub struct Part(pub tamis::Part);

impl Part {
    /// Runs a job without the GIL, and gives its outcome as JSON.
    fn outcome(
        &self,
        py: Python<'_>,
        job: impl FnOnce(&tamis::Part) -> tamis::Result<tamis::Outcome> + Send,
    ) -> PyResult<String> {
        py.detach(|| job(&self.0)?.to_json()).raise()
    }
}

#[pymethods]
impl Part {
    #[new]
    fn new(json: &str) -> PyResult<Self> {
        tamis::Part::from_json(json).map(Self).raise()
    }

    fn __getnewargs__(&self) -> PyResult<(String,)> {
        Ok((self.0.to_json().raise()?,))
    }

    /// The same part with at most this many threads.
    fn with_threads(&self, threads: usize) -> Self {
        Self(self.0.clone().threads(threads))
    }

    /// Counts the quotes of its bytes, for `align`.
    fn probe(&self, py: Python<'_>) -> PyResult<String> {
        py.detach(|| self.0.probe()?.to_json()).raise()
    }

    /// Moves each cut to the start of a record, given the probe of each part.
    #[staticmethod]
    fn align(parts: Vec<PyRef<'_, Self>>, probes: Vec<String>) -> PyResult<Vec<Self>> {
        let mut parsed = Vec::new();
        for json in &probes {
            parsed.push(tamis::Probe::from_json(json).raise()?);
        }
        let parts = parts.iter().map(|part| part.0.clone()).collect();
        let aligned = tamis::Part::align(parts, &parsed).raise()?;
        Ok(aligned.into_iter().map(Self).collect())
    }

    /// Counts its rows, and gives an outcome for `Scan.merge`.
    fn count(&self, py: Python<'_>) -> PyResult<String> {
        self.outcome(py, tamis::Part::count)
    }

    /// Summarises its rows, and gives an outcome.
    fn summarize(&self, py: Python<'_>) -> PyResult<String> {
        self.outcome(py, tamis::Part::summarize)
    }

    /// Tallies its rows, and gives an outcome.
    #[pyo3(signature = (*key))]
    fn tally(&self, py: Python<'_>, key: Vec<Names>) -> PyResult<String> {
        self.outcome(py, |part| part.tally(Names::flatten(key)))
    }

    /// Aggregates its rows, and gives an outcome.
    #[pyo3(signature = (*aggregates, by=None, **named))]
    fn aggregate(
        &self,
        py: Python<'_>,
        aggregates: Vec<Names>,
        by: Option<&Bound<'_, PyAny>>,
        named: Option<&Bound<'_, PyDict>>,
    ) -> PyResult<String> {
        let aggregation = to_aggregation(aggregates, by, named)?;
        self.outcome(py, |part| part.aggregate(&aggregation))
    }

    /// Writes its rows to a file of their own, and gives an outcome.
    #[pyo3(signature = (path, format=None))]
    fn write(&self, py: Python<'_>, path: PathBuf, format: Option<&str>) -> PyResult<String> {
        let format = output_format(format, &path)?;
        self.outcome(py, |part| part.write(path, format))
    }
}
