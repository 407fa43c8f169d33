//! Sorted runs in stores, and the merging of them into fewer.

use std::{
    collections::VecDeque,
    mem,
    ops::Range,
    sync::{Arc, Mutex, PoisonError},
};

use tamis_core::{
    Result,
    budget::{Budget, Buffer},
    sync::lock,
};

use super::{
    format::Ties,
    merge::{Merger, Sorted, SortedRun},
    picked::Picked,
};
use crate::{
    runtime::{context::Context, memory::Share, parallel},
    storage::{block::Block, cursor::Cursor, layout::Layout, store::Store, writer::StoreWriter},
};

/// With more runs at once, a merge would no longer read each of them from the cache.
const MAX_FAN_IN: usize = 512;

/// Threads share the memory for merging only if each can still read so many runs at once.
const MIN_SHARED_FAN_IN: usize = 4;

/// What a merge holds for each run, beyond its block.
const BYTES_PER_RUN: usize = 512;

/// Writes runs one after another.
pub struct RunWriter<'a> {
    context: &'a Context,
    layout: Arc<Layout>,
    ties: Ties,
    stores: [StoreWriter<'a>; 2],
    /// The blocks so far, and those before the current run.
    blocks: u64,
    run_start: u64,
    /// The first block of each run. It is a store too, so that memory does not grow with the runs.
    starts: StoreWriter<'a>,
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
                StoreWriter::new(&ties.key_layout(), share.among(4), context),
            ],
            blocks: 0,
            run_start: 0,
            starts: StoreWriter::new(&Layout::new([]), Share::SORT_NUMBERS, context),
            largest_block: 0,
        }
    }

    /// A writer of other runs like these. The two have one share of the budget together.
    fn sibling(&self) -> Self {
        Self {
            layout: self.layout.clone(),
            stores: self.stores.each_ref().map(StoreWriter::sibling),
            blocks: 0,
            run_start: 0,
            starts: self.starts.sibling(),
            largest_block: 0,
            ..*self
        }
    }

    /// Adds a block of rows, and that of their keys, to the current run.
    pub fn push(&mut self, [rows, keys]: [Block; 2]) -> Result<()> {
        self.context.check()?;
        self.largest_block = self.largest_block.max(rows.bytes() + keys.bytes());
        self.blocks += 1;
        self.stores[0].push_whole(rows)?;
        self.stores[1].push_whole(keys)
    }

    /// Ends the current run, if it has rows.
    pub fn end_run(&mut self) -> Result<()> {
        if self.blocks > self.run_start {
            self.starts.push_number(self.run_start)?;
            self.run_start = self.blocks;
        }
        Ok(())
    }

    /// All the runs. The last must have been ended.
    pub fn finish(mut self) -> Result<Runs> {
        let [rows, keys] = self.stores;
        let numbers = 0..self.starts.rows();
        self.starts.push_number(self.blocks)?;
        let list = RunList {
            stores: [rows.finish()?, keys.finish()?],
            starts: self.starts.finish()?,
            numbers,
        };
        Ok(Runs {
            layout: self.layout,
            ties: self.ties,
            lists: [list].into(),
            largest_block: self.largest_block,
        })
    }
}

/// Writes runs on several threads at once. The order of rows with equal keys is then arbitrary.
pub struct RunWriters<'a> {
    /// It writes nothing itself.
    model: RunWriter<'a>,
    idle: Mutex<Vec<RunWriter<'a>>>,
}

impl<'a> RunWriters<'a> {
    /// Writers that together keep rows in memory up to `share` of the budget.
    pub fn new(layout: &Arc<Layout>, ties: Ties, share: Share, context: &'a Context) -> Self {
        Self {
            model: RunWriter::new(layout, ties, share, context),
            idle: Mutex::default(),
        }
    }

    /// Adds the run that `write` pushes.
    pub fn write_run(&self, write: impl FnOnce(&mut RunWriter<'a>) -> Result<()>) -> Result<()> {
        let idle = lock(&self.idle).pop();
        let mut writer = idle.unwrap_or_else(|| self.model.sibling());
        write(&mut writer)?;
        writer.end_run()?;
        lock(&self.idle).push(writer);
        Ok(())
    }

    /// All the runs.
    pub fn finish(self) -> Result<Runs> {
        let mut runs = self.model.finish()?;
        for writer in self
            .idle
            .into_inner()
            .unwrap_or_else(PoisonError::into_inner)
        {
            runs.append(writer.finish()?);
        }
        Ok(runs)
    }
}

/// Some neighbouring runs of one pair of stores.
#[derive(Clone)]
struct RunList {
    stores: Sorted,
    /// The first block of each run of the stores, and then the number of blocks.
    starts: Arc<Store>,
    /// The runs that belong to the list.
    numbers: Range<u64>,
}

/// Rows in sorted runs. An earlier run has earlier rows.
#[derive(Clone)]
pub struct Runs {
    layout: Arc<Layout>,
    ties: Ties,
    lists: VecDeque<RunList>,
    largest_block: usize,
}

impl Runs {
    /// The columns of the rows.
    pub fn layout(&self) -> &Arc<Layout> {
        &self.layout
    }

