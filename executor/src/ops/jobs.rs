//! The runs whose result is not a file.

use super::summary::Summarize;
use crate::{
    exec::source::Proposal,
    formats::{bind, input_format, open},
    runtime::memory::Share,
};
use std::sync::Arc;

use tamis_core::{Error, Result, error::excerpt, schema::Schema};

use crate::{exec::binding::Binding, runtime::context::Context};

use crate::{
    plan::{Input, Origin, Plan},
    runtime::receipt::Receipt,
};

use super::analyze::Analysis;
use crate::{
    exec::{run::Run, sink::Discard, source::RunOptions},
    formats::{execute, execute_in},
};

use super::summary::Stats;
use crate::exec::{gather::Gathering, sink::Sink};

use super::analyze::{TermCounts, TestCounts};
use crate::{
    exec::table::Table,
    storage::{Block, StoreWriter},
};

pub fn count(plan: &Plan) -> Result<Receipt> {
    Ok(execute(plan, RunOptions::default(), |run| {
        run.drive(|| Ok(Discard), |_| Ok(true))
    })?
    .1)
}

pub struct Summary {
    pub schema: Schema,
    pub columns: Vec<Stats>,
    pub receipt: Receipt,
}

pub fn summarize(plan: &Plan, with_histograms: bool) -> Result<Summary> {
    let ((schema, columns), receipt) = execute(
        plan,
        RunOptions {
            needs_values: true,
            ..RunOptions::default()
        },
        |run| {
            let binding = run.binding;
            Ok((
                binding.output.clone(),
                run.reduce(&Summarize {
                    binding,
                    with_histograms,
                })?,
            ))
        },
    )?;
    Ok(Summary {
        schema,
        columns,
        receipt,
    })
}

/// The rows as a table that may hold a share of the budget. `gathering` also gives the table's
/// schema.
pub fn collect_in(
    context: &Arc<Context>,
    plan: &Plan,
    mode: RunOptions,
    share: Share,
    gathering: impl Fn(&Binding) -> Result<(Gathering, Schema)>,
) -> Result<(Table, Gathering)> {
    let ((store, gathering, schema, missing), receipt) = execute_in(
        context,
        plan,
        RunOptions {
            holds_rows: true,
            ..mode
        },
        |run| {
            let (gathering, schema) = gathering(run.binding)?;
            let mut writer = StoreWriter::new(&gathering.layout, share, context);
            run.gather(&gathering, |block| writer.push(block).map(|()| true))?;
            Ok((
                writer.finish()?,
                gathering,
                schema,
                run.binding.source.missing.clone(),
            ))
        },
    )?;
    Ok((
        Table::new(store, schema, missing, Arc::new(receipt)),
        gathering,
    ))
}

pub fn collect(plan: &Plan) -> Result<Table> {
    let gathering = |binding: &Binding| Ok((Gathering::values(binding), binding.output.clone()));
    Ok(collect_in(
        &Context::new(plan)?,
        plan,
        RunOptions {
            needs_values: true,
            ..RunOptions::default()
        },
        Share::TABLE,
        gathering,
    )?
    .0)
}

/// A preview is for looking at, so its values keep their spelling.
pub fn preview(plan: &Plan, rows: u64) -> Result<Table> {
    let gathering = |binding: &Binding| {
        Ok((
            Gathering::spelled(
                binding,
                &binding.select,
                &[],
                crate::exec::gather::KeyRule::Any,
            ),
            binding.output.clone(),
        ))
    };
    Ok(collect_in(
        &Context::new(plan)?,
        plan,
        RunOptions {
            preview: Some(rows),
            ..RunOptions::default()
        },
        Share::TABLE,
        gathering,
    )?
    .0)
}

pub fn for_each_block(
    plan: &Plan,
    consume: &mut dyn FnMut(&Schema, Block) -> Result<bool>,
) -> Result<Receipt> {
    let mode = RunOptions {
        irrevocable: true,
        needs_values: true,
        ..RunOptions::default()
    };
    let job = |run: &mut Run<'_>| {
        let binding = run.binding;
        run.gather(&Gathering::values(binding), |block| {
            consume(&binding.output, block)
        })
    };
    Ok(execute(plan, mode, job)?.1)
}

