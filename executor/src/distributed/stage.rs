//! Shares the first stage of a scan among its parts. The steps after it run where the parts are
//! merged.
//!
//! The first rows of a sort are among the first rows of its parts. A part sends those with the
//! values of their keys, and **they are sorted again in the order of the parts**, which keeps the
//! order of equal rows.

use tamis_core::Result;
use tamis_vm::condition::{Expr, ExprNode};

use super::error::PartError;
use crate::{
    exec::source::RunOptions,
    ops::{aggregate::Prepared, stages},
    plan::{Limits, Order, Origin, Plan, SortKey, Stage, Step},
};

/// A plan, cut after its first stage.
pub(super) struct FirstStage {
    /// The plan that ends with that stage.
    pub head: Plan,
    stage: Stage,
    /// The steps for its result.
    later_steps: Vec<Step>,
}

impl FirstStage {
    /// `None` if the plan has no stage.
    pub fn of(plan: &Plan) -> Option<Self> {
        let mut steps = plan.steps.iter().enumerate();
        let (position, step) = steps.find_map(|(position, step)| match step {
            Step::Stage(step) => Some((position, step)),
            _ => None,
        })?;
        let earlier = &plan.steps[..position];
        let later = &plan.steps[position + 1..];
        let is_for_whole_plan =
            |step: &&Step| matches!(step, Step::TimeZone(_) | Step::Reference(..));
        let input = earlier.iter().chain(later.iter().filter(is_for_whole_plan));
        let rest = earlier.iter().filter(is_for_whole_plan).chain(later);
        let mut head = plan.clone();
        head.steps = input.cloned().chain([Step::Stage(step.clone())]).collect();
        // This limit is on the rows of the result.
        head.limits.max_rows = None;
        Some(Self {
            head,
            stage: step.stage.clone(),
            later_steps: rest.cloned().collect(),
        })
    }

    /// The plan that gives the result of `whole` from the merged `rows` of its parts.
    pub fn rest(self, whole: &Plan, rows: Origin) -> Plan {
        let mut steps = Vec::new();
        if let Stage::Order(order) = &self.stage {
            steps.push(by_key_columns(order));
            steps.extend((0..order.keys.len()).map(|index| Step::Drop(vec![key_name(index)])));
        }
        steps.extend(self.later_steps);
        Plan {
            steps,
            float_order: whole.float_order,
            limits: Limits {
                max_rows: whole.limits.max_rows,
                ..whole.limits.resources()
            },
            hooks: whole.hooks.clone(),
            ..Plan::new(rows)
        }
    }
}

/// What the source sees of a job on a plan whose only stage, if any, is its last step.
pub(super) fn input_of(plan: &Plan, options: &RunOptions) -> Result<(Plan, RunOptions)> {
    let Some(staged) = plan.staged() else {
        return Ok((plan.clone(), options.clone()));
    };
    match &staged.step.stage {
        Stage::Aggregate(aggregation) => {
            let prepared = Prepared::new(aggregation, &staged.input);
            Ok((prepared.plan, prepared.options))
        }
        stage @ Stage::Group(_) => Err(PartError::Staged(stage.to_string()).into()),
        Stage::Order(Order { limit: None, .. }) => Err(PartError::UnlimitedSort.into()),
        Stage::Order(order) => {
            let options = RunOptions {
                keys: (0..order.keys.len()).map(key_name).collect(),
                ..options.clone()
            };
            Ok((with_key_columns(order, &staged.input), options))
        }
    }
}

/// The plan for the first rows of a part, each with its keys in further columns.
pub(super) fn first_rows(order: &Order, input: &Plan) -> Plan {
    with_key_columns(order, input).with(by_key_columns(order))
}

fn key_name(index: usize) -> String {
    format!("(sent sort key {})", index + 1)
}

fn with_key_columns(order: &Order, input: &Plan) -> Plan {
    let mut plan = input.clone();
    for (index, key) in order.keys.iter().enumerate() {
        plan.steps
            .push(Step::Add(key_name(index), key.expr.clone()));
    }
    plan
}

fn by_key_columns(order: &Order) -> Step {
    let keys = order.keys.iter().enumerate().map(|(index, key)| SortKey {
        expr: Expr::new(ExprNode::Column(key_name(index).into())),
        is_descending: key.is_descending,
    });
    stages::step(Stage::Order(Order {
        keys: keys.collect(),
        limit: order.limit,
    }))
}
