//! The text of each kind of cell, as a field of strict CSV. Only text has quotes.

use std::io::{self, Write};

use calamine::{CellErrorType, DataRef, ExcelDateTime};
use jiff::SignedDuration;
use tamis_core::text::{NUMBER_BYTES, print_float, print_integer};
use tamis_parser::csv::ERROR_CELL_MARK;

/// Up to here, every integer is a float.
const MAX_EXACT_INTEGER: f64 = (1u64 << f64::MANTISSA_DIGITS) as f64;

/// Numbers that a Decimal can hold, and whose shortest text has an exponent.
const SMALL_NUMBERS: std::ops::Range<f64> = 1e-20..1e-5;

const MILLISECONDS_PER_DAY: u64 = 86_400_000;

/// The last year that a spreadsheet shows.
const MAX_YEAR: u16 = 9999;
const MAX_SERIAL: f64 = 2_958_466.0;

/// What follows a date in a column that also has times.
pub const MIDNIGHT: &str = "T00:00:00";

/// What the other cells of a column must know of one.
#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    /// A date without a time.
    Date,
    /// A date with a time other than midnight.
    Timestamp,
    /// Anything else.
    Other,
}

/// Appends the field for a cell. That of an error which `missing` names is empty.
pub fn print(value: &DataRef<'_>, missing: &[String], out: &mut Vec<u8>) -> Kind {
    // Writing to a `Vec` cannot fail.
    let _ = match value {
        DataRef::Int(number) => put_number(out, |room| print_integer(room, *number)),
        DataRef::Float(number) if !number.is_finite() => error_cell("#NUM!", out),
        DataRef::Float(number)
            if *number as i64 as f64 == *number && number.abs() <= MAX_EXACT_INTEGER =>
        {
            put_number(out, |room| print_integer(room, *number as i64))
        }
        // With an exponent, it would not be read as a Decimal.
        DataRef::Float(number) if SMALL_NUMBERS.contains(&number.abs()) => write!(out, "{number}"),
        DataRef::Float(number) => put_number(out, |room| print_float(room, *number)),
        DataRef::String(text) => quoted(text, out),
        DataRef::SharedString(text) => quoted(text, out),
        DataRef::Bool(truth) => write!(out, "{truth}"),
        DataRef::DateTime(serial) => return print_serial(serial, out),
        DataRef::DateTimeIso(text) => return print_iso(text, out),
        DataRef::DurationIso(text) => match text.parse::<SignedDuration>() {
            Ok(duration) => clock(duration.as_millis() as i64, true, out),
            Err(_) => quoted(text, out),
        },
        DataRef::Error(CellErrorType::NA) | DataRef::Empty => Ok(()),
        DataRef::Error(error) if missing.contains(&error.to_string()) => Ok(()),
        DataRef::Error(error) => error_cell(&error.to_string(), out),
    };
    Kind::Other
}

#[inline(always)]
fn put_number(
    out: &mut Vec<u8>,
    print: impl FnOnce(&mut [u8; NUMBER_BYTES]) -> usize,
) -> io::Result<()> {
    let start = out.len();
    out.extend([0; NUMBER_BYTES]);
    let len = out.last_chunk_mut().map_or(0, print);
    out.truncate(start + len);
    Ok(())
}

fn quoted(text: &str, out: &mut Vec<u8>) -> io::Result<()> {
    out.push(b'"');
    for piece in text.as_bytes().split_inclusive(|&byte| byte == b'"') {
        out.extend(piece);
        if piece.ends_with(b"\"") {
            out.push(b'"');
        }
    }
    out.write_all(b"\"")
}

fn error_cell(name: &str, out: &mut Vec<u8>) -> io::Result<()> {
    let is_plain = |c: &char| !c.is_control() && !matches!(c, '"' | ',');
    let name = String::from_iter(name.chars().filter(is_plain));
    write!(out, "{name}{ERROR_CELL_MARK}")
}

/// A number of days that is formatted as a date, a time or a duration.
fn print_serial(serial: &ExcelDateTime, out: &mut Vec<u8>) -> Kind {
    let days = serial.as_f64();
    let milliseconds = (days * MILLISECONDS_PER_DAY as f64).round() as i64;
    if serial.is_duration() || (0.0..1.0).contains(&days) {
        let _ = clock(milliseconds, !serial.is_duration(), out);
        return Kind::Other;
    }
    let (year, month, day, hours, minutes, seconds, fraction) = serial.to_ymd_hms_milli();
    if !(0.0..MAX_SERIAL).contains(&days) || year > MAX_YEAR {
        let _ = error_cell(&format!("the number {days} formatted as a date"), out);
        return Kind::Other;
    }
    let _ = write!(out, "{year:04}-{month:02}-{day:02}");
    let whole_seconds = (i64::from(hours) * 60 + i64::from(minutes)) * 60 + i64::from(seconds);
    let time = whole_seconds * 1000 + i64::from(fraction);
    if time == 0 {
        return Kind::Date;
    }
    out.push(b'T');
    let _ = clock(time, true, out);
    Kind::Timestamp
}

fn print_iso(text: &str, out: &mut Vec<u8>) -> Kind {
    let is_plain = |byte: u8| byte.is_ascii_digit() || b"-+:.TZ".contains(&byte);
    if !text.bytes().all(is_plain) {
        let _ = quoted(text, out);
        return Kind::Other;
    }
    let shortest = text.strip_suffix(MIDNIGHT).unwrap_or(text);
    out.extend(shortest.as_bytes());
    match (shortest.contains('-'), shortest.contains(':')) {
        (true, true) => Kind::Timestamp,
        (true, false) => Kind::Date,
        (false, _) => Kind::Other,
    }
}

/// Hours, minutes and seconds. They are text, unless they `may_be_time` of day and are less than a day.
fn clock(milliseconds: i64, may_be_time: bool, out: &mut Vec<u8>) -> io::Result<()> {
    let length = milliseconds.unsigned_abs();
    let is_time = may_be_time && milliseconds >= 0 && length < MILLISECONDS_PER_DAY;
    let quote = if is_time { "" } else { "\"" };
    let sign = if milliseconds < 0 { "-" } else { "" };
    let seconds = length / 1000;
    let minutes = seconds / 60;
    let hours = minutes / 60;
    write!(
        out,
        "{quote}{sign}{hours:02}:{:02}:{:02}",
        minutes % 60,
        seconds % 60
    )?;
    if !length.is_multiple_of(1000) {
        write!(out, ".{:03}", length % 1000)?;
    }
    out.write_all(quote.as_bytes())
}
