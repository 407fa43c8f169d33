//! Aggregation: one row of figures for each key. Aggregates, tallies and summaries all run on it.
//!
//! Each worker adds its batches to a partial `table` of its own (`partial`). A table is its keys,
//! which number the groups, and one `accumulator` for each thing that is measured. When the scan
//! ends, the tables are `merge`d, and the groups are put in the order of their first rows
//! (`operator`).
//!
//! A table can be written out as blocks of *partial rows*, each a key and the `state` of its
//! accumulators. That one form serves to merge, to spill, and to send a part to another process.
//!
//! - `spec`: the keys and the figures that are asked for, and their types. `bind` makes one from
//!   an aggregation as it was written.
//! - `sums`, `doubles`, `running` and `exact`: sums that are never rounded.
//! - `extremes`, `ranks` and `histogram`: minimums and maximums, quantiles, and distributions.
//! - `tallied`: the values that a distinct count or a quantile needs, from a table of their own.
//! - `spellings`: how the first row of a group wrote its key.
//! - `ends`: first and last values.
//! - `ranges`: the figures of runs and windows, which need no table.
//! - `scan`: drives a run with the sinks.
//! - `strips`: the values of some rows, side by side.
//! - `error`: what can go wrong.
//!
//! **The results have the same bits whichever worker saw which rows**, so nothing may be rounded
//! until all are merged, and nothing may depend on the order of a hash table.

mod accumulator;
mod bind;
mod doubles;
mod ends;
mod error;
mod exact;
mod extremes;
mod histogram;
mod merge;
mod operator;
mod partial;
mod ranges;
mod ranks;
mod running;
mod scan;
mod spec;
mod spellings;
mod state;
mod strips;
mod sums;
mod table;
mod tallied;

pub use accumulator::Accumulator;
pub use bind::bind_aggregation;
pub use exact::Exact;
pub use extremes::order_key;
pub use histogram::Histogram;
pub use operator::Partials;
pub use partial::PartialSink;
pub use ranges::RangeGroups;
pub use spec::{AggregateSpec, Figure, Kind};
pub use sums::Totals;
