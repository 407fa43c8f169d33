//! Turns the observations of all columns into their types and the settings that they share.
//!
//! A file has one number style and one list of missing tokens. So the style
//! that suits the most columns is chosen first, then each column is guessed, and then the dialect
//! gets the settings that those guesses need. **Only columns that are not text add missing
//! tokens**, because in a text column `NA` may well be a value.

use tamis_core::types::{DataType, Family, type_info};

use super::{
    guess::{Guess, guess_column},
    observations::TypeObservations,
    spellings::{
        BOOL_CASES, BOOL_WORDS, DATE_FORMATS, EMPTY_TOKEN, NumberStyle, PLAIN_STYLE, STYLES,
        tokens_in,
    },
    switch::enable_if,
};
use crate::{
    dialect::{Dialect, split_scope, takes_quoted_missing, unscoped},
    field::strict::Digits,
};

/// A dialect, and the types of the columns in it.
#[derive(Clone, Debug)]
pub struct Resolved {
    /// The settings that were given, and those that the observations add.
    pub dialect: Dialect,
    /// For each column, the guess and whether it has missing values.
    pub columns: Vec<(Guess, bool)>,
}

/// The observations of a column, and its declared type if it has one.
type Column<'a> = (&'a TypeObservations, Option<DataType>);

/// Infers the type of each column, and completes the `given` dialect.
///
/// Each column comes with its declared type, if it has one. `names` are in the same order.
pub fn resolve(
    given: &Dialect,
    names: &[&str],
    columns: &[(&TypeObservations, Option<DataType>)],
) -> Resolved {
    let styles = best_styles(given, &candidates(columns, is_number));
    let guesses: Vec<Guess> = columns
        .iter()
        .zip(names)
        .map(|(&(column, declared), name)| guess_column(name, column, declared, given, &styles))
        .collect();

    let mut dialect = given.clone();
    let not_text = guessed_as(columns, &guesses, |family| family != Family::String);
    add_missing_tokens(&mut dialect, &not_text);
    let needs_trim = columns.iter().any(|(column, _)| column.has_padding)
        || not_text.iter().any(|column| column.has_padding_in_quotes);
    enable_if(&mut dialect.trim, needs_trim);
    let numbers = guessed_as(columns, &guesses, is_number);
    add_number_style(&mut dialect, &numbers, STYLES[styles[0]]);
    add_date_formats(&mut dialect, names, columns, &guesses);
    add_loose_spellings(&mut dialect, names, columns, styles[0]);
    let is_numeric = |entry: &String| Digits::of(split_scope(entry).1.as_bytes()).is_some();
    enable_if(
        &mut dialect.missing_by_value,
        given.missing.iter().flatten().any(is_numeric),
    );
    let bools = guessed_as(columns, &guesses, |family| family == Family::Bool);
    add_bool_words(&mut dialect, &bools);

    let mut resolved = Vec::with_capacity(columns.len());
    for (&(column, declared), mut guess) in columns.iter().zip(guesses) {
        if declared.is_none() && !column.is_asked() {
            guess = text_if_tokens_remain(guess, column, &dialect);
        }
        resolved.push((guess, has_missing_values(column, &dialect)));
    }
    Resolved {
        dialect,
        columns: resolved,
    }
}

fn is_number(family: Family) -> bool {
    family == Family::Number
}

fn has_date(family: Family) -> bool {
    matches!(family, Family::Date | Family::Instant | Family::WallClock)
}

/// The columns that have values, and whose declared type, if any, is of a wanted family.
fn candidates<'a>(columns: &[Column<'a>], is_wanted: fn(Family) -> bool) -> Vec<Column<'a>> {
    let mut found = Vec::new();
    for &(column, declared) in columns {
        if column.has_values
            && declared.is_none_or(|declared| is_wanted(type_info(declared).family))
        {
            found.push((column, declared));
        }
    }
    found
}

