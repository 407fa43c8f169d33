//! Reads the other tables that the steps of a pass join or look in, before that pass begins.

use std::sync::Arc;

use tamis_core::{
    Error, Result,
    error::Report,
    hint,
    hint::{HintPart, Setting},
    schema::Schema,
};
use tamis_vm::{bind::TableKeys, condition::Mention};

use super::query::Query;
use crate::{
    exec::{
        derived::{JoinBuilder, JoinedTable},
        error::StepError,
        gather::GatherSpec,
        references::{KeyCollector, key_plans},
        run::Run,
        source::RunOptions,
    },
    plan::{Plan, Step},
    runtime::{
        context::Context,
        receipt::{InputFacts, Receipt},
    },
};

/// A job that keeps its own result.
pub type Job<'a> = &'a mut dyn FnMut(&mut Run<'_>) -> Result<()>;

/// Runs a job on a whole query. That of another table may have stages and other tables of its own.
pub type Execute = fn(&Arc<Context>, &Query, RunOptions, Job<'_>) -> Result<Receipt>;

/// The reader of the other tables of one pass.
pub struct OtherTables<'a> {
    query: &'a Query,
    pass: &'a Plan,
    context: &'a Arc<Context>,
    execute: Execute,
    /// How many the pass holds at once.
    count: usize,
    /// The files that have been read so far.
    pub inputs: Vec<InputFacts>,
}

impl<'a> OtherTables<'a> {
    /// A reader for the pass of a query that has the plan `pass`.
    pub fn new(
        query: &'a Query,
        pass: &'a Plan,
        context: &'a Arc<Context>,
        execute: Execute,
    ) -> Self {
        let joins = pass
            .steps
            .iter()
            .filter(|step| matches!(step, Step::Join(_)));
        Self {
            query,
            pass,
            context,
            execute,
            count: key_plans(pass).len() + joins.count(),
            inputs: Vec::new(),
        }
    }

    /// The keys of each other table that the steps name.
    pub fn read_keys(&mut self) -> Result<Vec<TableKeys>> {
        let Self {
            pass,
            context,
            count,
            ..
        } = *self;
        let mut all = Vec::new();
        for (name, table) in key_plans(pass) {
            let keys = self.read(table, name.columns.clone(), |run| {
                let collector = KeyCollector::new(run.binding, count, context)?;
                run.drive(|| Ok(&collector), |_| Ok(true))?;
                collector.finish(name.clone())
            })?;
            all.push(keys);
        }
        Ok(all)
    }

    /// The table of each join among the steps, with the columns that those steps, the rules or
    /// the `keys` of its job name.
    pub fn read_joined(&mut self, keys: &[String]) -> Result<Vec<Arc<JoinedTable>>> {
        let Self {
            query,
            pass,
            context,
            count,
            ..
        } = *self;
        let mut all: Vec<Arc<JoinedTable>> = Vec::new();
        for step in &pass.steps {
            let Step::Join(join) = step else {
                continue;
            };
            let table = pass.references.get(&join.table);
            let table = table.ok_or_else(|| StepError::UnknownTable(join.table.clone()))?;
            if all.iter().any(|own| own.join.table == join.table) {
                return Err(StepError::JoinedTwice(join.table.clone()).into());
            }
            if join.key.is_empty() {
                return Err(StepError::NoColumns.into());
            }
            let mut names: Vec<&str> = keys.iter().map(String::as_str).collect();
            pass.visit_names(&mut |mention| {
                if let Mention::Column(name, _) = mention {
                    names.push(name);
                }
            });
            let wanted = Vec::from_iter(names.iter().filter_map(|name| join.column_in(name)));
            let mut columns: Vec<String> = Vec::new();
            for name in join
                .key
                .iter()
                .map(|(_, other)| other.as_str())
                .chain(wanted.iter().copied())
            {
                if !columns.iter().any(|own| own.eq_ignore_ascii_case(name)) {
                    columns.push(name.into());
                }
            }
            let mut table = Plan::clone(table);
            for (name, demand) in query.demands().columns {
                let own = join.column_in(&name).filter(|_| demand.wants_values());
                table.later_order.columns.extend(own.map(String::from));
            }
            let joined = self.read(&table, columns, |run| {
                let schema = Schema::new(run.binding.output_with_units())?;
                let spec = GatherSpec::values(run.binding);
                let mut builder = JoinBuilder::new(join, schema, &spec.layout, count, context)?;
                run.gather(&spec, |block| builder.push(&block).map(|()| true))?;
                builder.finish(&wanted)
            })?;
            all.push(Arc::new(joined));
        }
        Ok(all)
    }

    /// Runs a job on some columns of another table.
    fn read<T>(
        &mut self,
        table: &Plan,
        columns: Vec<String>,
        mut job: impl FnMut(&mut Run<'_>) -> Result<T>,
    ) -> Result<T> {
        let mut table = self.query.with_plan(table.clone());
        table.cache = Arc::default();
        table.steps.push(Step::Select(columns));
        // A key that was set aside would make `not in` true by mistake, so every fault is an error.
        table.rejects = None;
        table.digests = self.query.digests;
        table.hooks.dropped = None;
        let options = RunOptions {
            needs_values: true,
            holds_rows: true,
            ..RunOptions::default()
        };
        let mut result = None;
        let receipt = (self.execute)(self.context, &table, options, &mut |run| {
            result = Some(job(run)?);
            Ok(())
        });
        let receipt = receipt.map_err(advise_for_other_table)?;
        self.inputs.extend_from_slice(&receipt.facts.sources);
        self.inputs.extend_from_slice(&receipt.facts.references);
        Ok(result.expect("a job that succeeded has a result"))
    }
}

/// The settings of a scan do not reach its other tables, so advice to change one must say so.
fn advise_for_other_table(error: Error) -> Error {
    let report = Report::of(error);
    let is_setting_of_table = |part: &HintPart| {
        matches!(
            part,
            HintPart::Setting(Setting::Dialect(..) | Setting::Type(_) | Setting::Rejects)
        )
    };
    match report.hint.clone() {
        Some(advice) if advice.0.iter().any(is_setting_of_table) => {
            let advice = hint![
                advice,
                "; such a setting applies only to the main input, so first write this table to a new file with it"
            ];
            report.hint(advice).error()
        }
        _ => report.error(),
    }
}
