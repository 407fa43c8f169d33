//! Reads the other spellings of numbers, dates and times that a dialect may allow.
//!
//! A number or a time of day is rewritten in the strict spelling, which [`strict`] then decodes.
//! **Rewriting does not validate**: a text that comes out of [`number`] may still be no number.

use jiff::{
    civil::{Date, Time},
    fmt::strtime::BrokenDownTime,
};
use tamis_core::{
    calendar,
    calendar::{NANOS_PER_DAY, NANOS_PER_SECOND},
};

use super::strict::{self, count_digits};

/// The length of the longest rewritten field. A number or a time that needs more is refused.
const SCRATCH_BYTES: usize = 96;

/// The digits between two thousands marks.
const GROUP_DIGITS: usize = 3;

/// A space as the thousands mark also stands for the no-break space and the narrow one.
const SPACES: [char; 3] = [' ', '\u{a0}', '\u{202f}'];

/// A formatted date must have a year of four digits, since `%Y` would read `1/2/24` as the year 24.
const MIN_FORMATTED_YEAR: i16 = 1000;

/// The format of Unix time: the seconds since 1970 in UTC, which may have a fraction.
pub const UNIX_TIME: &str = "%s";

/// The days from 1970 to the year 10000.
const MAX_UNIX_DAYS: i64 = 2_932_897;

const NANOS_PER_HOUR: i64 = 3600 * NANOS_PER_SECOND;
const NANOS_PER_HALF_DAY: i64 = NANOS_PER_DAY / 2;

/// A buffer on the stack for one rewritten field.
pub struct Scratch {
    bytes: [u8; SCRATCH_BYTES],
    len: usize,
}

impl Default for Scratch {
    fn default() -> Self {
        Self {
            bytes: [0; SCRATCH_BYTES],
            len: 0,
        }
    }
}

impl Scratch {
    /// Appends `bytes`, or returns `None` if they do not fit.
    pub(super) fn append(&mut self, bytes: &[u8]) -> Option<()> {
        let end = self.len + bytes.len();
        self.bytes.get_mut(self.len..end)?.copy_from_slice(bytes);
        self.len = end;
        Some(())
    }

    pub(super) fn clear(&mut self) {
        self.len = 0;
    }

    pub(super) fn text(&self) -> &[u8] {
        &self.bytes[..self.len]
    }
}

/// Rewrites a number with a point as its decimal mark and without thousands marks, so that
/// `1.234,5` becomes `1234.5`.
///
/// Returns `None` if a mark is misplaced. Thousands marks must come every three digits.
pub fn number<'a>(
    text: &'a [u8],
    decimal: u8,
    thousands: Option<char>,
    out: &'a mut Scratch,
) -> Option<&'a [u8]> {
    if decimal == b'.' && thousands.is_none() {
        return Some(text);
    }
    out.clear();
    let sign_length = usize::from(text.starts_with(b"-"));
    let leading_digits = count_digits(&text[sign_length..]);
    out.append(&text[..sign_length + leading_digits])?;
    let mut rest = &text[sign_length + leading_digits..];
    if let Some(mark) = thousands {
        while let Some(group) = strip_thousands_mark(rest, mark) {
            // A number that starts with a zero, such as `0,123`, has no thousands.
            if count_digits(group) != GROUP_DIGITS
                || !(1..=GROUP_DIGITS).contains(&leading_digits)
                || text[sign_length] == b'0'
            {
                return None;
            }
            out.append(&group[..GROUP_DIGITS])?;
            rest = &group[GROUP_DIGITS..];
        }
    }
    match rest {
        [mark, fraction @ ..] if *mark == decimal => {
            out.append(b".")?;
            out.append(fraction)?;
        }
        // This point is not the decimal mark, but the strict decoder would take it for one.
        [b'.', ..] => return None,
        _ => out.append(rest)?,
    }
    Some(out.text())
}

/// Returns the text after the thousands mark, if `text` starts with it.
#[inline(always)]
fn strip_thousands_mark(text: &[u8], mark: char) -> Option<&[u8]> {
    let strip = |mark: char| text.strip_prefix(mark.encode_utf8(&mut [0; 4]).as_bytes());
    if mark == ' ' {
        SPACES.into_iter().find_map(strip)
    } else {
        strip(mark)
    }
}

/// Decodes `Z`, `UTC`, `+01`, `+0100` or `+01:00` as seconds east of UTC.
pub fn offset(text: &[u8]) -> Option<i64> {
    match *text {
        [b'U', b'T', b'C'] => Some(0),
        [sign, h1, h2] => strict::offset(&[sign, h1, h2, b':', b'0', b'0']),
        [sign, h1, h2, m1, m2] => strict::offset(&[sign, h1, h2, b':', m1, m2]),
        _ => strict::offset(text),
    }
}

