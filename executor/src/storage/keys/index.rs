//! Says which earlier row had a key, among any number of keys.
//!
//! Rows that the table has no room for go to its overflow, each with its key and its number, and are
//! answered at the end.

use std::sync::{Arc, Mutex};

use tamis_core::{
    Result,
    budget::Buffer,
    column::{Column, Values},
    dictionary::AnyColumn,
    sync::lock,
    types::FloatOrder,
};

use super::{
    json::CanonicalKey,
    partitions::{KeyedLayout, Overflow},
    table::{KeyTable, NO_GROUP},
};
use crate::{
    runtime::{context::Context, memory::Share, parallel},
    storage::layout::Layout,
};

/// What the index knows about the key of a row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Seen {
    /// No earlier row had it.
    New,
    /// The row with this number was the first to have it.
    Before(u64),
    /// The answer comes from [`KeyIndex::finish`].
    Deferred,
}

/// Maps each key to the first row that had it.
pub struct KeyIndex<'a> {
    context: &'a Context,
    /// The columns of a key. The origin is the number of its row.
    rows: KeyedLayout,
    table: KeyTable,
    /// The number of the first row of each group.
    firsts: Buffer<u64>,
    overflow: Overflow<'a>,
    /// The number of each deferred row of the current batch, at its row.
    numbers: Buffer<u64>,
}

impl<'a> KeyIndex<'a> {
    /// An empty index of keys with the columns of `layout`.
    pub fn new(layout: Arc<Layout>, order: FloatOrder, context: &'a Context) -> Result<Self> {
        let width = layout.origin();
        let max_bytes = Share::KEY_TABLES.of(&context.budget);
        Self::within(
            KeyedLayout {
                layout,
                width,
                order,
            },
            max_bytes,
            context,
        )
    }

    fn within(rows: KeyedLayout, max_bytes: usize, context: &'a Context) -> Result<Self> {
        let budget = &context.budget;
        Ok(Self {
            context,
            table: KeyTable::new(rows.width, rows.order, max_bytes, budget)?,
            overflow: Overflow::new(rows.clone(), context),
            rows,
            firsts: Buffer::new(budget),
            numbers: Buffer::new(budget),
        })
    }

    /// Looks up the keys of some ascending `rows`, and inserts those that are new. `on_row` is given
    /// each row and what was found, and returns the number of that row.
    #[inline(always)]
    pub fn insert_rows(
        &mut self,
        columns: &[Column<'_>],
        rows: &[u32],
        mut on_row: impl FnMut(usize, Seen) -> Result<u64>,
    ) -> Result<()> {
        let types = (0..columns.len()).map(|part| self.rows.layout.kind(part).0);
        let listed = rows.iter().map(|&row| row as usize);
        let canonical = CanonicalKey::of_flat(columns, types, listed, &self.context.budget)?;
        let columns = canonical.in_place_of(columns);
        let keys: Vec<_> = columns.iter().copied().map(AnyColumn::Flat).collect();
        for step in rows.chunks(self.table.step_rows(1)) {
            let is_full = self.table.is_full(size_of_val(&*self.firsts));
            let may_insert = self.overflow.allows_new_keys(self.table.count(), is_full);
            self.table.look_up(&keys, step, may_insert)?;
            for (&row, &group) in step.iter().zip(self.table.groups.iter()) {
                let row = row as usize;
                if group == NO_GROUP {
                    self.numbers.grow_to(row + 1, 0)?;
                    self.numbers[row] = on_row(row, Seen::Deferred)?;
                } else if let Some(&first) = self.firsts.get(group as usize) {
                    on_row(row, Seen::Before(first))?;
                } else {
                    self.firsts.push(on_row(row, Seen::New)?)?;
                }
            }
            self.overflow.defer(step, &self.table)?;
        }
        let numbers = Column {
            values: Values::U64(&self.numbers),
            present: None,
        };
        self.overflow
            .write(&|position| columns.get(position).copied().unwrap_or(numbers))
    }

    /// Resolves the deferred rows.
    ///
    /// `on_repeat` is given the number of each deferred row whose key an earlier row had, and the
    /// number of the first such row. The rows come in no particular order.
    pub fn finish(self, on_repeat: &mut (dyn FnMut(u64, u64) -> Result<()> + Send)) -> Result<()> {
        let threads = self.context.memory_plan(Share::HOLDING_SCAN).threads;
        let on_repeat = Mutex::new(on_repeat);
        self.finish_on(threads, &|row, first| lock(&on_repeat)(row, first))
    }

    fn finish_on(
        self,
        threads: usize,
        on_repeat: &(dyn Fn(u64, u64) -> Result<()> + Sync),
    ) -> Result<()> {
        let Self { context, rows, .. } = self;
        let max_bytes = self.table.max_bytes / threads;
        // The index of each file needs the memory that this one holds.
        drop((self.table, self.firsts));
        parallel::for_each(self.overflow.finish()?, threads, &|file| {
            let mut index = Self::within(rows.clone(), max_bytes, context)?;
            index.table.expect(file.rows as usize);
            let mut all_rows = Buffer::new(&context.budget);
            file.each(context, |_, block| {
                let columns: Vec<_> = (0..rows.width).map(|part| block.column(part)).collect();
                let numbers = block.origins();
                index.insert_rows(&columns, block.all_rows(&mut all_rows)?, |row, seen| {
                    if let Seen::Before(first) = seen {
                        on_repeat(numbers[row], first)?;
                    }
                    Ok(numbers[row])
                })
            })?;
            drop(file);
            index.finish_on(1, on_repeat)
        })
    }
}
