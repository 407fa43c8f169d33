//! An aggregation as a stage of a plan.
//!
//! A key or an argument that is more than a column is added to the input as a column, so **the
//! operator sees only columns**.

use std::sync::Arc;

use tamis_core::{ErrorKind, Result};
use tamis_vm::condition::{Aggregation, ExprNode};

use super::collect::CollectedRows;
use crate::{
    exec::{
        aggregate::{AggregateSpec, Partials, bind_aggregation},
        binding::Binding,
        columns::SourceColumns,
        run::Request,
        source::{RunOptions, rows_origin},
        stage::StageOutput,
        table::Table,
    },
    formats::execute_in,
    plan::{Plan, Step},
};

/// An aggregation, and a plan that has a column for each of its inputs.
pub struct Prepared<'a> {
    aggregation: &'a Aggregation,
    /// The plan to run.
    pub plan: Plan,
    /// How to run it. Its keys are the names of those columns.
    pub options: RunOptions,
}

impl<'a> Prepared<'a> {
    /// Adds to `input` the columns that an aggregation of it needs.
    pub fn new(aggregation: &'a Aggregation, input: &Plan) -> Self {
        let mut plan = input.clone();
        let mut names = Vec::new();
        for expr in aggregation.inputs() {
            if let ExprNode::Column(name) = expr.node() {
                names.push(name.to_string());
                continue;
            }
            let name = format!("(value of {expr})");
            if !names.contains(&name) {
                plan.steps.push(Step::Add(name.clone(), expr.clone()));
            }
            names.push(name);
        }
        let options = RunOptions {
            holds_rows: true,
            keys: names,
            ..RunOptions::default()
        };
        Self {
            aggregation,
            plan,
            options,
        }
    }

    /// What to compute from the columns of the bound plan.
    pub fn spec(&self, binding: &Binding) -> Result<AggregateSpec> {
        let mut columns = Vec::new();
        for (name, expr) in self.options.keys.iter().zip(self.aggregation.inputs()) {
            binding.scope.check_key(expr)?;
            let column = binding.schema.find(name, ErrorKind::Usage);
            columns.push(column.map_err(|report| report.at(expr.span()))?);
        }
        bind_aggregation(self.aggregation, &columns, binding, self.plan.float_order)
    }
}

/// Reads all of the input, and gives one row for each group.
pub fn run(aggregation: &Aggregation, input: Request<'_>) -> Result<StageOutput> {
    let prepared = Prepared::new(aggregation, input.plan);
    let options = RunOptions {
        ignores_row_numbers: input.options.ignores_row_numbers,
        ..prepared.options.clone()
    };
    let (rows, receipt) = execute_in(input.context, &prepared.plan, options, |run| {
        let binding = run.binding;
        let spec = prepared.spec(binding)?;
        Ok(CollectedRows {
            store: Partials::scan(&spec, run.context, run)?.finish()?,
            schema: spec.schema()?,
            missing: binding.source.missing.clone(),
        })
    })?;
    let table = Table::new(
        rows.store,
        rows.schema,
        rows.missing,
        Arc::new(receipt.clone()),
    );
    Ok(StageOutput {
        rows: rows_origin("aggregated rows".into(), table),
        receipt,
    })
}

/// The columns of the result.
pub fn columns(
    aggregation: &Aggregation,
    input: Request<'_>,
    needs_final_types: bool,
) -> Result<SourceColumns> {
    let prepared = Prepared::new(aggregation, input.plan);
    let request = Request {
        plan: &prepared.plan,
        ..input
    };
    let (binding, _) = request.bind(needs_final_types)?;
    let spec = prepared.spec(&binding)?;
    Ok(SourceColumns {
        has_raw_text: spec
            .fields()
            .map(|(_, has_raw_text)| has_raw_text)
            .collect(),
        missing: binding.source.missing.clone(),
        ..SourceColumns::of(spec.schema()?)
    })
}
