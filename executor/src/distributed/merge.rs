//! Combines the outcomes of all the parts into the result of the whole scan.
//!
//! **Outcomes must be merged in the order of their parts.** The position of a fault, the origin of
//! a row and the point at which a limit is exceeded all depend on the parts before.

use std::{mem, sync::Arc};

use tamis_core::{Result, schema::Schema};
use tamis_parser::syntax::parse_schema;

use super::{
    error::PartError,
    groups::{PartGroups, merge_groups},
    outcome::{Found, Outcome},
    rows::{PartRows, collect_as_written, merge_rows},
    stage::SharedSteps,
};
use crate::{
    exec::{
        commit::{check_kept_rows, check_scanned},
        rules::error::check_row_count,
        table::Table,
    },
    ops::summary::Stats,
    plan::Plan,
    planner::Query,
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
    /// The keys and their figures if the job was to tally or to aggregate, and the rows of the scan
    /// if it was to collect.
    pub table: Option<Table>,
}

/// What some outcomes have found together. The rows of a part come after the number of rows that the
/// parts before it have scanned.
struct Totals<'a> {
    receipt: Receipt,
    summary: Option<(Schema, Vec<Stats>)>,
    groups: Vec<(u64, &'a PartGroups)>,
    rows: Vec<(u64, &'a PartRows)>,
}

/// Merges the outcomes of all the parts of `plan`, in order. The first failure is the error.
pub fn merge(plan: &Query, outcomes: &[Outcome]) -> Result<Merged> {
    let context = Context::new(plan)?;
    let Totals {
        mut receipt,
        summary,
        groups,
        rows,
    } = add_up(plan, outcomes, &context)?;
    check_row_count(&plan.gate.bounds, receipt.facts.counts.scanned_rows)?;
    let mut table = match merge_groups(&groups, &receipt, &context)? {
        Some(groups) => Some(groups),
        None => merge_rows(&rows, &receipt, &context)?,
    };
    if let Some(steps) = SharedSteps::of(plan)? {
        let rows = table.ok_or(PartError::MismatchedOutcomes)?;
        let mut result = collect_as_written(&steps.rest(plan, &rows), &context)?;
        receipt.facts.counts.rows = result.row_count();
        result.receipt = Arc::new(receipt.clone());
        table = Some(result);
    }
    Ok(Merged {
        receipt,
        summary,
        table,
    })
}

/// Fails if the outcomes of the first parts of `plan` already decide that the whole fails.
pub fn check_so_far(plan: &Plan, outcomes: &[Outcome]) -> Result<()> {
    add_up(plan, outcomes, &*Context::new(plan)?).map(drop)
}

/// The receipt of no parts.
pub(super) fn empty_receipt(plan: &Plan, context: &Context) -> Receipt {
    let mut receipt = Receipt::new(plan, context).closed(context);
    receipt.facts.complete = true;
    receipt.facts.seconds = 0.0;
    receipt
}

fn add_up<'a>(plan: &Plan, outcomes: &'a [Outcome], context: &Context) -> Result<Totals<'a>> {
    let mut limits = plan.limits.clone();
    // This limit is on the rows of the result.
    limits.max_rows = limits.max_rows.filter(|_| plan.first_stage().is_none());
    let check_limits = |counts: &Counts| {
        check_kept_rows(&limits, counts)?;
        check_scanned(&limits, counts)
    };
    let mut receipt = empty_receipt(plan, context);
    let mut rows = Vec::new();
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
            Err(failure) => {
                receipt.facts.counts += failure.counts;
                check_limits(&receipt.facts.counts)?;
                return Err(failure.to_error(&read_in_file));
            }
        };
        let job = mem::discriminant(found);
        if *first_job.get_or_insert(job) != job {
            return Err(PartError::MismatchedOutcomes.into());
        }
        match found {
            Found::Count | Found::Check(_) => {}
            Found::Rows(found) => rows.push((receipt.facts.counts.scanned_rows, found)),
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
        check_limits(&receipt.facts.counts)?;
    }
    Ok(Totals {
        receipt,
        summary,
        groups,
        rows,
    })
}

/// Adds the facts of one part to those of the whole. A file is listed only by its first part.
pub(super) fn add_facts(whole: &mut Facts, part: &Facts, continues_file: bool) {
    whole.counts += part.counts;
    if !continues_file {
        whole.sources.extend_from_slice(&part.sources);
    }
    for rule in &part.rules {
        match whole.rules.iter_mut().find(|own| own.name == rule.name) {
            Some(total) => {
                total.passed += rule.passed;
                total.failed += rule.failed;
                total.unknown += rule.unknown;
            }
            None => whole.rules.push(rule.clone()),
        }
    }
    whole.peak_bytes = whole.peak_bytes.max(part.peak_bytes);
    whole.threads = whole.threads.max(part.threads);
    whole.spilled_bytes += part.spilled_bytes;
    whole.seconds += part.seconds;
    whole.simd.clone_from(&part.simd);
}
