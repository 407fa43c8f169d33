//! The rows of one source, and which of its columns are compared with those of the other, in which
//! units.

use std::{collections::HashSet, sync::Arc};

use tamis_core::{
    Error, Result,
    error::{Cause, excerpt},
    schema::{Field, Schema},
};
use tamis_units::Unit;

use crate::{
    exec::{gather::KeyRule, source::RunOptions, table::Table},
    jobs::collect::collect_in,
    ops::group::{
        error::GroupError,
        key_columns::{KeyColumn, KeyedGathering, key_values},
    },
    planner::Query,
    runtime::{context::Context, memory::Share},
};

/// The characters of a key's value that an error shows.
const MAX_SHOWN_KEY_CHARS: usize = 60;

/// The rows of one of the two sources.
#[derive(Clone, Debug)]
pub(super) struct Side {
    /// The selected columns, and then the other columns of the key.
    pub table: Table,
    /// Where the key is in the table.
    pub key: Vec<KeyColumn>,
    /// For each column of the table, the unit that it has or that its header offers.
    units: Vec<Option<Unit>>,
}

impl Side {
    /// Reads a source. Also returns the columns of the store from which keys are encoded.
    pub fn collect(
        context: &Arc<Context>,
        plan: &Query,
        names: &[String],
    ) -> Result<(Self, Vec<usize>)> {
        let options = RunOptions {
            needs_values: true,
            keys: names.to_vec(),
            ..RunOptions::default()
        };
        let share = Share::ONE_OF_TWO_TABLES;
        let mut key = Vec::new();
        let mut units = Vec::new();
        let (table, gathering) = collect_in(context, plan, options, share, |binding| {
            let keyed = KeyedGathering::new(binding, names, KeyRule::Present)?;
            key = keyed.key;
            let unit_of = |&column: &usize| binding.possible_unit(column).cloned();
            units = binding.select.iter().map(unit_of).collect();
            for (part, name) in key.iter().zip(names) {
                units.resize(units.len().max(part.column + 1), None);
                let column = binding.schema.lookup(name);
                units[part.column] = column.as_ref().and_then(unit_of);
            }
            Ok(keyed.gathering)
        })?;
        Ok((Self { table, key, units }, gathering.keys))
    }

    pub fn key_fields(&self) -> Vec<Field> {
        self.key.iter().map(|part| part.field.clone()).collect()
    }

    /// The position and the field of each selected column outside the key.
    pub fn value_columns(&self) -> impl Iterator<Item = (usize, &Field)> {
        let fields = self.table.schema.fields().iter().enumerate();
        fields.filter(|(column, _)| !self.is_in_key(*column))
    }

    fn is_in_key(&self, column: usize) -> bool {
        self.key.iter().any(|part| part.column == column)
    }

    /// The error for two rows with the same key. Reading those rows can itself fail.
    pub fn duplicate_key(&self, side: &'static str, first: u64, second: u64) -> Result<Error> {
        let mut key = Vec::new();
        for value in key_values(&self.table, &self.key, first)? {
            let shown = excerpt(value.to_string().as_bytes(), MAX_SHOWN_KEY_CHARS);
            key.push(format!("\"{shown}\""));
        }
        let cause = GroupError::DuplicateKey {
            key,
            first_row: self.source_row(first)?,
            second_row: self.source_row(second)?,
            side,
        };
        let path = match &self.table.receipt.facts.sources[..] {
            [only] => only.path.as_deref(),
            _ => None,
        };
        Ok(cause.report().in_file(path).error())
    }

    /// The number that a row had in the source, from 1.
    pub fn source_row(&self, row: u64) -> Result<u64> {
        self.table
            .with_row(row, |block, row| block.origins()[row] + 1)
    }
}

/// Pairs the columns outside the key by their names. As everywhere, a name may differ in letter case
/// and outer spaces, if only one column then matches.
pub fn shared_columns(left: &Side, right: &Side) -> Vec<[usize; 2]> {
    let left_schema = &left.table.schema;
    let right_schema = &right.table.schema;
    let mut shared = Vec::new();
    for (left_column, left_field) in left.value_columns() {
        let Some(right_column) = right_schema.lookup(left_field.name()) else {
            continue;
        };
        let right_field = &right_schema.fields()[right_column];
        let is_mutual = left_schema.lookup(right_field.name()) == Some(left_column);
        if is_mutual && !right.is_in_key(right_column) {
            shared.push([left_column, right_column]);
        }
    }
    shared
}

/// Gives the columns of the key and the shared ones the units that their headers offer, where the
/// two sides differ in that. Otherwise 5 metres would be the same as 5 kilometres.
pub fn take_differing_units(mut sides: [&mut Side; 2], shared: &[[usize; 2]]) -> Result<()> {
    let key = sides[0].key.iter().zip(&sides[1].key);
    let key = key.map(|(left, right)| [left.column, right.column]);
    let mut differing: Vec<[usize; 2]> = key.chain(shared.iter().copied()).collect();
    differing.retain(|&[left, right]| {
        matches!((&sides[0].units[left], &sides[1].units[right]), (Some(a), Some(b)) if a != b)
    });
    for (position, side) in sides.iter_mut().enumerate() {
        let mut fields = side.table.schema.fields().to_vec();
        for column in differing.iter().map(|pair| pair[position]) {
            let in_key = side.key.iter_mut().filter(|part| part.column == column);
            let in_key = in_key.map(|part| &mut part.field);
            for field in in_key.chain(fields.get_mut(column)) {
                *field = field.clone().with_unit(side.units[column].clone());
            }
        }
        side.table.schema = Schema::new(fields)?;
    }
    Ok(())
}

/// The names of each side's columns that are neither in the key nor shared.
pub fn uncompared_names(sides: [&Side; 2], shared: &[[usize; 2]]) -> [Vec<String>; 2] {
    [0, 1].map(|side| {
        let compared: HashSet<usize> = shared.iter().map(|pair| pair[side]).collect();
        let columns = sides[side].value_columns();
        let others = columns.filter(|(column, _)| !compared.contains(column));
        others.map(|(_, field)| field.name().into()).collect()
    })
}
