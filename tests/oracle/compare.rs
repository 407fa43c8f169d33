//! The order of two values, by its definition. Numbers are compared as fractions of big integers,
//! so nothing here rounds unless the definition says so.

use std::{cmp::Ordering, fmt::LowerExp, str::FromStr};

use num_bigint::BigInt;
use num_rational::BigRational;
use tamis::{DataType, Field, FloatOrder, Value};

use super::data::NANOS_PER_DAY;

/// A number. The variants are in ascending order: NaN equals itself and exceeds all else.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Amount {
    MinusInfinity,
    Finite(BigRational),
    Infinity,
    Nan,
}

impl Amount {
    /// The amount of a value, in which a float counts as the binary fraction that it holds.
    fn of(value: &Value, field: &Field, across_units: bool) -> Self {
        match *value {
            Value::Float(float) if !float.is_finite() => Self::non_finite(float),
            _ if across_units => Self::Finite(value_in_base(value, field)),
            Value::Float(float) => Self::Finite(BigRational::from_float(float).unwrap()),
            _ => Self::Finite(as_written(value, field)),
        }
    }

    /// The amount of a value that is compared with `other`. A float counts as it is written, unless
    /// the other is an integer.
    fn beside(other: &Value, value: &Value, field: &Field, across_units: bool) -> Self {
        match Self::of(value, field, across_units) {
            Self::Finite(_) if !across_units && !matches!(other, Value::Int(_)) => {
                Self::Finite(as_written(value, field))
            }
            amount => amount,
        }
    }

    fn non_finite(float: f64) -> Self {
        if float.is_nan() {
            Self::Nan
        } else if float > 0.0 {
            Self::Infinity
        } else {
            Self::MinusInfinity
        }
    }
}

