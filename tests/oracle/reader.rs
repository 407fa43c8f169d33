//! The plain reader: strict CSV one byte at a time, and its fields through the standard parsers.
//!
//! Those parsers accept more than tamis does, so each function here checks the form first.

use std::str::FromStr;

use jiff::civil::{Date, Time};
use tamis::{DataType, Field, Value};

use super::{
    compare::exact,
    data::{NANOS_PER_DAY, int_range},
};

/// The header is record 1.
const FIRST_DATA_RECORD: u64 = 2;

struct RawField {
    text: Vec<u8>,
    is_quoted: bool,
}

/// The rows after a header, or the number of the first faulty record.
pub fn read(body: &[u8], fields: &[Field], missing: &str) -> Result<Vec<Vec<Value>>, u64> {
    read_with(body, fields, missing, parse)
}

/// How many rows follow a header, or the number of the first faulty record. A number that is too
/// small for its float is no fault here, as nothing stores it.
pub fn count(body: &[u8], fields: &[Field], missing: &str) -> Result<u64, u64> {
    read_with(body, fields, missing, parse_rounding).map(|rows| rows.len() as u64)
}

type Parse = fn(&str, DataType) -> Option<Value>;

fn read_with(
    mut body: &[u8],
    fields: &[Field],
    missing: &str,
    parse: Parse,
) -> Result<Vec<Vec<Value>>, u64> {
    let mut rows = Vec::new();
    while !body.is_empty() {
        match take_row(&mut body, fields, missing, parse) {
            Some(row) => rows.push(row),
            None => return Err(FIRST_DATA_RECORD + rows.len() as u64),
        }
    }
    Ok(rows)
}

fn take_row(rest: &mut &[u8], fields: &[Field], missing: &str, parse: Parse) -> Option<Vec<Value>> {
    let record = take_record(rest)?;
    if record.len() != fields.len() {
        return None;
    }
    record
        .into_iter()
        .zip(fields)
        .map(|(raw, field)| decode(raw, field, missing, parse))
        .collect()
}

/// Takes one record off `rest`, or gives `None` if it is malformed.
fn take_record(rest: &mut &[u8]) -> Option<Vec<RawField>> {
    let mut fields = Vec::new();
    loop {
        let is_quoted = skip(rest, b'"');
        let text = if is_quoted {
            take_quoted(rest)?
        } else {
            take_bare(rest)
        };
        fields.push(RawField { text, is_quoted });
        match rest.split_off_first() {
            Some(b',') => {}
            None | Some(b'\n') => return Some(fields),
            Some(b'\r') if skip(rest, b'\n') => return Some(fields),
            _ => return None,
        }
    }
}

/// Takes the text up to a closing quote, and the quote.
fn take_quoted(rest: &mut &[u8]) -> Option<Vec<u8>> {
    let mut text = Vec::new();
    loop {
        let byte = *rest.split_off_first()?;
        if byte == b'"' && !skip(rest, b'"') {
            return Some(text);
        }
        text.push(byte);
    }
}

fn take_bare(rest: &mut &[u8]) -> Vec<u8> {
    let len = rest
        .iter()
        .take_while(|byte| !b",\"\r\n".contains(byte))
        .count();
    let (text, after) = rest.split_at(len);
    *rest = after;
    text.to_vec()
}

/// Takes `byte` off `rest` if it comes next, and says whether it did.
fn skip(rest: &mut &[u8], byte: u8) -> bool {
    let is_next = rest.first() == Some(&byte);
    if is_next {
        *rest = &rest[1..];
    }
    is_next
}

fn decode(raw: RawField, field: &Field, missing: &str, parse: Parse) -> Option<Value> {
    let text = String::from_utf8(raw.text).ok()?;
    if text.contains('\0') {
        return None;
    }
    if !raw.is_quoted && text == missing {
        return field.is_nullable().then_some(Value::Missing);
    }
    parse(&text, field.data_type())
}

/// The value of a field, or `None` if it is not valid for the type.
pub fn parse(text: &str, data_type: DataType) -> Option<Value> {
    let value = parse_rounding(text, data_type)?;
    let mut mantissa = text.bytes().take_while(|byte| !b"eE".contains(byte));
    let is_too_small =
        matches!(value, Value::Float(0.0)) && mantissa.any(|byte| matches!(byte, b'1'..=b'9'));
    (!is_too_small).then_some(value)
}

