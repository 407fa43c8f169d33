//! Statistics of the kept rows, and how they are shown as JSON and as a table.

use std::fmt;

use tamis_core::{
    error::excerpt,
    schema::type_text,
    text,
    types::{Family, type_info},
    value::{Cell, value},
};
use tamis_executor::{jobs, ops::summary::Stats};

use crate::{
    Error, ErrorKind, Field, Receipt, Result, Schema, Value,
    error::TableError,
    text_table::{
        Heading::{Left, Right},
        write_table,
    },
};

/// The most characters of a minimum or a maximum that the table shows.
const MAX_EXTREME_CHARS: usize = 30;

/// The bars of a histogram, from an empty bin to the fullest.
const BARS: [char; 9] = [' ', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];

/// Statistics of each selected column. Sums are exact until their one rounding, so they suffer no
/// cancellation and do not depend on the order of rows. It prints as a table.
///
/// ```
/// let summary = tamis::Scan::open("examples/visits.csv").summarize()?;
/// let age = summary.column("age")?;
/// assert_eq!((age.present(), age.missing(), age.max()?), (6, 1, tamis::Value::Int(62)));
/// assert!(summary.mean("site").is_err());
/// # Ok::<(), tamis::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Summary {
    schema: Schema,
    columns: Vec<Stats>,
    receipt: Receipt,
}

impl Summary {
    pub(crate) fn of(summary: jobs::Summary) -> Self {
        Self {
            schema: Schema(summary.schema),
            columns: summary.columns,
            receipt: Receipt::of(summary.receipt),
        }
    }

    /// The rows that were kept.
    pub fn rows(&self) -> u64 {
        self.receipt.rows()
    }

    /// The rows that were scanned.
    pub fn scanned_rows(&self) -> u64 {
        self.receipt.scanned_rows()
    }

    /// Each selected column.
    pub fn columns(&self) -> impl Iterator<Item = ColumnSummary<'_>> {
        self.schema
            .fields()
            .iter()
            .zip(&self.columns)
            .map(|(field, stats)| ColumnSummary { field, stats })
    }

    /// One selected column.
    ///
    /// # Errors
    ///
    /// Fails if no such column was selected.
    pub fn column(&self, name: &str) -> Result<ColumnSummary<'_>> {
        let column = self.schema.0.find(name, ErrorKind::Usage)?;
        Ok(ColumnSummary {
            field: &self.schema.fields()[column],
            stats: &self.columns[column],
        })
    }

    /// The mean of one column.
    ///
    /// # Errors
    ///
    /// Fails if no such column was selected, or if it has no numbers.
    pub fn mean(&self, name: &str) -> Result<f64> {
        self.column(name)?.mean()
    }

    /// The receipt of the run.
    pub fn receipt(&self) -> &Receipt {
        &self.receipt
    }

    /// As JSON. Numbers have all their digits, a figure that does not exist is `null`, and one that
    /// is not finite is text.
    pub fn to_json(&self) -> String {
        let columns: Vec<String> = self.columns().map(|column| column.to_json()).collect();
        format!(
            "{{\"scanned_rows\": {}, \"rows\": {}, \"columns\": [\n  {}\n]}}\n",
            self.scanned_rows(),
            self.rows(),
            columns.join(",\n  ")
        )
    }
}

/// The statistics of one column, in its unit.
#[derive(Clone, Copy, Debug)]
pub struct ColumnSummary<'a> {
    field: &'a Field,
    stats: &'a Stats,
}

