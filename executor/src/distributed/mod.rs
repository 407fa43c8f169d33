//! A scan split into parts that other processes can run.
//!
//! - `split`: makes the parts, each a slice of one file.
//! - `job`: runs one part.
//! - `outcome`: what a part found, in a form that can be sent as JSON.
//! - `groups`: the same for the groups of an aggregation.
//! - `merge`: combines the outcomes in order.
//!
//! **Nothing is rounded before the merge**, so the result has the same bits as that of one process.

mod error;
mod groups;
mod job;
mod merge;
mod outcome;
mod split;

pub use job::{Job, run};
pub use merge::{Merged, merge};
pub use outcome::Outcome;
pub use split::{align, probe, split};
