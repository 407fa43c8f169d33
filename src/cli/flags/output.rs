//! The flags that say where rows are written, and in which format.

use std::path::{Path, PathBuf};

use clap::{Args, ValueEnum};
use tamis::Format;

use super::records::Records;
use crate::report;

#[derive(Args)]
#[command(next_help_heading = "Output")]
pub struct Output {
    /// Write to a file, which appears whole or not at all; it may be the input
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// [default: as the extension says; else a table on a terminal and CSV into a pipe]
    #[arg(long)]
    format: Option<FormatName>,
    /// In CSV, put ' before text that a spreadsheet would run as a formula
    #[arg(long)]
    spreadsheet_safe: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum FormatName {
    Csv,
    Tsv,
    Jsonl,
    Parquet,
    Table,
}

impl Output {
    /// The file to write, or `None` for standard output.
    pub fn path(&self) -> Option<&Path> {
        self.output
            .as_deref()
            .filter(|path| path.as_os_str() != "-")
    }

    /// Ends the process if the file's name promises a format that is not written, or if two of the
    /// files to be written are the same file.
    pub fn validate(&self, records: &Records) {
        if self.format.is_none()
            && let Some(Err(error)) = self.path().map(Format::try_of_path)
        {
            report::refuse(&format!("{error}, or pass --format"));
        }
        if self.spreadsheet_safe && self.format(false) == Format::Tsv {
            report::refuse("--spreadsheet-safe is for CSV only; name a .csv file");
        }
        records.validate(self.path());
    }

    /// The format that was named, or else the one that suits the file or the terminal.
    pub fn format(&self, is_for_terminal: bool) -> Format {
        let format = match self.format {
            Some(FormatName::Csv) => Format::Csv,
            Some(FormatName::Tsv) => Format::Tsv,
            Some(FormatName::Jsonl) => Format::Jsonl,
            Some(FormatName::Parquet) => Format::Parquet,
            Some(FormatName::Table) => Format::Table,
            None => match self.path() {
                Some(path) => Format::of_path(path),
                None if is_for_terminal => Format::Table,
                None => Format::Csv,
            },
        };
        match format {
            Format::Csv if self.spreadsheet_safe => Format::SpreadsheetCsv,
            other => other,
        }
    }
}
