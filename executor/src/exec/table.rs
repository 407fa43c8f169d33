//! A table: the stored result of a scan, which can be the source of another scan.
//!
//! A table is a range of the rows of a [`Store`], under a schema that names the store's first
//! columns. Clones and slices share the store. When a table is scanned, each block is one task, and
//! is handed to the pipeline as [`BlockBatch`]es.
//!
//! **A table's rows count from the start of its range, and a store's from the start of the store.**

use std::{
    ops::Range,
    sync::{Arc, Mutex},
};

use tamis_core::{
    Result,
    arena::Arena,
    bits,
    budget::Budget,
    column::{Column, Values},
    decoded::Slots,
    dictionary::{AnyColumn, CodedColumn},
    schema::Schema,
    sync::lock,
    types::type_info,
    value::Cell,
};
use tamis_vm::machine::ColumnProvider;

use super::{
    batch::Batch,
    binding::Binding,
    columns::SourceColumns,
    position::FilePosition,
    source::Source,
    worker::{Worker, WorkerPool},
};
use crate::{
    runtime::{pool::Flow, receipt::Receipt},
    storage::{Block, Cursor, RawText, Store, Texts},
};

/// A block is little work, so a thread is started only for each of this many.
const BLOCKS_PER_THREAD: u64 = 4;

/// Some rows of a store, with their schema.
#[derive(Clone, Debug)]
pub struct Table {
    /// The blocks that hold the rows, in memory or spilled.
    pub store: Arc<Store>,
    /// The rows of the store that belong to the table.
    pub rows: Range<u64>,
    /// The names and types of the store's first columns. Any other columns are hidden.
    pub schema: Schema,
    /// The token for a missing value in delimited output.
    pub missing: Arc<[u8]>,
    /// The receipt of the run that made the table. A scan of the table has that run's resources.
    pub receipt: Arc<Receipt>,
    /// Keeps the block that was last read for a single row.
    cursor: Arc<Mutex<Cursor>>,
}

impl Table {
    /// A table of all the rows of a store.
    pub fn new(
        store: Arc<Store>,
        schema: Schema,
        missing: Arc<[u8]>,
        receipt: Arc<Receipt>,
    ) -> Self {
        let cursor = Cursor::new(&store, &Budget::unlimited());
        Self {
            rows: 0..store.rows,
            store,
            schema,
            missing,
            receipt,
            cursor: Arc::new(Mutex::new(cursor)),
        }
    }

    /// A table of all the rows of another store, with this table's schema and receipt.
    pub fn over(&self, store: Arc<Store>) -> Self {
        Self::new(
            store,
            self.schema.clone(),
            self.missing.clone(),
            self.receipt.clone(),
        )
    }

    /// A table of some of its rows. The range must lie within the table.
    pub fn slice(&self, rows: Range<u64>) -> Self {
        let offset = self.rows.start;
        Self {
            rows: offset + rows.start..offset + rows.end,
            ..self.clone()
        }
    }

    /// The same rows under another schema, which must fit the store's first columns.
    pub fn with_schema(&self, schema: Schema) -> Self {
        Self {
            schema,
            ..self.clone()
        }
    }

    /// The number of rows.
    pub fn row_count(&self) -> u64 {
        self.rows.end - self.rows.start
    }

    /// Calls `visit` with the block that holds one of its rows, and the row's place in that block.
    pub fn with_row<T>(&self, row: u64, visit: impl FnOnce(&Block, usize) -> T) -> Result<T> {
        let mut cursor = lock(&self.cursor);
        let (block, row_in_block) = cursor.seek(self.rows.start + row)?;
        Ok(visit(block, row_in_block))
    }

    /// The numbers of the blocks that hold its rows.
    fn blocks(&self) -> Result<Range<u64>> {
        if self.rows.is_empty() {
            return Ok(0..0);
        }
        let first = self.store.locate(self.rows.start)?;
        let last = self.store.locate(self.rows.end - 1)?;
        Ok(first..last + 1)
    }

    /// One worker's part of a scan: it takes one of the `blocks` at a time, until none is left.
    fn scan_blocks(&self, blocks: &Range<u64>, worker: &mut Worker<'_, '_, '_>) -> Flow {
        let mut arena = Arena::new(&worker.context.budget);
        loop {
            let number = blocks.start + worker.next_task()?;
            if number >= blocks.end {
                return Ok(());
            }
            let (first_row, block) = self.store.block(number, &worker.context.budget)?;
            // The first and the last block may hold rows that are outside the table.
            let start = self.rows.start.saturating_sub(first_row) as usize;
            let end = (self.rows.end - first_row).min(block.rows() as u64) as usize;
            worker.counts().bytes_read += block.bytes() as u64;
            BlockBatch::send(&block, start..end, true, &mut arena, worker)?;
        }
    }
}

impl Source for Table {
    fn columns(&self) -> SourceColumns {
        let has_raw_text = (0..self.schema.fields().len())
            .map(|column| self.store.layout.has_raw_text(column))
            .collect();
        SourceColumns {
            has_raw_text,
            // A line stands for the columns before it, which must be all that the table shows.
            has_json_lines: self.store.layout.json_line() == Some(self.schema.fields().len()),
            missing: self.missing.clone(),
            ..SourceColumns::of(self.schema.clone())
        }
    }

