//! The steps of a plan. Each sees the rows and the columns that the steps before it leave.
//!
//! Most steps look at one row at a time, and the planner fuses those into one pass. A [`Stage`]
//! needs all rows, and its result is the source of the steps after it.

use std::fmt;

use serde::{Deserialize, Serialize};
use tamis_units::Unit;
use tamis_vm::{
    condition::{
        Aggregate, AggregateFunction, Aggregation, Condition, Expr, ExprNode, Function, GroupKey,
        Mention,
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
    /// Gives one row for each key.
    Aggregate(Aggregation),
    /// Gives the rows of each group in turn, after the number of their group.
    Group(Grouping),
    /// Gives one row for each group: its number, its key, its count of rows, and four figures for
    /// each selected column of numbers.
    Summary(Grouping),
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

    /// A function that it calls, and that looks at earlier rows.
    pub fn window(&self) -> Option<&'static Function> {
        match self {
            Self::Filter(condition) => window_in(&condition.clone().into()),
            Self::Add(_, expr) => window_in(expr),
            _ => None,
        }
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

/// A function that an expression calls, and that looks at earlier rows.
pub fn window_in(expr: &Expr) -> Option<&'static Function> {
    let mut found = None;
    expr.visit_names(&mut |mention| {
        if let Mention::Function(function) = mention
            && function.window().is_some()
        {
            found = Some(function);
        }
    });
    found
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
    let coalesce = Function::named("coalesce").expect("the table has this function");
    let arguments = [
        ExprNode::Column(column.into()),
        ExprNode::Literal(value.clone()),
    ];
    Expr::new(ExprNode::Call(coalesce, arguments.map(Expr::new).into()))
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
            Self::Aggregate(aggregation) => write!(f, "aggregate {aggregation}"),
            Self::Group(grouping) => grouping.fmt(f),
            Self::Summary(grouping) => write!(f, "{grouping}, one row for each"),
        }
    }
}
