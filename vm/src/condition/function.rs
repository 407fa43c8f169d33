//! The table of functions: the name, the parameters, the meaning and the help of each.
//!
//! The parser, the binder, the manual and the front ends all read this table.

use std::fmt;

use crate::formula::{CivilPart, FloatFunction, Rounding, TextFunction};

/// A function of expressions.
#[derive(Debug, PartialEq)]
pub struct Function {
    /// Its name, in lower case.
    pub name: &'static str,
    /// Its arguments, as the help shows them.
    pub arguments: &'static str,
    /// What it gives, in one line.
    pub help: &'static str,
    /// What each argument must be.
    parameters: &'static [Parameter],
    arity: Arity,
    pub(crate) rule: Rule,
}

/// What an argument must be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Parameter {
    /// A number.
    Number,
    /// Text.
    Text,
    /// A condition.
    Bool,
    /// A date or a time.
    Time,
    /// The function's rule decides.
    Any,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Arity {
    Fixed,
    LastIsOptional,
    LastRepeats,
    /// The values of a key may follow, after `by`.
    Keyed,
}

/// A function that looks at earlier rows. No formula can do that, so whoever has the rows in order
/// supplies its values as a column.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Window {
    /// A value in the row before.
    Prev,
    /// How many consecutive rows have had a value.
    Streak,
    /// How many rows there have been.
    RowNumber,
    /// A number that is made of that count and a seed.
    Random,
}

/// A function that reads or writes text as a file does. The VM cannot, so its values are supplied as
/// a column too. Its second argument is a constant text: a type or a format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Convert {
    /// To a type. A value that does not fit is a fault.
    Cast,
    /// The same, but such a value becomes missing.
    TryCast,
    /// From text to a time. A text that does not fit is a fault.
    ParseTime,
    /// From a time to text.
    FormatTime,
}

/// How the binder turns a call into operations.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Rule {
    Abs,
    /// Rounds to a multiple of a step.
    Multiple(Rounding),
    Round,
    Least,
    Greatest,
    Float(FloatFunction),
    Coalesce,
    If,
    Text(TextFunction),
    Civil(CivilPart),
    Weekday,
    Hour,
    Minute,
    Date,
    Time,
    NullIf,
    Extract,
    ReplaceMatches,
    Window(Window),
    Convert(Convert),
}

macro_rules! functions {
    ($($name:literal $arguments:literal, $parameters:expr, $arity:ident, $rule:expr, $help:literal;)*) => {
        /// Every function.
        pub static FUNCTIONS: &[Function] = {
            use {CivilPart::*, FloatFunction::*, Parameter::*, Rounding::*, TextFunction::*};
            &[$(Function {
                name: $name,
                arguments: $arguments,
                help: $help,
                parameters: &$parameters,
                arity: Arity::$arity,
                rule: $rule,
            }),*]
        };
    };
}

