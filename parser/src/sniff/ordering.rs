//! Says what a column of text stands for, when a query puts its values in order.
//!
//! As text, `9.8` comes after `29.2`, and `9:05` after `13:30`. So **a column is ordered as text only
//! if its values are plainly not numbers or times**. A few odd values do not make them so.

use std::collections::HashSet;

use tamis_core::types::Family;

use super::{
    cells::CellKind,
    observations::{Choice, TypeObservations},
    spellings::ADVISED_DATE_FORMATS,
};
use crate::{dialect::Rules, field::lenient::Moment};

/// A column has a reading if no more than one value in so many lacks it.
const VALUES_PER_MISFIT: usize = 10;

/// Codes of so many digits, such as `02134`, keep their length throughout a column.
const MIN_CODE_LENGTH: usize = 5;

/// What the values of a column of text stand for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Meaning {
    /// Themselves.
    Text,
    /// Values of this family, nearly all of them.
    Values(Family),
    /// Dates with a year of two digits, whose format the user must give.
    ShortDates,
    /// Durations such as `36:00:00` or `75:30`, which no type reads.
    Durations,
}

/// Judges the raw `fields` of a column that has the rules `given`, and perhaps tells rows apart.
pub fn meaning_of<'a>(
    fields: impl Iterator<Item = &'a [u8]>,
    given: &Rules,
    is_key: bool,
) -> Meaning {
    // A mark such as `-` is neither for a reading nor against it.
    let is_value = |cell: &&[u8]| {
        let kind = CellKind::of(cell, given);
        kind == CellKind::Text || kind.is_value()
    };
    let cells = fields.map(|field| given.trimmed(given.unquote(given.trimmed(field)).0));
    let values: Vec<&[u8]> = cells.filter(is_value).collect();
    if values.is_empty() || are_codes(&values, is_key) {
        return Meaning::Text;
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
    if nearly_all(&values, is_short_date) {
        Meaning::ShortDates
    } else if nearly_all(&values, is_duration) {
        Meaning::Durations
    } else {
        Meaning::Text
    }
}

/// Whether nine in ten of the values pass a test, or nine in ten of the different ones.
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
        if failing.len() * VALUES_PER_MISFIT > values.len() {
            return false;
        }
    }
    failures * VALUES_PER_MISFIT <= values.len()
        || failing.len() * VALUES_PER_MISFIT <= passing.len() + failing.len()
}

/// Postal codes and telephone numbers of one length have the same order as text and as numbers,
/// and only as text do they keep their zeros and signs. A key is such a code however short it is.
fn are_codes(values: &[&[u8]], is_key: bool) -> bool {
    let first = values[0];
    let has_plus = first.starts_with(b"+");
    let is_alike = |value: &&[u8]| {
        let digits = value.strip_prefix(b"+").unwrap_or(value);
        value.len() == first.len()
            && value.starts_with(b"+") == has_plus
            && digits.iter().all(u8::is_ascii_digit)
    };
    (is_key || first.len() >= MIN_CODE_LENGTH)
        && values.iter().all(is_alike)
        && (has_plus || values.iter().any(|value| value.starts_with(b"0")))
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
