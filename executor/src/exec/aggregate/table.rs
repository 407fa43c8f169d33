//! A table of groups in memory: the key, the first row and the accumulators of each.
//!
//! It takes the rows of a scan, or the partial rows of other tables. **The first row of a group is
//! the one with the lowest position in the scan, whenever it arrives.** It gives the group its
//! place in the result, its origin, and the spelling of its key.

use std::ops::Range;

use tamis_core::{
    Result,
    budget::{Budget, Buffer},
    dictionary::AnyColumn,
    text,
    types::type_info,
    value::Cell,
};

use super::{
    accumulator::{Accumulator, Accumulators},
    spec::TableSpec,
    spellings::Spellings,
    state::take,
};
use crate::{
    exec::{batch::Batch, gather::Origins, sink::TaskStart},
    runtime::{context::Context, memory::Share},
    storage::{
        Block,
        keys::{CanonicalKey, KeyTable, NO_GROUP},
    },
};

/// The first row of a group.
#[derive(Clone, Copy, Default)]
pub struct FirstRow {
    /// The rows of the scan before it.
    pub position: u64,
    /// Its number in the source, which differs from its position if a table is scanned.
    pub origin: u64,
}

/// Some groups.
pub struct GroupTable<'a> {
    pub spec: &'a TableSpec,
    pub keys: KeyTable,
    /// One for each group, if the spec has them.
    pub first_rows: Buffer<FirstRow>,
    /// The rows of a scan that it has taken.
    rows: usize,
    pub accumulators: Accumulators<'a>,
    /// For each column of the key.
    spellings: Vec<Spellings>,
    scratch: Buffer<u8>,
}

impl<'a> GroupTable<'a> {
    /// A table that has seen no rows.
    pub fn new(spec: &'a TableSpec, max_bytes: usize, budget: &Budget) -> Result<Self> {
        let keys = KeyTable::new(spec.keys.len(), spec.order, max_bytes, budget)?;
        let mut accumulators = Accumulators::new(&spec.measures, budget)?;
        accumulators.grow_to(keys.count())?;
        Ok(Self {
            spec,
            first_rows: Buffer::filled(budget, keys.count(), FirstRow::default())?,
            keys,
            rows: 0,
            accumulators,
            spellings: spec.keys.iter().map(|_| Spellings::new(budget)).collect(),
            scratch: Buffer::new(budget),
        })
    }

    /// The number of groups.
    pub fn count(&self) -> usize {
        self.keys.count()
    }

    /// Whether most of its rows have begun a group.
    pub fn has_rare_keys(&self) -> bool {
        2 * self.count() > self.rows
    }

    /// Whether it should take no more groups.
    pub fn is_full(&self) -> bool {
        self.keys.is_full(self.bytes_beside_keys())
    }

    fn bytes_beside_keys(&self) -> usize {
        let spellings: usize = self.spellings.iter().map(Spellings::bytes).sum();
        size_of_val(&*self.first_rows) + self.accumulators.bytes() + spellings
    }

    /// The bytes that its lists may grow by, if so many groups are added.
    pub fn growth_bytes(&self, groups: usize) -> usize {
        let parts = self.spec.keys.iter().zip(&self.spellings);
        let spelt = parts.filter(|(key, _)| key.has_spellings() && self.spec.has_first_rows);
        let spellings = spelt.map(|(_, own)| own.growth_bytes(self.count(), groups));
        self.keys.growth_bytes(groups)
            + self.first_rows.growth_bytes(groups)
            + spellings.sum::<usize>()
            + self.accumulators.bytes()
    }

    /// The list of all its groups.
    pub fn all_groups(&self) -> Result<Buffer<u32>> {
        let mut groups = Buffer::new(self.scratch.budget());
        groups.room(self.count())?.extend(0..self.count() as u32);
        Ok(groups)
    }

    /// The most rows to add before asking again whether it is full.
    pub fn step_rows(&self) -> usize {
        self.keys.step_rows(self.spec.measures.len())
    }

