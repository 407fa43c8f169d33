//! The second phase of a sort: merges sorted runs.

use std::{
    cmp::Reverse,
    collections::{BinaryHeap, binary_heap::PeekMut},
    ops::Range,
};

use tamis_core::{
    Result,
    budget::{Budget, Buffer},
};

use super::{
    keyed::{KeyedWriter, ROWS_PER_CHECK, Sorted},
    ties::{Tail, Ties},
};
use crate::{
    runtime::{context::Context, memory::Share},
    storage::{block::Block, cursor::Cursor},
};

/// The next row of a run that is being merged: its key, its tail if that counts, its position in the
/// store, and the index of its run. It is reversed because a `BinaryHeap` gives its largest item
/// first.
type RunHead = Reverse<(u64, Option<Tail>, u64, usize)>;

/// Rows in sorted runs, none of which is empty.
pub struct Runs {
    pub(super) stores: Sorted,
    ranges: Buffer<Range<u64>>,
    ties: Ties,
}

impl Runs {
    pub(super) fn new(stores: Sorted, ranges: Buffer<Range<u64>>, ties: Ties) -> Self {
        Self {
            stores,
            ranges,
            ties,
        }
    }

    /// The number of blocks that hold the rows.
    pub fn blocks(&self) -> u64 {
        self.stores[0].blocks()
    }

    /// The same rows, in so few runs that other work has room beside their [`merger`](Self::merger).
    pub fn few(self, context: &Context) -> Result<Self> {
        self.at_most(fan_in(context) / 2, context)
    }

    /// The same rows in no more than `max_runs`, which must not be zero.
    pub(super) fn at_most(mut self, max_runs: usize, context: &Context) -> Result<Self> {
        while self.ranges.len() > max_runs {
            let mut out = KeyedWriter::of_rows(&self.stores[0].layout, context);
            let mut merged = Buffer::new(&context.budget);
            for group in self.ranges.chunks(fan_in(context)) {
                let mut merger = self.merger_of(group, &context.budget)?;
                while let Some((key, block, row)) = merger.next_row()? {
                    out.push_row(key, block, row)?;
                    if out.rows().is_multiple_of(ROWS_PER_CHECK as u64) {
                        context.check()?;
                    }
                }
                merged.push(group[0].start..group[group.len() - 1].end)?;
            }
            self.ranges = merged;
            self.stores = out.finish()?;
        }
        Ok(self)
    }

    /// Reads all the rows in order. It holds a block of each run, so there must be
    /// [`few`](Self::few).
    pub fn merger(&self, budget: &Budget) -> Result<Merger> {
        self.merger_of(&self.ranges, budget)
    }

    fn merger_of(&self, ranges: &[Range<u64>], budget: &Budget) -> Result<Merger> {
        let [rows, keys] = &self.stores;
        let mut merger = Merger {
            readers: Vec::with_capacity(ranges.len()),
            heads: BinaryHeap::with_capacity(ranges.len()),
            ties: self.ties,
            has_started: false,
        };
        for (run, range) in ranges.iter().enumerate() {
            let mut reader = RunReader {
                rows: Cursor::new(rows, budget),
                keys: Cursor::new(keys, budget),
                end: range.end,
            };
            merger.heads.push(reader.head(range.start, run, self.ties)?);
            merger.readers.push(reader);
        }
        Ok(merger)
    }
}

fn fan_in(context: &Context) -> usize {
    let memory = context.memory_plan(Share::HOLDING_SCAN);
    memory.merge_fan_in(&context.budget)
}

/// Reads one run during a merge.
struct RunReader {
    rows: Cursor,
    keys: Cursor,
    end: u64,
}

impl RunReader {
    #[inline]
    fn head(&mut self, position: u64, run: usize, ties: Ties) -> Result<RunHead> {
        let key = self.keys.number(position)?;
        let mut tail = None;
        if ties.needs_tail(key) {
            let (block, row) = self.rows.seek(position)?;
            tail = Some(Tail(block.clone(), row));
        }
        Ok(Reverse((key, tail, position, run)))
    }
}

/// Reads several runs as one.
pub struct Merger {
    readers: Vec<RunReader>,
    heads: BinaryHeap<RunHead>,
    ties: Ties,
    /// Whether the first of the heads has been given out.
    has_started: bool,
}

impl Merger {
    /// The key of the next row, its block, and its position there.
    #[inline]
    pub fn next_row(&mut self) -> Result<Option<(u64, &Block, usize)>> {
        if self.has_started
            && let Some(mut head) = self.heads.peek_mut()
        {
            let Reverse((_, _, position, run)) = *head;
            let reader = &mut self.readers[run];
            if position + 1 < reader.end {
                *head = reader.head(position + 1, run, self.ties)?;
            } else {
                PeekMut::pop(head);
            }
        }
        self.has_started = true;
        let Some(&Reverse((key, _, position, run))) = self.heads.peek() else {
            return Ok(None);
        };
        let (block, row) = self.readers[run].rows.seek(position)?;
        Ok(Some((key, block, row)))
    }
}
