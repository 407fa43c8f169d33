//! The Python binding: a thin layer over the public API of `tamis`.
//!
//! - `scan`, `condition`, `contract`, `literal`, `schema`, `table`, `results`, `groups`, `frame`,
//!   `part`: the classes.
//! - `arguments`, `aggregate`, `sequence`: arguments that many methods take.
//! - `values`: cells as Python objects. `files`: file objects as readers and writers.
//! - `arrow`: the Arrow stream that scans and tables offer.
//! - `exit`: keeps threads that read such sources out of Python while it exits.
//! - `command`: the command line.
//! - `errors`: exceptions. `words`: the keywords that stand in their hints.
//! - `signals`: running without the GIL, while Ctrl-C still works. `notes`: what is said afterwards.
//!
//! **The doc comment of a class, a method or a function is its Python docstring**, and its
//! signature is repeated in `tamis/_tamis.pyi`. `make_reference.py` copies the docstrings from here
//! to the stubs, and from there to the manual.

mod aggregate;
mod arguments;
mod arrow;
mod command;
mod condition;
mod contract;
mod errors;
mod exit;
mod files;
mod frame;
mod groups;
mod literal;
mod notes;
mod part;
mod results;
mod scan;
mod schema;
mod sequence;
mod signals;
mod table;
mod values;
mod words;

/// Results are large and are freed by other threads. This allocator keeps their pages for the next.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[pyo3::pymodule]
mod _tamis {
    #[pymodule_export]
    use crate::{
        arguments::format_extension,
        command::run_command,
        condition::{Col, Condition, Expr, col, if_else, in_table, row_number},
        contract::{Check, Contract},
        exit::close_sources,
        frame::{FittedStep, Frame},
        groups::{Alignment, Groups},
        literal::{Literal, parse_literal, quantity},
        part::Part,
        results::{ColumnSummary, Receipt, Summary},
        scan::{Scan, open_scan, restore_scan},
        schema::Field,
        table::Table,
    };
}
