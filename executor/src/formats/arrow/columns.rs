//! The columns that an Arrow schema offers to a scan: its own, and then the members of its structs.
//!
//! **No column may make this fail**, because the scan may never use it. A column that cannot be
//! read keeps its error until a run asks for its values.

use std::{
    collections::{HashSet, VecDeque},
    ops::Range,
};

use arrow_array::{Array, ArrayRef, RecordBatch, cast::AsArray, make_array};
use arrow_buffer::NullBuffer;
use arrow_schema::{DataType as ArrowType, Field as ArrowField, Schema as ArrowSchema};
use tamis_core::{
    Error, Result,
    schema::{Field, MAX_COLUMNS, Schema, ranked},
};
use tamis_parser::csv::distinct_names;

use super::{
    borrow::cast_checked,
    error::{ImportError, failure},
    types::{decoded_type, from_arrow, type_from_arrow},
};
use crate::exec::columns::SourceColumns;

/// The key of a field's metadata that says why its values could not be converted to Arrow. Such a
/// column only holds the place of the real one.
pub const UNREADABLE_KEY: &str = "tamis:unreadable";

/// The columns of an Arrow source, and where a record batch has each.
pub struct ArrowColumns {
    /// What a plan is bound to.
    pub source: SourceColumns,
    /// For each column, its path, or why it cannot be read.
    paths: Vec<Result<Path>>,
    are_dictionaries: Vec<bool>,
}

/// A position in a record batch, and then one in each struct on the way to a member.
type Path = Vec<usize>;

impl ArrowColumns {
    /// Empty and repeated names are replaced as those of a CSV header are. A member is named
    /// `struct.member`, unless a column has that name already.
    pub fn new(arrow: &ArrowSchema) -> Result<Self> {
        let mut pending = top_level(arrow);
        let visible = pending.len();
        let mut names: HashSet<String> = pending
            .iter()
            .map(|(field, _)| field.name().clone())
            .collect();
        let mut fields = Vec::new();
        let mut paths = Vec::new();
        let mut are_dictionaries = Vec::new();
        while let Some((arrow_field, path)) = pending.pop_front() {
            for (position, member) in members(&arrow_field).into_iter().enumerate() {
                if names.len() < MAX_COLUMNS && names.insert(member.name().clone()) {
                    pending.push_back((member, [&path[..], &[position]].concat()));
                }
            }
            are_dictionaries.push(matches!(arrow_field.data_type(), ArrowType::Dictionary(..)));
            match readable_field(&arrow_field) {
                Ok(field) => {
                    fields.push(field);
                    paths.push(Ok(path));
                }
                Err(error) => {
                    let data_type = type_from_arrow(arrow_field.data_type());
                    fields.push(Field::new(arrow_field.name(), data_type).with_nullable(true));
                    paths.push(Err(error));
                }
            }
        }
        let source = SourceColumns {
            visible,
            ..SourceColumns::of(Schema::new(fields)?)
        };
        Ok(Self {
            source,
            paths,
            are_dictionaries,
        })
    }

    /// Whether the arrays of a column are dictionaries.
    pub fn is_dictionary(&self, column: usize) -> bool {
        self.are_dictionaries[column]
    }

    /// Some rows of one column. A member is null wherever a struct above it is.
    pub fn array(
        &self,
        batch: &RecordBatch,
        column: usize,
        rows: &Range<usize>,
    ) -> Result<ArrayRef> {
        let path = self.paths[column].as_ref().map_err(Error::clone)?;
        let mut array = batch.column(path[0]).slice(rows.start, rows.len());
        for &position in &path[1..] {
            let parent = array.as_struct();
            array = with_nulls_of(parent.column(position), parent.nulls())?;
        }
        Ok(array)
    }
}

fn top_level(arrow: &ArrowSchema) -> VecDeque<(ArrowField, Path)> {
    let fields = arrow.fields().iter();
    let mut names: Vec<String> = fields.clone().map(|field| field.name().clone()).collect();
    let usable: HashSet<&String> = names.iter().filter(|name| !name.is_empty()).collect();
    if usable.len() != names.len() {
        names = distinct_names(&names);
    }
    fields
        .zip(names)
        .enumerate()
        .map(|(position, (field, name))| (ArrowField::clone(field).with_name(name), vec![position]))
        .collect()
}

/// The members of a struct, under their full names. Any other type has none.
fn members(parent: &ArrowField) -> Vec<ArrowField> {
    let ArrowType::Struct(members) = parent.data_type() else {
        return Vec::new();
    };
    members
        .iter()
        .map(|member| {
            ArrowField::clone(member)
                .with_name(format!("{}.{}", parent.name(), member.name()))
                .with_nullable(parent.is_nullable() || member.is_nullable())
        })
        .collect()
}

fn readable_field(arrow: &ArrowField) -> Result<Field> {
    let unreadable = |reason: String| ImportError::Unreadable {
        column: arrow.name().clone(),
        reason,
    };
    if let Some(reason) = arrow.metadata().get(UNREADABLE_KEY) {
        return Err(unreadable(reason.clone()).into());
    }
    // A schema checks that the type allows the unit.
    match from_arrow(arrow).and_then(|field| Schema::new(vec![field])) {
        Ok(schema) if arrow.dict_is_ordered() == Some(true) => {
            Ok(ranked(schema.fields()[0].clone()))
        }
        Ok(schema) => Ok(schema.fields()[0].clone()),
        Err(error) => Err(unreadable(error.to_string()).into()),
    }
}

/// Arrow lets a member hold any value in a row where its struct is null.
fn with_nulls_of(member: &ArrayRef, parent_nulls: Option<&NullBuffer>) -> Result<ArrayRef> {
    if parent_nulls.is_none() {
        return Ok(member.clone());
    }
    let member = match member.data_type() {
        encoded @ ArrowType::RunEndEncoded(..) => cast_checked(member, &decoded_type(encoded))?,
        // These have no bitmap of their own.
        ArrowType::Null | ArrowType::Union(..) => return Ok(member.clone()),
        _ => member.clone(),
    };
    let nulls = NullBuffer::union(parent_nulls, member.nulls());
    let data = member.to_data().into_builder().nulls(nulls).build();
    Ok(make_array(data.map_err(failure)?))
}
