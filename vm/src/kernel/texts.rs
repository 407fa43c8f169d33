//! Tests whether byte strings are in a set. Most rows are decided by a 64-bit fingerprint, so the
//! integer kernel does the work.
//!
//! A fingerprint is the first seven bytes, big-endian, and then the length up to 8:
//!
//! ```text
//! "ab"           61 62 00 00 00 00 00 02
//! "abcdefg"      61 62 63 64 65 66 67 07
//! "abcdefgh"     61 62 63 64 65 66 67 08
//! "abcdefgxyz"   61 62 63 64 65 66 67 08
//! ```
//!
//! **Fingerprints must sort as their strings do.** Only strings of eight bytes or more can share
//! one. A row is compared in full only if it shares its fingerprint with a boundary of the set.

use tamis_core::{
    bits,
    bits::WORD_ROWS,
    column::{Bytes, MAX_INLINE_BYTES},
    simd::{Lanes, Simd, load_words},
    types::PhysicalType,
};

use super::{cost::Cost, keys::KeyRanges};
use crate::ranges::{KeyBounds, Ranges};

/// The bytes of a string that its fingerprint holds. The eighth byte is for the length.
const PREFIX_BYTES: usize = 7;

/// The length in the fingerprint of every string that is longer than its prefix.
const LONG: usize = PREFIX_BYTES + 1;

/// With fewer undecided rows in a word, making their fingerprints one by one is quicker than making
/// all 64 with vectors.
const MIN_VECTOR_ROWS: u32 = 24;

/// A set of byte strings, prepared as sets of fingerprints.
#[derive(Clone, Debug)]
pub(super) struct TextSet {
    /// The fingerprints of the members. It may be wrong about those that are `ambiguous`.
    members: KeyRanges,
    /// The fingerprints that strings on both sides of a boundary share, if there are any.
    ambiguous: Option<KeyRanges>,
}

impl TextSet {
    /// Prepares a set.
    pub fn new(ranges: &Ranges<Vec<u8>>) -> Self {
        let mut members = Ranges::constant(ranges.starts_inside);
        let mut ambiguous = Vec::new();
        for boundary in &ranges.boundaries {
            let key = i128::from(fingerprint(boundary, 0, boundary.len()));
            // Two boundaries with one fingerprint cancel each other.
            if members.boundaries.last() == Some(&key) {
                members.boundaries.pop();
            } else {
                members.boundaries.push(key);
            }
            // A prefix followed by a zero byte is the smallest string with its fingerprint, so no
            // string with that fingerprint lies below such a boundary.
            if boundary.len() > PREFIX_BYTES && boundary[PREFIX_BYTES..] != [0] {
                ambiguous.push(KeyBounds::single(key));
            }
        }
        let ambiguous = if ambiguous.is_empty() {
            None
        } else {
            Some(KeyRanges::new(&Ranges::union(ambiguous), PhysicalType::U64))
        };
        Self {
            members: KeyRanges::new(&members, PhysicalType::U64),
            ambiguous,
        }
    }

    /// The cost of the fingerprints, and of testing them.
    pub fn cost(&self) -> Cost {
        let ambiguous = self
            .ambiguous
            .as_ref()
            .map_or(0, |keys| keys.cost().per_row);
        Cost::text(self.members.cost().per_row + ambiguous)
    }

    /// Marks in `hits` which of the rows in `care` are members. `ranges` is the set that this was
    /// prepared from.
    #[inline(always)]
    pub fn run<S: Simd>(
        &self,
        simd: S,
        ranges: &Ranges<Vec<u8>>,
        bytes: Bytes<'_>,
        care: &[u64],
        hits: &mut [u64],
    ) {
        let mut fingerprints = [0; WORD_ROWS];
        for (index, (hit, &care)) in hits.iter_mut().zip(care).enumerate() {
            if care == 0 {
                continue;
            }
            fingerprint_word(bytes, index, care, &mut fingerprints);
            *hit = self.members.test_word(simd, &fingerprints, care);
            if let Some(ambiguous) = &self.ambiguous {
                let needs_fallback = ambiguous.test_word(simd, &fingerprints, care) & care;
                let confirmed = bits::retain(needs_fallback, |bit| {
                    ranges.contains(bytes.get(WORD_ROWS * index + bit))
                });
                *hit = (*hit & !needs_fallback) | confirmed;
            }
        }
    }
}

