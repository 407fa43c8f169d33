//! The first or the last row with each key.
//!
//! A row is kept as a candidate unless the index knows that its key came before. A row
//! that the index deferred may still be a repeat, so the candidates are filtered once the index has
//! read its spill files. **The index numbers the candidates, not the rows of the source.**

use std::sync::Arc;

use tamis_core::{Result, budget::Buffer};

use super::{first_rows::first_rows, key::KeyFormat, repeat_filter::RepeatFilter};
use crate::{
    exec::{
        binding::{Binding, columns},
        commit::Delivery,
        gather::{GatherSpec, KeyRule},
        run::Run,
        table::Table,
    },
    runtime::{context::Context, memory::Share},
    storage::{
        Cursor, Store, StoreWriter,
        keys::Seen,
        sort::{KeyedWriter, number_writer, sort},
    },
};

/// A table of keys holds each value of a longer row in more memory than a block does.
const MAX_NARROW_COLUMNS: usize = 4;

/// Whether the selected columns are so few that their values, in a table of keys, can stand for the rows.
pub fn is_narrow(binding: &Binding) -> bool {
    let keeps_lines = binding.source.has_json_lines && binding.keeps_rows_whole();
    (1..=MAX_NARROW_COLUMNS).contains(&binding.select.len()) && !keeps_lines
}

/// Drives a run, and gives the first row with each key. Without `names`, whole rows are compared.
pub fn unique(names: &[String], run: &mut Run<'_>) -> Result<Table> {
    let (key, gathering) = gathering_for(names, run.binding)?;
    let candidates = Candidates::find(run, &gathering, &key)?;
    let store = if candidates.repeats.rows == 0 {
        candidates.rows
    } else {
        candidates.filter(run.context)?
    };
    Ok(run.table(store))
}

/// The same for the last row with each key. It holds all rows, and they keep their order.
pub fn unique_last(names: &[String], run: &mut Run<'_>) -> Result<Table> {
    let context = &**run.context;
    let (_, gathering) = gathering_for(names, run.binding)?;
    let rows = run.collect(&gathering, Share::UNGROUPED_ROWS)?.store;
    let format = KeyFormat::new(&gathering.keys, run.pass.float_order);
    let firsts = first_rows(&[(&rows, &format)], context)?;
    let mut numbers = number_writer(context);
    for number in 0..rows.rows {
        numbers.push_number(number)?;
    }
    // This brings the rows of each key together, and all but the last of them are left out.
    let sorted = sort(numbers.finish()?, firsts, context)?;
    let [mut numbers, mut firsts] = sorted
        .each_ref()
        .map(|store| Cursor::new(store, &context.budget));
    let mut list = KeyedWriter::new(context);
    for next in 1..rows.rows {
        if firsts.number(next - 1)? == firsts.number(next)? {
            list.push(numbers.number(next - 1)?, 0)?;
        }
    }
    drop((sorted, numbers, firsts));
    let [unused, repeats] = list.finish()?;
    let [_, repeats] = sort(unused, repeats, context)?;
    Ok(run.table(Candidates { rows, repeats }.filter(context)?))
}

/// The columns of the key, and what is held of each row.
fn gathering_for(names: &[String], binding: &Binding) -> Result<(Vec<usize>, GatherSpec)> {
    let key = if names.is_empty() {
        binding.select.clone()
    } else {
        columns(&binding.schema, names)?
    };
    let gathering = GatherSpec::with_raw_text(binding, &binding.select, &key, KeyRule::Any);
    Ok((key, gathering))
}

/// The rows that may be the first with their key, and which of them are not.
struct Candidates {
    rows: Arc<Store>,
    /// The numbers of the candidates that are repeats, in ascending order.
    repeats: Arc<Store>,
}

impl Candidates {
    /// Reads the source.
    fn find(run: &mut Run<'_>, gathering: &GatherSpec, key: &[usize]) -> Result<Self> {
        let context = &**run.context;
        let order = run.pass.float_order;
        let format = KeyFormat::new(&gathering.keys, order);
        let mut index = format.index(&gathering.layout, context)?;
        let mut writer = StoreWriter::new(&gathering.layout, Share::UNGROUPED_ROWS, context);
        let mut kept = Buffer::new(&context.budget);
        let memory = run.memory;
        let new_sink = || RepeatFilter::new(gathering, key, order, context, memory);
        run.drive(new_sink, |delivery| {
            let Delivery::Block(block) = delivery else {
                return Ok(true);
            };
            kept.clear();
            format.insert_block(&block, &mut index, &context.budget, |row, seen| {
                let number = writer.rows() + kept.len() as u64;
                if !matches!(seen, Seen::Before(_)) {
                    kept.push(row as u32)?;
                }
                Ok(number)
            })?;
            if kept.len() == block.rows() {
                writer.push(block)?;
            } else {
                writer.copy(&block, &kept, |_, _, _| Ok(()))?;
            }
            Ok(true)
        })?;
        let rows = writer.finish()?;

        let mut list = KeyedWriter::new(context);
        index.finish(&mut |repeat, first| list.push(repeat, first))?;
        let [firsts, repeats] = list.finish()?;
        let [_, repeats] = sort(firsts, repeats, context)?;
        Ok(Self { rows, repeats })
    }

    /// Copies the candidates that are the first with their key.
    fn filter(&self, context: &Context) -> Result<Arc<Store>> {
        let budget = &context.budget;
        let mut writer = StoreWriter::new(&self.rows.layout, Share::RESULT, context);
        let mut kept = Buffer::new(budget);
        let mut repeats = Cursor::new(&self.repeats, budget);
        let mut next_repeat = 0;
        self.rows.each(context, |block_start, block| {
            kept.clear();
            for row in 0..block.rows() {
                if next_repeat < self.repeats.rows
                    && repeats.number(next_repeat)? == block_start + row as u64
                {
                    next_repeat += 1;
                } else {
                    kept.push(row as u32)?;
                }
            }
            writer.copy(block, &kept, |_, _, _| Ok(()))
        })?;
        writer.finish()
    }
}
