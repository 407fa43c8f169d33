//! Statistics of the kept rows.

use std::fmt;

use tamis_core::{
    error::Report,
    name::Name,
    schema::type_text,
    text,
    types::{Family, traits},
    value::{Cell, value},
};
use tamis_executor::ops::{jobs, summary::Stats};

use crate::{Error, ErrorKind, Field, Receipt, Result, Schema, Value, reports::write_table};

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
    pub(crate) fn of(
        jobs::Summary {
            schema,
            columns,
            receipt,
        }: jobs::Summary,
    ) -> Self {
        Self {
            schema: Schema(schema),
            columns,
            receipt: Receipt::of(receipt),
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
    pub fn column(&self, name: &str) -> Result<ColumnSummary<'_>> {
        let column = self.schema.0.find(name, ErrorKind::Usage)?;
        Ok(ColumnSummary {
            field: &self.schema.fields()[column],
            stats: &self.columns[column],
        })
    }

    /// The mean of one column.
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

    /// The kept rows that have none.
    pub fn missing(&self) -> u64 {
        self.stats.missing
    }

    fn no_value(&self, figure: &str) -> Error {
        let (name, kind, count) = (
            Name(self.field.name()),
            type_text(self.field),
            self.present(),
        );
        Report::new(
            ErrorKind::NoValue,
            format_args!("{name} has no {figure}: it is {kind}, with {count} values"),
        )
        .error()
    }

    fn extreme(&self, which: usize) -> Result<Value> {
        let cell = Some(self.stats.extremes(self.field.data_type())[which])
            .filter(|cell| *cell != Cell::Missing);
        cell.map(|cell| value(cell, self.field.data_type()))
            .ok_or_else(|| self.no_value(["minimum", "maximum"][which]))
    }

    /// The least value. Fails if there is none, or the type has no order.
    pub fn min(&self) -> Result<Value> {
        self.extreme(0)
    }

    /// The greatest value, which may be NaN. Fails if there is none, or the type has no order.
    pub fn max(&self) -> Result<Value> {
        self.extreme(1)
    }

    fn numbers(&self) -> Option<&Stats> {
        (traits(self.field.data_type()).family == Family::Number).then_some(self.stats)
    }

    /// The sum: exact for integers and decimals that 128 bits hold, and otherwise the nearest
    /// float.
    pub fn sum(&self) -> Result<Value> {
        self.numbers()
            .map(|stats| stats.sum(self.field.data_type()))
            .ok_or_else(|| self.no_value("sum"))
    }

    /// The float nearest to the exact mean. Fails for no values, and for what is not a number.
    pub fn mean(&self) -> Result<f64> {
        self.numbers()
            .and_then(|stats| stats.mean(self.field.data_type()))
            .ok_or_else(|| self.no_value("mean"))
    }

    /// The standard deviation of a sample, which needs two values.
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
        let quoted = |text: &str| serde_json::Value::from(text).to_string();
        let is_bare = matches!(
            traits(self.field.data_type()).family,
            Family::Number | Family::Bool
        );
        let figure = |text: Option<String>| match text {
            None => "null".into(),
            Some(text) if is_bare && !text.ends_with("inf") && text != "NaN" => text,
            Some(text) => quoted(&text),
        };
        let [min, max] = self.extreme_texts().map(figure);
        let [sum, mean, deviation] = [
            self.sum(),
            self.mean().map(Value::Float),
            self.std_dev().map(Value::Float),
        ]
        .map(|value| figure(value.ok().map(|value| value.to_string())));
        let (name, kind, unit) = (
            quoted(self.field.name()),
            self.field.data_type(),
            self.field
                .unit()
                .map_or("null".into(), |unit| quoted(&unit.to_string())),
        );
        let counts = format!(
            r#""present": {}, "missing": {}"#,
            self.present(),
            self.missing()
        );
        format!(
            r#"{{"name": {name}, "type": "{kind}", "unit": {unit}, {counts}, "min": {min}, "max": {max}, "sum": {sum}, "mean": {mean}, "std_dev": {deviation}}}"#
        )
    }

    fn cells(&self) -> Vec<String> {
        let short = |figure: Result<f64>| {
            figure.map_or(String::new(), |figure| {
                format!("{figure:.5e}")
                    .parse()
                    .map_or(String::new(), |short| Value::Float(short).to_string())
            })
        };
        let (counts, [min, max]) = (
            self.histogram(),
            self.extreme_texts()
                .map(|text| tamis_core::error::excerpt(text.unwrap_or_default().as_bytes(), 30)),
        );
        let most = counts.iter().copied().max().unwrap_or(0).max(1);
        let bars = counts.iter().map(|&count| {
            [' ', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█']
                [(8 * u128::from(count)).div_ceil(most.into()) as usize]
        });
        let (name, kind) = (self.field.name().into(), type_text(self.field));
        vec![
            name,
            kind,
            self.present().to_string(),
            self.missing().to_string(),
            min,
            max,
            short(self.mean()),
            short(self.std_dev()),
            bars.collect(),
        ]
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let heading = [
            "column",
            "type",
            ">present",
            ">missing",
            ">min",
            ">max",
            ">mean",
            ">std dev",
            "histogram",
        ];
        let shown =
            heading.len() - usize::from(self.columns().all(|column| column.histogram().is_empty()));
        write_table(
            f,
            &heading[..shown],
            self.columns().map(|column| column.cells()),
        )?;
        writeln!(f, "\nkept {} of {} rows", self.rows(), self.scanned_rows())
    }
}
