//! A sequence of blocks. The first are held in memory, and once their share of the budget is used
//! the rest are spilled.

use crate::runtime::memory::Share;
use std::sync::Arc;

use bytemuck::{bytes_of, bytes_of_mut};
use tamis_core::{
    Result,
    budget::{Budget, Buffer, Charge},
};

use super::{Block, Layout, Spill};
use crate::runtime::{context::Context, memory::MemoryPlan};

#[derive(Debug)]
pub struct Store {
    pub layout: Arc<Layout>,
    pub rows: u64,
    /// Each with its first row.
    held: Buffer<(u64, Arc<Block>)>,
    held_rows: u64,
    /// For what a block takes beyond its buffers.
    handles: Charge,
    /// The blocks, and an [`Address`] for each. That list is spilled too, so that memory does not
    /// grow with the rows.
    spilled: Option<[Spill; 2]>,
}

/// A block's first row, its rows, its offset and the length of its text.
type Address = [u64; 4];

const HANDLE_BYTES: usize = size_of::<Block>() + 16;

impl Store {
    pub fn blocks(&self) -> u64 {
        self.held.len() as u64
            + self.spilled.as_ref().map_or(0, |[_, addresses]| {
                addresses.len / size_of::<Address>() as u64
            })
    }

    pub fn spilled_bytes(&self) -> u64 {
        self.spilled.iter().flatten().map(|spill| spill.len).sum()
    }

    fn address(&self, number: u64) -> Result<Address> {
        let mut address = [0; 4];
        if let Some([_, addresses]) = &self.spilled {
            addresses.read(
                bytes_of_mut(&mut address),
                (number - self.held.len() as u64) * size_of::<Address>() as u64,
            )?;
        }
        Ok(address)
    }

    /// A block and its first row. One that was spilled is charged to `budget`.
    pub fn block(&self, number: u64, budget: &Budget) -> Result<(u64, Arc<Block>)> {
        let (None, Some([blocks, _])) = (self.held.get(number as usize), &self.spilled) else {
            return Ok(self.held[number as usize].clone());
        };
        let [first, rows, mut at, text_len] = self.address(number)?;
        let mut block = Block::zeroed(&self.layout, rows as usize, text_len as usize, budget)?;
        for part in block.raw_mut() {
            blocks.read(part, at)?;
            at += part.len() as u64;
        }
        Ok((first, Arc::new(block)))
    }

    /// The number of the block that holds a row.
    pub fn locate(&self, row: u64) -> Result<u64> {
        if row < self.held_rows {
            return Ok(self.held.partition_point(|(first, _)| *first <= row) as u64 - 1);
        }
        let (mut low, mut high) = (self.held.len() as u64, self.blocks());
        while high - low > 1 {
            let middle = low.midpoint(high);
            if self.address(middle)?[0] <= row {
                low = middle
            } else {
                high = middle
            }
        }
        Ok(low)
    }

    /// Visits every block in order, with its first row.
    pub fn each(
        &self,
        context: &Context,
        mut visit: impl FnMut(u64, &Block) -> Result<()>,
    ) -> Result<()> {
        (0..self.blocks()).try_for_each(|number| {
            context.check()?;
            self.block(number, &context.budget)
                .and_then(|(first, block)| visit(first, &block))
        })
    }
}

pub struct StoreWriter<'a> {
    context: &'a Context,
    memory: MemoryPlan,
    store: Store,
    /// What it may still hold in memory.
    spare_bytes: usize,
    /// Gathers single rows and small blocks.
    open: Option<Block>,
    numbers: Buffer<u32>,
}

impl<'a> StoreWriter<'a> {
    /// It may hold a share of the budget.
    pub fn new(layout: &Arc<Layout>, share: Share, context: &'a Context) -> Self {
        let budget = &context.budget;
        let store = Store {
            layout: layout.clone(),
            rows: 0,
            held: Buffer::new(budget),
            held_rows: 0,
            handles: budget.open(),
            spilled: None,
        };
        Self {
            context,
            memory: context.memory_plan(Share::HOLDING_SCAN),
            store,
            spare_bytes: share.of(budget),
            open: None,
            numbers: Buffer::new(budget),
        }
    }

    /// One of many that are written at once. It holds nothing but a small open block.
    pub fn one_of(count: usize, layout: &Arc<Layout>, context: &'a Context) -> Self {
        let memory = context
            .memory_plan(Share::STREAMING_SCAN)
            .for_one_of(count, &context.budget);
        Self {
            memory,
            ..Self::new(layout, Share::NOTHING, context)
        }
    }

