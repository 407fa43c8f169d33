//! All that a condition is bound against: a source's columns, the columns that are defined from
//! them, other tables, and a time zone.
//!
//! A defined column is not read from a batch. The binder puts its expression in its place, so **a
//! program reads only the columns of the source**.

use std::sync::Arc;

use tamis_core::{
    ErrorKind,
    error::{Cause, Report},
    schema::{Field, Schema},
    types::FloatOrder,
};

use super::{constants, expression_error::ExpressionError};
use crate::{
    condition::{Expr, ExprNode, Mention, TableColumns, exceeded_limit},
    error::BindError,
    formula::{KeySet, Zone},
    kernel::Regexes,
};

/// What the names in a condition mean.
#[derive(Clone, Debug)]
pub struct Scope {
    /// The columns of the source.
    pub source: Schema,
    /// A name for each column of the source, and then for each defined column. Only the names count.
    pub(super) names: Schema,
    pub(super) definitions: Vec<Definition>,
    pub(super) order: FloatOrder,
    pub(super) time_zone: Option<Arc<Zone>>,
    /// The regular expressions that have been compiled, and the limit on their memory.
    pub regexes: Arc<Regexes>,
    /// The other tables.
    pub tables: Vec<TableKeys>,
    /// The last columns of `source` may be derived from its others, by whoever makes the batches.
    /// For each of those, this has the others on which it depends.
    pub derived_from: Vec<Vec<usize>>,
}

/// The keys in some columns of another table.
#[derive(Clone, Debug)]
pub struct TableKeys {
    /// The table and its columns, as a condition names them.
    pub name: TableColumns,
    /// Those columns.
    pub fields: Vec<Field>,
    /// Their distinct values.
    pub keys: Arc<KeySet>,
}

/// A column that is computed from earlier ones.
#[derive(Clone, Debug)]
pub(super) struct Definition {
    pub expr: Expr,
    /// The names as they were before it.
    pub names: Schema,
    /// The column that it stands for: itself, unless its expression is only another column.
    origin: usize,
    /// The depth and the nodes of its expression, with each defined column in it written out.
    size: (usize, usize),
}

impl Scope {
    /// The columns of a source, and nothing else.
    pub fn new(source: &Schema, order: FloatOrder) -> Self {
        Self {
            source: source.clone(),
            names: source.clone(),
            definitions: Vec::new(),
            order,
            time_zone: None,
            regexes: Arc::new(Regexes::new(usize::MAX)),
            tables: Vec::new(),
            derived_from: Vec::new(),
        }
    }

    /// The same tables and settings, for another source.
    pub fn with_source(&self, source: &Schema) -> Self {
        Self {
            source: source.clone(),
            names: source.clone(),
            definitions: Vec::new(),
            derived_from: Vec::new(),
            ..self.clone()
        }
    }

    /// Adds columns to the source. No column may have been defined yet.
    pub fn extend_source(&mut self, more: impl Iterator<Item = Field>) -> tamis_core::Result<()> {
        self.source = Schema::new(self.source.fields().iter().cloned().chain(more).collect())?;
        self.names = self.source.clone();
        Ok(())
    }

    /// Sets the zone in which instants meet the calendar, by its IANA name.
    pub fn set_time_zone(&mut self, name: &str) -> Result<(), Box<Report>> {
        let Some(zone) = Zone::named(name) else {
            return Err(ExpressionError::UnknownZone(name.into()).report());
        };
        self.time_zone = Some(Arc::new(zone));
        Ok(())
    }

    /// Refuses the key of a sort or a group, or the argument of an aggregate, if it is a constant
    /// that spells the name of a column.
    pub fn check_key(&self, expr: &Expr) -> Result<(), Box<Report>> {
        constants::check_value(expr, &self.names)
    }

    /// The name of each column, with the defined ones last.
    pub fn names(&self) -> &Schema {
        &self.names
    }

    /// Defines one more column. `names` are the names of all columns from now on.
    pub fn define(&mut self, expr: &Expr, names: Schema) -> Result<(), Box<Report>> {
        let (own_depth, own_nodes) = expr.size();
        let mut size = (own_depth, own_nodes);
        expr.visit_names(&mut |mention| {
            if let Mention::Column(name, _) = mention
                && let Some(definition) = self.names.lookup(name).and_then(|at| self.definition(at))
            {
                size.0 = size.0.max(own_depth + definition.size.0 + 1);
                size.1 = size.1.saturating_add(definition.size.1);
            }
        });
        if let Some(limit) = exceeded_limit(size.0, size.1) {
            return Err(BindError::LimitExceeded(limit).report());
        }
        constants::check_definition(expr, &self.names)?;
        let origin = match expr.node() {
            ExprNode::Column(name) => self
                .resolve(&self.names, name)
                .map_err(|report| report.at(expr.span()))?,
            _ => self.names.fields().len(),
        };
        self.definitions.push(Definition {
            expr: expr.clone(),
            names: std::mem::replace(&mut self.names, names),
            origin,
            size,
        });
        Ok(())
    }

    /// The scope as it was when only `count` columns had been defined.
    pub fn with_first_definitions(&self, count: usize) -> Self {
        let mut scope = self.clone();
        if let Some(next) = scope.definitions.drain(count..).next() {
            scope.names = next.names;
        }
        scope
    }

    /// The definition of the column at a position, unless that is a column of the source.
    pub(super) fn definition(&self, column: usize) -> Option<&Definition> {
        let index = column.checked_sub(self.source.fields().len())?;
        self.definitions.get(index)
    }

    /// The expression of the column at a position, unless that is a column of the source.
    pub fn expression(&self, column: usize) -> Option<&Expr> {
        Some(&self.definition(column)?.expr)
    }

    /// The column that another is only a second name for, or else that column itself.
    pub fn origin(&self, column: usize) -> usize {
        self.definition(column)
            .map_or(column, |definition| definition.origin)
    }

    /// The [`origin`](Self::origin) of the column that has a name among `names`.
    pub(super) fn resolve(&self, names: &Schema, name: &str) -> Result<usize, Box<Report>> {
        Ok(self.origin(names.find(name, ErrorKind::Condition)?))
    }

    /// The columns of the source on which some columns depend, in increasing order.
    pub fn source_columns(&self, columns: impl IntoIterator<Item = usize>) -> Vec<usize> {
        let mut is_used = vec![false; self.names.fields().len()];
        for column in columns {
            is_used[column] = true;
        }
        let source_count = self.source.fields().len();
        for (index, definition) in self.definitions.iter().enumerate().rev() {
            if !is_used[source_count + index] {
                continue;
            }
            definition.expr.visit_names(&mut |mention| {
                if let Mention::Column(name, _) = mention
                    && let Some(column) = definition.names.lookup(name)
                {
                    is_used[column] = true;
                }
            });
        }
        let first_derived = source_count - self.derived_from.len();
        for (column, inputs) in (first_derived..).zip(&self.derived_from) {
            for &input in inputs {
                is_used[input] |= is_used[column];
            }
        }
        (0..first_derived)
            .filter(|&column| is_used[column])
            .collect()
    }
}
