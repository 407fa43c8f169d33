//! Why a condition does not fit a schema.
//!
//! An error that blames a column's type must say so in [`Cause::mistyped_column`]. A source that
//! has inferred that type then adds its reason.

use regex_automata::meta::BuildError;
use tamis_core::{
    ErrorKind,
    error::{Cause, Limit, excerpt},
    hint,
    hint::{Hint, Setting},
    name::Name,
    schema::{Field, type_text},
    types::{DataType, Family, type_info},
    value::{Value, with_cell},
};
use tamis_units::{Unit, UnitError, exact::MAX_EXPONENT};

use crate::literal::{Literal, Number};

/// The characters of a literal that a message shows, so that it stays about one line long.
const MAX_LITERAL_CHARS: usize = 60;

/// Why a condition cannot be bound.
#[derive(Debug, thiserror::Error)]
pub enum BindError {
    /// The condition is too deep or too large. The text names the limit.
    #[error("{0}")]
    LimitExceeded(&'static str),
    /// The column's type does not support this kind of predicate.
    #[error("{} is {}, and {requirement}", Name(.column.name()), type_text(.column))]
    UnsupportedPredicate {
        /// The column.
        column: Field,
        /// What the predicate needs.
        requirement: Requirement,
    },
    /// The literal is of another type than the column.
    #[error(
        "{} is {}, and {} is {}",
        Name(.column.name()),
        type_text(.column),
        shortened(.literal),
        describe(family_of(.literal))
    )]
    LiteralMismatch {
        /// The column.
        column: Field,
        /// The literal.
        literal: Literal,
    },
    /// The literal is `null`.
    #[error("a comparison with null is never true")]
    NullLiteral {
        /// The name of the column that it is compared with.
        column: String,
    },
    /// A text literal holds a NUL, which no text column does.
    #[error("a text literal cannot hold a NUL")]
    NulInText,
    /// The literal is infinite or NaN, and the order of floats does not allow that.
    #[error("the literal {0} is not a finite Float64")]
    NotFinite(Number),
    /// The literal's exponent is too large for exact arithmetic.
    #[error("the exponent of {0} exceeds the limit of {MAX_EXPONENT}")]
    ExponentTooLarge(Number),
    /// The literal's unit does not convert to the column's.
    #[error("{} cannot be compared with {literal}: {reason}", Name(.column))]
    UnitMismatch {
        /// The name of the column.
        column: String,
        /// The literal.
        literal: Literal,
        /// Why the units do not convert.
        reason: UnitError,
    },
    /// Only the column has a unit.
    #[error("{} is in {unit}, and {literal} has no unit", Name(.column))]
    LiteralLacksUnit {
        /// The name of the column.
        column: String,
        /// The column's unit.
        unit: Unit,
        /// The literal.
        literal: Literal,
    },
    /// Only the literal has a unit.
    #[error("{} has no unit, and {literal} has one", Name(.column.name()))]
    ColumnLacksUnit {
        /// The column.
        column: Field,
        /// The literal.
        literal: Literal,
    },
    /// Two columns cannot be compared with each other.
    #[error(
        "{} ({}) cannot be compared with {} ({}): {reason}",
        Name(.left.name()),
        type_text(.left),
        Name(.right.name()),
        type_text(.right)
    )]
    IncomparableColumns {
        /// The column on the left.
        left: Field,
        /// The column on the right.
        right: Field,
        /// How they differ.
        reason: Incompatibility,
    },
    /// A pattern holds a NUL, which no text column does.
    #[error("a pattern cannot hold a NUL")]
    NulInPattern,
    /// A regular expression is malformed or too large.
    #[error("the pattern cannot be used: {}", regex_reason(.0))]
    InvalidPattern(Box<BuildError>),
    /// The regular expressions together exceed their share of the budget, which is given in bytes.
    #[error("the patterns need more than {0} bytes, which is their share of the memory limit")]
    PatternsTooLarge(usize),
    /// `intersects` stands under `not`.
    #[error(
        "intersects is true for whole row groups that may intersect, so it cannot stand under not"
    )]
    NegatedIntersects,
    /// The box of `intersects` is malformed.
    #[error("a box is xmin, ymin, xmax, ymax: finite numbers, with ymin up to ymax")]
    InvalidBox,
}

/// What a predicate needs of its column's type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Requirement {
    /// Every predicate but `is missing` needs a type that is not nested.
    #[error("a list, a map or a struct can only be tested for presence")]
    NotNested,
    /// `<`, `<=`, `>`, `>=` and `between` need values that have an order.
    #[error("that has no order")]
    Ordered,
    /// A column name on its own needs a `Bool`.
    #[error("only a Bool can stand alone")]
    Bool,
    /// `is nan` needs a number.
    #[error("only a number can be NaN")]
    Number,
    /// `like`, `ilike` and `matches` need text.
    #[error("a pattern needs text")]
    Text,
    /// `intersects` needs a geometry.
    #[error("intersects needs a geometry column")]
    Geometry,
}

