//! Checks and filters tables: every field is checked, and exactly the matching rows are kept.
//!
//! ```
//! use tamis::{Scan, Schema, col};
//!
//! let schema = Schema::from_path("examples/visits.schema")?;
//! let adults = Scan::csv("examples/visits.csv", schema)
//!     .filter(col("age").ge(18))
//!     .select(["measurement", "age"]);
//! assert_eq!(adults.count()?, 5);
//! assert_eq!(adults.summarize()?.mean("measurement")?, 2.5);
//! # Ok::<(), tamis::Error>(())
//! ```
//!
//! | To | Start at |
//! |---|---|
//! | filter, count, summarise or convert files | [`Scan`] |
//! | say which rows are wanted | [`Condition`], [`col`] |
//! | compute with columns | [`Expr`], [`Scan::add_column`] |
//! | hold a file to rules | [`Contract`], [`Check`] |
//! | evaluate a condition on columns of your own | [`Program`], [`Batch`] |
//! | hold a result, however large | [`Table`] |
//! | read rows into structs of your own | [`Table::deserialize`], [`Batch::deserialize`] |
//! | group, find runs, or compare two exports | [`Groups`], [`Alignment`] |
//! | prepare rows for a model | [`Frame`] |
//! | say what a run read and kept | [`Receipt`] |
//! | share a scan among processes | [`Part`] |
//!
//! The features `parquet`, `arrow` and `cli` are on by default.
#![warn(missing_docs, clippy::missing_errors_doc)]

// The command line imports what it uses as any other program would.
#[cfg(feature = "cli")]
extern crate self as tamis;

mod aggregate;
mod alignment;
#[cfg(feature = "arrow")]
mod arrow;
mod batch;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
mod column;
mod condition;
mod contract;
mod describe;
mod deserialize;
mod dialect;
mod error;
mod expr;
mod frame;
mod from_value;
mod groups;
mod input;
mod join;
mod literal;
mod matrix;
mod names;
mod order;
mod part;
mod program;
mod receipt;
mod recipe;
mod reports;
mod runs;
mod scan;
mod schema;
mod summary;
mod table;
mod text_table;
mod visitor;
mod watched;

pub use aggregate::{Aggregate, Aggregation};
pub use alignment::{Alignment, Entry};
pub use batch::Batch;
pub use column::Column;
pub use condition::Condition;
pub use contract::Contract;
pub use dialect::Dialect;
pub use expr::{Col, Expr, Operand, col, lit, row_number};
pub use frame::{FittedStep, Frame};
pub use from_value::FromValue;
pub use groups::{Group, Groups};
pub use input::Input;
pub use join::Join;
pub use literal::Literal;
pub use order::SortKey;
pub use part::{Merged, Outcome, Part, Probe};
pub use program::{Evaluator, Mask, Program};
pub use receipt::{Evidence, Receipt, SkipReason, SkippedLines, SourceFile};
pub use reports::{Analysis, Check, Sniffed};
pub use scan::{CancelToken, Scan};
pub use schema::Schema;
pub use summary::{ColumnSummary, Summary};
pub use table::Table;
pub use tamis_core::{
    error::{Error, ErrorKind, Fault, Limit, Result},
    schema::Field,
    types::{DataType, FloatOrder, Resolution},
    value::Value,
};
pub use tamis_executor::{
    formats::{Format, WriteOptions},
    jobs::{
        align::{Duplicates, Status},
        frame::{Experiment, Population, Preprocessing, Role},
    },
    ops::analyze::{TermCounts, TestCounts},
    plan::{MaxRejects, Progress},
    runtime::{counts::RuleCounts, receipt::Stop},
};
pub use tamis_units::{Unit, UnitError};

/// The crate whose matrices [`Table::to_matrix`] makes.
pub use ndarray;
/// The crates whose record batches and schemas are taken and given.
#[cfg(feature = "arrow")]
pub use {arrow_array, arrow_schema};

/// Compiles and runs the Rust examples of the manual.
#[cfg(doctest)]
mod manual {
    macro_rules! pages {
        ($($name:ident: $path:literal,)*) => {$(
            #[doc = include_str!($path)]
            struct $name;
        )*};
    }
    pages! {
        Readme: "../README.md",
        Rust: "../docs/rust.md",
    }
}
