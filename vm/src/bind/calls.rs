//! Checks the arguments of a function, and writes it as operations.

use std::sync::Arc;

use tamis_core::{
    error::Cause,
    types::{Family, type_info},
};
use tamis_units::exact::{FloatWidth, scaled};

use super::{
    expression_error::ExpressionError,
    typed::{Builder, Class, Result, Typed},
};
use crate::{
    condition::{Expr, ExprNode, Function, Operator, Parameter, PatternKind, Rule},
    formula::{FloatFunction, Id, Operation, Real, Rounding, Scalar, TextFunction},
    kernel::Pattern,
    literal::Literal,
};

/// No float has a digit further from the point than this.
const MAX_ROUNDING_DIGITS: i128 = 400;

impl Builder<'_> {
    /// A call, which `expr` is.
    pub fn call(
        &mut self,
        function: &'static Function,
        mut arguments: Vec<Typed>,
        expr: &Expr,
    ) -> Result<Typed> {
        if let (Some(_), [_, text]) = (function.convert(), &arguments[..]) {
            constant_text(function, text)?;
        }
        check_arguments(function, &arguments)?;
        if function.window().is_some() || function.convert().is_some() {
            return Err(ExpressionError::NeedsScan(function.name).report());
        }
        let first = arguments[0].clone();
        let like_first = |id, class| Typed {
            unit: first.unit.clone(),
            ..Typed::new(id, Family::Number, class, expr)
        };
        Ok(match function.rule {
            Rule::Abs => like_first(self.graph.apply(Operation::Abs, &[first.id]), first.class),
            Rule::Multiple(rounding) => match arguments.get(1) {
                Some(step) if step.expr.as_text().is_some() => {
                    self.round_to_period(&first, step, rounding, expr)?
                }
                Some(step) if first.family.is_temporal() => {
                    step.expect(Family::Number, function.name)?;
                    self.round_time(&first, step, rounding, expr)?
                }
                Some(step) => {
                    first.expect(Family::Number, function.name)?;
                    step.expect(Family::Number, function.name)?;
                    let step = self.convert_like(step, &first)?;
                    let id = self.multiple(first.id, step.id, rounding);
                    like_first(id, first.class.max(step.class))
                }
                None => {
                    first.expect(Family::Number, &format!("{} without a step", function.name))?;
                    let (id, class) = self.round(&first, 0, rounding);
                    like_first(id, class)
                }
            },
            Rule::Round => {
                let digits = self.rounding_digits(arguments.get(1))?;
                let (id, class) = self.round(&first, digits, Rounding::Round);
                like_first(id, class)
            }
            Rule::Least | Rule::Greatest | Rule::Coalesce => {
                self.unify(&mut arguments)?;
                let mut result = choice_of(&arguments, expr);
                for next in &arguments[1..] {
                    let keeps_result = self.prefers(function.rule, &result, next)?;
                    let operands = [keeps_result, result.id, next.id];
                    result.id = self.graph.apply(Operation::Select, &operands);
                }
                result
            }
            Rule::NullIf => {
                let is_equal = self.compare_as_written(Operator::Eq, &first, &arguments[1])?;
                let missing = self
                    .graph
                    .constant(Scalar::Missing, self.graph.sort(first.id));
                Typed {
                    id: self
                        .graph
                        .apply(Operation::Select, &[is_equal, missing, first.id]),
                    ..choice_of(&arguments[..1], expr)
                }
            }
            Rule::Extract | Rule::ReplaceMatches => {
                let text = arguments.remove(1);
                let pattern = Pattern::new(
                    PatternKind::Matches,
                    constant_text(function, &text)?,
                    &self.scope.regexes,
                );
                let pattern = Arc::new(pattern.map_err(|report| report.at(text.expr.span()))?);
                let operation = match function.rule {
                    Rule::Extract => Operation::Extract(pattern),
                    _ => Operation::ReplaceMatches(pattern),
                };
                Typed::new(
                    self.graph.apply(operation, &ids(&arguments)),
                    Family::String,
                    Class::Integer,
                    expr,
                )
            }
            Rule::If => {
                self.unify(&mut arguments[1..])?;
                let id = self.graph.apply(Operation::Select, &ids(&arguments));
                Typed {
                    id,
                    ..choice_of(&arguments[1..], expr)
                }
            }
            Rule::Float(float_function) => {
                let mut operands = self.unitless(function, &arguments)?;
                // Lanes take only a positive base, and an even power does not see its sign.
                if float_function == FloatFunction::Pow
                    && self
                        .integer(operands[1])
                        .is_some_and(|power| power % 2 == 0)
                {
                    operands[0] = self.graph.apply(Operation::Abs, &[operands[0]]);
                }
                let id = self
                    .graph
                    .apply(Operation::Float(float_function), &operands);
                Typed::new(id, Family::Number, Class::Float, expr)
            }
            Rule::Text(text_function) => {
                let operands = self.unitless(function, &arguments)?;
                let id = self.graph.apply(Operation::Text(text_function), &operands);
                Typed::new(id, result_family(text_function), Class::Integer, expr)
            }
            rule => self.calendar(rule, function.name, &first, expr)?,
        })
    }

    /// Compares two values as the user wrote them.
    pub fn compare_as_written(
        &mut self,
        operator: Operator,
        left: &Typed,
        right: &Typed,
    ) -> Result<Id> {
        let mut sides = [left.clone(), right.clone()];
        if let Some(null) = sides.iter().find(|side| side.is_null()) {
            return Err(null.error(ExpressionError::UntypedNull));
        }
        self.round_like_column(left, &mut sides[1]);
        self.unify(&mut sides)?;
        self.compare(operator, &sides[0], &sides[1])
    }

    /// A literal that is compared with a bare column of floats is rounded as its values were.
    pub fn round_like_column(&mut self, column: &Typed, value: &mut Typed) {
        let width = match &column.column {
            Some(field) => type_info(field.data_type()).float,
            None => (column.class == Class::Float).then_some(FloatWidth::Double),
        };
        if matches!(column.expr.node(), ExprNode::Column(_))
            && column.unit == value.unit
            && let Some(width) = width
            && let Some(Literal::Number(number, _)) = value.literal()
            && let Some(float) = number.real_text().and_then(|text| width.parse(text))
            && float.is_finite()
        {
            value.id = self.graph.real(Real::of_float(float, width));
        }
    }

    fn integer(&self, id: Id) -> Option<i128> {
        self.graph.number(id).and_then(Real::to_integer)
    }

    /// The nodes of some arguments, of which none may have a unit.
    fn unitless(&self, function: &Function, arguments: &[Typed]) -> Result<Vec<Id>> {
        for argument in arguments {
            if let Some(unit) = &argument.unit {
                return Err(argument.error(ExpressionError::HasUnit {
                    subject: argument.subject(),
                    unit: unit.clone(),
                    function: function.name,
                }));
            }
        }
        Ok(ids(arguments))
    }

    fn rounding_digits(&self, digits: Option<&Typed>) -> Result<i32> {
        let Some(digits) = digits else {
            return Ok(0);
        };
        match self.integer(digits.id) {
            Some(count)
                if (-MAX_ROUNDING_DIGITS..=MAX_ROUNDING_DIGITS).contains(&count)
                    && digits.unit.is_none() =>
            {
                Ok(count as i32)
            }
            _ => Err(digits.error(ExpressionError::RoundingDigits(MAX_ROUNDING_DIGITS))),
        }
    }

    /// A number with this many digits after the point, and its class.
    fn round(&mut self, number: &Typed, digits: i32, rounding: Rounding) -> (Id, Class) {
        let (step, _) = self.fraction(scaled(1, -digits));
        let class = match number.class {
            Class::Decimal(scale) => Class::Decimal(digits.clamp(0, scale.into()) as u8),
            other => other,
        };
        (self.multiple(number.id, step, rounding), class)
    }

    /// Whether `least`, `greatest` or `coalesce` takes `first` and not `second`. For the first two,
    /// a missing value is taken, so that the result is missing.
    fn prefers(&mut self, rule: Rule, first: &Typed, second: &Typed) -> Result<Id> {
        let is_missing = self.graph.apply(Operation::IsMissing, &[first.id]);
        let operator = match rule {
            Rule::Least => Operator::Le,
            Rule::Greatest => Operator::Ge,
            _ => return Ok(self.graph.apply(Operation::Not, &[is_missing])),
        };
        let is_better = self.compare(operator, first, second)?;
        Ok(self.graph.apply(Operation::Or, &[is_missing, is_better]))
    }
}

