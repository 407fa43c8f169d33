//! Merges partial rows into whole groups, in any amount of memory.
//!
//! Rows go into one table until it is full. From then on, a row whose key is not there is deferred
//! to one of several spill files, chosen by its hash. Each file is then merged in the same way.
//!
//! **Once one key has been deferred, no key may be inserted.** So all the rows of a group meet in
//! one table, in the order in which they were given.

use std::sync::Arc;

use tamis_core::{Result, budget::Buffer};

use super::{keys::NO_GROUP, table::GroupTable};
use crate::{
    runtime::{
        context::Context,
        memory::{Share, spill_partitions},
    },
    storage::{Block, Store, StoreWriter},
};

/// A table, and the rows that did not fit it.
pub struct Merger<'a> {
    context: &'a Context,
    table: GroupTable<'a>,
    /// Empty until the table is full.
    partitions: Vec<Partition<'a>>,
    /// The list 0, 1, 2, …, which selects every row of a block.
    all_rows: Buffer<u32>,
}

/// One spill file, and the rows of the current block that are to be copied to it.
struct Partition<'a> {
    writer: StoreWriter<'a>,
    rows: Buffer<u32>,
}

impl<'a> Merger<'a> {
    /// A merger that starts with the groups of `table`.
    pub fn new(table: GroupTable<'a>, context: &'a Context) -> Self {
        Self {
            context,
            table,
            partitions: Vec::new(),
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
        self.all_rows.clear();
        self.all_rows
            .room(block.rows())?
            .extend(0..block.rows() as u32);
        for rows in self.all_rows.chunks(self.table.step_rows()) {
            if self.partitions.is_empty() && self.table.is_full() {
                self.partitions = open_partitions(block, self.context);
            }
            let count = self.partitions.len() as u64;
            self.table.import(block, rows, count == 0)?;
            let keys = &self.table.keys;
            for ((&row, &group), &hash) in rows.iter().zip(&*keys.groups).zip(&*keys.hashes) {
                if group == NO_GROUP {
                    // Scales the low half of the hash to the number of files without a division:
                    // with 6 files, 0x8000_0000 is half of the range and gives file 3.
                    let file = (u64::from(hash as u32) * count) >> u32::BITS;
                    self.partitions[file as usize].rows.push(row)?;
                }
            }
        }
        for Partition { writer, rows } in &mut self.partitions {
            writer.copy(block, rows, |_, _, _| Ok(()))?;
            rows.clear();
        }
        Ok(())
    }

    /// Calls `visit` with each of some tables, which together have every group once.
    pub fn finish(self, visit: &mut dyn FnMut(&GroupTable<'a>) -> Result<()>) -> Result<()> {
        let Self {
            context,
            mut table,
            partitions,
            ..
        } = self;
        let files = partitions
            .into_iter()
            .map(|partition| partition.writer.finish());
        let files: Vec<Arc<Store>> = files.collect::<Result<_>>()?;
        table.keys.close();
        visit(&table)?;
        let spec = table.spec;
        let max_bytes = table.max_bytes;
        // The table of each file needs the memory that this one holds.
        drop(table);
        for file in files.into_iter().filter(|file| file.rows > 0) {
            let table = GroupTable::new(spec, max_bytes, &context.budget)?;
            let mut merger = Self::new(table, context);
            merger.add_store(&file)?;
            drop(file);
            merger.finish(visit)?;
        }
        Ok(())
    }
}

/// The spill files for blocks like this one.
fn open_partitions<'a>(block: &Block, context: &'a Context) -> Vec<Partition<'a>> {
    let count = spill_partitions(&context.budget);
    let open = |_| Partition {
        writer: StoreWriter::one_of(count, block.layout(), context),
        rows: Buffer::new(&context.budget),
    };
    (0..count).map(open).collect()
}
