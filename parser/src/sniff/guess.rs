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
        None if !column.has_values => Guess::Empty,
        None => infer_type(column, given, styles[0]),
    }
}

fn example(column: &TypeObservations) -> &str {
    column.example.as_deref().unwrap_or_default()
}

/// Finds numbers like `1.234` that fit both a decimal point and a decimal comma.
fn ambiguous_decimal_mark(column: &TypeObservations, styles: &[usize]) -> Option<Guess> {
    let fits = |decimal: u8| {
        styles
            .iter()
            .any(|&style| STYLES[style].decimal == decimal && !column.numbers[style].is_ruled_out)
    };
    if !(column.has_marks && fits(b'.') && fits(b',')) {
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
    let [day_first, month_first] = DAY_MONTH_PAIRS
        .into_iter()
        .find(|pair| pair.iter().all(|&format| column.fits_format(format)))?;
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
    let numbers = &column.numbers[style];
    let is_temporal = fits_temporal_type(column);
    let has_timestamps = column.has_local_timestamps || column.has_instants;
    let data_type = if !column.not_bool {
        DataType::Bool
    } else if is_temporal && column.has_dates && !has_timestamps {
        // This comes before numbers, since `20240301` is a date if the user gave such a format.
        DataType::Date
    } else if let Some(number_type) = numbers.data_type() {
        number_type
    } else if is_temporal && let Some(timestamp_type) = timestamp_type(column, given) {
        timestamp_type
    } else if !column.not_time {
        DataType::Time(Resolution::Nanos)
    } else if !column.not_uuid {
        DataType::Uuid
    } else {
        return Guess::Text(Some(why_text(column, numbers, is_temporal)));
    };
    Guess::Typed(data_type)
}

/// Whether each value is a date or a timestamp, and one resolution holds them all.
fn fits_temporal_type(column: &TypeObservations) -> bool {
    column.may_have_dates() && !(column.exceeds_nanos_range && column.is_finer_than_micros)
}

/// The type of a column of timestamps, unless it mixes kinds that no one type holds.
fn timestamp_type(column: &TypeObservations, given: &Dialect) -> Option<DataType> {
    let resolution = if column.exceeds_nanos_range {
        Resolution::Micros
    } else {
        Resolution::Nanos
    };
    // An offset that the user gave makes an instant of each local timestamp.
    let has_local = column.has_local_timestamps && given.utc_offset.is_none();
    // Only in a column that is known to hold times is a date taken as its midnight.
    let has_unfit_dates = column.has_dates && !(column.is_asked() && has_local);
    if has_unfit_dates || (has_local && column.has_instants) {
        None
    } else if has_local {
        Some(DataType::LocalDateTime(resolution))
    } else {
        Some(DataType::DateTime(resolution))
    }
}

/// Explains why no other type fits a column.
fn why_text(column: &TypeObservations, numbers: &NumberObservations, is_temporal: bool) -> Hint {
    if !numbers.is_ruled_out {
        return if numbers.has_leading_zero {
            "some of its numbers have leading zeros".into()
        } else {
            "no number type holds all its digits".into()
        };
    }
    if is_temporal {
        return "it mixes dates, wall-clock times and instants".into();
    }
    let value = column.counterexample.as_deref().unwrap_or(example(column));
    format!("it holds \"{value}\"").into()
}
