//! Checks a whole source, and goes on after a fault to count them all.
//!
//! **Every record must be read**, so the steps that change or filter rows are dropped, and
//! nothing is skipped.

use tamis_core::{
    Error, ErrorKind, Result,
    error::Fault,
    hint,
    hint::{Hint, Setting},
    types::DataType,
};

use tamis_vm::condition::{Mention, Parameter};

use super::nearly_typed::{ShapeCounter, remarks};
use crate::{
    exec::{
        columns::SourceColumns,
        rules::{
            error::check_row_count, key_pass::can_be_read_twice, ledger::Ledger, set::RuleSet,
        },
        run::Run,
        sink::Sink,
        source::RunOptions,
    },
    plan::{Plan, Step},
    planner::{Query, execute},
    runtime::receipt::{Receipt, skipped_notes},
};

/// The faults of a source.
pub struct Check {
    /// The first faults, in order, and then the one that ended the check if there is one.
    pub errors: Vec<Error>,
    /// The name of each column that has faults, and their number.
    pub columns: Vec<(String, u64)>,
    /// The number of faults of whole records, and of fields outside the schema.
    pub others: u64,
    /// The rules of the contract, if it has any.
    pub rules: Option<RuleSet>,
    /// What they found.
    pub ledger: Ledger,
    /// What the check could not see, because the types were inferred or lines were skipped.
    pub remarks: Vec<Hint>,
    /// What the run read.
    pub receipt: Receipt,
    /// Whether the source is a part of a scan, and has a quote that is out of place.
    pub has_broken_quote: bool,
}

/// The plan that sees every record of a source as it is. It keeps the joins that its rules need.
pub fn without_steps(query: &Query) -> Query {
    let joins = query.joins_of_rules().into_iter().cloned().map(Step::Join);
    let mut query = query.with_plan(query.with_steps(joins.collect()));
    query.skipping = false;
    query
}

/// Counts the faults of a source, and describes the first `max_errors` of them.
pub fn check(plan: &Query, max_errors: usize) -> Result<Check> {
    let plan = without_steps(plan);
    let attempt = |expects_no_faults| {
        let options = RunOptions {
            takes_faults: true,
            expects_no_faults,
            ..RunOptions::default()
        };
        execute(&plan, options, |run| {
            let found = find_faults(&plan, run, max_errors)?;
            match found.fatal {
                Some(error) if expects_no_faults => Err(error),
                _ => Ok(found),
            }
        })
    };
    // To go on after a fault, a run must first read all of the source to settle its types.
    let is_hopeful = has_rules_on_inferred_types(&plan);
    let (mut found, mut receipt) = match attempt(is_hopeful) {
        Err(error) if is_hopeful && is_fault(&error) => attempt(false)?,
        result => result?,
    };
    receipt.facts.complete = found.fatal.is_none();
    if let Some(fatal) = found.fatal {
        found.others += 1;
        found.errors.push(fatal);
    } else {
        let counts = &receipt.facts.counts;
        let rows = counts.scanned_rows + counts.rejected_records;
        if let Err(cause) = check_row_count(&plan.gate.bounds, rows) {
            found.others += 1;
            found.errors.push(cause.into());
        }
    }
    found.remarks.extend(skipped_notes(&receipt.facts.sources));
    found.columns.retain(|(_, count)| *count > 0);
    Ok(Check {
        errors: found.errors,
        columns: found.columns,
        others: found.others,
        rules: found.rules,
        ledger: found.ledger,
        remarks: found.remarks,
        receipt,
        has_broken_quote: found.has_broken_quote,
    })
}

/// A value that does not fit the type that a rule has asked for is blamed on the rule, but has a record.
fn is_fault(error: &Error) -> bool {
    matches!(error.kind(), ErrorKind::Data(_)) || error.record().is_some()
}

/// Whether a plan has rules, no schema, and files that can be read again.
fn has_rules_on_inferred_types(plan: &Plan) -> bool {
    let Some(files) = plan.files() else {
        return false;
    };
    !plan.gate.is_open() && files.schema.is_none() && can_be_read_twice(files)
}

