//! Runs the phases of a query in turn. The result of each operator is the source of the next pass.
//!
//! All share one context, and give one receipt. Its rows and its digest are those of the result,
//! and all that it says of the source comes from the first pass.

use std::{rc::Rc, sync::Arc};

use tamis_core::Result;

use super::{
    dropped::DroppedRows,
    lower::{Phase, lower},
    operator::Operator,
    other_tables::{Job, OtherTables},
    query::Query,
};
use crate::{
    exec::{
        binding::Binding,
        pass::Pass,
        rules::key_pass::refuse_streams,
        run::{Request, Run, Sides},
        source::{Reading, RunOptions, Source},
    },
    formats::{self, Rejects, ResultDigest, format::OpenRequest},
    plan::{Gate, Origin, Plan},
    runtime::{context::Context, receipt::Receipt},
};

/// Runs a job on the result of a query, and gives what it returns with the receipt. The job is
/// called again if an inferred type turns out wrong, unless its options say that it is irrevocable.
pub fn execute<T>(
    query: &Query,
    options: RunOptions,
    job: impl FnMut(&mut Run<'_>) -> Result<T>,
) -> Result<(T, Receipt)> {
    execute_in(&Context::new(query)?, query, options, job)
}

/// Runs a job within the budget and the time of a longer operation.
pub fn execute_in<T>(
    context: &Arc<Context>,
    query: &Query,
    options: RunOptions,
    mut job: impl FnMut(&mut Run<'_>) -> Result<T>,
) -> Result<(T, Receipt)> {
    let mut result = None;
    let receipt = execute_observed(context, query, options, &mut |_, _| {}, &mut |run| {
        result = Some(job(run)?);
        Ok(())
    })?;
    Ok((result.expect("a job that succeeded has a result"), receipt))
}

/// The binding of the last pass of a query, for which no row goes through any step.
pub fn bind(query: &Query, reading: Reading) -> Result<Binding> {
    let options = RunOptions {
        reading,
        ..RunOptions::default()
    };
    Ok(execute(query, options, |run| Ok(run.binding.clone()))?.0)
}

/// Runs a job, and shows `observe` each phase whose pass has succeeded.
pub fn execute_observed(
    context: &Arc<Context>,
    query: &Query,
    options: RunOptions,
    observe: &mut dyn FnMut(&Phase, &Run<'_>),
    job: Job<'_>,
) -> Result<Receipt> {
    let reads_rows = options.reading == Reading::Rows;
    if reads_rows {
        refuse_streams(query)?;
    }
    let phases = lower(&query.steps);
    let mut options = options_of(&phases, options, query.digests);
    let mut dropped = DroppedRows::plan(query, &phases, &mut options, context)?;
    let mut result: Option<Box<dyn Source>> = None;
    let mut receipt = Receipt::new(query, context);
    for (number, (phase, options)) in phases.iter().zip(&options).enumerate() {
        context.check()?;
        let pass = &pass_of(query, &phases, number, options, context)?;
        let request = Request {
            context,
            pass,
            options,
        };
        let mut source = match result.take() {
            Some(rows) => rows,
            None => open(query, request).map_err(|error| request.blame_data(error))?,
        };
        let mut digest = None;
        let mut sides = |binding: &Binding| {
            let mut sides = Sides::default();
            if let Some(path) = &pass.rejects
                && reads_rows
                && !options.takes_faults
            {
                sides.rejects = Some(Box::new(Rejects::create(path, pass, context)?));
            }
            if let Some(dropped) = &mut dropped {
                sides.outputs.extend(dropped.side_output(number, binding)?);
            }
            if query.digests && phase.operator.is_none() {
                sides
                    .outputs
                    .push(digest.insert(Rc::new(ResultDigest::new(binding))).clone());
            }
            Ok(sides)
        };
        let done = request.execute(&mut *source, &mut sides, &mut |run| {
            // An attempt that failed must not hold its rows while the next one runs.
            result = None;
            match &phase.operator {
                Some(operator) => result = Some(operator.run(&phase.inputs, options, run)?),
                None => job(run)?,
            }
            observe(phase, run);
            Ok(())
        })?;
        if number == 0 {
            receipt.parent = done.parent.clone();
            receipt.facts = done.facts.clone();
        }
        receipt
            .facts
            .references
            .extend_from_slice(&pass.other_inputs);
        receipt.facts.counts.rows = done.facts.counts.rows;
        receipt.facts.stop = done.facts.stop;
        receipt.facts.complete = done.facts.complete;
        receipt.facts.result_blake3 = digest.map(|digest| digest.to_hex());
    }
    if let Some(dropped) = dropped {
        dropped.finish()?;
    }
    Ok(receipt.closed(context))
}

/// Opens the source of a query.
pub fn open(query: &Query, request: Request<'_>) -> Result<Box<dyn Source>> {
    match &query.origin {
        Origin::Rows(rows) => query.open_rows(rows),
        Origin::Files(files) => formats::open(OpenRequest {
            plan: request.pass,
            files,
            listed: None,
            cache: &query.cache,
            context: request.context,
            options: request.options,
        }),
    }
}

/// The pass that reads the source of a query, and its options under those of the job.
pub fn first_pass(
    query: &Query,
    options: RunOptions,
    context: &Arc<Context>,
) -> Result<(Pass, RunOptions)> {
    let phases = lower(&query.steps);
    let options = options_of(&phases, options, query.digests).swap_remove(0);
    Ok((pass_of(query, &phases, 0, &options, context)?, options))
}

/// How each phase reads its source, given how the job reads the result.
fn options_of(phases: &[Phase], job: RunOptions, has_digests: bool) -> Vec<RunOptions> {
    let mut all = vec![job];
    for pair in phases.windows(2).rev() {
        let (phase, next) = (&pair[0], &pair[1]);
        let later = &all[all.len() - 1];
        let mut options = RunOptions {
            reading: later.reading,
            holds_rows: true,
            is_written: later.is_written && next.steps.is_empty() && next.operator.is_none(),
            keys: phase.inputs.clone(),
            ignores_row_numbers: !later.needs_row_numbers(),
            ..RunOptions::default()
        };
        if let Some(operator) = phase.operator.as_ref().filter(|own| own.passes_rows()) {
            // A later key is a column of this pass's source, unless a step has made it.
            let is_made = |key: &String| phase.steps.iter().any(|step| step.creates(key));
            options.needs_values = later.needs_values
                || operator.compares_whole_rows()
                || !next.steps.is_empty()
                || later.keys.iter().any(is_made);
            options.keys.extend_from_slice(&later.keys);
            options.ignores_spelling =
                later.ignores_spelling && !has_digests && matches!(operator, Operator::Sort(_));
            let may_hold_lines = later.keys.is_empty()
                && !options.needs_values
                && !has_digests
                && matches!(operator, Operator::Sort(_));
            options.line_format = later.line_format.clone().filter(|_| may_hold_lines);
        }
        all.push(options);
    }
    all.reverse();
    all
}

/// The pass of one phase. It reads the other tables that its steps name.
fn pass_of(
    query: &Query,
    phases: &[Phase],
    number: usize,
    options: &RunOptions,
    context: &Arc<Context>,
) -> Result<Pass> {
    let mut plan = query.with_steps(phases[number].steps.clone());
    if number > 0 {
        plan = Plan {
            gate: Gate::default(),
            rejects: None,
            limits: plan.limits.resources(),
            ..plan
        };
    }
    // This limit is on the rows of the result.
    plan.limits.max_rows = query.limits.max_rows.filter(|_| number + 1 == phases.len());
    plan.skipping &= query.hooks.dropped.is_none();
    let mut tables = OtherTables::new(query, &plan, context, |context, table, options, job| {
        execute_observed(context, table, options, &mut |_, _| {}, job)
    });
    Ok(Pass {
        table_keys: tables.read_keys()?,
        joined: tables.read_joined(&options.keys)?,
        other_inputs: tables.inputs,
        path_fields: Vec::new(),
        demands: query.demands(),
        exchanged_keys: query.exchanged_keys.clone(),
        plan,
    })
}
