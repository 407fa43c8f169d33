//! The plain decoders of the strict dialect, which read one value at a time.
//!
//! They define how each type is spelled. [`lenient`](super::lenient) rewrites other spellings as
//! these, and the vector stages must never accept a field that these refuse. Only a float is ever
//! rounded: **any other value that its type cannot hold exactly is refused**, with `None`.

use std::ops::Range;

pub use tamis_core::iso8601::{TIME_LENGTH, date, date_time, offset, time};
use tamis_core::{
    calendar::NANOS_PER_SECOND,
    types::{DataType, Resolution, TypeInfo, nanos_per_tick},
    value::{Cell, interval_bytes},
};
use tamis_units::exact::FloatWidth;

/// An `i64` holds every integer of this many digits.
pub(crate) const INT64_SAFE_DIGITS: usize = 18;

/// A `Float64` holds every integer of this many digits exactly.
pub(crate) const FLOAT64_EXACT_DIGITS: usize = 15;

/// The digits of a second that an `Interval` can hold, as it counts milliseconds.
const MILLISECOND_DIGITS: usize = 3;

/// A UUID is five groups of hexadecimal digits, with a dash between each two.
const UUID_LENGTH: usize = 36;
const UUID_DASHES: [usize; 4] = [8, 13, 18, 23];
const UUID_GROUPS: [Range<usize>; 5] = [0..8, 9..13, 14..18, 19..23, 24..36];

/// Decodes `text` as a value of a type that is stored as a number. `type_info` are those of the type.
///
/// For the types that are stored as bytes, see [`decode_bytes`].
pub fn decode(text: &[u8], data_type: DataType, type_info: &TypeInfo) -> Option<Cell<'static>> {
    if let Some(width) = type_info.float {
        return float(text, width).map(Cell::Float);
    }
    let stored = match data_type {
        DataType::Bool => match text {
            b"false" => 0,
            b"true" => 1,
            _ => return None,
        },
        DataType::Decimal(_, scale) => decimal(text, scale.into())?,
        DataType::Date => date(text)?.into(),
        DataType::Time(resolution) => match time(text)? {
            (nanos, []) => exact_ticks(nanos.into(), resolution)?,
            _ => return None,
        },
        DataType::LocalDateTime(resolution) => match date_time(text)? {
            (nanos, None) => exact_ticks(nanos, resolution)?,
            _ => return None,
        },
        DataType::DateTime(resolution) => exact_ticks(instant(text)?, resolution)?,
        _ => integer(text)?,
    };
    type_info
        .range
        .contains(&stored)
        .then_some(Cell::Int(stored))
}

/// Converts nanoseconds to the unit of `resolution`, unless that would round them.
#[inline]
fn exact_ticks(nanos: i128, resolution: Resolution) -> Option<i128> {
    match i128::from(nanos_per_tick(resolution)) {
        // A division of 128 bits is slow, and the most common resolution needs none.
        1 => Some(nanos),
        tick if nanos % tick == 0 => Some(nanos / tick),
        _ => None,
    }
}

/// Returns whether `text` starts with a minus, and the text after it.
fn split_sign(text: &[u8]) -> (bool, &[u8]) {
    match text.strip_prefix(b"-") {
        Some(rest) => (true, rest),
        None => (false, text),
    }
}

/// Counts the digits that `text` starts with.
#[inline]
pub(super) fn count_digits(text: &[u8]) -> usize {
    // Without an early exit, the test of a word is one comparison of vectors.
    let is_whole = |word: &&[u8; 8]| {
        word.iter()
            .fold(true, |all, own| all & own.is_ascii_digit())
    };
    let count = 8 * text.as_chunks().0.iter().take_while(is_whole).count();
    let rest = text[count..].iter();
    count + rest.take_while(|byte| byte.is_ascii_digit()).count()
}

/// Appends decimal digits to a number: 12 and `34` give 1234. Returns `None` on overflow, or if a
/// byte is not a digit.
fn append_digits(mut number: i128, digits: &[u8]) -> Option<i128> {
    // Arithmetic in 128 bits is slow, so the digits are read in groups that fit in 64.
    for group in digits.chunks(INT64_SAFE_DIGITS) {
        let mut value: i64 = 0;
        for digit in group {
            if !digit.is_ascii_digit() {
                return None;
            }
            value = value * 10 + i64::from(digit - b'0');
        }
        number = if number == 0 {
            value.into()
        } else {
            let shifted = number.checked_mul(10i128.pow(group.len() as u32))?;
            shifted.checked_add(value.into())?
        };
    }
    Some(number)
}

/// Decodes one or more digits, which may follow a minus.
pub fn integer(text: &[u8]) -> Option<i128> {
    let (negative, digits) = split_sign(text);
    if digits.is_empty() {
        return None;
    }
    let magnitude = append_digits(0, digits)?;
    Some(if negative { -magnitude } else { magnitude })
}

