//! Finds the derived columns that some steps or rules need, and puts the name of each in the place of
//! its call.

use std::{mem, sync::Arc};

use tamis_core::{
    Result,
    error::Span,
    schema::{Field, Schema},
    types::DataType,
};
use tamis_vm::{
    bind::Scope,
    condition::{Condition, Convert, Expr, ExprNode, Window},
};

use super::join::JoinedTable;
use crate::plan::{Join, Step};

/// How a column is derived from its arguments.
#[derive(Clone, Debug)]
pub enum Derivation {
    /// From their values in earlier rows. They are the value, if it takes one, and then the key.
    Window(Window),
    /// It is the value of the only one, which is more than a column.
    Value,
    /// It is the number that they have among the keys of a table.
    KeyNumber(Arc<JoinedTable>),
    /// It is the column at this position of a table. The only argument is the number of the key.
    Joined(Arc<JoinedTable>, usize),
    /// By a conversion, with this type or format.
    Convert(Convert, String),
}

/// A derived column that a step or a rule asks for.
pub struct Request {
    /// The name of the column, which is the text of its call.
    pub name: String,
    /// The position of the step that asks.
    pub step: usize,
    /// How it is derived.
    pub derivation: Derivation,
    /// Whether a value that it cannot convert is a fault of its record.
    pub is_strict: bool,
    /// What holds in the rows that take the branch of `if` in which it stands. Only those are converted.
    pub branch: Vec<Condition>,
    /// What it is derived from.
    pub arguments: Vec<Expr>,
    /// Where the call was written.
    pub span: Span,
}

/// The derived columns that are asked for. The inner call of two comes first.
pub struct Requests {
    source: Schema,
    /// What holds in the branch of `if` that is being searched, if any.
    branch: Vec<Condition>,
    /// Each takes the next position after the columns of the source.
    pub list: Vec<Request>,
}

impl Requests {
    /// None yet, for a source with these columns.
    pub fn new(source: &Schema) -> Self {
        Self {
            source: source.clone(),
            branch: Vec::new(),
            list: Vec::new(),
        }
    }

    /// The same steps, with columns in the place of the calls. `tables` are those of their joins.
    pub fn take_from_steps(&mut self, steps: &[Step], tables: &[Arc<JoinedTable>]) -> Vec<Step> {
        let take = |(position, step): (usize, &Step)| match step {
            Step::Filter(condition) if step.derives_columns() => {
                Step::Filter(self.take_from(condition, position))
            }
            Step::Add(name, expr) if step.derives_columns() => {
                Step::Add(name.clone(), self.take_within(expr, position))
            }
            Step::Join(join) => {
                self.join(join, tables, position);
                step.clone()
            }
            _ => step.clone(),
        };
        steps.iter().enumerate().map(take).collect()
    }

    /// Asks for each named column of the one among `tables` that is for a join.
    pub fn join(&mut self, join: &Join, tables: &[Arc<JoinedTable>], step: usize) {
        let Some(table) = tables.iter().find(|table| table.join == *join) else {
            return;
        };
        let mut push = |name, derivation, arguments| {
            let span = Span::default();
            self.list.push(Request {
                name,
                step,
                derivation,
                is_strict: false,
                branch: Vec::new(),
                arguments,
                span,
            });
        };
        let number = format!("(row of {})", join.table);
        let key = join.key.iter().map(|(own, _)| Expr::column(own));
        push(
            number.clone(),
            Derivation::KeyNumber(table.clone()),
            key.collect(),
        );
        for &column in &table.named {
            let name = format!("{}.{}", join.table, table.schema.fields()[column].name());
            push(
                name,
                Derivation::Joined(table.clone(), column),
                vec![Expr::column(&number)],
            );
        }
    }

    /// The same for the condition of the step at a position.
    pub fn take_from(&mut self, condition: &Condition, step: usize) -> Condition {
        condition.rewritten(&mut |call| self.take(call, step))
    }

    fn take(&mut self, call: &Expr, step: usize) -> Option<Expr> {
        let ExprNode::Call(function, arguments) = call.node() else {
            return None;
        };
        if !function.takes(arguments.len()) {
            return None;
        }
        if let ("if", [condition, then, otherwise]) = (function.name, &arguments[..]) {
            return Some(self.take_from_if(condition, [then, otherwise], step));
        }
        if let Some(window) = function.window() {
            // It needs the rows that take another branch too.
            let branch = mem::take(&mut self.branch);
            let column = self.request(call, Derivation::Window(window), arguments, step);
            self.branch = branch;
            return Some(column);
        }
        let convert = function.convert()?;
        let derivation = Derivation::Convert(convert, arguments[1].as_text()?.into());
        let value = &arguments[..1];
        if convert != Convert::FormatTime {
            return Some(self.request(call, derivation, value, step));
        }
        let parts =
            ["date", "time"].map(|part| Expr::call(part, value.into()).at(call.span().clone()));
        Some(self.request(call, derivation, &parts, step))
    }

    fn take_within(&mut self, expr: &Expr, step: usize) -> Expr {
        expr.rewritten(&mut |call| self.take(call, step))
    }

    fn take_from_if(&mut self, condition: &Expr, values: [&Expr; 2], step: usize) -> Expr {
        let condition = self.take_within(condition, step);
        let holds = condition.clone().is(Some(true));
        let mut arguments = vec![condition];
        for (value, is_taken) in values.into_iter().zip([holds.clone(), !holds]) {
            self.branch.push(is_taken);
            arguments.push(self.take_within(value, step));
            self.branch.pop();
        }
        Expr::call("if", arguments)
    }

    /// The column that has the values of an expression in a rule.
    pub fn column_for(&mut self, expr: &Expr) -> Expr {
        let rest = self.take_within(expr, 0);
        if matches!(rest.node(), ExprNode::Column(_)) {
            return rest;
        }
        self.request(expr, Derivation::Value, &[rest], 0)
    }

    fn request(
        &mut self,
        call: &Expr,
        derivation: Derivation,
        arguments: &[Expr],
        step: usize,
    ) -> Expr {
        let is_strict =
            matches!(derivation, Derivation::Convert(convert, _) if convert != Convert::TryCast);
        let mut name = call.to_string();
        // The same call sees other rows in another step, or in another branch.
        loop {
            match self.list.iter().find(|request| request.name == name) {
                Some(request)
                    if request.step == step && self.branch.starts_with(&request.branch) =>
                {
                    return Expr::column(&name);
                }
                None if self.source.position(&name).is_none() => break,
                _ => name.push('\''),
            }
        }
        let take_inner = |argument: &Expr| self.take_within(argument, step);
        let arguments = arguments.iter().map(take_inner).collect();
        let column = Expr::column(&name);
        self.list.push(Request {
            name,
            step,
            is_strict,
            branch: self.branch.clone(),
            derivation,
            arguments,
            span: call.span().clone(),
        });
        column
    }

    /// Gives each column its position in a scope. Binding finds the types.
    pub fn reserve(&self, scope: &mut Scope) -> Result<()> {
        if self.list.is_empty() {
            return Ok(());
        }
        let fields = self
            .list
            .iter()
            .map(|request| Field::new(&request.name, DataType::Int64));
        scope.extend_source(fields)
    }
}
