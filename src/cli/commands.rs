//! What each command does.
//!
//! Most commands build a scan from their flags and hand it to a job, which runs it and gives back
//! its receipt. The session then saves the receipt and the recipe if they were asked for.

use std::path::{Path, PathBuf};

use clap::CommandFactory;
use clap_complete::Shell;
use tamis::{Contract, Duplicates, Receipt, Result, Scan, Stop};
use tamis_executor::plan::{Grouping, Role, Stage, tally};

use crate::cli::{
    bars::with_bars,
    flags::{Output, Query, add_references, inputs},
    grammar::{
        AlignArgs, CheckArgs, Cli, Command, GroupArgs, Keep, KeyArgs, RowArgs, RunArgs, ScanArgs,
        SourceArgs,
    },
    report,
    report::{FAILURE, SUCCESS, Status},
    session::{NULL_DEVICE, Session},
    terminal,
    values::{parse_name_pairs, parse_names},
    words,
};
use crate::reports::check_page;

/// Runs a command, and gives its exit status.
pub fn run(command: Command, session: &Session) -> Result<Status> {
    match command {
        Command::Filter(args) => write_rows(session, &args, Shown::Rows, |scan| scan),
        Command::Count(args) => run_scan(session, &args, |scan| count(session, scan)),
        Command::Summary { json, args } => {
            run_scan(session, &args, |scan| summarize(session, scan, json))
        }
        // The first rows of an order, and the dropped rows, are known only once all have been read.
        Command::Head { count, args }
            if args.output.order.is_given() || args.query.records.dropped.is_some() =>
        {
            write_rows(session, &args, Shown::First(count), |scan| scan)
        }
        Command::Head { count, args } => run_head(session, &args, count),
        Command::Check(args) => check(session, &args),
        Command::Contract(args) => {
            session.print(scan_source(session, &args, Contract::new())?.draft_contract()?)?;
            Ok(SUCCESS)
        }
        Command::Schema(args) => print_schema(session, &args),
        Command::Explain {
            analyze: false,
            args,
            ..
        } => explain(session, &args),
        Command::Explain {
            analyze: true,
            json,
            args,
        } => run_scan(session, &args, |scan| analyze(session, scan, json)),
        Command::Aggregate {
            aggregates,
            bars,
            args,
        } => {
            let aggregation = aggregates.parse()?;
            write_rows(session, &args, Shown::with_bars(bars), |scan| {
                scan.aggregate(aggregation)
            })
        }
        Command::Tally { key, bars, args } => {
            let stage = Stage::Aggregate(tally(&parse_names(&key.by)));
            write_rows(session, &args, Shown::with_bars(bars), |scan| {
                scan.stage(stage)
            })
        }
        Command::Unique { keep, by, args } => {
            write_rows(session, &args, Shown::Rows, |scan| match keep {
                Keep::First => scan.distinct(parse_names(&by)),
                Keep::Last => scan.distinct_last(parse_names(&by)),
            })
        }
        Command::Group {
            key,
            split: Some(folder),
            args,
            ..
        } => run_rows(session, &args, |scan| {
            split_groups(session, scan, &key, &folder, &args.output)
        }),
        Command::Group {
            key, groups, args, ..
        } => write_groups(session, &args, Grouping::Key(parse_names(&key.by)), &groups),
        Command::Runs { key, groups, args } => write_groups(
            session,
            &args,
            Grouping::Runs(parse_names(&key.by)),
            &groups,
        ),
        Command::Windows { size, groups, args } => {
            write_groups(session, &args, Grouping::Windows(size), &groups)
        }
        Command::Align(args) => align(session, args),
        Command::Run(args) => rerun(session, &args),
        Command::Completions { shell } => print_completions(session, shell),
    }
}

/// Runs a job that writes no rows.
fn run_scan(
    session: &Session,
    args: &ScanArgs,
    job: impl FnOnce(&Scan) -> Result<Receipt>,
) -> Result<Status> {
    run_recorded(session, &args.files.paths, &args.query, job)
}

