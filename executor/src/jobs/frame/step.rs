//! A fitted step of preprocessing, and the history of the column that it belongs to.
//!
//! **Steps are compared by identity.** Two steps with the same figures are still different steps.

use std::sync::Arc;

use tamis_core::schema::Field;

use super::experiment::Experiment;
use crate::exec::table::Table;

/// A kind of preprocessing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Preprocessing {
    /// Subtracts the mean and divides by the standard deviation of the sample.
    Standardize,
    /// Puts the mean where a value is missing.
    FillWithMean,
}

/// A step of preprocessing, with the figures that it learned from one column of one frame.
#[derive(Debug)]
pub struct Fitted {
    /// What it does.
    pub kind: Preprocessing,
    /// The field as it was when the step was fitted.
    pub field: Field,
    pub(super) lineage: Lineage,
    /// The mean of the column, which is finite.
    pub mean: f64,
    /// The standard deviation of the sample, if it had at least two values.
    pub deviation: Option<f64>,
    pub(super) experiment: Experiment,
    /// The observations that it was fitted on.
    pub rows: Table,
}

/// The history of a column.
#[derive(Clone, Debug)]
pub(super) struct Lineage {
    /// The name before any renaming, by which a step finds its column in another frame.
    pub original_name: Arc<str>,
    /// The steps that have been applied to it, in order.
    pub steps: Vec<Arc<Fitted>>,
}

impl Lineage {
    /// Whether both have been through the very same steps, in the same order.
    pub fn has_same_steps(&self, other: &Self) -> bool {
        let own = self.steps.iter().map(Arc::as_ptr);
        own.eq(other.steps.iter().map(Arc::as_ptr))
    }
}
