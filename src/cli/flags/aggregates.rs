//! The flags that describe an aggregation.

use clap::Args;
use tamis::{Aggregate, Aggregation, Result};

use crate::cli::values::parse_names;

#[derive(Args)]
pub struct Aggregates {
    /// The key: columns, or 'hour = floor(taken_at, 1@h)'; may repeat [default: all rows are one group]
    #[arg(long, value_name = "KEYS")]
    by: Vec<String>,
    /// An aggregate, such as 'late = count_if(delay > 15)'; may repeat [default: count()]
    ///
    /// The aggregates are count(), count(x), count_if(condition), count_distinct(x), sum(x),
    /// mean(x), min(x), max(x), std(x), median(x), quantile(x, p), first(x) and last(x), where x is
    /// any expression. They may stand inside an expression too, as in 'sum(x) / count() as share'.
    #[arg(long = "agg", value_name = "[NAME=]AGGREGATE")]
    aggregates: Vec<String>,
    /// Keep the groups for which this is true, as in 'count() > 1'; may repeat
    #[arg(long, value_name = "COND", allow_hyphen_values = true)]
    having: Vec<String>,
}

impl Aggregates {
    /// The aggregation that was typed.
    pub fn parse(&self) -> Result<Aggregation> {
        let mut aggregation = Aggregation::new();
        for text in &self.by {
            aggregation = add_keys(aggregation, text)?;
        }
        for text in &self.aggregates {
            aggregation = aggregation.with_text(text)?;
        }
        if self.aggregates.is_empty() {
            aggregation = aggregation.with(Aggregate::count_rows());
        }
        for text in &self.having {
            aggregation = aggregation.having(text.parse()?);
        }
        Ok(aggregation)
    }
}

/// Columns are listed as for any other command, so `unit price` and `mass (g)` need no quotes. Only
/// a text with `=`, or with a call of a function, holds expressions.
fn add_keys(aggregation: Aggregation, text: &str) -> Result<Aggregation> {
    let parsed = aggregation.clone().by_text(text);
    if text.contains('=') || (text.contains('(') && parsed.is_ok()) {
        return parsed;
    }
    Ok(aggregation.by(parse_names(&[text.into()])))
}
