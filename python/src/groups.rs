//! The classes `Groups` and `Alignment`.

use std::path::PathBuf;

use pyo3::{exceptions::PyIndexError, prelude::*, types::PyTuple};

use crate::{arguments::output_format, errors::Raise, scan::Scan, table::Table, values::to_tuple};

/// Groups, runs or windows: a sequence of `(key, items)`, where the key is a tuple and the items
/// are a table.
#[pyclass(frozen, sequence, module = "tamis")]
pub struct Groups(pub tamis::Groups);

#[pymethods]
impl Groups {
    /// A scan of the rows of every group, each with the number of its group, from 1.
    fn flat(&self) -> PyResult<Scan> {
        self.0.flat().map(Scan).raise()
    }

    /// A scan of one row for each group, with the mean, minimum, maximum and missing count of each
    /// column of numbers.
    fn summaries(&self) -> PyResult<Scan> {
        self.0.summaries().map(Scan).raise()
    }

    /// Writes one file for each group into a new folder, which appears whole or not at all.
    #[pyo3(signature = (folder, format="csv"))]
    fn split(&self, py: Python<'_>, folder: PathBuf, format: &str) -> PyResult<()> {
        let format = output_format(Some(format), &folder)?;
        py.detach(|| self.0.split(folder, format)).raise()
    }

    fn __len__(&self) -> usize {
        self.0.count() as usize
    }

    fn __getitem__<'py>(
        &self,
        py: Python<'py>,
        number: i64,
    ) -> PyResult<(Bound<'py, PyTuple>, Table)> {
        let count = self.0.count();
        // A negative index counts from the end.
        let position = if number < 0 {
            count.checked_add_signed(number)
        } else {
            Some(number.unsigned_abs())
        };
        let Some(position) = position.filter(|&position| position < count) else {
            return Err(PyIndexError::new_err("there is no such group"));
        };
        let group = self.0.get(position).raise()?;
        Ok((to_tuple(py, group.key())?, Table(group.items().clone())))
    }
}

/// Two sources side by side, by key.
#[pyclass(frozen, module = "tamis")]
pub struct Alignment(pub tamis::Alignment);

#[pymethods]
impl Alignment {
    /// A scan of the key, `status`, and each other column as `before.NAME` and `after.NAME`.
    fn flat(&self) -> PyResult<Scan> {
        self.0.flat().map(Scan).raise()
    }

    /// `flat` without the entries that are the same.
    fn changes(&self) -> PyResult<Scan> {
        self.0.changes().map(Scan).raise()
    }

    fn __len__(&self) -> usize {
        self.0.count() as usize
    }
}
