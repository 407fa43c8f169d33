//! Writes values as text, in the forms that the strict dialect reads back.
//!
//! Output files, messages and `Display` all use these forms. Callers reserve [`max_bytes`] of
//! counted memory before they call [`write()`], so no form may be longer than that.

use std::fmt;

use tamis_units::{exact::FloatWidth, short::digits_over};

use crate::{
    bits::{self, WORD_ROWS},
    calendar::{NANOS_PER_DAY, NANOS_PER_SECOND, civil},
    cell::{Cell, interval_parts, nested_parts, signed_interval_parts},
    types::{DataType, nanos_per_tick, type_info},
};

/// No number, date, time or interval has a longer text.
const MAX_SCALAR_BYTES: usize = 64;

/// Days are clamped to this, so that the calendar's arithmetic cannot overflow.
const MAX_DAYS: i128 = 1 << 60;

const HEX_DIGITS: &[u8; 16] = b"0123456789abcdef";

/// Whether a text is a token, which is often empty. `==` would call `memcmp`, and that takes a hundred times
/// as long for the address of an empty list.
#[inline(always)]
pub fn is_token(text: &[u8], token: &[u8]) -> bool {
    text.len() == token.len() && text.iter().zip(token).all(|(own, other)| own == other)
}

/// Displays a text between two copies of a quote character, which is doubled inside: `'it''s'`.
pub struct Quoted<'a>(pub char, pub &'a str);

impl fmt::Display for Quoted<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self(quote, text) = *self;
        write!(
            f,
            "{quote}{}{quote}",
            text.replace(quote, &format!("{quote}{quote}"))
        )
    }
}

/// An upper bound on the bytes that [`write()`] adds for `cell`.
pub fn max_bytes(cell: Cell<'_>) -> usize {
    match cell {
        // A binary value takes two hexadecimal digits for each byte.
        Cell::Bytes(bytes) => MAX_SCALAR_BYTES + 2 * bytes.len(),
        _ => MAX_SCALAR_BYTES,
    }
}

/// The text that [`write()`] gives for `cell`.
pub fn to_string(cell: Cell<'_>, data_type: DataType) -> String {
    let mut text = Vec::new();
    write(&mut text, cell, data_type);
    String::from_utf8_lossy(&text).into_owned()
}

/// Appends the text of `cell`, without quotes. A missing value adds nothing.
pub fn write(out: &mut Vec<u8>, cell: Cell<'_>, data_type: DataType) {
    let nanos = |ticks: i128, resolution| ticks.saturating_mul(nanos_per_tick(resolution).into());
    match (cell, data_type) {
        (Cell::Missing, _) => {}
        (Cell::Int(bit), DataType::Bool) => {
            let word = if bit == 0 { "false" } else { "true" };
            out.extend(word.as_bytes());
        }
        (Cell::Int(digits), DataType::Decimal(_, scale)) => {
            write_decimal(out, digits, scale.into())
        }
        (Cell::Int(days), DataType::Date) => write_date(out, days as i64),
        (Cell::Int(ticks), DataType::Time(tick)) => write_time(out, nanos(ticks, tick) as u64),
        (Cell::Int(ticks), DataType::LocalDateTime(tick)) => {
            write_date_time(out, nanos(ticks, tick))
        }
        (Cell::Int(ticks), DataType::DateTime(tick)) => {
            write_date_time(out, nanos(ticks, tick));
            out.push(b'Z');
        }
        (Cell::Int(int), _) => write_decimal(out, int, 0),
        (Cell::Float(float), DataType::Float64) if float.is_finite() => {
            let mut text = [0; NUMBER_BYTES];
            let len = print_float(&mut text, float);
            out.extend(&text[..len]);
        }
        (Cell::Float(float), _) => {
            let width = type_info(data_type).float.unwrap_or(FloatWidth::Double);
            let mut buffer = ryu::Buffer::new();
            out.extend(width.shortest_text(float, &mut buffer).as_bytes());
        }
        (Cell::Bytes(bytes), DataType::String) => out.extend(bytes),
        (Cell::Bytes(bytes), DataType::Nested) => {
            let (json, _) = nested_parts(bytes);
            out.extend(json);
        }
        (Cell::Bytes(bytes), DataType::Interval) => write_interval(out, bytes),
        (Cell::Bytes(bytes), _) => write_hex(out, bytes, data_type == DataType::Uuid),
    }
}

