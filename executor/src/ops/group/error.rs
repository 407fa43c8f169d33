//! What can go wrong when rows are grouped or aligned.

use tamis_core::{
    ErrorKind,
    error::{Cause, Fault},
    hint::Hint,
    name::Name,
    types::DataType,
};

/// Why rows cannot be grouped or aligned.
#[derive(Debug, thiserror::Error)]
pub enum GroupError {
    /// A column of the key holds floats or nested values.
    #[error(
        "{} is {data_type}, and the key of a group must have an exact type, such as a Decimal",
        Name(.column)
    )]
    InexactKey { column: String, data_type: DataType },
    /// Windows of no rows were asked for.
    #[error("the size of a window must be at least 1")]
    EmptyWindow,
    /// One side of an alignment has a key twice. Rows are counted from 1.
    #[error(
        "the key {} is in row {first_row} and again in row {second_row} of the {side} side",
        .key.join(", ")
    )]
    DuplicateKey {
        /// The start of each value of the key, in quotes.
        key: Vec<String>,
        first_row: u64,
        second_row: u64,
        side: &'static str,
    },
}

impl Cause for GroupError {
    fn kind(&self) -> ErrorKind {
        match self {
            Self::InexactKey { .. } | Self::EmptyWindow => ErrorKind::Usage,
            Self::DuplicateKey { .. } => ErrorKind::Data(Fault::Key),
        }
    }

    fn hint(&self) -> Option<Hint> {
        match self {
            Self::DuplicateKey { .. } => {
                Some("add a column to the key, or keep one row for each with `unique`".into())
            }
            _ => None,
        }
    }
}
