//! Writes the file of records that were set aside.
//!
//! It has the format that its name asks for, and a row with each record's place, its fault and its
//! text. The record, line and column count from 1. Every format but CSV also has the column's name
//! and the message. The columns of the CSV form are public, and stay the same in every release.

use std::{path::Path, sync::Arc};

use tamis_core::{
    Result,
    budget::Buffer,
    error::Report,
    schema::{Field, Schema},
    types::DataType,
    value::Cell,
};

use super::{
    error::FormatError,
    format::BlockWriter,
    list::{Format, compression_of, output_format},
};
use crate::{
    exec::{
        faults::{FaultBatch, FaultWriter},
        position::FilePosition,
    },
    io::{
        compression::Compressor,
        guard::{protect_declarations, reserve},
        input::may_be_many,
        output::OutputFile,
        url::public,
    },
    plan::{Plan, Role, Unpublished},
    runtime::{context::Context, memory::Share},
    storage::{Block, Layout},
};

/// The columns that the file may have. `file` is there only if the run may read several files.
const COLUMNS: [(&str, DataType); 8] = [
    ("record", DataType::Int64),
    ("line", DataType::Int64),
    ("column", DataType::Int64),
    ("fault", DataType::String),
    ("text", DataType::String),
    ("file", DataType::String),
    ("name", DataType::String),
    ("message", DataType::String),
];

/// Writes the faulty records of one run.
pub struct Rejects {
    file: Compressor<OutputFile>,
    writer: Box<dyn BlockWriter>,
    /// The rows that have not been given to the writer.
    block: Block,
    /// The position in [`COLUMNS`] of each column that it has.
    positions: Vec<usize>,
    has_messages: bool,
    /// Holds a record while it is made valid UTF-8. `None` if the format can hold any bytes.
    escaped: Option<Buffer<u8>>,
}

impl Rejects {
    /// Creates the file.
    pub fn create(path: &Path, plan: &Plan, context: &Arc<Context>) -> Result<Self> {
        if plan.has_untrusted_rejects {
            return Err(FormatError::UntrustedRejects(public(path)).into());
        }
        protect_declarations(&context.transaction, plan)?;
        reserve(&context.transaction, path, Role::Rejects)?;
        let inputs = plan.files().map_or(&[][..], |files| &files.inputs);
        let names_files = may_be_many(inputs);
        let format = Format::of_path(path)?;
        let has_messages = format != Format::Csv;
        let is_present = |&position: &usize| match COLUMNS[position].0 {
            "file" => names_files,
            "name" | "message" => has_messages,
            _ => true,
        };
        let positions: Vec<usize> = (0..COLUMNS.len()).filter(is_present).collect();
        let columns: Vec<_> = positions
            .iter()
            .map(|&position| COLUMNS[position])
            .collect();
        // A row that fails a rule has no one column, and it may come from a file without lines.
        let may_be_missing = |name| match name {
            "line" | "column" => !plan.gate.is_open(),
            _ => name == "name",
        };
        let fields = columns.iter().map(|&(name, data_type)| {
            Field::new(name, data_type).with_nullable(may_be_missing(name))
        });
        let schema = Schema::new(fields.collect())?;
        let layout = Layout::new(columns.iter().map(|&(_, data_type)| (data_type, false)));
        let memory = context.memory_plan(Share::HOLDING_SCAN);

        let holds_any_bytes = matches!(format, Format::Csv | Format::Tsv);
        let compression = compression_of(path, format)?;
        let format = output_format(format.beside(plan)?);
        Ok(Self {
            file: Compressor::new(
                OutputFile::create(path)?.within(context),
                compression,
                context,
            )?,
            writer: format.block_writer(&schema, context)?,
            block: Block::open(&layout, memory, &context.budget)?,
            positions,
            has_messages,
            escaped: (!holds_any_bytes).then(|| Buffer::new(&context.budget)),
        })
    }

    fn write_block(&mut self) -> Result<()> {
        match self.block.seal()? {
            Some(block) => self.writer.write(block, &mut self.file),
            None => Ok(()),
        }
    }
}

/// Copies `text`, with `\xNN` for each byte that is not UTF-8.
fn escape_invalid<'a>(text: &[u8], out: &'a mut Buffer<u8>) -> Result<&'a [u8]> {
    out.recycle(Share::SCRATCH.of(out.budget()));
    for chunk in text.utf8_chunks() {
        out.extend(chunk.valid().as_bytes())?;
        for byte in chunk.invalid().escape_ascii() {
            out.push(byte)?;
        }
    }
    Ok(out)
}

impl FaultWriter for Rejects {
    fn write(&mut self, faults: &dyn FaultBatch, start: &FilePosition) -> Result<()> {
        let file_name = start
            .path
            .as_deref()
            .unwrap_or(Path::new(""))
            .to_string_lossy();
        let mut errors = faults.errors(start);
        for record in faults.records() {
            // A record may have several errors, of which the first is kept.
            let mut report = None;
            if self.has_messages {
                let number = start.records + record.record + 1;
                report = errors
                    .find(|error| error.record() >= Some(number))
                    .map(Report::of);
            }
            let name = report.as_ref().and_then(|report| report.column.as_ref());
            let message = report.as_ref().map_or("", |report| &report.message);
            let text = match &mut self.escaped {
                Some(escaped) => escape_invalid(record.text, escaped)?,
                None => record.text,
            };
            let number = |before: u64| Cell::Int((before + 1).into());
            let cells = [
                number(start.records + record.record),
                record
                    .line
                    .map_or(Cell::Missing, |line| number(start.lines + line)),
                record.field.map_or(Cell::Missing, number),
                Cell::Bytes(record.fault),
                Cell::Bytes(text),
                Cell::Bytes(file_name.as_bytes()),
                name.map_or(Cell::Missing, |(_, name)| Cell::Bytes(name.as_bytes())),
                Cell::Bytes(message.as_bytes()),
            ];
            for (column, &position) in self.positions.iter().enumerate() {
                self.block.set(column, 0, cells[position])?;
            }
            self.block.advance(1)?;
            if self.block.is_full() {
                self.write_block()?;
            }
        }
        self.write_block()
    }

    fn wants_messages(&self) -> bool {
        self.has_messages
    }

    fn finish(mut self: Box<Self>) -> Result<Box<dyn Unpublished>> {
        self.writer.finish(&mut self.file)?;
        Ok(Box::new(self.file.finish()?))
    }
}
