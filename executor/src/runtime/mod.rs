//! What every run needs, whatever it reads and whatever it makes.
//!
//! - [`background`]: threads for work beside the workers.
//! - [`context`]: the budget, the clock and the progress that all threads of a run share.
//! - [`memory`]: every share of the budget, with its reason.
//! - [`parallel`]: threads for a list of jobs whose order does not matter.
//! - [`pool`]: worker threads, and the order in which their results count. They come from
//!   `threads`.
//! - [`spawn`]: starts a thread on another core.
//! - [`counts`] and [`receipt`]: what a run says of itself.
//! - [`skipped`]: the lines of a text that were not read as rows.
//! - [`error`]: the limits that end a run.

pub mod background;
pub mod context;
pub mod counts;
pub mod error;
pub mod memory;
pub mod parallel;
pub mod pool;
pub mod receipt;
pub mod skipped;
pub mod spawn;
mod threads;
