//! Collects the readings that all the fields of a column allow.
//!
//! At first a column may be of any type, in any spelling. Each field rules some of these out, and
//! text is what remains when all are gone. **A reading that is ruled out never comes back**, so the
//! fields may be observed in any order, and any number of times.

use tamis_core::{
    calendar::NANOS_PER_SECOND,
    error::excerpt,
    types::{DataType, Family},
};

use super::{
    numbers::NumberObservations,
    spellings::{BOOL_WORDS, DATE_FORMATS, MAX_TOKEN_BYTES, MISSING_TOKENS, STYLES},
};
use crate::{
    dialect::Rules,
    field::{
        lenient::{self, Moment, Scratch},
        loose,
        strict::{self, Digits, TIME_LENGTH},
    },
};

/// The characters of a field that are kept as an example for messages.
const MAX_EXAMPLE_CHARS: usize = 40;

/// No date in any of the [`DATE_FORMATS`] is shorter.
const MIN_DATE_LENGTH: usize = "1/2/2024".len();

/// The set of all [`DATE_FORMATS`].
const ALL_FORMATS: u16 = (1 << DATE_FORMATS.len()) - 1;

const YEAR_DIGITS: usize = 4;
const NANOS_PER_MICRO: i128 = 1000;

/// What the fields of one column have shown so far.
#[derive(Clone, Debug, Default)]
pub struct TypeObservations {
    /// Whether some field is a value, and not a token that may stand for a missing one.
    pub has_values: bool,
    /// The [`MISSING_TOKENS`] that were seen without quotes, as a bit set.
    pub(super) tokens: u32,
    /// The [`MISSING_TOKENS`] that were seen in quotes, as a bit set.
    pub(super) quoted_tokens: u32,
    /// Whether a missing token that the user gave was seen without quotes.
    pub(super) has_given_token: bool,
    /// Whether a missing token that the user gave was seen in quotes.
    pub(super) has_quoted_given_token: bool,
    /// Whether some field has outer spaces.
    pub(super) has_padding: bool,
    /// Whether some value has outer spaces inside its quotes.
    pub(super) has_padding_in_quotes: bool,
    /// What the values are like as numbers, in each of the [`STYLES`].
    pub(super) numbers: [NumberObservations; STYLES.len()],
    /// Whether some value has a mark such as a point or a comma, on which the styles may disagree.
    pub(super) has_marks: bool,
    /// Whether some value is not a Bool.
    pub(super) not_bool: bool,
    /// The [`BOOL_WORDS`] that were seen, as a bit set in which those for false come first.
    pub(super) bool_words: u8,
    /// Whether some value is not a time of day.
    pub(super) not_time: bool,
    /// Whether some value is not a UUID.
    pub(super) not_uuid: bool,
    /// The [`DATE_FORMATS`] that some value does not fit, as a bit set. If the user gave a format,
    /// it takes the place of the first, and the others are ruled out.
    ruled_out_formats: u16,
    /// Whether some value is not a date or a timestamp in ISO 8601.
    pub(super) needs_format: bool,
    /// Whether some value is a date without a time.
    pub(super) has_dates: bool,
    /// Whether some value is a timestamp without an offset.
    pub(super) has_local_timestamps: bool,
    /// Whether some value is a timestamp with an offset.
    pub(super) has_instants: bool,
    /// Whether some date is too far from 1970 for 64 bits of nanoseconds.
    pub(super) exceeds_nanos_range: bool,
    /// Whether some timestamp has a fraction of a microsecond.
    pub(super) is_finer_than_micros: bool,
    /// What the user has said that the column holds.
    pub(super) choice: Option<Choice>,
    /// Whether some value has one of the [`loose`] spellings.
    pub(super) needs_loose: bool,
    /// The symbol that its numbers have.
    pub(super) symbol: Option<char>,
    /// Whether the user gave that symbol.
    pub(super) has_given_symbol: bool,
    /// Whether the user gave a date format for it.
    pub(super) has_given_format: bool,
    /// An excerpt of the first value.
    pub example: Option<String>,
    /// An excerpt of the value that made the column text, if those before it had another type.
    pub(super) counterexample: Option<String>,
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

impl TypeObservations {
    /// The observations of a column that can hold nothing but the chosen kind of value. A field of
    /// another kind makes it [text](Self::is_text).
    pub fn chosen(choice: Choice) -> Self {
        let family = choice.family;
        let has_date = family.is_temporal() && family != Family::Time;
        let mut observations = Self {
            choice: Some(choice),
            not_bool: family != Family::Bool,
            not_time: family != Family::Time,
            not_uuid: family != Family::Uuid,
            ruled_out_formats: if has_date { 0 } else { ALL_FORMATS },
            ..Self::default()
        };
        for numbers in &mut observations.numbers {
            numbers.is_ruled_out = family != Family::Number;
        }
        observations
    }

