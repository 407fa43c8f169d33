//! The sink of one worker, which adds each batch to that worker's own tables.
//!
//! A table that is full is written to disk as partial rows, and starts again empty.
//!
//! A worker does not know how many rows come before its task until the earlier tasks are committed.
//! So the first rows of new groups count from the start of the task, and are corrected when the
//! committer has said where that is. **A table must be corrected before it is exported.**

use std::{collections::VecDeque, ops::Range, sync::Arc};

use tamis_core::{Result, budget::Buffer, dictionary::AnyColumn};

use super::{spec::AggregateSpec, table::GroupTable};
use crate::{
    exec::{
        batch::{Batch, LoadedColumns},
        gather::Origins,
        sink::{Outlet, Piece, Reads, Rows, Sink, TaskStart},
    },
    runtime::{context::Context, memory::Share, pool::Flow},
    storage::{Store, StoreWriter},
};

/// Groups whose first rows still count from the start of their task.
struct Unplaced {
    groups: Range<usize>,
    task_start: TaskStart,
    /// Whether their origins are right already.
    has_final_origins: bool,
}

/// One table of one worker.
pub struct PartialTable<'a> {
    table: GroupTable<'a>,
    unplaced: VecDeque<Unplaced>,
    spilled: StoreWriter<'a>,
}

impl<'a> PartialTable<'a> {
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

    fn spill(&mut self, context: &Context) -> Result<()> {
        self.place_groups();
        let empty = GroupTable::new(self.table.spec, self.table.keys.max_bytes, &context.budget)?;
        let full = std::mem::replace(&mut self.table, empty);
        export_all(full, &mut self.spilled, context)
    }

    /// The groups that are in memory, and the partial rows that are not. The scan must have ended.
    pub fn finish(mut self) -> Result<(GroupTable<'a>, Arc<Store>)> {
        self.place_groups();
        Ok((self.table, self.spilled.finish()?))
    }
}

/// Cancellation and the timeout are checked once for this many groups.
pub const GROUPS_PER_CHECK: usize = 4096;

/// Writes every group of a table as a partial row.
pub fn export_all(
    mut table: GroupTable<'_>,
    writer: &mut StoreWriter<'_>,
    context: &Context,
) -> Result<()> {
    table.keys.close();
    for group in 0..table.count() {
        if group % GROUPS_PER_CHECK == 0 {
            context.check()?;
        }
        writer.push_with(|block| table.export(group, block))?;
    }
    Ok(())
}

/// One worker's sink.
pub struct PartialSink<'a> {
    spec: &'a AggregateSpec,
    context: &'a Context,
    /// The columns that are loaded.
    columns: Vec<usize>,
    /// Those of them that may come as codes, in ascending order, and the others.
    codable_columns: Vec<usize>,
    flat_columns: Vec<usize>,
    /// In the order of the spec's tables.
    pub tables: Vec<PartialTable<'a>>,
    /// The kept rows of the current batch.
    rows: Buffer<u32>,
    /// The start of the current task, once it has been asked for.
    task_start: Option<TaskStart>,
}

impl<'a> PartialSink<'a> {
    /// A sink with empty tables, each of which is full at `max_bytes`.
    pub fn new(spec: &'a AggregateSpec, max_bytes: usize, context: &'a Context) -> Result<Self> {
        let mut tables = Vec::new();
        for table in spec.tables() {
            tables.push(PartialTable {
                table: GroupTable::new(table, max_bytes, &context.budget)?,
                unplaced: VecDeque::new(),
                spilled: StoreWriter::new(&table.partial_layout(), Share::NOTHING, context),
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
            tables,
            rows: Buffer::new(&context.budget),
            task_start: None,
        })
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

impl Sink for PartialSink<'_> {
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
        self.rows.clear();
        rows.list(&mut self.rows)?;
        let origins = Origins::new(batch, rows);
        for partial in &mut self.tables {
            for step in self.rows.chunks(partial.table.step_rows()) {
                let groups = partial.table.add_rows(batch, &column_at, step, origins)?;
                if !groups.is_empty() {
                    partial.note_unplaced(Unplaced {
                        groups,
                        task_start: ask_for_start(&mut self.task_start, outlet)?,
                        has_final_origins: batch.origins().is_some(),
                    });
                }
                if partial.table.is_full() {
                    outlet.wait_until_committed()?;
                    partial.spill(self.context)?;
                }
            }
            partial.place_groups();
        }
        Ok(())
    }

    fn flush(&mut self, _: &mut dyn Outlet) -> Flow {
        self.task_start = None;
        Ok(())
    }
}
