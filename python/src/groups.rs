//! The classes `Groups` and `Alignment`.

use std::path::PathBuf;

use pyo3::{exceptions::PyValueError, prelude::*, types::PyTuple};
use tamis_core::error::excerpt;
use tamis_executor::plan::{Grouping, Stage, tally};

use crate::{
    arguments::output_format, errors::Raise, scan::Scan, schema::names_of, sequence,
    signals::run_interruptibly, table::Table, values::to_tuple,
};

/// The most groups that a repr lists.
const SHOWN_GROUPS: usize = 10;

/// The most characters that it shows of each key.
const MAX_KEY_CHARS: usize = 100;

/// The stage that the arguments of `Scan.grouped` stand for.
pub fn to_stage(how: &str, key: Vec<String>, size: Option<u64>, summary: bool) -> PyResult<Stage> {
    let refusal = match (how, size) {
        ("tally", None) if !summary => return Ok(Stage::Aggregate(tally(&key))),
        ("unique", None) if !summary => return Ok(Stage::Distinct(key)),
        ("group", None) => return Ok(Grouping::Key(key).into_stage(summary)),
        ("runs", None) => return Ok(Grouping::Runs(key).into_stage(summary)),
        ("windows", Some(size)) if key.is_empty() => {
            return Ok(Grouping::Windows(size).into_stage(summary));
        }
        ("tally" | "unique", _) => format!("{how} takes neither size nor summary"),
        ("group" | "runs", _) => format!("{how} takes no size"),
        ("windows", _) => "windows takes a size, and no key".into(),
        _ => format!("{how:?} is not one of tally, unique, group, runs, windows"),
    };
    Err(PyValueError::new_err(refusal))
}

/// Groups, runs or windows: a sequence of `(key, items)`, where the key is a tuple and the items
/// are a table.
#[pyclass(frozen, sequence, module = "tamis")]
pub struct Groups(pub tamis::Groups);

#[pymethods]
impl Groups {
    /// A scan of the rows of every group, each with the number of its group, from 1.
    fn flat(&self) -> PyResult<Scan> {
        self.0.flat().map(Scan::of).raise()
    }

    /// A scan of one row for each group, with the mean, minimum, maximum and missing count of each
    /// column of numbers.
    fn summaries(&self) -> PyResult<Scan> {
        self.0.summaries().map(Scan::of).raise()
    }

    /// Writes one file for each group into a new folder, which appears whole or not at all. The
    /// `format` is one of those of `Scan.write`.
    #[pyo3(signature = (folder, format="csv"))]
    fn split(&self, py: Python<'_>, folder: PathBuf, format: &str) -> PyResult<()> {
        let format = output_format(Some(format), &folder)?;
        run_interruptibly(py, &self.0.table().scan(), |scan| {
            self.0.watched_as(&scan)?.split(folder, format)
        })
    }

    fn __len__(&self) -> usize {
        self.0.count() as usize
    }

    fn __getitem__<'py>(
        &self,
        py: Python<'py>,
        number: i64,
    ) -> PyResult<(Bound<'py, PyTuple>, Table)> {
        let position = sequence::position(number, self.0.count(), "group")?;
        let group = self.0.get(position).raise()?;
        Ok((to_tuple(py, group.key())?, Table(group.items().clone())))
    }

    fn __iter__<'py>(this: &Bound<'py, Self>) -> PyResult<Bound<'py, PyAny>> {
        sequence::iterate(this)
    }

    fn __repr__(&self) -> PyResult<String> {
        let mut text = format!("<Groups: {}", self.0.count());
        for group in self.0.iter().take(SHOWN_GROUPS) {
            let group = group.raise()?;
            let key: Vec<String> = group.key().iter().map(ToString::to_string).collect();
            let key = excerpt(key.join(", ").as_bytes(), MAX_KEY_CHARS);
            text += &format!("\n  ({key}) rows: {}", group.items().rows());
        }
        if self.0.count() > SHOWN_GROUPS as u64 {
            text += "\n  …";
        }
        Ok(text + ">")
    }
}

/// Two sources side by side, by key.
#[pyclass(frozen, module = "tamis")]
pub struct Alignment(pub tamis::Alignment);

#[pymethods]
impl Alignment {
    /// A scan of the key, `status`, and each other column as `before.NAME` and `after.NAME`.
    fn flat(&self) -> PyResult<Scan> {
        self.0.flat().map(Scan::of).raise()
    }

    /// `flat` without the entries that are the same.
    fn changes(&self) -> PyResult<Scan> {
        self.0.changes().map(Scan::of).raise()
    }

    fn __len__(&self) -> usize {
        self.0.count() as usize
    }

    fn __repr__(&self) -> PyResult<String> {
        let schema = self.0.flat().and_then(|scan| scan.schema()).raise()?;
        let columns = names_of(&schema).join(", ");
        Ok(format!("<Alignment of {} keys: {columns}>", self.0.count()))
    }
}
