//! Drops the rows that cannot be among the first of their key, before they are sorted.
//!
//! The rows of one key are ordered by the first value of the sort that is no part of that key. A worker
//! keeps the least prefixes of that value for each key that it has room for. **It may keep any row**,
//! since a later step takes the first ones.

use tamis_core::{Result, bits::WORD_ROWS, budget::Buffer, types::FloatOrder, vector::list_rows};

use crate::{
    exec::{
        batch::{Batch, LoadedColumns},
        binding::Binding,
    },
    plan::SortKey,
    runtime::{
        context::Context,
        memory::{MemoryPlan, Share},
    },
    storage::{
        keys::{KeyTable, NO_GROUP},
        sort::KeyFormat,
    },
};

/// With more rows for each key, keeping their prefixes in order would not pay.
const MAX_LIMIT: u64 = 256;

/// What the filters of all workers share.
pub struct LimitPerKey {
    limit: usize,
    key: Vec<usize>,
    /// The column that orders the rows of a key, and the format of its prefixes.
    column: usize,
    format: KeyFormat,
    order: FloatOrder,
}

impl LimitPerKey {
    /// For a sort by `keys`, whose columns are `key_columns`. There is none if it would not help.
    pub fn new(
        (limit, names): &(u64, Vec<String>),
        (keys, key_columns): (&[SortKey], &[usize]),
        binding: &Binding,
        order: FloatOrder,
    ) -> Option<Self> {
        let column_of = |name: &String| Some(binding.select[binding.output.position(name)?]);
        let key: Vec<usize> = names.iter().map(column_of).collect::<Option<_>>()?;
        let mut sorted = keys.iter().zip(key_columns);
        let (first, &column) = sorted.find(|(_, column)| !key.contains(column))?;
        let mut format = KeyFormat::new(order);
        let field = &binding.schema.fields()[column];
        format.push(column, field, first.is_descending).ok()?;
        (1..=MAX_LIMIT).contains(limit).then_some(Self {
            limit: *limit as usize,
            key,
            column,
            format,
            order,
        })
    }

    /// The filter of one worker.
    pub fn filter(&self, context: &Context, memory: MemoryPlan) -> Result<PerKeyFilter<'_>> {
        let budget = &context.budget;
        let max_bytes = Share::SEEN_KEYS.among(memory.threads).of(budget);
        Ok(PerKeyFilter {
            shared: self,
            keys: KeyTable::new(self.key.len(), self.order, max_bytes, budget)?,
            least: Buffer::new(budget),
            rows: Buffer::new(budget),
            prefixes: Buffer::new(budget),
        })
    }
}

/// What one worker has seen.
pub struct PerKeyFilter<'a> {
    shared: &'a LimitPerKey,
    keys: KeyTable,
    /// For each key, as many prefixes as the limit, in ascending order.
    least: Buffer<u64>,
    /// The candidates of a batch, and the prefix of each of its rows.
    rows: Buffer<u32>,
    prefixes: Buffer<u64>,
}

impl PerKeyFilter<'_> {
    /// Clears the bit of each candidate that enough rows of its key are known to come before.
    pub fn drop_losers(&mut self, batch: &mut dyn Batch, candidates: &mut [u64]) -> Result<()> {
        let LimitPerKey { limit, column, .. } = *self.shared;
        batch.load(column, candidates)?;
        let format = &self.shared.format;
        format.prefixes(batch.column(column), batch.rows(), &mut self.prefixes)?;
        let loaded = LoadedColumns::load(batch, &self.shared.key, candidates)?;
        let columns = loaded.of(batch);
        list_rows(candidates, &mut self.rows)?;
        for step in self.rows.chunks(self.keys.step_rows(limit.div_ceil(8))) {
            let is_full = self.keys.is_full(size_of_val(&*self.least));
            self.keys.look_up(&columns, step, !is_full)?;
            self.least.grow_to(self.keys.count() * limit, u64::MAX)?;
            let pairs = step.iter().zip(self.keys.groups.iter());
            for (&row, &group) in pairs.filter(|(_, group)| **group != NO_GROUP) {
                let least = &mut self.least[group as usize * limit..][..limit];
                let prefix = self.prefixes[row as usize];
                if prefix > least[limit - 1] {
                    candidates[row as usize / WORD_ROWS] &= !(1 << (row as usize % WORD_ROWS));
                } else if prefix < least[limit - 1] {
                    let place = least.partition_point(|&other| other <= prefix);
                    least[place..].rotate_right(1);
                    least[place] = prefix;
                }
            }
        }
        Ok(())
    }
}
