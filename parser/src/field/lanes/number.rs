//! Integers, floats and decimals of up to 24 bytes, apart from the `exponent` of a float.
//!
//! A number is cut into words from its end, so that each byte has a fixed weight. The longest
//! wanted lane decides whether one, two or three words are used:
//!
//! ```text
//! text                    -1234567.25
//! words, without the sign 00000012  34567.25
//! the mark's gap closed   00000001  23456725    the digits
//! a 1 for the mark        00000000  00000100    the power of ten to divide them by
//! ```

use tamis_core::{dispatch, simd::Simd};
use tamis_units::exact::FloatWidth;

use super::{
    exponent::{Exponents, nearest_product, split_power_of_ten, zeros_of},
    fields::FieldLanes,
    words::{
        Words, bytes_down, bytes_up, digit_values, excess, lanes_above, lanes_equal, non_digits,
        repeated, times,
    },
};
use crate::field::syntax::{EXACT_DIGITS, IntegerSyntax, RealSyntax};

const HUNDRED_MILLION: u32 = 100_000_000;

/// Any number of this many digits fits in 64 bits.
const INTEGER_DIGITS: i64 = 19;

/// 2^52. A whole number below it, put in its low bits, makes a float that is so much larger.
const TWO_TO_52: f64 = 4_503_599_627_370_496.0;

/// A number has up to this many words.
const MAX_WORDS: usize = 3;

/// The plain reader is quicker for fewer lanes than a look for exponents.
const MIN_EXPONENT_LANES: u32 = 3;

/// The steps between the text of some numbers and their values. The words of each are held from the
/// last to the first.
pub struct Scratch {
    digits: [Words; MAX_WORDS],
    powers: [Words; MAX_WORDS],
    /// Not zero for a lane that cannot be read here.
    faults: Words,
    /// Whether the last floats had exponents, so that the next are likely to.
    expects_exponents: bool,
}

impl Scratch {
    pub const EMPTY: Self = Self {
        digits: [[0; 64]; MAX_WORDS],
        powers: [[0; 64]; MAX_WORDS],
        faults: [0; 64],
        expects_exponents: false,
    };
}

/// 1 if a lane starts with a minus.
#[inline(always)]
fn sign(lanes: &FieldLanes<'_>, lane: usize) -> u64 {
    u64::from(lanes.heads[lane] & 0xff == b'-'.into())
}

/// Loads the words of each number but its first, which its head holds.
#[inline(always)]
fn load_texts<const WORDS: usize>(lanes: &FieldLanes<'_>, texts: &mut [Words; MAX_WORDS]) {
    for (index, texts) in texts.iter_mut().enumerate().take(WORDS - 1) {
        lanes.load_at(
            |lane| excess(lanes.lengths[lane], 8 * (index as u64 + 1)),
            texts,
        );
    }
}

/// One number, cut into words.
struct Number<const WORDS: usize> {
    /// Its bytes as [`digit_values`], the last eight first, with zeros before the first after its
    /// sign.
    words: [u64; WORDS],
    /// The bytes after its sign.
    count: i64,
    is_faulty: bool,
}

impl<const WORDS: usize> Number<WORDS> {
    #[inline(always)]
    fn of(
        lanes: &FieldLanes<'_>,
        texts: &[Words; MAX_WORDS],
        lane: usize,
        allows_leading_zero: bool,
    ) -> Self {
        let length = lanes.lengths[lane];
        let sign = sign(lanes, lane);
        let count = length - sign;
        let unsigned = digit_values(bytes_down(lanes.heads[lane], sign));
        let mut words = [0; WORDS];
        for (index, word) in words.iter_mut().enumerate() {
            let reach = 8 * (index as u64 + 1);
            *word = if index + 1 < WORDS && length as i64 > reach as i64 {
                digit_values(texts[index][lane])
            } else {
                bytes_up(unsigned, reach.wrapping_sub(count))
            };
        }
        // A zero and then any digit, as in `007`.
        let has_leading_zero = (unsigned & 0xff == 0) & ((unsigned & 0xff00) < 0x0a00);
        let is_faulty =
            has_leading_zero & !allows_leading_zero | (length as i64 > 8 * WORDS as i64);
        Self {
            words,
            count: count as i64,
            is_faulty,
        }
    }
}

/// The words that the longest of the `wanted` lanes needs, up to three.
#[inline(always)]
fn words_needed<S: Simd>(simd: S, lanes: &FieldLanes<'_>, wanted: u64, most_in_two: u64) -> usize {
    // It is quicker to see that all are short than to find which are not.
    let all_bits = lanes.lengths.iter().fold(0, |bits, length| bits | length);
    if all_bits < 8 || lanes_above(simd, &lanes.lengths, 8) & wanted == 0 {
        1
    } else if lanes_above(simd, &lanes.lengths, most_in_two) & wanted == 0 {
        2
    } else {
        3
    }
}

