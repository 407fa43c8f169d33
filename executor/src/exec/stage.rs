//! Runs a plan that has a [`Stage`]: first the stage, and then the later steps on its result.
//!
//! The two runs share one budget and one clock, and give one receipt. Its rows and its digest are
//! those of the result, and all that it says of the source comes from the first run.

use tamis_core::Result;

use super::{
    binding::Binding,
    columns::SourceColumns,
    run::{Request, Run},
    source::{RunOptions, Source, rows_origin},
    worker::WorkerPool,
};
use crate::{
    plan::{Origin, Stage, Staged},
    runtime::receipt::Receipt,
};

/// What runs the stages, which this layer does not know. In each request, the plan is the stage's
/// input, and the options say whether later steps need the values of the stage's result.
pub struct StageRunner {
    /// Reads all of the input.
    pub run: fn(&Stage, Request<'_>) -> Result<StageOutput>,
    /// Finds the columns of the result. The flag is that of [`Request::bind`].
    pub columns: fn(&Stage, Request<'_>, bool) -> Result<SourceColumns>,
}

/// What a stage has made.
pub struct StageOutput {
    /// Its rows; see [`rows_origin`].
    pub rows: Origin,
    /// The receipt of the run that read its input.
    pub receipt: Receipt,
}

fn runner_of(staged: &Staged<'_>) -> &'static StageRunner {
    let runner = staged.step.runner.downcast_ref();
    runner.expect("every stage is made with a runner")
}

impl Request<'_> {
    /// Does what [`execute`](Self::execute) does, for a plan with a stage.
    pub(super) fn execute_staged(
        self,
        staged: &Staged<'_>,
        job: &mut dyn FnMut(&mut Run<'_>) -> Result<()>,
    ) -> Result<Receipt> {
        let needs_values = self.options.needs_values
            || !self.options.keys.is_empty()
            || !staged.later_steps.is_empty();
        let options = RunOptions {
            holds_rows: true,
            needs_values,
            writes_json_lines: self.options.writes_json_lines
                && !needs_values
                && !self.plan.digests,
            ignores_row_numbers: !self.options.needs_row_numbers(),
            ..RunOptions::default()
        };
        let input = Request {
            plan: &staged.input,
            options: &options,
            ..self
        };
        let output = (runner_of(staged).run)(&staged.step.stage, input)?;
        let rest = Request {
            plan: &staged.rest(output.rows),
            ..self
        };
        let last = rest.execute(job)?;

        let mut receipt = Receipt::new(self.plan, self.context);
        receipt.parent = output.receipt.parent.clone();
        receipt.facts = output.receipt.facts.clone();
        let facts = &mut receipt.facts;
        facts.counts.rows = last.facts.counts.rows;
        facts.stop = last.facts.stop;
        facts.complete = last.facts.complete;
        facts.result_blake3 = last.facts.result_blake3.clone();
        Ok(receipt.closed(self.context))
    }

    /// Does what [`bind`](Self::bind) does, for a plan with a stage.
    pub(super) fn bind_staged(
        self,
        staged: &Staged<'_>,
        needs_final_types: bool,
    ) -> Result<(Binding, Box<dyn Source>)> {
        let input = Request {
            plan: &staged.input,
            ..self
        };
        let stage = &staged.step.stage;
        let columns = (runner_of(staged).columns)(stage, input, needs_final_types)?;
        let rest = Request {
            plan: &staged.rest(rows_origin(stage.to_string(), NoRows(columns))),
            ..self
        };
        rest.bind(needs_final_types)
    }
}

/// Stands for the result of a stage that is not run.
#[derive(Clone)]
struct NoRows(SourceColumns);

impl Source for NoRows {
    fn columns(&self) -> SourceColumns {
        self.0.clone()
    }

    fn run(&mut self, _: &Binding, _: &mut WorkerPool<'_>) -> Result<()> {
        Ok(())
    }
}
