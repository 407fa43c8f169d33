//! The first row with each key, and the number of rows with each key.
//!
//! Both operations keep a row as a candidate unless the index knows that its key came before. A row
//! that the index deferred may still be a repeat, so the candidates are filtered once the index has
//! read its spill files. **The index numbers the candidates, not the rows of the source.**

use std::sync::Arc;

use tamis_core::{Result, budget::Buffer, schema::Field, types::DataType, value::Cell};

use super::{
    generated::{OutputColumn, layout_of, schema_of},
    index::{Index, Seen},
    key::{KeyFormat, Keys},
};
use crate::{
    exec::{
        binding::columns,
        gather::{GatherSpec, KeyRule},
        run::Run,
        source::RunOptions,
        table::Table,
    },
    formats::execute_in,
    ops::collect::CollectedRows,
    plan::Plan,
    runtime::{context::Context, memory::Share},
    storage::{
        Cursor, Layout, Store, StoreWriter,
        sort::{KeyedWriter, sort},
    },
};

/// The first row with each key. If `key` is empty, whole rows are compared.
pub fn unique(plan: &Plan, key: &[String]) -> Result<Table> {
    let context = Context::new(plan)?;
    let options = RunOptions {
        holds_rows: true,
        needs_values: key.is_empty(),
        keys: key.to_vec(),
        ..RunOptions::default()
    };
    let (rows, receipt) = execute_in(&context, plan, options, |run| unique_rows(run, plan, key))?;
    Ok(rows.into_table(receipt))
}

fn unique_rows(run: &mut Run<'_>, plan: &Plan, names: &[String]) -> Result<CollectedRows> {
    let binding = run.binding;
    let key = if names.is_empty() {
        binding.select.clone()
    } else {
        columns(&binding.schema, names)?
    };
    let gathering = GatherSpec::with_raw_text(binding, &binding.select, &key, KeyRule::Any);
    let candidates = Candidates::find(run, plan, &gathering, None)?;
    let store = if candidates.listed.rows == 0 {
        candidates.rows
    } else {
        candidates.filter(&candidates.rows.layout, run.context)?
    };
    Ok(CollectedRows {
        store,
        schema: binding.output.clone(),
        missing: binding.source.missing.clone(),
    })
}

/// Each key, and the number of rows that have it. A row counts once, or as often as its value in
/// the column `weight` says.
pub fn tally(plan: &Plan, key: &[String], weight: Option<usize>) -> Result<Table> {
    let context = Context::new(plan)?;
    let options = RunOptions {
        holds_rows: true,
        keys: key.to_vec(),
        ..RunOptions::default()
    };
    let (rows, receipt) = execute_in(&context, plan, options, |run| {
        tally_rows(run, plan, key, weight)
    })?;
    Ok(rows.into_table(receipt))
}

fn tally_rows(
    run: &mut Run<'_>,
    plan: &Plan,
    names: &[String],
    weight: Option<usize>,
) -> Result<CollectedRows> {
    let binding = run.binding;
    let key = columns(&binding.schema, names)?;
    let gathered: Vec<usize> = key.iter().copied().chain(weight).collect();
    let rule = match weight {
        Some(_) => KeyRule::Any,
        None => KeyRule::Collapse,
    };
    let gathering = GatherSpec::with_raw_text(binding, &gathered, &key, rule);
    let weight_column = match weight {
        Some(_) => key.len(),
        // Collapsing adds a last column that says how many rows each row stands for.
        None => gathering.layout.origin() - 1,
    };
    let candidates = Candidates::find(run, plan, &gathering, Some(weight_column))?;

    let mut output = Vec::new();
    for &column in &key {
        let field = binding.schema.fields()[column].clone();
        output.push(OutputColumn::from_input(
            field,
            binding.has_raw_text(column),
        ));
    }
    output.push(OutputColumn::added(Field::new("count", DataType::Int64)));
    let layout = layout_of(&output);
    let schema = schema_of(output)?;
    Ok(CollectedRows {
        store: candidates.filter(&layout, run.context)?,
        schema,
        missing: binding.source.missing.clone(),
    })
}

