//! Rows that outlive their run.
//!
//! - `block`: some rows of every column, in two allocations.
//! - `store`: a sequence of blocks, in memory and then in a spill file.
//! - `spill`: a private file whose bytes count against the disk limit.
//! - `view`: a table, which is some rows of a store under a schema, and its rows as a source.

mod block;
mod spill;
mod store;
mod view;

pub use block::{Block, Layout};
pub use spill::Spill;
pub use store::{Store, StoreWriter};
pub use view::{BlockBatch, Cursor, Table};
