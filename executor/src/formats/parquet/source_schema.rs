//! The schema of a source of one or more files, and where each file stores its columns.
//!
//! The schema comes from the first file and the user's declarations.
//! **Columns are matched by name**, so a later file may have them in another order, but it must
//! agree with the first on their types and units.

use std::sync::Arc;

use arrow_schema::DataType as ArrowType;
use parquet::basic::{LogicalType, Type as ParquetType};
use tamis_core::{
    Error, ErrorKind, Result,
    error::{Cause, Report},
    hint,
    hint::Setting,
    schema::{Field, Schema, carried, carrying, type_text},
    types::DataType,
};
use tamis_parser::dialect::Rules;

use super::{
    columns::{FileColumn, Layout},
    error::{Damage, Mismatch, WrongDeclaration},
    file::{FileReader, ParquetFile},
    geo,
    nested::int96_unit,
    nested_types::{TypeRules, is_convertible},
    stored_as::StoredAs,
};
use crate::{
    exec::columns::{SourceColumns, output_token},
    io::input::InputFile,
    plan::Files,
    runtime::context::Context,
};

/// Where one file has the values of a column of the source.
#[derive(Clone, Debug)]
pub enum ColumnOrigin {
    /// They are in the file's column chunks.
    Stored(Layout),
    /// Every value is missing, as in a column of the logical type `UNKNOWN`.
    Missing,
}

/// The columns of a source. `first` is the first of `inputs`, opened.
///
/// The top-level columns are visible. The members of structs follow them.
pub fn source_columns(
    files: &Files,
    inputs: &[InputFile],
    first: &Arc<ParquetFile>,
    context: &Context,
) -> Result<SourceColumns> {
    // A later file may allow missing values where the first does not.
    let has_more_files = inputs.len() > 1 || files.union;
    let source_field = |column: &FileColumn| {
        let is_nullable = column.field.is_nullable() || has_more_files;
        let mut field = column.field.clone().with_nullable(is_nullable);
        if has_more_files {
            field = geo::for_many_files(field);
        }
        let (Layout::Nested { leaves, .. }, Some(stored)) =
            (&column.layout, carried(&column.field))
        else {
            return field;
        };
        let rules = TypeRules {
            int96_unit: int96_unit(&FileReader::new(first, context), leaves.clone()),
            allows_missing: has_more_files || files.slice.is_some(),
        };
        carrying(
            field,
            rules.apply(stored, &mut first.leaves()[leaves.clone()].iter()),
        )
    };

    let mut fields: Vec<Field> = first.columns.top_level().iter().map(source_field).collect();
    if let Some(declared) = &files.schema {
        // A part of a split scan has one file, which may lack a partition folder that others have.
        if files.slice.is_some() {
            for field in declared.fields() {
                let is_found = first.columns.named(field.name()).is_some()
                    || fields.iter().any(|found| found.name() == field.name());
                if !is_found {
                    fields.push(field.clone());
                }
            }
        }
        fields.sort_by_key(|field| declared.position(field.name()).unwrap_or(usize::MAX));
    }
    let visible = fields.len();
    fields.extend(first.columns.struct_members().iter().map(source_field));

    let found = Schema::new(fields.clone())
        .map_err(|error| inputs[0].name(Damage::InvalidSchema(error)))?;
    let declared_fields = files.schema.iter().flat_map(Schema::fields);
    for declared in declared_fields.chain(&files.types) {
        let position = found
            .find(declared.name(), ErrorKind::Schema)
            .map_err(|report| report.in_file(first.path.as_deref()))?;
        apply_declaration(&mut fields[position], declared, first)?;
    }

    // A Parquet file has no dialect, but text output spells a missing value as the dialect does.
    Rules::new(&files.dialect)?;
    Ok(SourceColumns {
        visible,
        missing: output_token(&files.dialect),
        ..SourceColumns::of(Schema::new(fields)?)
    })
}

fn apply_declaration(field: &mut Field, declared: &Field, file: &ParquetFile) -> Result<()> {
    if let Some(column) = file.columns.named(field.name())
        && !can_be_read_as(file, column, declared.data_type())
    {
        let cause = WrongDeclaration {
            name: field.name().into(),
            stored: field.data_type(),
        };
        return Err(cause.report().in_file(file.path.as_deref()).error());
    }
    let is_nullable = declared.is_nullable() || field.is_nullable();
    // A declaration cannot spell the Arrow type that a nested field carries.
    // Nor can it spell what bytes stand for, such as the coordinates of shapes.
    let is_same_binary = [declared, field].map(Field::data_type) == [DataType::Binary; 2];
    let chosen = if declared.data_type() == DataType::Nested || is_same_binary {
        field.clone()
    } else {
        declared.clone()
    };
    *field = chosen.with_nullable(is_nullable);
    Ok(())
}

