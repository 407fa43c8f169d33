//! The command line, for the script that the package installs.

use std::ffi::OsString;

use pyo3::prelude::*;

/// Runs a command, and gives its exit status. It may also end the process.
#[pyfunction(name = "_run_command")]
pub fn run_command(py: Python<'_>, arguments: Vec<OsString>) -> u8 {
    py.detach(|| tamis::cli::run(arguments))
}
