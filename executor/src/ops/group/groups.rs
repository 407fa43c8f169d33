//! Groups, runs and windows of collected rows.
//!
//! A group is all the rows with one key, a run is consecutive rows with one key, and a window is a
//! fixed number of consecutive rows. **Each is a range of the rows of one table**, so none is
//! copied. For groups, the table is first sorted to make that so.

use std::{ops::Range, sync::Arc};

use tamis_core::{
    Result,
    budget::Budget,
    schema::Field,
    types::{DataType, type_info},
    value::Value,
};

use super::{
    error::GroupError,
    first_rows::first_rows,
    key::{KeyFormat, RunFinder},
    key_columns::{KeyColumn, KeyedGathering, key_values},
};
use crate::{
    exec::{
        gather::{GatherSpec, KeyRule},
        source::RunOptions,
        table::Table,
    },
    ops::collect::collect_in,
    plan::Plan,
    runtime::{context::Context, memory::Share},
    storage::{Cursor, Layout, Store, StoreWriter, sort::sort},
};

/// The groups, runs or windows of a table, numbered from 0.
#[derive(Clone, Debug)]
pub struct Groups {
    /// The name of the column that numbers them in a flat table: `group`, `run` or `window`.
    pub(super) label: &'static str,
    /// All the rows. Its schema names the selected columns.
    pub table: Table,
    pub(super) key: Vec<KeyColumn>,
    bounds: Bounds,
}

/// Where each group starts and ends.
#[derive(Clone, Debug)]
enum Bounds {
    /// The first row of each, and then the number of rows.
    Starts(Arc<Store>),
    /// One starts at every row that leaves room for it.
    Windows { size: u64 },
}

/// Collected rows, and the way to read their key.
struct KeyedTable {
    table: Table,
    format: KeyFormat,
    key: Vec<KeyColumn>,
}

/// Groups the rows by the named columns. Groups are in the order of their first rows.
pub fn group_by(plan: &Plan, names: &[String]) -> Result<Groups> {
    group_under(KeyRule::Present, plan, names)
}

/// The same, but a key may be a float, and a missing one is a group of its own.
pub(super) fn group_by_any(plan: &Plan, names: &[String]) -> Result<Groups> {
    group_under(KeyRule::Any, plan, names)
}

fn group_under(rule: KeyRule, plan: &Plan, names: &[String]) -> Result<Groups> {
    let context = &Context::new(plan)?;
    let KeyedTable { table, format, key } = collect_keyed(context, plan, names, rule)?;
    let firsts = first_rows(&[(&table.store, &format)], context)?;
    let [sorted_rows, sorted_firsts] = sort(table.store.clone(), firsts, context)?;
    let table = table.over(sorted_rows);
    let mut starts = StoreWriter::new(&Layout::new([]), Share::ROW_NUMBERS, context);
    let mut previous_group = None;
    sorted_firsts.each(context, |block_start, block| {
        for (row, &group) in (block_start..).zip(block.origins()) {
            if previous_group != Some(group) {
                previous_group = Some(group);
                starts.push_number(row)?;
            }
        }
        Ok(())
    })?;
    Groups::from_starts("group", table, key, starts, context)
}

/// Cuts the rows wherever the value of a named column changes.
pub fn runs_by(plan: &Plan, names: &[String]) -> Result<Groups> {
    let context = &Context::new(plan)?;
    let KeyedTable { table, format, key } = collect_keyed(context, plan, names, KeyRule::Any)?;
    let mut starts = StoreWriter::new(&Layout::new([]), Share::UNGROUPED_ROWS, context);
    let mut finder = RunFinder::new(format, &context.budget);
    table.store.each(context, |block_start, block| {
        finder.find_starts(block, |row| starts.push_number(block_start + row))
    })?;
    Groups::from_starts("run", table, key, starts, context)
}

/// Every window of `size` consecutive rows.
pub fn windows(plan: &Plan, size: u64) -> Result<Groups> {
    if size == 0 {
        return Err(GroupError::EmptyWindow.into());
    }
    let context = Context::new(plan)?;
    let options = RunOptions::default();
    let (table, _) = collect_in(&context, plan, options, Share::TABLE, |binding| {
        Ok(GatherSpec::as_written(binding))
    })?;
    Ok(Groups {
        label: "window",
        table,
        key: Vec::new(),
        bounds: Bounds::Windows { size },
    })
}

fn collect_keyed(
    context: &Arc<Context>,
    plan: &Plan,
    names: &[String],
    rule: KeyRule,
) -> Result<KeyedTable> {
    let options = RunOptions {
        keys: names.to_vec(),
        ..RunOptions::default()
    };
    let mut key = Vec::new();
    let (table, gathering) =
        collect_in(context, plan, options, Share::UNGROUPED_ROWS, |binding| {
            let keyed = KeyedGathering::new(binding, names, rule)?;
            if rule == KeyRule::Present {
                check_exact(keyed.key.iter().map(|part| &part.field))?;
            }
            key = keyed.key;
            Ok(keyed.gathering)
        })?;
    let format = KeyFormat::new(&gathering.keys, plan.float_order);
    Ok(KeyedTable { table, format, key })
}

/// Fails if a column of the key holds floats or nested values.
pub(super) fn check_exact<'f>(key: impl Iterator<Item = &'f Field>) -> Result<()> {
    for field in key {
        let data_type = field.data_type();
        if type_info(data_type).float.is_some() || data_type == DataType::Nested {
            let column = field.name().into();
            return Err(GroupError::InexactKey { column, data_type }.into());
        }
    }
    Ok(())
}

impl Groups {
    fn from_starts(
        label: &'static str,
        mut table: Table,
        key: Vec<KeyColumn>,
        mut starts: StoreWriter<'_>,
        context: &Context,
    ) -> Result<Self> {
        starts.push_number(table.row_count())?;
        let bounds = Bounds::Starts(starts.finish()?);
        table.close_receipt(context);
        Ok(Self {
            label,
            table,
            key,
            bounds,
        })
    }

    /// The number of groups.
    pub fn count(&self) -> u64 {
        match &self.bounds {
            Bounds::Starts(starts) => starts.rows - 1,
            Bounds::Windows { size } => self.table.row_count().saturating_sub(size - 1),
        }
    }

    /// A function from the number of a group to its rows. It is fastest when called in order.
    pub fn ranges(&self, budget: &Budget) -> impl FnMut(u64) -> Result<Range<u64>> + use<> {
        enum Lookup {
            Starts(Cursor),
            Windows { size: u64 },
        }
        let mut lookup = match &self.bounds {
            Bounds::Starts(starts) => Lookup::Starts(Cursor::new(starts, budget)),
            Bounds::Windows { size } => Lookup::Windows { size: *size },
        };
        move |number| match &mut lookup {
            Lookup::Starts(starts) => Ok(starts.number(number)?..starts.number(number + 1)?),
            Lookup::Windows { size } => Ok(number..number + *size),
        }
    }

    /// The key and the items of the group that has these rows.
    pub fn group(&self, rows: Range<u64>) -> Result<(Vec<Value>, Table)> {
        let key = key_values(&self.table, &self.key, rows.start)?;
        Ok((key, self.table.slice(rows)))
    }
}
