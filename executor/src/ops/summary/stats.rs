//! The statistics of one column, and the figures that follow from them.
//!
//! Sums are exact, and are rounded only when a figure is asked for. **The names of the fields are
//! stored** in the outcome of a part, so they must not change.

use num_traits::ToPrimitive;
use serde::{Deserialize, Serialize};
use tamis_core::{
    types::{DataType, key_float, type_info},
    value::{Cell, Value, value},
};

use crate::exec::aggregate::{Exact, Histogram, Totals};

/// The statistics of one column. Those of any two sets of rows merge without loss.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Stats {
    /// The number of rows that have a value.
    pub present: u64,
    /// The number of rows whose value is missing.
    pub missing: u64,
    /// The minimum and the maximum: integers as they are, and floats by their keys.
    pub(super) keys: Option<[i128; 2]>,
    /// The minimum and the maximum of a column of text or bytes.
    pub(super) texts: Option<[Vec<u8>; 2]>,
    /// The sum of the finite values. Decimals are summed as their scaled integers.
    pub(super) sum: Exact,
    /// The sum of their squares.
    pub(super) squares: Exact,
    /// The distribution of the values. It is empty unless it was asked for.
    pub histogram: Histogram,
}

impl Stats {
    /// Adds the statistics of other rows of the same column.
    pub fn merge(&mut self, other: Self) {
        self.present += other.present;
        self.missing += other.missing;
        self.keys = merge_extremes(self.keys, other.keys);
        self.texts = merge_extremes(self.texts.take(), other.texts);
        self.sum = std::mem::take(&mut self.sum).plus(&other.sum);
        self.squares = std::mem::take(&mut self.squares).plus(&other.squares);
        self.histogram.merge(&other.histogram);
    }

    /// The minimum and the maximum. Both are missing if there are no values, or they have no order.
    pub fn extremes(&self, data_type: DataType) -> [Cell<'_>; 2] {
        match (self.keys, &self.texts) {
            (Some(keys), _) if type_info(data_type).float.is_some() => {
                keys.map(|key| Cell::Float(key_float(key as i64)))
            }
            (Some(keys), _) => keys.map(Cell::Int),
            (None, Some(texts)) => texts.each_ref().map(|text| Cell::Bytes(text)),
            (None, None) => [Cell::Missing; 2],
        }
    }

    /// The sum, if an infinity or a NaN decides it.
    fn non_finite_sum(&self, data_type: DataType) -> Option<f64> {
        let [Cell::Float(min), Cell::Float(max)] = self.extremes(data_type) else {
            return None;
        };
        if min.is_finite() && max.is_finite() {
            return None;
        }
        // The bits of a computed NaN depend on the processor, so the standard one replaces it.
        let sum = min + max;
        Some(if sum.is_nan() { f64::NAN } else { sum })
    }

    /// The sum. It is exact for integers and decimals if it fits in 128 bits, and otherwise is the
    /// nearest float.
    pub fn sum(&self, data_type: DataType) -> Value {
        if type_info(data_type).float.is_none()
            && let Some(exact) = self.sum.to_integer().to_i128()
        {
            return value(Cell::Int(exact), data_type);
        }
        Value::Float(self.totals(data_type).float_sum())
    }

    /// The float nearest to the mean, if there are any values.
    pub fn mean(&self, data_type: DataType) -> Option<f64> {
        self.totals(data_type).mean()
    }

    /// The standard deviation of a sample, if there are at least two values.
    pub fn deviation(&self, data_type: DataType) -> Option<f64> {
        self.totals(data_type).deviation()
    }

    fn totals(&self, data_type: DataType) -> Totals {
        Totals {
            data_type,
            count: self.present,
            sum: self.sum.clone(),
            squares: self.squares.clone(),
            non_finite: self.non_finite_sum(data_type),
        }
    }
}

/// The minimum and the maximum of two sets, either of which may be empty.
fn merge_extremes<T: Ord>(first: Option<[T; 2]>, second: Option<[T; 2]>) -> Option<[T; 2]> {
    match (first, second) {
        (Some([min, max]), Some([other_min, other_max])) => {
            Some([min.min(other_min), max.max(other_max)])
        }
        (only, None) | (None, only) => only,
    }
}
