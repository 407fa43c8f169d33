//! A condition as JSON: a tree of `and`, `or` and `not`, with tests at its leaves.
//!
//! The conversions recurse once for each level of the tree. **The functions for the leaves must not
//! be inlined**, or their large frames would be on the stack at every level.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tamis_core::Result;
use tamis_vm::condition::{Condition, Connective, Node, Operator, PatternKind, Predicate, Spanned};

use super::{
    error::PersistError,
    json::{check_header, parse, pretty},
    literal::{StoredExpr, StoredLiteral},
};

const KIND: &str = "condition";

/// The version that is written. It can hold all that version 1 can, in the same form.
const VERSION: u64 = 2;

/// How a condition treats missing values. There is only one policy, which is stored so that a
/// document says what it means.
#[derive(Serialize, Deserialize)]
pub enum MissingPolicy {
    /// `and`, `or` and `not` follow Kleene's logic, and a row is kept only if the result is true.
    #[serde(rename = "kleene-keep-true")]
    KleeneKeepTrue,
}

/// The document.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Stored {
    tamis: String,
    version: u64,
    missing_policy: MissingPolicy,
    condition: Tree,
}

/// Writes a condition as a document of its own.
pub fn condition_to_json(condition: &Condition) -> Result<String> {
    let tree = Tree::new(condition)?;
    pretty(&Stored {
        tamis: KIND.into(),
        version: VERSION,
        missing_policy: MissingPolicy::KleeneKeepTrue,
        condition: tree,
    })
}

/// Reads what [`condition_to_json`] wrote.
pub fn condition_from_json(json: &str) -> Result<Condition> {
    check_header(json, KIND, VERSION)?;
    parse::<Stored>(json)?.condition.to_condition()
}

/// A stored condition. Each variant after `Expression` mirrors a [`Predicate`], and one that holds only a
/// `String` holds the name of its column.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Tree {
    And(Vec<Tree>),
    Or(Vec<Tree>),
    Not(Box<Tree>),
    /// A test on expressions.
    Expression(StoredExpr),
    Compare {
        column: String,
        operator: String,
        value: StoredLiteral,
    },
    CompareColumns {
        column: String,
        operator: String,
        other: String,
    },
    Between {
        column: String,
        ends: Box<[StoredLiteral; 2]>,
    },
    In {
        column: String,
        values: Vec<StoredLiteral>,
    },
    IsMissing(String),
    IsTrue(String),
    IsNan(String),
    Pattern {
        column: String,
        operator: String,
        pattern: String,
    },
    Intersects {
        column: String,
        #[serde(rename = "box")]
        corners: [f64; 4],
    },
}

impl Tree {
    /// The stored form of a condition.
    pub fn new(condition: &Condition) -> Result<Self> {
        match condition.node() {
            Node::Refused(reason) => Err(PersistError::InvalidCondition(reason).into()),
            Node::Not(inner) => Ok(Self::Not(Box::new(Self::new(inner)?))),
            Node::Chain(connective, terms) => {
                let terms = terms.iter().map(Self::new).collect::<Result<_>>()?;
                Ok(match connective {
                    Connective::And => Self::And(terms),
                    Connective::Or => Self::Or(terms),
                })
            }
            Node::Computed(..) => Ok(Self::Expression(StoredExpr::new(
                &condition.clone().into(),
            )?)),
            Node::Test(column, predicate) => Self::from_test(column.0.to_string(), predicate),
        }
    }

