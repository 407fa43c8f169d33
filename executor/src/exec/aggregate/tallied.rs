//! Turns the tally of a column's values within each group into partial rows of the groups themselves,
//! for a distinct count or a quantile.

use std::sync::{Arc, Mutex, PoisonError};

use tamis_core::{
    Result,
    budget::Buffer,
    dictionary::AnyColumn,
    sync::lock,
    types::{PhysicalType, type_info},
    value::Cell,
};

use super::{
    extremes::order_key,
    merge::Pieces,
    spec::{Kind, Measure, TableSpec},
    state::put,
    table::GroupTable,
};
use crate::{
    runtime::{context::Context, memory::Share},
    storage::{
        Block, Store, StoreWriter,
        keys::KeyTable,
        sort::{RunWriters, Ties},
    },
};

/// Reads the tally of one column.
pub struct TallyReader<'a> {
    context: &'a Context,
    groups: &'a TableSpec,
    /// The measures of the groups that take its values, each after its position.
    measures: Vec<(usize, &'a Measure)>,
    /// Whether any of them needs the values themselves, in ascending order.
    needs_values: bool,
    physical_type: PhysicalType,
}

impl<'a> TallyReader<'a> {
    /// A reader of `tally`, whose key is that of `groups` and then the value.
    pub fn new(groups: &'a TableSpec, tally: &TableSpec, context: &'a Context) -> Self {
        let value = &tally.keys[groups.keys.len()];
        let mut measures: Vec<_> = groups.measures.iter().enumerate().collect();
        measures
            .retain(|(_, measure)| measure.needs_tally() && measure.column == Some(value.column));
        Self {
            context,
            groups,
            needs_values: measures.iter().any(|(_, own)| own.kind != Kind::Distinct),
            measures,
            physical_type: type_info(value.field.data_type()).physical_type,
        }
    }

    /// Merges the tally in about `max_bytes`, and gives the partial rows.
    pub fn read(&self, tally: Pieces<'_>, max_bytes: usize) -> Result<Arc<Store>> {
        if self.needs_values {
            self.read_values(tally, max_bytes)
        } else {
            self.read_counts(tally, max_bytes)
        }
    }

    /// Rows that say how many values each group has.
    fn read_counts(&self, tally: Pieces<'_>, max_bytes: usize) -> Result<Arc<Store>> {
        let context = self.context;
        let rows = StoreWriter::new(&self.groups.partial_layout(), Share::SORTED_ROWS, context);
        let rows = Mutex::new(rows);
        tally.merge(Vec::new(), max_bytes, &|table, entries| {
            table.each_step(entries, context, |entries| {
                let mut present = Buffer::with_capacity(&context.budget, entries.len())?;
                let has_value = |entry: &&u32| self.value(table, **entry) != Cell::Missing;
                present.room(0)?.extend(entries.iter().filter(has_value));
                let counts = self.count_by_group(table, &mut present)?;
                let block = self.partial_rows(table, &present, &counts)?;
                lock(&rows).push(block)
            })
        })?;
        let rows = rows.into_inner().unwrap_or_else(PoisonError::into_inner);
        rows.finish()
    }

    /// A row for each value of each group, in the order of the values.
    fn read_values(&self, tally: Pieces<'_>, max_bytes: usize) -> Result<Arc<Store>> {
        let context = self.context;
        let layout = self.groups.partial_layout();
        let writers = RunWriters::new(&layout, self.ties(), Share::SORTED_ROWS, context);
        let run_rows = Share::SORT_NUMBERS.of(&context.budget) / size_of::<(i128, u32)>();
        tally.merge(Vec::new(), max_bytes, &|table, entries| {
            for entries in entries.chunks(run_rows.max(1)) {
                let sorted = self.by_value(table, entries)?;
                writers.write_run(|writer| {
                    table.each_step(&sorted, context, |step| {
                        let rows = self.partial_rows(table, step, &[])?;
                        writer.push([rows, self.sort_keys(table, step)?])
                    })
                })?;
            }
            Ok(())
        })?;
        let [rows, _] = writers.finish()?.into_stores(context)?;
        Ok(rows)
    }

    /// Those of some entries that have a value, in the order of their values.
    fn by_value(&self, table: &GroupTable<'_>, entries: &[u32]) -> Result<Buffer<u32>> {
        let mut keyed = Buffer::with_capacity(&self.context.budget, entries.len())?;
        for &entry in entries {
            let value = self.value(table, entry);
            if value != Cell::Missing {
                keyed.push((order_key(value), entry))?;
            }
        }
        keyed.sort_unstable_by_key(|&(key, _)| key);
        let sorted = keyed.iter().map(|&(_, entry)| Ok(entry));
        Buffer::collect(&self.context.budget, sorted)
    }

