//! Turns the schema of one file, which is a tree, into a list of columns.
//!
//! Each top-level field is a column. So is each field inside a struct, under its dotted path, such
//! as `address.city`. **The tree is walked breadth first**, so that the top-level columns come
//! first, and a column whose own name has a dot wins over a path that is spelled the same.

use std::{
    collections::{VecDeque, hash_map::Entry},
    ops::Range,
};

use arrow_schema::{DataType as ArrowType, FieldRef};
use foldhash::{HashMap, HashMapExt, HashSet};
use parquet::{
    arrow::{
        ARROW_SCHEMA_META_KEY, ProjectionMask, parquet_to_arrow_schema,
        parquet_to_arrow_schema_by_columns,
    },
    basic::{ConvertedType, LogicalType, Repetition},
    file::metadata::FileMetaData,
    schema::types::{SchemaDescriptor, Type, TypePtr},
};
use tamis_core::{
    Result,
    schema::{Field, carrying, ranked},
    types::{DataType, Family, RESOLUTIONS, Resolution, type_info},
};
use tamis_parser::csv::distinct_names;

use super::{
    error::{Damage, guarded},
    geo::{self, GEO_KEY},
    logical_types::data_type_of,
    stored_as::StoredAs,
};

/// The entry of the key-value metadata that holds a JSON object of units by column name.
pub const UNITS_KEY: &str = "tamis:units";

/// Entries of the key-value metadata that show that Spark wrote the file.
const SPARK_KEYS: [&str; 2] = [
    "org.apache.spark.version",
    "org.apache.spark.sql.parquet.row.metadata",
];

/// Deeper schemas are refused, so that no recursion over one can overflow the stack.
const MAX_DEPTH: usize = 64;

/// Which leaves of the schema store a column.
#[derive(Clone, Debug)]
pub enum Layout {
    /// The leaf with this index, which is not repeated.
    Flat(usize),
    /// A list, a map or a struct.
    Nested {
        /// The indices of the leaves below it.
        leaves: Range<usize>,
        /// The number of structs above it.
        depth: usize,
    },
}

/// One column of a file.
pub struct FileColumn {
    /// Its name, type and unit.
    pub field: Field,
    /// Where its values are stored.
    pub layout: Layout,
}

/// The columns of a file.
pub struct FileColumns {
    all: Vec<FileColumn>,
    top_level_count: usize,
    /// The place of each among `all`, by its name.
    places: HashMap<String, usize>,
}

impl FileColumns {
    /// The columns that the file metadata describes.
    pub fn new(metadata: &FileMetaData) -> Result<Self> {
        let schema = metadata.schema_descr();
        let mut leaves = schema.columns().iter();
        if leaves.any(|leaf| leaf.path().parts().len() > MAX_DEPTH) {
            return Err(Damage::SchemaTooDeep(MAX_DEPTH).into());
        }
        let arrow_fields = read_arrow_fields(metadata);
        let units = read_units(metadata, &arrow_fields);
        let int96_resolution = int96_resolution(metadata);
        let geo =
            metadata_value(metadata, GEO_KEY).and_then(|json| serde_json::from_str(json).ok());

        let mut pending = top_level_nodes(schema);
        let top_level_count = pending.len();
        let mut all = Vec::with_capacity(top_level_count);
        let mut places = HashMap::with_capacity(top_level_count);
        while let Some(node) = pending.pop_front() {
            if node.is_struct() {
                pending.extend(node.children());
            }
            let Entry::Vacant(place) = places.entry(node.name.clone()) else {
                continue;
            };
            place.insert(all.len());
            let mut column = if node.element.is_primitive() && !node.is_repeated() {
                node.flat_column(schema, &units, int96_resolution)?
            } else {
                node.nested_column(schema)?
            };
            let stated = arrow_fields.get(&node.name);
            let stated_type = stated.map(|field| field.data_type());
            column.field = StoredAs::attach(column.field, node.element, stated_type);
            if stated.is_some_and(|field| field.dict_is_ordered() == Some(true)) {
                column.field = ranked(column.field);
            }
            if let Some(geo) = &geo {
                column.field = geo::attach(column.field, geo);
            }
            all.push(column);
        }
        Ok(Self {
            all,
            top_level_count,
            places,
        })
    }