pub fn read_integers(
    lanes: &FieldLanes<'_>,
    syntax: IntegerSyntax,
    wanted: u64,
    scratch: &mut Scratch,
    values: &mut Words,
) -> u64 {
    dispatch!(lanes.level, |simd| {
        match words_needed(simd, lanes, wanted, 16) {
            1 => integers::<_, 1>(simd, lanes, syntax, scratch, values),
            2 => integers::<_, 2>(simd, lanes, syntax, scratch, values),
            _ => integers::<_, 3>(simd, lanes, syntax, scratch, values),
        }
        lanes_equal(simd, &scratch.faults, 0)
    })
}

#[inline(always)]
fn integers<S: Simd, const WORDS: usize>(
    simd: S,
    lanes: &FieldLanes<'_>,
    syntax: IntegerSyntax,
    scratch: &mut Scratch,
    values: &mut Words,
) {
    let Scratch { digits, faults, .. } = scratch;
    load_texts::<WORDS>(lanes, digits);
    for lane in 0..64 {
        let number = Number::<WORDS>::of(lanes, digits, lane, syntax.allows_leading_zero);
        let is_too_long = WORDS == MAX_WORDS && number.count > INTEGER_DIGITS;
        faults[lane] = u64::from(number.is_faulty | (number.count == 0) | is_too_long);
        for (digits, word) in digits.iter_mut().zip(number.words) {
            faults[lane] |= non_digits(word);
            digits[lane] = word;
        }
    }
    for digits in &mut digits[..WORDS] {
        simd.eight_digits(digits);
    }
    let may_overflow = syntax
        .max_positive
        .min(syntax.max_negative)
        .checked_ilog10()
        .unwrap_or(0)
        < 8 * WORDS as u32;
    for lane in 0..64 {
        let mut magnitude = 0u64;
        for digits in digits[..WORDS].iter().rev() {
            magnitude = magnitude
                .wrapping_mul(HUNDRED_MILLION.into())
                .wrapping_add(digits[lane]);
        }
        let is_negative = sign(lanes, lane) != 0;
        if may_overflow {
            faults[lane] |= u64::from(
                magnitude
                    > if is_negative {
                        syntax.max_negative
                    } else {
                        syntax.max_positive
                    },
            );
        }
        values[lane] = if is_negative {
            magnitude.wrapping_neg()
        } else {
            magnitude
        };
    }
}

pub fn read_reals(
    lanes: &FieldLanes<'_>,
    syntax: RealSyntax,
    wanted: u64,
    scratch: &mut Scratch,
    values: &mut Words,
) -> u64 {
    if syntax.width == Some(FloatWidth::Half) {
        return 0;
    }
    if scratch.expects_exponents
        && let Some(known) = read_with_exponents(lanes, syntax, wanted, scratch, values)
    {
        return known;
    }
    let known = dispatch!(lanes.level, |simd| {
        match words_needed(simd, lanes, wanted, EXACT_DIGITS.into()) {
            1 => reals::<_, 1>(simd, lanes, syntax, scratch, values),
            3 if simd.has_fma() && syntax.width.is_some() => {
                reals::<_, 3>(simd, lanes, syntax, scratch, values)
            }
            _ => reals::<_, 2>(simd, lanes, syntax, scratch, values),
        }
        lanes_equal(simd, &scratch.faults, 0)
    });
    let unknown = wanted & !known;
    if !syntax.may_have_exponent || unknown.count_ones() < MIN_EXPONENT_LANES {
        return known;
    }
    read_with_exponents(lanes, syntax, wanted, scratch, values).unwrap_or(known)
}

/// Reads floats with and without an exponent. It does nothing if no `wanted` lane has one.
fn read_with_exponents(
    lanes: &FieldLanes<'_>,
    syntax: RealSyntax,
    wanted: u64,
    scratch: &mut Scratch,
    values: &mut Words,
) -> Option<u64> {
    dispatch!(lanes.level, |simd| {
        if !simd.has_fma() {
            return None;
        }
        let exponents = Exponents::of(lanes);
        scratch.expects_exponents = lanes_above(simd, &exponents.lengths, 0) & wanted != 0;
        if !scratch.expects_exponents {
            return None;
        }
        let lanes = &lanes.shortened(&exponents.lengths);
        match words_needed(simd, lanes, wanted, EXACT_DIGITS.into()) {
            1 | 2 => scaled_reals::<_, 2>(simd, lanes, syntax, &exponents, scratch, values),
            _ => scaled_reals::<_, 3>(simd, lanes, syntax, &exponents, scratch, values),
        }
        Some(lanes_equal(simd, &scratch.faults, 0))
    })
}

