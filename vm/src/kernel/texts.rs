//! A set of byte strings. Most rows are decided by a 64-bit fingerprint that sorts as the strings
//! do.

use super::keys::Keys;
use crate::ranges::Ranges;
use tamis_core::{
    bits,
    column::Bytes,
    simd::{Lanes, Simd, load_words},
    types::PhysicalType,
};

#[derive(Clone, Debug)]
pub struct Texts {
    members: Keys,
    /// The fingerprints that strings on both sides of a cut share.
    doubtful: Option<Keys>,
}

/// The first seven bytes, big-endian, and then the length up to 8: `"ab"` is
/// `0x6162_0000_0000_0002`.
#[inline(always)]
fn fingerprint(data: &[u8], start: usize, end: usize) -> u64 {
    let len = end.wrapping_sub(start).min(8);
    let head = match data.get(start..).and_then(<[u8]>::first_chunk) {
        Some(head) => u64::from_be_bytes(*head),
        None => last_bytes(data.get(start..end).unwrap_or_default()),
    };
    head & !(!0 >> (8 * len.min(7))) | len as u64
}

#[inline]
fn last_bytes(bytes: &[u8]) -> u64 {
    bytes
        .iter()
        .rfold(0, |head, &byte| head >> 8 | u64::from(byte) << 56)
}

impl Texts {
    pub fn new(ranges: &Ranges<Vec<u8>>) -> Self {
        let mut members = Ranges::constant(ranges.starts_inside);
        let mut doubtful = Vec::new();
        for cut in &ranges.cuts {
            let key = i128::from(fingerprint(cut, 0, cut.len()));
            // Two cuts at one fingerprint cancel.
            if members.cuts.pop_if(|last| *last == key).is_none() {
                members.cuts.push(key);
            }
            // Seven bytes and a zero are the least string with their fingerprint, so none lies
            // below that cut.
            if cut.len() > 7 && cut[7..] != [0] {
                doubtful.push([key, key + 1]);
            }
        }
        let doubtful =
            (!doubtful.is_empty()).then(|| Keys::new(&Ranges::union(doubtful), PhysicalType::U64));
        Self {
            members: Keys::new(&members, PhysicalType::U64),
            doubtful,
        }
    }

    pub fn cost(&self) -> u32 {
        self.members.name_and_cost().1
            + self
                .doubtful
                .as_ref()
                .map_or(0, |keys| keys.name_and_cost().1)
    }

    #[inline(always)]
    pub fn run<S: Simd>(
        &self,
        simd: S,
        ranges: &Ranges<Vec<u8>>,
        bytes: Bytes<'_>,
        care: &[u64],
        hits: &mut [u64],
    ) {
        let mut prints = [0; 64];
        for (index, (hit, &care)) in hits
            .iter_mut()
            .zip(care)
            .enumerate()
            .filter(|(_, (_, care))| **care != 0)
        {
            // The common layouts get a loop of their own, free of the choice between layouts.
            match bytes {
                Bytes::Offsets(offsets, data) => {
                    fingerprints(Bytes::Offsets(offsets, data), index, care, &mut prints)
                }
                Bytes::Spans(spans, data)
                    if all_fingerprints(spans, data, index, care, &mut prints) => {}
                Bytes::Spans(spans, data) => {
                    fingerprints(Bytes::Spans(spans, data), index, care, &mut prints)
                }
                _ => fingerprints(bytes, index, care, &mut prints),
            }
            *hit = self.members.word(simd, &prints, care);
            if let Some(doubtful) = &self.doubtful {
                let doubtful = doubtful.word(simd, &prints, care) & care;
                *hit = *hit & !doubtful
                    | bits::retain(doubtful, |bit| ranges.contains(bytes.get(64 * index + bit)));
            }
        }
    }
}

/// Makes the fingerprints of a whole word of rows in vectors, if most of them matter and each has
/// eight bytes to load.
#[inline(always)]
fn all_fingerprints(
    spans: &[[u32; 2]],
    data: &[u8],
    index: usize,
    care: u64,
    prints: &mut Lanes,
) -> bool {
    const MIN_ROWS: u32 = 24;
    let Some(spans) = spans[64 * index..]
        .first_chunk::<64>()
        .filter(|_| care.count_ones() >= MIN_ROWS)
    else {
        return false;
    };
    let mut starts = [0; 64];
    let mut lengths = [0; 64];
    for (row, &span) in spans.iter().enumerate() {
        let span: u64 = bytemuck::cast(span);
        starts[row] = span & u64::from(u32::MAX);
        lengths[row] = ((span >> 32) as i64 - starts[row] as i64).clamp(0, 8) as u64;
    }
    let mut heads = [0; 64];
    if !load_words(data, &starts, &mut heads) {
        return false;
    }
    for (row, print) in prints.iter_mut().enumerate() {
        let kept_bytes = if lengths[row] == 8 { 7 } else { lengths[row] };
        *print = (heads[row].swap_bytes() & !(u64::MAX >> (8 * kept_bytes)) | lengths[row]) as i64;
    }
    true
}

#[inline(always)]
fn fingerprints(bytes: Bytes<'_>, index: usize, care: u64, prints: &mut Lanes) {
    for bit in bits::ones(care) {
        let (data, start, end) = bytes.locate(64 * index + bit);
        prints[bit % 64] = fingerprint(data, start, end) as i64;
    }
}