functions! {
    "abs" "x", [Number], Fixed, Rule::Abs,
        "x without its sign";
    "floor" "x[, step]", [Any, Any], LastIsOptional, Rule::Multiple(Floor),
        "a number or a time, rounded down to a whole number or a multiple of step";
    "ceil" "x[, step]", [Any, Any], LastIsOptional, Rule::Multiple(Ceil),
        "a number or a time, rounded up to a whole number or a multiple of step";
    "round" "x[, digits]", [Number, Number], LastIsOptional, Rule::Round,
        "x rounded to digits after the point, with halves away from zero";
    "least" "a, b, …", [Any, Any], LastRepeats, Rule::Least,
        "the smallest argument";
    "greatest" "a, b, …", [Any, Any], LastRepeats, Rule::Greatest,
        "the largest argument";
    "sqrt" "x", [Number], Fixed, Rule::Float(Sqrt),
        "the square root, as a Float64";
    "exp" "x", [Number], Fixed, Rule::Float(Exp),
        "e to the power of x, as a Float64";
    "ln" "x", [Number], Fixed, Rule::Float(Ln),
        "the natural logarithm, as a Float64";
    "log10" "x", [Number], Fixed, Rule::Float(Log10),
        "the logarithm to base 10, as a Float64";
    "pow" "x, y", [Number, Number], Fixed, Rule::Float(Pow),
        "x to the power of y, as a Float64";
    "coalesce" "a, b, …", [Any, Any], LastRepeats, Rule::Coalesce,
        "the first argument that is not missing";
    "if" "condition, a, b", [Bool, Any, Any], Fixed, Rule::If,
        "a where the condition is true, and b where it is false or unknown";
    "nullif" "a, b", [Any, Any], Fixed, Rule::NullIf,
        "a, or missing where it equals b";
    "cast" "x as TYPE", [Any, Text], Fixed, Rule::Convert(Convert::Cast),
        "x in another type; a value that does not fit is a fault of its record";
    "try_cast" "x as TYPE", [Any, Text], Fixed, Rule::Convert(Convert::TryCast),
        "x in another type, or missing if it does not fit";
    "length" "s", [Text], Fixed, Rule::Text(Length),
        "the number of characters";
    "lower" "s", [Text], Fixed, Rule::Text(Lower),
        "s in lower case";
    "upper" "s", [Text], Fixed, Rule::Text(Upper),
        "s in upper case";
    "trim" "s", [Text], Fixed, Rule::Text(Trim),
        "s without white space at its ends";
    "substr" "s, from[, count]", [Text, Number, Number], LastIsOptional, Rule::Text(Substr),
        "count characters of s, or the rest of it, where the first is number 1 and the last is -1";
    "concat" "a, b, …", [Text, Text], LastRepeats, Rule::Text(Concat),
        "the texts, joined";
    "replace" "s, from, to", [Text, Text, Text], Fixed, Rule::Text(Replace),
        "s with to in the place of each from";
    "split_part" "s, separator, n", [Text, Text, Number], Fixed, Rule::Text(SplitPart),
        "the nth part of s, from 1, or from the end if n is negative; empty if there is none";
    "extract" "s, pattern", [Text, Text], Fixed, Rule::Extract,
        "the first group of a regular expression, or else its whole match, or missing";
    "replace_matches" "s, pattern, to", [Text, Text, Text], Fixed, Rule::ReplaceMatches,
        "s with the plain text to in the place of each match of a regular expression";
    "starts_with" "s, part", [Text, Text], Fixed, Rule::Text(StartsWith),
        "whether s starts with part";
    "ends_with" "s, part", [Text, Text], Fixed, Rule::Text(EndsWith),
        "whether s ends with part";
    "contains" "s, part", [Text, Text], Fixed, Rule::Text(Contains),
        "whether part is somewhere in s";
    "year" "t", [Time], Fixed, Rule::Civil(Year),
        "the year";
    "month" "t", [Time], Fixed, Rule::Civil(Month),
        "the month, from 1 to 12";
    "day" "t", [Time], Fixed, Rule::Civil(Day),
        "the day of the month, from 1 to 31";
    "hour" "t", [Time], Fixed, Rule::Hour,
        "the hour, from 0 to 23";
    "minute" "t", [Time], Fixed, Rule::Minute,
        "the minute, from 0 to 59";
    "weekday" "t", [Time], Fixed, Rule::Weekday,
        "the day of the week, where Monday is 1";
    "date" "t", [Time], Fixed, Rule::Date,
        "the date, without the time of day";
    "time" "t", [Time], Fixed, Rule::Time,
        "the time of day, without the date";
    "parse_time" "s, format", [Text, Text], Fixed, Rule::Convert(Convert::ParseTime),
        "the date or time in s, with a format such as '%d/%m/%Y'; a text that does not fit is a fault";
    "format_time" "t, format", [Time, Text], Fixed, Rule::Convert(Convert::FormatTime),
        "a date or a time as text in such a format";
    "prev" "x [by key]", [Any], Keyed, Rule::Window(Window::Prev),
        "x in the row before, and missing in the first";
    "streak" "x [by key]", [Any], Keyed, Rule::Window(Window::Streak),
        "how many consecutive rows, up to this one, have this value of x";
    "row_number" "[by key]", [], Keyed, Rule::Window(Window::RowNumber),
        "the number of the row, from 1";
    "random" "seed [by key]", [Number], Keyed, Rule::Window(Window::Random),
        "a number from 0 up to 1, which depends only on a whole number and on row_number";
}

