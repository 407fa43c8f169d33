//! Runs an aggregation: scans into partial tables, merges them, and writes the result.
//!
//! The tallies of single columns are merged first. Their values then become partial rows of the
//! groups themselves, **which must come after all other partial rows**, and in ascending order if a
//! quantile is wanted.

use std::sync::{Arc, Mutex, PoisonError};

use tamis_core::{
    Result,
    budget::{Budget, Buffer},
    sync::lock,
};

use super::{
    accumulator::Accumulator,
    merge::{Pieces, SharedPartitions, Visit},
    partial::PartialSink,
    spec::{AggregateSpec, Kind, TableSpec},
    table::GroupTable,
    tallied::TallyReader,
};
use crate::{
    runtime::{context::Context, memory::Share},
    storage::{
        Block, Layout, Store, StoreWriter,
        sort::{RunWriters, Runs, Ties},
    },
};

/// The partial results of an aggregation.
pub struct Partials<'a> {
    spec: &'a AggregateSpec,
    context: &'a Context,
    /// In the order of the spec's tables.
    pieces: Vec<Pieces<'a>>,
}

impl<'a> Partials<'a> {
    /// The partial results of no rows.
    pub fn new(spec: &'a AggregateSpec, context: &'a Context) -> Self {
        let share = Share::PARTITIONS.among(1 + spec.tallies.len());
        let no_pieces = |table| Pieces {
            partitions: SharedPartitions::new(table, share, context),
            tables: Vec::new(),
            stores: Vec::new(),
        };
        Self {
            spec,
            context,
            pieces: spec.tables().map(no_pieces).collect(),
        }
    }

    /// The sink of one among so many, which share the memory for tables.
    pub fn sink(&self, sinks: usize) -> Result<PartialSink<'a, '_>> {
        PartialSink::new(
            self.spec,
            &self.pieces,
            self.table_bytes() / sinks,
            self.context,
        )
    }

    /// Adds the tables that its sinks have [finished](PartialSink::finish).
    pub fn with_tables(mut self, tables_of_sinks: Vec<Vec<GroupTable<'a>>>) -> Self {
        for tables in tables_of_sinks {
            for (pieces, table) in self.pieces.iter_mut().zip(tables) {
                pieces.tables.push(table);
            }
        }
        self
    }

    /// What each table of the spec may take, for all workers together.
    fn table_bytes(&self) -> usize {
        Share::KEY_TABLES.of(&self.context.budget) / (1 + self.spec.tallies.len())
    }

    /// The layout of each store that [`export`](Self::export) gives.
    pub fn layouts(&self) -> Vec<Arc<Layout>> {
        self.spec.tables().map(TableSpec::partial_layout).collect()
    }

    /// The partial rows of each table, as some stores. The last two columns of a row are the
    /// position and the origin of its first row.
    pub fn export(self) -> Result<Vec<Vec<Arc<Store>>>> {
        let mut exported = Vec::new();
        for (layout, pieces) in self.layouts().iter().zip(self.pieces) {
            let rest = StoreWriter::new(layout, Share::ROW_NUMBERS, self.context);
            exported.push(pieces.export(rest)?);
        }
        Ok(exported)
    }

    /// Adds one store of exported rows for each table.
    pub fn import(&mut self, stores: Vec<Arc<Store>>) {
        for (pieces, store) in self.pieces.iter_mut().zip(stores) {
            pieces.stores.push(store);
        }
    }

    /// Calls `visit` with each of some tables, which together have every group once, and whole.
    fn merge(self, visit: &Visit<'_>) -> Result<()> {
        let max_bytes = self.table_bytes();
        let Self { spec, context, .. } = self;
        let mut pieces = self.pieces;
        let mut values = Vec::new();
        for (tally, pieces) in spec.tallies.iter().zip(pieces.split_off(1)) {
            values.push(TallyReader::new(&spec.groups, tally, context).read(pieces, max_bytes)?);
        }
        pieces.swap_remove(0).merge(values, max_bytes, visit)
    }

    /// The key and the figures of each group, in runs that are sorted by their first rows.
    pub fn finish(self) -> Result<Runs> {
        let Self { spec, context, .. } = self;
        let layout = spec.layout();
        let writers = RunWriters::new(&layout, Ties::ByPosition, Share::PARTITIONS, context);
        self.merge(&|table, groups| {
            let sorted = by_first_row(table, groups, &context.budget)?;
            writers.write_run(|writer| {
                table.each_step(sorted.as_deref().unwrap_or(groups), context, |step| {
                    writer.push(result_blocks(spec, table, step, &layout, context)?)
                })
            })
        })?;
        writers.finish()
    }

    /// The figures of an aggregation that has no key, as a block of one row.
    pub fn only_row(self) -> Result<Block> {
        let Self { spec, context, .. } = self;
        let layout = spec.layout();
        let row = Mutex::new(Block::unlimited(&layout, &context.budget)?);
        self.merge(&|table, _| {
            [*lock(&row), _] = result_blocks(spec, table, &[0], &layout, context)?;
            Ok(())
        })?;
        Ok(row.into_inner().unwrap_or_else(PoisonError::into_inner))
    }

    /// Calls `read` with each accumulator of an aggregation that has no key, and so one group.
    pub fn read_only_group(
        self,
        read: impl FnMut(usize, &Kind, &Accumulator) + Send,
    ) -> Result<()> {
        let read = Mutex::new(read);
        self.merge(&|table, _| {
            let accumulators = table.accumulators.list.iter();
            for (measure, accumulator) in table.spec.measures.iter().zip(accumulators) {
                if let Some(column) = measure.column {
                    lock(&read)(column, &measure.kind, accumulator);
                }
            }
            Ok(())
        })
    }
}

/// Some groups in the order of their first rows, unless they are in that order.
fn by_first_row(
    table: &GroupTable<'_>,
    groups: &[u32],
    budget: &Budget,
) -> Result<Option<Buffer<u32>>> {
    let position_of = |&group: &u32| table.first_rows[group as usize].position;
    if groups.is_sorted_by_key(position_of) {
        return Ok(None);
    }
    let mut sorted = Buffer::new(budget);
    sorted.extend(groups)?;
    // This sort merges the stretches that are in order already, and needs a second list for that.
    let _scratch = budget.charge(size_of_val(groups))?;
    sorted.sort_by_key(position_of);
    Ok(Some(sorted))
}

/// The rows of some groups, and a block of the positions of their first rows.
fn result_blocks(
    spec: &AggregateSpec,
    table: &GroupTable<'_>,
    groups: &[u32],
    layout: &Arc<Layout>,
    context: &Context,
) -> Result<[Block; 2]> {
    let budget = &context.budget;
    let key_count = spec.groups.keys.len();
    let mut rows = Block::unlimited(layout, budget)?;
    for part in 0..key_count {
        table.set_shown_values(part, groups, &mut rows)?;
    }
    table
        .accumulators
        .set_figures(spec, groups, &mut rows, key_count)?;
    let firsts = groups.iter().map(|&group| table.first_rows[group as usize]);
    rows.set_numbers(layout.origin(), firsts.clone().map(|first| first.origin))?;
    rows.advance(groups.len())?;
    let mut positions = Block::unlimited(&Ties::ByPosition.key_layout(), budget)?;
    positions.set_numbers(0, firsts.map(|first| first.position))?;
    positions.advance(groups.len())?;
    Ok([rows, positions])
}