impl<'a> ColumnSummary<'a> {
    /// Its name, type and unit.
    pub fn field(&self) -> &'a Field {
        self.field
    }

    /// The kept rows that have a value.
    pub fn present(&self) -> u64 {
        self.stats.present
    }

    /// The kept rows whose value is missing.
    pub fn missing(&self) -> u64 {
        self.stats.missing
    }

    /// The error for a statistic that this column does not have.
    fn no_value(&self, statistic: &'static str) -> Error {
        TableError::NoStatistic {
            field: self.field.clone(),
            statistic,
            present: self.present(),
        }
        .into()
    }

    fn extreme(&self, cell: Cell<'_>, statistic: &'static str) -> Result<Value> {
        if cell == Cell::Missing {
            return Err(self.no_value(statistic));
        }
        Ok(value(cell, self.field.data_type()))
    }

    /// The least value.
    ///
    /// # Errors
    ///
    /// Fails if there is no value, or the type has no order.
    pub fn min(&self) -> Result<Value> {
        let [min, _] = self.stats.extremes(self.field.data_type());
        self.extreme(min, "minimum")
    }

    /// The greatest value, which may be NaN.
    ///
    /// # Errors
    ///
    /// Fails if there is no value, or the type has no order.
    pub fn max(&self) -> Result<Value> {
        let [_, max] = self.stats.extremes(self.field.data_type());
        self.extreme(max, "maximum")
    }

    /// The statistics, if the column is numeric.
    fn numbers(&self) -> Option<&Stats> {
        (type_info(self.field.data_type()).family == Family::Number).then_some(self.stats)
    }

    /// The sum: exact for integers and decimals that 128 bits hold, and otherwise the nearest
    /// float.
    ///
    /// # Errors
    ///
    /// Fails if the column is not numeric.
    pub fn sum(&self) -> Result<Value> {
        self.numbers()
            .map(|stats| stats.sum(self.field.data_type()))
            .ok_or_else(|| self.no_value("sum"))
    }

    /// The float nearest to the exact mean.
    ///
    /// # Errors
    ///
    /// Fails if there is no value, or the column is not numeric.
    pub fn mean(&self) -> Result<f64> {
        self.numbers()
            .and_then(|stats| stats.mean(self.field.data_type()))
            .ok_or_else(|| self.no_value("mean"))
    }

    /// The standard deviation of a sample, which needs two values.
    ///
    /// # Errors
    ///
    /// Fails if there are fewer than two values, or the column is not numeric.
    pub fn std_dev(&self) -> Result<f64> {
        self.numbers()
            .and_then(|stats| stats.deviation(self.field.data_type()))
            .ok_or_else(|| self.no_value("standard deviation"))
    }

    /// Up to 16 counts of equal width, from the least finite value to the greatest. Empty unless
    /// [they were asked for](crate::Scan::summarize_with_histograms).
    pub fn histogram(&self) -> Vec<u64> {
        self.stats.histogram.counts()
    }

    /// The least and the greatest value as text, in the column's own width.
    fn extreme_texts(&self) -> [Option<String>; 2] {
        self.stats.extremes(self.field.data_type()).map(|cell| {
            (cell != Cell::Missing).then(|| text::to_string(cell, self.field.data_type()))
        })
    }

    fn to_json(self) -> String {
        let name = json_string(self.field.name());
        let data_type = self.field.data_type();
        let unit = match self.field.unit() {
            Some(unit) => json_string(&unit.to_string()),
            None => "null".into(),
        };
        let present = self.present();
        let missing = self.missing();
        let [min, max] = self.extreme_texts().map(|text| self.json_figure(text));
        let sum = self.json_figure(self.sum().ok().map(|sum| sum.to_string()));
        let mean = self.json_figure(self.mean().ok().map(float_text));
        let std_dev = self.json_figure(self.std_dev().ok().map(float_text));
        format!(
            "{{\"name\": {name}, \"type\": \"{data_type}\", \"unit\": {unit}, \
             \"present\": {present}, \"missing\": {missing}, \"min\": {min}, \"max\": {max}, \
             \"sum\": {sum}, \"mean\": {mean}, \"std_dev\": {std_dev}}}"
        )
    }

    /// The text of a statistic as a JSON value. JSON has no numbers for NaN and the infinities.
    fn json_figure(&self, text: Option<String>) -> String {
        let Some(text) = text else {
            return "null".into();
        };
        let family = type_info(self.field.data_type()).family;
        let is_finite = !text.ends_with("inf") && text != "NaN";
        if matches!(family, Family::Number | Family::Bool) && is_finite {
            text
        } else {
            json_string(&text)
        }
    }

    /// Its row in the printed table.
    fn cells(&self) -> Vec<String> {
        let [min, max] = self.extreme_texts().map(Option::unwrap_or_default);
        vec![
            self.field.name().into(),
            type_text(self.field),
            self.present().to_string(),
            self.missing().to_string(),
            excerpt(min.as_bytes(), MAX_EXTREME_CHARS),
            excerpt(max.as_bytes(), MAX_EXTREME_CHARS),
            self.mean().map(rounded_text).unwrap_or_default(),
            self.std_dev().map(rounded_text).unwrap_or_default(),
            sparkline(&self.histogram()),
        ]
    }
}

fn json_string(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

fn float_text(float: f64) -> String {
    Value::Float(float).to_string()
}

/// A float to six significant digits: one before the point of its scientific form, and five after.
fn rounded_text(float: f64) -> String {
    format!("{float:.5e}")
        .parse()
        .map(float_text)
        .unwrap_or_default()
}

/// One bar for each count. Heights are rounded up, so that only an empty bin is blank.
fn sparkline(counts: &[u64]) -> String {
    let max_count = counts.iter().copied().max().unwrap_or(0).max(1);
    let max_height = BARS.len() as u128 - 1;
    let mut line = String::new();
    for &count in counts {
        let height = (max_height * u128::from(count)).div_ceil(max_count.into());
        line.push(BARS[height as usize]);
    }
    line
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut headings = vec![
            Left("column"),
            Left("type"),
            Right("present"),
            Right("missing"),
            Right("min"),
            Right("max"),
            Right("mean"),
            Right("std dev"),
        ];
        if self.columns().any(|column| !column.histogram().is_empty()) {
            headings.push(Left("histogram"));
        }
        write_table(f, &headings, self.columns().map(|column| column.cells()))?;
        writeln!(f, "\nkept {} of {} rows", self.rows(), self.scanned_rows())
    }
}
