//! Collects the readings that all the fields of a column allow.
//!
//! At first a column may be of any type, in any spelling. Each field rules some of these out, and
//! text is what remains when all are gone. **A reading that is ruled out never comes back**, so the
//! fields below the sample may be observed in any order, and any number of times.

use tamis_core::{
    error::excerpt,
    types::{DataType, Family},
};

use super::{
    moments::MomentObservations,
    numbers::StyledNumbers,
    spellings::BOOL_WORDS,
    tokens::{TokenObservations, TokenSet},
};
use crate::{
    dialect::Rules,
    field::{
        lenient::Scratch,
        loose,
        strict::{self, Digits, TIME_LENGTH},
    },
};

/// The characters of a field that are kept as an example for messages.
const MAX_EXAMPLE_CHARS: usize = 40;

/// What the fields of one column have shown so far.
#[derive(Clone, Debug, Default)]
pub struct TypeObservations {
    /// What the user has said that the column holds.
    choice: Option<Choice>,
    /// The words in it that may stand for a missing value.
    pub(super) tokens: TokenObservations,
    /// What its other fields are like as numbers.
    pub(super) numbers: StyledNumbers,
    /// What they are like as dates and timestamps.
    pub(super) moments: MomentObservations,
    /// The other types that they do not fit.
    pub(super) ruled_out: RuledOut,
    /// The settings that it takes to read them.
    pub(super) needs: Needs,
    /// An excerpt of the first value.
    pub example: Option<String>,
    /// An excerpt of the value that made the column text, if those before it had another type.
    pub counterexample: Option<String>,
}

/// For each type that has one reading, whether some value does not fit it.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct RuledOut {
    pub bools: bool,
    pub times: bool,
    pub uuids: bool,
}

/// How the fields of a column depart from the strict spellings.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Needs {
    /// Whether some field has outer spaces.
    pub trim: bool,
    /// Whether some value has outer spaces inside its quotes.
    pub trim_in_quotes: bool,
    /// The [`BOOL_WORDS`] that were seen, as a bit set in which those for false come first.
    pub bool_words: u8,
    /// Whether some value has one of the [`loose`] spellings.
    pub loose_values: bool,
    /// The symbol that its numbers have.
    pub symbol: Option<char>,
}

/// The kind of value that the user has chosen for a column.
#[derive(Clone, Copy, Debug)]
pub struct Choice {
    /// The family. Dates, wall-clock times and instants are one choice, and the values decide
    /// between them.
    pub family: Family,
    /// Whether the type was declared, and not only asked for by a query.
    pub is_declared: bool,
    /// Whether the [`loose`] spellings may be read.
    pub is_loose: bool,
    /// Whether its numbers may have a `%`.
    pub allows_percent: bool,
}

impl Choice {
    /// The choice of a query that uses a column of text as this kind of value.
    pub fn asked(family: Family) -> Self {
        Self {
            family,
            is_declared: false,
            is_loose: true,
            allows_percent: true,
        }
    }
}

impl TypeObservations {
    /// The observations of a column that can hold nothing but the chosen kind of value. A field of
    /// another kind makes it [text](Self::is_text).
    pub fn chosen(choice: Choice) -> Self {
        let family = choice.family;
        let mut observations = Self {
            choice: Some(choice),
            ruled_out: RuledOut {
                bools: family != Family::Bool,
                times: family != Family::Time,
                uuids: family != Family::Uuid,
            },
            ..Self::default()
        };
        if family != Family::Number {
            observations.numbers.rule_out();
        }
        if !family.is_temporal() || family == Family::Time {
            observations.moments.rule_out();
        }
        observations
    }

    /// Whether some field is a value, and not a token that may stand for a missing one.
    pub fn has_values(&self) -> bool {
        self.example.is_some()
    }

    /// Whether the user has declared or asked for its kind of value.
    pub(super) fn is_chosen(&self) -> bool {
        self.choice.is_some()
    }

