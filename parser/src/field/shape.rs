//! Checkers and decoders for the common spellings, on the 32 bytes at the start of a field.
//!
//! A shape may fail to know a valid field, which then takes the plain decoder. It never accepts an invalid one.

use tamis_units::exact::FloatWidth;
use tamis_vm::{
    calendar::{NANOS_PER_DAY, NANOS_PER_SECOND, days_unchecked},
    simd::Simd,
    types::{DataType, Resolution, traits},
};

use super::{Role, dense::Dense, reader::reads_iso, sieve::Sieve, strict};
use crate::dialect::Rules;

/// The start of a field and whatever follows it. The byte after a field is never a digit.
pub type Head = [u8; 32];

#[inline(always)]
pub fn head(data: &[u8], start: usize) -> &Head {
    data[start..start + 32].try_into().unwrap_or(&[0; 32])
}

pub trait Shape: Sieve + Dense {
    /// Whether `head[..len]` is sure to be valid.
    fn fits<S: Simd>(self, simd: S, head: &Head, len: usize) -> bool;

    /// The lane's bits for a field that fits, if they can be had quickly. An empty field gives anything.
    fn value<S: Simd>(self, simd: S, data: &[u8], start: usize, len: usize) -> Option<i64>;
}

/// The shape for a column.
#[derive(Clone, Copy, Debug)]
pub enum Known {
    Integer(Integer<false>),
    InferredInteger(Integer<true>),
    Real(Real<false>),
    InferredReal(Real<true>),
    Bool(Bool),
    Date(Date),
    Stamp(Stamp),
    Nothing(Nothing),
}

/// Evaluates an expression with the shape that a [`Known`] holds.
macro_rules! with_shape {
    ($known:expr, |$shape:ident| $body:expr) => {
        with_shape!($known, $shape, $body, Integer InferredInteger Real InferredReal Bool Date Stamp Nothing)
    };
    ($known:expr, $shape:ident, $body:expr, $($variant:ident)*) => {
        match $known { $(Known::$variant($shape) => $body,)* }
    };
}
pub(super) use with_shape;

impl Known {
    pub fn new(data_type: DataType, role: Role, rules: &Rules) -> Self {
        let (kind, inferred) = (traits(data_type), role == Role::Inferred);
        let real = |whole: u32, fraction: u32, double: bool| match inferred {
            true => Self::InferredReal(Real { mark: rules.decimal, whole, fraction, double }),
            false => Self::Real(Real { mark: rules.decimal, whole, fraction, double }),
        };
        match (data_type, kind.float) {
            _ if role == Role::Empty => Self::Nothing(Nothing),
            (_, Some(width)) => real(
                if width == FloatWidth::Half {
                    4
                } else if inferred {
                    15
                } else {
                    31
                },
                31,
                width == FloatWidth::Double,
            ),
            (DataType::Decimal(precision, scale), _) => real((precision - scale).into(), scale.into(), false),
            (DataType::Bool, _) => match rules.bool_words.each_ref().map(|words| tagged(&words[0])) {
                [Some(no), Some(yes)] => Self::Bool(Bool([no, yes])),
                _ => Self::Nothing(Nothing),
            },
            (DataType::Date, _) if reads_iso(rules) => Self::Date(Date),
            (DataType::DateTime(Resolution::Nanos), _) if reads_iso(rules) => Self::Stamp(Stamp { zoned: true }),
            (DataType::LocalDateTime(Resolution::Nanos), _) if reads_iso(rules) => Self::Stamp(Stamp { zoned: false }),
            _ if kind.family == tamis_vm::types::Family::Number => {
                let (digits, sign) =
                    (kind.range.end().ilog10() as usize, if *kind.range.start() < 0 { b'-' } else { b'0' });
                if inferred {
                    Self::InferredInteger(Integer { digits, sign })
                } else {
                    Self::Integer(Integer { digits, sign })
                }
            }
            _ => Self::Nothing(Nothing),
        }
    }
}

#[inline(always)]
fn digit_bits<S: Simd>(simd: S, window: S::Window) -> u32 {
    simd.window_within(window, simd.window(&[b'0'; 32]), simd.window(&[9; 32]))
}

#[inline(always)]
fn equal_bits<S: Simd>(simd: S, window: S::Window, byte: u8) -> u32 {
    simd.window_eq(window, simd.window(&[byte; 32]))
}

/// The eight bytes from `at`, which is at most 24.
#[inline(always)]
fn eight(head: &Head, at: usize) -> u64 {
    u64::from_le_bytes(*head[at.min(24)..].first_chunk().unwrap_or(&[0; 8]))
}