/// Reads the numbers in `lanes`, each times ten to its exponent.
#[inline(always)]
fn scaled_reals<S: Simd, const WORDS: usize>(
    simd: S,
    lanes: &FieldLanes<'_>,
    syntax: RealSyntax,
    exponents: &Exponents,
    scratch: &mut Scratch,
    values: &mut Words,
) {
    read_digits::<S, WORDS>(simd, lanes, syntax, scratch);
    let Scratch {
        digits,
        powers,
        faults,
        ..
    } = scratch;
    let whole_limit = power_of_ten(syntax.whole_digits);
    for lane in 0..64 {
        let power = joined::<WORDS>(powers, lane);
        faults[lane] |= u64::from(joined::<WORDS>(digits, lane) >= whole_limit * power);
        values[lane] = exponents.values[lane].wrapping_sub(zeros_of(power) as u64);
    }
    let mut scales = [[0.0; 2]; 64];
    for (scale, &exponent) in scales.iter_mut().zip(&*values) {
        *scale = split_power_of_ten(exponent as i64);
    }
    for lane in 0..64 {
        let whole = if WORDS < MAX_WORDS {
            [joined::<WORDS>(digits, lane), 0.0]
        } else {
            long_whole([digits[2][lane], digits[1][lane], digits[0][lane]])
        };
        let (magnitude, is_sure) = nearest_product(whole, scales[lane], syntax.refuses_rounding);
        faults[lane] |= u64::from(!is_sure);
        values[lane] = magnitude.to_bits() | sign(lanes, lane) << 63;
    }
    if syntax.width != Some(FloatWidth::Double) {
        round_to_single(values, faults);
    }
}

/// Fills the scratch room with the digits of each number, and with the power of ten of its mark.
#[inline(always)]
fn read_digits<S: Simd, const WORDS: usize>(
    simd: S,
    lanes: &FieldLanes<'_>,
    syntax: RealSyntax,
    scratch: &mut Scratch,
) {
    let Scratch {
        digits,
        powers,
        faults,
        ..
    } = scratch;
    load_texts::<WORDS>(lanes, digits);
    for lane in 0..64 {
        let number = Number::<WORDS>::of(lanes, digits, lane, syntax.allows_leading_zero);
        let unmarked = Unmarked::of(number, syntax.mark);
        faults[lane] = unmarked.faults;
        for index in 0..WORDS {
            digits[index][lane] = unmarked.digits[index];
            powers[index][lane] = unmarked.power[index];
        }
    }
    for index in 0..WORDS {
        simd.eight_digits(&mut digits[index]);
        simd.eight_digits(&mut powers[index]);
    }
}

#[inline(always)]
fn reals<S: Simd, const WORDS: usize>(
    simd: S,
    lanes: &FieldLanes<'_>,
    syntax: RealSyntax,
    scratch: &mut Scratch,
    values: &mut Words,
) {
    read_digits::<S, WORDS>(simd, lanes, syntax, scratch);
    let Scratch {
        digits,
        powers,
        faults,
        ..
    } = scratch;
    let whole_limit = power_of_ten(syntax.whole_digits);
    let power_limit = power_of_ten(syntax.fraction_digits);
    let may_pass_limits =
        WORDS == MAX_WORDS || syntax.whole_digits.min(syntax.fraction_digits) < EXACT_DIGITS;
    for lane in 0..64 {
        let power = joined::<WORDS>(powers, lane);
        let (magnitude, is_sure) = if WORDS < MAX_WORDS {
            // Both are exact, so the quotient is the nearest float.
            (joined::<WORDS>(digits, lane) / power, true)
        } else {
            let groups = [digits[2][lane], digits[1][lane], digits[0][lane]];
            long_quotient(long_whole(groups), power, syntax.refuses_rounding)
        };
        if may_pass_limits {
            faults[lane] |=
                u64::from(!(is_sure & (magnitude < whole_limit) & (power <= power_limit)));
        }
        values[lane] = magnitude.to_bits() | sign(lanes, lane) << 63;
    }
    match syntax.width {
        Some(FloatWidth::Double) => {}
        Some(_) => round_to_single(values, faults),
        None => {
            for lane in 0..64 {
                let scaled =
                    joined::<WORDS>(digits, lane) * (power_limit / joined::<WORDS>(powers, lane));
                let is_exact = (scaled < TWO_TO_52) & (syntax.fraction_digits <= EXACT_DIGITS);
                let magnitude = (scaled + TWO_TO_52).to_bits() ^ TWO_TO_52.to_bits();
                faults[lane] |= u64::from(!is_exact);
                values[lane] = if sign(lanes, lane) != 0 {
                    magnitude.wrapping_neg()
                } else {
                    magnitude
                };
            }
        }
    }
}

