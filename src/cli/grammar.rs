//! The commands that can be typed, and the arguments of each.
//!
//! **The doc comments in this file are the help that users see.** A struct that derives `Args` has
//! a plain comment, because a doc comment would replace the description of its command.

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand, ValueEnum};

use crate::cli::flags::{Aggregates, ContractFlags, Files, Limits, Output, Query, Records, Source};

/// Checks and filters tables: every field is checked, and exactly the matching rows are kept.
#[derive(Parser)]
#[command(
    name = "tamis",
    version,
    after_help = "Example:\n  tamis filter readings.csv --where \"temperature >= 21.5 and site in ('A', 'B')\""
)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
}

// The arguments of a command that runs a scan and prints something other than its rows.
#[derive(Args)]
pub struct ScanArgs {
    #[command(flatten)]
    pub files: Files,
    #[command(flatten)]
    pub query: Query,
}

// The arguments of a command that writes rows.
#[derive(Args)]
pub struct RowArgs {
    #[command(flatten)]
    pub files: Files,
    #[command(flatten)]
    pub output: Output,
    #[command(flatten)]
    pub query: Query,
}

// The arguments of a command that needs a key.
#[derive(Args)]
pub struct KeyArgs {
    /// The columns of the key
    #[arg(long, value_name = "COLS", required = true)]
    pub by: Vec<String>,
}

// The arguments of a command that can summarise its groups.
#[derive(Args)]
pub struct GroupArgs {
    /// One row for each, with the mean, minimum, maximum and missing count of each selected number
    #[arg(long)]
    pub summary: bool,
}

// The arguments of a command that looks at a source and takes no steps.
#[derive(Args)]
pub struct SourceArgs {
    #[command(flatten)]
    pub files: Files,
    /// Print no notes and no progress
    #[arg(short, long)]
    pub quiet: bool,
    #[command(flatten)]
    pub source: Source,
}

// The arguments of `check`.
#[derive(Args)]
pub struct CheckArgs {
    /// The most faults to list, and the most failures of each rule; all are counted
    #[arg(long, value_name = "N", default_value_t = 20)]
    pub max_errors: usize,
    /// Print JSON, for programs
    #[arg(long)]
    pub json: bool,
    /// Write a report as one page of HTML
    #[arg(long, value_name = "FILE")]
    pub report: Option<PathBuf>,
    /// A table for rules such as `id in NAME(id)`; by default it is named after its file
    #[arg(long = "ref", value_name = "[NAME=]FILE")]
    pub references: Vec<PathBuf>,
    /// Look each row up in such a table, whose columns are then NAME.COLUMN: 'items on code = id'
    #[arg(long, value_name = "NAME on KEY")]
    pub join: Vec<String>,
    /// The zone in which instants meet the calendar, such as UTC or Europe/Paris
    #[arg(long, value_name = "NAME")]
    pub time_zone: Option<String>,
    #[command(flatten)]
    pub input: SourceArgs,
    #[command(flatten)]
    pub contract: ContractFlags,
}

