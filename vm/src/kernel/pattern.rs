//! Matches text with `like`, `ilike` and `matches`.
//!
//! The simple forms of `like` avoid the regular expression engine:
//!
//! ```text
//! like 'son%'     a prefix
//! like '%son'     a suffix
//! like '%son%'    a substring
//! like 'a_c%'     the regular expression ^a.c
//! ```
//!
//! On a plain column, a `like` that is a whole text or a prefix never gets here: the binder makes it a range.

use std::{fmt, ops::Range, sync::Arc};

use tamis_core::{
    bits::{self, WORD_ROWS},
    budget::Budget,
    column::Bytes,
    dispatch,
    error::Report,
    simd::Level,
    text::Quoted,
};

use super::{
    cost::Cost,
    regexes::{Regex, Regexes, Searcher, Searchers, has_whole_characters},
    substring::Substring,
};
use crate::{checkpoint::Checkpoint, condition::PatternKind};

/// The work of searching one byte. Most patterns take far less, and a few take far more.
const WORK_PER_BYTE: usize = 16;

/// A compiled pattern. It prints as it was written, with its keyword.
#[derive(Clone, Debug)]
pub struct Pattern {
    kind: PatternKind,
    text: String,
    matcher: Matcher,
}

#[derive(Clone, Debug)]
enum Matcher {
    /// A start that is not empty.
    Prefix(Vec<u8>),
    /// An end that is not empty.
    Suffix(Vec<u8>),
    Substring(Box<Substring>),
    /// A substring in any case, and the regular expression for the texts that it cannot decide.
    AnyCase(Box<Substring>, Arc<Regex>),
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
            PatternKind::Ilike => {
                let regex = regexes.compile(&like_regex(text, "(?si)"))?;
                match substring_of(text).and_then(Substring::in_any_case) {
                    Some(substring) => Matcher::AnyCase(Box::new(substring), regex),
                    None => Matcher::Regex(regex),
                }
            }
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
                Matcher::Regex(regex) | Matcher::AnyCase(_, regex) => Some(searchers.take(regex)),
                Matcher::Prefix(_) | Matcher::Suffix(_) | Matcher::Substring(_) => None,
            },
        }
    }

    /// Starts to match texts, for a caller that keeps nothing.
    pub(crate) fn search_once(&self) -> Search<'_> {
        self.search(&mut Searchers::new(&Budget::unlimited()))
    }

    pub(super) fn cost(&self) -> Cost {
        match self.matcher {
            Matcher::Prefix(_) | Matcher::Suffix(_) => Cost::SUFFIX,
            Matcher::Substring(_) | Matcher::AnyCase(..) => Cost::SUBSTRING,
            Matcher::Regex(_) => Cost::REGEX,
        }
    }
}

impl Search<'_> {
    /// Whether a text matches.
    #[inline(always)]
    pub fn matches(&mut self, text: &[u8]) -> bool {
        match (&self.pattern.matcher, &mut self.searcher) {
            (Matcher::Prefix(prefix), _) => text.starts_with(prefix),
            (Matcher::Suffix(suffix), _) => text.ends_with(suffix),
            (Matcher::Substring(substring), _) => substring.is_in(text),
            (_, searcher) => searcher.as_mut().is_some_and(|own| own.matches(text)),
        }
    }

    /// Which of the rows in `care` match, among the 64 from `first`. It adds to `searched_bytes` the
    /// length of each text that it has to look through by itself.
    pub fn matching_rows(
        &mut self,
        level: Level,
        texts: Bytes<'_>,
        first: usize,
        care: u64,
        searched_bytes: &mut usize,
    ) -> u64 {
        let text = |bit: usize| texts.get(first + bit);
        let mut hits = 0;
        let mut others = 0;
        match &self.pattern.matcher {
            // One byte rules out most texts without a branch.
            Matcher::Prefix(prefix) => {
                others = bits::retain(care, |bit| text(bit).first() == prefix.first());
                if prefix.len() == 1 {
                    return others;
                }
            }
            Matcher::Suffix(suffix) => {
                others = bits::retain(care, |bit| text(bit).last() == suffix.last());
                if suffix.len() == 1 {
                    return others;
                }
            }
            Matcher::Substring(substring) | Matcher::AnyCase(substring, _) => {
                dispatch!(level, |simd| for bit in bits::ones(care) {
                    let (source, start, end) = texts.locate(first + bit);
                    let rest = source.get(start..).unwrap_or_default();
                    match substring.is_in_short(simd, rest, end.wrapping_sub(start)) {
                        Some(is_found) => hits |= u64::from(is_found) << bit,
                        None => others |= 1 << bit,
                    }
                });
            }
            Matcher::Regex(_) => others = care,
        }
        hits | bits::retain(others, |bit| {
            *searched_bytes += text(bit).len();
            match (&self.pattern.matcher, &mut self.searcher) {
                (Matcher::Regex(_), Some(searcher)) => searcher.matches_at(texts, first + bit),
                _ => self.matches(text(bit)),
            }
        })
    }

    /// The first group of a regular expression in the text of a row, or else its whole match.
    #[inline(always)]
    pub fn extract_at(&mut self, texts: Bytes<'_>, row: usize) -> Option<Range<usize>> {
        self.searcher.as_mut()?.extract_at(texts, row)
    }

    /// Each match of a regular expression in a text. An empty one straight after another is none.
    pub fn find_all(&mut self, text: &[u8]) -> impl Iterator<Item = Range<usize>> {
        let mut from = 0;
        let mut last_end = None;
        std::iter::from_fn(move || {
            while from <= text.len() {
                let found = self.searcher.as_mut()?.find(text, from)?;
                from = found.end + usize::from(found.is_empty());
                if last_end.replace(found.end) != Some(found.end)
                    && has_whole_characters(text, &found)
                {
                    return Some(found);
                }
            }
            None
        })
    }

    /// Marks in `hits` which of the rows in `care` match. Each word of them counts as work.
    pub fn run(
        &mut self,
        level: Level,
        texts: Bytes<'_>,
        care: &[u64],
        hits: &mut [u64],
        checkpoint: &mut Checkpoint,
    ) -> tamis_core::Result<()> {
        for (word, (hit, &care)) in hits.iter_mut().zip(care).enumerate() {
            let mut bytes = 0;
            *hit = self.matching_rows(level, texts, word * WORD_ROWS, care, &mut bytes);
            checkpoint.count(bytes * WORK_PER_BYTE)?;
        }
        Ok(())
    }

    /// Ends the search, and leaves what it has learnt for the next batch.
    pub fn finish(self, searchers: &mut Searchers) {
        if let Some(searcher) = self.searcher {
            searchers.keep(searcher);
        }
    }
}

/// The matcher for a `like` that is a prefix, a suffix or a substring.
fn simple_like(pattern: &str) -> Option<Matcher> {
    if let Some(middle) = substring_of(pattern) {
        return Some(Matcher::Substring(Box::new(Substring::exact(middle))));
    }
    let text = pattern.trim_matches('%');
    if text.contains(['%', '_']) {
        None
    } else if pattern.starts_with('%') {
        Some(Matcher::Suffix(text.into()))
    } else if pattern.ends_with('%') {
        Some(Matcher::Prefix(text.into()))
    } else {
        None
    }
}

/// The text between the wildcards of a pattern such as `%son%`.
fn substring_of(pattern: &str) -> Option<&str> {
    let middle = pattern.trim_matches('%');
    let is_open = pattern.starts_with('%') && pattern.ends_with('%');
    (is_open && !middle.contains(['%', '_'])).then_some(middle)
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
