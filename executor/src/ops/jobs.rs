//! The runs whose result is not a file. Each takes a plan and runs it to its end.

use tamis_core::{Result, schema::Schema};

use super::summary::{Stats, gather_stats};
pub use super::{
    check::{Check, check, without_steps},
    collect::{collect, for_each_block, preview},
    explain::{Analyzed, analyze, explain},
};
use crate::{
    exec::{
        sink::Discard,
        source::{Proposal, RunOptions},
    },
    formats::{execute, open},
    plan::Plan,
    runtime::{context::Context, receipt::Receipt},
};

/// Counts the rows that match. The counts are in the receipt.
pub fn count(plan: &Plan) -> Result<Receipt> {
    let (_, receipt) = execute(plan, RunOptions::default(), |run| {
        run.drive(|| Ok(Discard), |_| Ok(true))
    })?;
    Ok(receipt)
}

/// The statistics of the rows that match.
pub struct Summary {
    /// The selected columns.
    pub schema: Schema,
    /// The statistics of each of them.
    pub columns: Vec<Stats>,
    /// What the run read and kept.
    pub receipt: Receipt,
}

/// Computes the statistics of each selected column.
pub fn summarize(plan: &Plan, with_histograms: bool) -> Result<Summary> {
    let options = RunOptions {
        needs_values: true,
        ..RunOptions::default()
    };
    let ((schema, columns), receipt) = execute(plan, options, |run| {
        Ok((
            run.binding.output.clone(),
            gather_stats(run, with_histograms)?,
        ))
    })?;
    Ok(Summary {
        schema,
        columns,
        receipt,
    })
}

/// The dialect and the schema that the whole source calls for, and what is left open.
pub fn sniff(plan: &Plan) -> Result<Proposal> {
    open(plan, &Context::new(plan)?, &RunOptions::default())?.propose()
}