    /// Whether a query has asked for its kind of value.
    pub fn is_asked(&self) -> bool {
        self.choice.is_some_and(|choice| !choice.is_declared)
    }

    /// Whether its numbers are percentages.
    pub fn is_percent(&self) -> bool {
        self.symbol == Some(loose::PERCENT)
    }

    /// Whether every type but text has been ruled out.
    pub fn is_text(&self) -> bool {
        self.not_bool
            && self.not_time
            && self.not_uuid
            && !self.may_have_dates()
            && self.numbers.iter().all(|numbers| numbers.is_ruled_out)
    }

    /// Whether the values may all be dates or timestamps, in ISO 8601 or in some format.
    pub(super) fn may_have_dates(&self) -> bool {
        self.ruled_out_formats.count_ones() < DATE_FORMATS.len() as u32
    }

    /// Whether the column needs a date format, and fits the one with this index.
    pub(super) fn fits_format(&self, format: usize) -> bool {
        self.needs_format && !self.is_format_ruled_out(format)
    }

    fn is_format_ruled_out(&self, format: usize) -> bool {
        self.ruled_out_formats >> format & 1 == 1
    }

    /// Observes a raw field, with its quotes and spaces.
    ///
    /// `given` has the settings that are already known. `may_trim` says whether the sniffer is free
    /// to turn on trimming.
    pub fn observe(&mut self, field: &[u8], given: &Rules, may_trim: bool) {
        let trimmed = if may_trim {
            given.trimmed(field)
        } else {
            field
        };
        self.has_padding |= trimmed.len() < field.len();
        let (inner, is_quoted) = given.unquote(trimmed);
        if self.observe_missing_token(inner, is_quoted, given) || self.is_text() {
            return;
        }
        let text = if may_trim {
            given.trimmed(inner)
        } else {
            inner
        };
        self.has_padding_in_quotes |= text.len() < inner.len();
        if given.symbol.is_some() {
            self.symbol = given.symbol;
            self.has_given_symbol = true;
        }
        match self.choice {
            Some(choice) if choice.is_loose => self.observe_loose_value(text, given, choice),
            _ => self.observe_value(text, given),
        }
        if self.is_text() && self.has_values {
            self.counterexample = Some(excerpt(text, MAX_EXAMPLE_CHARS));
        }
        if self.example.is_none() {
            self.example = Some(excerpt(text, MAX_EXAMPLE_CHARS));
        }
        self.has_values = true;
    }

    /// Notes `text` if it may stand for a missing value, and returns whether it may.
    #[inline(always)]
    fn observe_missing_token(&mut self, text: &[u8], is_quoted: bool, given: &Rules) -> bool {
        if !text.is_empty() && given.missing.iter().any(|token| token == text) {
            if is_quoted {
                self.has_quoted_given_token = true;
            } else {
                self.has_given_token = true;
            }
            return true;
        }
        if text.len() > MAX_TOKEN_BYTES {
            return false;
        }
        let Some(index) = MISSING_TOKENS
            .iter()
            .position(|token| token.as_bytes() == text)
        else {
            return false;
        };
        if is_quoted {
            self.quoted_tokens |= 1 << index;
        } else {
            self.tokens |= 1 << index;
        }
        true
    }

