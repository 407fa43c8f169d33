//! Why an expression does not fit its columns.

use tamis_core::{
    ErrorKind,
    error::Cause,
    hint,
    hint::{Hint, Setting},
    iso8601::parse_temporal,
    name::Name,
    text::Quoted,
    types::Family,
    value::Value,
};
use tamis_units::{Unit, UnitError};

use crate::{condition::Function, formula::MAX_DIGITS};

/// Why an expression cannot be bound. Each `subject` is an excerpt of the expression at fault.
#[derive(Debug, thiserror::Error)]
pub(super) enum ExpressionError {
    #[error("{subject} is {found}, and {need}")]
    Mistyped {
        subject: String,
        /// Its type, in words.
        found: String,
        /// What is needed instead, as a clause.
        need: String,
        /// The name of the subject, if it is a column of the source.
        column: Option<String>,
        wanted: Option<Family>,
    },
    #[error("{} cannot take {count} argument{}", .function.name, if *.count == 1 { "" } else { "s" })]
    ArgumentCount {
        function: &'static Function,
        count: usize,
    },
    #[error("the digits of round must be a whole number from -{0} to {0}, and not a column")]
    RoundingDigits(i128),
    #[error("the exact value of this expression could exceed the limit of {MAX_DIGITS} digits")]
    TooManyDigits,
    #[error("{constant} is a constant here, and not the column of that name")]
    ConstantNamesColumn { constant: String, column: String },
    #[error("{0} can be used only in the steps and the rules of a scan")]
    NeedsScan(&'static str),
    #[error("the second argument of {0} must be a text in single quotes")]
    NotConstantText(&'static str),
    #[error("the periods of the calendar are 'week', 'month', 'quarter' and 'year'")]
    UnknownPeriod,
    #[error("{0} is an aggregate, and a value of one row is needed here")]
    Aggregate(&'static str),
    #[error("null has no type here")]
    UntypedNull,
    #[error("{subject} cannot be converted to {target}: {reason}")]
    UnitMismatch {
        subject: String,
        target: Unit,
        reason: UnitError,
    },
    #[error("{other} is in {unit}, and {subject} has no unit")]
    LacksUnit {
        subject: String,
        is_literal: bool,
        /// The column, if the subject is one.
        column: Option<String>,
        other: String,
        unit: Unit,
    },
    #[error("{subject} is in {unit}, and {function} needs a number without a unit")]
    HasUnit {
        subject: String,
        unit: Unit,
        function: &'static str,
    },
    #[error("{subject} is a point on the scale {unit}, and `{symbol}` cannot take it here")]
    Point {
        subject: String,
        unit: Unit,
        symbol: &'static str,
    },
    #[error("{subject} is an instant, whose date and time of day depend on a time zone")]
    NeedsZone { subject: String },
    #[error("there is no time zone {0:?}")]
    UnknownZone(String),
    #[error("there is no table {}", Name(.0))]
    UnknownTable(String),
    #[error("the key has {values} values on the left of `in`, and {columns} on the right")]
    KeyLength { values: usize, columns: usize },
}

impl Cause for ExpressionError {
    fn kind(&self) -> ErrorKind {
        match self {
            Self::UnknownZone(_) => ErrorKind::Usage,
            _ => ErrorKind::Condition,
        }
    }

    fn hint(&self) -> Option<Hint> {
        Some(match self {
            Self::ArgumentCount { function, .. } => {
                format!("{function} gives {}", function.help).into()
            }
            Self::ConstantNamesColumn { constant, column } => {
                let mut advice =
                    format!("for the column, use double quotes: {}", Quoted('"', column));
                if constant.parse::<f64>().is_ok_and(f64::is_finite) && !constant.starts_with('-') {
                    advice += &format!("; for the number, write +{constant}");
                } else if let Some(Value::Date(_)) = parse_temporal(constant) {
                    advice += &format!("; for the date, write DATE '{constant}'");
                }
                advice.into()
            }
            Self::Aggregate(name) => format!(
                "name it in an aggregation, as in `m = {name}(x)`, and use that name in a later step"
            ).into(),
            Self::UnknownPeriod => "for a fixed step, write a duration such as 1@d or 15@min".into(),
            Self::UntypedNull => "to test for a missing value, write `is missing`".into(),
            Self::LacksUnit {
                subject,
                is_literal: true,
                unit,
                ..
            } => format!("write {subject}@{unit}").into(),
            // The other side's unit may not be the one that these values are in.
            Self::LacksUnit { subject, .. } => hint![
                format!(
                    "write ({subject}) * 1@UNIT with the unit that it is in, or declare the column's unit with "
                ),
                Setting::Type(None),
            ],
            Self::HasUnit { unit, .. } => format!("divide it by 1@{unit}").into(),
            Self::Point { .. } => "two points can be subtracted, and a difference such as \
                                   5@delta_degC can be added to a point"
                .into(),
            Self::NeedsZone { .. } => hint!["name one with ", Setting::TimeZone],
            Self::UnknownZone(_) => "give an IANA name, such as Europe/Paris, or UTC".into(),
            Self::UnknownTable(name) => hint!["supply it with ", Setting::Reference(name.clone())],
            _ => return None,
        })
    }

    fn mistyped_column(&self) -> Option<&str> {
        match self {
            Self::Mistyped { column, .. } => column.as_deref(),
            _ => None,
        }
    }

    fn unitless_column(&self) -> Option<&str> {
        match self {
            Self::LacksUnit { column, .. } => column.as_deref(),
            _ => None,
        }
    }

    fn wanted_family(&self) -> Option<Family> {
        match self {
            Self::Mistyped { wanted, .. } => *wanted,
            _ => None,
        }
    }
}
