//! The groups that one part found, as partial rows that can be sent, and their merging.
//!
//! Nothing in a partial row is rounded, so the merged result has the bits that one process gives.
//! **A part's positions count from its own start**, and are corrected when they are merged.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tamis_core::{Result, types::FloatOrder};
use tamis_parser::syntax::parse_field;

use super::{
    error::PartError,
    rows::{SentRow, add_rows, join_rows},
};
use crate::{
    exec::{
        aggregate::{AggregateSpec, Figure, Partials},
        run::Run,
        table::Table,
    },
    runtime::{context::Context, receipt::Receipt},
};

/// What one part has aggregated.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct PartGroups {
    spec: SentSpec,
    /// The source's word for a missing value.
    missing: Vec<u8>,
    /// The partial rows of each table.
    tables: Vec<Vec<SentRow>>,
}

/// What an [`AggregateSpec`] is built from. A field is a line of a schema file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct SentSpec {
    keys: Vec<SentKey>,
    outputs: Vec<SentOutput>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct SentKey {
    column: usize,
    field: String,
    has_raw_text: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct SentOutput {
    name: String,
    figure: Figure,
    argument: Option<(usize, String)>,
}

impl SentSpec {
    fn new(spec: &AggregateSpec) -> Self {
        let keys = spec.keys().iter().map(|key| SentKey {
            column: key.column,
            field: key.field.to_string(),
            has_raw_text: key.has_raw_text,
        });
        let outputs = spec.outputs().iter().map(|output| SentOutput {
            name: output.field.name().into(),
            figure: output.figure.clone(),
            argument: output
                .argument
                .as_ref()
                .map(|(column, field)| (*column, field.to_string())),
        });
        Self {
            keys: keys.collect(),
            outputs: outputs.collect(),
        }
    }

    fn to_spec(&self, order: FloatOrder) -> Result<AggregateSpec> {
        let mut spec = AggregateSpec::new(order);
        for key in &self.keys {
            spec.add_key(key.column, parse_field(&key.field)?, key.has_raw_text);
        }
        for output in &self.outputs {
            match &output.argument {
                Some((column, field)) => {
                    spec.add_figure(
                        &output.name,
                        output.figure.clone(),
                        *column,
                        &parse_field(field)?,
                    )?;
                }
                None => spec.add_row_count(&output.name),
            }
        }
        Ok(spec)
    }
}

impl PartGroups {
    /// Aggregates the rows of a part.
    pub fn scan(spec: &AggregateSpec, run: &mut Run<'_>) -> Result<Self> {
        let context = run.context;
        let mut tables = Vec::new();
        for stores in Partials::scan(spec, context, run)?.export()? {
            let mut rows = Vec::new();
            for store in stores {
                add_rows(&store, &mut rows, context)?;
            }
            tables.push(rows);
        }
        Ok(Self {
            spec: SentSpec::new(spec),
            missing: run.binding.source.missing.to_vec(),
            tables,
        })
    }
}

/// The result of all parts, each of which is given after the rows of the scan before it. There is
/// none if there are no parts.
pub(super) fn merge_groups(
    parts: &[(u64, &PartGroups)],
    receipt: &Receipt,
    context: &Context,
) -> Result<Option<Table>> {
    let Some((_, first)) = parts.first() else {
        return Ok(None);
    };
    let spec = first.spec.to_spec(receipt.plan.float_order)?;
    let mut partials = Partials::new(&spec, context);
    let layouts = partials.layouts();
    if parts
        .iter()
        .any(|(_, part)| part.spec != first.spec || part.tables.len() != layouts.len())
    {
        return Err(PartError::MismatchedOutcomes.into());
    }
    let stores = layouts.iter().enumerate().map(|(table, layout)| {
        let rows = parts
            .iter()
            .map(|&(rows_before, part)| (rows_before, &part.tables[table][..]));
        join_rows(rows, layout, layout.origin() - 1, context)
    });
    partials.import(stores.collect::<Result<_>>()?);
    let [store, _] = partials.finish()?.into_stores(context)?;
    let missing = first.missing.clone().into();
    Ok(Some(Table::new(
        store,
        spec.schema()?,
        missing,
        Arc::new(receipt.clone()),
    )))
}