    fn observe_value(&mut self, text: &[u8], given: &Rules) {
        if !self.not_bool {
            self.observe_bool(text, given);
        }
        if !self.not_time {
            // A time needs its seconds, because `12:30` is as often a score or a duration.
            self.not_time =
                text.len() < TIME_LENGTH || !matches!(strict::time(text), Some((_, [])));
        }
        if !self.not_uuid {
            self.not_uuid = strict::decode_bytes(text, DataType::Uuid, drop).is_none();
        }
        match given.symbol {
            Some(symbol) => {
                let mut scratch = Scratch::default();
                let number = loose::number(text, Some(symbol), &mut scratch);
                self.observe_number(number.unwrap_or_default(), given);
            }
            None => self.observe_number(given.without_plus(text), given),
        }
        if self.may_have_dates() {
            self.observe_date(text, given);
        }
    }

    /// Observes a value of a chosen kind, in any spelling.
    fn observe_loose_value(&mut self, text: &[u8], given: &Rules, choice: Choice) {
        match choice.family {
            Family::Number => self.observe_loose_number(text, given, choice),
            Family::Bool => {
                self.observe_bool(text, given);
                if self.not_bool && loose::bool_word(text, choice.is_declared).is_some() {
                    self.not_bool = false;
                    self.needs_loose = true;
                }
            }
            Family::Time => {
                let mut scratch = Scratch::default();
                let padded = loose::time(text, &mut scratch).unwrap_or_default();
                self.not_time = !matches!(strict::time(padded), Some((_, [])));
                self.needs_loose |= padded != text;
            }
            family if family.is_temporal() => self.observe_loose_date(text, given, choice),
            _ => self.observe_value(text, given),
        }
    }

    fn observe_loose_number(&mut self, text: &[u8], given: &Rules, choice: Choice) {
        if loose::infinity(text).is_some() {
            self.needs_loose = true;
            for numbers in &mut self.numbers {
                numbers.add_infinity();
            }
            return;
        }
        if self.symbol.is_none() {
            // Every percentage has its symbol, so the first value decides whether they are.
            let may_be_percent = choice.allows_percent && !self.has_values;
            self.symbol =
                loose::symbol_in(text).filter(|&symbol| symbol != loose::PERCENT || may_be_percent);
        }
        if self.symbol.is_none() && Digits::of(given.without_plus(text)).is_some() {
            self.observe_number(given.without_plus(text), given);
            return;
        }
        let mut scratch = Scratch::default();
        let number = loose::number(text, self.symbol, &mut scratch).unwrap_or_default();
        self.needs_loose |= number != given.without_plus(text);
        self.observe_number(number, given);
    }

    fn observe_loose_date(&mut self, text: &[u8], given: &Rules, choice: Choice) {
        let may_be_compact =
            choice.is_declared && choice.family == Family::Date && !given.has_compact_date_format();
        let compact = loose::compact_date(text).filter(|_| may_be_compact);
        match compact.or_else(|| loose::zoned_instant(text)) {
            Some(moment) => {
                self.needs_loose = true;
                self.observe_moment(moment, given);
            }
            None => self.observe_date(text, given),
        }
        self.needs_loose |= self.has_dates && choice.family == Family::WallClock;
        // No zone is guessed, so a column cannot have both instants and times without one.
        let has_local = self.has_dates || (self.has_local_timestamps && given.utc_offset.is_none());
        if self.is_asked() && self.has_instants && has_local {
            self.ruled_out_formats = ALL_FORMATS;
        }
    }

