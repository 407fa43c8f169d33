//! Prints rows as lines that are held, and written later.

use tamis_core::{
    Result, bits,
    budget::Buffer,
    column::{Bytes, Column, Values},
};

use super::{
    buffer::OutputBuffer,
    format::{Style, TextFormat},
    writers::BatchWriters,
};
use crate::{
    exec::{
        batch::Batch,
        binding::Binding,
        lines::{LineFormat, LinePrinter},
        sink::Rows,
    },
    runtime::{context::Context, memory::MemoryPlan},
};

/// A style of text that is not aligned, with the settings that were given for it.
#[derive(Debug)]
pub struct TextLines {
    pub style: Style,
    pub delimiter: Option<u8>,
    pub missing: Option<String>,
}

impl LineFormat for TextLines {
    fn printer(
        &self,
        binding: &Binding,
        context: &Context,
        memory: MemoryPlan,
    ) -> Result<Option<Box<dyn LinePrinter>>> {
        let format =
            TextFormat::new(self.style, binding).with(self.delimiter, self.missing.as_deref())?;
        if format.copies_lines {
            return Ok(None);
        }
        let budget = &context.budget;
        Ok(Some(Box::new(TextLinePrinter {
            format,
            writers: BatchWriters::new(budget, memory),
            text: OutputBuffer::new(Buffer::new(budget)),
            spans: Buffer::new(budget),
            max_bytes: memory.block_bytes(),
        })))
    }
}

struct TextLinePrinter {
    format: TextFormat,
    writers: BatchWriters,
    text: OutputBuffer,
    /// Where the line of each row is in the text.
    spans: Buffer<[u32; 2]>,
    max_bytes: usize,
}

impl LinePrinter for TextLinePrinter {
    fn print(
        &mut self,
        batch: &mut dyn Batch,
        rows: Rows<'_>,
        printed: &mut [u64],
    ) -> Result<Column<'_>> {
        self.spans.grow_to(batch.rows(), [0; 2])?;
        self.text.clear();
        let (writers, printer) = self.writers.of(&self.format, batch, rows)?;
        for row in bits::rows(rows.keep) {
            let start = self.text.written();
            if start >= self.max_bytes {
                break;
            }
            self.format
                .write_row(writers, row, &mut self.text, printer)?;
            let end = self.text.written() - 1;
            let end = u32::try_from(end).map_err(|_| self.spans.budget().exhausted(end))?;
            self.spans[row] = [start as u32, end];
            bits::set(printed, row, true);
        }
        Ok(Column {
            values: Values::Bytes(Bytes::Spans(&self.spans, self.text.padded_from(0))),
            present: None,
        })
    }
}
