//! Gives each row the number of the first row with its key.
//!
//! Sorting by that number brings each group together, in the order in which the groups first
//! appear. A row that the index defers is taken to be a first row, and **must be corrected** once
//! the index has read its spill files.

use std::sync::Arc;

use tamis_core::{Result, budget::Buffer};

use super::key::KeyFormat;
use crate::{
    runtime::{context::Context, memory::Share},
    storage::{
        Cursor, Layout, Store, StoreWriter,
        keys::{KeyIndex, Seen},
        sort::{KeyedWriter, sort},
    },
};

/// For each row of each store, the number of the first row with its key. Rows are numbered through
/// all the stores, so the keys `a, b` and `c, a` give `0, 1, 2, 0`.
pub fn first_rows(stores: &[(&Store, &KeyFormat)], context: &Context) -> Result<Arc<Store>> {
    let (first_store, first_format) = stores[0];
    let mut index = first_format.index(&first_store.layout, context)?;
    let mut block_firsts = Buffer::new(&context.budget);
    let mut writer = StoreWriter::new(&Layout::new([]), Share::ROW_NUMBERS, context);
    for (store, format) in stores {
        store.each(context, |_, block| {
            block_firsts.resize(block.rows(), 0)?;
            format.insert_block(block, &mut index, &context.budget, |row, seen| {
                let number = writer.rows() + row as u64;
                block_firsts[row] = match seen {
                    Seen::Before(first) => first,
                    Seen::New | Seen::Deferred => number,
                };
                Ok(number)
            })?;
            writer.extend_numbers(block_firsts.iter().copied())
        })?;
    }
    let firsts = writer.finish()?;
    let corrections = Corrections::from_index(index, context)?;
    if corrections.rows.rows == 0 {
        return Ok(firsts);
    }
    corrections.apply(&firsts, &mut block_firsts, context)
}

/// The deferred rows that turned out not to be the first with their key.
struct Corrections {
    /// Their numbers, in ascending order.
    rows: Arc<Store>,
    /// For each of them, the first row with its key.
    firsts: Arc<Store>,
}

impl Corrections {
    fn from_index(index: KeyIndex<'_>, context: &Context) -> Result<Self> {
        let mut repeats = KeyedWriter::new(context);
        index.finish(&mut |row, first| repeats.push(row, first))?;
        let [firsts, rows] = repeats.finish()?;
        let [firsts, rows] = sort(firsts, rows, context)?;
        Ok(Self { rows, firsts })
    }

    /// A corrected copy of `firsts`.
    fn apply(
        &self,
        firsts: &Store,
        scratch: &mut Buffer<u64>,
        context: &Context,
    ) -> Result<Arc<Store>> {
        let mut writer = StoreWriter::new(&firsts.layout, Share::ROW_NUMBERS, context);
        let mut first_cursor = Cursor::new(&self.firsts, &context.budget);
        let mut row_cursor = Cursor::new(&self.rows, &context.budget);
        let mut applied = 0;
        firsts.each(context, |block_start, block| {
            scratch.clear();
            scratch.extend(block.origins())?;
            while applied < self.rows.rows {
                let row = row_cursor.number(applied)? - block_start;
                let Some(first) = scratch.get_mut(row as usize) else {
                    // The next correction belongs to a later block.
                    break;
                };
                *first = first_cursor.number(applied)?;
                applied += 1;
            }
            writer.extend_numbers(scratch.iter().copied())
        })?;
        writer.finish()
    }
}
