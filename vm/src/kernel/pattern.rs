//! `like`, `ilike` and `matches`.

use std::fmt;

use memchr::memmem::Finder;
use regex::bytes::{Regex, RegexBuilder};

use crate::condition::PatternKind;
use tamis_core::text::Quoted;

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
    pub fn new(kind: PatternKind, text: &str) -> Result<Self, String> {
        let core = text.trim_matches('%');
        let plain =
            kind == PatternKind::Like && text.starts_with('%') && !core.contains(['%', '_']);
        let matcher = match kind {
            _ if plain && text.ends_with('%') => {
                Matcher::Substring(Box::new(Finder::new(core).into_owned()))
            }
            _ if plain => Matcher::Suffix(core.into()),
            PatternKind::Matches => regex(&RegexBuilder::new(text))?,
            _ => {
                let mut source = String::from(if text.starts_with('%') { "" } else { "^" });
                source.extend(core.chars().map(|c| match c {
                    '%' => ".*".into(),
                    '_' => ".".into(),
                    _ => regex::escape(c.encode_utf8(&mut [0; 4])),
                }));
                source += if text.ends_with('%') { "" } else { "$" };
                regex(
                    RegexBuilder::new(&source)
                        .dot_matches_new_line(true)
                        .case_insensitive(kind == PatternKind::Ilike),
                )?
            }
        };
        Ok(Self {
            kind,
            text: text.into(),
            matcher,
        })
    }

    #[inline(always)]
    pub fn matches(&self, text: &[u8]) -> bool {
        match &self.matcher {
            Matcher::Suffix(suffix) => text.last() == suffix.last() && text.ends_with(suffix),
            Matcher::Substring(finder) => finder.find(text).is_some(),
            Matcher::Regex(regex) => regex.is_match(text),
        }
    }

    pub(super) fn name_and_cost(&self) -> (&'static str, u32) {
        match self.matcher {
            Matcher::Suffix(_) => ("suffix", 40),
            Matcher::Substring(_) => ("substring", 100),
            Matcher::Regex(_) => ("regex", 300),
        }
    }
}

fn regex(builder: &RegexBuilder) -> Result<Matcher, String> {
    builder.build().map(Matcher::Regex).map_err(|error| {
        // The last line has the reason; those before it repeat the pattern.
        let text = error.to_string();
        format!(
            "the pattern cannot be used: {}",
            text.lines()
                .last()
                .unwrap_or_default()
                .trim_start_matches("error: ")
        )
    })
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind.word(), Quoted('\'', &self.text))
    }
}
