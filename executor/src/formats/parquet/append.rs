//! Checks that new partitions fit the folder that they are to join.
//!
//! One file of other keys or other types would make the whole folder unreadable. The folder's first
//! file stands for all, as it does when the folder is read.

use std::{path::PathBuf, sync::Arc};

use arrow_schema::{DataType as ArrowType, FieldRef};
use tamis_core::{
    ErrorKind, Result,
    error::{Cause, cause_of, in_file},
    hint,
    hint::{Hint, Setting},
    name::Name,
    schema::{Field, Schema, carried, type_text},
};
use tamis_parser::partition::Partition;

use super::{
    file::ParquetFile,
    nested_types::members_of,
    partition_keys::keys_of,
    source_schema::source_columns,
    stored_as::{StoredAs, stated_type},
    write::decoded,
};
use crate::{
    formats::arrow::from_arrow,
    io::{
        error::InputError,
        folder::has_entries,
        input::{InputFile, list_files},
        url::public,
    },
    plan::{Files, Input, Plan},
    runtime::context::Context,
};

/// Why new partitions cannot join a folder.
#[derive(Debug, thiserror::Error)]
enum Misfit {
    #[error("the folder is partitioned by {}; append with the keys that it has", list_of(.0))]
    Keys(Vec<String>),
    #[error("the new rows lack the folder's column {}", Name(.0))]
    LacksColumn(String),
    #[error("the folder has no column {}; drop it, or write to another folder", Name(.0))]
    ExtraColumn(String),
    #[error("{} is {} in the folder, but {} in the new rows", Name(.older.name()), type_text(.older), type_text(.new))]
    Type { older: Field, new: Field },
    #[error("{} has another shape in the folder than in the new rows", Name(.0))]
    Shape(String),
    #[error("{} has the time zone {older} in the folder, but {new} in the new rows", Name(.column))]
    Zone {
        column: String,
        older: String,
        new: String,
    },
}

fn list_of(names: &[String]) -> String {
    if names.is_empty() {
        return "no key".into();
    }
    let names: Vec<String> = names.iter().map(|name| Name(name).to_string()).collect();
    names.join(", ")
}

impl Cause for Misfit {
    fn kind(&self) -> ErrorKind {
        ErrorKind::Usage
    }

    fn hint(&self) -> Option<Hint> {
        if let Self::Zone { .. } = self {
            return Some(
                "write them to another folder, and name both folders to read them as one".into(),
            );
        }
        let Self::Type { older, new } = self else {
            return None;
        };
        let field = older.clone().with_nullable(new.is_nullable());
        Some(hint![
            "if the input is text, read it with ",
            Setting::declare(field)
        ])
    }
}

/// Partitions that are to be appended.
pub struct Addition {
    /// The folder that they join, which need not exist.
    pub folder: PathBuf,
    /// The columns that name their folders, from the outermost inwards.
    pub keys: Schema,
    /// The columns of their files.
    pub stored: Schema,
}

impl Addition {
    /// Fails unless the folder has no rows yet, or has the same keys and columns.
    pub fn check_fit(&self) -> Result<()> {
        let Some(first) = self.first_file()? else {
            return Ok(());
        };
        self.compare_with(first)
            .map_err(in_file(&public(&self.folder)))
    }

    fn first_file(&self) -> Result<Option<InputFile>> {
        if !has_entries(&self.folder)? {
            return Ok(None);
        }
        match list_files(&[Input::Path(self.folder.clone())]) {
            Ok(files) => Ok(files.into_iter().next()),
            Err(error) if matches!(cause_of(&error), Some(InputError::EmptyFolder)) => Ok(None),
            Err(error) => Err(error),
        }
    }

