//! Compiles regular expressions, and counts their memory.
//!
//! A short pattern can be large: `\w{100}` compiles to megabytes, and each thread that searches
//! with it fills a cache. **The compiled forms have a limit that is checked while they are built,
//! and a cache is kept for the next batch only if it can be charged.**

use std::{
    collections::HashMap,
    ops::Range,
    sync::{Arc, Mutex},
};

use regex_automata::{
    Input,
    meta::{self, Cache},
    util::syntax,
};
use regex_syntax::hir::{Hir, HirKind};
use tamis_core::{
    budget::{Budget, Charge},
    column::Bytes,
    error::{Cause, Report},
    sync::lock,
};

use super::recent::{Question, Recent};
use crate::error::BindError;

/// No automaton may be larger than this, whatever the budget.
const MAX_AUTOMATON_BYTES: usize = 10 << 20;

/// What one thread may learn about one automaton while it searches.
const MAX_CACHE_BYTES: usize = 2 << 20;

/// One cache may take one part in so many of what all may take.
const CACHES_PER_ALLOWANCE: usize = 4;

/// The regular expressions of one scan. Each is compiled once, however often it is bound.
#[derive(Debug)]
pub struct Regexes {
    max_bytes: usize,
    compiled: Mutex<Compiled>,
    /// What the caches of all threads may keep between batches.
    cache_allowance: Budget,
}

#[derive(Debug, Default)]
struct Compiled {
    by_source: HashMap<String, Arc<Regex>>,
    bytes: usize,
}

/// A compiled regular expression.
#[derive(Debug)]
pub struct Regex {
    automata: meta::Regex,
    /// The bytes of a match before and after its first group, if those are the same in every match.
    group_margins: Option<(usize, usize)>,
    cache_allowance: Budget,
}

impl Regexes {
    /// The compiled forms may take `max_bytes` together, and the caches half as much.
    pub fn new(max_bytes: usize) -> Self {
        Self {
            max_bytes,
            compiled: Mutex::default(),
            cache_allowance: Budget::new(max_bytes / 2),
        }
    }

    /// The memory of the compiled forms.
    pub fn bytes(&self) -> usize {
        lock(&self.compiled).bytes
    }

    /// Compiles a regular expression. It fails if that is malformed or too large.
    pub(super) fn compile(&self, source: &str) -> Result<Arc<Regex>, Box<Report>> {
        let mut compiled = lock(&self.compiled);
        if let Some(regex) = compiled.by_source.get(source) {
            return Ok(regex.clone());
        }
        let room = self.max_bytes - compiled.bytes;
        let no_room = || BindError::PatternsTooLarge(self.max_bytes).report();
        let config = meta::Config::new()
            .utf8_empty(false)
            .nfa_size_limit(Some(MAX_AUTOMATON_BYTES.min(room)))
            .hybrid_cache_capacity(
                MAX_CACHE_BYTES.min(self.cache_allowance.limit() / CACHES_PER_ALLOWANCE),
            );
        let syntax = syntax::Config::new().utf8(false);
        let automata = meta::Builder::new()
            .configure(config)
            .syntax(syntax)
            .build(source);
        let automata = match automata {
            Ok(automata) if automata.memory_usage() <= room => automata,
            Err(error) if error.size_limit().is_none() || room >= MAX_AUTOMATON_BYTES => {
                return Err(BindError::InvalidPattern(Box::new(error)).report());
            }
            _ => return Err(no_room()),
        };
        compiled.bytes += automata.memory_usage();
        let group_margins = match automata.captures_len() {
            ..2 => Some((0, 0)),
            _ => syntax::parse_with(source, &syntax)
                .ok()
                .as_ref()
                .and_then(group_margins),
        };
        let regex = Arc::new(Regex {
            automata,
            group_margins,
            cache_allowance: self.cache_allowance.clone(),
        });
        compiled.by_source.insert(source.into(), regex.clone());
        Ok(regex)
    }
}

/// In `id=(\d+);`, the group starts 3 bytes into each match, and ends 1 before its end. Such a group
/// needs no second search by a slower engine.
fn group_margins(pattern: &Hir) -> Option<(usize, usize)> {
    let parts = match pattern.kind() {
        HirKind::Concat(parts) => parts,
        _ => std::slice::from_ref(pattern),
    };
    let is_group = |part: &Hir| matches!(part.kind(), HirKind::Capture(group) if group.index == 1);
    let group = parts.iter().position(is_group)?;
    let fixed_len = |part: &Hir| {
        let len = part.properties().minimum_len()?;
        (part.properties().maximum_len() == Some(len)).then_some(len)
    };
    let total = |parts: &[Hir]| parts.iter().map(fixed_len).sum::<Option<usize>>();
    Some((total(&parts[..group])?, total(&parts[group + 1..])?))
}

