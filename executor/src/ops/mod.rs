//! The operations that users ask for.
//!
//! - [`jobs`]: counting, collecting, checking and explaining.
//! - [`summary`]: statistics of each column.
//! - [`analyze`]: where the rows went.
//! - [`group`]: groups, runs, windows, alignment, unique rows and tallies.
//! - [`frame`]: rows prepared for a model.

pub mod analyze;
pub mod frame;
pub mod group;
pub mod jobs;
pub mod summary;
