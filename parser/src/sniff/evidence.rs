//! Every reading that all the fields of a column allow.

use tamis_core::{error::excerpt, types::DataType};
use tamis_units::exact::FloatWidth;

use crate::{
    dialect::Rules,
    field::{
        lenient::{self, Moment, Scratch},
        strict::{self, Digits},
    },
};

/// What may stand for a gap.
pub const TOKENS: [&str; 16] = [
    "", "NA", "N/A", "n/a", "#N/A", "null", "NULL", "Null", "NaN", "nan", "None", "<NA>", "NaT",
    "\\N", "na", "NAN",
];

/// For false, and for true.
pub const BOOL_WORDS: [[&str; 3]; 2] = [["false", "False", "FALSE"], ["true", "True", "TRUE"]];

/// Decimal and thousands marks, the plainest first.
pub const STYLES: [(u8, Option<char>); 7] = [
    (b'.', None),
    (b',', None),
    (b'.', Some(',')),
    (b',', Some('.')),
    (b',', Some(' ')),
    (b'.', Some(' ')),
    (b'.', Some('\'')),
];

pub const DATE_FORMATS: [&str; 15] = [
    "%Y-%m-%d",
    "%Y/%m/%d",
    "%Y.%m.%d",
    "%d/%m/%Y",
    "%m/%d/%Y",
    "%d.%m.%Y",
    "%d-%m-%Y",
    "%m-%d-%Y",
    "%d %b %Y",
    "%d-%b-%Y",
    "%b %d, %Y",
    "%b %d %Y",
    "%d %B %Y",
    "%B %d, %Y",
    "%d. %m. %Y",
];

/// What the numbers of a column are like, in one style.
#[derive(Clone, Copy, Debug, Default)]
pub struct Numbers {
    pub refuted: bool,
    pub leading_zero: bool,
    pub real: bool,
    pub exponent: bool,
    pub beyond_floats: bool,
    pub beyond_int64: bool,
    pub whole_digits: usize,
    pub fraction_digits: usize,
}

#[derive(Clone, Debug, Default)]
pub struct TypeObservations {
    pub has_values: bool,
    /// Bit sets over [`TOKENS`].
    pub tokens: u16,
    pub quoted_tokens: u16,
    /// Whether a token that the dialect already names was seen, without quotes and in them.
    pub given_token: [bool; 2],
    pub padded: bool,
    pub padded_in_quotes: bool,
    pub numbers: [Numbers; STYLES.len()],
    /// Whether a number has any mark, so that styles could disagree on it.
    pub marked: bool,
    pub not_bool: bool,
    pub bool_words: u8,
    pub not_time: bool,
    pub not_uuid: bool,
    /// A bit set over `DATE_FORMATS`. With a format given, only bit 0 is used.
    pub refuted_formats: u16,
    pub needs_format: bool,
    /// Whether a date alone, a wall-clock time and an instant were seen.
    pub moments: [bool; 3],
    pub beyond_nanos: bool,
    pub finer_than_micros: bool,
    /// A value, and the value that made the column text although one before it was not.
    pub example: Option<String>,
    pub misfit: Option<String>,
}

impl TypeObservations {
    /// Whether no reading but text is left.
    pub fn is_text(&self) -> bool {
        self.not_bool
            && self.not_time
            && self.not_uuid
            && !self.may_be_moment()
            && self.numbers.iter().all(|numbers| numbers.refuted)
    }

    pub fn may_be_moment(&self) -> bool {
        self.refuted_formats.count_ones() < DATE_FORMATS.len() as u32
    }

    /// Takes in a field as it stands in the file. `given` holds what the user has settled.
    pub fn observe(&mut self, field: &[u8], given: &Rules, may_trim: bool) {
        let bare = if may_trim {
            given.trimmed(field)
        } else {
            field
        };
        let (inner, quoted) = given.unwrap(bare);
        self.padded |= bare.len() < field.len();
        let token = (inner.len() <= 4)
            .then(|| TOKENS.iter().position(|token| token.as_bytes() == inner))
            .flatten();
        match token {
            _ if !inner.is_empty() && given.missing.iter().any(|token| token == inner) => {
                self.given_token[usize::from(quoted)] = true
            }
            Some(token) if quoted => self.quoted_tokens |= 1 << token,
            Some(token) => self.tokens |= 1 << token,
            None if self.is_text() => {}
            None => {
                let text = if may_trim {
                    given.trimmed(inner)
                } else {
                    inner
                };
                self.padded_in_quotes |= text.len() < inner.len();
                self.observe_value(text, given);
                if self.is_text() && self.has_values {
                    self.misfit = Some(excerpt(text, 40));
                }
                self.example.get_or_insert_with(|| excerpt(text, 40));
                self.has_values = true;
            }
        }
    }

    fn observe_value(&mut self, text: &[u8], given: &Rules) {
        let is_given_word = || given.bool_words.iter().flatten().any(|word| word == text);
        match BOOL_WORDS
            .as_flattened()
            .iter()
            .position(|word| !self.not_bool && word.as_bytes() == text)
        {
            Some(word) => self.bool_words |= 1 << word,
            None => self.not_bool = self.not_bool || !is_given_word(),
        }
        // `12:30` alone is as often a score or a duration.
        self.not_time =
            self.not_time || text.len() < 8 || !matches!(strict::time(text), Some((_, [])));
        self.not_uuid = self.not_uuid || strict::decode_bytes(text, DataType::Uuid, drop).is_none();
        self.observe_number(given.without_plus(text), given);
        if self.may_be_moment() {
            self.observe_moment(text, given);
        }
    }

