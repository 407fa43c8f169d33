//! An aggregation as it was written: its keys and its aggregates, which know no schema.
//!
//! Building one never fails. **Its arguments are counted and checked only when it is bound.**

use std::fmt;

use tamis_core::name::Name;

use super::{
    function::AggregateFunction,
    tree::{Expr, ExprNode},
};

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

/// One column of the result of an aggregation, as the user wrote it: an aggregate, or an expression
/// that holds some.
#[derive(Clone, Debug, PartialEq)]
pub struct Total {
    /// The name of the column.
    pub name: String,
    /// Its value for each group.
    pub value: Expr,
}

/// Text that parses back to it.
impl fmt::Display for Total {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let value = self.value.to_string();
        if value != self.name {
            write!(f, "{} = ", Name(&self.name))?;
        }
        f.write_str(&value)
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
    /// The name of its column in the result.
    pub fn column_name(&self) -> String {
        match (&self.name, self.value.node()) {
            (Some(name), _) => name.clone(),
            (None, ExprNode::Column(name)) => name.to_string(),
            (None, _) => self.value.to_string(),
        }
    }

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
    /// If an expression is an aggregate, the column of the result that has its value. One is added
    /// unless there is one.
    pub fn column_for(&mut self, expr: &Expr) -> Option<Expr> {
        let ExprNode::Aggregate(function, arguments) = expr.node() else {
            return None;
        };
        let is_same = |own: &&Aggregate| own.function == *function && own.arguments == *arguments;
        if let Some(aggregate) = self.aggregates.iter().find(is_same) {
            return Some(Expr::column(&aggregate.name));
        }
        let aggregate = Aggregate::new(*function, arguments.clone());
        let column = Expr::column(&aggregate.name);
        self.aggregates.push(aggregate);
        Some(column)
    }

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
