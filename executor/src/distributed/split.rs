//! Cuts a scan into parts.
//!
//! The format says where each file is cut. A format may cut at arbitrary bytes, and then **its
//! parts must be probed and aligned before they are run.**

use std::sync::Arc;

use tamis_core::Result;

use super::error::PartError;
use crate::{
    exec::source::RunOptions,
    formats::{
        bind,
        format::{OpenRequest, Probe},
        format_of,
    },
    io::input::list_files,
    plan::{Files, Input, Origin, Plan, Slice, Step},
    runtime::context::Context,
};

/// Cuts a scan of files into parts of about `bytes` each.
pub fn split(plan: &Plan, bytes: u64) -> Result<Vec<Plan>> {
    let context = &Context::new(plan)?;
    let Origin::Files(files) = &plan.origin else {
        return Err(PartError::NotFiles.into());
    };
    if let Some(staged) = plan.staged() {
        return Err(PartError::Staged(staged.step.stage.to_string()).into());
    }
    let inputs = list_files(&files.inputs)?;
    let has_stream = inputs.iter().any(|input| input.stream.is_some());
    let has_records = plan.rejects.is_some() || !plan.gate.is_open();
    if bytes == 0 || has_records || plan.digests || files.slice.is_some() || has_stream {
        return Err(PartError::CannotSplit.into());
    }
    let format = format_of(files, context)?;
    // The format binds the plan, which needs the keys of any other tables.
    let mut with_keys = plan.clone();
    if plan
        .steps
        .iter()
        .any(|step| matches!(step, Step::Reference(..)))
    {
        let (binding, _) = bind(plan, false)?;
        with_keys.hooks.table_keys = binding.scope.tables;
    }
    let request = OpenRequest {
        plan: &with_keys,
        files,
        context,
        options: &RunOptions::default(),
    };
    let split = format.split(request, &inputs, bytes)?;
    let mut parts = Vec::new();
    for (input, slices) in inputs.iter().zip(split.slices) {
        let path = std::path::absolute(input.path.clone().unwrap_or_default())?;
        for slice in slices {
            let files = Files {
                inputs: vec![Input::Path(path.clone())],
                format: Some(format.name()),
                slice: Some(slice),
                ..split.declared.clone()
            };
            parts.push(Plan {
                origin: Origin::Files(Arc::new(files)),
                ..plan.clone()
            });
        }
    }
    Ok(parts)
}

/// Finds where the records of a part that has not been aligned could start. For any other part, the
/// probe is empty.
pub fn probe(part: &Plan) -> Result<Probe> {
    if let Some(files) = part.files()
        && let Some(slice) = &files.slice
        && slice.rows_start.is_some()
    {
        let context = Context::new(part)?;
        return format_of(files, &context)?.probe(files, &context);
    }
    Ok(Probe::default())
}

/// Moves the start of each slice to the start of a record. A slice in which no record starts joins
/// the one before it.
///
/// A probe cannot know whether its slice starts inside quotes, so it answers for both cases. The
/// number of quotes in the earlier slices of the file, odd or even, decides between them.
pub fn align(parts: Vec<Plan>, probes: &[Probe]) -> Result<Vec<Plan>> {
    if parts.len() != probes.len() {
        return Err(PartError::MissingProbe.into());
    }
    let mut aligned = Vec::<Plan>::new();
    let mut is_in_quotes = false;
    for (mut part, probe) in parts.into_iter().zip(probes) {
        if let Some(slice) = slice_of(&mut part)
            && slice.rows_start.is_some()
            && slice.range.is_some()
        {
            let start = if slice.continues() {
                let first_end = probe.first_ends[usize::from(is_in_quotes)];
                is_in_quotes ^= probe.odd;
                let Some(start) = first_end else { continue };
                end_last_part_at(&mut aligned, start);
                start
            } else {
                is_in_quotes = probe.odd;
                0
            };
            // It runs to the end of the file until the next part cuts it short.
            slice.range = Some(start..slice.identity.bytes);
            slice.rows_start = None;
        }
        aligned.push(part);
    }
    Ok(aligned)
}

fn end_last_part_at(parts: &mut [Plan], end: u64) {
    if let Some(slice) = parts.last_mut().and_then(slice_of)
        && let Some(range) = &mut slice.range
    {
        range.end = end;
    }
}

fn slice_of(part: &mut Plan) -> Option<&mut Slice> {
    match &mut part.origin {
        Origin::Files(files) => Arc::make_mut(files).slice.as_mut(),
        Origin::Rows(_) => None,
    }
}
