//! The columns that a file has from its path: one for each folder named `key=value`, and the path
//! itself.
//!
//! **Of a folder that was named, only the folders below it count.** In a scan of `site=a`, the file
//! `site=a/year=2024/0.csv` has the column `year` and no column `site`. A file that was named by
//! itself or by a pattern has both.

use std::{collections::HashSet, path::Path};

use tamis_core::{
    Result,
    schema::{Field, Schema, renamed},
    types::{DataType, Family, PhysicalType, Resolution, type_info},
    value::Cell,
};
use tamis_parser::{
    csv::folded_name,
    field::strict::{self, Digits},
    partition::Partition,
    sniff::are_aligned,
};

use super::error::{DatasetError, bad_folder};
use crate::{
    exec::{adapt::Constant, columns::SourceColumns},
    io::input::InputFile,
    plan::{Demands, Files, Input},
};

/// The columns that some files have from their paths.
#[derive(Clone)]
pub struct PathColumns {
    /// The keys in the order in which they are first met, and then the column of paths.
    pub fields: Vec<Field>,
    /// The keys that have given way to columns of the files.
    yielded: Vec<String>,
    /// The keys that are inferred to be text though their values have another order, with a type that has it.
    unordered: Vec<Field>,
    files: Files,
}

impl PathColumns {
    /// The columns of `inputs`. A key is missing in a file that has no such folder. Its type is
    /// the declared one, or else the one that `recorded_keys` gives, or else inferred.
    ///
    /// # Errors
    ///
    /// Those of `recorded_keys`, which is called only if a key is not declared.
    pub fn new(
        files: &Files,
        inputs: &[InputFile],
        recorded_keys: impl FnOnce() -> Result<Vec<Field>>,
    ) -> Result<Self> {
        let folders: Vec<Vec<Partition>> = inputs
            .iter()
            .map(|input| folders_of(input, files))
            .collect();
        let mut keys: Vec<&str> = match &files.part {
            Some(part) => part.keys.iter().map(String::as_str).collect(),
            None => folders
                .iter()
                .flatten()
                .map(|folder| &folder.key[..])
                .collect(),
        };
        let mut seen = HashSet::new();
        keys.retain(|&key| seen.insert(key) && files.file_column.as_deref() != Some(key));
        let mut recorded = Vec::new();
        if keys.iter().any(|key| files.declaration(key).is_none()) {
            recorded = recorded_keys()?;
        }
        let field_of = |key: &str| {
            let own_record = recorded.iter().find(|field| field.name() == key);
            match files.declaration(key) {
                Some(declared) => {
                    let is_nullable =
                        declared.is_nullable() || has_missing(declared, key, &folders);
                    renamed(declared, key).with_nullable(is_nullable)
                }
                None => infer_field(key, own_record, &folders),
            }
        };
        let mut fields: Vec<Field> = keys.into_iter().map(field_of).collect();
        let is_guessed_text = |field: &&Field| {
            field.data_type() == DataType::String
                && files.declaration(field.name()).is_none()
                && recorded.iter().all(|own| own.name() != field.name())
        };
        let texts = fields.iter().filter(is_guessed_text);
        let unordered = texts
            .filter_map(|field| ordered_field(field.name(), &folders))
            .collect();
        if let Some(name) = &files.file_column {
            let has_stream = inputs.iter().any(|input| input.path.is_none());
            fields.push(Field::new(name, DataType::String).with_nullable(has_stream));
        }
        Ok(Self {
            fields,
            yielded: Vec::new(),
            unordered,
            files: files.clone(),
        })
    }

    /// The place of the column with exactly this name.
    pub fn position(&self, name: &str) -> Option<usize> {
        self.fields.iter().position(|field| field.name() == name)
    }

    fn is_file_column(&self, field: &Field) -> bool {
        self.files.file_column.as_deref() == Some(field.name())
    }

    /// The names of the keys.
    pub fn keys(&self) -> Vec<String> {
        let keys = self
            .fields
            .iter()
            .filter(|field| !self.is_file_column(field));
        keys.map(|field| field.name().into()).collect()
    }

    /// The keys that [`yield_to`](Self::yield_to) has dropped.
    pub fn yielded(&self) -> &[String] {
        &self.yielded
    }

    /// Those of the [`yielded`](Self::yielded) keys to which the folders of a file give a value.
    pub fn yielded_by(&self, input: &InputFile) -> Vec<&String> {
        let folders = folders_of(input, &self.files);
        let has_value = |key: &&String| value_in(&folders, key, DataType::Int64).is_some();
        self.yielded.iter().filter(has_value).collect()
    }

