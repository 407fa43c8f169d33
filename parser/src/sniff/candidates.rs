//! The first phase: tries each likely dialect on the sample, and keeps the one that reads it best.
//!
//! **Every candidate is judged by one [`Score`]**, and the earlier wins a tie. They come in rounds,
//! the likeliest first, and a round is left out if the best so far leaves nothing for it to explain.

use tamis_core::{Result, error::Fault, schema::Schema};

use super::{
    rare::{RareSeparators, encloses_column, has_single_quotes},
    sample::{Sample, SampleRecord, SampleText},
    switch::enable_if,
};
use crate::{
    csv::count_lines,
    dialect::{Dialect, on},
};

/// The delimiters beside the comma. They are tried before it, since a field is less likely to hold
/// one of them.
const DELIMITERS: [char; 3] = ['\t', ';', '|'];

/// How well a dialect reads a sample. The greater is the better, field by field.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Score {
    /// Whether it finds several columns.
    is_split: bool,
    /// Two points for each line in a record of the table's width, or one if that has a stray quote,
    /// which a setting can allow. A record with another fault gets none.
    sound_lines: u64,
    /// Whether single quotes enclose every value of some column.
    encloses_column: bool,
}

impl Score {
    fn of(sample: &Sample<'_>) -> Self {
        let points = |record: &SampleRecord<'_>| match record.fault {
            None => 2 * (1 + count_lines(record.text, false)),
            Some(Fault::StrayQuote) => 1,
            Some(_) => 0,
        };
        Self {
            is_split: sample.width > 1,
            sound_lines: sample.full_records().map(points).sum(),
            encloses_column: sample.rules.quote == Some(b'\'') && encloses_column(sample),
        }
    }
}

/// A dialect, and the sample as it reads it.
pub struct Reading<'a> {
    /// The settings that were given, with a separator and a way to quote.
    pub dialect: Dialect,
    /// The records.
    pub sample: Sample<'a>,
    score: Score,
}

impl<'a> Reading<'a> {
    fn new(text: &SampleText<'a>, dialect: Dialect) -> Result<Self> {
        let sample = text.read(&dialect)?;
        Ok(Self {
            score: Score::of(&sample),
            dialect,
            sample,
        })
    }

    /// Reads the text in a candidate dialect, unless that clashes with a setting of the user's.
    fn of_candidate(text: &SampleText<'a>, dialect: Dialect) -> Option<Self> {
        Self::new(text, dialect).ok()
    }

    /// The best of this and some later candidates.
    fn or_better(self, candidates: impl IntoIterator<Item = Self>) -> Self {
        let better = |best: Self, other: Self| {
            if other.score > best.score {
                other
            } else {
                best
            }
        };
        candidates.into_iter().fold(self, better)
    }
}

/// Returns `given` with the separator and the quoting that read the text best.
pub fn best_reading<'a>(
    text: &SampleText<'a>,
    given: &Dialect,
    schema: Option<&Schema>,
) -> Result<Reading<'a>> {
    let is_separator_given = given.delimiter.is_some() || on(given.whitespace);
    let read = |dialect| Reading::of_candidate(text, dialect);
    let with_quotes = |dialect| read(dialect).filter(|own| has_likely_quotes(own, given));
    let quotings = quotings(text, given);

    let mut usual = Vec::new();
    for quoting in &quotings {
        for delimiter in DELIMITERS {
            if !is_separator_given && text.contains(delimiter as u8) {
                let candidate = Dialect {
                    delimiter: Some(delimiter),
                    ..quoting.clone()
                };
                usual.extend(with_quotes(candidate).filter(|own| own.score.is_split));
            }
        }
        if quoting == given {
            usual.push(Reading::new(text, given.clone())?);
        } else {
            usual.extend(with_quotes(quoting.clone()));
        }
    }
    let mut best = usual.remove(0).or_better(usual);

    if !is_separator_given && let Some(rare) = RareSeparators::after(&best.sample, schema) {
        let candidates = quotings
            .iter()
            .flat_map(|quoting| rare.candidates(text, quoting))
            .filter_map(with_quotes)
            .filter(|own| rare.makes_table(&own.sample, &own.dialect));
        best = best.or_better(candidates);
    }

    let is_faultless = |own: &Reading<'_>| own.sample.body().iter().all(|r| r.fault.is_none());
    let mended = mendings(&best).into_iter().filter_map(read);
    Ok(best.or_better(mended.filter(is_faultless)))
}

/// The given dialect, and then the same with single quotes if the text may have them.
fn quotings(text: &SampleText<'_>, given: &Dialect) -> Vec<Dialect> {
    let mut quotings = vec![given.clone()];
    if given.quote.is_none() && !on(given.no_quotes) && text.contains(b'\'') {
        quotings.push(Dialect {
            quote: Some('\''),
            ..given.clone()
        });
    }
    quotings
}

fn has_likely_quotes(reading: &Reading<'_>, given: &Dialect) -> bool {
    reading.dialect.quote == given.quote || has_single_quotes(&reading.sample)
}

/// The dialects that might make sense of the broken quotes of a reading.
fn mendings(reading: &Reading<'_>) -> Vec<Dialect> {
    let dialect = &reading.dialect;
    let records = reading.sample.body();
    if dialect.escape.is_some() || !records.iter().any(SampleRecord::has_broken_quotes) {
        return Vec::new();
    }
    let escaped = Dialect {
        escape: Some('\\'),
        ..dialect.clone()
    };
    // Only tab-separated files are commonly written without any quoting.
    let mut unquoted = dialect.clone();
    enable_if(&mut unquoted.no_quotes, dialect.delimiter == Some('\t'));
    vec![escaped, unquoted]
}