/// The columns whose guess is a type of a wanted family.
fn guessed_as<'a>(
    columns: &[Column<'a>],
    guesses: &[Guess],
    is_wanted: fn(Family) -> bool,
) -> Vec<&'a TypeObservations> {
    let mut found = Vec::new();
    for (&(column, _), guess) in columns.iter().zip(guesses) {
        if let Guess::Typed(data_type) = guess
            && is_wanted(type_info(*data_type).family)
        {
            found.push(column);
        }
    }
    found
}

/// The styles that read the most columns as numbers. There is at least one.
///
/// The plain style wins any tie, except in a file with semicolons. There `1.234` is as often a
/// thousand, so the tie is kept and makes the column ambiguous.
fn best_styles(given: &Dialect, columns: &[Column<'_>]) -> Vec<usize> {
    let mut best = Vec::new();
    let mut best_count = 0;
    for style in 0..STYLES.len() {
        if !is_style_plausible(style, given, columns) {
            continue;
        }
        let count = columns
            .iter()
            .filter(|column| fits_style(column, style))
            .count();
        if count > best_count {
            best.clear();
            best_count = count;
        }
        if count == best_count {
            best.push(style);
        }
    }
    if best.is_empty() || (best[0] == PLAIN_STYLE && given.delimiter != Some(';')) {
        return vec![PLAIN_STYLE];
    }
    best
}

fn fits_style(&(column, declared): &Column<'_>, style: usize) -> bool {
    let numbers = &column.numbers[style];
    !numbers.is_ruled_out && (declared.is_some() || numbers.data_type().is_some())
}

fn is_style_plausible(style: usize, given: &Dialect, columns: &[Column<'_>]) -> bool {
    let NumberStyle { decimal, thousands } = STYLES[style];
    if let Some(given_decimal) = given.decimal {
        return given_decimal == char::from(decimal);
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
        .any(|(column, declared)| {
            let is_plain = extends_plain_style && !column.numbers[PLAIN_STYLE].is_ruled_out;
            !is_plain && (declared.is_some() || column.numbers[style].has_reals)
        })
}

/// Adds the date formats that the columns need. One format is set for the whole file if it reads
/// them all, and otherwise each column gets its own.
fn add_date_formats(
    dialect: &mut Dialect,
    names: &[&str],
    columns: &[Column<'_>],
    guesses: &[Guess],
) {
    let mut needed = Vec::new();
    for ((&(column, _), guess), name) in columns.iter().zip(guesses).zip(names) {
        if matches!(guess, Guess::Typed(data_type) if has_date(type_info(*data_type).family))
            && !column.has_given_format
            && let Some(format) = (0..DATE_FORMATS.len()).find(|&format| column.fits_format(format))
        {
            needed.push((name, column, format));
        }
    }
    if needed.is_empty() {
        return;
    }
    let formats = dialect.date_format.get_or_insert_default();
    let fits_all = |&format: &usize| {
        needed
            .iter()
            .all(|(_, column, _)| column.fits_format(format))
    };
    if let Some(format) = (0..DATE_FORMATS.len()).find(fits_all) {
        formats.add(DATE_FORMATS[format].into());
        return;
    }
    for (name, _, format) in needed {
        formats.add(format!("{name}={}", DATE_FORMATS[format]));
    }
}

/// Allows the loose spellings and the symbols that the declared and the asked columns need.
fn add_loose_spellings(
    dialect: &mut Dialect,
    names: &[&str],
    columns: &[Column<'_>],
    style: usize,
) {
    for (&(column, declared), name) in columns.iter().zip(names) {
        let is_integer = declared
            .map(type_info)
            .is_some_and(|info| is_number(info.family) && info.float.is_none());
        let is_decimal = matches!(declared, Some(DataType::Decimal(..)));
        let has_zero_fraction =
            is_integer && !is_decimal && column.numbers[style].has_zero_fraction;
        enable_if(
            &mut dialect.loose_values,
            column.needs_loose || column.is_asked() || has_zero_fraction,
        );
        if let Some(symbol) = column.symbol.filter(|_| !column.has_given_symbol) {
            dialect
                .symbol
                .get_or_insert_default()
                .push(format!("{name}={symbol}"));
        }
    }
}

/// Adds the missing tokens that these columns hold. A list that the user gave for the whole file
/// can only gain the empty token.
fn add_missing_tokens(dialect: &mut Dialect, columns: &[&TypeObservations]) {
    let mut seen = 0;
    let mut has_quoted = false;
    for column in columns {
        seen |= column.tokens | column.quoted_tokens;
        has_quoted |= column.quoted_tokens != 0 || column.has_quoted_given_token;
    }
    enable_if(&mut dialect.quoted_missing, has_quoted);

    let has_empty = seen & EMPTY_TOKEN != 0;
    let words = seen & !EMPTY_TOKEN;
    if let Some(given_tokens) = &mut dialect.missing
        && unscoped(given_tokens).next().is_some()
    {
        if has_empty && !given_tokens.iter().any(String::is_empty) {
            given_tokens.push(String::new());
        }
    } else if words != 0 {
        // Output uses the first token, so a file that leaves some missing values empty is written
        // with empty ones too.
        let mut tokens: Vec<String> = tokens_in(words).map(String::from).collect();
        let empty_position = if has_empty { 0 } else { tokens.len() };
        tokens.insert(empty_position, String::new());
        tokens.extend(dialect.missing.take().into_iter().flatten());
        dialect.missing = Some(tokens);
    }
}

/// Sets the marks of `style`, if any of these columns has a mark.
fn add_number_style(dialect: &mut Dialect, columns: &[&TypeObservations], style: NumberStyle) {
    if dialect.thousands.is_some() || !columns.iter().any(|column| column.has_marks) {
        return;
    }
    dialect.thousands = style.thousands;
    if dialect.decimal.is_none() && style.decimal != b'.' {
        dialect.decimal = Some(style.decimal.into());
    }
}

/// Adds the words for false and true that these columns hold.
fn add_bool_words(dialect: &mut Dialect, columns: &[&TypeObservations]) {
    const LOWER_CASE: u8 = 1;
    const ALL_CASES: u8 = (1 << BOOL_CASES) - 1;

    let seen = columns
        .iter()
        .fold(0, |seen, column| seen | column.bool_words);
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

/// Whether `dialect` takes this text, without quotes, as a missing value.
fn is_missing_token(text: &str, dialect: &Dialect) -> bool {
    match &dialect.missing {
        Some(tokens) if unscoped(tokens).next().is_some() => {
            tokens.iter().any(|token| token == text)
        }
        _ => text.is_empty(),
    }
}

fn has_missing_values(column: &TypeObservations, dialect: &Dialect) -> bool {
    let any_is_missing = |set| tokens_in(set).any(|token| is_missing_token(token, dialect));
    let has_bare = column.has_given_token || any_is_missing(column.tokens);
    let has_quoted = column.has_quoted_given_token || any_is_missing(column.quoted_tokens);
    has_bare || (has_quoted && takes_quoted_missing(dialect))
}

/// A guess ignores the tokens that may stand for a missing value. If the final dialect does not
/// take one of them as missing, it is a value, and so the column is text after all.
fn text_if_tokens_remain(guess: Guess, column: &TypeObservations, dialect: &Dialect) -> Guess {
    if !matches!(guess, Guess::Typed(_) | Guess::Empty) {
        return guess;
    }
    let quoted_missing = takes_quoted_missing(dialect);
    let bare = tokens_in(column.tokens).find(|token| !is_missing_token(token, dialect));
    let quoted = tokens_in(column.quoted_tokens)
        .find(|token| !quoted_missing || !is_missing_token(token, dialect));
    match bare.or(quoted) {
        Some(token) if column.has_values => {
            Guess::Text(Some(format!("it holds \"{token}\"").into()))
        }
        Some(_) => Guess::Text(None),
        None if column.has_quoted_given_token && !quoted_missing => Guess::Text(None),
        None => guess,
    }
}
