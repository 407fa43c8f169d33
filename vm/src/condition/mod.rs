//! A condition as it was written: an immutable tree that names columns and knows no schema.
//!
//! - `tree` has [`Condition`], the ways to build one, and the limits on its size.
//! - `predicate` has its leaves.
//! - `display` prints it in the syntax that parses back to it.

mod display;
mod predicate;
mod tree;

pub use predicate::{Operator, PatternKind, Predicate, Spanned};
pub use tree::{
    Condition, Connective, MAX_DEPTH, MAX_MEMBERS, MAX_NODES, Node, TOO_DEEP, TOO_MANY_MEMBERS,
    TOO_MANY_NODES,
};
