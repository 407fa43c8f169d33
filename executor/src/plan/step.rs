//! The steps of a plan. Each sees the rows and the columns that the steps before it leave.
//!
//! Most steps look at one row at a time, and the planner fuses those into one pass. A [`Stage`]
//! needs all rows, and its result is the source of the steps after it.

use std::fmt;

use serde::{Deserialize, Serialize};
use tamis_core::name::Name;
use tamis_units::Unit;
use tamis_vm::{
    condition::{
        Aggregate, AggregateFunction, Aggregation, Condition, Expr, ExprNode, GroupKey, Mention,
        Parameter,
    },
    literal::Literal,
};

/// In a pattern, this stands for any text.
pub const WILDCARD: char = '*';

/// One thing that is done to the rows.
#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    /// Keeps the rows that match.
    Filter(Condition),
    /// Keeps these columns. A name with `*` that no column has is a pattern.
    Select(Vec<String>),
    /// Gives the missing values of a column this value. See [`in_acting_order`].
    Fill(String, Literal),
    /// Converts a column to another unit. See [`in_acting_order`].
    Convert(String, Unit),
    /// Drops the rows that have a missing value in a selected column.
    DropMissing,
    /// Adds a column, or replaces the one of this name.
    Add(String, Expr),
    /// Gives columns new names, all at once. Each pair is an old name and a new one.
    Rename(Vec<(String, String)>),
    /// Takes these columns out of the output.
    Drop(Vec<String>),
    /// Keeps exactly the rows that the filters before it do not, back to the last stage.
    Invert,
    /// Looks each row up in another table, whose columns the later steps can then name.
    Join(Join),
    /// Takes all the rows so far, and gives the rows that the later steps see.
    Stage(Stage),
}

/// What is done with all the rows that the earlier steps keep.
#[derive(Clone, Debug, PartialEq)]
pub enum Stage {
    /// Sorts them. Equal rows keep their order.
    Sort(Vec<SortKey>),
    /// Keeps the first ones.
    Limit(u64),
    /// Keeps the first ones with each key, and brings those together.
    LimitPer(u64, Vec<String>),
    /// Keeps the first one with each key. Without a key, the selected columns are compared.
    Distinct(Vec<String>),
    /// Keeps the last one with each key, in the same way.
    DistinctLast(Vec<String>),
    /// Gives one row for each key.
    Aggregate(Aggregation),
    /// Gives the rows of each group in turn, after the number of their group.
    Group(Grouping),
    /// Gives one row for each group: its number, its key, its count of rows, and four figures for
    /// each selected column of numbers.
    Summary(Grouping),
}

/// A look-up in another table. Recipes store these fields by name.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Join {
    /// The name of the table among the plan's references.
    pub table: String,
    /// Each column of the key, and the table's name for it.
    pub key: Vec<(String, String)>,
}

impl Join {
    /// The rest of a name such as `items.price`, if it starts with that of the table.
    pub fn column_in<'a>(&self, name: &'a str) -> Option<&'a str> {
        let (table, rest) = name.split_at_checked(self.table.len())?;
        rest.strip_prefix('.')
            .filter(|_| table.eq_ignore_ascii_case(&self.table))
    }
}

impl fmt::Display for Join {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let pair = |(own, other): &(String, String)| format!("{} = {}", Name(own), Name(other));
        let pairs: Vec<String> = self.key.iter().map(pair).collect();
        write!(f, "{} on {}", Name(&self.table), pairs.join(", "))
    }
}

/// Which rows make a group. Recipes store the variants by name.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Grouping {
    /// The rows with equal values in these columns.
    Key(Vec<String>),
    /// The consecutive rows with equal values in these columns.
    Runs(Vec<String>),
    /// Each stretch of this many consecutive rows.
    Windows(u64),
}

/// One key of a sort. Missing values come last in either direction.
#[derive(Clone, Debug, PartialEq)]
pub struct SortKey {
    /// The value to sort by.
    pub expr: Expr,
    /// Whether the largest value comes first.
    pub is_descending: bool,
}

impl Step {
    /// Whether it may take rows away.
    pub fn is_filter(&self) -> bool {
        matches!(self, Self::Filter(_) | Self::DropMissing | Self::Invert)
    }

    /// Visits each column, table and function that it names. A name in a list may be a pattern.
    pub fn visit_names<'a>(&'a self, visit: &mut dyn FnMut(Mention<'a>)) {
        let names: Vec<&String> = match self {
            Self::Filter(condition) => return condition.visit_names(visit),
            Self::Add(_, expr) => return expr.visit_names(visit),
            Self::Select(names) | Self::Drop(names) => names.iter().collect(),
            Self::Fill(name, _) | Self::Convert(name, _) => vec![name],
            Self::Rename(pairs) | Self::Join(Join { key: pairs, .. }) => {
                pairs.iter().map(|(own, _)| own).collect()
            }
            Self::DropMissing | Self::Invert | Self::Stage(_) => Vec::new(),
        };
        for name in names {
            visit(Mention::Column(name, Parameter::Any));
        }
    }