/// What one pass over the source found.
#[derive(Default)]
struct FoundFaults {
    errors: Vec<Error>,
    /// The name of every column, and the number of its faults.
    columns: Vec<(String, u64)>,
    others: u64,
    rules: Option<RuleSet>,
    ledger: Ledger,
    remarks: Vec<Hint>,
    /// A fault after which nothing could be read.
    fatal: Option<Error>,
    has_broken_quote: bool,
}

/// The columns that are text because inference made them so, or `None` if the types were declared.
/// If there are rules, these are only the columns that they name.
fn inferred_text_columns(plan: &Plan, source: &SourceColumns) -> Option<Vec<usize>> {
    let files = plan.files()?;
    if files.schema.is_some() {
        return None;
    }
    let mut named = Vec::new();
    for condition in plan.gate.conditions() {
        condition.visit_names(&mut |mention| {
            if let Mention::Column(name, Parameter::Any) = mention {
                named.extend(source.schema.lookup(name));
            }
        });
    }
    let mut columns = Vec::new();
    for (column, field) in source.schema.fields().iter().enumerate() {
        let is_declared = files.types.iter().any(|own| own.name() == field.name());
        if field.data_type() == DataType::String
            && !is_declared
            && (plan.gate.is_open() || named.contains(&column))
        {
            columns.push(column);
        }
    }
    Some(columns)
}

fn find_faults(plan: &Plan, run: &mut Run<'_>, max_errors: usize) -> Result<FoundFaults> {
    let fields = run.binding.source.schema.fields().iter();
    let mut found = FoundFaults {
        columns: fields.map(|field| (field.name().into(), 0)).collect(),
        ..FoundFaults::default()
    };
    run.ledger.max_failures = max_errors;
    let is_part = plan.files().is_some_and(|files| files.slice.is_some());
    run.ledger.failed_words = is_part.then(Vec::new);
    let source = &run.binding.source;
    let text_columns = inferred_text_columns(plan, source);
    let new_counter = |_| ShapeCounter::new(text_columns.as_deref().unwrap_or_default());
    let mut counters: Vec<_> = (0..run.memory.threads).map(new_counter).collect();
    let sinks = counters
        .iter_mut()
        .map(|sink| sink as &mut dyn Sink)
        .collect();
    let result = run.drive_sinks(sinks, &mut |_| Ok(true), &mut |faults, place| {
        for (column, count) in faults.counts() {
            match column.and_then(|column| found.columns.get_mut(column)) {
                Some((_, total)) => *total += count,
                None => found.others += count,
            }
        }
        if is_part && !found.has_broken_quote {
            found.has_broken_quote = faults.errors(place).any(|error| is_broken_quote(&error));
        }
        let wanted = max_errors - found.errors.len();
        found.errors.extend(faults.errors(place).take(wanted));
        Ok(())
    });
    // A format that states its own types makes no pass over text.
    if text_columns.is_some() && run.context.work.passes() > 0 {
        if plan.gate.is_open() {
            found.remarks.push(hint![
                "the types were inferred from these same values; to hold them to the types that you ",
                "expect, use a schema, a contract or ",
                Setting::Type(None)
            ]);
        }
        found.remarks.extend(remarks(&counters, &source.schema));
    }
    found.rules.clone_from(&run.binding.rules);
    found.ledger = std::mem::take(&mut run.ledger);
    found.has_broken_quote |= is_part && result.as_ref().is_err_and(is_broken_quote);
    match result {
        Ok(()) => {}
        // The faults before a fatal one are still worth having.
        Err(error) if matches!(error.kind(), ErrorKind::Data(_)) => found.fatal = Some(error),
        Err(error) => return Err(error),
    }
    Ok(found)
}

fn is_broken_quote(error: &Error) -> bool {
    matches!(
        error.kind(),
        ErrorKind::Data(Fault::StrayQuote | Fault::TextAfterQuote | Fault::UnclosedQuote)
    )
}
