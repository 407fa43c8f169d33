//! The functions of text, for one row. They count Unicode characters, from 1.

use std::{borrow::Cow, ops::Range};

use tamis_core::bits::low_bits;
use wide::u8x32;

use super::{
    operation::TextFunction,
    real::Real,
    scalar::{self, Scalar},
};

/// Applies a function to its `count` operands, of which none is missing.
pub fn apply<'a: 'r, 'r>(
    function: TextFunction,
    count: usize,
    operand: &impl Fn(usize) -> &'r Scalar<'a>,
) -> Scalar<'a> {
    let Scalar::Bytes(text) = operand(0) else {
        return Scalar::Missing;
    };
    let bytes_at = |index| match operand(index) {
        Scalar::Bytes(bytes) => &bytes[..],
        _ => &[],
    };
    let owned = |bytes: Vec<u8>| Scalar::Bytes(bytes.into());
    match function {
        TextFunction::Length => Scalar::Number(Real::whole(scalar::length(text) as i128)),
        TextFunction::Lower | TextFunction::Upper => owned(with_case(function, text).into()),
        TextFunction::Trim => part(text, trimmed(text)),
        TextFunction::Substr => {
            let length = (count > 2).then(|| operand(2));
            match exact_substring(text, operand(1), length) {
                Some(range) => part(text, range),
                None => Scalar::Missing,
            }
        }
        TextFunction::Concat => {
            let mut joined = Vec::with_capacity((0..count).map(|i| bytes_at(i).len()).sum());
            for index in 0..count {
                joined.extend_from_slice(bytes_at(index));
            }
            owned(joined)
        }
        TextFunction::Replace => replaced(text, occurrences(text, bytes_at(1)), bytes_at(2)),
        TextFunction::SplitPart => {
            let number = match operand(2) {
                Scalar::Number(number) => number.to_integer(),
                _ => None,
            };
            match number.filter(|&number| number != 0) {
                Some(number) => {
                    let number = number.clamp(i64::MIN.into(), i64::MAX.into()) as i64;
                    part(text, split_part(text, bytes_at(1), number))
                }
                None => Scalar::Missing,
            }
        }
        TextFunction::StartsWith | TextFunction::EndsWith | TextFunction::Contains => {
            Scalar::Bool(has_part(function, text, bytes_at(1)))
        }
    }
}

/// Where `part` is in a text, from the left and without overlaps. An empty one is nowhere.
#[inline(always)]
pub fn occurrences<'t>(text: &'t [u8], part: &'t [u8]) -> impl Iterator<Item = Range<usize>> + 't {
    let mut from = 0;
    std::iter::from_fn(move || {
        let rest = &text[from..];
        let found = match part {
            [] => None,
            [byte] => memchr::memchr(*byte, rest),
            _ => memchr::memmem::find(rest, part),
        };
        let start = from + found?;
        from = start + part.len();
        Some(start..from)
    })
}

/// A bit for each place at which `byte` is among the first `len` bytes of `from`, if those are at most 32
/// and `from` has so many.
#[inline(always)]
pub fn short_places(from: &[u8], len: usize, byte: u8) -> Option<u64> {
    let head = from.first_chunk::<32>().filter(|head| len <= head.len())?;
    let found = u8x32::from(*head).simd_eq(u8x32::splat(byte));
    Some(u64::from(found.to_bitmask()) & low_bits(len))
}

/// A text with `to` in the place of each of some ranges.
pub fn replaced(
    text: &[u8],
    ranges: impl Iterator<Item = Range<usize>>,
    to: &[u8],
) -> Scalar<'static> {
    let mut bytes = Vec::new();
    let mut done = 0;
    for range in ranges {
        bytes.extend_from_slice(&text[done..range.start]);
        bytes.extend_from_slice(to);
        done = range.end;
    }
    bytes.extend_from_slice(&text[done..]);
    Scalar::Bytes(bytes.into())
}

/// The part with a number, from 1, between separators. A negative number counts from the end. The
/// range is empty if there is no such part.
#[inline(always)]
pub fn split_part(text: &[u8], separator: &[u8], number: i64) -> Range<usize> {
    let index = match number {
        1.. => number - 1,
        _ => number + 1 + occurrences(text, separator).count() as i64,
    };
    let mut separators = occurrences(text, separator);
    let start = match index {
        ..0 => None,
        0 => Some(0),
        _ => separators.nth(index as usize - 1).map(|found| found.end),
    };
    let end = separators.next().map_or(text.len(), |found| found.start);
    start.map_or(0..0, |start| start..end)
}

/// The same for a `number` from 1, in a text of `len` bytes whose separators are the
/// [`short_places`] of one byte. It takes no branch that depends on the text.
#[inline(always)]
pub fn split_short(separators: u64, len: usize, number: i64) -> Range<usize> {
    let mut starts = separators << 1 | 1;
    let mut ends = separators;
    for _ in 1..number.min(u64::BITS.into()) {
        starts &= starts.wrapping_sub(1);
        ends &= ends.wrapping_sub(1);
    }
    len.min(starts.trailing_zeros() as usize)..len.min(ends.trailing_zeros() as usize)
}

