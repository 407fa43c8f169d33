//! What each operation means, for one row. Every other evaluator must agree with this one.

use std::cmp::Ordering;

use tamis_core::column::Bytes;
use tamis_units::exact::{FloatWidth, represented};

use super::{
    operation::{FloatFunction, Operation},
    real::Real,
    scalar::Scalar,
    text,
};
use crate::{condition::Operator, kernel::Fraction};

/// Applies an operation that reads no column to its `count` operands.
#[inline]
pub fn apply<'a, 'r>(
    operation: &'a Operation,
    count: usize,
    operand: impl Fn(usize) -> &'r Scalar<'a>,
) -> Scalar<'a>
where
    'a: 'r,
{
    let is_missing = |index| matches!(operand(index), Scalar::Missing);
    let is = |index, truth| matches!(operand(index), Scalar::Bool(own) if *own == truth);
    match operation {
        Operation::Constant(value) => value.borrowed(),
        Operation::IsMissing => Scalar::Bool(is_missing(0)),
        Operation::Select => operand(if is(0, true) { 1 } else { 2 }).clone(),
        Operation::And if is(0, false) || is(1, false) => Scalar::Bool(false),
        Operation::Or if is(0, true) || is(1, true) => Scalar::Bool(true),
        _ if (0..count).any(is_missing) => Scalar::Missing,
        Operation::And => Scalar::Bool(true),
        Operation::Or => Scalar::Bool(false),
        Operation::Not => Scalar::Bool(is(0, false)),
        Operation::Member(keys) => Scalar::Bool(keys.contains((0..count).map(&operand))),
        Operation::KeyNumber(keys) => {
            Scalar::Number(Real::whole(keys.number_of((0..count).map(&operand)).into()))
        }
        Operation::Text(function) => text::apply(*function, count, &operand),
        _ => match (operation, operand(0), operand(count - 1)) {
            (Operation::Matches(pattern), Scalar::Bytes(text), _) => {
                Scalar::Bool(pattern.search_once().matches(text))
            }
            (Operation::Extract(pattern), Scalar::Bytes(text), _) => {
                let found = pattern.search_once().extract_at(Bytes::Slices(&[text]), 0);
                found.map_or(Scalar::Missing, |range| text::part(text, range))
            }
            (Operation::ReplaceMatches(pattern), Scalar::Bytes(text), Scalar::Bytes(to)) => {
                text::replaced(text, pattern.search_once().find_all(text), to)
            }
            (Operation::Compare(operator), Scalar::Bytes(a), Scalar::Bytes(b)) => {
                Scalar::Bool(holds(*operator, a.cmp(b)))
            }
            (Operation::Compare(operator), Scalar::Number(a), Scalar::Number(b)) => {
                Scalar::Bool(holds(*operator, a.compare(b)))
            }
            (Operation::IsNan, Scalar::Number(a), _) => Scalar::Bool(a.is_nan()),
            (_, Scalar::Number(a), Scalar::Number(b)) => {
                arithmetic(operation, a, b).map_or(Scalar::Missing, Scalar::Number)
            }
            _ => Scalar::Missing,
        },
    }
}

/// Whether a comparison holds for two values in this order.
pub fn holds(operator: Operator, ordering: Ordering) -> bool {
    match operator {
        Operator::Eq => ordering.is_eq(),
        Operator::Ne => ordering.is_ne(),
        Operator::Lt => ordering.is_lt(),
        Operator::Le => ordering.is_le(),
        Operator::Gt => ordering.is_gt(),
        Operator::Ge => ordering.is_ge(),
    }
}

/// An operation from numbers to a number, unless they are outside its domain. One that has a single
/// operand ignores `b`.
pub fn arithmetic(operation: &Operation, a: &Real, b: &Real) -> Option<Real> {
    Some(match operation {
        Operation::Add => a.plus(b),
        Operation::Subtract => a.minus(b),
        Operation::Multiply => a.times(b),
        Operation::Divide => a.divided_by(b)?,
        Operation::Remainder => a.remainder(b)?,
        Operation::Quotient(rounding) => a.divided_by(b)?.rounded(*rounding),
        Operation::Abs => a.abs(),
        Operation::Sign => a.divided_by(&a.abs())?,
        Operation::Nearest => Real::Float(a.nearest()),
        Operation::Float(function) => Real::Float(float_function(*function, a, b)?),
        Operation::Civil(part) => Real::whole(part.of(a.to_integer()?.try_into().ok()?).into()),
        Operation::Offset(zone) => Real::whole(zone.offset(a.to_integer()?).into()),
        Operation::RoundInZone(zone, rounding) => zone.round(a, b, *rounding)?,
        Operation::Represented(width) | Operation::Written(width)
            if !a.is_finite() || a.nearest().abs() < width.max_exact_integer() as f64 =>
        {
            a.clone()
        }
        Operation::Represented(width) => represented(width.nearest(&a.big())).into(),
        Operation::Written(width) => written(a, *width),
        _ => return None,
    })
}

fn written(integer: &Real, width: FloatWidth) -> Real {
    const NOT_A_DECIMAL: Fraction = Fraction {
        numerator: 1,
        denominator: 3,
    };
    let integer = integer.big();
    let float = width.nearest(&integer);
    if float.is_finite() && represented(float) == integer {
        Real::of_float(float, width)
    } else {
        Real::Small(NOT_A_DECIMAL)
    }
}

fn float_function(function: FloatFunction, a: &Real, b: &Real) -> Option<f64> {
    // Adding zero removes the sign of a zero.
    let result = function.of(a.nearest() + 0.0, b.nearest() + 0.0);
    let is_outside_domain = match function {
        FloatFunction::Sqrt => a.sign() < 0.0,
        FloatFunction::Ln | FloatFunction::Log10 => a.sign() <= 0.0,
        FloatFunction::Exp => false,
        FloatFunction::Pow => {
            let divides_by_zero = a.sign() == 0.0 && b.sign() < 0.0;
            divides_by_zero || (result.is_nan() && !a.is_nan() && !b.is_nan())
        }
    };
    (!is_outside_domain).then_some(result)
}
