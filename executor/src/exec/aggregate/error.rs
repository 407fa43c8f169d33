//! Why a figure cannot be computed for a column.

use tamis_core::{
    ErrorKind,
    error::{Cause, Fault},
    hint,
    hint::{Hint, Setting},
    name::Name,
    schema::{Field, type_text},
    types::{DataType, Family},
};

/// Why an aggregate is refused, or fails.
#[derive(Debug, thiserror::Error)]
pub enum AggregateError {
    /// The type of its argument does not have this figure.
    #[error("{} needs {needs}, and {} is {}", .name, Name(.argument.name()), type_text(.argument))]
    WrongType {
        name: String,
        needs: &'static str,
        /// The one family that would do, if there is only one.
        wanted: Option<Family>,
        argument: Field,
    },
    /// It has too many arguments, or too few.
    #[error("this is called as {usage}, and not with {found} arguments")]
    WrongArguments { usage: String, found: usize },
    /// The second argument of a quantile is wrong.
    #[error("the second argument of quantile must be a number from 0 to 1, and is {0}")]
    NotAFraction(String),
    /// There is neither a key nor an aggregate.
    #[error("an aggregation needs at least one key or one aggregate")]
    NoColumns,
    /// Two columns of the result have one name.
    #[error("the result would have two columns named {}", Name(.0))]
    RepeatedName(String),
    /// Points on a scale of temperature have no sum.
    #[error("{} is {}, and temperatures cannot be added", Name(.0.name()), type_text(.0))]
    SumOfPoints(Field),
    /// A sum has more digits than its type.
    #[error("the value of {} does not fit {}", Name(.0.name()), .0.data_type())]
    Overflow(Field),
}

impl Cause for AggregateError {
    fn kind(&self) -> ErrorKind {
        match self {
            Self::Overflow(_) => ErrorKind::Data(Fault::Overflow),
            _ => ErrorKind::Usage,
        }
    }

    fn hint(&self) -> Option<Hint> {
        match self {
            Self::WrongType { argument, .. } if argument.data_type() == DataType::Bool => {
                Some("to count the rows in which it is true, use count_if".into())
            }
            Self::RepeatedName(_) => {
                Some("give one of them another name, as in total = sum(x)".into())
            }
            Self::WrongType { .. }
            | Self::WrongArguments { .. }
            | Self::NotAFraction(_)
            | Self::NoColumns => None,
            Self::SumOfPoints(argument) => Some(hint![
                "take their mean, or declare the column without its unit, as in ",
                Setting::declare(format_args!("{}: Float64?", Name(argument.name()))),
            ]),
            Self::Overflow(_) => {
                Some("for the nearest Float64, divide the argument of the sum by 1".into())
            }
        }
    }

    fn mistyped_column(&self) -> Option<&str> {
        match self {
            Self::WrongType { argument, .. } => Some(argument.name()),
            _ => None,
        }
    }

    fn wanted_family(&self) -> Option<Family> {
        match self {
            Self::WrongType { wanted, .. } => *wanted,
            _ => None,
        }
    }
}
