//! The units that a header offers, such as the `km` of `length [km]`.
//!
//! A column takes such a unit only when the plan needs it. **It is needed wherever the column meets
//! one in another unit of the same quantity**, or metres would be compared with kilometres as if
//! both were bare numbers.

use std::collections::BTreeMap;

use tamis_core::{ErrorKind, Result, error::Cause, hint::Hint, name::Name, schema::Field};
use tamis_units::{Conversion, Unit};
use tamis_vm::{computed::ComputedColumn, error::declare_unit_hint};

use super::Binding;

/// A column must take the unit that is offered for it. Its source does that, and binds again.
#[derive(Debug, thiserror::Error)]
#[error("{} has no unit, and meets {}, which is in {unit}", Name(.column.name()), Name(.other))]
struct UnitNeeded {
    column: Field,
    other: String,
    unit: Unit,
}

impl Cause for UnitNeeded {
    fn kind(&self) -> ErrorKind {
        ErrorKind::Condition
    }

    fn hint(&self) -> Option<Hint> {
        Some(declare_unit_hint(&self.column))
    }

    fn unitless_column(&self) -> Option<&str> {
        Some(self.column.name())
    }
}

impl Binding {
    /// Notes the units that columns of the source could take, by their positions. It fails if one of
    /// them is needed.
    pub fn with_offered_units(mut self, offered: BTreeMap<usize, Unit>) -> Result<Self> {
        self.offered_units = offered;
        if self.offered_units.is_empty() {
            return Ok(self);
        }
        let programs = std::iter::once(&self.program)
            .chain(self.rules.iter().map(|rules| &rules.program))
            .chain(self.computed.values().map(ComputedColumn::conditions));
        let tests = programs.flat_map(|program| program.kernels());
        let formulas = self.computed.values().map(ComputedColumn::columns);
        for columns in tests.map(|kernel| kernel.test.columns()).chain(formulas) {
            self.check_units_of(columns)?;
        }
        Ok(self)
    }

    /// The unit that a column has, or else the one that is offered for it.
    pub fn possible_unit(&self, column: usize) -> Option<&Unit> {
        let offered = self.offered_units.get(&self.scope.origin(column));
        self.schema.fields()[column].unit().or(offered)
    }

    /// Checks the columns of the source that one test or one formula reads.
    fn check_units_of(&self, columns: &[usize]) -> Result<()> {
        let fields = self.scope.source.fields();
        for &column in columns {
            let (None, Some(own)) = (fields[column].unit(), self.possible_unit(column)) else {
                continue;
            };
            for &other in columns {
                if let Some(unit) = self.possible_unit(other)
                    && unit != own
                    && Conversion::between(own, unit).is_ok()
                {
                    let cause = UnitNeeded {
                        column: fields[column].clone(),
                        other: fields[other].name().into(),
                        unit: unit.clone(),
                    };
                    return Err(cause.into());
                }
            }
        }
        Ok(())
    }
}
