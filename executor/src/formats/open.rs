//! Opens files with the format that they have.
//!
//! **Finding the format must not consume the input**, because the run reads it afterwards.

use std::{path::Path, sync::Arc};

use tamis_core::{Error, ErrorKind, Result};

use super::{
    cache::FormatCache,
    dataset,
    format::{InputFormat, MAGIC_BYTES, OpenRequest, Probe, Split},
    list::{CSV, INPUT_FORMATS, PARQUET, input_format},
    text_input::pipe::peek_magic,
    workbook::with_sheets,
};
use crate::{
    exec::source::Source,
    io::{
        input::{InputFile, list_files, list_files_to_read},
        url::Url,
    },
    plan::{Files, Input},
    runtime::context::Context,
};

/// A format, with the columns of paths and the unions that all formats share.
struct WithPaths(&'static dyn InputFormat);

impl InputFormat for WithPaths {
    fn name(&self) -> &'static str {
        self.0.name()
    }

    fn title(&self) -> &'static str {
        self.0.title()
    }

    fn recognises(&self, path: Option<&Path>, start: &[u8]) -> bool {
        self.0.recognises(path, start)
    }

    fn open(&self, request: OpenRequest<'_>) -> Result<Box<dyn Source>> {
        dataset::open(self.0, request, own_format_of)
    }

    fn split(&self, request: OpenRequest<'_>, inputs: &[InputFile], bytes: u64) -> Result<Split> {
        dataset::split(self.0, request, inputs, bytes, own_format_of)
    }

    fn probe(&self, part: &Files, context: &Context) -> Result<Probe> {
        self.0.probe(part, context)
    }
}

/// The format that a plan names, or else the one that recognises its first file. If that is a
/// named pipe, the files must have been listed, so that the run reads the same opening of it.
pub fn format_of(
    files: &Files,
    listed: Option<&[InputFile]>,
    context: &Arc<Context>,
) -> Result<Box<dyn InputFormat>> {
    Ok(Box::new(WithPaths(own_format_of(files, listed, context)?)))
}

fn own_format_of(
    files: &Files,
    listed: Option<&[InputFile]>,
    context: &Arc<Context>,
) -> Result<&'static dyn InputFormat> {
    // The parts of a union all name the format of its first file.
    let is_part_of_union = files.part.as_ref().is_some_and(|part| part.has_own_format);
    let named = files.format.map(input_format).transpose()?;
    if let Some(format) = named.filter(|_| !is_part_of_union) {
        return Ok(format);
    }
    let first = match listed {
        Some(inputs) => inputs[0].clone(),
        None => list_files(&files.inputs)?.swap_remove(0),
    };
    if first.sheet().is_some() {
        return Ok(CSV);
    }
    // A look at the start of a remote file would take a request that its footer does not need.
    if first.remote.is_some() && first.path.as_deref().is_some_and(is_named_parquet) {
        return Ok(PARQUET);
    }
    let start = peek_magic(&first, MAGIC_BYTES, context)?;
    let recognising = INPUT_FORMATS
        .iter()
        .find(|format| format.recognises(first.path.as_deref(), &start));
    Ok(recognising.copied().unwrap_or(CSV))
}

fn is_named_parquet(path: &Path) -> bool {
    PARQUET.recognises(Some(path), &[])
}

/// The tables behind the inputs of `files`: each file, or each picked sheet of a workbook.
pub fn list_tables(
    files: &Files,
    cache: &FormatCache,
    context: &Arc<Context>,
) -> Result<Vec<InputFile>> {
    let inputs = list_files_to_read(&files.inputs, context, is_named_parquet)?;
    with_sheets(inputs, files, &cache.sheets, context)
}

/// Lists the files of a request, and opens them.
pub fn open(request: OpenRequest<'_>) -> Result<Box<dyn Source>> {
    let OpenRequest { files, context, .. } = request;
    let inputs = match list_files_to_read(&files.inputs, context, is_named_parquet) {
        Ok(inputs) => Some(with_sheets(inputs, files, &request.cache.sheets, context)?),
        Err(error) if files.format.is_none() || !is_absent_file(&error, files) => {
            return Err(error);
        }
        // A format that needs no file to know its columns reports this when it is run.
        Err(_) => None,
    };
    let listed = inputs.as_deref();
    format_of(files, listed, context)?.open(OpenRequest { listed, ..request })
}

/// Whether listing some files of this machine has failed only because one is not there.
fn is_absent_file(error: &Error, files: &Files) -> bool {
    let is_url = |input: &Input| matches!(input, Input::Path(path) if Url::of(path).is_some());
    error.kind() == ErrorKind::Io && !files.inputs.iter().any(is_url)
}
