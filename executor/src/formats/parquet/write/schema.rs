//! The schema of the file that is written.
//!
//! A column that came from Parquet keeps what its type in tamis does not say, such as `JSON` or a
//! time zone. **`shred` must walk a nested type as this module does**, since the levels count the
//! optional and repeated elements that are made here.

use std::{collections::BTreeMap, ops::Range};

use arrow_schema::{DataType as ArrowType, Field as ArrowField, Schema as ArrowSchema};
use parquet::{
    arrow::{ARROW_SCHEMA_META_KEY, encode_arrow_schema},
    basic::LogicalType,
    schema::types::Type,
};
use tamis_core::{
    Result,
    schema::Schema,
    types::{DataType, PhysicalType, type_info},
};

use super::{
    error::Unwritable,
    leaf::{Annotation, Leaf, LeafType, Storage},
    thrift::put_struct,
};
use crate::formats::{
    arrow::{from_arrow, schema_to_arrow},
    parquet::{
        columns::UNITS_KEY,
        geo,
        stored_as::{StoredAs, stated_type},
    },
};

/// The length of a decimal of more than 38 digits, as Arrow holds it.
const WIDE_DECIMAL_BYTES: i32 = 32;

/// The schema of a file.
#[derive(Default)]
pub struct FileSchema {
    /// One for each column of a block.
    pub columns: Vec<OutputColumn>,
    /// The leaves of all columns.
    pub leaves: Vec<Leaf>,
    /// Each `SchemaElement`, depth first, in Thrift.
    pub elements: Vec<u8>,
    /// Their number.
    pub element_count: usize,
    /// The key-value metadata.
    pub metadata: Vec<(&'static str, String)>,
}

/// A top-level column.
pub struct OutputColumn {
    /// Its leaves.
    pub leaves: Range<usize>,
    /// For a nested column, its type in Arrow.
    pub nested: Option<Box<ArrowField>>,
}

#[derive(Clone, Copy, PartialEq)]
enum Repetition {
    Required = 0,
    Optional = 1,
    Repeated = 2,
}

impl Repetition {
    fn of(is_nullable: bool) -> Self {
        if is_nullable {
            Self::Optional
        } else {
            Self::Required
        }
    }
}

/// The place of an element in the tree.
#[derive(Clone)]
struct Place {
    path: Vec<String>,
    repetition: Repetition,
    definition_level: u8,
    repetition_level: u8,
}

impl Place {
    const ROOT: Self = Self {
        path: Vec::new(),
        repetition: Repetition::Required,
        definition_level: 0,
        repetition_level: 0,
    };

    fn child(&self, name: &str, repetition: Repetition) -> Result<Self> {
        if self.definition_level == u8::MAX {
            return Err(Unwritable::TooDeep(self.path[0].clone()).into());
        }
        Ok(Self {
            path: [&self.path[..], &[name.into()]].concat(),
            repetition,
            definition_level: self.definition_level + u8::from(repetition != Repetition::Required),
            repetition_level: self.repetition_level + u8::from(repetition == Repetition::Repeated),
        })
    }

    fn name(&self) -> &str {
        self.path.last().map_or("schema", String::as_str)
    }
}

/// The leaves and the variants that a column had in its input file.
#[derive(Default)]
struct InputElements<'a> {
    leaves: Vec<&'a Type>,
    /// Each group that is a `VARIANT`, with the number of leaves before it.
    variants: Vec<(usize, &'a Type)>,
    /// How many of the leaves have been matched with ours.
    matched: usize,
}

impl<'a> InputElements<'a> {
    fn add(&mut self, element: &'a Type) {
        if element.is_primitive() {
            return self.leaves.push(element);
        }
        if let Some(LogicalType::Variant(_)) = element.get_basic_info().logical_type_ref() {
            self.variants.push((self.leaves.len(), element));
        }
        for child in element.get_fields() {
            self.add(child);
        }
    }

    /// The type that the next leaf had, if that is bytes which it still holds as `data_type`.
    fn next_bytes_type(&mut self, data_type: DataType) -> Option<LeafType> {
        let element = self.leaves.get(self.matched)?;
        self.matched += 1;
        let holds_bytes = type_info(data_type).physical_type == PhysicalType::Bytes;
        LeafType::of_stored_bytes(element).filter(|_| holds_bytes && data_type != DataType::Nested)
    }

    /// The annotation of a struct that starts at the next leaf, and has these members.
    fn struct_annotation(&self, members: &arrow_schema::Fields) -> Annotation {
        for &(start, group) in &self.variants {
            let names = group.get_fields().iter().map(|member| member.name());
            if start == self.matched
                && names.eq(members.iter().map(|member| member.name()))
                && let Some(logical_type) = group.get_basic_info().logical_type_ref()
            {
                return Annotation::Logical(logical_type.clone());
            }
        }
        Annotation::None
    }
}

/// Whether an element inside a nested value is optional.
pub fn is_optional(field: &ArrowField) -> Result<bool> {
    Ok(from_arrow(field)?.is_nullable())
}

impl FileSchema {
    /// The schema of a file with the rows of `schema`.
    pub fn new(schema: &Schema) -> Result<Self> {
        let arrow = schema_to_arrow(schema);
        let mut file = Self::default();
        file.add_group(&Place::ROOT, schema.fields().len(), Annotation::None);
        for (field, arrow_field) in schema.fields().iter().zip(arrow.fields()) {
            let mut input = InputElements::default();
            if let Some(stored) = StoredAs::of(field) {
                input.add(&stored.element);
            }
            let first_leaf = file.leaves.len();
            file.add_field(arrow_field, &Place::ROOT, &mut input)?;
            let is_nested = field.data_type() == DataType::Nested;
            file.columns.push(OutputColumn {
                leaves: first_leaf..file.leaves.len(),
                nested: is_nested.then(|| Box::new(ArrowField::clone(arrow_field))),
            });
        }
        file.metadata.extend(units_metadata(schema));
        file.metadata.extend(arrow_metadata(schema, &arrow));
        file.metadata.extend(geo::metadata(schema));
        Ok(file)
    }

