//! Says what kind of thing a cell holds, judged by its look alone.
//!
//! The layout depends on where the numbers and the times are, **whatever their spelling**. So
//! `$1,200`, `9:05` and `12/25/23` are values here, though inference leaves them as text.

use tamis_core::types::DataType;

use super::{
    spellings::{BOOL_WORDS, STYLES},
    tokens::TokenSet,
};
use crate::{
    csv::ERROR_CELL_MARK,
    dialect::Rules,
    field::{
        lenient::{self, Scratch},
        loose,
        strict::{self, Digits},
    },
};

/// The names of the months. A date may have their first three letters or more.
const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];

const MIN_MONTH_LETTERS: usize = 3;

/// The other words that a timestamp may have.
const TIME_WORDS: [&str; 6] = ["t", "z", "am", "pm", "utc", "gmt"];

/// In parentheses, these say how a column is counted.
const SCALES: [&[u8]; 6] = [b"1", b"000", b"'000", b"$000", b"1000", b"1,000"];

/// No number, time or UUID is longer.
const MAX_VALUE_BYTES: usize = 64;

/// What a cell holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CellKind {
    /// Nothing.
    Empty,
    /// A word that may stand for a missing value, such as `NA`.
    Token,
    /// Signs without a letter or a digit, such as `-`, `***` or `%`.
    Mark,
    /// A value that is not text.
    Value(ValueKind),
    /// Anything else.
    Text,
}

/// The kinds of value that can be told apart by their look.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ValueKind {
    Number,
    Percentage,
    /// A date, a time of day, or other digits that are joined like them.
    Moment,
    Bool,
    Uuid,
}

impl CellKind {
    /// The kind of a field without its quotes and spaces.
    pub fn of(text: &[u8], rules: &Rules) -> Self {
        if text.is_empty() {
            return Self::Empty;
        }
        if Digits::of(text).is_some() {
            return Self::Value(ValueKind::Number);
        }
        let is_error_cell = text.ends_with(ERROR_CELL_MARK.as_bytes());
        if !TokenSet::of(text).is_empty() || rules.has_token(text) || is_error_cell {
            return Self::Token;
        }
        if !text.iter().any(u8::is_ascii_digit) {
            return Self::without_digits(text, rules);
        }
        if text.len() > MAX_VALUE_BYTES {
            Self::Text
        } else if is_moment(text) {
            Self::Value(ValueKind::Moment)
        } else if let Some(kind) = kind_of_amount(text) {
            Self::Value(kind)
        } else if strict::decode_bytes(text, DataType::Uuid, drop).is_some() {
            Self::Value(ValueKind::Uuid)
        } else {
            Self::Text
        }
    }

    fn without_digits(text: &[u8], rules: &Rules) -> Self {
        let usual_words = BOOL_WORDS.as_flattened().iter().map(|word| word.as_bytes());
        let given_words = rules.bool_words.iter().flatten().map(Vec::as_slice);
        if usual_words.chain(given_words).any(|word| word == text) {
            Self::Value(ValueKind::Bool)
        } else if loose::infinity(text).is_some() {
            Self::Value(ValueKind::Number)
        } else if String::from_utf8_lossy(text).contains(is_letter) {
            Self::Text
        } else {
            Self::Mark
        }
    }

    /// Whether it is a value that is not text.
    pub fn is_value(self) -> bool {
        matches!(self, Self::Value(_))
    }
}

/// A byte that is not UTF-8 is most likely a letter in another encoding.
fn is_letter(c: char) -> bool {
    c.is_alphabetic() || c == char::REPLACEMENT_CHARACTER
}

/// Whether `text` is a number with any marks and any symbol, a bound such as `<0.5`, or a loss such as `(12)`.
fn kind_of_amount(text: &[u8]) -> Option<ValueKind> {
    let text = match text {
        [b'(', rest @ .., b')'] if !SCALES.contains(&rest) => rest,
        [b'<' | b'>', b'=', rest @ ..] | [b'<' | b'>', rest @ ..] => rest.trim_ascii_start(),
        _ => text,
    };
    let symbol = loose::symbol_in(text);
    let mut scratch = Scratch::default();
    let marked = loose::number(text, symbol, &mut scratch)?;
    let mut scratch = Scratch::default();
    let is_number = STYLES.iter().any(|style| {
        let plain = lenient::number(marked, style.decimal, style.thousands, &mut scratch);
        plain.and_then(Digits::of).is_some()
    });
    is_number.then_some(match symbol {
        Some(loose::PERCENT) => ValueKind::Percentage,
        _ => ValueKind::Number,
    })
}

/// Whether `text` looks like a date or a time. Between spaces, a bare number is part of one only
/// beside the name of a month, so that `2024-03-01 5` remains two things.
pub fn is_moment(text: &[u8]) -> bool {
    let is_allowed = |byte: &u8| byte.is_ascii_alphanumeric() || b"-/:.,+ ".contains(byte);
    if !text.iter().all(is_allowed) {
        return false;
    }
    let mut has_month = false;
    for word in text.split(|byte| !byte.is_ascii_alphabetic()) {
        if is_month(word) {
            has_month = true;
        } else if !word.is_empty() && !is_time_word(word) {
            return false;
        }
    }
    let mut parts = text.split(|&byte| byte == b' ');
    if has_month {
        return parts.count() <= "1 Jan 2024 9:05 AM UTC".split(' ').count();
    }
    parts.next().is_some_and(has_joined_digits)
        && parts.all(|part| has_joined_digits(part) || is_time_word(part))
}

pub fn is_month(word: &[u8]) -> bool {
    let starts = |month: &&str| {
        let start = month.as_bytes().get(..word.len());
        start.is_some_and(|start| start.eq_ignore_ascii_case(word))
    };
    word.len() >= MIN_MONTH_LETTERS && MONTHS.iter().any(starts)
}

fn is_time_word(word: &[u8]) -> bool {
    let is_word = |known: &&str| known.as_bytes().eq_ignore_ascii_case(word);
    TIME_WORDS.iter().any(is_word)
}

/// Whether digits are joined as in `2024-03`, `9:05` or `1.3.2024`, and unlike `1.234.567`.
fn has_joined_digits(part: &[u8]) -> bool {
    let joins = |three: &[u8]| matches!(three, [b'0'..=b'9', b'-' | b'/' | b':', b'0'..=b'9']);
    let mut groups = part.split(|&byte| byte == b'.');
    let is_dotted = groups.clone().count() == 3 && groups.nth(1).is_some_and(|m| m.len() <= 2);
    is_dotted || part.windows(3).any(joins)
}
