//! The leaves of a condition: what can be asked of one column.
//!
//! Nothing here is checked. The binder decides whether a predicate suits its column.

use std::sync::Arc;

use tamis_core::error::Span;

use crate::literal::Literal;

/// A part of a condition, and the text that it was parsed from, for an error to point at.
#[derive(Clone, Debug, PartialEq)]
pub struct Spanned<T>(pub T, pub Span);

/// A part that was built in code, and so has no text.
impl<T> From<T> for Spanned<T> {
    fn from(value: T) -> Self {
        Self(value, Span::default())
    }
}

/// What a leaf of a condition asks of its column.
#[derive(Clone, Debug, PartialEq)]
pub enum Predicate {
    /// A comparison with a literal, such as `x < 3`.
    Compare(Operator, Spanned<Literal>),
    /// A comparison with the column of this name, such as `x < y`.
    CompareColumn(Operator, Spanned<Arc<str>>),
    /// `x between low and high`, which includes both ends.
    Between(Box<[Spanned<Literal>; 2]>),
    /// `x in (1, 2, 3)`.
    In(Spanned<Vec<Literal>>),
    /// `x is missing`.
    IsMissing,
    /// A `Bool` column on its own.
    IsTrue,
    /// `x is nan`.
    IsNan,
    /// A match with a pattern, such as `x like 'a%'`.
    Pattern(PatternKind, Spanned<String>),
    /// A geometry may intersect the box `[xmin, ymin, xmax, ymax]`.
    Intersects([f64; 4]),
}

/// A comparison operator.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    /// `=`
    Eq,
    /// `!=`
    Ne,
    /// `<`
    Lt,
    /// `<=`
    Le,
    /// `>`
    Gt,
    /// `>=`
    Ge,
}

impl Operator {
    /// Every operator.
    pub const ALL: [Self; 6] = [Self::Eq, Self::Ne, Self::Lt, Self::Le, Self::Gt, Self::Ge];

    /// How it is written.
    pub fn symbol(self) -> &'static str {
        match self {
            Self::Eq => "=",
            Self::Ne => "!=",
            Self::Lt => "<",
            Self::Le => "<=",
            Self::Gt => ">",
            Self::Ge => ">=",
        }
    }

    /// The operator that says the same with its sides exchanged: `a < b` is `b > a`.
    pub fn flipped(self) -> Self {
        match self {
            Self::Eq | Self::Ne => self,
            Self::Lt => Self::Gt,
            Self::Le => Self::Ge,
            Self::Gt => Self::Lt,
            Self::Ge => Self::Le,
        }
    }
}

/// The language of a pattern.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PatternKind {
    /// SQL's `like`: `%` matches any text, and `_` matches one character.
    Like,
    /// `like`, ignoring case.
    Ilike,
    /// A regular expression, which may match anywhere in the text.
    Matches,
}

impl PatternKind {
    /// Every kind.
    pub const ALL: [Self; 3] = [Self::Like, Self::Ilike, Self::Matches];

    /// Its keyword.
    pub fn word(self) -> &'static str {
        match self {
            Self::Like => "like",
            Self::Ilike => "ilike",
            Self::Matches => "matches",
        }
    }
}

/// What a leaf of a condition asks of some expressions.
#[derive(Clone, Debug, PartialEq)]
pub enum Question {
    /// Compares two expressions.
    Compare(Operator),
    /// The first of three expressions lies between the others.
    Between,
    /// One expression satisfies a predicate that holds no other expression.
    Predicate(Predicate),
    /// One Bool is true, is false or, for `None`, is unknown. The answer is never unknown.
    Is(Option<bool>),
    /// The expressions together equal the key in some row of another table.
    InTable(Spanned<TableColumns>),
}

/// The `planes(id, built)` in `(tail, year) in planes(id, built)`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TableColumns {
    /// The name that the caller has given to the table.
    pub table: String,
    /// The columns that hold its key.
    pub columns: Vec<String>,
}

/// An operator of arithmetic.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arithmetic {
    /// `+`
    Add,
    /// `-`
    Subtract,
    /// `*`
    Multiply,
    /// `/`
    Divide,
    /// `%`
    Remainder,
}

impl Arithmetic {
    /// Every operator.
    pub const ALL: [Self; 5] = [
        Self::Add,
        Self::Subtract,
        Self::Multiply,
        Self::Divide,
        Self::Remainder,
    ];

    /// How it is written.
    pub fn symbol(self) -> &'static str {
        match self {
            Self::Add => "+",
            Self::Subtract => "-",
            Self::Multiply => "*",
            Self::Divide => "/",
            Self::Remainder => "%",
        }
    }

    /// Whether it is done before `+` and `-`.
    pub fn binds_tightly(self) -> bool {
        !matches!(self, Self::Add | Self::Subtract)
    }
}
