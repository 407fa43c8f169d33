//! Copies a table with one column replaced.
//!
//! **A table may be a slice of its store**, so only its own range of rows is copied.

use std::sync::Arc;

use tamis_core::{Result, budget::Buffer, value::Cell};

use crate::{
    exec::table::Table,
    planner::Query,
    runtime::{context::Context, memory::Share},
    storage::{Block, Cursor, Layout, StoreWriter},
};

/// A copy of `table` in `layout`, in which `new_cell` gives the cells of the column `replaced`.
/// That may be the column of origins.
pub fn rewrite_column(
    table: &Table,
    layout: &Arc<Layout>,
    replaced: usize,
    new_cell: impl Fn(&Block, usize) -> Result<Cell<'static>>,
) -> Result<Table> {
    let context = Context::new(&Query::of_table(table))?;
    let mut writer = StoreWriter::new(layout, Share::TABLE, &context);
    let mut cursor = Cursor::new(&table.store, &context.budget);
    let mut selection = Buffer::new(&context.budget);
    let mut rows = table.rows.clone();
    while !rows.is_empty() {
        context.check()?;
        let (input, first) = cursor.seek(rows.start)?;
        let output = writer.open()?;
        let max_rows = (input.rows() - first).min(output.room());
        let count = (rows.end - rows.start).min(max_rows as u64) as usize;
        selection.clear();
        selection
            .room(count)?
            .extend(first as u32..(first + count) as u32);
        for column in 0..=layout.origin() {
            if column != replaced {
                output.copy(column, input.column(column), &selection)?;
            }
        }
        for offset in 0..count {
            output.set(replaced, offset, new_cell(input, first + offset)?)?;
        }
        output.advance(count)?;
        rows.start += count as u64;
    }
    Ok(table.over(writer.finish()?))
}
