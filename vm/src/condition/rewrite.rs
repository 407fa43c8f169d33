//! Replaces parts of a condition or an expression. Each part keeps its place in the text.

use std::sync::Arc;

use super::{
    function::Window,
    predicate::{Predicate, Question, Spanned},
    tree::{Condition, Expr, ExprNode, Node},
};

/// The new name of a column, or `None` if it keeps its name.
type Renaming<'a> = &'a dyn Fn(&str) -> Option<Arc<str>>;

/// What stands in for an expression, or `None` if its operands are to be asked about in turn.
type Rewriting<'a> = &'a mut dyn FnMut(&Expr) -> Option<Expr>;

impl Condition {
    /// The same condition on other columns.
    pub fn renamed(&self, rename: Renaming<'_>) -> Self {
        self.rewritten(&mut |expr| expr.as_renamed_column(rename))
    }

    /// The condition with some of its expressions replaced, as if it had been written so.
    pub fn rewritten(&self, rewrite: Rewriting<'_>) -> Self {
        match self.node() {
            Node::Test(name, predicate) => rewritten_test(name, predicate, rewrite),
            Node::Computed(question, operands) => {
                let operands = operands.iter().map(|operand| operand.rewritten(rewrite));
                asked(question, operands.collect())
            }
            Node::Not(inner) => !inner.rewritten(rewrite),
            Node::Chain(connective, terms) => {
                let terms = terms.iter().map(|term| term.rewritten(rewrite));
                Self::chain(*connective, terms)
            }
            Node::Refused(_) => self.clone(),
        }
    }

    /// If it is a test on `prev(x)`, the same test on `x`, which asks the same of that column.
    pub fn on_present_row(&self) -> Option<Self> {
        let Node::Computed(question, operands) = self.node() else {
            return None;
        };
        operands.iter().find_map(Expr::argument_of_prev)?;
        let values = operands
            .iter()
            .map(|own| own.argument_of_prev().unwrap_or(own).clone());
        Some(asked(question, values.collect()))
    }
}

// Inlining this and the next would add their many locals to each frame of the recursion.
#[inline(never)]
fn rewritten_test(
    name: &Spanned<Arc<str>>,
    predicate: &Predicate,
    rewrite: Rewriting<'_>,
) -> Condition {
    let mut value = |Spanned(name, span): &Spanned<Arc<str>>| {
        Expr::column(name).at(span.clone()).rewritten(rewrite)
    };
    let constant = |Spanned(literal, span)| Expr::new(ExprNode::Literal(literal)).at(span);
    let subject = value(name);
    match predicate.clone() {
        Predicate::CompareColumn(operator, other) => subject.compare(operator, value(&other)),
        Predicate::Compare(operator, literal) => subject.compare(operator, constant(literal)),
        Predicate::Between(ends) => {
            let [low, high] = ends.map(constant);
            subject.between(low, high)
        }
        predicate => subject.test(predicate),
    }
}

#[inline(never)]
fn asked(question: &Question, operands: Vec<Expr>) -> Condition {
    match (question, &operands[..]) {
        (Question::Compare(operator), [left, right]) => {
            left.clone().compare(*operator, right.clone())
        }
        (Question::Between, [value, low, high]) => value.clone().between(low.clone(), high.clone()),
        (Question::Predicate(predicate), [value]) => value.clone().test(predicate.clone()),
        _ => Condition::computed(question.clone(), operands),
    }
}

impl Expr {
    /// The same expression of other columns.
    pub fn renamed(&self, rename: Renaming<'_>) -> Self {
        self.rewritten(&mut |expr| expr.as_renamed_column(rename))
    }

    /// The `x` of `prev(x)`, if it is such a call.
    pub fn argument_of_prev(&self) -> Option<&Self> {
        match self.node() {
            ExprNode::Call(function, arguments) if function.window() == Some(Window::Prev) => {
                arguments.first()
            }
            _ => None,
        }
    }

    fn as_renamed_column(&self, rename: Renaming<'_>) -> Option<Self> {
        match self.node() {
            ExprNode::Column(name) => Some(Self::new(ExprNode::Column(rename(name)?))),
            _ => None,
        }
    }

    /// The expression with some of its parts replaced. The outermost are asked about first.
    pub fn rewritten(&self, rewrite: Rewriting<'_>) -> Self {
        if let Some(replacement) = rewrite(self) {
            return replacement.at(self.span().clone());
        }
        let mut of = |operand: &Self| operand.rewritten(rewrite);
        let node = match self.node() {
            ExprNode::Column(_) | ExprNode::Literal(_) => return self.clone(),
            ExprNode::Negate(operand) => ExprNode::Negate(of(operand)),
            ExprNode::Binary(operator, operands) => {
                ExprNode::Binary(*operator, operands.each_ref().map(of))
            }
            ExprNode::Call(function, arguments) => {
                ExprNode::Call(function, arguments.iter().map(of).collect())
            }
            ExprNode::Aggregate(function, arguments) => {
                ExprNode::Aggregate(*function, arguments.iter().map(of).collect())
            }
            ExprNode::Condition(condition) => ExprNode::Condition(condition.rewritten(rewrite)),
        };
        Self::new(node).at(self.span().clone())
    }
}