/// The rows that may be the first with their key, and what decides which of them are.
struct Candidates {
    rows: Arc<Store>,
    /// Numbers of candidates, in ascending order. With `counts` these are the first with their
    /// key, and without it they are the repeats.
    listed: Arc<Store>,
    /// For each listed candidate, the total weight of the rows with its key.
    counts: Option<Arc<Store>>,
}

impl Candidates {
    /// Reads the source. Keys are counted if there is a `weight_column` among those gathered.
    fn find(
        run: &mut Run<'_>,
        plan: &Plan,
        gathering: &GatherSpec,
        weight_column: Option<usize>,
    ) -> Result<Self> {
        let context = &**run.context;
        let is_counting = weight_column.is_some();
        let format = KeyFormat::new(&gathering.keys, plan.float_order);
        let mut index = Index::new(context, is_counting)?;
        let mut writer = StoreWriter::new(&gathering.layout, Share::UNGROUPED_ROWS, context);
        let mut keys = Keys::new(&context.budget);
        let mut kept = Buffer::new(&context.budget);
        run.gather(gathering, |block| {
            format.encode(&block, &mut keys)?;
            kept.clear();
            let weights = weight_column.map(|column| block.numbers(column));
            index.insert_rows(
                block.rows(),
                |row| (keys.get(row), weights.map_or(1, |weights| weights[row])),
                writer.rows(),
                |row, number, seen| match seen {
                    Seen::Before(_) => Ok(number),
                    Seen::New | Seen::Deferred => {
                        kept.push(row as u32)?;
                        Ok(number + 1)
                    }
                },
            )?;
            if kept.len() == block.rows() {
                writer.push(block)?;
            } else {
                writer.copy(&block, &kept, |_, _, _| Ok(()))?;
            }
            Ok(true)
        })?;
        let rows = writer.finish()?;

        let mut list = KeyedWriter::new(context);
        if is_counting {
            index.finish(&mut |_, _| Ok(()), &mut |first, count| {
                list.push(first, count)
            })?;
        } else {
            index.finish(
                &mut |repeat, first| list.push(repeat, first),
                &mut |_, _| Ok(()),
            )?;
        }
        let [values, listed] = list.finish()?;
        let [values, listed] = sort(values, listed, context)?;
        Ok(Self {
            rows,
            listed,
            counts: is_counting.then_some(values),
        })
    }

    /// Copies the candidates that are the first with their key. If keys were counted, the last
    /// column of `layout` receives the counts.
    fn filter(&self, layout: &Arc<Layout>, context: &Context) -> Result<Arc<Store>> {
        let budget = &context.budget;
        let mut writer = StoreWriter::new(layout, Share::RESULT, context);
        let mut kept = Buffer::new(budget);
        let mut listed = Cursor::new(&self.listed, budget);
        let mut counts = self
            .counts
            .as_ref()
            .map(|counts| Cursor::new(counts, budget));
        let keeps_listed = counts.is_some();
        let listed_count = self.listed.rows;
        let mut next_listed = 0;
        self.rows.each(context, |block_start, block| {
            let first_listed = next_listed;
            kept.clear();
            for row in 0..block.rows() {
                let is_listed = next_listed < listed_count
                    && listed.number(next_listed)? == block_start + row as u64;
                next_listed += u64::from(is_listed);
                if is_listed == keeps_listed {
                    kept.push(row as u32)?;
                }
            }
            writer.copy(block, &kept, |output, offset, position| {
                let Some(counts) = &mut counts else {
                    return Ok(());
                };
                let count = counts.number(first_listed + position as u64)?;
                output.set(layout.origin() - 1, offset, Cell::Int(count.into()))
            })
        })?;
        writer.finish()
    }
}
