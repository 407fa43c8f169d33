//! An external merge sort of rows, by a number for each row, and where needed a *tail* of bytes.
//!
//! Only keys and row numbers are compared and moved. Each column is then gathered in that order.
//!
//! - `keys`: the keys of a block of rows, and their order.
//! - `runs`: sorts a few megabytes of rows at a time, on several threads, into *runs* that lie one
//!   after another in a pair of stores, one of rows and one of keys.
//! - `merge`: reads several runs as one.
//! - `stored_runs`: holds the runs, and merges them until few enough are left.
//! - `picked`: some rows of several blocks, and the blocks that are gathered from them.
//! - `stores`: the whole sort, for rows that are in a store already.
//!
//! **The sort is stable**, which callers rely on: both phases break ties by a row's position.

mod keys;
mod merge;
mod picked;
mod runs;
mod stored_runs;
mod stores;

pub use keys::{KeyedBlock, Ties, key_layout, leading_word};
pub use merge::Merger;
pub use picked::Picked;
pub use runs::RunSorter;
pub use stored_runs::{RunWriter, Runs};
pub use stores::{KeyedWriter, number_writer, sort};