/// The value of the first `count` digits of `word`, from 0 to 8. Neighbours are joined in three steps, each by one
/// multiplication: 1 2 3 4 5 6 7 8, then 12 34 56 78, then 1234 5678.
#[inline(always)]
fn digits_value(word: u64, count: usize) -> u64 {
    let half = (32 - 4 * count as u32) & 63;
    let word = word << half << half & 0x0f0f_0f0f_0f0f_0f0f;
    let word = word.wrapping_mul(10 << 8 | 1) >> 8 & 0x00ff_00ff_00ff_00ff;
    let word = word.wrapping_mul(100 << 16 | 1) >> 16 & 0x0000_ffff_0000_ffff;
    word.wrapping_mul(10_000 << 32 | 1) >> 32
}

const POWERS: [u64; 32] = {
    let (mut powers, mut exponent) = ([1u64; 32], 1);
    while exponent < 20 {
        powers[exponent] = powers[exponent - 1] * 10;
        exponent += 1;
    }
    powers
};

/// `start` with the `count` digits at `at` appended, in `PARTS` loads of up to eight.
#[inline(always)]
fn appended<const PARTS: usize>(start: u64, head: &Head, at: usize, count: usize) -> u64 {
    (0..PARTS).fold(start, |value, part| {
        let count = count.saturating_sub(8 * part).min(8);
        value.wrapping_mul(POWERS[count]).wrapping_add(digits_value(eight(head, at + 8 * part), count))
    })
}

/// Up to seven bytes and their number in one word, so that one compare tells whether two texts are equal.
#[inline(always)]
pub fn tag(head: &Head, len: usize) -> u64 {
    let len = len.min(8);
    eight(head, 0) & ((1 << (8 * len.min(7))) - 1) | (len as u64) << 56
}

pub fn tagged(text: &[u8]) -> Option<u64> {
    let mut head = [0; 32];
    head[..7].get_mut(..text.len())?.copy_from_slice(text);
    Some(tag(&head, text.len()))
}

