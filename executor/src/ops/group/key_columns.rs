//! Finds the columns of a key, which need not be selected, and reads their values.
//!
//! The store of a keyed table holds the selected columns first and then the key's other columns.
//! **The table's schema names only the selected ones**, so a key is read through [`KeyColumn`].

use tamis_core::{
    Result,
    schema::Field,
    value::{Value, value},
};

use crate::exec::{
    binding::{Binding, columns},
    gather::{GatherSpec, KeyRule},
    table::Table,
};

/// One column of a key.
#[derive(Clone, Debug)]
pub struct KeyColumn {
    /// Its name, type and unit.
    pub field: Field,
    /// Its position in the table's store.
    pub column: usize,
}

/// The columns to gather for an operation that has a key.
pub struct KeyedGathering {
    /// The selected columns, and then the key's other columns.
    pub gathering: GatherSpec,
    /// Where the key will be among them.
    pub key: Vec<KeyColumn>,
}

impl KeyedGathering {
    /// Looks up the key's columns by their `names`.
    pub fn new(binding: &Binding, names: &[String], rule: KeyRule) -> Result<Self> {
        let source_columns = columns(&binding.schema, names)?;
        let mut gathered = binding.select.clone();
        let mut key = Vec::with_capacity(source_columns.len());
        for &source_column in &source_columns {
            let column = match gathered.iter().position(|&other| other == source_column) {
                Some(column) => column,
                None => {
                    gathered.push(source_column);
                    gathered.len() - 1
                }
            };
            let field = binding.shown_field(source_column);
            key.push(KeyColumn { field, column });
        }
        Ok(Self {
            gathering: GatherSpec::with_raw_text(binding, &gathered, &source_columns, rule),
            key,
        })
    }
}

/// The values of the key in one row of a table.
pub fn key_values(table: &Table, key: &[KeyColumn], row: u64) -> Result<Vec<Value>> {
    table.with_row(row, |block, row| {
        key.iter()
            .map(|part| value(block.value(part.column, row), part.field.data_type()))
            .collect()
    })
}