/// Makes the fingerprints of at least the rows in `care`, in word `index` of a column.
#[inline(always)]
fn fingerprint_word(bytes: Bytes<'_>, index: usize, care: u64, out: &mut Lanes) {
    let mut heads = [0; WORD_ROWS];
    let mut lengths = [0; WORD_ROWS];
    if care.count_ones() >= MIN_VECTOR_ROWS
        && load_heads(bytes, WORD_ROWS * index, &mut heads, &mut lengths).is_some()
    {
        for (row, fingerprint) in out.iter_mut().enumerate() {
            let len = lengths[row].min(LONG as u64);
            let prefix_bytes = len.min(PREFIX_BYTES as u64);
            let prefix = heads[row].swap_bytes() & !(u64::MAX >> (8 * prefix_bytes));
            *fingerprint = (prefix | len) as i64;
        }
        return;
    }
    // Naming a common layout again gives it a loop of its own, without a branch on the layout.
    match bytes {
        Bytes::Spans(spans, data) => fingerprint_rows(Bytes::Spans(spans, data), index, care, out),
        _ => fingerprint_rows(bytes, index, care, out),
    }
}

/// Loads the length and the first eight bytes of the 64 rows from `first`, in loops that the compiler
/// vectorises. Gives `None` if there are fewer rows, or if some row does not have eight bytes to load.
#[inline(always)]
fn load_heads(
    bytes: Bytes<'_>,
    first: usize,
    heads: &mut [u64; WORD_ROWS],
    lengths: &mut [u64; WORD_ROWS],
) -> Option<()> {
    let mut starts = [0; WORD_ROWS];
    let mut set = |row: usize, start: u64, end: u64| {
        starts[row] = start;
        lengths[row] = end.wrapping_sub(start);
    };
    let data = match bytes {
        Bytes::Spans(spans, data) => {
            let spans = spans[first..].first_chunk::<WORD_ROWS>()?;
            for (row, &span) in spans.iter().enumerate() {
                // As one 64-bit lane, a span has its start in the low half and its end in the high half.
                let span: u64 = bytemuck::cast(span);
                set(row, span & u64::from(u32::MAX), span >> 32);
            }
            data
        }
        Bytes::Offsets(offsets, data) => {
            let offsets = offsets[first..].first_chunk::<{ WORD_ROWS + 1 }>()?;
            (0..WORD_ROWS).for_each(|row| set(row, offsets[row].into(), offsets[row + 1].into()));
            data
        }
        Bytes::LargeOffsets(offsets, data) => {
            let offsets = offsets[first..].first_chunk::<{ WORD_ROWS + 1 }>()?;
            (0..WORD_ROWS).for_each(|row| set(row, offsets[row] as u64, offsets[row + 1] as u64));
            data
        }
        Bytes::Views(views, _) => {
            let views = views[first..].first_chunk::<WORD_ROWS>()?;
            for (row, &view) in views.iter().enumerate() {
                let [low, high]: [u64; 2] = bytemuck::cast(view);
                lengths[row] = low & u64::from(u32::MAX);
                heads[row] = low >> 32 | high << 32;
            }
            // A longer text has only four bytes in its view.
            let longest = lengths.iter().fold(0, |max, &len| len.max(max));
            return (longest <= MAX_INLINE_BYTES as u64).then_some(());
        }
        Bytes::Strs(texts) => return load_apart(&texts[first..], heads, lengths),
        Bytes::Slices(texts) => return load_apart(&texts[first..], heads, lengths),
    };
    load_words(data, &starts, heads).then_some(())
}

/// The same for texts that each have an allocation of their own.
#[inline(always)]
fn load_apart(
    texts: &[impl AsRef<[u8]>],
    heads: &mut [u64; WORD_ROWS],
    lengths: &mut [u64; WORD_ROWS],
) -> Option<()> {
    for (row, text) in texts.first_chunk::<WORD_ROWS>()?.iter().enumerate() {
        heads[row] = load_head(text.as_ref());
        lengths[row] = text.as_ref().len() as u64;
    }
    Some(())
}

