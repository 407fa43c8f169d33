//! What a contract asks of a source beyond the types of its fields.

use std::fmt;

use serde::{Deserialize, Serialize};
use tamis_vm::condition::{Condition, Expr};

/// The rules for each row, and the limits on a source as a whole.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Gate {
    /// The conditions that no row may make false.
    pub rules: Vec<Rule>,
    /// The columns of each key that no two rows may share.
    pub unique: Vec<Vec<String>>,
    /// What is asked of the whole source.
    pub bounds: Bounds,
}

/// A condition with a name.
#[derive(Clone, Debug, PartialEq)]
pub struct Rule {
    /// Its name in reports and rejects.
    pub name: String,
    /// A row fails if this is false.
    pub condition: Condition,
    /// Its line in the file of its contract.
    pub line: Option<u64>,
}

/// What is asked of a source as a whole. Recipes store these fields by name.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Bounds {
    /// Whether the declared schema comes from a contract, so that a file which departs from it is
    /// bad data.
    pub enforces_schema: bool,
    /// The fewest records of data.
    pub min_rows: Option<u64>,
    /// The most records of data.
    pub max_rows: Option<u64>,
    /// The most records that may be set aside.
    pub max_rejects: Option<MaxRejects>,
}

/// How many records a run may set aside.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum MaxRejects {
    /// A number of records.
    Records(u64),
    /// A share of all the records of data, from 0 to 100.
    Percent(f64),
}

impl Rule {
    /// Whether it holds an aggregate, and so is judged once, for the whole table.
    pub fn is_on_table(&self) -> bool {
        Expr::from(self.condition.clone()).has_aggregate()
    }
}

impl Gate {
    /// Whether it asks nothing.
    pub fn is_open(&self) -> bool {
        *self == Self::default()
    }

    /// The condition of each rule.
    pub fn conditions(&self) -> impl Iterator<Item = &Condition> {
        self.rules.iter().map(|rule| &rule.condition)
    }
}

impl fmt::Display for MaxRejects {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Records(records) => write!(f, "{records}"),
            Self::Percent(percent) => write!(f, "{percent}%"),
        }
    }
}
