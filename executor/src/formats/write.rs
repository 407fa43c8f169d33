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
    error::FormatError,
    format::OutputFormat,
    list::{Format, output_format},
    open::execute,
};
use crate::{
    exec::{run::Run, source::RunOptions},
    io::{
        compression::Compression,
        interrupt::DetachedWriter,
        output::{OutputFile, extension_of},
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
        ..RunOptions::default()
    }
}

/// Writes to a stream on the calling thread. A write that blocks also blocks a timeout or a
/// cancellation.
pub fn to_stream(plan: &Plan, format: Format, out: &mut dyn Write) -> Result<Receipt> {
    let format = output_format(format);
    let options = run_options(format, Target::Stream);
    let ((), receipt) = execute(plan, options, |run| format.write(run, out))?;
    Ok(receipt)
}

/// Writes to a stream that may block for ever, such as a pipe. A timeout or a cancellation still
/// ends the run.
pub fn to_pipe<W: Write>(
    plan: &Plan,
    format: Format,
    compression: Option<Compression>,
    open: impl Fn() -> io::Result<W> + Clone + Send + 'static,
) -> Result<Receipt> {
    let format = output_format(format);
    let options = run_options(format, Target::Stream);
    let ((), receipt) = execute(plan, options, |run| {
        if run.context.is_interruptible() {
            let mut out = DetachedWriter::spawn(run.context, open.clone())?;
            write(run, format, compression, &mut out)
        } else {
            write(run, format, compression, &mut open()?)
        }
    })?;
    Ok(receipt)
}

/// Writes a file that appears only if the run succeeds. A name that ends in `.gz` or `.zst` is
/// compressed.
pub fn to_file(plan: &Plan, format: Format, path: &Path) -> Result<Receipt> {
    if let Some(rejects) = &plan.rejects
        && path::absolute(rejects).ok() == path::absolute(path).ok()
    {
        return Err(FormatError::OutputIsRejects.into());
    }
    let writer = output_format(format);
    let compression = Compression::of_extension(&extension_of(path));
    if writer.is_columnar() && compression.is_some() {
        return Err(FormatError::CompressedTwice {
            title: writer.title(),
            extension: writer.extension(),
        }
        .into());
    }
    // A device or a named pipe cannot be replaced, so it is written like a stream.
    if path.metadata().is_ok_and(|metadata| !metadata.is_file()) {
        let path = path.to_owned();
        return to_pipe(plan, format, compression, move || {
            OutputFile::create(&path).map_err(io::Error::other)
        });
    }
    let options = run_options(writer, Target::AtomicFile);
    let (file, receipt) = execute(plan, options, |run| {
        let mut file = OutputFile::create(path)?;
        write(run, writer, compression, &mut file)?;
        Ok(file)
    })?;
    file.finish()?;
    Ok(receipt)
}

/// Drives the run, and writes its output through the compressor if there is one.
fn write(
    run: &mut Run<'_>,
    format: &dyn OutputFormat,
    compression: Option<Compression>,
    out: &mut dyn Write,
) -> Result<()> {
    let context = run.context;
    match compression {
        Some(compression) => {
            compression.compress(out, &context.budget, |out| format.write(run, out))
        }
        None => format.write(run, out),
    }
}
