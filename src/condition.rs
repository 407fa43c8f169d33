//! Conditions. They wrap the VM's condition tree, which is also
//! what the text syntax is parsed into, so **a built condition equals the same one parsed**.

use std::{fmt, ops, path::Path, str::FromStr};

use tamis_core::error::in_file;
use tamis_executor::{io::encoding::read_text, persist};
use tamis_parser::syntax::parse_condition;
use tamis_vm::{condition as inner, condition::Connective};

use crate::{Error, Result};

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

    /// This condition is true. Unlike the condition itself, this is never unknown.
    pub fn is_true(&self) -> Self {
        self.is(Some(true))
    }

    /// This condition is false. This is never unknown.
    pub fn is_false(&self) -> Self {
        self.is(Some(false))
    }

    /// This condition is neither true nor false.
    pub fn is_unknown(&self) -> Self {
        self.is(None)
    }

    fn is(&self, truth: Option<bool>) -> Self {
        Self(inner::Expr::from(self.0.clone()).is(truth))
    }

    /// Reads a file that holds a condition as text or as JSON.
    ///
    /// # Errors
    ///
    /// Fails if the file cannot be read, or holds no condition.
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
    ///
    /// # Errors
    ///
    /// Fails if the condition is too large or too deeply nested to be stored.
    pub fn to_json(&self) -> Result<String> {
        persist::condition_to_json(&self.0)
    }

    /// The condition that [`to_json`](Self::to_json) wrote.
    ///
    /// # Errors
    ///
    /// Fails if the text is not such JSON, or is from a later release.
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
