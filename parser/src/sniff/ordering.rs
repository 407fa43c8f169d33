//! Says what a column of text stands for, when a query puts its values in order.
//!
//! As text, `9.8` comes after `29.2`, and `9:05` after `13:30`. So **a column is ordered as text only
//! if its values are plainly not numbers or times**. A few odd values do not make them so.

use std::{collections::HashSet, ops::RangeInclusive};

use tamis_core::types::Family;

use super::{
    cells::{CellKind, is_moment, is_month},
    observations::{Choice, TypeObservations},
    spellings::ADVISED_DATE_FORMATS,
};
use crate::{
    dialect::Rules,
    field::{lenient::Moment, strict::Digits},
};

/// A column has a reading if no more than one value in so many lacks it.
const VALUES_PER_MISFIT: usize = 10;

/// So many different words may stand in the place of any number of values, as `ND` does.
const MAX_MARKERS: usize = 2;

/// The digits of a telephone number with the code of its country.
const TELEPHONE_DIGITS: RangeInclusive<usize> = 8..=15;

/// So many digits with a leading zero, as in `02134`, are a code. Fewer may be a month or an hour.
pub const MIN_SURE_CODE_LENGTH: usize = 5;

const WEEKDAYS: [&str; 7] = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"];

/// What the values of a column of text stand for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Meaning {
    /// Themselves.
    Text,
    /// Values of this family, nearly all of them.
    Values(Family),
    /// Dates whose format the user must give, such as those with a year of two digits.
    Dates,
    /// Telephone numbers of several lengths, unless they are gains.
    Telephones,
    /// Durations such as `36:00:00` or `75:30`, which no type reads.
    Durations,
}

/// Judges the raw `fields` of a column that has the rules `given`, and is not one of [codes](code_length).
pub fn meaning_of<'a>(fields: impl Iterator<Item = &'a [u8]>, given: &Rules) -> Meaning {
    let values = values_among(fields, given);
    if values.is_empty() {
        return Meaning::Text;
    }
    if values.iter().all(|value| is_telephone(value)) {
        return Meaning::Telephones;
    }
    for family in [Family::Number, Family::Time, Family::WallClock] {
        let is_readable = |value: &[u8]| {
            // The run does not read `(5)`, `5-` or a bound such as `<5`, but must not take them for
            // words.
            let value = match value {
                [b'(', amount @ .., b')'] | [amount @ .., b'-'] => amount,
                [b'<' | b'>', b'=', bound @ ..] | [b'<' | b'>', bound @ ..] => bound,
                _ => value,
            };
            let mut observations = TypeObservations::chosen(Choice::asked(family));
            observations.observe(value, given, true);
            !observations.is_text()
        };
        if nearly_all(&values, is_readable) {
            return Meaning::Values(family);
        }
    }
    if nearly_all(&values, |value| {
        is_short_date(value) || has_late_year(value)
    }) {
        Meaning::Dates
    } else if nearly_all(&values, is_duration) {
        Meaning::Durations
    } else {
        Meaning::Text
    }
}

/// The texts of some raw fields. A mark such as `-` is left out, being neither for a reading nor against it.
fn values_among<'a>(fields: impl Iterator<Item = &'a [u8]>, given: &Rules) -> Vec<&'a [u8]> {
    let is_value = |cell: &&[u8]| {
        let kind = CellKind::of(cell, given);
        kind == CellKind::Text || kind.is_value()
    };
    let cells = fields.map(|field| given.trimmed(given.unquote(given.trimmed(field)).0));
    cells.filter(is_value).collect()
}

/// Whether nine in ten of the values pass a test, or nine in ten of the different ones. It also holds if the
/// rest are a marker or two, among values that text would misplace.
fn nearly_all(values: &[&[u8]], passes: impl Fn(&[u8]) -> bool) -> bool {
    let mut passing = HashSet::new();
    let mut failing = HashSet::new();
    let mut failures = 0;
    for &value in values {
        if !failing.contains(value) && (passing.contains(value) || passes(value)) {
            passing.insert(value);
            continue;
        }
        failures += 1;
        failing.insert(value);
        if failing.len() > MAX_MARKERS && failing.len() * VALUES_PER_MISFIT > values.len() {
            return false;
        }
    }
    // `<20`, `20-40` and `>40` are the names of classes.
    let is_plain = |value: &&[u8]| !matches!(value, [b'<' | b'>', ..]);
    let plain = Vec::from_iter(passing.iter().copied().filter(is_plain));
    let has_markers = failing.len() <= MAX_MARKERS && plain.len() > failing.len();
    (has_markers && !are_aligned(&plain))
        || failures * VALUES_PER_MISFIT <= values.len()
        || failing.len() * VALUES_PER_MISFIT <= passing.len() + failing.len()
}

