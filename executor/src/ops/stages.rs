//! Says which operation runs each kind of [`Stage`].

use tamis_core::Result;

use super::{aggregate, order};
use crate::{
    exec::{
        columns::SourceColumns,
        run::Request,
        stage::{StageOutput, StageRunner},
    },
    plan::{Stage, StageStep, Step},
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
    }
}

fn columns(stage: &Stage, input: Request<'_>, needs_final_types: bool) -> Result<SourceColumns> {
    match stage {
        Stage::Order(order) => order::columns(order, input, needs_final_types),
        Stage::Aggregate(aggregation) => aggregate::columns(aggregation, input, needs_final_types),
    }
}
