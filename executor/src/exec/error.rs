//! Why a step of a plan cannot be bound to its columns, or fails on a row.

use tamis_core::{
    Error, ErrorKind,
    error::{Cause, Fault, Report},
    hint,
    hint::{Hint, Setting},
    name::Name,
    schema::{Field, type_text},
    types::{DataType, Family},
};
use tamis_units::{Unit, UnitError};
use tamis_vm::{error::declare_unit_hint, literal::Literal};

/// Why a step does not fit the source's columns. These are found before any row is read.
#[derive(Debug, thiserror::Error)]
pub enum StepError {
    /// A list of columns is empty.
    #[error("a list of columns needs at least one name")]
    NoColumns,
    /// A list names this column more than once.
    #[error("the column {} is listed twice", Name(.0))]
    RepeatedColumn(String),
    /// No column fits a pattern.
    #[error("no column fits the pattern {0}")]
    UnmatchedPattern(String),
    /// Every column of the output is dropped.
    #[error("this drops every column")]
    AllDropped,
    /// Every member of a struct is dropped, and no format can hold what is left.
    #[error("this drops every member of {}", Name(.0))]
    AllMembersDropped(String),
    /// A nested column is read after a step has changed one of its members.
    #[error(
        "{} cannot be changed or renamed inside {}, which would still show it as it was",
        Name(.member),
        Name(.column)
    )]
    OutdatedMember {
        /// The path of the member.
        member: String,
        /// The nested column.
        column: String,
    },
    /// A column is to get a name that another column of the output keeps.
    #[error("there is already a column {}", Name(.0))]
    NameTaken(String),
    /// A call that looks at earlier rows needs its own result, or that of a later such call.
    #[error("{0} needs a column that is added only later; add that one first")]
    LooksAhead(String),
    /// A window function after a filter replaces a column, and the dropped rows are written.
    #[error("{0} has no value in the rows that an earlier filter drops")]
    NoneInDropped(String),
    /// The argument of `random` is not a whole number.
    #[error("the seed of random must be an Int64")]
    NotASeed,
    /// Two joins would give their columns the same names.
    #[error("{} is joined twice; supply it under a second name, and join that", Name(.0))]
    JoinedTwice(String),
    /// A join names a table that was not supplied.
    #[error("there is no table {}", Name(.0))]
    UnknownTable(String),
    /// A column is put in order, whose categories have an order that is not that of their names.
    #[error("{} holds ordered categories, and would be ordered by their letters instead", Name(.0))]
    Ranked(String),
    /// A column that an earlier step has added is to be converted.
    #[error("{} was added by a step, and only a column of the source can be converted", Name(.0))]
    ConvertsAdded(String),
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
    #[error("{} has no unit to convert from", Name(.0.name()))]
    NoUnit(Field),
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
            Self::NameTaken(_) => Some("drop that column first, or rename it too".into()),
            Self::AllMembersDropped(name) => Some(format!("drop {} itself", Name(name)).into()),
            Self::OutdatedMember { column, .. } => {
                let column = Name(column);
                Some(format!("select the members that you need in place of {column}").into())
            }
            Self::UnknownTable(name) => {
                Some(hint!["supply it with ", Setting::Reference(name.clone())])
            }
            Self::Ranked(name) => {
                let name = Name(name);
                let advice = format!(
                    "list the categories that you want with {name} in (…), or number them with \
                     case when {name} = '…' then 1 … end; cast({name} as String) orders by the letters"
                );
                Some(advice.into())
            }
            Self::ConvertsAdded(_) => Some("convert the source's columns first".into()),
            Self::NoUnit(column) => Some(declare_unit_hint(column)),
            _ => None,
        }
    }

    fn mistyped_column(&self) -> Option<&str> {
        match self {
            Self::NoUnit(column) if column.data_type() == DataType::String => Some(column.name()),
            _ => None,
        }
    }

    fn wanted_family(&self) -> Option<Family> {
        self.mistyped_column().map(|_| Family::Number)
    }

    fn unitless_column(&self) -> Option<&str> {
        match self {
            Self::NoUnit(column) => Some(column.name()),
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
    /// The value of an added column is beyond its type.
    #[error("the value {found} does not fit {data_type}")]
    Misfit {
        /// An excerpt of the exact value.
        found: String,
        /// The type of the column.
        data_type: DataType,
    },
    /// A value of one file does not fit the type that its column has among all the files.
    #[error("the files together make this column {wider}, which cannot hold {found} exactly")]
    InexactCast {
        /// The value.
        found: String,
        /// The type, with its unit.
        wider: String,
    },
    /// A value cannot be converted.
    #[error("{call} cannot take {found:?}")]
    Unconvertible {
        /// The text of the conversion.
        call: String,
        /// An excerpt of the value.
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
            Self::ConversionOverflow { .. } | Self::Misfit { .. } => {
                ErrorKind::Data(Fault::Overflow)
            }
            Self::InexactCast { .. } | Self::Unconvertible { .. } => ErrorKind::Data(Fault::Type),
            Self::MissingKey { .. } => ErrorKind::Data(Fault::Key),
        }
    }

    fn hint(&self) -> Option<Hint> {
        match self {
            Self::Misfit {
                data_type: DataType::Int64 | DataType::Decimal(..),
                ..
            } => Some("for the nearest Float64, divide the expression by 1".into()),
            Self::ConversionOverflow { .. } | Self::Misfit { .. } | Self::InexactCast { .. } => {
                None
            }
            Self::Unconvertible { call, .. } => Some(hint![
                "filter such rows out before this step, or set them aside with ",
                Setting::Rejects,
                if call.starts_with("cast(") {
                    "; try_cast gives a missing value"
                } else {
                    ""
                }
            ]),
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

/// The error of a value that cannot be computed in a dropped row, with the reason why that matters.
pub fn advise_for_dropped(error: Error) -> Error {
    let advice = "the file of dropped rows would lose the value that this replaces: give the result a new name";
    Report::of(error).hint(advice).error()
}
