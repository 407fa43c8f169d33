//! The flags that choose and change rows and columns. They become steps in the order in which they
//! were typed.

use std::path::{Path, PathBuf};

use clap::{ArgMatches, Args, Command, FromArgMatches, ValueEnum};
use tamis::{Condition, Expr, FloatOrder, Literal, Result, Scan};
use tamis_vm::condition::FUNCTIONS;

use crate::cli::values::{Assignment, Renames, parse_assignment, parse_names, parse_renames};

/// The flags, and the order in which they were typed.
pub struct Steps {
    flags: StepFlags,
    /// The kind of each flag that makes a step, and its number among those of its kind.
    typed: Vec<(Kind, usize)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Where,
    WhereFile,
    Add,
    Select,
    Drop,
    Rename,
    DropMissing,
    Fill,
    Convert,
    Join,
    Sample,
}

/// The field of [`StepFlags`] for each kind.
const FIELDS: [(Kind, &str); 11] = [
    (Kind::Where, "conditions"),
    (Kind::WhereFile, "where_file"),
    (Kind::Add, "add"),
    (Kind::Select, "select"),
    (Kind::Drop, "drop"),
    (Kind::Rename, "rename"),
    (Kind::DropMissing, "drop_missing"),
    (Kind::Fill, "fill"),
    (Kind::Convert, "convert"),
    (Kind::Join, "join"),
    (Kind::Sample, "sample"),
];

#[derive(Args)]
#[command(next_help_heading = "Rows and columns")]
struct StepFlags {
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
    /// Add a column, or replace one: 'speed = distance / hours'; may repeat
    #[arg(long, value_name = "NAME=EXPR", value_parser = parse_assignment, long_help = add_help())]
    add: Vec<Assignment>,
    /// A table for conditions such as `id in NAME(id)`; by default it is named after its file
    #[arg(long = "ref", value_name = "[NAME=]FILE")]
    references: Vec<PathBuf>,
    /// Look each row up in such a table, whose columns are then NAME.COLUMN: 'items on code = id'
    #[arg(long, value_name = "NAME on KEY")]
    join: Vec<String>,
    /// Keep each row with this chance, such as 1% or 0.01
    #[arg(long, value_name = "SHARE", value_parser = parse_share)]
    sample: Vec<f64>,
    /// The same seed makes --sample keep the same rows [default: 0]
    #[arg(long, value_name = "N", requires = "sample")]
    seed: Option<i64>,
    /// The zone in which instants meet the calendar, such as UTC or Europe/Paris
    #[arg(long, value_name = "NAME")]
    time_zone: Option<String>,
    /// The columns to keep, in this order: a,b,"c, d",temp_*
    #[arg(short, long, value_name = "COLS")]
    select: Vec<String>,
    /// The columns to leave out: a,b,temp_*
    #[arg(long, value_name = "COLS")]
    drop: Vec<String>,
    /// Give columns other names: a=x,b=y; several in a row happen at once
    #[arg(long, value_name = "OLD=NEW", value_parser = parse_renames)]
    rename: Vec<Renames>,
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

impl Args for Steps {
    fn augment_args(command: Command) -> Command {
        StepFlags::augment_args(command)
    }

    fn augment_args_for_update(command: Command) -> Command {
        StepFlags::augment_args_for_update(command)
    }
}

impl FromArgMatches for Steps {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let flags = StepFlags::from_arg_matches(matches)?;
        let mut placed = Vec::new();
        for (kind, field) in FIELDS {
            let places = matches.indices_of(field).into_iter().flatten();
            placed.extend(
                places
                    .enumerate()
                    .map(|(number, place)| (place, kind, number)),
            );
        }
        // A switch has a place even if it was not typed.
        placed.retain(|&(_, kind, _)| kind != Kind::DropMissing || flags.drop_missing);
        placed.sort_by_key(|&(place, ..)| place);
        let typed = placed.into_iter().map(|(_, kind, number)| (kind, number));
        Ok(Self {
            flags,
            typed: typed.collect(),
        })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        *self = Self::from_arg_matches(matches)?;
        Ok(())
    }
}

impl Steps {
    /// The files from which conditions are read.
    pub fn condition_files(&self) -> &[PathBuf] {
        &self.flags.where_file
    }

