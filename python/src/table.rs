//! The class `Table`, and the HTML with which a notebook shows it.

use pyo3::{prelude::*, types::PyCapsule};
use tamis::Value;

use crate::{
    arguments::Names,
    arrow::arrow_stream,
    condition::to_condition,
    errors::Raise,
    results::{Field, Receipt},
    scan::Scan,
    values::{DEFAULT_MATRIX_BYTES, to_numpy, to_python},
};

/// The most rows that a notebook shows. A table prints as many as text.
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
        Scan(self.0.select(Names::flatten(columns)))
    }

    /// One cell, by its row from 0. It is `None` if it is missing.
    fn value<'py>(&self, py: Python<'py>, row: u64, column: &str) -> PyResult<Bound<'py, PyAny>> {
        to_python(py, &self.0.value(row, column).raise()?)
    }

    /// The cells of one column.
    fn column<'py>(&self, py: Python<'py>, name: &str) -> PyResult<Vec<Bound<'py, PyAny>>> {
        let mut cells = Vec::new();
        for cell in self.0.column(name).raise()? {
            let value = cell.raise()?.unwrap_or(Value::Missing);
            cells.push(to_python(py, &value)?);
        }
        Ok(cells)
    }

    /// Which row of the source each row was, from 0.
    fn source_rows(&self) -> PyResult<Vec<u64>> {
        self.0.source_rows().collect::<Result<_, _>>().raise()
    }

    /// A matrix of floats. It refuses a missing cell, a column that is not numeric, and an integer
    /// beyond 2**53.
    #[pyo3(signature = (max_bytes=DEFAULT_MATRIX_BYTES))]
    fn to_numpy<'py>(&self, py: Python<'py>, max_bytes: usize) -> PyResult<Bound<'py, PyAny>> {
        to_numpy(py, py.detach(|| self.0.to_matrix(max_bytes)).raise()?)
    }

    #[pyo3(signature = (requested_schema=None))]
    fn __arrow_c_stream__<'py>(
        &self,
        py: Python<'py>,
        requested_schema: Option<Py<PyAny>>,
    ) -> PyResult<Bound<'py, PyCapsule>> {
        // The interface lets a producer ignore the schema that is asked for.
        drop(requested_schema);
        arrow_stream(py, &self.0.scan())
    }

    fn __len__(&self) -> usize {
        self.0.rows() as usize
    }

    fn __repr__(&self) -> String {
        self.0.to_string()
    }

    /// Its first rows as an HTML table, for notebooks.
    pub fn _repr_html_(&self, py: Python<'_>) -> PyResult<String> {
        let schema = self.0.schema();
        let mut html = String::from("<table><thead><tr>");
        for field in schema.fields() {
            html += &html_heading(py, field)?;
        }
        html += "</tr></thead><tbody>";
        for row in 0..self.0.rows().min(SHOWN_ROWS) {
            html += "<tr>";
            for field in schema.fields() {
                let value = self.0.value(row, field.name()).raise()?;
                html += &html_cell(py, &value)?;
            }
            html += "</tr>";
        }
        html += &format!("</tbody></table><p>rows: {}</p>", self.0.rows());
        Ok(html)
    }
}

fn html_heading(py: Python<'_>, field: &tamis::Field) -> PyResult<String> {
    let type_text = match field.unit() {
        Some(unit) => format!("{}@{unit}", field.data_type()),
        None => field.data_type().to_string(),
    };
    let name = escape_html(py, field.name())?;
    let type_text = escape_html(py, &type_text)?;
    Ok(format!("<th>{name}<br><small>{type_text}</small></th>"))
}

fn html_cell(py: Python<'_>, value: &Value) -> PyResult<String> {
    let content = match value {
        Value::Missing => "<i>missing</i>".to_string(),
        _ => escape_html(py, &value.to_string())?,
    };
    Ok(format!("<td>{content}</td>"))
}

fn escape_html(py: Python<'_>, text: &str) -> PyResult<String> {
    py.import("html")?
        .call_method1("escape", (text,))?
        .extract()
}
