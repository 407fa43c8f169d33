//! Runs a query, and writes its rows to a file or a stream.
//!
//! A run may restart when an inferred type changes. A file is then simply begun again, but **what
//! has gone to a stream cannot be taken back**, so such a run is marked as irrevocable.

use std::{
    io::{self, Write},
    path::Path,
};

use tamis_core::Result;

use crate::{
    exec::{run::Run, source::RunOptions},
    formats::{WriteOptions, compression_of, format::OutputFormat},
    io::{
        compression::{Compression, Compressor},
        guard::{protect_declarations, reserve},
        interrupt::DetachedWriter,
        output::{OutputFile, is_stream},
    },
    plan::{Role, Transaction},
    planner::{Query, execute},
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

fn run_options(format: &dyn OutputFormat, target: Target) -> RunOptions {
    let is_columnar = format.is_columnar();
    RunOptions {
        irrevocable: target == Target::Stream,
        holds_rows: is_columnar,
        is_written: true,
        needs_values: is_columnar,
        ignores_spelling: is_columnar,
        ignores_row_numbers: true,
        line_format: format.line_format(),
        ..RunOptions::default()
    }
}

/// The query, whose rejects are as safe for a spreadsheet as this output.
fn for_output(query: &Query, options: &WriteOptions) -> Query {
    let mut query = query.clone();
    query.hooks.is_for_spreadsheet |= options.is_for_spreadsheet();
    query
}

/// Writes to a stream on the calling thread. A write that blocks also blocks a timeout or a
/// cancellation.
pub fn to_stream(query: &Query, options: &WriteOptions, out: &mut dyn Write) -> Result<Receipt> {
    let query = &for_output(query, options);
    let ((), receipt) = options.with_writer(|format| {
        let options = run_options(format, Target::Stream);
        execute(query, options, |run| format.write(run, out))
    })?;
    Ok(receipt)
}

/// Writes to a stream that may block for ever, such as a pipe. A timeout or a cancellation still
/// ends the run.
pub fn to_pipe<W: Write>(
    query: &Query,
    options: &WriteOptions,
    compression: Option<Compression>,
    open: impl Fn() -> io::Result<W> + Clone + Send + 'static,
) -> Result<Receipt> {
    let query = &for_output(query, options);
    let ((), receipt) = options.with_writer(|format| {
        let options = run_options(format, Target::Stream);
        execute(query, options, |run| {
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
pub fn to_file(query: &Query, options: impl Into<WriteOptions>, path: &Path) -> Result<Receipt> {
    let options = &options.into();
    let compression = compression_of(path, options.format)?;
    Transaction::around(&query.hooks.transaction, |transaction| {
        let query = &for_output(query, options).within(transaction);
        protect_declarations(transaction, query)?;
        reserve(transaction, path, Role::Output)?;
        if is_stream(path) {
            let path = path.to_owned();
            let open = move || OutputFile::create(&path).map_err(io::Error::other);
            return to_pipe(query, options, compression, open);
        }
        let (file, receipt) = options.with_writer(|writer| {
            let options = run_options(writer, Target::AtomicFile);
            execute(query, options, |run| {
                let mut file = OutputFile::create(path)?.within(run.context);
                write(run, writer, compression, &mut file)?;
                Ok(file)
            })
        })?;
        transaction.add(Role::Output, Box::new(file))?;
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