/// The exact value of a decimal such as `-1.5e3`.
pub fn exact(text: &str) -> BigRational {
    let (mantissa, exponent) = text.split_once('e').unwrap_or((text, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let digits: BigInt = format!("{whole}{fraction}").parse().unwrap();
    let exponent = exponent.parse::<i32>().unwrap() - fraction.len() as i32;
    BigRational::from(digits) * BigRational::from(BigInt::from(10)).pow(exponent)
}

/// Converts an amount of `unit` to metres or kelvins.
pub fn in_base(amount: BigRational, unit: &str) -> BigRational {
    match unit {
        "m" | "K" => amount,
        "cm" => amount / exact("100"),
        "km" => amount * exact("1000"),
        "ft" => amount * exact("0.3048"),
        "degC" => amount + exact("273.15"),
        "degF" => (amount + exact("459.67")) / exact("1.8"),
        _ => panic!("the oracle does not know the unit {unit}"),
    }
}

/// A finite value of a column with a unit, in metres or kelvins.
pub fn value_in_base(value: &Value, field: &Field) -> BigRational {
    in_base(as_written(value, field), &field.unit().unwrap().to_string())
}

/// What a field of a `Float32` or `Float64` column counts as in a sum: the float's shortest decimal
/// if that has up to 15 digits, and otherwise the binary fraction that it holds.
pub fn summed_value(field: &str, type_name: &str) -> BigRational {
    let double: f64 = field.parse().unwrap();
    let text = match type_name {
        "Float32" => shortest(field.parse::<f32>().unwrap()),
        _ => shortest(double),
    };
    let (mantissa, _) = text.split_once('e').unwrap();
    if mantissa.bytes().filter(u8::is_ascii_digit).count() <= 15 {
        exact(&text)
    } else {
        BigRational::from_float(double).unwrap()
    }
}

/// The number that a finite value prints as. For a float, that is its shortest decimal.
fn as_written(value: &Value, field: &Field) -> BigRational {
    exact(&match *value {
        Value::Float(float) if field.data_type() == DataType::Float32 => shortest(float as f32),
        Value::Float(float) if field.data_type() == DataType::Float16 => shortest_half(float),
        Value::Float(float) => shortest(float),
        Value::Decimal(digits, scale) => format!("{digits}e-{scale}"),
        Value::Int(int) => int.to_string(),
        _ => panic!("{value:?} is not a number"),
    })
}

/// The shortest decimal that reads back as `float`. Of two that are equally near, the even one.
pub fn shortest<F: LowerExp + FromStr + PartialEq + Copy>(float: F) -> String {
    let any = format!("{float:e}");
    let (mantissa, _) = any.split_once('e').unwrap();
    let places = mantissa.bytes().filter(u8::is_ascii_digit).count() - 1;
    let even = format!("{float:.places$e}");
    if even.parse().ok() == Some(float) {
        even
    } else {
        any
    }
}

/// The shortest decimal that reads back as a 16-bit float. Of several, the nearest.
fn shortest_half(float: f64) -> String {
    let reads_back = |text: &String| half::f16::from_f64(text.parse().unwrap()).to_f64() == float;
    let candidates = (0..5usize).flat_map(|places| {
        let nearest = format!("{float:.places$e}");
        let (mantissa, exponent) = nearest.split_once('e').unwrap();
        let digits: i32 = mantissa.replace('.', "").parse().unwrap();
        let exponent = exponent.parse::<i32>().unwrap() - places as i32;
        [digits, digits + 1, digits - 1].map(|digits| format!("{digits}e{exponent}"))
    });
    candidates.into_iter().find(reads_back).unwrap()
}

/// For a zero, whether it is positive.
fn zero_sign(value: &Value) -> Option<bool> {
    match *value {
        Value::Float(float) if float == 0.0 => Some(float.is_sign_positive()),
        Value::Int(0) | Value::Decimal(0, _) => Some(true),
        _ => None,
    }
}

/// In the total order, -0.0 is less than 0.0.
fn order_of_zeros(signs: [Option<bool>; 2], order: FloatOrder) -> Ordering {
    match (signs, order) {
        ([Some(left), Some(right)], FloatOrder::Total) => left.cmp(&right),
        _ => Ordering::Equal,
    }
}

/// What a value that is not a number is ordered by.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum SortKey {
    Integer(i128),
    Bytes(Vec<u8>),
}

impl SortKey {
    fn of(value: &Value) -> Self {
        match value.clone() {
            Value::Bool(bit) => Self::Integer(bit.into()),
            Value::Date(days) => Self::Integer(i128::from(days) * NANOS_PER_DAY),
            Value::Time(nanos) => Self::Integer(nanos.into()),
            Value::DateTime(nanos) | Value::LocalDateTime(nanos) => Self::Integer(nanos),
            Value::Binary(bytes) => Self::Bytes(bytes),
            Value::Uuid(bytes) => Self::Bytes(bytes.into()),
            other => Self::Bytes(other.to_string().into()),
        }
    }
}

/// The order of two present values, each from its column.
pub fn compare([left, right]: [&Value; 2], fields: [&Field; 2], order: FloatOrder) -> Ordering {
    if !matches!(left, Value::Int(_) | Value::Float(_) | Value::Decimal(..)) {
        return SortKey::of(left).cmp(&SortKey::of(right));
    }
    let across_units = fields[0].unit() != fields[1].unit();
    Amount::beside(right, left, fields[0], across_units)
        .cmp(&Amount::beside(left, right, fields[1], across_units))
        .then(order_of_zeros([left, right].map(zero_sign), order))
}

/// The order of a present value and a number that is written in a condition.
pub fn compare_with_number(
    value: &Value,
    field: &Field,
    text: &str,
    unit: Option<&str>,
    order: FloatOrder,
) -> Ordering {
    let column_unit = field.unit().map(ToString::to_string);
    let other_unit = unit.filter(|unit| Some(*unit) != column_unit.as_deref());
    let is_float = matches!(value, Value::Float(_));
    let double: f64 = text.parse().unwrap();
    let rounded = match field.data_type() {
        DataType::Float16 => half::f16::from_f64(double).to_f64(),
        DataType::Float32 => text.parse::<f32>().unwrap().into(),
        _ => double,
    };
    // Against floats in its own unit, a number with a point or an exponent is rounded as they were.
    let is_rounded =
        other_unit.is_none() && is_float && text.contains(['.', 'e']) && rounded.is_finite();

    let number = if !double.is_finite() {
        Amount::non_finite(double)
    } else if let Some(unit) = other_unit {
        Amount::Finite(in_base(exact(text), unit))
    } else if is_rounded {
        Amount::Finite(BigRational::from_float(rounded).unwrap())
    } else {
        Amount::Finite(exact(text))
    };
    let number_sign = zero_sign(&Value::Float(if is_rounded { rounded } else { double }));
    let value_sign = zero_sign(value).filter(|_| is_float);
    Amount::of(value, field, other_unit.is_some())
        .cmp(&number)
        .then(order_of_zeros([value_sign, number_sign], order))
}
