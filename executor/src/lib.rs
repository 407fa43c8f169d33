//! Runs scans: from a plan to a result and its receipt.
//!
//! ```text
//! Plan ── Source ── Batch ── Pipeline (changes, program) ── Sink ── Committer (in order) ── consumer
//! ```
//!
//! The modules are layers. Each uses only those above it in this list, and `tests/layers.rs` checks
//! that.
//!
//! | Layer | Job |
//! |---|---|
//! | [`plan`] | what was asked; immutable, with no I/O |
//! | [`runtime`] | the worker threads, the memory plan, the clock, and what a run counts |
//! | [`io`] | bytes in and out |
//! | [`storage`] | rows that outlive a batch: blocks, spill files and sorting |
//! | [`exec`] | sources and sinks, and the pipeline between them |
//! | [`formats`] | each file format, and the one list of them |
//! | [`ops`] | the operators: sorting, aggregation, grouping and statistics |
//! | [`planner`] | cuts a plan into passes and operators, and runs them |
//! | [`jobs`] | what users ask for: counts, tables, files, checks |
//! | [`persist`] | recipes and receipts as JSON |
//! | [`distributed`] | parts of a scan, and the merging of their results |

pub mod distributed;
pub mod exec;
pub mod formats;
pub mod io;
pub mod jobs;
pub mod ops;
pub mod persist;
pub mod plan;
pub mod planner;
pub mod runtime;
pub mod storage;
