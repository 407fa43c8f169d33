//! A dialect that has been checked, in the form that the tokenizer and the field decoders use.
//!
//! They rely on these checks: **the delimiter, the quote and the escape are distinct ASCII bytes**,
//! and none is a letter, a digit, a line end or a NUL.

use tamis_core::{Result, text};

use super::{
    error::DialectError,
    scoped::{ColumnSetting, DateFormats, split_scope, unscoped},
    settings::{Dialect, on},
};
use crate::{
    field::{lenient, loose::is_symbol, strict::Digits},
    sniff::TokenSet,
};

/// A valid dialect, with its defaults filled in.
#[derive(Clone, Debug)]
pub struct Rules {
    /// The byte that separates fields.
    pub delimiter: u8,
    /// Whether any run of spaces and tabs separates fields. The delimiter is then a space, and the
    /// rest of a run is trimmed from the field after it.
    pub whitespace: bool,
    /// The texts of the records that are skipped because they repeat the header.
    pub header_records: Vec<Vec<u8>>,
    /// Whether a Ctrl-Z as the last byte is left out.
    pub ctrl_z: bool,
    /// Whether short records are filled with missing values.
    pub pad_rows: bool,
    /// The byte that encloses a field, unless quotes are ordinary text.
    pub quote: Option<u8>,
    /// The byte that escapes the next one inside quotes, and a delimiter outside them. It is never the quote.
    pub escape: Option<u8>,
    /// Whether a quote inside an unquoted field is text.
    pub stray_quotes: bool,
    /// Whether a CR alone ends a line.
    pub cr_line_ends: bool,
    /// The bytes with which a comment line starts. They are never empty.
    pub comment: Option<Vec<u8>>,
    /// Whether records of nothing but delimiters and spaces are skipped.
    pub skip_blank: bool,
    /// Whether the spaces around a field are dropped.
    pub trim: bool,
    /// Whether text with spaces around it counts as not fitting its column, because the sniffer
    /// would have chosen to trim if it had seen that text.
    pub watches_padding: bool,
    /// The tokens for a missing value. There is at least one, and output uses the first.
    pub missing: Vec<Vec<u8>>,
    /// Whether those tokens count inside quotes too.
    pub quoted_missing: bool,
    /// Whether any of the usual tokens is missing in a column of text, if it has no quotes.
    pub quoted_text: bool,
    /// Whether a column is inferred as text if its first value is in quotes.
    pub quoted_strings: bool,
    /// In the rules of a column, the usual tokens that are said to be text.
    pub not_missing: TokenSet,
    /// The decimal mark: a point or a comma.
    pub decimal: u8,
    /// The mark between thousands.
    pub thousands: Option<char>,
    /// Whether a number may start with `+`.
    pub plus_signs: bool,
    /// The words for false, and then those for true.
    pub bool_words: [Vec<Vec<u8>>; 2],
    /// How dates are written, in the manner of `strptime`.
    pub date_format: Option<String>,
    /// Whether dates in ISO 8601 are read beside those in that format.
    pub iso_dates: bool,
    /// The offset of times that are written without one, in seconds east of UTC.
    pub utc_offset: Option<i64>,
    /// Whether a column whose type the user has chosen accepts the `loose` spellings.
    pub loose_values: bool,
    /// Whether a missing token that is a number matches any spelling of that number.
    pub missing_by_value: bool,
    /// In the rules of a column, the symbol that its numbers have.
    pub symbol: Option<char>,
    /// In the rules of a column, whether its missing tokens differ from those of the file.
    pub has_own_missing: bool,
    /// The settings that are for one column, with its name.
    pub column_settings: Vec<(String, ColumnSetting)>,
}

/// Whether a missing token may be in quotes. Between runs of spaces it may by default, because an
/// empty field can be written there in no other way.
pub(crate) fn takes_quoted_missing(dialect: &Dialect) -> bool {
    dialect.quoted_missing.unwrap_or(on(dialect.whitespace))
}

