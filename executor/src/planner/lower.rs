//! Cuts the steps of a plan into phases.
//!
//! The steps between two stages are fused into one pass, which feeds the operator of the second. A
//! limit straight after a sort is fused into that sort, and a limit for each key lets it drop rows early.
//! **No rewrite may change a result.**

use tamis_vm::condition::ExprNode;

use super::operator::Operator;
use crate::{
    ops::order::Order,
    plan::{Stage, Step, in_acting_order},
};

/// One pass, and what takes its rows.
#[derive(Clone)]
pub struct Phase {
    /// The steps of the pass. None is a stage.
    pub steps: Vec<Step>,
    /// The last phase has none, and feeds the job.
    pub operator: Option<Operator>,
    /// The name in the pass of each of the operator's [inputs](Operator::inputs).
    pub inputs: Vec<String>,
    /// The stages that the operator stands for.
    pub stages: Vec<Stage>,
}

/// The phases of some steps. There is at least one.
pub fn lower(steps: &[Step]) -> Vec<Phase> {
    let mut phases: Vec<Phase> = Vec::new();
    let mut pass = Vec::new();
    for step in in_acting_order(steps) {
        let Step::Stage(stage) = step else {
            pass.push(step);
            continue;
        };
        if let Stage::Limit(rows) = stage
            && pass.is_empty()
            && let Some(last) = phases.last_mut()
            && let Some(Operator::Sort(order)) = &mut last.operator
        {
            order.limit = Some(order.limit.map_or(rows, |limit| limit.min(rows)));
            last.stages.push(stage);
            continue;
        }
        if let Stage::LimitPer(rows, key) = &stage
            && pass.is_empty()
            && let Some(last) = phases.last_mut()
            && let Some(Operator::Sort(order @ Order { limit: None, .. })) = &mut last.operator
        {
            order.limit_per_key = Some((*rows, key.clone()));
        }
        let mut phase = Phase::new(std::mem::take(&mut pass), Some(operator_of(&stage)));
        phase.stages.push(stage);
        phases.push(phase);
    }
    phases.push(Phase::new(pass, None));
    phases
}

/// The operator that does the work of a stage.
fn operator_of(stage: &Stage) -> Operator {
    let sort = |keys, limit| {
        Operator::Sort(Order {
            keys,
            limit,
            limit_per_key: None,
        })
    };
    match stage.clone() {
        Stage::Sort(keys) => sort(keys, None),
        Stage::Limit(rows) => sort(Vec::new(), Some(rows)),
        Stage::LimitPer(rows, key) => Operator::LimitPer(rows, key),
        Stage::Distinct(key) => Operator::Distinct(key),
        Stage::DistinctLast(key) => Operator::DistinctLast(key),
        Stage::Aggregate(aggregation) => Operator::Aggregate(aggregation),
        Stage::Group(grouping) => Operator::Group(grouping),
        Stage::Summary(grouping) => Operator::Summary(grouping),
    }
}

impl Phase {
    /// An input that is more than a column becomes a hidden column of the pass, so **an operator
    /// sees only columns**.
    fn new(mut steps: Vec<Step>, operator: Option<Operator>) -> Self {
        let mut inputs = Vec::new();
        for expr in operator.iter().flat_map(Operator::inputs) {
            if let ExprNode::Column(name) = expr.node() {
                inputs.push(name.to_string());
                continue;
            }
            let name = format!("(value of {expr})");
            if !inputs.contains(&name) {
                steps.push(Step::Add(name.clone(), expr));
                steps.push(Step::Drop(vec![name.clone()]));
            }
            inputs.push(name);
        }
        Self {
            steps,
            operator,
            inputs,
            stages: Vec::new(),
        }
    }
}
