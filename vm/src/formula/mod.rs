//! Formulas: expressions after binding, and the ways to evaluate them.
//!
//! The binder has dealt with types and units, so a formula knows only Bools, exact numbers and
//! bytes. A date is a number of days, and any other time is a number of seconds.
//!
//! - `operation`: what one instruction can do.
//! - `graph`: builds instructions, folds constants and shares equal subexpressions.
//! - `tape`: the instructions in order, with their registers.
//! - `real`, `scalar`, `exact`, `text`: **the definition of every operation**, one row at a time.
//! - `lanes`: runs a tape on a block of rows, in one of three kinds of SIMD arithmetic. `fixed` has
//!   scaled integers, for which `ratio` removes the divisions. `estimate` has floats with a bound
//!   on their error, and `fused` does the commonest test on those as one instruction. `precise` has
//!   pairs of floats, for results that the integers cannot hold. `register` has the values of one
//!   instruction. `text_lanes` runs the instructions on text beside the integers.
//! - `evaluate`: tries the lanes, and gives the rows that they cannot decide to `exact`.
//! - `intervals`: runs a tape on statistics, so that a source can skip rows.
//! - `key_set`: the keys of a list or of another table.
//! - `zone`: the offsets of a time zone, and rounding on its wall clock.
//!
//! **A lane may decide a row only if `exact` is sure to agree.**

mod estimate;
mod evaluate;
mod exact;
mod fixed;
mod fused;
mod graph;
mod intervals;
mod key_set;
mod lanes;
mod operation;
mod output;
mod precise;
mod ratio;
mod real;
mod register;
mod scalar;
mod tape;
mod text;
mod text_lanes;
mod zone;

pub use evaluate::{Formula, Workspace};
pub(crate) use graph::{Graph, Id, MAX_DIGITS};
pub use key_set::{KeySet, StoredKeys};
pub(crate) use operation::{CivilPart, FloatFunction, Operation, Sort, TextFunction};
pub use output::Output;
pub(crate) use real::{Real, Rounding};
pub(crate) use scalar::{Reading, Scalar};
pub(crate) use zone::Zone;
