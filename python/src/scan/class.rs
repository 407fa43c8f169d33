//! The struct of the class `Scan`. Its methods are in `methods`.

use pyo3::prelude::*;

/// A plan: a source, some steps and some limits. It is immutable, and opens nothing until it is
/// run.
#[pyclass(frozen, module = "tamis")]
pub struct Scan(pub tamis::Scan);
