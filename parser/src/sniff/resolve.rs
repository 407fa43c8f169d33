//! Turns the observations of all columns into their types and the settings that they share.
//!
//! A file has one number style. So the style that suits the most columns is chosen first, then each
//! column is guessed, and then the dialect gets the settings that those guesses need. **Only columns
//! that are not text have a say in the spellings.**

use tamis_core::types::{DataType, Family, type_info};

use super::{
    column::{Column, ResolvedColumn},
    guess::{Guess, guess_column},
    missing::resolve_missing,
    spellings::{BOOL_CASES, BOOL_WORDS, DATE_FORMATS, NumberStyle, PLAIN_STYLE, STYLES},
    switch::enable_if,
};
use crate::{
    dialect::{Dialect, on, split_scope},
    field::strict::Digits,
};

/// A dialect, and the types of the columns in it.
#[derive(Clone, Debug)]
pub struct Resolved {
    /// The settings that were given, and those that the observations add.
    pub dialect: Dialect,
    /// The columns, in order.
    pub columns: Vec<ResolvedColumn>,
}

/// Infers the type of each column, and completes the `given` dialect.
pub fn resolve(given: &Dialect, columns: &[Column<'_>]) -> Resolved {
    let may_be_numbers = |column: &&Column<'_>| {
        let is_declared_number = |declared| type_info(declared).family == Family::Number;
        column.observations.has_values() && column.declared.is_none_or(is_declared_number)
    };
    let candidates: Vec<_> = columns.iter().filter(may_be_numbers).copied().collect();
    let styles = best_styles(given, &candidates);
    let guesses: Vec<Guess> = columns
        .iter()
        .map(|own| guess_column(own.name, own.observations, own.declared, given, &styles))
        .collect();
    let guessed_as = |is_wanted: fn(Family) -> bool| -> Vec<Column<'_>> {
        let pairs = columns.iter().zip(&guesses);
        let wanted = pairs.filter(|(_, guess)| guess.family().is_some_and(is_wanted));
        wanted.map(|(column, _)| *column).collect()
    };

    let mut dialect = given.clone();
    let not_text = guessed_as(|family| family != Family::String);
    let needs_trim = columns.iter().any(|own| own.observations.needs.trim)
        || (not_text.iter()).any(|own| own.observations.needs.trim_in_quotes);
    enable_if(&mut dialect.trim, needs_trim);
    let numbers = guessed_as(|family| family == Family::Number);
    add_number_style(&mut dialect, &numbers, STYLES[styles[0]]);
    add_date_formats(&mut dialect, &guessed_as(has_date));
    add_loose_spellings(&mut dialect, columns, styles[0]);
    let is_numeric = |entry: &String| Digits::of(split_scope(entry).1.as_bytes()).is_some();
    enable_if(
        &mut dialect.missing_by_value,
        given.missing.iter().flatten().any(is_numeric),
    );
    add_bool_words(&mut dialect, &guessed_as(|family| family == Family::Bool));
    let columns = resolve_missing(&mut dialect, columns, guesses);
    Resolved { dialect, columns }
}

fn has_date(family: Family) -> bool {
    matches!(family, Family::Date | Family::Instant | Family::WallClock)
}

