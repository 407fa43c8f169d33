//! Integers, floats and decimals of up to 24 bytes, without an exponent.
//!
//! A number is cut into words from its end, so that each byte has a fixed weight. The longest wanted lane decides
//! whether one, two or three words are used:
//!
//! ```text
//! text                    -1234567.25
//! words, without the sign 00000012  34567.25
//! the mark's gap closed   00000001  23456725    the digits
//! a 1 for the mark        00000000  00000100    the power of ten to divide them by
//! ```

use tamis_units::exact::FloatWidth;
use tamis_vm::{dispatch, simd::Simd};

use super::{
    FieldLanes, Words, bytes_down, bytes_up, digit_values, each_lane, excess, lanes_above, lanes_equal, non_digits,
    repeated, times,
};
use crate::field::syntax::{EXACT_DIGITS, IntegerSyntax, RealSyntax};

const HUNDRED_MILLION: u32 = 100_000_000;

/// Any number of this many digits fits in 64 bits.
const INTEGER_DIGITS: u64 = 19;

/// The largest power of ten that a `Float64` holds exactly.
const LARGEST_EXACT_POWER: f64 = 1e22;

/// 2^52. A whole number below it, put in its low bits, makes a float that is so much larger.
const TWO_TO_52: f64 = 4_503_599_627_370_496.0;

/// The numbers in the lanes, taken apart.
struct Parts<const WORDS: usize> {
    /// 1 for a minus.
    signs: Words,
    /// The bytes after the sign.
    counts: Words,
    /// Those bytes as [`digit_values`], the last eight first, with zeros before the number's start.
    words: [Words; WORDS],
    /// Not zero for a lane that cannot be read here.
    faults: Words,
}

impl<const WORDS: usize> Parts<WORDS> {
    #[inline(always)]
    fn of(lanes: &FieldLanes<'_>, allows_leading_zero: bool) -> Self {
        let signs = each_lane(|lane| u64::from(lanes.heads[lane] & 0xff == b'-'.into()));
        let counts = each_lane(|lane| lanes.lengths[lane] - signs[lane]);
        let unsigned = each_lane(|lane| digit_values(bytes_down(lanes.heads[lane], signs[lane])));
        let mut words = [[0; 64]; WORDS];
        for (index, words) in words.iter_mut().enumerate() {
            let reach = 8 * (index as u64 + 1);
            if WORDS == 1 {
                *words = each_lane(|lane| bytes_up(unsigned[lane], 8u64.wrapping_sub(counts[lane])));
            } else {
                let texts = lanes.words_at(|lane| signs[lane] + excess(counts[lane], reach));
                *words = each_lane(|lane| bytes_up(digit_values(texts[lane]), excess(reach, counts[lane])));
            }
        }
        let faults = each_lane(|lane| {
            // A zero and then any digit, as in `007`.
            let has_leading_zero = (unsigned[lane] & 0xff == 0) & (unsigned[lane] & 0xff00 < 0x0a00);
            let bytes = if WORDS == 1 { lanes.lengths[lane] } else { counts[lane] };
            u64::from(has_leading_zero & !allows_leading_zero | (bytes as i64 > 8 * WORDS as i64))
        });
        Self { signs, counts, words, faults }
    }
}

/// The words that the longest of the `wanted` lanes needs, up to three.
#[inline(always)]
fn words_needed<S: Simd>(simd: S, lanes: &FieldLanes<'_>, wanted: u64, most_in_two: u64) -> usize {
    if lanes_above(simd, &lanes.lengths, 8) & wanted == 0 {
        1
    } else if lanes_above(simd, &lanes.lengths, most_in_two) & wanted == 0 {
        2
    } else {
        3
    }
}

pub fn read_integers(lanes: &FieldLanes<'_>, syntax: IntegerSyntax, wanted: u64, values: &mut Words) -> u64 {
    dispatch!(lanes.level, |simd| match words_needed(simd, lanes, wanted, 16) {
        1 => integers::<_, 1>(simd, lanes, syntax, values),
        2 => integers::<_, 2>(simd, lanes, syntax, values),
        _ => integers::<_, 3>(simd, lanes, syntax, values),
    })
}

