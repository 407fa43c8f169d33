//! Reads the start of the first input, from which `infer` makes its first guess.
//!
//! **Sampling must not consume the input.** It only peeks, so the run reads the same bytes again.

use std::{
    io::{Cursor, Read},
    sync::Arc,
};

use encoding_rs::Encoding;
use tamis_core::{Result, budget::Budget};
use tamis_parser::{
    csv::BOM,
    dialect::{Dialect, Rules},
    sniff::foreign_text,
};

use super::{
    error::CsvError,
    header::Header,
    input::{decode, refuse_other_formats},
};
use crate::{
    io::input::InputFile,
    runtime::{context::Context, memory::Share},
};

/// The sample of a file that can be read again. It is small, because a pass corrects a wrong guess.
pub const FILE_SAMPLE_BYTES: usize = 64 << 10;

/// The sample for a preview, which does not look at the rest of the file.
pub const PREVIEW_SAMPLE_BYTES: usize = 256 << 10;

/// The sample of a stream. It is large, because a stream cannot be read again with a better guess.
pub const STREAM_SAMPLE_BYTES: usize = 1 << 20;

/// The line ends that a sample needs below the skipped lines, to show a header and a few rows.
const MIN_SAMPLE_LINES: u64 = 8;

/// A sample with too few lines is read again, this many times as long.
const GROWTH_FACTOR: usize = 4;

/// A sample stops growing at this size, even if the budget is large.
const MAX_SAMPLE_BYTES: usize = 16 << 20;

/// The memory that the decoders of a sample may take even under a smaller budget. The run itself
/// reports a budget that is too small for them.
const MIN_DECODER_BYTES: usize = 4 << 20;

/// The length of a byte order mark in UTF-16.
const UTF16_BOM_BYTES: usize = 2;

/// The start of an input's text, without a BOM.
pub struct Sample {
    /// The text, which may end in the middle of a record.
    pub text: Vec<u8>,
    /// Whether it is all of the input.
    pub is_whole: bool,
}

impl Sample {
    /// Reads at least `min_bytes` and a few lines. With `sniff`, a UTF-16 BOM sets the encoding of
    /// `dialect`.
    pub fn read(
        input: &InputFile,
        dialect: &mut Dialect,
        sniff: bool,
        min_bytes: usize,
        context: &Arc<Context>,
    ) -> Result<Self> {
        let min_lines = MIN_SAMPLE_LINES.saturating_add(dialect.skip_lines.unwrap_or(0));
        let max_bytes = Share::SAMPLE.of(&context.budget).min(MAX_SAMPLE_BYTES);
        let mut wanted = min_bytes;
        loop {
            let raw = input.peek(wanted, context)?;
            let has_all_bytes = raw.len() < wanted;
            let budget = Budget::new(context.budget.limit().max(MIN_DECODER_BYTES));
            let mut text = Vec::with_capacity(raw.len());
            let reader = decode(Box::new(Cursor::new(raw)), dialect, &mut budget.open())?;
            // An error here may only mean that the sample cut a compressed block or a character.
            // The run reports real damage, at its place.
            let outcome = reader.take(wanted as u64).read_to_end(&mut text);
            refuse_other_formats(&text)?;
            if sniff
                && dialect.encoding.is_none()
                && let Some((encoding, UTF16_BOM_BYTES)) = Encoding::for_bom(&text)
            {
                dialect.encoding = Some(encoding.name().to_lowercase());
                continue;
            }

            let is_whole = has_all_bytes && text.len() < wanted;
            let lines = memchr::memchr2_iter(b'\n', b'\r', &text).count() as u64;
            if is_whole || lines >= min_lines || wanted >= max_bytes {
                if text.is_empty() && has_all_bytes {
                    outcome?;
                }
                if text.starts_with(BOM) {
                    text.drain(..BOM.len());
                }
                // A delimiter that the user gave says that this is a table, whatever it looks like.
                if sniff
                    && dialect.delimiter.is_none()
                    && let Some(title) = foreign_text(&text)
                {
                    return Err(CsvError::ForeignText { title }.into());
                }
                return Ok(Self { text, is_whole });
            }
            wanted = max_bytes.min(wanted * GROWTH_FACTOR);
        }
    }

    /// The rows below `header`.
    pub fn rows<'a>(&'a self, rules: &Rules, header: &Header) -> SampleRows<'a> {
        let mut rules = rules.clone();
        rules.header_records.clone_from(&header.skipped_texts);
        SampleRows {
            sample: self,
            rules,
            offset: header.bytes as usize,
            width: header.names.as_ref().map_or(0, Vec::len),
        }
    }
}

/// The fields of each record of a sample that is complete, well formed, and not skipped.
pub struct SampleRows<'a> {
    sample: &'a Sample,
    rules: Rules,
    offset: usize,
    /// The names in the header, or 0 without one.
    width: usize,
}

impl<'a> Iterator for SampleRows<'a> {
    type Item = Vec<&'a [u8]>;

    fn next(&mut self) -> Option<Self::Item> {
        let rules = &self.rules;
        let is_whole = self.sample.is_whole;
        let text = rules.without_ctrl_z(&self.sample.text);
        while self.offset < text.len() {
            let (mut fields, record) = rules.split(text, self.offset);
            let fits = |fields| rules.fits_width(fields, self.width);
            let record = rules.recover(text, self.offset, record, fits, is_whole);
            let record_text = &text[self.offset..record.end];
            let is_skipped = (rules.skip_blank && rules.is_blank(record_text))
                || rules.repeats_header(record_text);
            self.offset = record.next;
            if !record.complete && !is_whole {
                return None;
            }
            if record.fault.is_none() && !is_skipped && !fields.is_empty() {
                if rules.pad_rows && fields.len() < self.width {
                    fields.resize(self.width, &[]);
                }
                if rules.whitespace {
                    // These spaces separate the fields, and are no sign of padding.
                    fields = fields
                        .into_iter()
                        .map(|field| rules.trimmed(field))
                        .collect();
                }
                return Some(fields);
            }
        }
        None
    }
}
