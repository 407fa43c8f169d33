//! A condition as it was written: an immutable tree that names columns.
//!
//! Building never fails. A tree that passes a limit is replaced by a node that binding refuses, so
//! no tree is ever deep enough to overflow the stack.

use std::{collections::VecDeque, fmt, ops::Not, sync::Arc};

use crate::literal::Literal;
use tamis_core::{error::Span, name::Name, text::Quoted};

pub const MAX_DEPTH: usize = 256;
pub const MAX_NODES: usize = 1_000_000;
pub const MAX_MEMBERS: usize = 10_000_000;

pub const TOO_DEEP: &str = "the condition exceeds the limit on nesting, which is 256 levels";
pub const TOO_MANY_NODES: &str = "the condition exceeds the limit of 1,000,000 nodes";
pub const TOO_MANY_MEMBERS: &str = "a list exceeds the limit of 10,000,000 members";

#[derive(Clone, Debug, PartialEq)]
pub struct Condition(Arc<Tree>);

#[derive(Clone, Debug, PartialEq)]
struct Tree {
    node: Node,
    depth: usize,
    nodes: usize,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Node {
    Test(Spanned<Arc<str>>, Predicate),
    Not(Condition),
    /// No term is a chain of the same connective. With no terms, `And` is true and `Or` is false.
    Chain(Connective, VecDeque<Condition>),
    Refused(&'static str),
}

/// Something, and the words that it was parsed from.
#[derive(Clone, Debug, PartialEq)]
pub struct Spanned<T>(pub T, pub Span);

impl<T> From<T> for Spanned<T> {
    fn from(value: T) -> Self {
        Self(value, Span::default())
    }
}

/// What a test asks of its column.
#[derive(Clone, Debug, PartialEq)]
pub enum Predicate {
    Compare(Operator, Spanned<Literal>),
    CompareColumn(Operator, Spanned<Arc<str>>),
    Between(Box<[Spanned<Literal>; 2]>),
    In(Spanned<Vec<Literal>>),
    IsMissing,
    IsTrue,
    IsNan,
    Pattern(PatternKind, Spanned<String>),
    /// `xmin`, `ymin`, `xmax`, `ymax`.
    Intersects([f64; 4]),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Connective {
    And,
    Or,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    Eq,
    Ne,
    Lt,
    Le,
    Gt,
    Ge,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PatternKind {
    Like,
    Ilike,
    Matches,
}

impl Operator {
    pub const ALL: [Self; 6] = [Self::Eq, Self::Ne, Self::Lt, Self::Le, Self::Gt, Self::Ge];

    pub fn symbol(self) -> &'static str {
        ["=", "!=", "<", "<=", ">", ">="][self as usize]
    }

    /// The operator that says the same with its sides exchanged.
    pub fn flipped(self) -> Self {
        [Self::Eq, Self::Ne, Self::Gt, Self::Ge, Self::Lt, Self::Le][self as usize]
    }
}

impl Connective {
    pub fn word(self) -> &'static str {
        ["and", "or"][self as usize]
    }
}

impl PatternKind {
    pub const ALL: [Self; 3] = [Self::Like, Self::Ilike, Self::Matches];

    pub fn word(self) -> &'static str {
        ["like", "ilike", "matches"][self as usize]
    }
}

impl Condition {
    fn new(node: Node, depth: usize, nodes: usize) -> Self {
        match node {
            _ if depth > MAX_DEPTH => Self::refused(TOO_DEEP),
            _ if nodes > MAX_NODES => Self::refused(TOO_MANY_NODES),
            node => Self(Arc::new(Tree { node, depth, nodes })),
        }
    }

    pub fn refused(reason: &'static str) -> Self {
        Self(Arc::new(Tree {
            node: Node::Refused(reason),
            depth: 0,
            nodes: 1,
        }))
    }

    pub fn test(column: Spanned<Arc<str>>, predicate: Predicate) -> Self {
        match predicate {
            Predicate::In(Spanned(members, _)) if members.len() > MAX_MEMBERS => {
                Self::refused(TOO_MANY_MEMBERS)
            }
            predicate => Self::new(Node::Test(column, predicate), 0, 1),
        }
    }

    pub fn constant(truth: bool) -> Self {
        Self::new(
            Node::Chain(
                if truth {
                    Connective::And
                } else {
                    Connective::Or
                },
                VecDeque::new(),
            ),
            0,
            1,
        )
    }

    pub fn chain(connective: Connective, terms: impl IntoIterator<Item = Self>) -> Self {
        terms.into_iter().fold(
            Self::constant(connective == Connective::And),
            |all, term| all.join(connective, term),
        )
    }

