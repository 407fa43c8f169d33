//! Cuts a scan into parts.
//!
//! The format says where each file is cut. A format may cut at arbitrary bytes, and then **its
//! parts must be probed and aligned before they are run.**

use std::sync::Arc;

use tamis_core::{
    Error, ErrorKind, Result,
    error::{Fault, Report},
    schema::Schema,
};

use super::{error::PartError, outcome::Outcome, stage::SharedSteps};
use crate::{
    exec::source::RunOptions,
    formats::{
        format::{InputFormat, OpenRequest, Probe, Split},
        format_of, list_tables,
    },
    io::{input::InputFile, url::Url},
    jobs::without_steps,
    plan::{Files, Input, Origin, Plan, Slice},
    planner::{Query, first_pass, lower},
    runtime::context::Context,
};

/// The parts of a scan.
pub struct Parts {
    /// Their plans, in order.
    pub plans: Vec<Plan>,
    /// The failure to cut the file after theirs. A fault in one of the parts would come first.
    pub failure: Option<Outcome>,
}

/// Cuts a scan of files into parts of about `bytes` each, which can be run on their own.
pub fn split(plan: &Query, bytes: u64) -> Result<Vec<Plan>> {
    if let Some((_, stage)) = plan.first_stage().filter(|_| plan.files().is_some()) {
        return Err(PartError::Staged(stage.to_string()).into());
    }
    if plan.rejects.is_some() || plan.digests || !plan.gate.unique.is_empty() {
        return Err(PartError::CannotSplit.into());
    }
    match cut(plan, bytes, &RunOptions::default())? {
        (_, Some(error)) => Err(error),
        (plans, None) => Ok(plans),
    }
}

/// The same for a scheduler that can exchange keys, and for a job with these options. If the scan
/// has a stage, its parts end with the first one.
pub fn split_for(plan: &Query, bytes: u64, options: &RunOptions) -> Result<Parts> {
    if plan.rejects.is_some() || plan.digests {
        return Err(PartError::HasRecords.into());
    }
    let mut plan = plan.clone();
    if options.takes_faults {
        plan = without_steps(&plan);
    } else if let Some(steps) = SharedSteps::of(&plan)? {
        plan.steps = steps.of_parts;
        // This limit is on the rows of the result.
        plan.limits.max_rows = None;
    }
    let (plans, error) = cut(&plan, bytes, options)?;
    let failure = error.map(Outcome::of_error);
    Ok(Parts { plans, failure })
}

/// The parts of all files, or those of the files before one that is at fault, with its error.
fn cut(plan: &Query, bytes: u64, options: &RunOptions) -> Result<(Vec<Plan>, Option<Error>)> {
    let context = &Context::new(plan)?;
    let Origin::Files(files) = &plan.origin else {
        return Err(PartError::NotFiles.into());
    };
    if let Some(function) = plan
        .with_steps(lower(&plan.steps).swap_remove(0).steps)
        .window()
    {
        return Err(PartError::Window(function.name).into());
    }
    if let Some(rule) = plan.gate.rules.iter().find(|rule| rule.is_on_table()) {
        return Err(PartError::TableRule(rule.name.clone()).into());
    }
    let inputs = list_tables(files, &plan.cache, context)?;
    let has_stream = inputs.iter().any(|input| input.stream.is_some());
    if bytes == 0 || files.slice.is_some() || has_stream {
        return Err(PartError::CannotSplit.into());
    }
    let format = format_of(files, Some(&inputs), context)?;
    let (pass, options) = first_pass(plan, options.clone(), context)?;
    let request = OpenRequest {
        plan: &pass,
        files,
        listed: Some(&inputs),
        cache: &plan.cache,
        context,
        options: &options,
    };
    let (split, error) = split_files(&*format, request, &inputs, bytes)?;
    let declared = Files {
        format: Some(format.name()),
        schema: schema_of_parts(plan, split.declared.schema.as_ref())?,

        ..split.declared
    };
    let shared = for_parts(plan)?;
    let mut parts = Vec::new();
    for (input, slices) in inputs.iter().zip(split.slices) {
        context.check()?;
        let file = input.open_file()?;
        let identity = file
            .portable_identity()
            .map_err(|error| input.name(error))?;
        for slice in slices {
            file.check_identity(&slice.identity)
                .map_err(|error| input.name(error))?;
            let files = Files {
                inputs: vec![Input::Path(input.full_path()?)],
                slice: Some(Slice { identity, ..slice }),
                ..declared.clone()
            };
            parts.push(Plan {
                origin: Origin::Files(Arc::new(files)),
                ..shared.clone()
            });
        }
    }
    Ok((parts, error))
}

