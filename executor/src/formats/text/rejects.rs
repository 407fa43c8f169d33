//! The file of records that were set aside. It is CSV, with each record's place, its fault and its
//! text.

use std::{io::Write, path::Path};

use tamis_core::{Result, budget::Buffer};

use super::OutputBuffer;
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
        if let Ok(target) = path.canonicalize() {
            let is_target = |own: &Path| own.canonicalize().is_ok_and(|own| own == target);
            if inputs
                .iter()
                .any(|input| matches!(input, Input::Path(own) if is_target(own)))
            {
                return Err(FormatError::RejectsAreInput.into());
            }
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

impl FaultWriter for Rejects {
    fn write(&mut self, faults: &dyn FaultBatch, start: &FilePosition) -> Result<()> {
        let buffer = &mut self.buffer;
        let file_name = start
            .path
            .as_deref()
            .unwrap_or(Path::new(""))
            .to_string_lossy();
        for record in faults.records() {
            for before in [
                start.records + record.record,
                start.lines + record.line,
                record.field,
            ] {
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
