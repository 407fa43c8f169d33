//! Delivers runs and windows while the source is still being read.
//!
//! Only the rows of unfinished runs or windows are held. What has been delivered cannot be taken
//! back, so **these scans must never restart**, and the types are settled before they begin.

use std::sync::Arc;

use tamis_core::{Result, budget::Buffer, value::Value};

use crate::{
    exec::{
        gather::{GatherSpec, KeyRule},
        run::Run,
        source::RunOptions,
        table::Table,
    },
    ops::group::{
        error::GroupError,
        key::{KeyFormat, RunFinder},
        key_columns::{KeyColumn, KeyedGathering, key_values},
    },
    planner::{Query, execute},
    runtime::{context::Context, memory::Share, receipt::Receipt},
    storage::{Layout, StoreWriter},
};

/// Takes the key and the rows of a run, and returns whether it wants more.
type RunVisitor<'a> = &'a mut dyn FnMut(Vec<Value>, Table) -> Result<bool>;

/// Takes the rows of a window, and returns whether it wants more.
type WindowVisitor<'a> = &'a mut dyn FnMut(Table) -> Result<bool>;

/// Calls `visit` with the key and the rows of each run, until it returns false.
pub fn for_each_run(query: &Query, names: &[String], visit: RunVisitor<'_>) -> Result<Receipt> {
    let options = streaming_options(names);
    let ((), receipt) = execute(query, options, |run| stream_runs(run, names, visit))?;
    Ok(receipt)
}

/// Calls `visit` with each window of `size` rows, until it returns false.
pub fn for_each_window(query: &Query, size: u64, visit: WindowVisitor<'_>) -> Result<Receipt> {
    if size == 0 {
        return Err(GroupError::EmptyWindow.into());
    }
    let options = streaming_options(&[]);
    let ((), receipt) = execute(query, options, |run| stream_windows(run, size, visit))?;
    Ok(receipt)
}

fn streaming_options(keys: &[String]) -> RunOptions {
    RunOptions {
        irrevocable: true,
        holds_rows: true,
        keys: keys.to_vec(),
        ..RunOptions::default()
    }
}

fn stream_runs(run: &mut Run<'_>, names: &[String], visit: RunVisitor<'_>) -> Result<()> {
    let KeyedGathering { gathering, key } = KeyedGathering::new(run.binding, names, KeyRule::Any)?;
    let budget = &run.context.budget;
    let mut pending = PendingRows::new(run, &gathering.layout)?;
    let mut finder = RunFinder::new(
        KeyFormat::new(&gathering.keys, run.pass.float_order),
        budget,
    );
    let mut ends = Buffer::new(budget);
    let mut wants_more = true;
    run.gather(&gathering, |block| {
        // Where one run starts, the one before it ends.
        ends.clear();
        finder.find_starts(&block, |row| ends.push(pending.writer.rows() + row))?;
        pending.writer.push(block)?;
        wants_more = pending.deliver_runs(&ends, &key, visit)?;
        Ok(wants_more)
    })?;
    if wants_more {
        let end = pending.writer.rows();
        pending.deliver_runs(&[end], &key, visit)?;
    }
    Ok(())
}

fn stream_windows(run: &mut Run<'_>, size: u64, visit: WindowVisitor<'_>) -> Result<()> {
    let gathering = GatherSpec::as_written(run.binding);
    let mut pending = PendingRows::new(run, &gathering.layout)?;
    let mut wants_more = true;
    run.gather(&gathering, |block| {
        pending.writer.push(block)?;
        // Waiting for twice the size means that each row is carried over at most once.
        if pending.writer.rows() / 2 < size {
            return Ok(true);
        }
        wants_more = pending.deliver_windows(size, visit)?;
        Ok(wants_more)
    })?;
    if wants_more {
        pending.deliver_windows(size, visit)?;
    }
    Ok(())
}

/// The rows that have been read and are still needed.
struct PendingRows<'a> {
    context: &'a Context,
    writer: StoreWriter<'a>,
    /// An empty table with the schema and the receipt that each delivered table gets.
    template: Table,
}

impl<'a> PendingRows<'a> {
    fn new(run: &Run<'a>, layout: &Arc<Layout>) -> Result<Self> {
        let context = &**run.context;
        let template = run.table(StoreWriter::new(layout, Share::RESULT, context).finish()?);
        Ok(Self {
            context,
            writer: StoreWriter::new(layout, Share::RESULT, context),
            template,
        })
    }

    /// Delivers the runs that end before these rows. Returns whether more are wanted.
    fn deliver_runs(
        &mut self,
        ends: &[u64],
        key: &[KeyColumn],
        visit: RunVisitor<'_>,
    ) -> Result<bool> {
        // The start of the very first run is an end at row 0, which ends nothing.
        let last_end = ends.last().copied().unwrap_or(0);
        if last_end == 0 {
            return Ok(true);
        }
        let table = self.take_table(last_end)?;
        let mut start = 0;
        for &end in ends.iter().filter(|&&end| end > 0) {
            if !visit(key_values(&table, key, start)?, table.slice(start..end))? {
                return Ok(false);
            }
            start = end;
        }
        Ok(true)
    }

    /// Delivers the windows that are complete. Returns whether more are wanted.
    fn deliver_windows(&mut self, size: u64, visit: WindowVisitor<'_>) -> Result<bool> {
        let count = self.writer.rows().saturating_sub(size - 1);
        let table = self.take_table(count)?;
        for start in 0..count {
            if !visit(table.slice(start..start + size))? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// A table of all the pending rows. Those from `keep_from` on also stay pending.
    fn take_table(&mut self, keep_from: u64) -> Result<Table> {
        let empty = StoreWriter::new(&self.template.store.layout, Share::RESULT, self.context);
        let store = std::mem::replace(&mut self.writer, empty).finish()?;
        let mut selection = Buffer::new(&self.context.budget);
        store.each(self.context, |block_start, block| {
            let first_kept = keep_from
                .saturating_sub(block_start)
                .min(block.rows() as u64);
            let kept = first_kept as u32..block.rows() as u32;
            selection.clear();
            selection.room(kept.len())?.extend(kept);
            self.writer.copy(block, &selection, |_, _, _| Ok(()))
        })?;
        Ok(self.template.over(store))
    }
}
