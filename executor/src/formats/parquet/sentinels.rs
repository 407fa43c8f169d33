//! Refuses a file that holds a number which the dialect calls missing, such as `-999`.
//!
//! Parquet marks its missing values itself, and its numbers are read as they are. **A sentinel among
//! them would silently count as a value.** A file without one is read, so that one dialect or contract
//! serves both a CSV file and its clean copy. A row group is pruned only if its statistics rule them out.

use std::ops::Range;

use tamis_core::{
    ErrorKind, Result, bits,
    error::{Cause, Fault},
    hint,
    hint::{Hint, Setting},
    name::Name,
    schema::Schema,
    types::{Family, FloatOrder, type_info},
    value::Cell,
};
use tamis_parser::{
    dialect::{Dialect, split_scope},
    field::strict::Digits,
    syntax::parse_literal,
};
use tamis_vm::{bind::key_bounds, machine::ColumnProvider};

use super::{batch::RowGroupBatch, pruning::chunk_bounds, row_group::RowGroup};
use crate::exec::aggregate::order_key;

/// A number that stands for a missing value in one column.
#[derive(Clone, Debug, thiserror::Error)]
#[error("found {token}, which is named as a missing value, but in Parquet is a number")]
pub struct Sentinel {
    column: usize,
    name: String,
    token: String,
    /// The keys of the values that equal it.
    keys: Range<i128>,
}

impl Cause for Sentinel {
    fn kind(&self) -> ErrorKind {
        ErrorKind::Data(Fault::Type)
    }

    fn hint(&self) -> Option<Hint> {
        let Self { name, token, .. } = self;
        let name = Name(name);
        Some(hint![
            "to read it as a number, pass only ",
            Setting::text("missing", ""),
            format!(
                "; to make it missing, then also add the column {name} = nullif({name}, {token})"
            ),
        ])
    }
}

impl Sentinel {
    /// Those that a dialect names for some columns of a schema.
    pub fn all(dialect: &Dialect, schema: &Schema, columns: &[usize]) -> Vec<Self> {
        let mut sentinels = Vec::new();
        for entry in dialect.missing.iter().flatten() {
            let (scope, token) = split_scope(entry);
            let (Some(_), Ok(number)) = (Digits::of(token.as_bytes()), parse_literal(token)) else {
                continue;
            };
            for &column in columns {
                let field = schema.fields()[column].clone().with_unit(None);
                if scope.is_none_or(|name| schema.lookup(name) == Some(column))
                    && type_info(field.data_type()).family == Family::Number
                    && let Ok(keys) = key_bounds(&field, &number, FloatOrder::Numeric)
                {
                    sentinels.push(Self {
                        column,
                        name: field.name().into(),
                        token: token.into(),
                        keys: keys.start..keys.end,
                    });
                }
            }
        }
        sentinels
    }

    /// Whether the statistics of a row group allow it.
    pub fn may_be_in(&self, group: &RowGroup<'_>) -> bool {
        let Some(bounds) = chunk_bounds(group, self.column) else {
            return true;
        };
        // Either zero may stand for the other in statistics.
        let key_of = |bound: Cell<'_>, step: i128| match bound {
            Cell::Missing => None,
            Cell::Float(_) => Some(order_key(bound) + step),
            _ => Some(order_key(bound)),
        };
        key_of(bounds.min, -1).is_none_or(|least| least < self.keys.end)
            && key_of(bounds.max, 1).is_none_or(|greatest| greatest >= self.keys.start)
    }

    /// Fails if one of some rows of a batch holds it.
    pub fn refuse_in(&self, batch: &mut RowGroupBatch<'_, '_>, rows: &[u64]) -> Result<()> {
        batch.load(self.column, rows)?;
        let values = batch.column(self.column);
        let is_sentinel = |cell| cell != Cell::Missing && self.keys.contains(&order_key(cell));
        if bits::rows(rows).any(|row| is_sentinel(values.cell(row))) {
            return Err(batch.group.locate_error(self.clone().into(), self.column));
        }
        Ok(())
    }
}
