//! Runs a plan with the format that its files have.
//!
//! `exec` runs a plan without knowing any format, and this module supplies them. **Finding the
//! format must not consume the input**, because the run reads it afterwards.

use std::{path::Path, sync::Arc};

use tamis_core::Result;

use super::{
    format::{InputFormat, MAGIC_BYTES, OpenRequest},
    list::{CSV, INPUT_FORMATS, input_format},
    rejects::Rejects,
    text::{Style, TextFormat},
};
use crate::{
    exec::{
        binding::Binding,
        faults::FaultWriter,
        run::{Formats, Request, ResultText, Run},
        source::{RunOptions, Source, open_rows},
    },
    io::input::{list_files, with_open_pipe},
    plan::{Files, Origin, Plan},
    runtime::{context::Context, receipt::Receipt},
};

/// The format that a plan names, or else the one that recognises its first file. If that is a
/// named pipe, it must be open; see [`with_open_pipe`].
pub fn format_of(files: &Files, context: &Arc<Context>) -> Result<&'static dyn InputFormat> {
    if let Some(name) = files.format {
        return input_format(name);
    }
    let first_input = &files.inputs[..files.inputs.len().min(1)];
    let first = list_files(first_input)?.swap_remove(0);
    // What is read from a pipe inside a folder could not be put back for the run.
    let start = if first.stream.is_some() && first.depth > 0 {
        Vec::new()
    } else {
        first.peek(MAGIC_BYTES, context)?
    };
    let recognising = INPUT_FORMATS
        .iter()
        .find(|format| format.recognises(first.path.as_deref(), &start));
    Ok(recognising.copied().unwrap_or(CSV))
}

/// Opens the source of a plan.
pub fn open(plan: &Plan, context: &Arc<Context>, options: &RunOptions) -> Result<Box<dyn Source>> {
    match &plan.origin {
        Origin::Rows(rows) => open_rows(rows),
        Origin::Files(files) => {
            let files = &with_open_pipe(files);
            format_of(files, context)?.open(OpenRequest {
                plan,
                files,
                context,
                options,
            })
        }
    }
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