    /// Whether it calls a function whose values must be supplied as a column.
    pub fn derives_columns(&self) -> bool {
        let mut derives = false;
        self.visit_names(&mut |mention| {
            if let Mention::Function(function) = mention {
                derives |= function.window().is_some() || function.convert().is_some();
            }
        });
        derives
    }

    /// Whether it gives a column this name.
    pub fn creates(&self, name: &str) -> bool {
        match self {
            Self::Add(own, _) => own == name,
            Self::Rename(pairs) => pairs.iter().any(|(_, new)| new == name),
            _ => false,
        }
    }
}

impl Grouping {
    /// The columns of the key. Windows have none.
    pub fn key(&self) -> &[String] {
        match self {
            Self::Key(key) | Self::Runs(key) => key,
            Self::Windows(_) => &[],
        }
    }

    /// The stage that gives the rows of its groups, or else their summaries.
    pub fn into_stage(self, is_summary: bool) -> Stage {
        if is_summary {
            Stage::Summary(self)
        } else {
            Stage::Group(self)
        }
    }

    /// The name of the column that numbers the groups.
    pub fn label(&self) -> &'static str {
        match self {
            Self::Key(_) => "group",
            Self::Runs(_) => "run",
            Self::Windows(_) => "window",
        }
    }
}

/// The aggregation that gives each key and its `count`.
pub fn tally(key: &[String]) -> Aggregation {
    let mut count = Aggregate::new(AggregateFunction::Count, Vec::new());
    count.name = "count".into();
    while key.contains(&count.name) {
        count.name.push('_');
    }
    Aggregation {
        keys: key.iter().map(|name| GroupKey::column(name)).collect(),
        aggregates: vec![count],
    }
}

/// The values of a column, with `value` where one is missing.
pub fn filled(column: &str, value: &Literal) -> Expr {
    let value = Expr::new(ExprNode::Literal(value.clone()));
    Expr::call("coalesce", vec![Expr::column(column), value])
}

/// Whether a whole name fits a pattern.
pub fn fits(pattern: &str, name: &str) -> bool {
    let mut parts = pattern.split(WILDCARD);
    let Some(mut rest) = name.strip_prefix(parts.next().unwrap_or_default()) else {
        return false;
    };
    let Some(last) = parts.next_back() else {
        return rest.is_empty();
    };
    for part in parts {
        match rest.split_once(part) {
            Some((_, after)) => rest = after,
            None => return false,
        }
    }
    rest.ends_with(last)
}

/// The steps, with each fill and each conversion where it acts. Those say how a column is read, so
/// they move up to where that column begins, and take the name that it has there.
///
/// ```text
/// filter x = 0, rename x to y, fill y   ──►   fill x, filter x = 0, rename x to y
/// ```
pub fn in_acting_order(steps: &[Step]) -> Vec<Step> {
    let mut ordered: Vec<Step> = Vec::with_capacity(steps.len());
    for step in steps {
        let mut step = step.clone();
        let mut position = ordered.len();
        if let Step::Fill(name, _) | Step::Convert(name, _) = &mut step {
            position = trace_to_start(name, &ordered);
            let is_reading = |step: &&Step| matches!(step, Step::Fill(..) | Step::Convert(..));
            position += ordered[position..].iter().take_while(is_reading).count();
        }
        ordered.insert(position, step);
    }
    ordered
}

/// The position of the first step that sees a column, whose `name` becomes the one it has there.
fn trace_to_start(name: &mut String, earlier: &[Step]) -> usize {
    for (position, step) in earlier.iter().enumerate().rev() {
        match step {
            Step::Stage(_) => return position + 1,
            Step::Add(own, _) if own.trim().eq_ignore_ascii_case(name.trim()) => {
                return position + 1;
            }
            Step::Rename(pairs) => {
                if let Some((old, _)) = pairs.iter().find(|(_, new)| new == name) {
                    name.clone_from(old);
                }
            }
            _ => {}
        }
    }
    0
}

impl fmt::Display for SortKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let direction = if self.is_descending { " desc" } else { "" };
        write!(f, "{}{direction}", self.expr)
    }
}

impl fmt::Display for Grouping {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Key(key) => write!(f, "group by {}", key.join(", ")),
            Self::Runs(key) => write!(f, "runs by {}", key.join(", ")),
            Self::Windows(size) => write!(f, "windows of {size}"),
        }
    }
}

/// The stage in a few words, for `explain`.
impl fmt::Display for Stage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Sort(keys) => {
                let keys: Vec<String> = keys.iter().map(SortKey::to_string).collect();
                write!(f, "sort by {}", keys.join(", "))
            }
            Self::Limit(rows) => write!(f, "keep the first {rows}"),
            Self::LimitPer(rows, key) => {
                write!(f, "keep the first {rows} for each {}", key.join(", "))
            }
            Self::Distinct(key) if key.is_empty() => write!(f, "unique rows"),
            Self::Distinct(key) => write!(f, "unique by {}", key.join(", ")),
            Self::DistinctLast(key) => {
                write!(f, "{}, keeping the last", Self::Distinct(key.clone()))
            }
            Self::Aggregate(aggregation) => write!(f, "aggregate {aggregation}"),
            Self::Group(grouping) => grouping.fmt(f),
            Self::Summary(grouping) => write!(f, "{grouping}, one row for each"),
        }
    }
}
