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

/// A tag, and the offset or the length behind it, take at most this many bytes.
pub const MAX_HEAD_BYTES: usize = 5;

/// A short element is moved as this many bytes, and the next overwrites what is too much.
const SHORT_BYTES: usize = 16;

/// The bytes of input that are prepared at a time.
const WINDOW_BYTES: usize = 256;

/// What a tag says about a short element.
#[derive(Clone, Copy)]
#[repr(align(8))]
struct ShortElement {
    /// The bytes that it writes.
    len: u16,
    /// The part of the next two bytes that belongs to its offset.
    offset_mask: u16,
    /// The rest of its offset. An element that is not short gets 0, which is never valid.
    offset_base: u16,
}

/// By tag. A literal counts as a copy from as far back as it is long, which passes the same check.
static SHORT_ELEMENTS: [ShortElement; 256] = {
    let not_short = ShortElement {
        len: 1,
        offset_mask: 0,
        offset_base: 0,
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
                offset_base: offset_base as u16,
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
    while let Some(window) = input.first_chunk::<{ WINDOW_BYTES + SHORT_BYTES }>()
        && let Some(last_start) = out.len().checked_sub(SHORT_BYTES)
    {
        let stored_lengths = stored_lengths(window);
        let mut read = 0;
        while read < WINDOW_BYTES {
            let tag = usize::from(window[read]);
            let after_tag = &window[read + 1..][..SHORT_BYTES];
            let element = SHORT_ELEMENTS[tag];
            let len = usize::from(element.len);
            let trailer = u16::from_le_bytes([after_tag[0], after_tag[1]]);
            let offset =
                usize::from(trailer & element.offset_mask) + usize::from(element.offset_base);
            let start = written.wrapping_sub(offset);
            if offset < len || start > last_start || written > last_start {
                let (stored_len, len) = decode_element(&input[read..], out, written)?;
                if len == 0 {
                    *input = &input[read..];
                    return Some(written);
                }
                read += stored_len;
                written += len;
                continue;
            }
            let earlier = &out[start..][..SHORT_BYTES];
            let mut moved = [0; SHORT_BYTES];
            moved.copy_from_slice(select_unpredictable(tag & 3 == LITERAL, after_tag, earlier));
            out[written..][..SHORT_BYTES].copy_from_slice(&moved);
            read += usize::from(stored_lengths[read]);
            written += len;
        }
        *input = &input[read..];
        written = decode_similar_words(input, out, written)?;
    }
    loop {
        let (stored_len, len) = decode_element(input, out, written)?;
        if len == 0 {
            return Some(written);
        }
        *input = &input[stored_len..];
        written += len;
    }
}

/// Continues a stream for as long as each word is a few new bytes and then the rest of the word before
/// it, as in a page of times or of rising numbers. That word stays in a register, since reading bytes
/// that two writes have only just made would stall.
#[inline(never)]
fn decode_similar_words(input: &mut &[u8], out: &mut [u8], mut written: usize) -> Option<usize> {
    /// Where a number carries over, so many other elements may come between.
    const MAX_OTHER_ELEMENTS: usize = 4;
    let copy_of_rest = |new_bytes: usize| (8 << 8 | (4 - new_bytes) << 2 | COPY_1) as u16;
    // The stream may stand between the two elements of a word.
    let mut other_elements = usize::from(input.get(1) == Some(&8));
    let mut rest = *input;
    while let Some(&last) = out[..written].last_chunk() {
        let mut word = u64::from_le_bytes(last);
        while let Some(&stored) = rest.first_chunk()
            && let Some(room) = out[written..].first_chunk_mut()
        {
            let stored = u64::from_le_bytes(stored);
            let tag = usize::from(stored as u8);
            let new_bytes = tag / 4 % 4 + 1;
            let is_short_literal = tag & !0b1100 == LITERAL;
            let next_element = (stored >> (8 * (1 + new_bytes))) as u16;
            if !is_short_literal || next_element != copy_of_rest(new_bytes) {
                break;
            }
            let kept_bits = u64::MAX << (8 * new_bytes);
            word = word & kept_bits | stored >> 8 & !kept_bits;
            *room = word.to_le_bytes();
            written += size_of::<u64>();
            rest = &rest[1 + new_bytes + size_of::<u16>()..];
            other_elements = MAX_OTHER_ELEMENTS;
        }
        if other_elements == 0 {
            break;
        }
        other_elements -= 1;
        let (stored_len, len) = decode_element(rest, out, written)?;
        rest = &rest[stored_len..];
        written += len;
    }
    *input = rest;
    Some(written)
}

/// For each byte, the input that a short element would take if that byte were its tag. In the
/// example above, `08` gives 4 and `01` gives 2.
///
/// Where an element starts depends on the tag before it, and that chain sets the pace. This loop
/// becomes vector code, and leaves one load and one addition for each link of the chain.
#[inline(always)]
fn stored_lengths(window: &[u8; WINDOW_BYTES + SHORT_BYTES]) -> [u8; WINDOW_BYTES] {
    let mut lengths = [0; WINDOW_BYTES];
    for (length, &tag) in lengths.iter_mut().zip(window) {
        let kind = tag & 3;
        *length = if usize::from(kind) == LITERAL {
            (tag >> 2) + 2
        } else {
            kind + 1
        };
    }
    lengths
}

/// Decodes one element of any kind, and gives the bytes that it has read and written. Both are zero
/// if it is not whole or does not fit. Gives `None` if it is a copy that is out of range.
#[cold]
#[inline(never)]
fn decode_element(input: &[u8], out: &mut [u8], written: usize) -> Option<(usize, usize)> {
    let room = out.len() - written;
    let mut rest = input;
    let len = match next_element(&mut rest) {
        Some(Element::Literal(bytes)) if bytes.len() <= room => {
            out[written..][..bytes.len()].copy_from_slice(bytes);
            bytes.len()
        }
        Some(Element::Copy { offset, len }) if len <= room => {
            let start = written.checked_sub(offset).filter(|_| offset > 0)?;
            // A copy that overlaps itself repeats a pattern, which doubles with each step.
            let mut done = 0;
            while done < len {
                let step = (offset + done).min(len - done);
                out.copy_within(start..start + step, written + done);
                done += step;
            }
            len
        }
        _ => return Some((0, 0)),
    };
    Some((input.len() - rest.len(), len))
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
            let len = literal_len(upper, input)?;
            return input.split_off(..len).map(Element::Literal);
        }
        COPY_1 => (tag >> 5 << 8 | read_little_endian(input, 1)?, upper % 8 + 4),
        COPY_2 => (read_little_endian(input, 2)?, upper + 1),
        _ => (read_little_endian(input, 4)?, upper + 1),
    };
    Some(Element::Copy { offset, len })
}