    /// Adds the steps and their settings to a scan.
    pub fn apply(&self, mut scan: Scan) -> Result<Scan> {
        let flags = &self.flags;
        let typed = self.in_order();
        let last_select = typed.iter().rposition(|(kind, _)| *kind == Kind::Select);
        let mut selection = Vec::new();
        let mut renames = Vec::new();
        // A list may still use the name that a column had before it was renamed.
        let mut former_names: Vec<(String, String)> = Vec::new();
        for (position, &(kind, number)) in typed.iter().enumerate() {
            let names_in = |lists: &[String]| {
                let mut names = parse_names(&lists[number..=number]);
                rename_all(&mut names, &former_names);
                names
            };
            match kind {
                Kind::Where => scan = scan.filter(flags.conditions[number].parse()?),
                Kind::WhereFile => {
                    scan = scan.filter(Condition::from_path(&flags.where_file[number])?)
                }
                Kind::Add => {
                    let Assignment { column, value } = &flags.add[number];
                    former_names.retain(|(old, _)| old != column);
                    scan = scan.add_column(column, value.trim_start().parse::<Expr>()?);
                }
                Kind::Select => {
                    selection.append(&mut names_in(&flags.select));
                    if Some(position) == last_select {
                        scan = scan.select(&selection);
                    }
                }
                Kind::Drop => scan = scan.drop_columns(names_in(&flags.drop)),
                Kind::Rename => {
                    renames.extend_from_slice(&flags.rename[number].0);
                    if typed
                        .get(position + 1)
                        .is_none_or(|(next, _)| *next != Kind::Rename)
                    {
                        rename_all(&mut selection, &renames);
                        rename_all(former_names.iter_mut().map(|(_, new)| new), &renames);
                        former_names.extend_from_slice(&renames);
                        former_names.retain(|(old, _)| renames.iter().all(|(_, new)| new != old));
                        scan = scan.rename(std::mem::take(&mut renames));
                    }
                }
                Kind::Join => scan = scan.join(flags.join[number].parse()?),
                Kind::Sample => scan = scan.sample(flags.sample[number], flags.seed.unwrap_or(0)),
                Kind::DropMissing => scan = scan.drop_missing(),
                Kind::Fill => {
                    let Assignment { column, value } = &flags.fill[number];
                    scan = scan.fill_missing(column, value.parse::<Literal>()?);
                }
                Kind::Convert => {
                    let Assignment { column, value } = &flags.convert[number];
                    scan = scan.convert(column, value.parse()?);
                }
            }
        }
        if let Some(name) = &flags.time_zone {
            scan = scan.time_zone(name);
        }
        let float_order = match flags.float_order {
            Order::Numeric => FloatOrder::Numeric,
            Order::Total => FloatOrder::Total,
        };
        let scan = add_references(scan, &flags.references);
        Ok(scan.float_order(float_order).skipping(!flags.no_skip))
    }

    /// The flags as they were typed, except that a column is converted before it is filled, and
    /// that missing values are looked for once the columns have been chosen.
    fn in_order(&self) -> Vec<(Kind, usize)> {
        let flags = &self.flags;
        let waits_for = |own: (Kind, usize), other: (Kind, usize)| match (own, other) {
            ((Kind::Fill, fill), (Kind::Convert, convert)) => {
                flags.fill[fill].column == flags.convert[convert].column
            }
            ((Kind::DropMissing, _), (Kind::Select | Kind::Drop, _)) => true,
            _ => false,
        };
        let mut ordered: Vec<_> = self.typed.iter().copied().enumerate().collect();
        ordered.sort_by_cached_key(|&(position, own)| {
            match self.typed.iter().rposition(|&other| waits_for(own, other)) {
                Some(awaited) if awaited > position => (awaited, true),
                _ => (position, false),
            }
        });
        ordered.into_iter().map(|(_, flag)| flag).collect()
    }
}

fn parse_share(text: &str) -> Result<f64, &'static str> {
    let share = match text.strip_suffix('%') {
        Some(percent) => format!("{percent}e-2").parse().ok(),
        None => text.parse().ok(),
    };
    let share = share.filter(|share| (0.0..=1.0).contains(share));
    share.ok_or("expected a share from 0% to 100%, or from 0 to 1")
}

/// Gives each name the new one that it has among some pairs of an old and a new name.
fn rename_all<'a>(names: impl IntoIterator<Item = &'a mut String>, pairs: &[(String, String)]) {
    for name in names {
        if let Some((_, new)) = pairs.iter().find(|(old, _)| old == name) {
            name.clone_from(new);
        }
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