pub struct Check {
    pub errors: Vec<Error>,
    /// For each column that has any, its name and its faults.
    pub columns: Vec<(String, u64)>,
    /// Faults of whole records, and of fields outside the schema.
    pub others: u64,
    pub receipt: Receipt,
}

pub fn check(plan: &Plan, most_errors: usize) -> Result<Check> {
    let plan = Plan {
        steps: Vec::new(),
        skipping: false,
        ..plan.clone()
    };
    let (mut errors, mut counts, mut names) = (Vec::new(), Vec::new(), Vec::new());
    let (fatal, mut receipt) = execute(
        &plan,
        RunOptions {
            takes_faults: true,
            ..RunOptions::default()
        },
        |run| {
            names = run
                .binding
                .schema
                .fields()
                .iter()
                .map(|field| field.name().to_string())
                .collect();
            (errors, counts) = (Vec::new(), vec![0; names.len() + 1]);
            let mut sinks: Vec<Discard> = (0..run.memory.threads).map(|_| Discard).collect();
            let result = run.drive_sinks(
                sinks.iter_mut().map(|sink| sink as &mut dyn Sink).collect(),
                &mut |_| Ok(true),
                &mut |faults, place| {
                    faults
                        .counts()
                        .for_each(|(column, count)| counts[column.unwrap_or(names.len())] += count);
                    errors.extend(faults.errors(place).take(most_errors - errors.len()));
                    Ok(())
                },
            );
            // After a fault that nothing can be read past, the faults before it are still worth
            // having.
            match result {
                Err(error) if matches!(error.kind(), tamis_core::ErrorKind::Data(_)) => {
                    Ok(Some(error))
                }
                result => result.map(|()| None),
            }
        },
    )?;
    receipt.facts.complete = fatal.is_none();
    let others = counts.pop().unwrap_or(0) + u64::from(fatal.is_some());
    errors.extend(fatal);
    Ok(Check {
        errors,
        columns: names
            .into_iter()
            .zip(counts)
            .filter(|(_, count)| *count > 0)
            .collect(),
        others,
        receipt,
    })
}

/// The dialect and the schema that the whole source calls for, and what is left open.
pub fn sniff(plan: &Plan) -> Result<Proposal> {
    open(plan, &Context::new(plan)?, &RunOptions::default())?.propose()
}

pub fn explain(plan: &Plan) -> Result<String> {
    let (binding, source) = bind(plan, false)?;
    Ok(describe(plan, &binding, &source.dialect().flags()))
}

fn describe(plan: &Plan, binding: &Binding, flags: &str) -> String {
    let source = match &plan.origin {
        Origin::Rows(rows) => rows.description.clone(),
        Origin::Files(files) => {
            let name = |input: &Input| {
                if let Input::Path(path) = input {
                    path.display().to_string()
                } else {
                    "a stream".into()
                }
            };
            let format = files
                .format
                .and_then(|name| input_format(name).ok())
                .map_or(String::new(), |format| format!(" ({})", format.title()));
            format!(
                "{}{format} {flags}",
                files.inputs.iter().map(name).collect::<Vec<_>>().join(", ")
            )
        }
    };
    format!(
        "source   {}\n{binding}",
        excerpt(source.trim_end().as_bytes(), 2000)
    )
}

pub struct Analyzed {
    pub plan: String,
    pub tests: Vec<TestCounts>,
    pub terms: Vec<TermCounts>,
    pub passes: u64,
    pub fields: u64,
    pub scalar_fields: u64,
    pub receipt: Receipt,
}

pub fn analyze(plan: &Plan) -> Result<Analyzed> {
    let context = Context::new(plan)?;
    let ((binding, (tests, terms)), receipt) =
        execute_in(&context, plan, RunOptions::default(), |run| {
            let analysis = Analysis::new(run.binding, plan.float_order)?;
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
