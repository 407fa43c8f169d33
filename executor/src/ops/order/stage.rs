//! Drives a run into a sort, and gives the sorted rows as a source.

use tamis_core::{Result, types::DataType};

use super::{
    limit::{Bound, Limiter},
    per_key::LimitPerKey,
    sink::OrderSink,
    source::SortedRows,
};
use crate::{
    exec::{
        binding::Binding,
        columns::SourceColumns,
        commit::Delivery,
        gather::{GatherSpec, KeyRule},
        run::Run,
        source::RunOptions,
    },
    plan::SortKey,
    runtime::memory::Share,
    storage::sort::{KeyFormat, Sorter},
};

/// A stable sort, and how many rows of it are wanted.
#[derive(Clone, Debug)]
pub struct Order {
    /// Without keys, the rows stay in their order.
    pub keys: Vec<SortKey>,
    /// The most rows in the result.
    pub limit: Option<u64>,
    /// If the next step keeps only so many rows of each key, the others need not be in the result.
    pub limit_per_key: Option<(u64, Vec<String>)>,
}

fn selected_columns(binding: &Binding, options: &RunOptions) -> SourceColumns {
    let selected = binding.select.iter();
    SourceColumns {
        has_raw_text: selected
            .map(|&column| binding.has_raw_text(column) && !options.ignores_spelling)
            .collect(),
        has_printed_lines: options.line_format.is_some(),
        missing: binding.source.missing.clone(),
        ..SourceColumns::of(binding.output.clone())
    }
}

/// Reads all rows, and gives them in order. `key_columns` has the column of each key.
pub fn sort_rows(
    order: &Order,
    key_columns: &[usize],
    options: &RunOptions,
    run: &mut Run<'_>,
) -> Result<SortedRows> {
    let Run {
        context,
        binding,
        memory,
        ..
    } = *run;
    let memory = memory.for_rows_of(binding.select.len());
    let mut format = KeyFormat::new(run.pass.float_order);
    for (key, &column) in order.keys.iter().zip(key_columns) {
        format.push(column, &binding.schema.fields()[column], key.is_descending)?;
    }
    let keys = format.columns();
    let mut spec = if let Some(line_format) = &options.line_format {
        let are_printed = line_format.printer(binding, context, memory)?.is_some();
        GatherSpec::lines(binding, &keys, are_printed)
    } else if options.ignores_spelling {
        GatherSpec::values_with_keys(binding, &keys)
    } else {
        GatherSpec::with_raw_text(binding, &binding.select, &keys, KeyRule::Any)
    };
    let bound = Bound::default();
    let share = match order.limit {
        // The rows that were kept are read while the next ones are held.
        Some(_) => Share::SORT_WORKSPACE.among(2),
        None if options.is_written => Share::WRITTEN_SORT,
        None => Share::SORT_WORKSPACE,
    };
    if order.limit.is_none() {
        let layout = spec.layout.clone();
        spec = spec.with_codes(|position| layout.kind(position).0 != DataType::Nested);
    }
    let mut sorter = Sorter::new(&spec.layout, &format, &spec.keys, share, context)?;
    match order.limit {
        Some(limit) => sorter.limit = limit,
        None => {
            sorter.stored_layout = spec.shown_layout();
            sorter.stores_codes = true;
        }
    }
    let limiter = Limiter {
        context,
        format: &format,
        first_key: spec.keys.first().copied(),
        bound: &bound,
    };
    let per_key = order.limit_per_key.as_ref().and_then(|limit| {
        LimitPerKey::new(
            limit,
            (&order.keys, key_columns),
            binding,
            run.pass.float_order,
        )
    });
    let new_sink = || {
        let mut sink = OrderSink::new(&spec, &format, order.limit, &bound, context, memory)?;
        if let Some(line_format) = &options.line_format {
            sink.printer = line_format.printer(binding, context, memory)?;
        }
        if let Some(per_key) = &per_key {
            sink.per_key = Some(per_key.filter(context, memory)?);
        }
        Ok(sink)
    };
    run.memory = memory;
    run.drive(new_sink, |delivery| {
        if let Delivery::Block(block) = delivery {
            sorter.push(block)?;
            limiter.cut_if_large(&mut sorter)?;
        }
        Ok(true)
    })?;
    limiter.cut(&mut sorter)?;
    Ok(SortedRows {
        blocks: sorter.take_sorted()?,
        columns: selected_columns(binding, options),
    })
}
