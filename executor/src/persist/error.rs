//! What can go wrong when a document is stored or loaded.

use tamis_core::{ErrorKind, error::Cause};
use tamis_vm::condition::TOO_DEEP;

/// Why something cannot be written as JSON, or read from it.
#[derive(Debug, thiserror::Error)]
pub enum PersistError {
    /// The document is of another kind.
    #[error("expected a {expected}, found a {found:?}")]
    WrongKind { expected: String, found: String },
    /// The document's version is not one that this release reads.
    #[error(
        "this {kind} has format version {version}, and this tamis reads up to version {newest}; \
         use a newer tamis"
    )]
    UnknownVersion {
        kind: String,
        version: u64,
        newest: u64,
    },
    /// The document is nested more deeply than any condition may be.
    #[error("{TOO_DEEP}")]
    TooDeep,
    /// The text is not JSON, or does not have the right fields.
    #[error("this is not what tamis stores: {0}")]
    Malformed(serde_json::Error),
    /// JSON cannot hold a value, such as a path that is not UTF-8.
    #[error("this cannot be stored: {0}")]
    Unstorable(serde_json::Error),
    /// The text of a literal would be read as another value.
    #[error("the literal {0} has no text that reads back, so it cannot be stored")]
    UnstorableLiteral(String),
    /// The text of a stored literal does not agree with its stored type.
    #[error("{text:?} is not of the type {type_name:?}")]
    LiteralType { text: String, type_name: String },
    /// A stored operator is not known.
    #[error("{0:?} is not an operator")]
    UnknownOperator(String),
    /// The condition could not be built, for this reason.
    #[error("{0}")]
    InvalidCondition(&'static str),
}

impl Cause for PersistError {
    fn kind(&self) -> ErrorKind {
        match self {
            Self::InvalidCondition(_) => ErrorKind::Condition,
            _ => ErrorKind::Usage,
        }
    }
}
