//! Cuts a plan in two at its last stage.

use super::{Limits, Origin, Plan, StageStep, Step};

/// A plan, cut at its last stage.
pub struct Staged<'a> {
    /// The plan whose rows the stage takes. It may have stages of its own.
    pub input: Plan,
    /// The stage.
    pub step: &'a StageStep,
    /// The steps after it.
    pub later_steps: &'a [Step],
    whole: &'a Plan,
}

impl Plan {
    /// Cuts it at its last stage, if it has one.
    pub fn staged(&self) -> Option<Staged<'_>> {
        let mut steps = self.steps.iter().enumerate().rev();
        let (position, step) = steps.find_map(|(position, step)| match step {
            Step::Stage(step) => Some((position, step)),
            _ => None,
        })?;
        let later_steps = &self.steps[position + 1..];
        let mut input = self.clone();
        input.steps.truncate(position);
        input.steps.extend(whole_plan_steps(later_steps));
        let later_demands = self.hooks.later_demands.clone();
        input.hooks.later_demands = later_demands.before(&self.steps[position..]);
        // This limit is on the rows of the result.
        input.limits.max_rows = None;
        Some(Staged {
            input,
            step,
            later_steps,
            whole: self,
        })
    }
}

impl Staged<'_> {
    /// The plan that takes the later steps on the stage's result.
    pub fn rest(&self, result: Origin) -> Plan {
        let whole = self.whole;
        let earlier_steps = &whole.steps[..whole.steps.len() - self.later_steps.len()];
        let steps = whole_plan_steps(earlier_steps).chain(self.later_steps.iter().cloned());
        Plan {
            steps: steps.collect(),
            float_order: whole.float_order,
            digests: whole.digests,
            limits: Limits {
                max_rows: whole.limits.max_rows,
                ..whole.limits.resources()
            },
            hooks: whole.hooks.clone(),
            ..Plan::new(result)
        }
    }
}

/// The steps that hold on both sides of a stage.
fn whole_plan_steps(steps: &[Step]) -> impl Iterator<Item = Step> {
    steps
        .iter()
        .filter(|step| matches!(step, Step::TimeZone(_) | Step::Reference(..)))
        .cloned()
}
