//! The units that a header offers, such as the `km` of `length [km]`.
//!
//! A column takes such a unit only when the plan needs it. **It is needed wherever the column meets
//! one in another unit of the same quantity**, or metres would be compared with kilometres as if
//! both were bare numbers. The same holds for a product of units, as in `km / h` beside `m/s`.

use std::collections::{BTreeMap, BTreeSet};

use tamis_core::{ErrorKind, Result, error::Cause, hint::Hint, name::Name, schema::Field};
use tamis_units::{Conversion, Unit, are_coherent};
use tamis_vm::{bind::Scope, computed::ComputedColumn, error::declare_unit_hint, program::Program};

use super::Binding;
use crate::{exec::derived::Derived, plan::Demands};

/// Some columns must take the units that are offered for them. Their source does that, and binds
/// again. There is at least one.
#[derive(Debug, thiserror::Error)]
#[error("{} needs its unit, because it meets a column in another", Name(.0[0].name()))]
struct UnitsNeeded(Vec<Field>);

impl Cause for UnitsNeeded {
    fn kind(&self) -> ErrorKind {
        ErrorKind::Condition
    }

    fn hint(&self) -> Option<Hint> {
        Some(declare_unit_hint(&self.0[0]))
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
        sets.extend(
            demands
                .meetings
                .iter()
                .map(|names| names.iter().filter_map(position).collect()),
        );
        // All are named at once, since the plan may not bind while only some have their units.
        let mut needed = BTreeSet::new();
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
        let needed = needed
            .into_iter()
            .map(|column: usize| fields[column].clone());
        Err(UnitsNeeded(needed.collect()).into())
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
