//! Groups, runs and windows. Each is a range of the rows of one table, so none is copied.

use crate::runtime::memory::Share;
use std::{ops::Range, sync::Arc};

use tamis_core::{
    Result,
    budget::{Budget, Buffer},
    error::usage,
    name::Name,
    schema::{Field, Schema},
    types::{DataType, traits},
    value::{Value, value},
};

use super::{
    index::first_rows,
    key::{KeyFormat, Keys},
};
use crate::{
    exec::{
        binding::{Binding, columns},
        gather::{Gathering, KeyRule},
        source::RunOptions,
        table::Table,
    },
    ops::jobs::collect_in,
    plan::Plan,
    runtime::context::Context,
    storage::{Block, Cursor, Layout, Store, StoreWriter, sort::sort},
};

#[derive(Clone, Debug)]
pub struct Groups {
    /// `group`, `run` or `window`.
    pub(super) label: &'static str,
    /// Its schema names the selected columns.
    pub table: Table,
    /// Each key column, and its place in the table's store.
    pub key: Vec<(Field, usize)>,
    bounds: Bounds,
}

#[derive(Clone, Debug)]
enum Bounds {
    /// The first row of each, and then the number of rows.
    Starts(Arc<Store>),
    Windows(u64),
}

/// What is gathered for groups: the selected columns, and then the key's other columns.
pub(super) struct Keyed {
    pub gathering: Gathering,
    pub key: Vec<(Field, usize)>,
}

impl Keyed {
    pub fn new(binding: &Binding, names: &[String], rule: KeyRule) -> Result<Self> {
        let (key, mut shown) = (columns(&binding.schema, names)?, binding.select.clone());
        let place = |&column: &usize| {
            let place = shown
                .iter()
                .position(|&own| own == column)
                .unwrap_or(shown.len());
            shown.extend((place == shown.len()).then_some(column));
            (binding.schema.fields()[column].clone(), place)
        };
        let placed = key.iter().map(place).collect();
        Ok(Self {
            gathering: Gathering::spelled(binding, &shown, &key, rule),
            key: placed,
        })
    }
}

/// The fields of a key, each with its column.
type KeyColumns = Vec<(Field, usize)>;

fn collect_keyed(
    context: &Arc<Context>,
    plan: &Plan,
    names: &[String],
    rule: KeyRule,
) -> Result<(Table, KeyFormat, KeyColumns)> {
    let key = std::cell::Cell::new(Vec::new());
    let gather = |binding: &Binding| -> Result<(Gathering, Schema)> {
        let keyed = Keyed::new(binding, names, rule)?;
        let is_inexact = |field: &Field| {
            traits(field.data_type()).float.is_some() || field.data_type() == DataType::Nested
        };
        if let Some((field, _)) = keyed
            .key
            .iter()
            .find(|(field, _)| rule == KeyRule::Present && is_inexact(field))
        {
            let (name, data_type) = (Name(field.name()), field.data_type());
            return Err(usage(format_args!(
                "{name} is {data_type}, and the key of a group must have an exact type, such as a Decimal"
            )));
        }
        key.set(keyed.key);
        Ok((keyed.gathering, binding.output.clone()))
    };
    let (table, gathering) = collect_in(
        context,
        plan,
        RunOptions {
            keys: names.to_vec(),
            ..RunOptions::default()
        },
        Share::UNGROUPED_ROWS,
        gather,
    )?;
    Ok((
        table,
        KeyFormat::new(&gathering.keys, plan.float_order),
        key.take(),
    ))
}

pub fn group_by(plan: &Plan, names: &[String]) -> Result<Groups> {
    let context = &Context::new(plan)?;
    let (table, format, key) = collect_keyed(context, plan, names, KeyRule::Present)?;
    let firsts = first_rows(&[(&table.store, &format)], context)?;
    let [store, firsts] = sort(table.store.clone(), firsts, context)?;
    let (table, mut starts, mut last) = (
        table.over(store),
        StoreWriter::new(&Layout::new([]), Share::ROW_NUMBERS, context),
        None,
    );
    firsts.each(context, |first, block| {
        let mut changes = (first..)
            .zip(block.origins())
            .filter(|&(_, &group)| last.replace(group) != Some(group));
        changes.try_for_each(|(row, _)| starts.push_number(row))
    })?;
    Groups::from_starts("group", table, key, starts, context)
}