/// The room that [`print_integer`] and [`print_float`] need.
pub const NUMBER_BYTES: usize = 32;

/// Puts the text that [`write()`] gives for an integer at the start of `out`, and gives its length.
#[inline(always)]
pub fn print_integer(out: &mut [u8; NUMBER_BYTES], integer: i64) -> usize {
    let magnitude = integer.unsigned_abs();
    if magnitude >= EIGHT_DIGITS {
        return print_text(out, itoa::Buffer::new().format(integer));
    }
    let sign_len = usize::from(integer < 0);
    out[0] = b'-';
    sign_len + put_digits(&mut out[sign_len..], magnitude)
}

/// The least number that has more than eight digits.
const EIGHT_DIGITS: u64 = 100_000_000;

/// If none of some integers is negative or has more than eight digits, gives the digits of each, after
/// leading zeros. Both loops become vector code.
#[inline(always)]
pub fn padded_digits(integers: &[i64; WORD_ROWS]) -> Option<[[u8; 8]; WORD_ROWS]> {
    let largest = integers.iter().fold(0, |max, &own| max.max(own as u64));
    if largest >= EIGHT_DIGITS {
        return None;
    }
    let mut texts = [0; WORD_ROWS];
    for (text, &integer) in texts.iter_mut().zip(integers) {
        *text = eight_digits(integer as u32) | ZEROS;
    }
    Some(bytemuck::cast(texts))
}

/// The leading zeros among [`padded_digits`]. The last digit is never one.
#[inline(always)]
pub fn padding(digits: [u8; 8]) -> usize {
    (u64::from_le_bytes(digits) ^ ZEROS | 1 << 56).trailing_zeros() as usize / 8
}

/// Eight times the digit `0`.
const ZEROS: u64 = u64::from_le_bytes([b'0'; 8]);

/// Puts a number of up to eight digits at the start of `out`, and gives its length.
#[inline(always)]
fn put_digits(out: &mut [u8], number: u64) -> usize {
    let digits = eight_digits(number as u32);
    // The last digit stays even if it is zero.
    let leading_zeros = (digits | 1 << 56).trailing_zeros() as usize / 8;
    let text = (digits | ZEROS) >> (8 * leading_zeros);
    out[..8].copy_from_slice(&text.to_le_bytes());
    8 - leading_zeros
}

/// The digits of a number below 10^8, one to a byte, with the first in the lowest. Each step cuts
/// every part in two: 12345678 is 1234|5678, then 12|34|56|78, then 1|2|3|4|5|6|7|8. A product and a
/// shift divide all the parts at once.
#[inline(always)]
fn eight_digits(number: u32) -> u64 {
    let fours = u64::from(number / 10_000) | u64::from(number % 10_000) << 32;
    let hundreds = ((fours * 10_486) >> 20) & 0x7f_0000_007f;
    let twos = hundreds | (fours - 100 * hundreds) << 16;
    let tens = ((twos * 103) >> 10) & 0x000f_000f_000f_000f;
    tens | (twos - 10 * tens) << 8
}

/// Most measurements and prices have up to seven places, and are then printed as two integers.
const SEVEN_DIGITS: u64 = 10_000_000;

/// The digits for [`print_short_float`], and whether those can print this float.
#[inline(always)]
pub fn short_digits(float: f64) -> (u64, bool) {
    let (digits, is_short) = digits_over::<false>(float.abs(), SEVEN_DIGITS as f64);
    (
        digits as u64,
        is_short & ((digits >= 1000) | (float == 0.0)),
    )
}