    fn observe_number(&mut self, text: &[u8], given: &Rules) {
        let unmarked = text
            .iter()
            .all(|byte| byte.is_ascii_alphanumeric() || b"+-".contains(byte));
        self.marked |= !unmarked;
        let (mut scratch, mut shared) = (Scratch::default(), None);
        for (numbers, (decimal, thousands)) in self
            .numbers
            .iter_mut()
            .zip(STYLES)
            .filter(|(numbers, _)| !numbers.refuted)
        {
            // The plain style stands for the user's own, if that has a thousands mark.
            let (decimal, thousands) = if given.thousands.is_some() {
                (given.decimal, given.thousands)
            } else {
                (decimal, thousands)
            };
            let seen = shared.unwrap_or_else(|| {
                Numbers::of(lenient::number(text, decimal, thousands, &mut scratch))
            });
            shared = unmarked.then_some(seen);
            numbers.merge(&seen);
        }
    }

    fn observe_moment(&mut self, text: &[u8], given: &Rules) {
        let mut moment = Moment::strict(text);
        if moment.is_none() {
            self.needs_format = true;
            // Each of our formats has a day, a month and four digits of a year. Parsing is slow to
            // say no.
            let may_be_date = text.len() >= 8
                && text
                    .windows(4)
                    .any(|year| year.iter().all(u8::is_ascii_digit));
            for (index, format) in DATE_FORMATS.iter().enumerate() {
                let format = given
                    .date_format
                    .as_deref()
                    .map_or(may_be_date.then_some(*format), |given| {
                        (index == 0).then_some(given)
                    });
                let read = format
                    .filter(|_| self.refuted_formats >> index & 1 == 0)
                    .and_then(|format| Moment::formatted(text, format));
                self.refuted_formats |= u16::from(read.is_none()) << index;
                moment = moment.or(read);
            }
        }
        if let Some(moment) = moment {
            self.moments[usize::from(moment.nanos.is_some())
                + usize::from(moment.nanos.is_some() && moment.offset.is_some())] = true;
            let offset = i128::from(
                given
                    .utc_offset
                    .filter(|_| moment.offset.is_none())
                    .unwrap_or(0),
            ) * 1_000_000_000;
            self.beyond_nanos |= i64::try_from(moment.since_1970() - offset).is_err();
            self.finer_than_micros |= moment.since_1970() % 1000 != 0;
        }
    }

    /// Takes in the evidence from rows that follow these.
    pub fn merge(&mut self, later: &Self) {
        let had_another_type = self.has_values && !self.is_text();
        self.tokens |= later.tokens;
        self.quoted_tokens |= later.quoted_tokens;
        self.bool_words |= later.bool_words;
        self.refuted_formats |= later.refuted_formats;
        self.numbers
            .iter_mut()
            .zip(&later.numbers)
            .for_each(|(numbers, later)| numbers.merge(later));
        self.moments
            .iter_mut()
            .zip(later.moments)
            .chain(self.given_token.iter_mut().zip(later.given_token))
            .for_each(|(seen, also)| *seen |= also);
        self.has_values |= later.has_values;
        self.padded |= later.padded;
        self.padded_in_quotes |= later.padded_in_quotes;
        self.marked |= later.marked;
        self.not_bool |= later.not_bool;
        self.not_time |= later.not_time;
        self.not_uuid |= later.not_uuid;
        self.needs_format |= later.needs_format;
        self.beyond_nanos |= later.beyond_nanos;
        self.finer_than_micros |= later.finer_than_micros;
        if had_another_type && self.is_text() {
            self.misfit = later.misfit.clone().or_else(|| later.example.clone());
        } else if self.example.is_none() {
            (self.example, self.misfit) = (later.example.clone(), later.misfit.clone());
        }
    }
}

impl Numbers {
    fn of(text: Option<&[u8]>) -> Self {
        let finite = |digits: &Digits<'_>| {
            (!digits.exponent && digits.whole.len() < 300)
                || text
                    .and_then(|text| strict::float(text, FloatWidth::Double))
                    .is_some()
        };
        let Some(digits) = text.and_then(Digits::of).filter(finite) else {
            return Self {
                refuted: true,
                ..Self::default()
            };
        };
        Self {
            refuted: false,
            leading_zero: digits.has_leading_zero(),
            real: digits.fraction.is_some() || digits.exponent,
            exponent: digits.exponent,
            beyond_floats: digits.is_beyond_floats(),
            beyond_int64: digits.whole.len() > 18
                && text
                    .and_then(strict::integer)
                    .is_none_or(|int| i64::try_from(int).is_err()),
            whole_digits: digits.whole.len(),
            fraction_digits: digits.fraction.map_or(0, <[u8]>::len),
        }
    }

    fn merge(&mut self, other: &Self) {
        self.refuted |= other.refuted;
        self.leading_zero |= other.leading_zero;
        self.real |= other.real;
        self.exponent |= other.exponent;
        self.beyond_floats |= other.beyond_floats;
        self.beyond_int64 |= other.beyond_int64;
        self.whole_digits = self.whole_digits.max(other.whole_digits);
        self.fraction_digits = self.fraction_digits.max(other.fraction_digits);
    }

    /// The type that holds every one of them without loss.
    pub fn data_type(&self) -> Option<DataType> {
        match self {
            Self { refuted: true, .. }
            | Self {
                leading_zero: true, ..
            } => None,
            Self {
                real: false,
                beyond_int64: false,
                ..
            } => Some(DataType::Int64),
            Self {
                real: true,
                beyond_floats: false,
                ..
            } => Some(DataType::Float64),
            Self {
                exponent: false, ..
            } if self.whole_digits + self.fraction_digits <= 38 => {
                Some(DataType::Decimal(38, self.fraction_digits as u8))
            }
            _ => None,
        }
    }
}