impl Rules {
    /// Checks a dialect, and fills in what it does not set.
    pub fn new(dialect: &Dialect) -> Result<Self> {
        let whitespace = on(dialect.whitespace);
        let delimiter = if whitespace {
            b' '
        } else {
            mark("delimiter", dialect.delimiter.unwrap_or(','))?
        };
        let quote = quote_of(dialect)?;
        let escape = escape_of(dialect, quote)?;
        let decimal = decimal_of(dialect)?;
        if quote == Some(delimiter) || escape == Some(delimiter) || quote == Some(b' ') {
            return Err(DialectError::ConflictingMarks.into());
        }
        check_number_marks(decimal, dialect.thousands)?;
        let missing = missing_tokens_of(dialect, delimiter, quote)?;
        let bool_words = bool_words_of(dialect)?;
        let comment = dialect.comment.clone().filter(|prefix| !prefix.is_empty());
        let date_formats = dialect
            .date_format
            .as_ref()
            .map_or(&[][..], DateFormats::entries);
        Ok(Self {
            delimiter,
            whitespace,
            header_records: Vec::new(),
            ctrl_z: on(dialect.ctrl_z),
            pad_rows: on(dialect.pad_rows),
            quote,
            escape,
            stray_quotes: on(dialect.stray_quotes),
            cr_line_ends: on(dialect.cr_line_ends),
            comment: comment.map(String::into_bytes),
            skip_blank: on(dialect.skip_blank),
            trim: on(dialect.trim) || whitespace,
            watches_padding: false,
            missing,
            quoted_missing: takes_quoted_missing(dialect),
            quoted_text: on(dialect.quoted_text),
            quoted_strings: on(dialect.quoted_strings),
            not_missing: TokenSet::default(),
            iso_dates: dialect.iso_dates.unwrap_or(true),
            decimal,
            thousands: dialect.thousands,
            plus_signs: on(dialect.plus_signs),
            bool_words,
            date_format: unscoped(date_formats).next().cloned(),
            loose_values: on(dialect.loose_values),
            missing_by_value: on(dialect.missing_by_value),
            symbol: None,
            has_own_missing: false,
            column_settings: column_settings(dialect)?,
            utc_offset: utc_offset_of(dialect)?,
        })
    }

    /// Whether every quote opens or closes a field. If so, a byte is inside quotes exactly when an
    /// odd number of quotes come before it.
    pub fn has_parity(&self) -> bool {
        !self.stray_quotes && self.escape.is_none() && self.comment.is_none() && !self.cr_line_ends
    }

    /// Whether trimming would drop this byte.
    #[inline(always)]
    pub fn is_space(&self, byte: u8) -> bool {
        (byte == b' ' || byte == b'\t') && (byte != self.delimiter || self.whitespace)
    }

    /// A number without its leading plus, if the dialect allows one.
    pub fn without_plus<'a>(&self, text: &'a [u8]) -> &'a [u8] {
        text.strip_prefix(b"+")
            .filter(|rest| self.plus_signs && !rest.starts_with(b"-"))
            .unwrap_or(text)
    }

    /// The missing tokens that match by value.
    pub fn missing_numbers(&self) -> impl Iterator<Item = &[u8]> {
        let tokens = self.missing.iter().map(Vec::as_slice);
        tokens.filter(|token| self.missing_by_value && Digits::of(token).is_some())
    }

    /// Whether the date format has nothing between its parts, as `%d%m%Y` has.
    pub fn has_compact_date_format(&self) -> bool {
        let is_compact =
            |format: &String| format.chars().all(|c| c == '%' || c.is_ascii_alphabetic());
        self.date_format.as_ref().is_some_and(is_compact)
    }

    /// Whether this text is a missing token of the file or of some column.
    pub fn has_token(&self, text: &[u8]) -> bool {
        let is_token = |(_, setting): &(String, ColumnSetting)| matches!(setting, ColumnSetting::Missing(token) if token.as_bytes() == text);
        self.is_missing(text, false) || self.column_settings.iter().any(is_token)
    }

    /// Whether a field with this text stands for a missing value.
    #[inline(always)]
    pub fn is_missing(&self, text: &[u8], quoted: bool) -> bool {
        (!quoted || self.quoted_missing)
            && self.missing.iter().any(|token| text::is_token(text, token))
    }
}

/// The byte of a character that gives a file its structure. `role` names it in the error.
fn mark(role: &'static str, found: char) -> Result<u8, DialectError> {
    if found.is_ascii() && !found.is_alphanumeric() && !matches!(found, '\0' | '\r' | '\n') {
        Ok(found as u8)
    } else {
        Err(DialectError::InvalidMark { role, found })
    }
}

fn quote_of(dialect: &Dialect) -> Result<Option<u8>, DialectError> {
    let quote = mark("quote", dialect.quote.unwrap_or('"'))?;
    if on(dialect.no_quotes) {
        return Ok(None);
    }
    Ok(Some(quote))
}

