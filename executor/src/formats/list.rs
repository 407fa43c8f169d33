//! The one list of formats. A new format is added here, and in a folder of its own.

use std::path::Path;

use tamis_core::Result;

#[cfg(feature = "parquet")]
use super::parquet::ParquetOutput;
use super::{
    csv::CsvFormat,
    error::FormatError,
    format::{InputFormat, OutputFormat},
    parquet_format::ParquetFormat,
    text::Style,
};
use crate::io::{compression::Compression, output::extension_of};

/// CSV and other delimited text.
pub static CSV: &dyn InputFormat = &CsvFormat;

/// Parquet.
pub static PARQUET: &dyn InputFormat = &ParquetFormat;

/// The formats that can be read, in the order in which they are asked to recognise a file. A file
/// that none recognises is read as [`CSV`], which has no mark of its own.
pub static INPUT_FORMATS: [&dyn InputFormat; 2] = [PARQUET, CSV];

/// The format with this [name](InputFormat::name).
pub fn input_format(name: &str) -> Result<&'static dyn InputFormat> {
    match INPUT_FORMATS.iter().find(|format| format.name() == name) {
        Some(format) => Ok(*format),
        None => Err(FormatError::Unknown(name.into()).into()),
    }
}

/// How rows are written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// Strict CSV.
    Csv,
    /// Strict CSV in which text that starts like a formula has a `'` put before it.
    SpreadsheetCsv,
    /// One JSON object on each line.
    Jsonl,
    /// An aligned table for people to read. Long text is shortened and control characters are
    /// escaped.
    Table,
    /// Parquet, with statistics, a page index, and units in its metadata.
    #[cfg(feature = "parquet")]
    Parquet,
}

impl Format {
    /// The format that a file's extension calls for, which is CSV unless it says otherwise.
    pub fn of_path(path: impl AsRef<Path>) -> Self {
        let path = path.as_ref();
        let extension = extension_of(path);
        if Compression::of_extension(&extension).is_some() {
            return Self::of_path(path.with_extension(""));
        }
        match extension.as_str() {
            "jsonl" | "ndjson" | "json" => Self::Jsonl,
            #[cfg(feature = "parquet")]
            "parquet" | "pq" => Self::Parquet,
            _ => Self::Csv,
        }
    }
}

/// The writer of a format.
pub fn output_format(format: Format) -> &'static dyn OutputFormat {
    match format {
        Format::Csv => &Style::Csv,
        Format::SpreadsheetCsv => &Style::SpreadsheetCsv,
        Format::Jsonl => &Style::Jsonl,
        Format::Table => &Style::Table,
        #[cfg(feature = "parquet")]
        Format::Parquet => &ParquetOutput,
    }
}
