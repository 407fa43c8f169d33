//! Collects packed rows in the order of the source, and sorts them.
//!
//! With a limit of N, it sorts whenever it has about 2N rows, keeps the first N, and tells the
//! workers the prefix of the last one.

use std::sync::Arc;

use tamis_core::Result;

use super::{
    key::Bound,
    packed::{self, PREFIX},
};
use crate::{
    runtime::{context::Context, memory::Share},
    storage::{
        Block, StoreWriter,
        sort::{RunSorter, Runs, Ties},
    },
};

/// A sort has a cost of its own, so a small limit waits for this many more rows.
const MIN_SURPLUS_ROWS: u64 = 256;

/// The rows of a sort so far.
pub struct Sorter<'a> {
    context: &'a Context,
    bound: &'a Bound,
    limit: u64,
    ties: Ties,
    rows: RunSorter<'a>,
}

impl<'a> Sorter<'a> {
    /// A sorter without rows.
    pub fn new(limit: Option<u64>, ties: Ties, bound: &'a Bound, context: &'a Context) -> Self {
        Self {
            context,
            bound,
            limit: limit.unwrap_or(u64::MAX),
            ties,
            rows: RunSorter::new(&packed::layout(), ties, context),
        }
    }

    /// Adds the next block.
    pub fn push(&mut self, block: Block) -> Result<()> {
        self.add(&Arc::new(block))?;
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

    fn add(&mut self, block: &Arc<Block>) -> Result<()> {
        let prefixes = block.numbers(PREFIX);
        self.rows.push(block, |row| Ok(prefixes[row]))
    }

    fn take_runs(&mut self) -> Result<Runs> {
        let empty = RunSorter::new(&packed::layout(), self.ties, self.context);
        let rows = std::mem::replace(&mut self.rows, empty);
        rows.finish()?.few(self.context)
    }

    /// Keeps only the first rows of the order, and tightens the bound. There must be more rows than
    /// the limit.
    fn cut_to_limit(&mut self) -> Result<()> {
        let context = self.context;
        let mut merger = self.take_runs()?.merger(&context.budget)?;
        let mut first = StoreWriter::new(&packed::layout(), Share::SORTED_ROWS, context);
        let mut last_prefix = 0;
        while first.rows() < self.limit
            && let Some((prefix, block, row)) = merger.next_row()?
        {
            let open = first.open()?;
            open.push_row(block, row)?;
            if open.is_full() {
                context.check()?;
            }
            last_prefix = prefix;
        }
        drop(merger);
        self.bound.set(last_prefix);
        let first = first.finish()?;
        for number in 0..first.blocks() {
            self.add(&first.block(number, &context.budget)?.1)?;
        }
        Ok(())
    }
}