#[inline(always)]
fn integers<S: Simd, const WORDS: usize>(
    simd: S,
    lanes: &FieldLanes<'_>,
    syntax: IntegerSyntax,
    values: &mut Words,
) -> u64 {
    let Parts { signs, counts, mut words, mut faults } = Parts::<WORDS>::of(lanes, syntax.allows_leading_zero);
    for words in &mut words {
        for lane in 0..64 {
            faults[lane] |= non_digits(words[lane]);
        }
        simd.eight_digits(words);
    }
    for lane in 0..64 {
        let mut magnitude = 0u64;
        for words in words.iter().rev() {
            magnitude = magnitude.wrapping_mul(HUNDRED_MILLION.into()).wrapping_add(words[lane]);
        }
        let is_negative = signs[lane] != 0;
        let limit = if is_negative { syntax.max_negative } else { syntax.max_positive };
        let is_too_long = WORDS > 2 && counts[lane] > INTEGER_DIGITS;
        faults[lane] |= u64::from((magnitude > limit) | (counts[lane] == 0) | is_too_long);
        values[lane] = if is_negative { magnitude.wrapping_neg() } else { magnitude };
    }
    lanes_equal(simd, &faults, 0)
}

pub fn read_reals(lanes: &FieldLanes<'_>, syntax: RealSyntax, wanted: u64, values: &mut Words) -> u64 {
    if syntax.width == Some(FloatWidth::Half) {
        return 0;
    }
    dispatch!(lanes.level, |simd| reals_of_any_length(simd, lanes, syntax, wanted, values))
}

#[inline(always)]
fn reals_of_any_length<S: Simd>(
    simd: S,
    lanes: &FieldLanes<'_>,
    syntax: RealSyntax,
    wanted: u64,
    values: &mut Words,
) -> u64 {
    match words_needed(simd, lanes, wanted, EXACT_DIGITS.into()) {
        1 => reals::<S, 1>(simd, lanes, syntax, values),
        3 if S::FUSES && syntax.width.is_some() => reals::<S, 3>(simd, lanes, syntax, values),
        _ => reals::<S, 2>(simd, lanes, syntax, values),
    }
}

#[inline(always)]
fn reals<S: Simd, const WORDS: usize>(simd: S, lanes: &FieldLanes<'_>, syntax: RealSyntax, values: &mut Words) -> u64 {
    let mut parts = Parts::<WORDS>::of(lanes, syntax.allows_leading_zero);
    let mut powers = remove_marks(&mut parts, syntax.mark);
    let Parts { signs, mut words, mut faults, .. } = parts;
    for words in words.iter_mut().chain(&mut powers) {
        simd.eight_digits(words);
    }
    let whole_limit = 10u128.pow(syntax.whole_digits) as f64;
    let power_limit = (10u128.pow(syntax.fraction_digits) as f64).min(LARGEST_EXACT_POWER);
    let power_at = |lane: usize| joined(&powers, lane);
    for lane in 0..64 {
        let (magnitude, is_sure) = if WORDS < 3 {
            // Both are exact, so the quotient is the nearest float.
            (joined(&words, lane) / power_at(lane), true)
        } else {
            long_quotient([words[WORDS - 1][lane], words[WORDS / 2][lane], words[0][lane]], power_at(lane))
        };
        faults[lane] |= u64::from(!(is_sure & (magnitude < whole_limit) & (power_at(lane) <= power_limit)));
        values[lane] = magnitude.to_bits() | signs[lane] << 63;
    }
    match syntax.width {
        Some(FloatWidth::Double) => {}
        Some(_) => round_to_single(values, &mut faults),
        None => {
            for lane in 0..64 {
                let scaled = joined(&words, lane) * (power_limit / power_at(lane));
                let is_exact = (scaled < TWO_TO_52) & (syntax.fraction_digits <= EXACT_DIGITS);
                let magnitude = (scaled + TWO_TO_52).to_bits() ^ TWO_TO_52.to_bits();
                faults[lane] |= u64::from(!is_exact);
                values[lane] = if signs[lane] != 0 { magnitude.wrapping_neg() } else { magnitude };
            }
        }
    }
    lanes_equal(simd, &faults, 0)
}

