//! The one list of formats. A new format is added here, and in a folder of its own.

use std::path::Path;

use tamis_core::Result;

#[cfg(feature = "parquet")]
use super::parquet::ParquetOutput;
use super::{
    csv::CsvFormat,
    error::FormatError,
    format::{InputFormat, OutputFormat},
    jsonl::JsonlFormat,
    parquet_format::ParquetFormat,
    text::{Style, TextOutput},
};
use crate::{
    io::{compression::Compression, output::extension_of},
    plan::Plan,
};

/// CSV and other delimited text.
pub static CSV: &dyn InputFormat = &CsvFormat;

/// Parquet.
pub static PARQUET: &dyn InputFormat = &ParquetFormat;

/// The formats that can be read, in the order in which they are asked to recognise a file. A file
/// that none recognises is read as [`CSV`], which has no mark of its own.
pub static INPUT_FORMATS: [&dyn InputFormat; 3] = [PARQUET, &JsonlFormat, CSV];

/// The format with this [name](InputFormat::name).
pub fn input_format(name: &str) -> Result<&'static dyn InputFormat> {
    match INPUT_FORMATS.iter().find(|format| format.name() == name) {
        Some(format) => Ok(*format),
        None if Format::named(name).is_some() => Err(FormatError::NotRead(name.into()).into()),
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

/// What is known of an output format. The front ends take their words from here.
struct Entry {
    format: Format,
    /// What users call it.
    name: &'static str,
    /// What its files are given.
    extension: &'static str,
    /// The extensions that choose it.
    extensions: &'static [&'static str],
    writer: Writer,
}

enum Writer {
    Text(TextOutput<'static>),
    #[cfg(feature = "parquet")]
    Binary(&'static dyn OutputFormat),
}

static OUTPUT_FORMATS: &[Entry] = &[
    Entry {
        format: Format::Csv,
        name: "csv",
        extension: "csv",
        extensions: &["csv"],
        writer: Writer::Text(TextOutput::new(Style::Csv)),
    },
    Entry {
        format: Format::SpreadsheetCsv,
        name: "spreadsheet-csv",
        extension: "csv",
        extensions: &[],
        writer: Writer::Text(TextOutput::new(Style::SpreadsheetCsv)),
    },
    Entry {
        format: Format::Tsv,
        name: "tsv",
        extension: "tsv",
        extensions: &["tsv", "tab"],
        writer: Writer::Text(TextOutput::new(Style::Tsv)),
    },
    Entry {
        format: Format::Jsonl,
        name: "jsonl",
        extension: "jsonl",
        extensions: &["jsonl", "ndjson", "json"],
        writer: Writer::Text(TextOutput::new(Style::Jsonl)),
    },
    #[cfg(feature = "parquet")]
    Entry {
        format: Format::Parquet,
        name: "parquet",
        extension: "parquet",
        extensions: &["parquet", "parq", "pq"],
        writer: Writer::Binary(&ParquetOutput),
    },
    Entry {
        format: Format::Table,
        name: "table",
        extension: "txt",
        extensions: &[],
        writer: Writer::Text(TextOutput::new(Style::Table)),
    },
];

/// Extensions of formats that are not written. CSV under such a name would mislead.
const UNSUPPORTED_EXTENSIONS: &[&str] = &[
    "7z", "arrow", "arrows", "avro", "bgz", "br", "bz2", "db", "dta", "duckdb", "feather", "h5",
    "hdf5", "ipc", "lz4", "lzma", "nc", "npy", "npz", "ods", "orc", "parq", "parquet", "pkl", "pq",
    "rar", "rds", "sav", "snappy", "sqlite", "sz", "tar", "tgz", "xls", "xlsb", "xlsm", "xlsx",
    "xz", "zip",
];

impl Format {
    /// The format that a file's extension calls for, which is CSV unless it says otherwise.
    ///
    /// # Errors
    ///
    /// Fails if the extension is that of a format which tamis does not write, such as `.xlsx`.
    pub fn of_path(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let extension = extension_of(path);
        if Compression::of_extension(&extension).is_some() {
            return Self::of_path(path.with_extension(""));
        }
        let is_named = |entry: &&Entry| entry.extensions.contains(&extension.as_str());
        match OUTPUT_FORMATS.iter().find(is_named) {
            Some(entry) => Ok(entry.format),
            None if UNSUPPORTED_EXTENSIONS.contains(&extension.as_str()) => {
                Err(FormatError::UnsupportedExtension(extension).into())
            }
            None => Ok(Self::Csv),
        }
    }

    /// The names of all formats, such as `csv`.
    pub fn names() -> impl Iterator<Item = &'static str> {
        OUTPUT_FORMATS.iter().map(|entry| entry.name)
    }

    /// The format that has one of these [names](Self::names).
    pub fn named(name: &str) -> Option<Self> {
        let entry = OUTPUT_FORMATS.iter().find(|entry| entry.name == name)?;
        Some(entry.format)
    }

    /// The extension that its files are given, without a dot.
    pub fn extension(self) -> &'static str {
        self.entry().extension
    }

    /// Whether it is text, which a terminal can show.
    pub fn is_text(self) -> bool {
        matches!(self.entry().writer, Writer::Text(_))
    }

    /// Whether it is fields between delimiters, with a token for missing values.
    pub fn is_delimited(self) -> bool {
        self.delimited_style().is_some()
    }

    /// The format for a side file of a plan, which is as safe for a spreadsheet as the output.
    pub(super) fn beside(self, plan: &Plan) -> Result<Self> {
        match self {
            Self::Csv if plan.hooks.is_for_spreadsheet => Ok(Self::SpreadsheetCsv),
            Self::Tsv if plan.hooks.is_for_spreadsheet => Err(FormatError::UnsafeTsv.into()),
            other => Ok(other),
        }
    }

    pub(super) fn delimited_style(self) -> Option<Style> {
        self.text_style().filter(|style| style.is_delimited())
    }

    pub(super) fn text_style(self) -> Option<Style> {
        match &self.entry().writer {
            Writer::Text(text) => Some(text.style),
            #[cfg(feature = "parquet")]
            Writer::Binary(_) => None,
        }
    }

    fn entry(self) -> &'static Entry {
        let entry = OUTPUT_FORMATS.iter().find(|entry| entry.format == self);
        entry.expect("every format is in the table")
    }
}

/// The name of the input format that reads what a format writes. If there is none, it is a name
/// that [`input_format`] refuses.
pub fn reader_name(format: Format) -> &'static str {
    if format.is_delimited() {
        CSV.name()
    } else {
        format.entry().name
    }
}

/// The writer of a format.
pub fn output_format(format: Format) -> &'static dyn OutputFormat {
    match &format.entry().writer {
        Writer::Text(text) => text,
        #[cfg(feature = "parquet")]
        Writer::Binary(writer) => *writer,
    }
}

/// The compression that the name of a file in this format calls for.
pub fn compression_of(path: &Path, format: Format) -> Result<Option<Compression>> {
    let writer = output_format(format);
    let compression = Compression::of_extension(&extension_of(path));
    if writer.is_columnar() && compression.is_some() {
        return Err(FormatError::CompressedTwice {
            title: writer.title(),
            extension: format.extension(),
        }
        .into());
    }
    Ok(compression)
}
