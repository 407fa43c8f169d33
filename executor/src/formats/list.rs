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
    /// Strict CSV with tabs between the fields.
    Tsv,
}

/// Extensions of formats that are not written. CSV under such a name would mislead.
const UNSUPPORTED_EXTENSIONS: [&str; 11] = [
    "xls", "xlsx", "ods", "arrow", "feather", "bz2", "xz", "lz4", "zip", "parquet", "pq",
];

impl Format {
    /// The format that a file's extension calls for, which is CSV unless it says otherwise.
    pub fn of_path(path: impl AsRef<Path>) -> Self {
        Self::try_of_path(path).unwrap_or(Self::Csv)
    }

    /// Like [`of_path`](Self::of_path), but fails if the extension is that of a format which tamis
    /// does not write, such as `.xlsx`.
    pub fn try_of_path(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let extension = extension_of(path);
        if Compression::of_extension(&extension).is_some() {
            return Self::try_of_path(path.with_extension(""));
        }
        match extension.as_str() {
            "tsv" | "tab" => Ok(Self::Tsv),
            "jsonl" | "ndjson" | "json" => Ok(Self::Jsonl),
            #[cfg(feature = "parquet")]
            "parquet" | "pq" => Ok(Self::Parquet),
            other if UNSUPPORTED_EXTENSIONS.contains(&other) => {
                Err(FormatError::UnsupportedExtension(extension).into())
            }
            _ => Ok(Self::Csv),
        }
    }
}

/// The writer of a format.
pub fn output_format(format: Format) -> &'static dyn OutputFormat {
    match format {
        Format::Csv => &Style::Csv,
        Format::SpreadsheetCsv => &Style::SpreadsheetCsv,
        Format::Tsv => &Style::Tsv,
        Format::Jsonl => &Style::Jsonl,
        Format::Table => &Style::Table,
        #[cfg(feature = "parquet")]
        Format::Parquet => &ParquetOutput,
    }
}

/// The compression that the name of a file in this format calls for.
pub(super) fn compression_of(
    path: &Path,
    format: &dyn OutputFormat,
) -> Result<Option<Compression>> {
    let compression = Compression::of_extension(&extension_of(path));
    if format.is_columnar() && compression.is_some() {
        return Err(FormatError::CompressedTwice {
            title: format.title(),
            extension: format.extension(),
        }
        .into());
    }
    Ok(compression)
}