/// Finds each column of the source's schema in one file. It fails if the file does not agree.
pub fn locate_columns(
    schema: &Schema,
    files: &Files,
    first: &ParquetFile,
    file: &ParquetFile,
) -> Result<Vec<ColumnOrigin>> {
    for FileColumn { field, .. } in file.columns.top_level() {
        if schema.position(field.name()).is_none() {
            return Err(column_mismatch(field.name(), None, Some(type_text(field))));
        }
    }
    let locate = |wanted: &Field| match file.columns.named(wanted.name()) {
        Some(column) => locate_stored(wanted, column, file, files),
        None => locate_absent(wanted, first),
    };
    schema.fields().iter().map(locate).collect()
}

fn locate_stored(
    wanted: &Field,
    column: &FileColumn,
    file: &ParquetFile,
    files: &Files,
) -> Result<ColumnOrigin> {
    if is_always_missing(file, column) {
        return always_missing(wanted);
    }
    let stored = &column.field;
    let has_same_shape = match (
        &column.layout,
        carried::<ArrowType>(stored),
        carried(wanted),
    ) {
        (Layout::Nested { leaves, .. }, Some(stored), Some(wanted)) => {
            is_convertible(stored, wanted, &mut file.leaves()[leaves.clone()].iter())
        }
        (_, stored, wanted) => stored == wanted,
    } && StoredAs::bytes_mean_the_same(stored, wanted);
    // A declaration may add a unit or drop one, but not put one in the place of another.
    let has_both_units = stored.unit().is_some() && wanted.unit().is_some();
    let units_agree =
        stored.unit() == wanted.unit() || (!has_both_units && is_declared(files, wanted.name()));
    if can_be_read_as(file, column, wanted.data_type()) && has_same_shape && units_agree {
        return Ok(ColumnOrigin::Stored(column.layout.clone()));
    }
    let mut found = type_text(stored);
    if !has_same_shape {
        found += " of another shape";
    }
    Err(column_mismatch(wanted.name(), Some(wanted), Some(found)))
}

/// A file may not lack a column that the first file stores.
fn locate_absent(wanted: &Field, first: &ParquetFile) -> Result<ColumnOrigin> {
    if first.columns.named(wanted.name()).is_some() {
        return Err(column_mismatch(wanted.name(), Some(wanted), None));
    }
    always_missing(wanted)
}

fn always_missing(field: &Field) -> Result<ColumnOrigin> {
    if !field.is_nullable() {
        let found = Some("only missing values".into());
        return Err(column_mismatch(field.name(), Some(field), found));
    }
    Ok(ColumnOrigin::Missing)
}

/// Whether two columns have the same shape, and give the same meaning to their bytes.
pub fn stores_alike(first: &Field, second: &Field) -> bool {
    carried::<ArrowType>(first) == carried(second) && StoredAs::bytes_mean_the_same(first, second)
}

/// Whether two columns give different meanings to their bytes, or to the durations inside their values.
pub fn contradicts(first: &Field, second: &Field) -> bool {
    if [first, second].map(Field::data_type) == [DataType::Binary; 2] {
        return !stores_alike(first, second);
    }
    let [first, second] = [first, second].map(|field| {
        let mut units = StoredAs::of(field).map_or(Vec::new(), StoredAs::nested_durations);
        units.dedup();
        units
    });
    !first.is_empty() && !second.is_empty() && first != second
}

fn column_mismatch(name: &str, expected: Option<&Field>, found: Option<String>) -> Error {
    let mismatch = Mismatch::Column {
        name: name.into(),
        expected: expected.map(type_text),
        found,
    };
    let hint = hint![
        Setting::union(),
        " reads files whose columns differ; ",
        Setting::Type(None),
        " declares one that the first file leaves empty"
    ];
    Report::of(mismatch.error()).hint(hint).error()
}

fn is_declared(files: &Files, name: &str) -> bool {
    let schema = files.schema.as_ref();
    files.types.iter().any(|field| field.name() == name)
        || schema.is_some_and(|schema| schema.position(name).is_some())
}

/// Whether a column of the file can be read as `wanted`. Only an `INT96` timestamp and a column
/// that is always missing leave a choice.
fn can_be_read_as(file: &ParquetFile, column: &FileColumn, wanted: DataType) -> bool {
    if column.field.data_type() == wanted || is_always_missing(file, column) {
        return true;
    }
    let Layout::Flat(leaf) = column.layout else {
        return false;
    };
    file.leaf(leaf).physical_type() == ParquetType::INT96
        && matches!(wanted, DataType::DateTime(_) | DataType::LocalDateTime(_))
}

/// Whether a column has the logical type `UNKNOWN`, which holds only missing values.
pub fn is_always_missing(file: &ParquetFile, column: &FileColumn) -> bool {
    let Layout::Flat(leaf) = column.layout else {
        return false;
    };
    let leaf = file.leaf(leaf);
    leaf.logical_type_ref() == Some(&LogicalType::Unknown) && leaf.max_def_level() > 0
}
