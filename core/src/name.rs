//! The names of columns, as conditions and messages write them.

use std::fmt;

use crate::text::Quoted;

/// Words that name a column only in quotes.
pub const RESERVED: [&str; 14] = [
    "and", "or", "not", "in", "is", "between", "like", "ilike", "matches", "true", "false", "null",
    "nan", "inf",
];

pub fn starts_word(c: char) -> bool {
    c.is_alphabetic() || c == '_'
}

/// Beyond ASCII, anything that is not a space or general punctuation, so that combining marks
/// belong to their word.
pub fn continues_word(c: char) -> bool {
    c.is_alphanumeric()
        || c == '_'
        || c == '.'
        || !(c < '\u{c0}' || c.is_whitespace() || ('\u{2010}'..'\u{2c00}').contains(&c))
}

/// A column's name, in quotes if a condition needs them.
pub struct Name<'a>(pub &'a str);

impl fmt::Display for Name<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let bare = self.0.starts_with(starts_word) && self.0.chars().all(continues_word);
        if bare
            && !RESERVED
                .iter()
                .any(|word| word.eq_ignore_ascii_case(self.0))
        {
            f.write_str(self.0)
        } else {
            Quoted('"', self.0).fmt(f)
        }
    }
}
