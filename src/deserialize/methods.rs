//! The public methods that read rows into the caller's types.

use serde::{Deserialize, de::DeserializeOwned};

use super::row::Row;
use crate::{Batch, Result, Table};

impl Table {
    /// Reads each row into a type of your own. A struct or a map takes the columns by name, and a
    /// tuple takes them in order. A column that the struct lacks is passed over.
    ///
    /// | A column of | is read as |
    /// |---|---|
    /// | integers | any integer type that holds the value, or a float type that holds it exactly |
    /// | floats or decimals | the nearest `f64` or `f32` |
    /// | `Bool`, `Binary` | `bool`, `Vec<u8>` |
    /// | lists, maps and structs | any type that can be read from their JSON text |
    /// | any type | a `String`, an enum without fields, or a type that is read from text, such as a date |
    ///
    /// Use an `Option` where a value may be missing.
    ///
    /// ```
    /// #[derive(serde::Deserialize)]
    /// struct Visit {
    ///     id: String,
    ///     age: Option<u8>,
    /// }
    ///
    /// let table = tamis::Scan::open("examples/visits.csv").collect()?;
    /// let visits: Vec<Visit> = table.deserialize().collect::<Result<_, _>>()?;
    /// assert_eq!((visits[0].id.as_str(), visits[0].age, visits[2].age), ("0001", Some(34), None));
    /// # Ok::<(), tamis::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// An item is an error if its row does not fit `T`, or if a spilled row cannot be read. The
    /// error names the row and the column, and later rows can still be read.
    pub fn deserialize<T: DeserializeOwned>(
        &self,
    ) -> impl Iterator<Item = Result<T>> + Send + use<T> {
        let schema = self.schema();
        let mut cursor = self.cursor();
        (0..).zip(self.0.rows.clone()).map(move |(row, stored)| {
            let (block, row_in_block) = cursor.seek(stored)?;
            let cells = Row::new(schema.fields(), |column| block.value(column, row_in_block));
            T::deserialize(cells).map_err(|misfit| misfit.in_row(row))
        })
    }
}

impl Batch<'_> {
    /// Reads each row into a type of your own, as [`Table::deserialize`] does. The type may borrow
    /// text from the batch, so a file of any size can be read without an allocation for each row.
    ///
    /// ```
    /// use std::ops::ControlFlow;
    ///
    /// #[derive(serde::Deserialize)]
    /// struct Visit<'a> {
    ///     site: &'a str,
    /// }
    ///
    /// let mut northern = 0;
    /// tamis::Scan::open("examples/visits.csv").for_each_batch(|batch| {
    ///     for visit in batch.deserialize::<Visit>() {
    ///         northern += usize::from(visit?.site == "north");
    ///     }
    ///     Ok::<_, tamis::Error>(ControlFlow::Continue(()))
    /// })?;
    /// assert_eq!(northern, 3);
    /// # Ok::<(), tamis::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// An item is an error if its row does not fit `T`. The error names the column, and the row
    /// within this batch.
    pub fn deserialize<'de, T: Deserialize<'de>>(&'de self) -> impl Iterator<Item = Result<T>> {
        (0..self.rows).map(move |row| {
            let cells = Row::new(self.schema.fields(), |column| {
                self.columns[column].cell(row)
            });
            T::deserialize(cells).map_err(|misfit| misfit.in_row(row as u64))
        })
    }
}
