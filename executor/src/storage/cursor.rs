//! Reads the rows of a store one at a time.
//!
//! A cursor keeps one block. Any order of rows works, but leaving a spilled block means reading
//! another from disk, so callers should go in order.

use std::sync::Arc;

use tamis_core::{Result, budget::Budget};

use super::{block::Block, store::Store};

/// Reads the rows of a store, quickly if they come in order.
#[derive(Debug)]
pub struct Cursor {
    store: Arc<Store>,
    budget: Budget,
    current: Option<CurrentBlock>,
}

/// The block of the row that was read last.
#[derive(Debug)]
struct CurrentBlock {
    /// Its position among the store's blocks.
    number: u64,
    first_row: u64,
    block: Arc<Block>,
}

impl CurrentBlock {
    #[inline]
    fn contains(&self, row: u64) -> bool {
        // An earlier row wraps around to a large number.
        row.wrapping_sub(self.first_row) < self.block.rows() as u64
    }
}

impl Cursor {
    /// A cursor that charges the spilled blocks that it reads to `budget`.
    pub fn new(store: &Arc<Store>, budget: &Budget) -> Self {
        Self {
            store: store.clone(),
            budget: budget.clone(),
            current: None,
        }
    }

    /// The block that holds a row of the store, and the row's position in it.
    #[inline]
    pub fn seek(&mut self, row: u64) -> Result<(&Arc<Block>, usize)> {
        if !self
            .current
            .as_ref()
            .is_some_and(|current| current.contains(row))
        {
            self.load_block_of(row)?;
        }
        let current = self.current.as_ref().expect("a block was just read");
        Ok((&current.block, (row - current.first_row) as usize))
    }

    /// A row's last column, which in a store of plain numbers is the only one.
    #[inline]
    pub fn number(&mut self, row: u64) -> Result<u64> {
        let (block, row) = self.seek(row)?;
        Ok(block.origins()[row])
    }

    #[inline]
    fn load_block_of(&mut self, row: u64) -> Result<()> {
        // The old block is dropped first, so that the two are never charged at once.
        let number = match self.current.take() {
            Some(old) if row == old.first_row + old.block.rows() as u64 => old.number + 1,
            _ => self.store.locate(row)?,
        };
        let (first_row, block) = self.store.block(number, &self.budget)?;
        self.current = Some(CurrentBlock {
            number,
            first_row,
            block,
        });
        Ok(())
    }
}