    /// Fails if a plan orders a key as text that stands for numbers or times.
    pub fn check_order(&self, demands: &Demands) -> Result<()> {
        let ordered = demands
            .columns
            .iter()
            .filter(|(_, demand)| demand.is_ordered());
        for (name, _) in ordered {
            let is_named = |field: &&Field| folded_name(field.name()) == folded_name(name);
            if let Some(field) = self.unordered.iter().find(is_named)
                && self.position(field.name()).is_some()
            {
                return Err(DatasetError::UnorderedKey(field.clone()).into());
            }
        }
        Ok(())
    }

    /// Drops the keys for which the files have a column of their own. Returns whether it has.
    ///
    /// # Errors
    ///
    /// If they have one with the name of the column of paths.
    pub fn yield_to(&mut self, stored: &Schema) -> Result<bool> {
        if let Some(name) = &self.files.file_column
            && stored.position(name).is_some()
        {
            return Err(DatasetError::FileColumnTaken(name.clone()).into());
        }
        let before = self.yielded.len();
        let is_stored = |field: &mut Field| stored.position(field.name()).is_some();
        let dropped = self.fields.extract_if(.., is_stored);
        self.yielded
            .extend(dropped.map(|field| field.name().into()));
        Ok(self.yielded.len() > before)
    }

    /// Whether the plan declares any of these columns.
    pub fn has_declarations(&self) -> bool {
        self.fields
            .iter()
            .any(|field| self.files.declaration(field.name()).is_some())
    }

    /// The settings of the plan, without what they declare of these columns.
    pub fn stored_files(&self) -> Result<Files> {
        let is_stored = |field: &Field| self.position(field.name()).is_none();
        let mut files = self.files.clone();
        files.types.retain(is_stored);
        if let Some(schema) = &self.files.schema {
            let mut fields = schema.fields().to_vec();
            fields.retain(is_stored);
            files.schema = Some(Schema::new(fields)?);
        }
        Ok(files)
    }

    /// The `stored` columns with these beside them, in the order of a declared schema. With
    /// `hides_undeclared`, a key which that schema leaves out is not selected by default.
    pub fn beside(&self, stored: SourceColumns, hides_undeclared: bool) -> Result<SourceColumns> {
        let mut columns = stored.with_fields(&self.fields)?;
        let Some(declared) = &self.files.schema else {
            return Ok(columns);
        };
        let fields = columns.schema.fields();
        let rank = |&column: &usize| {
            let field = &fields[column];
            let place = declared.position(field.name());
            let is_key = self.position(field.name()).is_some() && !self.is_file_column(field);
            let is_hidden =
                column >= columns.visible || hides_undeclared && is_key && place.is_none();
            (is_hidden, place.unwrap_or(usize::MAX))
        };
        let mut order: Vec<usize> = (0..fields.len()).collect();
        order.sort_by_key(rank);
        columns.visible = order.iter().filter(|column| !rank(column).0).count();
        columns.has_raw_text = order
            .iter()
            .map(|&column| columns.has_raw_text[column])
            .collect();
        columns.schema = columns.schema.project(&order)?;
        Ok(columns)
    }

    /// The value that one file has in each of these columns.
    ///
    /// # Errors
    ///
    /// If the name of a folder does not fit a declared type.
    pub fn values(&self, input: &InputFile) -> Result<Vec<Constant>> {
        let folders = folders_of(input, &self.files);
        let path = path_of(input, &self.files).map(Path::to_string_lossy);
        let value_of = |field: &Field| {
            let text = if self.is_file_column(field) {
                path.as_deref()
            } else {
                value_in(&folders, field.name(), field.data_type())
            };
            let constant = match text {
                Some(text) if self.would_change(field, text) => None,
                Some(text) => decode(text, field.data_type()),
                None => Some(Constant::Number(Cell::Missing)),
            };
            constant.ok_or_else(|| input.name(bad_folder(field, text)))
        };
        self.fields.iter().map(value_of).collect()
    }

    /// Whether a folder's value would lose a zero or a digit in a type that only other files have shown.
    fn would_change(&self, field: &Field, text: &str) -> bool {
        let info = type_info(field.data_type());
        let is_borrowed = self.yielded.iter().any(|key| key == field.name())
            && self.files.declaration(field.name()).is_none();
        let loses = |digits: Digits<'_>| {
            digits.has_leading_zero() || (info.float.is_some() && digits.is_beyond_floats())
        };
        is_borrowed
            && info.family == Family::Number
            && Digits::of(text.as_bytes()).is_some_and(loses)
    }
}

/// The path of a file as it was named. A part of a split scan has a longer one.
fn path_of<'a>(input: &'a InputFile, files: &Files) -> Option<&'a Path> {
    let path = input.path.as_deref()?;
    let base = files.part.as_ref().and_then(|part| part.base.as_ref());
    Some(
        base.and_then(|base| path.strip_prefix(base).ok())
            .unwrap_or(path),
    )
}

