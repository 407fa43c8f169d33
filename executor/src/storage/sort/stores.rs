//! Sorts the rows of a store by the numbers in another.

use std::sync::Arc;

use tamis_core::{Result, budget::Buffer, vector::Selection};

use super::{format::KeyFormat, merge::Sorted, sorter::Sorter};
use crate::{
    runtime::{context::Context, memory::Share},
    storage::{block::Block, cursor::Cursor, layout::Layout, store::Store, writer::StoreWriter},
};

/// A writer of the numbers that a sort orders by.
pub fn number_writer(context: &Context) -> StoreWriter<'_> {
    StoreWriter::new(&Layout::new([]), Share::SORT_NUMBERS, context)
}

/// Writes plain numbers to one store, and the keys by which they are to be sorted to another.
pub struct KeyedWriter<'a> {
    values: StoreWriter<'a>,
    keys: StoreWriter<'a>,
}

impl<'a> KeyedWriter<'a> {
    /// A writer without numbers.
    pub fn new(context: &'a Context) -> Self {
        Self {
            values: number_writer(context),
            keys: number_writer(context),
        }
    }

    /// Adds a number and its key.
    pub fn push(&mut self, key: u64, value: u64) -> Result<()> {
        self.values.push_number(value)?;
        self.keys.push_number(key)
    }

    /// The numbers and their keys, in the order in which they were added.
    pub fn finish(self) -> Result<Sorted> {
        Ok([self.values.finish()?, self.keys.finish()?])
    }
}

/// Sorts `rows` by `keys`, and returns both in the new order.
///
/// `keys` may be longer than `rows`, and then only its last numbers are used. The same holds for
/// the result, since input that is already sorted is returned as it is.
pub fn sort(rows: Arc<Store>, keys: Arc<Store>, context: &Context) -> Result<Sorted> {
    let unused_keys = keys.rows - rows.rows;
    if is_sorted_from(&keys, unused_keys, context)? {
        return Ok([rows, keys]);
    }
    let budget = &context.budget;
    let key = rows.layout.origin();
    let kinds = (0..key).map(|column| rows.layout.kind(column));
    let layout = Layout::new(kinds.chain([Layout::NUMBER]));
    let format = KeyFormat::of_numbers();
    let key_columns = [key];
    let mut sorter = Sorter::new(
        &layout,
        &format,
        &key_columns,
        Share::SORT_WORKSPACE,
        context,
    )?;
    sorter.stored_layout = rows.layout.clone();
    let mut key_cursor = Cursor::new(&keys, budget);
    let mut all_rows = Buffer::new(budget);
    rows.each(context, |first_row, block| {
        let all_rows = Selection::of_list(block.all_rows(&mut all_rows)?);
        let mut keyed = Block::unlimited(&layout, budget)?;
        for column in 0..key {
            keyed.append(column, block.column(column), &all_rows)?;
        }
        let numbers = (0..block.rows()).map(|row| unused_keys + first_row + row as u64);
        let numbers = Buffer::collect(budget, numbers.map(|row| key_cursor.number(row)))?;
        keyed.set_numbers(key, numbers.iter().copied())?;
        keyed.append(key + 1, block.column(key), &all_rows)?;
        keyed.advance(block.rows())?;
        sorter.push(keyed)
    })?;
    // Free their memory and disk before the merge needs more.
    drop((rows, keys, key_cursor));
    sorter.take_runs()?.into_stores(context)
}

/// Whether the keys from position `start` on are in order.
fn is_sorted_from(keys: &Store, start: u64, context: &Context) -> Result<bool> {
    let mut previous = 0;
    let mut is_sorted = true;
    keys.each(context, |first_row, block| {
        let skipped = start.saturating_sub(first_row) as usize;
        for &key in block.origins().get(skipped..).unwrap_or_default() {
            is_sorted &= previous <= key;
            previous = key;
        }
        Ok(())
    })?;
    Ok(is_sorted)
}
