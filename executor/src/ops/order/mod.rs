//! Sorts rows, and keeps the first ones.
//!
//! - `stage`: drives a run into the sort.
//! - `sink`: what each worker does. It drops the rows that cannot be among the first, and gathers the
//!   others for the [`sort`](crate::storage::sort).
//! - `per_key`: drops those that cannot be among the first of their key.
//! - `limit`: cuts the rows that have been gathered to the limit, now and then.
//! - `source`: gives the sorted rows to the later steps.

mod limit;
mod per_key;
mod sink;
mod source;
mod stage;

pub use source::SortedRows;
pub use stage::{Order, sort_rows};
