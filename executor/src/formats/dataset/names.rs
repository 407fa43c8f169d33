//! Finds the columns that are one quantity, though each file writes its own unit into the name.
//!
//! `temp [°C]` in one file and `temp (°F)` in another become the column `temp`. Kept apart, each
//! would silently hold only some of the readings.

use std::collections::{BTreeMap, BTreeSet};

use tamis_core::schema::Field;
use tamis_units::{Conversion, Unit};

use crate::{exec::source::Description, plan::Files};

/// One column of one file, by their positions.
struct Member<'a> {
    file: usize,
    column: usize,
    field: &'a Field,
    unit: Option<&'a Unit>,
}

/// For each file, the shared name of each such column that the plan does not declare under its own.
pub fn shared_names(described: &[&Description], files: &Files) -> Vec<BTreeMap<usize, String>> {
    let mut by_stem: BTreeMap<&str, Vec<Member<'_>>> = BTreeMap::new();
    for (file, description) in described.iter().enumerate() {
        for (column, field) in description.columns.schema.fields().iter().enumerate() {
            let unit = field.unit().or(description.offered_units.get(&column));
            let name = field.name();
            let stem = unit.and(without_unit(name)).unwrap_or(name);
            by_stem.entry(stem).or_default().push(Member {
                file,
                column,
                field,
                unit,
            });
        }
    }
    let mut names = vec![BTreeMap::new(); described.len()];
    for (stem, members) in by_stem {
        let is_declared = |member: &Member<'_>| {
            member.field.name() != stem && files.declaration(member.field.name()).is_some()
        };
        if are_one_quantity(&members) && !members.iter().any(is_declared) {
            for member in members {
                names[member.file].insert(member.column, stem.into());
            }
        }
    }
    names
}

/// What comes before the brackets at the end of a name.
fn without_unit(name: &str) -> Option<&str> {
    let (stem, _) = name
        .trim()
        .strip_suffix([']', ')'])?
        .split_once(['[', '('])?;
    Some(stem.trim_end()).filter(|stem| !stem.is_empty())
}

/// Whether their names differ, no file has two of them, and their units can be converted.
fn are_one_quantity(members: &[Member<'_>]) -> bool {
    let first = &members[0];
    let converts = |member: &Member<'_>| match (member.unit, first.unit) {
        (Some(own), Some(other)) => Conversion::between(own, other).is_ok(),
        _ => false,
    };
    let files: BTreeSet<usize> = members.iter().map(|member| member.file).collect();
    members
        .iter()
        .any(|member| member.field.name() != first.field.name())
        && files.len() == members.len()
        && members.iter().all(converts)
}