/// Closes the gap of each decimal mark, and gives words that have a 1 in its place. Without a mark, the 1 is last.
#[inline(always)]
fn remove_marks<const WORDS: usize>(parts: &mut Parts<WORDS>, mark: u8) -> [Words; WORDS] {
    let mut powers = [[0; 64]; WORDS];
    let marks = digit_values(repeated(mark));
    // Up to two words of digits are held exactly, and so are all but the last word of three.
    let max_digits = 8 * WORDS as i64 - i64::from(WORDS > 1);
    for lane in 0..64 {
        let mut has_mark = false;
        let mut faults = 0;
        for (index, powers) in powers.iter_mut().enumerate() {
            let word = parts.words[index][lane];
            let place = non_digits(word) >> 7;
            let mark_byte = (place << 8).wrapping_sub(place);
            let second_marks = if has_mark { place } else { place & place.wrapping_sub(1) };
            faults |= second_marks | (word ^ marks) & mark_byte;
            if index > 0 {
                parts.words[index - 1][lane] |= if has_mark { word >> 56 } else { 0 };
            }
            has_mark |= place != 0;
            let before_mark = if has_mark { place.wrapping_sub(1) } else { 0 };
            parts.words[index][lane] = (word & before_mark) << 8 | word & !(before_mark | mark_byte);
            powers[lane] = place;
        }
        powers[0][lane] |= u64::from(!has_mark) << 56;
        let digits = parts.counts[lane] as i64 - i64::from(has_mark);
        parts.faults[lane] |= faults | u64::from((digits < 1) | (digits > max_digits));
    }
    powers
}

/// The number whose groups of eight digits are in `words`, the last group first.
#[inline(always)]
fn joined<const WORDS: usize>(words: &[Words; WORDS], lane: usize) -> f64 {
    let mut number = float(words[WORDS - 1][lane]);
    for words in words[..WORDS - 1].iter().rev() {
        number = number * 1e8 + float(words[lane]);
    }
    number
}

/// A whole number below 2^52 as a float. AVX2 has no instruction for it.
#[inline(always)]
fn float(whole: u64) -> f64 {
    f64::from_bits(whole | TWO_TO_52.to_bits()) - TWO_TO_52
}

/// Up to 23 digits, in three groups, divided by a power of ten; and whether that is sure to be the nearest float.
///
/// `high + low` is the digits exactly, and so is `near` with what its rounding lost. The remainder of a first quotient
/// corrects it, unless the correction is so close to half a step that its own error could matter.
#[inline(always)]
fn long_quotient([first, second, third]: [u64; 3], power: f64) -> (f64, bool) {
    let upper = float(times(first, HUNDRED_MILLION) + second);
    let high = upper * 1e8;
    let low = upper.mul_add(1e8, -high) + float(third);
    let near = high + low;
    let inverse = 1.0 / power;
    let quotient = near * inverse;
    let correction = ((-quotient).mul_add(power, near) + (high - near + low)) * inverse;
    let under = correction.mul_add(1.0 - 1e-9, quotient);
    let over = correction.mul_add(1.0 + 1e-9, quotient);
    (under, under == over)
}

/// Rounding twice gives the nearest `Float32`, unless the `Float64` lies just halfway between two.
#[inline(always)]
fn round_to_single(values: &mut Words, faults: &mut Words) {
    const DROPPED_BITS: u32 = f64::MANTISSA_DIGITS - f32::MANTISSA_DIGITS;
    for (value, faults) in values.iter_mut().zip(faults) {
        *faults |= u64::from(*value & ((1 << DROPPED_BITS) - 1) == 1 << (DROPPED_BITS - 1));
        *value = f64::from(f64::from_bits(*value) as f32).to_bits();
    }
}
