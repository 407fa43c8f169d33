//! Conditions, and the register machine that evaluates them over batches of columns. It does no
//! I/O.
//!
//! ```text
//!                                                ┌─ Machine + kernels ── a mask of matching rows
//! Condition ── bind ── BoundTree ── Program ─────┤
//!                                                └─ bounds ───────────── a PruneDecision
//! ```
//!
//! 1. A [`condition`] is the tree that the user wrote. It names columns, and holds each [`literal`]
//!    exactly as it was given.
//! 2. [`bind`] checks it against a schema, pushes `not` down to the leaves, and simplifies. Each
//!    leaf becomes a bound [`predicate`]. Every comparison with a literal becomes a set of keys
//!    ([`ranges`]), so rounding and units are dealt with once and not for each row.
//! 3. A [`program`] is that tree as register bytecode, with the cheapest predicates first.
//! 4. The [`machine`] runs a program over a batch. It asks for a column's values only in the rows
//!    that are still undecided. It can be stopped within a batch, at a [`checkpoint`].
//! 5. A [`kernel`] evaluates one predicate for 64 rows at a time, with SIMD where it can.
//! 6. [`bounds`] runs the same program over statistics, so that a source can skip rows unread.
//!
//! A test on expressions is a predicate too. It holds a [`formula`], whose registers are vectors of
//! values. A [`computed`] column is a formula whose values are kept. On a dictionary, whatever
//! reads one column runs once for each of its [`entries`].
//!
//! Logic has three values, as in SQL: a predicate on a missing value is unknown, and a filter keeps
//! only the rows that are true. Only steps 1 and 2 can find a mistake in a condition ([`error`]).

pub mod bind;
pub mod bounds;
pub mod checkpoint;
mod comparable;
pub mod computed;
pub mod condition;
mod disassemble;
pub mod entries;
pub mod error;
pub mod formula;
pub mod kernel;
pub mod literal;
pub mod machine;
pub mod predicate;
pub mod program;
pub mod ranges;
mod statistics;