fn escape_of(dialect: &Dialect, quote: Option<u8>) -> Result<Option<u8>, DialectError> {
    let Some(escape) = dialect.escape else {
        return Ok(None);
    };
    let escape = mark("escape", escape)?;
    // A quote that escapes itself is a doubled quote, which strict CSV already has.
    if Some(escape) == quote {
        return Ok(None);
    }
    Ok(Some(escape))
}

fn decimal_of(dialect: &Dialect) -> Result<u8, DialectError> {
    let default = match dialect.thousands {
        Some('.') => ',',
        _ => '.',
    };
    mark("decimal mark", dialect.decimal.unwrap_or(default))
}

fn check_number_marks(decimal: u8, thousands: Option<char>) -> Result<(), DialectError> {
    let is_part_of_number = |c: char| c == char::from(decimal) || c.is_alphanumeric() || c == '-';
    if !matches!(decimal, b'.' | b',') || thousands.is_some_and(is_part_of_number) {
        return Err(DialectError::InvalidNumberMarks);
    }
    Ok(())
}

fn words_or(words: Option<&[String]>, default: &str) -> Vec<Vec<u8>> {
    match words {
        None | Some([]) => vec![default.as_bytes().to_vec()],
        Some(words) => words.iter().map(|word| word.as_bytes().to_vec()).collect(),
    }
}

/// A token must need no quotes, either in this dialect or in the strict CSV that is written.
fn missing_tokens_of(
    dialect: &Dialect,
    delimiter: u8,
    quote: Option<u8>,
) -> Result<Vec<Vec<u8>>, DialectError> {
    let entries = dialect.missing.as_deref().unwrap_or_default();
    for byte in entries
        .iter()
        .flat_map(|entry| split_scope(entry).1.bytes())
    {
        if b",\"\r\n\0".contains(&byte) || byte == delimiter || Some(byte) == quote {
            return Err(DialectError::InvalidMissingToken);
        }
    }
    let shared: Vec<String> = unscoped(entries).cloned().collect();
    Ok(words_or(Some(&shared), ""))
}

fn bool_words_of(dialect: &Dialect) -> Result<[Vec<Vec<u8>>; 2], DialectError> {
    let false_words = words_or(dialect.false_words.as_deref(), "false");
    let true_words = words_or(dialect.true_words.as_deref(), "true");
    let has_empty_word = false_words.iter().chain(&true_words).any(Vec::is_empty);
    let has_shared_word = false_words.iter().any(|word| true_words.contains(word));
    if has_empty_word || has_shared_word {
        return Err(DialectError::InvalidBoolWord);
    }
    Ok([false_words, true_words])
}

fn utc_offset_of(dialect: &Dialect) -> Result<Option<i64>, DialectError> {
    let Some(text) = &dialect.utc_offset else {
        return Ok(None);
    };
    match lenient::offset(text.as_bytes()) {
        Some(seconds) => Ok(Some(seconds)),
        None => Err(DialectError::InvalidOffset(text.clone())),
    }
}

/// Each setting of a dialect that is for one column, with the name of that column.
fn column_settings(dialect: &Dialect) -> Result<Vec<(String, ColumnSetting)>, DialectError> {
    let mut settings = Vec::new();
    for entry in dialect.missing.iter().flatten() {
        if let (Some(name), token) = split_scope(entry) {
            settings.push((name.into(), ColumnSetting::Missing(token.into())));
        }
    }
    for entry in dialect.not_missing.iter().flatten() {
        let (Some(name), token) = split_scope(entry) else {
            return Err(DialectError::UnscopedToken(entry.clone()));
        };
        settings.push((name.into(), ColumnSetting::NotMissing(token.into())));
    }
    for entry in dialect.date_format.iter().flat_map(DateFormats::entries) {
        if let (Some(name), format) = split_scope(entry) {
            settings.push((name.into(), ColumnSetting::DateFormat(format.into())));
        }
    }
    for entry in dialect.symbol.iter().flatten() {
        let (name, text) = split_scope(entry);
        let symbol = text.parse().ok().filter(|&symbol| is_symbol(symbol));
        let (Some(name), Some(symbol)) = (name, symbol) else {
            return Err(DialectError::InvalidSymbol(entry.clone()));
        };
        settings.push((name.into(), ColumnSetting::Symbol(symbol)));
    }
    Ok(settings)
}
