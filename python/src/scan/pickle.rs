//! Pickles a scan as its recipe.
//!
//! A recipe leaves out rows in memory, streams and the secrets of URLs. **A scan that its recipe
//! does not restore exactly is refused**, so a pickle neither holds a secret nor loses a setting.

use pyo3::{exceptions::PyTypeError, prelude::*};

use super::class::Scan;
use crate::errors::Raise;

/// What `__reduce__` returns: a function, and the arguments with which it gives the scan again.
pub type Reduced<'py> = (Bound<'py, PyAny>, (String, bool));

/// Reduces a scan of files.
pub fn reduce<'py>(py: Python<'py>, scan: &tamis::Scan) -> PyResult<Reduced<'py>> {
    let recipe = scan.to_json().raise()?;
    let trusts_rejects = !scan.has_untrusted_rejects();
    if restore_scan(&recipe, trusts_rejects)?.0 != *scan {
        return Err(PyTypeError::new_err(
            "only a scan of paths can be pickled, and not one of a table, a stream, a file object, or a URL with a password or a query; make the scan in the other process",
        ));
    }
    let restore = py.import("tamis._tamis")?.getattr("_restore_scan")?;
    Ok((restore, (recipe, trusts_rejects)))
}

/// The scan of a pickle.
#[pyfunction(name = "_restore_scan")]
pub fn restore_scan(recipe: &str, trusts_rejects: bool) -> PyResult<Scan> {
    let scan = tamis::Scan::from_json(recipe).raise()?;
    Ok(Scan::of(match scan.rejects_path() {
        Some(path) if trusts_rejects => scan.clone().rejects(path),
        _ => scan,
    }))
}
