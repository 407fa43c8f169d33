//! Each style of text as an output format.
//!
//! The workers make the text with a [`TextSink`]. This module writes the header, and then their
//! pieces in the order in which they are committed.

use std::{
    io::{BufWriter, Write},
    sync::Arc,
};

use tamis_core::{Result, budget::Buffer, schema::Schema};

use super::{
    align::Aligner,
    buffer::OutputBuffer,
    format::{Printer, Style, TextFormat},
    lines::TextLines,
    sink::TextSink,
};
use crate::{
    exec::{commit::Delivery, lines::LineFormat, run::Run},
    formats::format::{BlockWriter, OutputFormat},
    runtime::context::Context,
    storage::Block,
};

/// A style of text, with the settings that were given for it.
pub struct TextOutput<'a> {
    /// How rows are written.
    pub style: Style,
    /// What is between two fields, if not the style's own separator.
    pub delimiter: Option<u8>,
    /// What stands for a missing value, if not the source's token.
    pub missing: Option<&'a str>,
}

impl TextOutput<'_> {
    /// A style with its usual settings.
    pub const fn new(style: Style) -> Self {
        Self {
            style,
            delimiter: None,
            missing: None,
        }
    }
}

impl OutputFormat for TextOutput<'_> {
    fn title(&self) -> &'static str {
        match self.style {
            Style::Csv | Style::SpreadsheetCsv => "CSV",
            Style::Tsv => "TSV",
            Style::Jsonl => "JSON Lines",
            Style::Table => "a table",
        }
    }

    fn is_columnar(&self) -> bool {
        false
    }

    fn line_format(&self) -> Option<Arc<dyn LineFormat>> {
        if self.style.is_aligned() {
            return None;
        }
        Some(Arc::new(TextLines {
            style: self.style,
            delimiter: self.delimiter,
            missing: self.missing.map(String::from),
        }))
    }

    fn write(&self, run: &mut Run<'_>, out: &mut dyn Write) -> Result<()> {
        let Run {
            context,
            binding,
            memory,
            ..
        } = *run;
        let format = TextFormat::new(self.style, binding).with(self.delimiter, self.missing)?;
        let _charge = context.budget.charge(memory.write_buffer_bytes())?;
        let mut buffered = BufWriter::with_capacity(memory.write_buffer_bytes(), out);
        let result = if self.style.is_aligned() {
            let mut aligner = Aligner::new(&mut buffered, &binding.output, &context.budget);
            write_rows(run, &format, &mut aligner)
        } else {
            write_rows(run, &format, &mut buffered)
        };
        // After a failure, what is still buffered is not written.
        drop(buffered.into_parts());
        result
    }

    fn block_writer(
        &self,
        schema: &Schema,
        context: &Arc<Context>,
    ) -> Result<Box<dyn BlockWriter>> {
        let format =
            TextFormat::of_schema(self.style, schema).with(self.delimiter, self.missing)?;
        let mut text = OutputBuffer::new(Buffer::new(&context.budget));
        text.put(&format.header())?;
        Ok(Box::new(TextWriter {
            printer: format.printer(&context.budget)?,
            format,
            text,
        }))
    }
}

/// Prints blocks of values.
struct TextWriter {
    format: TextFormat,
    /// What has not been written yet.
    text: OutputBuffer,
    printer: Printer,
}

impl BlockWriter for TextWriter {
    fn write(&mut self, block: Block, out: &mut dyn Write) -> Result<()> {
        let writer_at = |position| self.format.value_writer(block.column(position), position);
        let writers: Vec<_> = (0..self.format.select().len()).map(writer_at).collect();
        for row in 0..block.rows() {
            self.format
                .write_row(&writers, row, &mut self.text, &mut self.printer)?;
        }
        out.write_all(self.text.text())?;
        self.text.clear();
        Ok(())
    }

    fn finish(self: Box<Self>, out: &mut dyn Write) -> Result<()> {
        Ok(out.write_all(self.text.text())?)
    }
}

/// Drives the run, writes its header and its rows, and flushes `out`.
fn write_rows(run: &mut Run<'_>, format: &TextFormat, out: &mut dyn Write) -> Result<()> {
    let Run {
        context, memory, ..
    } = *run;
    out.write_all(&format.header())?;
    let consume = |delivery: Delivery<'_>| {
        match delivery {
            Delivery::Text([]) => out.flush()?,
            Delivery::Text(text) => out.write_all(text)?,
            _ => {}
        }
        Ok(true)
    };
    run.drive(|| Ok(TextSink::new(format, context, memory)), consume)?;
    Ok(out.flush()?)
}
