//! Arithmetic on the numbers as they were written, one row at a time, in big rationals.
//!
//! A float is read from the text that Rust prints for it, and is rounded by Rust's parser.

use std::{cmp::Ordering, fmt};

use num_bigint::BigInt;
use num_rational::BigRational;
use num_traits::{Signed, Zero};
use tamis::{DataType, Value};

/// Enough decimals to tell on which side of a tie between two floats a number lies.
const ROUNDING_DECIMALS: u32 = 1100;

/// A number.
#[derive(Clone, Debug, PartialEq)]
pub enum Number {
    Exact(BigRational),
    /// An infinity or NaN.
    Beyond(f64),
}

fn power_of_ten(exponent: i32) -> BigRational {
    BigRational::from(BigInt::from(10)).pow(exponent)
}

impl Number {
    /// The value of text such as `-1.5e3`.
    pub fn parse(text: &str) -> Self {
        if let Some(float) = text
            .parse::<f64>()
            .ok()
            .filter(|_| !text.contains(char::is_numeric))
        {
            return Self::Beyond(float);
        }
        let (digits, exponent) = text.split_once('e').unwrap_or((text, "0"));
        let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
        let digits: BigInt = format!("{whole}{fraction}").parse().unwrap();
        let exponent = exponent.parse::<i32>().unwrap() - fraction.len() as i32;
        Self::Exact(power_of_ten(exponent) * digits)
    }

    /// The number that was written down for a float.
    pub fn of_float(float: f64) -> Self {
        Self::parse(&format!("{float:e}"))
    }

    /// The number in a cell, if it has one.
    pub fn of(value: &Value, data_type: DataType) -> Option<Self> {
        Some(match *value {
            Value::Float(float) if data_type == DataType::Float32 => {
                Self::parse(&format!("{:e}", float as f32))
            }
            Value::Float(float) => Self::of_float(float),
            Value::Int(int) => Self::parse(&int.to_string()),
            Value::Decimal(digits, scale) => Self::parse(&format!("{digits}e-{scale}")),
            _ => return None,
        })
    }

    /// The nearest float.
    pub fn nearest(&self) -> f64 {
        match self {
            Self::Beyond(float) => *float,
            Self::Exact(exact) => {
                let scaled = exact.numer() * BigInt::from(10).pow(ROUNDING_DECIMALS);
                let more = u8::from(!(&scaled % exact.denom()).is_zero());
                let digits = scaled / exact.denom();
                let text = format!("{digits}{more}e-{}", ROUNDING_DECIMALS + 1);
                text.parse::<f64>().unwrap() + 0.0
            }
        }
    }

    /// A float with the same sign, which is all that matters beside an infinity.
    fn stand_in(&self) -> f64 {
        match self {
            Self::Beyond(float) => *float,
            Self::Exact(exact) if exact.is_zero() => 0.0,
            Self::Exact(exact) if exact.is_negative() => -1.0,
            Self::Exact(_) => 1.0,
        }
    }

    /// NaN equals NaN, and is above everything else.
    pub fn order(&self, other: &Self) -> Ordering {
        if let (Self::Exact(a), Self::Exact(b)) = (self, other) {
            return a.cmp(b);
        }
        let (a, b) = (self.stand_in(), other.stand_in());
        a.partial_cmp(&b).unwrap_or(a.is_nan().cmp(&b.is_nan()))
    }

    fn map(self, exact: impl Fn(BigRational) -> BigRational) -> Self {
        match self {
            Self::Exact(value) => Self::Exact(exact(value)),
            beyond => beyond,
        }
    }
}

