//! Two sources side by side, by key.
//!
//! - `side`: reads one of them.
//! - `alignment`: matches their rows.
//! - `walk`: visits the entries in order.
//! - `flat`: the entries as a table.

mod alignment;
mod flat;
mod side;
mod walk;

pub use alignment::{Alignment, Duplicates, Status, align};
pub use walk::Walk;
