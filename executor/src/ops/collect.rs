//! Collects the rows that match into a table, or hands them out a block at a time.
//!
//! A table holds a share of the memory budget and spills the rest. **An operation that holds
//! several things at once must give each a share that leaves room for the others.**

use std::sync::Arc;

use tamis_core::{Result, schema::Schema};

use crate::{
    exec::{binding::Binding, gather::GatherSpec, source::RunOptions, table::Table},
    formats::{execute, execute_in},
    plan::Plan,
    runtime::{context::Context, memory::Share, receipt::Receipt},
    storage::{Block, Store, StoreWriter},
};

/// What a job gives for a table. The receipt exists only once the job has ended.
pub struct CollectedRows {
    /// The rows.
    pub store: Arc<Store>,
    /// The first columns of the store, which the table shows.
    pub schema: Schema,
    /// The source's word for a missing value.
    pub missing: Arc<[u8]>,
}

impl CollectedRows {
    /// Makes the table.
    pub fn into_table(self, receipt: Receipt) -> Table {
        Table::new(self.store, self.schema, self.missing, Arc::new(receipt))
    }
}

/// Collects the rows into a table that may hold `share` of the budget.
///
/// `choose_columns` says what to store, starting with the selected columns. It is called again if
/// the scan restarts, and its last answer is returned with the table.
pub fn collect_in(
    context: &Arc<Context>,
    plan: &Plan,
    options: RunOptions,
    share: Share,
    mut choose_columns: impl FnMut(&Binding) -> Result<GatherSpec>,
) -> Result<(Table, GatherSpec)> {
    let options = RunOptions {
        holds_rows: true,
        ..options
    };
    let ((rows, gathering), receipt) = execute_in(context, plan, options, |run| {
        let gathering = choose_columns(run.binding)?;
        let mut writer = StoreWriter::new(&gathering.layout, share, context);
        run.gather(&gathering, |block| {
            writer.push(block)?;
            Ok(true)
        })?;
        let rows = CollectedRows {
            store: writer.finish()?,
            schema: run.binding.output.clone(),
            missing: run.binding.source.missing.clone(),
        };
        Ok((rows, gathering))
    })?;
    Ok((rows.into_table(receipt), gathering))
}

/// A table of the values of the rows that match.
pub fn collect(plan: &Plan) -> Result<Table> {
    let context = Context::new(plan)?;
    let options = RunOptions {
        needs_values: true,
        ..RunOptions::default()
    };
    let (table, _) = collect_in(&context, plan, options, Share::TABLE, |binding| {
        Ok(GatherSpec::values(binding))
    })?;
    Ok(table)
}

/// A table of the first `rows` rows that match. It is for looking at, so its values keep the text
/// that the input had.
pub fn preview(plan: &Plan, rows: u64) -> Result<Table> {
    let context = Context::new(plan)?;
    let options = RunOptions {
        preview: Some(rows),
        ..RunOptions::default()
    };
    let (table, _) = collect_in(&context, plan, options, Share::TABLE, |binding| {
        Ok(GatherSpec::as_written(binding))
    })?;
    Ok(table)
}

/// Calls `consume` with each block of matching rows in order, until it returns false.
pub fn for_each_block(
    plan: &Plan,
    consume: &mut dyn FnMut(&Schema, Block) -> Result<bool>,
) -> Result<Receipt> {
    let options = RunOptions {
        irrevocable: true,
        needs_values: true,
        ..RunOptions::default()
    };
    let ((), receipt) = execute(plan, options, |run| {
        let binding = run.binding;
        run.gather(&GatherSpec::values(binding), |block| {
            consume(&binding.output, block)
        })
    })?;
    Ok(receipt)
}
