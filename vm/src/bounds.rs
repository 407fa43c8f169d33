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

pub use crate::statistics::{ColumnStatistics, PruneDecision};
use crate::{
    condition::Connective,
    predicate::BoundPredicate,
    program::{Instruction, Program},
    ranges::Ranges,
};

impl PruneDecision {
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

impl ColumnStatistics<'_> {
    /// Decides a predicate on this column, which has the given physical type.
    pub fn judge(&self, predicate: &BoundPredicate, physical_type: PhysicalType) -> PruneDecision {
        let may_be_nan = self.may_be_nan && physical_type == PhysicalType::F64;
        let may_be_present = self.may_be_ordinary || may_be_nan;
        match predicate {
            // A formula needs the statistics of all its columns, and judges itself.
            BoundPredicate::Intersects(..) | BoundPredicate::Formula(_) => PruneDecision::OPEN,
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
            // A formula does not use what is known of the conditions inside it.
            Instruction::Store(..) => {}
            Instruction::Open(register, connective) | Instruction::Begin(register, connective) => {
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