    pub fn rows(&self) -> u64 {
        self.store.rows + self.open.as_ref().map_or(0, |open| open.rows() as u64)
    }

    pub fn push(&mut self, block: Block) -> Result<()> {
        if block.bytes() >= self.memory.min_stored_block_bytes() {
            return self.seal().and_then(|()| self.keep(block));
        }
        let mut numbers = std::mem::replace(&mut self.numbers, Buffer::new(&self.context.budget));
        numbers.clear();
        numbers.room(block.rows())?.extend(0..block.rows() as u32);
        self.copy(&block, &numbers, |_, _, _| Ok(()))?;
        self.numbers = numbers;
        Ok(())
    }

    /// A block with room for at least one more row.
    #[inline]
    pub fn open(&mut self) -> Result<&mut Block> {
        if self.open.as_ref().is_some_and(Block::is_full) {
            self.seal()?;
        }
        match &mut self.open {
            Some(open) => Ok(open),
            none => Ok(none.insert(Block::open(
                &self.store.layout,
                self.memory,
                &self.context.budget,
            )?)),
        }
    }

    /// Adds some rows of a block, with their origins and as many of its first columns as both
    /// layouts share. `extra` sets the other columns, given the block being filled, the offset in
    /// it and the place in `rows`.
    pub fn copy(
        &mut self,
        from: &Block,
        mut rows: &[u32],
        mut extra: impl FnMut(&mut Block, usize, usize) -> Result<()>,
    ) -> Result<()> {
        let (layout, mut done) = (self.store.layout.clone(), 0);
        let shared = (0..layout.origin().min(from.layout().origin()))
            .take_while(|&column| layout.kind(column) == from.layout().kind(column))
            .count();
        while !rows.is_empty() {
            let open = self.open()?;
            let (next, rest) = rows.split_at(open.room().min(rows.len()));
            (0..shared).try_for_each(|column| open.copy(column, from.column(column), next))?;
            open.copy(layout.origin(), from.column(from.layout().origin()), next)?;
            (0..next.len()).try_for_each(|offset| extra(open, offset, done + offset))?;
            open.advance(next.len());
            (rows, done) = (rest, done + next.len());
        }
        Ok(())
    }

    /// Adds one row, whose cells `fill` sets at offset 0.
    #[inline]
    pub fn push_with(&mut self, fill: impl FnOnce(&mut Block) -> Result<()>) -> Result<()> {
        let open = self.open()?;
        fill(open)?;
        open.advance(1);
        Ok(())
    }

    /// Adds a row to a store whose only column is the last.
    #[inline]
    pub fn push_number(&mut self, number: u64) -> Result<()> {
        self.push_with(|block| {
            block.set_number(0, number);
            Ok(())
        })
    }

    /// The same for several rows.
    pub fn extend_numbers(
        &mut self,
        mut numbers: impl ExactSizeIterator<Item = u64>,
    ) -> Result<()> {
        while numbers.len() > 0 {
            let open = self.open()?;
            let count = open.room().min(numbers.len());
            open.set_numbers(0, numbers.by_ref().take(count));
            open.advance(count);
        }
        Ok(())
    }

    fn seal(&mut self) -> Result<()> {
        self.open
            .as_mut()
            .map(Block::seal)
            .transpose()?
            .flatten()
            .map_or(Ok(()), |block| self.keep(block))
    }

    fn keep(&mut self, block: Block) -> Result<()> {
        let (first, store) = (self.store.rows, &mut self.store);
        store.rows += block.rows() as u64;
        let [blocks, addresses] = match (
            &mut store.spilled,
            self.spare_bytes
                .checked_sub(block.bytes() + HANDLE_BYTES + 48),
        ) {
            (None, Some(spare)) => {
                (self.spare_bytes, store.held_rows) = (spare, store.rows);
                store.handles.resize(store.handles.bytes() + HANDLE_BYTES)?;
                return store.held.push((first, Arc::new(block)));
            }
            (Some(spilled), _) => spilled,
            (none, None) => none.insert([Spill::new(self.context)?, Spill::new(self.context)?]),
        };
        let [cells, text] = block.raw();
        let address: Address = [
            first,
            block.rows() as u64,
            blocks.append(cells, self.context)?,
            text.len() as u64,
        ];
        blocks.append(text, self.context)?;
        addresses.append(bytes_of(&address), self.context).map(drop)
    }

    pub fn finish(mut self) -> Result<Arc<Store>> {
        self.seal()?;
        Ok(Arc::new(self.store))
    }
}
