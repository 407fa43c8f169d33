//! The plain decoders of the strict dialect.

use tamis_core::{
    calendar,
    calendar::{NANOS_PER_DAY, NANOS_PER_SECOND},
    types::{DataType, Traits, nanos_per_tick},
    value::{Cell, interval_bytes},
};
use tamis_units::exact::FloatWidth;

/// The value of `text` for a type whose lane is not bytes.
pub fn decode(text: &[u8], data_type: DataType, traits: &Traits) -> Option<Cell<'static>> {
    let ticks = |nanos: i128, resolution| match i128::from(nanos_per_tick(resolution)) {
        1 => Some(nanos),
        tick => (nanos % tick == 0).then(|| nanos / tick),
    };
    let int = match (data_type, traits.float) {
        (_, Some(width)) => return float(text, width).map(Cell::Float),
        (DataType::Bool, _) => [&b"false"[..], b"true"]
            .iter()
            .position(|word| *word == text)? as i128,
        (DataType::Decimal(_, scale), _) => decimal(text, scale.into())?,
        (DataType::Date, _) => date(text)?.into(),
        (DataType::Time(tick), _) => ticks(
            time(text).filter(|(_, rest)| rest.is_empty())?.0.into(),
            tick,
        )?,
        (DataType::LocalDateTime(tick), _) => ticks(
            date_time(text).filter(|(_, offset)| offset.is_none())?.0,
            tick,
        )?,
        (DataType::DateTime(tick), _) => ticks(instant(text)?, tick)?,
        _ => integer(text)?,
    };
    traits.range.contains(&int).then_some(Cell::Int(int))
}

fn sign(text: &[u8]) -> (bool, &[u8]) {
    text.strip_prefix(b"-")
        .map_or((false, text), |rest| (true, rest))
}

/// `start` with `digits` appended.
fn append(start: i128, digits: &[u8]) -> Option<i128> {
    digits.chunks(18).try_fold(start, |number, part| {
        let small = part.iter().try_fold(0, |n: i64, digit| {
            digit
                .is_ascii_digit()
                .then(|| n * 10 + i64::from(digit - b'0'))
        })?;
        if number == 0 {
            Some(small.into())
        } else {
            number
                .checked_mul(10i128.pow(part.len() as u32))?
                .checked_add(small.into())
        }
    })
}

pub fn integer(text: &[u8]) -> Option<i128> {
    let (negative, digits) = sign(text);
    append(0, digits)
        .filter(|_| !digits.is_empty())
        .map(|number| if negative { -number } else { number })
}

/// A number taken apart.
#[derive(Clone, Copy, Debug)]
pub struct Digits<'a> {
    pub negative: bool,
    pub whole: &'a [u8],
    /// `None` without a point.
    pub fraction: Option<&'a [u8]>,
    pub exponent: bool,
}

impl<'a> Digits<'a> {
    pub fn of(text: &'a [u8]) -> Option<Self> {
        let run = |text: &'a [u8]| {
            text.split_at(text.iter().take_while(|byte| byte.is_ascii_digit()).count())
        };
        let (negative, text) = sign(text);
        let (whole, rest) = run(text);
        let (fraction, rest) = rest
            .strip_prefix(b".")
            .map(run)
            .map_or((None, rest), |(digits, rest)| (Some(digits), rest));
        let exponent = match rest {
            [] => false,
            [b'e' | b'E', b'+' | b'-', digits @ ..] | [b'e' | b'E', digits @ ..]
                if !digits.is_empty() && run(digits).1.is_empty() =>
            {
                true
            }
            _ => return None,
        };
        (whole.len() + fraction.map_or(0, <[u8]>::len) > 0).then_some(Self {
            negative,
            whole,
            fraction,
            exponent,
        })
    }

    /// As in `007`, which is a code and not a number.
    pub fn has_leading_zero(&self) -> bool {
        matches!(self.whole, [b'0', _, ..])
    }

    /// Whether this is an integer that no `Float64` equals.
    pub fn is_beyond_floats(&self) -> bool {
        let is_integer = !self.exponent
            && self
                .fraction
                .is_none_or(|digits| digits.iter().all(|&digit| digit == b'0'));
        is_integer
            && self.whole.len() > 15
            && append(0, self.whole)
                .is_none_or(|n| n.checked_ilog2() >= Some(53 + n.trailing_zeros()))
    }
}

pub fn float(text: &[u8], width: FloatWidth) -> Option<f64> {
    Digits::of(text)?;
    let value = match width {
        FloatWidth::Double => fast_float2::parse::<f64, _>(text).ok()?,
        FloatWidth::Single => fast_float2::parse::<f32, _>(text).ok()?.into(),
        FloatWidth::Half => width.parse(str::from_utf8(text).ok()?)?,
    };
    value.is_finite().then_some(value)
}

