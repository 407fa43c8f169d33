//! Turns Python objects into the constants of a condition. **Nothing is rounded**, so a type that
//! Rust has no match for goes through its text.

use pyo3::{
    exceptions::PyTypeError,
    prelude::*,
    types::{PyBool, PyBytes, PyFloat, PyString},
};
use tamis::Value;

use crate::{errors::Raise, values::import_class};

/// A constant that Python has no type for, from `quantity` or `literal`.
#[pyclass(frozen, module = "tamis")]
pub struct Literal(tamis::Literal);

#[pymethods]
impl Literal {
    fn __repr__(&self) -> String {
        self.0.to_string()
    }
}

/// A number in a unit, such as `quantity(21, "degC")`.
#[pyfunction]
pub fn quantity(number: &Bound<'_, PyAny>, unit: &str) -> PyResult<Literal> {
    let number = to_literal(number)?;
    let unit = unit.parse().raise()?;
    number.with_unit(unit).map(Literal).raise()
}

/// A constant as it is written in a condition, such as `literal("INTERVAL(1, 0, 0)")`.
#[pyfunction(name = "literal")]
pub fn parse_literal(text: &str) -> PyResult<Literal> {
    text.parse().map(Literal).raise()
}

/// The constant that a Python object stands for.
pub fn to_literal(value: &Bound<'_, PyAny>) -> PyResult<tamis::Literal> {
    if let Ok(literal) = value.cast::<Literal>() {
        Ok(literal.get().0.clone())
    } else if value.is_none() {
        Ok(Value::Missing.into())
    } else if value.is_instance_of::<PyBool>() {
        Ok(value.extract::<bool>()?.into())
    } else if value.is_instance_of::<PyFloat>() {
        Ok(value.extract::<f64>()?.into())
    } else if value.is_instance_of::<PyString>() {
        Ok(value.extract::<String>()?.into())
    } else if let Ok(bytes) = value.cast::<PyBytes>() {
        Ok(bytes.as_bytes().into())
    } else {
        literal_text(value)?.parse().raise()
    }
}

/// An integer, a decimal, a UUID, a time or a duration, as it is written in a condition.
fn literal_text(value: &Bound<'_, PyAny>) -> PyResult<String> {
    let py = value.py();
    if value.hasattr("__index__")? {
        // `str` refuses very long integers, and `Decimal` does not.
        let integer = value.call_method0("__index__")?;
        let decimal = import_class(py, "decimal", "Decimal")?.call1((integer,))?;
        return Ok(decimal.to_string());
    }
    if is_instance(value, "decimal", "Decimal")? {
        return Ok(value.to_string().to_lowercase().replace("infinity", "inf"));
    }
    if is_instance(value, "uuid", "UUID")? {
        return Ok(format!("UUID '{value}'"));
    }
    if is_instance(value, "datetime", "datetime")? && !value.call_method0("utcoffset")?.is_none() {
        let utc = import_class(py, "datetime", "timezone")?.getattr("utc")?;
        let instant = value.call_method1("astimezone", (utc,))?;
        return instant.call_method0("isoformat")?.extract();
    }
    if is_instance(value, "datetime", "timedelta")? {
        let microsecond = import_class(py, "datetime", "timedelta")?.call1((0, 0, 1))?;
        return Ok(format!("{}@us", value.floor_div(microsecond)?));
    }
    // A `datetime` without a zone is a `date` too.
    if is_instance(value, "datetime", "date")? || is_instance(value, "datetime", "time")? {
        return value.call_method0("isoformat")?.extract();
    }
    let message = format!("a {} cannot be a literal", value.get_type().name()?);
    Err(PyTypeError::new_err(message))
}

fn is_instance(value: &Bound<'_, PyAny>, module: &str, class_name: &str) -> PyResult<bool> {
    value.is_instance(&import_class(value.py(), module, class_name)?)
}
