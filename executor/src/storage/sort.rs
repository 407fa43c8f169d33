//! An external merge sort of the rows of a store, by one `u64` key for each row.
//!
//! The keys are in a second store, of plain numbers. Rows are first sorted in memory, as many at a
//! time as fit, into *runs* that lie one after another in a new pair of stores. Each later pass
//! merges several runs into one, until only one is left.
//!
//! The sort is stable, which callers rely on: both phases break ties by a row's position.

use std::{
    cmp::Reverse,
    collections::{BinaryHeap, binary_heap::PeekMut},
    ops::Range,
    sync::Arc,
};

use tamis_core::{Result, budget::Buffer};

use super::{block::Block, cursor::Cursor, layout::Layout, store::Store, writer::StoreWriter};
use crate::runtime::{context::Context, memory::Share};

/// A run ends once it has more rows than this. A sort in memory cannot be interrupted, so a longer
/// one would keep a timeout waiting.
const MAX_RUN_ROWS: usize = 1 << 20;

/// Cancellation and the timeout are checked once for this many rows.
const ROWS_PER_CHECK: usize = 4096;

/// What a row takes in the list that is sorted. While the list doubles, the old and the new one are
/// both charged.
const SORT_BYTES_PER_ROW: usize = 3 * size_of::<SortEntry>();

/// A row to be sorted in memory: its key, its block among those of the run, and its row in that
/// block. The order of the tuple is the order of the sort.
type SortEntry = (u64, u32, u32);

/// The next row of a run that is being merged: its key, its position in the store, and the index of
/// its run. It is reversed because a `BinaryHeap` gives its largest item first.
type RunHead = Reverse<(u64, u64, usize)>;

/// A store of rows, and a store of their keys.
pub type Sorted = [Arc<Store>; 2];

/// Writes plain numbers and their keys, as input for [`sort`].
pub struct KeyedWriter<'a> {
    rows: StoreWriter<'a>,
    keys: StoreWriter<'a>,
}

impl<'a> KeyedWriter<'a> {
    /// A writer that has no numbers yet.
    pub fn new(context: &'a Context) -> Self {
        Self {
            rows: number_writer(context),
            keys: number_writer(context),
        }
    }

    /// Adds a value, with the key by which it is to be sorted.
    pub fn push(&mut self, key: u64, value: u64) -> Result<()> {
        self.rows.push_number(value)?;
        self.keys.push_number(key)
    }

    /// The values and their keys, in the order in which they were added.
    pub fn finish(self) -> Result<Sorted> {
        Ok([self.rows.finish()?, self.keys.finish()?])
    }
}

fn number_writer(context: &Context) -> StoreWriter<'_> {
    StoreWriter::new(&Layout::new([]), Share::SORT_NUMBERS, context)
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
    let (mut stores, mut runs) = sort_into_runs(&rows, &keys, context)?;
    // Free their memory and disk before the merge needs more.
    drop(rows);
    drop(keys);

    let fan_in = context
        .memory_plan(Share::HOLDING_SCAN)
        .merge_fan_in(&context.budget);
    while runs.len() > 1 {
        let [rows, _] = &stores;
        let mut out = RunWriter::new(&rows.layout, context);
        let mut merged_runs = Buffer::with_capacity(&context.budget, runs.len().div_ceil(fan_in))?;
        for group in runs.chunks(fan_in) {
            merge(&stores, group, &mut out, context)?;
            merged_runs.push(group[0].start..group[group.len() - 1].end)?;
        }
        runs = merged_runs;
        stores = out.finish()?;
    }
    Ok(stores)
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

/// Sorts as many rows at a time as the workspace holds. Returns the new stores, and the range of
/// each run in them.
fn sort_into_runs(
    rows: &Store,
    keys: &Arc<Store>,
    context: &Context,
) -> Result<(Sorted, Buffer<Range<u64>>)> {
    let budget = &context.budget;
    let unused_keys = keys.rows - rows.rows;
    let mut out = RunWriter::new(&rows.layout, context);
    let mut runs = Buffer::new(budget);
    let mut key_cursor = Cursor::new(keys, budget);

    // The run that is being collected.
    let mut blocks = Buffer::new(budget);
    let mut entries = Buffer::<SortEntry>::new(budget);
    let mut bytes = 0;

    for number in 0..rows.blocks() {
        context.check()?;
        let (first_row, block) = rows.block(number, budget)?;
        for row in 0..block.rows() {
            let key = key_cursor.number(unused_keys + first_row + row as u64)?;
            entries.push((key, blocks.len() as u32, row as u32))?;
        }
        let end = first_row + block.rows() as u64;
        bytes += block.bytes() + size_of::<Block>() + SORT_BYTES_PER_ROW * block.rows();
        blocks.push(block)?;

        let is_full = bytes > Share::SORT_WORKSPACE.of(budget) || entries.len() > MAX_RUN_ROWS;
        if is_full || end == rows.rows {
            write_run(&mut entries, &blocks, &mut out, context)?;
            runs.push(end - entries.len() as u64..end)?;
            entries.clear();
            blocks.clear();
            bytes = 0;
        }
    }
    Ok((out.finish()?, runs))
}

