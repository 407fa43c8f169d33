//! Decodes 64 fields at once. Their bytes are gathered into words, on which the same arithmetic is done without a
//! branch, so that the compiler turns it into vector instructions.

use tamis_vm::{
    bits,
    calendar::{NANOS_PER_SECOND, days_unchecked},
    simd::{Lanes, Simd},
};

use super::shape::{Bool, Date, Integer, Nothing, Real, Stamp, digit_bits, head, last_digits};
use crate::csv::Fields;

/// Some of the up to 64 rows from `first`.
#[derive(Clone, Copy)]
pub struct Wanted<'a> {
    pub fields: Fields<'a>,
    pub first: usize,
    pub rows: u64,
}

pub trait Dense: Copy {
    /// Whether a value is a bit of the first lane.
    const IS_BIT: bool = false;

    /// With at least this many of 64 rows wanted, decoding them at once is quicker. `tier` is that of the sieve.
    #[inline(always)]
    fn least_rows(self, _tier: u8) -> u32 {
        20
    }

    /// Gives the rows that it could decode and those that are empty. For a row that is not wanted, or not in the common
    /// spelling, both are arbitrary.
    #[inline(always)]
    fn decode<S: Simd>(self, _: S, _tier: u8, _: Wanted<'_>, _: &mut Lanes) -> [u64; 2] {
        [0; 2]
    }
}

/// The first words of each field, and then its length.
#[inline(always)]
fn gather<const WIDTH: usize>(wanted: Wanted<'_>, words: &mut [[u64; 64]], lengths: &mut Lanes) {
    let (gather, rows) = wanted.fields.gather::<WIDTH>(wanted.first);
    for row in 0..rows {
        let ([head], [length]) = gather.heads(row, false);
        words.iter_mut().zip(head.as_chunks().0).for_each(|(words, bytes)| words[row] = u64::from_le_bytes(*bytes));
        lengths[row] = length.into();
    }
}

/// The rows whose length is at most `most`, and those that are empty.
#[inline(always)]
fn masks<S: Simd>(simd: S, lengths: &Lanes, most: i64) -> [u64; 2] {
    let short = simd.word(
        #[inline(always)]
        |row| simd.gt(simd.splat(most + 1), simd.load(lengths, row)),
    );
    [
        short,
        simd.word(
            #[inline(always)]
            |row| simd.gt(simd.splat(1), simd.load(lengths, row)),
        ),
    ]
}

const ZEROS: u64 = 0x3030_3030_3030_3030;

/// Whether a field of up to eight bytes is negative, and its other bytes less `'0'`, ending in the highest.
#[inline(always)]
fn aligned(word: u64, length: i64) -> (bool, u64) {
    let is_negative = word & 0xff == b'-'.into();
    (is_negative, ((word ^ ZEROS) & if is_negative { !0xff } else { !0 }) << ((64 - 8 * length) & 63))
}

impl<const INFERRED: bool> Dense for Integer<INFERRED> {
    #[inline(always)]
    fn decode<S: Simd>(self, simd: S, tier: u8, wanted: Wanted<'_>, out: &mut Lanes) -> [u64; 2] {
        if tier > 1 {
            return [0; 2];
        }
        let (all, mut lengths) = (&mut [[0; 64]; 1], [0; 64]);
        gather::<8>(wanted, all, &mut lengths);
        let [words] = all;
        let mut digits = [0; 64];
        for row in 0..64 {
            digits[row] = aligned(words[row], lengths[row]).1;
        }
        simd.eight_digits(&mut digits);
        for row in 0..64 {
            out[row] = if aligned(words[row], 0).0 { -(digits[row] as i64) } else { digits[row] as i64 };
        }
        masks(simd, &lengths, 8)
    }
}

impl<const INFERRED: bool> Dense for Real<INFERRED> {
    #[inline(always)]
    fn least_rows(self, tier: u8) -> u32 {
        if tier < 2 { 20 } else { 12 }
    }

