//! Merges partial rows into whole groups, in any amount of memory.
//!
//! Rows go into one table until it is full. From then on, a row whose key is not there goes to the
//! table's overflow, each file of which is then merged in the same way.

use tamis_core::{Result, budget::Buffer};

use super::table::GroupTable;
use crate::{
    runtime::{context::Context, memory::Share},
    storage::{Block, Store, keys::Overflow},
};

/// A table, and the rows that did not fit it.
pub struct Merger<'a> {
    context: &'a Context,
    table: GroupTable<'a>,
    overflow: Overflow<'a>,
    /// The list 0, 1, 2, …, which selects every row of a block.
    all_rows: Buffer<u32>,
}

impl<'a> Merger<'a> {
    /// A merger that starts with the groups of `table`.
    pub fn new(table: GroupTable<'a>, context: &'a Context) -> Self {
        Self {
            context,
            overflow: Overflow::new(table.spec.partial_layout(), context),
            table,
            all_rows: Buffer::new(&context.budget),
        }
    }

    /// Merges the groups of another table.
    pub fn add_table(&mut self, mut table: GroupTable<'_>) -> Result<()> {
        table.keys.close();
        let memory = self.context.memory_plan(Share::HOLDING_SCAN);
        let mut block = Block::open(&table.spec.partial_layout(), memory, &self.context.budget)?;
        for group in 0..table.count() {
            table.export(group, &mut block)?;
            block.advance(1)?;
            if block.is_full() || group + 1 == table.count() {
                self.context.check()?;
                self.add_block(&block)?;
                block.clear();
            }
        }
        Ok(())
    }

    /// Merges some partial rows.
    pub fn add_store(&mut self, store: &Store) -> Result<()> {
        store.each(self.context, |_, block| self.add_block(block))
    }

    fn add_block(&mut self, block: &Block) -> Result<()> {
        let all_rows = block.all_rows(&mut self.all_rows)?;
        for rows in all_rows.chunks(self.table.step_rows()) {
            let may_insert = self.overflow.allows_new_keys(self.table.is_full());
            self.table.import(block, rows, may_insert)?;
            self.overflow.defer(rows, &self.table.keys)?;
        }
        self.overflow.write(&|column| block.column(column))
    }

    /// Calls `visit` with each of some tables, which together have every group once.
    pub fn finish(self, visit: &mut dyn FnMut(&GroupTable<'a>) -> Result<()>) -> Result<()> {
        let Self {
            context,
            mut table,
            overflow,
            ..
        } = self;
        let files = overflow.finish()?;
        table.keys.close();
        visit(&table)?;
        let spec = table.spec;
        let max_bytes = table.keys.max_bytes;
        // The table of each file needs the memory that this one holds.
        drop(table);
        for file in files {
            let table = GroupTable::new(spec, max_bytes, &context.budget)?;
            let mut merger = Self::new(table, context);
            merger.add_store(&file)?;
            drop(file);
            merger.finish(visit)?;
        }
        Ok(())
    }
}