/// Why two columns cannot be compared.
#[derive(Debug, thiserror::Error)]
pub enum Incompatibility {
    /// They hold different kinds of value. The left column's comes first.
    #[error("one is {} and the other is {}", describe(*.0), describe(*.1))]
    Families(Family, Family),
    /// Their units do not convert.
    #[error("{0}")]
    Units(UnitError),
    /// One has a unit and the other has none.
    #[error("only one has a unit")]
    OneUnit,
}

impl Cause for BindError {
    fn kind(&self) -> ErrorKind {
        match self {
            Self::PatternsTooLarge(_) => ErrorKind::Limit(Limit::Memory),
            _ => ErrorKind::Condition,
        }
    }

    fn hint(&self) -> Option<Hint> {
        match self {
            Self::UnsupportedPredicate {
                column,
                requirement,
            } => requirement_hint(column, *requirement),
            Self::LiteralMismatch { column, literal } => Some(mismatch_hint(column, literal)),
            Self::IncomparableColumns {
                reason:
                    Incompatibility::Families(Family::Instant, Family::Date | Family::WallClock)
                    | Incompatibility::Families(Family::Date | Family::WallClock, Family::Instant),
                ..
            } => Some(hint![
                "no zone is guessed: name one with ",
                Setting::TimeZone
            ]),
            Self::IncomparableColumns {
                left,
                right,
                reason: Incompatibility::OneUnit,
            } => Some(declare_unit_hint(if left.unit().is_none() {
                left
            } else {
                right
            })),
            Self::NullLiteral { column } => {
                Some(format!("write {} is missing", Name(column)).into())
            }
            Self::NotFinite(_) => Some(hint![
                "`is nan` finds NaN, and ",
                Setting::TotalFloatOrder,
                " allows the literals nan, inf and -inf",
            ]),
            Self::LiteralLacksUnit { unit, literal, .. } => {
                Some(format!("write {literal}@{unit}").into())
            }
            Self::PatternsTooLarge(_) => Some(hint![
                "write [a-z] or [0-9] in place of \\w or \\d, which cover all of Unicode, or raise the limit with ",
                Setting::Memory,
            ]),
            Self::ColumnLacksUnit { column, .. } => Some(declare_unit_hint(column)),
            _ => None,
        }
    }

    fn mistyped_column(&self) -> Option<&str> {
        match self {
            Self::UnsupportedPredicate { column, .. } | Self::LiteralMismatch { column, .. } => {
                Some(column.name())
            }
            Self::IncomparableColumns {
                left,
                right,
                reason: Incompatibility::Families(family, _),
            } => Some(
                if *family == Family::String {
                    left
                } else {
                    right
                }
                .name(),
            ),
            _ => None,
        }
    }

    fn unitless_column(&self) -> Option<&str> {
        match self {
            Self::ColumnLacksUnit { column, .. } => Some(column.name()),
            Self::IncomparableColumns {
                left,
                right,
                reason: Incompatibility::OneUnit,
            } => Some(if left.unit().is_none() { left } else { right }.name()),
            _ => None,
        }
    }

    fn wanted_family(&self) -> Option<Family> {
        match self {
            Self::LiteralMismatch { literal, .. } => Some(family_of(literal)),
            Self::UnsupportedPredicate {
                requirement: Requirement::Bool,
                ..
            } => Some(Family::Bool),
            Self::UnsupportedPredicate {
                requirement: Requirement::Number,
                ..
            } => Some(Family::Number),
            Self::IncomparableColumns {
                reason:
                    Incompatibility::Families(Family::String, other)
                    | Incompatibility::Families(other, Family::String),
                ..
            } => Some(*other),
            _ => None,
        }
    }
}

/// How to give a column a unit. Only the user knows which, and **the unit that the query names must
/// not be offered**: the values would be relabelled and not converted.
pub fn declare_unit_hint(column: &Field) -> Hint {
    let data_type = match column.data_type() {
        data_type if type_info(data_type).family == Family::Number => data_type,
        _ => DataType::Float64,
    };
    hint![
        "declare the unit that its values are in now, in place of UNIT: ",
        declare(column, &format!("{data_type}@UNIT?")),
    ]
}

