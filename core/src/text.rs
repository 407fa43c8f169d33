//! Values as text, in the forms that the strict dialect reads back.

use std::fmt;

use tamis_units::exact::FloatWidth;

use crate::{
    calendar::{NANOS_PER_DAY, NANOS_PER_SECOND, civil},
    types::{DataType, nanos_per_tick, traits},
    value::{Cell, interval_parts, nested_parts},
};

/// Text between two of a quote, with that quote doubled inside.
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

/// The most bytes that [`write()`] adds for `cell`.
pub fn most_bytes(cell: Cell<'_>) -> usize {
    64 + if let Cell::Bytes(bytes) = cell {
        2 * bytes.len()
    } else {
        0
    }
}

pub fn to_string(cell: Cell<'_>, data_type: DataType) -> String {
    let mut text = Vec::new();
    write(&mut text, cell, data_type);
    String::from_utf8_lossy(&text).into_owned()
}

/// Appends `cell`, unquoted. A missing value is no text.
pub fn write(out: &mut Vec<u8>, cell: Cell<'_>, data_type: DataType) {
    let nanos = |ticks: i128, resolution| ticks.saturating_mul(nanos_per_tick(resolution).into());
    match (cell, data_type) {
        (Cell::Missing, _) => {}
        (Cell::Int(bit), DataType::Bool) => {
            out.extend(if bit == 0 { "false" } else { "true" }.as_bytes())
        }
        (Cell::Int(digits), DataType::Decimal(_, scale)) => decimal(out, digits, scale.into()),
        (Cell::Int(days), DataType::Date) => date(out, days as i64),
        (Cell::Int(ticks), DataType::Time(tick)) => time(out, nanos(ticks, tick) as u64),
        (Cell::Int(ticks), DataType::LocalDateTime(tick)) => date_time(out, nanos(ticks, tick)),
        (Cell::Int(ticks), DataType::DateTime(tick)) => {
            date_time(out, nanos(ticks, tick));
            out.push(b'Z');
        }
        (Cell::Int(int), _) => decimal(out, int, 0),
        (Cell::Float(float), _) => {
            let width = traits(data_type).float.unwrap_or(FloatWidth::Double);
            out.extend(
                width
                    .shortest_text(float, &mut ryu::Buffer::new())
                    .as_bytes(),
            );
        }
        (Cell::Bytes(bytes), DataType::String) => out.extend(bytes),
        (Cell::Bytes(bytes), DataType::Nested) => out.extend(nested_parts(bytes).0),
        (Cell::Bytes(bytes), DataType::Interval) => {
            let [months, days, millis] = interval_parts(bytes);
            out.extend(
                format!("P{months}M{days}DT{}.{:03}S", millis / 1000, millis % 1000).as_bytes(),
            );
        }
        (Cell::Bytes(bytes), _) => {
            for (index, byte) in bytes.iter().enumerate() {
                out.extend(
                    (data_type == DataType::Uuid && matches!(index, 4 | 6 | 8 | 10))
                        .then_some(b'-'),
                );
                out.extend(
                    [byte >> 4, byte & 15].map(|nibble| b"0123456789abcdef"[usize::from(nibble)]),
                );
            }
        }
    }
}

fn decimal(out: &mut Vec<u8>, digits: i128, scale: usize) {
    out.extend((digits < 0).then_some(b'-'));
    padded(out, digits.unsigned_abs(), scale + 1);
    if scale > 0 {
        out.insert(out.len() - scale, b'.');
    }
}

fn padded(out: &mut Vec<u8>, number: u128, width: usize) {
    let mut buffer = itoa::Buffer::new();
    let digits = match u64::try_from(number) {
        Ok(small) => buffer.format(small),
        Err(_) => buffer.format(number),
    };
    out.resize(out.len() + width.saturating_sub(digits.len()), b'0');
    out.extend(digits.as_bytes());
}

fn two_digits(out: &mut Vec<u8>, before: u8, number: u32) {
    out.extend([
        before,
        b'0' + (number / 10) as u8,
        b'0' + (number % 10) as u8,
    ]);
}

fn date(out: &mut Vec<u8>, days: i64) {
    let (year, month, day) = civil(days);
    out.extend((year < 0).then_some(b'-'));
    padded(out, year.unsigned_abs().into(), 4);
    two_digits(out, b'-', month);
    two_digits(out, b'-', day);
}

/// The fraction has 0, 3, 6 or 9 digits, as it needs.
fn time(out: &mut Vec<u8>, nanos: u64) {
    let (seconds, mut fraction) = (
        nanos / NANOS_PER_SECOND as u64,
        nanos % NANOS_PER_SECOND as u64,
    );
    padded(out, (seconds / 3600).into(), 2);
    two_digits(out, b':', (seconds / 60 % 60) as u32);
    two_digits(out, b':', (seconds % 60) as u32);
    if fraction > 0 {
        let mut width = 9;
        while fraction % 1000 == 0 {
            (fraction, width) = (fraction / 1000, width - 3);
        }
        out.push(b'.');
        padded(out, fraction.into(), width);
    }
}

fn date_time(out: &mut Vec<u8>, nanos: i128) {
    let days = nanos.div_euclid(NANOS_PER_DAY.into());
    date(out, days.clamp(-1 << 60, 1 << 60) as i64);
    out.push(b'T');
    time(out, nanos.rem_euclid(NANOS_PER_DAY.into()) as u64);
}
