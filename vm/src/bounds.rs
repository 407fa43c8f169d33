//! The second interpreter: it runs a program over what is known of many rows, and says whether any
//! or all are true.

use crate::{
    bind::Test,
    condition::Connective,
    program::{Instruction, Program},
    ranges::Ranges,
};
use tamis_core::{
    types::{NAN_KEY, PhysicalType, float_key, key_range},
    value::Cell,
};

/// What a set of rows may hold. Each "may" errs on the side of yes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PruneDecision {
    pub may_be_true: bool,
    /// False or unknown.
    pub may_be_other: bool,
}

impl PruneDecision {
    pub const OPEN: Self = Self {
        may_be_true: true,
        may_be_other: true,
    };

    pub fn all(truth: bool) -> Self {
        Self {
            may_be_true: truth,
            may_be_other: !truth,
        }
    }

    /// What two pieces of evidence on the same rows say together.
    pub fn and_also(self, other: Self) -> Self {
        Self {
            may_be_true: self.may_be_true && other.may_be_true,
            may_be_other: self.may_be_other && other.may_be_other,
        }
    }

    fn fold(self, connective: Connective, term: Self) -> Self {
        match connective {
            Connective::And => Self {
                may_be_true: self.may_be_true && term.may_be_true,
                may_be_other: self.may_be_other || term.may_be_other,
            },
            Connective::Or => Self {
                may_be_true: self.may_be_true || term.may_be_true,
                may_be_other: self.may_be_other && term.may_be_other,
            },
        }
    }
}

/// What is known of one column in a set of rows.
#[derive(Clone, Copy, Debug)]
pub struct Bounds<'a> {
    /// No value but NaN lies outside these. They need not be values, and `Missing` is no bound.
    pub least: Cell<'a>,
    pub most: Cell<'a>,
    pub may_be_missing: bool,
    pub may_be_nan: bool,
    /// Whether a row may hold a value other than NaN.
    pub may_be_ordinary: bool,
}

impl Bounds<'_> {
    pub const UNKNOWN: Self = Self {
        least: Cell::Missing,
        most: Cell::Missing,
        may_be_missing: true,
        may_be_nan: true,
        may_be_ordinary: true,
    };

    /// The verdict on a test of this column, which has this lane.
    pub fn judge(&self, test: &Test, lane: PhysicalType) -> PruneDecision {
        let may_be_nan = self.may_be_nan && lane == PhysicalType::F64;
        let may_be_present = self.may_be_ordinary || may_be_nan;
        let ordinary = match test {
            Test::Intersects(..) => return PruneDecision::OPEN,
            Test::Presence { present: true, .. } => {
                return PruneDecision {
                    may_be_true: may_be_present,
                    may_be_other: self.may_be_missing,
                };
            }
            Test::Presence { present: false, .. } => {
                return PruneDecision {
                    may_be_true: self.may_be_missing,
                    may_be_other: may_be_present,
                };
            }
            Test::Pattern { .. } | Test::Pair { .. } => {
                return PruneDecision {
                    may_be_true: may_be_present,
                    may_be_other: true,
                };
            }
            Test::Keys(_, ranges) => {
                let top = if lane == PhysicalType::F64 {
                    float_key(f64::INFINITY).into()
                } else {
                    *key_range(lane).end()
                };
                within(
                    ranges,
                    key(self.least).map_or(0, |key| ranges.passed(&key)),
                    ranges.passed(&key(self.most).unwrap_or(top)),
                )
            }
            Test::Texts(_, ranges) => {
                let passed = |cell| {
                    if let Cell::Bytes(bytes) = cell {
                        Some(ranges.passed(bytes))
                    } else {
                        None
                    }
                };
                within(
                    ranges,
                    passed(self.least).unwrap_or(0),
                    passed(self.most).unwrap_or(ranges.cuts.len()),
                )
            }
        };
        let nan_is_true =
            matches!(test, Test::Keys(_, ranges) if ranges.contains(&i128::from(NAN_KEY)));
        PruneDecision {
            may_be_true: (self.may_be_ordinary && ordinary.may_be_true)
                || (may_be_nan && nan_is_true),
            may_be_other: (self.may_be_ordinary && ordinary.may_be_other)
                || (may_be_nan && !nan_is_true)
                || self.may_be_missing,
        }
    }
}

/// A bound that is NaN is no bound.
fn key(bound: Cell<'_>) -> Option<i128> {
    match bound {
        Cell::Int(int) => Some(int),
        Cell::Float(float) if !float.is_nan() => Some(float_key(float).into()),
        _ => None,
    }
}

/// The verdict on keys whose bounds have passed these numbers of cuts.
fn within<K: Ord>(ranges: &Ranges<K>, least: usize, most: usize) -> PruneDecision {
    if least == most {
        PruneDecision::all(ranges.inside_after(least))
    } else {
        PruneDecision::OPEN
    }
}

/// The verdict on a program, from one on each of its tests, which are asked for by their place in
/// it.
pub fn judge(program: &Program, mut test: impl FnMut(usize) -> PruneDecision) -> PruneDecision {
    let mut registers = vec![PruneDecision::OPEN; program.registers()];
    for &instruction in program.instructions() {
        let (register, connective, term) = match instruction {
            Instruction::Open(register, connective) => {
                registers[register.index()] = PruneDecision::all(connective == Connective::And);
                continue;
            }
            Instruction::Test(register, connective, id) => {
                (register, connective, test(id as usize))
            }
            Instruction::Fold(register, connective) => {
                (register, connective, registers[register.index() + 1])
            }
        };
        registers[register.index()] = registers[register.index()].fold(connective, term);
    }
    registers[0]
}