fn check_arguments(function: &'static Function, arguments: &[Typed]) -> Result<()> {
    if !function.takes(arguments.len()) {
        let count = arguments.len();
        return Err(ExpressionError::ArgumentCount { function, count }.report());
    }
    for (position, argument) in arguments.iter().enumerate() {
        match function.parameter(position) {
            Parameter::Number => argument.expect(Family::Number, function.name)?,
            Parameter::Text => argument.expect(Family::String, function.name)?,
            Parameter::Bool => argument.expect(Family::Bool, function.name)?,
            Parameter::Time if !argument.family.is_temporal() => {
                let need = format!("{} needs a date or a time", function.name);
                return Err(argument.mistyped(need, Some(Family::WallClock)));
            }
            Parameter::Time | Parameter::Any => {}
        }
    }
    Ok(())
}

/// The text of a function's second argument, which must be the same in every row.
fn constant_text<'a>(function: &Function, argument: &'a Typed) -> Result<&'a str> {
    let text = argument.expr.as_text();
    text.ok_or_else(|| argument.error(ExpressionError::NotConstantText(function.name)))
}

fn ids(values: &[Typed]) -> Vec<Id> {
    values.iter().map(|value| value.id).collect()
}

/// The first of some unified values, with a type that holds any of them.
fn choice_of(values: &[Typed], expr: &Expr) -> Typed {
    let class = values.iter().map(|value| value.class).max();
    Typed {
        unit: values[0].unit.clone(),
        ..Typed::new(
            values[0].id,
            values[0].family,
            class.unwrap_or(Class::Float),
            expr,
        )
    }
}

fn result_family(function: TextFunction) -> Family {
    match function {
        TextFunction::Length => Family::Number,
        TextFunction::StartsWith | TextFunction::EndsWith | TextFunction::Contains => Family::Bool,
        _ => Family::String,
    }
}
