//! What an aggregation computes: its keys, its figures, and what must be measured for those.
//!
//! Figures share what they can, so the sum, mean and deviation of a column are measured once. A
//! distinct count and a quantile need each value of a group. Those are tallied in a table of their own,
//! whose key is the group's key and the value.

use std::sync::Arc;

use num_rational::BigRational;
use serde::{Deserialize, Serialize};
use tamis_core::{
    Result,
    schema::{Field, Schema, renamed},
    types::{DataType, Family, FloatOrder, MAX_PRECISION, PhysicalType, type_info},
};
use tamis_units::{Conversion, Unit};

use super::error::AggregateError;
use crate::storage::{Layout, keys::KeyedLayout};

/// One figure of each group. Missing values are left out, unless it says otherwise.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Figure {
    /// The number of values.
    Present,
    /// The number of missing values.
    Missing,
    /// The number of values that are true.
    Trues,
    /// The number of different values.
    Distinct,
    /// The sum.
    Sum,
    /// The mean.
    Mean,
    /// The standard deviation of a sample.
    Deviation,
    /// The least value.
    Min,
    /// The greatest value.
    Max,
    /// The first value.
    First,
    /// The last value.
    Last,
    /// The value at this fraction of the way from the least to the greatest, by rank.
    Quantile(#[serde(with = "crate::plan::serde_with::as_text")] BigRational),
}

/// What one accumulator gathers.
#[derive(Clone, Debug, PartialEq)]
pub enum Kind {
    /// A count of values, or of rows if there is no column.
    Present,
    /// A count of missing values.
    Missing,
    /// A count of true values.
    Trues,
    /// A count of different values.
    Distinct,
    /// Counts and sums.
    Sums,
    /// Counts, sums, and sums of squares.
    Moments,
    /// The minimum and the maximum.
    Extremes,
    /// The first value.
    First,
    /// The last value.
    Last,
    /// The values around a quantile.
    Ranks(Box<BigRational>),
    /// The distribution.
    Histogram,
}

/// One accumulator of a table, and the column that it reads.
#[derive(Clone, Debug, PartialEq)]
pub struct Measure {
    pub kind: Kind,
    pub column: Option<usize>,
    pub data_type: DataType,
}

impl Measure {
    const ROWS: Self = Self {
        kind: Kind::Present,
        column: None,
        data_type: DataType::Int64,
    };

    /// Whether it computes with the value of each row.
    pub fn needs_flat_values(&self) -> bool {
        match self.kind {
            Kind::Present
            | Kind::Missing
            | Kind::Distinct
            | Kind::Ranks(_)
            | Kind::First
            | Kind::Last => false,
            Kind::Extremes => type_info(self.data_type).physical_type != PhysicalType::Bytes,
            Kind::Trues | Kind::Sums | Kind::Moments | Kind::Histogram => true,
        }
    }

    /// Whether it is given its values after the scan, from the tally of its column.
    pub fn needs_tally(&self) -> bool {
        matches!(self.kind, Kind::Distinct | Kind::Ranks(_))
    }
}

/// One column of a key.
#[derive(Clone, Debug)]
pub struct KeySpec {
    pub column: usize,
    pub field: Field,
    /// Whether it is shown as the group's first row wrote it.
    pub has_raw_text: bool,
}

impl KeySpec {
    /// Whether equal keys can look different, as `6.0` and `6.00` do, `0.0` and `-0.0`, or `[1]` and `[ 1 ]`.
    pub fn has_spellings(&self) -> bool {
        let info = type_info(self.field.data_type());
        self.has_raw_text || info.float.is_some() || info.family == Family::Nested
    }
}

/// The keys and the accumulators of one table.
#[derive(Clone, Debug)]
pub struct TableSpec {
    pub keys: Vec<KeySpec>,
    pub measures: Vec<Measure>,
    pub order: FloatOrder,
    /// Whether its groups are shown, and so need their first rows. Those of a tally are not.
    pub has_first_rows: bool,
}

impl TableSpec {
    /// The layout of its partial rows: the values of the key, the spellings that it has, the states, the
    /// position of the first row, and that row's origin.
    pub fn partial_layout(&self) -> Arc<Layout> {
        let values = self.keys.iter().map(|key| (key.field.data_type(), false));
        let bytes = std::iter::repeat_n(Layout::BYTES, self.position_column() - self.keys.len());
        Layout::new(values.chain(bytes).chain([Layout::NUMBER]))
    }

    /// The same, with what makes the key.
    pub fn keyed_layout(&self) -> KeyedLayout {
        KeyedLayout {
            layout: self.partial_layout(),
            width: self.keys.len(),
            order: self.order,
        }
    }

    /// Where a partial row has the spelling of a key column.
    pub fn spelling_column(&self, key: usize) -> usize {
        let earlier = self.keys[..key].iter().filter(|own| own.has_spellings());
        self.keys.len() + earlier.count()
    }

