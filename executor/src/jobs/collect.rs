//! Collects the rows that match into a table, or hands them out a block at a time.
//!
//! A table holds a share of the memory budget and spills the rest. **An operation that holds
//! several things at once must give each a share that leaves room for the others.**

use std::sync::Arc;

use tamis_core::{Result, schema::Schema};

use crate::{
    exec::{binding::Binding, gather::GatherSpec, source::RunOptions, table::Table},
    planner::{Query, execute, execute_in},
    runtime::{context::Context, memory::Share, receipt::Receipt},
    storage::Block,
};

/// Collects the rows into a table that may hold `share` of the budget.
///
/// `choose_columns` says what to store, starting with the selected columns. It is called again if
/// the scan restarts, and its last answer is returned with the table.
pub fn collect_in(
    context: &Arc<Context>,
    query: &Query,
    options: RunOptions,
    share: Share,
    mut choose_columns: impl FnMut(&Binding) -> Result<GatherSpec>,
) -> Result<(Table, GatherSpec)> {
    let options = RunOptions {
        holds_rows: true,
        ..options
    };
    let ((mut table, gathering), receipt) = execute_in(context, query, options, |run| {
        let gathering = choose_columns(run.binding)?;
        Ok((run.collect(&gathering, share)?, gathering))
    })?;
    table.receipt = Arc::new(receipt);
    Ok((table, gathering))
}

/// A table of the values of the rows that match.
pub fn collect(query: &Query) -> Result<Table> {
    let options = RunOptions {
        needs_values: true,
        ..RunOptions::default()
    };
    table_of(query, options, GatherSpec::values)
}

/// A table of the rows that match, whose values keep the text that the input had. With `head`, it
/// has only that many, and the rest of the source is not looked at.
pub fn collect_as_written(query: &Query, head: Option<u64>) -> Result<Table> {
    let options = RunOptions {
        preview: head,
        ..RunOptions::default()
    };
    table_of(query, options, GatherSpec::as_written)
}

fn table_of(
    query: &Query,
    options: RunOptions,
    spec_of: fn(&Binding) -> GatherSpec,
) -> Result<Table> {
    let context = Context::new(query)?;
    let choose_columns = |binding: &Binding| Ok(spec_of(binding));
    Ok(collect_in(&context, query, options, Share::TABLE, choose_columns)?.0)
}

/// Calls `consume` with each block of matching rows in order, until it returns false.
pub fn for_each_block(
    query: &Query,
    consume: &mut dyn FnMut(&Schema, Block) -> Result<bool>,
) -> Result<Receipt> {
    let options = RunOptions {
        irrevocable: true,
        needs_values: true,
        ..RunOptions::default()
    };
    let ((), receipt) = execute(query, options, |run| {
        let binding = run.binding;
        run.gather(&GatherSpec::values(binding), |block| {
            consume(&binding.output, block)
        })
    })?;
    Ok(receipt)
}
