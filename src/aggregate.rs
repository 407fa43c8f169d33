//! Aggregates, and the step that computes them for each group.

use std::{fmt, str::FromStr};

use tamis_executor::plan::Totals;
use tamis_parser::syntax::parse_aggregate;
use tamis_vm::condition::{self as inner, AggregateFunction, ExprNode, GroupKey, Total};

use crate::{Condition, Error, Expr, Result, Scan, lit};

/// One figure for each group. Missing values are left out, and the figure of no values is missing,
/// unless it is a count. It is named by its text until it is [`named`](Self::named).
///
/// ```
/// use tamis::{Aggregate, col};
///
/// let late = Aggregate::count_if(col("delay").gt(15)).named("late");
/// assert_eq!(late, "late = count_if(delay > 15)".parse()?);
/// # Ok::<(), tamis::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Aggregate(Total);

/// Makes a constructor for each function of one argument.
macro_rules! of_one_argument {
    ($($(#[$doc:meta])* $name:ident: $function:ident,)*) => {$(
        $(#[$doc])*
        pub fn $name(value: impl Into<Expr>) -> Self {
            Self::new(AggregateFunction::$function, [value.into()])
        }
    )*};
}

impl Aggregate {
    fn new(function: AggregateFunction, arguments: impl IntoIterator<Item = Expr>) -> Self {
        let arguments = arguments.into_iter().map(|argument| argument.0);
        Expr(inner::Expr::new(ExprNode::Aggregate(
            function,
            arguments.collect(),
        )))
        .into()
    }

    /// The number of rows, which is written `count()`.
    pub fn count_rows() -> Self {
        Self::new(AggregateFunction::Count, [])
    }

    /// The number of rows for which a condition is true.
    pub fn count_if(condition: Condition) -> Self {
        Self::new(AggregateFunction::CountIf, [condition.into()])
    }

    of_one_argument! {
        /// The number of values that are not missing.
        count: Count,
        /// The number of different values.
        count_distinct: CountDistinct,
        /// The sum: a `Decimal(38, s)` for integers and decimals, and otherwise the `Float64`
        /// nearest to the exact sum.
        sum: Sum,
        /// The `Float64` nearest to the exact mean.
        mean: Mean,
        /// The least value.
        min: Min,
        /// The greatest value.
        max: Max,
        /// The standard deviation of a sample, which needs two values.
        std: Std,
        /// The quantile 0.5.
        median: Median,
        /// The first value that is not missing.
        first: First,
        /// The last value that is not missing.
        last: Last,
    }

    /// The value at `fraction` of the way from the least to the greatest, by rank. Between two
    /// values it is interpolated linearly.
    pub fn quantile(value: impl Into<Expr>, fraction: f64) -> Self {
        Self::new(AggregateFunction::Quantile, [value.into(), lit(fraction)])
    }

    /// Names its column.
    pub fn named(mut self, name: impl Into<String>) -> Self {
        self.0.name = name.into();
        self
    }
}

/// An aggregate, to compute with it: in another aggregate, in [`Aggregation::having`], or in a rule
/// on the whole table.
impl From<Aggregate> for Expr {
    fn from(aggregate: Aggregate) -> Self {
        Self(aggregate.0.value)
    }
}

/// An expression over aggregates.
impl From<Expr> for Aggregate {
    fn from(Expr(value): Expr) -> Self {
        let name = value.to_string();
        Self(Total { name, value })
    }
}

/// Reads text such as `mean(x)`, `sum(x) / count() as share` or `total = sum(qty * price)`.
impl FromStr for Aggregate {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        parse_aggregate(text).map(Self)
    }
}

/// Text that parses back to an equal aggregate.
impl fmt::Display for Aggregate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// The keys and the aggregates for [`Scan::aggregate`]. Without keys, all rows are one group.
///
/// ```
/// use tamis::{Aggregate, Aggregation, Scan, col};
///
/// let ages = Aggregation::new().by(["site"]).with(Aggregate::mean(col("age")).named("age"));
/// let table = Scan::open("examples/visits.csv").aggregate(ages).collect()?;
/// assert_eq!(table.get::<f64>(0, "age")?, 39.5);
/// # Ok::<(), tamis::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Aggregation(pub(crate) Totals);

impl Aggregation {
    /// One without keys and aggregates.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds columns to the key.
    pub fn by(mut self, columns: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let keys = columns
            .into_iter()
            .map(|name| GroupKey::column(name.as_ref()));
        self.0.keys.extend(keys);
        self
    }

    /// Adds a computed value to the key.
    pub fn by_value(mut self, name: impl Into<String>, value: impl Into<Expr>) -> Self {
        self.0.keys.push(GroupKey {
            name: Some(name.into()),
            value: value.into().0,
        });
        self
    }

    /// Adds an aggregate.
    pub fn with(mut self, aggregate: Aggregate) -> Self {
        self.0.columns.push(aggregate.0);
        self
    }

    /// Keeps only the groups for which a condition is true. It may name the keys and the aggregates,
    /// and hold further aggregates.
    pub fn having(mut self, condition: Condition) -> Self {
        self.0.having.push(condition.0);
        self
    }

    /// Adds the keys in a text such as `site, hour = floor(taken_at, 1@h)`.
    ///
    /// # Errors
    ///
    /// Fails if the text is not a list of keys.
    pub fn by_text(mut self, keys: &str) -> Result<Self> {
        self.0
            .keys
            .extend(tamis_parser::syntax::parse_group_keys(keys)?);
        Ok(self)
    }

    /// Adds the aggregates in a text such as `count(), total = sum(x)`.
    ///
    /// # Errors
    ///
    /// Fails if the text is not a list of aggregates.
    pub fn with_text(mut self, aggregates: &str) -> Result<Self> {
        self.0
            .columns
            .extend(tamis_parser::syntax::parse_aggregates(aggregates)?);
        Ok(self)
    }
}

impl Scan {
    /// Replaces the rows with one for each key, in the order in which the keys are first seen. A
    /// missing key is a group of its own. Later steps see only the keys and the aggregates.
    ///
    /// ```
    /// use tamis::{Aggregate, Aggregation, Scan, col};
    ///
    /// let by_site = Aggregation::new().by(["site"]).with(Aggregate::count_rows().named("visits"));
    /// let sites = Scan::open("examples/visits.csv").aggregate(by_site);
    /// assert_eq!(sites.filter(col("visits").gt(1)).count()?, 2);
    /// # Ok::<(), tamis::Error>(())
    /// ```
    pub fn aggregate(self, aggregation: Aggregation) -> Self {
        self.change(|plan| plan.steps.extend(aggregation.0.steps()))
    }
}
