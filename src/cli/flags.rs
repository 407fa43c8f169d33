//! The flags that commands share, and the scan that they describe.

use std::{path::PathBuf, time::Duration};

use clap::{Args, ValueEnum};
use tamis::{Condition, Dialect, FloatOrder, Format, Input, Result, Scan, Schema};

use crate::{
    report,
    values::{assignment, character, duration, names, size},
};

#[derive(Args)]
pub struct Files {
    /// CSV (also .gz, .zst) or Parquet, a folder of them, or - for standard input
    #[arg(required = true, value_name = "FILE")]
    pub files: Vec<PathBuf>,
}

#[derive(Args)]
#[command(next_help_heading = "Rows and columns")]
pub struct Steps {
    /// Keep the rows for which this is true; may repeat
    #[arg(
        short = 'w',
        long = "where",
        value_name = "COND",
        allow_hyphen_values = true
    )]
    conditions: Vec<String>,
    /// Read a condition from a file
    #[arg(long, value_name = "FILE")]
    where_file: Vec<PathBuf>,
    /// The columns to keep, in this order: a,b,"c, d"
    #[arg(short, long, value_name = "COLS")]
    select: Vec<String>,
    /// Keep only rows with a value in every selected column
    #[arg(long)]
    drop_missing: bool,
    /// Put a value where one is missing, before filtering
    #[arg(long, value_name = "COL=LITERAL", value_parser = assignment)]
    fill: Vec<(String, String)>,
    /// Convert a column to another unit, before filling and filtering
    #[arg(long, value_name = "COL=UNIT", value_parser = assignment)]
    convert: Vec<(String, String)>,
    /// With `total`, -0.0 is below 0.0, and nan, inf and -inf are literals
    #[arg(long, value_name = "ORDER", default_value = "numeric")]
    float_order: Order,
    /// Read all of a Parquet file, whatever its metadata proves
    #[arg(long)]
    no_skip: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Order {
    Numeric,
    Total,
}

impl Steps {
    pub fn apply(&self, mut scan: Scan) -> Result<Scan> {
        for (column, unit) in &self.convert {
            scan = scan.convert(column, unit.parse()?);
        }
        for (column, literal) in &self.fill {
            scan = scan.fill_missing(column, literal.parse::<tamis::Literal>()?);
        }
        for condition in self
            .conditions
            .iter()
            .map(|text| text.parse())
            .chain(self.where_file.iter().map(Condition::from_path))
        {
            scan = scan.filter(condition?);
        }
        scan = if self.select.is_empty() {
            scan
        } else {
            scan.select(names(&self.select))
        };
        scan = if self.drop_missing {
            scan.drop_missing()
        } else {
            scan
        };
        Ok(scan
            .float_order(if self.float_order == Order::Total {
                FloatOrder::Total
            } else {
                FloatOrder::Numeric
            })
            .skipping(!self.no_skip))
    }
}

