//! An expression whose type is known, and the builder that makes such expressions.
//!
//! The files `arithmetic`, `calendar`, `calls` and `unify` add the rules to [`Builder`].

use num_rational::BigRational;
use num_traits::One;
use tamis_core::{
    calendar::NANOS_PER_SECOND,
    error::{Cause, Report, excerpt},
    schema::{Field, type_text},
    types::{DataType, Family, MAX_PRECISION, Resolution, type_info},
    value::{Cell, Value, with_cell},
};
use tamis_units::{Unit, exact::scaled};

use super::{
    expression_error::ExpressionError,
    key_bounds::{check_finite, exact_value},
    scope::Scope,
};
use crate::{
    condition::{Expr, ExprNode},
    error::{BindError, describe, family_of},
    formula::{Graph, Id, Operation, Reading, Real, Rounding, Scalar, Sort},
    literal::{Literal, Number},
};

pub(super) type Result<T> = std::result::Result<T, Box<Report>>;

/// The characters of an expression that a message shows.
const MAX_SUBJECT_CHARS: usize = 60;

/// The narrowest type that holds every value of a number. The order is from narrow to wide.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Class {
    Integer,
    /// It has at most this many digits after the point.
    Decimal(u8),
    Float,
}

impl Class {
    /// The class of a decimal. One that is too fine for any `Decimal` is a float.
    pub fn with_scale(scale: usize) -> Self {
        match u8::try_from(scale) {
            Ok(scale @ ..=MAX_PRECISION) => Self::Decimal(scale),
            _ => Self::Float,
        }
    }

    /// The narrowest class that holds a value.
    pub fn of(value: &BigRational) -> Self {
        if value.denom().is_one() {
            return Self::Integer;
        }
        let fits = |&scale: &u8| (value * scaled(1, scale.into())).is_integer();
        (1..=MAX_PRECISION)
            .find(fits)
            .map_or(Self::Float, Self::Decimal)
    }

    /// The class of a product.
    pub fn times(self, other: Self) -> Self {
        match (self, other) {
            (Self::Decimal(a), Self::Decimal(b)) => Self::with_scale(usize::from(a + b)),
            _ => self.max(other),
        }
    }
}

/// A node of the graph, and what it means.
#[derive(Clone, Debug)]
pub(super) struct Typed {
    pub id: Id,
    pub family: Family,
    /// For a time, the class of its seconds.
    pub class: Class,
    pub unit: Option<Unit>,
    /// What the user wrote for it, for errors.
    pub expr: Expr,
    /// The column of the source that it is, if it is one.
    pub column: Option<Field>,
}

impl Typed {
    /// A value without a unit.
    pub fn new(id: Id, family: Family, class: Class, expr: &Expr) -> Self {
        Self {
            id,
            family,
            class,
            unit: None,
            expr: expr.clone(),
            column: None,
        }
    }

    /// The literal that it is, if it is one.
    pub fn literal(&self) -> Option<&Literal> {
        match self.expr.node() {
            ExprNode::Literal(literal) => Some(literal),
            _ => None,
        }
    }

    /// Whether it is `null`, which takes the type of the values beside it.
    pub fn is_null(&self) -> bool {
        matches!(self.literal(), Some(Literal::Other(Value::Missing)))
    }

    /// An excerpt of its text.
    pub fn subject(&self) -> String {
        let printed = self.expr.to_string();
        // A call that has become a column would be printed in quotes, which the user did not write.
        let quotes = |text: &str| text.matches(['"', '`']).count();
        let written = self
            .expr
            .span()
            .0
            .as_ref()
            .map(|(text, range)| &text[range.clone()]);
        let written = written.filter(|written| quotes(written) < quotes(&printed));
        excerpt(written.unwrap_or(&printed).as_bytes(), MAX_SUBJECT_CHARS)
    }

    /// An error that points at it.
    pub fn error(&self, cause: ExpressionError) -> Box<Report> {
        cause.report().at(self.expr.span())
    }

    /// The error for a value of the wrong type. `need` is a clause such as "abs needs a number".
    pub fn mistyped(&self, need: String, wanted: Option<Family>) -> Box<Report> {
        if self.is_null() {
            return self.error(ExpressionError::UntypedNull);
        }
        self.error(ExpressionError::Mistyped {
            subject: self.subject(),
            found: match &self.column {
                Some(field) => type_text(field),
                None => describe(self.family).into(),
            },
            need,
            column: self.column.as_ref().map(|field| field.name().into()),
            wanted,
        })
    }

    /// Fails unless it has the family that `user`, a function or an operator, needs.
    pub fn expect(&self, family: Family, user: &str) -> Result<()> {
        if self.family != family || self.is_null() {
            return Err(self.mistyped(format!("{user} needs {}", describe(family)), Some(family)));
        }
        Ok(())
    }

