//! Why a row does not fit the type that it is read into.

use std::fmt::Display;

use tamis_core::{Error, ErrorKind, error::Cause, hint::Hint, name::Name};

/// What is wrong with a value or a row.
#[derive(Debug, thiserror::Error)]
pub(super) enum Problem {
    /// A value is missing, and its Rust type is no `Option`.
    #[error("the value is missing")]
    Missing,
    /// A number would change by more than its rounding to a float.
    #[error("{number} does not fit {rust_type}")]
    Inexact {
        number: String,
        rust_type: &'static str,
    },
    /// The type has refused it, in the words of its `Deserialize`.
    #[error("{0}")]
    Refused(String),
}

/// A problem, and the column that has it, if it is in one.
#[derive(Debug, thiserror::Error)]
#[error("{problem}")]
pub(super) struct Misfit {
    pub problem: Problem,
    pub column: Option<String>,
}

impl From<Problem> for Misfit {
    fn from(problem: Problem) -> Self {
        Self {
            problem,
            column: None,
        }
    }
}

impl serde::de::Error for Misfit {
    fn custom<T: Display>(message: T) -> Self {
        Problem::Refused(message.to_string()).into()
    }
}

impl Misfit {
    /// The error for this misfit in a row, which counts from 0.
    pub fn in_row(self, row: u64) -> Error {
        RowError { row, misfit: self }.into()
    }
}

#[derive(Debug, thiserror::Error)]
#[error("{}: {misfit}", self.place())]
struct RowError {
    row: u64,
    misfit: Misfit,
}

impl RowError {
    fn place(&self) -> String {
        match &self.misfit.column {
            Some(column) => format!("{} in row {}", Name(column), self.row),
            None => format!("row {}", self.row),
        }
    }
}

impl Cause for RowError {
    fn kind(&self) -> ErrorKind {
        match self.misfit.problem {
            Problem::Missing => ErrorKind::NoValue,
            Problem::Inexact { .. } | Problem::Refused(_) => ErrorKind::Usage,
        }
    }

    fn hint(&self) -> Option<Hint> {
        match self.misfit.problem {
            Problem::Missing => Some("read it into an Option, or drop such rows".into()),
            Problem::Inexact { .. } | Problem::Refused(_) => None,
        }
    }
}
