//! The trees of conditions and expressions, which may hold each other, and the ways to build them.
//!
//! Building never fails. A tree that exceeds a limit is replaced by a [`Node::Refused`], which the
//! binder reports. **Every constructor must keep to those limits**: code that walks a tree is
//! recursive, and relies on them not to overflow the stack.

use std::{collections::VecDeque, ops::Not, sync::Arc};

use tamis_core::{error::Span, value::Value};

use super::{
    function::{AggregateFunction, Function},
    predicate::{Arithmetic, Operator, Predicate, Question, Spanned, TableColumns},
};
use crate::literal::Literal;

/// The levels of nesting that a condition may have. It limits the stack that a walk needs.
pub const MAX_DEPTH: usize = 256;

/// The nodes that a condition may have. A shared subtree counts each time that it is used, so this
/// limits the time that a walk takes.
pub const MAX_NODES: usize = 1_000_000;

/// The members that the list of an `in` may have. It limits the memory that binding needs.
pub const MAX_MEMBERS: usize = 10_000_000;

/// The message for a condition that exceeds [`MAX_DEPTH`].
pub const TOO_DEEP: &str = "the condition exceeds the limit on nesting, which is 256 levels";

/// The message for a condition that exceeds [`MAX_NODES`].
pub const TOO_MANY_NODES: &str = "the condition exceeds the limit of 1,000,000 nodes";

/// The message for a list that exceeds [`MAX_MEMBERS`].
pub const TOO_MANY_MEMBERS: &str = "a list exceeds the limit of 10,000,000 members";

/// A condition on the columns of a row. Clones share the tree.
#[derive(Clone, Debug, PartialEq)]
pub struct Condition(Arc<Tree<Node>>);

#[derive(Clone, Debug, PartialEq)]
struct Tree<N> {
    node: N,
    /// The levels below this node.
    depth: usize,
    /// The nodes of the tree, with this one.
    nodes: usize,
}

/// The top of a condition.
#[derive(Clone, Debug, PartialEq)]
pub enum Node {
    /// A predicate on the column of this name.
    Test(Spanned<Arc<str>>, Predicate),
    /// A test on expressions. A test that only a column and literals take part in is a `Test`.
    Computed(Question, Vec<Expr>),
    /// The negation of a condition.
    Not(Condition),
    /// Terms joined by one connective. No term is itself a chain of that connective. With no terms,
    /// `And` is true and `Or` is false.
    Chain(Connective, VecDeque<Condition>),
    /// Stands in for a tree that exceeds a limit. The text names the limit.
    Refused(&'static str),
}

/// What joins the terms of a chain.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Connective {
    /// Every term must be true.
    And,
    /// At least one term must be true.
    Or,
}

impl Connective {
    /// Its keyword.
    pub fn word(self) -> &'static str {
        match self {
            Self::And => "and",
            Self::Or => "or",
        }
    }

    /// The value of a chain with no terms: true for `and`, and false for `or`.
    #[inline(always)]
    pub fn identity(self) -> bool {
        self == Self::And
    }

    /// The connective whose [`identity`](Self::identity) is `truth`.
    pub fn with_identity(truth: bool) -> Self {
        if truth { Self::And } else { Self::Or }
    }

    /// `or` for `and`, and `and` for `or`.
    pub fn opposite(self) -> Self {
        match self {
            Self::And => Self::Or,
            Self::Or => Self::And,
        }
    }
}

/// The terms that a condition adds to a chain.
struct Terms {
    list: VecDeque<Condition>,
    /// The depth of the deepest term.
    depth: usize,
    /// The nodes of all the terms.
    nodes: usize,
}

impl Condition {
    fn within_limits(tree: Tree<Node>) -> Self {
        match exceeded_limit(tree.depth, tree.nodes) {
            Some(limit) => Self::refused(limit),
            None => Self(Arc::new(tree)),
        }
    }

