//! Reads dates, times and timestamps in ISO 8601, for the fields of a file and for conditions.

use crate::{
    calendar,
    calendar::{NANOS_PER_DAY, NANOS_PER_SECOND},
    value::Value,
};

/// The length of a time of day that has seconds.
pub const TIME_LENGTH: usize = "12:30:00".len();

const DATE_LENGTH: usize = "2024-03-01".len();

/// The digits of a second that nanoseconds can hold.
const NANOSECOND_DIGITS: usize = 9;

/// The Gregorian calendar repeats after this many years, which have this many days.
const YEARS_PER_CYCLE: i32 = 400;
const DAYS_PER_CYCLE: i64 = 146_097;

/// The cycle into which a year is moved: the years 2000 to 2399.
const BASE_CYCLE: i32 = 5;

/// A year has at least four characters, so a dash among the first four does not end it.
const MIN_YEAR_LENGTH: usize = 4;

/// Decodes two digits, whose value must be less than `limit`.
fn two_digits(tens: u8, ones: u8, limit: u32) -> Option<u32> {
    if !(tens.is_ascii_digit() && ones.is_ascii_digit()) {
        return None;
    }
    let value = u32::from(tens - b'0') * 10 + u32::from(ones - b'0');
    (value < limit).then_some(value)
}

/// Decodes `YYYY-MM-DD` as days since 1970.
pub fn date(text: &[u8]) -> Option<i64> {
    let &[y1, y2, y3, y4, b'-', m1, m2, b'-', d1, d2] = text else {
        return None;
    };
    let year = two_digits(y1, y2, 100)? * 100 + two_digits(y3, y4, 100)?;
    let month = two_digits(m1, m2, 13)?;
    let day = two_digits(d1, d2, 32)?;
    calendar::days(year.into(), month, day)
}

/// Decodes the `HH:MM`, `HH:MM:SS` or `HH:MM:SS.fff` that `text` starts with. Returns the
/// nanoseconds since midnight, and the text that follows.
pub fn time(text: &[u8]) -> Option<(i64, &[u8])> {
    let [h1, h2, b':', m1, m2, rest @ ..] = text else {
        return None;
    };
    let minutes = i64::from(two_digits(*h1, *h2, 24)? * 60 + two_digits(*m1, *m2, 60)?);
    let [b':', s1, s2, rest @ ..] = rest else {
        return Some((minutes * 60 * NANOS_PER_SECOND, rest));
    };
    let nanos = (minutes * 60 + i64::from(two_digits(*s1, *s2, 60)?)) * NANOS_PER_SECOND;
    let [b'.', rest @ ..] = rest else {
        return Some((nanos, rest));
    };
    let digits = rest.iter().take_while(|byte| byte.is_ascii_digit()).count();
    if !(1..=NANOSECOND_DIGITS).contains(&digits) {
        return None;
    }
    let fraction = rest[..digits]
        .iter()
        .fold(0, |sum, digit| sum * 10 + i64::from(digit - b'0'));
    let nanos_per_unit = 10i64.pow((NANOSECOND_DIGITS - digits) as u32);
    Some((nanos + fraction * nanos_per_unit, &rest[digits..]))
}

/// Decodes `Z`, `+HH:MM` or `-HH:MM` as seconds east of UTC.
pub fn offset(text: &[u8]) -> Option<i64> {
    match *text {
        [b'Z' | b'z'] => Some(0),
        [sign @ (b'+' | b'-'), h1, h2, b':', m1, m2] => {
            let seconds = i64::from(two_digits(h1, h2, 24)? * 3600 + two_digits(m1, m2, 60)? * 60);
            Some(if sign == b'-' { -seconds } else { seconds })
        }
        _ => None,
    }
}

/// Decodes a date and a time, joined by `T` or a space. Returns the nanoseconds since 1970 on the
/// wall clock, and the offset in seconds if one follows.
pub fn date_time(text: &[u8]) -> Option<(i128, Option<i64>)> {
    let (date_text, [b'T' | b't' | b' ', rest @ ..]) = text.split_at_checked(DATE_LENGTH)? else {
        return None;
    };
    let (nanos, zone) = time(rest)?;
    let has_seconds = rest.len() - zone.len() >= TIME_LENGTH;
    let offset = if zone.is_empty() {
        None
    } else if has_seconds {
        Some(offset(zone)?)
    } else {
        // As in RFC 3339, only a time with seconds may have an offset.
        return None;
    };
    let midnight = i128::from(date(date_text)?) * i128::from(NANOS_PER_DAY);
    Some((midnight + i128::from(nanos), offset))
}

/// Returns the `Time`, `Date`, `LocalDateTime` or `DateTime` that `text` spells in a condition.
///
/// There the year may have a minus or more than four digits. So it is moved by whole cycles of the
/// calendar into the range of [`date`], and the result is moved back.
pub fn parse_temporal(text: &str) -> Option<Value> {
    if let Some((nanos, [])) = time(text.as_bytes()) {
        return Some(Value::Time(nanos));
    }
    let year_length = text.get(MIN_YEAR_LENGTH..)?.find('-')? + MIN_YEAR_LENGTH;
    let year = text[..year_length].parse::<i32>().ok()?;

    // The year 12024 is read as 2024, and then 25 cycles are added.
    let base_year = BASE_CYCLE * YEARS_PER_CYCLE + year.rem_euclid(YEARS_PER_CYCLE);
    let base_text = format!("{base_year}{}", &text[year_length..]);
    let extra_cycles = year.div_euclid(YEARS_PER_CYCLE) - BASE_CYCLE;
    let extra_days = i128::from(i64::from(extra_cycles) * DAYS_PER_CYCLE);

    if let Some(days) = date(base_text.as_bytes()) {
        let days = i32::try_from(i128::from(days) + extra_days).ok()?;
        return Some(Value::Date(days));
    }
    let (nanos, offset) = date_time(base_text.as_bytes())?;
    let nanos = nanos + extra_days * i128::from(NANOS_PER_DAY);
    Some(match offset {
        Some(seconds) => Value::DateTime(nanos - i128::from(seconds * NANOS_PER_SECOND)),
        None => Value::LocalDateTime(nanos),
    })
}
