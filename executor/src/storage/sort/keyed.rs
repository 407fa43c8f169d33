//! Writes rows to one store and their keys to another.

use std::sync::Arc;

use tamis_core::Result;

use crate::{
    runtime::{context::Context, memory::Share},
    storage::{block::Block, layout::Layout, store::Store, writer::StoreWriter},
};

/// Cancellation and the timeout are checked once for this many rows.
pub const ROWS_PER_CHECK: usize = 4096;

/// A store of rows, and a store of their keys.
pub type Sorted = [Arc<Store>; 2];

/// Writes rows and their keys.
pub struct KeyedWriter<'a> {
    rows: StoreWriter<'a>,
    keys: StoreWriter<'a>,
}

impl<'a> KeyedWriter<'a> {
    /// A writer whose rows are plain numbers.
    pub fn new(context: &'a Context) -> Self {
        Self {
            rows: number_writer(context),
            keys: number_writer(context),
        }
    }

    /// A writer for sorted rows of any layout.
    pub(super) fn of_rows(layout: &Arc<Layout>, context: &'a Context) -> Self {
        Self {
            rows: StoreWriter::new(layout, Share::SORTED_ROWS, context),
            keys: number_writer(context),
        }
    }

    /// The rows so far.
    pub(super) fn rows(&self) -> u64 {
        self.keys.rows()
    }

    /// Adds a plain number, with the key by which it is to be sorted.
    pub fn push(&mut self, key: u64, value: u64) -> Result<()> {
        self.rows.push_number(value)?;
        self.keys.push_number(key)
    }

    /// Adds a row of a block, with its key.
    #[inline]
    pub(super) fn push_row(&mut self, key: u64, block: &Block, row: usize) -> Result<()> {
        self.rows.open()?.push_row(block, row)?;
        self.keys.push_number(key)
    }

    /// The rows and their keys, in the order in which they were added.
    pub fn finish(self) -> Result<Sorted> {
        Ok([self.rows.finish()?, self.keys.finish()?])
    }
}

/// A writer of the numbers that a sort orders by.
pub fn number_writer(context: &Context) -> StoreWriter<'_> {
    StoreWriter::new(&Layout::new([]), Share::SORT_NUMBERS, context)
}
