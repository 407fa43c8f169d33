//! The tree of a condition, and the ways to build one.
//!
//! Building never fails. A tree that exceeds a limit is replaced by a [`Node::Refused`], which the
//! binder reports. **Every constructor must keep to those limits**: code that walks a tree is
//! recursive, and relies on them not to overflow the stack.

use std::{collections::VecDeque, ops::Not, sync::Arc};

use super::predicate::{Predicate, Spanned};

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
pub struct Condition(Arc<Tree>);

#[derive(Clone, Debug, PartialEq)]
struct Tree {
    node: Node,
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
    fn within_limits(tree: Tree) -> Self {
        if tree.depth > MAX_DEPTH {
            return Self::refused(TOO_DEEP);
        }
        if tree.nodes > MAX_NODES {
            return Self::refused(TOO_MANY_NODES);
        }
        Self(Arc::new(tree))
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
            Node::Not(inner) if !matches!(inner.node(), Node::Test(..)) => {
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
