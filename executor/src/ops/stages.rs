//! Says which operation runs each kind of [`Stage`].

use tamis_core::Result;

use super::{aggregate, group, order};
use crate::{
    exec::{
        columns::SourceColumns,
        run::Request,
        stage::{StageOutput, StageRunner},
    },
    formats::open,
    plan::{Plan, Stage, StageStep, Step},
    runtime::receipt::Receipt,
};

static RUNNER: StageRunner = StageRunner { run, columns };

/// A stage as a step of a plan.
pub fn step(stage: Stage) -> Step {
    Step::Stage(StageStep {
        stage,
        runner: &RUNNER,
    })
}

fn run(stage: &Stage, input: Request<'_>) -> Result<StageOutput> {
    match stage {
        Stage::Order(order) => order::run(order, input),
        Stage::Aggregate(aggregation) => aggregate::run(aggregation, input),
        Stage::Group(grouping) => {
            let (rows, table) = group::run_grouping(grouping, input.plan)?;
            Ok(StageOutput {
                rows: rows.origin,
                receipt: Receipt::clone(&table.receipt),
            })
        }
    }
}

fn columns(stage: &Stage, input: Request<'_>, needs_final_types: bool) -> Result<SourceColumns> {
    match stage {
        Stage::Order(order) => order::columns(order, input, needs_final_types),
        Stage::Aggregate(aggregation) => aggregate::columns(aggregation, input, needs_final_types),
        // A grouping names its columns only as it runs.
        Stage::Group(_) => {
            let rows = Plan::new(run(stage, input)?.rows);
            Ok(open(&rows, input.context, input.options)?.columns())
        }
    }
}
