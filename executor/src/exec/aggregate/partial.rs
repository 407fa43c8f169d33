//! The sink of one worker, which adds each batch to that worker's own tables.
//!
//! Tables grow beyond their share while the budget has room for that. Then a table that is full is dealt to
//! the partitions as partial rows, and starts again empty. If few of its rows shared a group, the next ones
//! are dealt while they are still small enough for the cache.
//!
//! A worker does not know how many rows come before its task until the earlier tasks are committed.
//! So the first rows of new groups count from the start of the task, and are corrected when the
//! committer has said where that is. **A table must be corrected before it is exported.**

use std::{collections::VecDeque, ops::Range, sync::Arc};

use tamis_core::{Result, budget::Buffer, dictionary::AnyColumn};

use super::{
    merge::{Pieces, SharedPartitions},
    spec::AggregateSpec,
    table::GroupTable,
};
use crate::{
    exec::{
        batch::{Batch, LoadedColumns},
        gather::Origins,
        sink::{Outlet, Piece, Reads, Rows, Sink, TaskStart},
    },
    runtime::{context::Context, memory::key_reserve_bytes, pool::Flow},
    storage::keys::MAX_GROUPS,
};

/// A table of keys that seldom repeat is dealt once it has this many.
const MAX_RARE_KEYS: usize = 8192;

/// Groups whose first rows still count from the start of their task.
struct Unplaced {
    groups: Range<usize>,
    task_start: TaskStart,
    /// Whether their origins are right already.
    has_final_origins: bool,
}

/// One table of one worker.
pub struct PartialTable<'a, 'p> {
    table: GroupTable<'a>,
    unplaced: VecDeque<Unplaced>,
    partitions: &'p SharedPartitions<'a>,
    /// Whether most rows of the table before it began a group.
    are_keys_rare: bool,
}

impl<'a> PartialTable<'a, '_> {
    fn note_unplaced(&mut self, new: Unplaced) {
        match self.unplaced.back_mut() {
            Some(last) if Arc::ptr_eq(&last.task_start, &new.task_start) => {
                last.groups.end = new.groups.end;
            }
            _ => self.unplaced.push_back(new),
        }
    }

    /// Corrects the first rows of the groups whose tasks have a known start.
    fn place_groups(&mut self) {
        while let Some(unplaced) = self.unplaced.front()
            && let Some(&start) = unplaced.task_start.get()
        {
            for first in &mut self.table.first_rows[unplaced.groups.clone()] {
                first.position += start;
                if !unplaced.has_final_origins {
                    first.origin += start;
                }
            }
            self.unplaced.pop_front();
        }
    }

    /// Deals its groups, all of which must be placed, and starts again.
    fn empty(&mut self, context: &Context) -> Result<()> {
        self.are_keys_rare = self.table.has_rare_keys();
        let mut empty =
            GroupTable::new(self.table.spec, self.table.keys.max_bytes, &context.budget)?;
        empty.keys.expect(2 * MAX_RARE_KEYS);
        self.partitions
            .add_table(std::mem::replace(&mut self.table, empty))
    }

    /// The groups that it has not dealt. The scan must have ended.
    pub fn finish(mut self) -> GroupTable<'a> {
        self.place_groups();
        self.table
    }
}

/// One worker's sink.
pub struct PartialSink<'a, 'p> {
    spec: &'a AggregateSpec,
    context: &'a Context,
    /// The columns that are loaded.
    columns: Vec<usize>,
    /// Those of them that may come as codes, in ascending order, and the others.
    codable_columns: Vec<usize>,
    flat_columns: Vec<usize>,
    /// In the order of the spec's tables.
    tables: Vec<PartialTable<'a, 'p>>,
    has_ends: bool,
    /// While its tables may grow beyond their share, the number of sinks whose tables may do so too.
    pub growing_sinks: Option<usize>,
    /// The kept rows of the current batch.
    rows: Buffer<u32>,
    /// The start of the current task, once it has been asked for.
    task_start: Option<TaskStart>,
}

