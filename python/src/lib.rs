//! The Python binding: a thin layer over the public API of `tamis`.
//!
//! - `scan`, `condition`, `contract`, `literal`, `table`, `results`, `groups`, `frame`, `part`: the classes.
//! - `arguments`: names, and words that stand for a choice. `values`: cells as Python objects.
//! - `arrow`: the Arrow stream that scans and tables offer.
//! - `errors`: exceptions. `words`: the keywords that stand in their hints.
//! - `signals`: running without the GIL, while Ctrl-C still works.
//!
//! **The doc comment of a class, a method or a function is its Python docstring**, and its
//! signature is repeated in `tamis/_tamis.pyi`.

mod aggregate;
mod arguments;
mod arrow;
mod condition;
mod contract;
mod errors;
mod frame;
mod groups;
mod literal;
mod part;
mod results;
mod scan;
mod signals;
mod table;
mod values;
mod words;

#[pyo3::pymodule]
mod _tamis {
    #[pymodule_export]
    use crate::{
        arguments::format_extension,
        condition::{Col, Condition, Expr, col, if_else, in_table},
        contract::{Check, Contract},
        frame::{FittedStep, Frame},
        groups::{Alignment, Groups},
        literal::{Literal, parse_literal, quantity},
        part::Part,
        results::{ColumnSummary, Field, Receipt, Summary},
        scan::{Scan, open_scan},
        table::Table,
    };
}
