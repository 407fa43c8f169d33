//! Groups, runs, windows, alignment, unique rows and tallies. All are built from the same three
//! parts:
//!
//! - `key`: the key of a row as bytes, equal exactly when the values are.
//! - `index`: which earlier row had a key. It spills what does not fit.
//! - [`sort`](crate::storage::sort): the rows of a store in the order of some numbers. It spills
//!   too.
//!
//! The operations are in `distinct`, `groups` (with `flat` and `split`), `stream` and `align`.
//! `generated` makes their results a source.

mod align;
mod distinct;
mod flat;
mod generated;
mod groups;
mod index;
mod key;
mod split;
mod stream;

pub use align::{Alignment, Status, Walk, align};
pub use distinct::{tally, unique};
pub use groups::{Groups, group_by, runs_by, windows};
pub use stream::{for_each_run, for_each_window};