    fn run(&mut self, _: &Binding, pool: &mut WorkerPool<'_>) -> Result<()> {
        let blocks = self.blocks()?;
        let max_threads = (blocks.end - blocks.start).div_ceil(BLOCKS_PER_THREAD);
        let backlog_bytes = pool.memory.backlog_bytes(pool.memory.block_bytes());
        pool.work(
            max_threads,
            FilePosition::default(),
            backlog_bytes,
            &|worker| self.scan_blocks(&blocks, worker),
        )
    }

    fn parent_receipt(&self) -> Option<Arc<Receipt>> {
        Some(self.receipt.clone())
    }
}

/// Some rows of a block, as a batch. Only a column that is held as raw text or as codes needs decoding.
pub struct BlockBatch<'a> {
    block: &'a Block,
    /// The rows of the block that are in this batch.
    rows: Range<usize>,
    /// The rows of the task that come before this batch.
    first_record: u64,
    has_origins: bool,
    /// The values that have been decoded from raw text.
    slots: Slots<'a>,
}

impl BlockBatch<'_> {
    /// Hands some rows of a block to a worker, one batch at a time. With `has_origins`, the rows
    /// keep the origins that the block records.
    pub fn send(
        block: &Block,
        rows: Range<usize>,
        has_origins: bool,
        arena: &mut Arena,
        worker: &mut Worker<'_, '_, '_>,
    ) -> Flow {
        let max_rows = worker.memory.batch_rows;
        // The origin comes after all the other columns.
        let column_count = block.layout().origin();
        for start in rows.clone().step_by(max_rows) {
            let batch_rows = start..rows.end.min(start + max_rows);
            arena.reset(worker.memory.arena_bytes());
            let slots = Slots::new(arena, column_count, batch_rows.len())?;
            worker.counts().records += batch_rows.len() as u64;
            let mut batch = BlockBatch {
                block,
                rows: batch_rows,
                first_record: (start - rows.start) as u64,
                has_origins,
                slots,
            };
            worker.add_batch(&mut batch, None)?;
        }
        Ok(())
    }
}

impl ColumnProvider for BlockBatch<'_> {
    fn rows(&self) -> usize {
        self.rows.len()
    }

    fn load(&mut self, column: usize, wanted: &[u64]) -> Result<()> {
        let (data_type, is_raw_text) = self.block.layout().kind(column);
        let coded = self.block.vector(column).coded();
        if !is_raw_text && coded.is_none() {
            return Ok(());
        }
        let physical_type = type_info(data_type).physical_type;
        let Some(mut target) = self
            .slots
            .slot(column, physical_type)?
            .decode_target(wanted)
        else {
            return Ok(());
        };
        let value_at = self.block.values(column);
        let coded = coded.map(AnyColumn::Coded);
        for row in bits::rows(target.rows) {
            let block_row = self.rows.start + row;
            match coded.map(|coded| (coded, coded.values())) {
                None => target.set(row, value_at(block_row)),
                Some((coded, Values::Bytes(texts))) if coded.is_present(block_row) => {
                    let (_, start, end) = texts.locate(coded.place(block_row));
                    target.set_span(row, start, end);
                }
                Some((coded, _)) => target.set(row, coded.cell(block_row)),
            }
        }
        Ok(())
    }

    fn column(&self, column: usize) -> Column<'_> {
        let vector = self.block.vector(column);
        if self.block.layout().has_raw_text(column) || vector.coded().is_some() {
            self.slots.column(column, vector.values().all_text())
        } else {
            vector.column().skip(self.rows.start)
        }
    }

    fn load_codes(&mut self, column: usize, _: &[u64]) -> Result<bool> {
        Ok(self.block.vector(column).coded().is_some())
    }

    fn codes(&self, column: usize) -> Option<CodedColumn<'_>> {
        let coded = self.block.vector(column).coded()?;
        Some(CodedColumn {
            codes: &coded.codes[self.rows.clone()],
            present: coded.present.map(|bits| bits.skip(self.rows.start)),
            ..coded
        })
    }
}

impl Batch for BlockBatch<'_> {
    fn record(&self, row: usize) -> u64 {
        self.first_record + row as u64
    }

    fn origins(&self) -> Option<&[u64]> {
        if self.has_origins {
            Some(&self.block.origins()[self.rows.clone()])
        } else {
            None
        }
    }

    fn json_line(&self, row: usize) -> &[u8] {
        let column = self.block.layout().json_line();
        match column.map(|column| self.block.value(column, self.rows.start + row)) {
            Some(Cell::Bytes(line)) => line,
            _ => &[],
        }
    }

    fn raw_text(&self, column: usize) -> Option<RawText<'_>> {
        if !self.block.layout().has_raw_text(column) {
            return None;
        }
        Some(RawText {
            texts: Texts::Strict(self.block.column(column).skip(self.rows.start)),
            fill: None,
        })
    }
}
