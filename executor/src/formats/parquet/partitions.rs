//! Hive partitioning: each folder named `key=value` gives a constant column to the files below it.
//!
//! **Only the folders below the one that the user named count.** In a scan of `site=a`, the file
//! `site=a/year=2024/0.parquet` has the column `year` and no column `site`.

use std::{collections::HashSet, ffi::OsStr};

use tamis_core::{
    Result,
    error::excerpt,
    schema::Field,
    types::{DataType, type_info},
    value::Cell,
};
use tamis_parser::field::strict;

use super::error::{MAX_QUOTED_CHARS, Mismatch};
use crate::io::input::InputFile;

/// What Hive writes in a folder's name in place of a missing value.
const MISSING_VALUE: &str = "__HIVE_DEFAULT_PARTITION__";

/// The name of one partition folder, with its percent escapes decoded.
pub struct Partition {
    /// The name of the column.
    pub key: String,
    /// The text of the value, or `None` if the value is missing.
    pub value: Option<String>,
}

impl Partition {
    fn parse(folder: &OsStr) -> Option<Self> {
        let (key, value) = folder.to_str()?.split_once('=')?;
        if key.is_empty() {
            return None;
        }
        Some(Self {
            key: unescape(key),
            value: (value != MISSING_VALUE).then(|| unescape(value)),
        })
    }
}

/// The partitions that a file is in, from the outermost folder inwards.
pub fn of_file(input: &InputFile) -> Vec<Partition> {
    let Some(path) = &input.path else {
        return Vec::new();
    };
    // The last component of the path is the file itself.
    let folders = path.iter().rev().take(input.depth).skip(1);
    let mut partitions: Vec<Partition> = folders.filter_map(Partition::parse).collect();
    partitions.reverse();
    partitions
}

/// A column for each key that any file has, in the order in which they are first met. It is missing
/// in a file that has no such folder.
pub fn infer_fields(inputs: &[InputFile]) -> Vec<Field> {
    let files: Vec<Vec<Partition>> = inputs.iter().map(of_file).collect();
    let mut seen = HashSet::new();
    let keys = files.iter().flatten().map(|partition| &partition.key[..]);
    keys.filter(|&key| seen.insert(key))
        .map(|key| infer_field(key, &files))
        .collect()
}

/// The folder that gives a file its value for a key. Of several, the innermost one counts.
pub fn find<'a>(partitions: &'a [Partition], key: &str) -> Option<&'a Partition> {
    partitions.iter().rfind(|partition| partition.key == key)
}

/// The value of a partition, as a cell of its column.
pub fn parse_value<'a>(text: Option<&'a str>, field: &Field) -> Result<Cell<'a>> {
    let cell = match text {
        Some(text) => decode(text, field.data_type()),
        None => field.is_nullable().then_some(Cell::Missing),
    };
    cell.ok_or_else(|| {
        let mismatch = Mismatch::Partition {
            field: field.to_string(),
            excerpt: excerpt(text.unwrap_or_default().as_bytes(), MAX_QUOTED_CHARS),
        };
        mismatch.error()
    })
}

/// The column holds integers or dates if every value is written as one, and otherwise text.
fn infer_field(key: &str, files: &[Vec<Partition>]) -> Field {
    let values = files
        .iter()
        .map(|partitions| find(partitions, key)?.value.as_deref());
    let is_nullable = values.clone().any(|value| value.is_none());
    for data_type in [DataType::Int64, DataType::Date] {
        let mut texts = values.clone().flatten();
        if texts.all(|text| round_trips(text, data_type)) {
            return Field::new(key, data_type).with_nullable(is_nullable);
        }
    }
    Field::new(key, DataType::String).with_nullable(is_nullable)
}

/// Whether `text` is a value of the type and is written back unchanged. `007` is not.
fn round_trips(text: &str, data_type: DataType) -> bool {
    decode(text, data_type).is_some_and(|cell| tamis_core::text::to_string(cell, data_type) == text)
}

fn decode(text: &str, data_type: DataType) -> Option<Cell<'_>> {
    if data_type == DataType::String {
        Some(Cell::Bytes(text.as_bytes()))
    } else {
        strict::decode(text.as_bytes(), data_type, &type_info(data_type))
    }
}

/// Decodes percent escapes, unless the result would not be UTF-8.
fn unescape(text: &str) -> String {
    match percent_encoding::percent_decode_str(text).decode_utf8() {
        Ok(decoded) => decoded.into(),
        Err(_) => text.into(),
    }
}
