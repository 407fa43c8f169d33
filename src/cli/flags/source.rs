//! The input files, and the flags that say how to read them.

use std::{
    io::{IsTerminal, stdin},
    path::{Path, PathBuf},
};

use clap::{
    Args,
    builder::{PossibleValuesParser, TypedValueParser},
};
use tamis::{Contract, Format, Input, Result, Scan, Schema};
use tamis_executor::{formats::input_format, io::input::standard_input};

use super::{dialect::DialectFlags, limits::Limits};

#[derive(Args)]
pub struct Files {
    /// CSV or JSON (also .gz, .zst), Parquet, a workbook, a folder or a .zip of them, or - for standard input
    /// [default: standard input, unless it is a terminal]
    #[arg(
        id = "files",
        value_name = "FILE",
        required = stdin().is_terminal(),
        default_value = (!stdin().is_terminal()).then_some("-"),
        hide_default_value = true
    )]
    pub paths: Vec<PathBuf>,
}

#[derive(Args)]
#[command(next_help_heading = "Source")]
pub struct Source {
    /// Read the files in this format, whatever their names say
    #[arg(long, value_name = "FORMAT", value_parser = input_formats())]
    input_format: Option<Format>,
    /// Read files whose columns differ; a file that lacks a column has missing values
    #[arg(long)]
    union: bool,
    /// Add a column that holds the path of each row's file
    #[arg(long, value_name = "NAME")]
    file_column: Option<String>,
    /// Declare every column, from a file like the one that `tamis schema` prints
    #[arg(long, value_name = "FILE")]
    pub schema: Option<PathBuf>,
    /// Declare one column, as in 'zip: String' or 'temp: Float64@degC?'; may repeat
    #[arg(long = "type", value_name = "COL: TYPE")]
    types: Vec<String>,
    /// Guess nothing about the dialect
    #[arg(long)]
    strict: bool,
    #[command(flatten)]
    dialect: DialectFlags,
    #[command(flatten)]
    limits: Limits,
}

impl Source {
    /// A scan of `files` that has no steps yet.
    pub fn scan(&self, files: &[PathBuf], contract: Contract) -> Result<Scan> {
        let mut scan = Scan::open(inputs(files))
            .dialect(self.dialect.0.clone())
            .union(self.union)
            .contract(contract);
        if let Some(format) = self.input_format {
            scan = scan.input_format(format);
        }
        if let Some(name) = &self.file_column {
            scan = scan.file_column(name);
        }
        if self.strict {
            scan = scan.strict();
        }
        if let Some(path) = &self.schema {
            scan = scan.with_schema(Schema::from_path(path)?);
        }
        for text in &self.types {
            for field in text.parse::<Schema>()?.fields() {
                scan = scan.declare(field.clone());
            }
        }
        Ok(self.limits.apply(scan))
    }
}

fn input_formats() -> impl TypedValueParser<Value = Format> {
    let readable = Format::names().filter(|name| input_format(name).is_ok());
    let names = PossibleValuesParser::new(readable);
    names.try_map(|name| Format::named(&name).ok_or("this build does not read that format"))
}

/// The inputs that some arguments name.
pub fn inputs(files: &[PathBuf]) -> Input {
    Input::all(files.iter().map(|path| input(path)))
}

fn input(path: &Path) -> Input {
    if path.as_os_str() == "-" {
        Input::reader(standard_input())
    } else {
        path.into()
    }
}
