//! The classes `Condition`, `Expr` and `Col`.
//!
//! Python does not let a class define `and`, `or` and `not`, so conditions are combined with `&`,
//! `|` and `~`. **Asking for the truth of one must fail**, or `a and b` would silently mean `b`.

use std::path::PathBuf;

use pyo3::{
    basic::CompareOp,
    exceptions::{PyTypeError, PyValueError},
    prelude::*,
    types::{PyBytes, PyString},
};

use crate::{arguments::Names, errors::Raise, literal::to_literal};

/// Says which rows are wanted. Make one with `col`, or from text, and combine them with `&`, `|`
/// and `~`.
#[pyclass(frozen, module = "tamis")]
pub struct Condition(pub tamis::Condition);

/// The condition that an argument stands for: a condition, its text, or a Bool column alone.
pub fn to_condition(value: &Bound<'_, PyAny>) -> PyResult<tamis::Condition> {
    if let Ok(condition) = value.cast::<Condition>() {
        return Ok(condition.get().0.clone());
    }
    if let Ok(expr) = value.cast::<Expr>() {
        return Ok(expr.get().0.is_true());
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

    /// This condition is true. Unlike the condition itself, this is never unknown.
    fn is_true(&self) -> Self {
        Self(self.0.is_true())
    }

    /// This condition is false. This is never unknown.
    fn is_false(&self) -> Self {
        Self(self.0.is_false())
    }

    /// This condition is neither true nor false.
    fn is_unknown(&self) -> Self {
        Self(self.0.is_unknown())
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

    /// Reads a file that holds a condition as text or as JSON.
    #[staticmethod]
    fn load(path: PathBuf) -> PyResult<Self> {
        tamis::Condition::from_path(path).map(Self).raise()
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

/// A value for each row, computed exactly. Make one from `col` with operators and methods, or from
/// text. As in SQL, `%` takes the sign of its left side.
#[pyclass(frozen, subclass, module = "tamis")]
pub struct Expr(tamis::Expr);

/// A column by name. Compare it with a value or another column, or call one of its methods.
#[pyclass(frozen, extends = Expr, module = "tamis")]
pub struct Col(tamis::Col);

/// Names a column.
#[pyfunction]
pub fn col<'py>(py: Python<'py>, name: &str) -> PyResult<Bound<'py, Col>> {
    let column = tamis::col(name);
    let base = PyClassInitializer::from(Expr(column.clone().into()));
    Bound::new(py, base.add_subclass(Col(column)))
}

/// `then` where a condition is true, and `otherwise` where it is false or unknown.
#[pyfunction]
pub fn if_else(condition: &Bound<'_, PyAny>, then: Operand, otherwise: Operand) -> PyResult<Expr> {
    let condition = to_condition(condition)?;
    Ok(Expr(tamis::Expr::if_else(condition, then.0, otherwise.0)))
}

/// Some values together equal those of `columns` in a row of the table that `Scan.reference` calls
/// `table`.
#[pyfunction]
pub fn in_table(values: Vec<Operand>, table: &str, columns: Vec<String>) -> Condition {
    let values = values.into_iter().map(|value| value.0);
    Condition(tamis::Condition::in_table(values, table, columns))
}

/// The number of each row, from 1, among the rows that have its values in the columns `by`.
#[pyfunction]
#[pyo3(signature = (by=None))]
pub fn row_number(by: Option<Names>) -> Expr {
    let call = tamis::Expr::call("row_number", key_of(by).map(|column| column.0));
    Expr(call.expect("the library has this function"))
}

fn type_named(name: &str) -> PyResult<tamis::DataType> {
    let schema: tamis::Schema = format!("x: {name}").parse().raise()?;
    let field = &schema.fields()[0];
    if field.unit().is_some() {
        return Err(PyValueError::new_err(
            "a cast keeps the unit of its value, and takes no other",
        ));
    }
    Ok(field.data_type())
}

fn key_of(by: Option<Names>) -> impl Iterator<Item = Operand> {
    let names = by.into_iter().flat_map(Names::into_vec);
    names.map(|name| Operand(tamis::col(name).into()))
}

/// An expression, a condition or a constant. A `str` is a constant here.
pub struct Operand(pub tamis::Expr);

impl FromPyObject<'_, '_> for Operand {
    type Error = PyErr;

    fn extract(value: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        if let Ok(expr) = value.cast::<Expr>() {
            return Ok(Self(expr.get().0.clone()));
        }
        if let Ok(condition) = value.cast::<Condition>() {
            return Ok(Self(condition.get().0.clone().into()));
        }
        Ok(Self(to_literal(&value)?.into()))
    }
}

/// The expression that an argument stands for, where a `str` is the text of one.
pub fn to_expr(value: &Bound<'_, PyAny>) -> PyResult<tamis::Expr> {
    match value.extract::<String>() {
        Ok(text) => text.parse().raise(),
        Err(_) => Ok(value.extract::<Operand>()?.0),
    }
}

#[pymethods]
impl Col {
    /// A coarse test: false only for Parquet row groups whose bounding box misses this one.
    fn intersects(&self, xmin: f64, ymin: f64, xmax: f64, ymax: f64) -> Condition {
        Condition(self.0.intersects(xmin, ymin, xmax, ymax))
    }
}

impl Expr {
    /// A call of a function, with this as its first argument.
    fn call(&self, name: &str, others: impl IntoIterator<Item = Operand>) -> Self {
        let others = others.into_iter().map(|other| other.0);
        let call = tamis::Expr::call(name, std::iter::once(self.0.clone()).chain(others));
        Self(call.expect("the library has this function"))
    }
}

#[pymethods]
impl Expr {
    #[new]
    fn new(text: &str) -> PyResult<Self> {
        text.parse().map(Self).raise()
    }

    fn __richcmp__(&self, other: &Bound<'_, PyAny>, operator: CompareOp) -> PyResult<Condition> {
        let Operand(other) = other.extract()?;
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
    fn between(&self, least: Operand, most: Operand) -> Condition {
        Condition(self.0.between(least.0, most.0))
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

    fn __add__(&self, other: Operand) -> Self {
        Self(self.0.clone() + other.0)
    }

    fn __radd__(&self, other: Operand) -> Self {
        Self(other.0 + self.0.clone())
    }

    fn __sub__(&self, other: Operand) -> Self {
        Self(self.0.clone() - other.0)
    }

    fn __rsub__(&self, other: Operand) -> Self {
        Self(other.0 - self.0.clone())
    }

    fn __mul__(&self, other: Operand) -> Self {
        Self(self.0.clone() * other.0)
    }

    fn __rmul__(&self, other: Operand) -> Self {
        Self(other.0 * self.0.clone())
    }

    fn __truediv__(&self, other: Operand) -> Self {
        Self(self.0.clone() / other.0)
    }

    fn __rtruediv__(&self, other: Operand) -> Self {
        Self(other.0 / self.0.clone())
    }

    fn __mod__(&self, other: Operand) -> Self {
        Self(self.0.clone() % other.0)
    }

    fn __rmod__(&self, other: Operand) -> Self {
        Self(other.0 % self.0.clone())
    }

    fn __neg__(&self) -> Self {
        Self(-self.0.clone())
    }

    fn __abs__(&self) -> Self {
        self.abs()
    }

    fn __repr__(&self) -> String {
        self.0.to_string()
    }

    /// The number to a power, as a Float64.
    fn pow(&self, exponent: Operand) -> Self {
        Self(self.0.pow(exponent.0))
    }

    /// `count` characters, or all the rest, from the position `start`. The first is 1.
    #[pyo3(signature = (start, count=None))]
    fn substr(&self, start: Operand, count: Option<Operand>) -> Self {
        self.call("substr", std::iter::once(start).chain(count))
    }

    /// The value is in `column` of the table that `Scan.reference` calls `table`.
    fn in_table(&self, table: &str, column: &str) -> Condition {
        Condition(self.0.in_table(table, column))
    }

    /// A number or a time, rounded down to a whole number or to a multiple of `step`.
    #[pyo3(signature = (step=None))]
    fn floor(&self, step: Option<Operand>) -> Self {
        self.call("floor", step)
    }

    /// A number or a time, rounded up to a whole number or to a multiple of `step`.
    #[pyo3(signature = (step=None))]
    fn ceil(&self, step: Option<Operand>) -> Self {
        self.call("ceil", step)
    }

    /// The number with `digits` after the point, with halves away from zero.
    #[pyo3(signature = (digits=None))]
    fn round(&self, digits: Option<Operand>) -> Self {
        self.call("round", digits)
    }

    /// The smallest of the values.
    #[pyo3(signature = (*others))]
    fn least(&self, others: Vec<Operand>) -> Self {
        self.call("least", others)
    }

    /// The largest of the values.
    #[pyo3(signature = (*others))]
    fn greatest(&self, others: Vec<Operand>) -> Self {
        self.call("greatest", others)
    }

    /// The first of the values that is not missing.
    #[pyo3(signature = (*others))]
    fn coalesce(&self, others: Vec<Operand>) -> Self {
        self.call("coalesce", others)
    }

    /// The texts, joined.
    #[pyo3(signature = (*others))]
    fn concat(&self, others: Vec<Operand>) -> Self {
        self.call("concat", others)
    }

    /// The text starts with `part`.
    fn starts_with(&self, part: Operand) -> Condition {
        Condition(self.0.starts_with(part.0))
    }

    /// The text ends with `part`.
    fn ends_with(&self, part: Operand) -> Condition {
        Condition(self.0.ends_with(part.0))
    }

    /// `part` is somewhere in the text.
    fn contains(&self, part: Operand) -> Condition {
        Condition(self.0.contains(part.0))
    }

    /// The value in the row before, among the rows that have this row's values in the columns `by`.
    #[pyo3(signature = (by=None))]
    fn prev(&self, by: Option<Names>) -> Self {
        self.call("prev", key_of(by))
    }

    /// How many consecutive rows, up to this one, have this value. `by` is as for `prev`.
    #[pyo3(signature = (by=None))]
    fn streak(&self, by: Option<Names>) -> Self {
        self.call("streak", key_of(by))
    }

    /// The value in a type such as `"Int64"`. One that does not fit is a fault of its record.
    fn cast(&self, to: &str) -> PyResult<Self> {
        Ok(Self(self.0.cast(type_named(to)?)))
    }

    /// The value in a type such as `"Int64"`, or missing if it does not fit.
    fn try_cast(&self, to: &str) -> PyResult<Self> {
        Ok(Self(self.0.try_cast(type_named(to)?)))
    }

    /// The value, or missing where it equals `other`.
    fn nullif(&self, other: Operand) -> Self {
        Self(self.0.nullif(other.0))
    }

    /// The text with `new` in the place of each `old`.
    fn replace(&self, old: Operand, new: Operand) -> Self {
        Self(self.0.replace(old.0, new.0))
    }

    /// The part with a number, from 1, or from the end if that is negative.
    fn split_part(&self, separator: Operand, number: Operand) -> Self {
        Self(self.0.split_part(separator.0, number.0))
    }

    /// The first group of a regular expression, or else its whole match, or missing.
    fn extract(&self, pattern: Operand) -> Self {
        Self(self.0.extract(pattern.0))
    }

    /// The text with `new` in the place of each match of a regular expression.
    fn replace_matches(&self, pattern: Operand, new: Operand) -> Self {
        Self(self.0.replace_matches(pattern.0, new.0))
    }

    /// The date or the time in a text. One that does not fit is a fault of its record.
    fn parse_time(&self, format: Operand) -> Self {
        Self(self.0.parse_time(format.0))
    }

    /// A date or a time as text.
    fn format_time(&self, format: Operand) -> Self {
        Self(self.0.format_time(format.0))
    }

    /// The number without its sign.
    fn abs(&self) -> Self {
        Self(self.0.abs())
    }

    /// The square root, as a Float64.
    fn sqrt(&self) -> Self {
        Self(self.0.sqrt())
    }

    /// e to the power of the number, as a Float64.
    fn exp(&self) -> Self {
        Self(self.0.exp())
    }

    /// The natural logarithm, as a Float64.
    fn ln(&self) -> Self {
        Self(self.0.ln())
    }

    /// The logarithm to base 10, as a Float64.
    fn log10(&self) -> Self {
        Self(self.0.log10())
    }

    /// The number of characters.
    fn length(&self) -> Self {
        Self(self.0.length())
    }

    /// The text in lower case.
    fn lower(&self) -> Self {
        Self(self.0.lower())
    }

    /// The text in upper case.
    fn upper(&self) -> Self {
        Self(self.0.upper())
    }

    /// The text without white space at its ends.
    fn trim(&self) -> Self {
        Self(self.0.trim())
    }

    /// The year.
    fn year(&self) -> Self {
        Self(self.0.year())
    }

    /// The month, from 1 to 12.
    fn month(&self) -> Self {
        Self(self.0.month())
    }

    /// The day of the month, from 1 to 31.
    fn day(&self) -> Self {
        Self(self.0.day())
    }

    /// The hour, from 0 to 23.
    fn hour(&self) -> Self {
        Self(self.0.hour())
    }

    /// The minute, from 0 to 59.
    fn minute(&self) -> Self {
        Self(self.0.minute())
    }

    /// The day of the week, where Monday is 1.
    fn weekday(&self) -> Self {
        Self(self.0.weekday())
    }

    /// The date, without the time of day.
    fn date(&self) -> Self {
        Self(self.0.date())
    }

    /// The time of day, without the date.
    fn time(&self) -> Self {
        Self(self.0.time())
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
