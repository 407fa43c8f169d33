//! Random conditions, and the reference evaluator: one row at a time, in big rationals, straight
//! from the definitions.

use std::{cmp::Ordering, fmt};

use num_bigint::BigInt;
use num_rational::BigRational;
use tamis::{DataType, Field, FloatOrder, Literal, Value};

use super::{
    Dice,
    data::{self, Data, EDGES, NUMBERS, UNITS},
};

#[derive(Clone, Debug)]
pub enum Constant {
    Number(String, Option<&'static str>),
    Other(Value),
}

#[derive(Clone, Debug)]
pub enum Expr {
    Compare(usize, &'static str, Constant),
    Pair(usize, &'static str, usize),
    Between(usize, Constant, Constant),
    In(usize, Vec<Constant>),
    IsMissing(usize),
    IsNan(usize),
    Like(usize, &'static str, String),
    Not(Box<Expr>),
    Chain(&'static str, Vec<Expr>),
}

pub const OPERATORS: [&str; 6] = ["=", "!=", "<", "<=", ">", ">="];

fn kind(field: &Field) -> String {
    let name = field.data_type().to_string();
    match name.split('(').next().unwrap() {
        _ if NUMBERS.contains(&field.data_type()) => format!("number {}", field.unit().is_some()),
        "Date" => "LocalDateTime".into(),
        name => name.into(),
    }
}

impl Expr {
    pub fn random(dice: &mut Dice, data: &Data, order: FloatOrder, depth: usize) -> Self {
        if depth > 0 && !dice.one_in(3) {
            let (word, count) = (dice.pick(&["and", "or", "not"]), 2 + dice.below(3));
            let mut term = || Self::random(dice, data, order, depth - 1);
            return if word == "not" {
                Self::Not(Box::new(term()))
            } else {
                Self::Chain(word, (0..count).map(|_| term()).collect())
            };
        }
        let fields = data.schema.fields();
        let (column, other) = (dice.below(fields.len()), dice.below(fields.len()));
        let data_type = fields[column].data_type();
        let has_order = !matches!(data_type, DataType::Bool | DataType::Interval);
        let (operator, choice, members) = (
            dice.pick(&OPERATORS[..if has_order { 6 } else { 2 }]),
            dice.below(10),
            dice.pick(&[0, 1, 2, 3, 5, 40]),
        );
        let mut constant = || constant(dice, data, column, order);
        match choice {
            0 => Self::IsMissing(column),
            1 if NUMBERS.contains(&data_type) => Self::IsNan(column),
            1 | 2 if data_type == DataType::String => Self::Like(
                column,
                dice.pick(&["like", "like", "ilike"]),
                dice.text(&["%", "%", "_", "a", "b", "abcdefg", "é", "\n"], 3),
            ),
            3 if has_order => Self::Between(column, constant(), constant()),
            4 => Self::In(column, (0..members).map(|_| constant()).collect()),
            5..=7 if kind(&fields[column]) == kind(&fields[other]) => {
                Self::Pair(column, operator, other)
            }
            _ => Self::Compare(column, operator, constant()),
        }
    }

    /// True, false, or `None` for unknown.
    pub fn truth(&self, fields: &[Field], row: &[Value], order: FloatOrder) -> Option<bool> {
        let present = |column: usize| Some(&row[column]).filter(|value| **value != Value::Missing);
        let against = |column: usize, constant: &Constant| {
            Some(compare_constant(
                present(column)?,
                &fields[column],
                constant,
                order,
            ))
        };
        match self {
            Self::Compare(column, operator, constant) => {
                Some(holds(against(*column, constant)?, operator))
            }
            Self::Pair(a, operator, b) => Some(holds(
                compare(
                    [present(*a)?, present(*b)?],
                    [&fields[*a], &fields[*b]],
                    order,
                ),
                operator,
            )),
            Self::Between(column, least, most) => {
                Some(against(*column, least)?.is_ge() && against(*column, most)?.is_le())
            }
            Self::In(column, members) => present(*column).map(|_| {
                members
                    .iter()
                    .any(|member| against(*column, member) == Some(Ordering::Equal))
            }),
            Self::IsMissing(column) => Some(present(*column).is_none()),
            Self::IsNan(column) => {
                present(*column).map(|value| matches!(value, Value::Float(float) if float.is_nan()))
            }
            Self::Like(column, word, pattern) => {
                let chars = |text: &str| {
                    if *word == "ilike" {
                        text.to_lowercase()
                    } else {
                        text.into()
                    }
                    .chars()
                    .collect::<Vec<_>>()
                };
                Some(is_like(
                    &chars(&present(*column)?.to_string()),
                    &chars(pattern),
                ))
            }
            Self::Not(inner) => inner.truth(fields, row, order).map(|truth| !truth),
            Self::Chain(word, terms) => {
                let (truths, decisive): (Vec<_>, _) = (
                    terms
                        .iter()
                        .map(|term| term.truth(fields, row, order))
                        .collect(),
                    *word == "or",
                );
                if truths.contains(&Some(decisive)) {
                    Some(decisive)
                } else {
                    (!truths.contains(&None)).then_some(!decisive)
                }
            }
        }
    }

    pub fn kept(&self, data: &Data, order: FloatOrder) -> Vec<usize> {
        (0..data.rows.len())
            .filter(|&row| self.truth(data.schema.fields(), &data.rows[row], order) == Some(true))
            .collect()
    }
}

fn constant(dice: &mut Dice, data: &Data, column: usize, order: FloatOrder) -> Constant {
    let field = &data.schema.fields()[column];
    let seen = (!data.rows.is_empty() && dice.one_in(2))
        .then(|| data.rows[dice.below(data.rows.len())][column].clone())
        .filter(|value| *value != Value::Missing);
    let like = match field.data_type() {
        DataType::Time(_) => DataType::Time(tamis::Resolution::Nanos),
        DataType::DateTime(_) => DataType::DateTime(tamis::Resolution::Nanos),
        DataType::LocalDateTime(_) => dice.pick(&[
            DataType::Date,
            DataType::LocalDateTime(tamis::Resolution::Nanos),
        ]),
        own if !NUMBERS.contains(&own) => own,
        _ => {
            let family = field.unit().map(|unit| {
                UNITS
                    .into_iter()
                    .find(|family| family.contains(&unit.to_string().as_str()))
                    .unwrap()
            });
            let text = match seen.map(|value| value.to_string().to_lowercase()) {
                Some(text) if order == FloatOrder::Total || !text.contains('n') => text,
                _ => dice.word(EDGES).into(),
            };
            return Constant::Number(text, family.map(|family| dice.pick(family)));
        }
    };
    Constant::Other(seen.unwrap_or_else(|| data::value(dice, like, true)))
}

fn holds(ordering: Ordering, operator: &str) -> bool {
    if operator == "!=" {
        ordering.is_ne()
    } else {
        operator.contains(['<', '=', '>'][(ordering as i8 + 1) as usize])
    }
}

fn is_like(text: &[char], pattern: &[char]) -> bool {
    match pattern.split_first() {
        None => text.is_empty(),
        Some(('%', rest)) => (0..=text.len()).any(|skipped| is_like(&text[skipped..], rest)),
        Some((own, rest)) => {
            text.first()
                .is_some_and(|first| *own == '_' || own == first)
                && is_like(&text[1..], rest)
        }
    }
}

pub fn exact(text: &str) -> BigRational {
    let (digits, exponent) = text.split_once('e').unwrap_or((text, "0"));
    let exponent = exponent.parse::<i32>().unwrap()
        - digits
            .split_once('.')
            .map_or(0, |(_, fraction)| fraction.len() as i32);
    BigRational::from(digits.replace('.', "").parse::<BigInt>().unwrap())
        * BigRational::from(BigInt::from(10)).pow(exponent)
}

/// A quantity in metres or kelvins.
pub fn in_base(amount: BigRational, unit: &str) -> BigRational {
    match unit {
        "cm" => amount / exact("100"),
        "km" => amount * exact("1000"),
        "ft" => amount * exact("0.3048"),
        "degC" => amount + exact("273.15"),
        "degF" => (amount + exact("459.67")) / exact("1.8"),
        _ => amount,
    }
}

/// A number: its class (-1 for minus infinity, 0 for finite, 1 for infinity, 2 for NaN) and its
/// amount.
type Amount = (i8, BigRational);

fn not_finite(float: f64) -> Option<Amount> {
    (!float.is_finite()).then(|| {
        (
            if float.is_nan() {
                2
            } else {
                float.signum() as i8
            },
            exact("0"),
        )
    })
}

/// Of two equally short and equally near decimals, the even one.
fn shortest<F: fmt::LowerExp + std::str::FromStr + PartialEq + Copy>(float: F) -> String {
    let any = format!("{float:e}");
    let digits = any
        .split('e')
        .next()
        .unwrap()
        .bytes()
        .filter(u8::is_ascii_digit)
        .count()
        - 1;
    Some(format!("{float:.digits$e}"))
        .filter(|even| even.parse().ok() == Some(float))
        .unwrap_or(any)
}

/// Across units a float stands for its shortest decimal, and otherwise for what it represents.
pub fn amount(value: &Value, field: &Field, across_units: bool) -> Amount {
    let own = match *value {
        Value::Float(float) if !float.is_finite() => return not_finite(float).unwrap(),
        Value::Float(float) if !across_units => BigRational::from_float(float).unwrap(),
        Value::Float(float) if field.data_type() == DataType::Float32 => {
            exact(&shortest(float as f32))
        }
        Value::Float(float) => exact(&shortest(float)),
        Value::Decimal(digits, scale) => exact(&format!("{digits}e-{scale}")),
        Value::Int(int) => exact(&int.to_string()),
        _ => unreachable!(),
    };
    (
        0,
        if across_units {
            in_base(own, &field.unit().unwrap().to_string())
        } else {
            own
        },
    )
}

/// For a zero, whether it is positive.
fn zero_sign(value: &Value) -> Option<bool> {
    match *value {
        Value::Float(float) => (float == 0.0).then_some(float.is_sign_positive()),
        Value::Int(int) | Value::Decimal(int, _) => (int == 0).then_some(true),
        _ => None,
    }
}

fn then_zeros(ordering: Ordering, signs: [Option<bool>; 2], order: FloatOrder) -> Ordering {
    if let ([Some(a), Some(b)], FloatOrder::Total) = (signs, order) {
        ordering.then(a.cmp(&b))
    } else {
        ordering
    }
}

pub fn compare([a, b]: [&Value; 2], fields: [&Field; 2], order: FloatOrder) -> Ordering {
    let key = |value: &Value| match value.clone() {
        Value::Bool(bit) => (i128::from(bit), Vec::new()),
        Value::Date(days) => (i128::from(days) * 86_400_000_000_000, Vec::new()),
        Value::Time(nanos) => (nanos.into(), Vec::new()),
        Value::DateTime(nanos) | Value::LocalDateTime(nanos) => (nanos, Vec::new()),
        Value::Binary(bytes) => (0, bytes),
        Value::Uuid(bytes) => (0, bytes.into()),
        other => (0, other.to_string().into()),
    };
    if !matches!(a, Value::Int(_) | Value::Float(_) | Value::Decimal(..)) {
        return key(a).cmp(&key(b));
    }
    let across = fields[0].unit() != fields[1].unit();
    then_zeros(
        amount(a, fields[0], across).cmp(&amount(b, fields[1], across)),
        [a, b].map(zero_sign),
        order,
    )
}

fn compare_constant(
    value: &Value,
    field: &Field,
    constant: &Constant,
    order: FloatOrder,
) -> Ordering {
    let (text, unit) = match constant {
        Constant::Other(other) => return compare([value, other], [field; 2], order),
        Constant::Number(text, unit) => (
            text,
            unit.filter(|unit| Some(unit.to_string()) != field.unit().map(ToString::to_string)),
        ),
    };
    let (double, is_float) = (
        text.parse::<f64>().unwrap(),
        matches!(value, Value::Float(_)),
    );
    let rounded = match field.data_type() {
        DataType::Float16 => half::f16::from_f64(double).to_f64(),
        DataType::Float32 => text.parse::<f32>().unwrap().into(),
        _ => double,
    };
    let (own, sign) = match (not_finite(double), unit) {
        (Some(own), _) => (own, None),
        (_, Some(unit)) => (
            (0, in_base(exact(text), unit)),
            zero_sign(&Value::Float(double)),
        ),
        _ if is_float && text.contains(['.', 'e']) && rounded.is_finite() => (
            (0, BigRational::from_float(rounded).unwrap()),
            zero_sign(&Value::Float(rounded)),
        ),
        _ => ((0, exact(text)), zero_sign(&Value::Float(double))),
    };
    then_zeros(
        amount(value, field, unit.is_some()).cmp(&own),
        [zero_sign(value).filter(|_| is_float), sign],
        order,
    )
}

impl fmt::Display for Constant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(text, unit) => write!(
                f,
                "{text}{}",
                unit.map_or(String::new(), |unit| format!("@{unit}"))
            ),
            Self::Other(value) => Literal::from(value.clone()).fmt(f),
        }
    }
}

impl fmt::Display for Expr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fn joined(items: &[impl ToString], separator: &str) -> String {
            items
                .iter()
                .map(ToString::to_string)
                .collect::<Vec<_>>()
                .join(separator)
        }
        match self {
            Self::Compare(column, operator, constant) => {
                write!(f, "c{column} {operator} {constant}")
            }
            Self::Pair(a, operator, b) => write!(f, "c{a} {operator} c{b}"),
            Self::Between(column, least, most) => write!(f, "c{column} between {least} and {most}"),
            Self::In(column, members) => write!(f, "c{column} in ({})", joined(members, ", ")),
            Self::IsMissing(column) => write!(f, "c{column} is null"),
            Self::IsNan(column) => write!(f, "c{column} is nan"),
            Self::Like(column, word, pattern) => write!(f, "c{column} {word} '{pattern}'"),
            Self::Not(inner) => write!(f, "not ({inner})"),
            Self::Chain(word, terms) => write!(f, "({})", joined(terms, &format!(" {word} "))),
        }
    }
}
