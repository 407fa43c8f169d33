//! Runs a plan, and writes its rows to a file or a stream.
//!
//! A run may restart when an inferred type changes. A file is then simply begun again, but **what
//! has gone to a stream cannot be taken back**, so such a run is marked as irrevocable.

use std::{
    io::{self, Write},
    path::{self, Path},
};

use tamis_core::Result;

use super::{
    error::FormatError, format::OutputFormat, list::compression_of, open::execute,
    options::WriteOptions,
};
use crate::{
    exec::{run::Run, source::RunOptions},
    io::{
        compression::{Compression, Compressor},
        interrupt::DetachedWriter,
        output::{OutputFile, is_stream},
    },
    plan::Plan,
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
        needs_values: is_columnar,
        ignores_row_numbers: true,
        ..RunOptions::default()
    }
}

/// Writes to a stream on the calling thread. A write that blocks also blocks a timeout or a
/// cancellation.
pub fn to_stream(plan: &Plan, options: &WriteOptions, out: &mut dyn Write) -> Result<Receipt> {
    let ((), receipt) = options.with_writer(|format| {
        let options = run_options(format, Target::Stream);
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
    let ((), receipt) = options.with_writer(|format| {
        let options = run_options(format, Target::Stream);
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

/// Writes a file that appears only if the run succeeds. A name that ends in `.gz` or `.zst` is
/// compressed.
pub fn to_file(plan: &Plan, options: impl Into<WriteOptions>, path: &Path) -> Result<Receipt> {
    let (file, receipt) = to_unfinished_file(plan, &options.into(), path)?;
    if let Some(file) = file {
        file.finish()?;
    }
    Ok(receipt)
}

/// Like [`to_file`], but leaves it to the caller to make the file appear. There is no such file if
/// `path` is a device or a pipe.
pub fn to_unfinished_file(
    plan: &Plan,
    options: &WriteOptions,
    path: &Path,
) -> Result<(Option<OutputFile>, Receipt)> {
    if let Some(rejects) = &plan.rejects
        && path::absolute(rejects).ok() == path::absolute(path).ok()
    {
        return Err(FormatError::OutputIsRejects.into());
    }
    let compression = compression_of(path, options.format)?;
    if is_stream(path) {
        let path = path.to_owned();
        let open = move || OutputFile::create(&path).map_err(io::Error::other);
        return Ok((None, to_pipe(plan, options, compression, open)?));
    }
    let (file, receipt) = options.with_writer(|writer| {
        let options = run_options(writer, Target::AtomicFile);
        execute(plan, options, |run| {
            let mut file = OutputFile::create(path)?.within(run.context);
            write(run, writer, compression, &mut file)?;
            Ok(file)
        })
    })?;
    Ok((Some(file), receipt))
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
