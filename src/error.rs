//! What can go wrong in the public library itself. The errors of a run come from the other crates.
//!
//! These are causes, and are not exported: a caller sees an [`Error`](crate::Error) and its kind.

use std::ops::Range;

use tamis_core::{
    ErrorKind,
    error::{Cause, Limit},
    hint::Hint,
    name::Name,
    schema::{Field, type_text},
};

/// A call that builds a scan wrongly. Such calls return no error, so its runs do.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub(crate) enum Mistake {
    /// A setting for files was given to a scan of a table or of Arrow data.
    #[error("only a scan of files has a dialect and declared columns")]
    NotFiles,
    /// The dropped rows were asked for, and a filter sees other rows than those of the source.
    #[error(
        "the rows that this scan drops are not rows of its source, since a filter follows a step that needs all rows"
    )]
    DroppedAfterStage,
}

impl Cause for Mistake {
    fn kind(&self) -> ErrorKind {
        ErrorKind::Usage
    }

    fn hint(&self) -> Option<Hint> {
        Some(match self {
            Self::NotFiles => {
                "for rows in memory, add a column such as cast(x as Int64), or x * 1@m for a unit"
                    .into()
            }
            Self::DroppedAfterStage => {
                "collect the rows before that filter, and scan the table".into()
            }
        })
    }
}

/// A call that the library cannot carry out.
#[derive(Debug, thiserror::Error)]
pub(crate) enum CallError {
    /// A unit was given to a literal of another type, which this is the text of.
    #[error("{0} is not a number, so it cannot have a unit")]
    UnitOnNonNumber(String),
    /// A group's number is out of range.
    #[error("there is no group {number} among {count}")]
    NoSuchGroup { number: u64, count: u64 },
    /// A probe or an outcome cannot be written as JSON.
    #[error(transparent)]
    Json(serde_json::Error),
}

impl Cause for CallError {
    fn kind(&self) -> ErrorKind {
        match self {
            Self::UnitOnNonNumber(_) => ErrorKind::Condition,
            Self::NoSuchGroup { .. } | Self::Json(_) => ErrorKind::Usage,
        }
    }
}

/// Why the caller's columns cannot be used.
#[derive(Debug, thiserror::Error)]
pub(crate) enum BatchError {
    /// There is not one column for each field of the schema.
    #[error("the schema has {expected} columns, and the batch has {found}")]
    ColumnCount { expected: usize, found: usize },
    /// A column is longer or shorter than the first.
    #[error("the column for `{0}` has another number of rows than the first")]
    RowCount(Field),
    /// A column's layout cannot hold the type of its field.
    #[error("the column for `{0}` has values of another type")]
    Layout(Field),
    /// A column's validity bitmap does not cover its rows.
    #[error("the column for `{0}` has a bitmap that is too short")]
    ShortBitmap(Field),
    /// A value is missing where the schema does not allow that.
    #[error("the column for `{0}` has a missing value")]
    MissingValue(Field),
    /// An Arrow record batch lacks a column that the program tests.
    #[cfg(feature = "arrow")]
    #[error("the record batch has no column for `{0}`")]
    NoArrowColumn(Field),
    /// A column of an Arrow record batch has another type or unit than its field.
    #[cfg(feature = "arrow")]
    #[error("the column for `{expected}` is {}", type_text(.found))]
    ArrowType { expected: Field, found: Field },
    /// A row's number is out of range.
    #[error("there is no row {row} in a batch of {rows}")]
    NoSuchRow { row: usize, rows: usize },
    /// A program was run on a batch of another schema.
    #[error("the batch has another schema than the program is bound to")]
    OtherSchema,
}

impl Cause for BatchError {
    fn kind(&self) -> ErrorKind {
        ErrorKind::Usage
    }
}

/// Why a value cannot be read from a table or a summary.
#[derive(Debug, thiserror::Error)]
pub(crate) enum TableError {
    /// A row's number is out of range.
    #[error("there is no row {row} in a table of {rows}")]
    NoSuchRow { row: u64, rows: u64 },
    /// A range of rows is reversed, or ends after the table does.
    #[error("there are no rows {range:?} in a table of {rows}")]
    NoSuchRows { range: Range<u64>, rows: u64 },
    /// A column cannot be read as the Rust type that was asked for.
    #[error("{} is {}, which is not read as {rust_type}", Name(.field.name()), type_text(.field))]
    WrongType {
        field: Field,
        rust_type: &'static str,
    },
    /// The cell that was asked for is missing.
    #[error("{} is missing in row {row}", Name(.column))]
    MissingCell { column: String, row: u64 },
    /// A column has too few values for a statistic, or is of the wrong type for it.
    #[error(
        "{} has no {statistic}: it is {}, with {present} values",
        Name(.field.name()),
        type_text(.field)
    )]
    NoStatistic {
        field: Field,
        statistic: &'static str,
        present: u64,
    },
}

impl Cause for TableError {
    fn kind(&self) -> ErrorKind {
        match self {
            Self::MissingCell { .. } | Self::NoStatistic { .. } => ErrorKind::NoValue,
            Self::NoSuchRow { .. } | Self::NoSuchRows { .. } | Self::WrongType { .. } => {
                ErrorKind::Usage
            }
        }
    }
}

/// Why a table cannot become a matrix.
#[derive(Debug, thiserror::Error)]
pub(crate) enum MatrixError {
    /// A column is not numeric.
    #[error("{} is {}, and a matrix holds only numbers", Name(.0.name()), type_text(.0))]
    NotNumeric(Field),
    /// There are no rows, or no columns.
    #[error("a matrix needs at least one row and one column")]
    Empty,
    /// It is larger than the caller allows, or than can be allocated.
    #[error("the matrix needs {bytes} bytes, which exceeds the limit max_bytes = {max_bytes}")]
    TooLarge { bytes: u128, max_bytes: usize },
    /// A cell is missing.
    #[error("{} is missing in row {row}", Name(.column))]
    MissingCell { column: String, row: usize },
    /// `ndarray` refuses its shape.
    #[error("{0}")]
    Shape(ndarray::ShapeError),
}

impl Cause for MatrixError {
    fn kind(&self) -> ErrorKind {
        match self {
            Self::NotNumeric(_) | Self::Shape(_) => ErrorKind::Usage,
            Self::Empty | Self::MissingCell { .. } => ErrorKind::NoValue,
            Self::TooLarge { .. } => ErrorKind::Limit(Limit::Memory),
        }
    }

    fn hint(&self) -> Option<Hint> {
        match self {
            Self::MissingCell { .. } => Some("fill it, or drop such rows".into()),
            _ => None,
        }
    }
}
