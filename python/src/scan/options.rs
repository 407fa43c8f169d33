//! The values that `Scan.with_options` takes. Hints name some of its keywords, in `crate::words`.

use std::time::Duration;

use pyo3::{exceptions::PyValueError, prelude::*};
use tamis::{FloatOrder, MaxRejects, Scan};

use crate::arguments::Choices;

/// The words for the orders of floats.
pub const FLOAT_ORDERS: Choices<FloatOrder> = Choices(&[
    ("numeric", FloatOrder::Numeric),
    ("total", FloatOrder::Total),
]);

/// Applies a builder method, if its keyword was given.
pub fn set<T>(scan: Scan, method: impl FnOnce(Scan, T) -> Scan, value: Option<T>) -> Scan {
    match value {
        Some(value) => method(scan, value),
        None => scan,
    }
}

/// A number of records, or a share such as `"5%"`.
pub fn to_max_rejects(value: &Bound<'_, PyAny>) -> PyResult<MaxRejects> {
    let Ok(text) = value.extract::<String>() else {
        return value.extract().map(MaxRejects::Records);
    };
    match text.strip_suffix('%').map(str::parse) {
        Some(Ok(percent @ 0.0..=100.0)) => Ok(MaxRejects::Percent(percent)),
        _ => Err(PyValueError::new_err(
            "max_rejects is a number of records, or a share such as '5%'",
        )),
    }
}

/// A number of seconds, or a `timedelta`.
pub fn to_timeout(value: &Bound<'_, PyAny>) -> PyResult<Duration> {
    let seconds: f64 = if value.hasattr("total_seconds")? {
        value.call_method0("total_seconds")?.extract()?
    } else {
        value.extract()?
    };
    Duration::try_from_secs_f64(seconds).map_err(|_| {
        PyValueError::new_err(format!(
            "timeout is a number of seconds from 0, not {seconds}"
        ))
    })
}
