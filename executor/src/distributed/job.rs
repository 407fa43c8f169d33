//! Runs a job on one part of a scan.
//!
//! **A fault in the data is an outcome, not an error.** Only the merge knows which fault comes
//! first, and at which record of the file it lies.

use std::path::Path;

use tamis_core::{Error, ErrorKind, Result};
use tamis_vm::condition::Aggregation;

use super::{
    error::PartError,
    groups::PartGroups,
    outcome::{Failure, Found, Outcome, PartCheck},
    rows::{PartRows, collect_as_written},
};
use crate::{
    exec::{sink::Discard, source::RunOptions},
    formats::Format,
    jobs::{self, write},
    plan::{Stage, Step},
    planner::{Query, bind_aggregation_of, execute, lower},
    runtime::{context::Context, counts::Counts, receipt::Facts},
};

/// What to do with the rows of a part that match.
pub enum Job<'a> {
    /// Count them.
    Count,
    /// Compute the statistics of each selected column.
    Summarize,

    /// Compute the figures of each group.
    Aggregate(&'a Aggregation),
    /// Write them to this file.
    Write(Format, &'a Path),
    /// Send them, or what the merge needs of them if the part ends with a stage.
    Collect,
    /// Count its faults, and describe this many.
    Check(usize),
}

/// Runs a job on a part that [`split`](fn@super::split) made.
pub fn run(part: &Query, job: Job<'_>) -> Result<Outcome> {
    let Some(slice) = part.files().and_then(|files| files.slice.as_ref()) else {
        return Err(PartError::NotAPart.into());
    };
    let result = match run_job(part, job) {
        Ok(found) => Ok(found),
        Err(error) if matches!(error.kind(), ErrorKind::Data(_)) => Err(failure_of(part, error)),
        Err(error) => return Err(error),
    };
    Ok(Outcome {
        continues: slice.continues(),
        result,
    })
}

/// Together with the parts before it, a part may exceed a limit before it reaches its fault. So under
/// such a limit it is run again, to see how far it gets.
fn failure_of(part: &Query, error: Error) -> Failure {
    let limits = &part.limits;
    let has_limit = limits
        .max_rows
        .or(limits.max_scanned_rows)
        .or(limits.max_scanned_bytes)
        .is_some();
    let counts = has_limit.then(|| counts_before(part, &error)).flatten();
    let mut failure = Failure::new(error);
    failure.counts = counts.unwrap_or_default();
    failure
}

/// What a part reads and keeps before a fault, if a count meets that fault too.
fn counts_before(part: &Query, fault: &Error) -> Option<Counts> {
    let mut plan = part.clone();
    plan.steps.retain(|step| !matches!(step, Step::Stage(_)));
    let (error, receipt) = execute(&plan, RunOptions::default(), |run| {
        Ok(run.drive(|| Ok(Discard), |_| Ok(true)).err())
    })
    .ok()?;
    let error = error?;
    let is_same = error.kind() == fault.kind() && error.record() == fault.record();
    is_same.then_some(receipt.facts.counts)
}

fn run_job(part: &Query, job: Job<'_>) -> Result<(Facts, Found)> {
    match job {
        Job::Count => Ok((jobs::count(part)?.facts.clone(), Found::Count)),
        Job::Write(format, path) => Ok((
            write::to_file(part, format, path)?.facts.clone(),
            Found::Count,
        )),
        Job::Summarize => {
            let summary = jobs::summarize(part, false)?;
            let found = Found::Summary {
                schema: summary.schema.to_string(),
                columns: summary.columns,
            };
            Ok((summary.receipt.facts.clone(), found))
        }
        Job::Aggregate(aggregation) => {
            collect(&part.with(Step::Stage(Stage::Aggregate(aggregation.clone()))))
        }
        Job::Collect => collect(part),
        Job::Check(max_errors) => {
            let check = jobs::check(part, max_errors)?;
            let facts = check.receipt.facts.clone();
            Ok((facts, Found::Check(Box::new(PartCheck::new(check)))))
        }
    }
}

fn collect(part: &Query) -> Result<(Facts, Found)> {
    if let Some((_, Stage::Aggregate(aggregation))) = part.first_stage() {
        return find_groups(part, aggregation);
    }
    let context = Context::new(part)?;
    let table = collect_as_written(part, &context)?;
    let rows = PartRows::new(&table, &context)?;
    Ok((table.receipt.facts.clone(), Found::Rows(rows)))
}

/// Runs the pass before the aggregate with which a part ends, and gives the states of its groups.
fn find_groups(part: &Query, aggregation: &Aggregation) -> Result<(Facts, Found)> {
    let first = lower(&part.steps).swap_remove(0);
    let options = RunOptions {
        holds_rows: true,
        keys: first.inputs.clone(),
        ..RunOptions::default()
    };
    let mut pass = part.clone();
    pass.steps = first.steps;

    let (groups, receipt) = execute(&pass, options, |run| {
        PartGroups::scan(&bind_aggregation_of(aggregation, &first.inputs, run)?, run)
    })?;
    Ok((receipt.facts.clone(), Found::Groups(groups)))
}
