//! The functions of text, for one row. They count Unicode characters, from 1.

use std::{borrow::Cow, ops::Range};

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
        TextFunction::Lower if text.is_ascii() => owned(text.to_ascii_lowercase()),
        TextFunction::Upper if text.is_ascii() => owned(text.to_ascii_uppercase()),
        TextFunction::Lower => owned(String::from_utf8_lossy(text).to_lowercase().into()),
        TextFunction::Upper => owned(String::from_utf8_lossy(text).to_uppercase().into()),
        TextFunction::Trim => part(text, trimmed(text)),
        TextFunction::Substr => {
            let length = (count > 2).then(|| operand(2));
            match substring(text, operand(1), length) {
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
        TextFunction::StartsWith => Scalar::Bool(text.starts_with(bytes_at(1))),
        TextFunction::EndsWith => Scalar::Bool(text.ends_with(bytes_at(1))),
        TextFunction::Contains => Scalar::Bool(memchr::memmem::find(text, bytes_at(1)).is_some()),
    }
}

/// Where each character starts: at every byte but those of the form `10xxxxxx`.
fn starts(text: &[u8]) -> impl Iterator<Item = usize> {
    (0..text.len()).filter(|&at| text[at] >> 6 != 0b10)
}

fn part<'a>(text: &Cow<'a, [u8]>, range: Range<usize>) -> Scalar<'a> {
    Scalar::Bytes(match text {
        Cow::Borrowed(text) => Cow::Borrowed(&text[range]),
        Cow::Owned(text) => Cow::Owned(text[range].to_vec()),
    })
}

/// The bytes that are left without the white space at either end.
fn trimmed(bytes: &[u8]) -> Range<usize> {
    let Ok(text) = str::from_utf8(bytes) else {
        return 0..bytes.len();
    };
    let rest = text.trim_start();
    let start = text.len() - rest.len();
    start..start + rest.trim_end().len()
}

/// The bytes of `length` characters from the position `from`. As in SQL, positions before the first
/// count but hold nothing. A fraction, or a negative length, is outside the domain.
fn substring(text: &[u8], from: &Scalar<'_>, length: Option<&Scalar<'_>>) -> Option<Range<usize>> {
    let integer = |value: &Scalar<'_>| match value {
        Scalar::Number(number) => number.to_integer(),
        _ => None,
    };
    let byte_at = |position: i128| {
        let skipped = usize::try_from(position.max(1) - 1).unwrap_or(usize::MAX);
        starts(text).nth(skipped).unwrap_or(text.len())
    };
    let from = integer(from)?;
    let end = match length {
        Some(length) => byte_at(from.saturating_add(integer(length).filter(|&n| n >= 0)?)),
        None => text.len(),
    };
    Some(byte_at(from)..end)
}
