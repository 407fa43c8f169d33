//! The groups that one part found, as partial rows that can be sent, and their merging.
//!
//! Nothing in a partial row is rounded, so the merged result has the bits that one process gives.
//! **A part's positions count from its own start**, and are corrected when they are merged.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tamis_core::{Result, types::FloatOrder, value::Cell};
use tamis_parser::syntax::parse_field;

use super::error::PartError;
use crate::{
    exec::{
        aggregate::{AggregateSpec, Figure, Partials},
        run::Run,
        table::Table,
    },
    runtime::{context::Context, memory::Share, receipt::Receipt},
    storage::{Layout, Store, StoreWriter},
};

/// What one part has aggregated.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct PartGroups {
    spec: SentSpec,
    /// The source's word for a missing value.
    missing: Vec<u8>,
    /// The partial rows of each table.
    tables: Vec<Vec<Vec<OwnedCell>>>,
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

/// A [`Cell`] that owns its bytes.
#[derive(Clone, Debug, Serialize, Deserialize)]
enum OwnedCell {
    Missing,
    Int(i128),
    /// The bits of a float, because JSON has no NaN and no infinities.
    Float(u64),
    Bytes(Vec<u8>),
}

impl OwnedCell {
    fn new(cell: Cell<'_>) -> Self {
        match cell {
            Cell::Missing => Self::Missing,
            Cell::Int(int) => Self::Int(int),
            Cell::Float(float) => Self::Float(float.to_bits()),
            Cell::Bytes(bytes) => Self::Bytes(bytes.into()),
        }
    }

    fn as_cell(&self) -> Cell<'_> {
        match self {
            Self::Missing => Cell::Missing,
            Self::Int(int) => Cell::Int(*int),
            Self::Float(bits) => Cell::Float(f64::from_bits(*bits)),
            Self::Bytes(bytes) => Cell::Bytes(bytes),
        }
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
                store.each(context, |_, block| {
                    let columns = 0..=block.layout().origin();
                    for row in 0..block.rows() {
                        let cells = columns.clone().map(|column| block.column(column).cell(row));
                        rows.push(cells.map(OwnedCell::new).collect());
                    }
                    Ok(())
                })?;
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
    let stores = layouts
        .iter()
        .enumerate()
        .map(|(table, layout)| join_rows(parts, table, layout, context));
    partials.import(stores.collect::<Result<_>>()?);
    let missing = first.missing.clone().into();
    Ok(Some(Table::new(
        partials.finish()?,
        spec.schema()?,
        missing,
        Arc::new(receipt.clone()),
    )))
}

/// The partial rows that all parts have for one table.
fn join_rows(
    parts: &[(u64, &PartGroups)],
    table: usize,
    layout: &Arc<Layout>,
    context: &Context,
) -> Result<Arc<Store>> {
    let mut writer = StoreWriter::new(layout, Share::ROW_NUMBERS, context);
    let position_column = layout.origin() - 1;
    for &(rows_before, part) in parts {
        for row in &part.tables[table] {
            if row.len() != layout.origin() + 1 {
                return Err(PartError::MismatchedOutcomes.into());
            }
            writer.push_with(|block| {
                for (column, cell) in row.iter().enumerate() {
                    let cell = match cell.as_cell() {
                        Cell::Int(row) if column >= position_column => {
                            Cell::Int(row.saturating_add(rows_before.into()))
                        }
                        cell => cell,
                    };
                    block.set(column, 0, cell)?;
                }
                Ok(())
            })?;
        }
    }
    writer.finish()
}
