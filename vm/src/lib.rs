//! Conditions, and the register machine that evaluates them over column batches. No I/O.
//!
//! ```text
//! Condition ── bind ── simplify ── allocate registers ── Program ── Machine ── true and false masks
//! ```
//!
//! - What data is: [`types`], [`schema`], [`value`], [`text`], [`calendar`], [`mod@column`], [`bits`].
//! - What is asked: [`condition`], [`literal`].
//! - Compiling: [`bind`] turns each test into a set of keys ([`ranges`]); [`program`] orders and lowers them.
//! - Running: [`machine`] interprets a program and calls a [`kernel`] for each test, through [`simd`].
//! - Skipping: [`bounds`] interprets the same program over statistics.
//! - Memory: [`budget`], [`arena`], [`decoded`].

pub mod arena;
pub mod bind;
pub mod bits;
pub mod bounds;
pub mod budget;
pub mod calendar;
pub mod column;
pub mod condition;
pub mod decoded;
pub mod error;
pub mod kernel;
pub mod literal;
pub mod machine;
pub mod program;
pub mod ranges;
pub mod schema;
pub mod simd;
pub mod text;
pub mod types;
pub mod value;

pub use error::{Error, ErrorKind, Result};
