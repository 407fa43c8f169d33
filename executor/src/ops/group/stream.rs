//! Runs and windows handed out while the source is still being read. Only the unfinished one is
//! held.

use crate::runtime::memory::Share;
use std::{ops::Range, sync::Arc};

use tamis_core::{Result, budget::Buffer, value::Value};

use super::{
    groups::{Breaks, Keyed, check_size, key_values},
    key::KeyFormat,
};
use crate::{
    exec::{
        gather::{Gathering, KeyRule},
        run::Run,
        source::RunOptions,
        table::Table,
    },
    formats::execute,
    plan::Plan,
    runtime::{context::Context, receipt::Receipt},
    storage::{Layout, StoreWriter},
};

/// The rows that are still needed.
struct Held<'a> {
    context: &'a Context,
    writer: StoreWriter<'a>,
    /// Has no rows, and lends its schema and a receipt of the plan.
    blank: Table,
}

impl<'a> Held<'a> {
    fn new(run: &Run<'a>, plan: &Plan, layout: &Arc<Layout>) -> Result<Self> {
        let (context, binding) = (&**run.context, run.binding);
        let receipt = Arc::new(Receipt::new(plan, context));
        let blank = Table::new(
            StoreWriter::new(layout, Share::RESULT, context).finish()?,
            binding.output.clone(),
            binding.source.missing.clone(),
            receipt,
        );
        Ok(Self {
            context,
            writer: StoreWriter::new(layout, Share::RESULT, context),
            blank,
        })
    }

    /// A table of the rows so far. Those from `keep_from` on are held for the next.
    fn turn_over(&mut self, keep_from: u64) -> Result<Table> {
        let fresh = StoreWriter::new(&self.blank.store.layout, Share::RESULT, self.context);
        let store = std::mem::replace(&mut self.writer, fresh).finish()?;
        let mut rows = Buffer::new(&self.context.budget);
        store.each(self.context, |first, block| {
            let kept: Range<u32> = keep_from.saturating_sub(first).min(block.rows() as u64) as u32
                ..block.rows() as u32;
            rows.clear();
            rows.room(kept.len())?.extend(kept);
            self.writer.copy(block, &rows, |_, _, _| Ok(()))
        })?;
        Ok(self.blank.over(store))
    }
}

fn options(keys: &[String]) -> RunOptions {
    RunOptions {
        irrevocable: true,
        holds_rows: true,
        keys: keys.to_vec(),
        ..RunOptions::default()
    }
}

/// `visit` says whether it wants more.
pub fn for_each_run(
    plan: &Plan,
    names: &[String],
    visit: &mut dyn FnMut(Vec<Value>, Table) -> Result<bool>,
) -> Result<Receipt> {
    let job = |run: &mut Run<'_>| {
        let (Keyed { gathering, key }, budget) = (
            Keyed::new(run.binding, names, KeyRule::Any)?,
            &run.context.budget,
        );
        let (mut held, mut breaks) = (
            Held::new(run, plan, &gathering.layout)?,
            Breaks::new(KeyFormat::new(&gathering.keys, plan.float_order), budget),
        );
        let (mut ends, mut more) = (Buffer::new(budget), true);
        let mut hand_out = |held: &mut Held<'_>, ends: &[u64]| {
            let Some(&last) = ends.last().filter(|&&last| last > 0) else {
                return Ok(true);
            };
            let (table, mut start) = (held.turn_over(last)?, 0);
            for &end in ends.iter().filter(|&&end| end > 0) {
                if !visit(
                    key_values(&table, &key, start)?,
                    table.slice(std::mem::replace(&mut start, end)..end),
                )? {
                    return Ok(false);
                }
            }
            Ok(true)
        };
        run.gather(&gathering, |block| {
            ends.clear();
            breaks.find(&block, |row| ends.push(held.writer.rows() + row))?;
            held.writer.push(block)?;
            hand_out(&mut held, &ends).inspect(|&wants| more = wants)
        })?;
        let rest = if more { held.writer.rows() } else { 0 };
        hand_out(&mut held, &[rest]).map(drop)
    };
    Ok(execute(plan, options(names), job)?.1)
}

pub fn for_each_window(
    plan: &Plan,
    size: u64,
    visit: &mut dyn FnMut(Table) -> Result<bool>,
) -> Result<Receipt> {
    check_size(size)?;
    let job = |run: &mut Run<'_>| {
        let gathering = Gathering::spelled(run.binding, &run.binding.select, &[], KeyRule::Any);
        let (mut held, mut more) = (Held::new(run, plan, &gathering.layout)?, true);
        let mut hand_out = |held: &mut Held<'_>| {
            let count = held.writer.rows().saturating_sub(size - 1);
            let table = held.turn_over(count)?;
            (0..count).try_fold(true, |more, start| {
                Ok(more && visit(table.slice(start..start + size))?)
            })
        };
        run.gather(&gathering, |block| {
            held.writer.push(block)?;
            // Waiting for twice the size means that each row is carried over at most once.
            if held.writer.rows() / 2 >= size {
                hand_out(&mut held).inspect(|&wants| more = wants)
            } else {
                Ok(true)
            }
        })?;
        if more {
            hand_out(&mut held).map(drop)
        } else {
            Ok(())
        }
    };
    Ok(execute(plan, options(&[]), job)?.1)
}
