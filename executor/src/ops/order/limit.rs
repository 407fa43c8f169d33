//! Keeps a sort with a limit small.
//!
//! With a limit of N, it sorts whenever it has about 2N rows, keeps the first N, and tells the
//! workers the prefix of the last one.

use std::sync::Mutex;

use tamis_core::{Result, sync::lock};

use crate::{
    runtime::context::Context,
    storage::sort::{KeyFormat, Sorter},
};

/// A sort has a cost of its own, so a small limit waits for this many more rows.
const MIN_SURPLUS_ROWS: u64 = 16;

/// The prefix of the last of the best rows so far, once there are as many as the limit.
///
/// **It comes only from rows that were committed**, so every row that a worker tests against it is
/// a later one, and loses a tie.
#[derive(Default)]
pub struct Bound(Mutex<Option<u64>>);

impl Bound {
    /// Its value now.
    pub fn get(&self) -> Option<u64> {
        *lock(&self.0)
    }
}

/// Cuts the rows of a sorter to its limit.
pub struct Limiter<'a> {
    pub context: &'a Context,
    pub format: &'a KeyFormat,
    /// The column of the blocks that has the first value of the key.
    pub first_key: Option<usize>,
    pub bound: &'a Bound,
}

impl Limiter<'_> {
    /// Cuts if the sorter has many more rows than its limit.
    pub fn cut_if_large(&self, sorter: &mut Sorter<'_>) -> Result<()> {
        let surplus = sorter.rows().saturating_sub(sorter.limit);
        if surplus >= sorter.limit.max(MIN_SURPLUS_ROWS) {
            self.cut(sorter)?;
        }
        Ok(())
    }

    /// Keeps only the first rows of the order, and tightens the bound.
    pub fn cut(&self, sorter: &mut Sorter<'_>) -> Result<()> {
        if sorter.rows() <= sorter.limit {
            return Ok(());
        }
        let mut last_prefix = 0;
        let sorted = sorter.take_sorted()?;
        sorted.each_block(sorter.limit, self.context, |block| {
            let last = self.first_key.map(|key| block.value(key, block.rows() - 1));
            last_prefix = self.format.prefix(last);
            sorter.push(block)
        })?;
        *lock(&self.bound.0) = Some(last_prefix);
        Ok(())
    }
}
