//! Rows that outlive their run.

use std::{fmt, ops::Range};

use ndarray::Array2;
use tamis_core::{
    budget::Budget,
    error::{Limit, Report, usage},
    name::Name,
    schema::type_text,
    types::{Family, PhysicalType, traits},
    value::value,
};
use tamis_executor::{exec::table, ops::frame::float_of, storage::Cursor};

use crate::{Condition, DataType, ErrorKind, Format, Receipt, Result, Scan, Schema, Value};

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

/// A Rust type that cells can be read as: `bool`, `i64` (any integer type but `UInt64`), `u64`
/// (unsigned integers), `f64` (floats), `String`, `Vec<u8>`, and [`Value`] (anything).
pub trait FromValue: sealed::Sealed {}

mod sealed {
    pub trait Sealed: Sized {
        fn reads(data_type: super::DataType) -> bool;
        fn from_value(value: super::Value) -> Option<Self>;
    }
}

macro_rules! from_value {
    ($($type:ty: |$data_type:pat_param| $reads:expr, $pattern:pat => $value:expr;)*) => {$(
        impl FromValue for $type {}

        impl sealed::Sealed for $type {
            fn reads($data_type: DataType) -> bool {
                $reads
            }

            #[allow(irrefutable_let_patterns)]
            fn from_value(value: Value) -> Option<Self> {
                if let $pattern = value { Some($value) } else { None }
            }
        }
    )*};
}

