//! The constants of a condition, kept exactly as they were given.

use std::fmt;

use num_rational::BigRational;
use tamis_units::{
    Unit,
    exact::{FloatWidth, decimal, scaled},
};

use tamis_core::{
    text::Quoted,
    types::{float_key, key_float},
    value::Value,
};

#[derive(Clone, Debug, PartialEq)]
pub enum Literal {
    Number(Number, Option<Unit>),
    /// Any value but a number.
    Other(Value),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Number {
    Whole(i128),
    /// Decimal text with a point or an exponent, or with more digits than `Whole` holds.
    Text(Box<str>),
    /// An infinity or NaN, as its [`float_key`].
    NotFinite(i64),
}

impl Number {
    /// A float stands for the number that was written down: its shortest decimal, or all its digits
    /// if it is whole.
    pub fn from_float(float: f64, width: FloatWidth) -> Self {
        if !float.is_finite() {
            Self::NotFinite(float_key(float))
        } else if float.fract() == 0.0
            && float.abs() <= u64::MAX as f64
            && width == FloatWidth::Double
        {
            Self::Text(format!("{float:.1}").into())
        } else {
            Self::Text(width.shortest_text(float, &mut ryu::Buffer::new()).into())
        }
    }

    /// `None` if it is not finite, or its exponent is out of bounds.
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
            Value::Decimal(digits, scale) if scale > 38 => {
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
        let value = match self {
            Self::Number(number, None) => return write!(f, "{number}"),
            Self::Number(number, Some(unit)) => {
                return write!(f, "{number}@{}", unit.to_string().replace(' ', ""));
            }
            Self::Other(value) => value,
        };
        match value {
            Value::Missing => f.write_str("null"),
            Value::String(text) => write!(f, "{}", Quoted('\'', text)),
            Value::Binary(_) => write!(f, "x'{value}'"),
            Value::Uuid(_) => write!(f, "UUID '{value}'"),
            Value::Interval(months, days, millis) => {
                write!(f, "INTERVAL({months}, {days}, {millis})")
            }
            _ => write!(f, "{value}"),
        }
    }
}
