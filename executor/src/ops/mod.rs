//! The operations that users ask for.
//!
//! - [`jobs`]: the entry points for counting, collecting, checking and explaining. The longer ones
//!   are in `collect`, `check` (with `nearly_typed`) and `explain`.
//! - [`summary`]: statistics of each column.
//! - [`analyze`]: how many rows each part of a condition kept.
//! - [`group`]: groups, runs, windows, alignment, unique rows and tallies.
//! - [`stages`]: the steps that need all rows, such as `order`, which sorts and limits.
//! - [`partition`]: writes a folder for each key.
//! - [`aggregate`]: the stage that gives one row of figures for each key.
//! - [`frame`]: rows prepared for a model.
//!
//! A scan restarts when a guessed type proves wrong, so **a job may be called more than once**. It
//! must start from empty state each time.

pub mod aggregate;
pub mod analyze;
mod check;
pub(crate) mod collect;
mod explain;
pub mod frame;
pub mod group;
pub mod jobs;
mod nearly_typed;
mod order;
#[cfg(feature = "parquet")]
pub mod partition;
pub mod stages;
pub mod summary;
