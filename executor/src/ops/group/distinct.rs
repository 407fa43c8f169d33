//! The first row for each key, and how many rows have each.
//!
//! Both keep a row as a candidate unless the index knows that its key came before. Candidates that
//! the index deferred are sifted once it has read its spill files.

use crate::runtime::memory::Share;
use std::sync::Arc;

use tamis_core::{
    Result,
    budget::Buffer,
    schema::{Field, Schema},
    types::DataType,
    value::Cell,
};

use super::{
    generated::with_free_names,
    index::{Index, Seen},
    key::{KeyFormat, Keys},
};
use crate::{
    exec::{
        binding::columns,
        gather::{Gathering, KeyRule},
        run::Run,
        source::RunOptions,
        table::Table,
    },
    formats::execute_in,
    plan::Plan,
    runtime::context::Context,
    storage::{
        Cursor, Layout, Store, StoreWriter,
        sort::{Numbered, Sorted, sort},
    },
};

/// The candidates. With `weights`, a column of the blocks, it gives each key's count by its first
/// candidate; without, the candidates that are repeats.
fn candidates(
    run: &mut Run<'_>,
    plan: &Plan,
    gathering: &Gathering,
    weights: Option<usize>,
) -> Result<(Arc<Store>, Sorted)> {
    let (context, format) = (
        &**run.context,
        KeyFormat::new(&gathering.keys, plan.float_order),
    );
    let (mut index, mut writer) = (
        Index::new(context, weights.is_some())?,
        StoreWriter::new(&gathering.layout, Share::UNGROUPED_ROWS, context),
    );
    let (mut keys, mut kept) = (Keys::new(&context.budget), Buffer::new(&context.budget));
    run.gather(gathering, |block| {
        format.encode(&block, &mut keys)?;
        kept.clear();
        let weights = weights.map(|column| block.numbers(column));
        index.take(
            block.rows(),
            |row| (keys.get(row), weights.map_or(1, |weights| weights[row])),
            writer.rows(),
            |row, number, seen| match seen {
                Seen::Before(_) => Ok(number),
                _ => kept.push(row as u32).map(|()| number + 1),
            },
        )?;
        if kept.len() == block.rows() {
            writer.push(block)
        } else {
            writer.copy(&block, &kept, |_, _, _| Ok(()))
        }
        .map(|()| true)
    })?;
    let (store, mut found) = (writer.finish()?, Numbered::new(context));
    match weights {
        Some(_) => index.finish(&mut |_, _| Ok(()), &mut |first, count| {
            found.push(first, count)
        })?,
        None => index.finish(
            &mut |number, first| found.push(number, first),
            &mut |_, _| Ok(()),
        )?,
    }
    let [values, numbers] = found.finish()?;
    Ok((store, sort(values, numbers, context)?))
}

/// Copies the candidates that are `listed`, each with its count; or without `counts`, those that
/// are not.
fn sift(
    store: &Store,
    listed: &Arc<Store>,
    counts: Option<&Arc<Store>>,
    layout: &Arc<Layout>,
    context: &Context,
) -> Result<Arc<Store>> {
    let (mut writer, mut rows, mut passed) = (
        StoreWriter::new(layout, Share::RESULT, context),
        Buffer::new(&context.budget),
        0,
    );
    let (mut list, mut counts) = (
        Cursor::new(listed, &context.budget),
        counts.map(|counts| Cursor::new(counts, &context.budget)),
    );
    store.each(context, |first, block| {
        let before = passed;
        rows.clear();
        for row in 0..block.rows() {
            let is_listed = passed < listed.rows && list.number(passed)? == first + row as u64;
            passed += u64::from(is_listed);
            if is_listed == counts.is_some() {
                rows.push(row as u32)?;
            }
        }
        writer.copy(block, &rows, |open, offset, at| match &mut counts {
            Some(counts) => open.set(
                layout.origin() - 1,
                offset,
                Cell::Int(counts.number(before + at as u64)?.into()),
            ),
            None => Ok(()),
        })
    })?;
    writer.finish()
}

/// Without a key, whole rows are compared.
pub fn unique(plan: &Plan, key: &[String]) -> Result<Table> {
    let context = Context::new(plan)?;
    let mode = RunOptions {
        holds_rows: true,
        needs_values: key.is_empty(),
        keys: key.to_vec(),
        ..RunOptions::default()
    };
    let ((store, schema, missing), receipt) = execute_in(&context, plan, mode, |run| {
        let binding = run.binding;
        let key = if key.is_empty() {
            binding.select.clone()
        } else {
            columns(&binding.schema, key)?
        };
        let (store, [_, repeats]) = candidates(
            run,
            plan,
            &Gathering::spelled(binding, &binding.select, &key, KeyRule::Any),
            None,
        )?;
        let store = if repeats.rows == 0 {
            store
        } else {
            sift(&store, &repeats, None, &store.layout, &context)?
        };
        Ok((
            store,
            binding.output.clone(),
            binding.source.missing.clone(),
        ))
    })?;
    Ok(Table::new(store, schema, missing, Arc::new(receipt)))
}

/// Each row counts once, or as often as its column `weight` says.
pub fn tally(plan: &Plan, key: &[String], weight: Option<usize>) -> Result<Table> {
    let context = Context::new(plan)?;
    let ((store, schema, missing), receipt) = execute_in(
        &context,
        plan,
        RunOptions {
            holds_rows: true,
            keys: key.to_vec(),
            ..RunOptions::default()
        },
        |run| {
            let (binding, key) = (run.binding, columns(&run.binding.schema, key)?);
            let shown: Vec<usize> = key.iter().copied().chain(weight).collect();
            let gathering = Gathering::spelled(
                binding,
                &shown,
                &key,
                if weight.is_some() {
                    KeyRule::Any
                } else {
                    KeyRule::Collapse
                },
            );
            let weights = weight.map_or(gathering.layout.origin() - 1, |_| key.len());
            let (store, [counts, firsts]) = candidates(run, plan, &gathering, Some(weights))?;
            let fields = key.iter().map(|&column| {
                (
                    binding.schema.fields()[column].clone(),
                    binding.has_raw_text(column),
                )
            });
            let fields = with_free_names(
                fields
                    .chain([(Field::new("count", DataType::Int64), false)])
                    .collect(),
                |at| at == key.len(),
            );
            let layout = Layout::new(
                fields
                    .iter()
                    .map(|(field, spelled)| (field.data_type(), *spelled)),
            );
            let schema = Schema::new(fields.into_iter().map(|(field, _)| field).collect())?;
            Ok((
                sift(&store, &firsts, Some(&counts), &layout, &context)?,
                schema,
                binding.source.missing.clone(),
            ))
        },
    )?;
    Ok(Table::new(store, schema, missing, Arc::new(receipt)))
}