    #[inline(always)]
    fn decode<S: Simd>(self, simd: S, tier: u8, wanted: Wanted<'_>, out: &mut Lanes) -> [u64; 2] {
        match tier {
            _ if !self.double => return [0; 2],
            2.. if S::FUSES => return long_reals(simd, self.mark, wanted, out),
            2.. => return [0; 2],
            _ => {}
        }
        let (all, mut lengths) = (&mut [[0; 64]; 1], [0; 64]);
        gather::<8>(wanted, all, &mut lengths);
        let [words] = all;
        let [mut digits, mut powers] = [[0; 64]; 2];
        for row in 0..64 {
            let bytes = aligned(words[row], lengths[row]).1;
            // Less `'0'`, only a mark has bit 4 and only a letter has bit 6.
            let mark = (bytes & 0x1010_1010_1010_1010) >> 4;
            let (before, place) = if mark == 0 { (0, 1 << 56) } else { (mark - 1, mark) };
            // A 1 in the place of the mark is the power of ten to divide by.
            (digits[row], powers[row]) = ((bytes & before) << 8 | bytes & !(before | mark.wrapping_mul(0xff)), place);
            lengths[row] += if bytes & 0x4040_4040_4040_4040 != 0 && lengths[row] != 0 { 9 } else { 0 };
        }
        simd.eight_digits(&mut digits);
        simd.eight_digits(&mut powers);
        for row in 0..64 {
            // Both are exact, so the quotient is the nearest float.
            let sign = u64::from(aligned(words[row], 0).0) << 63;
            out[row] = ((float(digits[row]) / float(powers[row])).to_bits() | sign) as i64;
        }
        masks(simd, &lengths, 8)
    }
}

/// A whole number under 2^52, put in the low bits of 2^52, is that much above it.
#[inline(always)]
fn float(whole: u64) -> f64 {
    f64::from_bits(whole | 0x4330 << 48) - 4_503_599_627_370_496.0
}

/// Floats of up to 24 bytes that have a mark and no exponent.
#[inline(always)]
fn long_reals<S: Simd>(simd: S, mark: u8, wanted: Wanted<'_>, out: &mut Lanes) -> [u64; 2] {
    // The powers of ten that are exact, and from 32 on their negatives.
    const POWERS: [f64; 64] = {
        let (mut powers, mut exponent) = ([f64::NAN; 64], 0);
        while exponent <= 22 {
            powers[exponent] = 10u128.pow(exponent as u32) as f64;
            powers[32 + exponent] = -powers[exponent];
            exponent += 1;
        }
        powers
    };
    // The digits of each field in three groups of eight, the last two in one word, and what they are divided by.
    let ([mut tops, mut rests], mut powers, mut lengths) = ([[0u64; 64]; 2], [f64::NAN; 64], [25; 64]);
    // The second loop needs what the first finds. As one loop, too few rows would be in flight.
    let (Wanted { fields, first, mut rows }, mut found) = (wanted, [[0u32; 3]; 64]);
    for row in bits::ones(rows) {
        let (start, end) = fields.span(first + row);
        if end <= 32 {
            rows ^= 1 << row;
            continue;
        }
        let (tail, sign) = (head(fields.data, end - 32), usize::from(fields.data[start] == b'-'));
        let fraction = (digit_bits(simd, simd.window(tail)) & !1).leading_ones() as usize;
        let count = (end - start).wrapping_sub(sign + 1);
        let is_marked = (tail[31 - fraction] == mark) & (fraction <= count);
        (found[row], lengths[row]) = ([end as u32, count as u32, fraction as u32], (end - start) as i64);
        powers[row] = POWERS[if is_marked { 32 * sign + fraction } else { 31 }];
    }
    for row in bits::ones(rows) {
        let [end, count, fraction] = found[row].map(|part| part as usize);
        let [a, b, c] = last_digits(simd, fields.data, end, count, fraction, 1).unwrap_or_default().map(u64::from);
        (tops[row], rests[row]) = (a, b | c << 32);
    }
    for row in 0..64 {
        // `high + low` is the digits exactly, and so is `near` with what its rounding lost. The quotient's remainder is
        // exact too, and corrects it, unless the correction is so close to half a step that its own error could matter.
        let upper = float(tops[row]).mul_add(1e8, float(rests[row] & 0xffff_ffff));
        let (high, power) = (upper * 1e8, powers[row]);
        let low = upper.mul_add(1e8, -high) + float(rests[row] >> 32);
        let (near, quotient) = (high + low, (high + low) / power);
        let correction = ((-quotient).mul_add(power, near) + (high - near + low)) / power;
        let [under, over] = [correction.mul_add(1.0 - 1e-9, quotient), correction.mul_add(1.0 + 1e-9, quotient)];
        out[row] = under.to_bits() as i64;
        lengths[row] += if (under == over) | (lengths[row] == 0) { 0 } else { 25 };
    }
    masks(simd, &lengths, 24)
}

