//! The reference evaluator: conditions, evaluated one row at a time, straight from the definitions.
//!
//! An [`Expr`] reaches tamis only as text, so the parser is tested along with the evaluator.

use std::{cmp::Ordering, fmt};

use tamis::{Condition, Field, FloatOrder, Literal, Value};

use super::{
    compare::{compare, compare_with_number},
    data::Data,
};

/// The operators of a comparison.
pub const OPERATORS: [&str; 6] = ["=", "!=", "<", "<=", ">", ">="];

/// A constant in a condition.
#[derive(Clone, Debug)]
pub enum Constant {
    /// A number as it is written, and its unit.
    Number(String, Option<&'static str>),
    /// A value of any other type.
    Other(Value),
}

/// The word between the terms of a chain.
#[derive(Clone, Copy, Debug)]
pub enum Connective {
    /// Every term must be true.
    And,
    /// Some term must be true.
    Or,
}

/// A condition. Columns are given by their positions.
#[derive(Clone, Debug)]
pub enum Expr {
    /// `c0 < 1`
    Compare(usize, &'static str, Constant),
    /// `c0 < c1`
    Pair(usize, &'static str, usize),
    /// `c0 between 1 and 2`
    Between(usize, Constant, Constant),
    /// `c0 in (1, 2)`
    In(usize, Vec<Constant>),
    /// `c0 is null`
    IsMissing(usize),
    /// `c0 is nan`
    IsNan(usize),
    /// `c0 like 'a%'`, or `ilike` to ignore case.
    Like {
        column: usize,
        ignore_case: bool,
        pattern: String,
    },
    /// `not (...)`
    Not(Box<Expr>),
    /// `(... and ... and ...)`
    Chain(Connective, Vec<Expr>),
}

impl Expr {
    /// The same condition, as tamis parses it.
    pub fn condition(&self) -> Condition {
        let text = self.to_string();
        text.parse().expect(&text)
    }

    /// The positions of the rows for which the condition is true.
    pub fn kept(&self, data: &Data, order: FloatOrder) -> Vec<usize> {
        (0..data.rows.len())
            .filter(|&row| self.truth(data.schema.fields(), &data.rows[row], order) == Some(true))
            .collect()
    }

    /// True, false, or `None` for unknown.
    pub fn truth(&self, fields: &[Field], row: &[Value], order: FloatOrder) -> Option<bool> {
        let present = |column: usize| Some(&row[column]).filter(|value| **value != Value::Missing);
        let against = |column: usize, constant: &Constant| {
            Some(constant.order_of(present(column)?, &fields[column], order))
        };
        match self {
            Self::Compare(column, operator, constant) => {
                Some(holds(against(*column, constant)?, operator))
            }
            Self::Pair(left, operator, right) => {
                let values = [present(*left)?, present(*right)?];
                let ordering = compare(values, [&fields[*left], &fields[*right]], order);
                Some(holds(ordering, operator))
            }
            Self::Between(column, min, max) => {
                Some(against(*column, min)?.is_ge() && against(*column, max)?.is_le())
            }
            Self::In(column, members) => {
                present(*column)?;
                Some(
                    members
                        .iter()
                        .any(|member| against(*column, member) == Some(Ordering::Equal)),
                )
            }
            Self::IsMissing(column) => Some(present(*column).is_none()),
            Self::IsNan(column) => {
                Some(matches!(present(*column)?, Value::Float(float) if float.is_nan()))
            }
            Self::Like {
                column,
                ignore_case,
                pattern,
            } => {
                let text = characters(&present(*column)?.to_string(), *ignore_case);
                Some(is_like(&text, &characters(pattern, *ignore_case)))
            }
            Self::Not(inner) => Some(!inner.truth(fields, row, order)?),
            Self::Chain(connective, terms) => {
                let truths: Vec<_> = terms
                    .iter()
                    .map(|term| term.truth(fields, row, order))
                    .collect();
                connective.join(&truths)
            }
        }
    }
}

impl Connective {
    /// Kleene's logic: one true term decides an `or`, and one false term decides an `and`.
    fn join(self, truths: &[Option<bool>]) -> Option<bool> {
        let decisive = matches!(self, Self::Or);
        if truths.contains(&Some(decisive)) {
            Some(decisive)
        } else if truths.contains(&None) {
            None
        } else {
            Some(!decisive)
        }
    }
}

impl Constant {
    /// Whether `value` is less than, equal to or greater than this constant.
    fn order_of(&self, value: &Value, field: &Field, order: FloatOrder) -> Ordering {
        match self {
            Self::Number(text, unit) => compare_with_number(value, field, text, *unit, order),
            Self::Other(other) => compare([value, other], [field; 2], order),
        }
    }
}

fn holds(ordering: Ordering, operator: &str) -> bool {
    match operator {
        "=" => ordering.is_eq(),
        "!=" => ordering.is_ne(),
        "<" => ordering.is_lt(),
        "<=" => ordering.is_le(),
        ">" => ordering.is_gt(),
        ">=" => ordering.is_ge(),
        _ => panic!("{operator} is not an operator"),
    }
}

fn characters(text: &str, ignore_case: bool) -> Vec<char> {
    if ignore_case {
        text.to_lowercase().chars().collect()
    } else {
        text.chars().collect()
    }
}

fn is_like(text: &[char], pattern: &[char]) -> bool {
    match pattern {
        [] => text.is_empty(),
        ['%', rest @ ..] => (0..=text.len()).any(|skipped| is_like(&text[skipped..], rest)),
        ['_', rest @ ..] => !text.is_empty() && is_like(&text[1..], rest),
        [wanted, rest @ ..] => text.first() == Some(wanted) && is_like(&text[1..], rest),
    }
}

impl fmt::Display for Constant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(text, None) => f.write_str(text),
            Self::Number(text, Some(unit)) => write!(f, "{text}@{unit}"),
            Self::Other(value) => Literal::from(value.clone()).fmt(f),
        }
    }
}

impl fmt::Display for Expr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Compare(column, operator, constant) => {
                write!(f, "c{column} {operator} {constant}")
            }
            Self::Pair(left, operator, right) => write!(f, "c{left} {operator} c{right}"),
            Self::Between(column, min, max) => write!(f, "c{column} between {min} and {max}"),
            Self::In(column, members) => write!(f, "c{column} in ({})", joined(members, ", ")),
            Self::IsMissing(column) => write!(f, "c{column} is null"),
            Self::IsNan(column) => write!(f, "c{column} is nan"),
            Self::Like {
                column,
                ignore_case,
                pattern,
            } => {
                let word = if *ignore_case { "ilike" } else { "like" };
                write!(f, "c{column} {word} '{pattern}'")
            }
            Self::Not(inner) => write!(f, "not ({inner})"),
            Self::Chain(Connective::And, terms) => write!(f, "({})", joined(terms, " and ")),
            Self::Chain(Connective::Or, terms) => write!(f, "({})", joined(terms, " or ")),
        }
    }
}

fn joined(items: &[impl ToString], separator: &str) -> String {
    let texts: Vec<String> = items.iter().map(ToString::to_string).collect();
    texts.join(separator)
}
