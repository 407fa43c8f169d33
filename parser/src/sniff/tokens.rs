//! The words that may stand for a missing value, and which of them a column holds.
//!
//! In a column of text such a word may be a value: `NA` is Namibia among other codes of two capitals.
//! So a column also notes **which tokens are like its other values**.

use std::ops::{BitAnd, BitOr, BitOrAssign, Sub};

use super::spellings::{MAX_TOKEN_BYTES, MISSING_TOKENS};

/// How databases write a missing value.
pub const NULL_MARKER: &[u8] = b"\\N";

/// A code, such as `EMEA`, has no small letter and no more bytes than this.
const MAX_CODE_BYTES: usize = 5;

/// A column is not one of codes if fewer than one value in so many is a code.
const VALUES_PER_CODE: usize = 4;

/// The [`MISSING_TOKENS`] as numbers, which are quicker to compare.
const PACKED_TOKENS: [u64; MISSING_TOKENS.len()] = {
    let mut tokens = [0; MISSING_TOKENS.len()];
    let mut index = 0;
    while index < tokens.len() {
        tokens[index] = packed(MISSING_TOKENS[index].as_bytes());
        index += 1;
    }
    tokens
};

/// A short text as a number: a 1, and then its bytes.
const fn packed(mut text: &[u8]) -> u64 {
    let mut number = 1;
    while let [byte, rest @ ..] = text {
        number = number << u8::BITS | *byte as u64;
        text = rest;
    }
    number
}

/// Some of the [`MISSING_TOKENS`], with a bit for each.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TokenSet(u32);

impl TokenSet {
    /// The empty text, which is the first token.
    pub const EMPTY_TEXT: Self = Self(1);

    /// The [`NULL_MARKER`], which is no value in any column.
    pub const NEVER_TEXT: Self = Self::of(NULL_MARKER);

    /// The tokens that are like codes in capitals.
    const CODES: Self = Self(Self::of(b"NA").0 | Self::of(b"NAN").0);

    /// The set of the token with this text, which is empty if there is none.
    #[inline]
    pub const fn of(text: &[u8]) -> Self {
        if text.len() > MAX_TOKEN_BYTES || matches!(text, [b'0'..=b'9' | b'-', ..]) {
            return Self(0);
        }
        let mut index = 0;
        while index < PACKED_TOKENS.len() {
            if PACKED_TOKENS[index] == packed(text) {
                return Self(1 << index);
            }
            index += 1;
        }
        Self(0)
    }

    /// The set of the tokens among some texts.
    pub fn of_all<'a>(texts: impl Iterator<Item = &'a [u8]>) -> Self {
        texts.fold(Self::default(), |all, text| all | Self::of(text))
    }

    /// The tokens that could be another value of the same sort as `value`.
    fn resembling(value: &[u8]) -> Self {
        let is_word = |byte: &u8| byte.is_ascii_lowercase() || *byte == b' ' || !byte.is_ascii();
        match value {
            [b'A'..=b'Z', b'A'..=b'Z'] => const { Self::of(b"NA") },
            [b'a'..=b'z', b'a'..=b'z'] => const { Self::of(b"na") },
            [b'A'..=b'Z', b'A'..=b'Z', b'A'..=b'Z'] => const { Self::of(b"NAN") },
            [b'A'..=b'Z' | b'a'..=b'z', second, third, ..] if is_word(second) && is_word(third) => {
                const { Self::of(b"None") }
            }
            _ => Self::default(),
        }
    }

    /// Whether it has no token.
    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    /// Whether it has the token with this text.
    pub fn contains(self, text: &[u8]) -> bool {
        !self.is_empty() && !(self & Self::of(text)).is_empty()
    }

    /// The texts of its tokens, in the order of the list.
    pub fn texts(self) -> impl Iterator<Item = &'static str> {
        (0..MISSING_TOKENS.len())
            .filter(move |index| self.0 >> index & 1 == 1)
            .map(|index| MISSING_TOKENS[index])
    }
}

impl BitOr for TokenSet {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitOrAssign for TokenSet {
    fn bitor_assign(&mut self, other: Self) {
        self.0 |= other.0;
    }
}

impl BitAnd for TokenSet {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl Sub for TokenSet {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }
}

/// What the fields of one column have shown of missing values.
#[derive(Clone, Copy, Debug, Default)]
pub struct TokenObservations {
    /// The tokens that were seen without quotes.
    pub bare: TokenSet,
    /// Those of them that were in the sample.
    pub bare_in_sample: TokenSet,
    /// The tokens that were seen in quotes.
    pub quoted: TokenSet,
    /// The tokens that are like some value of the column.
    resembled: TokenSet,
    /// The values, and those of them that are codes.
    values: usize,
    codes: usize,
    /// Whether codes were the exception in the sample, as `QA` is among the titles of jobs.
    are_codes_odd: bool,
    /// The tokens that the query or the user names as text.
    pub named: TokenSet,
    /// Whether a token that the user gave was seen without quotes.
    pub has_given: bool,
    /// Whether one was seen in quotes.
    pub has_quoted_given: bool,
}

impl TokenObservations {
    /// Settles what rests on all the fields of the sample.
    pub fn end_sample(&mut self) {
        self.bare_in_sample = self.bare;
        self.are_codes_odd = self.codes * VALUES_PER_CODE < self.values;
    }

    /// The tokens that are like the column's other values.
    pub fn alike(&self) -> TokenSet {
        if self.are_codes_odd {
            self.resembled - TokenSet::CODES
        } else {
            self.resembled
        }
    }

    /// Notes `text` if it may stand for a missing value, and returns whether it may. `given` are
    /// the tokens of the user's.
    #[inline(always)]
    pub fn observe(&mut self, text: &[u8], is_quoted: bool, given: &[Vec<u8>]) -> bool {
        if !text.is_empty() && given.iter().any(|token| token == text) {
            self.has_quoted_given |= is_quoted;
            self.has_given |= !is_quoted;
            return true;
        }
        let token = TokenSet::of(text);
        if token.is_empty() {
            self.resembled |= TokenSet::resembling(text);
            let is_code = text.len() <= MAX_CODE_BYTES && !text.iter().any(u8::is_ascii_lowercase);
            self.values += 1;
            self.codes += usize::from(is_code);
        } else if is_quoted {
            self.quoted |= token;
        } else {
            self.bare |= token;
        }
        !token.is_empty()
    }
}