    pub(super) fn computed(question: Question, operands: Vec<Expr>) -> Self {
        if let Some(limit) = operands.iter().find_map(Expr::refusal) {
            return Self::refused(limit);
        }
        let (depth, nodes) = size_above(&operands);
        let node = Node::Computed(question, operands);
        Self::within_limits(Tree { node, depth, nodes })
    }

    fn leaf(node: Node) -> Self {
        Self(Arc::new(Tree {
            node,
            depth: 0,
            nodes: 1,
        }))
    }

    /// A condition that cannot be bound, for this reason.
    pub fn refused(reason: &'static str) -> Self {
        Self::leaf(Node::Refused(reason))
    }

    /// A predicate on one column.
    pub fn test(column: Spanned<Arc<str>>, predicate: Predicate) -> Self {
        if let Predicate::In(Spanned(members, _)) = &predicate
            && members.len() > MAX_MEMBERS
        {
            return Self::refused(TOO_MANY_MEMBERS);
        }
        Self::leaf(Node::Test(column, predicate))
    }

    /// The condition that is always true, or always false.
    pub fn constant(truth: bool) -> Self {
        Self::leaf(Node::Chain(
            Connective::with_identity(truth),
            VecDeque::new(),
        ))
    }

    /// Joins any number of terms with one connective.
    pub fn chain(connective: Connective, terms: impl IntoIterator<Item = Self>) -> Self {
        let mut chain = Self::constant(connective.identity());
        for term in terms {
            chain = chain.join(connective, term);
        }
        chain
    }

    /// Joins two conditions. If either is a chain of the same connective, it is flattened.
    pub fn join(self, connective: Connective, other: Self) -> Self {
        if self.refusal().is_some() {
            return self;
        }
        if other.refusal().is_some() {
            return other;
        }
        let left = self.into_terms(connective);
        let right = other.into_terms(connective);
        let terms = concatenate(left.list, right.list);
        match terms.len() {
            0 => Self::constant(connective.identity()),
            1 => terms[0].clone(),
            _ => Self::within_limits(Tree {
                node: Node::Chain(connective, terms),
                depth: left.depth.max(right.depth) + 1,
                nodes: left.nodes + right.nodes + 1,
            }),
        }
    }

    /// Its own terms if it is a chain of `connective`, and otherwise itself as the only term.
    fn into_terms(self, connective: Connective) -> Terms {
        let depth = self.0.depth;
        let nodes = self.0.nodes;
        if !matches!(self.node(), Node::Chain(own, _) if *own == connective) {
            return Terms {
                list: VecDeque::from([self]),
                depth,
                nodes,
            };
        }
        let Node::Chain(_, list) = Arc::unwrap_or_clone(self.0).node else {
            unreachable!("the node was just seen to be a chain");
        };
        Terms {
            list,
            depth: depth.saturating_sub(1),
            nodes: nodes - 1,
        }
    }

    /// The top of the tree.
    pub fn node(&self) -> &Node {
        &self.0.node
    }

    /// The message for the limit that this condition exceeds, if any.
    pub fn refusal(&self) -> Option<&'static str> {
        match self.node() {
            Node::Refused(reason) => Some(reason),
            _ => None,
        }
    }

    /// The conditions whose `and` this is.
    pub fn conjuncts(&self) -> Vec<Self> {
        self.clone().into_terms(Connective::And).list.into()
    }

    /// Visits each predicate from left to right, with the `not` that stands directly before it.
    pub fn visit_predicates(&self, visit: &mut impl FnMut(&Self)) {
        match self.node() {
            Node::Not(inner) if !matches!(inner.node(), Node::Test(..) | Node::Computed(..)) => {
                inner.visit_predicates(visit)
            }
            Node::Chain(_, terms) => {
                for term in terms {
                    term.visit_predicates(visit);
                }
            }
            _ => visit(self),
        }
    }
}

/// Moves the shorter list onto the longer, so a chain built from either end takes linear time.
fn concatenate(
    mut left: VecDeque<Condition>,
    mut right: VecDeque<Condition>,
) -> VecDeque<Condition> {
    if left.len() >= right.len() {
        left.append(&mut right);
        return left;
    }
    for term in left.into_iter().rev() {
        right.push_front(term);
    }
    right
}

