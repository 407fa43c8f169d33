//! The Python binding: a thin layer over the public API of `tamis`.
//!
//! - `errors`: exceptions, and running without the GIL. `values`: between Python's values and ours.
//! - `condition`, `scan`, `table`, `results`, `groups`, `frame`, `part`: one file for each family
//!   of classes.

mod condition;
mod errors;
mod frame;
mod groups;
mod part;
mod results;
mod scan;
mod table;
mod values;

#[pyo3::pymodule]
mod _tamis {
    #[pymodule_export]
    use crate::{
        condition::{Col, Condition, Literal, col, literal, quantity},
        frame::{FittedStep, Frame},
        groups::{Alignment, Groups},
        part::Part,
        results::{ColumnSummary, Field, Receipt, Summary},
        scan::{Scan, open},
        table::Table,
    };
}
