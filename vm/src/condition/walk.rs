//! Finds the columns, the other tables and the functions that a condition or an expression names.

use super::{
    function::{AggregateFunction, Function, Parameter},
    predicate::{Predicate, Question, Spanned, TableColumns},
    tree::{Condition, Expr, ExprNode, Node},
};

/// Something outside a tree that the tree names.
#[derive(Clone, Copy, Debug)]
pub enum Mention<'a> {
    /// A column, and what its place in an expression needs it to be.
    Column(&'a str, Parameter),
    /// Some columns of another table.
    Table(&'a TableColumns),
    /// A function that is called.
    Function(&'static Function),
    /// An aggregate that is called.
    Aggregate(AggregateFunction),
}

impl Condition {
    /// Visits each column, table and function that it names, from left to right.
    pub fn visit_names<'a>(&'a self, visit: &mut dyn FnMut(Mention<'a>)) {
        match self.node() {
            Node::Test(Spanned(name, _), predicate) => {
                visit(Mention::Column(name, Parameter::Any));
                if let Predicate::CompareColumn(_, Spanned(other, _)) = predicate {
                    visit(Mention::Column(other, Parameter::Any));
                }
            }
            Node::Computed(question, operands) => {
                for operand in operands {
                    operand.visit_names(visit);
                }
                if let Question::InTable(Spanned(table, _)) = question {
                    visit(Mention::Table(table));
                }
            }
            Node::Not(inner) => inner.visit_names(visit),
            Node::Chain(_, terms) => {
                for term in terms {
                    term.visit_names(visit);
                }
            }
            Node::Refused(_) => {}
        }
    }
}

impl Expr {
    /// Whether it holds an aggregate.
    pub fn has_aggregate(&self) -> bool {
        let mut has_any = false;
        self.visit_names(&mut |mention| has_any |= matches!(mention, Mention::Aggregate(_)));
        has_any
    }

    /// Visits each column, table and function that it names, from left to right.
    pub fn visit_names<'a>(&'a self, visit: &mut dyn FnMut(Mention<'a>)) {
        self.visit_as(Parameter::Any, visit);
    }

    fn visit_as<'a>(&'a self, parameter: Parameter, visit: &mut dyn FnMut(Mention<'a>)) {
        match self.node() {
            ExprNode::Column(name) => visit(Mention::Column(name, parameter)),
            ExprNode::Negate(operand) => operand.visit_as(Parameter::Number, visit),
            ExprNode::Binary(_, operands) => {
                for operand in operands {
                    operand.visit_as(Parameter::Number, visit);
                }
            }
            ExprNode::Call(function, arguments) => {
                visit(Mention::Function(function));
                for (position, argument) in arguments.iter().enumerate() {
                    argument.visit_as(function.parameter(position), visit);
                }
            }
            ExprNode::Aggregate(function, arguments) => {
                visit(Mention::Aggregate(*function));
                for argument in arguments {
                    argument.visit_names(visit);
                }
            }
            ExprNode::Condition(condition) => condition.visit_names(visit),
            ExprNode::Literal(_) => {}
        }
    }
}