/// `lower` or `upper`.
pub fn with_case(function: TextFunction, text: &[u8]) -> String {
    let text = String::from_utf8_lossy(text);
    match function {
        TextFunction::Lower => text.to_lowercase(),
        _ => text.to_uppercase(),
    }
}

/// Whether `lower` or `upper` leaves every character outside ASCII as it is, as it does with symbols.
pub fn changes_only_ascii(function: TextFunction, mut text: &[u8]) -> bool {
    const STEP: usize = 16;
    let stays = |character: char| match function {
        // Punctuation and emoji are common, and the tables of cases are slow.
        _ if matches!(character, '\u{2000}'..='\u{20ff}' | '\u{1f000}'..'\u{20000}') => true,
        TextFunction::Lower => character.to_lowercase().eq([character]),
        _ => character.to_uppercase().eq([character]),
    };
    loop {
        let plain_steps = text.as_chunks::<STEP>().0.iter();
        text = &text[STEP * plain_steps.take_while(|step| step.is_ascii()).count()..];
        let Some(start) = text.iter().position(|byte| !byte.is_ascii()) else {
            return true;
        };
        let len = text[start..].iter().position(u8::is_ascii);
        let (others, rest) = text[start..].split_at(len.unwrap_or(text.len() - start));
        if !str::from_utf8(others).is_ok_and(|others| others.chars().all(stays)) {
            return false;
        }
        text = rest;
    }
}

/// `starts_with`, `ends_with` or `contains`.
#[inline(always)]
pub fn has_part(function: TextFunction, text: &[u8], part: &[u8]) -> bool {
    match function {
        TextFunction::StartsWith => text.starts_with(part),
        TextFunction::EndsWith => text.ends_with(part),
        _ => memchr::memmem::find(text, part).is_some(),
    }
}

/// Where each character starts: at every byte but those of the form `10xxxxxx`.
fn starts(text: &[u8]) -> impl Iterator<Item = usize> {
    (0..text.len()).filter(|&at| text[at] >> 6 != 0b10)
}

/// Some of the bytes of a text.
pub fn part<'a>(text: &Cow<'a, [u8]>, range: Range<usize>) -> Scalar<'a> {
    Scalar::Bytes(match text {
        Cow::Borrowed(text) => Cow::Borrowed(&text[range]),
        Cow::Owned(text) => Cow::Owned(text[range].to_vec()),
    })
}

/// The bytes that are left without the white space at either end.
pub fn trimmed(bytes: &[u8]) -> Range<usize> {
    let is_visible = |end: Option<&u8>| end.is_none_or(u8::is_ascii_graphic);
    if is_visible(bytes.first()) && is_visible(bytes.last()) {
        return 0..bytes.len();
    }
    let Ok(text) = str::from_utf8(bytes) else {
        return 0..bytes.len();
    };
    let rest = text.trim_start();
    let start = text.len() - rest.len();
    start..start + rest.trim_end().len()
}

/// [`substring`] for any numbers. A fraction, or a negative count, is outside the domain.
fn exact_substring(
    text: &[u8],
    from: &Scalar<'_>,
    count: Option<&Scalar<'_>>,
) -> Option<Range<usize>> {
    let integer = |value: &Scalar<'_>| match value {
        Scalar::Number(number) => number.to_integer(),
        _ => None,
    };
    let position = |position: i128| position.clamp(1, i64::MAX.into()) as i64;
    let from = match integer(from)? {
        from @ ..0 => from + 1 + scalar::length(text) as i128,
        from => from,
    };
    let count = match count {
        Some(count) => {
            let end = from.saturating_add(integer(count).filter(|&count| count >= 0)?);
            Some(position(end) - position(from))
        }
        None => None,
    };
    Some(substring(text, position(from), count))
}

/// The bytes of `count` characters from the position `from`, or of all that follow. A negative position counts
/// from the end. Positions before the first count but hold nothing. The count must not be negative.
#[inline(always)]
pub fn substring(text: &[u8], from: i64, count: Option<i64>) -> Range<usize> {
    let from = match from {
        ..0 => from + 1 + scalar::length(text) as i64,
        _ => from,
    };
    let skipped = |position: i64| usize::try_from(position.max(1) - 1).unwrap_or(usize::MAX);
    let start = skipped(from);
    let end = count.map(|count| skipped(from.saturating_add(count)));
    // Up to the first byte outside ASCII, each byte is a character.
    let counted = &text[..end.unwrap_or(start).min(text.len())];
    let next_starts_character = text.get(counted.len()).is_none_or(|byte| byte >> 6 != 0b10);
    if counted.is_ascii() && next_starts_character {
        return start.min(text.len())..end.unwrap_or(usize::MAX).min(text.len());
    }
    let byte_at = |skipped: usize| starts(text).nth(skipped).unwrap_or(text.len());
    byte_at(start)..end.map_or(text.len(), byte_at)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_shortcut_for_symbols_agrees_with_the_tables_of_cases() {
        for character in '\u{80}'..'\u{20000}' {
            let text = character.to_string();
            for function in [TextFunction::Lower, TextFunction::Upper] {
                let stays = with_case(function, text.as_bytes()) == text;
                assert_eq!(
                    changes_only_ascii(function, text.as_bytes()),
                    stays,
                    "{text}"
                );
            }
        }
    }
}
