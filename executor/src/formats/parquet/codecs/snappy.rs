//! Decompresses Snappy, whole or a part at a time.
//!
//! A stream is its decompressed length as a varint, and then a list of elements. The lowest two
//! bits of an element's first byte, its tag, say whether it is a literal, or a copy of earlier
//! output whose offset takes 1, 2 or 4 bytes:
//!
//! ```text
//! 07         7 bytes in all
//! 08 x y z   a literal of 3 bytes            xyz
//! 01 02      a copy of 4 bytes from 2 back   xyzyzyz
//! ```
//!
//! A page of numbers has about two short elements for each value, in an order that no branch
//! predictor can learn. So **short literals and short copies take the same path**, without a branch.

use std::hint::select_unpredictable;

use crate::formats::parquet::encodings::read_varint;

/// The kinds of element, as the lowest two bits of a tag.
const LITERAL: usize = 0;
const COPY_1: usize = 1;
const COPY_2: usize = 2;

/// From this value on, the upper bits of a literal's tag count the bytes that hold its length.
const LONG_LITERAL: usize = 60;

/// A short element is moved as this many bytes, and the next overwrites what is too much.
const SHORT_BYTES: usize = 16;

/// What a tag says about a short element.
#[derive(Clone, Copy)]
#[repr(align(8))]
struct ShortElement {
    /// The bytes that it writes.
    len: u16,
    /// The part of the next two bytes that belongs to its offset.
    offset_mask: u16,
    /// The rest of its offset. An element that is not short gets one that is always out of range.
    offset_base: i32,
}

/// By tag. A literal counts as a copy from as far back as it is long, which passes the same check.
static SHORT_ELEMENTS: [ShortElement; 256] = {
    let not_short = ShortElement {
        len: 1,
        offset_mask: 0,
        offset_base: -1,
    };
    let mut table = [not_short; 256];
    let mut tag = 0;
    while tag < table.len() {
        let (len, offset_mask, offset_base) = match tag & 3 {
            LITERAL => (tag / 4 + 1, 0, tag / 4 + 1),
            COPY_1 => (tag / 4 % 8 + 4, 0xff, tag >> 5 << 8),
            COPY_2 => (tag / 4 + 1, 0xffff, 0),
            _ => (usize::MAX, 0, 0),
        };
        if len <= SHORT_BYTES {
            table[tag] = ShortElement {
                len: len as u16,
                offset_mask,
                offset_base: offset_base as i32,
            };
        }
        tag += 1;
    }
    table
};

/// Fills `out` from a whole stream. Gives `None` if the stream is damaged or has another length.
pub fn decompress(input: &[u8], out: &mut [u8]) -> Option<()> {
    let mut elements = elements_of(input, out.len())?;
    let written = decode(&mut elements, out, 0)?;
    (elements.is_empty() && written == out.len()).then_some(())
}

/// The decompressed bytes, if they stand in the stream as one literal. Bit-packed values often do.
pub fn as_one_literal(input: &[u8], len: usize) -> Option<&[u8]> {
    let mut elements = elements_of(input, len)?;
    match next_element(&mut elements)? {
        Element::Literal(bytes) if bytes.len() == len && elements.is_empty() => Some(bytes),
        _ => None,
    }
}

/// What follows the length at the start of a stream, if that length is `len`.
pub fn elements_of(mut input: &[u8], len: usize) -> Option<&[u8]> {
    let stated = read_varint(&mut input).ok()?;
    (stated == len as u64).then_some(input)
}

/// Continues a stream of which `written` bytes are in `out`, and gives the new number. It stops
/// before the first element that is not whole in `input` or does not fit `out`, and moves `input`
/// there. Gives `None` if a copy is out of range.
pub fn decode(input: &mut &[u8], out: &mut [u8], mut written: usize) -> Option<usize> {
    loop {
        written = decode_short_elements(input, out, written);
        let mut rest = *input;
        let room = out.len() - written;
        match next_element(&mut rest) {
            Some(Element::Literal(bytes)) if bytes.len() <= room => {
                out[written..written + bytes.len()].copy_from_slice(bytes);
                written += bytes.len();
            }
            Some(Element::Copy { offset, len }) if len <= room => {
                let start = written.checked_sub(offset).filter(|_| offset > 0)?;
                // A copy that overlaps itself repeats a pattern, which doubles with each step.
                let end = written + len;
                while written < end {
                    let step = (written - start).min(end - written);
                    out.copy_within(start..start + step, written);
                    written += step;
                }
            }
            _ => return Some(written),
        }
        *input = rest;
    }
}

