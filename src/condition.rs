//! Conditions, and the builder for their tests. These wrap the VM's condition tree, which is also
//! what the text syntax is parsed into, so **a built condition equals the same one parsed**.

use std::{fmt, ops, path::Path, str::FromStr, sync::Arc};

use tamis_core::error::in_file;
use tamis_executor::{io::encoding::read_text, persist};
use tamis_parser::syntax::parse_condition;
use tamis_vm::{
    condition as inner,
    condition::{Connective, Operator, PatternKind, Predicate},
};

use crate::{Error, Literal, Result};

/// Says which rows are wanted. It names columns and belongs to no source, so building one never
/// fails: every mistake shows when it is bound, before the first row.
///
/// A test of a missing value is unknown, `&`, `|` and `!` follow Kleene's logic, and only true rows
/// are kept.
///
/// ```
/// use tamis::{Condition, col};
///
/// let is_chosen = col("cohort").is_in(["A", "B"]) | !col("active").is_true();
/// let built = col("age").between(18, 65) & is_chosen;
/// let text = "age between 18 and 65 and (cohort in ('A', 'B') or not active)";
/// let parsed: Condition = text.parse()?;
/// assert_eq!(built, parsed);
/// # Ok::<(), tamis::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Condition(pub(crate) inner::Condition);

impl Condition {
    /// The `and` of any number of conditions, which is true if there are none.
    pub fn all(terms: impl IntoIterator<Item = Self>) -> Self {
        Self(inner::Condition::chain(
            Connective::And,
            terms.into_iter().map(|term| term.0),
        ))
    }

    /// The `or` of any number of conditions, which is false if there are none.
    pub fn any(terms: impl IntoIterator<Item = Self>) -> Self {
        Self(inner::Condition::chain(
            Connective::Or,
            terms.into_iter().map(|term| term.0),
        ))
    }

    /// Reads a file that holds a condition as text or as JSON.
    pub fn from_path(path: impl AsRef<Path>) -> Result<Self> {
        let text = read_text(path.as_ref())?;
        let is_json = text.trim_start().starts_with('{');
        let condition = if is_json {
            Self::from_json(&text)
        } else {
            text.parse()
        };
        condition.map_err(in_file(path.as_ref()))
    }

    /// As versioned JSON, which every later release reads.
    pub fn to_json(&self) -> Result<String> {
        persist::condition_to_json(&self.0)
    }

    /// The condition that [`to_json`](Self::to_json) wrote.
    pub fn from_json(json: &str) -> Result<Self> {
        persist::condition_from_json(json).map(Self)
    }
}

impl FromStr for Condition {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        parse_condition(text).map(Self)
    }
}

/// Text that parses back to an equal condition.
impl fmt::Display for Condition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl ops::BitAnd for Condition {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(self.0.join(Connective::And, other.0))
    }
}

impl ops::BitOr for Condition {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0.join(Connective::Or, other.0))
    }
}

impl ops::Not for Condition {
    type Output = Self;

    fn not(self) -> Self {
        Self(!self.0)
    }
}

/// Names a column, to make a test of it.
pub fn col(name: impl AsRef<str>) -> Col {
    Col(name.as_ref().into())
}

/// A column by name, from [`col`].
#[derive(Clone, Debug)]
pub struct Col(Arc<str>);

/// What a column is compared with: a [`Col`], or anything that makes a [`Literal`].
#[derive(Clone, Debug)]
pub struct Operand(OperandKind);

#[derive(Clone, Debug)]
enum OperandKind {
    Literal(Literal),
    Column(Col),
}

impl<T: Into<Literal>> From<T> for Operand {
    fn from(literal: T) -> Self {
        Self(OperandKind::Literal(literal.into()))
    }
}

impl From<Col> for Operand {
    fn from(column: Col) -> Self {
        Self(OperandKind::Column(column))
    }
}

impl Col {
    fn test(&self, predicate: Predicate) -> Condition {
        Condition(inner::Condition::test(self.0.clone().into(), predicate))
    }

    fn compare(&self, operator: Operator, other: Operand) -> Condition {
        self.test(match other.0 {
            OperandKind::Literal(literal) => Predicate::Compare(operator, literal.0.into()),
            OperandKind::Column(column) => Predicate::CompareColumn(operator, column.0.into()),
        })
    }

    /// The value equals `other`.
    pub fn eq(&self, other: impl Into<Operand>) -> Condition {
        self.compare(Operator::Eq, other.into())
    }

    /// The value differs from `other`.
    pub fn ne(&self, other: impl Into<Operand>) -> Condition {
        self.compare(Operator::Ne, other.into())
    }

    /// The value is less than `other`.
    pub fn lt(&self, other: impl Into<Operand>) -> Condition {
        self.compare(Operator::Lt, other.into())
    }

    /// The value is less than or equal to `other`.
    pub fn le(&self, other: impl Into<Operand>) -> Condition {
        self.compare(Operator::Le, other.into())
    }

    /// The value is greater than `other`.
    pub fn gt(&self, other: impl Into<Operand>) -> Condition {
        self.compare(Operator::Gt, other.into())
    }

    /// The value is greater than or equal to `other`.
    pub fn ge(&self, other: impl Into<Operand>) -> Condition {
        self.compare(Operator::Ge, other.into())
    }

    /// The value is from `min` to `max`, both included. Reversed ends match nothing.
    pub fn between(&self, min: impl Into<Literal>, max: impl Into<Literal>) -> Condition {
        self.test(Predicate::Between(Box::new([
            min.into().0.into(),
            max.into().0.into(),
        ])))
    }

    /// The value equals one of `members`.
    pub fn is_in(&self, members: impl IntoIterator<Item = impl Into<Literal>>) -> Condition {
        // One member too many is enough for binding to refuse the list, which may have no end.
        let members: Vec<_> = members
            .into_iter()
            .take(inner::MAX_MEMBERS + 1)
            .map(|member| member.into().0)
            .collect();
        self.test(Predicate::In(members.into()))
    }

    /// The value is missing. This is never unknown.
    pub fn is_missing(&self) -> Condition {
        self.test(Predicate::IsMissing)
    }

    /// The value is not missing. This is never unknown.
    pub fn is_present(&self) -> Condition {
        !self.is_missing()
    }

    /// The value of a `Bool` column is true.
    pub fn is_true(&self) -> Condition {
        self.test(Predicate::IsTrue)
    }

    /// The value is NaN.
    pub fn is_nan(&self) -> Condition {
        self.test(Predicate::IsNan)
    }

    /// The whole text fits a pattern in which `%` is any text and `_` is any one character.
    pub fn like(&self, pattern: impl Into<String>) -> Condition {
        self.test(Predicate::Pattern(PatternKind::Like, pattern.into().into()))
    }

    /// [`like`](Self::like), in any letter case.
    pub fn ilike(&self, pattern: impl Into<String>) -> Condition {
        self.test(Predicate::Pattern(
            PatternKind::Ilike,
            pattern.into().into(),
        ))
    }

    /// A regular expression matches somewhere in the text.
    pub fn matches(&self, pattern: impl Into<String>) -> Condition {
        self.test(Predicate::Pattern(
            PatternKind::Matches,
            pattern.into().into(),
        ))
    }

    /// A coarse test: false for each Parquet row group whose recorded bounding box misses this one,
    /// and otherwise true. It cannot be negated.
    pub fn intersects(&self, xmin: f64, ymin: f64, xmax: f64, ymax: f64) -> Condition {
        self.test(Predicate::Intersects([xmin, ymin, xmax, ymax]))
    }
}
