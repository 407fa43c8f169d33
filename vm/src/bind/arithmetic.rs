//! The types and units of `+`, `-`, `*`, `/` and `%` on numbers.

use num_traits::Zero;
use tamis_core::{error::Cause, types::Family};
use tamis_units::{Conversion, Unit};

use super::{
    expression_error::ExpressionError,
    typed::{Builder, Class, Result, Typed},
    unify::known_unit,
};
use crate::{
    condition::{Arithmetic, Expr},
    formula::Operation,
};

impl Builder<'_> {
    /// `left <operator> right`, which `expr` is.
    pub fn arithmetic(
        &mut self,
        operator: Arithmetic,
        left: Typed,
        right: Typed,
        expr: &Expr,
    ) -> Result<Typed> {
        if !operator.binds_tightly() && (left.family.is_temporal() || right.family.is_temporal()) {
            return self.time_arithmetic(operator, left, right, expr);
        }
        let user = format!("`{}`", operator.symbol());
        left.expect(Family::Number, &user)?;
        right.expect(Family::Number, &user)?;
        match operator {
            Arithmetic::Multiply | Arithmetic::Divide => self.product(operator, left, right, expr),
            _ => self.sum(operator, left, right, expr),
        }
    }

    /// A sum, a difference or a remainder, in the unit of its left side.
    fn sum(
        &mut self,
        operator: Arithmetic,
        left: Typed,
        right: Typed,
        expr: &Expr,
    ) -> Result<Typed> {
        let mut unit = left.unit.clone();
        let mut model = left.clone();
        let mut left = left;
        match (operator, point_unit(&left), point_unit(&right)) {
            (_, None, None) => {}
            (Arithmetic::Subtract, Some(point), Some(_)) => {
                model.unit = Some(with_named_steps(&point));
                left = self.convert_like(&left, &model)?;
                unit = Some(step_unit(&point));
            }
            (Arithmetic::Add | Arithmetic::Subtract, Some(point), None) => {
                left = self.in_unit(&left, &with_named_steps(&point))?;
                unit = left.unit.clone();
                model.unit = Some(step_unit(&point));
            }
            (Arithmetic::Add, None, Some(_)) => return self.sum(operator, right, left, expr),
            (_, _, Some(point)) => return Err(point_error(&right, point, operator)),
            (_, Some(point), _) => return Err(point_error(&left, point, operator)),
        }
        let right = self.convert_like(&right, &model)?;
        let id = self
            .graph
            .apply(operation_of(operator), &[left.id, right.id]);
        Ok(Typed {
            unit,
            ..Typed::new(id, Family::Number, left.class.max(right.class), expr)
        })
    }

    /// A product or a quotient. If the units cancel, it is a pure number.
    fn product(
        &mut self,
        operator: Arithmetic,
        left: Typed,
        right: Typed,
        expr: &Expr,
    ) -> Result<Typed> {
        for side in [&left, &right] {
            // A scale that starts at absolute zero can be multiplied.
            if let Some(point) = point_unit(side)
                && Conversion::between(&point, &known_unit("K")).is_ok_and(|c| !c.offset.is_zero())
            {
                return Err(point_error(side, point, operator));
            }
        }
        let id = self
            .graph
            .apply(operation_of(operator), &[left.id, right.id]);
        let class = match operator {
            Arithmetic::Divide => Class::Float,
            _ => left.class.times(right.class),
        };
        let mut result = Typed::new(id, Family::Number, class, expr);
        let mut left_text = match (left.unit, &right.unit, operator) {
            (unit, None, _) => return Ok(Typed { unit, ..result }),
            (None, _, Arithmetic::Multiply) => {
                result.unit = right.unit;
                return Ok(result);
            }
            (unit, ..) => unit.map_or("1".into(), |unit| unit.to_string()),
        };
        // A product after `/` needs brackets.
        if operator == Arithmetic::Multiply && left_text.contains('/') {
            left_text = format!("({left_text})");
        }
        let mut right_text = right.unit.map(|unit| unit.to_string()).unwrap_or_default();
        if right_text.contains(['*', '/', '·', '.']) {
            right_text = format!("({right_text})");
        }
        let unit = format!("{left_text}{}{right_text}", operator.symbol()).parse::<Unit>();
        let unit = unit.map_err(Cause::report)?;
        result.unit = Some(unit.clone());
        let one = known_unit("1");
        if Conversion::between(&unit, &one).is_ok() {
            result = self.in_unit(&result, &one)?;
            result.unit = None;
        }
        // A rate of warming times a duration is a difference of temperatures.
        let steps = known_unit("K*1");
        if Conversion::between(&unit, &steps).is_ok() {
            result = self.in_unit(&result, &steps)?;
            result.unit = Some(known_unit("delta_K"));
        }
        Ok(result)
    }
}

/// The operation that an operator stands for.
pub(super) fn operation_of(operator: Arithmetic) -> Operation {
    match operator {
        Arithmetic::Add => Operation::Add,
        Arithmetic::Subtract => Operation::Subtract,
        Arithmetic::Multiply => Operation::Multiply,
        Arithmetic::Divide => Operation::Divide,
        Arithmetic::Remainder => Operation::Remainder,
    }
}

/// The unit of a value, if that is a point on a scale of temperature.
fn point_unit(value: &Typed) -> Option<Unit> {
    let unit = value.unit.clone()?;
    Conversion::between(&unit, &known_unit("K")).ok()?;
    Some(unit)
}

/// The same scale if its steps have a unit, and otherwise kelvins.
fn with_named_steps(point: &Unit) -> Unit {
    if *point == known_unit("degC") || *point == known_unit("degF") {
        point.clone()
    } else {
        known_unit("K")
    }
}

/// The unit of a difference of two points in [`with_named_steps`].
fn step_unit(point: &Unit) -> Unit {
    if *point == known_unit("degC") {
        known_unit("delta_degC")
    } else if *point == known_unit("degF") {
        known_unit("delta_degF")
    } else {
        known_unit("delta_K")
    }
}

fn point_error(value: &Typed, unit: Unit, operator: Arithmetic) -> Box<tamis_core::error::Report> {
    value.error(ExpressionError::Point {
        subject: value.subject(),
        unit,
        symbol: operator.symbol(),
    })
}
