//! Statistics of each column. They have the same bits whichever worker saw which rows.
//!
//! - `stats`: counts, bounds and moments, and the operator that gathers them.
//! - `exact`: sums that are never rounded.
//! - `histogram`: the shape of a column.

mod exact;
mod histogram;
mod stats;

pub use histogram::Histogram;
pub use stats::{Accumulator, Stats, Summarize};
