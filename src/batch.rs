//! A batch of borrowed columns.
//!
//! **`Batch::new` is the only check of a caller's columns.** The VM trusts that each has the
//! length and the layout that the schema calls for.

use tamis_core::{column, value::value};

use crate::{Column, ErrorKind, Field, Result, Schema, Value, error::BatchError};

/// Columns of equal length under a schema: what a [`Program`](crate::Program) is run on, and what
/// [`Scan::for_each_batch`](crate::Scan::for_each_batch) lends.
///
/// ```
/// use tamis::{Batch, Column, Schema, Value};
///
/// let schema: Schema = "id: Int32 \n site: String".parse()?;
/// let batch = Batch::new(&schema, [Column::from(&[7, 8]), Column::from(&["oslo", "lima"])])?;
/// assert_eq!(batch.value(1, "site")?, Value::String("lima".into()));
/// # Ok::<(), tamis::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Batch<'a> {
    pub(crate) schema: Schema,
    pub(crate) columns: Vec<column::Column<'a>>,
    pub(crate) rows: usize,
}

impl<'a> Batch<'a> {
    /// Checks some columns against a schema. Nothing is copied.
    ///
    /// # Errors
    ///
    /// Fails unless there is one column for each field, all of one length, each in a layout that
    /// holds its type, and with missing values only where the schema allows them.
    pub fn new(schema: &Schema, columns: impl IntoIterator<Item = Column<'a>>) -> Result<Self> {
        let columns: Vec<Column<'a>> = columns.into_iter().collect();
        if columns.len() != schema.fields().len() {
            return Err(BatchError::ColumnCount {
                expected: schema.fields().len(),
                found: columns.len(),
            }
            .into());
        }
        // A schema has at least one column.
        let rows = columns[0].rows;
        for (column, field) in columns.iter().zip(schema.fields()) {
            check_column(column, field, rows)?;
        }
        Ok(Self {
            schema: schema.clone(),
            columns: columns.iter().map(|column| column.inner).collect(),
            rows,
        })
    }

    /// The names and types of its columns.
    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// A column by its name.
    ///
    /// # Errors
    ///
    /// Fails if there is no such column.
    pub fn column(&self, name: &str) -> Result<Column<'a>> {
        let position = self.schema.0.find(name, ErrorKind::Usage)?;
        Ok(Column {
            inner: self.columns[position],
            rows: self.rows,
        })
    }

    /// One cell, by its row from 0.
    ///
    /// # Errors
    ///
    /// Fails if there is no such column or no such row.
    pub fn value(&self, row: usize, name: &str) -> Result<Value> {
        let column = self.schema.0.find(name, ErrorKind::Usage)?;
        if row >= self.rows {
            return Err(BatchError::NoSuchRow {
                row,
                rows: self.rows,
            }
            .into());
        }
        let data_type = self.schema.fields()[column].data_type();
        Ok(value(self.columns[column].cell(row), data_type))
    }
}

/// Fails unless `column` can stand for `field` in a batch of `rows`.
#[inline]
fn check_column(column: &Column<'_>, field: &Field, rows: usize) -> Result<()> {
    let values = &column.inner.values;
    if column.rows != rows || values.capacity() < rows {
        return Err(BatchError::RowCount(field.clone()).into());
    }
    if !values.holds(field.data_type()) {
        return Err(BatchError::Layout(field.clone()).into());
    }
    let Some(present) = column.inner.present else {
        return Ok(());
    };
    if present.capacity() < rows {
        return Err(BatchError::ShortBitmap(field.clone()).into());
    }
    if !field.is_nullable() && column.has_missing() {
        return Err(BatchError::MissingValue(field.clone()).into());
    }
    Ok(())
}
