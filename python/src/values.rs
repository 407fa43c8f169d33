//! Between Python's values and ours. Nothing is rounded in either direction.

use pyo3::{
    IntoPyObjectExt,
    exceptions::{PyTypeError, PyValueError},
    prelude::*,
    types::{PyBool, PyBytes, PyFloat, PyString, PyTuple},
};
use tamis::{Format, Literal, Value};

use crate::errors::Raise;

pub fn to_literal(value: &Bound<'_, PyAny>) -> PyResult<Literal> {
    let class = |module: &str, name: &str| value.py().import(module)?.getattr(name);
    let is = |module: &str, name: &str| value.is_instance(&class(module, name)?);
    let text: String = if let Ok(literal) = value.cast::<crate::condition::Literal>() {
        return Ok(literal.get().0.clone());
    } else if value.is_none() {
        return Ok(Value::Missing.into());
    } else if value.is_instance_of::<PyBool>() {
        return Ok(value.extract::<bool>()?.into());
    } else if value.is_instance_of::<PyFloat>() {
        return Ok(value.extract::<f64>()?.into());
    } else if value.is_instance_of::<PyString>() {
        return Ok(value.extract::<String>()?.into());
    } else if let Ok(bytes) = value.cast::<PyBytes>() {
        return Ok(bytes.as_bytes().into());
    } else if value.hasattr("__index__")? {
        // `str` refuses very long integers, and `Decimal` does not.
        class("decimal", "Decimal")?
            .call1((value.call_method0("__index__")?,))?
            .to_string()
    } else if is("decimal", "Decimal")? {
        value.to_string().to_lowercase().replace("infinity", "inf")
    } else if is("uuid", "UUID")? {
        format!("UUID '{value}'")
    } else if is("datetime", "datetime")? && !value.call_method0("utcoffset")?.is_none() {
        value
            .call_method1(
                "astimezone",
                (class("datetime", "timezone")?.getattr("utc")?,),
            )?
            .call_method0("isoformat")?
            .extract()?
    } else if is("datetime", "date")? || is("datetime", "time")? {
        value.call_method0("isoformat")?.extract()?
    } else {
        return Err(PyTypeError::new_err(format!(
            "a {} cannot be a literal",
            value.get_type().name()?
        )));
    };
    text.parse().raise()
}

pub fn to_python<'py>(py: Python<'py>, value: Value) -> PyResult<Bound<'py, PyAny>> {
    let class = |module: &str, name: &str| py.import(module)?.getattr(name);
    let moment = |name: &str, nanos: i128| match nanos % 1000 {
        0 => class("datetime", name)?
            .call_method1("fromisoformat", (value.to_string().replace('Z', "+00:00"),)),
        _ => Err(PyValueError::new_err(format!(
            "{value} is finer than Python's microseconds; read it through Arrow"
        ))),
    };
    match &value {
        Value::Missing => Ok(py.None().into_bound(py)),
        Value::Bool(bit) => bit.into_bound_py_any(py),
        Value::Int(int) => int.into_bound_py_any(py),
        Value::Float(float) => float.into_bound_py_any(py),
        Value::Binary(bytes) => PyBytes::new(py, bytes).into_bound_py_any(py),
        Value::Interval(months, days, millis) => (months, days, millis).into_bound_py_any(py),
        Value::Decimal(..) => class("decimal", "Decimal")?.call1((value.to_string(),)),
        Value::Uuid(_) => class("uuid", "UUID")?.call1((value.to_string(),)),
        Value::Date(_) => moment("date", 0),
        Value::Time(nanos) => moment("time", (*nanos).into()),
        Value::DateTime(nanos) | Value::LocalDateTime(nanos) => moment("datetime", *nanos),
        _ => value.to_string().into_bound_py_any(py),
    }
}

pub fn to_key<'py>(py: Python<'py>, key: &[Value]) -> PyResult<Bound<'py, PyTuple>> {
    PyTuple::new(
        py,
        key.iter()
            .map(|value| to_python(py, value.clone()))
            .collect::<PyResult<Vec<_>>>()?,
    )
}

/// One name, or a list of them.
#[derive(FromPyObject)]
pub enum Names {
    One(String),
    Many(Vec<String>),
}

impl Names {
    pub fn list(self) -> Vec<String> {
        match self {
            Self::One(name) => vec![name],
            Self::Many(names) => names,
        }
    }

    pub fn joined(lists: Vec<Self>) -> Vec<String> {
        lists.into_iter().flat_map(Self::list).collect()
    }
}

/// What a word stands for, among some choices.
pub fn choice<T: Copy>(word: &str, choices: &[(&str, T)]) -> PyResult<T> {
    let words = || {
        choices
            .iter()
            .map(|choice| choice.0)
            .collect::<Vec<_>>()
            .join(", ")
    };
    choices
        .iter()
        .find(|choice| choice.0 == word)
        .map(|choice| choice.1)
        .ok_or_else(|| PyValueError::new_err(format!("{word:?} is not one of {}", words())))
}

pub fn word<T: PartialEq>(value: T, choices: &[(&'static str, T)]) -> &'static str {
    choices
        .iter()
        .find(|choice| choice.1 == value)
        .map_or("other", |choice| choice.0)
}

pub fn format(name: Option<&str>, path: &std::path::Path) -> PyResult<Format> {
    let formats = [
        ("csv", Format::Csv),
        ("spreadsheet-csv", Format::SpreadsheetCsv),
        ("jsonl", Format::Jsonl),
        ("parquet", Format::Parquet),
        ("table", Format::Table),
    ];
    name.map_or(Ok(Format::of_path(path)), |name| choice(name, &formats))
}

/// A matrix as a NumPy array that owns its memory.
pub fn to_numpy(py: Python<'_>, matrix: tamis::ndarray::Array2<f64>) -> PyResult<Bound<'_, PyAny>> {
    let bytes = pyo3::types::PyByteArray::new_with(py, 8 * matrix.len(), |bytes| {
        bytes
            .chunks_exact_mut(8)
            .zip(&matrix)
            .for_each(|(bytes, cell)| bytes.copy_from_slice(&cell.to_ne_bytes()));
        Ok(())
    })?;
    py.import("numpy")?
        .call_method1("frombuffer", (bytes, "float64"))?
        .call_method1("reshape", (matrix.dim(),))
}
