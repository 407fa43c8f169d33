//! Gives a worker its chunks with their short records filled, for the dialect's `pad_rows`.

use tamis_core::{Result, budget::Buffer};
use tamis_parser::{
    csv::{FILLER, MAX_RECORD_BYTES, PADDING, pad_records},
    dialect::{Dialect, Rules, on},
};

use crate::formats::text_input::{chunks::Chunk, error::TextError};

/// Copies `chunk` into `buffer`, with at least `width` fields in each record.
pub fn padded<'a>(
    chunk: &Chunk<'_>,
    dialect: &Dialect,
    rules: &Rules,
    width: usize,
    buffer: &'a mut Buffer<u8>,
) -> Result<Chunk<'a>> {
    buffer.clear();
    let text = &chunk.buffer[chunk.start..][..chunk.len];
    pad_records(rules, text, width, on(dialect.trailing_delimiter), buffer)?;
    let len = buffer.len();
    if len > MAX_RECORD_BYTES {
        return Err(TextError::RecordTooLong.into());
    }
    buffer.extend(&[FILLER; PADDING])?;
    let filled_len = len - chunk.len;
    Ok(Chunk {
        buffer,
        start: 0,
        len,
        input_len: chunk.input_len + filled_len,
        filled_len,
        task: chunk.task,
        is_oversized: chunk.is_oversized,
    })
}