/// An integer with too few digits to leave its type's range.
#[derive(Clone, Copy, Debug)]
pub struct Integer<const INFERRED: bool> {
    pub(super) digits: usize,
    /// A minus, or for an unsigned type any digit.
    pub(super) sign: u8,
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
    pub(super) mark: u8,
    pub(super) whole: u32,
    pub(super) fraction: u32,
    /// Only a `Float64` has its exponents checked and its value decoded here.
    pub(super) double: bool,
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
            let [a, b, c] = last_digits(simd, data, start + end, whole, fraction, marked)?;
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

/// The last 24 digits of a number that ends at `end`, as three groups of eight. Two windows end at the number's end and
/// one mark before it. The fraction is taken from the first and the whole digits from the second, so the gap closes.
#[inline(always)]
fn last_digits<S: Simd>(
    simd: S,
    data: &[u8],
    end: usize,
    whole: usize,
    fraction: usize,
    marked: usize,
) -> Option<[u32; 3]> {
    const TAILS: [u8; 64] = {
        let (mut tails, mut at) = ([0; 64], 32);
        while at < 64 {
            tails[at] = 15;
            at += 1;
        }
        tails
    };
    let start = end.checked_sub(33)? + 1;
    let (of_fraction, of_both) =
        (simd.window(head(&TAILS, fraction % 32)), simd.window(head(&TAILS, (whole + fraction) % 32)));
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

/// The [`tag`] of the first word for false, and for true.
#[derive(Clone, Copy, Debug)]
pub struct Bool(pub(super) [u64; 2]);

impl Shape for Bool {
    #[inline(always)]
    fn fits<S: Simd>(self, _: S, head: &Head, len: usize) -> bool {
        (tag(head, len) == self.0[0]) | (tag(head, len) == self.0[1])
    }

    #[inline(always)]
    fn value<S: Simd>(self, _: S, data: &[u8], start: usize, len: usize) -> Option<i64> {
        let head = head(data, start);
        Some((tag(head, len) == self.0[1]).into())
    }
}

/// The least byte at each position of a timestamp, and how far above it a byte may lie.
const LEAST: Head = *b"0000-00-00 00:00:00.000000000000";
const SPAN: Head = {
    let (most, mut span, mut at) = (b"9999-19-39T29:59:59.999999999999", [0; 32], 0);
    while at < 32 {
        span[at] = most[at] - LEAST[at];
        at += 1;
    }
    span
};

#[inline(always)]
fn two(head: &Head, at: usize) -> u32 {
    u32::from(head[at] & 15) * 10 + u32::from(head[at + 1] & 15)
}

/// Whether the month has the day. 29 February is left to the plain decoder.
#[inline(always)]
fn day_exists(head: &Head) -> bool {
    const LENGTHS: [u8; 32] =
        *b"\0\x1f\x1c\x1f\x1e\x1f\x1e\x1f\x1f\x1e\x1f\x1e\x1f\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0";
    two(head, 8).wrapping_sub(1) < LENGTHS[two(head, 5) as usize % 32].into()
}

#[inline(always)]
fn days(head: &Head) -> i64 {
    // The mask keeps the arithmetic in range for an empty field.
    days_unchecked(two(head, 0) * 100 + two(head, 2), (two(head, 5) & 15).max(1), two(head, 8))
}

/// Whether the date is 29 February of a leap year.
#[inline(always)]
fn is_leap_day(head: &Head) -> bool {
    head[5..10] == *b"02-29" && strict::date(&head[..10]).is_some()
}

#[derive(Clone, Copy, Debug)]
pub struct Date;

impl Shape for Date {
    #[inline(always)]
    fn fits<S: Simd>(self, simd: S, head: &Head, len: usize) -> bool {
        let within = simd.window_within(simd.window(head), simd.window(&LEAST), simd.window(&SPAN));
        (len == 10) & (within & 0x3ff == 0x3ff) & (day_exists(head) || is_leap_day(head))
    }

    #[inline(always)]
    fn value<S: Simd>(self, _: S, data: &[u8], start: usize, _: usize) -> Option<i64> {
        let head = head(data, start);
        Some(days(head))
    }
}

/// A timestamp in a year that nanoseconds hold whole.
#[derive(Clone, Copy, Debug)]
pub struct Stamp {
    pub(super) zoned: bool,
}

impl Stamp {
    /// Whether the first 19 bytes have the form, and where the fraction ends.
    #[inline(always)]
    fn form<S: Simd>(simd: S, head: &Head) -> (bool, usize) {
        let end =
            simd.window_within(simd.window(head), simd.window(&LEAST), simd.window(&SPAN)).trailing_ones() as usize;
        ((end == 19) | (21..=29).contains(&end), end)
    }

    #[inline(always)]
    fn offset(self, head: &Head, end: usize, len: usize) -> Option<i64> {
        match len.wrapping_sub(end) {
            0 if !self.zoned => Some(0),
            1 if self.zoned && head[end % 32] == b'Z' => Some(0),
            6 if self.zoned => strict::offset(head.get(end..len)?),
            _ => None,
        }
    }
}

impl Shape for Stamp {
    #[inline(always)]
    fn fits<S: Simd>(self, simd: S, head: &Head, len: usize) -> bool {
        let (has_form, end) = Self::form(simd, head);
        let year = u32::from_be_bytes([head[0], head[1], head[2], head[3]]);
        let in_range = (u32::from_be_bytes(*b"1678")..=u32::from_be_bytes(*b"2261")).contains(&year);
        let hour_exists = u16::from_be_bytes([head[11], head[12]]) < u16::from_be_bytes(*b"24");
        let joined = (head[10] == b'T') | (head[10] == b' ');
        has_form & in_range & hour_exists & joined & (day_exists(head) || is_leap_day(head))
            && self.offset(head, end, len).is_some()
    }

    #[inline(always)]
    fn value<S: Simd>(self, simd: S, data: &[u8], start: usize, len: usize) -> Option<i64> {
        let head = head(data, start);
        let (_, end) = Self::form(simd, head);
        let count = end.saturating_sub(20).min(9);
        let ninth = if count == 9 { u64::from(head[28] & 15) } else { 0 };
        let fraction = digits_value(eight(head, 20), count.min(8)) * POWERS[9 - count.min(8)] + ninth;
        let seconds = i64::from(two(head, 11) * 3600 + two(head, 14) * 60 + two(head, 17))
            - self.offset(head, end, len).unwrap_or(0);
        Some(days(head).wrapping_mul(NANOS_PER_DAY).wrapping_add(seconds * NANOS_PER_SECOND + fraction as i64))
    }
}

/// Knows no spelling.
#[derive(Clone, Copy, Debug)]
pub struct Nothing;

impl Shape for Nothing {
    #[inline(always)]
    fn fits<S: Simd>(self, _: S, _: &Head, _: usize) -> bool {
        false
    }

    #[inline(always)]
    fn value<S: Simd>(self, _: S, _: &[u8], _: usize, _: usize) -> Option<i64> {
        None
    }
}
