//! Cuts a scan into parts.
//!
//! The format says where each file is cut. A format may cut at arbitrary bytes, and then **its
//! parts must be probed and aligned before they are run.**

use std::sync::Arc;

use tamis_core::{ErrorKind, Result, error::Cause};

use crate::{
    exec::source::RunOptions,
    formats::{
        format::{OpenRequest, Probe},
        format_of,
    },
    io::input::list_files,
    plan::{Files, Input, Origin, Plan, Slice},
    runtime::context::Context,
};

#[derive(Debug, thiserror::Error)]
enum SplitError {
    #[error("only a scan of files can be split")]
    NotFiles,
    #[error(
        "a scan can be split once, into parts of at least one byte, if it reads regular files and has no rejects and no \
         digests"
    )]
    Unsuitable,
    #[error("each part needs its own probe")]
    MissingProbe,
}

impl Cause for SplitError {
    fn kind(&self) -> ErrorKind {
        ErrorKind::Usage
    }
}

/// Parts of about `bytes` each.
pub fn split(plan: &Plan, bytes: u64) -> Result<Vec<Plan>> {
    let context = &Context::new(plan)?;
    let Origin::Files(files) = &plan.origin else {
        return Err(SplitError::NotFiles.into());
    };
    let inputs = list_files(&files.inputs)?;
    let has_stream = inputs.iter().any(|input| input.stream.is_some());
    if bytes == 0 || plan.rejects.is_some() || plan.digests || files.slice.is_some() || has_stream {
        return Err(SplitError::Unsuitable.into());
    }
    let format = format_of(files, context)?;
    let split = format.split(
        OpenRequest {
            plan,
            files,
            context,
            options: &RunOptions::default(),
        },
        &inputs,
        bytes,
    )?;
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

/// Looks into a part that has not been aligned. For any other, the probe is empty.
pub fn probe(part: &Plan) -> Result<Probe> {
    match part.files() {
        Some(files)
            if files
                .slice
                .as_ref()
                .is_some_and(|slice| slice.rows_start.is_some()) =>
        {
            let context = Context::new(part)?;
            format_of(files, &context)?.probe(files, &context)
        }
        _ => Ok(Probe::default()),
    }
}

/// Moves the start of each slice to that of a record. A slice in which none starts joins the one
/// before.
pub fn align(parts: Vec<Plan>, probes: &[Probe]) -> Result<Vec<Plan>> {
    if parts.len() != probes.len() {
        return Err(SplitError::MissingProbe.into());
    }
    let mut aligned = Vec::<Plan>::new();
    let mut is_in_quotes = false;
    for (mut part, probe) in parts.into_iter().zip(probes) {
        if let Some(slice) = slice_of(&mut part)
            && slice.rows_start.is_some()
            && slice.range.is_some()
        {
            let starts_file = !slice.continues();
            is_in_quotes &= !starts_file;
            let start = if starts_file {
                Some(0)
            } else {
                probe.first_ends[usize::from(is_in_quotes)]
            };
            is_in_quotes ^= probe.odd;
            let Some(start) = start else { continue };
            if !starts_file
                && let Some(Slice {
                    range: Some(before),
                    ..
                }) = aligned.last_mut().and_then(slice_of)
            {
                before.end = start;
            }
            slice.range = Some(start..slice.identity.bytes);
            slice.rows_start = None;
        }
        aligned.push(part);
    }
    Ok(aligned)
}

fn slice_of(part: &mut Plan) -> Option<&mut Slice> {
    match &mut part.origin {
        Origin::Files(files) => Arc::make_mut(files).slice.as_mut(),
        Origin::Rows(_) => None,
    }
}