/// As [`parse`], but a number that is too small for its float is zero.
fn parse_rounding(text: &str, data_type: DataType) -> Option<Value> {
    Some(match data_type {
        DataType::String => Value::String(text.into()),
        DataType::Bool => Value::Bool(text.parse().ok()?),
        DataType::Float64 => Value::Float(float::<f64>(text)?),
        DataType::Float32 => Value::Float(float::<f32>(text)?),
        DataType::Decimal(precision, scale) => {
            Value::Decimal(decimal(text, precision, scale)?, scale)
        }
        DataType::Date => Value::Date(days(text)? as i32),
        DataType::Time(_) => Value::Time(with_optional_seconds(text, time_of_day)? as i64),
        DataType::LocalDateTime(_) => {
            Value::LocalDateTime(within_i64(with_optional_seconds(text, wall_clock)?)?)
        }
        DataType::DateTime(_) => Value::DateTime(within_i64(instant(text)?)?),
        other => Value::Int(integer(text, other)?),
    })
}

fn unsigned(text: &str) -> &str {
    text.strip_prefix('-').unwrap_or(text)
}

fn is_digits(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit())
}

/// Whether `text` is `form` with any digit in place of each `0`.
fn has_form(text: &str, form: &str) -> bool {
    text.replace(|c: char| c.is_ascii_digit(), "0") == form
}

fn integer(text: &str, data_type: DataType) -> Option<i128> {
    let (min, max) = int_range(data_type);
    let int = text.parse().ok()?;
    (is_digits(unsigned(text)) && (min..=max).contains(&int)).then_some(int)
}

fn float<F: FromStr + Into<f64>>(text: &str) -> Option<f64> {
    let starts_well = unsigned(text).starts_with(|c: char| c.is_ascii_digit() || c == '.');
    let float: f64 = text.parse::<F>().ok()?.into();
    (starts_well && float.is_finite()).then_some(float)
}

/// The number times ten to the `scale`, if that is an integer of at most `precision` digits.
fn decimal(text: &str, precision: u8, scale: u8) -> Option<i128> {
    let digits = unsigned(text).replacen('.', "", 1);
    if digits.is_empty() || !is_digits(&digits) {
        return None;
    }
    let scaled = exact(text) * exact(&format!("1e{scale}"));
    if !scaled.is_integer() {
        return None;
    }
    let scaled = i128::try_from(scaled.to_integer()).ok()?;
    (scaled.unsigned_abs() < 10u128.pow(precision.into())).then_some(scaled)
}

/// The days since 1970.
fn days(text: &str) -> Option<i64> {
    if !has_form(text, "0000-00-00") {
        return None;
    }
    let date: Date = text.parse().ok()?;
    Some(
        date.duration_since(jiff::civil::date(1970, 1, 1))
            .as_hours()
            / 24,
    )
}

/// The nanoseconds since midnight.
fn time_of_day(text: &str) -> Option<i128> {
    let (clock, fraction) = text.split_once('.').unwrap_or((text, "0"));
    let is_valid =
        has_form(clock, "00:00:00") && is_digits(fraction) && (1..=9).contains(&fraction.len());
    // `jiff` accepts a leap second, and tamis does not.
    if !is_valid || clock.ends_with(":60") {
        return None;
    }
    let time: Time = text.parse().ok()?;
    Some(time.duration_since(Time::midnight()).as_nanos())
}

/// The nanoseconds since 1970 of a date and time without an offset.
fn wall_clock(text: &str) -> Option<i128> {
    let (date, time) = text.split_once(['T', 't', ' '])?;
    Some(i128::from(days(date)?) * NANOS_PER_DAY + time_of_day(time)?)
}

/// The nanoseconds since 1970 of a date and time with an offset.
fn instant(text: &str) -> Option<i128> {
    if let Some(clock) = text.strip_suffix(['Z', 'z']) {
        return wall_clock(clock);
    }
    let (clock, offset) = text.split_at_checked(text.len().checked_sub("+00:00".len())?)?;
    let (sign, hours_and_minutes) = offset.split_at_checked(1)?;
    let offset = time_of_day(&format!("{hours_and_minutes}:00"))?;
    match sign {
        "+" => Some(wall_clock(clock)? - offset),
        "-" => Some(wall_clock(clock)? + offset),
        _ => None,
    }
}

fn with_optional_seconds(text: &str, parse: fn(&str) -> Option<i128>) -> Option<i128> {
    parse(text).or_else(|| parse(&format!("{text}:00")))
}

fn within_i64(nanos: i128) -> Option<i128> {
    i64::try_from(nanos).ok().map(i128::from)
}
