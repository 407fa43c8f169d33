//! What Arrow says about a column beyond its type in tamis, so that it comes back as it went in: a
//! duration, a time zone, or an extension type.
//!
//! **It counts only while the field has the type and the unit that it was read with.**

use std::collections::HashMap;

use arrow_schema::{DataType as ArrowType, Field as ArrowField};
use tamis_core::{
    schema::{Field, carried, carrying},
    types::DataType,
};
use tamis_units::Unit;

/// The keys of a field's metadata that describe an extension type start with this.
const EXTENSION_PREFIX: &str = "ARROW:extension:";

/// The Arrow type that a column had.
pub struct Original {
    /// Its type, which for an extension type is the storage.
    pub arrow_type: ArrowType,
    /// The metadata of its extension type, if it has one.
    pub extension: HashMap<String, String>,
    data_type: DataType,
    unit: Option<Unit>,
}

impl Original {
    /// Attaches the description to a field, unless the field's type says it all.
    pub fn attach(field: Field, arrow: &ArrowField) -> Field {
        let extension: HashMap<String, String> = arrow
            .metadata()
            .iter()
            .filter(|(key, _)| key.starts_with(EXTENSION_PREFIX))
            .map(|(key, value)| (key.clone(), value.clone()))
            .collect();
        let is_duration_or_zoned = matches!(
            arrow.data_type(),
            ArrowType::Duration(_) | ArrowType::Timestamp(_, Some(_))
        );
        if extension.is_empty() && !is_duration_or_zoned {
            return field;
        }
        let original = Self {
            arrow_type: arrow.data_type().clone(),
            extension,
            data_type: field.data_type(),
            unit: field.unit().cloned(),
        };
        carrying(field, original)
    }

    /// The description of a field, if it still applies.
    pub fn of(field: &Field) -> Option<&Self> {
        let original: &Self = carried(field)?;
        let applies =
            original.data_type == field.data_type() && original.unit.as_ref() == field.unit();
        applies.then_some(original)
    }
}