// The arguments of `align`.
#[derive(Args)]
pub struct AlignArgs {
    /// The file whose rows are `before`
    pub left: PathBuf,
    /// The file whose rows are `after`
    pub right: PathBuf,
    /// The columns of the key; LEFT=RIGHT if one has another name on the right
    #[arg(long, value_name = "COLS", required = true)]
    pub by: Vec<String>,
    /// Compare columns that have different names; may repeat
    #[arg(long, value_name = "LEFT=RIGHT")]
    pub compare: Vec<String>,
    /// Give a row that repeats a key the status `duplicate`, and go on
    #[arg(long)]
    pub duplicates: bool,
    /// Leave out the rows that are the same
    #[arg(long)]
    pub changed: bool,
    #[command(flatten)]
    pub output: Output,
    #[command(flatten)]
    pub query: Query,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Keep {
    First,
    Last,
}

// The arguments of `run`.
#[derive(Args)]
pub struct RunArgs {
    /// What --save-recipe or --receipt wrote
    pub file: PathBuf,
    /// Files to read in place of those that it names
    #[arg(value_name = "INPUT")]
    pub inputs: Vec<PathBuf>,
    #[command(flatten)]
    pub output: Output,
    #[command(flatten)]
    pub records: Records,
    #[command(flatten)]
    pub limits: Limits,
}

// Only the flags of the command that was typed are built, which shortens the start.
#[derive(Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Print the rows that are kept
    #[command(
        after_help = "Example:\n  tamis filter readings.csv -w \"temperature > 30\" -s site,temperature -o hot.parquet"
    )]
    Filter(RowArgs),
    /// Print the number of rows that are kept
    #[command(
        after_help = "Example:\n  tamis count readings.csv -w \"site = 'oslo' and temperature is missing\""
    )]
    Count(ScanArgs),
    /// Print statistics of the selected columns
    #[command(
        after_help = "Example:\n  tamis summary readings.csv -w \"site = 'oslo'\" -s temperature --json"
    )]
    Summary {
        /// Print JSON, for programs
        #[arg(long)]
        json: bool,
        #[command(flatten)]
        args: ScanArgs,
    },
    /// Print the first rows that are kept, and check only up to those
    #[command(after_help = "Example:\n  tamis head readings.csv -n 5 -w \"temperature > 30\"")]
    Head {
        /// How many
        #[arg(short = 'n', long = "rows", value_name = "N", default_value_t = 10)]
        count: u64,
        #[command(flatten)]
        args: RowArgs,
    },
    /// List the faults of a file and the rows that fail its contract; exit with 1 if there is any
    #[command(
        after_help = "Example:\n  tamis check readings.csv --schema readings.schema --max-errors 5"
    )]
    Check(CheckArgs),
    /// Draft a contract from good data, in the form that --contract reads
    #[command(after_help = "Example:\n  tamis contract readings.csv > readings.toml")]
    Contract(SourceArgs),
    /// Print the columns of a file, in the form that --schema reads
    #[command(after_help = "Example:\n  tamis schema readings.csv > readings.schema")]
    Schema(SourceArgs),
    /// Print the plan and its bytecode
    #[command(
        after_help = "Example:\n  tamis explain readings.csv -w \"temperature > 30 and site = 'oslo'\" --analyze"
    )]
    Explain {
        /// Run it, and show where the rows went
        #[arg(long)]
        analyze: bool,
        /// Print the analysis as JSON
        #[arg(long, requires = "analyze")]
        json: bool,
        #[command(flatten)]
        args: ScanArgs,
    },
    /// Print counts, sums, means and other figures for each key
    #[command(
        after_help = "Example:\n  tamis aggregate readings.csv --by site --agg \"hot = count_if(temperature > 30)\" --agg \"mean(temperature)\""
    )]
    Aggregate {
        #[command(flatten)]
        aggregates: Aggregates,
        /// Draw a bar beside each value of the last aggregate
        #[arg(long)]
        bars: bool,
        #[command(flatten)]
        args: RowArgs,
    },
    /// Count the rows for each key
    #[command(after_help = "Example:\n  tamis tally readings.csv --by site")]
    Tally {
        #[command(flatten)]
        key: KeyArgs,
        /// Draw a bar beside each count
        #[arg(long)]
        bars: bool,
        #[command(flatten)]
        args: RowArgs,
    },
    /// Keep the first or the last row for each key
    #[command(after_help = "Example:\n  tamis unique readings.csv --by site,day")]
    Unique {
        /// Which row of each key to keep
        #[arg(long, value_name = "ROW", default_value = "first")]
        keep: Keep,
        /// The columns of the key [default: all that are selected]
        #[arg(long, value_name = "COLS")]
        by: Vec<String>,
        #[command(flatten)]
        args: RowArgs,
    },
    /// Bring the rows of each key together
    #[command(
        after_help = "Example:\n  tamis group readings.csv --by site -s temperature --summary"
    )]
    Group {
        #[command(flatten)]
        key: KeyArgs,
        #[command(flatten)]
        groups: GroupArgs,
        /// Write one file for each key into this new folder
        #[arg(long, value_name = "DIR", conflicts_with_all = ["summary", "output"])]
        split: Option<PathBuf>,
        #[command(flatten)]
        args: RowArgs,
    },
    /// Number the streaks of consecutive rows with equal keys
    #[command(after_help = "Example:\n  tamis runs readings.csv --by ok -s temperature --summary")]
    Runs {
        #[command(flatten)]
        key: KeyArgs,
        #[command(flatten)]
        groups: GroupArgs,
        #[command(flatten)]
        args: RowArgs,
    },
    /// Print every window of consecutive rows
    #[command(
        after_help = "Example:\n  tamis windows readings.csv --size 7 -s temperature --summary"
    )]
    Windows {
        /// The rows in each
        #[arg(long, value_name = "N")]
        size: u64,
        #[command(flatten)]
        groups: GroupArgs,
        #[command(flatten)]
        args: RowArgs,
    },
    /// Put two files side by side, by key; the other flags apply to both
    #[command(after_help = "Example:\n  tamis align march.csv april.csv --by id --changed")]
    Align(AlignArgs),
    /// Run a recipe, or a receipt's, and say whether its digests still hold; exit with 1 if not
    #[command(after_help = "Example:\n  tamis run receipt.json -o again.csv")]
    Run(RunArgs),
    /// Print completions for a shell
    #[command(
        after_help = "Example:\n  tamis completions bash > ~/.local/share/bash-completion/completions/tamis"
    )]
    Completions { shell: clap_complete::Shell },
}
