//! Python's conventions for a sequence: negative indexes, slices and iteration.

use std::ops::Range;

use pyo3::{
    exceptions::{PyIndexError, PyValueError},
    prelude::*,
    types::PySlice,
};

/// The position that an index stands for among `count` items. A negative one counts from the end.
pub fn position(index: i64, count: u64, item: &str) -> PyResult<u64> {
    let position = if index < 0 {
        count.checked_add_signed(index)
    } else {
        Some(index.unsigned_abs())
    };
    position
        .filter(|&position| position < count)
        .ok_or_else(|| PyIndexError::new_err(format!("there is no {item} {index} among {count}")))
}

/// The positions that a slice stands for among `count` items. It must not have a step.
pub fn range(slice: &Bound<'_, PySlice>, count: u64) -> PyResult<Range<u64>> {
    let indices = slice.indices(count.try_into()?)?;
    if indices.step != 1 {
        return Err(PyValueError::new_err(
            "a slice of a table has no step; slice one of its columns, or list(table)",
        ));
    }
    let start = indices.start.unsigned_abs() as u64;
    Ok(start..start + indices.slicelength as u64)
}

/// An iterator that takes each item of a sequence by its index, when it is asked for.
pub fn iterate<'py>(sequence: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
    let builtins = sequence.py().import("builtins")?;
    let indexes = builtins.call_method1("range", (sequence.len()?,))?;
    builtins.call_method1("map", (sequence.getattr("__getitem__")?, indexes))
}