    /// Where a partial row has the state of an accumulator.
    pub fn state_column(&self, measure: usize) -> usize {
        self.spelling_column(self.keys.len()) + measure
    }

    /// Where a partial row has the position of its first row.
    pub fn position_column(&self) -> usize {
        self.state_column(self.measures.len())
    }
}

/// One column of the result, after the key.
#[derive(Clone, Debug)]
pub struct Output {
    pub figure: Figure,
    /// The position of its accumulator.
    pub measure: usize,
    /// The column that it is computed from. The number of rows has none.
    pub argument: Option<(usize, Field)>,
    pub field: Field,
}

/// An aggregation of the columns of a batch, which are named by their positions.
#[derive(Clone, Debug)]
pub struct AggregateSpec {
    pub(super) groups: TableSpec,
    /// The tables that tally the values of a column within each group. It is their last key.
    pub(super) tallies: Vec<TableSpec>,
    pub(super) outputs: Vec<Output>,
}

impl AggregateSpec {
    /// An aggregation without keys and figures.
    pub fn new(order: FloatOrder) -> Self {
        Self {
            groups: TableSpec {
                keys: Vec::new(),
                measures: Vec::new(),
                order,
                has_first_rows: true,
            },
            tallies: Vec::new(),
            outputs: Vec::new(),
        }
    }

    /// Adds a column to the key. All keys must be added before the first figure.
    pub fn add_key(&mut self, column: usize, field: Field, has_raw_text: bool) {
        self.groups.keys.push(KeySpec {
            column,
            field,
            has_raw_text,
        });
    }

    /// Adds the number of rows to the result.
    pub fn add_row_count(&mut self, name: &str) {
        let measure = self.share(Measure::ROWS);
        self.outputs.push(Output {
            figure: Figure::Present,
            measure,
            argument: None,
            field: Field::new(name, DataType::Int64),
        });
    }

    /// Adds a figure of a column to the result. It fails if the column's type has no such figure.
    pub fn add_figure(
        &mut self,
        name: &str,
        figure: Figure,
        column: usize,
        argument: &Field,
    ) -> Result<()> {
        let field = result_field(name, &figure, argument)?;
        let kind = match &figure {
            Figure::Present => Kind::Present,
            Figure::Missing => Kind::Missing,
            Figure::Trues => Kind::Trues,
            Figure::Distinct => Kind::Distinct,
            Figure::Sum | Figure::Mean => Kind::Sums,
            Figure::Deviation => Kind::Moments,
            Figure::Min | Figure::Max => Kind::Extremes,
            Figure::First => Kind::First,
            Figure::Last => Kind::Last,
            Figure::Quantile(fraction) => Kind::Ranks(fraction.clone().into()),
        };
        let measure = self.share(Measure {
            kind,
            column: Some(column),
            data_type: argument.data_type(),
        });
        let shared = &self.groups.measures[measure];
        if shared.needs_tally() {
            self.add_tally(column, argument, shared.kind != Kind::Distinct);
        }
        self.outputs.push(Output {
            figure,
            measure,
            argument: Some((column, argument.clone())),
            field,
        });
        Ok(())
    }

    /// Adds an accumulator that no figure reads, for a caller that reads it itself.
    pub fn add_measure(&mut self, kind: Kind, column: usize, data_type: DataType) {
        self.groups.measures.push(Measure {
            kind,
            column: Some(column),
            data_type,
        });
    }

    /// The position of a measure, which is added unless another figure has it too.
    fn share(&mut self, measure: Measure) -> usize {
        let measures = &mut self.groups.measures;
        let is_summed = |own: &Measure| matches!(own.kind, Kind::Sums | Kind::Moments);
        let is_alike = |own: &Measure| {
            *own == measure
                || (own.column == measure.column && is_summed(own) && is_summed(&measure))
        };
        if let Some(position) = measures.iter().rposition(is_alike) {
            if measure.kind == Kind::Moments {
                measures[position] = measure;
            }
            return position;
        }
        measures.push(measure);
        measures.len() - 1
    }

    /// Only a quantile needs to know how often each value occurs.
    fn add_tally(&mut self, column: usize, argument: &Field, needs_counts: bool) {
        let value = self.groups.keys.len();
        let measures = Vec::from_iter(needs_counts.then_some(Measure::ROWS));
        let mut tallies = self.tallies.iter_mut();
        if let Some(tally) = tallies.find(|tally| tally.keys[value].column == column) {
            if needs_counts {
                tally.measures = measures;
            }
            return;
        }
        let mut keys = self.groups.keys.clone();
        keys.push(KeySpec {
            column,
            field: argument.clone(),
            has_raw_text: false,
        });
        for key in &mut keys {
            key.has_raw_text = false;
        }
        self.tallies.push(TableSpec {
            keys,
            measures,
            order: self.groups.order,
            has_first_rows: false,
        });
    }