/// Runs a job that writes rows.
fn run_rows(
    session: &Session,
    args: &RowArgs,
    job: impl FnOnce(&Scan) -> Result<Receipt>,
) -> Result<Status> {
    session.reserve_output(&args.output)?;
    run_recorded(session, &args.files.paths, &args.query, job)
}

fn run_recorded(
    session: &Session,
    paths: &[PathBuf],
    query: &Query,
    job: impl FnOnce(&Scan) -> Result<Receipt>,
) -> Result<Status> {
    let scan = session.scan(paths, query)?;
    let receipt = job(&scan)?;
    session.record(&scan, &receipt, &query.records)?;
    // The process is about to end, and freeing the footer of a wide file takes half as long as reading it.
    std::mem::forget(scan);
    Ok(SUCCESS)
}

/// Writes the first rows, and reads no more than those.
fn run_head(session: &Session, args: &RowArgs, count: u64) -> Result<Status> {
    session.reserve_output(&args.output)?;
    let scan = session.scan(&args.files.paths, &args.query)?;
    let receipt = head(session, &scan, count, &args.output)?;
    session.record(&scan.limit(count), &receipt, &args.query.records)?;
    Ok(SUCCESS)
}

/// How much of a result is written, and with what.
enum Shown {
    Rows,
    First(u64),
    /// With a bar beside the last column.
    Bars,
}

impl Shown {
    fn with_bars(has_bars: bool) -> Self {
        if has_bars { Self::Bars } else { Self::Rows }
    }
}

/// Writes the rows that come out of the flags' steps, the command's own `step`, and the order. The
/// recipe and the receipt hold all three.
fn write_rows(
    session: &Session,
    args: &RowArgs,
    shown: Shown,
    step: impl FnOnce(Scan) -> Scan,
) -> Result<Status> {
    let output = &args.output;
    session.reserve_output(output)?;
    let scan = session.scan(&args.files.paths, &args.query)?;
    let mut scan = output.order.apply(step(scan))?;
    let receipt = match shown {
        Shown::Rows => session.write(&scan, output, output.may_be_cut())?,
        Shown::First(rows) => {
            scan = scan.limit(rows);
            session.write(&scan, output, false)?
        }
        Shown::Bars => {
            let table = scan.collect_as_written()?;
            session.write(&with_bars(&table)?, output, output.may_be_cut())?;
            table.receipt()
        }
    };
    session.record(&scan, &receipt, &args.query.records)?;
    Ok(SUCCESS)
}

fn write_groups(
    session: &Session,
    args: &RowArgs,
    grouping: Grouping,
    groups: &GroupArgs,
) -> Result<Status> {
    let stage = grouping.into_stage(groups.summary);
    write_rows(session, args, Shown::Rows, |scan| scan.stage(stage))
}

fn count(session: &Session, scan: &Scan) -> Result<Receipt> {
    let receipt = scan.run()?;
    session.print(format_args!("{}\n", receipt.rows()))?;
    Ok(receipt)
}

fn summarize(session: &Session, scan: &Scan, as_json: bool) -> Result<Receipt> {
    let summary = if as_json {
        scan.summarize()?
    } else {
        scan.summarize_with_histograms()?
    };
    if as_json {
        session.print(summary.to_json())?;
    } else {
        session.print(&summary)?;
    }
    Ok(summary.receipt().clone())
}

fn head(session: &Session, scan: &Scan, max_rows: u64, output: &Output) -> Result<Receipt> {
    let table = scan.preview(max_rows)?;
    session.write(&table.scan(), output, false)?;
    let receipt = table.receipt();
    let kept = receipt.rows();
    let scanned = receipt.scanned_rows();
    let shown = match kept {
        1 => "1 row that matches".into(),
        _ => format!("{kept} rows that match"),
    };
    session.note(match receipt.stop() {
        Stop::EndOfSource => format!("showed all {shown}, out of {scanned}"),
        Stop::RowLimit => format!("showed the first {shown}, out of {scanned} read; the rest was not checked"),
        _ => format!("showed the {shown} among the first {scanned}; the search stopped there, and the rest was not checked"),
    });
    Ok(receipt)
}

fn scan_source(session: &Session, args: &SourceArgs, contract: Contract) -> Result<Scan> {
    let scan = args.source.scan(&args.files.paths, contract)?;
    Ok(session.watch(scan, args.quiet))
}

