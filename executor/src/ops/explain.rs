//! Describes a plan: as it would run, or with the counts of a real run.
//!
//! The description goes to a terminal, so **the names of files must have their control characters
//! escaped**.

use tamis_core::{Result, error::excerpt};

use super::analyze::{Analysis, TermCounts, TestCounts};
use crate::{
    exec::{binding::Binding, source::RunOptions},
    formats::{bind, execute_in, input_format},
    io::url::public,
    plan::{Files, Input, Origin, Plan, Staged},
    runtime::{context::Context, receipt::Receipt},
};

/// The characters shown of a source, which may be a list of thousands of files.
const MAX_SOURCE_CHARS: usize = 2000;

/// Describes the source and the compiled condition of a plan, without running it.
pub fn explain(plan: &Plan) -> Result<String> {
    let (binding, source) = bind(plan, false)?;
    match plan.staged() {
        Some(staged) => Ok(explain(&staged.input)? + &describe_stage(&staged, &binding)),
        None => Ok(describe(plan, &binding, &source.dialect().flags())),
    }
}

/// Describes a stage, and the steps after it if there are any.
fn describe_stage(staged: &Staged<'_>, rest: &Binding) -> String {
    let stage = excerpt(staged.step.stage.to_string().as_bytes(), MAX_SOURCE_CHARS);
    if staged.later_steps.is_empty() {
        format!("then     {stage}\n")
    } else {
        format!("then     {stage}\n{rest}")
    }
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
pub fn analyze(plan: &Plan) -> Result<Analyzed> {
    if let Some(staged) = plan.staged() {
        let mut analyzed = analyze(&staged.input)?;
        analyzed.plan += &describe_stage(&staged, &bind(plan, false)?.0);
        return Ok(analyzed);
    }
    let context = Context::new(plan)?;
    let ((binding, (tests, terms)), receipt) =
        execute_in(&context, plan, RunOptions::default(), |run| {
            let analysis = Analysis::new(run.binding)?;
            let counts = run.reduce(&&analysis)?;
            Ok((run.binding.clone(), analysis.results(&counts)))
        })?;
    Ok(Analyzed {
        plan: describe(plan, &binding, &receipt.facts.assumed),
        tests,
        terms,
        passes: context.work.passes(),
        fields: context.work.fields(),
        scalar_fields: context.work.scalar_fields(),
        receipt,
    })
}

fn describe(plan: &Plan, binding: &Binding, dialect: &str) -> String {
    let source = match &plan.origin {
        Origin::Rows(rows) => rows.description.clone(),
        Origin::Files(files) => format!("{} {dialect}", describe_files(files)),
    };
    let source = excerpt(source.trim_end().as_bytes(), MAX_SOURCE_CHARS);
    format!("source   {source}\n{binding}")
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
