//! Finds the columns that are one, though each file spells the name in its own way.
//!
//! `Site` in one file and `site` in another become the column `Site`, and `temp [°C]` and
//! `temp (°F)` become `temp`. Kept apart, each would silently hold only some of the values.

use std::collections::BTreeMap;

use tamis_core::{
    schema::{Field, Schema},
    types::{Family, type_info},
};
use tamis_parser::{csv::folded_name, dialect::on, sniff::offered_unit};
use tamis_units::{Conversion, Unit};

use crate::{exec::source::Description, plan::Files};

/// One column of one file, by their positions.
#[derive(Clone, Copy)]
struct Member<'a> {
    file: usize,
    column: usize,
    field: &'a Field,
    unit: Option<&'a Unit>,
    /// Whether it holds numbers, or no value at all.
    may_be_numbers: bool,
}

impl<'a> Member<'a> {
    /// Its name without its unit.
    fn stem(self) -> &'a str {
        let name = self.field.name();
        self.unit.and(without_unit(name)).unwrap_or(name)
    }
}

/// For each file, the name in the union of each column that has another name there.
pub fn shared_names(described: &[&Description], files: &Files) -> Vec<BTreeMap<usize, String>> {
    let mut by_name: BTreeMap<String, Vec<Member<'_>>> = BTreeMap::new();
    let mut by_stem: BTreeMap<String, Vec<Member<'_>>> = BTreeMap::new();
    for (file, description) in described.iter().enumerate() {
        for (column, field) in description.columns.schema.fields().iter().enumerate() {
            let member = Member {
                file,
                column,
                field,
                unit: field.unit().or(description.offered_units.get(&column)),
                may_be_numbers: type_info(field.data_type()).family == Family::Number
                    || description.empty_columns.contains(&column),
            };
            let name = folded_name(field.name());
            by_name.entry(name).or_default().push(member);
            let stem = folded_name(member.stem());
            by_stem.entry(stem).or_default().push(member);
        }
    }
    let in_schema = files.schema.iter().flat_map(Schema::fields);
    let declared: BTreeMap<String, &str> = in_schema
        .chain(&files.types)
        .map(|field| (folded_name(field.name()), field.name()))
        .collect();
    let mut names = vec![BTreeMap::new(); described.len()];
    let mut share = |members: &[Member<'_>], name: &str| {
        for member in members {
            if member.field.name() == name {
                names[member.file].remove(&member.column);
            } else {
                names[member.file].insert(member.column, name.to_owned());
            }
        }
    };
    let ignores_case = files.sniff || on(files.dialect.loose_header);
    for (folded, members) in &by_name {
        // Keys that differ in case are two columns in one file of JSON, and so they are in several.
        let is_json = |member: &Member<'_>| described[member.file].columns.has_json_lines;
        if ignores_case && are_in_different_files(members) && !members.iter().all(is_json) {
            let first = members[0].field.name();
            share(members, declared.get(folded).unwrap_or(&first));
        }
    }
    for (folded, members) in &by_stem {
        let is_declared = |member: &Member<'_>| {
            let name = folded_name(member.field.name());
            name != *folded && declared.contains_key(&name)
        };
        if are_one_quantity(members) && !members.iter().any(is_declared) {
            share(members, declared.get(folded).unwrap_or(&members[0].stem()));
        }
    }
    names
}

/// What one file calls the column that a setting names. It may have another unit there.
pub fn spelling_in<'a>(schema: &'a Schema, name: &'a str) -> Option<&'a str> {
    if schema.lookup(name).is_some() {
        return Some(name);
    }
    let stem = |name: &'a str| offered_unit(name, false).and(without_unit(name));
    let wanted = folded_name(stem(name).unwrap_or(name));
    let names = schema.fields().iter().map(Field::name);
    let mut alike = names.filter(|own| stem(own).is_some_and(|own| folded_name(own) == wanted));
    alike.next().filter(|_| alike.next().is_none())
}

fn are_in_different_files(members: &[Member<'_>]) -> bool {
    members.is_sorted_by(|first, second| first.file < second.file)
}

/// What comes before the brackets at the end of a name.
fn without_unit(name: &str) -> Option<&str> {
    let (stem, _) = name
        .trim()
        .strip_suffix([']', ')'])?
        .split_once(['[', '('])?;
    Some(stem.trim_end()).filter(|stem| !stem.is_empty())
}

/// Whether their names differ, no file has two of them, and their units can be converted. A number without a
/// unit may be in any of those.
fn are_one_quantity(members: &[Member<'_>]) -> bool {
    let first = &members[0];
    let Some(unit) = members.iter().find_map(|member| member.unit) else {
        return false;
    };
    let converts = |member: &Member<'_>| match member.unit {
        Some(own) => Conversion::between(own, unit).is_ok(),
        None => member.may_be_numbers,
    };
    members
        .iter()
        .any(|member| folded_name(member.field.name()) != folded_name(first.field.name()))
        && are_in_different_files(members)
        && members.iter().all(converts)
}
