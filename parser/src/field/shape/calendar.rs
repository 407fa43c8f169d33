//! The shapes of dates and timestamps.

use tamis_vm::{
    calendar::{NANOS_PER_DAY, NANOS_PER_SECOND, days_unchecked},
    simd::Simd,
};

use super::{Head, POWERS, Shape, digits_value, eight, head};
use crate::field::strict;

/// The least byte at each position of a timestamp, and how far above it a byte may lie.
pub const LEAST: Head = *b"0000-00-00 00:00:00.000000000000";
pub const SPAN: Head = {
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
    pub zoned: bool,
}

impl Stamp {
    /// Whether the first 19 bytes have the form, and where the fraction ends.
    #[inline(always)]
    pub fn form<S: Simd>(simd: S, head: &Head) -> (bool, usize) {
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
