//! The escapes of a JSON string.

use std::ops::Range;

const HIGH_SURROGATES: Range<u16> = 0xd800..0xdc00;

/// The length of `\u0041`.
const UNIT_BYTES: usize = 6;

/// The character that the escape at the start of `text` stands for, and the length of that escape.
/// Half of a surrogate pair is no character.
pub fn escaped_char(text: &[u8]) -> Option<(char, usize)> {
    let short = match text.get(1)? {
        b'"' => '"',
        b'\\' => '\\',
        b'/' => '/',
        b'b' => '\u{8}',
        b'f' => '\u{c}',
        b'n' => '\n',
        b'r' => '\r',
        b't' => '\t',
        _ => {
            let first = code_unit(text)?;
            if !HIGH_SURROGATES.contains(&first) {
                return Some((char::from_u32(first.into())?, UNIT_BYTES));
            }
            let pair = [first, code_unit(&text[UNIT_BYTES..])?];
            return Some((char::decode_utf16(pair).next()?.ok()?, 2 * UNIT_BYTES));
        }
    };
    Some((short, 2))
}

fn code_unit(text: &[u8]) -> Option<u16> {
    let mut unit = 0;
    for &digit in text.get(..UNIT_BYTES)?.strip_prefix(br"\u")? {
        unit = unit << 4 | char::from(digit).to_digit(16)? as u16;
    }
    Some(unit)
}

/// Appends the text of a valid string, which is given without its quotes. It is never longer than
/// the string.
pub fn unescape(mut text: &[u8], out: &mut Vec<u8>) {
    while let Some(backslash) = memchr::memchr(b'\\', text) {
        let (character, len) = escaped_char(&text[backslash..]).unwrap_or(('\\', 1));
        out.extend_from_slice(&text[..backslash]);
        out.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes());
        text = &text[backslash + len..];
    }
    out.extend_from_slice(text);
}
