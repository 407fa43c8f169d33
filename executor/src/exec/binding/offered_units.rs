//! The units that a header offers, such as the `km` of `length [km]`.
//!
//! A column takes such a unit only when the plan needs it. **It is needed wherever the column meets
//! one in another unit of the same quantity**, or metres would be compared with kilometres as if
//! both were bare numbers. The same holds for a product of units, as in `km / h` beside `m/s`.

use std::collections::{BTreeMap, BTreeSet};

use tamis_core::{
    ErrorKind, Result,
    error::Cause,
    hint,
    hint::{Hint, Setting},
    name::Name,
    schema::{Field, Schema},
    types::{Family, type_info},
};
use tamis_parser::sniff::offered_unit;
use tamis_units::{Conversion, Unit, are_coherent};
use tamis_vm::{bind::Scope, computed::ComputedColumn, program::Program};

use super::Binding;
use crate::{
    exec::derived::Derived,
    plan::{Demands, Files},
};

/// Some columns must take the units that are offered for them, with which they are listed. A source of text
/// does that, and binds again. There is at least one.
#[derive(Debug, thiserror::Error)]
#[error("{} needs the unit in its name, because it meets a column in another", Name(.0[0].name()))]
struct UnitsNeeded(Vec<Field>);

impl Cause for UnitsNeeded {
    fn kind(&self) -> ErrorKind {
        ErrorKind::Condition
    }

    fn hint(&self) -> Option<Hint> {
        let mut advice = Hint::from("declare");
        for field in &self.0 {
            advice = hint![advice, " ", Setting::declare(field)];
        }
        Some(hint![
            advice,
            "; a column that is declared without a unit holds bare numbers"
        ])
    }

    fn unitless_columns(&self) -> Vec<&str> {
        self.0.iter().map(Field::name).collect()
    }
}

impl Binding {
    /// Notes the units that columns of the source could take, by their positions. It fails if one of
    /// them is needed, here or by the `demands` of the later steps.
    pub fn with_offered_units(
        mut self,
        offered: BTreeMap<usize, Unit>,
        demands: &Demands,
    ) -> Result<Self> {
        self.offered_units = offered;
        if self.offered_units.is_empty() {
            return Ok(self);
        }
        let programs = std::iter::once(&self.program)
            .chain(self.computed.values().map(ComputedColumn::conditions));
        let formulas = self.computed.values().map(ComputedColumn::columns);
        let mut sets = column_sets(programs, formulas, self.derived.as_ref(), &self.scope);
        if let Some(set) = &self.rules {
            sets.extend(column_sets(
                [&set.program],
                [],
                set.derived.as_ref(),
                &set.scope,
            ));
        }
        let position = |name: &String| self.scope.source.lookup(name);
        // All are named at once, since the plan may not bind while only some have their units.
        let mut needed = BTreeSet::new();
        for names in &demands.meetings {
            let columns = Vec::from_iter(names.iter().filter_map(position));
            needed.extend(self.beside_seconds(&columns));
            sets.push(columns);
        }
        for columns in &sets {
            needed.extend(
                columns
                    .iter()
                    .copied()
                    .filter(|&column| self.needs_unit(column, columns)),
            );
        }
        if needed.is_empty() {
            return Ok(self);
        }
        let fields = self.scope.source.fields();
        let with_unit = |column: usize| {
            let unit = self.possible_unit(column).cloned();
            fields[column].clone().with_unit(unit)
        };
        Err(UnitsNeeded(needed.into_iter().map(with_unit).collect()).into())
    }

    /// Fails if a unit in a name is needed, for a source whose columns take none unless it is declared. A
    /// union takes those of its files.
    pub fn without_needed_units(self, files: &Files, demands: &Demands) -> Result<Self> {
        if files.union {
            return Ok(self);
        }
        let fields = self.source.schema.fields();
        let mut offered = units_in_names(&self.source.schema);
        offered.retain(|&column, _| files.declaration(fields[column].name()).is_none());
        self.with_offered_units(offered, demands)
    }

    /// The unit that a column has, or else the one that is offered for it.
    pub fn possible_unit(&self, column: usize) -> Option<&Unit> {
        let offered = self.offered_units.get(&self.scope.origin(column));
        self.schema.fields()[column].unit().or(offered)
    }

    /// The selected columns, each with such a unit. Without it, the metres of another table would meet
    /// kilometres as bare numbers.
    pub fn output_with_units(&self) -> Vec<Field> {
        let fields = self.select.iter().zip(self.output.fields());
        fields
            .map(|(&column, field)| field.clone().with_unit(self.possible_unit(column).cloned()))
            .collect()
    }

    /// Whether a column needs its offered unit, among the columns that one test or formula reads.
    fn needs_unit(&self, column: usize, others: &[usize]) -> bool {
        let (None, Some(own)) = (
            self.schema.fields()[column].unit(),
            self.possible_unit(column),
        ) else {
            return false;
        };
        let units = others.iter().filter_map(|&other| self.possible_unit(other));
        let differs = |unit: &Unit| unit != own && Conversion::between(own, unit).is_ok();
        units.clone().any(differs) || !are_coherent(units)
    }

    /// Those among the columns of one amount that need their offered unit, because it is one of time and
    /// they meet the difference of two times, which is in seconds.
    fn beside_seconds(&self, columns: &[usize]) -> Vec<usize> {
        let fields = self.schema.fields();
        let is_time =
            |column: &&usize| type_info(fields[**column].data_type()).family.is_temporal();
        let (2.., Ok(seconds)) = (columns.iter().filter(is_time).count(), "s".parse()) else {
            return Vec::new();
        };
        let differs = |unit: &Unit| *unit != seconds && Conversion::between(unit, &seconds).is_ok();
        let needs_unit = |column: &usize| {
            fields[*column].unit().is_none() && self.possible_unit(*column).is_some_and(differs)
        };
        columns.iter().copied().filter(needs_unit).collect()
    }
}

/// The units that the names of some columns of numbers offer, unless those have one.
pub fn units_in_names(schema: &Schema) -> BTreeMap<usize, Unit> {
    let mut units = BTreeMap::new();
    for (column, field) in schema.fields().iter().enumerate() {
        if field.unit().is_none()
            && type_info(field.data_type()).family == Family::Number
            && let Some(unit) = offered_unit(field.name(), false)
        {
            units.insert(column, unit);
        }
    }
    units
}

/// The columns of the source that each test and each formula reads together.
fn column_sets<'a>(
    programs: impl IntoIterator<Item = &'a Program>,
    formulas: impl IntoIterator<Item = &'a [usize]>,
    derived: Option<&'a Derived>,
    scope: &Scope,
) -> Vec<Vec<usize>> {
    let kernels = programs.into_iter().flat_map(|program| program.kernels());
    let sets = kernels.map(|kernel| kernel.test.columns()).chain(formulas);
    let sets = sets.chain(derived.into_iter().flat_map(Derived::column_sets));
    sets.map(|columns| scope.source_columns(columns.iter().copied()))
        .collect()
}
