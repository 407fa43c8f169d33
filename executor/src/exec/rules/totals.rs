//! The rules that hold aggregates, and so are judged once, for the whole table.
//!
//! Their aggregates are computed in the run's own pass, from every well-typed row. The result is one
//! row, on which each rule is an ordinary condition.

use serde::{Deserialize, Serialize};
use tamis_core::{
    Error, ErrorKind, Result,
    column::Column,
    error::{Cause, excerpt},
    schema::Schema,
    text,
    types::FloatOrder,
    value::Cell,
};
use tamis_vm::{
    bind::Scope,
    condition::{Aggregation, Condition, ExprNode, Mention},
    machine::{ColumnProvider, Machine},
    program::Program,
};

use super::error::{RuleError, in_rule};
use crate::{
    exec::{
        aggregate::{AggregateSpec, bind_aggregation},
        derived::Requests,
    },
    plan::Rule,
    runtime::{context::Context, counts::RuleCounts},
    storage::Block,
};

/// The most characters of a value that a message shows.
const MAX_VALUE_CHARS: usize = 80;

/// The rules on the whole table, before they are bound.
pub struct Pending {
    /// Each has the names of columns in the place of its aggregates.
    rules: Vec<(Rule, Condition)>,
    /// The first argument of each is a column, which may be a derived one.
    aggregation: Aggregation,
}

impl Pending {
    /// Takes the aggregates out of some rules, and asks for the columns that those need.
    pub fn new<'a>(rules: impl Iterator<Item = &'a Rule>, requests: &mut Requests) -> Self {
        let mut aggregation = Aggregation::default();
        let mut take = |rule: &Rule| {
            rule.condition
                .rewritten(&mut |expr| aggregation.column_for(expr))
        };
        let rules = rules.map(|rule| (rule.clone(), take(rule))).collect();
        for aggregate in &mut aggregation.aggregates {
            if let Some(argument) = aggregate.arguments.first_mut() {
                *argument = requests.column_for(argument);
            }
        }
        Self { rules, aggregation }
    }

    /// Binds the rules, if there are any. The source of `scope` has the derived columns.
    pub fn bind(self, scope: &Scope, order: FloatOrder) -> Result<Option<TableRules>> {
        if self.rules.is_empty() {
            return Ok(None);
        }
        let mut columns = Vec::new();
        for input in self.aggregation.inputs() {
            if let ExprNode::Column(name) = input.node() {
                let column = scope.source.find(name, ErrorKind::Condition);
                columns.push(column.map_err(|report| report.at(input.span()))?);
            }
        }
        let spec = bind_aggregation(
            &self.aggregation,
            &columns,
            &scope.source,
            &|column| (scope.source.fields()[column].clone(), false),
            order,
        )?;
        let totals = scope.with_source(&spec.schema()?);
        let mut rules = Vec::new();
        for (rule, condition) in self.rules {
            let blame = |error| in_rule(error, &rule.name, rule.line);
            let mut columns = Vec::new();
            let mut loose = None;
            condition.visit_names(&mut |mention| {
                if let Mention::Column(name, _) = mention {
                    match totals.source.position(name) {
                        Some(column) if columns.contains(&column) => {}
                        Some(column) => columns.push(column),
                        None => loose = Some(name),
                    }
                }
            });
            if let Some(name) = loose {
                return Err(blame(RuleError::OutsideAggregate(name.into()).into()));
            }
            let program = Program::compile_each(&[condition], &totals).map_err(blame)?;
            rules.push(TableRule {
                name: rule.name,
                text: rule.condition.to_string(),
                columns,
                program,
            });
        }
        Ok(Some(TableRules { spec, rules }))
    }
}

/// The rules on the whole table.
#[derive(Clone, Debug)]
pub struct TableRules {
    /// What they need to know of the rows.
    pub spec: AggregateSpec,
    /// Each of them.
    pub rules: Vec<TableRule>,
}

/// One rule on the whole table.
#[derive(Clone, Debug)]
pub struct TableRule {
    /// Its name in reports.
    pub name: String,
    /// Its condition.
    pub text: String,
    /// The aggregates that it looks at.
    columns: Vec<usize>,
    program: Program,
}

/// What one rule says of the table.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TableVerdict {
    /// The table counts as one row.
    pub counts: RuleCounts,
    /// The rule's condition.
    pub text: String,
    /// The values that it looked at.
    values: String,
}

impl TableVerdict {
    /// The error, if the table fails the rule.
    pub fn failure(&self) -> Option<Error> {
        let cause = RuleError::TableFailed {
            rule: self.counts.name.clone(),
            values: self.values.clone(),
        };
        let mut report = cause.report();
        report.expected = Some(self.text.clone());
        (self.counts.failed > 0).then(|| report.error())
    }
}

impl TableRules {
    /// Judges the one row of `block`, which is the result of its spec.
    pub fn judge(&self, block: &Block, context: &Context) -> Result<Vec<TableVerdict>> {
        let schema = self.spec.schema()?;
        let mut verdicts = Vec::new();
        for rule in &self.rules {
            let mut machine =
                Machine::new(rule.program.registers(), 1, context.level, &context.budget)?;
            let outputs = machine.run_each(&rule.program, &mut OneRow(block), &[1])?;
            let [passed, failed] = outputs.get(0).map(|mask| mask[0] & 1);
            let values: Vec<_> = rule
                .columns
                .iter()
                .map(|&column| shown(block, &schema, column))
                .collect();
            verdicts.push(TableVerdict {
                counts: RuleCounts {
                    name: rule.name.clone(),
                    passed,
                    failed,
                    unknown: 1 - passed - failed,
                },
                text: rule.text.clone(),
                values: values.join(", "),
            });
        }
        Ok(verdicts)
    }
}

/// A column and its value: `sum(x) is 0.1`.
fn shown(block: &Block, schema: &Schema, column: usize) -> String {
    let field = &schema.fields()[column];
    let value = match block.column(column).cell(0) {
        Cell::Missing => "missing".into(),
        cell => excerpt(
            text::to_string(cell, field.data_type()).as_bytes(),
            MAX_VALUE_CHARS,
        ),
    };
    format!("{} is {value}", field.name())
}

struct OneRow<'a>(&'a Block);

impl ColumnProvider for OneRow<'_> {
    fn rows(&self) -> usize {
        1
    }

    fn load(&mut self, _: usize, _: &[u64]) -> Result<()> {
        Ok(())
    }

    fn column(&self, column: usize) -> Column<'_> {
        self.0.column(column)
    }
}
