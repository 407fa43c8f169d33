//! A scan split into parts that other processes can run.
//!
//! - `split`: files, row groups, and byte ranges that are cut exactly between records.
//! - `outcome`: what a part found, as JSON, and the merging of those in order.

mod outcome;
mod split;

pub use outcome::{Job, Merged, Outcome, merge, run};
pub use split::{Probe, Slice, align, probe, split};
