//! The one owned column: rows that outlive their batch, in Arrow's layouts and charged to the budget.
//!
//! - `storage`: the [`Vector`] itself, and adding one value at a time.
//! - `selection`: which rows of a batch are to be copied.
//! - `append`: copies those rows of a column, with one loop for each layout.
//! - `interleave`: picks rows from several vectors.
//! - `spill`: a vector as bytes, and back.

mod append;
mod interleave;
mod selection;
mod spill;
mod storage;

pub use interleave::{Pick, Sources};
pub use selection::{Selection, list_rows};
pub use storage::{Entries, Storage, Vector};
