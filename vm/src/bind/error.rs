//! Why a condition does not fit a schema.

use tamis_core::{
    ErrorKind,
    error::Cause,
    name::Name,
    schema::{Field, type_text},
};

/// Why a test cannot be bound to its column.
#[derive(Debug, thiserror::Error)]
pub enum BindError {
    /// The column's type does not suit the test or its literal.
    #[error("{} is {}, and {reason}", Name(.column.name()), type_text(.column))]
    TypeMismatch {
        /// The column.
        column: Field,
        /// What the test needs, or what the literal is.
        reason: String,
    },
}

impl Cause for BindError {
    fn kind(&self) -> ErrorKind {
        ErrorKind::Condition
    }

    fn mistyped_column(&self) -> Option<&str> {
        match self {
            Self::TypeMismatch { column, .. } => Some(column.name()),
        }
    }
}