    fn value<'t>(&self, table: &'t GroupTable<'_>, entry: u32) -> Cell<'t> {
        table
            .keys
            .value(entry as usize, self.groups.keys.len(), self.physical_type)
    }

    /// A partial row for each of some entries. Each stands for one value, or for as many as `counts` has.
    fn partial_rows(
        &self,
        table: &GroupTable<'_>,
        entries: &[u32],
        counts: &[u64],
    ) -> Result<Block> {
        let budget = &self.context.budget;
        let mut block = self.keys_of(table, entries)?;
        let mut state = Buffer::new(budget);
        for &(position, measure) in &self.measures {
            for (offset, &entry) in entries.iter().enumerate() {
                state.clear();
                if measure.kind == Kind::Distinct {
                    put(&mut state, counts.get(offset).copied().unwrap_or(1))?;
                } else {
                    table.accumulators.list[0].export(entry as usize, 0, &mut state)?;
                    put(&mut state, order_key(self.value(table, entry)))?;
                }
                block.set(
                    self.groups.state_column(position),
                    offset,
                    Cell::Bytes(&state),
                )?;
            }
        }
        // This is never a group's first row.
        let position = self.groups.position_column();
        block.set_numbers(position, entries.iter().map(|_| u64::MAX))?;
        block.set_numbers(position + 1, entries.iter().map(|_| 0))?;
        block.advance(entries.len())?;
        Ok(block)
    }

    /// An unfinished block of partial rows, with the key of the group of each entry.
    fn keys_of(&self, table: &GroupTable<'_>, entries: &[u32]) -> Result<Block> {
        let mut block = Block::unlimited(&self.groups.partial_layout(), &self.context.budget)?;
        for part in 0..self.groups.keys.len() {
            table.set_values(part, entries, &mut block)?;
        }
        Ok(block)
    }

    /// Keeps one entry of each group, and says how many each stands for.
    fn count_by_group(
        &self,
        table: &GroupTable<'_>,
        entries: &mut Buffer<u32>,
    ) -> Result<Buffer<u64>> {
        let budget = &self.context.budget;
        let width = self.groups.keys.len();
        let block = self.keys_of(table, entries)?;
        let columns: Vec<_> = (0..width)
            .map(|part| AnyColumn::Flat(block.column(part)))
            .collect();
        let rows = Buffer::collect(budget, (0..entries.len() as u32).map(Ok))?;
        let mut groups = KeyTable::new(width, self.groups.order, 0, budget)?;
        groups.look_up(&columns, &rows, true)?;
        let mut counts = Buffer::filled(budget, groups.count(), 0)?;
        for &group in groups.groups.iter() {
            counts[group as usize] += 1;
        }
        for (group, &row) in groups.new_rows.iter().enumerate() {
            entries[group] = entries[row as usize];
        }
        entries.truncate(groups.count());
        Ok(counts)
    }

    /// Only a decimal does not fit the prefix of a sort key.
    fn ties(&self) -> Ties {
        match self.physical_type {
            PhysicalType::I128 => Ties::ByTailFrom(0),
            _ => Ties::ByPosition,
        }
    }

    /// The block of keys by which some entries are merged in the order of their values.
    fn sort_keys(&self, table: &GroupTable<'_>, entries: &[u32]) -> Result<Block> {
        let lowest = match self.physical_type {
            PhysicalType::U64 => 0,
            PhysicalType::I128 => i128::MIN,
            _ => i64::MIN.into(),
        };
        let key_of =
            |&entry: &u32| order_key(self.value(table, entry)).wrapping_sub(lowest) as u128;
        let keys = entries.iter().map(key_of);
        let mut block = Block::unlimited(&self.ties().key_layout(), &self.context.budget)?;
        if self.physical_type == PhysicalType::I128 {
            for (row, key) in keys.clone().enumerate() {
                block.set(0, row, Cell::Bytes(&(key as u64).to_be_bytes()))?;
            }
            block.set_numbers(1, keys.map(|key| (key >> u64::BITS) as u64))?;
        } else {
            block.set_numbers(0, keys.map(|key| key as u64))?;
        }
        block.advance(entries.len())?;
        Ok(block)
    }
}