/// Cuts the files. If a later one is at fault, it cuts those before, and gives the error too.
fn split_files(
    format: &dyn InputFormat,
    request: OpenRequest<'_>,
    inputs: &[InputFile],
    bytes: u64,
) -> Result<(Split, Option<Error>)> {
    let mut report = match format.split(request, inputs, bytes) {
        Ok(split) => return Ok((split, None)),
        Err(error) => Report::of(error),
    };
    // As in one process, a file that departs from a contract is bad data.
    if request.plan.gate.bounds.enforces_schema && report.kind == ErrorKind::Schema {
        report.kind = ErrorKind::Data(Fault::Header);
    }
    match inputs.iter().position(|input| input.path == report.path) {
        Some(faulty @ 1..) => {
            let split = format.split(request, &inputs[..faulty], bytes)?;
            Ok((split, Some(report.error())))
        }
        _ => Err(report.error()),
    }
}

/// The columns that were found, but with no missing values where a contract allows none.
fn schema_of_parts(plan: &Plan, found: Option<&Schema>) -> Result<Option<Schema>> {
    let declared = plan.files().and_then(|files| files.schema.as_ref());
    let contract = declared.filter(|_| plan.gate.bounds.enforces_schema);
    let (Some(found), Some(contract)) = (found, contract) else {
        return Ok(found.cloned());
    };
    let fields = found.fields().iter().map(|field| {
        let own = contract
            .position(field.name())
            .map_or(field, |at| &contract.fields()[at]);
        field.clone().with_nullable(own.is_nullable())
    });
    Ok(Some(Schema::new(fields.collect())?))
}

/// What all the parts of a plan share. The number of rows is checked when they are merged, and other
/// tables must be found from any folder.
fn for_parts(plan: &Plan) -> Result<Plan> {
    let mut plan = plan.clone();
    plan.gate.bounds.min_rows = None;
    plan.gate.bounds.max_rows = None;
    for table in plan.references.values_mut() {
        if let Origin::Files(files) = &mut Arc::make_mut(table).origin {
            for input in &mut Arc::make_mut(files).inputs {
                if let Input::Path(path) = input
                    && Url::of(path).is_none()
                {
                    *path = std::path::absolute(&path)?;
                }
            }
        }
    }
    Ok(plan)
}

/// Finds where the records of a part that has not been aligned could start. For any other part, the
/// probe is empty.
pub fn probe(part: &Plan) -> Result<Probe> {
    if let Some(files) = part.files()
        && let Some(slice) = &files.slice
        && slice.rows_start.is_some()
    {
        let context = Context::new(part)?;
        return format_of(files, None, &context)?.probe(files, &context);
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

/// The parts without the cuts that the `outcomes` of a check put in doubt, or `None` if there is no
/// such cut. After a quote that is out of place, the parity of quotes no longer says where a record
/// ends, so the rest of that file joins the part that has it.
pub fn rejoin(parts: &[Plan], outcomes: &[Outcome]) -> Option<Vec<Plan>> {
    let mut joined = Vec::<Plan>::new();
    let mut is_in_doubt = false;
    for (number, part) in parts.iter().enumerate() {
        let slice = part.files()?.slice.as_ref()?;
        is_in_doubt &= slice.continues();
        match &slice.range {
            Some(range) if is_in_doubt => end_last_part_at(&mut joined, range.end),
            _ => joined.push(part.clone()),
        }
        is_in_doubt |= outcomes.get(number).is_some_and(Outcome::has_broken_quote);
    }
    (joined.len() < parts.len()).then_some(joined)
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
