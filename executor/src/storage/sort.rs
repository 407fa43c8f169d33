//! An external merge sort of the rows of a store, by one `u64` key for each row.
//!
//! The keys are in a second store, of plain numbers. Rows are first sorted in memory, as many at a
//! time as fit, into *runs* that lie one after another in a new pair of stores. Each later pass
//! merges several runs into one, until only one is left.
//!
//! A key that does not fit in a number goes on in a *tail* of bytes; see [`Ties`].
//!
//! The sort is stable, which callers rely on: both phases break ties by a row's position.

use std::{
    cmp::{Ordering, Reverse},
    collections::{BinaryHeap, binary_heap::PeekMut},
    ops::Range,
    sync::Arc,
};

use tamis_core::{Result, budget::Buffer, value::Cell};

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

/// Tails are sorted a word at a time up to this many bytes, and are compared whole after that.
const MAX_WORDWISE_TAIL_BYTES: usize = 64;

/// The next row of a run that is being merged: its key, its tail if that counts, its position in the
/// store, and the index of its run. It is reversed because a `BinaryHeap` gives its largest item
/// first.
type RunHead = Reverse<(u64, Option<Tail>, u64, usize)>;

/// How rows with equal keys are ordered.
#[derive(Clone, Copy, PartialEq)]
pub enum Ties {
    /// They stay in their order.
    ByPosition,
    /// By the bytes in their first column, and then by position. No tail may be the start of
    /// another.
    ByTail,
}

/// A row that compares as its tail does.
struct Tail(Arc<Block>, usize);

impl Ord for Tail {
    fn cmp(&self, other: &Self) -> Ordering {
        tail_of(&self.0, self.1).cmp(tail_of(&other.0, other.1))
    }
}

impl PartialOrd for Tail {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Tail {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Tail {}

#[inline]
fn tail_of(block: &Block, row: usize) -> &[u8] {
    match block.column(0).cell(row) {
        Cell::Bytes(tail) => tail,
        _ => &[],
    }
}

/// The first eight bytes, padded with zeros, as a number that sorts as they do.
#[inline]
pub fn leading_word(bytes: &[u8]) -> u64 {
    let mut word = [0; size_of::<u64>()];
    for (place, byte) in word.iter_mut().zip(bytes) {
        *place = *byte;
    }
    u64::from_be_bytes(word)
}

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
    sort_with(rows, keys, Ties::ByPosition, context)
}

/// Like [`sort`], with a rule for equal keys.
pub fn sort_with(
    rows: Arc<Store>,
    keys: Arc<Store>,
    ties: Ties,
    context: &Context,
) -> Result<Sorted> {
    let unused_keys = keys.rows - rows.rows;
    if ties == Ties::ByPosition && is_sorted_from(&keys, unused_keys, context)? {
        return Ok([rows, keys]);
    }
    let (mut stores, mut runs) = sort_into_runs(&rows, &keys, ties, context)?;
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
            merge(&stores, group, ties, &mut out, context)?;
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
    ties: Ties,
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
            entries.sort_unstable();
            if ties == Ties::ByTail {
                break_ties(&mut entries, &blocks, 0, context)?;
            }
            write_run(&entries, &blocks, &mut out, context)?;
            runs.push(end - entries.len() as u64..end)?;
            entries.clear();
            blocks.clear();
            bytes = 0;
        }
    }
    Ok((out.finish()?, runs))
}

/// Orders each stretch of equal keys by its tails, which are equal before `depth`.
///
/// The next word of each tail stands in for its key meanwhile, so a comparison reads no block.
fn break_ties(
    entries: &mut [SortEntry],
    blocks: &[Arc<Block>],
    depth: usize,
    context: &Context,
) -> Result<()> {
    let rest_of = |&(_, block, row): &SortEntry| {
        let tail = tail_of(&blocks[block as usize], row as usize);
        tail.get(depth..).unwrap_or_default()
    };
    for tied in entries.chunk_by_mut(|left, right| left.0 == right.0) {
        if tied.len() == 1 {
            continue;
        }
        if tied.len() >= ROWS_PER_CHECK {
            context.check()?;
        }
        if depth >= MAX_WORDWISE_TAIL_BYTES {
            tied.sort_unstable_by_key(|entry| (rest_of(entry), *entry));
            continue;
        }
        let key = tied[0].0;
        let mut has_more = false;
        for entry in tied.iter_mut() {
            let rest = rest_of(entry);
            has_more |= rest.len() > size_of::<u64>();
            entry.0 = leading_word(rest);
        }
        tied.sort_unstable();
        if has_more {
            break_ties(tied, blocks, depth + size_of::<u64>(), context)?;
        }
        for entry in tied {
            entry.0 = key;
        }
    }
    Ok(())
}

/// Writes the rows of `entries` in their order.
fn write_run(
    entries: &[SortEntry],
    blocks: &[Arc<Block>],
    out: &mut RunWriter<'_>,
    context: &Context,
) -> Result<()> {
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

impl RunReader {
    #[inline]
    fn head(&mut self, position: u64, run: usize, ties: Ties) -> Result<RunHead> {
        let tail = match ties {
            Ties::ByPosition => None,
            Ties::ByTail => {
                let (block, row) = self.rows.seek(position)?;
                Some(Tail(block.clone(), row))
            }
        };
        Ok(Reverse((self.keys.number(position)?, tail, position, run)))
    }
}

/// Merges some `runs` of a pair of stores into one run of `out`.
fn merge(
    [rows, keys]: &Sorted,
    runs: &[Range<u64>],
    ties: Ties,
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
        heads.push(reader.head(range.start, run, ties)?);
        readers.push(reader);
    }

    while let Some(mut head) = heads.peek_mut() {
        let Reverse((key, _, position, run)) = *head;
        let reader = &mut readers[run];
        let (block, row) = reader.rows.seek(position)?;
        out.push(block, row as u32, key)?;
        if position % ROWS_PER_CHECK as u64 == 0 {
            context.check()?;
        }
        let next = position + 1;
        if next < runs[run].end {
            *head = reader.head(next, run, ties)?;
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
