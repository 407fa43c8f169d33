//! Binding: names become columns, types and units are checked, and each predicate becomes a
//! [`BoundPredicate`](crate::predicate::BoundPredicate).
//!
//! - `binder` walks the condition, and has the checks and the meaning of each kind of predicate.
//! - `key_bounds` finds where a literal falls among the keys of a column.
//! - `simplify` flattens chains, folds constants, and merges the predicates on one column.

mod binder;
mod key_bounds;
mod simplify;

pub use binder::bind;
pub use key_bounds::{key_bounds, text_bounds};

pub use crate::comparable::comparable;
