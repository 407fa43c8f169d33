//! The keywords of `Scan.with_options`. Hints name some of them, in `crate::words`.

use std::{path::PathBuf, time::Duration};

use pyo3::{
    exceptions::{PyTypeError, PyValueError},
    prelude::*,
};
use tamis::{FloatOrder, MaxRejects, Scan};

use crate::arguments::Choices;

const FLOAT_ORDERS: Choices<FloatOrder> = Choices(&[
    ("numeric", FloatOrder::Numeric),
    ("total", FloatOrder::Total),
]);

/// Sets the limit or the option that a keyword names.
pub fn set_option(scan: Scan, keyword: &str, value: &Bound<'_, PyAny>) -> PyResult<Scan> {
    Ok(match keyword {
        "memory_bytes" => scan.memory_bytes(value.extract()?),
        "disk_bytes" => scan.disk_bytes(value.extract()?),
        "spill_dir" => scan.spill_dir(value.extract::<PathBuf>()?),
        "threads" => scan.threads(value.extract()?),
        "batch_rows" => scan.batch_rows(value.extract()?),
        "max_rows" => scan.max_rows(value.extract()?),
        "max_scanned_rows" => scan.max_scanned_rows(value.extract()?),
        "max_scanned_bytes" => scan.max_scanned_bytes(value.extract()?),
        "timeout" => scan.timeout(to_duration(value.extract()?)?),
        "float_order" => scan.float_order(FLOAT_ORDERS.parse(&value.extract::<String>()?)?),
        "skipping" => scan.skipping(value.extract()?),
        "rejects" => scan.rejects(value.extract::<PathBuf>()?),
        "max_rejects" => scan.max_rejects(to_max_rejects(value)?),
        "digests" => scan.digests(value.extract()?),
        _ => {
            return Err(PyTypeError::new_err(format!(
                "{keyword:?} is not an option"
            )));
        }
    })
}

fn to_max_rejects(value: &Bound<'_, PyAny>) -> PyResult<MaxRejects> {
    let Ok(text) = value.extract::<String>() else {
        return value.extract().map(MaxRejects::Records);
    };
    match text.strip_suffix('%').map(str::parse) {
        Some(Ok(percent @ 0.0..=100.0)) => Ok(MaxRejects::Percent(percent)),
        _ => Err(PyValueError::new_err(
            "expected a number of records, or a share such as '5%'",
        )),
    }
}

fn to_duration(seconds: f64) -> PyResult<Duration> {
    Duration::try_from_secs_f64(seconds).map_err(|error| PyValueError::new_err(error.to_string()))
}