/// Finds the rows whose key differs from that of the row before.
pub(super) struct Breaks {
    format: KeyFormat,
    keys: Keys,
    /// Empty before the first row, as no key is.
    last: Buffer<u8>,
}

impl Breaks {
    pub fn new(format: KeyFormat, budget: &Budget) -> Self {
        Self {
            format,
            keys: Keys::new(budget),
            last: Buffer::new(budget),
        }
    }

    pub fn find(&mut self, block: &Block, mut found: impl FnMut(u64) -> Result<()>) -> Result<()> {
        self.format.encode(block, &mut self.keys)?;
        for row in 0..block.rows() {
            if self.keys.get(row) != &self.last[..] {
                self.last.clear();
                self.last.extend(self.keys.get(row))?;
                found(row as u64)?;
            }
        }
        Ok(())
    }
}

pub fn runs_by(plan: &Plan, names: &[String]) -> Result<Groups> {
    let context = &Context::new(plan)?;
    let (table, format, key) = collect_keyed(context, plan, names, KeyRule::Any)?;
    let (mut starts, mut breaks) = (
        StoreWriter::new(&Layout::new([]), Share::UNGROUPED_ROWS, context),
        Breaks::new(format, &context.budget),
    );
    table.store.each(context, |first, block| {
        breaks.find(block, |row| starts.push_number(first + row))
    })?;
    Groups::from_starts("run", table, key, starts, context)
}

pub(super) fn check_size(size: u64) -> Result<()> {
    if size == 0 {
        Err(usage("the size of a window must be at least 1"))
    } else {
        Ok(())
    }
}

pub fn windows(plan: &Plan, size: u64) -> Result<Groups> {
    check_size(size)?;
    let gather = |binding: &Binding| {
        Ok((
            Gathering::spelled(binding, &binding.select, &[], KeyRule::Any),
            binding.output.clone(),
        ))
    };
    let (table, _) = collect_in(
        &Context::new(plan)?,
        plan,
        RunOptions::default(),
        Share::TABLE,
        gather,
    )?;
    Ok(Groups {
        label: "window",
        table,
        key: Vec::new(),
        bounds: Bounds::Windows(size),
    })
}

impl Groups {
    fn from_starts(
        label: &'static str,
        mut table: Table,
        key: Vec<(Field, usize)>,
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

    pub fn count(&self) -> u64 {
        match &self.bounds {
            Bounds::Starts(starts) => starts.rows - 1,
            Bounds::Windows(size) => self.table.row_count().saturating_sub(size - 1),
        }
    }

    /// Gives the rows of a group by its number, quickly if they are asked for in order.
    pub fn ranges(&self, budget: &Budget) -> impl FnMut(u64) -> Result<Range<u64>> + use<> {
        let (mut starts, size) = match &self.bounds {
            Bounds::Starts(starts) => (Some(Cursor::new(starts, budget)), 0),
            Bounds::Windows(size) => (None, *size),
        };
        move |number| {
            starts.as_mut().map_or(Ok(number..number + size), |starts| {
                Ok(starts.number(number)?..starts.number(number + 1)?)
            })
        }
    }

    /// The key and the items of the group with these rows.
    pub fn group(&self, rows: Range<u64>) -> Result<(Vec<Value>, Table)> {
        Ok((
            key_values(&self.table, &self.key, rows.start)?,
            self.table.slice(rows),
        ))
    }
}

pub(super) fn key_values(table: &Table, key: &[(Field, usize)], row: u64) -> Result<Vec<Value>> {
    table.with_row(row, |block, row| {
        key.iter()
            .map(|(field, place)| value(block.value(*place, row), field.data_type()))
            .collect()
    })
}
