//! The operations of a formula. The binder writes every function in terms of these few.
//!
//! The result is missing if an operand is, except for `IsMissing`, `And`, `Or` and `Select`.

use std::{fmt, sync::Arc};

use tamis_core::calendar::month_length;
use tamis_units::exact::FloatWidth;

use super::{
    key_set::KeySet,
    real::Rounding,
    scalar::{Reading, Scalar},
    zone::Zone,
};
use crate::{condition::Operator, kernel::Pattern};

/// What a register holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sort {
    /// True or false.
    Bool,
    /// Exact numbers.
    Number,
    /// Text or other bytes.
    Bytes,
}

/// What one instruction does. `a`, `b` and `c` are its operands.
#[derive(Clone, Debug)]
pub enum Operation {
    /// Reads the column at this position.
    Column(usize, Reading),
    /// The same value in every row.
    Constant(Scalar<'static>),
    /// The result of the formula's nested condition with this number.
    Condition(usize),
    /// `a + b`.
    Add,
    /// `a - b`.
    Subtract,
    /// `a × b`.
    Multiply,
    /// `a / b`, which is missing if `b` is zero.
    Divide,
    /// The remainder of `a / b`, with the sign of `a`.
    Remainder,
    /// `a / b` as a whole number.
    Quotient(Rounding),
    /// The magnitude of `a`.
    Abs,
    /// -1 or 1, and missing if `a` is zero.
    Sign,
    /// The `Float64` nearest to `a`.
    Nearest,
    /// The exact binary value of the float that is written as `a`.
    Represented(FloatWidth),
    /// What the float whose exact value is the integer `a` is written as. If there is no such float,
    /// it is a number that none is written as.
    Written(FloatWidth),
    /// A function of the `Float64`s nearest to the operands.
    Float(FloatFunction),
    /// Compares two numbers, or two strings of bytes.
    Compare(Operator),
    /// Whether `a` is missing.
    IsMissing,
    /// Whether `a` is NaN.
    IsNan,
    /// `not a`.
    Not,
    /// `a and b`, with three values.
    And,
    /// `a or b`, with three values.
    Or,
    /// `b` if `a` is true, and otherwise `c`.
    Select,
    /// A part of the date that is `a` whole days after 1970-01-01.
    Civil(CivilPart),
    /// The seconds by which a zone is ahead of UTC, `a` whole seconds after 1970.
    Offset(Arc<Zone>),
    /// The instant `a`, rounded to a multiple of `b` seconds on the wall clock of a zone.
    RoundInZone(Arc<Zone>, Rounding),
    /// A function of text.
    Text(TextFunction),
    /// Whether the text `a` matches a pattern.
    Matches(Arc<Pattern>),
    /// Whether the operands together are one of some keys.
    Member(Arc<KeySet>),
    /// The number of that key in its set, or -1.
    KeyNumber(Arc<KeySet>),
    /// The first group of a pattern in the text `a`, or else its whole match, or missing.
    Extract(Arc<Pattern>),
    /// The text `a`, with `b` in the place of each match of a pattern.
    ReplaceMatches(Arc<Pattern>),
}

/// A function whose result is rounded to a `Float64`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FloatFunction {
    Sqrt,
    Exp,
    Ln,
    Log10,
    Pow,
}

impl FloatFunction {
    /// Its value, with the same bits on every machine. Only `Pow` uses `b`.
    #[inline(always)]
    pub fn of(self, a: f64, b: f64) -> f64 {
        match self {
            // IEEE 754 fixes every bit of a square root.
            Self::Sqrt => a.sqrt(),
            Self::Exp => libm::exp(a),
            Self::Ln => libm::log(a),
            Self::Log10 => libm::log10(a),
            Self::Pow => libm::pow(a, b),
        }
    }
}

/// A part of a date.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CivilPart {
    Year,
    Month,
    Day,
    /// The first day of its period of so many months, in days after 1970-01-01.
    Start(u32),
}

impl CivilPart {
    /// This part of the date `days` after 1970-01-01.
    #[inline]
    pub fn of(self, days: i32) -> i64 {
        let (year, month, day) = tamis_core::calendar::civil(days.into());
        match self {
            Self::Year => year,
            Self::Month => month.into(),
            Self::Day => day.into(),
            Self::Start(months) => {
                // The calendar repeats after 400 years.
                let length = |month| month_length(year.rem_euclid(400) as u32, month);
                let whole_months: u32 = (month - (month - 1) % months..month).map(length).sum();
                i64::from(days) - i64::from(whole_months + day - 1)
            }
        }
    }
}

/// A function whose first operand is text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TextFunction {
    Length,
    Lower,
    Upper,
    Trim,
    Substr,
    Concat,
    StartsWith,
    EndsWith,
    Contains,
    Replace,
    SplitPart,
}

/// The name of an operation, as a printed program shows it.
impl fmt::Display for Operation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = match self {
            Self::Column(column, _) => return write!(f, "column {column}"),
            Self::Constant(value) => return write!(f, "constant {value}"),
            Self::Condition(number) => return write!(f, "condition {number}"),
            Self::Compare(operator) => return write!(f, "compare {}", operator.symbol()),
            Self::Matches(pattern) => return pattern.fmt(f),
            Self::KeyNumber(keys) => return write!(f, "number among {} keys", keys.len()),
            Self::Extract(pattern) => return write!(f, "extract what {pattern}"),
            Self::ReplaceMatches(pattern) => return write!(f, "replace what {pattern}"),
            Self::Member(keys) => return write!(f, "in {} keys", keys.len()),
            Self::Offset(_) => return f.write_str("zone offset"),
            Self::RoundInZone(_, rounding) => format!("{rounding:?} in zone"),
            Self::Represented(width) => format!("binary value of {width:?}"),
            Self::Written(width) => format!("written value of {width:?}"),
            Self::Quotient(rounding) => format!("{rounding:?} of quotient"),
            Self::Float(function) => format!("{function:?}"),
            Self::Civil(part) => format!("{part:?}"),
            Self::Text(function) => format!("{function:?}"),
            other => format!("{other:?}"),
        };
        f.write_str(&name.to_lowercase())
    }
}
