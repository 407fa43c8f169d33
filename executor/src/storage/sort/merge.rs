//! The second phase of a sort: merges sorted runs.

use std::{cmp::Ordering, hint::select_unpredictable, ops::Range, sync::Arc};

use tamis_core::{
    Result,
    budget::{Budget, Buffer},
    vector::Pick,
};

use super::{
    keys::{KeyedBlock, Ties, key_layout},
    picked::Picked,
};
use crate::{
    runtime::{context::Context, memory::Share},
    storage::{block::Block, layout::Layout, store::Store, writer::StoreWriter},
};

/// With more runs at once, a merge would no longer read each of them from the cache.
const MAX_FAN_IN: usize = 512;

/// What a merge holds for each run, beyond its block.
const BYTES_PER_RUN: usize = 512;

/// A store of rows, and a store of their keys. A block of one has the same rows as that of the other.
pub type Sorted = [Arc<Store>; 2];

/// Some blocks of a pair of stores, whose rows are in order. There is at least one.
#[derive(Clone)]
struct SortedRun {
    stores: Sorted,
    blocks: Range<u64>,
}

impl SortedRun {
    fn block(&self, number: u64, budget: &Budget) -> Result<KeyedBlock> {
        let [rows, keys] = &self.stores;
        Ok(KeyedBlock {
            rows: rows.block(number, budget)?.1,
            keys: keys.block(number, budget)?.1,
        })
    }
}

/// Writes runs one after another.
pub struct RunWriter<'a> {
    context: &'a Context,
    layout: Arc<Layout>,
    ties: Ties,
    stores: [StoreWriter<'a>; 2],
    /// The blocks so far, and the end of each run among them.
    blocks: u64,
    ends: Buffer<u64>,
    largest_block: usize,
}

impl<'a> RunWriter<'a> {
    /// A writer that keeps rows in memory up to `share` of the budget.
    pub fn new(layout: &Arc<Layout>, ties: Ties, share: Share, context: &'a Context) -> Self {
        Self {
            context,
            layout: layout.clone(),
            ties,
            stores: [
                StoreWriter::new(layout, share, context),
                StoreWriter::new(&key_layout(ties), share.among(4), context),
            ],
            blocks: 0,
            ends: Buffer::new(&context.budget),
            largest_block: 0,
        }
    }

    /// Adds some blocks of rows, and those of their keys, to the current run.
    pub fn push(&mut self, [mut rows, mut keys]: [Buffer<Block>; 2]) -> Result<()> {
        for (rows, keys) in rows.drain().zip(keys.drain()) {
            self.context.check()?;
            self.largest_block = self.largest_block.max(rows.bytes() + keys.bytes());
            self.blocks += 1;
            self.stores[0].push_whole(rows)?;
            self.stores[1].push_whole(keys)?;
        }
        Ok(())
    }

    /// Ends the current run, if it has rows.
    pub fn end_run(&mut self) -> Result<()> {
        if self.blocks == self.ends.last().copied().unwrap_or(0) {
            return Ok(());
        }
        self.ends.push(self.blocks)
    }

    /// All the runs.
    pub fn finish(self) -> Result<Runs> {
        let [rows, keys] = self.stores;
        let stores = [rows.finish()?, keys.finish()?];
        let mut runs = Buffer::with_capacity(&self.context.budget, self.ends.len())?;
        let mut start = 0;
        for &end in self.ends.iter() {
            runs.push(SortedRun {
                stores: stores.clone(),
                blocks: start..end,
            })?;
            start = end;
        }
        Ok(Runs {
            layout: self.layout,
            ties: self.ties,
            runs,
            largest_block: self.largest_block,
        })
    }
}

/// Rows in sorted runs. An earlier run has earlier rows.
pub struct Runs {
    layout: Arc<Layout>,
    ties: Ties,
    runs: Buffer<SortedRun>,
    largest_block: usize,
}

impl Runs {
    /// The number of blocks that hold the rows.
    pub fn blocks(&self) -> u64 {
        let runs = self.runs.iter();
        runs.map(|run| run.blocks.end - run.blocks.start).sum()
    }

    /// How many runs can be merged at once.
    fn fan_in(&self, context: &Context) -> usize {
        let workspace = Share::SORT_WORKSPACE.of(&context.budget);
        // A block may still be held for its last picks when the next one is read.
        (workspace / (self.largest_block + BYTES_PER_RUN)).clamp(4, MAX_FAN_IN + 2) - 2
    }

    /// The same rows, in so few runs that other work has room beside their [`merger`](Self::merger).
    pub fn few(self, context: &Context) -> Result<Self> {
        let max_runs = self.fan_in(context) / 2;
        self.at_most(max_runs, context)
    }

    /// The stores that hold all the rows in order.
    pub fn into_stores(self, context: &Context) -> Result<Sorted> {
        let merged = self.at_most(1, context)?;
        if let Some(run) = merged.runs.first() {
            return Ok(run.stores.clone());
        }
        let empty = |layout| StoreWriter::new(layout, Share::NOTHING, context).finish();
        Ok([empty(&merged.layout)?, empty(&key_layout(merged.ties))?])
    }

    /// The columns of the rows.
    pub fn layout(&self) -> &Arc<Layout> {
        &self.layout
    }

