//! The constants of a condition, and the Rust types that convert into one without loss.

use std::{fmt, str::FromStr};

use tamis_parser::syntax::parse_literal;
use tamis_units::exact::FloatWidth;
use tamis_vm::literal::{self, Number};

use crate::{Error, Result, Unit, Value, error::CallError};

/// A constant, kept exactly. A float stands for its shortest decimal, so `0.1` means the same as in
/// text.
///
/// ```
/// use tamis::{Literal, col};
///
/// let warm = col("temperature").gt(Literal::from(21).with_unit("degC".parse()?)?);
/// let recent = col("day").ge("2024-03-01".parse::<Literal>()?);
/// assert_eq!((warm & recent).to_string(), "temperature > 21@degC and day >= 2024-03-01");
/// # Ok::<(), tamis::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Literal(pub(crate) literal::Literal);

impl Literal {
    /// This number in a unit.
    ///
    /// # Errors
    ///
    /// Fails if it is not a number.
    pub fn with_unit(self, unit: Unit) -> Result<Self> {
        match self.0 {
            literal::Literal::Number(number, _) => {
                Ok(Self(literal::Literal::Number(number, Some(unit))))
            }
            other => Err(CallError::UnitOnNonNumber(other.to_string()).into()),
        }
    }
}

/// Implements `From` for each list of types, by way of a `Value` or a literal of the VM.
macro_rules! from {
    ($($($type:ty),* => |$value:ident| $body:expr;)*) => {$($(
        impl From<$type> for Literal {
            fn from($value: $type) -> Self {
                Self($body.into())
            }
        }
    )*)*};
}

from! {
    Value => |value| value;
    bool => |bit| Value::Bool(bit);
    i8, i16, i32, i64, u8, u16, u32, u64 => |int| Value::Int(int.into());
    i128 => |int| Value::Int(int);
    isize, usize => |int| Value::Int(int as i128);
    f64 => |float| Value::Float(float);
    String => |text| Value::String(text);
    &str, &String => |text| Value::String(text.into());
    Vec<u8> => |bytes| Value::Binary(bytes);
    &[u8] => |bytes| Value::Binary(bytes.into());
}

/// The shortest decimal of an `f32` differs from that of the same number as an `f64`.
impl From<f32> for Literal {
    fn from(float: f32) -> Self {
        let number = Number::from_float(float.into(), FloatWidth::Single);
        Self(literal::Literal::Number(number, None))
    }
}

/// Parses a literal as it stands in a condition: `'text'`, `21.5@degC`, `2024-03-01`.
impl FromStr for Literal {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        parse_literal(text).map(Self)
    }
}

impl fmt::Display for Literal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
