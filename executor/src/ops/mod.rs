//! The operators. Each drives one run with its sinks, and none knows what comes before or after it.
//!
//! - [`order`]: sorts rows, and keeps the first ones.
//! - [`aggregate`]: one row of figures for each key.
//! - [`group`]: unique rows, groups, runs and windows.
//! - [`summary`]: statistics of each column.
//! - [`analyze`]: how many rows each part of a condition kept.
//!
//! A scan restarts when a guessed type proves wrong, so **an operator may be called more than
//! once**. It must start from empty state each time.

pub mod aggregate;
pub mod analyze;
pub mod group;
pub mod order;
pub mod summary;
