//! The first phase of a sort: collects rows, and writes them as a sorted run whenever its workspace
//! is full.

use std::{ops::Range, sync::Arc};

use tamis_core::{Result, budget::Buffer};

use super::{
    keyed::{KeyedWriter, ROWS_PER_CHECK},
    merge::Runs,
    ties::{SortEntry, Ties, break_ties},
};
use crate::{
    runtime::{context::Context, memory::Share},
    storage::{block::Block, layout::Layout},
};

/// A run ends once it has more rows than this. A sort in memory cannot be interrupted, so a longer
/// one would keep a timeout waiting.
const MAX_RUN_ROWS: usize = 1 << 20;

/// What a row takes in the list that is sorted. While the list doubles, the old and the new one are
/// both charged.
const SORT_BYTES_PER_ROW: usize = 3 * size_of::<SortEntry>();

/// Rows are written in a random order, so each is prefetched this many rows before its turn.
const PREFETCH_ROWS: usize = 8;

/// Sorts rows into runs as they arrive.
pub struct RunSorter<'a> {
    context: &'a Context,
    ties: Ties,
    out: KeyedWriter<'a>,
    runs: Buffer<Range<u64>>,
    /// The run that is being collected, and the memory that it takes.
    blocks: Buffer<Arc<Block>>,
    entries: Buffer<SortEntry>,
    bytes: usize,
}

impl<'a> RunSorter<'a> {
    /// A sorter without rows.
    pub fn new(layout: &Arc<Layout>, ties: Ties, context: &'a Context) -> Self {
        Self {
            context,
            ties,
            out: KeyedWriter::of_rows(layout, context),
            runs: Buffer::new(&context.budget),
            blocks: Buffer::new(&context.budget),
            entries: Buffer::new(&context.budget),
            bytes: 0,
        }
    }

    /// The rows so far.
    pub fn rows(&self) -> u64 {
        self.out.rows() + self.entries.len() as u64
    }

    /// Adds the next rows. `key_of` is asked for the key of each, in order.
    pub fn push(
        &mut self,
        block: &Arc<Block>,
        mut key_of: impl FnMut(usize) -> Result<u64>,
    ) -> Result<()> {
        let number = self.blocks.len() as u32;
        for row in 0..block.rows() {
            self.entries.push((key_of(row)?, number, row as u32))?;
        }
        self.bytes += block.bytes() + size_of::<Block>() + SORT_BYTES_PER_ROW * block.rows();
        self.blocks.push(block.clone())?;
        let max_bytes = Share::SORT_WORKSPACE.of(&self.context.budget);
        if self.bytes > max_bytes || self.entries.len() > MAX_RUN_ROWS {
            self.write_run()?;
        }
        Ok(())
    }

    /// All the rows, in runs.
    pub fn finish(mut self) -> Result<Runs> {
        if !self.entries.is_empty() {
            self.write_run()?;
        }
        Ok(Runs::new(self.out.finish()?, self.runs, self.ties))
    }

    fn write_run(&mut self) -> Result<()> {
        let entries = &mut self.entries[..];
        entries.sort_unstable();
        let first_tail = entries.partition_point(|entry| !self.ties.needs_tail(entry.0));
        break_ties(&mut entries[first_tail..], &self.blocks, 0, self.context)?;

        let start = self.out.rows();
        for (index, &(key, block, row)) in entries.iter().enumerate() {
            if let Some(&(_, block, row)) = entries.get(index + 2 * PREFETCH_ROWS) {
                self.blocks[block as usize].prefetch_cells(row as usize);
            }
            if let Some(&(_, block, row)) = entries.get(index + PREFETCH_ROWS) {
                self.blocks[block as usize].prefetch_text(row as usize);
            }
            self.out
                .push_row(key, &self.blocks[block as usize], row as usize)?;
            if index % ROWS_PER_CHECK == 0 {
                self.context.check()?;
            }
        }
        self.runs.push(start..self.out.rows())?;
        self.entries.clear();
        self.blocks.clear();
        self.bytes = 0;
        Ok(())
    }
}