/// How many parts of a file's path lie below a folder that was named, or 0 if it was named by itself
/// or by a pattern.
pub fn depth_in_named_folder(input: &InputFile, files: &Files) -> usize {
    if let Some(slice) = &files.slice {
        return slice.depth;
    }
    let folder = input
        .path
        .as_ref()
        .and_then(|path| path.ancestors().nth(input.depth));
    let is_folder =
        |named: &Input| matches!(named, Input::Path(named) if Some(named.as_path()) == folder);
    if input.depth > 0 && files.inputs.iter().any(is_folder) {
        input.depth
    } else {
        0
    }
}

/// The partition folders that a file is in, from the outermost inwards.
fn folders_of(input: &InputFile, files: &Files) -> Vec<Partition> {
    let Some(path) = path_of(input, files) else {
        return Vec::new();
    };
    let depth = match depth_in_named_folder(input, files) {
        0 => usize::MAX,
        depth => depth,
    };
    // The last component of the path is the file itself.
    let names = path.iter().rev().take(depth).skip(1);
    let mut folders: Vec<Partition> = names
        .filter_map(|name| Partition::parse(name.to_str()?))
        .collect();
    if files.slice.is_some() {
        // The path of a part may start with folders that the user never named.
        folders.retain(|folder| files.declaration(&folder.key).is_some());
    }
    folders.reverse();
    folders
}

/// The value that some folders give to a key of this type. Of several, the innermost one counts.
fn value_in<'a>(folders: &'a [Partition], key: &str, data_type: DataType) -> Option<&'a str> {
    let folder = folders.iter().rfind(|folder| folder.key == key)?;
    if folder.may_be_missing && data_type != DataType::String {
        return None;
    }
    folder.value.as_deref()
}

/// Whether some file has no value for a key that is read as `field`.
fn has_missing(field: &Field, key: &str, files: &[Vec<Partition>]) -> bool {
    let mut values = files
        .iter()
        .map(|folders| value_in(folders, key, field.data_type()));
    values.any(|value| value.is_none())
}

/// The column has the `recorded` type if every value fits that. Otherwise it holds integers or dates
/// if every value is written as one, and else text.
fn infer_field(key: &str, recorded: Option<&Field>, files: &[Vec<Partition>]) -> Field {
    let texts = |data_type| {
        let values = files.iter();
        values.filter_map(move |folders| value_in(folders, key, data_type))
    };
    let fits = |field: &&Field| {
        let data_type = field.data_type();
        texts(data_type).all(|text| decode(text, data_type).is_some())
    };
    let is_written_as = |&data_type: &DataType| {
        let is_only_null = texts(data_type).next().is_none() && texts(DataType::String).count() > 0;
        !is_only_null && texts(data_type).all(|text| round_trips(text, data_type))
    };
    let field = match recorded.filter(fits) {
        Some(field) => field.clone(),
        None => {
            let inferred = [DataType::Int64, DataType::Date]
                .into_iter()
                .find(is_written_as);
            Field::new(key, inferred.unwrap_or(DataType::String))
        }
    };
    let is_nullable = has_missing(&field, key, files);
    field.with_nullable(is_nullable)
}

/// A key as numbers or times, if all its values are such but for words like `NA`, and text would misplace them.
fn ordered_field(key: &str, files: &[Vec<Partition>]) -> Option<Field> {
    let values = files.iter();
    let mut texts =
        Vec::from_iter(values.filter_map(|folders| value_in(folders, key, DataType::Int64)));
    texts.retain(|text| text.contains(|character: char| character.is_ascii_digit()));
    let bytes = Vec::from_iter(texts.iter().map(|text| text.as_bytes()));
    if texts.is_empty() || are_aligned(&bytes) {
        return None;
    }
    let data_type = [
        DataType::Int64,
        DataType::Float64,
        DataType::Time(Resolution::Micros),
        DataType::LocalDateTime(Resolution::Micros),
        DataType::DateTime(Resolution::Micros),
    ]
    .into_iter()
    .find(|&data_type| texts.iter().all(|text| decode(text, data_type).is_some()))?;
    Some(Field::new(key, data_type).with_nullable(true))
}

/// Whether `text` is a value of the type and is written back unchanged. `007` is not.
fn round_trips(text: &str, data_type: DataType) -> bool {
    match decode(text, data_type) {
        Some(Constant::Number(cell)) => tamis_core::text::to_string(cell, data_type) == text,
        _ => false,
    }
}

fn decode(text: &str, data_type: DataType) -> Option<Constant> {
    let info = type_info(data_type);
    match info.physical_type {
        _ if data_type == DataType::String => Some(Constant::Text(text.into())),
        PhysicalType::Bytes => None,
        _ => strict::decode(text.as_bytes(), data_type, &info).map(Constant::Number),
    }
}
