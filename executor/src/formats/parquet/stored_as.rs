//! What a file says about a column beyond its type in tamis, so that writing it loses nothing.
//!
//! The reader attaches this to a field, and the writer looks for it. **It counts only while the
//! field has the type and the unit that it was read with.**

use arrow_schema::DataType as ArrowType;
use parquet::{
    basic::{ConvertedType, LogicalType},
    schema::types::TypePtr,
};
use tamis_core::{
    schema::{Field, carried, carrying},
    types::{DataType, PhysicalType, type_info},
};
use tamis_units::Unit;

use super::geo;
use crate::formats::arrow::{Original, with_stated_type};

/// How an input file stored a column.
pub struct StoredAs {
    /// Its element of the schema, with any below it.
    pub element: TypePtr,
    /// Its type in the Arrow schema of the file, if that has a duration or a time zone.
    pub arrow_type: Option<ArrowType>,
    data_type: DataType,
    unit: Option<Unit>,
}

impl StoredAs {
    /// Attaches the description to a field, unless the field's type says it all.
    pub fn attach(field: Field, element: &TypePtr, arrow_type: Option<&ArrowType>) -> Field {
        let arrow_type = arrow_type.filter(|arrow_type| has_duration_or_zone(arrow_type));
        let holds_bytes = type_info(field.data_type()).physical_type == PhysicalType::Bytes;
        if arrow_type.is_none() && !holds_bytes {
            return field;
        }
        let stored = Self {
            element: element.clone(),
            arrow_type: arrow_type.cloned(),
            data_type: field.data_type(),
            unit: field.unit().cloned(),
        };
        let field = carrying(field, stored);
        match arrow_type {
            Some(stated) => with_stated_type(field, stated),
            None => field,
        }
    }

    /// The description of a field, if it still applies.
    pub fn of(field: &Field) -> Option<&Self> {
        let stored: &Self = carried(field)?;
        let applies = stored.data_type == field.data_type() && stored.unit.as_ref() == field.unit();
        applies.then_some(stored)
    }

    /// Whether two files may share a column. They may not if its bytes are decimals of different
    /// scales, shapes in different coordinates, or nested values with durations in different units, since the
    /// output could state only one of these.
    pub fn bytes_mean_the_same(first: &Field, second: &Field) -> bool {
        if !geo::means_the_same(first, second) {
            return false;
        }
        match (Self::of(first), Self::of(second)) {
            (Some(first), Some(second)) => first.parameters() == second.parameters(),
            _ => true,
        }
    }

    /// The type of each duration inside a nested value.
    pub fn nested_durations(&self) -> Vec<&ArrowType> {
        let nested = self.arrow_type.as_ref().filter(|own| own.is_nested());
        let mut durations = nested.map_or(Vec::new(), leaf_types);
        durations.retain(|leaf| matches!(leaf, ArrowType::Duration(_)));
        durations
    }

    /// The scale of a wide decimal, the annotation of a shape, and the units inside a nested value.
    fn parameters(&self) -> (Option<i32>, Option<&LogicalType>, Vec<&ArrowType>) {
        let info = self.element.get_basic_info();
        // A damaged file may call a group a decimal, and the crate panics if asked for its scale.
        let is_decimal =
            self.element.is_primitive() && info.converted_type() == ConvertedType::DECIMAL;
        let is_shape = |logical_type: &&LogicalType| {
            matches!(
                logical_type,
                LogicalType::Geometry(_) | LogicalType::Geography(_)
            )
        };
        (
            is_decimal.then(|| self.element.get_scale()),
            info.logical_type_ref().filter(is_shape),
            self.nested_durations(),
        )
    }
}

/// The Arrow type that a file must state for a column, if that has a duration or a time zone.
pub fn stated_type(field: &Field) -> Option<ArrowType> {
    match StoredAs::of(field) {
        Some(stored) => stored.arrow_type.clone(),
        None => Some(Original::of(field)?.arrow_type.clone()).filter(has_duration_or_zone),
    }
}

/// Whether Parquet's own schema would lose part of a type.
pub fn has_duration_or_zone(arrow_type: &ArrowType) -> bool {
    leaf_types(arrow_type).into_iter().any(|leaf| match leaf {
        ArrowType::Duration(_) => true,
        ArrowType::Timestamp(_, Some(zone)) => &**zone != "UTC",
        _ => false,
    })
}

/// The types of the plain values in a type.
fn leaf_types(arrow_type: &ArrowType) -> Vec<&ArrowType> {
    match arrow_type {
        ArrowType::List(item)
        | ArrowType::LargeList(item)
        | ArrowType::FixedSizeList(item, _)
        | ArrowType::Map(item, _) => leaf_types(item.data_type()),
        ArrowType::Struct(members) => {
            let types = members.iter().map(|member| member.data_type());
            types.flat_map(leaf_types).collect()
        }
        _ => vec![arrow_type],
    }
}
