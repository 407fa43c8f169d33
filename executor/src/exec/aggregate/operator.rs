//! Runs an aggregation: scans into partial tables, merges them, and writes the result.
//!
//! The tallies of single columns are merged first. Their values then become partial rows of the
//! groups themselves, **which must come after all other partial rows**, and in ascending order if a
//! quantile is wanted.

use std::sync::Arc;

use tamis_core::{
    Result,
    budget::Buffer,
    types::{PhysicalType, type_info},
    value::Cell,
};

use super::{
    accumulator::{Accumulator, Accumulators},
    extremes::order_key,
    merge::Merger,
    partial::{GROUPS_PER_CHECK, PartialSink, export_all},
    spec::{AggregateSpec, Kind, TableSpec},
    state::put,
    table::GroupTable,
};
use crate::{
    exec::run::Run,
    runtime::{context::Context, memory::Share},
    storage::{
        Layout, Store, StoreWriter,
        sort::{number_writer, sort},
    },
};

/// All that is known of the groups of one table, not yet merged.
#[derive(Default)]
struct Pieces<'a> {
    tables: Vec<GroupTable<'a>>,
    stores: Vec<Arc<Store>>,
}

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
        Self {
            spec,
            context,
            pieces: spec.tables().map(|_| Pieces::default()).collect(),
        }
    }

    /// Scans the kept rows of a run.
    pub fn scan(spec: &'a AggregateSpec, context: &'a Context, run: &mut Run<'_>) -> Result<Self> {
        let mut partials = Self::new(spec, context);
        let max_bytes = partials.table_bytes() / run.memory.threads;
        let sinks = run.drive(|| PartialSink::new(spec, max_bytes, context), |_| Ok(true))?;
        for sink in sinks {
            for (pieces, partial) in partials.pieces.iter_mut().zip(sink.tables) {
                let (table, spilled) = partial.finish()?;
                pieces.tables.push(table);
                pieces.stores.push(spilled);
            }
        }
        Ok(partials)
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
        for (layout, mut pieces) in self.layouts().iter().zip(self.pieces) {
            let mut writer = StoreWriter::new(layout, Share::ROW_NUMBERS, self.context);
            for table in pieces.tables {
                export_all(table, &mut writer, self.context)?;
            }
            pieces.stores.push(writer.finish()?);
            exported.push(pieces.stores);
        }
        Ok(exported)
    }

    /// Adds one store of exported rows for each table.
    pub fn import(&mut self, stores: Vec<Arc<Store>>) {
        for (pieces, store) in self.pieces.iter_mut().zip(stores) {
            pieces.stores.push(store);
        }
    }

    fn merge_pieces(&self, spec: &'a TableSpec, pieces: Pieces<'a>) -> Result<Merger<'a>> {
        let mut tables = pieces.tables.into_iter();
        let mut first = match tables.next() {
            Some(table) => table,
            None => GroupTable::new(spec, self.table_bytes(), &self.context.budget)?,
        };
        first.keys.max_bytes = self.table_bytes();
        let mut merger = Merger::new(first, self.context);
        for table in tables {
            merger.add_table(table)?;
        }
        for store in pieces.stores {
            merger.add_store(&store)?;
        }
        Ok(merger)
    }

    /// Calls `visit` with each of some tables, which together have every group once, and whole.
    fn merge(mut self, visit: &mut dyn FnMut(&GroupTable<'a>) -> Result<()>) -> Result<()> {
        let mut pieces = std::mem::take(&mut self.pieces).into_iter();
        let mut groups = self.merge_pieces(&self.spec.groups, pieces.next().unwrap_or_default())?;
        for (tally, pieces) in self.spec.tallies.iter().zip(pieces) {
            let values = self.tallied_values(tally, self.merge_pieces(tally, pieces)?)?;
            groups.add_store(&values)?;
        }
        groups.finish(visit)
    }

    /// A partial row of its group for each value of a tally.
    fn tallied_values(&self, tally: &TableSpec, merger: Merger<'a>) -> Result<Arc<Store>> {
        let context = self.context;
        let groups = &self.spec.groups;
        let value_part = groups.keys.len();
        let value_key = &tally.keys[value_part];
        let mut readers: Vec<_> = groups.measures.iter().enumerate().collect();
        readers.retain(|(_, measure)| {
            measure.needs_tally() && measure.column == Some(value_key.column)
        });
        let needs_order = readers
            .iter()
            .any(|(_, measure)| measure.kind != Kind::Distinct);
        let physical_type = type_info(value_key.field.data_type()).physical_type;

        let mut rows = StoreWriter::new(&groups.partial_layout(), Share::SORTED_ROWS, context);
        let mut low_halves = number_writer(context);
        let mut state = Buffer::new(&context.budget);
        merger.finish(&mut |table| {
            for entry in 0..table.count() {
                if entry % GROUPS_PER_CHECK == 0 {
                    context.check()?;
                }
                let value = table.value(entry, value_part);
                if value == Cell::Missing {
                    continue;
                }
                let block = rows.open()?;
                for part in 0..value_part {
                    block.set(part, 0, table.value(entry, part))?;
                }
                for (number, measure) in &readers {
                    state.clear();
                    if measure.kind == Kind::Distinct {
                        put(&mut state, 1u64)?;
                    } else {
                        table.accumulators.list[0].export(entry, &mut state)?;
                        put(&mut state, order_key(value))?;
                    }
                    block.set(groups.state_column(*number), 0, Cell::Bytes(&state))?;
                }
                // This is never a group's first row, so its origin is free to carry a number.
                let [high_half, low_half] = sort_key(order_key(value), physical_type);
                block.set_number(groups.position_column(), u64::MAX)?;
                block.set_number(groups.position_column() + 1, high_half)?;
                block.advance(1)?;
                if needs_order {
                    low_halves.push_number(low_half)?;
                }
            }
            Ok(())
        })?;
        if !needs_order {
            return rows.finish();
        }
        // The sort is stable, so sorting by each half in turn sorts by the whole.
        let [rows, _] = sort(rows.finish()?, low_halves.finish()?, context)?;
        let mut high_halves = number_writer(context);
        rows.each(context, |_, block| {
            high_halves.extend_numbers(block.origins().iter().copied())
        })?;
        let [rows, _] = sort(rows, high_halves.finish()?, context)?;
        Ok(rows)
    }

    /// The key and the figures of each group, in the order of their first rows.
    pub fn finish(self) -> Result<Arc<Store>> {
        let Self { spec, context, .. } = self;
        let layout = spec.layout();
        let key_count = spec.groups.keys.len();
        let mut rows = StoreWriter::new(&layout, Share::RESULT, context);
        let mut positions = StoreWriter::new(&Layout::new([]), Share::SORTED_ROWS, context);
        self.merge(&mut |table| {
            let firsts = table.first_rows.iter().map(|first| first.position);
            let mut order = Buffer::with_capacity(&context.budget, table.count())?;
            order.room(table.count())?.extend(firsts.zip(0usize..));
            order.sort_unstable();
            for step in order.chunks(GROUPS_PER_CHECK) {
                context.check()?;
                for &(_, group) in step {
                    rows.push_with(|block| {
                        for part in 0..key_count {
                            block.set(part, 0, table.shown(group, part))?;
                        }
                        block.set_number(layout.origin(), table.first_rows[group].origin)?;
                        table
                            .accumulators
                            .set_figures(spec, group, block, key_count)
                    })?;
                }
                positions.extend_numbers(step.iter().map(|&(position, _)| position))?;
            }
            Ok(())
        })?;
        let [rows, _] = sort(rows.finish()?, positions.finish()?, context)?;
        Ok(rows)
    }

    /// Calls `read` with each accumulator of an aggregation that has no key, and so one group.
    pub fn read_only_group(self, mut read: impl FnMut(usize, &Kind, &Accumulator)) -> Result<()> {
        self.merge(&mut |table| {
            let Accumulators { list, .. } = &table.accumulators;
            for (measure, accumulator) in table.spec.measures.iter().zip(list.iter()) {
                if let Some(column) = measure.column {
                    read(column, &measure.kind, accumulator);
                }
            }
            Ok(())
        })
    }
}

/// The high and the low half of an unsigned number that sorts as a key of this type does. The high
/// half differs only among decimals.
fn sort_key(key: i128, physical_type: PhysicalType) -> [u64; 2] {
    let lowest = match physical_type {
        PhysicalType::U64 => 0,
        PhysicalType::I128 => i128::MIN,
        _ => i64::MIN.into(),
    };
    let unsigned = key.wrapping_sub(lowest) as u128;
    [(unsigned >> u64::BITS) as u64, unsigned as u64]
}
