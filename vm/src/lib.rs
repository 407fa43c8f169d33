//! Conditions, and the register machine that evaluates them over column batches. It does no I/O.
//!
//! ```text
//! Condition ── bind ── simplify ── allocate registers ── Program ── Machine ── true and false masks
//! ```
//!
//! - What is asked: [`condition`], [`literal`].
//! - Compiling: [`bind`] turns each test into a set of keys ([`ranges`]); [`program`] orders and
//!   lowers them.
//! - Running: [`machine`] interprets a program and calls a [`kernel`] for each test.
//! - Skipping: [`bounds`] interprets the same program over statistics.

pub mod bind;
pub mod bounds;
pub mod condition;
pub mod kernel;
pub mod literal;
pub mod machine;
pub mod program;
pub mod ranges;
