//! Refuses a file that may hold a number which the dialect calls missing, such as `-999`.
//!
//! Parquet marks its missing values itself, and its numbers are read as they are. **A sentinel among
//! them would silently count as a value.** A file whose statistics rule it out is read, so that one
//! dialect or contract serves both a CSV file and its clean copy.

use std::ops::Range;

use tamis_core::{
    ErrorKind, Result,
    error::Cause,
    hint::Hint,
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
use tamis_vm::{bind::key_bounds, bounds::ColumnStatistics, literal::Literal};

use super::{pruning::ColumnBounds, row_group::RowGroup};
use crate::exec::aggregate::order_key;

#[derive(Clone, Debug, thiserror::Error)]
#[error(
    "{token} is named as a missing value, which only text can have, and this column of Parquet may hold it"
)]
struct Sentinel {
    column: usize,
    name: String,
    token: String,
    /// The keys of the values that equal it.
    keys: Range<i128>,
}

impl Cause for Sentinel {
    fn kind(&self) -> ErrorKind {
        ErrorKind::Usage
    }

    fn hint(&self) -> Option<Hint> {
        let Self { name, token, .. } = self;
        let name = Name(name);
        Some(
            format!(
                "leave that setting out, and replace the column: {name} = nullif({name}, {token})"
            )
            .into(),
        )
    }
}

/// The sentinels that the columns of a run could hold.
pub struct Sentinels(Vec<Sentinel>);

impl Sentinels {
    /// Those that a dialect names for some columns of a schema.
    pub fn new(dialect: &Dialect, schema: &Schema, columns: &[usize]) -> Self {
        let mut sentinels = Vec::new();
        for entry in dialect.missing.iter().flatten() {
            let (scope, token) = split_scope(entry);
            let Ok(number @ Literal::Number(_, None)) = parse_literal(token) else {
                continue;
            };
            for &column in columns {
                let field = schema.fields()[column].clone().with_unit(None);
                let is_meant = scope.is_none_or(|name| schema.lookup(name) == Some(column));
                if is_meant
                    && type_info(field.data_type()).family == Family::Number
                    && Digits::of(token.as_bytes()).is_some()
                    && let Ok(keys) = key_bounds(&field, &number, FloatOrder::Numeric)
                    && keys.start < keys.end
                {
                    sentinels.push(Sentinel {
                        column,
                        name: field.name().into(),
                        token: token.into(),
                        keys: keys.start..keys.end,
                    });
                }
            }
        }
        Self(sentinels)
    }

    /// Fails unless the statistics of a row group rule out each.
    pub fn refuse_in(&self, group: &RowGroup<'_>) -> Result<()> {
        for sentinel in &self.0 {
            let Sentinel { column, keys, .. } = sentinel;
            let may_occur = |bounds: &ColumnStatistics<'_>| {
                let is_above = bounds.min != Cell::Missing && order_key(bounds.min) >= keys.end;
                let is_below = bounds.max != Cell::Missing && order_key(bounds.max) < keys.start;
                bounds.may_be_ordinary && !is_above && !is_below
            };
            let rows = 0..group.row_count();
            if !rows.is_empty()
                && group.flat_chunk(*column).is_some()
                && ColumnBounds::default().may_hold(group, *column, rows, &may_occur)?
            {
                return Err(group.locate_error(sentinel.clone().into(), *column));
            }
        }
        Ok(())
    }
}
