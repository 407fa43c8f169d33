//! The flags that say where rows are written, and in which format.

use std::path::{Path, PathBuf};

use clap::{
    Args,
    builder::{PossibleValuesParser, TypedValueParser},
};
use tamis::{Format, WriteOptions};

use super::order::Ordering;
use crate::cli::{
    report,
    values::{parse_character, parse_names},
};

#[derive(Args)]
#[command(next_help_heading = "Output")]
pub struct Output {
    /// Write to a file, which appears whole or not at all; it may be the input
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// [default: as the extension says; else a table on a terminal and CSV into a pipe]
    #[arg(long, value_parser = format_parser())]
    format: Option<Format>,
    /// In all CSV that is written, put ' before text that a spreadsheet would run as a formula
    #[arg(long)]
    spreadsheet_safe: bool,
    /// The character between the fields of CSV output, or `tab` or `space`
    #[arg(long, value_name = "CHAR", value_parser = parse_character)]
    output_delimiter: Option<char>,
    /// What CSV output has for a missing value [default: the first missing token of the input]
    #[arg(long, value_name = "TOKEN", allow_hyphen_values = true)]
    output_missing: Option<String>,
    /// Make -o a folder of Parquet files, with a folder such as region=EU for each key
    #[arg(long, value_name = "COLS", requires = "output")]
    #[arg(conflicts_with_all = ["output_delimiter", "output_missing", "spreadsheet_safe"])]
    partition_by: Vec<String>,
    /// Add to the partitions that the folder has
    #[arg(long, requires = "partition_by")]
    pub append: bool,
    #[command(flatten)]
    pub order: Ordering,
}

fn format_parser() -> impl TypedValueParser<Value = Format> {
    let names = PossibleValuesParser::new(Format::names());
    names.try_map(|name| Format::named(&name).ok_or("no format has this name"))
}

impl Output {
    /// The file to write, or `None` for standard output.
    pub fn path(&self) -> Option<&Path> {
        self.output
            .as_deref()
            .filter(|path| path.as_os_str() != "-")
    }

    /// Ends the process if the file's name promises a format that is not written.
    pub fn validate(&self) {
        if !self.partition_by.is_empty() {
            if self.path().is_none() || self.format(false).is_text() {
                report::refuse(
                    "--partition-by writes Parquet files into the folder that -o names; for text files, use `tamis group --split`",
                );
            }
        } else if self.format.is_none()
            && let Some(Err(error)) = self.path().map(Format::of_path)
        {
            report::refuse(&format!("{error}, or pass --format"));
        }
        if self.spreadsheet_safe && self.format(false) == Format::Tsv {
            report::refuse("--spreadsheet-safe is for CSV only; name a .csv file");
        }
    }

    /// Whether all CSV that is written must be safe to open in a spreadsheet.
    pub fn is_for_spreadsheet(&self) -> bool {
        self.spreadsheet_safe || self.format == Some(Format::SpreadsheetCsv)
    }

    /// The columns of the partitions, if there are to be any.
    pub fn partition_key(&self) -> Vec<String> {
        parse_names(&self.partition_by)
    }

    /// Whether a delimiter or a token for missing values was given.
    pub fn has_text_settings(&self) -> bool {
        self.output_delimiter.is_some() || self.output_missing.is_some()
    }

    /// Whether the user has left both the form of the rows and their number to tamis.
    pub fn may_be_cut(&self) -> bool {
        self.format.is_none() && !self.has_text_settings() && !self.order.has_limit()
    }

    /// A format with the settings that were given.
    pub fn options(&self, format: Format) -> WriteOptions {
        let mut options = WriteOptions::new(format);
        if let Some(delimiter) = self.output_delimiter {
            options = options.delimiter(delimiter);
        }
        if let Some(token) = &self.output_missing {
            options = options.missing(token);
        }
        options
    }

    /// The format that was named, or else the one that suits the file or the terminal.
    pub fn format(&self, is_for_terminal: bool) -> Format {
        let format = match self.format {
            Some(format) => format,
            None if !self.partition_by.is_empty() => Format::Parquet,
            None => match self.path() {
                Some(path) => Format::of_path(path).unwrap_or(Format::Csv),
                None if is_for_terminal && !self.has_text_settings() => Format::Table,
                None => Format::Csv,
            },
        };
        match format {
            Format::Csv if self.spreadsheet_safe => Format::SpreadsheetCsv,
            other => other,
        }
    }
}
