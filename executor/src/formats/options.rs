//! How rows are written: a format, and the settings that go with it.

use tamis_core::Result;

use super::{
    error::FormatError,
    format::OutputFormat,
    list::{Format, output_format},
    text::TextOutput,
};

/// A format and its settings. A [`Format`] on its own makes one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct WriteOptions {
    pub(crate) format: Format,
    delimiter: Option<char>,
    missing: Option<String>,
}

impl From<Format> for WriteOptions {
    fn from(format: Format) -> Self {
        Self::new(format)
    }
}

impl WriteOptions {
    /// A format with its usual settings.
    pub fn new(format: Format) -> Self {
        Self {
            format,
            delimiter: None,
            missing: None,
        }
    }

    /// The character between the fields of CSV. It must be ASCII, and no quote or line end.
    pub fn delimiter(mut self, delimiter: char) -> Self {
        self.delimiter = Some(delimiter);
        self
    }

    /// What CSV and TSV have for a missing value; by default the first missing token of the input.
    pub fn missing(mut self, token: impl Into<String>) -> Self {
        self.missing = Some(token.into());
        self
    }

    pub(crate) fn is_for_spreadsheet(&self) -> bool {
        self.format == Format::SpreadsheetCsv
    }

    /// Calls `write` with the writer that these settings call for.
    pub(crate) fn with_writer<T>(
        &self,
        write: impl FnOnce(&dyn OutputFormat) -> Result<T>,
    ) -> Result<T> {
        let usual = output_format(self.format);
        if self.delimiter.is_none() && self.missing.is_none() {
            return write(usual);
        }
        let Some(style) = self.format.delimited_style() else {
            return Err(FormatError::NotDelimited(usual.title()).into());
        };
        let delimiter = match self.delimiter {
            Some(mark) if !mark.is_ascii() || "\"\r\n\0".contains(mark) => {
                return Err(FormatError::BadDelimiter(mark).into());
            }
            mark => mark.map(|mark| mark as u8),
        };
        write(&TextOutput {
            style,
            delimiter,
            missing: self.missing.as_deref(),
        })
    }
}