/// If `input` starts with the whole head of a literal, moves it past that and gives the literal's length.
pub fn begin_literal(input: &mut &[u8]) -> Option<usize> {
    let (&tag, mut rest) = input.split_first()?;
    if usize::from(tag) & 3 != LITERAL {
        return None;
    }
    let len = literal_len(usize::from(tag) >> 2, &mut rest)?;
    *input = rest;
    Some(len)
}

/// The length of a literal, from the upper bits of its tag and the bytes that follow that.
#[inline(always)]
fn literal_len(upper: usize, input: &mut &[u8]) -> Option<usize> {
    let last = match upper.checked_sub(LONG_LITERAL) {
        Some(more_bytes) => read_little_endian(input, more_bytes + 1)?,
        None => upper,
    };
    last.checked_add(1)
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
    fn rising_numbers_come_back_whole_and_in_parts() {
        for step in [1u64, 3, 1000, 86_400_000, 1 << 33] {
            let numbers = (0..5000).map(|n| 1_700_000_000_000_000 + n * step);
            let page = Vec::from_iter(numbers.flat_map(u64::to_le_bytes));
            let stream = snap::raw::Encoder::new().compress_vec(&page).unwrap();
            assert_eq!(decompressed(&stream, page.len()).unwrap(), page);
            let mut elements = elements_of(&stream, page.len()).unwrap();
            let mut out = vec![0; page.len()];
            let part = decode(&mut elements, &mut out[..20_003], 0).unwrap();
            assert_eq!(decode(&mut elements, &mut out, part), Some(page.len()));
            assert_eq!(out, page);
        }
    }

    #[test]
    fn every_copy_repeats_earlier_bytes_or_is_refused() {
        let start: Vec<u8> = (0..40).collect();
        let end = [7; 256];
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
                let total = 296 + usize::from(len);
                for copy in copies {
                    let head = [total as u8 | 0x80, (total >> 7) as u8, 39 << 2];
                    let stream = [&head[..], &start, &copy, &[60 << 2, 255], &end].concat();
                    assert_eq!(decompressed(&stream, total), expected);
                    assert_eq!(decompressed(&stream[..stream.len() - 1], total), None);
                }
            }
        }
    }
}