impl Not for Condition {
    type Output = Self;

    fn not(self) -> Self {
        if self.refusal().is_some() {
            return self;
        }
        Self::within_limits(Tree {
            depth: self.0.depth + 1,
            nodes: self.0.nodes + 1,
            node: Node::Not(self),
        })
    }
}

/// An expression: a value for each row. Clones share the tree.
///
/// A tree that exceeds a limit is replaced by a condition that is refused.
#[derive(Clone, Debug, PartialEq)]
pub struct Expr(Arc<Tree<ExprNode>>, Span);

/// The top of an expression.
#[derive(Clone, Debug, PartialEq)]
pub enum ExprNode {
    /// The column of this name.
    Column(Arc<str>),
    /// A constant.
    Literal(Literal),
    /// `-a`.
    Negate(Expr),
    /// `a + b`, `a * b` and the like.
    Binary(Arithmetic, [Expr; 2]),
    /// A function and its arguments.
    Call(&'static Function, Vec<Expr>),
    /// An aggregate and its arguments. It must be replaced by its result before binding.
    Aggregate(AggregateFunction, Vec<Expr>),
    /// A condition as a Bool, which is missing where the condition is unknown.
    Condition(Condition),
}

impl ExprNode {
    fn operands(&self) -> &[Expr] {
        match self {
            Self::Column(_) | Self::Literal(_) | Self::Condition(_) => &[],
            Self::Negate(operand) => std::slice::from_ref(operand),
            Self::Binary(_, operands) => operands,
            Self::Call(_, arguments) | Self::Aggregate(_, arguments) => arguments,
        }
    }
}

/// The depth and the nodes of a tree that has these operands.
fn size_above(operands: &[Expr]) -> (usize, usize) {
    let depth = operands.iter().map(|operand| operand.0.depth + 1).max();
    let nodes: usize = operands.iter().map(|operand| operand.0.nodes).sum();
    (depth.unwrap_or(0), nodes + 1)
}

impl Expr {
    /// The expression with this at its top. A condition that is only a Bool column or a constant
    /// becomes that, so that each text has one tree.
    pub fn new(node: ExprNode) -> Self {
        if let ExprNode::Condition(condition) = &node {
            return Self::of_condition(condition);
        }
        let operands = node.operands();
        if let Some(refused) = operands.iter().find(|operand| operand.refusal().is_some()) {
            return refused.clone();
        }
        let (depth, nodes) = size_above(operands);
        match exceeded_limit(depth, nodes) {
            Some(limit) => Self::of_condition(&Condition::refused(limit)),
            None => Self(Arc::new(Tree { node, depth, nodes }), Span::default()),
        }
    }

    /// The column of this name.
    pub fn column(name: &str) -> Self {
        Self::new(ExprNode::Column(name.into()))
    }

    /// A call of a function, which the table must have.
    pub fn call(name: &str, arguments: Vec<Self>) -> Self {
        let function = Function::named(name).expect("the table has this function");
        Self::new(ExprNode::Call(function, arguments))
    }

    fn of_condition(condition: &Condition) -> Self {
        match condition.node() {
            Node::Test(Spanned(name, span), Predicate::IsTrue) => {
                Self::new(ExprNode::Column(name.clone())).at(span.clone())
            }
            Node::Computed(Question::Predicate(Predicate::IsTrue), operands) => operands[0].clone(),
            Node::Chain(connective, terms) if terms.is_empty() => {
                Self::new(ExprNode::Literal(Value::Bool(connective.identity()).into()))
            }
            _ => {
                let tree = Tree {
                    node: ExprNode::Condition(condition.clone()),
                    depth: condition.0.depth,
                    nodes: condition.0.nodes,
                };
                Self(Arc::new(tree), Span::default())
            }
        }
    }

    /// The same expression, parsed from this text.
    pub fn at(self, span: Span) -> Self {
        Self(self.0, span)
    }

    /// The top of the tree.
    pub fn node(&self) -> &ExprNode {
        &self.0.node
    }

