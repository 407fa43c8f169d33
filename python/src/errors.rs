//! Turns the errors of `tamis` into the exceptions that `tamis/_errors.py` defines.

use std::{error::Error as _, io};

use pyo3::prelude::*;
use tamis::{Error, ErrorKind};
use tamis_core::error::{excerpt, hint_of};

use crate::words;

/// The most characters of a hint that are shown. It is the limit on an error's own text.
const MAX_HINT_CHARS: usize = 4000;

/// The exception for an error. If it cannot be made, the result says why not.
pub fn exception(error: Error) -> PyErr {
    Python::attach(|py| {
        // A file object has raised it.
        let inner = io_error(&error).and_then(io::Error::get_ref);
        if let Some(own) = inner.and_then(|inner| inner.downcast_ref::<PyErr>()) {
            return own.clone_ref(py);
        }
        match new_exception(py, &error) {
            Ok(exception) => PyErr::from_value(exception),
            Err(failure) => failure,
        }
    })
}

fn io_error(error: &Error) -> Option<&io::Error> {
    error.source()?.downcast_ref()
}

fn new_exception<'py>(py: Python<'py>, error: &Error) -> PyResult<Bound<'py, PyAny>> {
    let class_name = match (error.kind(), io_error(error).map(io::Error::kind)) {
        (ErrorKind::Data(_), _) => "DataError",
        (ErrorKind::Limit(_), _) => "LimitError",
        (ErrorKind::Io, Some(io::ErrorKind::NotFound)) => "NoFileError",
        (ErrorKind::Io, _) => "FileError",
        (ErrorKind::NoValue, _) => "NoValueError",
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
    exception.setattr("expected", error.expected())?;
    exception.setattr("found", error.found())?;
    exception.setattr("record_text", error.record_text())?;
    exception.setattr("hint", hint(error))?;
    Ok(exception)
}

/// What to do about an error, in Python's words.
fn hint(error: &Error) -> Option<String> {
    // A hint may quote a file, so its control characters are escaped.
    let worded = words::worded(hint_of(error)?);
    Some(excerpt(worded.as_bytes(), MAX_HINT_CHARS))
}

/// The text of an error, and then its hint.
pub fn message(error: &Error) -> String {
    match hint(error) {
        Some(hint) => format!("{error} ({hint})"),
        None => error.to_string(),
    }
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
