//! A table as plain rows, with its CSV and Arrow forms, and the facts about types that the oracles
//! need.

use std::sync::Arc;

use arrow_array::{
    ArrayRef, Float64Array, RecordBatch, RecordBatchReader,
    types::{Float16Type, Float32Type},
};
use tamis::{DataType, Field, Resolution, Scan, Schema, Value};

use super::stream;

/// The nanoseconds in a day.
pub const NANOS_PER_DAY: i128 = 86_400_000_000_000;

/// The numeric types.
pub const NUMBERS: [DataType; 14] = {
    use DataType::*;
    [
        Int8,
        Int16,
        Int32,
        Int64,
        UInt8,
        UInt16,
        UInt32,
        UInt64,
        Float16,
        Float32,
        Float64,
        Decimal(5, 2),
        Decimal(38, 0),
        Decimal(38, 19),
    ]
};

/// The types that are not numeric.
pub const OTHERS: [DataType; 12] = {
    use DataType::*;
    use Resolution::*;
    [
        Bool,
        String,
        Binary,
        Uuid,
        Date,
        Time(Nanos),
        Time(Millis),
        DateTime(Nanos),
        DateTime(Millis),
        LocalDateTime(Nanos),
        LocalDateTime(Micros),
        Interval,
    ]
};

/// Families of units that convert into one another.
pub const UNITS: [&[&str]; 2] = [&["m", "cm", "ft", "km"], &["degC", "degF", "K"]];

/// A table in memory.
#[derive(Debug)]
pub struct Data {
    /// The columns, which are named `c0`, `c1` and so on.
    pub schema: Schema,
    /// The values, row by row.
    pub rows: Vec<Vec<Value>>,
}

/// The choices that strict CSV leaves to a writer.
#[derive(Clone, Debug, Default)]
pub struct CsvStyle {
    /// Whether lines end in CR LF rather than LF.
    pub crlf: bool,
    /// Which fields get quotes that they do not need. The pattern repeats through the file.
    pub extra_quotes: Vec<bool>,
}

impl Data {
    /// Copies of the rows at some positions.
    pub fn rows_at(&self, positions: &[usize]) -> Vec<Vec<Value>> {
        positions
            .iter()
            .map(|&row| self.rows[row].clone())
            .collect()
    }

    /// The table as strict CSV. Its floats must be finite.
    pub fn csv(&self, style: &CsvStyle) -> String {
        let line_end = if style.crlf { "\r\n" } else { "\n" };
        let mut extra_quotes = style.extra_quotes.iter().cycle();
        let mut csv = header(self.schema.fields()) + line_end;
        for row in &self.rows {
            let mut fields = Vec::new();
            for value in row {
                fields.push(csv_field(value, extra_quotes.next() == Some(&true)));
            }
            csv += &fields.join(",");
            csv += line_end;
        }
        csv
    }

    /// The table as Arrow. It goes through CSV, which cannot hold NaN, so the columns of floats are
    /// made directly.
    pub fn record_batch(&self) -> RecordBatch {
        let mut finite = Self {
            schema: self.schema.clone(),
            rows: self.rows.clone(),
        };
        for value in finite.rows.iter_mut().flatten() {
            if let Value::Float(float) = value {
                *float = 0.0;
            }
        }
        let csv = finite.csv(&CsvStyle::default());
        let reader = Scan::csv(stream(csv), finite.schema).to_arrow().unwrap();
        let schema = reader.schema();
        let batches: Vec<RecordBatch> = reader.map(Result::unwrap).collect();
        let whole = arrow_select::concat::concat_batches(&schema, &batches).unwrap();

        let mut arrays: Vec<ArrayRef> = Vec::new();
        for (column, array) in whole.columns().iter().enumerate() {
            let floats = self.floats(column);
            arrays.push(match array.data_type() {
                arrow_schema::DataType::Float64 => Arc::new(floats),
                arrow_schema::DataType::Float32 => {
                    Arc::new(floats.unary::<_, Float32Type>(|float| float as f32))
                }
                arrow_schema::DataType::Float16 => {
                    Arc::new(floats.unary::<_, Float16Type>(half::f16::from_f64))
                }
                _ => array.clone(),
            });
        }
        RecordBatch::try_new(schema, arrays).unwrap()
    }

    fn floats(&self, column: usize) -> Float64Array {
        self.rows
            .iter()
            .map(|row| match row[column] {
                Value::Float(float) => Some(float),
                _ => None,
            })
            .collect()
    }
}

/// The header of a CSV file, without its line end.
pub fn header(fields: &[Field]) -> String {
    let names: Vec<&str> = fields.iter().map(Field::name).collect();
    names.join(",")
}

fn csv_field(value: &Value, force_quotes: bool) -> String {
    if *value == Value::Missing {
        return String::new();
    }
    let text = value.to_string();
    if force_quotes || text.is_empty() || text.contains([',', '"', '\n']) {
        format!("\"{}\"", text.replace('"', "\"\""))
    } else {
        text
    }
}

/// The nanoseconds in one tick.
pub fn nanos_in(resolution: Resolution) -> i128 {
    match resolution {
        Resolution::Seconds => 1_000_000_000,
        Resolution::Millis => 1_000_000,
        Resolution::Micros => 1000,
        _ => 1,
    }
}

/// The minimum and maximum of an integer type.
pub fn int_range(data_type: DataType) -> (i128, i128) {
    match data_type {
        DataType::Int8 => (i8::MIN.into(), i8::MAX.into()),
        DataType::Int16 => (i16::MIN.into(), i16::MAX.into()),
        DataType::Int32 => (i32::MIN.into(), i32::MAX.into()),
        DataType::Int64 => (i64::MIN.into(), i64::MAX.into()),
        DataType::UInt8 => (0, u8::MAX.into()),
        DataType::UInt16 => (0, u16::MAX.into()),
        DataType::UInt32 => (0, u32::MAX.into()),
        DataType::UInt64 => (0, u64::MAX.into()),
        other => panic!("{other} is not an integer type"),
    }
}
