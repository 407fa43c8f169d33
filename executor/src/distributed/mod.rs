//! A scan split into parts that other processes can run.
//!
//! - `split`: the parts, each a slice of one file.
//! - `outcome`: what a part found, as JSON, and the merging of those in order.

mod outcome;
mod split;

pub use outcome::{Job, Merged, Outcome, merge, run};
pub use split::{align, probe, split};
