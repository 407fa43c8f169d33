//! Chooses the cheapest method for a predicate, and runs it at the caller's SIMD level.
//!
//! The method is chosen once, from the column's physical type. The layout of the values is known
//! only when the kernel runs, and **each method must accept every layout of its physical type**.

use tamis_core::{
    bits::Bits, column::Values, dispatch, simd::Level, types::PhysicalType, value::Cell,
};

use super::{
    cost::Cost,
    id::KernelId,
    keys::KeyRanges,
    texts::TextSet,
    words::{all_or_none, test_each_row},
};
use crate::{predicate::BoundPredicate, ranges::Ranges};

/// A predicate, with the cheapest way to evaluate it.
#[derive(Clone, Debug)]
pub struct Kernel {
    /// The predicate.
    pub test: BoundPredicate,
    method: Method,
    /// Its clones have the same.
    pub(crate) id: KernelId,
}

#[derive(Clone, Debug)]
enum Method {
    /// The predicate itself holds all that is needed.
    Direct,
    Keys(KeyRanges),
    Texts(Box<TextSet>),
}

impl Kernel {
    /// Prepares a predicate whose first column has this physical type.
    pub fn new(predicate: BoundPredicate, physical_type: PhysicalType) -> Self {
        let method = match (&predicate, physical_type) {
            (
                BoundPredicate::Keys(_, ranges),
                PhysicalType::I64 | PhysicalType::U64 | PhysicalType::F64,
            ) => Method::Keys(KeyRanges::new(ranges, physical_type)),
            (BoundPredicate::Texts(_, ranges), _) => Method::Texts(Box::new(TextSet::new(ranges))),
            _ => Method::Direct,
        };
        Self {
            id: KernelId::unused(),
            test: predicate,
            method,
        }
    }

    /// The column on whose value alone it depends, if there is one, and if looking up a result is
    /// quicker than finding it.
    pub(crate) fn only_column(&self) -> Option<usize> {
        match (&self.test, self.test.columns()) {
            (BoundPredicate::Formula(formula), _) if formula.has_conditions() => None,
            (BoundPredicate::Presence { .. }, _) => None,
            (_, &[column]) => Some(column),
            _ => None,
        }
    }

    /// The name and the cost of its method, given the physical type that it was prepared for.
    pub(crate) fn cost(&self, physical_type: PhysicalType) -> Cost {
        match (&self.method, &self.test) {
            (Method::Keys(keys), _) => keys.cost(),
            (Method::Texts(texts), _) => texts.cost(),
            (_, BoundPredicate::Keys(..)) if physical_type == PhysicalType::Bit => Cost::BITS,
            (_, BoundPredicate::Pattern { pattern, .. }) => pattern.cost(),
            (_, BoundPredicate::Pair { pair, .. }) => pair.cost(),
            (_, BoundPredicate::Formula(formula)) => Cost {
                method: formula.method(),
                per_row: formula.cost(),
            },
            (_, BoundPredicate::Presence { .. }) => Cost::PRESENCE,
            (_, BoundPredicate::Intersects(..)) => Cost::BOX,
            _ => Cost::WIDE,
        }
    }

    /// Marks in `hits` which of the rows in `care` satisfy the predicate, taking every value as
    /// present. `right` is the second column of a pair, and other predicates ignore it.
    pub fn run(
        &self,
        level: Level,
        values: Values<'_>,
        right: Values<'_>,
        care: &[u64],
        hits: &mut [u64],
    ) {
        match (&self.method, &self.test, values) {
            (Method::Keys(keys), ..) => dispatch!(level, |simd| keys.run(simd, values, care, hits)),
            (Method::Texts(texts), BoundPredicate::Texts(_, ranges), Values::Bytes(bytes)) => {
                dispatch!(level, |simd| texts.run(simd, ranges, bytes, care, hits));
            }
            (_, BoundPredicate::Keys(_, ranges), Values::Bits(bitmap)) => {
                test_bitmap(ranges, bitmap, hits);
            }
            (_, BoundPredicate::Keys(_, ranges), _) => {
                test_each_row(care, hits, false, |row| match values.cell(row) {
                    Cell::Int(key) => ranges.contains(&key),
                    _ => false,
                });
            }
            (
                _,
                BoundPredicate::Pattern {
                    pattern, negated, ..
                },
                Values::Bytes(bytes),
            ) => {
                let mut search = pattern.search_once();
                test_each_row(care, hits, *negated, |row| search.matches(bytes.get(row)));
            }
            (_, BoundPredicate::Pair { pair, negated, .. }, _) => {
                dispatch!(level, |simd| pair.run(simd, [values, right], care, hits));
                let invert = all_or_none(*negated);
                for hit in hits {
                    *hit ^= invert;
                }
            }
            // `Presence` and `Intersects` do not depend on the values, and a formula runs itself.
            _ => hits.fill(!0),
        }
    }
}

/// Tests a `Bool` column, whose keys are 0 and 1. Each bit selects the result for its key.
#[inline(always)]
fn test_bitmap(ranges: &Ranges<i128>, bitmap: Bits<'_>, hits: &mut [u64]) {
    let if_false = all_or_none(ranges.contains(&0));
    let if_true = all_or_none(ranges.contains(&1));
    // This copies the bitmap, which may start at any bit.
    hits.fill(!0);
    bitmap.intersect(hits);
    for word in hits {
        *word = (*word & if_true) | (!*word & if_false);
    }
}
