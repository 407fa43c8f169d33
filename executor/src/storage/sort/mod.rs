//! Sorts rows, in memory as far as the budget allows, and beyond that by merging runs.
//!
//! Only keys and row numbers are compared and moved. Each column is then gathered once, in that order.
//!
//! - `format`: what the key is, and how its values compare.
//! - `sorter`: takes the rows, and ends a *run* whenever they fill their memory.
//! - `held` and `held_column`: the rows of one run, with a dictionary for each column that repeats.
//! - `codes`: the codes of such a column.
//! - `order`: puts those rows in order, on several threads.
//! - `ordered`: gathers blocks of them in that order.
//! - `runs`: holds runs that have ended, in a store of rows and one of keys, and merges them until few
//!   enough are left.
//! - `merge`: reads several runs as one.
//! - `picked`: the next rows of a merge, and the blocks that are gathered from them.
//! - `stores`: the whole sort, for rows that are in a store already.
//!
//! **The sort is stable**, which callers rely on: both phases break ties by a row's position.

mod codes;
mod format;
mod held;
mod held_column;
mod merge;
mod order;
mod ordered;
mod picked;
mod runs;
mod sorter;
mod stores;

pub use format::{KeyFormat, Ties};
pub use merge::Merger;
pub use ordered::{OrderedReader, OrderedRows};
pub use picked::Picked;
pub use runs::{RunWriters, Runs};
pub use sorter::{SortedBlocks, Sorter};
pub use stores::{KeyedWriter, number_writer, sort};