impl<'a, 'p> PartialSink<'a, 'p> {
    /// A sink with empty tables, each of which is full at `max_bytes`, and then goes to its `pieces`.
    pub fn new(
        spec: &'a AggregateSpec,
        pieces: &'p [Pieces<'a>],
        max_bytes: usize,
        context: &'a Context,
    ) -> Result<Self> {
        let mut tables = Vec::new();
        for (table, pieces) in spec.tables().zip(pieces) {
            tables.push(PartialTable {
                table: GroupTable::new(table, max_bytes, &context.budget)?,
                unplaced: VecDeque::new(),
                partitions: &pieces.partitions,
                are_keys_rare: false,
            });
        }
        let columns = spec.columns();
        let flat_columns = spec.flat_columns();
        let mut codable_columns = columns.clone();
        codable_columns.retain(|column| flat_columns.binary_search(column).is_err());
        Ok(Self {
            spec,
            context,
            columns,
            codable_columns,
            flat_columns,
            has_ends: spec.has_ends(),
            growing_sinks: None,
            tables,
            rows: Buffer::new(&context.budget),
            task_start: None,
        })
    }

    /// Whether the tables of all sinks could take as many groups as the current batch has rows, and still
    /// leave room to be dealt.
    fn has_room_to_grow(&self) -> bool {
        let budget = &self.context.budget;
        let Some(sinks) = self.growing_sinks else {
            return false;
        };
        let tables = self.tables.iter();
        let growth: usize = tables
            .map(|own| own.table.growth_bytes(self.rows.len()))
            .sum();
        // A list is held twice while it moves.
        budget.available() > key_reserve_bytes(budget) + sinks * (growth + growth / 2)
    }

    /// The groups that each of its tables still holds. The scan must have ended.
    pub fn finish(self) -> Vec<GroupTable<'a>> {
        self.tables.into_iter().map(PartialTable::finish).collect()
    }
}

/// Asks the committer where the current task starts, unless `known` has asked already.
fn ask_for_start(known: &mut Option<TaskStart>, outlet: &mut dyn Outlet) -> Flow<TaskStart> {
    if let Some(start) = known {
        return Ok(start.clone());
    }
    let start = TaskStart::default();
    outlet.emit(Piece::TaskStart(start.clone()))?;
    Ok(known.insert(start).clone())
}

impl Sink for PartialSink<'_, '_> {
    fn reads(&self) -> Reads<'_> {
        Reads {
            columns: &self.columns,
            values: true,
            text: !self.spec.outputs.is_empty() || !self.spec.groups.keys.is_empty(),
        }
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
        for &column in &self.flat_columns {
            batch.load(column, rows.keep)?;
        }
        let loaded = LoadedColumns::load(batch, &self.codable_columns, rows.keep)?;
        let batch = &*batch;
        let codable = loaded.of(batch);
        let column_at = |column| match self.codable_columns.binary_search(&column) {
            Ok(position) => codable[position],
            Err(_) => AnyColumn::Flat(batch.column(column)),
        };
        rows.list(&mut self.rows)?;
        let origins = Origins::new(batch, rows);
        let has_room = self.has_room_to_grow();
        for partial in &mut self.tables {
            partial.place_groups();
            let is_too_large = partial.are_keys_rare && partial.table.count() > MAX_RARE_KEYS;
            if is_too_large && partial.unplaced.is_empty() {
                partial.empty(self.context)?;
            }
            for step in self.rows.chunks(partial.table.step_rows()) {
                // This comes first, because the lists of a full table may have no room for one more step.
                if partial.table.is_full() && !(has_room && partial.table.count() < MAX_GROUPS) {
                    self.growing_sinks = None;
                    partial.place_groups();
                    if !partial.unplaced.is_empty() {
                        outlet.wait_until_committed()?;
                    }
                    partial.place_groups();
                    partial.empty(self.context)?;
                }
                let groups = partial.table.add_rows(batch, &column_at, step, origins)?;
                let has_first_rows = partial.table.spec.has_first_rows;
                let has_ends = self.has_ends && has_first_rows;
                if has_ends {
                    let start = ask_for_start(&mut self.task_start, outlet)?;
                    partial.table.add_ends(&column_at, step, origins, &start)?;
                }
                // A first or a last value needs the start of its task too.
                if has_ends || (!groups.is_empty() && has_first_rows) {
                    partial.note_unplaced(Unplaced {
                        groups,
                        task_start: ask_for_start(&mut self.task_start, outlet)?,
                        has_final_origins: batch.origins().is_some(),
                    });
                }
            }
        }
        Ok(())
    }

    fn flush(&mut self, _: &mut dyn Outlet) -> Flow {
        self.task_start = None;
        Ok(())
    }
}