/// Whether some values differ only in their digits, and none is negative or has an exponent or an offset, so
/// that text orders them rightly. There must be one.
pub fn are_aligned(values: &[&[u8]]) -> bool {
    let first = shape_of(values[0]);
    let has_exponent = Digits::of(&first).is_some_and(|digits| digits.exponent);
    let has_offset = [b"+00:00", b"-00:00"]
        .iter()
        .any(|end| first.ends_with(*end));
    !first.starts_with(b"-")
        && !has_exponent
        && !has_offset
        && values.iter().all(|value| shape_of(value) == first)
}

/// A value with a zero for each digit.
fn shape_of(value: &[u8]) -> Vec<u8> {
    let without_digit = |&byte: &u8| if byte.is_ascii_digit() { b'0' } else { byte };
    value.iter().map(without_digit).collect()
}

/// Whether a value is a date or a time that starts with its year, and has all its zeros: `2016/01/02 09:00`.
pub fn sorts_as_time(value: &[u8]) -> bool {
    let shape = shape_of(value);
    shape.starts_with(b"0000/00/00") && b"0000/00/00 00:00:00.000000000".starts_with(&shape)
}

/// The one length of some raw fields, if they are such as postal codes or telephone numbers. Those have the
/// same order as text and as numbers, and only as text do they keep their zeros and signs.
pub fn code_length<'a>(fields: impl Iterator<Item = &'a [u8]>, given: &Rules) -> Option<usize> {
    let values = values_among(fields, given);
    let first = values.first()?;
    let has_plus = is_telephone(first);
    let is_alike = |value: &&[u8]| {
        let digits = value.strip_prefix(b"+").unwrap_or(value);
        value.len() == first.len()
            && value.starts_with(b"+") == has_plus
            && digits.iter().all(u8::is_ascii_digit)
    };
    let is_padded = |value: &&[u8]| matches!(value, [b'0', _, ..]);
    let are_codes = values.iter().all(is_alike) && (has_plus || values.iter().any(is_padded));
    are_codes.then_some(first.len())
}

/// Whether a text is a number that has no place among codes of this length, if they are ordered as text.
pub fn breaks_codes(text: &[u8], length: usize) -> bool {
    let is_code =
        text.len() == length && (text.iter().all(u8::is_ascii_digit) || is_telephone(text));
    !is_code && Digits::of(text).is_some()
}

fn is_telephone(value: &[u8]) -> bool {
    let digits = value.strip_prefix(b"+").unwrap_or_default();
    TELEPHONE_DIGITS.contains(&digits.len()) && digits.iter().all(u8::is_ascii_digit)
}

/// Whether a value looks like a date that does not start with its year, or has the name of its month:
/// `12/2023`, `Jan-24`, or `Tue, 05 Mar 2024 10:00 EST`.
fn has_late_year(value: &[u8]) -> bool {
    let mut words = Vec::from_iter(value.split(|&byte| byte == b' '));
    let is_weekday = |word: &[u8]| WEEKDAYS.iter().any(|day| word.starts_with(day.as_bytes()));
    if is_weekday(words[0]) {
        words.remove(0);
    }
    if value.contains(&b':') {
        words.pop_if(|zone| zone.iter().all(u8::is_ascii_uppercase));
    }
    let date = words.join(&b' ');
    let mut numbers = date.split(|byte| !byte.is_ascii_digit());
    let starts_short = numbers
        .next()
        .is_some_and(|first| matches!(first.len(), 1 | 2));
    let is_year = |number: &[u8]| matches!(number, [b'1', b'9', _, _] | [b'2', b'0', _, _]);
    let has_month = date.split(|byte| !byte.is_ascii_alphabetic()).any(is_month);
    date.iter().any(u8::is_ascii_digit)
        && is_moment(&date)
        && (has_month || (starts_short && numbers.any(is_year)))
}

/// Whether a value is some hours or minutes, and then one or two parts of sixty.
fn is_duration(value: &[u8]) -> bool {
    let unsigned = value.strip_prefix(b"-").unwrap_or(value);
    let whole = unsigned
        .split(|&byte| byte == b'.')
        .next()
        .unwrap_or_default();
    let parts: Vec<&[u8]> = whole.split(|&byte| byte == b':').collect();
    let is_number = |part: &[u8]| !part.is_empty() && part.iter().all(u8::is_ascii_digit);
    let is_of_sixty = |part: &&[u8]| matches!(part, [b'0'..=b'5', b'0'..=b'9']);
    matches!(parts.len(), 2 | 3) && is_number(parts[0]) && parts[1..].iter().all(is_of_sixty)
}

fn is_short_date(value: &[u8]) -> bool {
    // `1.2.3` is a version.
    let has_year = value
        .windows(3)
        .any(|three| matches!(three, [b'-' | b'/' | b'.', b'0'..=b'9', b'0'..=b'9']));
    let mut formats = ADVISED_DATE_FORMATS.iter().filter(|own| own.contains("%y"));
    has_year && formats.any(|format| Moment::formatted(value, format).is_some())
}
