//! Each style of text as an output format.
//!
//! The workers make the text with a [`TextSink`]. This module writes the header, and then their
//! pieces in the order in which they are committed.

use std::io::{BufWriter, Write};

use tamis_core::Result;

use super::{
    align::Aligner,
    format::{Style, TextFormat},
    sink::TextSink,
};
use crate::{
    exec::{
        commit::Delivery,
        run::{ResultText, Run},
        sink::Sink,
    },
    formats::format::OutputFormat,
    runtime::{context::Context, memory::MemoryPlan},
};

impl OutputFormat for Style {
    fn title(&self) -> &'static str {
        match self {
            Self::Csv | Self::SpreadsheetCsv => "CSV",
            Self::Jsonl => "JSON Lines",
            Self::Table => "a table",
        }
    }

    fn extension(&self) -> &'static str {
        match self {
            Self::Csv | Self::SpreadsheetCsv => "csv",
            Self::Jsonl => "jsonl",
            Self::Table => "txt",
        }
    }

    fn is_columnar(&self) -> bool {
        false
    }

    fn write(&self, run: &mut Run<'_>, out: &mut dyn Write) -> Result<()> {
        let Run {
            context,
            binding,
            memory,
            ..
        } = *run;
        let format = TextFormat::new(*self, binding);
        let _charge = context.budget.charge(memory.write_buffer_bytes())?;
        let mut buffered = BufWriter::with_capacity(memory.write_buffer_bytes(), out);
        let result = if *self == Self::Table {
            let mut aligner = Aligner::new(&mut buffered, &binding.output, &context.budget);
            write_rows(run, &format, &mut aligner)
        } else {
            write_rows(run, &format, &mut buffered)
        };
        // After a failure, what is still buffered is not written.
        drop(buffered.into_parts());
        result
    }
}

/// Drives the run, writes its header and its rows, and flushes `out`.
fn write_rows(run: &mut Run<'_>, format: &TextFormat, out: &mut dyn Write) -> Result<()> {
    let Run {
        context, memory, ..
    } = *run;
    out.write_all(&format.header())?;
    let consume = |delivery: Delivery<'_>| {
        if let Delivery::Text(text) = delivery {
            out.write_all(text)?;
        }
        Ok(true)
    };
    run.drive(|| Ok(TextSink::new(format, context, memory)), consume)?;
    Ok(out.flush()?)
}

impl ResultText for TextFormat {
    fn header(&self) -> Vec<u8> {
        TextFormat::header(self)
    }

    fn digest_sink(&self, context: &Context, memory: MemoryPlan) -> Box<dyn Sink + '_> {
        Box::new(TextSink::new(self, context, memory).for_digest())
    }
}
