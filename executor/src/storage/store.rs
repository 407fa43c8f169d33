//! A sequence of blocks. The first ones are in memory, and the rest are in a spill file.
//!
//! Once one block has been spilled, all later ones are too. So a block's number says where it is.
//!
//! A spilled column of codes comes back with the latest dictionary of that column, so **each dictionary must
//! begin with the entries of the one before**.

use std::{
    io::{BufReader, BufWriter, Write},
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use bytemuck::{bytes_of, bytes_of_mut};
use tamis_core::{
    Result,
    budget::{Budget, Buffer, Charge},
    vector::Entries,
};

use super::{block::Block, layout::Layout, spill::Spill};
use crate::runtime::{context::Context, memory::Share};

/// What a block in memory takes beyond its buffers: the struct, and the two counts of its `Arc`.
const HANDLE_BYTES: usize = size_of::<Block>() + 16;

/// What a block's entry of 16 bytes takes in the list of blocks. While the list doubles, the old
/// and the new one are both charged.
const LIST_ENTRY_BYTES: usize = 3 * 16;

/// The small buffers of a block are joined into reads and writes of at least this size.
const MIN_JOINED_BYTES: usize = 2 << 10;

/// Any number of rows, in blocks. A [`StoreWriter`](crate::storage::StoreWriter) makes it, and then
/// it never changes.
#[derive(Debug)]
pub struct Store {
    /// The columns of every block.
    pub layout: Arc<Layout>,
    /// The number of rows in all blocks.
    pub rows: u64,
    /// The blocks in memory, each after the number of its first row.
    in_memory: Buffer<(u64, Arc<Block>)>,
    rows_in_memory: u64,
    /// [`HANDLE_BYTES`] for each block in memory.
    handles: Charge,
    spilled: Option<SpilledBlocks>,
}

/// The blocks that did not fit in memory.
#[derive(Debug)]
struct SpilledBlocks {
    /// The vectors of each block.
    data: Spill,
    /// An [`IndexEntry`] for each block. It is on disk too, so that memory does not grow with the
    /// rows.
    index: Spill,
    /// The dictionary of each column, up to the last that has one.
    dictionaries: Vec<Option<Arc<Entries>>>,
}

/// Where a spilled block is, and how large.
struct IndexEntry {
    first_row: u64,
    rows: u64,
    offset: u64,
    end: u64,
}

/// An entry is written as its four fields, in order.
const INDEX_ENTRY_BYTES: u64 = size_of::<[u64; 4]>() as u64;

impl SpilledBlocks {
    fn new(context: &Context) -> Result<Self> {
        Ok(Self {
            data: Spill::new(context)?,
            index: Spill::new(context)?,
            dictionaries: Vec::new(),
        })
    }

    fn count(&self) -> u64 {
        self.index.len / INDEX_ENTRY_BYTES
    }

    fn append(&mut self, first_row: u64, block: &Block, context: &Context) -> Result<()> {
        let offset = self.data.len;
        for column in 0..block.layout().origin() {
            if let Some(entries) = block.vector(column).entries() {
                let len = self.dictionaries.len().max(column + 1);
                self.dictionaries.resize(len, None);
                self.dictionaries[column] = Some(entries.clone());
            }
        }
        let (joined_bytes, _charge) = joining_room(block.bytes(), &context.budget)?;
        let mut out = BufWriter::with_capacity(joined_bytes, self.data.writer(context));
        block.write_to(&mut out)?;
        out.flush()?;
        drop(out);
        let entry = [first_row, block.rows() as u64, offset, self.data.len];
        self.index.append(bytes_of(&entry), context)?;
        Ok(())
    }

    /// The entry of a block, where the first spilled block is number 0.
    fn entry(&self, number: u64) -> Result<IndexEntry> {
        let mut entry = [0u64; 4];
        self.index
            .read(bytes_of_mut(&mut entry), number * INDEX_ENTRY_BYTES)?;
        let [first_row, rows, offset, end] = entry;
        Ok(IndexEntry {
            first_row,
            rows,
            offset,
            end,
        })
    }

    fn read(&self, entry: &IndexEntry, layout: &Arc<Layout>, budget: &Budget) -> Result<Block> {
        let bytes = self.data.reader(entry.offset..entry.end);
        let (joined_bytes, _charge) = joining_room((entry.end - entry.offset) as usize, budget)?;
        let mut input = BufReader::with_capacity(joined_bytes, bytes);
        let rows = entry.rows as usize;
        Block::read_from(&mut input, layout, &self.dictionaries, rows, budget)
    }

    /// Finds the last block that starts at or before `row`, by binary search.
    fn locate(&self, row: u64) -> Result<u64> {
        let mut low = 0;
        let mut high = self.count();
        while high - low > 1 {
            let middle = u64::midpoint(low, high);
            if self.entry(middle)?.first_row <= row {
                low = middle;
            } else {
                high = middle;
            }
        }
        Ok(low)
    }
}

/// The size of the buffer through which a block goes, and its charge. One long read or write is much cheaper
/// than several short ones.
fn joining_room(block_bytes: usize, budget: &Budget) -> Result<(usize, Charge)> {
    let bytes = block_bytes.min(Share::SCRATCH.of_free(budget));
    Ok((bytes.max(MIN_JOINED_BYTES), budget.charge(bytes)?))
}

impl Store {
    /// A store without rows.
    pub(super) fn new(layout: &Arc<Layout>, budget: &Budget) -> Self {
        Self {
            layout: layout.clone(),
            rows: 0,
            in_memory: Buffer::new(budget),
            rows_in_memory: 0,
            handles: budget.open(),
            spilled: None,
        }
    }

    /// Adds a sealed block. It stays in memory if nothing has been spilled yet and it fits in
    /// `spare_bytes`, from which its size is then taken, and the budget is not nearly used up.
    pub(super) fn append(
        &mut self,
        block: Block,
        spare_bytes: &AtomicUsize,
        context: &Context,
    ) -> Result<()> {
        let first_row = self.rows;
        self.rows += block.rows() as u64;

        let bytes = block.bytes() + HANDLE_BYTES + LIST_ENTRY_BYTES;
        let has_room = context.budget.available() > Share::STORE_RESERVE.of(&context.budget);
        let take = || spare_bytes.fetch_update(Relaxed, Relaxed, |spare| spare.checked_sub(bytes));
        if self.spilled.is_none() && has_room && take().is_ok() {
            self.rows_in_memory = self.rows;
            self.handles.resize(self.handles.bytes() + HANDLE_BYTES)?;
            return self.in_memory.push((first_row, Arc::new(block)));
        }

        let spilled = match &mut self.spilled {
            Some(spilled) => spilled,
            vacant => vacant.insert(SpilledBlocks::new(context)?),
        };
        spilled.append(first_row, &block, context)
    }

    /// The number of blocks.
    pub fn blocks(&self) -> u64 {
        self.in_memory.len() as u64 + self.spilled.as_ref().map_or(0, SpilledBlocks::count)
    }

    /// The number of a block's first row, and the block. One that was spilled is read back, and
    /// charged to `budget`.
    pub fn block(&self, number: u64, budget: &Budget) -> Result<(u64, Arc<Block>)> {
        let blocks_in_memory = self.in_memory.len() as u64;
        match &self.spilled {
            Some(spilled) if number >= blocks_in_memory => {
                let entry = spilled.entry(number - blocks_in_memory)?;
                let block = spilled.read(&entry, &self.layout, budget)?;
                Ok((entry.first_row, Arc::new(block)))
            }
            _ => Ok(self.in_memory[number as usize].clone()),
        }
    }

    /// The number of the block that holds a row.
    pub fn locate(&self, row: u64) -> Result<u64> {
        if row < self.rows_in_memory {
            let next = self
                .in_memory
                .partition_point(|(first_row, _)| *first_row <= row);
            return Ok(next as u64 - 1);
        }
        let among_spilled = match &self.spilled {
            Some(spilled) => spilled.locate(row)?,
            None => 0,
        };
        Ok(self.in_memory.len() as u64 + among_spilled)
    }

    /// Calls `visit` with the number of each block's first row and the block, in order. It stops
    /// if the run is cancelled or times out.
    pub fn each(
        &self,
        context: &Context,
        mut visit: impl FnMut(u64, &Block) -> Result<()>,
    ) -> Result<()> {
        for number in 0..self.blocks() {
            context.check()?;
            let (first_row, block) = self.block(number, &context.budget)?;
            visit(first_row, &block)?;
        }
        Ok(())
    }
}