from_value! {
    bool: |own| own == DataType::Bool, Value::Bool(bit) => bit;
    i64: |own| (traits(own).family, traits(own).physical_type) == (Family::Number, PhysicalType::I64), Value::Int(int) => int as i64;
    u64: |own| matches!(own, DataType::UInt8 | DataType::UInt16 | DataType::UInt32 | DataType::UInt64), Value::Int(int) => int as u64;
    f64: |own| traits(own).float.is_some(), Value::Float(float) => float;
    String: |own| own == DataType::String, Value::String(text) => text;
    Vec<u8>: |own| own == DataType::Binary, Value::Binary(bytes) => bytes;
    Value: |_| true, value => value;
}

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
        Scan::of(self.0.plan())
    }

    /// A scan of the rows for which a condition is true.
    pub fn filter(&self, condition: Condition) -> Scan {
        self.scan().filter(condition)
    }

    /// A scan of some columns.
    pub fn select(&self, columns: impl IntoIterator<Item = impl AsRef<str>>) -> Scan {
        self.scan().select(columns)
    }

    /// Some of its rows, without a copy.
    pub fn slice(&self, rows: Range<u64>) -> Result<Self> {
        if rows.start > rows.end || rows.end > self.rows() {
            return Err(usage(format_args!(
                "there are no rows {rows:?} in a table of {}",
                self.rows()
            )));
        }
        Ok(Self(self.0.slice(rows)))
    }

    fn column_of<T: FromValue>(&self, name: &str) -> Result<(usize, DataType)> {
        let column = self.0.schema.find(name, ErrorKind::Usage)?;
        let field = &self.0.schema.fields()[column];
        let misfit = || {
            usage(format_args!(
                "{} is {}, which is not read as {}",
                Name(name),
                type_text(field),
                std::any::type_name::<T>()
            ))
        };
        T::reads(field.data_type())
            .then_some((column, field.data_type()))
            .ok_or_else(misfit)
    }

    fn check_row(&self, row: u64) -> Result<()> {
        if row < self.rows() {
            Ok(())
        } else {
            Err(usage(format_args!(
                "there is no row {row} in a table of {}",
                self.rows()
            )))
        }
    }

    /// One cell of any type, by its row from 0. It may be [`Value::Missing`].
    pub fn value(&self, row: u64, name: &str) -> Result<Value> {
        let ((column, data_type), ()) = (self.column_of::<Value>(name)?, self.check_row(row)?);
        self.0
            .with_row(row, |block, row| value(block.value(column, row), data_type))
    }

    /// Whether a cell has no value.
    pub fn is_missing(&self, row: u64, name: &str) -> Result<bool> {
        Ok(self.value(row, name)? == Value::Missing)
    }

    /// One cell. Fails if it is missing or of another type: an integer is never handed out as a
    /// float.
    pub fn get<T: FromValue>(&self, row: u64, name: &str) -> Result<T> {
        self.column_of::<T>(name)?;
        let value = Some(self.value(row, name)?)
            .filter(|value| *value != Value::Missing)
            .and_then(T::from_value);
        value.ok_or_else(|| {
            Report::new(
                ErrorKind::NoValue,
                format_args!("{} is missing in row {row}", Name(name)),
            )
            .error()
        })
    }

    /// The cells of one column, with `None` where one is missing. Reading a spilled row may fail.
    pub fn column<T: FromValue>(
        &self,
        name: &str,
    ) -> Result<impl Iterator<Item = Result<Option<T>>> + Send + use<T>> {
        let ((column, data_type), mut cursor) = (self.column_of::<T>(name)?, self.cursor());
        Ok(self.0.rows.clone().map(move |row| {
            let value = cursor
                .seek(row)
                .map(|(block, row)| value(block.value(column, row), data_type))?;
            Ok(Some(value)
                .filter(|value| *value != Value::Missing)
                .and_then(T::from_value))
        }))
    }

    fn cursor(&self) -> Cursor {
        Cursor::new(&self.0.store, &Budget::unlimited())
    }

    /// Which row of the source each row was, from 0. It stays the same through filtering and
    /// grouping tables.
    pub fn source_rows(&self) -> impl Iterator<Item = Result<u64>> + Send + use<> {
        let mut cursor = self.cursor();
        self.0.rows.clone().map(move |row| cursor.number(row))
    }

    /// A detached row-major matrix. It refuses a table without rows, a missing cell, a column that
    /// is not a number, an integer beyond ±2^53, and a size above `max_bytes`.
    pub fn to_matrix(&self, max_bytes: usize) -> Result<Array2<f64>> {
        self.matrix_of(
            &(0..self.0.schema.fields().len()).collect::<Vec<_>>(),
            max_bytes,
        )
    }

    pub(crate) fn matrix_of(&self, columns: &[usize], max_bytes: usize) -> Result<Array2<f64>> {
        let fields = self.0.schema.fields();
        if let Some(field) = columns
            .iter()
            .map(|&column| &fields[column])
            .find(|field| traits(field.data_type()).family != Family::Number)
        {
            return Err(usage(format_args!(
                "{} is {}, and a matrix holds only numbers",
                Name(field.name()),
                type_text(field)
            )));
        }
        if self.rows() == 0 || columns.is_empty() {
            return Err(Report::new(
                ErrorKind::NoValue,
                "a matrix needs at least one row and one column",
            )
            .error());
        }
        let bytes = u128::from(self.rows()) * columns.len() as u128 * 8;
        let (mut cells, mut cursor) = (Vec::new(), self.cursor());
        if bytes > max_bytes as u128 || cells.try_reserve_exact(bytes as usize / 8).is_err() {
            return Err(Report::new(
                ErrorKind::Limit(Limit::Memory),
                format_args!("the matrix needs {bytes} bytes, which exceeds the limit max_bytes = {max_bytes}"),
            )
            .error());
        }
        for (number, row) in self.0.rows.clone().enumerate() {
            let (block, row) = cursor.seek(row)?;
            for (column, field) in columns.iter().map(|&column| (column, &fields[column])) {
                let gap = || {
                    Report::new(
                        ErrorKind::NoValue,
                        format_args!("{} is missing in row {number}", Name(field.name())),
                    )
                    .help("fill it, or drop such rows")
                    .error()
                };
                cells.push(float_of(block.value(column, row), field)?.ok_or_else(gap)?);
            }
        }
        Array2::from_shape_vec((self.rows() as usize, columns.len()), cells).map_err(usage)
    }
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (shown, mut text) = (
            if f.alternate() {
                self.rows()
            } else {
                self.rows().min(20)
            },
            Vec::new(),
        );
        let scan = Self(self.0.slice(0..shown))
            .scan()
            .memory_bytes(usize::MAX)
            .timeout(std::time::Duration::MAX)
            .threads(1);
        match scan.write_to(&mut text, Format::Table) {
            Ok(_) if shown < self.rows() => {
                writeln!(
                    f,
                    "{}… and {} more rows",
                    String::from_utf8_lossy(&text),
                    self.rows() - shown
                )
            }
            Ok(_) => f.write_str(&String::from_utf8_lossy(&text)),
            Err(error) => writeln!(f, "<{error}>"),
        }
    }
}
