//! The classes that describe a result: `Summary`, `ColumnSummary` and `Receipt`.

use std::path::PathBuf;

use pyo3::{prelude::*, types::PyDict};
use tamis::{RuleCounts, Stop, Value};
use tamis_core::error::excerpt;

use crate::{arguments::Choices, errors::Raise, notes, scan::Scan, values::to_python};

/// The most characters of a repr that holds values, which may be long texts.
const MAX_REPR_CHARS: usize = 400;

const STOPS: Choices<Stop> = Choices(&[
    ("end-of-source", Stop::EndOfSource),
    ("row-limit", Stop::RowLimit),
    ("work-limit", Stop::WorkLimit),
    ("consumer", Stop::Consumer),
]);

/// Statistics of each selected column, by name: `summary["age"].mean`.
#[pyclass(frozen, module = "tamis")]
pub struct Summary(pub tamis::Summary);

#[pymethods]
impl Summary {
    /// The receipt of the run, with the rows scanned and kept.
    #[getter]
    fn receipt(&self) -> Receipt {
        Receipt(self.0.receipt().clone())
    }

    /// The names of the columns.
    #[getter]
    fn columns(&self) -> Vec<&str> {
        let columns = self.0.columns();
        columns.map(|column| column.field().name()).collect()
    }

    /// As JSON.
    fn to_json(&self) -> String {
        self.0.to_json()
    }

    fn __getitem__(this: Py<Self>, name: String) -> PyResult<ColumnSummary> {
        // An unknown name fails here, and not when a figure is read.
        this.get().0.column(&name).raise()?;
        Ok(ColumnSummary {
            summary: this,
            name,
        })
    }

    fn __repr__(&self, py: Python<'_>) -> PyResult<String> {
        Ok(self.0.to_string() + &notes::guesses_line(py, self.0.receipt())?)
    }
}

/// The statistics of one column, in its unit. A figure that does not exist raises `NoValueError`.
#[pyclass(frozen, module = "tamis")]
pub struct ColumnSummary {
    summary: Py<Summary>,
    name: String,
}

impl ColumnSummary {
    fn column(&self) -> PyResult<tamis::ColumnSummary<'_>> {
        self.summary.get().0.column(&self.name).raise()
    }
}

#[pymethods]
impl ColumnSummary {
    /// The number of kept rows that have a value.
    #[getter]
    fn present(&self) -> PyResult<u64> {
        Ok(self.column()?.present())
    }

    /// The number of kept rows whose value is missing.
    #[getter]
    fn missing(&self) -> PyResult<u64> {
        Ok(self.column()?.missing())
    }

    /// The unit of the column, if it has one.
    #[getter]
    fn unit(&self) -> PyResult<Option<String>> {
        Ok(self.column()?.field().unit().map(ToString::to_string))
    }

    /// The least value.
    #[getter]
    fn min<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        to_python(py, &self.column()?.min().raise()?)
    }

    /// The greatest value.
    #[getter]
    fn max<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        to_python(py, &self.column()?.max().raise()?)
    }

    /// The sum of the values.
    #[getter]
    fn sum<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        to_python(py, &self.column()?.sum().raise()?)
    }

    /// The mean of the values.
    #[getter]
    fn mean(&self) -> PyResult<f64> {
        self.column()?.mean().raise()
    }

    /// The sample standard deviation, which needs two values.
    #[getter]
    fn std_dev(&self) -> PyResult<f64> {
        self.column()?.std_dev().raise()
    }

    /// Up to 16 counts of equal width, from the least finite value to the greatest. It is empty
    /// without `summarize(histograms=True)`.
    #[getter]
    fn histogram(&self) -> PyResult<Vec<u64>> {
        Ok(self.column()?.histogram())
    }

    fn __repr__(&self) -> PyResult<String> {
        let column = self.column()?;
        let mut figures = vec![
            format!("present={}", column.present()),
            format!("missing={}", column.missing()),
        ];
        for (name, figure) in [
            ("min", column.min()),
            ("max", column.max()),
            ("mean", column.mean().map(Value::Float)),
            ("std_dev", column.std_dev().map(Value::Float)),
        ] {
            figures.extend(figure.map(|value| format!("{name}={value}")));
        }
        let text = format!(
            "<ColumnSummary of {}, {}>",
            column.field(),
            figures.join(", ")
        );
        Ok(excerpt(text.as_bytes(), MAX_REPR_CHARS))
    }
}

/// The counts of each rule, as a dict of dicts.
pub fn rules_to_dict<'py>(py: Python<'py>, rules: &[RuleCounts]) -> PyResult<Bound<'py, PyDict>> {
    let all = PyDict::new(py);
    for rule in rules {
        let counts = PyDict::new(py);
        counts.set_item("passed", rule.passed)?;
        counts.set_item("failed", rule.failed)?;
        counts.set_item("unknown", rule.unknown)?;
        all.set_item(&rule.name, counts)?;
    }
    Ok(all)
}

