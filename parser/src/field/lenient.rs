//! Other spellings of numbers and times, each rewritten as the strict one.

use jiff::fmt::strtime::BrokenDownTime;
use tamis_core::{
    calendar,
    calendar::{NANOS_PER_DAY, NANOS_PER_SECOND},
};

use super::strict;

/// Room for a rewritten field. No longer number or time is rewritten.
pub struct Scratch {
    bytes: [u8; 96],
    len: usize,
}

impl Default for Scratch {
    fn default() -> Self {
        Self {
            bytes: [0; 96],
            len: 0,
        }
    }
}

impl Scratch {
    fn add(&mut self, bytes: &[u8]) -> Option<()> {
        self.bytes
            .get_mut(self.len..self.len + bytes.len())?
            .copy_from_slice(bytes);
        self.len += bytes.len();
        Some(())
    }

    fn text(&self) -> &[u8] {
        &self.bytes[..self.len]
    }
}

/// A number with a point for its decimal mark and without thousands marks, which must stand every
/// three digits.
///
/// A space as the mark stands for the no-break spaces too.
pub fn number<'a>(
    text: &'a [u8],
    decimal: u8,
    thousands: Option<char>,
    out: &'a mut Scratch,
) -> Option<&'a [u8]> {
    if decimal == b'.' && thousands.is_none() {
        return Some(text);
    }
    out.len = 0;
    let sign = usize::from(text.starts_with(b"-"));
    let digits = |text: &[u8]| text.iter().take_while(|byte| byte.is_ascii_digit()).count();
    let first = digits(&text[sign..]);
    out.add(&text[..sign + first])?;
    let mut rest = &text[sign + first..];
    let marks = thousands.map(|mark| {
        if mark == ' ' {
            [' ', '\u{a0}', '\u{202f}']
        } else {
            [mark; 3]
        }
    });
    while let Some(group) = marks
        .iter()
        .flatten()
        .find_map(|mark| rest.strip_prefix(mark.encode_utf8(&mut [0; 4]).as_bytes()))
    {
        if digits(group) != 3 || !(1..=3).contains(&first) || text[sign] == b'0' {
            return None;
        }
        out.add(&group[..3])?;
        rest = &group[3..];
    }
    match rest {
        [mark, fraction @ ..] if *mark == decimal => out.add(b".").and(out.add(fraction))?,
        [b'.', ..] => return None,
        _ => out.add(rest)?,
    }
    Some(out.text())
}

/// `Z`, `UTC`, `+01`, `+0100` or `+01:00`, as seconds east of UTC.
pub fn offset(text: &[u8]) -> Option<i64> {
    match *text {
        [b'U', b'T', b'C'] => Some(0),
        [sign, a, b] => strict::offset(&[sign, a, b, b':', b'0', b'0']),
        [sign, a, b, c, d] => strict::offset(&[sign, a, b, b':', c, d]),
        _ => strict::offset(text),
    }
}

/// A date, with whatever else was written.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Moment {
    pub days: i64,
    pub nanos: Option<i64>,
    pub offset: Option<i64>,
}

impl Moment {
    pub fn strict(text: &[u8]) -> Option<Self> {
        if let Some(days) = strict::date(text) {
            return Some(Self {
                days,
                nanos: None,
                offset: None,
            });
        }
        let (nanos, offset) = strict::date_time(text)?;
        let day = i128::from(NANOS_PER_DAY);
        Some(Self {
            days: nanos.div_euclid(day) as i64,
            nanos: Some(nanos.rem_euclid(day) as i64),
            offset,
        })
    }

    /// Reads `text` in a `strptime` format. A format that has no time of day may be followed by one
    /// in any usual form.
    pub fn formatted(text: &[u8], format: &str) -> Option<Self> {
        let (parsed, used) = BrokenDownTime::parse_prefix(format, text).ok()?;
        // `%Y` would read the year of 1/2/24 as 24.
        let date = parsed.to_date().ok().filter(|date| date.year() >= 1000)?;
        let days = calendar::days(date.year().into(), date.month() as u32, date.day() as u32)?;
        let offset = parsed.offset().map(|offset| offset.seconds().into());
        match (parsed.hour(), &text[used..]) {
            (None, []) => Some(Self {
                days,
                nanos: None,
                offset,
            }),
            (None, [b',', b' ', rest @ ..] | [b' ' | b'T', rest @ ..]) => {
                clock(rest).map(|(nanos, offset)| Self {
                    days,
                    nanos: Some(nanos),
                    offset,
                })
            }
            (Some(_), []) => {
                let since_midnight = parsed
                    .to_time()
                    .ok()?
                    .duration_since(jiff::civil::Time::midnight());
                Some(Self {
                    days,
                    nanos: Some(since_midnight.as_nanos() as i64),
                    offset,
                })
            }
            _ => None,
        }
    }

    /// Nanoseconds since 1970: in UTC if there is an offset, and otherwise on the wall clock.
    pub fn since_1970(&self) -> i128 {
        i128::from(self.days) * i128::from(NANOS_PER_DAY)
            + i128::from(self.nanos.unwrap_or(0) - self.offset.unwrap_or(0) * NANOS_PER_SECOND)
    }
}

/// A time of day whose hour may have one digit, with or without `AM`, `PM` and an offset.
fn clock(text: &[u8]) -> Option<(i64, Option<i64>)> {
    let mut padded = Scratch::default();
    padded
        .add(if text.get(1) == Some(&b':') {
            b"0"
        } else {
            b""
        })
        .and(padded.add(text))?;
    let (nanos, rest) = strict::time(padded.text())?;
    let (half, hour) = (NANOS_PER_DAY / 2, nanos / (3600 * NANOS_PER_SECOND));
    let (nanos, zone) = match rest.trim_ascii_start() {
        [b'A' | b'a', b'M' | b'm', zone @ ..] if (1..=12).contains(&hour) => (nanos % half, zone),
        [b'P' | b'p', b'M' | b'm', zone @ ..] if (1..=12).contains(&hour) => {
            (nanos % half + half, zone)
        }
        zone => (nanos, zone),
    };
    Some((
        nanos,
        if zone.is_empty() {
            None
        } else {
            Some(offset(zone.trim_ascii_start())?)
        },
    ))
}
