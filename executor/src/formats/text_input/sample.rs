//! Reads the start of the first input, from which a format makes its first guess.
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
    dialect::Dialect,
    sniff::{end_of_comments, foreign_text},
};

use super::{
    error::TextError,
    open::{decode, refuse_other_formats},
    pipe::peek,
};
use crate::{
    io::{compression::Compression, input::InputFile},
    runtime::{context::Context, memory::Share},
};

/// The sample of a file that can be read again. It is small, because a pass corrects a wrong guess.
pub const FILE_SAMPLE_BYTES: usize = 64 << 10;

/// The sample for a preview, which does not look at the rest of the file.
const PREVIEW_SAMPLE_BYTES: usize = 256 << 10;

/// The sample of a stream. It is large, because a stream cannot be read again with a better guess.
pub const STREAM_SAMPLE_BYTES: usize = 1 << 20;

/// The line ends that a sample needs below the skipped lines and the comments, to show a header and a few rows.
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

/// The size of the sample of some inputs.
pub fn sample_bytes(has_stream: bool, is_preview: bool) -> usize {
    if has_stream {
        STREAM_SAMPLE_BYTES
    } else if is_preview {
        PREVIEW_SAMPLE_BYTES
    } else {
        FILE_SAMPLE_BYTES
    }
}

/// What need not be guessed of the text that a sheet is printed as.
pub fn sheet_dialect() -> Dialect {
    Dialect {
        delimiter: Some(','),
        decimal: Some('.'),
        quoted_strings: Some(true),
        ..Dialect::default()
    }
}

/// The start of an input's text, without a BOM.
pub struct Sample {
    /// The text, which may end in the middle of a record.
    pub text: Vec<u8>,
    /// Whether it is all of the input.
    pub is_whole: bool,
}

impl Sample {
    /// The mean length of its lines.
    pub fn line_bytes(&self) -> usize {
        self.text.len() / memchr::memchr_iter(b'\n', &self.text).count().max(1)
    }

    /// Reads at least `min_bytes` and a few lines. With `sniff`, a UTF-16 BOM sets the encoding of
    /// `dialect`. A pipe that goes quiet gives what has arrived, once that is `min_live_lines`, if
    /// those are given.
    pub fn read(
        input: &InputFile,
        dialect: &mut Dialect,
        sniff: bool,
        min_bytes: usize,
        min_live_lines: Option<u64>,
        context: &Arc<Context>,
    ) -> Result<Self> {
        if input.sheet().is_some() {
            *dialect = dialect.or(&sheet_dialect());
        }
        let min_lines = MIN_SAMPLE_LINES.saturating_add(dialect.skip_lines.unwrap_or(0));
        let mut min_live_lines = min_live_lines
            .unwrap_or(u64::MAX)
            .saturating_add(dialect.skip_lines.unwrap_or(0));
        let max_bytes = Share::SAMPLE.of(&context.budget).min(MAX_SAMPLE_BYTES);
        let mut wanted = min_bytes;
        loop {
            let start = peek(input, wanted, min_live_lines, context)?;
            let has_all_bytes = start.is_whole;
            let raw = start.bytes;
            let raw_is_compressed = Compression::of_start(&raw).is_some();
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
            let unmarked = text.strip_prefix(BOM).unwrap_or(&text);
            let body = &unmarked[end_of_comments(unmarked, dialect.comment.as_deref())..];
            let line_ends = memchr::memchr2_iter(b'\n', b'\r', body);
            let lines = line_ends
                .take(min_lines.try_into().unwrap_or(usize::MAX))
                .count() as u64;
            if start.is_cut_short && raw_is_compressed && lines < min_lines {
                // The line ends of compressed bytes are not those of their text.
                min_live_lines = min_live_lines.saturating_mul(2);
                continue;
            }
            if is_whole || start.is_cut_short || lines >= min_lines || wanted >= max_bytes {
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
                    return Err(TextError::ForeignText { title }.into());
                }
                return Ok(Self { text, is_whole });
            }
            wanted = max_bytes.min(wanted * GROWTH_FACTOR);
        }
    }
}