    /// Whether a query has asked for its kind of value.
    pub fn is_asked(&self) -> bool {
        self.choice.is_some_and(|choice| !choice.is_declared)
    }

    /// Whether its numbers are percentages.
    pub fn is_percent(&self) -> bool {
        self.needs.symbol == Some(loose::PERCENT)
    }

    /// Whether a number that a float would round would make it a `Decimal`.
    pub fn may_become_decimal(&self) -> bool {
        let mut styles = self.numbers.styles.iter();
        styles.all(|numbers| numbers.is_ruled_out || numbers.fits_decimal())
    }

    /// Whether every type but text has been ruled out.
    pub fn is_text(&self) -> bool {
        let RuledOut {
            bools,
            times,
            uuids,
        } = self.ruled_out;
        bools && times && uuids && self.moments.is_ruled_out() && self.numbers.is_ruled_out()
    }

    /// Notes that the query or the user takes some tokens for values of the column.
    pub fn name_as_text(&mut self, tokens: TokenSet) {
        self.tokens.named |= tokens;
    }

    /// Notes that the fields so far are those of the sample. Only some of the later ones are
    /// observed, so what rests on all fields is settled here.
    pub fn end_sample(&mut self) {
        self.tokens.end_sample();
        self.numbers.end_sample();
    }

    /// Observes a raw field, with its quotes and spaces.
    ///
    /// `given` has the settings that are already known. `may_trim` says whether the sniffer is free
    /// to turn on trimming.
    pub fn observe(&mut self, field: &[u8], given: &Rules, may_trim: bool) {
        let trim = |text| if may_trim { given.trimmed(text) } else { text };
        let trimmed = trim(field);
        self.needs.trim |= trimmed.len() < field.len();
        let (inner, is_quoted) = given.unquote(trimmed);
        let is_token = !given.not_missing.contains(inner)
            && self.tokens.observe(inner, is_quoted, &given.missing);
        if is_token || self.is_text() {
            return;
        }
        let text = trim(inner);
        self.needs.trim_in_quotes |= text.len() < inner.len();
        self.needs.symbol = given.symbol.or(self.needs.symbol);
        let had_leading_zero = self.numbers.has_leading_zero();
        match self.choice {
            None if is_quoted
                && given.quoted_strings
                && (!self.has_values() || may_be_code(text)) =>
            {
                self.rule_out_all()
            }
            Some(choice) if choice.is_loose => self.observe_loose_value(text, given, choice),
            _ => self.observe_value(text, given),
        }
        if !self.has_values() {
            self.example = Some(excerpt(text, MAX_EXAMPLE_CHARS));
        } else if self.is_text() || (self.numbers.has_leading_zero() && !had_leading_zero) {
            self.counterexample = Some(excerpt(text, MAX_EXAMPLE_CHARS));
        }
    }

    fn rule_out_all(&mut self) {
        self.ruled_out = RuledOut {
            bools: true,
            times: true,
            uuids: true,
        };
        self.numbers.rule_out();
        self.moments.rule_out();
    }

    fn observe_value(&mut self, text: &[u8], given: &Rules) {
        if !self.ruled_out.bools {
            self.observe_bool(text, given);
        }
        if !self.ruled_out.times {
            // A time needs its seconds, because `12:30` is as often a score or a duration.
            self.ruled_out.times =
                text.len() < TIME_LENGTH || !matches!(strict::time(text), Some((_, [])));
        }
        if !self.ruled_out.uuids {
            self.ruled_out.uuids = strict::decode_bytes(text, DataType::Uuid, drop).is_none();
        }
        match given.symbol {
            Some(symbol) => {
                let mut scratch = Scratch::default();
                let number = loose::number(text, Some(symbol), &mut scratch);
                self.observe_number(number.unwrap_or_default(), given);
            }
            None => self.observe_number(given.without_plus(text), given),
        }
        if !self.moments.is_ruled_out() {
            self.moments.observe(text, given);
        }
    }