/// A power of ten, or the largest that a `Float64` holds exactly.
#[inline(always)]
fn power_of_ten(exponent: u32) -> f64 {
    const POWERS: [f64; 23] = {
        let mut powers = [1.0; 23];
        let mut exponent = 1;
        while exponent < powers.len() {
            powers[exponent] = powers[exponent - 1] * 10.0;
            exponent += 1;
        }
        powers
    };
    POWERS[(exponent as usize).min(POWERS.len() - 1)]
}

/// A number with the gap of its decimal mark closed.
struct Unmarked<const WORDS: usize> {
    digits: [u64; WORDS],
    /// A 1 where the mark was, or without a mark in the last place.
    power: [u64; WORDS],
    faults: u64,
}

impl<const WORDS: usize> Unmarked<WORDS> {
    #[inline(always)]
    fn of(number: Number<WORDS>, mark: u8) -> Self {
        let mut unmarked = Self {
            digits: [0; WORDS],
            power: [0; WORDS],
            faults: 0,
        };
        let mut has_mark = false;
        for (index, word) in number.words.into_iter().enumerate() {
            let place = non_digits(word) >> 7;
            let mark_byte = (place << 8).wrapping_sub(place);
            let second_marks = if has_mark {
                place
            } else {
                place & place.wrapping_sub(1)
            };
            unmarked.faults |= second_marks | (word ^ digit_values(repeated(mark))) & mark_byte;
            if has_mark {
                unmarked.digits[index - 1] |= word >> 56;
            }
            has_mark |= place != 0;
            let before_mark = if has_mark { place.wrapping_sub(1) } else { 0 };
            unmarked.digits[index] = (word & before_mark) << 8 | word & !(before_mark | mark_byte);
            unmarked.power[index] = place;
        }
        unmarked.power[0] |= u64::from(!has_mark) << 56;
        // A float holds 15 digits exactly, which is all of one word, or all but one byte of two.
        let digits = number.count - i64::from(has_mark);
        let is_too_long = WORDS > 1 && digits >= 8 * WORDS as i64;
        unmarked.faults |= u64::from(number.is_faulty | (digits == 0) | is_too_long);
        unmarked
    }
}

/// The number whose groups of eight digits are in `words`, the last group first.
#[inline(always)]
fn joined<const WORDS: usize>(words: &[Words; MAX_WORDS], lane: usize) -> f64 {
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

/// Up to 23 digits, in three groups, exactly: as a near float, and what that leaves out.
#[inline(always)]
fn long_whole([first, second, third]: [u64; 3]) -> [f64; 2] {
    let upper = float(times(first, HUNDRED_MILLION) + second);
    let high = upper * 1e8;
    let low = upper.mul_add(1e8, -high) + float(third);
    let near = high + low;
    [near, high - near + low]
}

/// Such digits divided by a power of ten; and whether that is sure to be the nearest float. If it
/// `refuses_rounding`, that float must also be within half a unit of the last digit, so that it is printed
/// with the same digits.
///
/// The remainder of a first quotient corrects it, unless the correction is so close to half a step that its
/// own error could matter.
#[inline(always)]
fn long_quotient([near, rest]: [f64; 2], power: f64, refuses_rounding: bool) -> (f64, bool) {
    let inverse = 1.0 / power;
    let quotient = near * inverse;
    let remainder = |quotient: f64| (-quotient).mul_add(power, near) + rest;
    let correction = remainder(quotient) * inverse;
    let under = correction.mul_add(1.0 - 1e-9, quotient);
    let over = correction.mul_add(1.0 + 1e-9, quotient);
    let keeps_digits = !refuses_rounding || remainder(under).abs() < 0.5 - 1e-6;
    (under, (under == over) & keeps_digits)
}

/// Rounding twice gives the nearest `Float32`, unless the `Float64` lies just halfway between two, or
/// beyond the normal ones.
#[inline(always)]
fn round_to_single(values: &mut Words, faults: &mut Words) {
    const DROPPED_BITS: u32 = f64::MANTISSA_DIGITS - f32::MANTISSA_DIGITS;
    for (value, faults) in values.iter_mut().zip(faults) {
        let is_halfway = *value & ((1 << DROPPED_BITS) - 1) == 1 << (DROPPED_BITS - 1);
        let magnitude = f64::from_bits(*value).abs();
        let is_tiny = (magnitude != 0.0) & (magnitude < f32::MIN_POSITIVE.into());
        *faults |= u64::from(is_halfway | is_tiny | (magnitude > f32::MAX.into()));
        *value = f64::from(f64::from_bits(*value) as f32).to_bits();
    }
}
