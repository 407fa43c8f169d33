//! Strict CSV one byte at a time, and its fields through the standard parsers.

use tamis::{DataType, Field, Value};

use super::{data::int_range, expr::exact};

/// Each field's text and whether it was quoted.
type Record = Vec<(Vec<u8>, bool)>;

/// Takes one record off `rest`, or gives `None` if it is malformed.
fn record(rest: &mut &[u8]) -> Option<Record> {
    let mut fields = Vec::new();
    loop {
        let (mut text, quoted) = (Vec::new(), rest.first() == Some(&b'"'));
        if quoted {
            rest.split_off_first();
            loop {
                match *rest.split_off_first()? {
                    b'"' if rest.first() == Some(&b'"') => text.extend(rest.split_off_first()),
                    b'"' => break,
                    byte => text.push(byte),
                }
            }
        }
        while !quoted && rest.first().is_some_and(|byte| !b",\"\r\n".contains(byte)) {
            text.extend(rest.split_off_first());
        }
        fields.push((text, quoted));
        match rest.split_off_first() {
            Some(b',') => {}
            None | Some(b'\n') => return Some(fields),
            Some(b'\r') if rest.split_off_first() == Some(&b'\n') => return Some(fields),
            _ => return None,
        }
    }
}

/// The rows after a header, or the number of the first faulty record.
pub fn read(mut body: &[u8], fields: &[Field], missing: &str) -> Result<Vec<Vec<Value>>, u64> {
    let mut rows = Vec::new();
    while !body.is_empty() {
        let value =
            |((text, quoted), field): ((Vec<u8>, bool), &Field)| match String::from_utf8(text)
                .ok()
                .filter(|text| !text.contains('\0'))?
            {
                text if !quoted && text == missing => field.is_nullable().then_some(Value::Missing),
                text => parse(&text, field.data_type()),
            };
        let row = record(&mut body)
            .filter(|record| record.len() == fields.len())
            .and_then(|record| record.into_iter().zip(fields).map(value).collect());
        rows.push(row.ok_or(rows.len() as u64 + 2)?);
    }
    Ok(rows)
}

fn is_digits(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit())
}

fn fits(text: &str, form: &str) -> bool {
    text.len() == form.len()
        && text.bytes().zip(form.bytes()).all(|(byte, form)| {
            if form == b'0' {
                byte.is_ascii_digit()
            } else {
                byte == form
            }
        })
}

fn days(text: &str) -> Option<i64> {
    let date: jiff::civil::Date = fits(text, "0000-00-00").then(|| text.parse().ok())??;
    Some(
        date.duration_since(jiff::civil::date(1970, 1, 1))
            .as_hours()
            / 24,
    )
}

fn nanos(text: &str) -> Option<i128> {
    let (clock, fraction) = text.split_once('.').unwrap_or((text, "0"));
    let is_sound = fits(clock, "00:00:00")
        && is_digits(fraction)
        && (1..=9).contains(&fraction.len())
        && &clock[6..] < "60";
    Some(
        is_sound
            .then(|| text.parse::<jiff::civil::Time>().ok())??
            .duration_since(jiff::civil::Time::midnight())
            .as_nanos(),
    )
}

fn wall_clock(text: &str) -> Option<i128> {
    let (date, time) = text.split_once(['T', 't', ' '])?;
    Some(i128::from(days(date)?) * 86_400_000_000_000 + nanos(time)?)
}

pub fn parse(text: &str, data_type: DataType) -> Option<Value> {
    let unsigned = text.strip_prefix('-').unwrap_or(text);
    let is_real = unsigned.starts_with(|c: char| c.is_ascii_digit() || c == '.');
    let in_nanos = |nanos: &i128| i64::try_from(*nanos).is_ok();
    Some(match data_type {
        DataType::String => Value::String(text.into()),
        DataType::Bool => Value::Bool(text.parse().ok()?),
        DataType::Float64 => Value::Float(
            text.parse()
                .ok()
                .filter(|float: &f64| is_real && float.is_finite())?,
        ),
        DataType::Float32 => Value::Float(
            text.parse()
                .ok()
                .filter(|float: &f32| is_real && float.is_finite())?
                .into(),
        ),
        DataType::Decimal(precision, scale) => {
            let digits = unsigned.replacen('.', "", 1);
            let steps = (is_digits(&digits) && !digits.is_empty())
                .then(|| exact(text) * exact(&format!("1e{scale}")))
                .filter(|steps| steps.is_integer())?;
            Value::Decimal(
                i128::try_from(steps.to_integer())
                    .ok()
                    .filter(|steps| steps.unsigned_abs() < 10u128.pow(precision.into()))?,
                scale,
            )
        }
        DataType::Date => Value::Date(days(text)? as i32),
        DataType::Time(_) => {
            Value::Time(nanos(text).or_else(|| nanos(&format!("{text}:00")))? as i64)
        }
        DataType::LocalDateTime(_) => Value::LocalDateTime(
            wall_clock(text)
                .or_else(|| wall_clock(&format!("{text}:00")))
                .filter(in_nanos)?,
        ),
        DataType::DateTime(_) => {
            let text = text
                .strip_suffix(['Z', 'z'])
                .map_or(text.into(), |clock| format!("{clock}+00:00"));
            let (clock, offset) = text.split_at_checked(text.len().checked_sub(6)?)?;
            let sign = [("+", 1), ("-", -1)]
                .into_iter()
                .find(|(sign, _)| offset.starts_with(sign))?
                .1;
            Value::DateTime(
                Some(wall_clock(clock)? - sign * nanos(&format!("{}:00", &offset[1..]))?)
                    .filter(in_nanos)?,
            )
        }
        integer => {
            let (least, most) = int_range(integer)?;
            Value::Int(
                text.parse()
                    .ok()
                    .filter(|int| is_digits(unsigned) && (least..=most).contains(int))?,
            )
        }
    })
}