/// A regular expression, and the cache with which one thread searches.
pub struct Searcher {
    regex: Arc<Regex>,
    cache: Box<Cache>,
    recent: Recent,
}

impl Searcher {
    /// Whether it matches anywhere in a text.
    #[inline(always)]
    pub fn matches(&mut self, text: &[u8]) -> bool {
        let input = Input::new(text);
        self.regex.automata.is_match_with(&mut self.cache, &input)
    }

    /// The same for the text of a row, which may have been seen before.
    #[inline(always)]
    pub fn matches_at(&mut self, texts: Bytes<'_>, row: usize) -> bool {
        let search = |text: &[u8]| {
            let input = Input::new(text);
            self.regex
                .automata
                .is_match_with(&mut self.cache, &input)
                .then_some(0..0)
        };
        self.recent
            .answer(Question::Matches, texts, row, search)
            .is_some()
    }

    /// The first match that starts at `from` or later.
    #[inline]
    pub fn find(&mut self, text: &[u8], from: usize) -> Option<Range<usize>> {
        let input = Input::new(text).range(from..);
        Some(
            self.regex
                .automata
                .search_with(&mut self.cache, &input)?
                .range(),
        )
    }

    /// The first group in the text of a row, or the whole match if the pattern has no group.
    #[inline(always)]
    pub fn extract_at(&mut self, texts: Bytes<'_>, row: usize) -> Option<Range<usize>> {
        let search = |text: &[u8]| {
            let found = self.regex.first_group(&mut self.cache, text);
            found.filter(|range| has_whole_characters(text, range))
        };
        self.recent.answer(Question::Extract, texts, row, search)
    }
}

impl Regex {
    #[inline]
    fn first_group(&self, cache: &mut Cache, text: &[u8]) -> Option<Range<usize>> {
        let input = Input::new(text);
        if let Some((before, after)) = self.group_margins {
            let found = self.automata.search_with(cache, &input)?;
            return Some(found.start() + before..found.end() - after);
        }
        let mut slots = [None; 4];
        self.automata.search_slots_with(cache, &input, &mut slots)?;
        Some(slots[2]?.get()..slots[3]?.get())
    }
}

/// Whether neither end of a range is at a byte of the form `10xxxxxx`, inside a character.
pub fn has_whole_characters(text: &[u8], range: &Range<usize>) -> bool {
    [range.start, range.end]
        .iter()
        .all(|&end| text.get(end).is_none_or(|byte| byte >> 6 != 0b10))
}

/// The searchers that one thread keeps from batch to batch.
pub struct Searchers {
    budget: Budget,
    /// Each is charged to the budget and to its allowance, and is found by the address of its regex.
    kept: HashMap<usize, (Searcher, [Charge; 2])>,
}

impl Searchers {
    /// None yet. They will be charged to `budget`.
    pub fn new(budget: &Budget) -> Self {
        Self {
            budget: budget.clone(),
            kept: HashMap::new(),
        }
    }

    /// The searcher that was kept for a regular expression, or else a new one.
    pub(super) fn take(&mut self, regex: &Arc<Regex>) -> Searcher {
        match self.kept.remove(&Arc::as_ptr(regex).addr()) {
            Some((searcher, _)) => searcher,
            None => Searcher {
                regex: regex.clone(),
                cache: Box::new(regex.automata.create_cache()),
                recent: Recent::new(),
            },
        }
    }

    /// Keeps a searcher if there is room. It is only quicker than a new one.
    pub(super) fn keep(&mut self, mut searcher: Searcher) {
        let allowance = &searcher.regex.cache_allowance;
        if allowance.available() < allowance.limit() / 2 + searcher.recent.bytes() {
            searcher.recent.forget();
        }
        let bytes = size_of::<Cache>() + searcher.cache.memory_usage() + searcher.recent.bytes();
        if let Ok(allowed) = searcher.regex.cache_allowance.charge(bytes)
            && let Ok(charged) = self.budget.charge(bytes)
        {
            let address = Arc::as_ptr(&searcher.regex).addr();
            self.kept.insert(address, (searcher, [allowed, charged]));
        }
    }
}
