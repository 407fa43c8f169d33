//! The runs whose result is a file or a stream.

use std::{
    io::{BufWriter, Write},
    path::Path,
};

use tamis_vm::Result;

use crate::{
    ledger::Delivery,
    output::OutputFile,
    plan::Plan,
    receipt::Receipt,
    run::{Mode, Run, execute},
    sink::{Aligner, Style, TextFormat, TextSink},
};

/// How rows are written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// Strict CSV.
    Csv,
    /// Strict CSV in which text that starts like a formula has a `'` put before it.
    SpreadsheetCsv,
    /// One JSON object on each line.
    Jsonl,
    /// An aligned table for people to read. Long text is shortened and control characters are escaped.
    Table,
    /// Parquet, with statistics, a page index, and units in its metadata.
    #[cfg(feature = "parquet")]
    Parquet,
}

impl Format {
    /// The format that a file's extension calls for, which is CSV unless it says otherwise.
    pub fn of_path(path: impl AsRef<Path>) -> Self {
        let path = path.as_ref();
        match extension(path).as_str() {
            "gz" | "zst" => Self::of_path(path.with_extension("")),
            "jsonl" | "ndjson" | "json" => Self::Jsonl,
            #[cfg(feature = "parquet")]
            "parquet" | "pq" => Self::Parquet,
            _ => Self::Csv,
        }
    }

    fn style(self) -> Option<Style> {
        [
            (Self::Csv, Style::Csv),
            (Self::SpreadsheetCsv, Style::SafeCsv),
            (Self::Jsonl, Style::Jsonl),
            (Self::Table, Style::Cells),
        ]
        .into_iter()
        .find_map(|(format, style)| (format == self).then_some(style))
    }

    fn mode(self, irrevocable: bool) -> Mode<'static> {
        Mode { irrevocable, holds: self.style().is_none(), needs_values: self.style().is_none(), ..Mode::default() }
    }
}

/// The extension of a file in a format.
pub fn extension_of(format: Format) -> &'static str {
    match format.style() {
        Some(Style::Jsonl) => "jsonl",
        Some(Style::Cells) => "txt",
        Some(_) => "csv",
        None => "parquet",
    }
}

fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

pub fn to_stream(plan: &Plan, format: Format, out: &mut dyn Write) -> Result<Receipt> {
    Ok(execute(plan, format.mode(true), |run| write(run, format, out))?.1)
}

/// A name that ends in `.gz` or `.zst` is compressed.
pub fn to_file(plan: &Plan, format: Format, path: &Path) -> Result<Receipt> {
    if plan
        .rejects
        .as_deref()
        .is_some_and(|rejects| std::path::absolute(rejects).ok() == std::path::absolute(path).ok())
    {
        return Err(tamis_vm::error::usage("the output and the rejects need a file each"));
    }
    if format.style().is_none() && matches!(extension(path).as_str(), "gz" | "zst") {
        return Err(tamis_vm::error::usage("Parquet is compressed inside already; end its name in .parquet"));
    }
    let is_device = path.metadata().is_ok_and(|metadata| !metadata.is_file());
    let (file, receipt) = execute(plan, format.mode(is_device), |run| {
        let (mut file, budget) = (OutputFile::create(path)?, &run.context.budget);
        match extension(path).as_str() {
            "gz" => {
                let _charge = budget.charge(448 << 10)?;
                let mut packer = flate2::write::GzEncoder::new(&mut file, flate2::Compression::default());
                write(run, format, &mut packer)?;
                packer.finish()?;
            }
            "zst" => {
                let _charge = budget.charge(4 << 20)?;
                let mut packer = zstd::Encoder::new(&mut file, 0)?;
                write(run, format, &mut packer)?;
                packer.finish()?;
            }
            _ => write(run, format, &mut file)?,
        }
        Ok(file)
    })?;
    file.finish().map(|()| receipt)
}

fn write(run: &mut Run<'_>, format: Format, out: &mut dyn Write) -> Result<()> {
    let (context, pace, binding) = (run.context, run.pace, run.binding);
    let Some(style) = format.style() else {
        #[cfg(feature = "parquet")]
        crate::parquet::write(run, out)?;
        return Ok(());
    };
    let (text, buffered) = (TextFormat::new(style, binding), (pace.chunk_bytes / 8).min(16 << 10));
    let _charge = context.budget.charge(buffered)?;
    let mut buffer = BufWriter::with_capacity(buffered, out);
    let mut drive = |out: &mut dyn Write| {
        out.write_all(&text.header())?;
        let consume = |delivery: Delivery<'_>| {
            if let Delivery::Text(text) = delivery { Ok(out.write_all(text).map(|()| true)?) } else { Ok(true) }
        };
        run.drive(|| Ok(TextSink::new(&text, context, pace)), consume)?;
        Ok(out.flush()?)
    };
    let result = if style == Style::Cells {
        drive(&mut Aligner::new(&mut buffer, &binding.output, &context.budget))
    } else {
        drive(&mut buffer)
    };
    // After a failure, what is still buffered is not written.
    drop(buffer.into_parts());
    result
}
