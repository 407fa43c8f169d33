//! Rows that Parquet cannot hold.

use arrow_schema::DataType as ArrowType;
use tamis_core::{ErrorKind, error::Cause};

/// Why rows cannot be written. Each `String` is the path of a column.
#[derive(Debug, thiserror::Error)]
pub enum Unwritable {
    /// Parquet has no counterpart of a type.
    #[error("{0:?} cannot be written as Parquet, which has no type like {1}")]
    Type(String, ArrowType),
    /// The definition levels would not fit in a byte.
    #[error("{0:?} is nested too deeply to be written as Parquet")]
    TooDeep(String),
    /// A value is outside the range, or has not the length, that the schema of the file states.
    #[error("a value of {0:?} does not fit the type that the column has in Parquet")]
    Value(String),
    /// A required leaf lacks a value.
    #[error("a value of {0:?} is missing, although its type allows no missing values")]
    Missing(String),
    /// Lengths in the metadata have 32 bits.
    #[error("a page or the footer of the Parquet file would exceed 2 GiB")]
    TooLong,
}

impl Cause for Unwritable {
    fn kind(&self) -> ErrorKind {
        ErrorKind::Usage
    }
}
