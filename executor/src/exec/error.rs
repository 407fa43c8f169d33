//! Why a step of a plan cannot be bound to its columns, or fails on a row.

use tamis_core::{
    ErrorKind,
    error::{Cause, Fault},
    hint,
    hint::{Hint, Setting},
    name::Name,
    schema::{Field, type_text},
};
use tamis_units::{Unit, UnitError};
use tamis_vm::literal::Literal;

/// Why a step does not fit the source's columns. These are found before any row is read.
#[derive(Debug, thiserror::Error)]
pub enum StepError {
    /// A list of columns is empty.
    #[error("a list of columns needs at least one name")]
    NoColumns,
    /// A list names this column more than once.
    #[error("the column {} is listed twice", Name(.0))]
    RepeatedColumn(String),
    /// The value that would fill a column is not a value of its type.
    #[error(
        "{} is {}, which cannot hold {literal} exactly",
        Name(.column.name()),
        type_text(.column)
    )]
    InexactFill {
        /// The column.
        column: Field,
        /// The value.
        literal: Literal,
    },
    /// A column without a unit is to be converted.
    #[error("{} has no unit to convert from", Name(.column))]
    NoUnit {
        /// The name of the column.
        column: String,
        /// The unit that was asked for.
        target: Unit,
    },
    /// A column's unit does not convert to the one that was asked for.
    #[error("{} cannot be converted: {reason}", Name(.column))]
    UnitMismatch {
        /// The name of the column.
        column: String,
        /// Why the units do not convert.
        reason: UnitError,
    },
    /// The value that fills a column overflows when the column is converted.
    #[error("what fills {} is not finite in {target}", Name(.column))]
    FillOverflow {
        /// The name of the column.
        column: String,
        /// The unit that was asked for.
        target: Unit,
    },
}

impl Cause for StepError {
    fn kind(&self) -> ErrorKind {
        ErrorKind::Usage
    }

    fn hint(&self) -> Option<Hint> {
        match self {
            Self::NoUnit { column, target } => Some(hint![
                "declare it, as in ",
                Setting::declare(format_args!("{}: Float64@{target}?", Name(column))),
            ]),
            _ => None,
        }
    }
}

/// Why a row cannot go through a step.
#[derive(Debug, thiserror::Error)]
pub enum RowError {
    /// A value is not finite after its unit is converted.
    #[error("expected {expected}, found {found}")]
    ConversionOverflow {
        /// What the conversion needs, in words.
        expected: String,
        /// The value before the conversion.
        found: String,
    },
    /// A row has no value in a key column.
    #[error("the key is missing")]
    MissingKey {
        /// The name of the column.
        column: String,
    },
}

impl Cause for RowError {
    fn kind(&self) -> ErrorKind {
        match self {
            Self::ConversionOverflow { .. } => ErrorKind::Data(Fault::Overflow),
            Self::MissingKey { .. } => ErrorKind::Data(Fault::Key),
        }
    }

    fn hint(&self) -> Option<Hint> {
        match self {
            Self::ConversionOverflow { .. } => None,
            Self::MissingKey { column } => Some(hint![
                "give it a value with ",
                Setting::Fill,
                ", or leave such rows out with ",
                Setting::Filter(format!("{} is present", Name(column))),
                " (or ",
                Setting::DropMissing,
                ", if it is selected)",
            ]),
        }
    }
}
