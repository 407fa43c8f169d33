//! Takes the calls that look at earlier rows out of conditions and expressions, and gives each a
//! column.

use tamis_core::{
    Result,
    error::Span,
    schema::{Field, Schema},
    types::DataType,
};
use tamis_vm::{
    bind::Scope,
    condition::{Condition, Expr, ExprNode, Window},
};

use crate::plan::Step;

/// How a column is derived from its arguments.
#[derive(Clone, Debug)]
pub enum Derivation {
    /// From their values in earlier rows. They are the value, if it takes one, and then the key.
    Window(Window),
    /// It is the value of the only one, which is more than a column.
    Value,
}

/// A derived column that a step or a rule asks for.
pub struct Request {
    /// The name of the column, which is the text of its call.
    pub name: String,
    /// The position of the step that asks.
    pub step: usize,
    /// How it is derived.
    pub derivation: Derivation,
    /// What it is derived from.
    pub arguments: Vec<Expr>,
    /// Where the call was written.
    pub span: Span,
}

/// The derived columns that are asked for. The inner call of two comes first.
pub struct Requests {
    source: Schema,
    /// Each takes the next position after the columns of the source.
    pub list: Vec<Request>,
}

impl Requests {
    /// None yet, for a source with these columns.
    pub fn new(source: &Schema) -> Self {
        Self {
            source: source.clone(),
            list: Vec::new(),
        }
    }

    /// The same steps, with columns in the place of the calls.
    pub fn take_from_steps(&mut self, steps: &[Step]) -> Vec<Step> {
        let take = |(position, step): (usize, &Step)| match step {
            _ if step.window().is_none() => step.clone(),
            Step::Filter(condition) => Step::Filter(self.take_from(condition, position)),
            Step::Add(name, expr) => Step::Add(
                name.clone(),
                expr.rewritten(&mut |call| self.take(call, position)),
            ),
            _ => step.clone(),
        };
        steps.iter().enumerate().map(take).collect()
    }

    /// The same for the condition of the step at a position.
    pub fn take_from(&mut self, condition: &Condition, step: usize) -> Condition {
        condition.rewritten(&mut |call| self.take(call, step))
    }

    fn take(&mut self, call: &Expr, step: usize) -> Option<Expr> {
        let ExprNode::Call(function, arguments) = call.node() else {
            return None;
        };
        let window = function
            .window()
            .filter(|_| function.takes(arguments.len()))?;
        Some(self.request(call, Derivation::Window(window), arguments, step))
    }

    /// The column that has the values of an expression in a rule.
    pub fn column_for(&mut self, expr: &Expr) -> Expr {
        let rest = expr.rewritten(&mut |call| self.take(call, 0));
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
        let mut name = call.to_string();
        // The same call sees other rows in another step.
        loop {
            match self.list.iter().find(|request| request.name == name) {
                Some(request) if request.step == step => return Expr::column(&name),
                None if self.source.position(&name).is_none() => break,
                _ => name.push('\''),
            }
        }
        let take_inner = |argument: &Expr| argument.rewritten(&mut |call| self.take(call, step));
        let arguments = arguments.iter().map(take_inner).collect();
        let column = Expr::column(&name);
        self.list.push(Request {
            name,
            step,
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
