//! An aggregation as the user asks for it, and the steps that it stands for.
//!
//! The stage computes only plain aggregates. The steps after it compute with those, choose among the
//! groups, and drop the aggregates that only served for that.

use tamis_vm::condition::{Aggregate, Aggregation, Condition, ExprNode, GroupKey, Total};

use super::step::{Stage, Step};

/// One row for each key that passes some conditions.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Totals {
    /// Without any, all rows are one group.
    pub keys: Vec<GroupKey>,
    /// The columns after the key.
    pub columns: Vec<Total>,
    /// The conditions on the groups. They may name those columns, and hold further aggregates.
    pub having: Vec<Condition>,
}

impl Totals {
    /// The plain aggregation, and the steps that follow it.
    pub fn lower(&self) -> (Aggregation, Vec<Step>) {
        let mut plain = Aggregation {
            keys: self.keys.clone(),
            aggregates: Vec::new(),
        };
        let mut computed = Vec::new();
        for total in &self.columns {
            match total.value.node() {
                ExprNode::Aggregate(function, arguments) => plain.aggregates.push(Aggregate {
                    name: total.name.clone(),
                    function: *function,
                    arguments: arguments.clone(),
                }),
                _ => computed.push(total),
            }
        }
        let mut steps = Vec::new();
        for Total { name, value } in computed {
            steps.push(Step::Add(
                name.clone(),
                value.rewritten(&mut |expr| plain.column_for(expr)),
            ));
        }
        for condition in &self.having {
            steps.push(Step::Filter(
                condition.rewritten(&mut |expr| plain.column_for(expr)),
            ));
        }
        if !steps.is_empty() {
            let keys = self.keys.iter().map(GroupKey::column_name);
            let columns = self.columns.iter().map(|total| total.name.clone());
            steps.push(Step::Select(keys.chain(columns).collect()));
        }
        (plain, steps)
    }

    /// All its steps.
    pub fn steps(&self) -> impl Iterator<Item = Step> {
        let (plain, later) = self.lower();
        std::iter::once(Step::Stage(Stage::Aggregate(plain))).chain(later)
    }
}
