//! Runs a job on one part of a scan.
//!
//! **A fault in the data is an outcome, not an error.** Only the merge knows which fault comes
//! first, and at which record of the file it lies.

use std::path::Path;

use tamis_core::{ErrorKind, Result};
use tamis_vm::condition::Aggregation;

use super::{
    error::PartError,
    groups::PartGroups,
    outcome::{Failure, Found, Outcome},
};
use crate::{
    exec::{aggregate::AggregateSpec, binding::Binding, source::RunOptions},
    formats::{Format, execute, write},
    ops::{aggregate::Prepared, group, jobs},
    plan::Plan,
    runtime::receipt::Facts,
};

/// What to do with the rows of a part that match.
pub enum Job<'a> {
    /// Count them.
    Count,
    /// Compute the statistics of each selected column.
    Summarize,
    /// Count them by the values of these columns.
    Tally(&'a [String]),
    /// Compute the figures of each group.
    Aggregate(&'a Aggregation),
    /// Write them to this file.
    Write(Format, &'a Path),
}

/// Runs a job on a part that [`split`](fn@super::split) made.
pub fn run(part: &Plan, job: Job<'_>) -> Result<Outcome> {
    let Some(slice) = part.files().and_then(|files| files.slice.as_ref()) else {
        return Err(PartError::NotAPart.into());
    };
    let result = match run_job(part, job) {
        Ok(found) => Ok(found),
        Err(error) if matches!(error.kind(), ErrorKind::Data(_)) => Err(Failure::new(error)),
        Err(error) => return Err(error),
    };
    Ok(Outcome {
        continues: slice.continues(),
        result,
    })
}

fn run_job(part: &Plan, job: Job<'_>) -> Result<(Facts, Found)> {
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
            let prepared = Prepared::new(aggregation, part);
            find_groups(&prepared.plan, prepared.options.clone(), |binding| {
                prepared.spec(binding)
            })
        }
        Job::Tally(key) => find_groups(part, group::keyed_options(key), |binding| {
            group::tally_spec(binding, key, part.float_order)
        }),
    }
}

fn find_groups(
    part: &Plan,
    options: RunOptions,
    spec_of: impl Fn(&Binding) -> Result<AggregateSpec>,
) -> Result<(Facts, Found)> {
    let (groups, receipt) = execute(part, options, |run| {
        PartGroups::scan(&spec_of(run.binding)?, run)
    })?;
    Ok((receipt.facts.clone(), Found::Groups(groups)))
}
