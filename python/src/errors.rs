//! Turns the errors of `tamis` into the exceptions that `tamis/_errors.py` defines.

use pyo3::prelude::*;
use tamis::{Error, ErrorKind};
use tamis_core::error::{excerpt, hint_of};

use crate::words;

/// The most characters of a hint that are shown. It is the limit on an error's own text.
const MAX_HINT_CHARS: usize = 4000;

/// The exception for an error. If it cannot be made, the result says why not.
pub fn exception(error: Error) -> PyErr {
    Python::attach(|py| match new_exception(py, &error) {
        Ok(exception) => PyErr::from_value(exception),
        Err(failure) => failure,
    })
}

fn new_exception<'py>(py: Python<'py>, error: &Error) -> PyResult<Bound<'py, PyAny>> {
    let class_name = match error.kind() {
        ErrorKind::Data(_) => "DataError",
        ErrorKind::Limit(_) => "LimitError",
        ErrorKind::Io => "FileError",
        ErrorKind::NoValue => "NoValueError",
        _ => "UsageError",
    };
    let class = py.import("tamis._errors")?.getattr(class_name)?;
    let exception = class.call1((message(error),))?;
    exception.setattr("code", error.code())?;
    exception.setattr("path", error.path())?;
    exception.setattr("record", error.record())?;
    exception.setattr("line", error.line())?;
    exception.setattr("column", error.column())?;
    exception.setattr("column_name", error.column_name())?;
    Ok(exception)
}

/// The text of an error, and then its hint in Python's words.
fn message(error: &Error) -> String {
    let Some(hint) = hint_of(error) else {
        return error.to_string();
    };
    // A hint may quote a file, so its control characters are escaped.
    let hint = excerpt(words::worded(hint).as_bytes(), MAX_HINT_CHARS);
    format!("{error} ({hint})")
}

/// Lets `?` be used on the results of `tamis`, for whose errors this crate cannot implement `From`.
pub trait Raise<T> {
    /// The same result, with an exception in place of the error.
    fn raise(self) -> PyResult<T>;
}

impl<T, E: Into<Error>> Raise<T> for Result<T, E> {
    fn raise(self) -> PyResult<T> {
        self.map_err(|error| exception(error.into()))
    }
}
