//! Sorts rows, and keeps the first ones.
//!
//! - `stage`: binds the keys, and runs the sort as a stage of a plan.
//! - `key`: turns the key of a row into a number and some bytes that sort as it does.
//! - `packed`: packs each row into one string of bytes, so that moving it is one copy.
//! - `sink`: what each worker does. It drops the rows that cannot be among the first, and packs the
//!   others.
//! - `sorter`: collects the packed rows, and puts them through [`sort`](crate::storage::sort).
//! - `source`: merges and unpacks the sorted rows for the later steps.

mod key;
mod packed;
mod sink;
mod sorter;
mod source;
mod stage;

pub use stage::{columns, run};
