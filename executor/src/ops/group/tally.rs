//! The number of rows with each key, which is an aggregation with one figure.

use tamis_core::{Result, types::FloatOrder};

use crate::{
    exec::{
        aggregate::{AggregateSpec, Partials},
        binding::{Binding, columns},
        source::RunOptions,
        table::Table,
    },
    formats::execute,
    ops::collect::CollectedRows,
    plan::Plan,
};

/// Each key, and the number of rows that have it.
pub fn tally(plan: &Plan, key: &[String]) -> Result<Table> {
    let (rows, receipt) = execute(plan, keyed_options(key), |run| {
        let binding = run.binding;
        let spec = tally_spec(binding, key, plan.float_order)?;
        Ok(CollectedRows {
            store: Partials::scan(&spec, run.context, run)?.finish()?,
            schema: spec.schema()?,
            missing: binding.source.missing.clone(),
        })
    })?;
    Ok(rows.into_table(receipt))
}

/// How an aggregation by these columns reads its source.
pub fn keyed_options(key: &[String]) -> RunOptions {
    RunOptions {
        holds_rows: true,
        keys: key.to_vec(),
        ..RunOptions::default()
    }
}

/// The aggregation that counts the rows with each key.
pub fn tally_spec(binding: &Binding, key: &[String], order: FloatOrder) -> Result<AggregateSpec> {
    let mut spec = keyed_spec(binding, key, order)?;
    let mut name = String::from("count");
    while spec.fields().any(|(field, _)| field.name() == name) {
        name.push('_');
    }
    spec.add_row_count(&name);
    Ok(spec)
}

/// An aggregation by the named columns, which has no figures yet.
pub fn keyed_spec(binding: &Binding, key: &[String], order: FloatOrder) -> Result<AggregateSpec> {
    let mut spec = AggregateSpec::new(order);
    for column in columns(&binding.schema, key)? {
        let field = binding.schema.fields()[column].clone();
        spec.add_key(column, field, binding.has_raw_text(column));
    }
    Ok(spec)
}