    fn compare_with(&self, file: InputFile) -> Result<()> {
        let older_keys = key_names(&file);
        let keys = self.keys.fields().iter().map(Field::name);
        if !keys.eq(&older_keys) {
            return Err(Misfit::Keys(older_keys).into());
        }
        let plan = Plan::of_files(Files::default());
        let context = Context::new(&plan)?;
        let first = Arc::new(ParquetFile::open_first(
            &file,
            &context,
            &Default::default(),
        )?);
        compare_types(&keys_of(&first), &self.keys)?;

        let columns = source_columns(&Files::default(), &[file], &first, &context)?;
        let older = &columns.schema.fields()[..columns.visible];
        for field in older {
            if self.stored.position(field.name()).is_none() {
                return Err(Misfit::LacksColumn(field.name().into()).into());
            }
        }
        for field in self.stored.fields() {
            if columns.schema.position(field.name()).is_none() {
                return Err(Misfit::ExtraColumn(field.name().into()).into());
            }
        }
        compare_types(older, &self.stored)?;
        compare_zones(older, &self.stored)
    }
}

/// The keys of the folders between the folder that was listed and one of its files.
fn key_names(file: &InputFile) -> Vec<String> {
    let names = file.path.iter().flatten().rev().take(file.depth).skip(1);
    let folders = names.filter_map(|name| Partition::parse(name.to_str()?));
    let mut keys: Vec<String> = folders.map(|folder| folder.key).collect();
    keys.reverse();
    keys
}

/// Compares the columns that both have. Whether they allow missing values does not count.
fn compare_types(older_fields: &[Field], schema: &Schema) -> Result<()> {
    for older in older_fields {
        let Some(position) = schema.position(older.name()) else {
            continue;
        };
        let new = &schema.fields()[position];
        if older.data_type() != new.data_type() || older.unit() != new.unit() {
            let older = older.clone();
            let new = new.clone();
            return Err(Misfit::Type { older, new }.into());
        }
        let is_same_shape = match (carried(older), carried(new)) {
            (Some(older), Some(new)) => has_same_shape(older, new),
            _ => true,
        };
        if !is_same_shape || !StoredAs::bytes_mean_the_same(older, new) {
            return Err(Misfit::Shape(older.name().into()).into());
        }
    }
    Ok(())
}

/// tamis reads the instants of any zones together, but Polars refuses such a folder.
fn compare_zones(older_fields: &[Field], schema: &Schema) -> Result<()> {
    let zone_of = |field: &Field| match stated_type(field) {
        Some(ArrowType::Timestamp(_, Some(zone))) => zone.to_string(),
        _ => "UTC".into(),
    };
    for field in older_fields {
        let Some(position) = schema.position(field.name()) else {
            continue;
        };
        let older = zone_of(field);
        let new = zone_of(&schema.fields()[position]);
        if older != new {
            let column = field.name().into();
            return Err(Misfit::Zone { column, older, new }.into());
        }
    }
    Ok(())
}

/// Whether two nested types are stored alike. Arrow has several kinds of list and of text, and Parquet
/// has one of each.
fn has_same_shape(older: &ArrowType, new: &ArrowType) -> bool {
    let is_alike = |older: &FieldRef, new: &FieldRef| {
        if older.data_type().is_nested() {
            return has_same_shape(older.data_type(), new.data_type());
        }
        let data_type = |field: &FieldRef| from_arrow(field).ok().map(|field| field.data_type());
        data_type(older) == data_type(new)
    };
    let are_alike = |older: &[FieldRef], new: &[FieldRef]| {
        older.len() == new.len()
            && older
                .iter()
                .zip(new)
                .all(|(older, new)| is_alike(older, new))
    };
    match (older, decoded(new)) {
        (
            ArrowType::List(older),
            ArrowType::List(new)
            | ArrowType::LargeList(new)
            | ArrowType::ListView(new)
            | ArrowType::LargeListView(new)
            | ArrowType::FixedSizeList(new, _),
        ) => is_alike(older, new),
        (ArrowType::Map(older, _), ArrowType::Map(new, _)) => {
            are_alike(members_of(older), members_of(new))
        }
        (ArrowType::Struct(older), ArrowType::Struct(new)) => {
            let mut pairs = older.iter().zip(new);
            pairs.all(|(older, new)| older.name() == new.name()) && are_alike(older, new)
        }
        (older, new) => older == new,
    }
}
