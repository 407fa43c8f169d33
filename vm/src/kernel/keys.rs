//! A range or a set on a 64-bit lane.

use super::{Words, all_or_none, word};
use crate::ranges::Ranges;
use tamis_core::{
    bits,
    column::Values,
    simd::{Lanes, Simd},
    types::{NAN_KEY, PhysicalType, float_key, key_float, key_range},
};

/// More ranges than this are searched, and fewer are each compared.
const FEW: usize = 12;

#[derive(Clone, Debug)]
pub struct Keys {
    shape: Shape,
    /// All ones if the shape holds the keys that are not members.
    invert: u64,
}

/// Floats are held as their bits, and no NaN lies in a shape of floats.
#[derive(Clone, Debug)]
enum Shape {
    Above(i64),
    /// For each range, `lane + shift < bound`. The shift moves the range to the bottom of the
    /// signed numbers, so that one compare checks both ends.
    Ranges(Vec<[i64; 2]>),
    Points(Vec<i64>),
    FloatAtMost(i64),
    FloatRanges(Vec<[i64; 2]>),
    Search(PhysicalType, Ranges<i64>),
}

impl Keys {
    pub fn new(members: &Ranges<i128>, lane: PhysicalType) -> Self {
        let keys = key_range(lane);
        let mut ranges = members.clone();
        ranges.clamp(keys.start(), Some(keys.end()));
        // Float compares fail on NaN, so NaN must lie outside. For integers, starting outside gives
        // the fewest ranges.
        let invert = if lane == PhysicalType::F64 {
            ranges.contains(&NAN_KEY.into())
        } else {
            ranges.starts_inside
        };
        let ranges = ranges.negated_if(invert);
        let closed = |(start, end): (Option<&i128>, Option<&i128>)| {
            [
                *start.unwrap_or(keys.start()),
                end.map_or(*keys.end(), |end| end - 1),
            ]
        };
        let spans: Vec<[i128; 2]> = ranges.spans().map(closed).take(FEW + 1).collect();
        let splits_zeros =
            lane == PhysicalType::F64 && ranges.cuts.binary_search(&float_key(0.0).into()).is_ok();
        let float = |key: i128| key_float(key as i64).to_bits() as i64;
        let shape = match (lane, &spans[..]) {
            _ if spans.len() > FEW || splits_zeros => {
                let cuts = ranges
                    .cuts
                    .iter()
                    .map(|&cut| cut as i64 ^ sign_flip(lane))
                    .collect();
                Shape::Search(
                    lane,
                    Ranges {
                        starts_inside: ranges.starts_inside,
                        cuts,
                    },
                )
            }
            (PhysicalType::F64, [[first, last]]) if first == keys.start() => {
                Shape::FloatAtMost(float(*last))
            }
            (PhysicalType::F64, _) => {
                Shape::FloatRanges(spans.iter().map(|span| span.map(float)).collect())
            }
            (PhysicalType::I64, [[first, last]]) if last == keys.end() => {
                Shape::Above(*first as i64 - 1)
            }
            _ if spans.iter().all(|[first, last]| first == last) => {
                Shape::Points(spans.iter().map(|span| span[0] as i64).collect())
            }
            _ => {
                let bottom = i128::from(i64::MIN);
                let shifted = |[first, last]: [i128; 2]| {
                    [(bottom - first) as i64, (bottom + last - first + 1) as i64]
                };
                Shape::Ranges(spans.into_iter().map(shifted).collect())
            }
        };
        Self {
            shape,
            invert: all_or_none(invert),
        }
    }

    pub fn name_and_cost(&self) -> (&'static str, u32) {
        match &self.shape {
            Shape::Above(_) | Shape::FloatAtMost(_) => ("compare", 3),
            Shape::Ranges(ranges) | Shape::FloatRanges(ranges) => {
                ("range", 1 + 2 * ranges.len() as u32)
            }
            Shape::Points(points) => ("set", 1 + points.len() as u32),
            Shape::Search(_, ranges) => ("search", 10 + 5 * ranges.cuts.len().ilog2()),
        }
    }

    #[inline(always)]
    pub fn run<S: Simd>(&self, simd: S, values: Values<'_>, care: &[u64], hits: &mut [u64]) {
        let mut words = Words::new(values);
        for (index, (hit, &care)) in hits.iter_mut().zip(care).enumerate() {
            if care != 0 {
                *hit = self.word(simd, words.get(index), care);
            }
        }
    }

    #[inline(always)]
    pub fn word<S: Simd>(&self, simd: S, lanes: &Lanes, care: u64) -> u64 {
        let mut word = 0;
        match &self.shape {
            Shape::Above(bound) => word = word!(simd, |x in lanes| simd.gt(x, simd.splat(*bound))),
            Shape::FloatAtMost(bound) => {
                word = word!(simd, |x in lanes| simd.float_le(x, simd.splat(*bound)))
            }
            Shape::Ranges(ranges) => {
                for &[shift, bound] in ranges {
                    word |= word!(simd, |x in lanes| simd.gt(simd.splat(bound), simd.add(x, simd.splat(shift))));
                }
            }
            Shape::FloatRanges(ranges) => {
                for &[first, last] in ranges {
                    let (first, last) = (simd.splat(first), simd.splat(last));
                    word |= word!(simd, |x in lanes| simd.and(simd.float_le(first, x), simd.float_le(x, last)));
                }
            }
            Shape::Points(points) => {
                for pair in points.chunks(2) {
                    let (a, b) = (simd.splat(pair[0]), simd.splat(pair[pair.len() - 1]));
                    word |= word!(simd, |x in lanes| simd.or(simd.eq(x, a), simd.eq(x, b)));
                }
            }
            Shape::Search(lane, ranges) => word = search(ranges, *lane, lanes, care),
        }
        word ^ self.invert
    }
}

/// What makes the lane's bits sort as signed numbers.
#[inline(always)]
fn sign_flip(lane: PhysicalType) -> i64 {
    if lane == PhysicalType::U64 {
        i64::MIN
    } else {
        0
    }
}

/// Searches for all the rows in step, so that their loads overlap.
#[inline(never)]
fn search(ranges: &Ranges<i64>, lane: PhysicalType, lanes: &Lanes, care: u64) -> u64 {
    let mut rows = [(0, 0); 64];
    let rows = &mut rows[..care.count_ones() as usize];
    for ((key, _), bit) in rows.iter_mut().zip(bits::ones(care)) {
        *key = if lane == PhysicalType::F64 {
            float_key(f64::from_bits(lanes[bit] as u64))
        } else {
            lanes[bit] ^ sign_flip(lane)
        };
    }
    let (cuts, mut left) = (&ranges.cuts[..], ranges.cuts.len());
    while left > 0 {
        let step = left.div_ceil(2);
        for (key, passed) in rows.iter_mut() {
            *passed = std::hint::select_unpredictable(
                cuts[*passed + step - 1] <= *key,
                *passed + step,
                *passed,
            );
        }
        left -= step;
    }
    let mut found = rows.iter();
    bits::retain(care, |_| {
        found
            .next()
            .is_some_and(|(_, passed)| ranges.inside_after(*passed))
    })
}
