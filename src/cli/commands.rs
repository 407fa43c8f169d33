//! The commands, and what each does.

use std::{path::PathBuf, process::ExitCode};

use clap::{Args, CommandFactory, Parser, Subcommand};
use tamis::{CancelToken, Groups, Receipt, Result, Scan, Stop};

use crate::{
    flags::{Files, Limits, Output, Query, Records, Source},
    report,
    session::Session,
    terminal,
    values::names,
};

/// Filters CSV and Parquet: checks every field, keeps exactly the rows that are true, and is fast.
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

#[derive(Args)]
pub struct Read {
    #[command(flatten)]
    files: Files,
    #[command(flatten)]
    query: Query,
}

#[derive(Args)]
pub struct Rows {
    #[command(flatten)]
    files: Files,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    query: Query,
}

#[derive(Args)]
pub struct Key {
    /// The columns of the key
    #[arg(long, value_name = "COLS", required = true)]
    by: Vec<String>,
}

#[derive(Args)]
pub struct Shown {
    /// One row for each, with the mean, minimum, maximum and missing count of each selected number
    #[arg(long)]
    summary: bool,
}

#[derive(Args)]
pub struct Look {
    #[command(flatten)]
    files: Files,
    /// Print no notes and no progress
    #[arg(short, long)]
    quiet: bool,
    #[command(flatten)]
    source: Source,
}

// Only the flags of the command that was typed are built, which shortens the start.
#[derive(Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Print the rows that are kept
    #[command(
        after_help = "Example:\n  tamis filter readings.csv -w \"temperature > 30\" -s site,temperature -o hot.parquet"
    )]
    Filter(Rows),
    /// Print the number of rows that are kept
    #[command(
        after_help = "Example:\n  tamis count readings.csv -w \"site = 'oslo' and temperature is missing\""
    )]
    Count(Read),
    /// Print statistics of the selected columns
    #[command(
        after_help = "Example:\n  tamis summary readings.csv -w \"site = 'oslo'\" -s temperature --json"
    )]
    Summary {
        /// Print JSON, for programs
        #[arg(long)]
        json: bool,
        #[command(flatten)]
        read: Read,
    },
    /// Print the first rows that are kept, and check only up to those
    #[command(after_help = "Example:\n  tamis head readings.csv -n 5 -w \"temperature > 30\"")]
    Head {
        /// How many
        #[arg(short = 'n', long = "rows", value_name = "N", default_value_t = 10)]
        count: u64,
        #[command(flatten)]
        rows: Rows,
    },
    /// List the faults of a file, with a count for each column; exit with 1 if there is any
    #[command(
        after_help = "Example:\n  tamis check readings.csv --schema readings.schema --max-errors 5"
    )]
    Check {
        /// The most faults to list; all are counted
        #[arg(long, value_name = "N", default_value_t = 20)]
        max_errors: usize,
        #[command(flatten)]
        look: Look,
    },
    /// Print the columns of a file, in the form that --schema reads
    #[command(after_help = "Example:\n  tamis schema readings.csv > readings.schema")]
    Schema(Look),
    /// Print the plan and its bytecode
    #[command(
        after_help = "Example:\n  tamis explain readings.csv -w \"temperature > 30 and site = 'oslo'\" --analyze"
    )]
    Explain {
        /// Run it, and show where the rows went
        #[arg(long)]
        analyze: bool,
        #[command(flatten)]
        read: Read,
    },
    /// Count the rows for each key
    #[command(after_help = "Example:\n  tamis tally readings.csv --by site")]
    Tally {
        #[command(flatten)]
        key: Key,
        #[command(flatten)]
        rows: Rows,
    },
    /// Keep the first row for each key
    #[command(after_help = "Example:\n  tamis unique readings.csv --by site,day")]
    Unique {
        /// The columns of the key [default: all that are selected]
        #[arg(long, value_name = "COLS")]
        by: Vec<String>,
        #[command(flatten)]
        rows: Rows,
    },
    /// Bring the rows of each key together
    #[command(
        after_help = "Example:\n  tamis group readings.csv --by site -s temperature --summary"
    )]
    Group {
        #[command(flatten)]
        key: Key,
        #[command(flatten)]
        shown: Shown,
        /// Write one file for each key into this new folder
        #[arg(long, value_name = "DIR", conflicts_with_all = ["summary", "output"])]
        split: Option<PathBuf>,
        #[command(flatten)]
        rows: Rows,
    },
    /// Number the streaks of consecutive rows with equal keys
    #[command(after_help = "Example:\n  tamis runs readings.csv --by ok -s temperature --summary")]
    Runs {
        #[command(flatten)]
        key: Key,
        #[command(flatten)]
        shown: Shown,
        #[command(flatten)]
        rows: Rows,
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
        shown: Shown,
        #[command(flatten)]
        rows: Rows,
    },
    /// Put two files side by side, by key; the other flags apply to both
    #[command(after_help = "Example:\n  tamis align march.csv april.csv --by id --changed")]
    Align {
        /// The file whose rows are `before`
        left: PathBuf,
        /// The file whose rows are `after`
        right: PathBuf,
        #[command(flatten)]
        key: Key,
        /// Leave out the rows that are the same
        #[arg(long)]
        changed: bool,
        #[command(flatten)]
        output: Output,
        #[command(flatten)]
        query: Query,
    },
    /// Run a recipe, or a receipt's, and say whether its digests still hold; exit with 1 if not
    #[command(after_help = "Example:\n  tamis run receipt.json -o again.csv")]
    Run {
        /// What --save-recipe or --receipt wrote
        file: PathBuf,
        #[command(flatten)]
        output: Output,
        #[command(flatten)]
        records: Records,
        #[command(flatten)]
        limits: Limits,
    },
    /// Print completions for a shell
    #[command(
        after_help = "Example:\n  tamis completions bash > ~/.local/share/bash-completion/completions/tamis"
    )]
    Completions { shell: clap_complete::Shell },
}

