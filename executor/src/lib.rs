//! Scans: from a plan to a result and its receipt.
//!
//! ```text
//! Plan ── source ── Batch ── stage (steps, program) ── sink ── crew (in order) ── ledger ── consumer
//! ```
//!
//! - What is asked: [`plan`], bound to a source by [`binding`] and [`change`].
//! - Sources: [`source`], [`input`], [`csv`], `parquet`, `arrow`, [`generated`]; each makes a [`batch`].
//! - Running: [`run`], [`context`], [`crew`], [`stage`], [`ledger`], [`counts`].
//! - Results: [`jobs`] and [`mod@write`], through a [`sink`] into an [`output`] file or a [`table`].
//! - On top of tables: [`group`], [`frame`].
//! - Stored and sent: [`recipe`], [`receipt`], [`part`].

#[cfg(feature = "arrow")]
pub mod arrow;
pub mod batch;
pub mod binding;
pub mod change;
pub mod context;
pub mod counts;
pub mod crew;
pub mod csv;
pub mod frame;
pub mod generated;
pub mod group;
pub mod input;
pub mod jobs;
pub mod ledger;
pub mod output;
#[cfg(feature = "parquet")]
pub mod parquet;
pub mod part;
pub mod plan;
pub mod receipt;
pub mod recipe;
pub mod run;
pub mod sink;
pub mod source;
pub mod stage;
pub mod table;
pub mod write;
