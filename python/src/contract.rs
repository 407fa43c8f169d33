//! The classes `Contract` and `Check`.

use std::path::PathBuf;

use pyo3::prelude::*;

use crate::{
    arguments::Names,
    condition::to_condition,
    errors::{Raise, exception},
    results::Receipt,
};

/// What a source must obey. Make one from the text of a contract, or add to an empty one.
#[pyclass(frozen, module = "tamis")]
pub struct Contract(pub tamis::Contract);

#[pymethods]
impl Contract {
    #[new]
    #[pyo3(signature = (text=None))]
    fn new(text: Option<&str>) -> PyResult<Self> {
        match text {
            Some(text) => text.parse().map(Self).raise(),
            None => Ok(Self(tamis::Contract::new())),
        }
    }

    /// Reads TOML, a Frictionless Table Schema, or the resource for `data` in a Data Package.
    #[staticmethod]
    #[pyo3(signature = (path, data=None))]
    fn load(path: PathBuf, data: Option<PathBuf>) -> PyResult<Self> {
        let contract = match data {
            Some(data) => tamis::Contract::from_path_for(path, data),
            None => tamis::Contract::from_path(path),
        };
        contract.map(Self).raise()
    }

    /// Declares every column, with the text of a schema.
    fn columns(&self, schema: &str) -> PyResult<Self> {
        Ok(Self(self.0.clone().columns(schema.parse().raise()?)))
    }

    /// Adds a rule, which a row fails if the condition is false.
    fn rule(&self, name: &str, condition: &Bound<'_, PyAny>) -> PyResult<Self> {
        Ok(Self(self.0.clone().rule(name, to_condition(condition)?)))
    }

    /// Adds a key that no two rows may share.
    #[pyo3(signature = (*columns))]
    fn unique(&self, columns: Vec<Names>) -> Self {
        Self(self.0.clone().unique(Names::flatten(columns)))
    }

    /// Asks for at least this many records of data.
    fn min_rows(&self, rows: u64) -> Self {
        Self(self.0.clone().min_rows(rows))
    }

    /// Allows at most this many records of data.
    fn max_rows(&self, rows: u64) -> Self {
        Self(self.0.clone().max_rows(rows))
    }
}

/// The faults of a source, and what each rule found. A notebook shows it as a report.
#[pyclass(frozen, module = "tamis")]
pub struct Check(pub tamis::Check);

#[pymethods]
impl Check {
    /// Whether there is no fault, and no row fails a rule.
    #[getter]
    fn passed(&self) -> bool {
        self.0.passed()
    }

    /// The rows that fail at least one rule.
    #[getter]
    fn failed_rows(&self) -> u64 {
        self.0.failed_rows()
    }

    /// The first faults, and then the first failures of each rule, as exceptions.
    #[getter]
    fn errors(&self) -> Vec<PyErr> {
        let all = self.0.errors().iter().chain(self.0.failures());
        all.cloned().map(exception).collect()
    }

    /// What the check read.
    #[getter]
    fn receipt(&self) -> Receipt {
        Receipt(self.0.receipt().clone())
    }

    /// The counts and the first failing records of each rule, as JSON.
    fn to_json(&self) -> String {
        self.0.to_json()
    }

    /// The report, as one page.
    fn to_html(&self) -> String {
        self.0.to_html()
    }

    fn _repr_html_(&self) -> String {
        self.0.to_html()
    }

    fn __bool__(&self) -> bool {
        self.0.passed()
    }

    fn __repr__(&self) -> String {
        self.0.to_string()
    }
}
