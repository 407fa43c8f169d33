//! An external merge sort of rows, by one `u64` key for each row.
//!
//! - `runs`: sorts as many rows at a time as fit in memory, into *runs* that lie one after another
//!   in a pair of stores, one of rows and one of keys.
//! - `merge`: reads several runs as one, and writes longer runs until few enough are left.
//! - `ties`: a key that does not fit in a number goes on in a *tail* of bytes.
//! - `keyed`: writes such a pair of stores.
//! - `stores`: the whole sort, for rows that are in a store already.
//!
//! **The sort is stable**, which callers rely on: both phases break ties by a row's position.

mod keyed;
mod merge;
mod runs;
mod stores;
mod ties;

pub use keyed::{KeyedWriter, number_writer};
pub use merge::{Merger, Runs};
pub use runs::RunSorter;
pub use stores::sort;
pub use ties::{Ties, leading_word};
