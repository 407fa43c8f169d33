//! A condition after binding: predicates on numbered columns, joined by `and` and `or`.
//!
//! The binder makes these, and both interpreters read them. There is no `not` here, because each
//! predicate holds its own negation. **Negating a predicate must leave its unknown rows unknown.**

use crate::{
    condition::Connective,
    formula::Formula,
    kernel::{Pair, Pattern},
    ranges::Ranges,
};

/// A predicate that has been checked against a schema, in which a column is a position.
///
/// All but `Presence`, `Intersects` and `Formula` are unknown where a value is missing.
#[derive(Clone, Debug)]
pub enum BoundPredicate {
    /// The column's key is in the set. An integer is its own key, and a float's key is its
    /// [`float_key`](tamis_core::types::float_key).
    Keys(usize, Ranges<i128>),
    /// The column's bytes are in the set.
    Texts(usize, Ranges<Vec<u8>>),
    /// The column's text matches a pattern.
    Pattern {
        /// The column.
        column: usize,
        /// The compiled pattern.
        pattern: Box<Pattern>,
        /// Whether the text must not match.
        negated: bool,
    },
    /// One column is less than another, or equal to it.
    Pair {
        /// The left column and the right one.
        columns: [usize; 2],
        /// The comparison.
        pair: Box<Pair>,
        /// Whether the comparison must not hold.
        negated: bool,
    },
    /// The column has a value, or has none.
    Presence {
        /// The column.
        column: usize,
        /// Whether the value must be present. Otherwise it must be missing.
        present: bool,
    },
    /// True, unless the source knows that the column's geometries around a row all lie outside the
    /// box `[xmin, ymin, xmax, ymax]`.
    Intersects(usize, [f64; 4]),
    /// A test on expressions.
    Formula(Box<Formula>),
}

impl BoundPredicate {
    /// The columns that it reads: any number for a formula, two for a pair, and otherwise one.
    pub fn columns(&self) -> &[usize] {
        match self {
            Self::Formula(formula) => formula.columns(),
            Self::Pair { columns, .. } => columns,
            Self::Keys(column, _)
            | Self::Texts(column, _)
            | Self::Pattern { column, .. }
            | Self::Presence { column, .. }
            | Self::Intersects(column, _) => std::slice::from_ref(column),
        }
    }
}

/// A whole condition after binding.
#[derive(Clone, Debug)]
pub enum BoundTree {
    /// A single predicate.
    Leaf(BoundPredicate),
    /// A test on expressions, and the conditions inside them.
    Formula(Box<Formula>, Vec<BoundTree>),
    /// Terms joined by one connective. With no terms, `And` is true and `Or` is false.
    Chain(Connective, Vec<BoundTree>),
}

impl BoundTree {
    /// The tree that is always true, or always false.
    pub(crate) fn constant(truth: bool) -> Self {
        Self::Chain(Connective::with_identity(truth), Vec::new())
    }

    /// Whether it is always true or always false.
    pub(crate) fn is_constant(&self) -> bool {
        matches!(self, Self::Chain(_, terms) if terms.is_empty())
    }
}