    fn add_field(
        &mut self,
        field: &ArrowField,
        parent: &Place,
        input: &mut InputElements<'_>,
    ) -> Result<()> {
        let ours = from_arrow(field)?;
        let place = parent.child(field.name(), Repetition::of(ours.is_nullable()))?;
        let unsupported =
            || Unwritable::Type(place.path.join("."), field.data_type().clone()).into();
        match decoded(field.data_type()) {
            ArrowType::Struct(members) if !members.is_empty() => {
                self.add_group(&place, members.len(), input.struct_annotation(members));
                for member in members {
                    self.add_field(member, &place, input)?;
                }
            }
            ArrowType::List(item)
            | ArrowType::LargeList(item)
            | ArrowType::ListView(item)
            | ArrowType::LargeListView(item)
            | ArrowType::FixedSizeList(item, _) => {
                let list = place.child("list", Repetition::Repeated)?;
                self.add_group(&place, 1, Annotation::Logical(LogicalType::List));
                self.add_group(&list, 1, Annotation::None);
                self.add_field(item, &list, input)?;
            }
            ArrowType::Map(entry, _) => {
                let ArrowType::Struct(members) = entry.data_type() else {
                    return Err(unsupported());
                };
                let entries = place.child(entry.name(), Repetition::Repeated)?;
                self.add_group(&place, 1, Annotation::Logical(LogicalType::Map));
                self.add_group(&entries, members.len(), Annotation::None);
                for member in members {
                    self.add_field(member, &entries, input)?;
                }
            }
            arrow_type => {
                let stored = input.next_bytes_type(ours.data_type());
                let stored = stored.or_else(|| leaf_type(arrow_type, ours.data_type()));
                let stored = stored.ok_or_else(unsupported)?;
                self.add_leaf(place, stored);
            }
        }
        Ok(())
    }

    fn add_group(&mut self, place: &Place, children: usize, annotation: Annotation) {
        self.element_count += 1;
        put_struct(&mut self.elements, |element| {
            if !place.path.is_empty() {
                element.i32(3, place.repetition as i32); // repetition_type
            }
            element.binary(4, place.name());
            element.i32(5, children as i32); // num_children
            annotation.write(element);
        });
    }

    fn add_leaf(&mut self, place: Place, stored: LeafType) {
        self.element_count += 1;
        put_struct(&mut self.elements, |element| {
            let (physical_type, type_length) = stored.storage.physical_type();
            element.i32(1, physical_type);
            if let Some(type_length) = type_length {
                element.i32(2, type_length);
            }
            element.i32(3, place.repetition as i32); // repetition_type
            element.binary(4, place.name());
            stored.annotation.write(element);
        });
        self.leaves.push(Leaf {
            stored,
            path: place.path,
            max_definition: place.definition_level,
            max_repetition: place.repetition_level,
        });
    }
}

/// A type without any dictionary or run-end encoding around it.
pub fn decoded(arrow_type: &ArrowType) -> &ArrowType {
    match arrow_type {
        ArrowType::Dictionary(_, values) => decoded(values),
        ArrowType::RunEndEncoded(_, values) => decoded(values.data_type()),
        other => other,
    }
}

/// How to store a type of Arrow that is `data_type` in tamis, if Parquet can.
fn leaf_type(arrow_type: &ArrowType, data_type: DataType) -> Option<LeafType> {
    match (arrow_type, data_type) {
        (&ArrowType::Decimal256(precision, scale @ 0..), DataType::Nested) => {
            let decimal = LogicalType::decimal(scale.into(), precision.into());
            Some(LeafType::logical(
                Storage::Fixed(WIDE_DECIMAL_BYTES),
                decimal,
            ))
        }
        (_, DataType::Nested) => None,
        (&ArrowType::FixedSizeBinary(len @ 1..), DataType::Binary) => {
            Some(LeafType::plain(Storage::Fixed(len)))
        }
        _ => Some(LeafType::of(data_type)),
    }
}

/// The entry that records the units, if any column has one.
fn units_metadata(schema: &Schema) -> Option<(&'static str, String)> {
    let units: BTreeMap<&str, String> = schema
        .fields()
        .iter()
        .filter_map(|field| Some((field.name(), field.unit()?.to_string())))
        .collect();
    if units.is_empty() {
        return None;
    }
    Some((UNITS_KEY, serde_json::json!(units).to_string()))
}

/// Parquet has no durations and no time zones. If a column has either, this is the entry from
/// which Arrow's readers learn that.
fn arrow_metadata(schema: &Schema, arrow: &ArrowSchema) -> Option<(&'static str, String)> {
    schema.fields().iter().find_map(stated_type)?;
    let mut fields = Vec::new();
    for (field, arrow_field) in schema.fields().iter().zip(arrow.fields()) {
        let arrow_type = match (stated_type(field), field.data_type()) {
            (Some(stated), _) => stated,
            (None, DataType::Interval) => ArrowType::Binary,
            (None, _) => arrow_field.data_type().clone(),
        };
        fields.push(ArrowField::clone(arrow_field).with_data_type(arrow_type));
    }
    Some((
        ARROW_SCHEMA_META_KEY,
        encode_arrow_schema(&ArrowSchema::new(fields)),
    ))
}
