//! Unique rows, groups, runs and windows.
//!
//! Those that hold rows are built from the same parts:
//!
//! - `key_columns`: collects rows together with the columns of their key.
//! - `key`: reads the key of stored rows, for the [index](crate::storage::keys) that says which
//!   earlier row had it.
//! - `first_rows`: uses the index to give each row the number of the first row with its key.
//! - [`sort`](crate::storage::sort): puts rows in the order of such numbers. It spills too.
//! - `generated`: turns a result into a source, so that it can be filtered and written.
//!
//! The operations are:
//!
//! - `distinct`: unique rows. `repeat_filter` is the part of it that each worker does.
//! - `groups`: groups, runs and windows. `flat` gives their rows, or their figures, as a source.
//!
//! **No result may depend on the order of a hash table**, because hashes are seeded at random.

mod distinct;
pub(crate) mod error;
pub(crate) mod first_rows;
mod flat;
pub(crate) mod generated;
mod groups;
pub(crate) mod key;
pub(crate) mod key_columns;
mod repeat_filter;

pub use distinct::{is_narrow, unique, unique_last};
pub use flat::Numbering;
pub use generated::GeneratedRows;
pub use groups::{Groups, find, windows};
