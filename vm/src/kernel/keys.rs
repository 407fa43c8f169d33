//! Tests whether 64-bit integers or floats are in a set of keys.
//!
//! A set of a few ranges is tested with vector comparisons, and a larger one with a binary search.
//! Either the set or its complement is stored, whichever suits the comparisons.
//!
//! Float comparisons are false for NaN and cannot tell `-0.0` from `0.0`. So **the stored set never
//! holds NaN, and a set that separates the two zeros is always searched**.

use std::hint::select_unpredictable;

use tamis_core::{
    bits,
    bits::WORD_ROWS,
    column::Values,
    simd::{Lanes, Simd},
    types::{NAN_KEY, PhysicalType, float_key, key_float, key_range},
};

use super::{
    cost::Cost,
    words::{LaneReader, all_or_none, mask_word},
};
use crate::ranges::Ranges;

/// With more ranges than this, a binary search is quicker than comparing with each.
const MAX_COMPARED_RANGES: usize = 12;

/// A set of keys, prepared for one 64-bit physical type.
#[derive(Clone, Debug)]
pub(super) struct KeyRanges {
    strategy: Strategy,
    /// All ones if the strategy finds the keys that are not members, and otherwise zero.
    invert: u64,
}

/// How membership is tested. Floats are held as their bits.
#[derive(Clone, Debug)]
enum Strategy {
    /// A signed integer is above this one.
    Above(i64),
    /// An integer is in one of these ranges.
    Ranges(Vec<ShiftedRange>),
    /// An integer is one of these.
    Points(Vec<i64>),
    /// A float is at most this one.
    FloatAtMost(i64),
    /// A float is in one of these ranges.
    FloatRanges(Vec<ClosedRange<i64>>),
    /// The [`signed_key`] of a value of this type is in this set.
    Search(PhysicalType, Ranges<i64>),
}

/// A range that includes both its ends.
#[derive(Clone, Copy, Debug)]
struct ClosedRange<T> {
    first: T,
    last: T,
}

/// A range of integers that one comparison can test: `value + shift < bound`, with a wrapping sum.
///
/// The shift moves the range to the bottom of the signed integers, so values below it wrap round to
/// the top. With 8 bits, `10..=12` would have the shift `-128 - 10` and the bound `-125`:
///
/// ```text
/// value             9     10     11     12     13
/// value + shift   127   -128   -127   -126   -125
/// < bound          no    yes    yes    yes     no
/// ```
#[derive(Clone, Copy, Debug)]
struct ShiftedRange {
    shift: i64,
    bound: i64,
}

impl ShiftedRange {
    fn new(range: &ClosedRange<i128>) -> Self {
        let bottom = i128::from(i64::MIN);
        Self {
            shift: (bottom - range.first) as i64,
            bound: (bottom + range.last - range.first + 1) as i64,
        }
    }
}

impl KeyRanges {
    /// Prepares a set for values of the physical type `I64`, `U64` or `F64`.
    pub fn new(members: &Ranges<i128>, physical_type: PhysicalType) -> Self {
        let all_keys = key_range(physical_type);
        let mut ranges = members.clone();
        ranges.clamp(all_keys.start(), Some(all_keys.end()));
        // Float comparisons fail on NaN, so NaN must lie outside. For integers, starting outside
        // gives the fewest ranges.
        let invert = if physical_type == PhysicalType::F64 {
            ranges.contains(&NAN_KEY.into())
        } else {
            ranges.starts_inside
        };
        Self {
            strategy: Strategy::choose(&ranges.negated_if(invert), physical_type),
            invert: all_or_none(invert),
        }
    }

    /// The name and the cost of its strategy.
    pub fn cost(&self) -> Cost {
        match &self.strategy {
            Strategy::Above(_) | Strategy::FloatAtMost(_) => Cost::COMPARE,
            Strategy::Ranges(ranges) => Cost::ranges(ranges.len()),
            Strategy::FloatRanges(ranges) => Cost::ranges(ranges.len()),
            Strategy::Points(points) => Cost::points(points.len()),
            Strategy::Search(_, ranges) => Cost::search(ranges.boundaries.len()),
        }
    }

    /// Marks in `hits` which of the rows in `care` are members.
    #[inline(always)]
    pub fn run<S: Simd>(&self, simd: S, values: Values<'_>, care: &[u64], hits: &mut [u64]) {
        let mut reader = LaneReader::new(values);
        for (index, (hit, &care)) in hits.iter_mut().zip(care).enumerate() {
            if care != 0 {
                *hit = self.test_word(simd, reader.get(index), care);
            }
        }
    }

