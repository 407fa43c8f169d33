//! The flags that choose and change rows and columns.

use std::path::PathBuf;

use clap::{Args, ValueEnum};
use tamis::{Condition, FloatOrder, Literal, Result, Scan};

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
    where_file: Vec<PathBuf>,
    /// The columns to keep, in this order: a,b,"c, d"
    #[arg(short, long, value_name = "COLS")]
    select: Vec<String>,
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
        for text in &self.conditions {
            scan = scan.filter(text.parse()?);
        }
        for path in &self.where_file {
            scan = scan.filter(Condition::from_path(path)?);
        }
        if !self.select.is_empty() {
            scan = scan.select(parse_names(&self.select));
        }
        if self.drop_missing {
            scan = scan.drop_missing();
        }
        let float_order = match self.float_order {
            Order::Numeric => FloatOrder::Numeric,
            Order::Total => FloatOrder::Total,
        };
        Ok(scan.float_order(float_order).skipping(!self.no_skip))
    }
}
