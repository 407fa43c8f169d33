//! Conditions, columns and literals.

use pyo3::{basic::CompareOp, exceptions::PyTypeError, prelude::*};

use crate::{errors::Raise, values::to_literal};

/// Says which rows are wanted. Make one with `col`, or from text, and combine them with `&`, `|`
/// and `~`.
#[pyclass(frozen, module = "tamis")]
pub struct Condition(pub tamis::Condition);

/// A condition, its text, or a Bool column alone.
pub fn to_condition(value: &Bound<'_, PyAny>) -> PyResult<tamis::Condition> {
    match (
        value.cast::<Condition>(),
        value.cast::<Col>(),
        value.extract::<String>(),
    ) {
        (Ok(condition), ..) => Ok(condition.get().0.clone()),
        (_, Ok(column), _) => Ok(column.get().0.is_true()),
        (.., Ok(text)) => text.parse().raise(),
        _ => Err(PyTypeError::new_err(
            "expected a condition or its text; around `&` and `|`, put each comparison in parentheses",
        )),
    }
}

fn no_truth<T>() -> PyResult<T> {
    Err(PyTypeError::new_err(
        "a condition is neither true nor false: write & for `and`, | for `or` and ~ for `not`, as in (col('a') > 1) & (col('b') < 2)",
    ))
}

#[pymethods]
impl Condition {
    #[new]
    fn new(text: &str) -> PyResult<Self> {
        text.parse().map(Self).raise()
    }

    /// As versioned JSON.
    fn to_json(&self) -> PyResult<String> {
        self.0.to_json().raise()
    }

    /// The condition that `to_json` wrote.
    #[staticmethod]
    fn from_json(json: &str) -> PyResult<Self> {
        tamis::Condition::from_json(json).map(Self).raise()
    }

    fn __and__(&self, other: &Bound<'_, PyAny>) -> PyResult<Self> {
        Ok(Self(self.0.clone() & to_condition(other)?))
    }

    fn __or__(&self, other: &Bound<'_, PyAny>) -> PyResult<Self> {
        Ok(Self(self.0.clone() | to_condition(other)?))
    }

    fn __invert__(&self) -> Self {
        Self(!self.0.clone())
    }

    fn __bool__(&self) -> PyResult<bool> {
        no_truth()
    }

    fn __eq__(&self, other: &Self) -> bool {
        self.0 == other.0
    }

    fn __repr__(&self) -> String {
        self.0.to_string()
    }

    fn __getnewargs__(&self) -> (String,) {
        (self.0.to_string(),)
    }
}

/// A column by name. Compare it with a value or another column, or call one of its tests.
#[pyclass(frozen, module = "tamis")]
pub struct Col(tamis::Col);

/// Names a column.
#[pyfunction]
pub fn col(name: &str) -> Col {
    Col(tamis::col(name))
}

#[pymethods]
impl Col {
    fn __richcmp__(&self, other: &Bound<'_, PyAny>, operator: CompareOp) -> PyResult<Condition> {
        let other: tamis::Operand = other.cast::<Self>().map_or_else(
            |_| to_literal(other).map(Into::into),
            |column| Ok(column.get().0.clone().into()),
        )?;
        Ok(Condition(match operator {
            CompareOp::Eq => self.0.eq(other),
            CompareOp::Ne => self.0.ne(other),
            CompareOp::Lt => self.0.lt(other),
            CompareOp::Le => self.0.le(other),
            CompareOp::Gt => self.0.gt(other),
            CompareOp::Ge => self.0.ge(other),
        }))
    }

    /// From `least` to `most`, both included.
    fn between(&self, least: &Bound<'_, PyAny>, most: &Bound<'_, PyAny>) -> PyResult<Condition> {
        Ok(Condition(
            self.0.between(to_literal(least)?, to_literal(most)?),
        ))
    }

    /// Equal to one of `members`.
    fn is_in(&self, members: &Bound<'_, PyAny>) -> PyResult<Condition> {
        if members.is_instance_of::<pyo3::types::PyString>()
            || members.is_instance_of::<pyo3::types::PyBytes>()
        {
            return Err(PyTypeError::new_err("is_in takes a list, such as ['A']"));
        }
        Ok(Condition(
            self.0.is_in(
                members
                    .try_iter()?
                    .map(|member| to_literal(&member?))
                    .collect::<PyResult<Vec<_>>>()?,
            ),
        ))
    }

    /// Has no value.
    fn is_missing(&self) -> Condition {
        Condition(self.0.is_missing())
    }

    /// Has a value.
    fn is_present(&self) -> Condition {
        Condition(self.0.is_present())
    }

    /// Is NaN.
    fn is_nan(&self) -> Condition {
        Condition(self.0.is_nan())
    }

    /// The whole text fits a pattern in which `%` is any text and `_` is any one character.
    fn like(&self, pattern: &str) -> Condition {
        Condition(self.0.like(pattern))
    }

    /// `like`, in any letter case.
    fn ilike(&self, pattern: &str) -> Condition {
        Condition(self.0.ilike(pattern))
    }

    /// A regular expression matches somewhere in the text.
    fn matches(&self, pattern: &str) -> Condition {
        Condition(self.0.matches(pattern))
    }

    /// A coarse test: false only for Parquet row groups whose bounding box misses this one.
    fn intersects(&self, xmin: f64, ymin: f64, xmax: f64, ymax: f64) -> Condition {
        Condition(self.0.intersects(xmin, ymin, xmax, ymax))
    }

    fn __and__(&self, other: &Bound<'_, PyAny>) -> PyResult<Condition> {
        Condition(self.0.is_true()).__and__(other)
    }

    fn __or__(&self, other: &Bound<'_, PyAny>) -> PyResult<Condition> {
        Condition(self.0.is_true()).__or__(other)
    }

    fn __rand__(&self, other: &Bound<'_, PyAny>) -> PyResult<Condition> {
        Ok(Condition(to_condition(other)? & self.0.is_true()))
    }

    fn __ror__(&self, other: &Bound<'_, PyAny>) -> PyResult<Condition> {
        Ok(Condition(to_condition(other)? | self.0.is_true()))
    }

    fn __invert__(&self) -> Condition {
        Condition(!self.0.is_true())
    }

    fn __bool__(&self) -> PyResult<bool> {
        no_truth()
    }
}

/// A constant that Python has no type for, from `quantity` or `literal`.
#[pyclass(frozen, module = "tamis")]
pub struct Literal(pub tamis::Literal);

#[pymethods]
impl Literal {
    fn __repr__(&self) -> String {
        self.0.to_string()
    }
}

/// A number in a unit, such as `quantity(21, "degC")`.
#[pyfunction]
pub fn quantity(number: &Bound<'_, PyAny>, unit: &str) -> PyResult<Literal> {
    to_literal(number)?
        .with_unit(unit.parse().raise()?)
        .map(Literal)
        .raise()
}

/// A constant as it is written in a condition, such as `literal("INTERVAL(1, 0, 0)")`.
#[pyfunction]
pub fn literal(text: &str) -> PyResult<Literal> {
    text.parse().map(Literal).raise()
}