fn check(session: &Session, args: &CheckArgs) -> Result<Status> {
    let files = &args.input.files.paths;
    session.protect(&args.input.source.schema)?;
    session.protect(&args.contract.contract)?;
    if let Some(path) = &args.report {
        session.reserve_side_file(Role::Report, path)?;
    }
    let scan = scan_source(session, &args.input, args.contract.read(files)?)?;
    let mut scan = add_references(scan, &args.references);
    for join in &args.join {
        scan = scan.join(join.parse()?);
    }
    if let Some(name) = &args.time_zone {
        scan = scan.time_zone(name);
    }
    let check = scan.check(args.max_errors).inspect_err(|error| {
        // An earlier page must not go on saying that the input has passed. Any other file at that
        // place may be an input that the run has not come to.
        if let Some(path) = args
            .report
            .as_deref()
            .filter(|path| check_page::is_absent_or_report(path))
        {
            let saved = session.save(&scan, Role::Report, path, &check_page::page_of_error(error));
            let _ = saved.and_then(|()| session.publish());
        }
    })?;
    if let Some(path) = &args.report {
        session.save(&scan, Role::Report, path, &check.to_html())?;
        session.publish()?;
    }
    for hint in check.hints() {
        session.note(words::worded(hint));
    }
    let mut faults = String::new();
    for error in check.errors() {
        faults += &report::describe(error);
        faults.push('\n');
    }
    for failure in check.failures() {
        faults += &report::describe(failure);
    }
    if !check.failures().is_empty() {
        faults.push('\n');
    }
    let printed = if args.json {
        session.print(check.to_json())
    } else {
        session.print(format_args!("{faults}{check}"))
    };
    // The exit status must report the faults even if the reader has closed the pipe.
    if !check.passed() {
        return Ok(FAILURE);
    }
    printed?;
    Ok(SUCCESS)
}

fn print_schema(session: &Session, args: &SourceArgs) -> Result<Status> {
    let sniffed = scan_source(session, args, Contract::new())?.sniff()?;
    for hint in sniffed.hints() {
        session.note(words::worded(hint));
    }
    session.print(sniffed.schema())?;
    Ok(SUCCESS)
}

fn explain(session: &Session, args: &ScanArgs) -> Result<Status> {
    if args.query.records.dropped.is_some() {
        report::refuse("explain runs nothing, so it drops no rows; add --analyze");
    }
    if args.query.records.receipt.is_some() {
        report::refuse(
            "a receipt describes a run, and explain runs nothing; add --analyze, or use --save-recipe",
        );
    }
    let scan = session.scan(&args.files.paths, &args.query)?;
    session.print(scan.explain()?)?;
    if let Some(path) = &args.query.records.save_recipe {
        scan.save(path)?;
    }
    Ok(SUCCESS)
}

fn analyze(session: &Session, scan: &Scan, as_json: bool) -> Result<Receipt> {
    let analysis = scan.analyze()?;
    if as_json {
        session.print(analysis.to_json())?;
    } else if terminal::stdout_is_terminal() {
        // The alternate form adds bars.
        session.print(format_args!("{analysis:#}"))?;
    } else {
        session.print(&analysis)?;
    }
    Ok(analysis.receipt().clone())
}

fn split_groups(
    session: &Session,
    scan: &Scan,
    key: &KeyArgs,
    folder: &Path,
    output: &Output,
) -> Result<Receipt> {
    if output.order.is_given() || output.has_text_settings() {
        report::refuse(
            "--split takes none of --sort, --limit, --output-delimiter and --output-missing",
        );
    }
    let scan = scan.clone().cancel_token(&terminal::cancel_on_interrupt());
    let groups = scan.group_by(parse_names(&key.by))?;
    groups.split(folder, output.format(false))?;
    session.note(format_args!(
        "wrote {} files to {}",
        groups.count(),
        folder.display()
    ));
    Ok(groups.table().receipt())
}

