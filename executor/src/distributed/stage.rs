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
    exec::table::Table,
    ops::order::Order,
    plan::{Plan, SortKey, Stage, Step},
    planner::{Operator, Query, lower},
};

/// The steps of a plan that has a stage, divided between its parts and their merge.
pub(super) struct SharedSteps {
    /// What each part does. It ends with an aggregate or with a limit.
    pub of_parts: Vec<Step>,
    /// What is done with the merged rows.
    of_merge: Vec<Step>,
}

impl SharedSteps {
    /// There are none if the plan has no stage. It fails if its first stage cannot be shared.
    pub fn of(plan: &Plan) -> Result<Option<Self>> {
        let Some((position, stage)) = plan.first_stage() else {
            return Ok(None);
        };
        let first = lower(&plan.steps).swap_remove(0);
        let mut of_parts = plan.steps[..position].to_vec();
        let mut of_merge = Vec::new();
        match first.operator {
            Some(Operator::Aggregate(_)) => of_parts.push(Step::Stage(stage.clone())),
            Some(Operator::Sort(Order { keys, limit, .. })) => {
                let limit = limit.ok_or(PartError::UnlimitedSort)?;
                let mut sent_keys = Vec::new();
                let mut drops = Vec::new();
                for (index, key) in keys.into_iter().enumerate() {
                    let name = format!("(sent sort key {})", index + 1);
                    let expr = Expr::new(ExprNode::Column(name.as_str().into()));
                    sent_keys.push(SortKey { expr, ..key });
                    of_parts.push(Step::Add(name.clone(), key.expr));
                    drops.push(Step::Drop(vec![name]));
                }
                of_merge = [Stage::Sort(sent_keys), Stage::Limit(limit)]
                    .map(Step::Stage)
                    .into();
                of_parts.extend_from_slice(&of_merge);
                of_merge.append(&mut drops);
            }
            _ => return Err(PartError::Staged(stage.to_string()).into()),
        }
        of_merge.extend_from_slice(&plan.steps[position + first.stages.len()..]);
        Ok(Some(Self { of_parts, of_merge }))
    }

    /// The query that gives the result of `whole` from the merged `rows` of its parts.
    pub fn rest(self, whole: &Query, rows: &Table) -> Query {
        let mut rest = Query::of_table(rows);
        rest.steps = self.of_merge;
        rest.time_zone = whole.time_zone.clone();
        rest.hooks = whole.hooks.clone();
        rest.limits.max_rows = whole.limits.max_rows;
        for (name, table) in &whole.references {
            rest.add_reference(name.clone(), whole.with_plan(Plan::clone(table)));
        }
        rest
    }
}
