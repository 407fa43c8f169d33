//! A stage: a step that needs all rows, and whose result is the source of the later steps.
//!
//! ```text
//! filter, add, select ── stage ── filter, select ── output
//! └────── input ─────┘            └─── rest ───┘
//! ```
//!
//! A new kind is a variant of [`Stage`], an arm in `ops::stages`, and an arm in `persist::plan`.

use std::{any::Any, fmt};

use serde::{Deserialize, Serialize};
use tamis_vm::condition::{Aggregation, Expr};

/// What is done with all the rows that the earlier steps keep.
#[derive(Clone, Debug, PartialEq)]
pub enum Stage {
    /// Sorts them, keeps the first ones, or both.
    Order(Order),
    /// Gives one row for each key.
    Aggregate(Aggregation),
    /// Does what one of the grouping commands does.
    Group(Grouping),
}

/// A grouping whose result is rows. With `summary` there is one row for each group, and otherwise
/// every row follows the number of its group.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case", deny_unknown_fields)]
#[allow(missing_docs, reason = "the fields are those of the commands")]
pub enum Grouping {
    /// Each key, and its count.
    Tally { key: Vec<String> },
    /// The first row with each key.
    Unique { key: Vec<String> },
    /// The first rows with each key.
    First { key: Vec<String>, rows: u64 },
    /// The rows with equal keys.
    Groups { key: Vec<String>, summary: bool },
    /// The consecutive rows with equal keys.
    Runs { key: Vec<String>, summary: bool },
    /// Every `size` consecutive rows.
    Windows { size: u64, summary: bool },
}

/// A stable sort, and how many rows of it are wanted.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Order {
    /// Without keys, the rows stay in their order.
    pub keys: Vec<SortKey>,
    /// The most rows in the result.
    pub limit: Option<u64>,
}

/// One key of a sort. Missing values come last in either direction.
#[derive(Clone, Debug, PartialEq)]
pub struct SortKey {
    /// The value to sort by.
    pub expr: Expr,
    /// Whether the largest value comes first.
    pub is_descending: bool,
}

/// A stage as a step of a plan. `ops::stages::step` makes one.
#[derive(Clone, Debug)]
pub struct StageStep {
    /// What it does.
    pub stage: Stage,
    /// What runs it, whose type belongs to a later layer; see
    /// [`StageRunner`](crate::exec::stage::StageRunner).
    pub runner: &'static (dyn Any + Send + Sync),
}

impl PartialEq for StageStep {
    fn eq(&self, other: &Self) -> bool {
        self.stage == other.stage
    }
}

impl fmt::Display for SortKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let direction = if self.is_descending { " desc" } else { "" };
        write!(f, "{}{direction}", self.expr)
    }
}

/// The stage in a few words, for `explain`.
impl fmt::Display for Stage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Aggregate(aggregation) => write!(f, "aggregate {aggregation}"),
            Self::Group(grouping) => match grouping {
                Grouping::Tally { key } => write!(f, "tally by {}", key.join(", ")),
                Grouping::Unique { key } if key.is_empty() => write!(f, "unique rows"),
                Grouping::Unique { key } => write!(f, "unique by {}", key.join(", ")),
                Grouping::First { key, rows } => {
                    write!(f, "keep the first {rows} for each {}", key.join(", "))
                }
                Grouping::Groups { key, .. } => write!(f, "group by {}", key.join(", ")),
                Grouping::Runs { key, .. } => write!(f, "runs by {}", key.join(", ")),
                Grouping::Windows { size, .. } => write!(f, "windows of {size}"),
            },
            Self::Order(Order { keys, limit }) => {
                let keys: Vec<String> = keys.iter().map(SortKey::to_string).collect();
                let sort = (!keys.is_empty()).then(|| format!("sort by {}", keys.join(", ")));
                let limit = limit.map(|limit| format!("keep the first {limit}"));
                let parts: Vec<String> = sort.into_iter().chain(limit).collect();
                f.write_str(&parts.join("; "))
            }
        }
    }
}
