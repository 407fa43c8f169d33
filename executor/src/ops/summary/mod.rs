//! Statistics of each column, which are an aggregation without a key.
//!
//! - `gather`: says what to measure, and reads the accumulators.
//! - `stats`: the statistics, and the figures that follow from them.
//!
//! **The results have the same bits whichever process saw which rows**, so nothing may be rounded
//! until all are merged.

mod gather;
mod stats;

pub use gather::gather_stats;
pub use stats::Stats;
