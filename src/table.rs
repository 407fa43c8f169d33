//! The public view of a table: rows that outlive their run, and reading its cells as Rust values.
//!
//! A table may be a slice of a larger store. **Rows are numbered from 0 in the table, but a cursor
//! takes their numbers in the store**, which are the range `rows` of the inner table.

use std::{fmt, ops::Range, time::Duration};

use tamis_core::{budget::Budget, value::value};
use tamis_executor::{exec::table, planner::Query, storage::Cursor};

use crate::{
    Condition, DataType, ErrorKind, Format, FromValue, Receipt, Result, Scan, Schema, Value,
    error::TableError,
};

/// The most rows that a table prints, unless it is asked for all. They fit on one screen.
const PRINTED_ROWS: u64 = 20;

/// An immutable snapshot of some rows, shared on clone. What exceeds the budget lies in a private
/// temporary file, which is gone when the last handle is dropped or the process dies. It prints its
/// first 20 rows, and with `{:#}` all.
///
/// ```
/// use tamis::{Scan, col};
///
/// let table = Scan::open("examples/visits.csv").collect()?;
/// assert_eq!(table.get::<String>(0, "id")?, "0001");
/// assert!(table.is_missing(2, "age")? && table.get::<f64>(0, "age").is_err());
/// assert_eq!(table.filter(col("site").eq("north")).count()?, 3);
/// # Ok::<(), tamis::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Table(pub(crate) table::Table);

impl Table {
    /// Its columns.
    pub fn schema(&self) -> Schema {
        Schema(self.0.schema.clone())
    }

    /// The number of rows.
    pub fn rows(&self) -> u64 {
        self.0.row_count()
    }

    /// The receipt of the run that made it.
    pub fn receipt(&self) -> Receipt {
        Receipt(self.0.receipt.clone())
    }

    /// A scan of its rows, with the memory, disk, time and threads of the scan that made it.
    /// Nothing is copied.
    pub fn scan(&self) -> Scan {
        Scan::of(Query::of_table(&self.0))
    }

    /// A scan of the rows that match a condition.
    pub fn filter(&self, condition: Condition) -> Scan {
        self.scan().filter(condition)
    }

    /// A scan of some columns.
    pub fn select(&self, columns: impl IntoIterator<Item = impl AsRef<str>>) -> Scan {
        self.scan().select(columns)
    }

    /// Some of its rows, without a copy.
    ///
    /// # Errors
    ///
    /// Fails if the range is reversed, or ends after the table does.
    pub fn slice(&self, rows: Range<u64>) -> Result<Self> {
        if rows.start > rows.end || rows.end > self.rows() {
            return Err(TableError::NoSuchRows {
                range: rows,
                rows: self.rows(),
            }
            .into());
        }
        Ok(Self(self.0.slice(rows)))
    }

    /// The position and the type of a column, which must be readable as `T`.
    fn column_of<T: FromValue>(&self, name: &str) -> Result<(usize, DataType)> {
        let column = self.0.schema.find(name, ErrorKind::Usage)?;
        let field = &self.0.schema.fields()[column];
        if !T::reads(field.data_type()) {
            return Err(TableError::WrongType {
                field: field.clone(),
                rust_type: std::any::type_name::<T>(),
            }
            .into());
        }
        Ok((column, field.data_type()))
    }

    /// One cell of any type, by its row from 0. It may be [`Value::Missing`].
    ///
    /// # Errors
    ///
    /// Fails if there is no such column or row, or if the row was spilled and cannot be read.
    pub fn value(&self, row: u64, name: &str) -> Result<Value> {
        let (column, data_type) = self.column_of::<Value>(name)?;
        let rows = self.rows();
        if row >= rows {
            return Err(TableError::NoSuchRow { row, rows }.into());
        }
        self.0
            .with_row(row, |block, row| value(block.value(column, row), data_type))
    }

    /// Whether a cell has no value.
    ///
    /// # Errors
    ///
    /// Fails as [`value`](Self::value) does.
    pub fn is_missing(&self, row: u64, name: &str) -> Result<bool> {
        Ok(self.value(row, name)? == Value::Missing)
    }

    /// One cell. It is never converted: an integer is not handed out as a float.
    ///
    /// # Errors
    ///
    /// Fails as [`value`](Self::value) does, and if the cell is missing or its column cannot be
    /// read as `T`.
    pub fn get<T: FromValue>(&self, row: u64, name: &str) -> Result<T> {
        self.column_of::<T>(name)?;
        match T::from_value(self.value(row, name)?) {
            Some(value) => Ok(value),
            None => Err(TableError::MissingCell {
                column: name.into(),
                row,
            }
            .into()),
        }
    }

    /// The cells of one column, with `None` where one is missing.
    ///
    /// # Errors
    ///
    /// Fails if there is no such column, or it cannot be read as `T`. An item is an error if rows
    /// that were spilled to disk cannot be read.
    pub fn column<T: FromValue>(
        &self,
        name: &str,
    ) -> Result<impl Iterator<Item = Result<Option<T>>> + Send + use<T>> {
        let (column, data_type) = self.column_of::<T>(name)?;
        let mut cursor = self.cursor();
        Ok(self.0.rows.clone().map(move |row| {
            let (block, row_in_block) = cursor.seek(row)?;
            let cell = block.value(column, row_in_block);
            Ok(T::from_value(value(cell, data_type)))
        }))
    }

    /// A cursor over the store that holds its rows.
    pub(crate) fn cursor(&self) -> Cursor {
        Cursor::new(&self.0.store, &Budget::unlimited())
    }

    /// Which row of the source each row was, from 0. It stays the same through filtering and
    /// grouping tables.
    ///
    /// # Errors
    ///
    /// An item is an error if rows that were spilled to disk cannot be read.
    pub fn source_rows(&self) -> impl Iterator<Item = Result<u64>> + Send + use<> {
        let mut cursor = self.cursor();
        self.0.rows.clone().map(move |row| cursor.number(row))
    }
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shown = if f.alternate() {
            self.rows()
        } else {
            self.rows().min(PRINTED_ROWS)
        };
        // The limits of the scan that made the table must not stop it from being printed.
        let scan = Self(self.0.slice(0..shown))
            .scan()
            .memory_bytes(usize::MAX)
            .timeout(Duration::MAX)
            .threads(1);
        let mut text = Vec::new();
        if let Err(error) = scan.write_to(&mut text, Format::Table) {
            return writeln!(f, "<{error}>");
        }
        f.write_str(&String::from_utf8_lossy(&text))?;
        if shown < self.rows() {
            writeln!(f, "… and {} more rows", self.rows() - shown)?;
        }
        Ok(())
    }
}
