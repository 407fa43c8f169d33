//! A scan split into parts that other processes can run.
//!
//! - `split`: makes the parts, each a slice of one file.
//! - `stage`: divides an aggregate, or a sort with a limit, between the parts and their merge.
//! - `keys`: exchanges the unique keys of a contract between the parts.
//! - `key_bytes`: the form in which those keys are sent.
//! - `job`: runs one part.
//! - `outcome`: what a part found, in a form that can be sent as JSON.
//! - `rows` and `groups`: the same for rows, and for the groups of an aggregation.
//! - `merge`: combines the outcomes in order, and `check` does so for a check.
//!
//! **Nothing is rounded before the merge**, so the result has the same bits as that of one process.

mod check;
mod error;
mod groups;
mod job;
mod key_bytes;
mod keys;
mod merge;
mod outcome;
mod rows;
mod split;
mod stage;

pub use check::merge_checks;
pub use error::PartError;
pub use job::{Job, run};
pub use keys::{deal_keys, search_keys, with_repeats};
pub use merge::{Merged, check_so_far, merge};
pub use outcome::Outcome;
pub use split::{Parts, align, probe, rejoin, split, split_for};
