//! Binding: names become columns, types and units are checked, and each predicate becomes a
//! [`BoundPredicate`](crate::predicate::BoundPredicate).
//!
//! - `binder` walks the condition, and has the checks and the meaning of each kind of predicate.
//! - `scope` says what names mean. `constants` refuses a constant that spells a name.
//! - `expression` walks the expressions of a test. `typed` has the type of each, and `unify`,
//!   `arithmetic`, `calendar` and `calls` have the rules for types and units.
//!   `expression_error` says why an expression does not fit.
//! - `key_bounds` finds where a literal falls among the keys of a column.
//! - `simplify` flattens chains, folds constants, and merges the predicates on one column.

mod arithmetic;
mod binder;
mod calendar;
mod calls;
mod constants;
mod expression;
mod expression_error;
mod key_bounds;
mod scope;
mod simplify;
mod typed;
mod unify;

pub use binder::bind;
pub(crate) use binder::{bind_column, bind_key_number};
pub use key_bounds::{key_bounds, text_bounds};
pub use scope::{Scope, TableKeys};