/// Sorts `entries`, and writes their rows in that order.
fn write_run(
    entries: &mut [SortEntry],
    blocks: &[Arc<Block>],
    out: &mut RunWriter<'_>,
    context: &Context,
) -> Result<()> {
    entries.sort_unstable();
    for (index, &(key, block, row)) in entries.iter().enumerate() {
        out.push(&blocks[block as usize], row, key)?;
        if index % ROWS_PER_CHECK == 0 {
            context.check()?;
        }
    }
    Ok(())
}

/// Reads one run during a merge.
struct RunReader {
    rows: Cursor,
    keys: Cursor,
}

/// Merges some `runs` of a pair of stores into one run of `out`.
fn merge(
    [rows, keys]: &Sorted,
    runs: &[Range<u64>],
    out: &mut RunWriter<'_>,
    context: &Context,
) -> Result<()> {
    let mut readers = Vec::with_capacity(runs.len());
    let mut heads = BinaryHeap::<RunHead>::with_capacity(runs.len());
    for (run, range) in runs.iter().enumerate() {
        let mut reader = RunReader {
            rows: Cursor::new(rows, &context.budget),
            keys: Cursor::new(keys, &context.budget),
        };
        let key = reader.keys.number(range.start)?;
        heads.push(Reverse((key, range.start, run)));
        readers.push(reader);
    }

    while let Some(mut head) = heads.peek_mut() {
        let Reverse((key, position, run)) = *head;
        let reader = &mut readers[run];
        let (block, row) = reader.rows.seek(position)?;
        out.push(block, row as u32, key)?;
        if position % ROWS_PER_CHECK as u64 == 0 {
            context.check()?;
        }
        let next = position + 1;
        if next < runs[run].end {
            *head = Reverse((reader.keys.number(next)?, next, run));
        } else {
            PeekMut::pop(head);
        }
    }
    Ok(())
}

/// Writes sorted rows and their keys. Consecutive rows from one block are copied together.
struct RunWriter<'a> {
    writers: KeyedWriter<'a>,
    /// The block that holds the pending rows.
    pending_block: Option<Arc<Block>>,
    pending_rows: Buffer<u32>,
    pending_keys: Buffer<u64>,
}

impl<'a> RunWriter<'a> {
    fn new(layout: &Arc<Layout>, context: &'a Context) -> Self {
        Self {
            writers: KeyedWriter {
                rows: StoreWriter::new(layout, Share::SORTED_ROWS, context),
                keys: number_writer(context),
            },
            pending_block: None,
            pending_rows: Buffer::new(&context.budget),
            pending_keys: Buffer::new(&context.budget),
        }
    }

    #[inline]
    fn push(&mut self, block: &Arc<Block>, row: u32, key: u64) -> Result<()> {
        // Plain numbers come from a different block each time, and are quicker to add one by one.
        let is_plain_number = block.layout().origin() == 0;
        if is_plain_number {
            return self.writers.push(key, block.origins()[row as usize]);
        }
        let is_same_block = self
            .pending_block
            .as_ref()
            .is_some_and(|pending| Arc::ptr_eq(pending, block));
        if !is_same_block {
            self.flush()?;
            self.pending_block = Some(block.clone());
        }
        self.pending_rows.push(row)?;
        self.pending_keys.push(key)
    }

    fn flush(&mut self) -> Result<()> {
        if let Some(block) = self.pending_block.take() {
            self.writers
                .rows
                .copy(&block, &self.pending_rows, |_, _, _| Ok(()))?;
            self.writers
                .keys
                .extend_numbers(self.pending_keys.iter().copied())?;
        }
        self.pending_rows.clear();
        self.pending_keys.clear();
        Ok(())
    }

    fn finish(mut self) -> Result<Sorted> {
        self.flush()?;
        self.writers.finish()
    }
}