    /// The column that holds its values.
    pub fn field(&self, name: &str) -> Result<Field> {
        let resolution = match self.class {
            Class::Integer => Resolution::Seconds,
            Class::Decimal(..=3) => Resolution::Millis,
            Class::Decimal(4..=6) => Resolution::Micros,
            _ => Resolution::Nanos,
        };
        let data_type = match (self.family, self.class) {
            _ if self.is_null() => return Err(self.error(ExpressionError::UntypedNull)),
            (Family::Number, Class::Integer) => DataType::Int64,
            (Family::Number, Class::Decimal(scale)) => DataType::Decimal(MAX_PRECISION, scale),
            (Family::Number, Class::Float) => DataType::Float64,
            (Family::Bool, _) => DataType::Bool,
            (Family::String, _) => DataType::String,
            (Family::Binary, _) => DataType::Binary,
            (Family::Uuid, _) => DataType::Uuid,
            (Family::Date, _) => DataType::Date,
            (Family::Time, _) => DataType::Time(resolution),
            (Family::Instant, _) => DataType::DateTime(resolution),
            (Family::WallClock, _) => DataType::LocalDateTime(resolution),
            (Family::Interval, _) => DataType::Interval,
            (Family::Nested, _) => DataType::Nested,
        };
        let field = Field::new(name, data_type).with_unit(self.unit.clone());
        Ok(field.with_nullable(true))
    }
}

/// Builds the graph of one formula.
pub(super) struct Builder<'a> {
    pub scope: &'a Scope,
    pub graph: Graph,
}

impl Builder<'_> {
    /// The column of the source at this position.
    pub fn column(&mut self, position: usize, expr: &Expr) -> Typed {
        let field = &self.scope.source.fields()[position];
        let reading = Reading::of(field.data_type());
        let id = self.graph.apply(Operation::Column(position, reading), &[]);
        of_field(id, field, expr)
    }

    /// A literal, which `expr` is.
    pub fn literal(&mut self, literal: &Literal, expr: &Expr) -> Result<Typed> {
        let (number, unit) = match literal {
            Literal::Number(number, unit) => (number, unit),
            Literal::Other(value) => return self.value(value, family_of(literal), expr),
        };
        check_finite(number, self.scope.order)?;
        let value = match number {
            Number::NotFinite(key) => Real::Float(tamis_core::types::key_float(*key)),
            _ => exact_value(number)?.into(),
        };
        let class = match (number, number.real_text()) {
            (Number::NotFinite(_), _) => Class::Float,
            (_, None) => Class::Integer,
            (_, Some(text)) if text.contains(['e', 'E']) => Class::Float,
            (_, Some(text)) => Class::with_scale(text.rsplit('.').next().unwrap_or("").len()),
        };
        Ok(Typed {
            unit: unit.clone(),
            ..Typed::new(self.graph.real(value), Family::Number, class, expr)
        })
    }

    fn value(&mut self, value: &Value, family: Family, expr: &Expr) -> Result<Typed> {
        let scalar = with_cell(value, |cell, data_type| match cell {
            Cell::Bytes(bytes) if data_type == DataType::String && bytes.contains(&0) => {
                Err(BindError::NulInText.report())
            }
            _ => Ok(Reading::of(data_type).scalar(cell).into_owned()),
        })?;
        let (id, class) = match scalar {
            Scalar::Number(number) => self.fraction(number.big()),
            other => (self.graph.constant(other, sort_of(family)), Class::Integer),
        };
        Ok(Typed::new(id, family, class, expr))
    }

    /// A constant, and its class.
    pub fn fraction(&mut self, value: BigRational) -> (Id, Class) {
        let class = Class::of(&value);
        (self.graph.real(value.into()), class)
    }

    /// An operation on a node and a constant integer.
    pub fn with_whole(&mut self, operation: Operation, id: Id, whole: i64) -> Id {
        let whole = self.graph.whole(whole);
        self.graph.apply(operation, &[id, whole])
    }

    /// `id`, rounded to a multiple of `step`.
    pub fn multiple(&mut self, id: Id, step: Id, rounding: Rounding) -> Id {
        let step = self.graph.apply(Operation::Abs, &[step]);
        let count = self.graph.apply(Operation::Quotient(rounding), &[id, step]);
        self.graph.apply(Operation::Multiply, &[count, step])
    }

    /// The node of a value, as a column would hold it. No column has times finer than nanoseconds.
    /// A number is rounded only if `rounds_floats`, since writing it to a column does that.
    pub fn stored(&mut self, value: &Typed, rounds_floats: bool) -> Id {
        let nanoseconds = Class::Decimal(NANOS_PER_SECOND.ilog10() as u8);
        if value.family.is_temporal() && value.class > nanoseconds {
            let (step, _) = self.fraction(BigRational::new(1.into(), NANOS_PER_SECOND.into()));
            return self.multiple(value.id, step, Rounding::Floor);
        }
        if value.family == Family::Number && value.class == Class::Float && rounds_floats {
            return self.graph.apply(Operation::Nearest, &[value.id]);
        }
        value.id
    }
}

/// A node that has the type and the unit of a column.
pub(super) fn of_field(id: Id, field: &Field, expr: &Expr) -> Typed {
    let class = match (Reading::of(field.data_type()), field.data_type()) {
        (Reading::Float(_), _) => Class::Float,
        (Reading::Scaled(scale @ 1..), _) => Class::with_scale(scale as usize),
        (_, DataType::Decimal(..)) => Class::Decimal(0),
        _ => Class::Integer,
    };
    Typed {
        unit: field.unit().cloned(),
        column: Some(field.clone()),
        ..Typed::new(id, type_info(field.data_type()).family, class, expr)
    }
}

/// What the registers for a family hold.
pub(super) fn sort_of(family: Family) -> Sort {
    match family {
        Family::Bool => Sort::Bool,
        Family::Number => Sort::Number,
        _ if family.is_temporal() => Sort::Number,
        _ => Sort::Bytes,
    }
}
