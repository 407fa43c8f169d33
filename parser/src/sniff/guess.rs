//! Infers the type of one column from its observations.
//!
//! `resolve` first chooses the number style, which all columns share. **Where
//! two readings would give different values, neither is picked**: the column is ambiguous, and the
//! user must choose.

use tamis_core::{
    hint,
    hint::{Hint, Setting},
    types::{DataType, Family, Resolution, type_info},
};

use super::{
    numbers::NumberObservations,
    observations::TypeObservations,
    spellings::{DATE_FORMATS, DAY_MONTH_PAIRS, STYLES},
};
use crate::dialect::Dialect;

/// What a column is taken to be.
#[derive(Clone, Debug, PartialEq)]
pub enum Guess {
    /// It has this type, which was declared or inferred.
    Typed(DataType),
    /// It is text. The hint says why, if it has values that might have been of another type.
    Text(Option<Hint>),
    /// It has no value.
    Empty,
    /// It has two readings. The text says why, and the hint names the settings that choose one.
    Ambiguous(String, Hint),
}

impl Guess {
    /// The family of its type, if it has one.
    pub fn family(&self) -> Option<Family> {
        match self {
            Self::Typed(data_type) => Some(type_info(*data_type).family),
            _ => None,
        }
    }

    /// Whether it was declared or found to be text.
    pub fn is_text(&self) -> bool {
        matches!(self, Self::Text(_) | Self::Typed(DataType::String))
    }
}

/// Guesses what a column is. A column with a declared type can still be ambiguous.
///
/// `styles` are the indexes of the [`STYLES`] that suit the file best. There is at least one, and
/// numbers are read in the first.
pub fn guess_column(
    name: &str,
    column: &TypeObservations,
    declared: Option<DataType>,
    given: &Dialect,
    styles: &[usize],
) -> Guess {
    let declared_family = declared.map(|data_type| type_info(data_type).family);
    if matches!(declared_family, None | Some(Family::Number))
        && let Some(ambiguous) = ambiguous_decimal_mark(column, styles)
    {
        return ambiguous;
    }
    if declared_family != Some(Family::String)
        && let Some(ambiguous) = ambiguous_date_order(name, column)
    {
        return ambiguous;
    }
    match declared {
        Some(data_type) => Guess::Typed(data_type),
        None if !column.has_values() => Guess::Empty,
        None => infer_type(column, given, styles[0]),
    }
}

fn example(column: &TypeObservations) -> &str {
    column.example.as_deref().unwrap_or_default()
}

/// Finds numbers like `1.234` that fit both a decimal point and a decimal comma.
fn ambiguous_decimal_mark(column: &TypeObservations, styles: &[usize]) -> Option<Guess> {
    let fits = |decimal: u8| {
        styles.iter().any(|&style| {
            STYLES[style].decimal == decimal && !column.numbers.styles[style].is_ruled_out
        })
    };
    if !(column.numbers.has_marks() && fits(b'.') && fits(b',')) {
        return None;
    }
    let example = example(column);
    Some(Guess::Ambiguous(
        format!("in numbers like {example} the mark may be for decimals or for thousands"),
        hint![
            "say which is the decimal mark: ",
            Setting::text("decimal", ','),
            " or ",
            Setting::text("decimal", '.')
        ],
    ))
}

/// Finds dates like `01/02/2024` that fit with either the day or the month first.
fn ambiguous_date_order(name: &str, column: &TypeObservations) -> Option<Guess> {
    let [day_first, month_first] = DAY_MONTH_PAIRS.into_iter().find(|pair| {
        pair.iter()
            .all(|&format| column.moments.fits_format(format))
    })?;
    let example = example(column);
    Some(Guess::Ambiguous(
        format!("in dates like {example} the day may come first or second"),
        hint![
            "pass ",
            Setting::text(
                "date_format",
                format_args!("{name}={}", DATE_FORMATS[day_first])
            ),
            " or ",
            Setting::text(
                "date_format",
                format_args!("{name}={}", DATE_FORMATS[month_first])
            )
        ],
    ))
}

/// Picks the first type that fits a column that has values.
fn infer_type(column: &TypeObservations, given: &Dialect, style: usize) -> Guess {
    let numbers = &column.numbers.styles[style];
    let moment_type = (column.moments).data_type(given.utc_offset.is_some(), column.is_asked());
    let data_type = if !column.ruled_out.bools {
        DataType::Bool
    } else if moment_type == Some(DataType::Date) {
        // This comes before numbers, since `20240301` is a date if the user gave such a format.
        DataType::Date
    } else if let Some(data_type) = numbers.data_type().or(moment_type) {
        data_type
    } else if !column.ruled_out.times {
        DataType::Time(Resolution::Nanos)
    } else if !column.ruled_out.uuids {
        DataType::Uuid
    } else {
        return Guess::Text(Some(why_text(column, numbers)));
    };
    Guess::Typed(data_type)
}

/// Explains why no other type fits a column.
fn why_text(column: &TypeObservations, numbers: &NumberObservations) -> Hint {
    if !numbers.is_ruled_out {
        return if numbers.has_leading_zero {
            "some of its numbers have leading zeros".into()
        } else {
            "no number type holds all its digits".into()
        };
    }
    if column.moments.are_all_temporal() {
        return "it mixes dates, wall-clock times and instants".into();
    }
    let value = column.counterexample.as_deref().unwrap_or(example(column));
    format!("it holds \"{value}\"").into()
}
