//! The input files, and the flags that say how to read them.

use std::path::{Path, PathBuf};

use clap::Args;
use tamis::{Contract, Input, Result, Scan, Schema};

use super::{dialect::DialectFlags, limits::Limits};

#[derive(Args)]
pub struct Files {
    /// CSV (also .gz, .zst) or Parquet, a folder of them, or - for standard input
    #[arg(id = "files", required = true, value_name = "FILE")]
    pub paths: Vec<PathBuf>,
}

#[derive(Args)]
#[command(next_help_heading = "Source")]
pub struct Source {
    /// Declare every column, from a file like the one that `tamis schema` prints
    #[arg(long, value_name = "FILE")]
    schema: Option<PathBuf>,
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
            .contract(contract);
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

/// The inputs that some arguments name.
pub fn inputs(files: &[PathBuf]) -> Input {
    Input::all(files.iter().map(|path| input(path)))
}

fn input(path: &Path) -> Input {
    if path.as_os_str() == "-" {
        Input::reader(std::io::stdin())
    } else {
        path.into()
    }
}
