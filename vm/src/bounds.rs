//! Pruning: the second interpreter. It runs a program over statistics of many rows, and decides
//! whether any of them can match, and whether all must.
//!
//! For example, if a row group's `age` lies between 20 and 30 and is never missing, then no row
//! matches `age < 18` and every row matches `age >= 18`. A source skips the rows in the first case,
//! and need not evaluate them in the second.
//!
//! **Every "may" must err on the side of yes.** A wrong "no" loses rows, or keeps the wrong ones.

use tamis_core::{
    types::{NAN_KEY, PhysicalType, float_key, key_range},
    value::Cell,
};

use crate::{
    condition::Connective,
    predicate::BoundPredicate,
    program::{Instruction, Program},
    ranges::Ranges,
};

/// What a condition may be on a set of rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PruneDecision {
    /// Whether some row may be true. If not, the rows can be skipped.
    pub may_be_true: bool,
    /// Whether some row may be false or unknown. If not, all the rows match.
    pub may_be_other: bool,
}

impl PruneDecision {
    /// Nothing is known, so the rows must be evaluated.
    pub const OPEN: Self = Self {
        may_be_true: true,
        may_be_other: true,
    };

    /// Every row is true, or none is.
    pub fn all(truth: bool) -> Self {
        Self {
            may_be_true: truth,
            may_be_other: !truth,
        }
    }

    /// Combines two decisions on the same predicate and the same rows, such as one from statistics
    /// and one from a Bloom filter. What either rules out is ruled out.
    pub fn and_also(self, other: Self) -> Self {
        Self {
            may_be_true: self.may_be_true && other.may_be_true,
            may_be_other: self.may_be_other && other.may_be_other,
        }
    }

    /// The decision on `self and term`, or on `self or term`.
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

/// The statistics of one column in a set of rows.
#[derive(Clone, Copy, Debug)]
pub struct ColumnStatistics<'a> {
    /// No value is below this one, which need not occur itself. `Missing` means no bound.
    pub min: Cell<'a>,
    /// No value but NaN is above this one, which need not occur itself. `Missing` means no bound.
    pub max: Cell<'a>,
    /// Whether a value may be missing.
    pub may_be_missing: bool,
    /// Whether a value may be NaN.
    pub may_be_nan: bool,
    /// Whether a row may hold a value other than NaN.
    pub may_be_ordinary: bool,
}

impl ColumnStatistics<'_> {
    /// The statistics that rule nothing out.
    pub const UNKNOWN: Self = Self {
        min: Cell::Missing,
        max: Cell::Missing,
        may_be_missing: true,
        may_be_nan: true,
        may_be_ordinary: true,
    };

    /// Decides a predicate on this column, which has the given physical type.
    pub fn judge(&self, predicate: &BoundPredicate, physical_type: PhysicalType) -> PruneDecision {
        let may_be_nan = self.may_be_nan && physical_type == PhysicalType::F64;
        let may_be_present = self.may_be_ordinary || may_be_nan;
        match predicate {
            BoundPredicate::Intersects(..) => PruneDecision::OPEN,
            BoundPredicate::Presence { present: true, .. } => PruneDecision {
                may_be_true: may_be_present,
                may_be_other: self.may_be_missing,
            },
            BoundPredicate::Presence { present: false, .. } => PruneDecision {
                may_be_true: self.may_be_missing,
                may_be_other: may_be_present,
            },
            BoundPredicate::Pattern { .. } | BoundPredicate::Pair { .. } => PruneDecision {
                may_be_true: may_be_present,
                may_be_other: true,
            },
            BoundPredicate::Keys(_, ranges) => {
                let ordinary = self.judge_ordinary_keys(ranges, physical_type);
                let nan_matches = ranges.contains(&i128::from(NAN_KEY));
                self.judge_all_rows(ordinary, may_be_nan.then_some(nan_matches))
            }
            BoundPredicate::Texts(_, ranges) => {
                let ordinary = self.judge_ordinary_texts(ranges);
                self.judge_all_rows(ordinary, may_be_nan.then_some(false))
            }
        }
    }

    /// Decides a set of keys for the values that are neither missing nor NaN.
    fn judge_ordinary_keys(
        &self,
        ranges: &Ranges<i128>,
        physical_type: PhysicalType,
    ) -> PruneDecision {
        let max_key = match key_of_bound(self.max) {
            Some(key) => key,
            None if physical_type == PhysicalType::F64 => float_key(f64::INFINITY).into(),
            None => *key_range(physical_type).end(),
        };
        let min_rank = key_of_bound(self.min).map_or(0, |key| ranges.rank(&key));
        judge_ranks(ranges, min_rank, ranges.rank(&max_key))
    }

    /// Decides a set of texts for the values that are not missing.
    fn judge_ordinary_texts(&self, ranges: &Ranges<Vec<u8>>) -> PruneDecision {
        let min_rank = match self.min {
            Cell::Bytes(bytes) => ranges.rank(bytes),
            _ => 0,
        };
        let max_rank = match self.max {
            Cell::Bytes(bytes) => ranges.rank(bytes),
            _ => ranges.boundaries.len(),
        };
        judge_ranks(ranges, min_rank, max_rank)
    }

    /// Extends a decision on the ordinary values to NaNs and missing values. `nan_matches` is
    /// `None` if there is no NaN.
    fn judge_all_rows(&self, ordinary: PruneDecision, nan_matches: Option<bool>) -> PruneDecision {
        PruneDecision {
            may_be_true: (self.may_be_ordinary && ordinary.may_be_true)
                || nan_matches == Some(true),
            may_be_other: (self.may_be_ordinary && ordinary.may_be_other)
                || nan_matches == Some(false)
                || self.may_be_missing,
        }
    }
}

/// The key of a minimum or a maximum. A NaN is no bound.
fn key_of_bound(bound: Cell<'_>) -> Option<i128> {
    match bound {
        Cell::Int(int) => Some(int),
        Cell::Float(float) if !float.is_nan() => Some(float_key(float).into()),
        _ => None,
    }
}

/// If no boundary of the set lies between the minimum and the maximum, all the keys are inside it
/// or all are outside.
fn judge_ranks<K: Ord>(ranges: &Ranges<K>, min_rank: usize, max_rank: usize) -> PruneDecision {
    if min_rank == max_rank {
        PruneDecision::all(ranges.is_inside_at(min_rank))
    } else {
        PruneDecision::OPEN
    }
}

/// Decides a whole program. `judge_predicate` is given the position of each kernel in
/// [`Program::kernels`], and decides its predicate.
pub fn judge(
    program: &Program,
    mut judge_predicate: impl FnMut(usize) -> PruneDecision,
) -> PruneDecision {
    let mut registers = vec![PruneDecision::OPEN; program.registers()];
    for &instruction in program.instructions() {
        match instruction {
            Instruction::Open(register, connective) => {
                registers[register.index()] = PruneDecision::all(connective.identity());
            }
            Instruction::Test(register, connective, kernel) => {
                let term = judge_predicate(kernel as usize);
                registers[register.index()] = registers[register.index()].fold(connective, term);
            }
            Instruction::Fold(register, connective) => {
                let term = registers[register.index() + 1];
                registers[register.index()] = registers[register.index()].fold(connective, term);
            }
        }
    }
    registers[0]
}
