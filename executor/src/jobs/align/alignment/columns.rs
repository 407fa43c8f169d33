//! Decides which columns of the two sides are compared with each other, and in which units.

use std::collections::HashSet;

use tamis_core::{Result, schema::Schema};

use super::Side;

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
