//! A condition as it was written: an immutable tree that names columns and knows no schema.
//!
//! - `tree` has [`Condition`] and [`Expr`], the ways to build them, and the limits on their size.
//! - `predicate` has its leaves.
//! - `function` is the table of functions, and the list of aggregates.
//! - `aggregate` has the keys and the aggregates of an aggregation, which hold expressions.
//! - `walk` finds the names in it, and `rewrite` replaces its parts.
//! - `display` prints it in the syntax that parses back to it.

mod aggregate;
mod display;
mod function;
mod predicate;
mod rewrite;
mod tree;
mod walk;

pub use aggregate::{Aggregate, Aggregation, GroupKey, Total};
pub(crate) use function::Rule;
pub use function::{AggregateFunction, Convert, FUNCTIONS, Function, Parameter, Window};
pub use predicate::{
    Arithmetic, Operator, PatternKind, Predicate, Question, Spanned, TableColumns,
};
pub(crate) use tree::exceeded_limit;
pub use tree::{
    Condition, Connective, Expr, ExprNode, MAX_DEPTH, MAX_MEMBERS, MAX_NODES, Node, TOO_DEEP,
    TOO_MANY_MEMBERS, TOO_MANY_NODES,
};
pub use walk::Mention;