impl Command {
    pub fn run(self, session: &Session) -> Result<ExitCode> {
        match self {
            Self::Filter(rows) => rows.with(session, |scan, output| session.write(scan, output)),
            Self::Count(read) => read.with(session, |scan| {
                scan.run().and_then(|receipt| {
                    session
                        .print(format_args!("{}\n", receipt.rows()))
                        .map(|()| receipt)
                })
            }),
            Self::Summary { json, read } => read.with(session, |scan| {
                let summary = if json {
                    scan.summarize()
                } else {
                    scan.summarize_with_histograms()
                }?;
                session
                    .print(if json {
                        summary.to_json()
                    } else {
                        summary.to_string()
                    })
                    .map(|()| summary.receipt().clone())
            }),
            Self::Head { count, rows } => {
                rows.with(session, |scan, output| head(session, scan, count, output))
            }
            Self::Check { max_errors, look } => {
                let check = look.scan(session)?.check(max_errors)?;
                let errors: String = check
                    .errors()
                    .iter()
                    .map(|error| report::describe(error, false) + "\n")
                    .collect();
                // The verdict stands even if the reader has stopped listening.
                let printed = session.print(format_args!("{errors}{check}"));
                if check.faults() > 0 {
                    Ok(ExitCode::FAILURE)
                } else {
                    printed.map(|()| ExitCode::SUCCESS)
                }
            }
            Self::Schema(look) => {
                let sniffed = look.scan(session)?.sniff()?;
                sniffed
                    .hints()
                    .iter()
                    .for_each(|remark| session.note(crate::words::worded(remark)));
                session.print(sniffed.schema()).map(|()| ExitCode::SUCCESS)
            }
            Self::Explain {
                analyze: false,
                read,
            } => {
                let scan = session.scan(&read.files.files, &read.query)?;
                session.print(scan.explain()?)?;
                read.query
                    .records
                    .save_recipe
                    .map(|path| scan.save(path))
                    .transpose()
                    .map(|_| ExitCode::SUCCESS)
            }
            Self::Explain { read, .. } => read.with(session, |scan| {
                let analysis = scan.analyze()?;
                session
                    .print(if terminal::is_stdout() {
                        format!("{analysis:#}")
                    } else {
                        analysis.to_string()
                    })
                    .map(|()| analysis.receipt().clone())
            }),
            Self::Tally { key, rows } => rows.grouping(session, |scan, output| {
                session.write_table(&scan.tally(names(&key.by))?, output)
            }),
            Self::Unique { by, rows } => rows.grouping(session, |scan, output| {
                session.write_table(&scan.unique(names(&by))?, output)
            }),
            Self::Group {
                key,
                split: Some(folder),
                rows,
                ..
            } => rows.grouping(session, |scan, output| {
                let groups = scan
                    .clone()
                    .cancel_token(&cancel_on_interrupt())
                    .group_by(names(&key.by))?;
                groups.split(&folder, output.format(false))?;
                session.note(format_args!(
                    "wrote {} files to {}",
                    groups.count(),
                    folder.display()
                ));
                Ok(groups.table().receipt())
            }),
            Self::Group {
                key, shown, rows, ..
            } => rows.grouping(session, |scan, output| {
                shown.write(session, &scan.group_by(names(&key.by))?, output)
            }),
            Self::Runs { key, shown, rows } => rows.grouping(session, |scan, output| {
                shown.write(session, &scan.runs_by(names(&key.by))?, output)
            }),
            Self::Windows { size, shown, rows } => rows.grouping(session, |scan, output| {
                shown.write(session, &scan.windows(size)?, output)
            }),
            Self::Align {
                left,
                right,
                key,
                changed,
                output,
                query,
            } => {
                if query.records.rejects.is_some()
                    || query.records.receipt.is_some()
                    || query.records.save_recipe.is_some()
                {
                    report::refuse(
                        "--rejects, --receipt and --save-recipe are each for one source, and align has two",
                    );
                }
                output.vet(&query.records);
                let alignment = session
                    .scan(&[left], &query)?
                    .align(&session.scan(&[right], &query)?, names(&key.by))?;
                session
                    .write(
                        &if changed {
                            alignment.changes()
                        } else {
                            alignment.flat()
                        }?,
                        &output,
                    )
                    .map(|_| ExitCode::SUCCESS)
            }
            Self::Run {
                file,
                output,
                records,
                limits,
            } => rerun(session, &file, &output, &records, &limits),
            Self::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Cli::command(), "tamis", &mut script);
                session
                    .print(String::from_utf8_lossy(&script))
                    .map(|()| ExitCode::SUCCESS)
            }
        }
    }
}

