//! The operators that take all the rows of a pass: what each needs, and the code in `ops` that runs
//! it. A new operator is one variant here.

use tamis_core::{ErrorKind, Result};
use tamis_vm::condition::{Aggregation, Expr, ExprNode};

use crate::{
    exec::{
        aggregate::{AggregateSpec, bind_aggregation},
        binding::Binding,
        gather::KeyRule,
        run::Run,
        source::{RunOptions, Source},
    },
    ops::{
        aggregate,
        group::{self, Numbering},
        order::{self, Order},
    },
    plan::Grouping,
};

/// What takes the rows of a pass, and is the source of the next.
#[derive(Clone, Debug)]
pub enum Operator {
    /// Sorts the rows, keeps the first ones, or both.
    Sort(Order),
    /// Keeps the first rows with each key.
    LimitPer(u64, Vec<String>),
    /// Keeps the first row with each key.
    Distinct(Vec<String>),
    /// Keeps the last.
    DistinctLast(Vec<String>),
    /// Gives one row for each key.
    Aggregate(Aggregation),
    /// Gives the rows of each group after its number.
    Group(Grouping),
    /// Gives one row of figures for each group.
    Summary(Grouping),
}

impl Operator {
    /// The values that it reads beside the selected columns.
    pub fn inputs(&self) -> Vec<Expr> {
        let key = match self {
            Self::Sort(order) => return order.keys.iter().map(|key| key.expr.clone()).collect(),
            Self::Aggregate(aggregation) => return aggregation.inputs().cloned().collect(),
            Self::LimitPer(_, key) | Self::Distinct(key) | Self::DistinctLast(key) => key,
            Self::Group(by) | Self::Summary(by) => by.key(),
        };
        let column = |name: &String| Expr::new(ExprNode::Column(name.as_str().into()));
        key.iter().map(column).collect()
    }

    /// Whether its result is rows of its input, and not figures that are computed from them.
    pub fn passes_rows(&self) -> bool {
        !matches!(self, Self::Aggregate(_) | Self::Summary(_))
    }

    /// Whether it may leave rows of its input out of its result.
    pub(super) fn drops_rows(&self) -> bool {
        !matches!(
            self,
            Self::Sort(Order { limit: None, .. })
                | Self::Group(Grouping::Key(_) | Grouping::Runs(_))
        )
    }

    /// Whether it needs the values of all selected columns, whatever is done with its result.
    pub(super) fn compares_whole_rows(&self) -> bool {
        matches!(self, Self::Distinct(key) | Self::DistinctLast(key) if key.is_empty())
    }

    /// Drives the run. `inputs` are the names of the columns that hold its inputs.
    pub(super) fn run(
        &self,
        inputs: &[String],
        options: &RunOptions,
        run: &mut Run<'_>,
    ) -> Result<Box<dyn Source>> {
        Ok(match self {
            Self::Sort(sort) => {
                let keys = bind_inputs(&self.inputs(), inputs, run.binding)?;
                Box::new(order::sort_rows(sort, &keys, options, run)?)
            }
            Self::LimitPer(rows, key) => {
                let groups = group::find(&Grouping::Key(key.clone()), KeyRule::Any, run)?;
                Box::new(groups.rows(*rows, Numbering::None)?)
            }
            Self::Distinct(key) if key.is_empty() && group::is_narrow(run.binding) => {
                Box::new(aggregate::distinct_rows(run)?)
            }
            Self::Distinct(key) => Box::new(group::unique(key, run)?),
            Self::DistinctLast(key) => Box::new(group::unique_last(key, run)?),
            Self::Aggregate(aggregation) => {
                let spec = bind_aggregation_of(aggregation, inputs, run)?;
                Box::new(aggregate::aggregate(&spec, run)?)
            }
            Self::Group(by) => {
                let groups = group::find(by, KeyRule::Present, run)?;
                Box::new(groups.rows(u64::MAX, Numbering::First)?)
            }
            Self::Summary(by) => Box::new(aggregate::summarize(by, run)?),
        })
    }
}

/// What an aggregation computes from the columns of a run, of which `names` hold its inputs.
pub fn bind_aggregation_of(
    aggregation: &Aggregation,
    names: &[String],
    run: &Run<'_>,
) -> Result<AggregateSpec> {
    let inputs: Vec<Expr> = aggregation.inputs().cloned().collect();
    let columns = bind_inputs(&inputs, names, run.binding)?;
    let shown = |column| {
        (
            run.binding.shown_field(column),
            run.binding.has_raw_text(column),
        )
    };
    bind_aggregation(
        aggregation,
        &columns,
        &run.binding.schema,
        &shown,
        run.pass.float_order,
    )
}

/// The position of the column that holds each input.
fn bind_inputs(inputs: &[Expr], names: &[String], binding: &Binding) -> Result<Vec<usize>> {
    let mut columns = Vec::new();
    for (expr, name) in inputs.iter().zip(names) {
        binding.scope.check_key(expr)?;
        let column = binding.schema.find(name, ErrorKind::Usage);
        columns.push(column.map_err(|report| report.at(expr.span()))?);
    }
    Ok(columns)
}