    /// Observes a value of a chosen kind, in any spelling.
    fn observe_loose_value(&mut self, text: &[u8], given: &Rules, choice: Choice) {
        match choice.family {
            Family::Number => self.observe_loose_number(text, given, choice),
            Family::Bool => {
                self.observe_bool(text, given);
                if self.ruled_out.bools && loose::bool_word(text, choice.is_declared).is_some() {
                    self.ruled_out.bools = false;
                    self.needs.loose_values = true;
                }
            }
            Family::Time => {
                let mut scratch = Scratch::default();
                let padded = loose::time(text, &mut scratch).unwrap_or_default();
                self.ruled_out.times = !matches!(strict::time(padded), Some((_, [])));
                self.needs.loose_values |= padded != text;
            }
            family if family.is_temporal() => self.observe_loose_date(text, given, choice),
            _ => self.observe_value(text, given),
        }
    }

    fn observe_loose_number(&mut self, text: &[u8], given: &Rules, choice: Choice) {
        if loose::infinity(text).is_some() {
            self.needs.loose_values = true;
            self.numbers.add_infinity();
            return;
        }
        if self.needs.symbol.is_none() {
            // Every percentage has its symbol, so the first value decides whether they are.
            let may_be_percent = choice.allows_percent && !self.has_values();
            self.needs.symbol =
                loose::symbol_in(text).filter(|&symbol| symbol != loose::PERCENT || may_be_percent);
        }
        if self.needs.symbol.is_none() && Digits::of(given.without_plus(text)).is_some() {
            self.observe_number(given.without_plus(text), given);
            return;
        }
        let mut scratch = Scratch::default();
        let number = loose::number(text, self.needs.symbol, &mut scratch).unwrap_or_default();
        self.needs.loose_values |= number != given.without_plus(text);
        self.observe_number(number, given);
    }

    fn observe_loose_date(&mut self, text: &[u8], given: &Rules, choice: Choice) {
        let may_be_compact =
            choice.is_declared && choice.family == Family::Date && !given.has_compact_date_format();
        let compact = loose::compact_date(text).filter(|_| may_be_compact);
        let moments = &mut self.moments;
        match compact.or_else(|| loose::zoned_instant(text)) {
            Some(moment) => {
                self.needs.loose_values = true;
                moments.add(moment, given);
            }
            None => moments.observe(text, given),
        }
        self.needs.loose_values |= moments.has_dates && choice.family == Family::WallClock;
        // No zone is guessed, so a column cannot have both instants and times without one.
        let has_local =
            moments.has_dates || (moments.has_local_timestamps && given.utc_offset.is_none());
        if !choice.is_declared && moments.has_instants && has_local {
            moments.rule_out();
        }
    }

    fn observe_bool(&mut self, text: &[u8], given: &Rules) {
        let usual_words = BOOL_WORDS.as_flattened();
        match usual_words.iter().position(|word| word.as_bytes() == text) {
            Some(index) => self.needs.bool_words |= 1 << index,
            None => {
                let mut given_words = given.bool_words.iter().flatten();
                self.ruled_out.bools = !given_words.any(|word| word == text);
            }
        }
    }

    fn observe_number(&mut self, text: &[u8], given: &Rules) {
        // In a column that is known to hold numbers, `007` is no code.
        let may_be_code = !self.is_chosen();
        self.tokens.has_given |= self.numbers.observe(text, given, may_be_code);
    }
}

/// Whether a text such as `1.10` or `12E3` would be spelled otherwise as a number.
fn may_be_code(text: &[u8]) -> bool {
    let has_exponent = text.iter().any(|byte| byte.eq_ignore_ascii_case(&b'e'));
    let is_numeric = |byte: &u8| byte.is_ascii_digit() || b".eE".contains(byte);
    text.iter().all(is_numeric) && (has_exponent || (text.contains(&b'.') && text.ends_with(b"0")))
}
