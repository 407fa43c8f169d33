//! What can be wrong with the text of a condition or a schema.
//!
//! These errors are only about syntax. Whether a condition fits a schema is for the binder to say.
//! The parsers add the span of the text at fault.

use std::fmt;

use tamis_core::{
    ErrorKind,
    error::Cause,
    hint::Hint,
    schema::nearest_name,
    types::{DataType, NAMED_TYPES},
};
use tamis_units::UnitError;
use tamis_vm::condition::{FUNCTIONS, Function};

/// Why a text is not a condition, or not a literal.
#[derive(Debug, thiserror::Error)]
pub enum ConditionSyntaxError {
    /// The grammar does not allow this token here.
    #[error("expected {expected}, found {found}")]
    UnexpectedToken {
        /// What it does allow.
        expected: Expected,
        /// An excerpt of the token.
        found: String,
        /// The kind of the token.
        found_kind: TokenKind,
    },
    /// No token starts with this character.
    #[error("{0:?} has no meaning here")]
    UnexpectedCharacter(char),
    /// This quote has no partner.
    #[error("this {0} is never closed")]
    UnclosedQuote(char),
    /// There is a NUL between quotes.
    #[error("a name or a text cannot hold a NUL")]
    NulInQuotes,
    /// A number is longer than the limit, which is given.
    #[error("this number exceeds the limit of {0} digits")]
    TooManyDigits(usize),
    /// A token starts like a number, and is no literal.
    #[error("{0} is not a number, a date or a time")]
    MalformedNumber(String),
    /// The text after an `@` is not a unit.
    #[error("{0}")]
    Unit(UnitError),
    /// The text of a literal such as `DATE '2024-03-01'` is not of the type that it names.
    #[error("{text} is not a valid {}", .keyword.to_uppercase())]
    MalformedTypedLiteral {
        /// The word that names the type.
        keyword: String,
        /// The text, with its quotes.
        text: String,
    },
    /// A word before `(` names no function.
    #[error("there is no function {0}")]
    UnknownFunction(String),
    /// A `--` touches a value, so that it may be arithmetic.
    #[error("this -- could start a comment, or could be two minus signs")]
    DoubtfulComment,
    /// Both sides of a comparison are literals.
    #[error("this compares two values, and no column")]
    NoColumn,
    /// The condition is too deep or too large. The condition tree words its own limits.
    #[error("{0}")]
    TooLarge(&'static str),
}

/// What the grammar allows at some point.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Expected {
    /// This keyword or punctuation.
    Symbol(&'static str),
    /// The `and` between the bounds of a `between`.
    BetweenAnd,
    /// What may follow a whole condition.
    ConnectiveOrEnd,
    /// What may follow the value of a sort's key.
    AfterSortKey,
    /// One side of a comparison.
    ColumnOrValue,
    /// What follows several values in parentheses.
    Table,
    /// What may follow the value of a function that takes a key.
    KeyOrEnd,
    /// What may follow `is` or `is not`.
    WordAfterIs,
    /// What may follow a column and `not`.
    WordAfterNot,
    /// Any literal.
    Literal,
    /// A literal in single quotes.
    TextLiteral,
    /// The end of the text, after a literal that stands alone.
    EndOfLiteral,
    /// The end of the text, after an aggregate that stands alone.
    EndOfAggregate,
    /// An argument of `intersects`.
    Coordinate,
    /// An argument of `interval`.
    IntervalPart,
}

impl fmt::Display for Expected {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Symbol(symbol) => return write!(f, "`{symbol}`"),
            Self::BetweenAnd => "`and`",
            Self::ConnectiveOrEnd => "`and`, `or` or the end",
            Self::AfterSortKey => "`asc`, `desc`, `,` or the end",
            Self::ColumnOrValue => "a column or a value",
            Self::Table => "`in` and the columns of a table, as in `(a, b) in name(x, y)`",
            Self::KeyOrEnd => "`)`, or one key as in `by a` or `by (a, b)`",
            Self::WordAfterIs => {
                "`missing`, `null`, `present`, `nan`, `true`, `false` or `unknown`"
            }
            Self::WordAfterNot => "`between`, `in`, `like`, `ilike` or `matches`",
            Self::Literal => "a literal",
            Self::TextLiteral => "a text literal",
            Self::EndOfLiteral => "the end of the literal",
            Self::EndOfAggregate => "the end of the aggregate",
            Self::Coordinate => "a coordinate",
            Self::IntervalPart => "a whole number from 0 to 4294967295",
        })
    }
}

/// The kinds of unexpected token that point to different mistakes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TokenKind {
    /// A keyword, or a name without quotes.
    Word,
    /// A name in double quotes or backticks.
    QuotedName,
    /// A comparison operator.
    Operator,
    /// A time of day.
    Time,
    /// Any other token, or the end.
    Other,
}

impl Cause for ConditionSyntaxError {
    fn kind(&self) -> ErrorKind {
        ErrorKind::Condition
    }

    fn hint(&self) -> Option<Hint> {
        let advice = match self {
            Self::UnexpectedToken {
                expected,
                found_kind,
                ..
            } => unexpected_token_advice(*expected, *found_kind)?,
            Self::UnexpectedCharacter(character) => unexpected_character_advice(*character),
            Self::UnknownFunction(name) => return Some(function_advice(name).into()),
            Self::UnclosedQuote(_) => "a quote inside quotes is doubled",
            Self::MalformedNumber(_) => {
                "write a number like 21.5 or 21.5@degC, a date like 2024-03-01, or an instant like \
                 2024-03-01T12:00:00Z; a name that starts with a digit goes in double quotes"
            }
            Self::NoColumn => {
                "put a column's name in double quotes or backticks, even if it is a number; single quotes make text"
            }
            Self::DoubtfulComment => {
                "put a space on each side of it for a comment, or between the signs, as in x - -1"
            }
            Self::NulInQuotes
            | Self::TooManyDigits(_)
            | Self::Unit(_)
            | Self::MalformedTypedLiteral { .. }
            | Self::TooLarge(_) => return None,
        };
        Some(advice.into())
    }
}

