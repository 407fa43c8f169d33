//! Columns and expressions, and the tests that can be made of them. These wrap the VM's trees, which
//! are also what text is parsed into, so **a built expression equals the same one parsed**.

use std::{fmt, ops, str::FromStr, sync::Arc};

use tamis_parser::syntax::parse_expression;
use tamis_vm::condition::{
    self as inner, Arithmetic, ExprNode, Function, Operator, PatternKind, Predicate, TableColumns,
};

use crate::{Condition, DataType, Error, Literal, Result, names::owned_names};

/// Names a column, to make a test of it or to compute with it.
pub fn col(name: impl AsRef<str>) -> Col {
    Col(name.as_ref().into())
}

/// A constant as an expression, for the left side of an operator: `lit(1) / col("x")`.
pub fn lit(value: impl Into<Literal>) -> Expr {
    value.into().into()
}

/// The number of each row, from 1, among the rows that have its values in the columns `key`.
pub fn row_number(key: &[&str]) -> Expr {
    known_call("row_number", key.iter().map(|name| col(name).into()))
}

/// A column by name, from [`col`].
///
/// ```
/// use tamis::col;
///
/// let condition = col("site").is_in(["north", "south"]) & (col("age") * 12).gt(200);
/// assert_eq!(tamis::Scan::open("examples/visits.csv").filter(condition).count()?, 4);
/// # Ok::<(), tamis::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Col(Arc<str>);

/// A value for each row, computed from columns and constants. Its arithmetic is exact. Like a
/// [`Condition`], it belongs to no source, and every mistake in it shows when it is bound.
///
/// ```
/// use tamis::{Expr, col};
///
/// let gap = (col("a") - col("b")).abs();
/// assert_eq!(gap, "abs(a - b)".parse::<Expr>()?);
/// assert_eq!(gap.gt(2).to_string(), "abs(a - b) > 2");
/// # Ok::<(), tamis::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Expr(pub(crate) inner::Expr);

/// What a value is compared with: a [`Col`], an [`Expr`], or anything that makes a [`Literal`].
#[derive(Clone, Debug)]
pub struct Operand(Expr);

impl<T: Into<Literal>> From<T> for Operand {
    fn from(literal: T) -> Self {
        Self(literal.into().into())
    }
}

impl From<Col> for Operand {
    fn from(column: Col) -> Self {
        Self(column.into())
    }
}

impl From<Expr> for Operand {
    fn from(expr: Expr) -> Self {
        Self(expr)
    }
}

/// A string becomes a text literal. To read it as an expression, parse it.
impl<T: Into<Literal>> From<T> for Expr {
    fn from(literal: T) -> Self {
        Self::new(ExprNode::Literal(literal.into().0))
    }
}

impl From<Col> for Expr {
    fn from(column: Col) -> Self {
        Self::new(ExprNode::Column(column.0))
    }
}

/// A Bool, which is missing where the condition is unknown.
impl From<Condition> for Expr {
    fn from(condition: Condition) -> Self {
        Self(condition.0.into())
    }
}

impl FromStr for Expr {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        parse_expression(text).map(Self)
    }
}

/// Text that parses back to an equal expression.
impl fmt::Display for Expr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl Expr {
    fn new(node: ExprNode) -> Self {
        Self(inner::Expr::new(node))
    }

    /// A call of any function by its name, such as `floor` with a step. It is `None` if there is no
    /// such function.
    pub fn call(name: &str, arguments: impl IntoIterator<Item = Self>) -> Option<Self> {
        let arguments = arguments.into_iter().map(|argument| argument.0).collect();
        Some(Self::new(ExprNode::Call(Function::named(name)?, arguments)))
    }

    /// `then` where a condition is true, and `otherwise` where it is false or unknown.
    pub fn if_else(
        condition: Condition,
        then: impl Into<Self>,
        otherwise: impl Into<Self>,
    ) -> Self {
        known_call("if", [condition.into(), then.into(), otherwise.into()])
    }

    /// The value is from `min` to `max`, both included. Reversed ends match nothing.
    pub fn between(&self, min: impl Into<Self>, max: impl Into<Self>) -> Condition {
        Condition(self.0.clone().between(min.into().0, max.into().0))
    }
}

pub(crate) fn known_call(name: &str, arguments: impl IntoIterator<Item = Expr>) -> Expr {
    Expr::call(name, arguments).expect("the table has this function")
}

impl Condition {
    /// Some values together equal those of `columns` in a row of the table that
    /// [`Scan::reference`](crate::Scan::reference) calls `table`. It is unknown if one is missing.
    pub fn in_table(
        values: impl IntoIterator<Item = impl Into<Expr>>,
        table: impl Into<String>,
        columns: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Self {
        let values = values.into_iter().map(|value| value.into().0).collect();
        let table = TableColumns {
            table: table.into(),
            columns: owned_names(columns),
        };
        Self(inner::Expr::in_table(values, table.into()))
    }
}

impl Col {
    /// The value is from `min` to `max`, both included. Reversed ends match nothing.
    pub fn between(&self, min: impl Into<Literal>, max: impl Into<Literal>) -> Condition {
        self.test(Predicate::Between(Box::new([
            min.into().0.into(),
            max.into().0.into(),
        ])))
    }

