//! Makes text from a file safe to show in a message.
//!
//! A file may hold bytes that a terminal would obey, so they must never be printed as they are.

/// The start of `bytes` as text for a message, with invalid bytes and control characters escaped.
///
/// Text beyond `max_chars` is replaced by `…`. An invalid byte counts as one character.
pub fn excerpt(bytes: &[u8], max_chars: usize) -> String {
    const MAX_UTF8_BYTES: usize = 4;
    // This cut may split a character, but only one that lies beyond `max_chars`.
    let start = &bytes[..bytes.len().min((max_chars + 1) * MAX_UTF8_BYTES)];

    let mut text = String::new();
    let mut count = 0;
    for chunk in start.utf8_chunks() {
        for c in chunk.valid().chars() {
            if count == max_chars {
                return text + "…";
            }
            if is_control(c) {
                text.extend(c.escape_default());
            } else {
                text.push(c);
            }
            count += 1;
        }
        for byte in chunk.invalid() {
            if count == max_chars {
                return text + "…";
            }
            text.extend(byte.escape_ascii().map(char::from));
            count += 1;
        }
    }
    text
}

/// Whether a terminal would act on `c`: a control code, or a mark that reorders the text around it.
pub fn is_control(c: char) -> bool {
    c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}