/// What a run read, what it kept and what it cost. `to_json` has every figure.
#[pyclass(frozen, module = "tamis")]
pub struct Receipt(pub tamis::Receipt);

#[pymethods]
impl Receipt {
    /// The number of rows that were kept.
    #[getter]
    fn rows(&self) -> u64 {
        self.0.rows()
    }

    /// The number of rows that were scanned, whether they were read or skipped.
    #[getter]
    fn scanned_rows(&self) -> u64 {
        self.0.scanned_rows()
    }

    /// The number of faulty records that were set aside.
    #[getter]
    fn rejected_records(&self) -> u64 {
        self.0.rejected_records()
    }

    /// The number of blank lines, comments and repeated headers that were skipped.
    #[getter]
    fn skipped_records(&self) -> u64 {
        self.0.skipped_records()
    }

    /// For each rule of the contract, the rows that `passed`, that `failed`, and for which it is
    /// `unknown`.
    #[getter]
    fn rules<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        rules_to_dict(py, self.0.rules())
    }

    /// How long the run took.
    #[getter]
    fn seconds(&self) -> f64 {
        self.0.elapsed().as_secs_f64()
    }

    /// The bytes that were read, after decompression for CSV.
    #[getter]
    fn bytes_read(&self) -> u64 {
        self.0.bytes_read()
    }

    /// The most memory that was in use at once.
    #[getter]
    fn peak_bytes(&self) -> u64 {
        self.0.peak_bytes()
    }

    /// The bytes that were written to spill files.
    #[getter]
    fn spilled_bytes(&self) -> u64 {
        self.0.spilled_bytes()
    }

    /// The number of row groups in a Parquet source.
    #[getter]
    fn row_groups(&self) -> u64 {
        self.0.row_groups()
    }

    /// The number of row groups that were skipped because no row could match.
    #[getter]
    fn row_groups_skipped(&self) -> u64 {
        self.0.row_groups_skipped()
    }

    /// The number of threads that worked.
    #[getter]
    fn threads(&self) -> usize {
        self.0.threads()
    }

    /// Whether the run reached the end of its source.
    #[getter]
    fn is_complete(&self) -> bool {
        self.0.is_complete()
    }

    /// How many numbers were too small for their float type.
    #[getter]
    fn underflows(&self) -> u64 {
        self.0.underflows()
    }

    /// The file and the record of the first of those.
    #[getter]
    fn first_underflow(&self) -> Option<&str> {
        self.0.first_underflow()
    }

    /// What was guessed, as keywords for `tamis.scan`.
    #[getter]
    fn guessed<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        notes::keywords(py, self.0.guessed())
    }

    /// What was guessed, as flags for the `tamis` command.
    #[getter]
    fn assumed(&self) -> &str {
        self.0.assumed()
    }

    /// Why the run stopped: `end-of-source`, `row-limit`, `work-limit` or `consumer`.
    #[getter]
    fn stop(&self) -> &'static str {
        STOPS.word(self.0.stop())
    }

    /// The scan that was run.
    fn scan(&self) -> Scan {
        Scan::of(self.0.scan())
    }

    /// Whether two runs read the same bytes, if both have digests.
    fn same_input(&self, other: &Self) -> Option<bool> {
        self.0.same_input(&other.0)
    }

    /// Whether two runs kept the same rows, if both have digests.
    fn same_result(&self, other: &Self) -> Option<bool> {
        self.0.same_result(&other.0)
    }

    /// As versioned JSON, which every later release reads.
    fn to_json(&self) -> PyResult<String> {
        self.0.to_json().raise()
    }

    /// The receipt that `to_json` wrote.
    #[staticmethod]
    fn from_json(json: &str) -> PyResult<Self> {
        tamis::Receipt::from_json(json).map(Self).raise()
    }

    /// Writes it to a file.
    fn save(&self, path: PathBuf) -> PyResult<()> {
        self.0.save(path).raise()
    }

    /// Reads it from a file.
    #[staticmethod]
    fn load(path: PathBuf) -> PyResult<Self> {
        tamis::Receipt::load(path).map(Self).raise()
    }

    fn __repr__(&self, py: Python<'_>) -> PyResult<String> {
        let receipt = &self.0;
        let mut text = format!("kept {} of {} rows", receipt.rows(), receipt.scanned_rows());
        if receipt.rejected_records() > 0 {
            text += &format!("; faulty records: {}", receipt.rejected_records());
        }
        if !receipt.is_complete() {
            text += "; the rest was not checked";
        }
        let guesses = notes::guesses_line(py, receipt)?;
        if !guesses.is_empty() {
            text += &format!("; {}", guesses.trim_end());
        }
        Ok(format!("<Receipt: {text}>"))
    }
}
