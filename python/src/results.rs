//! Fields, summaries and receipts.

use pyo3::prelude::*;
use tamis::Stop;

use crate::{
    errors::Raise,
    scan::Scan,
    values::{to_python, word},
};

/// One column of a schema. It prints as a line of a schema file.
#[pyclass(frozen, get_all, module = "tamis")]
pub struct Field {
    name: String,
    r#type: String,
    unit: Option<String>,
    nullable: bool,
    text: String,
}

impl Field {
    pub fn all(schema: tamis::Schema) -> Vec<Self> {
        let of = |field: &tamis::Field| Self {
            name: field.name().into(),
            r#type: field.data_type().to_string(),
            unit: field.unit().map(ToString::to_string),
            nullable: field.is_nullable(),
            text: field.to_string(),
        };
        schema.fields().iter().map(of).collect()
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
        this.get().0.column(&name).raise()?;
        Ok(ColumnSummary(this, name))
    }

    fn __repr__(&self) -> String {
        self.0.to_string()
    }
}

/// The statistics of one column, in its unit. A figure that does not exist raises `NoValueError`.
#[pyclass(frozen, module = "tamis")]
pub struct ColumnSummary(Py<Summary>, String);

impl ColumnSummary {
    fn own(&self) -> PyResult<tamis::ColumnSummary<'_>> {
        self.0.get().0.column(&self.1).raise()
    }
}

#[pymethods]
impl ColumnSummary {
    #[getter]
    fn present(&self) -> PyResult<u64> {
        Ok(self.own()?.present())
    }

    #[getter]
    fn missing(&self) -> PyResult<u64> {
        Ok(self.own()?.missing())
    }

    #[getter]
    fn unit(&self) -> PyResult<Option<String>> {
        Ok(self.own()?.field().unit().map(ToString::to_string))
    }

    #[getter]
    fn min<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        to_python(py, self.own()?.min().raise()?)
    }

    #[getter]
    fn max<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        to_python(py, self.own()?.max().raise()?)
    }

    #[getter]
    fn sum<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        to_python(py, self.own()?.sum().raise()?)
    }

    #[getter]
    fn mean(&self) -> PyResult<f64> {
        self.own()?.mean().raise()
    }

    #[getter]
    fn std_dev(&self) -> PyResult<f64> {
        self.own()?.std_dev().raise()
    }
}

/// What a run read, what it kept and what it cost. `to_json` has every figure.
#[pyclass(frozen, module = "tamis")]
pub struct Receipt(pub tamis::Receipt);

macro_rules! receipt_methods {
    ($($name:ident: $type:ty,)*) => {
        #[pymethods]
        impl Receipt {
            $(
                #[getter]
                fn $name(&self) -> $type {
                    self.0.$name()
                }
            )*

            /// Why the run stopped: `end-of-source`, `row-limit`, `work-limit` or `consumer`.
            #[getter]
            fn stop(&self) -> &'static str {
                word(self.0.stop(), &[("end-of-source", Stop::EndOfSource), ("row-limit", Stop::RowLimit), ("work-limit", Stop::WorkLimit), ("consumer", Stop::Consumer)])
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
                format!("<Receipt: kept {} of {} rows>", self.0.rows(), self.0.scanned_rows())
            }
        }
    };
}

receipt_methods! {
    rows: u64, scanned_rows: u64, rejected_records: u64, bytes_read: u64, peak_bytes: u64, spilled_bytes: u64, row_groups: u64,
    row_groups_skipped: u64, threads: usize, is_complete: bool, assumed: &str,
}
