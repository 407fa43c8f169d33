//! Reads the rows of a store one at a time.

use std::sync::Arc;

use tamis_core::{Result, budget::Budget};

use super::{Block, Store};

/// Reads the rows of a store, quickly if they come in order.
#[derive(Debug)]
pub struct Cursor {
    store: Arc<Store>,
    budget: Budget,
    /// A block, with its number and its first row.
    held: Option<(u64, u64, Arc<Block>)>,
}

impl Cursor {
    pub fn new(store: &Arc<Store>, budget: &Budget) -> Self {
        Self {
            store: store.clone(),
            budget: budget.clone(),
            held: None,
        }
    }

    /// The block that holds a row of the store, and the row's place in it.
    #[inline]
    pub fn seek(&mut self, row: u64) -> Result<(&Arc<Block>, usize)> {
        let held = match self
            .held
            .take_if(|(_, first, block)| row.wrapping_sub(*first) >= block.rows() as u64)
        {
            None if self.held.is_some() => None,
            Some((number, first, block)) if row == first + block.rows() as u64 => Some(number + 1),
            _ => Some(self.store.locate(row)?),
        };
        if let Some(number) = held {
            let (first, block) = self.store.block(number, &self.budget)?;
            self.held = Some((number, first, block));
        }
        let (_, first, block) = self.held.as_ref().expect("a block was just read");
        Ok((block, (row - first) as usize))
    }

    /// A row's last column, which in a store of plain numbers is the only one.
    #[inline]
    pub fn number(&mut self, row: u64) -> Result<u64> {
        self.seek(row).map(|(block, row)| block.origins()[row])
    }
}