    /// The table of the groups, and then the tallies.
    pub(super) fn tables(&self) -> impl Iterator<Item = &TableSpec> {
        std::iter::once(&self.groups).chain(&self.tallies)
    }

    /// The columns that it reads, each once.
    pub fn columns(&self) -> Vec<usize> {
        let keys = self.groups.keys.iter().map(|key| key.column);
        let arguments = self
            .groups
            .measures
            .iter()
            .filter_map(|measure| measure.column);
        let mut columns: Vec<usize> = keys.chain(arguments).collect();
        columns.sort_unstable();
        columns.dedup();
        columns
    }

    /// Those of them that it must have as values, and not as codes, in ascending order.
    pub(super) fn flat_columns(&self) -> Vec<usize> {
        let measures = self.groups.measures.iter();
        let measures = measures.filter(|measure| measure.needs_flat_values());
        let mut columns: Vec<usize> = measures.filter_map(|measure| measure.column).collect();
        columns.sort_unstable();
        columns.dedup();
        columns
    }

    /// The columns of the result, each with whether it is held as raw text.
    pub fn fields(&self) -> impl Iterator<Item = (&Field, bool)> {
        let keys = self.groups.keys.iter();
        let figures = self.outputs.iter().map(|output| (&output.field, false));
        keys.map(|key| (&key.field, key.has_raw_text))
            .chain(figures)
    }

    /// Whether a figure depends on the order of the rows.
    pub fn has_ends(&self) -> bool {
        let mut measures = self.groups.measures.iter();
        measures.any(|measure| matches!(measure.kind, Kind::First | Kind::Last))
    }

    /// The schema of the result.
    pub fn schema(&self) -> Result<Schema> {
        Schema::new(self.fields().map(|(field, _)| field.clone()).collect())
    }

    /// The columns of its key.
    pub fn keys(&self) -> &[KeySpec] {
        &self.groups.keys
    }

    /// The columns of the result after the key.
    pub fn outputs(&self) -> &[Output] {
        &self.outputs
    }

    /// The layout of the result.
    pub(super) fn layout(&self) -> Arc<Layout> {
        Layout::new(
            self.fields()
                .map(|(field, is_raw)| (field.data_type(), is_raw)),
        )
    }
}

/// The field that holds a figure of `argument`.
fn result_field(name: &str, figure: &Figure, argument: &Field) -> Result<Field> {
    let info = type_info(argument.data_type());
    let (fits, needs, wanted) = match figure {
        Figure::Present | Figure::Missing | Figure::Distinct | Figure::First | Figure::Last => {
            (true, "values", None)
        }
        Figure::Trues => (
            info.family == Family::Bool,
            "a condition",
            Some(Family::Bool),
        ),
        Figure::Min | Figure::Max => {
            let has_order = !matches!(info.family, Family::Interval | Family::Nested);
            (has_order, "values that have an order", None)
        }
        _ => (
            info.family == Family::Number,
            "numbers",
            Some(Family::Number),
        ),
    };
    if !fits {
        return Err(AggregateError::WrongType {
            name: name.into(),
            needs,
            wanted,
            argument: argument.clone(),
        }
        .into());
    }
    let unit = argument.unit().cloned();
    let is_temperature = unit.as_ref().is_some_and(is_temperature);
    let number = |data_type, unit| {
        Field::new(name, data_type)
            .with_unit(unit)
            .with_nullable(true)
    };
    Ok(match figure {
        Figure::Present | Figure::Missing | Figure::Trues | Figure::Distinct => {
            Field::new(name, DataType::Int64)
        }
        Figure::Min | Figure::Max | Figure::First | Figure::Last => {
            renamed(argument, name).with_nullable(true)
        }
        Figure::Sum if is_temperature => {
            return Err(AggregateError::SumOfPoints(argument.clone()).into());
        }
        Figure::Sum if info.float.is_none() => {
            let scale = info.exponent.unsigned_abs() as u8;
            number(DataType::Decimal(MAX_PRECISION, scale), unit)
        }
        // A spread of temperatures is a difference. A scale whose steps have no unit gives none.
        Figure::Deviation if is_temperature => {
            let steps = unit.and_then(|unit| format!("delta_{unit}").parse().ok());
            number(DataType::Float64, steps)
        }
        Figure::Sum | Figure::Mean | Figure::Deviation | Figure::Quantile(_) => {
            number(DataType::Float64, unit)
        }
    })
}

/// Whether a unit is that of points on a scale of temperature, and not of their differences.
fn is_temperature(unit: &Unit) -> bool {
    "K".parse::<Unit>()
        .is_ok_and(|kelvin| Conversion::between(unit, &kelvin).is_ok())
}
