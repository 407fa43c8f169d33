//! Each style of text as an output format.

use std::io::{BufWriter, Write};

use tamis_core::Result;

use super::{Aligner, Style, TextFormat, TextSink};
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
            Self::Csv | Self::SafeCsv => "CSV",
            Self::Jsonl => "JSON Lines",
            Self::Cells => "a table",
        }
    }

    fn extension(&self) -> &'static str {
        match self {
            Self::Csv | Self::SafeCsv => "csv",
            Self::Jsonl => "jsonl",
            Self::Cells => "txt",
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
        let result = match self {
            Self::Cells => write_rows(
                run,
                &format,
                &mut Aligner::new(&mut buffered, &binding.output, &context.budget),
            ),
            _ => write_rows(run, &format, &mut buffered),
        };
        // After a failure, what is still buffered is not written.
        drop(buffered.into_parts());
        result
    }
}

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
