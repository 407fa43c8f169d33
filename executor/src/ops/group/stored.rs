//! Runs a grouping that is given as data, which is how a recipe stores one.

use tamis_core::Result;

use super::{
    distinct::unique,
    groups::{Groups, group_by, group_by_any, runs_by, windows},
    summaries::summarize_groups,
    tally::tally,
};
use crate::{
    exec::table::Table,
    plan::{Grouping, Plan},
};

/// Reads all of the input. It returns a scan of the rows of the grouping, and a table that has the
/// receipt of the run.
pub fn run_grouping(grouping: &Grouping, input: &Plan) -> Result<(Plan, Table)> {
    let whole = |table: Table| (table.plan(), table);
    Ok(match grouping {
        Grouping::Tally { key } => whole(tally(input, key)?),
        Grouping::Unique { key } => whole(unique(input, key)?),
        Grouping::First { key, rows } => {
            let groups = group_by_any(input, key)?;
            (groups.first_rows(*rows)?, groups.table)
        }
        Grouping::Groups { key, summary: true } => summarize_groups(input, key)?,
        Grouping::Groups { key, .. } => rows_of(group_by(input, key)?, false)?,
        Grouping::Runs { key, summary } => rows_of(runs_by(input, key)?, *summary)?,
        Grouping::Windows { size, summary } => rows_of(windows(input, *size)?, *summary)?,
    })
}

fn rows_of(groups: Groups, is_summary: bool) -> Result<(Plan, Table)> {
    let rows = if is_summary {
        groups.summaries()?
    } else {
        groups.flat()?
    };
    Ok((rows, groups.table))
}