/// Decodes up to the first element that is long, overlaps itself, or lies near either end.
#[inline(always)]
fn decode_short_elements(input: &mut &[u8], out: &mut [u8], mut written: usize) -> usize {
    let bytes = *input;
    let (Some(last_read), Some(last_write)) = (
        bytes.len().checked_sub(1 + SHORT_BYTES),
        out.len().checked_sub(SHORT_BYTES),
    ) else {
        return written;
    };
    let mut read = 0;
    while read <= last_read && written <= last_write {
        let Some((&tag, after_tag)) = bytes[read..][..1 + SHORT_BYTES].split_first() else {
            break;
        };
        let tag = usize::from(tag);
        let element = SHORT_ELEMENTS[tag];
        let len = usize::from(element.len);
        let trailer = u16::from_le_bytes([after_tag[0], after_tag[1]]);
        let offset = usize::from(trailer & element.offset_mask) + element.offset_base as usize;
        if offset < len || offset > written {
            break;
        }
        let is_literal = tag & 3 == LITERAL;
        let earlier = &out[written - offset..][..SHORT_BYTES];
        let mut moved = [0; SHORT_BYTES];
        moved.copy_from_slice(select_unpredictable(is_literal, after_tag, earlier));
        out[written..][..SHORT_BYTES].copy_from_slice(&moved);
        written += len;
        // Each step waits for this sum, and arithmetic is quicker than the table.
        read += 1 + select_unpredictable(is_literal, tag / 4 + 1, tag & 3);
    }
    *input = &bytes[read..];
    written
}

enum Element<'a> {
    Literal(&'a [u8]),
    Copy { offset: usize, len: usize },
}

/// Gives `None` if `input` ends inside the element.
#[inline(always)]
fn next_element<'a>(input: &mut &'a [u8]) -> Option<Element<'a>> {
    let tag = usize::from(*input.split_off_first()?);
    let upper = tag >> 2;
    let (offset, len) = match tag & 3 {
        LITERAL => {
            let last = match upper.checked_sub(LONG_LITERAL) {
                Some(more_bytes) => read_little_endian(input, more_bytes + 1)?,
                None => upper,
            };
            return input
                .split_off(..last.checked_add(1)?)
                .map(Element::Literal);
        }
        COPY_1 => (tag >> 5 << 8 | read_little_endian(input, 1)?, upper % 8 + 4),
        COPY_2 => (read_little_endian(input, 2)?, upper + 1),
        _ => (read_little_endian(input, 4)?, upper + 1),
    };
    Some(Element::Copy { offset, len })
}

#[inline(always)]
fn read_little_endian(input: &mut &[u8], len: usize) -> Option<usize> {
    let bytes = input.split_off(..len)?.iter();
    Some(bytes.rfold(0, |value, &byte| value << 8 | usize::from(byte)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn decompressed(input: &[u8], len: usize) -> Option<Vec<u8>> {
        let mut out = vec![0; len];
        decompress(input, &mut out).map(|()| out)
    }

    #[test]
    fn every_copy_repeats_earlier_bytes_or_is_refused() {
        let start: Vec<u8> = (0..40).collect();
        let end = [7; 30];
        for offset in 0..=42u8 {
            for len in 1..=64u8 {
                let mut copies = vec![
                    vec![(len - 1) << 2 | 2, offset, 0],
                    vec![(len - 1) << 2 | 3, offset, 0, 0, 0],
                ];
                if (4..12).contains(&len) {
                    copies.push(vec![(len - 4) << 2 | 1, offset]);
                }
                let expected = (1..=40).contains(&offset).then(|| {
                    let pattern = start[usize::from(40 - offset)..].iter().cycle();
                    let copied: Vec<u8> = pattern.take(len.into()).copied().collect();
                    [&start[..], &copied, &end].concat()
                });
                let total = 70 + len;
                for copy in copies {
                    let head = [total | 0x80, total >> 7, 39 << 2];
                    let stream = [&head[..], &start, &copy, &[60 << 2, 29], &end].concat();
                    assert_eq!(decompressed(&stream, total.into()), expected);
                    assert_eq!(
                        decompressed(&stream[..stream.len() - 1], total.into()),
                        None
                    );
                }
            }
        }
    }
}