    fn observe_bool(&mut self, text: &[u8], given: &Rules) {
        let usual_words = BOOL_WORDS.as_flattened();
        match usual_words.iter().position(|word| word.as_bytes() == text) {
            Some(index) => self.bool_words |= 1 << index,
            None => self.not_bool = !given.bool_words.iter().flatten().any(|word| word == text),
        }
    }

    fn observe_number(&mut self, text: &[u8], given: &Rules) {
        let is_unmarked = text
            .iter()
            .all(|byte| byte.is_ascii_alphanumeric() || b"+-".contains(byte));
        self.has_marks |= !is_unmarked;
        let mut scratch = Scratch::default();
        // A value without marks is the same in every style, so it is read only once.
        let mut in_every_style = None;
        for (numbers, mut style) in self.numbers.iter_mut().zip(STYLES) {
            if numbers.is_ruled_out {
                continue;
            }
            // If the user gave a thousands mark, the user's style takes the place of all of them.
            if given.thousands.is_some() {
                style.decimal = given.decimal;
                style.thousands = given.thousands;
            }
            let observed = in_every_style.unwrap_or_else(|| {
                let plain = lenient::number(text, style.decimal, style.thousands, &mut scratch);
                let is_missing = |plain| {
                    given
                        .missing_numbers()
                        .any(|token| strict::are_equal_numbers(plain, token))
                };
                self.has_given_token |= plain.is_some_and(is_missing);
                let mut observed = NumberObservations::of(plain);
                // In a column that is known to hold numbers, `007` is no code.
                observed.has_leading_zero &= self.choice.is_none();
                observed
            });
            in_every_style = is_unmarked.then_some(observed);
            numbers.merge(&observed);
        }
    }

    /// Observes a value as a date or a timestamp.
    fn observe_date(&mut self, text: &[u8], given: &Rules) {
        let mut moment = Moment::strict(text);
        if moment.is_none() {
            self.needs_format = true;
            moment = self.try_formats(text, given);
        }
        if let Some(moment) = moment {
            self.observe_moment(moment, given);
        }
    }

    fn observe_moment(&mut self, moment: Moment, given: &Rules) {
        match (moment.nanos, moment.offset) {
            (None, _) => self.has_dates = true,
            (Some(_), None) => self.has_local_timestamps = true,
            (Some(_), Some(_)) => self.has_instants = true,
        }
        let assumed_offset = match moment.offset {
            Some(_) => 0,
            None => given.utc_offset.unwrap_or(0),
        };
        let nanos = moment.since_1970();
        let utc_nanos = nanos - i128::from(assumed_offset) * i128::from(NANOS_PER_SECOND);
        self.exceeds_nanos_range |= i64::try_from(utc_nanos).is_err();
        self.is_finer_than_micros |= nanos % NANOS_PER_MICRO != 0;
    }

    /// Rules out the formats that `text` does not fit, and reads it in the first that it does.
    fn try_formats(&mut self, text: &[u8], given: &Rules) -> Option<Moment> {
        // Parsing is slow to refuse a text, so this first looks for what all our formats have.
        let may_be_date = text.len() >= MIN_DATE_LENGTH
            && text
                .windows(YEAR_DIGITS)
                .any(|year| year.iter().all(u8::is_ascii_digit));
        let formats: &[&str] = match &given.date_format {
            Some(format) => &[format.as_str()],
            None if may_be_date => &DATE_FORMATS,
            None => &[],
        };
        self.has_given_format = given.date_format.is_some();
        let mut first_reading = None;
        for index in 0..DATE_FORMATS.len() {
            if self.is_format_ruled_out(index) {
                continue;
            }
            let format = formats.get(index);
            match format.and_then(|format| Moment::formatted(text, format)) {
                Some(reading) => first_reading = first_reading.or(Some(reading)),
                None => self.ruled_out_formats |= 1 << index,
            }
        }
        first_reading
    }
}
