//! The flags that sort the rows of a result, and keep the first ones.

use clap::Args;
use tamis::{Result, Scan, SortKey};

use crate::cli::values::parse_names;

#[derive(Args)]
#[command(next_help_heading = "Order")]
pub struct Ordering {
    /// Sort by columns or expressions: 'site, abs(x) desc'; missing values come last
    #[arg(long, value_name = "KEYS", allow_hyphen_values = true)]
    sort: Vec<String>,
    /// Keep the first rows of the result; the whole input is still checked
    #[arg(long, value_name = "N")]
    limit: Option<u64>,
    /// Apply --limit to each key on its own, as for the first ten of each month
    #[arg(long, value_name = "COLS", requires = "limit")]
    per: Vec<String>,
}

impl Ordering {
    /// Whether either flag was given.
    pub fn is_given(&self) -> bool {
        !self.sort.is_empty() || self.has_limit()
    }

    /// Whether the user has said how many rows to print.
    pub fn has_limit(&self) -> bool {
        self.limit.is_some()
    }

    /// The keys of the sort.
    pub fn keys(&self) -> Result<Vec<SortKey>> {
        let mut keys = Vec::new();
        for list in &self.sort {
            keys.extend(SortKey::parse_list(list)?);
        }
        Ok(keys)
    }

    /// Adds the steps to a scan.
    pub fn apply(&self, scan: Scan) -> Result<Scan> {
        let sorted = scan.sort(self.keys()?);
        Ok(match self.limit {
            Some(rows) if self.per.is_empty() => sorted.limit(rows),
            Some(rows) => sorted.limit_per(rows, parse_names(&self.per)),
            None => sorted,
        })
    }
}
