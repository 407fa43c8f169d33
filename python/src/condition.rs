//! The classes `Condition` and `Col`.
//!
//! Python does not let a class define `and`, `or` and `not`, so conditions are combined with `&`,
//! `|` and `~`. **Asking for the truth of one must fail**, or `a and b` would silently mean `b`.

use pyo3::{
    basic::CompareOp,
    exceptions::PyTypeError,
    prelude::*,
    types::{PyBytes, PyString},
};

use crate::{errors::Raise, literal::to_literal};

/// Says which rows are wanted. Make one with `col`, or from text, and combine them with `&`, `|`
/// and `~`.
#[pyclass(frozen, module = "tamis")]
pub struct Condition(pub tamis::Condition);

/// The condition that an argument stands for: a condition, its text, or a Bool column alone.
pub fn to_condition(value: &Bound<'_, PyAny>) -> PyResult<tamis::Condition> {
    if let Ok(condition) = value.cast::<Condition>() {
        return Ok(condition.get().0.clone());
    }
    if let Ok(column) = value.cast::<Col>() {
        return Ok(column.get().0.is_true());
    }
    if let Ok(text) = value.extract::<String>() {
        return text.parse().raise();
    }
    Err(PyTypeError::new_err(
        "expected a condition or its text; around `&` and `|`, put each comparison in parentheses",
    ))
}

fn no_truth_value() -> PyErr {
    PyTypeError::new_err(
        "a condition is neither true nor false: write & for `and`, | for `or` and ~ for `not`, as in (col('a') > 1) & (col('b') < 2)",
    )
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
        Err(no_truth_value())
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
        let other: tamis::Operand = match other.cast::<Self>() {
            Ok(column) => column.get().0.clone().into(),
            Err(_) => to_literal(other)?.into(),
        };
        Ok(Condition(match operator {
            CompareOp::Eq => self.0.eq(other),
            CompareOp::Ne => self.0.ne(other),
            CompareOp::Lt => self.0.lt(other),
            CompareOp::Le => self.0.le(other),
            CompareOp::Gt => self.0.gt(other),
            CompareOp::Ge => self.0.ge(other),
        }))
    }

    /// The value is from `least` to `most`, both included.
    fn between(&self, least: &Bound<'_, PyAny>, most: &Bound<'_, PyAny>) -> PyResult<Condition> {
        Ok(Condition(
            self.0.between(to_literal(least)?, to_literal(most)?),
        ))
    }

    /// The value equals one of `members`.
    fn is_in(&self, members: &Bound<'_, PyAny>) -> PyResult<Condition> {
        // A text can be iterated too, but its characters are not what was meant.
        if members.is_instance_of::<PyString>() || members.is_instance_of::<PyBytes>() {
            return Err(PyTypeError::new_err("is_in takes a list, such as ['A']"));
        }
        let mut literals = Vec::new();
        for member in members.try_iter()? {
            literals.push(to_literal(&member?)?);
        }
        Ok(Condition(self.0.is_in(literals)))
    }

    /// The value is missing.
    fn is_missing(&self) -> Condition {
        Condition(self.0.is_missing())
    }

    /// The value is not missing.
    fn is_present(&self) -> Condition {
        Condition(self.0.is_present())
    }

    /// The value is NaN.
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
        Err(no_truth_value())
    }
}
