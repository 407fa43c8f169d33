//! Describes a plan: as it would run, or with the counts of a real run.
//!
//! The description goes to a terminal, so **the names of files must have their control characters
//! escaped**.

use std::sync::Arc;

use tamis_core::{Result, error::excerpt};

use crate::{
    exec::{
        run::Run,
        source::{Reading, RunOptions},
    },
    formats::input_format,
    io::url::public,
    ops::analyze::{Analysis, TermCounts, TestCounts},
    plan::{Files, Input, Origin, Plan},
    planner::{Phase, Query, execute_in, execute_observed},
    runtime::{context::Context, receipt::Receipt},
};

/// The characters shown of a source, which may be a list of thousands of files.
const MAX_SOURCE_CHARS: usize = 2000;

/// Describes the source of a query, and each of its passes and stages, without running it.
pub fn explain(query: &Query) -> Result<String> {
    let (dialect, passes) = describe_phases(query, &Context::new(query)?)?;
    Ok(describe_source(query, &dialect) + &passes.concat())
}

/// The dialect of the source, and the text of each pass and of what takes its rows, in turn.
fn describe_phases(query: &Query, context: &Arc<Context>) -> Result<(String, Vec<String>)> {
    let mut dialect = None;
    let mut parts = Vec::new();
    let mut observe = |phase: &Phase, run: &Run<'_>| {
        dialect.get_or_insert_with(|| run.source.dialect().flags());
        if parts.is_empty() || !phase.steps.is_empty() {
            parts.push(run.binding.to_string());
        }
        if !phase.stages.is_empty() {
            let stages: Vec<String> = phase.stages.iter().map(ToString::to_string).collect();
            let stages = excerpt(stages.join("; ").as_bytes(), MAX_SOURCE_CHARS);
            parts.push(format!("then     {stages}\n"));
        }
    };
    let options = RunOptions {
        reading: Reading::FirstGuess,
        ..RunOptions::default()
    };
    execute_observed(context, query, options, &mut observe, &mut |_| Ok(()))?;
    Ok((dialect.unwrap_or_default(), parts))
}

/// The description of a plan, and what happened when it ran.
pub struct Analyzed {
    /// The description, in the form that [`explain`] gives.
    pub plan: String,
    /// How each test came out.
    pub tests: Vec<TestCounts>,
    /// What each term of the outermost `and` removed.
    pub terms: Vec<TermCounts>,
    /// The number of passes over the source.
    pub passes: u64,
    /// The number of fields that were read.
    pub fields: u64,
    /// The number of those that needed the scalar reader.
    pub scalar_fields: u64,
    /// What the run read and kept.
    pub receipt: Receipt,
}

/// Runs a plan, and counts the rows that each part of its condition keeps. If the plan has a
/// stage, only the steps before it are run.
pub fn analyze(query: &Query) -> Result<Analyzed> {
    let context = Context::new(query)?;
    let mut first = query.clone();
    if let Some((position, _)) = query.first_stage() {
        first.steps.truncate(position);
        first.limits.max_rows = None;
    }
    let ((binding, (tests, terms)), receipt) =
        execute_in(&context, &first, RunOptions::default(), |run| {
            Ok((run.binding.clone(), Analysis::new(run.binding)?.run(run)?))
        })?;
    let mut plan = format!(
        "{}{binding}",
        describe_source(query, &receipt.facts.assumed)
    );
    if query.first_stage().is_some() {
        plan += &describe_phases(query, &Context::new(query)?)?.1[1..].concat();
    }
    Ok(Analyzed {
        plan,
        tests,
        terms,
        passes: context.work.passes(),
        fields: context.work.fields(),
        scalar_fields: context.work.scalar_fields(),
        receipt,
    })
}

fn describe_source(plan: &Plan, dialect: &str) -> String {
    let source = match &plan.origin {
        Origin::Rows(rows) => rows.description.clone(),
        Origin::Files(files) => format!("{} {dialect}", describe_files(files)),
    };
    let source = excerpt(source.trim_end().as_bytes(), MAX_SOURCE_CHARS);
    format!("source   {source}\n")
}

/// The names of the inputs, and their format if the plan gives one.
fn describe_files(files: &Files) -> String {
    let names: Vec<String> = files.inputs.iter().map(input_name).collect();
    let names = names.join(", ");
    match files.format.map(input_format) {
        Some(Ok(format)) => format!("{names} ({})", format.title()),
        _ => names,
    }
}

fn input_name(input: &Input) -> String {
    match input {
        Input::Path(path) => public(path).display().to_string(),
        _ => "a stream".into(),
    }
}
