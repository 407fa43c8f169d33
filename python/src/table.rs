//! The class `Table`, and the HTML with which a notebook shows it.

use pyo3::{
    exceptions::{PyKeyError, PyTypeError},
    prelude::*,
    types::{PyCapsule, PyDict, PyList, PySlice},
};
use tamis::Value;

use crate::{
    arguments::Names,
    arrow::{arrow_schema, arrow_stream},
    condition::to_condition,
    errors::{Raise, message},
    notes,
    results::Receipt,
    scan::Scan,
    schema::{Field, names_of},
    sequence,
    signals::run_interruptibly,
    values::{DEFAULT_MATRIX_BYTES, to_numpy, to_python},
};

/// The most rows that a notebook shows. A table prints as many as text.
const SHOWN_ROWS: u64 = 20;

/// An immutable snapshot of some rows. Polars, pandas, PyArrow and DuckDB read it through Arrow.
///
/// `table["age"]` is a column as a list, and `table[0]` is a row as a dict. `table[2:5]` and
/// `table[["id", "age"]]` are tables. A loop over a table gives its rows, and `"age" in table` says
/// whether it has a column.
#[pyclass(frozen, mapping, module = "tamis")]
pub struct Table(pub tamis::Table);

impl Table {
    fn row<'py>(&self, py: Python<'py>, row: u64) -> PyResult<Bound<'py, PyDict>> {
        let cells = PyDict::new(py);
        for field in self.0.schema().fields() {
            cells.set_item(field.name(), self.value(py, row, field.name())?)?;
        }
        Ok(cells)
    }

    /// The lines under the rows: what was guessed, and whether the source was read to its end.
    fn footer(&self, py: Python<'_>) -> PyResult<String> {
        let receipt = self.0.receipt();
        let mut text = notes::guesses_line(py, &receipt)?;
        if !receipt.is_complete() {
            text += "these are the first rows; the rest of the source was not checked\n";
        }
        Ok(text)
    }
}

#[pymethods]
impl Table {
    /// The names of its columns.
    #[getter]
    fn columns(&self) -> Vec<String> {
        names_of(&self.0.schema())
    }

    /// Its columns, with their types and units.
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
        Scan::of(self.0.scan())
    }

    /// A scan of the rows for which a condition is true.
    fn filter(&self, condition: &Bound<'_, PyAny>) -> PyResult<Scan> {
        Ok(Scan::of(self.0.filter(to_condition(condition)?)))
    }

    /// A scan of some columns.
    #[pyo3(signature = (*columns))]
    fn select(&self, columns: Vec<Names>) -> Scan {
        Scan::of(self.0.select(Names::flatten(columns)))
    }

    /// A table of its first `rows` rows.
    #[pyo3(signature = (rows=10))]
    fn head(&self, rows: u64) -> PyResult<Self> {
        self.0.slice(0..rows.min(self.0.rows())).map(Self).raise()
    }

    /// One cell, by its row from 0. It is `None` if it is missing.
    fn value<'py>(&self, py: Python<'py>, row: u64, column: &str) -> PyResult<Bound<'py, PyAny>> {
        to_python(py, &self.0.value(row, column).raise()?)
    }

    /// The cells of one column. A list, a map or a struct is given as its JSON text.
    fn column<'py>(&self, py: Python<'py>, name: &str) -> PyResult<Vec<Bound<'py, PyAny>>> {
        let mut cells = Vec::new();
        for cell in self.0.column(name).raise()? {
            py.check_signals()?;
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
    /// beyond 2**53, and a size above `max_bytes`, which is 1 GiB by default.
    #[pyo3(signature = (max_bytes=DEFAULT_MATRIX_BYTES))]
    fn to_numpy<'py>(&self, py: Python<'py>, max_bytes: usize) -> PyResult<Bound<'py, PyAny>> {
        to_numpy(py, py.detach(|| self.0.to_matrix(max_bytes)).raise()?)
    }

    fn __arrow_c_schema__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyCapsule>> {
        arrow_schema(py, &self.0.schema())
    }

    #[pyo3(signature = (requested_schema=None))]
    fn __arrow_c_stream__<'py>(
        &self,
        py: Python<'py>,
        requested_schema: Option<Py<PyCapsule>>,
    ) -> PyResult<Bound<'py, PyCapsule>> {
        arrow_stream(py, &self.0.scan(), requested_schema)
    }

    fn __len__(&self) -> usize {
        self.0.rows() as usize
    }

    fn __getitem__<'py>(&self, key: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        let py = key.py();
        if let Ok(name) = key.extract::<String>() {
            if let Err(error) = self.0.column::<Value>(&name) {
                return Err(PyKeyError::new_err(message(&error)));
            }
            return Ok(PyList::new(py, self.column(py, &name)?)?.into_any());
        }
        if let Ok(index) = key.extract::<i64>() {
            let row = sequence::position(index, self.0.rows(), "row")?;
            return Ok(self.row(py, row)?.into_any());
        }
        let table = if let Ok(slice) = key.cast::<PySlice>() {
            self.0
                .slice(sequence::range(slice, self.0.rows())?)
                .raise()?
        } else if let Ok(names) = key.extract::<Vec<String>>() {
            run_interruptibly(py, &self.0.select(names), |scan| scan.collect())?
        } else {
            return Err(PyTypeError::new_err(
                "a table takes a name, a list of names, the number of a row or a slice; for a condition, use filter()",
            ));
        };
        Ok(Bound::new(py, Self(table))?.into_any())
    }

    fn __iter__<'py>(this: &Bound<'py, Self>) -> PyResult<Bound<'py, PyAny>> {
        sequence::iterate(this)
    }

    fn __contains__(&self, name: &str) -> bool {
        self.0.schema().position(name).is_some()
    }

    pub fn __repr__(&self, py: Python<'_>) -> PyResult<String> {
        Ok(self.0.to_string() + &self.footer(py)?)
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
        for line in self.footer(py)?.lines() {
            html += &format!("<p><small>{}</small></p>", escape_html(py, line)?);
        }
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
