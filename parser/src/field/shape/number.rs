//! The shapes of integers, floats and decimals.

use tamis_vm::simd::Simd;

use super::{Head, POWERS, Shape, digits_value, eight, head, tails};

#[inline(always)]
pub fn digit_bits<S: Simd>(simd: S, window: S::Window) -> u32 {
    simd.window_within(window, simd.window(&[b'0'; 32]), simd.window(&[9; 32]))
}

#[inline(always)]
fn equal_bits<S: Simd>(simd: S, window: S::Window, byte: u8) -> u32 {
    simd.window_eq(window, simd.window(&[byte; 32]))
}

/// `start` with the `count` digits at `at` appended, in `PARTS` loads of up to eight.
#[inline(always)]
fn appended<const PARTS: usize>(start: u64, head: &Head, at: usize, count: usize) -> u64 {
    (0..PARTS).fold(start, |value, part| {
        let count = count.saturating_sub(8 * part).min(8);
        value.wrapping_mul(POWERS[count]).wrapping_add(digits_value(eight(head, at + 8 * part), count))
    })
}

/// An integer with too few digits to leave its type's range.
#[derive(Clone, Copy, Debug)]
pub struct Integer<const INFERRED: bool> {
    pub digits: usize,
    /// A minus, or for an unsigned type any digit.
    pub sign: u8,
}

impl<const INFERRED: bool> Shape for Integer<INFERRED> {
    #[inline(always)]
    fn fits<S: Simd>(self, simd: S, head: &Head, len: usize) -> bool {
        let sign = usize::from(head[0] == self.sign);
        let run = (digit_bits(simd, simd.window(head)) | sign as u32).trailing_ones() as usize;
        let count = len.wrapping_sub(sign);
        // The largest Int64 starts with a 9, so below that one more digit fits.
        let most = self.digits + usize::from((self.digits == 18) & (head[sign] < b'9'));
        (run == len) & (count.wrapping_sub(1) < most) & !(INFERRED & (head[sign] == b'0') & (count > 1))
    }

    #[inline(always)]
    fn value<S: Simd>(self, _: S, data: &[u8], start: usize, len: usize) -> Option<i64> {
        let head = head(data, start);
        let sign = usize::from(head[0] == b'-');
        let count = len.saturating_sub(sign);
        let value =
            if count <= 8 { appended::<1>(0, head, sign, count) } else { appended::<3>(0, head, sign, count) } as i64;
        Some((value ^ -(sign as i64)).wrapping_add(sign as i64))
    }
}

/// A float or a decimal with too few digits before and after its mark to leave its type's range.
#[derive(Clone, Copy, Debug)]
pub struct Real<const INFERRED: bool> {
    pub mark: u8,
    pub whole: u32,
    pub fraction: u32,
    /// Only a `Float64` has its exponents checked and its value decoded here.
    pub double: bool,
}

impl<const INFERRED: bool> Real<INFERRED> {
    /// The sign (0 or 1), where the whole digits end, whether a mark follows, and where the fraction ends.
    #[inline(always)]
    fn parts<S: Simd>(self, simd: S, head: &Head) -> (u32, u32, u32, u32, u32) {
        let (window, sign) = (simd.window(head), u32::from(head[0] == b'-'));
        let others = !(digit_bits(simd, window) | sign);
        let mark = others & others.wrapping_neg() & equal_bits(simd, window, self.mark);
        (sign, others.trailing_zeros(), u32::from(mark != 0), (others ^ mark).trailing_zeros(), others)
    }
}

impl<const INFERRED: bool> Shape for Real<INFERRED> {
    #[inline(always)]
    fn fits<S: Simd>(self, simd: S, head: &Head, len: usize) -> bool {
        let (sign, point, marked, end, others) = self.parts(simd, head);
        let whole = point - sign;
        let mut ends = end as usize == len;
        if !ends {
            // An exponent under 300, after at most eight whole digits.
            let at = |offset: u32| head[(end + offset) as usize % 32];
            let first = 1 + u32::from((at(1) == b'-') | (at(1) == b'+'));
            let count = (u64::from(others) >> (end + first)).trailing_zeros();
            let small = (count.wrapping_sub(1) < 2) | (count == 3) & (at(first) < b'3');
            ends |= self.double & (at(0) | 32 == b'e') & small & (whole <= 8) & ((end + first + count) as usize == len);
        }
        let leading_zero = INFERRED & (head[sign as usize] == b'0') & (whole > 1);
        ends & (len < 32)
            & (end > sign + marked)
            & (whole <= self.whole)
            & (end - point <= self.fraction + 1)
            & !leading_zero
    }

