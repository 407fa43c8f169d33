//! Runs a tape on the statistics of many rows. Each value becomes an interval: if `x` is from 1 to
//! 4, then `x * 2` is from 2 to 8, and `x * 2 > 10` is never true.
//!
//! **An interval must hold every value that a row can have.** An operation that is not understood
//! gives [`Interval::anything`]. False and true are the numbers 0 and 1.

use std::cmp::Ordering;

use tamis_core::value::Cell;

use super::{
    exact::{arithmetic, holds},
    operation::{CivilPart, FloatFunction, Operation, Sort},
    real::{Real, Rounding},
    scalar::{Reading, Scalar},
    tape::{Step, Tape},
    zone::MAX_SHIFT_SECONDS,
};
use crate::{
    condition::Operator,
    statistics::{ColumnStatistics, PruneDecision},
};

/// The functions of `libm` may be a little out of order, by less than this share of their value.
const FUNCTION_SLACK: f64 = 8.0 * f64::EPSILON;

/// What a value may be in a set of rows.
#[derive(Clone)]
struct Interval {
    /// The least and the greatest value other than NaN, if a row may have one.
    ends: Option<[Real; 2]>,
    may_be_nan: bool,
    may_be_missing: bool,
}

impl Interval {
    fn anything() -> Self {
        Self {
            ends: Some([f64::NEG_INFINITY, f64::INFINITY].map(Real::Float)),
            may_be_nan: true,
            may_be_missing: true,
        }
    }

    fn of_truths(may_be_false: bool, may_be_true: bool, may_be_missing: bool) -> Self {
        let ends = [!may_be_false, may_be_true].map(|bit| Real::whole(bit.into()));
        Self {
            ends: (may_be_false || may_be_true).then_some(ends),
            may_be_nan: false,
            may_be_missing,
        }
    }

    fn of_column(statistics: ColumnStatistics<'_>, reading: Reading) -> Self {
        let end = |cell: Cell<'_>, unbounded| match reading.scalar(cell) {
            // The least text need not be the shortest.
            Scalar::Number(number) if !number.is_nan() && reading != Reading::Length => number,
            _ => Real::Float(unbounded),
        };
        let ends = [
            end(statistics.min, f64::NEG_INFINITY),
            end(statistics.max, f64::INFINITY),
        ];
        Self {
            ends: statistics.may_be_ordinary.then_some(ends),
            may_be_nan: statistics.may_be_nan && matches!(reading, Reading::Float(_)),
            may_be_missing: statistics.may_be_missing,
        }
    }

    /// Whether a Bool may have this value.
    fn may_be(&self, truth: bool) -> bool {
        match &self.ends {
            Some([_, high]) if truth => high.sign() > 0.0,
            Some([low, _]) => low.sign() <= 0.0,
            None => false,
        }
    }

    fn may_be_present(&self) -> bool {
        self.ends.is_some() || self.may_be_nan
    }
}

/// Decides a tape whose result is a Bool.
pub fn judge(
    tape: &Tape,
    statistics_of: &mut dyn FnMut(usize) -> ColumnStatistics<'static>,
) -> PruneDecision {
    let mut registers = vec![Interval::anything(); tape.registers];
    for step in &tape.steps {
        let operands: Vec<&Interval> = step.operands.iter().map(|&at| &registers[at]).collect();
        registers[step.register] = match step.operation {
            Operation::Column(column, reading) => {
                Interval::of_column(statistics_of(column), reading)
            }
            _ => apply(step, &operands).unwrap_or_else(Interval::anything),
        };
    }
    let result = &registers[tape.results[0]];
    PruneDecision {
        may_be_true: result.may_be(true),
        may_be_other: result.may_be(false) || result.may_be_missing,
    }
}

fn apply(step: &Step, operands: &[&Interval]) -> Option<Interval> {
    let any_missing = operands.iter().any(|operand| operand.may_be_missing);
    Some(match (&step.operation, operands) {
        (Operation::Constant(Scalar::Number(number)), _) if !number.is_nan() => Interval {
            ends: Some([number.clone(), number.clone()]),
            may_be_nan: false,
            may_be_missing: false,
        },
        (Operation::Constant(Scalar::Bool(truth)), _) => Interval::of_truths(!truth, *truth, false),
        (Operation::Constant(Scalar::Missing), _) => Interval::of_truths(false, false, true),
        (Operation::IsMissing, [a]) => Interval::of_truths(a.may_be_present(), any_missing, false),
        (Operation::Not, [a]) => Interval::of_truths(a.may_be(true), a.may_be(false), any_missing),
        (Operation::And, [a, b]) => Interval::of_truths(
            a.may_be(false) || b.may_be(false),
            a.may_be(true) && b.may_be(true),
            any_missing,
        ),
        (Operation::Or, [a, b]) => Interval::of_truths(
            a.may_be(false) && b.may_be(false),
            a.may_be(true) || b.may_be(true),
            any_missing,
        ),
        (Operation::Select, [test, a, _]) if !test.may_be(false) && !test.may_be_missing => {
            (*a).clone()
        }
        (Operation::Select, [test, _, b]) if !test.may_be(true) => (*b).clone(),
        (Operation::Select, [_, a, b]) => Interval {
            ends: hull(a.ends.iter().chain(&b.ends).flatten().cloned()),
            may_be_nan: a.may_be_nan || b.may_be_nan,
            may_be_missing: a.may_be_missing || b.may_be_missing,
        },
        _ if !operands.iter().all(|operand| operand.may_be_present()) => {
            Interval::of_truths(false, false, true)
        }
        (Operation::Compare(operator), [a, b]) => compare(*operator, a, b),
        (operation, [a, ..]) if step.sort == Sort::Number => {
            let b = operands.last()?;
            Interval {
                ends: Some(image(operation, a.ends.as_ref()?, b.ends.as_ref()?)?),
                may_be_nan: a.may_be_nan || b.may_be_nan,
                may_be_missing: any_missing,
            }
        }
        _ => return None,
    })
}