    /// The top-level columns.
    pub fn top_level(&self) -> &[FileColumn] {
        &self.all[..self.top_level_count]
    }

    /// The columns inside structs. They are read only if the user names them.
    pub fn struct_members(&self) -> &[FileColumn] {
        &self.all[self.top_level_count..]
    }

    /// The column with this name.
    pub fn named(&self, name: &str) -> Option<&FileColumn> {
        Some(&self.all[*self.places.get(name)?])
    }
}

/// The value of an entry of the key-value metadata.
pub fn metadata_value<'a>(metadata: &'a FileMetaData, key: &str) -> Option<&'a str> {
    let entries = metadata.key_value_metadata()?;
    let entry = entries.iter().find(|entry| entry.key == key)?;
    entry.value.as_deref()
}

/// The text of the unit of each column that has one, by column name.
fn read_units(
    metadata: &FileMetaData,
    arrow_fields: &HashMap<String, FieldRef>,
) -> HashMap<String, String> {
    let mut units: HashMap<String, String> = metadata_value(metadata, UNITS_KEY)
        .and_then(|json| serde_json::from_str(json).ok())
        .unwrap_or_default();
    for (name, field) in arrow_fields {
        if let ArrowType::Duration(time_unit) = field.data_type() {
            let (_, symbol, _) = RESOLUTIONS[*time_unit as usize];
            units.insert(name.clone(), symbol.into());
        }
    }
    units
}

/// Parquet has no durations, time zones or ordered categories. Arrow's writers state them only in an Arrow schema
/// in the key-value metadata. These are its fields and the members of its structs, by column name.
fn read_arrow_fields(metadata: &FileMetaData) -> HashMap<String, FieldRef> {
    if metadata_value(metadata, ARROW_SCHEMA_META_KEY).is_none() {
        return HashMap::new();
    }
    let entries = metadata.key_value_metadata();
    let Ok(arrow) = guarded(|| parquet_to_arrow_schema(metadata.schema_descr(), entries)) else {
        return HashMap::new();
    };
    let top_level = arrow.fields().iter();
    let mut pending = VecDeque::from_iter(top_level.map(|field| (field.name().clone(), field)));
    let mut fields = HashMap::with_capacity(pending.len());
    while let Some((name, field)) = pending.pop_front() {
        if let ArrowType::Struct(members) = field.data_type() {
            let path_of = |member: &FieldRef| format!("{name}.{}", member.name());
            pending.extend(members.iter().map(|member| (path_of(member), member)));
        }
        fields.entry(name).or_insert_with(|| field.clone());
    }
    fields
}

/// Spark counts in microseconds, and so may write years that nanoseconds cannot hold.
fn int96_resolution(metadata: &FileMetaData) -> Resolution {
    let is_from_spark = SPARK_KEYS
        .iter()
        .any(|key| metadata_value(metadata, key).is_some());
    if is_from_spark {
        Resolution::Micros
    } else {
        Resolution::Nanos
    }
}

/// An element of the schema, with its place in the tree.
struct Node<'a> {
    element: &'a TypePtr,
    /// The dotted path.
    name: String,
    leaves: Range<usize>,
    /// The number of structs above it.
    depth: usize,
    /// Whether it, or any struct above it, is optional.
    is_nullable: bool,
}

impl<'a> Node<'a> {
    fn is_repeated(&self) -> bool {
        let info = self.element.get_basic_info();
        info.has_repetition() && info.repetition() == Repetition::REPEATED
    }

    /// Whether it is a group that is neither a list nor a map.
    fn is_struct(&self) -> bool {
        let info = self.element.get_basic_info();
        self.element.is_group()
            && !self.is_repeated()
            && info.converted_type() == ConvertedType::NONE
            && !matches!(
                info.logical_type_ref(),
                Some(LogicalType::List | LogicalType::Map)
            )
    }

