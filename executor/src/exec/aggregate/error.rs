//! Why a figure cannot be computed for a column.

use tamis_core::{
    ErrorKind,
    error::{Cause, Fault},
    hint,
    hint::{Hint, Setting},
    name::Name,
    schema::{Field, type_text},
    types::DataType,
};

/// Why an aggregate is refused, or fails.
#[derive(Debug, thiserror::Error)]
pub enum AggregateError {
    /// The type of its argument does not have this figure.
    #[error("{} needs {needs}, and {} is {}", .name, Name(.argument.name()), type_text(.argument))]
    WrongType {
        name: String,
        needs: &'static str,
        argument: Field,
    },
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
            Self::WrongType { .. } | Self::SumOfPoints(_) => ErrorKind::Usage,
            Self::Overflow(_) => ErrorKind::Data(Fault::Overflow),
        }
    }

    fn hint(&self) -> Option<Hint> {
        match self {
            Self::WrongType { argument, .. } if argument.data_type() == DataType::Bool => {
                Some("to count the rows in which it is true, use count_if".into())
            }
            Self::WrongType { .. } => None,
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
}
