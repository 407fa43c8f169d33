//! The side outputs that have a format: a file of rows, and the digest of a result.

use std::{cell::RefCell, io::Write, path::Path, sync::Arc};

use tamis_core::Result;

use super::{
    format::BlockWriter,
    list::{Format, compression_of, output_format},
    text::{Style, TextFormat, TextSink},
};
use crate::{
    exec::{
        binding::Binding,
        commit::Delivery,
        gather::{Gather, GatherSpec},
        side::{SideOutput, Takes},
        sink::Sink,
    },
    io::{compression::Compressor, output::OutputFile},
    plan::{Plan, Unpublished},
    runtime::{context::Context, memory::MemoryPlan},
};

/// The digest of the kept rows as strict CSV, whatever the run's own output is.
pub struct ResultDigest {
    format: TextFormat,
    hasher: RefCell<blake3::Hasher>,
}

impl ResultDigest {
    /// The digest of the header.
    pub fn new(binding: &Binding) -> Self {
        let format = TextFormat::new(Style::Csv, binding);
        let mut hasher = blake3::Hasher::new();
        hasher.update(&format.header());
        Self {
            format,
            hasher: hasher.into(),
        }
    }

    /// The digest of all rows so far, in hex.
    pub fn to_hex(&self) -> String {
        self.hasher.borrow().finalize().to_string()
    }
}

impl SideOutput for ResultDigest {
    fn takes(&self) -> Takes {
        Takes::Kept
    }

    fn sink(&self, context: &Context, memory: MemoryPlan) -> Result<Box<dyn Sink + '_>> {
        Ok(Box::new(TextSink::new(&self.format, context, memory)))
    }

    fn write(&self, delivery: Delivery<'_>) -> Result<()> {
        if let Delivery::Text(text) = delivery {
            self.hasher.borrow_mut().update(text);
        }
        Ok(())
    }
}

/// The file of dropped rows.
pub struct DroppedFile {
    encoding: Encoding,
    /// It is `None` once the file is finished.
    file: RefCell<Option<OpenFile>>,
}

/// What the workers make of the rows.
enum Encoding {
    Text(TextFormat),
    Blocks(GatherSpec),
}

struct OpenFile {
    out: Compressor<OutputFile>,
    block_writer: Option<Box<dyn BlockWriter>>,
}

impl DroppedFile {
    /// Creates the file, in the format that its name asks for, for the columns that `binding`
    /// selects.
    pub fn create(
        path: &Path,
        plan: &Plan,
        binding: &Binding,
        context: &Arc<Context>,
    ) -> Result<Self> {
        let format = Format::of_path(path)?.beside(plan)?;
        let compression = compression_of(path, format)?;
        let file = OutputFile::create(path)?.within(context);
        let mut out = Compressor::new(file, compression, context)?;
        let mut block_writer = None;
        let encoding = match format.text_style() {
            Some(style) => {
                let text = TextFormat::new(style, binding).with(None, None)?;
                out.write_all(&text.header())?;
                Encoding::Text(text)
            }
            None => {
                block_writer = Some(output_format(format).block_writer(&binding.output, context)?);
                Encoding::Blocks(GatherSpec::values(binding))
            }
        };
        Ok(Self {
            encoding,
            file: Some(OpenFile { out, block_writer }).into(),
        })
    }

    /// Ends the file. The caller makes it appear.
    pub fn finish(&self) -> Result<Box<dyn Unpublished>> {
        let mut file = self.file.take().expect("a file is finished once");
        if let Some(writer) = file.block_writer {
            writer.finish(&mut file.out)?;
        }
        Ok(Box::new(file.out.finish()?))
    }
}

impl SideOutput for DroppedFile {
    fn takes(&self) -> Takes {
        Takes::Dropped
    }

    fn sink(&self, context: &Context, memory: MemoryPlan) -> Result<Box<dyn Sink + '_>> {
        Ok(match &self.encoding {
            Encoding::Text(format) => Box::new(TextSink::new(format, context, memory)),
            Encoding::Blocks(spec) => Box::new(Gather::new(spec, context, memory)?),
        })
    }

    fn write(&self, delivery: Delivery<'_>) -> Result<()> {
        let Some(OpenFile { out, block_writer }) = &mut *self.file.borrow_mut() else {
            return Ok(());
        };
        match (delivery, block_writer) {
            (Delivery::Text(text), _) => Ok(out.write_all(text)?),
            (Delivery::Block(block), Some(writer)) => writer.write(block, out),
            _ => Ok(()),
        }
    }
}
