//! The runs whose result is not a file.

use std::sync::Arc;

use tamis_parser::dialect::Dialect;
use tamis_vm::{Error, Result, error::excerpt, schema::Schema};

use crate::{
    binding::Binding,
    context::Context,
    ledger::Delivery,
    plan::{FileFormat, Input, Origin, Plan},
    receipt::Receipt,
    run::{self, Mode, Run, execute, execute_in},
    sink::{Analysis, Discard, Gather, Gathering, Sink, Stats, Summarizer, TermCounts, TestCounts},
    table::{Block, StoreWriter, Table},
};

pub fn count(plan: &Plan) -> Result<Receipt> {
    Ok(execute(plan, Mode::default(), |run| run.drive(|| Ok(Discard), |_| Ok(true)))?.1)
}

pub struct Summary {
    pub schema: Schema,
    pub columns: Vec<Stats>,
    pub receipt: Receipt,
}

pub fn summarize(plan: &Plan, with_histograms: bool) -> Result<Summary> {
    let ((schema, columns), receipt) = execute(plan, Mode { needs_values: true, ..Mode::default() }, |run| {
        let (binding, budget) = (run.binding, &run.context.budget);
        let summarizers = run.drive(|| Summarizer::new(binding, with_histograms, budget), |_| Ok(true))?;
        Ok((binding.output.clone(), Summarizer::merged(summarizers)?))
    })?;
    Ok(Summary { schema, columns, receipt })
}

impl Run<'_> {
    /// Hands the kept rows to `consume` as blocks.
    pub fn gather(&mut self, gathering: &Gathering, mut consume: impl FnMut(Block) -> Result<bool>) -> Result<()> {
        let (context, pace) = (self.context, self.pace);
        let deliver =
            |delivery: Delivery<'_>| if let Delivery::Block(block) = delivery { consume(block) } else { Ok(true) };
        self.drive(|| Gather::new(gathering, context, pace), deliver).map(drop)
    }
}

/// The rows as a table that may hold one part in `parts` of the budget. `gathering` also gives the table's schema.
pub fn collect_in(
    context: &Arc<Context>,
    plan: &Plan,
    mode: Mode<'_>,
    parts: usize,
    gathering: impl Fn(&Binding) -> Result<(Gathering, Schema)>,
) -> Result<(Table, Gathering)> {
    let ((store, gathering, schema, missing), receipt) =
        execute_in(context, plan, Mode { holds: true, ..mode }, |run| {
            let (gathering, schema) = gathering(run.binding)?;
            let mut writer = StoreWriter::new(&gathering.layout, parts, context);
            run.gather(&gathering, |block| writer.push(block).map(|()| true))?;
            Ok((writer.finish()?, gathering, schema, run.binding.source.missing.clone()))
        })?;
    Ok((Table::new(store, schema, missing, Arc::new(receipt)), gathering))
}

pub fn collect(plan: &Plan) -> Result<Table> {
    let gathering = |binding: &Binding| Ok((Gathering::values(binding), binding.output.clone()));
    Ok(collect_in(&Context::new(plan)?, plan, Mode { needs_values: true, ..Mode::default() }, 2, gathering)?.0)
}

/// A preview is for looking at, so its values keep their spelling.
pub fn preview(plan: &Plan, rows: u64) -> Result<Table> {
    let gathering = |binding: &Binding| {
        Ok((Gathering::spelled(binding, &binding.select, &[], crate::sink::KeyRule::Any), binding.output.clone()))
    };
    Ok(collect_in(&Context::new(plan)?, plan, Mode { preview: Some(rows), ..Mode::default() }, 2, gathering)?.0)
}

pub fn for_each_block(plan: &Plan, consume: &mut dyn FnMut(&Schema, Block) -> Result<bool>) -> Result<Receipt> {
    let mode = Mode { irrevocable: true, needs_values: true, ..Mode::default() };
    let job = |run: &mut Run<'_>| {
        let binding = run.binding;
        run.gather(&Gathering::values(binding), |block| consume(&binding.output, block))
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
    let plan = Plan { steps: Vec::new(), skipping: false, ..plan.clone() };
    let (mut errors, mut counts, mut names) = (Vec::new(), Vec::new(), Vec::new());
    let (fatal, mut receipt) = execute(&plan, Mode { checks: true, ..Mode::default() }, |run| {
        names = run.binding.schema.fields().iter().map(|field| field.name().to_string()).collect();
        (errors, counts) = (Vec::new(), vec![0; names.len() + 1]);
        let mut sinks: Vec<Discard> = (0..run.pace.threads).map(|_| Discard).collect();
        let result = run.drive_sinks(
            sinks.iter_mut().map(|sink| sink as &mut dyn Sink).collect(),
            &mut |_| Ok(true),
            &mut |faults, place| {
                faults.counts().for_each(|(column, count)| counts[column.unwrap_or(names.len())] += count);
                errors.extend(faults.errors(place).take(most_errors - errors.len()));
                Ok(())
            },
        );
        // After a fault that nothing can be read past, the faults before it are still worth having.
        match result {
            Err(error) if matches!(error.kind(), tamis_vm::ErrorKind::Data(_)) => Ok(Some(error)),
            result => result.map(|()| None),
        }
    })?;
    receipt.facts.complete = fatal.is_none();
    let others = counts.pop().unwrap_or(0) + u64::from(fatal.is_some());
    errors.extend(fatal);
    Ok(Check {
        errors,
        columns: names.into_iter().zip(counts).filter(|(_, count)| *count > 0).collect(),
        others,
        receipt,
    })
}

/// The dialect and the schema that the whole source calls for, and what is left open.
pub fn sniff(plan: &Plan) -> Result<(Dialect, Schema, Vec<String>)> {
    crate::source::open(plan, &Context::new(plan)?, Default::default())?.propose()
}

pub fn explain(plan: &Plan) -> Result<String> {
    let (binding, source) = run::bind(plan, false)?;
    Ok(describe(plan, &binding, &source.dialect()[0].flags()))
}

fn describe(plan: &Plan, binding: &Binding, flags: &str) -> String {
    let source = match &plan.origin {
        Origin::Rows(provider) => provider.describe(),
        Origin::Files(files) => {
            let name = |input: &Input| {
                if let Input::Path(path) = input { path.display().to_string() } else { "a stream".into() }
            };
            let format =
                files.format.map_or("", |format| if format == FileFormat::Csv { " (CSV)" } else { " (Parquet)" });
            format!("{}{format} {flags}", files.inputs.iter().map(name).collect::<Vec<_>>().join(", "))
        }
    };
    format!("source   {}\n{binding}", excerpt(source.trim_end().as_bytes(), 2000))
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
    let ((binding, (tests, terms)), receipt) = execute_in(&context, plan, Mode::default(), |run| {
        let (analysis, context, pace) = (Analysis::new(run.binding, plan.float_order)?, run.context, run.pace);
        let analyzers = run.drive(|| analysis.analyzer(context, pace), |_| Ok(true))?;
        Ok((run.binding.clone(), analysis.results(&analyzers)))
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