/// The parts of a number such as `-12.50e3`.
#[derive(Clone, Copy, Debug)]
pub struct Digits<'a> {
    /// Whether it starts with a minus.
    pub negative: bool,
    /// The digits before the point. There are none in `.5`.
    pub whole: &'a [u8],
    /// The digits after the point, or `None` if there is no point.
    pub fraction: Option<&'a [u8]>,
    /// Whether it ends with an exponent.
    pub exponent: bool,
}

impl<'a> Digits<'a> {
    /// Splits a number into its parts. Returns `None` if `text` is not a number.
    pub fn of(text: &'a [u8]) -> Option<Self> {
        let (negative, text) = split_sign(text);
        let (whole, mut rest) = text.split_at(count_digits(text));
        let mut fraction = None;
        if let Some(after_point) = rest.strip_prefix(b".") {
            let (digits, after_digits) = after_point.split_at(count_digits(after_point));
            fraction = Some(digits);
            rest = after_digits;
        }
        let exponent = match rest {
            [] => false,
            [b'e' | b'E', b'+' | b'-', digits @ ..] | [b'e' | b'E', digits @ ..]
                if !digits.is_empty() && count_digits(digits) == digits.len() =>
            {
                true
            }
            _ => return None,
        };
        let has_digits = whole.len() + fraction.map_or(0, <[u8]>::len) > 0;
        has_digits.then_some(Self {
            negative,
            whole,
            fraction,
            exponent,
        })
    }

    /// Whether it has a needless leading zero, like `007`, which is more likely a code than a
    /// number.
    pub fn has_leading_zero(&self) -> bool {
        matches!(self.whole, [b'0', _, ..])
    }

    /// Whether all its digits are zeros, but for those of the exponent.
    pub fn is_zero(&self) -> bool {
        are_all_zeros(self.whole) && self.fraction.is_none_or(are_all_zeros)
    }

    /// Whether it is written without an exponent, and has only zeros after any point.
    fn is_integer(&self) -> bool {
        !self.exponent && self.fraction.is_none_or(are_all_zeros)
    }

    /// Whether this is an integer that no `Float64` equals.
    ///
    /// That is so if its set bits span more than the 53 bits of the mantissa. 2^53 + 1 spans 54
    /// bits, but 2^53 + 2 spans only 53.
    pub fn is_beyond_floats(&self) -> bool {
        if !self.is_integer() || self.whole.len() <= FLOAT64_EXACT_DIGITS {
            return false;
        }
        match append_digits(0, self.whole) {
            Some(number) => {
                number.checked_ilog2() >= Some(f64::MANTISSA_DIGITS + number.trailing_zeros())
            }
            None => true,
        }
    }

    /// Its digits from the first that is not zero, without those of the exponent.
    pub fn significant(&self) -> impl Iterator<Item = u8> {
        let mut fraction = self.fraction.unwrap_or_default();
        while let [rest @ .., b'0'] = fraction {
            fraction = rest;
        }
        let digits = self.whole.iter().chain(fraction).copied();
        digits.skip_while(|&digit| digit == b'0')
    }

    /// Whether the nearest `Float64` would be printed with other digits than this number, whose text
    /// is `text`. Then another number of the same length has that float too.
    ///
    /// `0.1` and `0.10000000000000001` are both ways to print one float, but `0.10000000000000002`
    /// is none.
    pub fn is_rounded_by_float(&self, text: &[u8]) -> bool {
        let is_exact_integer = || self.is_integer() && !self.is_beyond_floats();
        if text.len() <= FLOAT64_EXACT_DIGITS || is_exact_integer() {
            return false;
        }
        let count = self.significant().count();
        if count <= FLOAT64_EXACT_DIGITS {
            return false;
        }
        let Some(nearest) = float(text, FloatWidth::Double).filter(|own| own.is_normal()) else {
            return false;
        };
        let has_digits_of = |printed: &str| {
            if printed.as_bytes() == text {
                return true;
            }
            let digits = Digits::of(printed.as_bytes());
            digits.is_some_and(|digits| are_equal_digits(digits.significant(), self.significant()))
        };
        // Most programs print the shortest text, which is much quicker to make.
        !has_digits_of(ryu::Buffer::new().format_finite(nearest))
            && !has_digits_of(&format!("{nearest:.*e}", count - 1))
    }

    /// Whether it has more whole digits than the vector stages accept, and a `Float64` would change it.
    pub fn is_too_large(&self, text: &[u8]) -> bool {
        let leading_zeros = self.whole.iter().take_while(|&&digit| digit == b'0');
        self.whole.len() - leading_zeros.count() > FLOAT64_EXACT_DIGITS
            && (self.is_beyond_floats() || (!self.exponent && self.is_rounded_by_float(text)))
    }
}

