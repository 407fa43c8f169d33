//! Writes the file of records that were set aside.
//!
//! It has the format that its name asks for, and a row with each record's place, its fault and its
//! text. The record, line and column count from 1. **It must never replace an input**, because the
//! rejected records are not all of that.

use std::{path::Path, sync::Arc};

use tamis_core::{
    Result,
    budget::Buffer,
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
    io::{compression::Compressor, output::OutputFile},
    plan::{Input, Plan},
    runtime::{context::Context, memory::Share},
    storage::{Block, Layout},
};

/// The columns of the file. The last is there only if the run may read several files.
const COLUMNS: [(&str, DataType); 6] = [
    ("record", DataType::Int64),
    ("line", DataType::Int64),
    ("column", DataType::Int64),
    ("fault", DataType::String),
    ("text", DataType::String),
    ("file", DataType::String),
];

/// Writes the faulty records of one run.
pub struct Rejects {
    file: Compressor<OutputFile>,
    writer: Box<dyn BlockWriter>,
    /// The rows that have not been given to the writer.
    block: Block,
    column_count: usize,
    /// Holds a record while it is made valid UTF-8. `None` if the format can hold any bytes.
    escaped: Option<Buffer<u8>>,
}

impl Rejects {
    /// Creates the file.
    pub fn create(path: &Path, plan: &Plan, context: &Arc<Context>) -> Result<Self> {
        let inputs = plan.files().map_or(&[][..], |files| &files.inputs);
        if is_an_input(path, inputs) {
            return Err(FormatError::RejectsAreInput.into());
        }
        let names_files =
            inputs.len() > 1 || matches!(inputs, [Input::Path(path)] if path.is_dir());
        let columns = &COLUMNS[..COLUMNS.len() - usize::from(!names_files)];
        // A row that fails a rule has no one column, and it may come from a file without lines.
        let may_be_missing = |name| !plan.gate.is_open() && matches!(name, "line" | "column");
        let fields = columns.iter().map(|&(name, data_type)| {
            Field::new(name, data_type).with_nullable(may_be_missing(name))
        });
        let schema = Schema::new(fields.collect())?;
        let layout = Layout::new(columns.iter().map(|&(_, data_type)| (data_type, false)));
        let memory = context.memory_plan(Share::HOLDING_SCAN);

        let format = Format::try_of_path(path)?;
        let holds_any_bytes = matches!(format, Format::Csv | Format::Tsv);
        let compression = compression_of(path, format)?;
        let format = output_format(format);
        Ok(Self {
            file: Compressor::new(OutputFile::create(path)?, compression, context)?,
            writer: format.block_writer(&schema, context)?,
            block: Block::open(&layout, memory, &context.budget)?,
            column_count: columns.len(),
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

/// Whether `path` exists and is one of `inputs`, under any name.
fn is_an_input(path: &Path, inputs: &[Input]) -> bool {
    let Ok(target) = path.canonicalize() else {
        return false;
    };
    inputs.iter().any(|input| match input {
        Input::Path(input) => input.canonicalize().is_ok_and(|input| input == target),
        _ => false,
    })
}

impl FaultWriter for Rejects {
    fn write(&mut self, faults: &dyn FaultBatch, start: &FilePosition) -> Result<()> {
        let file_name = start
            .path
            .as_deref()
            .unwrap_or(Path::new(""))
            .to_string_lossy();
        for record in faults.records() {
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
            ];
            for (column, &cell) in cells[..self.column_count].iter().enumerate() {
                self.block.set(column, 0, cell)?;
            }
            self.block.advance(1);
            if self.block.is_full() {
                self.write_block()?;
            }
        }
        self.write_block()
    }

    fn finish(mut self: Box<Self>) -> Result<()> {
        self.writer.finish(&mut self.file)?;
        self.file.finish()?.finish()
    }
}
