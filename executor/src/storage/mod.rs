//! Rows that outlive their batch.
//!
//! - `block`: some rows of every column, in two allocations.
//! - `raw_text`: values as they were written, which a block can hold in place of the values.
//! - `store`: a sequence of blocks, in memory and then in a spill file.
//! - `cursor`: reads the rows of a store.
//! - `spill`: a private file whose bytes count against the disk limit.
//! - [`sort`]: the rows of a store in the order of some numbers.

mod block;
mod cursor;
mod raw_text;
pub mod sort;
mod spill;
mod store;

pub use block::{Block, Layout};
pub use cursor::Cursor;
pub use raw_text::{RawText, Texts};
pub use spill::Spill;
pub use store::{Store, StoreWriter};