/// Whether two runs of digits differ in nothing but zeros at their ends.
fn are_equal_digits(
    mut left: impl Iterator<Item = u8>,
    mut right: impl Iterator<Item = u8>,
) -> bool {
    loop {
        match (left.next(), right.next()) {
            (None, None) => return true,
            (own, other) if own.unwrap_or(b'0') != other.unwrap_or(b'0') => return false,
            _ => {}
        }
    }
}

#[inline]
fn are_all_zeros(digits: &[u8]) -> bool {
    digits.iter().all(|&digit| digit == b'0')
}

/// Decodes a number as the nearest float of this width, which must be finite.
pub fn float(text: &[u8], width: FloatWidth) -> Option<f64> {
    // The float parsers accept more than the strict dialect does, such as `+1`.
    Digits::of(text)?;
    let value = match width {
        FloatWidth::Double => fast_float2::parse::<f64, _>(text).ok()?,
        FloatWidth::Single => fast_float2::parse::<f32, _>(text).ok()?.into(),
        FloatWidth::Half => width.parse(str::from_utf8(text).ok()?)?,
    };
    value.is_finite().then_some(value)
}

/// Whether two texts are numbers of exactly the same value, as `-999` and `-9.990e2` are.
pub fn are_equal_numbers(left: &[u8], right: &[u8]) -> bool {
    let nearest = |text| float(text, FloatWidth::Double);
    let exact = |text| tamis_units::exact::decimal(str::from_utf8(text).ok()?);
    if nearest(left).is_none() || nearest(left) != nearest(right) {
        return false;
    }
    // Exact arithmetic is slow, and two short numbers with one nearest float are equal.
    let is_short = |text: &[u8]| {
        text.len() <= FLOAT64_EXACT_DIGITS && !text.iter().any(u8::is_ascii_alphabetic)
    };
    (is_short(left) && is_short(right)) || exact(left) == exact(right)
}

/// Decodes a number as an integer with `scale` decimal places: `1.5` at scale 2 is 150. Any digits
/// beyond the scale must be zeros.
pub(super) fn decimal(text: &[u8], scale: usize) -> Option<i128> {
    let digits = Digits::of(text).filter(|digits| !digits.exponent)?;
    let fraction = digits.fraction.unwrap_or_default();
    let (kept, dropped) = fraction.split_at(fraction.len().min(scale));
    let unscaled = append_digits(append_digits(0, digits.whole)?, kept)?;
    let magnitude = unscaled.checked_mul(10i128.checked_pow((scale - kept.len()) as u32)?)?;
    if !are_all_zeros(dropped) {
        return None;
    }
    Some(if digits.negative {
        -magnitude
    } else {
        magnitude
    })
}

/// Decodes a date and a time with an offset, as nanoseconds since 1970 in UTC.
fn instant(text: &[u8]) -> Option<i128> {
    let (nanos, offset) = date_time(text)?;
    Some(nanos - i128::from(offset? * NANOS_PER_SECOND))
}

/// Decodes a `Binary`, a `Uuid` or an `Interval`, and calls `push` with each of its bytes.
///
/// An `Interval` has 12 bytes, and the others have no more than `text` has. Some bytes may have
/// been pushed even if the result is `None`.
pub fn decode_bytes(text: &[u8], data_type: DataType, mut push: impl FnMut(u8)) -> Option<()> {
    match data_type {
        DataType::Binary => decode_hex(text, &mut push),
        DataType::Uuid => {
            if text.len() != UUID_LENGTH || !UUID_DASHES.iter().all(|&at| text[at] == b'-') {
                return None;
            }
            for group in UUID_GROUPS {
                decode_hex(&text[group], &mut push)?;
            }
            Some(())
        }
        DataType::Interval => {
            for byte in interval_bytes(interval(text)?) {
                push(byte);
            }
            Some(())
        }
        _ => None,
    }
}

#[inline]
fn decode_hex(digits: &[u8], push: &mut impl FnMut(u8)) -> Option<()> {
    let (pairs, []) = digits.as_chunks::<2>() else {
        return None;
    };
    for &[high, low] in pairs {
        let high = char::from(high).to_digit(16)?;
        let low = char::from(low).to_digit(16)?;
        push((high << 4 | low) as u8);
    }
    Some(())
}

/// Decodes an interval such as `P1M2DT3.5S` as its months, days and milliseconds.
fn interval(text: &[u8]) -> Option<[u32; 3]> {
    let text = str::from_utf8(text).ok()?;
    let (months, rest) = text.strip_prefix('P')?.split_once('M')?;
    let (days, seconds) = rest.strip_suffix('S')?.split_once("DT")?;
    let months = u32::try_from(integer(months.as_bytes())?).ok()?;
    let days = u32::try_from(integer(days.as_bytes())?).ok()?;
    let millis = u32::try_from(decimal(seconds.as_bytes(), MILLISECOND_DIGITS)?).ok()?;
    Some([months, days, millis])
}
