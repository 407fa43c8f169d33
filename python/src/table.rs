//! Tables.

use pyo3::{prelude::*, types::PyCapsule};
use tamis::Value;

use crate::{
    condition::to_condition,
    errors::Raise,
    results::{Field, Receipt},
    scan::{Scan, arrow_stream},
    values::{Names, to_numpy, to_python},
};

const SHOWN_ROWS: u64 = 20;

/// An immutable snapshot of some rows. Polars, pandas, PyArrow and DuckDB read it through Arrow.
#[pyclass(frozen, module = "tamis")]
pub struct Table(pub tamis::Table);

#[pymethods]
impl Table {
    /// Its columns.
    #[getter]
    fn schema(&self) -> Vec<Field> {
        Field::all(self.0.schema())
    }

    /// The receipt of the run that made it.
    #[getter]
    fn receipt(&self) -> Receipt {
        Receipt(self.0.receipt())
    }

    /// A scan of its rows, for any further step. Nothing is copied.
    fn scan(&self) -> Scan {
        Scan(self.0.scan())
    }

    /// A scan of the rows for which a condition is true.
    fn filter(&self, condition: &Bound<'_, PyAny>) -> PyResult<Scan> {
        Ok(Scan(self.0.filter(to_condition(condition)?)))
    }

    /// A scan of some columns.
    #[pyo3(signature = (*columns))]
    fn select(&self, columns: Vec<Names>) -> Scan {
        Scan(self.0.select(Names::joined(columns)))
    }

    /// One cell, by its row from 0. It is `None` if it is missing.
    fn value<'py>(&self, py: Python<'py>, row: u64, column: &str) -> PyResult<Bound<'py, PyAny>> {
        to_python(py, self.0.value(row, column).raise()?)
    }

    /// The cells of one column.
    fn column<'py>(&self, py: Python<'py>, name: &str) -> PyResult<Vec<Bound<'py, PyAny>>> {
        self.0
            .column(name)
            .raise()?
            .map(|value| to_python(py, value.raise()?.unwrap_or(Value::Missing)))
            .collect()
    }

    /// Which row of the source each row was, from 0.
    fn source_rows(&self) -> PyResult<Vec<u64>> {
        self.0.source_rows().collect::<Result<_, _>>().raise()
    }

    /// A matrix of floats. It refuses a missing cell, a column that is no number, and an integer
    /// beyond 2**53.
    #[pyo3(signature = (max_bytes=1 << 30))]
    fn to_numpy<'py>(&self, py: Python<'py>, max_bytes: usize) -> PyResult<Bound<'py, PyAny>> {
        to_numpy(py, py.detach(|| self.0.to_matrix(max_bytes)).raise()?)
    }

    #[pyo3(signature = (requested_schema=None))]
    fn __arrow_c_stream__<'py>(
        &self,
        py: Python<'py>,
        requested_schema: Option<Py<PyAny>>,
    ) -> PyResult<Bound<'py, PyCapsule>> {
        drop(requested_schema);
        arrow_stream(py, &self.0.scan())
    }

    fn __len__(&self) -> usize {
        self.0.rows() as usize
    }

    fn __repr__(&self) -> String {
        self.0.to_string()
    }

    pub fn _repr_html_(&self, py: Python<'_>) -> PyResult<String> {
        let (schema, escape) = (self.0.schema(), py.import("html")?.getattr("escape")?);
        let escaped = |text: String| escape.call1((text,))?.extract::<String>();
        let mut html = "<table><thead><tr>".to_string();
        for field in schema.fields() {
            let kind = field.unit().map_or(field.data_type().to_string(), |unit| {
                format!("{}@{unit}", field.data_type())
            });
            html += &format!(
                "<th>{}<br><small>{}</small></th>",
                escaped(field.name().into())?,
                escaped(kind)?
            );
        }
        html += "</tr></thead><tbody>";
        for row in 0..self.0.rows().min(SHOWN_ROWS) {
            let cell = |field: &tamis::Field| match self.0.value(row, field.name()).raise()? {
                Value::Missing => Ok("<td><i>missing</i></td>".into()),
                value => escaped(value.to_string()).map(|text| format!("<td>{text}</td>")),
            };
            html += &format!(
                "<tr>{}</tr>",
                schema
                    .fields()
                    .iter()
                    .map(cell)
                    .collect::<PyResult<String>>()?
            );
        }
        Ok(html + &format!("</tbody></table><p>rows: {}</p>", self.0.rows()))
    }
}
