//! The spill files of the rows whose keys a full table does not have. The hash of a key chooses its
//! file, and each file is later read into a table of its own.
//!
//! **Once one row has been deferred, the table may take no new key.** So all the rows of a key meet in
//! one table, in the order in which they were given.

use std::sync::Arc;

use tamis_core::{Result, budget::Buffer, column::Column};

use super::table::{KeyTable, NO_GROUP};
use crate::{
    runtime::{context::Context, memory::spill_partitions},
    storage::{layout::Layout, store::Store, writer::StoreWriter},
};

/// The files, once the table is full.
pub struct Overflow<'a> {
    context: &'a Context,
    layout: Arc<Layout>,
    files: Vec<OverflowFile<'a>>,
}

struct OverflowFile<'a> {
    writer: StoreWriter<'a>,
    /// The rows that are to be copied to it next.
    rows: Buffer<u32>,
}

impl<'a> Overflow<'a> {
    /// No files yet, for rows of this layout.
    pub fn new(layout: Arc<Layout>, context: &'a Context) -> Self {
        Self {
            context,
            layout,
            files: Vec::new(),
        }
    }

    /// Whether the table may take new keys, which it may until it has once been full.
    pub fn allows_new_keys(&mut self, is_full: bool) -> bool {
        if is_full && self.files.is_empty() {
            let count = spill_partitions(&self.context.budget);
            let open = |_| OverflowFile {
                writer: StoreWriter::one_of(count, &self.layout, self.context),
                rows: Buffer::new(&self.context.budget),
            };
            self.files = (0..count).map(open).collect();
        }
        self.files.is_empty()
    }

    /// Notes those of `rows` that the last look-up in `table` has left without a group.
    pub fn defer(&mut self, rows: &[u32], table: &KeyTable) -> Result<()> {
        let count = self.files.len() as u64;
        if count == 0 {
            return Ok(());
        }
        for ((&row, &group), &hash) in rows.iter().zip(&*table.groups).zip(&*table.hashes) {
            if group == NO_GROUP {
                // Scales the low half of the hash to the number of files without a division: with 6
                // files, 0x8000_0000 is half of the range and gives file 3.
                let file = (u64::from(hash as u32) * count) >> u32::BITS;
                self.files[file as usize].rows.push(row)?;
            }
        }
        Ok(())
    }

    /// Copies the noted rows of each column of the layout to their files.
    pub fn write<'c>(&mut self, column_at: &dyn Fn(usize) -> Column<'c>) -> Result<()> {
        for OverflowFile { writer, rows } in &mut self.files {
            writer.copy_columns(column_at, rows)?;
            rows.clear();
        }
        Ok(())
    }

    /// The files that have rows.
    pub fn finish(self) -> Result<Vec<Arc<Store>>> {
        let files = self.files.into_iter().map(|file| file.writer.finish());
        let mut files: Vec<Arc<Store>> = files.collect::<Result<_>>()?;
        files.retain(|file| file.rows > 0);
        Ok(files)
    }
}
