//! Sorts rows, and keeps the first ones.
//!
//! - `stage`: drives a run into the sort.
//! - `key`: turns the key of a row into a number and some bytes that sort as it does.
//! - `sink`: what each worker does. It drops the rows that cannot be among the first, and gives the
//!   others their keys.
//! - `per_key`: drops those that cannot be among the first of their key.
//! - `sorter`: collects those rows, and puts them through [`sort`](crate::storage::sort).
//! - `source`: merges the sorted rows for the later steps.

mod key;
mod per_key;
mod sink;
mod sorter;
mod source;
mod stage;

pub use source::SortedRows;
pub use stage::{Order, sort_rows};
