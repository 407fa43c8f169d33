//! The spellings that the sniffer tries: of missing values, Bools, numbers and dates.
//!
//! Observations refer to them by index, often as a bit in a set, and the earlier of two that fit
//! equally is chosen. So **the order of each list matters**.

/// The texts that may stand for a missing value.
pub const MISSING_TOKENS: [&str; 17] = [
    "", "NA", "N/A", "n/a", "#N/A", "null", "NULL", "Null", "NaN", "nan", "None", "<NA>", "NaT",
    "\\N", "na", "NAN", ".",
];

/// The length of the longest of the [`MISSING_TOKENS`]. A longer field need not be compared with them.
pub const MAX_TOKEN_BYTES: usize = 4;

/// The ways to write a Bool: in lower case, with a capital, and in upper case.
pub const BOOL_CASES: usize = 3;

/// The words for false and then those for true, each in the same order of cases.
pub const BOOL_WORDS: [[&str; BOOL_CASES]; 2] =
    [["false", "False", "FALSE"], ["true", "True", "TRUE"]];

/// The marks with which numbers are written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NumberStyle {
    /// The decimal mark.
    pub decimal: u8,
    /// The mark between groups of three digits, if there is one.
    pub thousands: Option<char>,
}

impl NumberStyle {
    /// The style with these marks.
    pub const fn new(decimal: u8, thousands: Option<char>) -> Self {
        Self { decimal, thousands }
    }
}

/// The styles of numbers, the plainest first.
pub const STYLES: [NumberStyle; 7] = [
    NumberStyle::new(b'.', None),
    NumberStyle::new(b',', None),
    NumberStyle::new(b'.', Some(',')),
    NumberStyle::new(b',', Some('.')),
    NumberStyle::new(b',', Some(' ')),
    NumberStyle::new(b'.', Some(' ')),
    NumberStyle::new(b'.', Some('\'')),
];

/// The index of the strict dialect's style in [`STYLES`].
pub const PLAIN_STYLE: usize = 0;

/// The `strptime` formats of dates. Each has a day, a month and a year of four digits.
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

/// The pairs of indexes in [`DATE_FORMATS`] that differ only in whether the day or the month comes
/// first. The format with the day first is the first of each pair.
pub const DAY_MONTH_PAIRS: [[usize; 2]; 2] = [[3, 4], [6, 7]];

/// Formats that are never guessed, because a year of two digits or a bare number has too many
/// readings, or because they name no day. They are offered as advice for the values that they fit.
pub const ADVISED_DATE_FORMATS: [&str; 14] = [
    "%m/%d/%y", "%d/%m/%y", "%y/%m/%d", "%d.%m.%y", "%m-%d-%y", "%d-%m-%y", "%y-%m-%d", "%d-%b-%y",
    "%b-%y", "%m/%Y", "%b %Y", "%Y %b", "%Y%m%d", "%s",
];
