//! Deals rows to several stores by the hash of their key, so that each store can be read into a table of
//! its own. All the rows of a key are then in one store, in the order in which they were given.

use std::sync::{Arc, Mutex, PoisonError};

use foldhash::quality::RandomState;
use tamis_core::{Result, budget::Buffer, column::Column, sync::lock, types::FloatOrder};

use super::{
    code::hash_cell,
    table::{KeyTable, NO_GROUP},
};
use crate::{
    runtime::{
        context::Context,
        memory::{Share, spill_partitions},
    },
    storage::{layout::Layout, store::Store, writer::StoreWriter},
};

/// Rows whose first columns are a key.
#[derive(Clone)]
pub struct KeyedLayout {
    /// All the columns.
    pub layout: Arc<Layout>,
    /// How many of them make the key.
    pub width: usize,
    /// Says whether the two zeros are one key.
    pub order: FloatOrder,
}

/// The stores. Several threads may add to them at once.
pub struct Partitions<'a> {
    context: &'a Context,
    rows: KeyedLayout,
    hasher: RandomState,
    writers: Vec<Mutex<StoreWriter<'a>>>,
}

impl<'a> Partitions<'a> {
    /// Up to `max_count` empty stores, which together keep `share` of the budget in memory.
    pub fn new(rows: KeyedLayout, max_count: usize, share: Share, context: &'a Context) -> Self {
        let count = spill_partitions(&context.budget).min(max_count);
        let open = |_| Mutex::new(StoreWriter::one_of(count, &rows.layout, share, context));
        Self {
            context,
            hasher: RandomState::default(),
            writers: (0..count).map(open).collect(),
            rows,
        }
    }

    /// Copies some rows of each column of the layout.
    pub fn add<'c>(&self, column_at: &dyn Fn(usize) -> Column<'c>, rows: &[u32]) -> Result<()> {
        let budget = &self.context.budget;
        let mut hashes = Buffer::filled(budget, rows.len(), 0u64)?;
        for column in (0..self.rows.width).map(column_at) {
            for (hash, &row) in hashes.iter_mut().zip(rows) {
                *hash = hash_cell(
                    *hash,
                    column.cell(row as usize),
                    self.rows.order,
                    &self.hasher,
                );
            }
        }
        // Scales the high half of a hash to the number of stores without a division: with 6 stores,
        // 0x8000_0000 is half of the range and gives store 3.
        let count = self.writers.len();
        let store_of = |hash: u64| (((hash >> u32::BITS) * count as u64) >> u32::BITS) as usize;
        // A counting sort puts the rows of each store side by side.
        let mut ends = vec![0; count + 1];
        for &hash in hashes.iter() {
            ends[store_of(hash) + 1] += 1;
        }
        for store in 0..count {
            ends[store + 1] += ends[store];
        }
        let mut dealt = Buffer::filled(budget, rows.len(), 0)?;
        for (&hash, &row) in hashes.iter().zip(rows) {
            let end = &mut ends[store_of(hash)];
            dealt[*end] = row;
            *end += 1;
        }
        let mut start = 0;
        for (writer, &end) in self.writers.iter().zip(&ends) {
            if end > start {
                lock(writer).copy_columns(column_at, &dealt[start..end])?;
            }
            start = end;
        }
        Ok(())
    }

    /// The stores that have rows.
    pub fn finish(self) -> Result<Vec<Arc<Store>>> {
        let mut stores = Vec::new();
        for writer in self.writers {
            let writer = writer.into_inner().unwrap_or_else(PoisonError::into_inner);
            stores.push(writer.finish()?);
        }
        stores.retain(|store| store.rows > 0);
        Ok(stores)
    }
}

/// The spilled partitions of the rows whose keys a full table does not have.
///
/// **Once one row has been deferred, the table may take no new key.** So all the rows of a key meet in
/// one table.
pub struct Overflow<'a> {
    context: &'a Context,
    rows: KeyedLayout,
    partitions: Option<Partitions<'a>>,
    /// All the rows that the table is offered, if that is known. Few need only few files.
    pub expected_rows: Option<u64>,
    /// The rows that are to be copied next.
    deferred: Buffer<u32>,
}

impl<'a> Overflow<'a> {
    /// An overflow that has no files yet.
    pub fn new(rows: KeyedLayout, context: &'a Context) -> Self {
        Self {
            context,
            rows,
            partitions: None,
            expected_rows: None,
            deferred: Buffer::new(&context.budget),
        }
    }

    /// Whether a table with so many keys may take new ones, which it may until it has once been full.
    pub fn allows_new_keys(&mut self, keys: usize, is_full: bool) -> bool {
        if is_full && self.partitions.is_none() {
            // Each file is then likely to fill no more than half of a table.
            let files = |rows: u64| (2 * rows / keys.max(1) as u64).max(2) as usize;
            self.partitions = Some(Partitions::new(
                self.rows.clone(),
                self.expected_rows.map_or(usize::MAX, files),
                Share::NOTHING,
                self.context,
            ));
        }
        self.partitions.is_none()
    }

    /// Notes those of `rows` that the last look-up in `table` has left without a group.
    pub fn defer(&mut self, rows: &[u32], table: &KeyTable) -> Result<()> {
        if self.partitions.is_some() {
            let pairs = rows.iter().zip(table.groups.iter());
            let without_group = pairs.filter(|&(_, &group)| group == NO_GROUP);
            self.deferred
                .room(rows.len())?
                .extend(without_group.map(|(&row, _)| row));
        }
        Ok(())
    }

    /// Copies the noted rows of each column of the layout.
    pub fn write<'c>(&mut self, column_at: &dyn Fn(usize) -> Column<'c>) -> Result<()> {
        if let Some(partitions) = &self.partitions {
            partitions.add(column_at, &self.deferred)?;
        }
        self.deferred.clear();
        Ok(())
    }

    /// The stores that have rows.
    pub fn finish(self) -> Result<Vec<Arc<Store>>> {
        self.partitions.map_or(Ok(Vec::new()), Partitions::finish)
    }
}