/// Does what [`print_float`] does, for a float that has [`short_digits`].
#[inline(always)]
pub fn print_short_float(out: &mut [u8; NUMBER_BYTES], is_negative: bool, digits: u64) -> usize {
    let sign_len = usize::from(is_negative);
    out[0] = b'-';
    let point = sign_len + put_digits(&mut out[sign_len..], digits / SEVEN_DIGITS);
    // The first of these eight digits is a zero, whose place the point takes.
    let places = eight_digits((digits % SEVEN_DIGITS) as u32);
    let trailing_zeros = (places | 1 << 8).leading_zeros() as usize / 8;
    out[point..point + 8].copy_from_slice(&(places | ZEROS).to_le_bytes());
    out[point] = b'.';
    point + 8 - trailing_zeros
}

/// The text of a float by the quicker library, unless that would spell a positive exponent in its own way.
#[inline(always)]
fn long_float(float: f64, buffer: &mut zmij::Buffer) -> Option<&str> {
    (float.abs() < 1e15).then(|| buffer.format_finite(float))
}

/// Calls `visit` with the position of each `wanted` float, and with its text unless it is
/// huge or not finite. Several are printed first, since reading a text just after it was written stalls.
#[inline(always)]
pub fn each_long_float(
    floats: &[f64; WORD_ROWS],
    mut wanted: u64,
    mut visit: impl FnMut(usize, Option<&str>),
) {
    const AT_ONCE: usize = 16;
    while wanted != 0 {
        let mut buffers = [(); AT_ONCE].map(|()| zmij::Buffer::new());
        let mut texts = [None; AT_ONCE];
        let pairs = texts.iter_mut().zip(&mut buffers);
        for ((text, buffer), position) in pairs.zip(bits::ones(wanted)) {
            *text = long_float(floats[position], buffer);
        }
        for (text, position) in texts.into_iter().zip(bits::ones(wanted)) {
            visit(position, text);
            wanted &= wanted - 1;
        }
    }
}

/// Puts the text that [`write()`] gives for a finite `Float64` at the start of `out`, and gives its
/// length.
#[inline(always)]
pub fn print_float(out: &mut [u8; NUMBER_BYTES], float: f64) -> usize {
    if let (digits, true) = short_digits(float) {
        return print_short_float(out, float.is_sign_negative(), digits);
    }
    match long_float(float, &mut zmij::Buffer::new()) {
        Some(text) => print_text(out, text),
        None => print_text(out, ryu::Buffer::new().format_finite(float)),
    }
}

#[inline(always)]
fn print_text(out: &mut [u8], text: &str) -> usize {
    out[..text.len()].copy_from_slice(text.as_bytes());
    text.len()
}

/// Writes an ISO 8601 duration, such as `P1M2DT3.004S`.
fn write_interval(out: &mut Vec<u8>, bytes: &[u8]) {
    let text = match signed_interval_parts(bytes) {
        Some((months, days, nanos)) => {
            let sign = if nanos < 0 { "-" } else { "" };
            let seconds = (nanos / 1_000_000_000).unsigned_abs();
            let fraction = (nanos % 1_000_000_000).unsigned_abs();
            format!("P{months}M{days}DT{sign}{seconds}.{fraction:09}S")
        }
        None => {
            let [months, days, millis] = interval_parts(bytes);
            format!("P{months}M{days}DT{}.{:03}S", millis / 1000, millis % 1000)
        }
    };
    out.extend(text.as_bytes());
}

/// Writes two digits for each byte. A UUID's digits are in groups of 8, 4, 4, 4 and 12.
fn write_hex(out: &mut Vec<u8>, bytes: &[u8], is_uuid: bool) {
    for (index, &byte) in bytes.iter().enumerate() {
        if is_uuid && matches!(index, 4 | 6 | 8 | 10) {
            out.push(b'-');
        }
        out.extend([
            HEX_DIGITS[usize::from(byte >> 4)],
            HEX_DIGITS[usize::from(byte & 0xf)],
        ]);
    }
}

