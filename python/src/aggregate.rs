//! The arguments of `aggregate`, which scans and parts share.

use pyo3::{prelude::*, types::PyDict};
use tamis::{Aggregate, Aggregation};

use crate::{arguments::Names, condition::to_expr, errors::Raise};

/// The aggregation of a call such as `aggregate("mean(x)", by="site", n="count()")`.
///
/// `by` is a name, a list of names, or a dict from names to expressions.
pub fn to_aggregation(
    aggregates: Vec<Names>,
    by: Option<&Bound<'_, PyAny>>,
    named: Option<&Bound<'_, PyDict>>,
) -> PyResult<Aggregation> {
    let mut aggregation = Aggregation::new();
    if let Some(by) = by {
        if let Ok(values) = by.cast::<PyDict>() {
            for (name, value) in values {
                aggregation = aggregation.by_value(name.extract::<String>()?, to_expr(&value)?);
            }
        } else {
            aggregation = aggregation.by(by.extract::<Names>()?.into_vec());
        }
    }
    for text in Names::flatten(aggregates) {
        aggregation = aggregation.with_text(&text).raise()?;
    }
    for (name, text) in named.into_iter().flatten() {
        let aggregate: Aggregate = text.extract::<String>()?.parse().raise()?;
        aggregation = aggregation.with(aggregate.named(name.extract::<String>()?));
    }
    Ok(aggregation)
}