/// A format such as `%Y-%m` or `%Y` names a month or a year, which stands for its first day.
fn first_day(parsed: &BrokenDownTime, format: &str) -> Option<Date> {
    let mut directives = format.split('%').skip(1);
    if !directives.all(|directive| directive.starts_with(['Y', 'y', 'm', 'b', 'B'])) {
        return None;
    }
    Date::new(parsed.year()?, parsed.month().unwrap_or(1), 1).ok()
}

/// A date, with the time of day and the offset if they were written.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Moment {
    /// The date, in days since 1970.
    pub days: i64,
    /// The time of day, in nanoseconds since midnight.
    pub nanos: Option<i64>,
    /// The offset, in seconds east of UTC.
    pub offset: Option<i64>,
}

impl Moment {
    /// Reads a date or a timestamp of the strict dialect, which is ISO 8601.
    pub fn strict(text: &[u8]) -> Option<Self> {
        if let Some(days) = strict::date(text) {
            return Some(Self {
                days,
                nanos: None,
                offset: None,
            });
        }
        let (nanos, offset) = strict::date_time(text)?;
        Self::from_nanos(nanos, offset)
    }

    fn from_nanos(nanos: i128, offset: Option<i64>) -> Option<Self> {
        let day = i128::from(NANOS_PER_DAY);
        Some(Self {
            days: i32::try_from(nanos.div_euclid(day)).ok()?.into(),
            nanos: Some(nanos.rem_euclid(day) as i64),
            offset,
        })
    }

    /// Reads `text` in a `strptime` format. If the format has no time of day, the text may go on
    /// with one in any usual form.
    pub fn formatted(text: &[u8], format: &str) -> Option<Self> {
        if format == UNIX_TIME {
            let nanos = strict::decimal(text, NANOS_PER_SECOND.ilog10() as usize)?;
            // Milliseconds since 1970 would pass for seconds in some far year.
            return Self::from_nanos(nanos, Some(0))
                .filter(|moment| moment.days.abs() < MAX_UNIX_DAYS);
        }
        let (parsed, parsed_length) = BrokenDownTime::parse_prefix(format, text).ok()?;
        let date = parsed
            .to_date()
            .ok()
            .or_else(|| first_day(&parsed, format))?;
        if date.year() < MIN_FORMATTED_YEAR {
            return None;
        }
        let days = calendar::days(date.year().into(), date.month() as u32, date.day() as u32)?;
        let offset = parsed.offset().map(|offset| offset.seconds().into());
        match (parsed.hour(), &text[parsed_length..]) {
            (None, []) => Some(Self {
                days,
                nanos: None,
                offset,
            }),
            (None, [b',', b' ', time @ ..] | [b' ' | b'T', time @ ..]) => {
                Self::with_time_of_day(days, time)
            }
            (Some(_), []) => {
                let since_midnight = parsed.to_time().ok()?.duration_since(Time::midnight());
                Some(Self {
                    days,
                    nanos: Some(since_midnight.as_nanos() as i64),
                    offset,
                })
            }
            _ => None,
        }
    }

    /// Reads the time of day that follows a date. Its hour may have one digit, and `AM` or `PM` and
    /// an offset may follow it, as in `9:30 PM +01`.
    fn with_time_of_day(days: i64, text: &[u8]) -> Option<Self> {
        let mut padded = Scratch::default();
        if text.get(1) == Some(&b':') {
            padded.append(b"0")?;
        }
        padded.append(text)?;
        let (mut nanos, rest) = strict::time(padded.text())?;
        let fits_12_hour_clock = (1..=12).contains(&(nanos / NANOS_PER_HOUR));
        // The remainder turns the hour 12 into 0: 12:30 AM is 00:30, and 12:30 PM is 12:30.
        let zone = match rest.trim_ascii_start() {
            [b'A' | b'a', b'M' | b'm', zone @ ..] if fits_12_hour_clock => {
                nanos %= NANOS_PER_HALF_DAY;
                zone
            }
            [b'P' | b'p', b'M' | b'm', zone @ ..] if fits_12_hour_clock => {
                nanos = nanos % NANOS_PER_HALF_DAY + NANOS_PER_HALF_DAY;
                zone
            }
            zone => zone,
        };
        let offset = if zone.is_empty() {
            None
        } else {
            Some(offset(zone.trim_ascii_start())?)
        };
        Some(Self {
            days,
            nanos: Some(nanos),
            offset,
        })
    }

    /// Returns the nanoseconds since 1970: in UTC if there is an offset, and otherwise on the wall
    /// clock.
    pub fn since_1970(&self) -> i128 {
        let midnight = i128::from(self.days) * i128::from(NANOS_PER_DAY);
        let since_midnight = self.nanos.unwrap_or(0) - self.offset.unwrap_or(0) * NANOS_PER_SECOND;
        midnight + i128::from(since_midnight)
    }
}
