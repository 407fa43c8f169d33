//! The flags that choose and change rows and columns.

use std::path::{Path, PathBuf};

use clap::{Args, ValueEnum};
use tamis::{Condition, Expr, FloatOrder, Literal, Result, Scan};
use tamis_vm::condition::FUNCTIONS;

use crate::values::{Assignment, parse_assignment, parse_names};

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
    pub where_file: Vec<PathBuf>,
    /// Add a column, or replace one: 'speed = distance / hours'; may repeat
    #[arg(long, value_name = "NAME=EXPR", value_parser = parse_assignment, long_help = add_help())]
    add: Vec<Assignment>,
    /// A table for conditions such as `id in NAME(id)`; by default it is named after its file
    #[arg(long = "ref", value_name = "[NAME=]FILE")]
    references: Vec<PathBuf>,
    /// The zone in which instants meet the calendar, such as UTC or Europe/Paris
    #[arg(long, value_name = "NAME")]
    time_zone: Option<String>,
    /// The columns to keep, in this order: a,b,"c, d",temp_*
    #[arg(short, long, value_name = "COLS")]
    select: Vec<String>,
    /// The columns to leave out: a,b,temp_*
    #[arg(long, value_name = "COLS")]
    drop: Vec<String>,
    /// Give a column another name in the output; may repeat
    #[arg(long, value_name = "OLD=NEW", value_parser = parse_assignment)]
    rename: Vec<Assignment>,
    /// Keep only rows with a value in every selected column
    #[arg(long)]
    drop_missing: bool,
    /// Put a value where one is missing, before filtering
    #[arg(long, value_name = "COL=LITERAL", value_parser = parse_assignment)]
    fill: Vec<Assignment>,
    /// Convert a column to another unit, before filling and filtering
    #[arg(long, value_name = "COL=UNIT", value_parser = parse_assignment)]
    convert: Vec<Assignment>,
    /// With `total`, -0.0 is below 0.0, and nan, inf and -inf are literals
    #[arg(long, value_name = "ORDER", default_value = "numeric")]
    float_order: Order,
    /// Read all of a Parquet file, whatever its metadata proves
    #[arg(long)]
    no_skip: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Order {
    Numeric,
    Total,
}

impl Steps {
    /// Adds the steps to a scan. They run in this order, however the flags were typed.
    pub fn apply(&self, mut scan: Scan) -> Result<Scan> {
        for Assignment { column, value } in &self.convert {
            scan = scan.convert(column, value.parse()?);
        }
        for Assignment { column, value } in &self.fill {
            scan = scan.fill_missing(column, value.parse::<Literal>()?);
        }
        if let Some(name) = &self.time_zone {
            scan = scan.time_zone(name);
        }
        scan = add_references(scan, &self.references);
        for Assignment { column, value } in &self.add {
            scan = scan.add_column(column, value.trim_start().parse::<Expr>()?);
        }
        for text in &self.conditions {
            scan = scan.filter(text.parse()?);
        }
        for path in &self.where_file {
            scan = scan.filter(Condition::from_path(path)?);
        }
        scan = self.shape_output(scan);
        if self.drop_missing {
            scan = scan.drop_missing();
        }
        let float_order = match self.float_order {
            Order::Numeric => FloatOrder::Numeric,
            Order::Total => FloatOrder::Total,
        };
        Ok(scan.float_order(float_order).skipping(!self.no_skip))
    }

    /// Selects, drops and renames. A column may be selected by its old name or by its new one.
    fn shape_output(&self, mut scan: Scan) -> Scan {
        let mut renames = Vec::new();
        for Assignment { column, value } in &self.rename {
            renames.push((
                column.clone(),
                parse_names(std::slice::from_ref(value)).join(","),
            ));
        }
        let old_name = |name: String| match renames.iter().find(|(_, new)| *new == name) {
            Some((old, _)) if renames.iter().all(|(old, _)| *old != name) => old.clone(),
            _ => name,
        };
        if !self.select.is_empty() {
            scan = scan.select(parse_names(&self.select).into_iter().map(old_name));
        }
        if !self.drop.is_empty() {
            scan = scan.drop_columns(parse_names(&self.drop));
        }
        if !renames.is_empty() {
            scan = scan.rename(renames);
        }
        scan
    }
}

/// Supplies the table that each argument of `--ref` names.
pub fn add_references(mut scan: Scan, arguments: &[PathBuf]) -> Scan {
    for argument in arguments {
        let (name, path) = split_reference(argument);
        scan = scan.reference(name, Scan::open(path));
    }
    scan
}

/// The name and the file in `NAME=FILE`. A file alone is named after itself, up to the first dot.
fn split_reference(argument: &Path) -> (String, &Path) {
    // A path may hold `=` too, as a partition of Parquet does.
    if !argument.exists()
        && let Some((name, path)) = argument.to_str().and_then(|text| text.split_once('='))
        // So may the query of a URL.
        && !name.contains("://")
    {
        return (name.into(), Path::new(path));
    }
    let file_name = argument.file_name().unwrap_or_default().to_string_lossy();
    let stem = file_name.split('.').next().unwrap_or_default();
    (stem.into(), argument)
}

/// The long help of `--add`, with a line for each function.
fn add_help() -> String {
    let mut help = String::from(
        "Add a column, or replace one: 'speed = distance / hours'; may repeat.\n\n\
         Expressions, here and in conditions, have exact + - * / % and these functions:",
    );
    for function in FUNCTIONS {
        help += &format!("\n  {function}: {}", function.help);
    }
    help
}
