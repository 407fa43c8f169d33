//! Why a dialect cannot be used.

use tamis_core::{ErrorKind, error::Cause};

/// A setting that is not valid, or that conflicts with another.
#[derive(Debug, thiserror::Error)]
pub enum DialectError {
    /// A character that gives a file its structure could also be part of a value.
    #[error(
        "the {role} must be one ASCII character and no letter, digit or line end, not {found:?}"
    )]
    InvalidMark {
        /// What the character is for, such as "delimiter".
        role: &'static str,
        /// The character that was given.
        found: char,
    },
    /// One character has two meanings.
    #[error("the delimiter must differ from the quote and the escape, and the quote from a space")]
    ConflictingMarks,
    /// Numbers could not be read with these decimal and thousands marks.
    #[error("the decimal mark must be a point or a comma, and differ from the thousands mark")]
    InvalidNumberMarks,
    /// A token for a missing value could not be written without quotes.
    #[error("a missing token cannot hold a comma, the delimiter, a quote, a line end or a NUL")]
    InvalidMissingToken,
    /// The words for true and false do not tell the two apart.
    #[error("a word for a Bool cannot be empty, or mean both true and false")]
    InvalidBoolWord,
    /// A symbol is not for a column, or is not a symbol.
    #[error("a symbol is a currency symbol or %, after a column's name as in price=$, not {0:?}")]
    InvalidSymbol(String),
    /// A token that is to be text is not for a column.
    #[error("a token that is not missing follows a column's name, as in country=NA, not {0:?}")]
    UnscopedToken(String),
    /// The offset from UTC is malformed.
    #[error("an offset is written like +01:00 or Z, not {0:?}")]
    InvalidOffset(String),
}

impl Cause for DialectError {
    fn kind(&self) -> ErrorKind {
        ErrorKind::Usage
    }
}
