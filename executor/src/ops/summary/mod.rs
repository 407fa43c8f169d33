//! Statistics of each column.
//!
//! - `operator`: feeds each worker's batches to its accumulators, and merges the results.
//! - `accumulator`: gathers the statistics of one column.
//! - `stats`: the statistics, and the mean and the deviation that follow from them.
//! - `exact`: sums that are never rounded.
//! - `histogram`: the distribution of a column.
//!
//! **The results have the same bits whichever worker saw which rows**, so nothing may be rounded
//! until all are merged.

mod accumulator;
mod exact;
mod histogram;
mod operator;
mod stats;

pub use accumulator::Accumulator;
pub use histogram::Histogram;
pub use operator::Summarize;
pub use stats::Stats;
