//! Rows in a form that can be sent, and their joining into one store.
//!
//! **A part's positions count from its own start**, and are corrected when they are joined.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tamis_core::{Result, value::Cell};
use tamis_parser::syntax::parse_schema;

use super::error::PartError;
use crate::{
    exec::{gather::GatherSpec, source::RunOptions, table::Table},
    jobs::collect_in,
    planner::Query,
    runtime::{context::Context, memory::Share, receipt::Receipt},
    storage::{Layout, Store, StoreWriter},
};

/// All the cells of a row of a store, with its origin.
pub(super) type SentRow = Vec<OwnedCell>;

/// A [`Cell`] that owns its bytes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) enum OwnedCell {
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

/// The rows that one part has kept.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct PartRows {
    /// The text of a schema file.
    schema: String,
    /// For each column, whether it is sent as it was written.
    has_raw_text: Vec<bool>,
    /// The source's word for a missing value.
    missing: Vec<u8>,
    rows: Vec<SentRow>,
}

impl PartRows {
    /// The rows of a table that [`collect_as_written`] made.
    pub fn new(table: &Table, context: &Context) -> Result<Self> {
        let layout = &table.store.layout;
        let mut rows = Vec::new();
        add_rows(&table.store, &mut rows, context)?;
        Ok(Self {
            schema: table.schema.to_string(),
            has_raw_text: (0..layout.origin())
                .map(|column| layout.has_raw_text(column))
                .collect(),
            missing: table.missing.to_vec(),
            rows,
        })
    }
}

/// The rows of a plan. Values keep their text, so that they can be written as one process would.
pub(super) fn collect_as_written(plan: &Query, context: &Arc<Context>) -> Result<Table> {
    let options = RunOptions::default();
    let (table, _) = collect_in(context, plan, options, Share::RESULT, |binding| {
        Ok(GatherSpec::columns_as_written(binding))
    })?;
    Ok(table)
}

/// Appends the rows of a store.
pub(super) fn add_rows(store: &Store, rows: &mut Vec<SentRow>, context: &Context) -> Result<()> {
    store.each(context, |_, block| {
        let columns = 0..=block.layout().origin();
        for row in 0..block.rows() {
            let cells = columns.clone().map(|column| block.column(column).cell(row));
            rows.push(cells.map(OwnedCell::new).collect());
        }
        Ok(())
    })
}

/// One table of the rows of all parts, each of which is given after the rows of the scan before it.
/// There is none if there are no parts.
pub(super) fn merge_rows(
    parts: &[(u64, &PartRows)],
    receipt: &Receipt,
    context: &Context,
) -> Result<Option<Table>> {
    let Some((_, first)) = parts.first() else {
        return Ok(None);
    };
    if parts
        .iter()
        .any(|(_, part)| part.has_raw_text != first.has_raw_text)
    {
        return Err(PartError::MismatchedOutcomes.into());
    }
    let schema = parse_schema(&first.schema)?;
    let types = schema.fields().iter().map(|field| field.data_type());
    let layout = Layout::new(types.zip(first.has_raw_text.iter().copied()));
    let rows = parts
        .iter()
        .map(|&(rows_before, part)| (rows_before, &part.rows[..]));
    let store = join_rows(rows, &layout, layout.origin(), context)?;
    let missing = first.missing.clone().into();
    Ok(Some(Table::new(
        store,
        schema,
        missing,
        Arc::new(receipt.clone()),
    )))
}

/// One store of the rows of all parts. The columns from `position_column` on are positions.
pub(super) fn join_rows<'a>(
    parts: impl Iterator<Item = (u64, &'a [SentRow])>,
    layout: &Arc<Layout>,
    position_column: usize,
    context: &Context,
) -> Result<Arc<Store>> {
    let mut writer = StoreWriter::new(layout, Share::ROW_NUMBERS, context);
    for (rows_before, rows) in parts {
        context.check()?;
        for row in rows {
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
