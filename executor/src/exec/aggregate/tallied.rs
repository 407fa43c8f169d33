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
        sort::{number_writer, sort},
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
        let context = self.context;
        let rows = StoreWriter::new(&self.groups.partial_layout(), Share::SORTED_ROWS, context);
        let writers = Mutex::new((rows, number_writer(context)));
        tally.merge(Vec::new(), max_bytes, &|table, entries| {
            table.each_step(entries, context, |entries| {
                let mut present = Buffer::with_capacity(&context.budget, entries.len())?;
                let has_value = |entry: &&u32| self.value(table, **entry) != Cell::Missing;
                present.room(0)?.extend(entries.iter().filter(has_value));
                let block = self.partial_rows(table, &present)?;
                let (rows, low_halves) = &mut *lock(&writers);
                if self.needs_values {
                    let keys = present.iter().map(|&entry| self.sort_key(table, entry)[1]);
                    low_halves.extend_numbers(keys)?;
                }
                rows.push(block)
            })
        })?;
        let (rows, low_halves) = writers.into_inner().unwrap_or_else(PoisonError::into_inner);
        if !self.needs_values {
            return rows.finish();
        }
        // The sort is stable, so sorting by each half in turn sorts by the whole.
        let [rows, _] = sort(rows.finish()?, low_halves.finish()?, context)?;
        if self.physical_type != PhysicalType::I128 {
            return Ok(rows);
        }
        let mut high_halves = number_writer(context);
        rows.each(context, |_, block| {
            high_halves.extend_numbers(block.origins().iter().copied())
        })?;
        let [rows, _] = sort(rows, high_halves.finish()?, context)?;
        Ok(rows)
    }

    fn value<'t>(&self, table: &'t GroupTable<'_>, entry: u32) -> Cell<'t> {
        table
            .keys
            .value(entry as usize, self.groups.keys.len(), self.physical_type)
    }

    /// A partial row for each of some entries, or where only their number counts, for each of their
    /// groups.
    fn partial_rows(&self, table: &GroupTable<'_>, entries: &[u32]) -> Result<Block> {
        let budget = &self.context.budget;
        let mut entries = Buffer::collect(budget, entries.iter().copied().map(Ok))?;
        let mut counts = Buffer::filled(budget, entries.len(), 1u64)?;
        if !self.needs_values {
            self.count_by_group(table, &mut entries, &mut counts)?;
        }
        let mut block = self.keys_of(table, &entries)?;
        let mut state = Buffer::new(budget);
        for &(position, measure) in &self.measures {
            for (offset, (&entry, &count)) in entries.iter().zip(counts.iter()).enumerate() {
                state.clear();
                if measure.kind == Kind::Distinct {
                    put(&mut state, count)?;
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
        // This is never a group's first row, so its origin is free to carry a number.
        let position = self.groups.position_column();
        block.set_numbers(position, entries.iter().map(|_| u64::MAX))?;
        let high_halves = entries.iter().map(|&entry| self.sort_key(table, entry)[0]);
        block.set_numbers(position + 1, high_halves)?;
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

    /// Keeps one entry of each group, and sets how many it stands for.
    fn count_by_group(
        &self,
        table: &GroupTable<'_>,
        entries: &mut Buffer<u32>,
        counts: &mut Buffer<u64>,
    ) -> Result<()> {
        let budget = &self.context.budget;
        let width = self.groups.keys.len();
        let block = self.keys_of(table, entries)?;
        let columns: Vec<_> = (0..width)
            .map(|part| AnyColumn::Flat(block.column(part)))
            .collect();
        let rows = Buffer::collect(budget, (0..entries.len() as u32).map(Ok))?;
        let mut groups = KeyTable::new(width, self.groups.order, 0, budget)?;
        groups.look_up(&columns, &rows, true)?;
        counts.fill(0);
        for &group in groups.groups.iter() {
            counts[group as usize] += 1;
        }
        for (group, &row) in groups.new_rows.iter().enumerate() {
            entries[group] = entries[row as usize];
        }
        entries.truncate(groups.count());
        Ok(())
    }

    /// The high and the low half of an unsigned number that sorts as the value of an entry does. The
    /// high half differs only among decimals.
    fn sort_key(&self, table: &GroupTable<'_>, entry: u32) -> [u64; 2] {
        let lowest = match self.physical_type {
            PhysicalType::U64 => 0,
            PhysicalType::I128 => i128::MIN,
            _ => i64::MIN.into(),
        };
        let unsigned = order_key(self.value(table, entry)).wrapping_sub(lowest) as u128;
        [(unsigned >> u64::BITS) as u64, unsigned as u64]
    }
}
