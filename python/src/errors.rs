//! Exceptions, and running without the GIL.

use std::sync::{Arc, Mutex, PoisonError};

use pyo3::prelude::*;
use tamis::{CancelToken, ErrorKind, Scan};

pub fn exception(error: tamis::Error) -> PyErr {
    let class = match error.kind() {
        ErrorKind::Data(_) => "DataError",
        ErrorKind::Limit(_) => "LimitError",
        ErrorKind::Io => "FileError",
        ErrorKind::NoValue => "NoValueError",
        _ => "UsageError",
    };
    Python::attach(|py| {
        let raised = py
            .import("tamis._errors")?
            .getattr(class)?
            .call1((format!("{error:#}"),))?;
        raised.setattr("code", error.code())?;
        raised.setattr("path", error.path())?;
        raised.setattr("record", error.record())?;
        raised.setattr("line", error.line())?;
        raised.setattr("column", error.column())?;
        raised.setattr("column_name", error.column_name())?;
        Ok(PyErr::from_value(raised))
    })
    .unwrap_or_else(|other: PyErr| other)
}

/// `?` for the results of `tamis`.
pub trait Raise<T> {
    fn raise(self) -> PyResult<T>;
}

impl<T, E: Into<tamis::Error>> Raise<T> for Result<T, E> {
    fn raise(self) -> PyResult<T> {
        self.map_err(|error| exception(error.into()))
    }
}

/// Runs a job without the GIL. The scans that `watched` returns are stopped by a signal such as
/// Ctrl-C.
pub fn interruptible<T: Send>(
    py: Python<'_>,
    job: impl FnOnce(&dyn Fn(&Scan) -> Scan) -> tamis::Result<T> + Send,
) -> PyResult<T> {
    let (token, signal) = (CancelToken::new(), Arc::new(Mutex::new(None)));
    let result = py.detach(|| {
        job(&|scan| {
            let (own, signal) = (token.clone(), signal.clone());
            scan.clone().cancel_token(&token).on_progress(move |_| {
                if let Err(raised) = Python::attach(|py| py.check_signals()) {
                    *signal.lock().unwrap_or_else(PoisonError::into_inner) = Some(raised);
                    own.cancel();
                }
            })
        })
    });
    signal
        .lock()
        .unwrap_or_else(PoisonError::into_inner)
        .take()
        .map_or_else(|| result.raise(), Err)
}

pub fn run<T: Send>(
    py: Python<'_>,
    scan: &Scan,
    job: impl FnOnce(Scan) -> tamis::Result<T> + Send,
) -> PyResult<T> {
    interruptible(py, |watched| job(watched(scan)))
}
