//! Gives other names to the columns that a condition or an expression names.

use std::sync::Arc;

use super::{
    predicate::{Predicate, Question, Spanned},
    tree::{Condition, Expr, ExprNode, Node},
};

/// The new name of a column, or `None` if it keeps its name.
type Renaming<'a> = &'a dyn Fn(&str) -> Option<Arc<str>>;

impl Condition {
    /// The same condition on other columns. Each part keeps its place in the text.
    pub fn renamed(&self, rename: Renaming<'_>) -> Self {
        let column = |Spanned(name, span): &Spanned<Arc<str>>| {
            Spanned(rename(name).unwrap_or_else(|| name.clone()), span.clone())
        };
        match self.node() {
            Node::Test(name, Predicate::CompareColumn(operator, other)) => Self::test(
                column(name),
                Predicate::CompareColumn(*operator, column(other)),
            ),
            Node::Test(name, predicate) => Self::test(column(name), predicate.clone()),
            Node::Computed(question, operands) => {
                let operands = operands.iter().map(|operand| operand.renamed(rename));
                Self::computed(Question::clone(question), operands.collect())
            }
            Node::Not(inner) => !inner.renamed(rename),
            Node::Chain(connective, terms) => {
                Self::chain(*connective, terms.iter().map(|term| term.renamed(rename)))
            }
            Node::Refused(_) => self.clone(),
        }
    }
}

impl Expr {
    /// The same expression of other columns. Each part keeps its place in the text.
    pub fn renamed(&self, rename: Renaming<'_>) -> Self {
        let of = |operand: &Self| operand.renamed(rename);
        let node = match self.node() {
            ExprNode::Column(name) => {
                ExprNode::Column(rename(name).unwrap_or_else(|| name.clone()))
            }
            ExprNode::Literal(_) => return self.clone(),
            ExprNode::Negate(operand) => ExprNode::Negate(of(operand)),
            ExprNode::Binary(operator, operands) => {
                ExprNode::Binary(*operator, operands.each_ref().map(of))
            }
            ExprNode::Call(function, arguments) => {
                ExprNode::Call(function, arguments.iter().map(of).collect())
            }
            ExprNode::Condition(condition) => ExprNode::Condition(condition.renamed(rename)),
        };
        Self::new(node).at(self.span().clone())
    }
}