/// An expression whose value is a number.
#[derive(Clone, Debug)]
pub enum Term {
    Column(usize),
    Literal(String),
    /// One of `+ - * / %`.
    Binary(char, Box<[Term; 2]>),
    /// `-`, `abs`, `floor`, `ceil` or `sqrt`.
    Unary(&'static str, Box<Term>),
    Round(Box<Term>, i32),
    /// `least`, `greatest` or `coalesce`.
    Choice(&'static str, Box<[Term; 2]>),
    If(Box<Check>, Box<[Term; 2]>),
}

/// A condition on such expressions.
#[derive(Clone, Debug)]
pub enum Check {
    Compare(&'static str, [Term; 2]),
    Between([Term; 3]),
    In(Term, Vec<String>),
    IsMissing(Term),
    IsNan(Term),
    Not(Box<Check>),
    /// `and` or `or`.
    Join(&'static str, Box<[Check; 2]>),
    /// `is true`, `is false` or `is unknown`.
    Is(Box<Check>, Option<bool>),
}

/// The numbers of one row.
pub type Row = [Option<Number>];

impl Term {
    /// Its value in a row, or `None` if that is missing.
    pub fn value(&self, row: &Row) -> Option<Number> {
        match self {
            Self::Column(column) => row[*column].clone(),
            Self::Literal(text) => Some(Number::parse(text)),
            Self::Binary(symbol, sides) => {
                binary(*symbol, sides[0].value(row)?, sides[1].value(row)?)
            }
            Self::Unary(name, term) => unary(name, term.value(row)?),
            Self::Round(term, digits) => {
                let shift = power_of_ten(*digits);
                Some(
                    term.value(row)?
                        .map(|value| (value * &shift).round() / &shift),
                )
            }
            Self::Choice("coalesce", terms) => terms[0].value(row).or(terms[1].value(row)),
            Self::Choice(name, terms) => {
                let (a, b) = (terms[0].value(row)?, terms[1].value(row)?);
                let takes_first = a.order(&b).is_le() == (*name == "least");
                Some(if takes_first { a } else { b })
            }
            Self::If(check, terms) => terms[usize::from(check.truth(row) != Some(true))].value(row),
        }
    }
}

fn binary(symbol: char, a: Number, b: Number) -> Option<Number> {
    if "/%".contains(symbol) && b.stand_in() == 0.0 {
        return None;
    }
    if let (Number::Exact(a), Number::Exact(b)) = (&a, &b) {
        return Some(Number::Exact(match symbol {
            '+' => a + b,
            '-' => a - b,
            '*' => a * b,
            '/' => a / b,
            _ => a - (a / b).trunc() * b,
        }));
    }
    let (x, y) = (a.stand_in(), b.stand_in());
    Some(Number::of_float(match symbol {
        '+' => x + y,
        '-' => x - y,
        '*' => x * y,
        '/' => x / y,
        _ if x.is_finite() && y.is_infinite() => return Some(a),
        _ => f64::NAN,
    }))
}

fn unary(name: &str, number: Number) -> Option<Number> {
    Some(match (name, number) {
        ("sqrt", number) if number.stand_in() < 0.0 => return None,
        ("sqrt", number) => Number::of_float(number.nearest().sqrt()),
        ("-", Number::Beyond(float)) => Number::Beyond(-float),
        ("abs", Number::Beyond(float)) => Number::Beyond(float.abs()),
        ("-", number) => number.map(|value| -value),
        ("abs", number) => number.map(|value| value.abs()),
        ("floor", number) => number.map(|value| value.floor()),
        (_, number) => number.map(|value| value.ceil()),
    })
}

fn compare(symbol: &str, a: Option<Number>, b: Option<Number>) -> Option<bool> {
    let holds_for = match a?.order(&b?) {
        Ordering::Less => ["<", "<=", "!="],
        Ordering::Equal => ["=", "<=", ">="],
        Ordering::Greater => [">", ">=", "!="],
    };
    Some(holds_for.contains(&symbol))
}

fn join(word: &str, truths: [Option<bool>; 2]) -> Option<bool> {
    let decisive = word == "or";
    if truths.contains(&Some(decisive)) {
        Some(decisive)
    } else if truths.contains(&None) {
        None
    } else {
        Some(!decisive)
    }
}

impl Check {
    /// Its truth in a row, or `None` if that is unknown.
    pub fn truth(&self, row: &Row) -> Option<bool> {
        match self {
            Self::Compare(symbol, [a, b]) => compare(symbol, a.value(row), b.value(row)),
            Self::Between([term, low, high]) => {
                let is_above = compare(">=", term.value(row), low.value(row));
                join(
                    "and",
                    [is_above, compare("<=", term.value(row), high.value(row))],
                )
            }
            Self::In(term, members) => {
                let value = term.value(row)?;
                Some(members.iter().any(|member| Number::parse(member) == value))
            }
            Self::IsMissing(term) => Some(term.value(row).is_none()),
            Self::IsNan(term) => Some(term.value(row)?.stand_in().is_nan()),
            Self::Not(check) => Some(!check.truth(row)?),
            Self::Join(word, checks) => join(word, [checks[0].truth(row), checks[1].truth(row)]),
            Self::Is(check, truth) => Some(check.truth(row) == *truth),
        }
    }
}

impl fmt::Display for Term {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Column(column) => write!(f, "c{column}"),
            Self::Literal(text) => write!(f, "{text}"),
            Self::Binary(symbol, sides) => write!(f, "({} {symbol} {})", sides[0], sides[1]),
            Self::Unary(name, term) => write!(f, "{name}({term})"),
            Self::Round(term, digits) => write!(f, "round({term}, {digits})"),
            Self::Choice(name, terms) => write!(f, "{name}({}, {})", terms[0], terms[1]),
            Self::If(check, terms) => write!(f, "if({check}, {}, {})", terms[0], terms[1]),
        }
    }
}

impl fmt::Display for Check {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Compare(symbol, [a, b]) => write!(f, "{a} {symbol} {b}"),
            Self::Between([term, low, high]) => write!(f, "{term} between {low} and {high}"),
            Self::In(term, members) => write!(f, "{term} in ({})", members.join(", ")),
            Self::IsMissing(term) => write!(f, "{term} is missing"),
            Self::IsNan(term) => write!(f, "{term} is nan"),
            Self::Not(check) => write!(f, "not ({check})"),
            Self::Join(word, checks) => write!(f, "({}) {word} ({})", checks[0], checks[1]),
            Self::Is(check, None) => write!(f, "({check}) is unknown"),
            Self::Is(check, Some(truth)) => write!(f, "({check}) is {truth}"),
        }
    }
}
