//! Reads a date, a time or a timestamp in a condition.
//!
//! They are spelled as in a file, except that the year may have a minus or more than four digits.
//! The decoders of fields know only years of four digits. So the year is moved by whole cycles of
//! the calendar into their range, and the result is moved back.

use tamis_core::{
    calendar::{NANOS_PER_DAY, NANOS_PER_SECOND},
    value::Value,
};

use crate::field::strict;

/// The Gregorian calendar repeats after this many years, which have this many days.
const YEARS_PER_CYCLE: i32 = 400;
const DAYS_PER_CYCLE: i64 = 146_097;

/// The cycle into which a year is moved: the years 2000 to 2399.
const BASE_CYCLE: i32 = 5;

/// A year has at least four characters, so a dash among the first four does not end it.
const MIN_YEAR_LENGTH: usize = 4;

/// Returns the `Time`, `Date`, `LocalDateTime` or `DateTime` that `text` spells.
pub fn parse_temporal(text: &str) -> Option<Value> {
    if let Some((nanos, [])) = strict::time(text.as_bytes()) {
        return Some(Value::Time(nanos));
    }
    let year_length = text.get(MIN_YEAR_LENGTH..)?.find('-')? + MIN_YEAR_LENGTH;
    let year = i32::try_from(strict::integer(&text.as_bytes()[..year_length])?).ok()?;

    // The year 12024 is read as 2024, and then 25 cycles are added.
    let base_year = BASE_CYCLE * YEARS_PER_CYCLE + year.rem_euclid(YEARS_PER_CYCLE);
    let base_text = format!("{base_year}{}", &text[year_length..]);
    let extra_cycles = year.div_euclid(YEARS_PER_CYCLE) - BASE_CYCLE;
    let extra_days = i128::from(i64::from(extra_cycles) * DAYS_PER_CYCLE);

    if let Some(days) = strict::date(base_text.as_bytes()) {
        let days = i32::try_from(i128::from(days) + extra_days).ok()?;
        return Some(Value::Date(days));
    }
    let (nanos, offset) = strict::date_time(base_text.as_bytes())?;
    let nanos = nanos + extra_days * i128::from(NANOS_PER_DAY);
    Some(match offset {
        Some(seconds) => Value::DateTime(nanos - i128::from(seconds * NANOS_PER_SECOND)),
        None => Value::LocalDateTime(nanos),
    })
}