    #[inline(always)]
    fn value<S: Simd>(self, simd: S, data: &[u8], start: usize, len: usize) -> Option<i64> {
        let head = head(data, start);
        let (sign, point, marked, end, _) = self.parts(simd, head);
        let [sign, point, marked, end] = [sign, point, marked, end].map(|part| part as usize);
        let (whole, fraction) = (point - sign, end - point - marked);
        let magnitude = if !self.double || (end != len && len != 0) {
            return None;
        } else if end <= 8 + sign {
            // Closing the gap of the mark leaves at most eight digits in one word.
            let (word, before) = (eight(head, sign), !(!0u64 << (4 * whole % 64) << (4 * whole % 64)));
            digits_value(word & before | word >> 8 & !before, whole + fraction) as i64 as f64
                / POWERS[fraction % 32] as i64 as f64
        } else if whole + fraction <= 24 && fraction < 20 {
            let [a, b, c] = last_digits(simd, data, start + end, whole + fraction, fraction, marked)?;
            divided(
                (a < 1844).then(|| (u64::from(a) * POWERS[8] + u64::from(b)) * POWERS[8] + u64::from(c))?,
                fraction,
            )?
        } else {
            return None;
        };
        Some((magnitude.to_bits() | (sign as u64) << 63) as i64)
    }
}

/// The last 24 of `count` digits that end at `end`, as three groups of eight. Two windows end at the number's end and
/// one mark before it. The fraction is taken from the first and the whole digits from the second, so the gap closes.
#[inline(always)]
pub fn last_digits<S: Simd>(
    simd: S,
    data: &[u8],
    end: usize,
    count: usize,
    fraction: usize,
    marked: usize,
) -> Option<[u32; 3]> {
    const TAILS: [u8; 64] = tails(0, 15);
    let start = end.checked_sub(33)? + 1;
    let (of_fraction, of_both) = (simd.window(head(&TAILS, fraction % 32)), simd.window(head(&TAILS, count % 32)));
    let digits = simd.window_merge(
        [simd.window(head(data, start)), simd.window(head(data, start - marked))],
        of_fraction,
        of_both,
    );
    let [_, a, b, c] = simd.window_eights(digits);
    Some([a, b, c])
}

/// For each power of ten, the first 64 bits of its reciprocal, and the power of two that they count in.
const RECIPROCALS: [(u64, u32); 32] = {
    let (mut table, mut exponent) = ([(1 << 63, 63); 32], 1);
    while exponent < 20 {
        let shift = 64 + POWERS[exponent].ilog2();
        table[exponent] = (((1u128 << shift) / POWERS[exponent] as u128) as u64, shift);
        exponent += 1;
    }
    table
};

/// `digits / 10^exponent` correctly rounded, unless it lies too near halfway between two floats to tell.
#[inline(always)]
fn divided(digits: u64, exponent: usize) -> Option<f64> {
    if digits == 0 {
        return Some(0.0);
    }
    let ((reciprocal, shift), zeros) = (RECIPROCALS[exponent % 32], digits.leading_zeros());
    // Both the reciprocal and the product are cut short, so the true value is less than 2 above `top`.
    let top = ((u128::from(digits << zeros) * u128::from(reciprocal)) >> 64) as u64;
    let dropped = 10 + (top >> 63) as u32;
    let half = 1u64 << (dropped - 1);
    let is_clear = (top & (2 * half - 1)).wrapping_sub(half - 2) > 2;
    let mantissa = (top >> dropped) + (top >> (dropped - 1) & 1);
    // The mantissa's leading bit adds one to the exponent, or two if rounding carried.
    let biased = 1023 + 51 + 64 + dropped - shift - zeros;
    is_clear.then(|| f64::from_bits((u64::from(biased) << 52) + mantissa))
}
