//! Turns an aggregation as it was written into a spec, for the columns of a binding.
//!
//! **Every mistake is found here, before the first row is read.**

use num_rational::BigRational;
use num_traits::{One, Signed};
use tamis_core::{
    Result,
    schema::{Field, Schema, renamed},
    types::FloatOrder,
};
use tamis_vm::{
    condition::{Aggregate, AggregateFunction, Aggregation, Expr, ExprNode},
    literal::Literal,
};

use super::{
    error::AggregateError,
    spec::{AggregateSpec, Figure},
};
use crate::exec::unit_names::check_unit_in_name;

/// The spec of an aggregation. `columns` has the position in `schema` of each of its
/// [inputs](Aggregation::inputs). `shown` gives a column as a result shows it, and whether it has raw text.
pub fn bind_aggregation(
    aggregation: &Aggregation,
    columns: &[usize],
    schema: &Schema,
    shown: &dyn Fn(usize) -> (Field, bool),
    order: FloatOrder,
) -> Result<AggregateSpec> {
    let mut spec = AggregateSpec::new(order);
    let mut inputs = columns
        .iter()
        .map(|&column| (column, &schema.fields()[column]));
    for (key, (column, field)) in aggregation.keys.iter().zip(&mut inputs) {
        let (shown_field, has_raw_text) = shown(column);
        let field = match (&key.name, key.value.node()) {
            (Some(name), _) => {
                let named = renamed(field, name);
                check_unit_in_name(&named)?;
                named
            }
            (None, ExprNode::Column(_)) => shown_field,
            (None, _) => renamed(field, &key.value.to_string()),
        };
        spec.add_key(column, field, has_raw_text);
    }
    for aggregate in &aggregation.aggregates {
        let Some(figure) = figure_of(aggregate)? else {
            spec.add_row_count(&aggregate.name);
            continue;
        };
        let (column, field) = inputs.next().expect("each argument has a column");
        spec.add_figure(&aggregate.name, figure, column, field)?;
    }
    for output in &spec.outputs {
        check_unit_in_name(&output.field)?;
    }
    let mut names: Vec<&str> = spec.fields().map(|(field, _)| field.name()).collect();
    names.sort_unstable();
    if names.is_empty() {
        return Err(AggregateError::NoColumns.into());
    }
    if let Some(pair) = names.windows(2).find(|pair| pair[0] == pair[1]) {
        return Err(AggregateError::RepeatedName(pair[0].into()).into());
    }
    Ok(spec)
}

/// The figure that an aggregate asks for, or `None` for the number of rows.
fn figure_of(aggregate: &Aggregate) -> Result<Option<Figure>> {
    use AggregateFunction::*;
    Ok(Some(match (aggregate.function, &aggregate.arguments[..]) {
        (Count, []) => return Ok(None),
        (Count, [_]) => Figure::Present,
        (CountIf, [_]) => Figure::Trues,
        (CountDistinct, [_]) => Figure::Distinct,
        (Sum, [_]) => Figure::Sum,
        (Mean, [_]) => Figure::Mean,
        (Min, [_]) => Figure::Min,
        (Max, [_]) => Figure::Max,
        (First, [_]) => Figure::First,
        (Last, [_]) => Figure::Last,
        (Std, [_]) => Figure::Deviation,
        (Median, [_]) => Figure::Quantile(BigRational::new(1.into(), 2.into())),
        (Quantile, [_, fraction]) => Figure::Quantile(fraction_of(fraction)?),
        (function, arguments) => {
            return Err(AggregateError::WrongArguments {
                usage: function.usage(),
                found: arguments.len(),
            }
            .into());
        }
    }))
}

fn fraction_of(expr: &Expr) -> Result<BigRational> {
    if let ExprNode::Literal(Literal::Number(number, None)) = expr.node()
        && let Some(fraction) = number.exact()
        && !fraction.is_negative()
        && fraction <= BigRational::one()
    {
        return Ok(fraction);
    }
    Err(AggregateError::NotAFraction(expr.to_string()).into())
}