    /// Adds some rows of a batch whose columns are loaded. Returns the new groups, whose first rows
    /// count from the start of the task.
    pub fn add_rows<'c>(
        &mut self,
        batch: &dyn Batch,
        column_at: &dyn Fn(usize) -> AnyColumn<'c>,
        rows: &[u32],
        origins: Origins<'_>,
    ) -> Result<Range<usize>> {
        let old_count = self.count();
        let specs = &self.spec.keys;
        let columns: Vec<_> = specs.iter().map(|key| column_at(key.column)).collect();
        let types = specs.iter().map(|key| key.field.data_type());
        let listed = rows.iter().map(|&row| row as usize);
        let budget = self.scratch.budget();
        let canonical = CanonicalKey::new(columns.iter().copied().zip(types), listed, budget)?;
        let compared = columns.iter().enumerate();
        let compared =
            compared.map(|(part, &own)| canonical.part(part).map_or(own, AnyColumn::Flat));
        self.keys.look_up(&Vec::from_iter(compared), rows, true)?;
        self.rows += rows.len();
        if self.spec.has_first_rows {
            self.add_first_rows(batch, &columns, rows, origins)?;
        }
        self.accumulators.grow_to(self.keys.count())?;
        self.accumulators.add(column_at, rows, &self.keys.groups)?;
        Ok(old_count..self.count())
    }

    /// Takes the place and the spellings of each row that has just begun a group. `columns` has its key.
    fn add_first_rows(
        &mut self,
        batch: &dyn Batch,
        columns: &[AnyColumn<'_>],
        rows: &[u32],
        origins: Origins<'_>,
    ) -> Result<()> {
        let old_count = self.first_rows.len();
        let indexes = &self.keys.new_rows;
        let new_rows = || indexes.iter().map(|&index| rows[index as usize] as usize);
        for row in new_rows() {
            self.first_rows.push(FirstRow {
                position: origins.position(row),
                origin: origins.of(row),
            })?;
        }
        for (part, key) in self.spec.keys.iter().enumerate() {
            if !key.has_spellings() {
                continue;
            }
            let spellings = &mut self.spellings[part];
            let firsts = (old_count..).zip(new_rows());
            if let Some(texts) = batch.raw_text(key.column).filter(|_| key.has_raw_text) {
                spellings.set_texts(key, &texts, firsts, &mut self.scratch)?;
                continue;
            }
            for (group, row) in firsts {
                spellings.set_value(group, columns[part].cell(row))?;
            }
        }
        Ok(())
    }

    /// Hands the rows that were just added to the accumulators of first and last values.
    pub fn add_ends<'c>(
        &mut self,
        column_at: &dyn Fn(usize) -> AnyColumn<'c>,
        rows: &[u32],
        origins: Origins<'_>,
        start: &TaskStart,
    ) -> Result<()> {
        for (measure, accumulator) in self
            .spec
            .measures
            .iter()
            .zip(self.accumulators.list.iter_mut())
        {
            if let (Accumulator::Ends(ends), Some(column)) = (accumulator, measure.column) {
                ends.add(column_at(column), [rows, &self.keys.groups], origins, start)?;
            }
        }
        Ok(())
    }

    /// Merges some partial rows of a block. Unless `may_insert`, those with a new key are left out,
    /// and have [`NO_GROUP`] in `keys.groups`.
    pub fn import(&mut self, block: &Block, rows: &[u32], may_insert: bool) -> Result<()> {
        let spec = self.spec;
        let columns: Vec<_> = (0..spec.keys.len())
            .map(|part| AnyColumn::Flat(block.column(part)))
            .collect();
        self.keys.look_up(&columns, rows, may_insert)?;
        self.accumulators.grow_to(self.keys.count())?;
        let pairs = rows.iter().zip(self.keys.groups.iter());
        let found = pairs
            .filter(|&(_, &group)| group != NO_GROUP)
            .map(|(&row, &group)| (row as usize, group as usize));

        let positions = block.numbers(spec.position_column());
        let origins = block.origins();
        let spelt_parts = (0..spec.keys.len()).filter(|&part| spec.keys[part].has_spellings());
        let spellings = spelt_parts.map(|part| (part, block.column(spec.spelling_column(part))));
        let spellings = Vec::from_iter(spellings);
        let firsts = found.clone().take_while(|_| spec.has_first_rows);
        for (row, group) in firsts {
            let position = positions[row];
            if self
                .first_rows
                .get(group)
                .is_some_and(|own| own.position <= position)
            {
                continue;
            }
            self.first_rows.grow_to(group + 1, FirstRow::default())?;
            self.first_rows[group] = FirstRow {
                position,
                origin: origins[row],
            };
            for &(part, column) in &spellings {
                let spelling = match column.cell(row) {
                    Cell::Bytes(spelling) => Some(spelling),
                    _ => None,
                };
                self.spellings[part].set(group, spelling)?;
            }
        }
        for (measure, accumulator) in self.accumulators.list.iter_mut().enumerate() {
            let states = block.column(spec.state_column(measure));
            for (row, group) in found.clone() {
                if let Cell::Bytes(state) = states.cell(row) {
                    accumulator.import(group, positions[row], state)?;
                }
            }
        }
        Ok(())
    }

    /// Calls `visit` with some groups, as many at a time as fill a block.
    pub fn each_step(
        &self,
        groups: &[u32],
        context: &Context,
        mut visit: impl FnMut(&[u32]) -> Result<()>,
    ) -> Result<()> {
        let memory = context.memory_plan(Share::HOLDING_SCAN);
        let group_bytes = (self.keys.bytes() + self.bytes_beside_keys()) / self.count().max(1);
        let fitting = memory.block_bytes() / group_bytes.max(1);
        for step in groups.chunks(fitting.clamp(1, memory.batch_rows)) {
            context.check()?;
            for piece in self.keys.pieces(step, memory.block_bytes())?.drain() {
                visit(&step[piece])?;
            }
        }
        Ok(())
    }

    /// Hands the partial rows of all its groups to `consume`, a block at a time.
    pub fn export_all(
        mut self,
        context: &Context,
        consume: impl FnMut(Block) -> Result<()>,
    ) -> Result<()> {
        self.keys.close();
        self.export(&self.all_groups()?, context, consume)
    }

    /// The same for some groups.
    pub fn export(
        &self,
        groups: &[u32],
        context: &Context,
        mut consume: impl FnMut(Block) -> Result<()>,
    ) -> Result<()> {
        let spec = self.spec;
        let layout = spec.partial_layout();
        let mut state = Buffer::new(&context.budget);
        self.each_step(groups, context, |groups| {
            let mut block = Block::unlimited(&layout, &context.budget)?;
            let numbered = || groups.iter().map(|&group| group as usize).enumerate();
            let first_row = |group: usize| self.first_rows.get(group).copied().unwrap_or_default();
            for (part, key) in spec.keys.iter().enumerate() {
                self.set_values(part, groups, &mut block)?;
                if key.has_spellings() && self.spellings[part].bytes() > 0 {
                    let spellings = numbered().map(|(_, group)| self.spellings[part].get(group));
                    let spellings = spellings.map(|own| own.map_or(Cell::Missing, Cell::Bytes));
                    block.set_cells(spec.spelling_column(part), spellings)?;
                }
            }
            for (measure, accumulator) in self.accumulators.list.iter().enumerate() {
                let column = spec.state_column(measure);
                for (offset, group) in numbered() {
                    state.clear();
                    accumulator.export(group, first_row(group).position, &mut state)?;
                    block.set(column, offset, Cell::Bytes(&state))?;
                }
            }
            let firsts = numbered().map(|(_, group)| first_row(group));
            block.set_numbers(
                spec.position_column(),
                firsts.clone().map(|first| first.position),
            )?;
            block.set_numbers(layout.origin(), firsts.map(|first| first.origin))?;
            block.advance(groups.len())?;
            consume(block)
        })
    }

    /// Sets the column `part` of the next rows of a block to that part of the keys of some groups, in
    /// the form that all equal keys share.
    pub fn set_values(&self, part: usize, groups: &[u32], block: &mut Block) -> Result<()> {
        let physical_type = type_info(self.spec.keys[part].field.data_type()).physical_type;
        let value_of = |&group: &u32| self.keys.value(group as usize, part, physical_type);
        block.set_cells(part, groups.iter().map(value_of))
    }

    /// The same, with each value as the first row of its group had it.
    pub fn set_shown_values(&self, part: usize, groups: &[u32], block: &mut Block) -> Result<()> {
        let key = &self.spec.keys[part];
        if !key.has_spellings() {
            return self.set_values(part, groups, block);
        }
        let data_type = key.field.data_type();
        let physical_type = type_info(data_type).physical_type;
        let mut printed = Vec::new();
        for (offset, group) in groups.iter().map(|&group| group as usize).enumerate() {
            let value = self.keys.value(group, part, physical_type);
            let shown = match (value, self.spellings[part].get(group)) {
                (Cell::Missing, _) => Cell::Missing,
                (Cell::Float(float), Some(mut bits)) if !key.has_raw_text => {
                    Cell::Float(take(&mut bits).unwrap_or(float))
                }
                (_, Some(spelling)) => Cell::Bytes(spelling),
                (_, None) if key.has_raw_text => {
                    printed.clear();
                    text::write(&mut printed, value, data_type);
                    Cell::Bytes(&printed)
                }
                (_, None) => value,
            };
            block.set(part, offset, shown)?;
        }
        Ok(())
    }
}