fn record(
    session: &Session,
    files: &Files,
    query: &Query,
    job: impl FnOnce(&Scan) -> Result<Receipt>,
) -> Result<ExitCode> {
    session
        .record(&session.scan(&files.files, query)?, &query.records, job)
        .map(|_| ExitCode::SUCCESS)
}

impl Read {
    fn with(
        &self,
        session: &Session,
        job: impl FnOnce(&Scan) -> Result<Receipt>,
    ) -> Result<ExitCode> {
        self.query.records.vet(None);
        record(session, &self.files, &self.query, job)
    }
}

impl Rows {
    fn with(
        self,
        session: &Session,
        job: impl FnOnce(&Scan, &Output) -> Result<Receipt>,
    ) -> Result<ExitCode> {
        self.output.vet(&self.query.records);
        record(session, &self.files, &self.query, |scan| {
            job(scan, &self.output)
        })
    }

    fn grouping(
        self,
        session: &Session,
        job: impl FnOnce(&Scan, &Output) -> Result<Receipt>,
    ) -> Result<ExitCode> {
        let is_recorded =
            self.query.records.receipt.is_some() || self.query.records.save_recipe.is_some();
        let status = self.with(session, job)?;
        if is_recorded {
            session.note("a receipt or a recipe describes the rows before they are grouped");
        }
        Ok(status)
    }
}

impl Look {
    fn scan(&self, session: &Session) -> Result<Scan> {
        Ok(session.watch(self.source.scan(&self.files.files)?, self.quiet))
    }
}

impl Shown {
    fn write(&self, session: &Session, groups: &Groups, output: &Output) -> Result<Receipt> {
        session
            .write(
                &if self.summary {
                    groups.summaries()
                } else {
                    groups.flat()
                }?,
                output,
            )
            .map(|_| groups.table().receipt())
    }
}

fn head(session: &Session, scan: &Scan, count: u64, output: &Output) -> Result<Receipt> {
    let receipt = session.write_table(&scan.preview(count)?, output)?;
    let (kept, scanned) = (receipt.rows(), receipt.scanned_rows());
    session.note(match receipt.stop() {
        Stop::EndOfSource => format!("stopped at the end of the source, with {kept} of its {scanned} rows"),
        Stop::RowLimit => {
            format!("stopped at the row limit, with {kept} of the first {scanned} rows; the rest was not checked")
        }
        _ => format!("stopped at the work limit, with {kept} of the first {scanned} rows; the rest was not checked"),
    });
    Ok(receipt)
}

fn rerun(
    session: &Session,
    file: &PathBuf,
    output: &Output,
    records: &Records,
    limits: &Limits,
) -> Result<ExitCode> {
    output.vet(records);
    let (mut scan, before) = (limits.apply(Scan::load(file)?), Receipt::load(file).ok());
    // A stored file may come from anyone, so it is not left to say what is written.
    if scan.rejects_path().is_some() {
        scan = scan.rejects(if cfg!(windows) { "NUL" } else { "/dev/null" });
    }
    let now = session.record(
        &session.prepare(scan, records),
        records,
        |scan| match &before {
            Some(before) if before.stop() == Stop::RowLimit => {
                head(session, scan, before.rows(), output)
            }
            Some(before) if before.stop() == Stop::WorkLimit => {
                head(session, scan, u64::MAX, output)
            }
            _ => session.write(scan, output),
        },
    )?;
    let verdicts = before.map(|before| {
        [
            ("input", before.same_input(&now)),
            ("result", before.same_result(&now)),
        ]
    });
    for (what, is_same) in verdicts.iter().flatten() {
        match is_same {
            Some(true) => session.note(format_args!("the digest of the {what} still holds")),
            Some(false) => session.warn(format_args!(
                "the {what} has changed: its digest no longer holds"
            )),
            None => session.note(format_args!("the receipt has no digest of the {what}")),
        }
    }
    Ok(
        if verdicts
            .iter()
            .flatten()
            .any(|(_, is_same)| *is_same == Some(false))
        {
            ExitCode::FAILURE
        } else {
            ExitCode::SUCCESS
        },
    )
}

/// Other output has no name until it is whole, so only a folder needs clearing up after an
/// interrupt.
fn cancel_on_interrupt() -> CancelToken {
    let token = CancelToken::new();
    let handler = token.clone();
    drop(ctrlc::set_handler(move || handler.cancel()));
    token
}