/// What to write in place of a predicate that the column does not support.
fn requirement_hint(column: &Field, requirement: Requirement) -> Option<Hint> {
    match requirement {
        Requirement::NotNested | Requirement::Geometry => None,
        Requirement::Ordered => Some("use =, != or in".into()),
        Requirement::Bool => Some("compare it with something".into()),
        Requirement::Number => Some(
            format!(
                "for missing values, write {} is missing",
                Name(column.name())
            )
            .into(),
        ),
        Requirement::Text => Some(hint!["read it as text with ", declare(column, "String?")]),
    }
}

/// How to write a literal, or to declare the column, so that the two can be compared.
fn mismatch_hint(column: &Field, literal: &Literal) -> Hint {
    let family = type_info(column.data_type()).family;
    match (family, literal) {
        // Text has another order than numbers have, so quotes are no advice for `x > 2`.
        (Family::String, Literal::Number(..)) => hint![
            "if it holds numbers, declare it with ",
            declare(column, "Float64?"),
            "; text is compared with text in single quotes, letter by letter",
        ],
        (Family::String, Literal::Other(value)) => {
            let data_type = with_cell(value, |_, data_type| data_type);
            hint![
                format!(
                    "if each value is {}, declare it with ",
                    describe(family_of(literal))
                ),
                declare(column, &format!("{data_type}?")),
                "; text is compared with text in single quotes, letter by letter",
            ]
        }
        (Family::Binary, Literal::Other(Value::String(text))) => {
            let bytes = Literal::Other(Value::Binary(text.clone().into_bytes()));
            format!("write {bytes}").into()
        }
        (Family::Uuid, Literal::Other(Value::String(_))) => {
            format!("write UUID {}", shortened(literal)).into()
        }
        (Family::Number, Literal::Other(Value::String(text)))
            if text.parse::<f64>().is_ok_and(f64::is_finite) =>
        {
            hint![
                format!("quotes make it text: write {text} without quotes; "),
                "to compare the spelling, read the column as text with ",
                declare(column, "String?"),
            ]
        }
        (Family::Number, Literal::Other(Value::String(_))) => hint![
            "compare it with a number, or read the column as text with ",
            declare(column, "String?"),
        ],
        (Family::Bool, _) => "write true or false, without quotes".into(),
        (Family::Instant, Literal::Other(value @ Value::LocalDateTime(_))) => {
            zone_hint(format!("{value}Z"))
        }
        (Family::Instant, Literal::Other(value @ Value::Date(_))) => {
            zone_hint(format!("{value}T00:00:00Z"))
        }
        (Family::WallClock, Literal::Other(Value::DateTime(_))) => {
            "the column has no zone: leave out the offset".into()
        }
        (Family::Date, _) => "write a date, such as 2024-03-01".into(),
        (Family::Time, _) => "write a time of day, such as 08:15:00".into(),
        (Family::WallClock, _) => "write a time such as 2024-03-01T08:15:00".into(),
        (Family::Instant, _) => "write an instant, such as 2024-03-01T08:15:00Z".into(),
        _ => format!("compare it with {}", describe(family)).into(),
    }
}

/// What to do about a literal without a zone, given the same time in UTC.
fn zone_hint(in_utc: String) -> Hint {
    hint![
        format!("no zone is guessed: write {in_utc} for UTC, or name a zone with "),
        Setting::TimeZone,
    ]
}

/// The setting that gives a column another type.
fn declare(column: &Field, new_type: &str) -> Setting {
    Setting::declare(format_args!("{}: {new_type}", Name(column.name())))
}

fn shortened(literal: &Literal) -> String {
    excerpt(literal.to_string().as_bytes(), MAX_LITERAL_CHARS)
}

pub(crate) fn family_of(literal: &Literal) -> Family {
    match literal {
        Literal::Number(..) => Family::Number,
        Literal::Other(value) => with_cell(value, |_, data_type| type_info(data_type).family),
    }
}

pub(crate) fn describe(family: Family) -> &'static str {
    match family {
        Family::Bool => "a Bool",
        Family::Number => "a number",
        Family::String => "text",
        Family::Binary => "bytes",
        Family::Uuid => "a UUID",
        Family::Date => "a date",
        Family::Time => "a time of day",
        Family::Instant => "an instant",
        Family::WallClock => "a wall-clock time",
        Family::Interval => "an interval",
        Family::Nested => "a list, a map or a struct",
    }
}

/// Why a pattern is refused. Only the last line of a syntax error does not repeat the pattern.
fn regex_reason(error: &BuildError) -> String {
    if let Some(limit) = error.size_limit() {
        return format!("it exceeds the limit of {limit} bytes when it is compiled");
    }
    let syntax_error = error.syntax_error();
    let message = syntax_error.map_or_else(|| error.to_string(), ToString::to_string);
    let last_line = message.lines().last().unwrap_or_default();
    last_line.trim_start_matches("error: ").to_string()
}
