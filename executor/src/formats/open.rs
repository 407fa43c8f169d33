//! Runs a plan with the format that its files have.
//!
//! `exec` runs a plan without knowing any format, and this module supplies them. **Finding the
//! format must not consume the input**, because the run reads it afterwards.

use std::{path::Path, sync::Arc};

use tamis_core::{Error, ErrorKind, Result};

use super::{
    dataset,
    format::{InputFormat, MAGIC_BYTES, OpenRequest, Probe, Split, listed_inputs, with_listing},
    list::{CSV, INPUT_FORMATS, PARQUET, input_format},
    rejects::Rejects,
    text::{Style, TextFormat},
    text_input::pipe::peek_magic,
};
use crate::{
    exec::{
        binding::Binding,
        faults::FaultWriter,
        run::{Formats, Request, ResultText, Run},
        source::{RunOptions, Source, open_rows},
    },
    io::{
        input::{InputFile, list_files_to_read},
        url::Url,
    },
    plan::{Files, Input, Origin, Plan},
    runtime::{context::Context, receipt::Receipt},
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
pub fn format_of(files: &Files, context: &Arc<Context>) -> Result<Box<dyn InputFormat>> {
    Ok(Box::new(WithPaths(own_format_of(files, context)?)))
}

fn own_format_of(files: &Files, context: &Arc<Context>) -> Result<&'static dyn InputFormat> {
    // The parts of a union all name the format of its first file.
    let is_part_of_union = files.part.as_ref().is_some_and(|part| part.has_own_format);
    let named = files.format.map(input_format).transpose()?;
    if let Some(format) = named.filter(|_| !is_part_of_union) {
        return Ok(format);
    }
    let first = listed_inputs(files)?.swap_remove(0);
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

/// Opens the source of a plan.
pub fn open(plan: &Plan, context: &Arc<Context>, options: &RunOptions) -> Result<Box<dyn Source>> {
    match &plan.origin {
        Origin::Rows(rows) => open_rows(rows),
        Origin::Files(files) => {
            let files = &match list_files_to_read(&files.inputs, context, is_named_parquet) {
                Ok(inputs) => Arc::new(with_listing(Files::clone(files), inputs)),
                Err(error) if files.format.is_none() || !is_absent_file(&error, files) => {
                    return Err(error);
                }
                // A format that needs no file to know its columns reports this when it is run.
                Err(_) => files.clone(),
            };
            format_of(files, context)?.open(OpenRequest {
                plan,
                files,
                context,
                options,
            })
        }
    }
}

/// Whether listing some files of this machine has failed only because one is not there.
fn is_absent_file(error: &Error, files: &Files) -> bool {
    let is_url = |input: &Input| matches!(input, Input::Path(path) if Url::of(path).is_some());
    error.kind() == ErrorKind::Io && !files.inputs.iter().any(is_url)
}

/// What `exec` needs from the formats.
struct AllFormats;

impl Formats for AllFormats {
    fn open(
        &self,
        plan: &Plan,
        context: &Arc<Context>,
        options: &RunOptions,
    ) -> Result<Box<dyn Source>> {
        open(plan, context, options)
    }

    fn create_rejects(
        &self,
        path: &Path,
        plan: &Plan,
        context: &Arc<Context>,
    ) -> Result<Box<dyn FaultWriter>> {
        Ok(Box::new(Rejects::create(path, plan, context)?))
    }

    fn result_text(&self, binding: &Binding) -> Box<dyn ResultText> {
        Box::new(TextFormat::new(Style::Csv, binding))
    }
}

/// Runs a job on a plan, and gives its result with the receipt. See [`Request::execute`].
pub fn execute<T>(
    plan: &Plan,
    options: RunOptions,
    job: impl FnMut(&mut Run<'_>) -> Result<T>,
) -> Result<(T, Receipt)> {
    execute_in(&Context::new(plan)?, plan, options, job)
}

/// Runs a job within the budget and the time of a longer operation.
pub fn execute_in<T>(
    context: &Arc<Context>,
    plan: &Plan,
    options: RunOptions,
    mut job: impl FnMut(&mut Run<'_>) -> Result<T>,
) -> Result<(T, Receipt)> {
    let mut result = None;
    let request = Request {
        formats: &AllFormats,
        context,
        plan,
        options: &options,
    };
    let receipt = request.execute(&mut |run| {
        result = Some(job(run)?);
        Ok(())
    })?;
    Ok((result.expect("a job that succeeded has a result"), receipt))
}

/// Binds a plan without running it. See [`Request::bind`].
pub fn bind(plan: &Plan, needs_final_types: bool) -> Result<(Binding, Box<dyn Source>)> {
    let request = Request {
        formats: &AllFormats,
        context: &Context::new(plan)?,
        plan,
        options: &RunOptions::default(),
    };
    request.bind(needs_final_types)
}
