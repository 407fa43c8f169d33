//! Combines the outcomes of all the parts into the result of the whole scan.
//!
//! **Outcomes must be merged in the order of their parts.** The position of a fault, the origin of
//! a row and the point at which a limit is exceeded all depend on the parts before.

use std::mem;

use tamis_core::{Result, schema::Schema};
use tamis_parser::syntax::parse_schema;

use super::{
    error::PartError,
    groups::merge_groups,
    outcome::{Found, Outcome},
};
use crate::{
    exec::{
        commit::{check_kept_rows, check_scanned},
        table::Table,
    },
    ops::summary::Stats,
    plan::Plan,
    runtime::{
        context::Context,
        counts::Counts,
        receipt::{Facts, Receipt},
    },
};

/// The result of a whole scan that was run in parts.
pub struct Merged {
    /// What the parts read and kept, together.
    pub receipt: Receipt,
    /// The selected columns and their statistics, if the job was to summarize.
    pub summary: Option<(Schema, Vec<Stats>)>,
    /// The keys and their figures, if the job was to tally or to aggregate.
    pub groups: Option<Table>,
}

/// Merges the outcomes of all the parts of `plan`, in order. The first failure is the error.
pub fn merge(plan: &Plan, outcomes: &[Outcome]) -> Result<Merged> {
    let context = Context::new(plan)?;
    let mut receipt = Receipt::new(plan, &context).closed(&context);
    receipt.facts.complete = true;
    receipt.facts.seconds = 0.0;
    let mut read_in_file = Counts::default();
    let mut first_job = None;
    let mut summary = None;
    let mut groups = Vec::new();
    for outcome in outcomes {
        if !outcome.continues {
            read_in_file = Counts::default();
        }
        let (facts, found) = match &outcome.result {
            Ok(success) => success,
            Err(failure) => return Err(failure.to_error(&read_in_file)),
        };
        let job = mem::discriminant(found);
        if *first_job.get_or_insert(job) != job {
            return Err(PartError::MismatchedOutcomes.into());
        }
        match found {
            Found::Count => {}
            Found::Summary { schema, columns } => {
                let empty = (parse_schema(schema)?, vec![Stats::default(); columns.len()]);
                let (_, totals) = summary.get_or_insert(empty);
                for (total, stats) in totals.iter_mut().zip(columns) {
                    total.merge(stats.clone());
                }
            }
            Found::Groups(found) => groups.push((receipt.facts.counts.scanned_rows, found)),
        }
        read_in_file += facts.counts;
        add_facts(&mut receipt.facts, facts, outcome.continues);
        check_kept_rows(&plan.limits, &receipt.facts.counts)?;
        check_scanned(&plan.limits, &receipt.facts.counts)?;
    }
    let groups = merge_groups(&groups, &receipt, &context)?;
    Ok(Merged {
        receipt,
        summary,
        groups,
    })
}

/// Adds the facts of one part to those of the whole. A file is listed only by its first part.
fn add_facts(whole: &mut Facts, part: &Facts, continues_file: bool) {
    whole.counts += part.counts;
    if !continues_file {
        whole.sources.extend_from_slice(&part.sources);
    }
    whole.peak_bytes = whole.peak_bytes.max(part.peak_bytes);
    whole.threads = whole.threads.max(part.threads);
    whole.spilled_bytes += part.spilled_bytes;
    whole.seconds += part.seconds;
    whole.simd.clone_from(&part.simd);
}
