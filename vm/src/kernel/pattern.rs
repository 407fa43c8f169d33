//! Matches text with `like`, `ilike` and `matches`.
//!
//! The simple forms of `like` avoid the regular expression engine:
//!
//! ```text
//! like '%son'     a suffix
//! like '%son%'    a substring
//! like 'a_c%'     the regular expression ^a.c
//! ```
//!
//! A `like` that is a whole text or a prefix never gets here, because the binder makes it a range.

use std::fmt;

use memchr::memmem::Finder;
use regex::bytes::{Regex, RegexBuilder};
use tamis_core::text::Quoted;

use super::cost::Cost;
use crate::condition::PatternKind;

/// A compiled pattern. It prints as it was written, with its keyword.
#[derive(Clone, Debug)]
pub struct Pattern {
    kind: PatternKind,
    text: String,
    matcher: Matcher,
}

#[derive(Clone, Debug)]
enum Matcher {
    Suffix(Vec<u8>),
    Substring(Box<Finder<'static>>),
    Regex(Regex),
}

impl Pattern {
    /// Compiles a pattern. It fails if a regular expression is malformed or too large.
    pub fn new(kind: PatternKind, text: &str) -> Result<Self, regex::Error> {
        let matcher = match kind {
            PatternKind::Like => like_matcher(text)?,
            PatternKind::Ilike => Matcher::Regex(like_regex(text, true)?),
            PatternKind::Matches => Matcher::Regex(Regex::new(text)?),
        };
        Ok(Self {
            kind,
            text: text.into(),
            matcher,
        })
    }

    /// Whether a text matches.
    #[inline(always)]
    pub fn matches(&self, text: &[u8]) -> bool {
        match &self.matcher {
            // The last byte rules out most texts without a call to `memcmp`.
            Matcher::Suffix(suffix) => text.last() == suffix.last() && text.ends_with(suffix),
            Matcher::Substring(finder) => finder.find(text).is_some(),
            Matcher::Regex(regex) => regex.is_match(text),
        }
    }

    pub(super) fn cost(&self) -> Cost {
        match self.matcher {
            Matcher::Suffix(_) => Cost::SUFFIX,
            Matcher::Substring(_) => Cost::SUBSTRING,
            Matcher::Regex(_) => Cost::REGEX,
        }
    }
}

fn like_matcher(pattern: &str) -> Result<Matcher, regex::Error> {
    let middle = pattern.trim_matches('%');
    if !pattern.starts_with('%') || middle.contains(['%', '_']) {
        return like_regex(pattern, false).map(Matcher::Regex);
    }
    if pattern.ends_with('%') {
        Ok(Matcher::Substring(Box::new(
            Finder::new(middle).into_owned(),
        )))
    } else {
        Ok(Matcher::Suffix(middle.into()))
    }
}

/// Translates a `like` pattern. A `%` at either end leaves that end without an anchor.
fn like_regex(pattern: &str, ignore_case: bool) -> Result<Regex, regex::Error> {
    let mut source = String::new();
    if !pattern.starts_with('%') {
        source.push('^');
    }
    for character in pattern.trim_matches('%').chars() {
        match character {
            '%' => source.push_str(".*"),
            '_' => source.push('.'),
            _ => source.push_str(&regex::escape(character.encode_utf8(&mut [0; 4]))),
        }
    }
    if !pattern.ends_with('%') {
        source.push('$');
    }
    RegexBuilder::new(&source)
        .dot_matches_new_line(true)
        .case_insensitive(ignore_case)
        .build()
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind.word(), Quoted('\'', &self.text))
    }
}
