//! The rows of one run of a sort, before they are in order.

use std::{cmp::Reverse, mem, sync::Arc};

use tamis_core::{Result, budget::Buffer, vector::Pick};

use super::{
    format::KeyFormat,
    held_column::{CODER_BYTES_PER_ROW, ColumnWriter},
    order::{SORT_BYTES_PER_ROW, order},
    ordered::OrderedRows,
};
use crate::{
    runtime::{context::Context, memory::Share, parallel},
    storage::{block::Block, layout::Layout},
};

/// Blocks are turned into codes once they take this much, while they are still in the cache, or else one
/// part in so many of the limit.
const MAX_FRESH_BYTES: usize = 4 << 20;
const FRESH_SHARE: usize = 16;

/// The tables that find codes take no more than one part in this many of the limit.
const CODERS_SHARE: usize = 4;

/// They look up so many rows at a time: the most, unless there are too many columns for that.
const MIN_STEP_ROWS: usize = 64;
const MAX_STEP_ROWS: usize = 1024;

/// Ordering cannot be interrupted, so more rows would keep a timeout waiting.
const MAX_ROWS: usize = 1 << 23;

/// Fewer values are ordered sooner than the threads of each step are started.
const MIN_PARALLEL_VALUES: usize = 1 << 17;

/// Rows in the order in which they came.
pub struct HeldRows<'a> {
    context: &'a Context,
    layout: Arc<Layout>,
    max_bytes: usize,
    /// One for each column, and one for the origins.
    columns: Buffer<ColumnWriter>,
    /// The number of the first row of each block, and then that of all rows.
    starts: Buffer<u32>,
    /// The list 0, 1, 2, …, as long as the longest block.
    all_rows: Buffer<u32>,
    has_coders: bool,
    /// The memory that it took after the last encoding, and that of the blocks since.
    settled_bytes: usize,
    fresh_bytes: usize,
    /// How many rows like those so far would fill it.
    fitting_rows: usize,
}

impl<'a> HeldRows<'a> {
    /// No rows. They may take `share` of the budget, and a quarter more while they are ordered.
    pub fn new(layout: &Arc<Layout>, share: Share, context: &'a Context) -> Result<Self> {
        let budget = &context.budget;
        let new_column = |physical_type| ColumnWriter::new(physical_type, budget);
        Ok(Self {
            context,
            layout: layout.clone(),
            max_bytes: share.of(budget),
            columns: Buffer::collect(budget, layout.physical_types().map(new_column))?,
            starts: Buffer::filled(budget, 1, 0)?,
            all_rows: Buffer::new(budget),
            has_coders: false,
            settled_bytes: 0,
            fresh_bytes: 0,
            fitting_rows: usize::MAX,
        })
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.starts[self.starts.len() - 1] as usize
    }

    /// Whether the rows should be ordered before more are added.
    pub fn is_full(&self) -> bool {
        let budget = &self.context.budget;
        let bytes = self.settled_bytes + self.fresh_bytes;
        let sort_bytes = SORT_BYTES_PER_ROW * self.rows();
        // Whatever else the pass holds may have left less than the share.
        let is_crowded = bytes > self.max_bytes / 4
            && budget.available() < sort_bytes + Share::SORT_RESERVE.of(budget);
        bytes > self.max_bytes
            || bytes + sort_bytes > self.max_bytes + self.max_bytes / 4
            || self.rows() > MAX_ROWS
            || is_crowded
    }

    /// Adds the rows of a block, whose columns may be codes.
    pub fn push(&mut self, block: Block) -> Result<()> {
        block.all_rows(&mut self.all_rows)?;
        self.starts.push((self.rows() + block.rows()) as u32)?;
        for (column, vector) in self.columns.iter_mut().zip(block.into_vectors()) {
            self.fresh_bytes += column.push(vector)?;
        }
        if self.fresh_bytes > MAX_FRESH_BYTES.min(self.max_bytes / FRESH_SHARE) {
            self.start_coders(|_| true)?;
            self.encode()?;
        }
        Ok(())
    }

    fn threads(&self) -> usize {
        if self.rows() * self.layout.origin() < MIN_PARALLEL_VALUES {
            return 1;
        }
        self.context.memory_plan(Share::HOLDING_SCAN).threads
    }

