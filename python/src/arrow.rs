//! The Arrow PyCapsule interface, through which other libraries read a scan or a table.

use arrow_array::ffi_stream::FFI_ArrowArrayStream;
use pyo3::{prelude::*, types::PyCapsule};

use crate::errors::Raise;

/// The kept rows of a scan, as `__arrow_c_stream__` must return them.
pub fn arrow_stream<'py>(py: Python<'py>, scan: &tamis::Scan) -> PyResult<Bound<'py, PyCapsule>> {
    let reader = py.detach(|| scan.to_arrow()).raise()?;
    let stream = FFI_ArrowArrayStream::new(Box::new(reader));
    PyCapsule::new_with_value(py, stream, c"arrow_array_stream")
}
