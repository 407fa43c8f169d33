//! What a user should know about a run that has succeeded. `tamis/_notes.py` shows it.

use pyo3::prelude::*;
use tamis::Receipt;
use tamis_executor::{persist, plan::Guesses};

use crate::{errors::Raise, words};

/// The Python module that shows notes, warnings and progress.
pub fn module(py: Python<'_>) -> PyResult<Bound<'_, PyModule>> {
    py.import("tamis._notes")
}

/// Shows a note, unless the package is quiet.
pub fn note(py: Python<'_>, text: String) -> PyResult<()> {
    module(py)?.call_method1("note", (text,))?;
    Ok(())
}

/// Issues a `DataWarning`. It fails if the user has turned warnings into errors.
pub fn warn(py: Python<'_>, text: String) -> PyResult<()> {
    module(py)?.call_method1("warn", (text,))?;
    Ok(())
}

/// Reports the records that a run left out.
pub fn report(py: Python<'_>, receipt: &Receipt) -> PyResult<()> {
    for hint in receipt.skipped_notes() {
        note(py, words::worded(&hint))?;
    }
    let rejected = receipt.rejected_records();
    if rejected > 0
        && let Some(path) = receipt.scan().rejects_path()
    {
        let text = format!("faulty records set aside in {}: {rejected}", path.display());
        note(py, text)?;
    }
    Ok(())
}

/// Some settings as a dict of the keywords of `scan`.
pub fn keywords<'py>(py: Python<'py>, guesses: &Guesses) -> PyResult<Bound<'py, PyAny>> {
    module(py)?.call_method1("keywords", (persist::pretty(guesses).raise()?,))
}

/// A line for a repr that says what a run guessed. It is empty if nothing was.
pub fn guesses_line(py: Python<'_>, receipt: &Receipt) -> PyResult<String> {
    if receipt.guessed().is_empty() {
        return Ok(String::new());
    }
    let text = module(py)?.call_method1("describe_guesses", (keywords(py, receipt.guessed())?,))?;
    Ok(format!("{text}\n"))
}
