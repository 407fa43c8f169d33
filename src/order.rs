//! Sorting a scan's rows, and keeping the first ones.

use std::fmt;

use tamis_executor::plan::{self, Stage, Step};
use tamis_parser::syntax::parse_sort_keys;

use crate::{Col, Expr, Result, Scan, names::owned_names};

/// One key of a [sort](Scan::sort). A column or an expression on its own is an ascending key.
///
/// ```
/// use tamis::{SortKey, col};
///
/// let keys = [SortKey::ascending(col("site")), SortKey::descending(col("delay").abs())];
/// assert_eq!(SortKey::parse_list("site, abs(delay) desc")?, keys);
/// # Ok::<(), tamis::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct SortKey(plan::SortKey);

impl SortKey {
    /// The smallest value comes first.
    pub fn ascending(value: impl Into<Expr>) -> Self {
        Self(plan::SortKey {
            expr: value.into().0,
            is_descending: false,
        })
    }

    /// The largest value comes first.
    pub fn descending(value: impl Into<Expr>) -> Self {
        Self(plan::SortKey {
            expr: value.into().0,
            is_descending: true,
        })
    }

    /// The keys in text such as `abs(delay) desc, carrier`.
    ///
    /// # Errors
    ///
    /// Fails if the text is not a list of keys.
    pub fn parse_list(text: &str) -> Result<Vec<Self>> {
        let key = |(expr, is_descending)| {
            Self(plan::SortKey {
                expr,
                is_descending,
            })
        };
        Ok(parse_sort_keys(text)?.into_iter().map(key).collect())
    }
}

impl SortKey {
    /// The column that it is, if it is no more than that.
    #[cfg(feature = "cli")]
    pub(crate) fn column(&self) -> Option<&str> {
        match self.0.expr.node() {
            tamis_vm::condition::ExprNode::Column(name) => Some(name),
            _ => None,
        }
    }
}

impl From<Col> for SortKey {
    fn from(column: Col) -> Self {
        Self::ascending(column)
    }
}

impl From<Expr> for SortKey {
    fn from(expr: Expr) -> Self {
        Self::ascending(expr)
    }
}

impl fmt::Display for SortKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// Order. These steps take all the rows that the earlier steps keep, and the later steps see only
/// their result.
impl Scan {
    /// Sorts the rows, and spills what exceeds the budget. Equal rows keep their order, and missing
    /// values come last in either direction. A key may use columns that are not selected.
    ///
    /// ```
    /// use tamis::{Scan, SortKey, col};
    ///
    /// let visits = Scan::open("examples/visits.csv");
    /// let oldest = visits.sort([SortKey::descending(col("age"))]).limit(1).collect()?;
    /// assert_eq!(oldest.get::<String>(0, "id")?, "0005");
    /// # Ok::<(), tamis::Error>(())
    /// ```
    pub fn sort(self, keys: impl IntoIterator<Item = impl Into<SortKey>>) -> Self {
        let mut keys: Vec<_> = keys.into_iter().map(|key| key.into().0).collect();
        let is_aggregation = |step: &Step| matches!(step, Step::Stage(Stage::Aggregate(_)));
        if self
            .plan()
            .is_ok_and(|plan| plan.steps.iter().any(is_aggregation))
        {
            // An aggregate without a name of its own is the column that is named by its text.
            for key in keys.iter_mut().filter(|key| key.expr.has_aggregate()) {
                key.expr = Expr::from(crate::col(key.expr.to_string())).0;
            }
        }
        if keys.is_empty() {
            return self;
        }
        self.stage(Stage::Sort(keys))
    }

    /// Keeps the first `rows` rows. Unlike [`preview`](Self::preview), it checks the whole source.
    /// Straight after a [`sort`](Self::sort), only about twice that many rows are held.
    pub fn limit(self, rows: u64) -> Self {
        self.stage(Stage::Limit(rows))
    }

    /// Keeps the first `rows` rows with each key, such as the ten worst of each month. The rows of
    /// a key come together, and the keys are in the order of their first rows. A missing value is
    /// a key like any other. It spills what exceeds the budget. Straight after a sort, it drops most of
    /// the other rows early.
    ///
    /// ```
    /// use tamis::{Scan, SortKey, col};
    ///
    /// let by_age = Scan::open("examples/visits.csv").sort([SortKey::descending(col("age"))]);
    /// assert_eq!(by_age.limit_per(1, ["site"]).count()?, 4);
    /// # Ok::<(), tamis::Error>(())
    /// ```
    pub fn limit_per(self, rows: u64, key: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        self.stage(Stage::LimitPer(rows, owned_names(key)))
    }
}
