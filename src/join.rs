//! Looks each row up in another table.

use std::{fmt, str::FromStr};

use tamis_executor::plan::{self, Step};
use tamis_parser::syntax::parse_join;

use crate::{Error, Result, Scan};

/// A table, and the key by which rows are looked up in it. Its text is `items on code = id`, or
/// `items on a, b` for columns that have the same names on both sides.
#[derive(Clone, Debug, PartialEq)]
pub struct Join(pub(crate) plan::Join);

impl Join {
    /// A join of the table that [`Scan::reference`] calls `table`. Each pair of the `key` is a column
    /// of the rows and a column of the table.
    pub fn new(
        table: impl Into<String>,
        key: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>,
    ) -> Self {
        let key = key
            .into_iter()
            .map(|(own, other)| (own.into(), other.into()));
        Self(plan::Join {
            table: table.into(),
            key: key.collect(),
        })
    }
}

impl FromStr for Join {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (table, key) = parse_join(text)?;
        Ok(Self::new(table, key))
    }
}

/// Text that parses back to an equal join.
impl fmt::Display for Join {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl Scan {
    /// Looks each row up in another table, whose columns are then `table.column`. They are missing
    /// where there is no match, and written only if selected. A key that the table repeats is an error.
    ///
    /// ```
    /// use tamis::{Scan, col};
    ///
    /// let orders = Scan::open("examples/orders.csv")
    ///     .reference("known", Scan::open("examples/customers.csv"))
    ///     .join("known on customer = id".parse()?);
    /// assert_eq!(orders.filter(col("known.id").eq("ines")).count()?, 2);
    /// # Ok::<(), tamis::Error>(())
    /// ```
    pub fn join(self, join: Join) -> Self {
        self.change(|plan| plan.steps.push(Step::Join(join.0)))
    }
}
