//! Two sources side by side, by key.
//!
//! - `alignment`: reads both, and matches their rows.
//! - `walk`: visits the entries in order.
//! - `flat`: the entries as a table.

mod alignment;
mod flat;
mod walk;

pub use alignment::{Alignment, Status, align};
pub use walk::Walk;
