//! Writes values as text, in the forms that the strict dialect reads back.
//!
//! Output files, messages and `Display` all use these forms. Callers reserve [`max_bytes`] of
//! counted memory before they call [`write()`], so no form may be longer than that.

use std::fmt;

use tamis_units::exact::FloatWidth;

use crate::{
    calendar::{NANOS_PER_DAY, NANOS_PER_SECOND, civil},
    cell::{Cell, interval_parts, nested_parts, signed_interval_parts},
    types::{DataType, nanos_per_tick, type_info},
};

/// No number, date, time or interval has a longer text.
const MAX_SCALAR_BYTES: usize = 64;

/// Days are clamped to this, so that the calendar's arithmetic cannot overflow.
const MAX_DAYS: i128 = 1 << 60;

const HEX_DIGITS: &[u8; 16] = b"0123456789abcdef";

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