/// The styles that read the most columns as numbers. There is at least one.
///
/// The plain style wins any tie, except in a file with semicolons. There `1.234` is as often a
/// thousand, so the tie is kept and makes the column ambiguous.
fn best_styles(given: &Dialect, columns: &[Column<'_>]) -> Vec<usize> {
    let plausible = (0..STYLES.len()).filter(|&style| is_style_plausible(style, given, columns));
    let mut best = most_fitting(plausible.clone(), columns);
    let has_comma = |&style: &usize| STYLES[style].decimal == b',';
    if best.iter().all(has_comma) && are_decimal_commas_odd(given, columns, &best) {
        best = most_fitting(plausible.filter(|style| !has_comma(style)), columns);
    }
    if best.is_empty() || (best[0] == PLAIN_STYLE && given.delimiter != Some(';')) {
        return vec![PLAIN_STYLE];
    }
    best
}

/// Those of `styles` that fit the most columns.
fn most_fitting(styles: impl Iterator<Item = usize>, columns: &[Column<'_>]) -> Vec<usize> {
    let count = |style| columns.iter().filter(|own| fits_style(own, style)).count();
    let counts: Vec<(usize, usize)> = styles.map(|style| (style, count(style))).collect();
    let most = counts.iter().map(|&(_, count)| count).max();
    let best = counts.into_iter().filter(|&(_, count)| Some(count) == most);
    best.map(|(style, _)| style).collect()
}

fn fits_style(column: &Column<'_>, style: usize) -> bool {
    let numbers = &column.observations.numbers.styles[style];
    !numbers.is_ruled_out && (column.declared.is_some() || numbers.data_type().is_some())
}

/// Whether the only sign of a decimal comma is a few values such as `2,5` among integers, which may
/// as well be lists. Between semicolons, a decimal comma is the custom.
fn are_decimal_commas_odd(given: &Dialect, columns: &[Column<'_>], styles: &[usize]) -> bool {
    let shows_marks = |column: &Column<'_>| {
        let numbers = &column.observations.numbers;
        numbers.has_marks()
            && styles.iter().any(|&style| fits_style(column, style))
            && (!numbers.are_marks_odd || column.observations.is_chosen())
    };
    let is_expected = given.delimiter == Some(';') || given.decimal.is_some();
    !is_expected && !columns.iter().any(shows_marks)
}

fn is_style_plausible(style: usize, given: &Dialect, columns: &[Column<'_>]) -> bool {
    let NumberStyle { decimal, thousands } = STYLES[style];
    if let Some(given_decimal) = given.decimal {
        // The decimal mark of a sheet is that of its numbers, and says nothing of `1,234` in its text.
        let guesses_thousands = thousands.is_some() && thousands != given.thousands;
        return given_decimal == char::from(decimal)
            && !(guesses_thousands && on(given.quoted_strings));
    }
    if matches!(thousands, None | Some(',')) || given.delimiter == Some(';') {
        return true;
    }
    // IP addresses and telephone numbers also have points and spaces between groups of three
    // digits. So such a mark needs a column that is clearly of numbers, and not of plain ones.
    let extends_plain_style = decimal == b'.' && thousands == Some(' ');
    columns
        .iter()
        .filter(|column| fits_style(column, style))
        .any(|column| {
            let styles = &column.observations.numbers.styles;
            let is_plain = extends_plain_style && !styles[PLAIN_STYLE].is_ruled_out;
            !is_plain && (column.observations.is_chosen() || styles[style].has_reals)
        })
}

/// Adds the date formats that some columns of dates need. One format is set for the whole file if
/// it reads them all, and otherwise each column gets its own.
fn add_date_formats(dialect: &mut Dialect, columns: &[Column<'_>]) {
    let fits = |column: &Column<'_>, format| column.observations.moments.fits_format(format);
    let mut needed = Vec::new();
    for column in columns {
        if column.given.date_format.is_none()
            && let Some(format) = (0..DATE_FORMATS.len()).find(|&format| fits(column, format))
        {
            needed.push((column, format));
        }
    }
    if needed.is_empty() {
        return;
    }
    let formats = dialect.date_format.get_or_insert_default();
    let fits_all = |&format: &usize| needed.iter().all(|(column, _)| fits(column, format));
    if let Some(format) = (0..DATE_FORMATS.len()).find(fits_all) {
        formats.add(DATE_FORMATS[format].into());
        return;
    }
    for (column, format) in needed {
        formats.add(format!("{}={}", column.name, DATE_FORMATS[format]));
    }
}

/// Allows the loose spellings and the symbols that the declared and the asked columns need.
fn add_loose_spellings(dialect: &mut Dialect, columns: &[Column<'_>], style: usize) {
    for column in columns {
        let observations = column.observations;
        let is_integer = (column.declared.map(type_info))
            .is_some_and(|info| info.family == Family::Number && info.float.is_none());
        let is_decimal = matches!(column.declared, Some(DataType::Decimal(..)));
        let has_zero_fraction =
            is_integer && !is_decimal && observations.numbers.styles[style].has_zero_fraction;
        enable_if(
            &mut dialect.loose_values,
            observations.needs.loose_values || observations.is_asked() || has_zero_fraction,
        );
        if let (Some(symbol), None) = (observations.needs.symbol, column.given.symbol) {
            let symbols = dialect.symbol.get_or_insert_default();
            symbols.push(format!("{}={symbol}", column.name));
        }
    }
}

/// Sets the marks of `style`, if any of these columns has a mark.
fn add_number_style(dialect: &mut Dialect, columns: &[Column<'_>], style: NumberStyle) {
    let has_marks = |column: &Column<'_>| column.observations.numbers.has_marks();
    if dialect.thousands.is_some() || !columns.iter().any(has_marks) {
        return;
    }
    dialect.thousands = style.thousands;
    if dialect.decimal.is_none() && style.decimal != b'.' {
        dialect.decimal = Some(style.decimal.into());
    }
}

/// Adds the words for false and true that these columns hold.
fn add_bool_words(dialect: &mut Dialect, columns: &[Column<'_>]) {
    const LOWER_CASE: u8 = 1;
    const ALL_CASES: u8 = (1 << BOOL_CASES) - 1;

    let seen = columns.iter().fold(0, |seen, column| {
        seen | column.observations.needs.bool_words
    });
    // A case that is seen for one word is allowed for both: `True` alone also adds `False`. So the
    // bits for true are laid over those for false, and `010_001` becomes `011`.
    let cases = (seen | seen >> BOOL_CASES) & ALL_CASES;
    let settings = [&mut dialect.false_words, &mut dialect.true_words];
    for (setting, words) in settings.into_iter().zip(BOOL_WORDS) {
        let is_default_enough = cases == LOWER_CASE && setting.is_none();
        if cases == 0 || is_default_enough {
            continue;
        }
        let known = setting.get_or_insert_default();
        for (case, word) in words.into_iter().enumerate() {
            if cases >> case & 1 == 1 && !known.iter().any(|known| known == word) {
                known.push(word.into());
            }
        }
    }
}
