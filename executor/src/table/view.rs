//! A table: some rows of a store, under a schema that names its first columns.

use std::{
    ops::Range,
    sync::{Arc, Mutex},
};

use tamis_vm::{
    Result, arena::Arena, bits, budget::Budget, column::Column, decoded::Slots, machine::Supply, schema::Schema,
    types::traits,
};

use super::{Block, Store};
use crate::{
    batch::{Batch, Spelling, Texts},
    context::Context,
    crew::{Crew, Flow, Shift, lock},
    ledger::Place,
    plan::Plan,
    receipt::Receipt,
    source::{Provider, Shape},
};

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
        Self { store: store.clone(), budget: budget.clone(), held: None }
    }

    /// The block that holds a row of the store, and the row's place in it.
    #[inline]
    pub fn seek(&mut self, row: u64) -> Result<(&Arc<Block>, usize)> {
        let held = match self.held.take_if(|(_, first, block)| row.wrapping_sub(*first) >= block.rows() as u64) {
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

impl Table {
    pub fn new(store: Arc<Store>, schema: Schema, missing: Arc<[u8]>, receipt: Arc<Receipt>) -> Self {
        let cursor = Arc::new(Mutex::new(Cursor::new(&store, &Budget::unlimited())));
        Self { rows: 0..store.rows, store, schema, missing, receipt, cursor }
    }

    /// All the rows of another store, under this schema and this receipt.
    pub fn over(&self, store: Arc<Store>) -> Self {
        Self::new(store, self.schema.clone(), self.missing.clone(), self.receipt.clone())
    }

    /// Some of its rows.
    pub fn slice(&self, rows: Range<u64>) -> Self {
        Self { rows: self.rows.start + rows.start..self.rows.start + rows.end, ..self.clone() }
    }

    pub fn with_schema(&self, schema: Schema) -> Self {
        Self { schema, ..self.clone() }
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
        lock(&self.cursor).seek(self.rows.start + row).map(|(block, row)| visit(block, row))
    }

    pub fn plan(&self) -> Plan {
        self.receipt.plan_for(self.clone())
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

impl Provider for Table {
    fn shape(&self) -> Shape {
        let spelled = (0..self.schema.fields().len()).map(|column| self.store.layout.is_spelled(column)).collect();
        Shape { spelled, missing: self.missing.clone(), ..Shape::of(self.schema.clone()) }
    }

    fn run(&self, crew: &mut Crew<'_>) -> Result<()> {
        let (blocks, pace) = (self.blocks()?, crew.pace);
        crew.work(
            (blocks.end - blocks.start).div_ceil(4),
            Place::default(),
            8 * pace.chunk_bytes * pace.threads,
            &|shift| {
                let mut arena = Arena::new(&shift.context.budget);
                loop {
                    let number = blocks.start + shift.next_task()?;
                    if number >= blocks.end {
                        return Ok(());
                    }
                    let (first, block) = self.store.block(number, &shift.context.budget)?;
                    let rows = self.rows.start.saturating_sub(first) as usize
                        ..(self.rows.end - first).min(block.rows() as u64) as usize;
                    shift.counts().bytes_read += block.bytes() as u64;
                    BlockBatch::send(&block, rows, true, &mut arena, shift)?;
                }
            },
        )
    }

    fn describe(&self) -> String {
        format!("a table of {} rows", self.row_count())
    }

    fn receipt(&self) -> Option<Arc<Receipt>> {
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
        shift: &mut Shift<'_, '_>,
    ) -> Flow {
        for first in rows.clone().step_by(shift.pace.batch_rows) {
            let own = first..rows.end.min(first + shift.pace.batch_rows);
            arena.reset(shift.pace.thread_bytes / 4);
            let slots = Slots::new(arena, block.layout().origin(), own.len())?;
            shift.counts().records += own.len() as u64;
            shift.batch(
                &mut BlockBatch { block, rows: own, first_record: (first - rows.start) as u64, has_origins, slots },
                None,
            )?;
        }
        Ok(())
    }
}

impl Supply for BlockBatch<'_> {
    fn rows(&self) -> usize {
        self.rows.len()
    }

    fn load(&mut self, column: usize, wanted: &[u64]) -> Result<()> {
        if let (data_type, true) = self.block.layout().kind(column)
            && let Some(mut out) = self.slots.slot(column, traits(data_type).lane)?.vacancy(wanted)
        {
            bits::rows(out.rows).for_each(|row| out.set(row, self.block.value(column, self.rows.start + row)));
        }
        Ok(())
    }

    fn column(&self, column: usize) -> Column<'_> {
        if self.block.layout().is_spelled(column) {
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
        self.has_origins.then(|| &self.block.origins()[self.rows.clone()])
    }

    fn spelling(&self, column: usize) -> Option<Spelling<'_>> {
        self.block
            .layout()
            .is_spelled(column)
            .then(|| Spelling { texts: Texts::Strict(self.block.column(column).skip(self.rows.start)), fill: None })
    }
}