fn compare(operator: Operator, a: &Interval, b: &Interval) -> Interval {
    let mut may_be_less = a.ends.is_some() && b.may_be_nan;
    let mut may_be_equal = a.may_be_nan && b.may_be_nan;
    let mut may_be_greater = a.may_be_nan && b.ends.is_some();
    if let (Some([a_low, a_high]), Some([b_low, b_high])) = (&a.ends, &b.ends) {
        let lowest = a_low.compare(b_high);
        let highest = a_high.compare(b_low);
        may_be_less |= lowest.is_lt();
        may_be_equal |= lowest.is_le() && highest.is_ge();
        may_be_greater |= highest.is_gt();
    }
    let may_be = |truth| {
        (may_be_less && holds(operator, Ordering::Less) == truth)
            || (may_be_equal && holds(operator, Ordering::Equal) == truth)
            || (may_be_greater && holds(operator, Ordering::Greater) == truth)
    };
    let may_be_missing = a.may_be_missing || b.may_be_missing;
    Interval::of_truths(may_be(false), may_be(true), may_be_missing)
}

/// The least and the greatest of some numbers.
fn hull(numbers: impl Iterator<Item = Real> + Clone) -> Option<[Real; 2]> {
    Some([
        numbers.clone().min_by(Real::compare)?,
        numbers.max_by(Real::compare)?,
    ])
}

/// The ends of an operation's results, if it has a result for all operands between finite ends,
/// and turns no number into NaN and no NaN into anything else.
fn image(operation: &Operation, a: &[Real; 2], b: &[Real; 2]) -> Option<[Real; 2]> {
    if !a.iter().chain(b).all(Real::is_finite) {
        return None;
    }
    let holds_zero = |[low, high]: &[Real; 2]| low.sign() <= 0.0 && high.sign() >= 0.0;
    // An operation that is monotonic in each operand has its extremes at the corners.
    let corners = || {
        let pairs = a.iter().flat_map(|a| b.iter().map(move |b| (a, b)));
        let results = pairs.map(|(a, b)| arithmetic(operation, a, b));
        hull(results.collect::<Option<Vec<_>>>()?.into_iter())
    };
    match operation {
        Operation::Divide | Operation::Quotient(_) if holds_zero(b) => None,
        Operation::Abs if holds_zero(a) => Some([Real::whole(0), corners()?[1].clone()]),
        Operation::Add
        | Operation::Subtract
        | Operation::Multiply
        | Operation::Divide
        | Operation::Quotient(_)
        | Operation::Abs
        | Operation::Nearest
        | Operation::Float(FloatFunction::Sqrt)
        | Operation::Civil(CivilPart::Year | CivilPart::Start(_)) => corners(),
        Operation::Float(FloatFunction::Exp | FloatFunction::Ln | FloatFunction::Log10) => {
            let [low, high] = corners()?.map(|end| end.nearest());
            let slack = low.abs().max(high.abs()) * FUNCTION_SLACK + f64::MIN_POSITIVE;
            slack
                .is_finite()
                .then(|| [low - slack, high + slack].map(Real::Float))
        }
        // Months rise within a year, and days within a month.
        Operation::Civil(part) => {
            let low = i32::try_from(a[0].to_integer()?).ok()?;
            let high = i32::try_from(a[1].to_integer()?).ok()?;
            let agree = |part: CivilPart| part.of(low) == part.of(high);
            if agree(CivilPart::Year) && (*part == CivilPart::Month || agree(CivilPart::Month)) {
                return corners();
            }
            None
        }
        Operation::Offset(zone) => {
            let offsets = zone.offsets_between(a[0].to_integer()?, a[1].to_integer()?);
            Some(offsets.map(|offset| Real::whole(offset.into())))
        }
        // Rounding keeps the order of two instants, unless they are close to a change of the clocks.
        Operation::RoundInZone(zone, rounding) if b[0].compare(&b[1]).is_eq() => {
            let margin = Real::whole(MAX_SHIFT_SECONDS.into());
            let wider = [a[0].minus(&margin), a[1].plus(&margin)];
            let second = |end: &Real| end.rounded(Rounding::Floor).to_integer();
            let [least, greatest] = zone.offsets_between(second(&wider[0])?, second(&wider[1])?);
            let [low, high] = if least == greatest { a } else { &wider };
            let round = |end| zone.round(end, &b[0], *rounding);
            Some([round(low)?, round(high)?])
        }
        _ => None,
    }
}
