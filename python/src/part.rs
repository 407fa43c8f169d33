//! The class `Part`. Probes and outcomes are JSON text, so that any scheduler can carry them.
//!
//! The methods that start with `_` serve `tamis.dask`, and `tamis/_parts.py` gives their types.

use std::{path::PathBuf, sync::Mutex};

use pyo3::{
    exceptions::{PyFileExistsError, PyValueError},
    prelude::*,
    pybacked::PyBackedBytes,
    types::PyDict,
};
use tamis_core::{error::cause_of, sync::lock};
use tamis_executor::{
    distributed::Job,
    exec::source::RunOptions,
    io::folder::{FolderTaken, OutputFolder},
};

use crate::{
    aggregate::to_aggregation,
    arguments::{Names, output_format},
    contract::Check,
    errors::Raise,
    scan::Scan,
    signals::run_interruptibly,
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

    fn __repr__(&self) -> PyResult<String> {
        Ok(format!(
            "<Part of {}>",
            self.0.describe().raise()?.join("\n  ")
        ))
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

    /// Aggregates its rows, and gives an outcome. `by` and the rest are as for `Scan.aggregate`.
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

    /// Writes its rows to a file of their own, and gives an outcome. `format` is as for `Scan.write`.
    #[pyo3(signature = (path, format=None))]
    fn write(&self, py: Python<'_>, path: PathBuf, format: Option<&str>) -> PyResult<String> {
        let format = output_format(format, &path)?;
        self.outcome(py, |part| part.write(path, format))
    }

    /// Cuts a scan for a job that checks it, or that needs the values of its columns. Gives the
    /// parts, and the outcome of a later file that could not be cut.
    #[staticmethod]
    fn _split(
        py: Python<'_>,
        scan: &Scan,
        size: u64,
        checks: bool,
        needs_values: bool,
    ) -> PyResult<(Vec<Self>, Option<String>)> {
        let options = RunOptions {
            takes_faults: checks,
            needs_values,
            ..RunOptions::default()
        };
        let (parts, failure) =
            run_interruptibly(py, &scan.0, |scan| scan.split_for(size, &options))?;
        let failure = failure
            .map(|outcome| outcome.to_json())
            .transpose()
            .raise()?;
        Ok((parts.into_iter().map(Self).collect(), failure))
    }

    #[staticmethod]
    fn _has_stage(scan: &Scan) -> PyResult<bool> {
        scan.0.has_stage().raise()
    }

    #[staticmethod]
    fn _has_unique_keys(part: &Self) -> PyResult<bool> {
        part.0.has_unique_keys().raise()
    }

    /// The same part, and what ends its run.
    #[staticmethod]
    fn _stoppable(part: &Self) -> (Self, Stopper) {
        let token = tamis::CancelToken::new();
        (Self(part.0.clone().cancel_token(&token)), Stopper(token))
    }

    #[staticmethod]
    fn _collect(py: Python<'_>, part: &Self) -> PyResult<String> {
        part.outcome(py, |part| part.run(Job::Collect))
    }

    #[staticmethod]
    fn _check(py: Python<'_>, part: &Self, max_errors: usize) -> PyResult<String> {
        part.outcome(py, |part| part.run(Job::Check(max_errors)))
    }

    #[staticmethod]
    fn _deal_keys(
        py: Python<'_>,
        part: &Self,
        buckets: usize,
        checks: bool,
    ) -> PyResult<Vec<Vec<u8>>> {
        py.detach(|| part.0.deal_keys(buckets, checks)).raise()
    }

    #[staticmethod]
    fn _search_keys(
        py: Python<'_>,
        part: &Self,
        pieces: Vec<PyBackedBytes>,
        max_errors: usize,
    ) -> PyResult<Vec<String>> {
        let pieces: Vec<&[u8]> = pieces.iter().map(|piece| &piece[..]).collect();
        py.detach(|| part.0.search_keys(&pieces, max_errors))
            .raise()
    }

    #[staticmethod]
    fn _with_repeats(part: &Self, found: Vec<String>) -> PyResult<Self> {
        part.0.with_repeats(&found).map(Self).raise()
    }

    #[staticmethod]
    fn _rejoin(parts: Vec<PyRef<'_, Self>>, outcomes: Vec<String>) -> PyResult<Option<Vec<Self>>> {
        let parts: Vec<_> = parts.iter().map(|part| part.0.clone()).collect();
        let joined = tamis::Part::rejoin(&parts, parse_outcomes(&outcomes)?).raise()?;
        Ok(joined.map(|parts| parts.into_iter().map(Self).collect()))
    }

    #[staticmethod]
    fn _is_failure(outcome: &str) -> PyResult<bool> {
        Ok(tamis::Outcome::from_json(outcome).raise()?.is_failure())
    }

    #[staticmethod]
    fn _check_so_far(scan: &Scan, outcomes: Vec<String>) -> PyResult<()> {
        scan.0.check_so_far(parse_outcomes(&outcomes)?).raise()
    }

    #[staticmethod]
    fn _merge_checks(
        py: Python<'_>,
        scan: &Scan,
        part: &Self,
        outcomes: Vec<String>,
        max_errors: usize,
    ) -> PyResult<Check> {
        let outcomes = parse_outcomes(&outcomes)?;
        run_interruptibly(py, &scan.0, |scan| {
            scan.merge_checks(&part.0, outcomes, max_errors)
        })
        .map(Check)
    }

    /// Starts a folder that workers write.
    #[staticmethod]
    fn _shared_folder(py: Python<'_>, path: PathBuf) -> PyResult<SharedFolder> {
        match py.detach(|| OutputFolder::create_shared(&path)) {
            Err(error) if cause_of::<FolderTaken>(&error).is_some() => {
                Err(PyFileExistsError::new_err(error.to_string()))
            }
            folder => Ok(SharedFolder(Mutex::new(Some(folder.raise()?)))),
        }
    }
}

fn parse_outcomes(outcomes: &[String]) -> PyResult<Vec<tamis::Outcome>> {
    outcomes
        .iter()
        .map(|json| tamis::Outcome::from_json(json).raise())
        .collect()
}

/// Ends the run of one part.
#[pyclass(frozen, module = "tamis")]
pub struct Stopper(tamis::CancelToken);

#[pymethods]
impl Stopper {
    fn stop(&self) {
        self.0.cancel();
    }
}

/// A folder that appears only when it is finished.
#[pyclass(frozen, module = "tamis")]
pub struct SharedFolder(Mutex<Option<OutputFolder>>);

#[pymethods]
impl SharedFolder {
    /// Where the files are to be written. It is text, because a `Path` would spoil a URL.
    fn staging(&self) -> PyResult<std::ffi::OsString> {
        let staging = lock(&self.0).as_ref().map(OutputFolder::staging);
        staging
            .map(Into::into)
            .ok_or_else(|| PyValueError::new_err("the folder is closed"))
    }

    /// Puts the files in their place.
    fn finish(&self, py: Python<'_>) -> PyResult<()> {
        let folder = lock(&self.0).take();
        py.detach(|| folder.map_or(Ok(()), OutputFolder::finish))
            .raise()
    }

    /// Removes the files, unless they are in their place.
    fn close(&self, py: Python<'_>) {
        let folder = lock(&self.0).take();
        py.detach(|| drop(folder));
    }
}
