//! What users ask of a query. Each job hands it to the planner, with what takes the result.
//!
//! - `summarize`: counts, statistics, and what the sniffer proposes.
//! - `collect`: tables, and blocks one at a time. `arrow`: the same as record batches.
//! - [`mod@write`]: a file or a stream. `partition` and `split`: a folder with files for each key.
//! - `check` (with `nearly_typed`): every fault of a source.
//! - `explain`: the plan, with or without the counts of a run.
//! - `groups` and `stream`: groups, runs and windows, held or handed out while the source is read.
//! - [`align`]: two sources side by side.
//! - [`frame`]: rows prepared for a model.
//!
//! A scan restarts when a guessed type proves wrong, so **a job may be called more than once**. It
//! must start from empty state each time.

pub mod align;
#[cfg(feature = "arrow")]
pub mod arrow;
mod check;
mod collect;
mod explain;
pub mod frame;
mod groups;
mod nearly_typed;
#[cfg(feature = "parquet")]
pub mod partition;
mod split;
mod stream;
mod summarize;
pub mod write;

pub use check::{Check, check, without_steps};
pub use collect::{collect, collect_as_written, collect_in, for_each_block};
pub use explain::{Analyzed, analyze, explain};
pub use groups::{flat_groups, group, summaries};
pub use split::split;
pub use stream::{for_each_run, for_each_window};
pub use summarize::{Summary, count, sniff, summarize};
