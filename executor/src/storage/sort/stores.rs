//! Sorts the rows of a store by the numbers in another.

use std::sync::Arc;

use tamis_core::Result;

use super::{keyed::Sorted, runs::RunSorter, ties::Ties};
use crate::{
    runtime::context::Context,
    storage::{cursor::Cursor, store::Store},
};

/// Sorts `rows` by `keys`, and returns both in the new order.
///
/// `keys` may be longer than `rows`, and then only its last numbers are used. The same holds for
/// the result, since input that is already sorted is returned as it is.
pub fn sort(rows: Arc<Store>, keys: Arc<Store>, context: &Context) -> Result<Sorted> {
    let unused_keys = keys.rows - rows.rows;
    if is_sorted_from(&keys, unused_keys, context)? {
        return Ok([rows, keys]);
    }
    let mut sorter = RunSorter::new(&rows.layout, Ties::ByPosition, context);
    let mut key_cursor = Cursor::new(&keys, &context.budget);
    for number in 0..rows.blocks() {
        context.check()?;
        let (first_row, block) = rows.block(number, &context.budget)?;
        let first_key = unused_keys + first_row;
        sorter.push(&block, |row| key_cursor.number(first_key + row as u64))?;
    }
    // Free their memory and disk before the merge needs more.
    drop((rows, keys, key_cursor));
    Ok(sorter.finish()?.at_most(1, context)?.stores)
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
