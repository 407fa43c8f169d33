//! What can go wrong when rows are grouped or aligned.

use tamis_core::{
    ErrorKind,
    error::{Cause, Fault},
    hint,
    hint::{Hint, Setting},
    name::Name,
    types::DataType,
};

/// The columns of one side that a message names.
const MAX_SHOWN_NAMES: usize = 20;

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
    /// The sides of an alignment have these columns outside the key, and share none of them.
    #[error("the two sides have no column to compare: {}", unshared_columns(.0))]
    NothingToCompare([Vec<String>; 2]),
}

/// Says which columns only the left side has, and which only the right.
pub fn unshared_columns(names: &[Vec<String>; 2]) -> String {
    let mut clauses = Vec::new();
    for (side, names) in ["left", "right"].into_iter().zip(names) {
        let shown = names.iter().take(MAX_SHOWN_NAMES);
        let mut list: Vec<String> = shown.map(|name| Name(name).to_string()).collect();
        if names.len() > MAX_SHOWN_NAMES {
            list.push(format!("and {} more", names.len() - MAX_SHOWN_NAMES));
        }
        if !list.is_empty() {
            clauses.push(format!("only the {side} has {}", list.join(", ")));
        }
    }
    clauses.join("; ")
}

impl Cause for GroupError {
    fn kind(&self) -> ErrorKind {
        match self {
            Self::InexactKey { .. } | Self::EmptyWindow | Self::NothingToCompare(_) => {
                ErrorKind::Usage
            }
            Self::DuplicateKey { .. } => ErrorKind::Data(Fault::Key),
        }
    }

    fn hint(&self) -> Option<Hint> {
        match self {
            Self::DuplicateKey { .. } => {
                Some(hint![
                    "add a column to the key, or list such rows with ",
                    Setting::Duplicates
                ])
            }
            Self::NothingToCompare(_) => Some(
                "give a column the same name on both sides, or select only the key to compare the keys alone".into(),
            ),
            _ => None,
        }
    }
}