    /// The expressions directly below its top.
    pub fn operands(&self) -> &[Self] {
        self.node().operands()
    }

    /// The text that it was parsed from.
    pub fn span(&self) -> &Span {
        &self.1
    }

    /// The levels below its top, and the number of its nodes.
    pub fn size(&self) -> (usize, usize) {
        (self.0.depth, self.0.nodes)
    }

    /// The message for the limit that this expression exceeds, if any.
    pub fn refusal(&self) -> Option<&'static str> {
        match self.node() {
            ExprNode::Condition(condition) => condition.refusal(),
            _ => None,
        }
    }

    /// The text that it is, if it is a constant one.
    pub fn as_text(&self) -> Option<&str> {
        match self.node() {
            ExprNode::Literal(Literal::Other(Value::String(text))) => Some(text),
            _ => None,
        }
    }

    fn as_column(&self) -> Option<Spanned<Arc<str>>> {
        match self.node() {
            ExprNode::Column(name) => Some(Spanned(name.clone(), self.1.clone())),
            _ => None,
        }
    }

    fn as_literal(&self) -> Option<Spanned<Literal>> {
        match self.node() {
            ExprNode::Literal(literal) => Some(Spanned(literal.clone(), self.1.clone())),
            _ => None,
        }
    }

    /// The condition that it compares with `other` in this way.
    pub fn compare(self, operator: Operator, other: Self) -> Condition {
        if let Some(column) = self.as_column() {
            if let Some(literal) = other.as_literal() {
                return Condition::test(column, Predicate::Compare(operator, literal));
            }
            if let Some(other) = other.as_column() {
                return Condition::test(column, Predicate::CompareColumn(operator, other));
            }
        }
        if let (Some(literal), Some(column)) = (self.as_literal(), other.as_column()) {
            return Condition::test(column, Predicate::Compare(operator.flipped(), literal));
        }
        Condition::computed(Question::Compare(operator), vec![self, other])
    }

    /// The condition that it is from `low` to `high`.
    pub fn between(self, low: Self, high: Self) -> Condition {
        match (self.as_column(), low.as_literal(), high.as_literal()) {
            (Some(column), Some(low), Some(high)) => {
                Condition::test(column, Predicate::Between(Box::new([low, high])))
            }
            _ => Condition::computed(Question::Between, vec![self, low, high]),
        }
    }

    /// The condition that it satisfies a predicate, which must not be a comparison or a range.
    pub fn test(self, predicate: Predicate) -> Condition {
        if let Some(column) = self.as_column() {
            return Condition::test(column, predicate);
        }
        match (self.node(), &predicate) {
            (ExprNode::Condition(condition), Predicate::IsTrue) => condition.clone(),
            (ExprNode::Literal(Literal::Other(Value::Bool(truth))), Predicate::IsTrue) => {
                Condition::constant(*truth)
            }
            (_, Predicate::In(Spanned(members, _))) if members.len() > MAX_MEMBERS => {
                Condition::refused(TOO_MANY_MEMBERS)
            }
            _ => Condition::computed(Question::Predicate(predicate), vec![self]),
        }
    }

    /// The condition that it is true, is false or, for `None`, is unknown.
    pub fn is(self, truth: Option<bool>) -> Condition {
        Condition::computed(Question::Is(truth), vec![self])
    }

    /// The condition that some values are a key of another table.
    pub fn in_table(values: Vec<Self>, table: Spanned<TableColumns>) -> Condition {
        Condition::computed(Question::InTable(table), values)
    }
}

impl From<Condition> for Expr {
    fn from(condition: Condition) -> Self {
        Self::of_condition(&condition)
    }
}

/// The message for the limit that a tree of this size exceeds, if any.
pub fn exceeded_limit(depth: usize, nodes: usize) -> Option<&'static str> {
    if depth > MAX_DEPTH {
        Some(TOO_DEEP)
    } else if nodes > MAX_NODES {
        Some(TOO_MANY_NODES)
    } else {
        None
    }
}