    /// A coarse test: false for each Parquet row group whose recorded bounding box misses this one,
    /// and otherwise true. It cannot be negated.
    pub fn intersects(&self, xmin: f64, ymin: f64, xmax: f64, ymax: f64) -> Condition {
        self.test(Predicate::Intersects([xmin, ymin, xmax, ymax]))
    }
}

/// Makes a method for each function. `self` is the first argument.
macro_rules! functions {
    ($($(#[$doc:meta])* $method:ident = $function:literal($($argument:ident),*);)*) => {$(
        $(#[$doc])*
        pub fn $method(&self, $($argument: impl Into<Expr>),*) -> Expr {
            known_call($function, [self.clone().into(), $($argument.into()),*])
        }
    )*};
}

/// Implements operators of arithmetic for a type.
macro_rules! operators {
    ($type:ty: $($trait:ident $method:ident $operator:ident),*) => {$(
        impl<T: Into<Expr>> ops::$trait<T> for $type {
            type Output = Expr;

            fn $method(self, other: T) -> Expr {
                let operands = [Expr::from(self).0, other.into().0];
                Expr::new(ExprNode::Binary(Arithmetic::$operator, operands))
            }
        }
    )*};
}

/// Gives a type the operators, tests and functions that columns and expressions share.
macro_rules! value_methods {
    ($type:ty) => {
        operators!($type: Add add Add, Sub sub Subtract, Mul mul Multiply, Div div Divide, Rem rem Remainder);

        impl ops::Neg for $type {
            type Output = Expr;

            fn neg(self) -> Expr {
                Expr::new(ExprNode::Negate(Expr::from(self).0))
            }
        }

        /// Tests.
        impl $type {
            fn test(&self, predicate: Predicate) -> Condition {
                Condition(Expr::from(self.clone()).0.test(predicate))
            }

            fn compare(&self, operator: Operator, Operand(other): Operand) -> Condition {
                Condition(Expr::from(self.clone()).0.compare(operator, other.0))
            }

            /// The value equals `other`.
            pub fn eq(&self, other: impl Into<Operand>) -> Condition {
                self.compare(Operator::Eq, other.into())
            }

            /// The value differs from `other`.
            pub fn ne(&self, other: impl Into<Operand>) -> Condition {
                self.compare(Operator::Ne, other.into())
            }

            /// The value is less than `other`.
            pub fn lt(&self, other: impl Into<Operand>) -> Condition {
                self.compare(Operator::Lt, other.into())
            }

            /// The value is less than or equal to `other`.
            pub fn le(&self, other: impl Into<Operand>) -> Condition {
                self.compare(Operator::Le, other.into())
            }

            /// The value is greater than `other`.
            pub fn gt(&self, other: impl Into<Operand>) -> Condition {
                self.compare(Operator::Gt, other.into())
            }

            /// The value is greater than or equal to `other`.
            pub fn ge(&self, other: impl Into<Operand>) -> Condition {
                self.compare(Operator::Ge, other.into())
            }

            /// The value equals one of `members`.
            pub fn is_in(&self, members: impl IntoIterator<Item = impl Into<Literal>>) -> Condition {
                // One member too many is enough for binding to refuse the list, which may have no end.
                let members: Vec<_> = members
                    .into_iter()
                    .take(inner::MAX_MEMBERS + 1)
                    .map(|member| member.into().0)
                    .collect();
                self.test(Predicate::In(members.into()))
            }

            /// The value is missing. This is never unknown.
            pub fn is_missing(&self) -> Condition {
                self.test(Predicate::IsMissing)
            }

            /// The value is not missing. This is never unknown.
            pub fn is_present(&self) -> Condition {
                !self.is_missing()
            }

            /// The value of a `Bool` is true.
            pub fn is_true(&self) -> Condition {
                self.test(Predicate::IsTrue)
            }

            /// The value is NaN.
            pub fn is_nan(&self) -> Condition {
                self.test(Predicate::IsNan)
            }

            /// The whole text fits a pattern in which `%` is any text and `_` is any one character.
            pub fn like(&self, pattern: impl Into<String>) -> Condition {
                self.test(Predicate::Pattern(PatternKind::Like, pattern.into().into()))
            }

            /// [`like`](Self::like), in any letter case.
            pub fn ilike(&self, pattern: impl Into<String>) -> Condition {
                self.test(Predicate::Pattern(
                    PatternKind::Ilike,
                    pattern.into().into(),
                ))
            }

            /// A regular expression matches somewhere in the text.
            pub fn matches(&self, pattern: impl Into<String>) -> Condition {
                self.test(Predicate::Pattern(
                    PatternKind::Matches,
                    pattern.into().into(),
                ))
            }

            /// The value is in `column` of the table that [`Scan::reference`](crate::Scan::reference)
            /// calls `table`.
            pub fn in_table(&self, table: impl Into<String>, column: impl AsRef<str>) -> Condition {
                Condition::in_table([self.clone()], table, [column])
            }

            /// The text starts with `part`.
            pub fn starts_with(&self, part: impl Into<Expr>) -> Condition {
                known_call("starts_with", [self.clone().into(), part.into()]).is_true()
            }

            /// The text ends with `part`.
            pub fn ends_with(&self, part: impl Into<Expr>) -> Condition {
                known_call("ends_with", [self.clone().into(), part.into()]).is_true()
            }

            /// `part` is somewhere in the text.
            pub fn contains(&self, part: impl Into<Expr>) -> Condition {
                known_call("contains", [self.clone().into(), part.into()]).is_true()
            }
        }

        /// Functions.
        impl $type {
            fn keyed(&self, function: &str, key: &[&str]) -> Expr {
                let key = key.iter().map(|name| col(name).into());
                known_call(function, std::iter::once(self.clone().into()).chain(key))
            }

            /// The value in the latest earlier row that has this row's values in the columns `key`.
            /// Without a key, that is the row before.
            pub fn prev(&self, key: &[&str]) -> Expr {
                self.keyed("prev", key)
            }

            /// How many consecutive rows with this row's `key`, up to this one, have this value.
            pub fn streak(&self, key: &[&str]) -> Expr {
                self.keyed("streak", key)
            }

            /// The value in another type. One that does not fit is a fault of its record.
            pub fn cast(&self, to: DataType) -> Expr {
                known_call("cast", [self.clone().into(), to.to_string().into()])
            }

            /// The value in another type, or missing if it does not fit.
            pub fn try_cast(&self, to: DataType) -> Expr {
                known_call("try_cast", [self.clone().into(), to.to_string().into()])
            }

            functions! {
                /// The value, or missing where it equals `other`.
                nullif = "nullif"(other);
                /// The text with `to` in the place of each `from`.
                replace = "replace"(from, to);
                /// The part with a number, from 1, or from the end if that is negative.
                split_part = "split_part"(separator, number);
                /// The first group of a regular expression, or else its whole match, or missing.
                extract = "extract"(pattern);
                /// The text with `to` in the place of each match of a regular expression.
                replace_matches = "replace_matches"(pattern, to);
                /// The date or the time in a text. One that does not fit is a fault of its record.
                parse_time = "parse_time"(format);
                /// A date or a time as text.
                format_time = "format_time"(format);
                /// The number without its sign.
                abs = "abs"();
                /// The number, rounded down to a whole one.
                floor = "floor"();
                /// A number or a time, rounded down to a multiple of `step`.
                floor_to = "floor"(step);
                /// The number, rounded up to a whole one.
                ceil = "ceil"();
                /// A number or a time, rounded up to a multiple of `step`.
                ceil_to = "ceil"(step);
                /// The nearest whole number, with halves away from zero.
                round = "round"();
                /// The number with `digits` after the point, with halves away from zero.
                round_to = "round"(digits);
                /// The smaller of two values.
                least = "least"(other);
                /// The larger of two values.
                greatest = "greatest"(other);
                /// The square root, as a `Float64`.
                sqrt = "sqrt"();
                /// e to the power of the number, as a `Float64`.
                exp = "exp"();
                /// The natural logarithm, as a `Float64`.
                ln = "ln"();
                /// The logarithm to base 10, as a `Float64`.
                log10 = "log10"();
                /// The number to a power, as a `Float64`.
                pow = "pow"(exponent);
                /// The value, or `other` where it is missing.
                coalesce = "coalesce"(other);
                /// The number of characters.
                length = "length"();
                /// The text in lower case.
                lower = "lower"();
                /// The text in upper case.
                upper = "upper"();
                /// The text without white space at its ends.
                trim = "trim"();
                /// `count` characters from the position `from`, where the first is 1.
                substr = "substr"(from, count);
                /// Two texts, joined.
                concat = "concat"(other);
                /// The year.
                year = "year"();
                /// The month, from 1 to 12.
                month = "month"();
                /// The day of the month, from 1 to 31.
                day = "day"();
                /// The hour, from 0 to 23.
                hour = "hour"();
                /// The minute, from 0 to 59.
                minute = "minute"();
                /// The day of the week, where Monday is 1.
                weekday = "weekday"();
                /// The date, without the time of day.
                date = "date"();
                /// The time of day, without the date.
                time = "time"();
            }
        }
    };
}

value_methods!(Col);
value_methods!(Expr);