    /// About the number of blocks that hold the rows.
    pub fn blocks(&self) -> u64 {
        self.lists.iter().map(|list| list.stores[0].blocks()).sum()
    }

    /// Adds later runs, which have the same layout.
    pub fn append(&mut self, mut later: Self) {
        later.lists.retain(|list| !list.numbers.is_empty());
        if !later.lists.is_empty() {
            self.largest_block = self.largest_block.max(later.largest_block);
            self.lists.retain(|list| !list.numbers.is_empty());
            self.lists.extend(later.lists);
        }
    }

    fn count(&self) -> usize {
        let lists = self.lists.iter();
        lists.map(|list| list.numbers.clone().count()).sum()
    }

    /// Removes up to `count` first runs, and gives them.
    fn take(&mut self, mut count: usize) -> Self {
        let mut lists = VecDeque::new();
        for list in &mut self.lists {
            let taken = list.numbers.clone().take(count).count();
            let end = list.numbers.start + taken as u64;
            let numbers = mem::replace(&mut list.numbers.start, end)..end;
            lists.extend((taken > 0).then(|| RunList {
                numbers,
                ..list.clone()
            }));
            count -= taken;
        }
        self.lists.retain(|list| !list.numbers.is_empty());
        Self {
            lists,
            layout: self.layout.clone(),
            ..*self
        }
    }

    /// How many runs each of so many `merges` can read at once.
    fn fan_in(&self, merges: usize, context: &Context) -> usize {
        let workspace = Share::SORT_WORKSPACE.among(merges).of(&context.budget);
        // A block may still be held for its last picks when the next one is read.
        (workspace / (self.largest_block + BYTES_PER_RUN)).clamp(4, MAX_FAN_IN + 2) - 2
    }

    /// The same rows, in so few runs that other work has room beside their [`merger`](Self::merger).
    pub fn few(self, context: &Context) -> Result<Self> {
        let max_runs = self.fan_in(1, context) / 2;
        self.at_most(max_runs, context)
    }

    /// The stores that hold all the rows in order.
    pub fn into_stores(self, context: &Context) -> Result<Sorted> {
        Ok(self.at_most(1, context)?.lists[0].stores.clone())
    }

    /// The same rows in no more than `max_runs`, which must not be zero. Each round merges only as
    /// many runs as it must, on as many threads as can share the memory without causing another round.
    fn at_most(mut self, max_runs: usize, context: &Context) -> Result<Self> {
        let max_threads = context.memory_plan(Share::HOLDING_SCAN).threads;
        while self.count() > max_runs {
            let surplus = self.count() - max_runs;
            let is_enough = |threads: &usize| {
                let fan_in = self.fan_in(*threads, context);
                fan_in >= MIN_SHARED_FAN_IN && fan_in * max_runs >= self.count()
            };
            let mut choices = 2..=max_threads.min(surplus).min(max_runs);
            let threads = choices.rfind(is_enough).unwrap_or(1);
            let fan_in = self.fan_in(threads, context);
            let model = RunWriter::new(&self.layout, self.ties, Share::SORTED_ROWS, context);
            let mut jobs = Vec::new();
            for thread in 0..threads {
                // Each merge of n runs leaves n - 1 fewer.
                let removed = (surplus + thread) / threads;
                let runs = self.take(removed + removed.div_ceil(fan_in - 1));
                jobs.push((runs, model.sibling()));
            }
            let parts = parallel::map(jobs, threads, &|(runs, out)| runs.merge_into(out, fan_in))?;
            let mut merged = model.finish()?;
            for part in parts.into_iter().chain([self]) {
                merged.append(part);
            }
            self = merged;
        }
        Ok(self)
    }

    /// Merges each `fan_in` runs into one.
    fn merge_into(mut self, mut out: RunWriter<'_>, fan_in: usize) -> Result<Self> {
        let budget = &out.context.budget;
        let memory = out.context.memory_plan(Share::HOLDING_SCAN);
        let memory = memory.for_rows_of(self.layout.origin());
        let max_rows = self.layout.rows_in(memory.block_bytes(), memory.batch_rows);
        let mut picked = Picked::new(budget);
        while self.count() > 0 {
            let mut merger = self.take(fan_in).merger(budget)?;
            while merger.pick(max_rows, &mut picked)? {
                for piece in picked.pieces(memory)?.drain() {
                    out.push([picked.rows(piece.clone())?, picked.keys(piece)?])?;
                }
            }
            out.end_run()?;
        }
        out.finish()
    }

    /// Reads all the rows in order. It holds a block of each run, so there must be
    /// [`few`](Self::few).
    pub fn merger(&self, budget: &Budget) -> Result<Merger> {
        let mut runs = Buffer::new(budget);
        for list in &self.lists {
            let mut starts = Cursor::new(&list.starts, budget);
            for number in list.numbers.clone() {
                runs.push(SortedRun {
                    stores: list.stores.clone(),
                    blocks: starts.number(number)?..starts.number(number + 1)?,
                })?;
            }
        }
        Merger::new(&runs, self.ties, budget)
    }
}
