//! Decodes 64 fields at once. Their bytes are gathered into words, on which the same arithmetic is done without a
//! branch, so that the compiler turns it into vector instructions.

use tamis_vm::{
    calendar::{NANOS_PER_SECOND, days_unchecked},
    simd::{Lanes, Simd},
};

use super::shape::{Bool, Date, Integer, Nothing, Real, Stamp};
use crate::csv::Fields;

pub trait Dense: Copy {
    /// Decodes up to 64 rows from `first`, and gives those that it could decode and those that are empty. For a row
    /// that is not in the common spelling, both are arbitrary. `tier` is that of the column's sieve.
    #[inline(always)]
    fn decode<S: Simd>(self, _: S, _tier: u8, _: Fields<'_>, _first: usize, _: &mut Lanes) -> [u64; 2] {
        [0; 2]
    }
}

/// The first words of each field, and its length.
#[inline(always)]
fn gather<const WORDS: usize, const WIDTH: usize>(
    fields: Fields<'_>,
    first: usize,
    words: &mut [[u64; 64]; WORDS],
) -> Lanes {
    let ((gather, rows), mut lengths) = (fields.gather::<WIDTH>(first), [0; 64]);
    for row in 0..rows {
        let ([head], [length]) = gather.heads(row, 0);
        words.iter_mut().zip(head.as_chunks().0).for_each(|(words, bytes)| words[row] = u64::from_le_bytes(*bytes));
        lengths[row] = length.into();
    }
    lengths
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

/// The value of eight digits from 0 to 9, the first in the lowest byte.
#[inline(always)]
fn eight_digits(word: u64) -> u64 {
    let word = word.wrapping_mul(10).wrapping_add(word >> 8) & 0x00ff_00ff_00ff_00ff;
    let word = word.wrapping_mul(100).wrapping_add(word >> 16) & 0x0000_ffff_0000_ffff;
    (word & 0xffff) * 10_000 + (word >> 32)
}

/// Whether a field of up to eight bytes is negative, and its other bytes less `'0'`, ending in the highest.
#[inline(always)]
fn aligned(word: u64, length: i64) -> (bool, u64) {
    let is_negative = word & 0xff == b'-'.into();
    (is_negative, ((word ^ ZEROS) & if is_negative { !0xff } else { !0 }) << ((64 - 8 * length) & 63))
}

impl<const INFERRED: bool> Dense for Integer<INFERRED> {
    #[inline(always)]
    fn decode<S: Simd>(self, simd: S, tier: u8, fields: Fields<'_>, first: usize, out: &mut Lanes) -> [u64; 2] {
        if tier > 1 {
            return [0; 2];
        }
        let all = &mut [[0; 64]; 1];
        let (lengths, [words]) = (gather::<1, 8>(fields, first, all), all);
        for row in 0..64 {
            let (is_negative, digits) = aligned(words[row], lengths[row]);
            out[row] = if is_negative { -(eight_digits(digits) as i64) } else { eight_digits(digits) as i64 };
        }
        masks(simd, &lengths, 8)
    }
}

impl<const INFERRED: bool> Dense for Real<INFERRED> {
    #[inline(always)]
    fn decode<S: Simd>(self, simd: S, tier: u8, fields: Fields<'_>, first: usize, out: &mut Lanes) -> [u64; 2] {
        match tier {
            _ if !self.double => return [0; 2],
            2.. if S::FUSES => return long_reals(simd, fields, first, out),
            2.. => return [0; 2],
            _ => {}
        }
        let all = &mut [[0; 64]; 1];
        let (mut lengths, [words]) = (gather::<1, 8>(fields, first, all), all);
        for row in 0..64 {
            let (is_negative, bytes) = aligned(words[row], lengths[row]);
            // Less `'0'`, only a mark has bit 4 and only a letter has bit 6.
            let mark = (bytes & 0x1010_1010_1010_1010) >> 4;
            let (before, place) = if mark == 0 { (0, 1 << 56) } else { (mark - 1, mark) };
            let digits = (bytes & before) << 8 | bytes & !(before | mark.wrapping_mul(0xff));
            // A 1 in the place of the mark is the power of ten to divide by. Both are exact, so the quotient is nearest.
            out[row] = ((float(eight_digits(digits)) / float(eight_digits(place))).to_bits()
                | u64::from(is_negative) << 63) as i64;
            lengths[row] += if bytes & 0x4040_4040_4040_4040 != 0 && lengths[row] != 0 { 9 } else { 0 };
        }
        masks(simd, &lengths, 8)
    }
}

/// A whole number under 2^52, put in the low bits of 2^52, is that much above it.
#[inline(always)]
fn float(whole: u64) -> f64 {
    f64::from_bits(whole | 0x4330 << 48) - 4_503_599_627_370_496.0
}

/// Floats of up to 24 bytes and 19 digits, whose mark is among the first eight bytes.
#[inline(always)]
fn long_reals<S: Simd>(simd: S, fields: Fields<'_>, first: usize, out: &mut Lanes) -> [u64; 2] {
    const POWERS: [f64; 32] = {
        let (mut powers, mut exponent) = ([f64::NAN; 32], 0);
        while exponent <= 22 {
            powers[exponent] = 10u128.pow(exponent as u32) as f64;
            exponent += 1;
        }
        powers
    };
    // The last 24 bytes of each field, its first eight, and the bytes and the power of ten of its fraction.
    let ([mut a, mut b, mut c, mut heads, mut fractions], mut powers, mut lengths) =
        ([[0u64; 64]; 5], [0.0; 64], [0; 64]);
    for row in 0..(fields.rows - first).min(64) {
        let (start, end) = fields.span(first + row);
        let word = |at: usize| bytemuck::pod_read_unaligned::<u64>(&fields.data[at..at + 8]).to_le();
        let tail = fields.data.get(end.wrapping_sub(24)..end).map_or(&[[b'e'; 8]; 3][..], |tail| tail.as_chunks().0);
        [a[row], b[row], c[row]] =
            [u64::from_le_bytes(tail[0]), u64::from_le_bytes(tail[1]), u64::from_le_bytes(tail[2])];
        // The first byte is a digit or a sign. The others lack bit 4 as a mark or a letter, or after the end.
        let fraction =
            (end - start).wrapping_sub(((!word(start) & 0x1010_1010_1010_1000).trailing_zeros() / 8 + 1) as usize);
        (heads[row], fractions[row], powers[row], lengths[row]) =
            (word(start), fraction as u64, POWERS[fraction % 32], (end - start) as i64);
    }
    for row in 0..64 {
        let (is_negative, fraction) = (heads[row] & 0xff == b'-'.into(), fractions[row] as i64);
        let count = lengths[row] - 1 - i64::from(is_negative);
        // The mask of those of the last `count` bytes that lie in the word which has `after` bytes after it.
        let last = |count: i64, after: i64| {
            let shift = (64 - 8 * count.wrapping_sub(after).clamp(0, 8)) as u64;
            if shift < 64 { !0u64 << shift } else { 0 }
        };
        // The whole digits move up by one byte, over the mark.
        let closed = |own: u64, below: u64, after: i64| {
            ((own & last(fraction, after) | (own << 8 | below >> 56) & !last(fraction, after)) ^ ZEROS)
                & last(count, after)
        };
        let parts = [closed(a[row], 0, 16), closed(b[row], a[row], 8), closed(c[row], b[row], 0)];
        let top = eight_digits(parts[0]);
        let digits = (top & 0xffff)
            .wrapping_mul(10_000_000_000_000_000)
            .wrapping_add(eight_digits(parts[1]).wrapping_mul(100_000_000))
            .wrapping_add(eight_digits(parts[2]));
        // `near + rest` is `digits` exactly. The quotient's remainder is exact too, and corrects it, unless the
        // correction is so close to half a step that its own error could matter.
        let (high, low, power) = (float(digits >> 32) * 4_294_967_296.0, float(digits & 0xffff_ffff), powers[row]);
        let (near, quotient) = (high + low, (high + low) / power);
        let correction = ((-quotient).mul_add(power, near) + (high - near + low)) / power;
        let [under, over] = [correction.mul_add(1.0 - 1e-9, quotient), correction.mul_add(1.0 + 1e-9, quotient)];
        out[row] = (under.to_bits() | u64::from(is_negative) << 63) as i64;
        let only_digits = (parts[0] | parts[1] | parts[2]) & 0xf0f0_f0f0_f0f0_f0f0 == 0;
        // The `e` of an exponent lacks bit 4 too, but has bit 6.
        let others = !heads[row] & 0x1010_1010_1010_1000;
        let has_mark = (others & others.wrapping_neg()) << 2 & !heads[row] != 0;
        let is_sure = (under == over) & only_digits & has_mark & (top < 1844) & (0..=22).contains(&fraction);
        lengths[row] += if is_sure | (lengths[row] == 0) { 0 } else { 25 };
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
    fn decode<S: Simd>(self, simd: S, _: u8, fields: Fields<'_>, first: usize, out: &mut Lanes) -> [u64; 2] {
        let all = &mut [[0; 64]; 2];
        let (lengths, [a, b]) = (gather::<2, 16>(fields, first, all), all);
        for row in 0..64 {
            out[row] = days(a[row], b[row]);
        }
        masks(simd, &lengths, 10)
    }
}

impl Dense for Stamp {
    #[inline(always)]
    fn decode<S: Simd>(self, simd: S, _: u8, fields: Fields<'_>, first: usize, out: &mut Lanes) -> [u64; 2] {
        let all = &mut [[0; 64]; 4];
        let (mut lengths, [a, b, c, d]) = (gather::<4, 32>(fields, first, all), all);
        for row in 0..64 {
            let count = (lengths[row] - 20 - i64::from(self.zoned)).clamp(0, 9) as u64;
            let fraction =
                ((c[row] >> 32 | d[row] << 32) ^ ZEROS) & if count < 8 { (1 << (8 * count % 64)) - 1 } else { !0 };
            let nanos = eight_digits(fraction) * 10 + if count == 9 { d[row] >> 32 & 15 } else { 0 };
            let seconds =
                days(a[row], b[row]) * 86_400 + i64::from(two(b[row], 3) * 3600 + two(b[row], 6) * 60 + two(c[row], 1));
            out[row] = seconds.wrapping_mul(NANOS_PER_SECOND).wrapping_add(nanos as i64);
            // With an offset, what would be the fraction holds its sign or its colon, or else it is too long.
            let has_offset = fraction.wrapping_add(0x0606_0606_0606_0606) & 0xf0f0_f0f0_f0f0_f0f0 != 0;
            lengths[row] += if has_offset { 31 } else { 0 };
        }
        masks(simd, &lengths, 30)
    }
}

impl Dense for Bool {}

impl Dense for Nothing {}
