//! Combines the checks of all the parts into that of the whole source.
//!
//! As in one process, **nothing counts after a fault that ends the reading.**

use std::collections::HashMap;

use tamis_core::{ErrorKind, Result};

use super::{
    error::PartError,
    keys::row_name,
    merge::{add_facts, empty_receipt},
    outcome::{Found, Outcome},
};
use crate::{
    exec::{
        commit::check_scanned,
        position::FilePosition,
        rules::{error::check_row_count, ledger::Ledger},
        source::Reading,
    },
    jobs::{Check, without_steps},
    planner::Query,
    planner::bind,
    runtime::{context::Context, counts::Counts},
};

/// Merges the outcomes of a check on all the parts of `plan`, in order. `part` is any of those parts.
pub fn merge_checks(
    plan: &Query,
    part: &Query,
    outcomes: &[Outcome],
    max_errors: usize,
) -> Result<Check> {
    if let Some(Err(failure)) = outcomes.first().map(|outcome| &outcome.result) {
        return Err(failure.to_error(&Counts::default()));
    }
    let binding = bind(part, Reading::FirstGuess)?;
    let fields = binding.source.schema.fields().iter();
    let mut whole = Check {
        errors: Vec::new(),
        columns: fields.map(|field| (field.name().into(), 0)).collect(),
        others: 0,
        rules: binding.rules,
        ledger: Ledger::default(),
        remarks: Vec::new(),
        receipt: empty_receipt(&without_steps(plan), &*Context::new(plan)?),
        has_broken_quote: false,
    };
    whole.ledger.max_failures = max_errors;
    let mut read_in_file = Counts::default();
    let mut firsts = HashMap::new();
    let mut fatal = None;
    for (number, outcome) in outcomes.iter().enumerate() {
        if !outcome.continues {
            read_in_file = Counts::default();
        }
        let (facts, found) = match &outcome.result {
            Ok((facts, Found::Check(found))) => (facts, found),
            Ok(_) => return Err(PartError::MismatchedOutcomes.into()),
            Err(failure) => {
                fatal = Some(failure.to_error(&read_in_file));
                break;
            }
        };
        let errors = found.errors.iter().take(max_errors - whole.errors.len());
        whole
            .errors
            .extend(errors.map(|failure| failure.to_error(&read_in_file)));
        for (name, total) in &mut whole.columns {
            *total += found.columns.get(name).unwrap_or(&0);
        }
        whole.others += found.others;
        let start = FilePosition {
            path: None,
            records: read_in_file.records,
            lines: read_in_file.lines,
            sheet: None,
        };
        for (&row, (path, record)) in &found.ledger.firsts {
            firsts.insert(
                row_name(number, row),
                (path.clone(), start.records + record),
            );
        }
        whole
            .ledger
            .append(&found.ledger, &start, |name| firsts.get(&name).cloned());
        add_facts(&mut whole.receipt.facts, facts, outcome.continues);
        check_scanned(&plan.limits, &whole.receipt.facts.counts)?;
        if let Some(failure) = &found.fatal {
            fatal = Some(failure.to_error(&read_in_file));
            break;
        }
        read_in_file += facts.counts;
    }
    let facts = &mut whole.receipt.facts;
    facts.complete = fatal.is_none();
    let rows = facts.counts.scanned_rows + facts.counts.rejected_records;
    let last_error = match fatal {
        Some(error) if !matches!(error.kind(), ErrorKind::Data(_)) => return Err(error),
        Some(error) => Some(error),
        None => check_row_count(&plan.gate.bounds, rows)
            .err()
            .map(Into::into),
    };
    whole.others += u64::from(last_error.is_some());
    whole.errors.extend(last_error);
    whole.columns.retain(|(_, count)| *count > 0);
    if let Some(set) = &whole.rules {
        facts.rules = whole
            .ledger
            .counts(set)
            .into_iter()
            .map(|(_, counts)| counts)
            .collect();
    }
    Ok(whole)
}