/// Writes `digits` with `scale` of them after the point: -5 with a scale of 2 gives `-0.05`.
fn write_decimal(out: &mut Vec<u8>, digits: i128, scale: usize) {
    if digits < 0 {
        out.push(b'-');
    }
    write_padded(out, digits.unsigned_abs(), scale + 1);
    if scale > 0 {
        out.insert(out.len() - scale, b'.');
    }
}

/// Writes at least `width` digits, with leading zeros.
fn write_padded(out: &mut Vec<u8>, number: u128, width: usize) {
    let mut buffer = itoa::Buffer::new();
    // Formatting 64 bits is much quicker than formatting 128.
    let digits = match u64::try_from(number) {
        Ok(small) => buffer.format(small),
        Err(_) => buffer.format(number),
    };
    out.resize(out.len() + width.saturating_sub(digits.len()), b'0');
    out.extend(digits.as_bytes());
}

/// Writes a separator and a number below 100.
fn write_two_digits(out: &mut Vec<u8>, separator: u8, number: u32) {
    out.extend([
        separator,
        b'0' + (number / 10) as u8,
        b'0' + (number % 10) as u8,
    ]);
}

/// Writes `YYYY-MM-DD`.
fn write_date(out: &mut Vec<u8>, days: i64) {
    let (year, month, day) = civil(days);
    if year < 0 {
        out.push(b'-');
    }
    write_padded(out, year.unsigned_abs().into(), 4);
    write_two_digits(out, b'-', month);
    write_two_digits(out, b'-', day);
}

/// Writes `HH:MM:SS`, and a fraction of 3, 6 or 9 digits if it needs one.
fn write_time(out: &mut Vec<u8>, nanos: u64) {
    let seconds = nanos / NANOS_PER_SECOND as u64;
    let mut fraction = nanos % NANOS_PER_SECOND as u64;
    write_padded(out, (seconds / 3600).into(), 2);
    write_two_digits(out, b':', (seconds / 60 % 60) as u32);
    write_two_digits(out, b':', (seconds % 60) as u32);
    if fraction > 0 {
        let mut width = 9;
        while fraction.is_multiple_of(1000) {
            fraction /= 1000;
            width -= 3;
        }
        out.push(b'.');
        write_padded(out, fraction.into(), width);
    }
}

/// Writes a date and a time with `T` between them.
fn write_date_time(out: &mut Vec<u8>, nanos: i128) {
    let days = nanos.div_euclid(NANOS_PER_DAY.into());
    write_date(out, days.clamp(-MAX_DAYS, MAX_DAYS) as i64);
    out.push(b'T');
    write_time(out, nanos.rem_euclid(NANOS_PER_DAY.into()) as u64);
}

#[cfg(test)]
mod tests {
    use super::*;

    fn printed(print: impl FnOnce(&mut [u8; NUMBER_BYTES]) -> usize) -> String {
        let mut out = [0; NUMBER_BYTES];
        let len = print(&mut out);
        String::from_utf8(out[..len].into()).unwrap()
    }

    #[test]
    fn numbers_are_printed_as_they_are_written() {
        let powers = (0..19).map(|exponent| 10i64.pow(exponent));
        let edges = powers.flat_map(|power| [power - 1, power, -power, 1 - power]);
        let spread = (0..20_000i64).map(|n| n.wrapping_mul(0x5851_f42d_4c95_7f2d) >> (n % 64));
        for integer in (0..20_000).chain(edges).chain(spread).chain([i64::MIN]) {
            let text = printed(|out| print_integer(out, integer));
            assert_eq!(text, integer.to_string());
            let whole = integer as f64;
            let any = f64::from_bits(integer as u64);
            for float in [whole, whole / 1000.0, whole / 7.0, 1.0 / whole, any] {
                if float.is_finite() {
                    let text = printed(|out| print_float(out, float));
                    assert_eq!(text, ryu::Buffer::new().format(float));
                }
            }
        }
    }
}