    #[inline(never)]
    fn from_test(column: String, predicate: &Predicate) -> Result<Self> {
        Ok(match predicate {
            Predicate::Compare(operator, value) => Self::Compare {
                column,
                operator: operator.symbol().into(),
                value: StoredLiteral::new(&value.0)?,
            },
            Predicate::CompareColumn(operator, other) => Self::CompareColumns {
                column,
                operator: operator.symbol().into(),
                other: other.0.to_string(),
            },
            Predicate::Between(ends) => {
                let low = StoredLiteral::new(&ends[0].0)?;
                let high = StoredLiteral::new(&ends[1].0)?;
                let ends = Box::new([low, high]);
                Self::Between { column, ends }
            }
            Predicate::In(members) => Self::In {
                column,
                values: members
                    .0
                    .iter()
                    .map(StoredLiteral::new)
                    .collect::<Result<_>>()?,
            },
            Predicate::IsMissing => Self::IsMissing(column),
            Predicate::IsTrue => Self::IsTrue(column),
            Predicate::IsNan => Self::IsNan(column),
            Predicate::Pattern(kind, pattern) => Self::Pattern {
                column,
                operator: kind.word().into(),
                pattern: pattern.0.clone(),
            },
            Predicate::Intersects(corners) => Self::Intersects {
                column,
                corners: *corners,
            },
        })
    }

    /// The condition that was stored.
    pub fn to_condition(&self) -> Result<Condition> {
        match self {
            Self::And(terms) => to_chain(Connective::And, terms),
            Self::Or(terms) => to_chain(Connective::Or, terms),
            Self::Not(inner) => Ok(!inner.to_condition()?),
            leaf => leaf.to_test(),
        }
    }

    #[inline(never)]
    fn to_test(&self) -> Result<Condition> {
        let (column, predicate) = match self {
            Self::Compare {
                column,
                operator,
                value,
            } => {
                let operator = parse_operator(operator)?;
                (
                    column,
                    Predicate::Compare(operator, value.to_literal()?.into()),
                )
            }
            Self::CompareColumns {
                column,
                operator,
                other,
            } => {
                let operator = parse_operator(operator)?;
                (
                    column,
                    Predicate::CompareColumn(operator, column_name(other)),
                )
            }
            Self::Between { column, ends } => {
                let low = ends[0].to_literal()?.into();
                let high = ends[1].to_literal()?.into();
                (column, Predicate::Between(Box::new([low, high])))
            }
            Self::In { column, values } => {
                let members = values.iter().map(StoredLiteral::to_literal);
                let members = members.collect::<Result<Vec<_>>>()?;
                (column, Predicate::In(members.into()))
            }
            Self::IsMissing(column) => (column, Predicate::IsMissing),
            Self::IsTrue(column) => (column, Predicate::IsTrue),
            Self::IsNan(column) => (column, Predicate::IsNan),
            Self::Pattern {
                column,
                operator,
                pattern,
            } => {
                let kind = parse_pattern_kind(operator)?;
                (column, Predicate::Pattern(kind, pattern.clone().into()))
            }
            Self::Intersects { column, corners } => (column, Predicate::Intersects(*corners)),
            Self::Expression(expr) => return Ok(expr.to_expr()?.test(Predicate::IsTrue)),
            Self::And(_) | Self::Or(_) | Self::Not(_) => return self.to_condition(),
        };
        Ok(Condition::test(column_name(column), predicate))
    }
}

fn to_chain(connective: Connective, terms: &[Tree]) -> Result<Condition> {
    let terms = terms
        .iter()
        .map(Tree::to_condition)
        .collect::<Result<Vec<_>>>()?;
    Ok(Condition::chain(connective, terms))
}

fn column_name(name: &str) -> Spanned<Arc<str>> {
    Spanned::from(Arc::<str>::from(name))
}

fn parse_operator(symbol: &str) -> Result<Operator, PersistError> {
    Operator::ALL
        .into_iter()
        .find(|operator| operator.symbol() == symbol)
        .ok_or_else(|| PersistError::UnknownOperator(symbol.into()))
}

fn parse_pattern_kind(word: &str) -> Result<PatternKind, PersistError> {
    PatternKind::ALL
        .into_iter()
        .find(|kind| kind.word() == word)
        .ok_or_else(|| PersistError::UnknownOperator(word.into()))
}
