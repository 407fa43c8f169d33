//! Turns cells into Python objects. **Nothing is rounded**: a value that Python cannot hold exactly
//! is an error.

use pyo3::{
    IntoPyObjectExt,
    exceptions::PyValueError,
    prelude::*,
    types::{PyByteArray, PyBytes, PyTuple},
};
use tamis::{Value, ndarray::Array2};

/// Python's times count microseconds, and ours count nanoseconds.
const NANOS_PER_MICROSECOND: i128 = 1000;

/// The default limit on the size of a NumPy matrix: 1 GiB.
pub const DEFAULT_MATRIX_BYTES: usize = 1 << 30;

/// A class of Python's standard library.
pub fn import_class<'py>(py: Python<'py>, module: &str, name: &str) -> PyResult<Bound<'py, PyAny>> {
    py.import(module)?.getattr(name)
}

/// The Python object for a cell. A missing value is `None`.
pub fn to_python<'py>(py: Python<'py>, value: &Value) -> PyResult<Bound<'py, PyAny>> {
    match value {
        Value::Missing => Ok(py.None().into_bound(py)),
        Value::Bool(bit) => bit.into_bound_py_any(py),
        Value::Int(int) => int.into_bound_py_any(py),
        Value::Float(float) => float.into_bound_py_any(py),
        Value::Binary(bytes) => PyBytes::new(py, bytes).into_bound_py_any(py),
        Value::Interval(months, days, millis) => (months, days, millis).into_bound_py_any(py),
        Value::Decimal(..) => import_class(py, "decimal", "Decimal")?.call1((value.to_string(),)),
        Value::Uuid(_) => import_class(py, "uuid", "UUID")?.call1((value.to_string(),)),
        Value::Date(_) => from_iso_format(py, "date", value),
        Value::Time(nanos) => {
            check_microseconds(value, (*nanos).into())?;
            from_iso_format(py, "time", value)
        }
        Value::DateTime(nanos) | Value::LocalDateTime(nanos) => {
            check_microseconds(value, *nanos)?;
            from_iso_format(py, "datetime", value)
        }
        _ => value.to_string().into_bound_py_any(py),
    }
}

fn check_microseconds(value: &Value, nanos: i128) -> PyResult<()> {
    if nanos % NANOS_PER_MICROSECOND != 0 {
        return Err(PyValueError::new_err(format!(
            "{value} is finer than Python's microseconds; read it through Arrow"
        )));
    }
    Ok(())
}

/// Makes an instance of a class of `datetime` from the text of `value`.
fn from_iso_format<'py>(
    py: Python<'py>,
    class_name: &str,
    value: &Value,
) -> PyResult<Bound<'py, PyAny>> {
    // Python 3.10 does not read `Z`.
    let text = value.to_string().replace('Z', "+00:00");
    import_class(py, "datetime", class_name)?.call_method1("fromisoformat", (text,))
}

/// Some cells as a tuple.
pub fn to_tuple<'py>(py: Python<'py>, values: &[Value]) -> PyResult<Bound<'py, PyTuple>> {
    let mut objects = Vec::new();
    for value in values {
        objects.push(to_python(py, value)?);
    }
    PyTuple::new(py, objects)
}

/// A matrix as a NumPy array that owns its memory.
pub fn to_numpy(py: Python<'_>, matrix: Array2<f64>) -> PyResult<Bound<'_, PyAny>> {
    let buffer = PyByteArray::new_with(py, size_of::<f64>() * matrix.len(), |bytes| {
        for (slot, cell) in bytes.chunks_exact_mut(size_of::<f64>()).zip(&matrix) {
            slot.copy_from_slice(&cell.to_ne_bytes());
        }
        Ok(())
    })?;
    py.import("numpy")?
        .call_method1("frombuffer", (buffer, "float64"))?
        .call_method1("reshape", (matrix.dim(),))
}
