//! Builds a store from rows and blocks.
//!
//! Each stored block has a fixed cost, so single rows and small blocks are first collected in an
//! open block. To keep the rows in order, that block must be stored before any other is.

use std::sync::{Arc, atomic::AtomicUsize};

use tamis_core::{Result, budget::Buffer, column::Column, vector::Selection};

use super::{block::Block, layout::Layout, store::Store};
use crate::runtime::{
    context::Context,
    memory::{MemoryPlan, Share},
};

/// Appends rows to a new [`Store`].
pub struct StoreWriter<'a> {
    context: &'a Context,
    memory: MemoryPlan,
    store: Store,
    /// The bytes of blocks that the store and its siblings may still keep in memory.
    spare_bytes: Arc<AtomicUsize>,
    /// Collects single rows and small blocks. It is allocated when it is first needed.
    open: Option<Block>,
}

impl<'a> StoreWriter<'a> {
    /// A writer that keeps blocks in memory up to `share` of the budget, and spills the rest.
    pub fn new(layout: &Arc<Layout>, share: Share, context: &'a Context) -> Self {
        let budget = &context.budget;
        Self {
            context,
            memory: context.memory_plan(Share::HOLDING_SCAN),
            store: Store::new(layout, budget),
            spare_bytes: Arc::new(share.of(budget).into()),
            open: None,
        }
    }

    /// One of `count` writers that are used at once. Its blocks are small, and it has its part of `share`.
    pub fn one_of(count: usize, layout: &Arc<Layout>, share: Share, context: &'a Context) -> Self {
        let memory = context
            .memory_plan(Share::STREAMING_SCAN)
            .for_one_of(count, &context.budget);
        Self {
            memory,
            ..Self::new(layout, share.among(count), context)
        }
    }

    /// A writer of another store with the same layout. The two have one share of the budget together.
    pub fn sibling(&self) -> Self {
        Self {
            store: Store::new(&self.store.layout, &self.context.budget),
            spare_bytes: self.spare_bytes.clone(),
            open: None,
            ..*self
        }
    }

    /// The number of rows added so far.
    pub fn rows(&self) -> u64 {
        self.store.rows + self.open.as_ref().map_or(0, |open| open.rows() as u64)
    }

    /// Adds a sealed block. A small one is copied into the open block.
    pub fn push(&mut self, block: Block) -> Result<()> {
        if block.rows() > 0 && block.bytes() >= self.memory.min_stored_block_bytes() {
            return self.push_whole(block);
        }
        let mut all_rows = Buffer::new(&self.context.budget);
        self.copy_columns(
            &|column| block.column(column),
            block.all_rows(&mut all_rows)?,
        )
    }

    /// Adds a sealed block, which stays a block of its own.
    pub fn push_whole(&mut self, block: Block) -> Result<()> {
        self.flush()?;
        self.store.append(block, &self.spare_bytes, self.context)
    }

    /// Adds some `rows` of each column of its layout, of which the origin is the last.
    pub fn copy_columns<'c>(
        &mut self,
        column_at: &dyn Fn(usize) -> Column<'c>,
        mut rows: &[u32],
    ) -> Result<()> {
        while !rows.is_empty() {
            let open = self.open()?;
            let (fitting, rest) = rows.split_at(open.room().min(rows.len()));
            let selection = Selection::of_list(fitting);
            for column in 0..=open.layout().origin() {
                open.append(column, column_at(column), &selection)?;
            }
            open.advance(fitting.len())?;
            rows = rest;
        }
        Ok(())
    }

    /// The open block, with room for at least one more row.
    #[inline]
    pub fn open(&mut self) -> Result<&mut Block> {
        if self.open.as_ref().is_some_and(Block::is_full) {
            self.flush()?;
        }
        match &mut self.open {
            Some(open) => Ok(open),
            vacant => {
                let block = Block::open(&self.store.layout, self.memory, &self.context.budget)?;
                Ok(vacant.insert(block))
            }
        }
    }

    /// Adds some `rows` of a block, with their origins and the leading columns that both layouts
    /// have in common.
    ///
    /// `set_others` is called for each row to set the other columns. It is given the open block,
    /// the row's offset for [`Block::set`], and the row's index in `rows`.
    pub fn copy(
        &mut self,
        from: &Block,
        mut rows: &[u32],
        mut set_others: impl FnMut(&mut Block, usize, usize) -> Result<()>,
    ) -> Result<()> {
        let layout = &self.store.layout;
        let origin = layout.origin();
        let from_origin = from.layout().origin();
        let shared_columns = (0..origin.min(from_origin))
            .take_while(|&column| layout.kind(column) == from.layout().kind(column))
            .count();

        let mut copied = 0;
        while !rows.is_empty() {
            let open = self.open()?;
            let (fitting, rest) = rows.split_at(open.room().min(rows.len()));
            for column in 0..shared_columns {
                open.copy(column, from.column(column), fitting)?;
            }
            open.copy(origin, from.column(from_origin), fitting)?;
            for offset in 0..fitting.len() {
                set_others(open, offset, copied + offset)?;
            }
            open.advance(fitting.len())?;
            copied += fitting.len();
            rows = rest;
        }
        Ok(())
    }

    /// Adds one row, whose cells `fill` sets at offset 0.
    #[inline]
    pub fn push_with(&mut self, fill: impl FnOnce(&mut Block) -> Result<()>) -> Result<()> {
        let open = self.open()?;
        fill(open)?;
        open.advance(1)
    }

    /// Adds a number to a store of plain numbers, whose only column is the origin.
    #[inline]
    pub fn push_number(&mut self, number: u64) -> Result<()> {
        self.push_with(|block| block.set_number(0, number))
    }

    /// Adds several numbers to a store of plain numbers.
    pub fn extend_numbers(
        &mut self,
        mut numbers: impl ExactSizeIterator<Item = u64>,
    ) -> Result<()> {
        while numbers.len() > 0 {
            let open = self.open()?;
            let count = open.room().min(numbers.len());
            open.set_numbers(0, numbers.by_ref().take(count))?;
            open.advance(count)?;
        }
        Ok(())
    }

    /// Stores the last rows, and returns the store.
    pub fn finish(mut self) -> Result<Arc<Store>> {
        self.flush()?;
        Ok(Arc::new(self.store))
    }

    /// Moves the rows of the open block to the store.
    fn flush(&mut self) -> Result<()> {
        if let Some(open) = &mut self.open
            && let Some(block) = open.seal()?
        {
            self.store.append(block, &self.spare_bytes, self.context)?;
        }
        Ok(())
    }
}
