//! Mistakes in the text of a contract.

use tamis_core::{ErrorKind, error::Cause, hint::Hint};

/// Why a contract cannot be read.
#[derive(Debug, thiserror::Error)]
pub(super) enum ContractError {
    /// The text is malformed.
    #[error("{0}")]
    Syntax(String),
    /// A key has no meaning.
    #[error("there is no key {key:?} in a contract")]
    UnknownKey {
        key: String,
        nearest: Option<String>,
    },
    /// A value is of the wrong kind.
    #[error("{key} must be {expected}")]
    WrongValue { key: String, expected: &'static str },
    /// The version is absent, or is not one that this release reads.
    #[error("a contract must have `version = 1`, the only version that this release reads")]
    Version,
    /// A Table Schema asks for something that would not be checked.
    #[error("{0} is not supported")]
    Unsupported(String),
    /// It is not clear which resource of a Data Package is meant.
    #[error("the package has no resource for {0}")]
    NoResource(String),
}

impl Cause for ContractError {
    fn kind(&self) -> ErrorKind {
        ErrorKind::Schema
    }

    fn hint(&self) -> Option<Hint> {
        match self {
            Self::UnknownKey {
                nearest: Some(nearest),
                ..
            } => Some(format!("did you mean {nearest}?").into()),
            _ => None,
        }
    }
}
