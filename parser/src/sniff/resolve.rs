//! Turns the observations of all columns into their types and the settings that they share.
//!
//! A file has one number style, one date format and one list of missing tokens. So the spellings
//! that suit the most columns are chosen first, then each column is guessed, and then the dialect
//! gets the settings that those guesses need. **Only columns that are not text add missing
//! tokens**, because in a text column `NA` may well be a value.

use tamis_core::types::{DataType, Family, type_info};

use super::{
    guess::{Guess, SharedSpellings, guess_column},
    observations::TypeObservations,
    spellings::{
        BOOL_CASES, BOOL_WORDS, DATE_FORMATS, EMPTY_TOKEN, NumberStyle, PLAIN_STYLE, STYLES,
        tokens_in,
    },
    switch::enable_if,
};
use crate::dialect::{Dialect, on};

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
/// Each column comes with its declared type, if it has one.
pub fn resolve(given: &Dialect, columns: &[(&TypeObservations, Option<DataType>)]) -> Resolved {
    let shared = SharedSpellings {
        styles: best_styles(given, &candidates(columns, is_number)),
        date_format: best_date_format(&candidates(columns, has_date)),
    };
    let guesses: Vec<Guess> = columns
        .iter()
        .map(|&(column, declared)| guess_column(column, declared, given, &shared))
        .collect();

    let mut dialect = given.clone();
    let not_text = guessed_as(columns, &guesses, |family| family != Family::String);
    add_missing_tokens(&mut dialect, &not_text);
    let needs_trim = columns.iter().any(|(column, _)| column.has_padding)
        || not_text.iter().any(|column| column.has_padding_in_quotes);
    enable_if(&mut dialect.trim, needs_trim);
    let numbers = guessed_as(columns, &guesses, is_number);
    add_number_style(&mut dialect, &numbers, STYLES[shared.style()]);
    let dates = guessed_as(columns, &guesses, has_date);
    if dialect.date_format.is_none() && dates.iter().any(|column| column.needs_format) {
        dialect.date_format = Some(DATE_FORMATS[shared.date_format].into());
    }
    let bools = guessed_as(columns, &guesses, |family| family == Family::Bool);
    add_bool_words(&mut dialect, &bools);

    let mut resolved = Vec::with_capacity(columns.len());
    for (&(column, declared), mut guess) in columns.iter().zip(guesses) {
        if declared.is_none() {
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

/// The earliest of the date formats that read the most columns.
fn best_date_format(columns: &[Column<'_>]) -> usize {
    let columns_read = |&format: &usize| {
        columns
            .iter()
            .filter(|(column, _)| column.fits_format(format))
            .count()
    };
    // `max_by_key` gives the last of several equal ones.
    let formats = (0..DATE_FORMATS.len()).rev();
    formats.max_by_key(columns_read).unwrap_or(0)
}

/// Adds the missing tokens that these columns hold. A list that the user gave can only gain the
/// empty token.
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
    if let Some(given_tokens) = &mut dialect.missing {
        if has_empty && !given_tokens.iter().any(String::is_empty) {
            given_tokens.push(String::new());
        }
    } else if words != 0 {
        // Output uses the first token, so a file that leaves some missing values empty is written
        // with empty ones too.
        let mut tokens: Vec<String> = tokens_in(words).map(String::from).collect();
        let empty_position = if has_empty { 0 } else { tokens.len() };
        tokens.insert(empty_position, String::new());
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
        Some(tokens) => tokens.iter().any(|token| token == text),
        None => text.is_empty(),
    }
}

fn has_missing_values(column: &TypeObservations, dialect: &Dialect) -> bool {
    let any_is_missing = |set| tokens_in(set).any(|token| is_missing_token(token, dialect));
    let has_bare = column.has_given_token || any_is_missing(column.tokens);
    let has_quoted = column.has_quoted_given_token || any_is_missing(column.quoted_tokens);
    has_bare || (has_quoted && on(dialect.quoted_missing))
}

/// A guess ignores the tokens that may stand for a missing value. If the final dialect does not
/// take one of them as missing, it is a value, and so the column is text after all.
fn text_if_tokens_remain(guess: Guess, column: &TypeObservations, dialect: &Dialect) -> Guess {
    if !matches!(guess, Guess::Typed(_) | Guess::Empty) {
        return guess;
    }
    let quoted_missing = on(dialect.quoted_missing);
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