    /// Gives some columns a dictionary, unless that has been decided or there is no room.
    fn start_coders(&mut self, is_wanted: fn(&ColumnWriter) -> bool) -> Result<()> {
        let max_coder_bytes = self.max_bytes / CODERS_SHARE;
        let columns = &mut self.columns[..self.layout.origin()];
        // Their scratch room may take half of that.
        let step_rows = max_coder_bytes / (2 * CODER_BYTES_PER_ROW * columns.len().max(1));
        if !self.has_coders && step_rows >= MIN_STEP_ROWS {
            self.has_coders = true;
            for column in columns.iter_mut().filter(|own| is_wanted(own)) {
                column.start_coding(max_coder_bytes / 4, step_rows.min(MAX_STEP_ROWS))?;
            }
        }
        Ok(())
    }

    /// Turns the fresh blocks into codes, in each column that has room for them.
    fn encode(&mut self) -> Result<()> {
        let threads = self.threads();
        let max_coder_bytes = self.max_bytes / CODERS_SHARE;
        let columns = &mut self.columns[..self.layout.origin()];
        let mut coding = Vec::from_iter(columns.iter_mut().filter(|own| own.coder_bytes() > 0));
        // The slowest come first, so that the threads end together.
        coding.sort_by_key(|column| Reverse(column.coder_bytes()));
        parallel::for_each(coding, threads, &|column| {
            column.encode(&self.all_rows, self.fitting_rows)
        })?;

        let bytes_of = |column: &ColumnWriter| column.coder_bytes() + column.shared_bytes();
        let mut coder_bytes: usize = columns.iter().map(bytes_of).sum();
        while coder_bytes > max_coder_bytes
            && let Some(largest) = columns.iter_mut().max_by_key(|own| own.coder_bytes())
            && largest.coder_bytes() > 0
        {
            coder_bytes -= largest.coder_bytes();
            largest.stop_coding();
        }
        let row_bytes: usize = self.columns.iter().map(ColumnWriter::bytes).sum();
        self.settled_bytes = row_bytes + coder_bytes;
        self.fresh_bytes = 0;
        let spare_bytes: usize = self.columns.iter().map(ColumnWriter::spare_bytes).sum();
        let bytes_per_row = (row_bytes - spare_bytes).div_ceil(self.rows().max(1));
        let room = self.max_bytes.saturating_sub(coder_bytes + MAX_FRESH_BYTES);
        self.fitting_rows = room / bytes_per_row.max(1);
        Ok(())
    }

    /// Takes all rows, and gives up to `limit` first ones in the order of their keys, whose values are in
    /// the columns `keys`. With `shares`, the next rows continue the dictionaries.
    pub fn take_ordered(
        &mut self,
        format: &KeyFormat,
        keys: &[usize],
        limit: u64,
        shares: bool,
    ) -> Result<OrderedRows> {
        // Among so few rows, only codes that have come with them pay for a dictionary.
        self.start_coders(ColumnWriter::has_come_coded)?;
        self.encode()?;
        let threads = self.threads();
        let budget = &self.context.budget;
        let taken = self.columns.iter_mut().map(|column| column.take(shares));
        let mut columns = Buffer::collect(budget, taken)?;
        let starts = mem::replace(&mut self.starts, Buffer::filled(budget, 1, 0)?);
        self.has_coders = false;
        self.settled_bytes = 0;
        let key_columns = Vec::from_iter(keys.iter().map(|&key| &columns[key]));
        let mut picks = order(format, &key_columns, &starts, threads, self.context)?;
        picks.truncate(usize::try_from(limit).unwrap_or(usize::MAX));

        let coded = Vec::from_iter(columns.iter_mut().filter(|own| own.coded().is_some()));
        if !coded.is_empty() {
            let mut rows = Buffer::new(budget);
            let number_of = |pick: &Pick| starts[pick.source as usize] + pick.row;
            rows.room(picks.len())?.extend(picks.iter().map(number_of));
            parallel::for_each(coded, threads, &|column| {
                self.context.check()?;
                column.reorder_codes(&rows)
            })?;
        }
        Ok(OrderedRows {
            layout: self.layout.clone(),
            columns,
            starts,
            picks,
        })
    }
}
