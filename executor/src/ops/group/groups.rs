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
        run::Run,
        table::Table,
    },
    plan::Grouping,
    runtime::{context::Context, memory::Share},
    storage::{Cursor, Layout, Store, StoreWriter, sort::sort},
};

/// The groups, runs or windows of a table, numbered from 0.
#[derive(Clone, Debug)]
pub struct Groups {
    /// Which rows make a group.
    pub grouping: Grouping,
    /// All the rows. Its schema names the selected columns.
    pub table: Table,
    /// The columns of the key.
    pub key: Vec<KeyColumn>,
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

/// Drives a run, and finds the groups of its rows, in the order of their first rows. The `rule` is
/// for groups by key: under [`KeyRule::Present`], a key may be neither missing nor a float.
pub fn find(grouping: &Grouping, rule: KeyRule, run: &mut Run<'_>) -> Result<Groups> {
    let names = match grouping {
        Grouping::Key(names) | Grouping::Runs(names) => names,
        &Grouping::Windows(size) => {
            return windows(size, &GatherSpec::as_written(run.binding), run);
        }
    };
    let is_by_key = matches!(grouping, Grouping::Key(_));
    let rule = if is_by_key { rule } else { KeyRule::Any };
    let KeyedGathering { gathering, key } = KeyedGathering::new(run.binding, names, rule)?;
    if rule == KeyRule::Present {
        check_exact(key.iter().map(|part| &part.field))?;
    }
    let mut table = run.collect(&gathering, Share::UNGROUPED_ROWS)?;
    let format = KeyFormat::new(&gathering.keys, run.pass.float_order);
    let context = &**run.context;
    let mut starts = StoreWriter::new(&Layout::new([]), Share::ROW_NUMBERS, context);
    if is_by_key {
        table = bring_together(table, &format, &mut starts, context)?;
    } else {
        let mut finder = RunFinder::new(format, &context.budget);
        table.store.each(context, |block_start, block| {
            finder.find_starts(block, |row| starts.push_number(block_start + row))
        })?;
    }
    starts.push_number(table.row_count())?;
    Ok(Groups {
        grouping: grouping.clone(),
        table,
        key,
        bounds: Bounds::Starts(starts.finish()?),
    })
}

/// Drives a run, and finds its windows of `size` rows. They hold what `gathering` says.
pub fn windows(size: u64, gathering: &GatherSpec, run: &mut Run<'_>) -> Result<Groups> {
    if size == 0 {
        return Err(GroupError::EmptyWindow.into());
    }
    let table = run.collect(gathering, Share::UNGROUPED_ROWS)?;
    Ok(Groups::of_windows(Grouping::Windows(size), table, size))
}

/// Sorts the rows by the first row with their key, and lists the row at which each group `starts`.
fn bring_together(
    table: Table,
    format: &KeyFormat,
    starts: &mut StoreWriter<'_>,
    context: &Context,
) -> Result<Table> {
    let firsts = first_rows(&[(&table.store, format)], context)?;
    let [sorted_rows, sorted_firsts] = sort(table.store.clone(), firsts, context)?;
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
    Ok(table.over(sorted_rows))
}

/// Fails if a column of the key holds floats or nested values.
fn check_exact<'f>(key: impl Iterator<Item = &'f Field>) -> Result<()> {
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
    /// Each stretch of `size` consecutive rows of a table as a group.
    pub fn of_windows(grouping: Grouping, table: Table, size: u64) -> Self {
        Self {
            grouping,
            table,
            key: Vec::new(),
            bounds: Bounds::Windows { size },
        }
    }

    /// The selected columns, and then the other columns of the key.
    pub fn stored_fields(&self) -> Vec<Field> {
        let mut fields = self.table.schema.fields().to_vec();
        let selected = fields.len();
        let others = self.key.iter().filter(|part| part.column >= selected);
        fields.extend(others.map(|part| part.field.clone()));
        fields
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
