//! How a file departs from strict CSV.

use std::fmt;

/// How a file departs from strict CSV. What it leaves unsaid is strict, or is left to the sniffer
/// if the scan sniffs. It prints as command-line flags.
///
/// ```
/// use tamis::{Dialect, Input, Scan};
///
/// let dialect = Dialect::new().delimiter(';').decimal(',').missing(["NA"]);
/// let scan = Scan::csv(Input::reader(&b"n;price\n1;2,5\n2;NA\n"[..]), "n: Int64 \n price: Float64?".parse()?);
/// assert_eq!(scan.dialect(dialect).summarize()?.mean("price")?, 2.5);
/// # Ok::<(), tamis::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Dialect(pub(crate) tamis_parser::dialect::Dialect);

macro_rules! settings {
    ($($(#[$doc:meta])* $name:ident: $type:ty $(=> $convert:path)?,)*) => {$(
        $(#[$doc])*
        pub fn $name(mut self, $name: $type) -> Self {
            self.0.$name = Some($($convert)?($name));
            self
        }
    )*};
}

#[allow(unused_parens)]
impl Dialect {
    /// A dialect that says nothing.
    pub fn new() -> Self {
        Self::default()
    }

    settings! {
        /// The text encoding, by a label such as `windows-1252` or `utf-16le`.
        encoding: impl Into<String> => Into::into,
        /// What separates fields: one ASCII character.
        delimiter: char,
        /// What encloses a field.
        quote: char,
        /// Whether quotes are only text.
        no_quotes: bool,
        /// What makes the next character plain inside quotes.
        escape: char,
        /// Whether a quote inside an unquoted field is text.
        stray_quotes: bool,
        /// Whether a CR alone ends a line.
        cr_line_ends: bool,
        /// What starts a line that is a comment.
        comment: impl Into<String> => Into::into,
        /// The lines above the header.
        skip_lines: u64,
        /// The lines below the table, not counting empty ones.
        skip_footer: u64,
        /// Whether records of nothing but delimiters and spaces are skipped.
        skip_blank: bool,
        /// Whether the first record is data.
        no_header: bool,
        /// Whether the header is matched by name, in any order and letter case, with extra columns
        /// allowed.
        loose_header: bool,
        /// Whether the header lacks a name for the first column.
        row_labels: bool,
        /// Whether a row of units follows the header.
        units_row: bool,
        /// Whether a delimiter ends every record.
        trailing_delimiter: bool,
        /// Whether spaces around a field are dropped.
        trim: bool,
        /// What stands for a missing value. CSV output uses the first.
        missing: impl IntoIterator<Item = impl AsRef<str>> => crate::names,
        /// Whether those tokens count in quotes too.
        quoted_missing: bool,
        /// The decimal mark: a point or a comma.
        decimal: char,
        /// The mark between thousands.
        thousands: char,
        /// Whether a number may start with `+`. It is never guessed, because telephone numbers do
        /// too.
        plus_signs: bool,
        /// The words for true.
        true_words: impl IntoIterator<Item = impl AsRef<str>> => crate::names,
        /// The words for false.
        false_words: impl IntoIterator<Item = impl AsRef<str>> => crate::names,
        /// How dates are written, in the manner of `strptime`: `%d/%m/%Y`.
        date_format: impl Into<String> => Into::into,
        /// The offset of times that are written without one: `+01:00`, or `Z`.
        utc_offset: impl Into<String> => Into::into,
    }
}

impl fmt::Display for Dialect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.flags())
    }
}