/// What SQL, Polars and pandas call some functions, and what to write for each.
const OTHER_SPELLINGS: &[(&[&str], &str)] = &[
    (
        &["int", "integer", "to_int"],
        "cast(x as Int64), or floor(x) to round a number down",
    ),
    (
        &["float", "double", "to_number", "to_numeric"],
        "cast(x as Float64)",
    ),
    (&["str", "string", "to_string"], "cast(x as String)"),
    (&["lag", "shift"], "prev(x), or prev(x by key)"),
    (&["lead"], "prev(x), after a sort in descending order"),
    (&["diff"], "x - prev(x)"),
    (&["is_null", "isnull", "isna"], "x is missing"),
    (&["is_not_null", "notnull", "notna"], "x is present"),
    (&["ifnull", "nvl", "fill_null", "fillna"], "coalesce(x, y)"),
    (&["iif", "ifelse", "if_else", "when"], "if(condition, a, b)"),
    (&["len", "len_chars", "char_length", "strlen"], "length(s)"),
    (&["substring", "slice", "left"], "substr(s, from, count)"),
    (&["strip", "strip_chars"], "trim(s)"),
    (&["regexp_extract", "regexp_substr"], "extract(s, pattern)"),
    (
        &["regexp_replace", "replace_all"],
        "replace_matches(s, pattern, to)",
    ),
    (&["regexp_like", "regexp_matches"], "s matches 'pattern'"),
    (
        &["strptime", "to_date", "to_datetime", "to_timestamp"],
        "parse_time(s, format)",
    ),
    (&["strftime", "to_char"], "format_time(t, format)"),
    (
        &["date_trunc", "truncate"],
        "floor(t, 'month'), or floor(t, 1@h)",
    ),
    (&["power"], "pow(x, y)"),
    (&["avg", "average"], "mean(x)"),
    (&["stddev", "stddev_samp", "stdev"], "std(x)"),
    (&["n_unique", "nunique"], "count_distinct(x)"),
];

/// Our spelling of `name`, or the function whose name is most like it, or else the names of all.
fn function_advice(name: &str) -> String {
    let is_named = |other: &&str| other.eq_ignore_ascii_case(name);
    if let Some((_, ours)) = OTHER_SPELLINGS
        .iter()
        .find(|(others, _)| others.iter().any(is_named))
    {
        return format!("write {ours}");
    }
    let names = FUNCTIONS.iter().map(|function| function.name);
    match nearest_name(name, names.clone()).and_then(Function::named) {
        Some(function) => format!("did you mean {function}?"),
        None => format!("the functions are {}", Vec::from_iter(names).join(", ")),
    }
}

fn unexpected_token_advice(expected: Expected, found: TokenKind) -> Option<&'static str> {
    match (found, expected) {
        (TokenKind::Other, Expected::KeyOrEnd) => Some("for two rows back, write prev(prev(x))"),
        (
            TokenKind::Word | TokenKind::QuotedName,
            Expected::Literal | Expected::TextLiteral | Expected::EndOfLiteral,
        ) => Some("text goes in single quotes"),
        (TokenKind::Word, _) => {
            Some("a name with spaces, or that is a keyword, goes in double quotes")
        }
        // As in `1 < x < 5`.
        (TokenKind::Operator, Expected::ConnectiveOrEnd | Expected::BetweenAnd) => {
            Some("for a range, write x between a and b")
        }
        (TokenKind::Time, _) => Some("join a date and its time with T: 2024-03-01T12:00:00"),
        _ => None,
    }
}

fn unexpected_character_advice(character: char) -> &'static str {
    match character {
        '‘' | '’' | '“' | '”' => {
            "use straight quotes: 'text' for text, and \"a name\" for a column"
        }
        '&' | '|' => "write `and` or `or`",
        '^' => "for a power, write pow(x, y)",
        '[' | '{' => {
            "a list goes in parentheses, as in x in (1, 2); a name with brackets goes in double quotes"
        }
        _ => "a name with such a character goes in double quotes",
    }
}

/// Why a text is not a schema.
#[derive(Debug, thiserror::Error)]
pub enum SchemaSyntaxError {
    /// A line does not start with a name and a colon.
    #[error("expected `name: Type`")]
    MalformedLine,
    /// No type has this name.
    #[error("{0:?} is not a type")]
    UnknownType(String),
    /// The text after an `@` is not a unit.
    #[error("{0}")]
    Unit(UnitError),
    /// The declaration of one column has several.
    #[error("expected one column, as in 'age: Int64?'")]
    NotOneColumn,
}

impl Cause for SchemaSyntaxError {
    fn kind(&self) -> ErrorKind {
        ErrorKind::Schema
    }

    fn hint(&self) -> Option<Hint> {
        match self {
            Self::MalformedLine => Some("a name that holds a colon goes in double quotes".into()),
            Self::UnknownType(_) => {
                let names: Vec<String> = NAMED_TYPES.iter().map(DataType::to_string).collect();
                let advice = format!(
                    "the types are {} and Decimal(p,s); `?` comes last, after any unit",
                    names.join(", ")
                );
                Some(advice.into())
            }
            Self::Unit(_) | Self::NotOneColumn => None,
        }
    }
}
