//! Groups, runs, windows, alignment, unique rows and tallies.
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
//! - `tally` and `summaries`: one row for each group, by [aggregation](crate::exec::aggregate).
//! - `groups`: groups, runs and windows. `flat` and `split` write them out.
//! - `stored`: runs whichever of those a recipe names.
//! - `stream`: runs and windows that are delivered while the source is being read.
//! - `align`: two sources joined by key. `walk` visits the entries and `align_flat` writes them.
//!
//! **No result may depend on the order of a hash table**, because hashes are seeded at random.

mod align;
mod align_flat;
mod distinct;
mod error;
mod first_rows;
mod flat;
mod generated;
mod groups;
mod key;
mod key_columns;
mod repeat_filter;
mod split;
mod stored;
mod stream;
mod summaries;
mod tally;
mod walk;

pub use align::{Alignment, Status, align};
pub use distinct::unique;
pub use groups::{Groups, group_by, runs_by, windows};
pub use stored::run_grouping;
pub use stream::{for_each_run, for_each_window};
pub use tally::{keyed_options, tally, tally_spec};
pub use walk::Walk;