    /// Gives a bit for each of 64 rows that is a member. Bits outside `care` are arbitrary.
    #[inline(always)]
    pub fn test_word<S: Simd>(&self, simd: S, lanes: &Lanes, care: u64) -> u64 {
        let mut hits = 0;
        match &self.strategy {
            Strategy::Above(bound) => {
                hits = mask_word!(simd, |value in lanes| simd.gt(value, simd.splat(*bound)));
            }
            Strategy::FloatAtMost(bound) => {
                hits = mask_word!(simd, |value in lanes| simd.float_le(value, simd.splat(*bound)));
            }
            Strategy::Ranges(ranges) => {
                for &ShiftedRange { shift, bound } in ranges {
                    hits |= mask_word!(simd, |value in lanes| {
                        simd.gt(simd.splat(bound), simd.add(value, simd.splat(shift)))
                    });
                }
            }
            Strategy::FloatRanges(ranges) => {
                for range in ranges {
                    let first = simd.splat(range.first);
                    let last = simd.splat(range.last);
                    hits |= mask_word!(simd, |value in lanes| {
                        simd.and(simd.float_le(first, value), simd.float_le(value, last))
                    });
                }
            }
            Strategy::Points(points) => {
                // Two points are compared in each pass. An odd last point is compared twice.
                for pair in points.chunks(2) {
                    let first = simd.splat(pair[0]);
                    let second = simd.splat(pair[pair.len() - 1]);
                    hits |= mask_word!(simd, |value in lanes| {
                        simd.or(simd.eq(value, first), simd.eq(value, second))
                    });
                }
            }
            Strategy::Search(physical_type, ranges) => {
                hits = search(ranges, *physical_type, lanes, care);
            }
        }
        hits ^ self.invert
    }
}

impl Strategy {
    /// The cheapest strategy for a set that is clamped to the keys of the physical type.
    fn choose(ranges: &Ranges<i128>, physical_type: PhysicalType) -> Self {
        let all_keys = key_range(physical_type);
        let closed: Vec<ClosedRange<i128>> = ranges
            .spans()
            .map(|(start, end)| ClosedRange {
                first: *start.unwrap_or(all_keys.start()),
                last: end.map_or(*all_keys.end(), |end| end - 1),
            })
            .take(MAX_COMPARED_RANGES + 1)
            .collect();
        let separates_zeros = physical_type == PhysicalType::F64
            && ranges
                .boundaries
                .binary_search(&float_key(0.0).into())
                .is_ok();
        if closed.len() > MAX_COMPARED_RANGES || separates_zeros {
            return Self::Search(physical_type, with_signed_keys(ranges, physical_type));
        }
        match (physical_type, &closed[..]) {
            (PhysicalType::F64, [only]) if only.first == *all_keys.start() => {
                Self::FloatAtMost(float_bits(only.last))
            }
            (PhysicalType::F64, _) => Self::FloatRanges(closed.iter().map(float_range).collect()),
            (PhysicalType::I64, [only]) if only.last == *all_keys.end() => {
                Self::Above(only.first as i64 - 1)
            }
            _ if closed.iter().all(|range| range.first == range.last) => {
                Self::Points(closed.iter().map(|range| range.first as i64).collect())
            }
            _ => Self::Ranges(closed.iter().map(ShiftedRange::new).collect()),
        }
    }
}

/// The bits of the float that has this key.
fn float_bits(key: i128) -> i64 {
    key_float(key as i64).to_bits() as i64
}

fn float_range(keys: &ClosedRange<i128>) -> ClosedRange<i64> {
    ClosedRange {
        first: float_bits(keys.first),
        last: float_bits(keys.last),
    }
}

/// The same set, with each boundary as a [`signed_key`].
fn with_signed_keys(ranges: &Ranges<i128>, physical_type: PhysicalType) -> Ranges<i64> {
    let flip = sign_flip(physical_type);
    Ranges {
        starts_inside: ranges.starts_inside,
        boundaries: ranges
            .boundaries
            .iter()
            .map(|&key| key as i64 ^ flip)
            .collect(),
    }
}

/// The bit to flip so that keys sort as signed integers. For `U64`, 0 becomes `i64::MIN` and
/// `u64::MAX` becomes `i64::MAX`.
#[inline(always)]
fn sign_flip(physical_type: PhysicalType) -> i64 {
    if physical_type == PhysicalType::U64 {
        i64::MIN
    } else {
        0
    }
}

/// A signed integer that sorts as the value in a lane does.
#[inline(always)]
fn signed_key(lane: i64, physical_type: PhysicalType) -> i64 {
    if physical_type == PhysicalType::F64 {
        float_key(f64::from_bits(lane as u64))
    } else {
        lane ^ sign_flip(physical_type)
    }
}

/// The state of the binary search for one row.
#[derive(Clone, Copy)]
struct Probe {
    key: i64,
    /// The boundaries that are known to be at or below the key.
    rank: usize,
}

/// Does a binary search without branches for each row in `care`. All the rows take each step
/// together, so that their loads overlap.
#[inline(never)]
fn search(ranges: &Ranges<i64>, physical_type: PhysicalType, lanes: &Lanes, care: u64) -> u64 {
    let mut probes = [Probe { key: 0, rank: 0 }; WORD_ROWS];
    let probes = &mut probes[..care.count_ones() as usize];
    for (probe, row) in probes.iter_mut().zip(bits::ones(care)) {
        probe.key = signed_key(lanes[row], physical_type);
    }
    let boundaries = &ranges.boundaries[..];
    let mut remaining = boundaries.len();
    while remaining > 0 {
        let step = remaining.div_ceil(2);
        for probe in probes.iter_mut() {
            let is_past = boundaries[probe.rank + step - 1] <= probe.key;
            probe.rank = select_unpredictable(is_past, probe.rank + step, probe.rank);
        }
        remaining -= step;
    }
    // The probes are in the order of the bits of `care`.
    let mut probes = probes.iter();
    bits::retain(care, |_| {
        probes
            .next()
            .is_some_and(|probe| ranges.is_inside_at(probe.rank))
    })
}