fn decimal(text: &[u8], scale: usize) -> Option<i128> {
    let digits = Digits::of(text).filter(|digits| !digits.exponent)?;
    let fraction = digits.fraction.unwrap_or_default();
    let (kept, lost) = fraction.split_at(fraction.len().min(scale));
    let number = append(append(0, digits.whole)?, kept)?
        .checked_mul(10i128.checked_pow((scale - kept.len()) as u32)?)?;
    lost.iter()
        .all(|&digit| digit == b'0')
        .then_some(if digits.negative { -number } else { number })
}

/// Two digits, whose value is under `limit`.
pub(super) fn pair(tens: u8, ones: u8, limit: u32) -> Option<u32> {
    (tens.is_ascii_digit() && ones.is_ascii_digit())
        .then(|| u32::from(tens - b'0') * 10 + u32::from(ones - b'0'))
        .filter(|&n| n < limit)
}

/// Days since 1970.
pub fn date(text: &[u8]) -> Option<i64> {
    let &[a, b, c, d, b'-', m, n, b'-', e, f] = text else {
        return None;
    };
    calendar::days(
        (pair(a, b, 100)? * 100 + pair(c, d, 100)?).into(),
        pair(m, n, 13)?,
        pair(e, f, 32)?,
    )
}

/// Nanoseconds since midnight, and the text that follows. The seconds may be left out.
pub fn time(text: &[u8]) -> Option<(i64, &[u8])> {
    let [a, b, b':', c, d, rest @ ..] = text else {
        return None;
    };
    let minutes = i64::from(pair(*a, *b, 24)? * 60 + pair(*c, *d, 60)?);
    let [b':', e, f, rest @ ..] = rest else {
        return Some((minutes * 60 * NANOS_PER_SECOND, rest));
    };
    let nanos = (minutes * 60 + i64::from(pair(*e, *f, 60)?)) * NANOS_PER_SECOND;
    let [b'.', rest @ ..] = rest else {
        return Some((nanos, rest));
    };
    let count = Some(rest.iter().take_while(|byte| byte.is_ascii_digit()).count())
        .filter(|count| (1..=9).contains(count))?;
    Some((
        nanos + append(0, &rest[..count])? as i64 * 10i64.pow(9 - count as u32),
        &rest[count..],
    ))
}

/// Seconds east of UTC.
pub fn offset(text: &[u8]) -> Option<i64> {
    match *text {
        [b'Z' | b'z'] => Some(0),
        [sign @ (b'+' | b'-'), a, b, b':', c, d] => Some(
            i64::from(pair(a, b, 24)? * 3600 + pair(c, d, 60)? * 60)
                * if sign == b'-' { -1 } else { 1 },
        ),
        _ => None,
    }
}

/// Nanoseconds since 1970 on the wall clock, and the offset if there is one.
pub fn date_time(text: &[u8]) -> Option<(i128, Option<i64>)> {
    let (day, [b'T' | b't' | b' ', rest @ ..]) = text.split_at_checked(10)? else {
        return None;
    };
    let (nanos, zone) = time(rest)?;
    let offset = if zone.is_empty() {
        None
    } else {
        Some(offset(zone).filter(|_| rest.len() - zone.len() >= 8)?)
    };
    Some((
        i128::from(date(day)?) * i128::from(NANOS_PER_DAY) + i128::from(nanos),
        offset,
    ))
}

fn instant(text: &[u8]) -> Option<i128> {
    let (nanos, offset) = date_time(text)?;
    Some(nanos - i128::from(offset? * NANOS_PER_SECOND))
}

/// Hands over the bytes of a `Binary`, a `Uuid` or an `Interval`. They are never more than `text`,
/// or else 12.
pub fn decode_bytes(text: &[u8], data_type: DataType, mut push: impl FnMut(u8)) -> Option<()> {
    let mut hex = |digits: &[u8]| {
        let (pairs, []) = digits.as_chunks::<2>() else {
            return None;
        };
        let nibble = |digit: u8| char::from(digit).to_digit(16);
        pairs.iter().try_for_each(|&[high, low]| {
            Some((nibble(high)? << 4 | nibble(low)?) as u8).map(&mut push)
        })
    };
    match data_type {
        DataType::Binary => hex(text),
        DataType::Uuid
            if text.len() == 36 && [8, 13, 18, 23].iter().all(|&at| text[at] == b'-') =>
        {
            [0..8, 9..13, 14..18, 19..23, 24..36]
                .into_iter()
                .try_for_each(|part| hex(&text[part]))
        }
        DataType::Interval => {
            let (months, rest) = str::from_utf8(text)
                .ok()?
                .strip_prefix('P')?
                .split_once('M')?;
            let (days, seconds) = rest.strip_suffix('S')?.split_once("DT")?;
            let parts = [
                integer(months.as_bytes()),
                integer(days.as_bytes()),
                decimal(seconds.as_bytes(), 3),
            ];
            let [months, days, millis] = parts.map(|part| u32::try_from(part?).ok());
            interval_bytes([months?, days?, millis?])
                .into_iter()
                .for_each(push);
            Some(())
        }
        _ => None,
    }
}
