//! Folders named `key=value`, as columns.

use tamis_core::{
    Result,
    error::{Fault, Report, excerpt},
    schema::Field,
    types::{DataType, traits},
    value::Cell,
};
use tamis_parser::field::strict;

use crate::io::input::InputFile;

/// Each key on the way from the folder that was given to a file, with its value unless that is
/// missing.
pub fn pairs(entry: &InputFile) -> Vec<(String, Option<String>)> {
    let folders = entry
        .path
        .iter()
        .flat_map(|path| path.iter().rev().take(entry.depth).skip(1));
    let pair = |folder: &std::ffi::OsStr| {
        let (key, value) = folder
            .to_str()?
            .split_once('=')
            .filter(|(key, _)| !key.is_empty())?;
        Some((
            unescaped(key),
            (value != "__HIVE_DEFAULT_PARTITION__").then(|| unescaped(value)),
        ))
    };
    let mut pairs: Vec<_> = folders.filter_map(pair).collect();
    pairs.reverse();
    pairs
}

fn unescaped(text: &str) -> String {
    percent_encoding::percent_decode_str(text)
        .decode_utf8()
        .map_or_else(|_| text.into(), Into::into)
}

/// A column for each key of the first file: integers or dates if every value is written as one, and
/// otherwise text.
pub fn fields(entries: &[InputFile]) -> Vec<Field> {
    let all: Vec<_> = entries.iter().flat_map(pairs).collect();
    let field = |(key, _): (String, _)| {
        let values = || {
            all.iter()
                .filter(|(own, _)| *own == key)
                .map(|(_, value)| value.as_deref())
        };
        let reads_back = |data_type: &DataType| {
            values().flatten().all(|text| {
                decode(text, *data_type)
                    .is_some_and(|cell| tamis_core::text::to_string(cell, *data_type) == text)
            })
        };
        let data_type = [DataType::Int64, DataType::Date]
            .into_iter()
            .find(reads_back)
            .unwrap_or(DataType::String);
        Field::new(&key, data_type).with_nullable(values().any(|value| value.is_none()))
    };
    pairs(&entries[0]).into_iter().map(field).collect()
}

fn decode(text: &str, data_type: DataType) -> Option<Cell<'_>> {
    if data_type == DataType::String {
        Some(Cell::Bytes(text.as_bytes()))
    } else {
        strict::decode(text.as_bytes(), data_type, &traits(data_type))
    }
}

pub fn cell<'a>(text: Option<&'a str>, field: &Field) -> Result<Cell<'a>> {
    let misfit = |found: &str| {
        Report::mismatch(
            Fault::Type,
            format_args!("a folder for {field}"),
            format_args!("\"{}\"", excerpt(found.as_bytes(), 60)),
        )
        .error()
    };
    match text {
        None if field.is_nullable() => Ok(Cell::Missing),
        None => Err(misfit("")),
        Some(text) => decode(text, field.data_type()).ok_or_else(|| misfit(text)),
    }
}
