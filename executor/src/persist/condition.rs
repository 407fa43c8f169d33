//! A condition as JSON: its Boolean structure, and each literal as a type and exact text.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tamis_core::{
    Result,
    error::usage,
    value::{Value, with_cell},
};
use tamis_parser::syntax::parse_literal;
use tamis_vm::{
    bind::refusal,
    condition::{Condition, Connective, Node, Operator, PatternKind, Predicate, Spanned},
    literal::Literal,
};

use super::{MissingPolicy, VERSION, check_header, parse, pretty};

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub(super) enum Tree {
    And(Vec<Tree>),
    Or(Vec<Tree>),
    Not(Box<Tree>),
    Compare {
        column: String,
        operator: String,
        value: Typed,
    },
    CompareColumns {
        column: String,
        operator: String,
        other: String,
    },
    Between {
        column: String,
        ends: Box<[Typed; 2]>,
    },
    In {
        column: String,
        values: Vec<Typed>,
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
        r#box: [f64; 4],
    },
}

/// A literal. Text stands as it is, and all else as in a condition.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Typed {
    r#type: String,
    text: String,
}

fn type_name(literal: &Literal) -> String {
    match literal {
        Literal::Number(..) => "Number".into(),
        Literal::Other(Value::Missing) => "Null".into(),
        Literal::Other(value) => with_cell(value, |_, data_type| data_type.to_string()),
    }
}

impl Typed {
    pub(super) fn of(literal: &Literal) -> Result<Self> {
        let text = if let Literal::Other(Value::String(text)) = literal {
            text.clone()
        } else {
            literal.to_string()
        };
        let typed = Self {
            r#type: type_name(literal),
            text,
        };
        match typed.literal() {
            Ok(read) if read == *literal => Ok(typed),
            _ => Err(usage(format_args!(
                "the literal {literal} has no text that reads back, so it cannot be stored"
            ))),
        }
    }

    pub(super) fn literal(&self) -> Result<Literal> {
        let literal = if self.r#type == "String" {
            Literal::Other(Value::String(self.text.clone()))
        } else {
            parse_literal(&self.text)?
        };
        if type_name(&literal) == self.r#type {
            Ok(literal)
        } else {
            Err(usage(format_args!(
                "{:?} is not of the type {:?}",
                self.text, self.r#type
            )))
        }
    }
}

impl Tree {
    pub(super) fn of(condition: &Condition) -> Result<Self> {
        match condition.node() {
            Node::Refused(reason) => Err(refusal(reason).error()),
            Node::Not(inner) => Ok(Self::Not(Box::new(Self::of(inner)?))),
            Node::Chain(connective, terms) => {
                terms.iter().map(Self::of).collect::<Result<_>>().map(
                    if *connective == Connective::And {
                        Self::And
                    } else {
                        Self::Or
                    },
                )
            }
            Node::Test(column, predicate) => Self::of_test(column.0.to_string(), predicate),
        }
    }

    #[inline(never)]
    fn of_test(column: String, predicate: &Predicate) -> Result<Self> {
        Ok(match predicate {
            Predicate::Compare(operator, value) => Self::Compare {
                column,
                operator: operator.symbol().into(),
                value: Typed::of(&value.0)?,
            },
            Predicate::CompareColumn(operator, other) => Self::CompareColumns {
                column,
                operator: operator.symbol().into(),
                other: other.0.to_string(),
            },
            Predicate::Between(ends) => Self::Between {
                column,
                ends: Box::new([Typed::of(&ends[0].0)?, Typed::of(&ends[1].0)?]),
            },
            Predicate::In(members) => Self::In {
                column,
                values: members.0.iter().map(Typed::of).collect::<Result<_>>()?,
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
                r#box: *corners,
            },
        })
    }

    pub(super) fn condition(&self) -> Result<Condition> {
        let chain = |connective, terms: &[Self]| {
            Ok(Condition::chain(
                connective,
                terms
                    .iter()
                    .map(Self::condition)
                    .collect::<Result<Vec<_>>>()?,
            ))
        };
        match self {
            Self::And(terms) => chain(Connective::And, terms),
            Self::Or(terms) => chain(Connective::Or, terms),
            Self::Not(inner) => Ok(!inner.condition()?),
            test => test.test(),
        }
    }

    #[inline(never)]
    fn test(&self) -> Result<Condition> {
        let name = |name: &str| Spanned::from(Arc::<str>::from(name));
        let unknown = |word: &str| usage(format_args!("{word:?} is not an operator"));
        let operator = |symbol: &str| {
            Operator::ALL
                .into_iter()
                .find(|operator| operator.symbol() == symbol)
                .ok_or_else(|| unknown(symbol))
        };
        let (column, predicate) = match self {
            Self::Compare {
                column,
                operator: symbol,
                value,
            } => (
                column,
                Predicate::Compare(operator(symbol)?, value.literal()?.into()),
            ),
            Self::CompareColumns {
                column,
                operator: symbol,
                other,
            } => (
                column,
                Predicate::CompareColumn(operator(symbol)?, name(other)),
            ),
            Self::Between { column, ends } => (
                column,
                Predicate::Between(Box::new([
                    ends[0].literal()?.into(),
                    ends[1].literal()?.into(),
                ])),
            ),
            Self::In { column, values } => (
                column,
                Predicate::In(
                    values
                        .iter()
                        .map(Typed::literal)
                        .collect::<Result<Vec<_>>>()?
                        .into(),
                ),
            ),
            Self::IsMissing(column) => (column, Predicate::IsMissing),
            Self::IsTrue(column) => (column, Predicate::IsTrue),
            Self::IsNan(column) => (column, Predicate::IsNan),
            Self::Pattern {
                column,
                operator,
                pattern,
            } => {
                let kind = PatternKind::ALL
                    .into_iter()
                    .find(|kind| kind.word() == operator)
                    .ok_or_else(|| unknown(operator))?;
                (column, Predicate::Pattern(kind, pattern.clone().into()))
            }
            Self::Intersects { column, r#box } => (column, Predicate::Intersects(*r#box)),
            Self::And(_) | Self::Or(_) | Self::Not(_) => return self.condition(),
        };
        Ok(Condition::test(name(column), predicate))
    }
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Stored {
    tamis: String,
    version: u64,
    missing_policy: MissingPolicy,
    condition: Tree,
}

pub fn condition_to_json(condition: &Condition) -> Result<String> {
    pretty(&Stored {
        tamis: "condition".into(),
        version: VERSION,
        missing_policy: MissingPolicy::KleeneKeepTrue,
        condition: Tree::of(condition)?,
    })
}

pub fn condition_from_json(json: &str) -> Result<Condition> {
    check_header(json, "condition", VERSION)?;
    parse::<Stored>(json)?.condition.condition()
}
