//! One worker's part of finding unique rows: it drops the rows whose key it has seen itself, and
//! gathers the others.
//!
//! A worker takes its tasks in the order of the source, so a row that it has seen is an earlier one.
//! It need not know every key, since the committer's index decides. So it stops learning keys when its
//! table is full, and stops looking when few rows are repeats.

use tamis_core::{Result, bits, budget::Buffer, types::FloatOrder};

use crate::{
    exec::{
        batch::{Batch, LoadedColumns},
        gather::{Gather, GatherSpec},
        sink::{Outlet, Reads, Rows, Sink},
    },
    runtime::{
        context::Context,
        memory::{MemoryPlan, Share},
        pool::Flow,
    },
    storage::keys::{KeyTable, NO_GROUP},
};

/// A full table is worth asking while at least one row in this many is a repeat.
const MIN_REPEAT_SHARE: usize = 4;

/// Emits blocks of the rows that may be the first with their key.
pub struct RepeatFilter<'a> {
    gather: Gather<'a>,
    key: &'a [usize],
    /// The keys that it has seen, while those are of use.
    seen: Option<KeyTable>,
    /// The rows that have been looked up since the table became full, and the repeats among them.
    rows_since_full: usize,
    repeats_since_full: usize,
    rows: Buffer<u32>,
    candidates: Buffer<u64>,
}

impl<'a> RepeatFilter<'a> {
    /// A sink that gathers by `spec`. `key` has the columns of the batches that make the key.
    pub fn new(
        spec: &'a GatherSpec,
        key: &'a [usize],
        order: FloatOrder,
        context: &Context,
        memory: MemoryPlan,
    ) -> Result<Self> {
        let budget = &context.budget;
        let max_bytes = Share::SEEN_KEYS.among(memory.threads).of(budget);
        Ok(Self {
            gather: Gather::new(spec, context, memory)?,
            key,
            seen: Some(KeyTable::new(key.len(), order, max_bytes, budget)?),
            rows_since_full: 0,
            repeats_since_full: 0,
            rows: Buffer::new(budget),
            candidates: Buffer::new(budget),
        })
    }

    /// Sets `candidates` to the kept rows, without the repeats that it knows of.
    fn find_candidates(&mut self, batch: &mut dyn Batch, rows: Rows<'_>) -> Result<()> {
        self.candidates.clear();
        let Some(seen) = &mut self.seen else {
            return self.candidates.extend(rows.keep);
        };
        self.candidates.resize(rows.keep.len(), 0)?;
        let loaded = LoadedColumns::load(batch, self.key, rows.keep)?;
        let columns = loaded.of(batch);
        rows.list(&mut self.rows)?;
        for step in self.rows.chunks(seen.step_rows(0)) {
            let is_full = seen.is_full(0);
            seen.look_up(&columns, step, !is_full)?;
            for &index in seen.new_rows.iter() {
                bits::set(&mut self.candidates, step[index as usize] as usize, true);
            }
            if is_full {
                for (&row, &group) in step.iter().zip(seen.groups.iter()) {
                    bits::set(&mut self.candidates, row as usize, group == NO_GROUP);
                    self.repeats_since_full += usize::from(group != NO_GROUP);
                }
                self.rows_since_full += step.len();
            }
        }
        let has_had_its_chance = self.rows_since_full > seen.count();
        if has_had_its_chance && self.repeats_since_full < self.rows_since_full / MIN_REPEAT_SHARE {
            self.seen = None;
        }
        Ok(())
    }
}

impl Sink for RepeatFilter<'_> {
    fn reads(&self) -> Reads<'_> {
        self.gather.reads()
    }

    fn add_batch(
        &mut self,
        batch: &mut dyn Batch,
        rows: Rows<'_>,
        outlet: &mut dyn Outlet,
    ) -> Flow {
        if rows.kept == 0 {
            return Ok(());
        }
        self.find_candidates(batch, rows)?;
        self.gather
            .add_batch(batch, rows.keeping(&self.candidates), outlet)
    }

    fn flush(&mut self, outlet: &mut dyn Outlet) -> Flow {
        self.gather.flush(outlet)
    }
}
