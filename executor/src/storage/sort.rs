//! The rows of a store in the order of one number for each: a stable merge sort that spills.

use crate::runtime::memory::Share;
use std::{cmp::Reverse, collections::BinaryHeap, ops::Range, sync::Arc};

use tamis_core::{Result, budget::Buffer};

use super::{Block, Cursor, Layout, Store, StoreWriter};
use crate::runtime::context::Context;

/// Rows, and a store of one number for each.
pub type Sorted = [Arc<Store>; 2];

/// Writes numbers, each with another that it is to be sorted by.
pub struct Numbered<'a> {
    writers: [StoreWriter<'a>; 2],
}

impl<'a> Numbered<'a> {
    pub fn new(context: &'a Context) -> Self {
        Self {
            writers: [(); 2]
                .map(|()| StoreWriter::new(&Layout::new([]), Share::SORT_NUMBERS, context)),
        }
    }

    pub fn push(&mut self, by: u64, value: u64) -> Result<()> {
        self.writers[0].push_number(value)?;
        self.writers[1].push_number(by)
    }

    pub fn finish(self) -> Result<Sorted> {
        let [values, by] = self.writers;
        Ok([values.finish()?, by.finish()?])
    }
}

/// Sorts `rows` by the last `rows.rows` numbers of `by`. Those come last in the second result too.
pub fn sort(rows: Arc<Store>, by: Arc<Store>, context: &Context) -> Result<Sorted> {
    let (skipped, mut last, mut is_sorted) = (by.rows - rows.rows, 0, true);
    by.each(context, |first, block| {
        let numbers = block
            .origins()
            .get(skipped.saturating_sub(first) as usize..)
            .unwrap_or_default();
        numbers
            .iter()
            .for_each(|&number| is_sorted &= std::mem::replace(&mut last, number) <= number);
        Ok(())
    })?;
    if is_sorted {
        return Ok([rows, by]);
    }
    let (mut sorted, mut runs) = first_runs(&rows, &by, context)?;
    drop((rows, by));
    let fan_in = context
        .memory_plan(Share::HOLDING_SCAN)
        .merge_fan_in(&context.budget);
    while runs.len() > 1 {
        let mut out = Output::new(&sorted[0].layout, context);
        let merged = runs.chunks(fan_in).map(|runs| {
            merge(&sorted, runs, &mut out, context)
                .map(|()| runs[0].start..runs[runs.len() - 1].end)
        });
        runs = Buffer::collect(&context.budget, merged)?;
        sorted = out.finish()?;
    }
    Ok(sorted)
}

/// Sorts as many rows at a time as a quarter of the budget holds.
fn first_runs(
    rows: &Store,
    by: &Arc<Store>,
    context: &Context,
) -> Result<(Sorted, Buffer<Range<u64>>)> {
    let (budget, skipped) = (&context.budget, by.rows - rows.rows);
    let (mut out, mut runs, mut numbers) = (
        Output::new(&rows.layout, context),
        Buffer::new(budget),
        Cursor::new(by, budget),
    );
    let (mut blocks, mut order, mut bytes) = (
        Buffer::new(budget),
        Buffer::<(u64, u32, u32)>::new(budget),
        0,
    );
    for number in 0..rows.blocks() {
        context.check()?;
        let (first, block) = rows.block(number, budget)?;
        for row in 0..block.rows() {
            order.push((
                numbers.number(skipped + first + row as u64)?,
                blocks.len() as u32,
                row as u32,
            ))?;
        }
        let end = first + block.rows() as u64;
        bytes += block.bytes() + size_of::<Block>() + 48 * block.rows();
        blocks.push(block)?;
        // A longer sort would keep a timeout waiting.
        if bytes > Share::SORT_WORKSPACE.of(budget) || order.len() > 1 << 20 || end == rows.rows {
            order.sort_unstable();
            for (at, &(number, block, row)) in order.iter().enumerate() {
                out.push(&blocks[block as usize], row, number)?;
                if at % 4096 == 0 {
                    context.check()?;
                }
            }
            runs.push(end - order.len() as u64..end)?;
            order.clear();
            blocks.clear();
            bytes = 0;
        }
    }
    Ok((out.finish()?, runs))
}

fn merge(
    [rows, by]: &Sorted,
    runs: &[Range<u64>],
    out: &mut Output<'_>,
    context: &Context,
) -> Result<()> {
    let mut cursors: Vec<_> = runs
        .iter()
        .map(|_| [rows, by].map(|store| Cursor::new(store, &context.budget)))
        .collect();
    let head = |(run, cursors): (usize, &mut [Cursor; 2])| {
        Ok(Reverse((
            cursors[1].number(runs[run].start)?,
            runs[run].start,
            run,
        )))
    };
    let mut heads = cursors
        .iter_mut()
        .enumerate()
        .map(head)
        .collect::<Result<BinaryHeap<_>>>()?;
    while let Some(mut head) = heads.peek_mut() {
        let Reverse((number, at, run)) = *head;
        let (block, row) = cursors[run][0].seek(at)?;
        out.push(block, row as u32, number)?;
        if at % 4096 == 0 {
            context.check()?;
        }
        if at + 1 < runs[run].end {
            *head = Reverse((cursors[run][1].number(at + 1)?, at + 1, run));
        } else {
            std::collections::binary_heap::PeekMut::pop(head);
        }
    }
    Ok(())
}

/// Rows that follow one another from one block are copied together.
struct Output<'a> {
    sorted: Numbered<'a>,
    from: Option<Arc<Block>>,
    rows: Buffer<u32>,
    numbers: Buffer<u64>,
}

impl<'a> Output<'a> {
    fn new(layout: &Arc<Layout>, context: &'a Context) -> Self {
        let writers = [
            StoreWriter::new(layout, Share::SORTED_ROWS, context),
            StoreWriter::new(&Layout::new([]), Share::SORT_NUMBERS, context),
        ];
        Self {
            sorted: Numbered { writers },
            from: None,
            rows: Buffer::new(&context.budget),
            numbers: Buffer::new(&context.budget),
        }
    }

    #[inline]
    fn push(&mut self, block: &Arc<Block>, row: u32, number: u64) -> Result<()> {
        // Plain numbers come from a different block each time, and are quicker to add one by one.
        if block.layout().origin() == 0 {
            return self.sorted.push(number, block.origins()[row as usize]);
        }
        if !self
            .from
            .as_ref()
            .is_some_and(|from| Arc::ptr_eq(from, block))
        {
            self.flush()?;
            self.from = Some(block.clone());
        }
        self.rows.push(row)?;
        self.numbers.push(number)
    }

    fn flush(&mut self) -> Result<()> {
        if let Some(from) = self.from.take() {
            self.sorted.writers[0].copy(&from, &self.rows, |_, _, _| Ok(()))?;
            self.sorted.writers[1].extend_numbers(self.numbers.iter().copied())?;
        }
        self.rows.clear();
        self.numbers.clear();
        Ok(())
    }

    fn finish(mut self) -> Result<Sorted> {
        self.flush()?;
        self.sorted.finish()
    }
}