/// Declares each dialect setting once, as a flag and as the call that it stands for. A switch may
/// be given as `=false`.
macro_rules! dialect_flags {
    (
        values { $($(#[$value_attribute:meta])* $value:ident: $type:ty,)* }
        lists { $($(#[$list_attribute:meta])* $list:ident,)* }
        switches { $($(#[$switch_attribute:meta])* $switch:ident,)* }
    ) => {
        #[derive(Args)]
        #[command(next_help_heading = "CSV dialect (guessed, unless --strict; --SWITCH=false overrides a guess)")]
        struct DialectFlags {
            $($(#[$value_attribute])* #[arg(long, allow_hyphen_values = true)] $value: Option<$type>,)*
            $($(#[$list_attribute])* #[arg(allow_hyphen_values = true)] $list: Vec<String>,)*
            $(
                $(#[$switch_attribute])*
                #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true", value_name = "BOOL")]
                #[arg(hide_possible_values = true, hide_short_help = true)]
                $switch: Option<bool>,
            )*
        }

        impl DialectFlags {
            fn dialect(&self) -> Dialect {
                let mut dialect = Dialect::new();
                $(dialect = self.$value.clone().into_iter().fold(dialect, Dialect::$value);)*
                $(dialect = if self.$list.is_empty() { dialect } else { dialect.$list(&self.$list) };)*
                $(dialect = self.$switch.into_iter().fold(dialect, Dialect::$switch);)*
                dialect
            }
        }
    };
}

dialect_flags! {
    values {
        /// What separates fields: one character, or `tab`
        #[arg(short, value_name = "C", value_parser = character)]
        delimiter: char,
        /// The text encoding, such as windows-1252 or utf-16le
        #[arg(value_name = "NAME")]
        encoding: String,
        /// How dates are written, such as %d/%m/%Y
        #[arg(value_name = "FORMAT")]
        date_format: String,
        /// The offset of times that are written without one, such as +01:00
        #[arg(value_name = "OFFSET", hide_short_help = true)]
        utc_offset: String,
        /// The decimal mark
        #[arg(value_name = "C", value_parser = character)]
        decimal: char,
        /// The mark between thousands
        #[arg(value_name = "C", value_parser = character, hide_short_help = true)]
        thousands: char,
        /// What encloses a field
        #[arg(value_name = "C", value_parser = character, hide_short_help = true)]
        quote: char,
        /// What makes the next character plain inside quotes
        #[arg(value_name = "C", value_parser = character, hide_short_help = true)]
        escape: char,
        /// What starts a line that is a comment
        #[arg(value_name = "PREFIX", hide_short_help = true)]
        comment: String,
        /// The lines above the header
        #[arg(value_name = "N", hide_short_help = true)]
        skip_lines: u64,
        /// The lines below the table, not counting empty ones
        #[arg(value_name = "N", hide_short_help = true)]
        skip_footer: u64,
    }
    lists {
        /// What stands for a missing value; may repeat, and CSV output uses the first
        #[arg(long, value_name = "TOKEN")]
        missing,
        /// A word for true; may repeat
        #[arg(long = "true", value_name = "WORD", hide_short_help = true)]
        true_words,
        /// A word for false; may repeat
        #[arg(long = "false", value_name = "WORD", hide_short_help = true)]
        false_words,
    }
    switches {
        /// The first record is data
        no_header,
        /// Match the header by name, in any order and case, with extra columns allowed
        loose_header,
        /// The header lacks a name for the first column
        row_labels,
        /// A row of units follows the header
        units_row,
        /// A delimiter ends every record
        trailing_delimiter,
        /// Skip records of nothing but delimiters and spaces
        skip_blank,
        /// Drop the spaces around each field
        trim,
        /// Missing tokens count in quotes too
        quoted_missing,
        /// A number may start with +
        plus_signs,
        /// Quotes are only text
        no_quotes,
        /// A quote inside an unquoted field is text
        stray_quotes,
        /// A CR alone ends a line
        cr_line_ends,
    }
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
    pub limits: Limits,
}

impl Source {
    pub fn scan(&self, files: &[PathBuf]) -> Result<Scan> {
        let input = |path: &PathBuf| {
            if path.as_os_str() == "-" {
                Input::reader(std::io::stdin())
            } else {
                path.into()
            }
        };
        let mut scan =
            Scan::open(Input::all(files.iter().map(input))).dialect(self.dialect.dialect());
        scan = if self.strict { scan.strict() } else { scan };
        scan = self
            .schema
            .as_ref()
            .map(Schema::from_path)
            .transpose()?
            .into_iter()
            .fold(scan, Scan::with_schema);
        for text in &self.types {
            scan = text
                .parse::<Schema>()?
                .fields()
                .iter()
                .cloned()
                .fold(scan, Scan::declare);
        }
        Ok(self.limits.apply(scan))
    }
}

#[derive(Args)]
#[command(next_help_heading = "Limits")]
pub struct Limits {
    /// The most threads [default: one for each core]
    #[arg(short = 'j', long, value_name = "N")]
    threads: Option<usize>,
    /// The most memory [default: 256MiB]
    #[arg(long, value_name = "SIZE", value_parser = size)]
    memory: Option<u64>,
    /// The most disk for rows that do not fit in memory; 0 forbids spilling
    #[arg(long, value_name = "SIZE", value_parser = size)]
    disk: Option<u64>,
    /// Where to spill [default: the system's temporary folder]
    #[arg(long, value_name = "DIR", hide_short_help = true)]
    spill_dir: Option<PathBuf>,
    /// The most rows in a batch
    #[arg(long, value_name = "N", hide_short_help = true)]
    batch_rows: Option<usize>,
    /// Fail if more rows are kept
    #[arg(long, value_name = "N")]
    max_rows: Option<u64>,
    /// Fail if more rows are scanned
    #[arg(long, value_name = "N", hide_short_help = true)]
    max_scanned_rows: Option<u64>,
    /// Fail if more bytes are read
    #[arg(long, value_name = "SIZE", value_parser = size, hide_short_help = true)]
    max_scanned_bytes: Option<u64>,
    /// Fail after this long, such as 30s
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    timeout: Option<Duration>,
}

impl Limits {
    pub fn apply(&self, mut scan: Scan) -> Scan {
        scan = self.threads.into_iter().fold(scan, Scan::threads);
        scan = self
            .memory
            .map(|bytes| bytes.try_into().unwrap_or(usize::MAX))
            .into_iter()
            .fold(scan, Scan::memory_bytes);
        scan = self.disk.into_iter().fold(scan, Scan::disk_bytes);
        scan = self.spill_dir.iter().fold(scan, Scan::spill_dir);
        scan = self.batch_rows.into_iter().fold(scan, Scan::batch_rows);
        scan = self.max_rows.into_iter().fold(scan, Scan::max_rows);
        scan = self
            .max_scanned_rows
            .into_iter()
            .fold(scan, Scan::max_scanned_rows);
        scan = self
            .max_scanned_bytes
            .into_iter()
            .fold(scan, Scan::max_scanned_bytes);
        self.timeout.into_iter().fold(scan, Scan::timeout)
    }
}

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
    Jsonl,
    Parquet,
    Table,
}

impl Output {
    pub fn path(&self) -> Option<&PathBuf> {
        self.output.as_ref().filter(|path| path.as_os_str() != "-")
    }

    /// Ends the process if the name promises what is not written, or if two of the files to be
    /// written are one.
    pub fn vet(&self, records: &Records) {
        const OTHERS: [&str; 11] = [
            "tsv", "tab", "xls", "xlsx", "ods", "arrow", "feather", "bz2", "xz", "lz4", "zip",
        ];
        let name = self
            .path()
            .and_then(|path| path.file_name())
            .unwrap_or_default()
            .to_string_lossy()
            .to_lowercase();
        let extension = name
            .trim_end_matches(".gz")
            .trim_end_matches(".zst")
            .rsplit_once('.')
            .map_or("", |parts| parts.1);
        if self.format.is_none() && OTHERS.contains(&extension) {
            report::refuse(&format!(
                "tamis does not write .{extension}; name a .csv, .jsonl or .parquet file, or pass --format"
            ));
        }
        records.vet(self.path());
    }

    pub fn format(&self, is_for_terminal: bool) -> Format {
        let named = self.format.map(|name| {
            [Format::Csv, Format::Jsonl, Format::Parquet, Format::Table][name as usize]
        });
        match named
            .or(self.path().map(Format::of_path))
            .unwrap_or(if is_for_terminal {
                Format::Table
            } else {
                Format::Csv
            }) {
            Format::Csv if self.spreadsheet_safe => Format::SpreadsheetCsv,
            format => format,
        }
    }
}

#[derive(Args)]
#[command(next_help_heading = "Records of the run")]
pub struct Records {
    /// Set faulty records aside in this file, and go on
    #[arg(long, value_name = "FILE")]
    pub rejects: Option<PathBuf>,
    /// Write what was read and kept, with digests, for `tamis run`
    #[arg(long, value_name = "FILE")]
    pub receipt: Option<PathBuf>,
    /// Leave the digests out of the receipt, which saves a pass
    #[arg(long, hide_short_help = true)]
    pub no_digests: bool,
    /// Write the scan as JSON, for `tamis run`
    #[arg(long, value_name = "FILE")]
    pub save_recipe: Option<PathBuf>,
    /// Print no notes and no progress
    #[arg(short, long)]
    pub quiet: bool,
}

impl Records {
    /// Ends the process if two of the files to be written are one.
    pub fn vet(&self, output: Option<&PathBuf>) {
        let named = [
            self.rejects.as_ref(),
            self.receipt.as_ref(),
            self.save_recipe.as_ref(),
            output,
        ]
        .into_iter()
        .flatten();
        let is_file = |path: &&PathBuf| path.metadata().map_or(true, |metadata| metadata.is_file());
        let paths: Vec<_> = named
            .filter(is_file)
            .flat_map(|path| path.canonicalize().or_else(|_| std::path::absolute(path)))
            .collect();
        if (1..paths.len()).any(|at| paths[..at].contains(&paths[at])) {
            report::refuse("the output, the rejects, the receipt and the recipe need a file each");
        }
    }
}

// All that describes a scan but its files. A doc comment here would replace that of each command.
#[derive(Args)]
pub struct Query {
    #[command(flatten)]
    pub steps: Steps,
    #[command(flatten)]
    pub records: Records,
    #[command(flatten)]
    pub source: Source,
}
