//! The classes `Contract` and `Check`.

use std::path::PathBuf;

use pyo3::{
    prelude::*,
    types::{IntoPyDict, PyDict},
};

use crate::{
    arguments::Names,
    condition::to_condition,
    errors::{Raise, exception},
    results::{Receipt, rules_to_dict},
    scan::to_scan,
    schema::to_schema,
    words,
};

/// What a source must obey. Make one from the `text` of a contract, or add to an empty one.
#[pyclass(frozen, module = "tamis")]
pub struct Contract(pub tamis::Contract);

/// The contract that an argument stands for: a `Contract`, or the path of one.
pub fn to_contract(value: &Bound<'_, PyAny>) -> PyResult<tamis::Contract> {
    match value.cast::<Contract>() {
        Ok(contract) => Ok(contract.get().0.clone()),
        Err(_) => tamis::Contract::from_path(value.extract::<PathBuf>()?).raise(),
    }
}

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

    /// Declares every column, in any form that `tamis.scan` takes as its `schema`.
    fn columns(&self, schema: &Bound<'_, PyAny>) -> PyResult<Self> {
        Ok(Self(self.0.clone().columns(to_schema(schema)?)))
    }

    /// Supplies the table that a rule such as `customer in customers(id)` calls `name`. It is a
    /// scan, or any source that `tamis.scan` takes.
    fn reference(&self, name: &str, table: &Bound<'_, PyAny>) -> PyResult<Self> {
        let table = to_scan(table)?.rewound(table.py())?;
        Ok(Self(self.0.clone().reference(name, table)))
    }

    /// Looks each row up in one of its tables, as `Scan.join` does.
    fn join(&self, table: &str, on: &Bound<'_, PyAny>) -> PyResult<Self> {
        Ok(Self(
            self.0.clone().join(crate::arguments::to_join(table, on)?),
        ))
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

    fn __repr__(&self) -> PyResult<String> {
        let scan = tamis::Scan::open("").contract(self.0.clone());
        // The first line names the source.
        let mut lines = scan.describe().raise()?;
        lines[0] = "Contract".into();
        Ok(format!("<{}>", lines.join("\n  ")))
    }
}

/// The faults of a source, and what each rule found. A notebook shows it as a report. It is true
/// if the source has passed.
#[pyclass(frozen, module = "tamis")]
pub struct Check(pub tamis::Check);

#[pymethods]
impl Check {
    /// Whether there is no fault, and no row fails a rule.
    #[getter]
    fn passed(&self) -> bool {
        self.0.passed()
    }

    /// The records of data that were read, sound or not.
    #[getter]
    fn rows(&self) -> u64 {
        let receipt = self.0.receipt();
        receipt.scanned_rows() + receipt.rejected_records()
    }

    /// The number of faults, listed or not.
    #[getter]
    fn faults(&self) -> u64 {
        self.0.faults()
    }

    /// The records that have at least one fault.
    #[getter]
    fn faulty_records(&self) -> u64 {
        self.0.receipt().rejected_records() - self.0.failed_rows()
    }

    /// Each column that has faults, and how many.
    #[getter]
    fn columns<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        self.0.columns().into_py_dict(py)
    }

    /// For each rule, the rows that `passed`, that `failed`, and for which it is `unknown`.
    #[getter]
    fn rules<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        rules_to_dict(py, self.0.receipt().rules())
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

    /// What the check could not see because the types were inferred, such as a column of numbers
    /// that one stray word has made text.
    #[getter]
    pub fn remarks(&self) -> Vec<String> {
        self.0.hints().iter().map(words::worded).collect()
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
        let errors = self.0.errors().iter().chain(self.0.failures());
        let lines: String = errors.map(|error| format!("{error}\n")).collect();
        format!("{lines}\n{}", self.0).trim().into()
    }
}
