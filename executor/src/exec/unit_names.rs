//! Keeps the unit in a column's name true of its values, since text output shows no other.

use tamis_core::{ErrorKind, Result, error::Cause, hint::Hint, name::Name, schema::Field};
use tamis_parser::sniff::offered_unit;
use tamis_units::{Conversion, Unit};

/// The name of a new column states another unit than the column has.
#[derive(Debug, thiserror::Error)]
#[error("the values of {} would be in {unit}, and not in {named}", Name(field.name()))]
struct MisleadingName {
    field: Field,
    unit: Unit,
    named: Unit,
}

impl Cause for MisleadingName {
    fn kind(&self) -> ErrorKind {
        ErrorKind::Usage
    }

    fn hint(&self) -> Option<Hint> {
        let name = name_with_unit(&self.field)?;
        let named = &self.named;
        Some(
            format!(
                "name it {}, or convert its source columns to {named}",
                Name(&name)
            )
            .into(),
        )
    }
}

/// A name such as `t [degC]` with the unit that its column has now, if that is another.
pub fn name_with_unit(field: &Field) -> Option<String> {
    let name = field.name().trim_end();
    let unit = field.unit()?;
    if offered_unit(name, false)? == *unit {
        return None;
    }
    let (open, close) = if name.ends_with(']') {
        ('[', ']')
    } else {
        ('(', ')')
    };
    let (stem, _) = name.split_once(open)?;
    Some(format!("{stem}{open}{unit}{close}"))
}

/// Fails if a step has given a column a name such as `mass (g)`, and its amounts are in another unit.
pub fn check_unit_in_name(field: &Field) -> Result<()> {
    let name = field.name().trim_end();
    // Without the space it may be the text of a call, such as `abs(m)`.
    if (name.ends_with(']') || name.contains(" ("))
        && let Some(unit) = field.unit()
        && let Some(named) = offered_unit(name, false)
        && Conversion::between(unit, &named).is_ok_and(|own| !own.is_identity())
    {
        let field = field.clone();
        let unit = unit.clone();
        return Err(MisleadingName { field, unit, named }.into());
    }
    Ok(())
}