    fn children(&self) -> VecDeque<Node<'a>> {
        let elements = self.element.get_fields();
        let names = elements
            .iter()
            .map(|child| format!("{}.{}", self.name, child.name()))
            .collect();
        sibling_nodes(elements, names, Some(self))
    }

    fn flat_column(
        &self,
        schema: &SchemaDescriptor,
        units: &HashMap<String, String>,
        int96_resolution: Resolution,
    ) -> Result<FileColumn> {
        let leaf = self.leaves.start;
        let data_type = data_type_of(&schema.column(leaf), int96_resolution);
        let unit = match units.get(&self.name) {
            Some(text) if type_info(data_type).family == Family::Number => {
                Some(text.parse().map_err(Damage::InvalidUnit)?)
            }
            _ => None,
        };
        let field = Field::new(&self.name, data_type)
            .with_nullable(self.is_nullable)
            .with_unit(unit);
        Ok(FileColumn {
            field,
            layout: Layout::Flat(leaf),
        })
    }

    fn nested_column(&self, schema: &SchemaDescriptor) -> Result<FileColumn> {
        let projected = guarded(|| {
            let mask = ProjectionMask::leaves(schema, self.leaves.clone());
            parquet_to_arrow_schema_by_columns(schema, mask, None)
        })?;
        let Some(arrow_type) = type_at_depth(projected.fields(), self.depth) else {
            return Err(Damage::UnreadableType(self.name.clone()).into());
        };
        let field = Field::new(&self.name, DataType::Nested).with_nullable(self.is_nullable);
        Ok(FileColumn {
            field: carrying(field, arrow_type.clone()),
            layout: Layout::Nested {
                leaves: self.leaves.clone(),
                depth: self.depth,
            },
        })
    }
}

/// A schema that is projected on one column still has the `depth` structs above that column, each
/// with a single field. This gives the type inside them.
fn type_at_depth(mut fields: &arrow_schema::Fields, depth: usize) -> Option<&ArrowType> {
    for _ in 0..depth {
        let ArrowType::Struct(members) = fields.first()?.data_type() else {
            return None;
        };
        fields = members;
    }
    Some(fields.first()?.data_type())
}

/// The top-level fields. Empty and repeated names are replaced as those of a CSV header are.
fn top_level_nodes(schema: &SchemaDescriptor) -> VecDeque<Node<'_>> {
    let elements = schema.root_schema().get_fields();
    let mut names: Vec<String> = elements.iter().map(|field| field.name().into()).collect();
    let usable: HashSet<&String> = names.iter().filter(|name| !name.is_empty()).collect();
    if usable.len() != names.len() {
        names = distinct_names(&names);
    }
    sibling_nodes(elements, names, None)
}

/// The fields of `parent`, or of the root. A group without leaves stores nothing, and is left out.
fn sibling_nodes<'a>(
    elements: &'a [TypePtr],
    names: Vec<String>,
    parent: Option<&Node<'_>>,
) -> VecDeque<Node<'a>> {
    let depth = parent.map_or(0, |parent| parent.depth + 1);
    let is_parent_nullable = parent.is_some_and(|parent| parent.is_nullable);
    let mut next_leaf = parent.map_or(0, |parent| parent.leaves.start);
    let mut nodes = VecDeque::new();
    for (element, name) in elements.iter().zip(names) {
        let leaves = next_leaf..next_leaf + count_leaves(element, MAX_DEPTH);
        next_leaf = leaves.end;
        if !leaves.is_empty() {
            nodes.push_back(Node {
                element,
                name,
                leaves,
                depth,
                is_nullable: is_parent_nullable || element.is_optional(),
            });
        }
    }
    nodes
}

/// The check of the leaves' depth does not see groups without leaves, so this has its own limit.
fn count_leaves(element: &Type, max_depth: usize) -> usize {
    if element.is_primitive() {
        return 1;
    }
    if max_depth == 0 {
        return 0;
    }
    let children = element.get_fields().iter();
    children
        .map(|child| count_leaves(child, max_depth - 1))
        .sum()
}