fn align(session: &Session, args: AlignArgs) -> Result<Status> {
    let records = &args.query.records;
    if records.rejects.is_some() || records.dropped.is_some() || records.saves_scan() {
        report::refuse(
            "--rejects, --dropped, --receipt and --save-recipe are each for one source, and align has two",
        );
    }
    session.reserve_output(&args.output)?;
    // Both sides must read a column alike, if either is put in order by it.
    let mut ordered = Vec::new();
    for key in args.output.order.keys()? {
        let sided = key.column().and_then(|name| name.split_once('.'));
        if let Some(("before" | "after", name)) = sided {
            ordered.push(name.to_owned());
        }
    }
    let side = |path| -> Result<Scan> {
        let scan = session.scan(&[path], &args.query)?;
        Ok(scan.change(|plan| plan.later_order.columns.clone_from(&ordered)))
    };
    let (left, right) = (side(args.left)?, side(args.right)?);
    let alignment = left.align_by(
        &right,
        &parse_name_pairs(&args.by),
        &parse_name_pairs(&args.compare),
        if args.duplicates {
            Duplicates::Report
        } else {
            Duplicates::Refuse
        },
    )?;
    if let Some(warning) = alignment.warning() {
        session.warn(warning);
    }
    let rows = if args.changed {
        alignment.changes()?
    } else {
        alignment.flat()?
    };
    let output = &args.output;
    session.write(&output.order.apply(rows)?, output, output.may_be_cut())?;
    Ok(SUCCESS)
}

/// Runs a stored recipe or receipt. For a receipt, it also compares the digests.
fn rerun(session: &Session, args: &RunArgs) -> Result<Status> {
    let output = &args.output;
    session.reserve_output(output)?;
    session.protect([&args.file])?;
    let mut scan = args.limits.apply(Scan::load(&args.file)?);
    let mut stored = Receipt::load(&args.file).ok();
    if !args.inputs.is_empty() {
        scan = scan.with_input(inputs(&args.inputs));
        if stored.take().is_some() {
            session.note(
                "the receipt was run on the files that you named, so its digests were not compared",
            );
        }
    }
    // A stored file may come from anyone, so it must not choose a file to be written.
    let discards_rejects = scan.rejects_path().is_some() && args.records.rejects.is_none();
    if discards_rejects {
        scan = scan.rejects(NULL_DEVICE);
    }
    let scan = output.order.apply(session.prepare(scan, &args.records)?)?;
    // A run that stopped early must stop at the same row again.
    let receipt = match &stored {
        Some(stored) if stored.stop() == Stop::RowLimit && args.records.dropped.is_some() => {
            session.write(&scan.clone().limit(stored.rows()), output, false)?
        }
        Some(stored) if stored.stop() == Stop::RowLimit => {
            head(session, &scan, stored.rows(), output)?
        }
        Some(stored) if stored.stop() == Stop::WorkLimit => head(session, &scan, u64::MAX, output)?,
        _ => session.write(&scan, output, output.may_be_cut())?,
    };
    if discards_rejects && receipt.rejected_records() > 0 && session.replaces_input() {
        report::refuse(
            "the output would replace the input, whose faulty records would be lost; keep them with --rejects FILE",
        );
    }
    session.record(&scan, &receipt, &args.records)?;
    match stored {
        Some(stored) => Ok(compare_digests(session, &stored, &receipt)),
        None => Ok(SUCCESS),
    }
}

/// Notes whether each digest of `stored` still holds. The status is a failure if one does not.
fn compare_digests(session: &Session, stored: &Receipt, current: &Receipt) -> Status {
    let mut status = SUCCESS;
    for (subject, is_same) in [
        ("input", stored.same_input(current)),
        ("result", stored.same_result(current)),
    ] {
        match is_same {
            Some(true) => session.note(format_args!("the digest of the {subject} still holds")),
            Some(false) => {
                session.warn(format_args!(
                    "the {subject} has changed: its digest no longer holds"
                ));
                status = FAILURE;
            }
            None => session.note(format_args!("the receipt has no digest of the {subject}")),
        }
    }
    status
}

fn print_completions(session: &Session, shell: Shell) -> Result<Status> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "tamis", &mut script);
    session.print(String::from_utf8_lossy(&script))?;
    Ok(SUCCESS)
}