/// Makes the fingerprints of the rows in `care`, one by one.
#[inline(always)]
fn fingerprint_rows(bytes: Bytes<'_>, index: usize, care: u64, out: &mut Lanes) {
    for bit in bits::ones(care) {
        let (data, start, end) = bytes.locate(WORD_ROWS * index + bit);
        // The remainder changes nothing, but saves a bounds check.
        out[bit % WORD_ROWS] = fingerprint(data, start, end) as i64;
    }
}

/// The fingerprint of `data[start..end]`. Where it can, it loads eight bytes at once, and clears
/// those after the prefix.
#[inline(always)]
fn fingerprint(data: &[u8], start: usize, end: usize) -> u64 {
    let len = end.wrapping_sub(start).min(LONG);
    let head = match data.get(start..).and_then(<[u8]>::first_chunk) {
        Some(head) => u64::from_be_bytes(*head),
        None => load_head(data.get(start..end).unwrap_or_default()).swap_bytes(),
    };
    let prefix = head & !(u64::MAX >> (8 * len.min(PREFIX_BYTES)));
    prefix | len as u64
}

/// Up to eight first bytes of a text, little-endian, without reading beyond it. The pieces that it loads
/// may overlap, so that most lengths take the same branch: of `"hello"` they are `hell` and `ello`.
#[inline(always)]
fn load_head(text: &[u8]) -> u64 {
    let head = &text[..text.len().min(LONG)];
    if let (Some(&first), Some(&last)) = (head.first_chunk(), head.last_chunk()) {
        let [first, last] = [first, last].map(|piece| u64::from(u32::from_le_bytes(piece)));
        return first | last << (8 * (head.len() - size_of::<u32>()));
    }
    let byte_at = |place: usize| {
        head.get(place)
            .map_or(0, |&byte| u64::from(byte) << (8 * place))
    };
    byte_at(0) | byte_at(head.len() / 2) | byte_at(head.len().saturating_sub(1))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_layout_gives_the_same_fingerprints() {
        const LETTERS: &[u8] = b"abcdefghijklmnopqrstuvwx";
        for longest in [3, MAX_INLINE_BYTES, 20] {
            let texts = Vec::from_iter(
                (0..2 * WORD_ROWS).map(|row| &LETTERS[row % 3..][..row % (longest + 1)]),
            );
            let data = texts.concat();
            let mut offsets = vec![0];
            let mut views = Vec::new();
            for text in &texts {
                let start = offsets[offsets.len() - 1];
                offsets.push(start + text.len() as u32);
                let mut view: [u8; 16] = bytemuck::cast([text.len() as u32, 0, 0, 0]);
                if text.len() <= MAX_INLINE_BYTES {
                    view[4..][..text.len()].copy_from_slice(text);
                } else {
                    view[12..].copy_from_slice(&start.to_le_bytes());
                }
                views.push(view);
            }
            let large = Vec::from_iter(offsets.iter().copied().map(i64::from));
            let spans = Vec::from_iter(offsets.windows(2).map(|ends| [ends[0], ends[1]]));
            let buffers = [&data[..]];
            for bytes in [
                Bytes::Offsets(&offsets, &data),
                Bytes::LargeOffsets(&large, &data),
                Bytes::Spans(&spans, &data),
                Bytes::Views(&views, &buffers),
                Bytes::Slices(&texts),
            ] {
                for (row, text) in texts.iter().enumerate() {
                    let mut expected = [0; LONG];
                    let prefix = text.len().min(PREFIX_BYTES);
                    expected[..prefix].copy_from_slice(&text[..prefix]);
                    expected[PREFIX_BYTES] = text.len().min(LONG) as u8;
                    for care in [!0, 1 << (row % WORD_ROWS)] {
                        let mut found = [0; WORD_ROWS];
                        fingerprint_word(bytes, row / WORD_ROWS, care, &mut found);
                        assert_eq!(found[row % WORD_ROWS].to_be_bytes(), expected);
                    }
                }
            }
        }
    }
}
