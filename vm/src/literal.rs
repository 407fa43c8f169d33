//! The constants of a condition, kept exactly as they were given.
//!
//! **Nothing here rounds a number.** What `0.1` means depends on the column that it is compared
//! with, and only the binder knows that. A literal prints in the syntax that parses back to it.

use std::fmt;

use num_rational::BigRational;
use tamis_core::{
    text::Quoted,
    types::{MAX_PRECISION, float_key, key_float},
    value::Value,
};
use tamis_units::{
    Unit,
    exact::{FloatWidth, decimal, scaled},
};

/// A constant in a condition.
#[derive(Clone, Debug, PartialEq)]
pub enum Literal {
    /// A number, perhaps with a unit.
    Number(Number, Option<Unit>),
    /// Any value but a number.
    Other(Value),
}

/// A number with all its digits.
#[derive(Clone, Debug, PartialEq)]
pub enum Number {
    /// An integer.
    Whole(i128),
    /// Decimal text with a point, an exponent or a plus sign, or with more digits than `Whole` holds.
    Text(Box<str>),
    /// An infinity or NaN, as its [`float_key`].
    NotFinite(i64),
}

impl Number {
    /// The number that a programmer wrote to get this float. That is its shortest decimal, or all
    /// its digits if it is a whole `Float64` of the size of a 64-bit integer.
    pub fn from_float(float: f64, width: FloatWidth) -> Self {
        if !float.is_finite() {
            return Self::NotFinite(float_key(float));
        }
        let is_integer = float.fract() == 0.0 && float.abs() <= u64::MAX as f64;
        if is_integer && width == FloatWidth::Double {
            return Self::Text(format!("{float:.1}").into());
        }
        Self::Text(width.shortest_text(float, &mut ryu::Buffer::new()).into())
    }

    /// Its exact value. There is none if it is not finite, or if its exponent is too large.
    pub fn exact(&self) -> Option<BigRational> {
        match self {
            Self::Whole(whole) => Some(scaled(*whole, 0)),
            Self::Text(text) => decimal(text),
            Self::NotFinite(_) => None,
        }
    }

    /// Its text, if that has a point or an exponent.
    pub fn real_text(&self) -> Option<&str> {
        match self {
            Self::Text(text) if text.contains(['.', 'e', 'E']) => Some(text),
            _ => None,
        }
    }
}

impl From<Value> for Literal {
    fn from(value: Value) -> Self {
        let number = match value {
            Value::Int(whole) | Value::Decimal(whole, 0) => Number::Whole(whole),
            Value::Float(float) => Number::from_float(float, FloatWidth::Double),
            // No column has such a scale, but a caller may build the value.
            Value::Decimal(digits, scale) if scale > MAX_PRECISION => {
                Number::Text(format!("{digits}e-{scale}").into())
            }
            Value::Decimal(..) => Number::Text(value.to_string().into()),
            other => return Self::Other(other),
        };
        Self::Number(number, None)
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Whole(whole) => write!(f, "{whole}"),
            Self::Text(text) => f.write_str(text),
            Self::NotFinite(key) => f.write_str(&key_float(*key).to_string().to_lowercase()),
        }
    }
}

impl fmt::Display for Literal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number, None) => write!(f, "{number}"),
            Self::Number(number, Some(unit)) => write!(f, "{number}@{unit}"),
            Self::Other(value) => write_value(f, value),
        }
    }
}

fn write_value(f: &mut fmt::Formatter<'_>, value: &Value) -> fmt::Result {
    match value {
        Value::Missing => f.write_str("null"),
        Value::String(text) => write!(f, "{}", Quoted('\'', text)),
        Value::Binary(_) => write!(f, "x'{value}'"),
        Value::Uuid(_) => write!(f, "UUID '{value}'"),
        Value::Interval(months, days, millis) => write!(f, "INTERVAL({months}, {days}, {millis})"),
        _ => write!(f, "{value}"),
    }
}
