//! A table: some rows of a store, under a schema that names its first columns.

use super::{
    binding::Binding,
    source::{Source, rows_origin},
};
use crate::storage::Cursor;
use std::{
    ops::Range,
    sync::{Arc, Mutex},
};

use tamis_core::{
    Result, arena::Arena, bits, budget::Budget, column::Column, decoded::Slots, schema::Schema,
    types::traits,
};
use tamis_vm::machine::ColumnProvider;

use super::{
    batch::Batch,
    position::FilePosition,
    worker::{Worker, WorkerPool},
};
use crate::{
    plan::Plan,
    runtime::{context::Context, pool::Flow, receipt::Receipt},
    storage::{Block, RawText, Store, Texts},
};
use tamis_core::sync::lock;

use super::columns::SourceColumns;

#[derive(Clone, Debug)]
pub struct Table {
    pub store: Arc<Store>,
    pub rows: Range<u64>,
    pub schema: Schema,
    pub missing: Arc<[u8]>,
    /// Of the run that made it, whose resources a scan of it has too.
    pub receipt: Arc<Receipt>,
    /// For reading single cells.
    cursor: Arc<Mutex<Cursor>>,
}

impl Table {
    pub fn new(
        store: Arc<Store>,
        schema: Schema,
        missing: Arc<[u8]>,
        receipt: Arc<Receipt>,
    ) -> Self {
        let cursor = Arc::new(Mutex::new(Cursor::new(&store, &Budget::unlimited())));
        Self {
            rows: 0..store.rows,
            store,
            schema,
            missing,
            receipt,
            cursor,
        }
    }

    /// All the rows of another store, under this schema and this receipt.
    pub fn over(&self, store: Arc<Store>) -> Self {
        Self::new(
            store,
            self.schema.clone(),
            self.missing.clone(),
            self.receipt.clone(),
        )
    }

    /// Some of its rows.
    pub fn slice(&self, rows: Range<u64>) -> Self {
        Self {
            rows: self.rows.start + rows.start..self.rows.start + rows.end,
            ..self.clone()
        }
    }

    pub fn with_schema(&self, schema: Schema) -> Self {
        Self {
            schema,
            ..self.clone()
        }
    }

    /// Makes its receipt cover the work that followed its run.
    pub fn close_receipt(&mut self, context: &Context) {
        self.receipt = Arc::new(Receipt::clone(&self.receipt).closed(context));
    }

    pub fn row_count(&self) -> u64 {
        self.rows.end - self.rows.start
    }

    /// Visits the block that holds one of its rows.
    pub fn with_row<T>(&self, row: u64, visit: impl FnOnce(&Block, usize) -> T) -> Result<T> {
        lock(&self.cursor)
            .seek(self.rows.start + row)
            .map(|(block, row)| visit(block, row))
    }

    pub fn plan(&self) -> Plan {
        self.receipt.plan_for(rows_origin(
            format!("a table of {} rows", self.row_count()),
            self.clone(),
        ))
    }

    /// The numbers of the blocks that hold its rows.
    fn blocks(&self) -> Result<Range<u64>> {
        if self.rows.is_empty() {
            Ok(0..0)
        } else {
            Ok(self.store.locate(self.rows.start)?..self.store.locate(self.rows.end - 1)? + 1)
        }
    }
}

impl Source for Table {
    fn columns(&self) -> SourceColumns {
        let spelled = (0..self.schema.fields().len())
            .map(|column| self.store.layout.has_raw_text(column))
            .collect();
        SourceColumns {
            has_raw_text: spelled,
            missing: self.missing.clone(),
            ..SourceColumns::of(self.schema.clone())
        }
    }

    fn run(&mut self, _: &Binding, pool: &mut WorkerPool<'_>) -> Result<()> {
        let (blocks, memory) = (self.blocks()?, pool.memory);
        pool.work(
            (blocks.end - blocks.start).div_ceil(4),
            FilePosition::default(),
            memory.backlog_bytes(memory.block_bytes()),
            &|worker| {
                let mut arena = Arena::new(&worker.context.budget);
                loop {
                    let number = blocks.start + worker.next_task()?;
                    if number >= blocks.end {
                        return Ok(());
                    }
                    let (first, block) = self.store.block(number, &worker.context.budget)?;
                    let rows = self.rows.start.saturating_sub(first) as usize
                        ..(self.rows.end - first).min(block.rows() as u64) as usize;
                    worker.counts().bytes_read += block.bytes() as u64;
                    BlockBatch::send(&block, rows, true, &mut arena, worker)?;
                }
            },
        )
    }

    fn parent_receipt(&self) -> Option<Arc<Receipt>> {
        Some(self.receipt.clone())
    }
}

/// Some rows of a block. Only a column that is held as text needs decoding.
pub struct BlockBatch<'a> {
    block: &'a Block,
    rows: Range<usize>,
    first_record: u64,
    has_origins: bool,
    slots: Slots<'a>,
}

impl BlockBatch<'_> {
    pub fn send(
        block: &Block,
        rows: Range<usize>,
        has_origins: bool,
        arena: &mut Arena,
        worker: &mut Worker<'_, '_, '_>,
    ) -> Flow {
        for first in rows.clone().step_by(worker.memory.batch_rows) {
            let own = first..rows.end.min(first + worker.memory.batch_rows);
            arena.reset(worker.memory.arena_bytes());
            let slots = Slots::new(arena, block.layout().origin(), own.len())?;
            worker.counts().records += own.len() as u64;
            worker.add_batch(
                &mut BlockBatch {
                    block,
                    rows: own,
                    first_record: (first - rows.start) as u64,
                    has_origins,
                    slots,
                },
                None,
            )?;
        }
        Ok(())
    }
}

impl ColumnProvider for BlockBatch<'_> {
    fn rows(&self) -> usize {
        self.rows.len()
    }

    fn load(&mut self, column: usize, wanted: &[u64]) -> Result<()> {
        if let (data_type, true) = self.block.layout().kind(column)
            && let Some(mut out) = self
                .slots
                .slot(column, traits(data_type).physical_type)?
                .decode_target(wanted)
        {
            bits::rows(out.rows)
                .for_each(|row| out.set(row, self.block.value(column, self.rows.start + row)));
        }
        Ok(())
    }

    fn column(&self, column: usize) -> Column<'_> {
        if self.block.layout().has_raw_text(column) {
            self.slots.column(column, &[])
        } else {
            self.block.column(column).skip(self.rows.start)
        }
    }
}

impl Batch for BlockBatch<'_> {
    fn record(&self, row: usize) -> u64 {
        self.first_record + row as u64
    }

    fn origins(&self) -> Option<&[u64]> {
        self.has_origins
            .then(|| &self.block.origins()[self.rows.clone()])
    }

    fn raw_text(&self, column: usize) -> Option<RawText<'_>> {
        self.block.layout().has_raw_text(column).then(|| RawText {
            texts: Texts::Strict(self.block.column(column).skip(self.rows.start)),
            fill: None,
        })
    }
}
