//! Rows that outlive their batch: tables, and what grouping and sorting hold.
//!
//! Rows are copied into blocks, and a store is a sequence of blocks. Memory must not grow with the
//! number of rows, so a store that has used its share of the budget spills the rest to disk.
//!
//! - `layout`: the columns of a block, and their forms.
//! - `block`: some rows of every column, as vectors.
//! - `raw_text`: values as they were written, which a block can hold in place of the values.
//! - `nested`: the bytes of a list, a map or a struct.
//! - `store`: a sequence of blocks, in memory and then in a spill file.
//! - `writer`: collects rows into blocks, and adds them to a store.
//! - `cursor`: reads the rows of a store one at a time.
//! - `spill`: a temporary file whose bytes count against the disk limit.
//! - [`keys`]: the table of keys, and its spill.
//! - [`sort`]: an external merge sort.
//! - `error`: why rows cannot be spilled.

mod block;
mod cursor;
mod error;
pub mod keys;
mod layout;
#[cfg(feature = "arrow")]
pub mod nested;
mod raw_text;
pub mod sort;
mod spill;
mod store;
mod writer;

pub use block::Block;
pub use cursor::Cursor;
pub use layout::Layout;
pub use raw_text::{RawText, Texts};
pub use spill::Spill;
pub use store::Store;
pub use writer::StoreWriter;