    /// The same rows in no more than `max_runs`, which must not be zero. Each round merges only as
    /// many runs as it must.
    fn at_most(mut self, max_runs: usize, context: &Context) -> Result<Self> {
        let memory = context.memory_plan(Share::HOLDING_SCAN);
        let memory = memory.for_rows_of(self.layout.origin());
        let mut picked = Picked::new(&context.budget);
        while self.runs.len() > max_runs {
            let mut out = RunWriter::new(&self.layout, self.ties, Share::SORTED_ROWS, context);
            let mut surplus = self.runs.len() - max_runs;
            let mut rest = &self.runs[..];
            while surplus > 0 && !rest.is_empty() {
                let count = self.fan_in(context).min(surplus + 1).min(rest.len());
                let mut merger = Merger::new(&rest[..count], self.ties, &context.budget)?;
                while merger.pick(memory.batch_rows, &mut picked)? {
                    let pieces = picked.pieces(memory)?;
                    for piece in pieces.chunks(1) {
                        out.push([picked.rows(piece)?, picked.keys(piece)?])?;
                    }
                }
                out.end_run()?;
                surplus -= count - 1;
                rest = &rest[count..];
            }
            let mut merged = out.finish()?;
            merged.runs.extend(rest)?;
            if !rest.is_empty() {
                merged.largest_block = merged.largest_block.max(self.largest_block);
            }
            self = merged;
        }
        Ok(self)
    }

    /// Reads all the rows in order. It holds a block of each run, so there must be
    /// [`few`](Self::few).
    pub fn merger(&self, budget: &Budget) -> Result<Merger> {
        Merger::new(&self.runs, self.ties, budget)
    }
}

/// Reads one run during a merge.
struct RunReader {
    /// Its blocks after the current one.
    rest: SortedRun,
    block: KeyedBlock,
    /// The next row of that block.
    row: usize,
    /// The place of the block among the sources of the current picks, once it is one of them.
    source: Option<u32>,
}

/// The next row of a run: the number of its key, and the position of its reader.
#[derive(Clone, Copy)]
struct Head {
    number: u64,
    run: usize,
}

impl Head {
    /// That of a run without rows, which comes after every other.
    const ENDED: Self = Self {
        number: u64::MAX,
        run: usize::MAX,
    };
}

/// Reads several runs as one.
pub struct Merger {
    readers: Buffer<RunReader>,
    /// A tournament. The first is the winner, and each other is the loser of one match. The head of
    /// run `r` of `n` first plays at `(n + r) / 2`, and the winner at `m` goes on to `m / 2`.
    heads: Buffer<Head>,
    ties: Ties,
}

impl Merger {
    /// Picks end after this many blocks have, since they keep those in memory.
    const MAX_ENDED_BLOCKS: usize = 2;

    fn new(runs: &[SortedRun], ties: Ties, budget: &Budget) -> Result<Self> {
        let count = runs.len();
        let mut merger = Self {
            readers: Buffer::with_capacity(budget, count)?,
            heads: Buffer::filled(budget, count.max(1), Head::ENDED)?,
            ties,
        };
        let mut winners = Buffer::filled(budget, 2 * count.max(1), Head::ENDED)?;
        for (position, run) in runs.iter().enumerate() {
            let mut rest = run.clone();
            let block = run.block(rest.blocks.start, budget)?;
            rest.blocks.start += 1;
            winners[count + position] = Head {
                number: block.keys.origins()[0],
                run: position,
            };
            merger.readers.push(RunReader {
                rest,
                block,
                row: 0,
                source: None,
            })?;
        }
        for place in (1..count).rev() {
            (winners[place], merger.heads[place]) =
                merger.play(winners[2 * place], winners[2 * place + 1]);
        }
        merger.heads[0] = winners[1];
        Ok(merger)
    }

    /// Replaces `picked` with up to `max_rows` next rows of the order, and says whether there were any.
    pub fn pick(&mut self, max_rows: usize, picked: &mut Picked) -> Result<bool> {
        picked.sources.clear();
        picked.picks.clear();
        for reader in self.readers.iter_mut() {
            reader.source = None;
        }
        let mut ended_blocks = 0;
        while picked.picks.len() < max_rows
            && ended_blocks < Self::MAX_ENDED_BLOCKS
            && let Some(reader) = self.readers.get_mut(self.heads[0].run)
        {
            let run = self.heads[0].run;
            let source = match reader.source {
                Some(source) => source,
                None => {
                    picked.sources.push(reader.block.clone())?;
                    *reader.source.insert(picked.sources.len() as u32 - 1)
                }
            };
            let row = reader.row as u32;
            picked.picks.push(Pick { source, row })?;
            reader.row += 1;
            if reader.row == reader.block.keys.rows()
                && let Some(number) = reader.rest.blocks.next()
            {
                reader.block = reader.rest.block(number, picked.picks.budget())?;
                reader.row = 0;
                reader.source = None;
                ended_blocks += 1;
            }
            let mut head = match reader.block.keys.origins().get(reader.row) {
                Some(&number) => Head { number, run },
                None => Head::ENDED,
            };
            let mut place = (self.readers.len() + run) / 2;
            while place > 0 {
                (head, self.heads[place]) = self.play(head, self.heads[place]);
                place /= 2;
            }
            self.heads[0] = head;
        }
        Ok(!picked.picks.is_empty())
    }

    /// The head that comes first, and the other. Which it is cannot be predicted, so that takes no branch.
    #[inline(always)]
    fn play(&self, left: Head, right: Head) -> (Head, Head) {
        let mut is_left_first = left.number < right.number;
        if left.number == right.number {
            let mut order = Ordering::Equal;
            if self.ties.needs_tail(left.number)
                && let Some(left) = self.readers.get(left.run)
                && let Some(right) = self.readers.get(right.run)
            {
                order = left.block.tail(left.row).cmp(right.block.tail(right.row));
            }
            is_left_first = order.then(left.run.cmp(&right.run)).is_lt();
        }
        let pick = |first: Head, second: Head| Head {
            number: select_unpredictable(is_left_first, first.number, second.number),
            run: select_unpredictable(is_left_first, first.run, second.run),
        };
        (pick(left, right), pick(right, left))
    }
}
