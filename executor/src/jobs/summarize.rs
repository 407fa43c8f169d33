//! The jobs whose result is a few figures.

use tamis_core::{Result, schema::Schema};

use crate::{
    exec::{
        run::Request,
        sink::Discard,
        source::{Proposal, RunOptions},
    },
    ops::summary::{Stats, gather_stats},
    planner::{Query, execute, first_pass, open},
    runtime::{context::Context, receipt::Receipt},
};

/// Counts the rows that match. The counts are in the receipt.
pub fn count(query: &Query) -> Result<Receipt> {
    let (_, receipt) = execute(query, RunOptions::default(), |run| {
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
pub fn summarize(query: &Query, with_histograms: bool) -> Result<Summary> {
    let options = RunOptions {
        needs_values: true,
        ..RunOptions::default()
    };
    let ((schema, columns), receipt) = execute(query, options, |run| {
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
pub fn sniff(query: &Query) -> Result<Proposal> {
    let context = &Context::new(query)?;
    let (pass, _) = first_pass(query, RunOptions::default(), context)?;
    let request = Request {
        context,
        pass: &pass,
        options: &RunOptions::default(),
    };
    open(query, request)?.propose()
}
