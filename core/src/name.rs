//! The names of columns, as conditions and messages write them.
//!
//! The condition parser uses the same rules, so a name that [`Name`] prints can be pasted into a
//! condition.

use std::fmt;

use crate::text::Quoted;

/// The keywords of conditions. In any letter case, they name a column only in quotes.
pub const RESERVED: [&str; 14] = [
    "and", "or", "not", "in", "is", "between", "like", "ilike", "matches", "true", "false", "null",
    "nan", "inf",
];

/// Whether a name without quotes may start with `c`.
pub fn starts_word(c: char) -> bool {
    c.is_alphabetic() || c == '_'
}

/// Whether a name without quotes may continue with `c`.
///
/// Beyond Latin-1's symbols, anything but a space, punctuation or a symbol is allowed, so that
/// combining marks belong to their word.
pub fn continues_word(c: char) -> bool {
    const FIRST_LATIN_1_LETTER: char = '\u{c0}';
    const PUNCTUATION_AND_SYMBOLS: std::ops::Range<char> = '\u{2010}'..'\u{2c00}';
    if c.is_alphanumeric() || c == '_' || c == '.' {
        return true;
    }
    c >= FIRST_LATIN_1_LETTER && !c.is_whitespace() && !PUNCTUATION_AND_SYMBOLS.contains(&c)
}

/// Displays a column's name, in quotes if a condition needs them.
pub struct Name<'a>(pub &'a str);

impl fmt::Display for Name<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = self.0;
        let is_word = name.starts_with(starts_word) && name.chars().all(continues_word);
        let is_reserved = RESERVED.iter().any(|word| word.eq_ignore_ascii_case(name));
        if is_word && !is_reserved {
            f.write_str(name)
        } else {
            Quoted('"', name).fmt(f)
        }
    }
}
