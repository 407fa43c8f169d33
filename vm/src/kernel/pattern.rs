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

use std::{fmt, sync::Arc};

use memchr::memmem::Finder;
use tamis_core::{budget::Budget, error::Report, text::Quoted};

use super::{
    cost::Cost,
    regexes::{Regex, Regexes, Searcher, Searchers},
};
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
    Regex(Arc<Regex>),
}

/// A pattern that one thread is using.
pub struct Search<'a> {
    pattern: &'a Pattern,
    /// There is one if the pattern is a regular expression.
    searcher: Option<Searcher>,
}

impl Pattern {
    /// Compiles a pattern. It fails if a regular expression is malformed or too large.
    pub fn new(kind: PatternKind, text: &str, regexes: &Regexes) -> Result<Self, Box<Report>> {
        let matcher = match kind {
            PatternKind::Like => match simple_like(text) {
                Some(matcher) => matcher,
                None => Matcher::Regex(regexes.compile(&like_regex(text, "(?s)"))?),
            },
            PatternKind::Ilike => Matcher::Regex(regexes.compile(&like_regex(text, "(?si)"))?),
            PatternKind::Matches => Matcher::Regex(regexes.compile(text)?),
        };
        Ok(Self {
            kind,
            text: text.into(),
            matcher,
        })
    }

    /// Starts to match texts, with what a thread has kept from earlier batches.
    pub(crate) fn search(&self, searchers: &mut Searchers) -> Search<'_> {
        Search {
            pattern: self,
            searcher: match &self.matcher {
                Matcher::Regex(regex) => Some(searchers.take(regex)),
                Matcher::Suffix(_) | Matcher::Substring(_) => None,
            },
        }
    }

    /// Starts to match texts, for a caller that keeps nothing.
    pub(crate) fn search_once(&self) -> Search<'_> {
        self.search(&mut Searchers::new(&Budget::unlimited()))
    }

    pub(super) fn cost(&self) -> Cost {
        match self.matcher {
            Matcher::Suffix(_) => Cost::SUFFIX,
            Matcher::Substring(_) => Cost::SUBSTRING,
            Matcher::Regex(_) => Cost::REGEX,
        }
    }
}

impl Search<'_> {
    /// Whether a text matches.
    #[inline(always)]
    pub fn matches(&mut self, text: &[u8]) -> bool {
        match (&self.pattern.matcher, &mut self.searcher) {
            // The last byte rules out most texts without a call to `memcmp`.
            (Matcher::Suffix(suffix), _) => text.last() == suffix.last() && text.ends_with(suffix),
            (Matcher::Substring(finder), _) => finder.find(text).is_some(),
            (_, searcher) => searcher.as_mut().is_some_and(|own| own.matches(text)),
        }
    }

    /// Ends the search, and leaves what it has learnt for the next batch.
    pub fn finish(self, searchers: &mut Searchers) {
        if let Some(searcher) = self.searcher {
            searchers.keep(searcher);
        }
    }
}

/// The matcher for a `like` that is a suffix or a substring.
fn simple_like(pattern: &str) -> Option<Matcher> {
    let middle = pattern.trim_matches('%');
    if !pattern.starts_with('%') || middle.contains(['%', '_']) {
        return None;
    }
    Some(if pattern.ends_with('%') {
        Matcher::Substring(Box::new(Finder::new(middle).into_owned()))
    } else {
        Matcher::Suffix(middle.into())
    })
}

/// Translates a `like` pattern, after some flags. A `%` at either end leaves that end without an
/// anchor.
fn like_regex(pattern: &str, flags: &str) -> String {
    let mut source = String::from(flags);
    if !pattern.starts_with('%') {
        source.push('^');
    }
    for character in pattern.trim_matches('%').chars() {
        match character {
            '%' => source.push_str(".*"),
            '_' => source.push('.'),
            _ => regex_syntax::escape_into(character.encode_utf8(&mut [0; 4]), &mut source),
        }
    }
    if !pattern.ends_with('%') {
        source.push('$');
    }
    source
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind.word(), Quoted('\'', &self.text))
    }
}