impl Function {
    /// The function of this name, in any letter case.
    pub fn named(name: &str) -> Option<&'static Self> {
        let mut functions = FUNCTIONS.iter();
        functions.find(|function| function.name.eq_ignore_ascii_case(name))
    }

    /// Whether it takes this many arguments.
    pub fn takes(&self, count: usize) -> bool {
        let listed = self.parameters.len();
        match self.arity {
            Arity::Fixed => count == listed,
            Arity::LastIsOptional => count == listed || count + 1 == listed,
            Arity::LastRepeats | Arity::Keyed => count >= listed,
        }
    }

    /// What it takes from earlier rows, if it looks at those.
    pub fn window(&self) -> Option<Window> {
        match self.rule {
            Rule::Window(window) => Some(window),
            _ => None,
        }
    }

    /// What it converts, if it reads or writes text as a file does.
    pub fn convert(&self) -> Option<Convert> {
        match self.rule {
            Rule::Convert(convert) => Some(convert),
            _ => None,
        }
    }

    /// Whether its last argument is a type, after `as`.
    pub fn takes_type(&self) -> bool {
        matches!(self.convert(), Some(Convert::Cast | Convert::TryCast))
    }

    /// The number of arguments before its key, if it takes one.
    pub fn key_start(&self) -> Option<usize> {
        (self.arity == Arity::Keyed).then_some(self.parameters.len())
    }

    /// What the argument at this position must be.
    pub fn parameter(&self, position: usize) -> Parameter {
        if self.key_start().is_some_and(|start| position >= start) {
            return Parameter::Any;
        }
        let listed = self.parameters.get(position).or(self.parameters.last());
        listed.copied().unwrap_or(Parameter::Any)
    }
}

/// How it is called, such as `round(x[, digits])`.
impl fmt::Display for Function {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}({})", self.name, self.arguments)
    }
}

/// A function from the rows of a group to one value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AggregateFunction {
    /// The number of rows, or of values.
    Count,
    /// The number of rows for which a condition is true.
    CountIf,
    /// The number of different values.
    CountDistinct,
    /// The sum.
    Sum,
    /// The mean.
    Mean,
    /// The least value.
    Min,
    /// The greatest value.
    Max,
    /// The standard deviation of a sample.
    Std,
    /// The middle value.
    Median,
    /// The value at some fraction of the ranks.
    Quantile,
    /// The first value.
    First,
    /// The last value.
    Last,
}

impl AggregateFunction {
    /// Every function.
    pub const ALL: [Self; 12] = [
        Self::Count,
        Self::CountIf,
        Self::CountDistinct,
        Self::Sum,
        Self::Mean,
        Self::Min,
        Self::Max,
        Self::Std,
        Self::Median,
        Self::Quantile,
        Self::First,
        Self::Last,
    ];

    /// The function of this name, in any letter case.
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL
            .into_iter()
            .find(|function| function.name().eq_ignore_ascii_case(name))
    }

    /// The word that calls it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Count => "count",
            Self::CountIf => "count_if",
            Self::CountDistinct => "count_distinct",
            Self::Sum => "sum",
            Self::Mean => "mean",
            Self::Min => "min",
            Self::Max => "max",
            Self::Std => "std",
            Self::Median => "median",
            Self::Quantile => "quantile",
            Self::First => "first",
            Self::Last => "last",
        }
    }

    /// How it is called, for messages.
    pub fn usage(self) -> String {
        let parameters = match self {
            Self::Count => "[x]",
            Self::CountIf => "condition",
            Self::Quantile => "x, p",
            _ => "x",
        };
        format!("{}({parameters})", self.name())
    }
}
