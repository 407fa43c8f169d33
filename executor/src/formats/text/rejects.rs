//! Writes the file of records that were set aside.
//!
//! It is CSV, with each record's place, its fault and its text. The record, line and column count
//! from 1. **It must never replace an input**, because the rejected records are not all of that.

use std::{io::Write, path::Path};

use tamis_core::{Result, budget::Buffer};

use super::buffer::OutputBuffer;
use crate::{
    exec::{
        faults::{FaultBatch, FaultWriter},
        position::FilePosition,
    },
    formats::error::FormatError,
    io::output::OutputFile,
    plan::{Input, Plan},
    runtime::context::Context,
};

/// Writes the faulty records of one run.
pub struct Rejects {
    file: OutputFile,
    buffer: OutputBuffer,
    /// Whether the run may read several files, so that a last column names the file.
    names_files: bool,
}

impl Rejects {
    /// Creates the file and writes its header.
    pub fn create(path: &Path, plan: &Plan, context: &Context) -> Result<Self> {
        let inputs = plan.files().map_or(&[][..], |files| &files.inputs);
        if is_an_input(path, inputs) {
            return Err(FormatError::RejectsAreInput.into());
        }
        let names_files =
            inputs.len() > 1 || matches!(inputs, [Input::Path(path)] if path.is_dir());
        let mut file = OutputFile::create(path)?;
        let last_column = if names_files { ",file" } else { "" };
        file.write_all(format!("record,line,column,fault,text{last_column}\n").as_bytes())?;
        Ok(Self {
            file,
            buffer: OutputBuffer::new(Buffer::new(&context.budget)),
            names_files,
        })
    }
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
        let buffer = &mut self.buffer;
        let file_name = start
            .path
            .as_deref()
            .unwrap_or(Path::new(""))
            .to_string_lossy();
        for record in faults.records() {
            let records_before = start.records + record.record;
            let lines_before = start.lines + record.line;
            for before in [records_before, lines_before, record.field] {
                buffer.put(itoa::Buffer::new().format(before + 1).as_bytes())?;
                buffer.put(b",")?;
            }
            buffer.put(record.fault.code().as_bytes())?;
            buffer.put(b",")?;
            buffer.put_field(record.text, b"")?;
            if self.names_files {
                buffer.put(b",")?;
                buffer.put_field(file_name.as_bytes(), b"")?;
            }
            buffer.put(b"\n")?;
        }
        self.file.write_all(buffer.text())?;
        buffer.clear();
        Ok(())
    }

    fn finish(self: Box<Self>) -> Result<()> {
        self.file.finish()
    }
}
