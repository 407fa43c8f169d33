//! Collects keyed rows in the order of the source, and sorts them.
//!
//! With a limit of N, it sorts whenever it has about 2N rows, keeps the first N, and tells the
//! workers the prefix of the last one.

use std::sync::Arc;

use tamis_core::{Result, budget::Buffer};

use super::key::Bound;
use crate::{
    runtime::{context::Context, memory::Share},
    storage::{
        Block, Layout,
        sort::{KeyedBlock, Picked, RunSorter, Runs, Ties, key_layout},
    },
};

/// A sort has a cost of its own, so a small limit waits for this many more rows.
const MIN_SURPLUS_ROWS: u64 = 16;

/// The rows of a sort so far.
pub struct Sorter<'a> {
    context: &'a Context,
    bound: &'a Bound,
    limit: u64,
    ties: Ties,
    layout: Arc<Layout>,
    key_layout: Arc<Layout>,
    rows: RunSorter<'a>,
}

impl<'a> Sorter<'a> {
    /// A sorter for rows of this layout.
    pub fn new(
        layout: Arc<Layout>,
        limit: Option<u64>,
        ties: Ties,
        bound: &'a Bound,
        context: &'a Context,
    ) -> Self {
        // With a limit, the rows that were kept are read while the next ones are written.
        let share = match limit {
            Some(_) => Share::SORTED_ROWS,
            None => Share::SORTED_RESULT,
        };
        Self {
            context,
            bound,
            limit: limit.unwrap_or(u64::MAX),
            ties,
            rows: RunSorter::new(&layout, ties, share, context),
            layout,
            key_layout: key_layout(ties),
        }
    }

    /// Adds the next block, as an [`OrderSink`](super::sink::OrderSink) emits it.
    pub fn push(&mut self, block: Block) -> Result<()> {
        let budget = &self.context.budget;
        let mut vectors = block.into_vectors();
        let shown = self.layout.origin();
        let keys = Buffer::collect(budget, vectors.drain(shown..vectors.len() - 1).map(Ok))?;
        let rows = Buffer::collect(budget, vectors.into_iter().map(Ok))?;
        self.rows.push(KeyedBlock {
            rows: Block::of_vectors(&self.layout, rows).into(),
            keys: Block::of_vectors(&self.key_layout, keys).into(),
        })?;
        let surplus = self.rows.rows().saturating_sub(self.limit);
        if surplus >= self.limit.max(MIN_SURPLUS_ROWS) {
            self.cut_to_limit()?;
        }
        Ok(())
    }

    /// The rows, up to the limit.
    pub fn finish(mut self) -> Result<Runs> {
        if self.rows.rows() > self.limit {
            self.cut_to_limit()?;
        }
        self.take_runs()
    }

    fn take_runs(&mut self) -> Result<Runs> {
        let empty = RunSorter::new(&self.layout, self.ties, Share::SORTED_ROWS, self.context);
        let rows = std::mem::replace(&mut self.rows, empty);
        rows.finish()?.few(self.context)
    }

    /// Keeps only the first rows of the order, and tightens the bound. There must be more rows than
    /// the limit.
    fn cut_to_limit(&mut self) -> Result<()> {
        let context = self.context;
        let memory = context.memory_plan(Share::HOLDING_SCAN);
        let mut merger = self.take_runs()?.merger(&context.budget)?;
        let mut picked = Picked::new(&context.budget);
        let mut last_prefix = 0;
        loop {
            let wanted = (self.limit - self.rows.rows()).min(memory.batch_rows as u64);
            if !merger.pick(wanted as usize, &mut picked)? {
                break;
            }
            context.check()?;
            for piece in picked.pieces(memory)?.chunks(1) {
                for (rows, keys) in picked.rows(piece)?.drain().zip(picked.keys(piece)?.drain()) {
                    last_prefix = keys.origins()[keys.rows() - 1];
                    self.rows.push(KeyedBlock {
                        rows: rows.into(),
                        keys: keys.into(),
                    })?;
                }
            }
        }
        self.bound.set(last_prefix);
        Ok(())
    }
}