    /// Adds the shorter chain to the longer, so a chain built from either end takes linear time.
    pub fn join(self, connective: Connective, other: Self) -> Self {
        if let Some(refused) = [&self, &other]
            .into_iter()
            .find(|side| side.refusal().is_some())
        {
            return refused.clone();
        }
        let ((mut left, left_depth, left_nodes), (mut right, right_depth, right_nodes)) =
            (self.into_terms(connective), other.into_terms(connective));
        if left.len() >= right.len() {
            left.append(&mut right);
        } else {
            left.into_iter()
                .rev()
                .for_each(|term| right.push_front(term));
            left = right;
        }
        match left.len() {
            0 => Self::constant(connective == Connective::And),
            1 => left[0].clone(),
            _ => Self::new(
                Node::Chain(connective, left),
                left_depth.max(right_depth) + 1,
                left_nodes + right_nodes + 1,
            ),
        }
    }

    /// The terms, their greatest depth and their nodes.
    fn into_terms(self, connective: Connective) -> (VecDeque<Self>, usize, usize) {
        let (depth, nodes) = (self.0.depth, self.0.nodes);
        if !matches!(self.node(), Node::Chain(own, _) if *own == connective) {
            return ([self].into(), depth, nodes);
        }
        match Arc::unwrap_or_clone(self.0).node {
            Node::Chain(_, terms) => (terms, depth.saturating_sub(1), nodes - 1),
            _ => unreachable!("the node was just seen to be a chain"),
        }
    }

    pub fn node(&self) -> &Node {
        &self.0.node
    }

    /// The limit that this condition passes.
    pub fn refusal(&self) -> Option<&'static str> {
        if let Node::Refused(reason) = self.node() {
            Some(reason)
        } else {
            None
        }
    }

    /// The conditions whose `and` this is.
    pub fn conjuncts(&self) -> Vec<Self> {
        self.clone().into_terms(Connective::And).0.into()
    }

    /// Each test, left to right, with the `not` that stands directly before it.
    pub fn visit_tests(&self, visit: &mut impl FnMut(&Self)) {
        match self.node() {
            Node::Not(inner) if !matches!(inner.node(), Node::Test(..)) => inner.visit_tests(visit),
            Node::Chain(_, terms) => terms.iter().for_each(|term| term.visit_tests(visit)),
            _ => visit(self),
        }
    }
}

impl Not for Condition {
    type Output = Self;

    fn not(self) -> Self {
        let (depth, nodes) = (self.0.depth + 1, self.0.nodes + 1);
        if self.refusal().is_some() {
            self
        } else {
            Self::new(Node::Not(self), depth, nodes)
        }
    }
}

fn write_test(
    f: &mut fmt::Formatter<'_>,
    name: Name<'_>,
    predicate: &Predicate,
    not: &str,
) -> fmt::Result {
    match predicate {
        Predicate::Compare(operator, literal) => {
            write!(f, "{not}{name} {} {}", operator.symbol(), literal.0)
        }
        Predicate::CompareColumn(operator, other) => {
            write!(f, "{not}{name} {} {}", operator.symbol(), Name(&other.0))
        }
        Predicate::Between(ends) => {
            write!(f, "{name} {not}between {} and {}", ends[0].0, ends[1].0)
        }
        Predicate::In(members) => {
            write!(f, "{name} {not}in (")?;
            for (index, member) in members.0.iter().enumerate() {
                write!(f, "{}{member}", if index > 0 { ", " } else { "" })?;
            }
            f.write_str(")")
        }
        Predicate::IsMissing => write!(f, "{name} is {not}missing"),
        Predicate::IsTrue => write!(f, "{not}{name}"),
        Predicate::IsNan => write!(f, "{name} is {not}nan"),
        Predicate::Pattern(kind, pattern) => write!(
            f,
            "{name} {not}{} {}",
            kind.word(),
            Quoted('\'', &pattern.0)
        ),
        Predicate::Intersects([a, b, c, d]) => {
            write!(f, "{not}intersects({name}, {a:?}, {b:?}, {c:?}, {d:?})")
        }
    }
}

impl fmt::Display for Condition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let write_term = |f: &mut fmt::Formatter<'_>, term: &Self| match term.node() {
            Node::Chain(_, terms) if !terms.is_empty() => write!(f, "({term})"),
            _ => term.fmt(f),
        };
        match self.node() {
            Node::Test(column, predicate) => write_test(f, Name(&column.0), predicate, ""),
            Node::Not(inner) => match inner.node() {
                Node::Test(column, predicate) => write_test(f, Name(&column.0), predicate, "not "),
                _ => f.write_str("not ").and_then(|()| write_term(f, inner)),
            },
            Node::Chain(connective, terms) if terms.is_empty() => {
                write!(f, "{}", *connective == Connective::And)
            }
            Node::Chain(connective, terms) => {
                terms.iter().enumerate().try_for_each(|(index, term)| {
                    if index > 0 {
                        write!(f, " {} ", connective.word())?;
                    }
                    write_term(f, term)
                })
            }
            Node::Refused(reason) => write!(f, "<{reason}>"),
        }
    }
}
