//! Groups, runs and windows that are held, so that each can be looked at.

use std::sync::Arc;

use tamis_core::{Result, schema::Schema};

use crate::{
    exec::{gather::KeyRule, source::RunOptions},
    ops::group::{self, Groups, Numbering},
    plan::{Grouping, Stage, Step},
    planner::{Query, execute},
};

/// Reads all rows, and finds their groups.
pub fn group(query: &Query, grouping: &Grouping) -> Result<Groups> {
    let options = RunOptions {
        holds_rows: true,
        keys: grouping.key().to_vec(),
        ..RunOptions::default()
    };
    let (mut groups, receipt) = execute(query, options, |run| {
        group::find(grouping, KeyRule::Present, run)
    })?;
    groups.table.receipt = Arc::new(receipt);
    Ok(groups)
}

/// A query of the rows of each group in turn, each after the number of its group.
pub fn flat_groups(groups: &Groups) -> Result<Query> {
    let rows = groups.rows(u64::MAX, Numbering::First)?;
    Ok(Query::of_rows("the result of grouping".into(), rows).after(&groups.table.receipt))
}

/// A query of one row for each group.
pub fn summaries(groups: &Groups) -> Result<Query> {
    let selected = groups.table.schema.fields().iter();
    let selected = selected.map(|field| field.name().into()).collect();
    let with_key = groups
        .table
        .with_schema(Schema::new(groups.stored_fields())?);
    let summary = Stage::Summary(groups.grouping.clone());
    Ok(Query::of_table(&with_key)
        .with(Step::Select(selected))
        .with(Step::Stage(summary)))
}