/// The two digits from a byte of a word.
#[inline(always)]
fn two(word: u64, at: u32) -> u32 {
    ((word >> (8 * at)) as u32 & 15) * 10 + ((word >> (8 * at + 8)) as u32 & 15)
}

#[inline(always)]
fn days(first: u64, second: u64) -> i64 {
    // The clamp keeps the arithmetic in range for a field that is no date.
    days_unchecked(two(first, 0) * 100 + two(first, 2), two(first, 5).clamp(1, 12), two(second, 0))
}

impl Dense for Date {
    #[inline(always)]
    fn decode<S: Simd>(self, simd: S, _: u8, wanted: Wanted<'_>, out: &mut Lanes) -> [u64; 2] {
        let (all, mut lengths) = (&mut [[0; 64]; 2], [0; 64]);
        gather::<16>(wanted, all, &mut lengths);
        let [a, b] = all;
        for row in 0..64 {
            out[row] = days(a[row], b[row]);
        }
        masks(simd, &lengths, 10)
    }
}

impl Dense for Stamp {
    #[inline(always)]
    fn decode<S: Simd>(self, simd: S, _: u8, wanted: Wanted<'_>, out: &mut Lanes) -> [u64; 2] {
        let (all, mut lengths) = (&mut [[0; 64]; 4], [0; 64]);
        gather::<32>(wanted, all, &mut lengths);
        let [a, b, c, d] = all;
        let mut fractions = [0; 64];
        for row in 0..64 {
            let count = (lengths[row] - 20 - i64::from(self.zoned)).clamp(0, 9) as u64;
            let fraction =
                ((c[row] >> 32 | d[row] << 32) ^ ZEROS) & if count < 8 { (1 << (8 * count % 64)) - 1 } else { !0 };
            let ninth = if count == 9 { d[row] >> 32 & 15 } else { 0 };
            let seconds =
                days(a[row], b[row]) * 86_400 + i64::from(two(b[row], 3) * 3600 + two(b[row], 6) * 60 + two(c[row], 1));
            (out[row], fractions[row]) = (seconds.wrapping_mul(NANOS_PER_SECOND).wrapping_add(ninth as i64), fraction);
            // With an offset, what would be the fraction holds its sign or its colon, or else it is too long.
            let has_offset = fraction.wrapping_add(0x0606_0606_0606_0606) & 0xf0f0_f0f0_f0f0_f0f0 != 0;
            lengths[row] += if has_offset { 31 } else { 0 };
        }
        simd.eight_digits(&mut fractions);
        for row in 0..64 {
            out[row] = out[row].wrapping_add(i64::from(fractions[row] as u32) * 10);
        }
        masks(simd, &lengths, 30)
    }
}

impl Dense for Bool {
    const IS_BIT: bool = true;

    /// The first byte tells the two words apart. No field holds a NUL, so that stands for an empty one.
    #[inline(always)]
    fn decode<S: Simd>(self, simd: S, _: u8, wanted: Wanted<'_>, out: &mut Lanes) -> [u64; 2] {
        let ([no, yes], (gather, rows), mut bytes) =
            (self.0.map(|tag| tag as u8), wanted.fields.gather::<1>(wanted.first), [0; 64]);
        for (row, byte) in bytes.iter_mut().enumerate().take(rows) {
            let ([[head]], [length]) = gather.heads(row, false);
            *byte = if length == 0 { 0 } else { head };
        }
        out[0] = simd.block_eq(simd.block(&bytes), yes) as i64;
        [if no == yes { 0 } else { !0 }, simd.block_eq(simd.block(&bytes), 0)]
    }
}

impl Dense for Nothing {}
