//! The classes that describe a result: `Field`, `Summary`, `ColumnSummary` and `Receipt`.

use pyo3::prelude::*;
use tamis::Stop;

use crate::{arguments::Choices, errors::Raise, scan::Scan, values::to_python};

const STOPS: Choices<Stop> = Choices(&[
    ("end-of-source", Stop::EndOfSource),
    ("row-limit", Stop::RowLimit),
    ("work-limit", Stop::WorkLimit),
    ("consumer", Stop::Consumer),
]);

/// One column of a schema. It prints as a line of a schema file.
#[pyclass(frozen, get_all, module = "tamis")]
pub struct Field {
    /// The name of the column.
    name: String,
    /// Its type, such as `Int64`.
    r#type: String,
    /// Its unit, if it has one.
    unit: Option<String>,
    /// Whether it may have missing values.
    nullable: bool,
    /// Its line in a schema file.
    text: String,
}

impl Field {
    /// The columns of a schema.
    pub fn all(schema: tamis::Schema) -> Vec<Self> {
        schema.fields().iter().map(Self::of).collect()
    }

    fn of(field: &tamis::Field) -> Self {
        Self {
            name: field.name().into(),
            r#type: field.data_type().to_string(),
            unit: field.unit().map(ToString::to_string),
            nullable: field.is_nullable(),
            text: field.to_string(),
        }
    }
}

#[pymethods]
impl Field {
    fn __repr__(&self) -> &str {
        &self.text
    }
}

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

    fn __repr__(&self) -> String {
        self.0.to_string()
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

    /// How many numbers were too small for their float type, and so were read as zero.
    #[getter]
    fn underflows(&self) -> u64 {
        self.0.underflows()
    }

    /// The file and the record of the first of those.
    #[getter]
    fn first_underflow(&self) -> Option<&str> {
        self.0.first_underflow()
    }

    /// What was guessed about the dialect, as the flags of the `tamis` command.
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
        Scan(self.0.scan())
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

    fn __repr__(&self) -> String {
        format!(
            "<Receipt: kept {} of {} rows>",
            self.0.rows(),
            self.0.scanned_rows()
        )
    }
}
