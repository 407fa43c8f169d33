//! Looks ahead in a file for the end of a quoted field, without holding the text on the way.
//!
//! A run that sets faulty records aside must know whether an open quote is broken before it can go
//! on. The next quote may be gigabytes away, or there may be none.

use std::ops::Range;

use tamis_core::Result;
use tamis_parser::dialect::Rules;

use crate::io::bytes::ByteSource;

/// The bytes that are read at a time. They are on the stack.
const WINDOW_BYTES: usize = 16 << 10;

/// Whether the record that starts `text` ends in an open quote, which the bytes `rest` of `file`
/// either never close, or close with text after the quote. **When in doubt, it says no.**
pub fn is_doomed(
    rules: &Rules,
    text: &[u8],
    file: &dyn ByteSource,
    rest: Range<u64>,
) -> Result<bool> {
    let Some(quote) = rules.quote else {
        return Ok(false);
    };
    if rules.escape.is_some() || !rules.ends_in_quotes(text, 0) {
        return Ok(false);
    }
    let mut buffer = [0; WINDOW_BYTES];
    let mut follows_quote = false;
    for offset in rest.clone().step_by(WINDOW_BYTES) {
        let window = &mut buffer[..(rest.end - offset).min(WINDOW_BYTES as u64) as usize];
        file.read_at(window, offset)?;
        if !follows_quote && memchr::memchr(quote, window).is_none() {
            continue;
        }
        for &byte in &*window {
            if follows_quote && byte != quote {
                return Ok(byte != rules.delimiter && byte.is_ascii_graphic() || !byte.is_ascii());
            }
            // The second of two quotes makes them one quote of the text.
            follows_quote = byte == quote && !follows_quote;
        }
    }
    Ok(!follows_quote)
}
