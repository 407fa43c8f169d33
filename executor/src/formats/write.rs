//! Runs a plan, and writes its rows to a file or a stream.
//!
//! A run may restart when an inferred type changes. A file is then simply begun again, but **what
//! has gone to a stream cannot be taken back**, so such a run is marked as irrevocable.

use std::{
    io::{self, Write},
    path::Path,
};

use tamis_core::Result;

use super::{
    format::OutputFormat,
    list::{Format, compression_of, output_format},
    open::execute,
    options::WriteOptions,
};
use crate::{
    exec::{run::Run, source::RunOptions},
    io::{
        compression::{Compression, Compressor},
        guard::reserve,
        interrupt::DetachedWriter,
        output::{OutputFile, is_stream},
    },
    plan::{Plan, Role, Transaction},
    runtime::receipt::Receipt,
};

/// Where the output goes.
#[derive(PartialEq)]
enum Target {
    /// A file that appears only when the run has succeeded.
    AtomicFile,
    /// Anything whose reader may see each byte at once.
    Stream,
}

fn run_options(format: Format, target: Target) -> RunOptions {
    let is_columnar = output_format(format).is_columnar();
    RunOptions {
        irrevocable: target == Target::Stream,
        holds_rows: is_columnar,
        needs_values: is_columnar,
        ignores_row_numbers: true,
        writes_json_lines: format == Format::Jsonl,
        ..RunOptions::default()
    }
}

/// The plan, whose rejects are as safe for a spreadsheet as this output.
fn for_output(plan: &Plan, options: &WriteOptions) -> Plan {
    let mut plan = plan.clone();
    plan.hooks.is_for_spreadsheet |= options.format == Format::SpreadsheetCsv;
    plan
}

/// Writes to a stream on the calling thread. A write that blocks also blocks a timeout or a
/// cancellation.
pub fn to_stream(plan: &Plan, options: &WriteOptions, out: &mut dyn Write) -> Result<Receipt> {
    let plan = &for_output(plan, options);
    let ((), receipt) = options.with_writer(|format| {
        let options = run_options(options.format, Target::Stream);
        execute(plan, options, |run| format.write(run, out))
    })?;
    Ok(receipt)
}

/// Writes to a stream that may block for ever, such as a pipe. A timeout or a cancellation still
/// ends the run.
pub fn to_pipe<W: Write>(
    plan: &Plan,
    options: &WriteOptions,
    compression: Option<Compression>,
    open: impl Fn() -> io::Result<W> + Clone + Send + 'static,
) -> Result<Receipt> {
    let plan = &for_output(plan, options);
    let ((), receipt) = options.with_writer(|format| {
        let options = run_options(options.format, Target::Stream);
        execute(plan, options, |run| {
            if run.context.is_interruptible() {
                let mut out = DetachedWriter::spawn(run.context, open.clone())?;
                write(run, format, compression, &mut out)
            } else {
                write(run, format, compression, &mut open()?)
            }
        })
    })?;
    Ok(receipt)
}

/// Writes a file that appears only if the run succeeds, and with the other outputs of the plan's
/// transaction. A name that ends in `.gz` or `.zst` is compressed.
pub fn to_file(plan: &Plan, options: impl Into<WriteOptions>, path: &Path) -> Result<Receipt> {
    write_file(plan, &options.into(), path, Role::Output)
}

/// Writes the rows of a plan as the dropped rows of its transaction, in the format that `path` asks
/// for.
pub fn to_dropped_file(plan: &Plan, path: &Path) -> Result<Receipt> {
    let format = Format::try_of_path(path)?.beside(plan)?;
    write_file(plan, &format.into(), path, Role::Dropped)
}

fn write_file(plan: &Plan, options: &WriteOptions, path: &Path, role: Role) -> Result<Receipt> {
    let compression = compression_of(path, options.format)?;
    Transaction::around(&for_output(plan, options), |plan, transaction| {
        reserve(transaction, path, role)?;
        if is_stream(path) {
            let path = path.to_owned();
            let open = move || OutputFile::create(&path).map_err(io::Error::other);
            return to_pipe(plan, options, compression, open);
        }
        let (file, receipt) = options.with_writer(|writer| {
            let options = run_options(options.format, Target::AtomicFile);
            execute(plan, options, |run| {
                let mut file = OutputFile::create(path)?.within(run.context);
                write(run, writer, compression, &mut file)?;
                Ok(file)
            })
        })?;
        transaction.add(role, Box::new(file))?;
        Ok(receipt)
    })
}

/// Drives the run, and writes its output through the compressor if there is one.
fn write(
    run: &mut Run<'_>,
    format: &dyn OutputFormat,
    compression: Option<Compression>,
    out: &mut dyn Write,
) -> Result<()> {
    let mut compressor = Compressor::new(out, compression, run.context)?;
    format.write(run, &mut compressor)?;
    compressor.finish()?;
    Ok(())
}
