//! Collects packed rows in the order of the source, and sorts them.
//!
//! With a limit of N, it sorts whenever it has about 2N rows, keeps the first N, and tells the
//! workers the prefix of the last one.

use std::sync::Arc;

use tamis_core::{Result, budget::Buffer};

use super::{
    key::Bound,
    packed::{self, PREFIX},
};
use crate::{
    plan::Order,
    runtime::{context::Context, memory::Share},
    storage::{
        Block, Layout, Store, StoreWriter,
        sort::{Ties, sort_with},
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
    rows: StoreWriter<'a>,
    prefixes: StoreWriter<'a>,
}

impl<'a> Sorter<'a> {
    /// A sorter without rows.
    pub fn new(order: &Order, bound: &'a Bound, context: &'a Context) -> Self {
        let ties = if order.keys.is_empty() {
            Ties::ByPosition
        } else {
            Ties::ByTail
        };
        Self {
            context,
            bound,
            limit: order.limit.unwrap_or(u64::MAX),
            ties,
            rows: row_writer(context),
            prefixes: prefix_writer(context),
        }
    }

    /// Adds the next block.
    pub fn push(&mut self, block: Block) -> Result<()> {
        self.prefixes
            .extend_numbers(block.numbers(PREFIX).iter().copied())?;
        self.rows.push(block)?;
        let surplus = self.rows.rows().saturating_sub(self.limit);
        if surplus >= self.limit.max(MIN_SURPLUS_ROWS) {
            self.cut_to_limit()?;
        }
        Ok(())
    }

    /// The rows in order, up to the limit.
    pub fn finish(mut self) -> Result<Arc<Store>> {
        if self.rows.rows() <= self.limit {
            return self.take_sorted();
        }
        self.cut_to_limit()?;
        self.rows.finish()
    }

    fn take_sorted(&mut self) -> Result<Arc<Store>> {
        let rows = std::mem::replace(&mut self.rows, row_writer(self.context));
        let prefixes = std::mem::replace(&mut self.prefixes, prefix_writer(self.context));
        let [rows, _] = sort_with(rows.finish()?, prefixes.finish()?, self.ties, self.context)?;
        Ok(rows)
    }

    /// Keeps only the first rows of the order, and tightens the bound. There must be more rows than
    /// the limit.
    fn cut_to_limit(&mut self) -> Result<()> {
        let sorted = self.take_sorted()?;
        let budget = &self.context.budget;
        let mut last_prefix = 0;
        let mut number = 0;
        while self.rows.rows() < self.limit {
            self.context.check()?;
            let (first_row, block) = sorted.block(number, budget)?;
            let count = (self.limit - first_row).min(block.rows() as u64) as usize;
            let wanted = Buffer::collect(budget, (0..count as u32).map(Ok))?;
            self.rows.copy(&block, &wanted, |_, _, _| Ok(()))?;
            let prefixes = &block.numbers(PREFIX)[..count];
            self.prefixes.extend_numbers(prefixes.iter().copied())?;
            last_prefix = prefixes[count - 1];
            number += 1;
        }
        self.bound.set(last_prefix);
        Ok(())
    }
}

fn row_writer(context: &Context) -> StoreWriter<'_> {
    StoreWriter::new(&packed::layout(), Share::UNGROUPED_ROWS, context)
}

fn prefix_writer(context: &Context) -> StoreWriter<'_> {
    StoreWriter::new(&Layout::new([]), Share::SORT_NUMBERS, context)
}
