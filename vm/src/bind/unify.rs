//! Brings values to one type and one unit, so that they can be compared or chosen between.

use tamis_core::{iso8601::parse_temporal, types::Family, value::Value};
use tamis_units::{Conversion, Unit};

use super::{
    expression_error::ExpressionError,
    typed::{Builder, Class, Result, Typed, sort_of},
};
use crate::{
    condition::Operator,
    error::describe,
    formula::{Id, Operation, Scalar, Sort},
    literal::Literal,
};

impl Builder<'_> {
    /// Gives some values the type of the first that is not a literal, or a type that holds them all.
    pub fn unify(&mut self, values: &mut [Typed]) -> Result<()> {
        let model = values
            .iter()
            .min_by_key(|value| (value.is_null(), value.literal().is_some()));
        let Some(mut model) = model.cloned() else {
            return Ok(());
        };
        for value in values.iter_mut() {
            self.read_as(value, &model)?;
        }
        let is_on_calendar =
            |family| matches!(family, Family::Date | Family::WallClock | Family::Instant);
        if values.iter().all(|value| is_on_calendar(value.family))
            && values.iter().any(|value| value.family != model.family)
        {
            model.family = Family::WallClock;
        }
        for value in values {
            *value = self.convert_like(value, &model)?;
        }
        Ok(())
    }

    /// Gives `null` the type of `model`, and so too a text literal that spells a time.
    pub fn read_as(&mut self, value: &mut Typed, model: &Typed) -> Result<()> {
        match value.literal() {
            Some(Literal::Other(Value::Missing)) => {
                value.id = self.graph.constant(Scalar::Missing, sort_of(model.family));
                value.family = model.family;
                value.unit = model.unit.clone();
            }
            Some(Literal::Other(Value::String(text))) if model.family.is_temporal() => {
                if let Some(time) = parse_temporal(text) {
                    *value = self.literal(&Literal::Other(time), &value.expr.clone())?;
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// A value in the family and the unit of `model`.
    pub fn convert_like(&mut self, value: &Typed, model: &Typed) -> Result<Typed> {
        match (value.family, model.family) {
            (Family::Nested, _) => {
                Err(value.mistyped("that can only be tested for presence".into(), None))
            }
            (Family::Number, Family::Number) => self.in_unit_of(value, model),
            (Family::Date | Family::Instant, Family::WallClock) => self.on_wall_clock(value),
            (own, wanted) if own == wanted => Ok(value.clone()),
            _ => {
                // A text column is the likelier mistake, because its type may have been inferred.
                let blames_model = model.family == Family::String && model.column.is_some();
                let (blamed, other) = if blames_model {
                    (model, value)
                } else {
                    (value, model)
                };
                let need = format!("{} is {}", other.subject(), describe(other.family));
                Err(blamed.mistyped(need, Some(other.family)))
            }
        }
    }

    /// A number in the unit of `model`. A pure number converts to and from a unit such as `%`, but
    /// `share > 5` is refused for a column in `%`, because it probably means `5@%`.
    fn in_unit_of(&mut self, value: &Typed, model: &Typed) -> Result<Typed> {
        let one = known_unit("1");
        let (bare, other, unit) = match (&value.unit, &model.unit) {
            (None, None) => return Ok(value.clone()),
            (Some(_), Some(target)) => return self.in_unit(value, target),
            (None, Some(unit)) => (value, model, unit),
            (Some(unit), None) => (model, value, unit),
        };
        let is_literal = bare.literal().is_some();
        if Conversion::between(unit, &one).is_err() || (is_literal && other.literal().is_none()) {
            return Err(bare.error(ExpressionError::LacksUnit {
                subject: bare.subject(),
                is_literal,
                column: bare.column.as_ref().map(|field| field.name().into()),
                other: other.subject(),
                unit: unit.clone(),
            }));
        }
        let mut converted = self.in_unit(value, model.unit.as_ref().unwrap_or(&one))?;
        converted.unit = model.unit.clone();
        Ok(converted)
    }

    /// A number in another unit. Without a unit of its own, it counts as a pure number.
    pub fn in_unit(&mut self, value: &Typed, target: &Unit) -> Result<Typed> {
        let own = value.unit.clone().unwrap_or_else(|| known_unit("1"));
        let conversion = Conversion::between(&own, target).map_err(|reason| {
            value.error(ExpressionError::UnitMismatch {
                subject: value.subject(),
                target: target.clone(),
                reason,
            })
        })?;
        let mut converted = Typed {
            unit: Some(target.clone()),
            ..value.clone()
        };
        if conversion.is_identity() {
            return Ok(converted);
        }
        let (factor, factor_class) = self.fraction(conversion.factor);
        let (offset, offset_class) = self.fraction(conversion.offset);
        let product = self.graph.apply(Operation::Multiply, &[value.id, factor]);
        converted.id = self.graph.apply(Operation::Add, &[product, offset]);
        converted.class = match self.graph.number(converted.id) {
            Some(number) if value.class != Class::Float && number.is_finite() => {
                Class::of(&number.big())
            }
            _ => value.class.times(factor_class).max(offset_class),
        };
        Ok(converted)
    }

    /// Compares two values that have been unified.
    pub fn compare(&mut self, operator: Operator, left: &Typed, right: &Typed) -> Result<Id> {
        let needs_order = !matches!(operator, Operator::Eq | Operator::Ne);
        if needs_order && matches!(left.family, Family::Bool | Family::Interval) {
            return Err(left.mistyped("that has no order".into(), None));
        }
        let sides = [self.as_key(left.id), self.as_key(right.id)];
        Ok(self.graph.apply(Operation::Compare(operator), &sides))
    }

    /// A Bool as 1 or 0, and any other node as it is.
    pub fn as_key(&mut self, id: Id) -> Id {
        if self.graph.sort(id) != Sort::Bool {
            return id;
        }
        let one = self.graph.whole(1);
        let zero = self.graph.whole(0);
        let missing = self.graph.constant(Scalar::Missing, Sort::Number);
        let is_false = self.graph.apply(Operation::Not, &[id]);
        let otherwise = self
            .graph
            .apply(Operation::Select, &[is_false, zero, missing]);
        self.graph.apply(Operation::Select, &[id, one, otherwise])
    }
}

/// A unit of the vocabulary.
pub(super) fn known_unit(name: &str) -> Unit {
    name.parse().expect("the vocabulary has this unit")
}
