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
    column::Bytes,
    simd::{Lanes, Simd, load_words},
    types::PhysicalType,
};

use super::{cost::Cost, keys::KeySet};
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
    members: KeySet,
    /// The fingerprints that strings on both sides of a boundary share, if there are any.
    ambiguous: Option<KeySet>,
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
            Some(KeySet::new(&Ranges::union(ambiguous), PhysicalType::U64))
        };
        Self {
            members: KeySet::new(&members, PhysicalType::U64),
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
    // Naming a common layout again gives it a loop of its own, without a branch on the layout.
    match bytes {
        Bytes::Offsets(offsets, data) => {
            fingerprint_rows(Bytes::Offsets(offsets, data), index, care, out);
        }
        Bytes::Spans(spans, data) => {
            if !try_fingerprint_vectors(spans, data, index, care, out) {
                fingerprint_rows(Bytes::Spans(spans, data), index, care, out);
            }
        }
        _ => fingerprint_rows(bytes, index, care, out),
    }
}

/// Makes the fingerprints of all 64 rows of a word, in loops that the compiler vectorises. Returns
/// false if too few rows are undecided, if the word is not whole, or if some row does not have
/// eight bytes to load.
#[inline(always)]
fn try_fingerprint_vectors(
    spans: &[[u32; 2]],
    data: &[u8],
    index: usize,
    care: u64,
    out: &mut Lanes,
) -> bool {
    let Some(spans) = spans[WORD_ROWS * index..].first_chunk::<WORD_ROWS>() else {
        return false;
    };
    if care.count_ones() < MIN_VECTOR_ROWS {
        return false;
    }
    let mut starts = [0; WORD_ROWS];
    let mut lengths = [0; WORD_ROWS];
    for (row, &span) in spans.iter().enumerate() {
        // As one 64-bit lane, a span has its start in the low half and its end in the high half.
        let span: u64 = bytemuck::cast(span);
        starts[row] = span & u64::from(u32::MAX);
        lengths[row] = ((span >> 32) as i64 - starts[row] as i64).clamp(0, LONG as i64) as u64;
    }
    let mut heads = [0; WORD_ROWS];
    if !load_words(data, &starts, &mut heads) {
        return false;
    }
    for (row, fingerprint) in out.iter_mut().enumerate() {
        let prefix_bytes = if lengths[row] == LONG as u64 {
            PREFIX_BYTES as u64
        } else {
            lengths[row]
        };
        let prefix = heads[row].swap_bytes() & !(u64::MAX >> (8 * prefix_bytes));
        *fingerprint = (prefix | lengths[row]) as i64;
    }
    true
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
        None => load_short(data.get(start..end).unwrap_or_default()),
    };
    let prefix = head & !(u64::MAX >> (8 * len.min(PREFIX_BYTES)));
    prefix | len as u64
}

/// Loads fewer than eight bytes into the top of a word, big-endian: `"ab"` is `0x6162_0000_…`.
#[inline]
fn load_short(bytes: &[u8]) -> u64 {
    bytes
        .iter()
        .rfold(0, |head, &byte| head >> 8 | u64::from(byte) << 56)
}
