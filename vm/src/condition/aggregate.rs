//! An aggregation as it was written: its keys and its aggregates, which know no schema.
//!
//! Building one never fails. **Its arguments are counted and checked only when it is bound.**

use std::fmt;

use tamis_core::name::Name;

use super::tree::{Expr, ExprNode};

/// A function from the rows of a group to one value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AggregateFunction {
    /// The number of rows, or of values.
    Count,
    /// The number of rows for which a condition is true.
    CountIf,
    /// The number of different values.
    CountDistinct,
    /// The sum.
    Sum,
    /// The mean.
    Mean,
    /// The least value.
    Min,
    /// The greatest value.
    Max,
    /// The standard deviation of a sample.
    Std,
    /// The middle value.
    Median,
    /// The value at some fraction of the ranks.
    Quantile,
}

impl AggregateFunction {
    /// Every function.
    pub const ALL: [Self; 10] = [
        Self::Count,
        Self::CountIf,
        Self::CountDistinct,
        Self::Sum,
        Self::Mean,
        Self::Min,
        Self::Max,
        Self::Std,
        Self::Median,
        Self::Quantile,
    ];

    /// The function of this name, in any letter case.
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL
            .into_iter()
            .find(|function| function.name().eq_ignore_ascii_case(name))
    }

    /// The word that calls it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Count => "count",
            Self::CountIf => "count_if",
            Self::CountDistinct => "count_distinct",
            Self::Sum => "sum",
            Self::Mean => "mean",
            Self::Min => "min",
            Self::Max => "max",
            Self::Std => "std",
            Self::Median => "median",
            Self::Quantile => "quantile",
        }
    }

    /// How it is called, for messages.
    pub fn usage(self) -> String {
        let parameters = match self {
            Self::Count => "[x]",
            Self::CountIf => "condition",
            Self::Quantile => "x, p",
            _ => "x",
        };
        format!("{}({parameters})", self.name())
    }
}

/// One column of figures.
#[derive(Clone, Debug, PartialEq)]
pub struct Aggregate {
    /// The name of the column.
    pub name: String,
    /// What is computed.
    pub function: AggregateFunction,
    /// What it is computed from.
    pub arguments: Vec<Expr>,
}

impl Aggregate {
    /// An aggregate that is named by its text.
    pub fn new(function: AggregateFunction, arguments: Vec<Expr>) -> Self {
        let mut aggregate = Self {
            name: String::new(),
            function,
            arguments,
        };
        aggregate.name = aggregate.call_text();
        aggregate
    }

    fn call_text(&self) -> String {
        let arguments: Vec<String> = self.arguments.iter().map(Expr::to_string).collect();
        format!("{}({})", self.function.name(), arguments.join(", "))
    }
}

/// Text that parses back to it.
impl fmt::Display for Aggregate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let call = self.call_text();
        if call != self.name {
            write!(f, "{} = ", Name(&self.name))?;
        }
        f.write_str(&call)
    }
}

/// One column of the key of a group.
#[derive(Clone, Debug, PartialEq)]
pub struct GroupKey {
    /// Its name. Without one, a column keeps its own, and an expression is named by its text.
    pub name: Option<String>,
    /// Its value in each row.
    pub value: Expr,
}

impl GroupKey {
    /// A column, under its own name.
    pub fn column(name: &str) -> Self {
        Self {
            name: None,
            value: Expr::new(ExprNode::Column(name.into())),
        }
    }
}

impl fmt::Display for GroupKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(name) = &self.name {
            write!(f, "{} = ", Name(name))?;
        }
        self.value.fmt(f)
    }
}

/// One row for each different key, with the key and then the aggregates.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Aggregation {
    /// Without any, all rows are one group.
    pub keys: Vec<GroupKey>,
    /// The figures of each group.
    pub aggregates: Vec<Aggregate>,
}

impl Aggregation {
    /// What is computed for each row: each key, and then the first argument of each aggregate that
    /// has one.
    pub fn inputs(&self) -> impl Iterator<Item = &Expr> {
        let arguments = self
            .aggregates
            .iter()
            .filter_map(|aggregate| aggregate.arguments.first());
        self.keys.iter().map(|key| &key.value).chain(arguments)
    }
}

impl fmt::Display for Aggregation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let aggregates: Vec<String> = self.aggregates.iter().map(Aggregate::to_string).collect();
        let keys: Vec<String> = self.keys.iter().map(GroupKey::to_string).collect();
        f.write_str(&aggregates.join(", "))?;
        if !keys.is_empty() {
            write!(f, " by {}", keys.join(", "))?;
        }
        Ok(())
    }
}
