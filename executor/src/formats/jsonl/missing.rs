//! The values beside `null` that stand for missing ones, because the dialect says so.

use tamis_parser::{
    dialect::{Dialect, split_scope, unscoped},
    field::strict::{Digits, are_equal_numbers},
    json::{NON_FINITE_WORDS, Shape},
};

use super::values::Value;
use crate::plan::Files;

/// The words beyond JSON that are missing values. As in CSV, `NaN` is one unless nothing may be
/// guessed.
pub fn missing_words(files: &Files) -> Vec<&'static str> {
    let tokens = files.dialect.missing.as_deref().unwrap_or_default();
    let [nan, ..] = NON_FINITE_WORDS;
    let is_missing =
        |word: &&str| (files.sniff && *word == nan) || unscoped(tokens).any(|token| token == *word);
    NON_FINITE_WORDS.into_iter().filter(is_missing).collect()
}

/// A dialect that has the same missing values, though nothing may be guessed.
pub fn declared_dialect(files: &Files) -> Dialect {
    let mut dialect = files.dialect.clone();
    // The first token is the one that is written.
    let tokens = dialect.missing.get_or_insert_with(|| vec![String::new()]);
    tokens.extend(missing_words(files).into_iter().map(String::from));
    dialect
}

/// A string or a number that stands for a missing value.
pub struct MissingToken<'a> {
    /// The only column for which it does, if not for all.
    pub column: Option<&'a str>,
    text: &'a [u8],
    is_number: bool,
}

impl<'a> MissingToken<'a> {
    /// The tokens of a dialect. An empty string is a value in JSON, and the
    /// [words](missing_words) count only without quotes.
    pub fn all(dialect: &'a Dialect) -> Vec<Self> {
        let mut tokens = Vec::new();
        for entry in dialect.missing.iter().flatten() {
            let (column, text) = split_scope(entry);
            if !text.is_empty() && !NON_FINITE_WORDS.contains(&entry.as_str()) {
                tokens.push(Self {
                    column,
                    text: text.as_bytes(),
                    is_number: Digits::of(text.as_bytes()).is_some(),
                });
            }
        }
        tokens
    }

    /// Whether a value is this token. A number may be written in any way.
    pub fn matches(&self, value: Value<'_>) -> bool {
        if value.shape.intersects(Shape::NUMBER) {
            return self.is_number && are_equal_numbers(value.text, self.text);
        }
        value.shape.intersects(Shape::STRING) && *value.content() == *self.text
    }
}
