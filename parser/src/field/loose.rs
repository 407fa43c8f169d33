//! Spellings that are read only in a column whose type the user has declared or asked for.
//!
//! Inference takes `+1.5`, `$15.00`, `Yes` and `9:05` as text, since they may be just that. Once a
//! column is known to hold numbers, Bools or times, each has exactly one reading. Like
//! [`lenient`](super::lenient), **rewriting does not validate**.

use super::{
    lenient::{Moment, Scratch},
    strict,
};

/// The symbol of a column of percentages. Unlike a currency, every value must have it, because a
/// bare `0.5` among percentages may mean a half.
pub const PERCENT: char = '%';

/// The words for false and then those for true, in lower case. They match in any case.
pub const BOOL_WORDS: [[&str; 4]; 2] = [["false", "f", "no", "n"], ["true", "t", "yes", "y"]];

/// The minus sign of typography, U+2212.
const MINUS_SIGN: &[u8] = "\u{2212}".as_bytes();

/// What may stand between a number and its symbol: a space, a no-break space or a narrow one.
const GAPS: [&str; 3] = [" ", "\u{a0}", "\u{202f}"];

/// Whether `c` can be the symbol of a column of numbers.
pub fn is_symbol(c: char) -> bool {
    // The range is Unicode's block of currency symbols.
    matches!(
        c,
        PERCENT | '$' | '¢' | '£' | '¥' | '฿' | '\u{20a0}'..='\u{20c0}'
    )
}

/// The first symbol in a text.
pub fn symbol_in(text: &[u8]) -> Option<char> {
    str::from_utf8(text).ok()?.chars().find(|&c| is_symbol(c))
}

/// Rewrites a number without its symbol, with `-` or no sign, and with `e` for its exponent. So
/// `($1,200.50)` becomes `-1,200.50`, and `+1.5D3` becomes `1.5e3`.
pub fn number<'a>(text: &[u8], symbol: Option<char>, out: &'a mut Scratch) -> Option<&'a [u8]> {
    let (mut sign, mut rest) = split_sign(text);
    if let Some(symbol) = symbol {
        let is_currency = symbol != PERCENT;
        let mut bytes = [0; 4];
        if sign.is_some() {
            rest = without_gap(rest);
        }
        let symbol = symbol.encode_utf8(&mut bytes).as_bytes();
        // Accountants put a negative amount in brackets, and some programs put the minus last.
        if is_currency && let [b'(', inner @ .., b')'] = text {
            sign = Some(Sign::Minus);
            rest = inner;
        } else if is_currency
            && sign.is_none()
            && let [before @ .., b'-'] = text
        {
            sign = Some(Sign::Minus);
            rest = before;
        }
        if let Some(before) = rest.strip_suffix(symbol) {
            let without_gap = GAPS
                .iter()
                .find_map(|gap| before.strip_suffix(gap.as_bytes()));
            rest = without_gap.unwrap_or(before);
        } else if !is_currency {
            return None;
        } else if let Some(after) = rest.strip_prefix(symbol) {
            rest = without_gap(after);
            if sign.is_none() {
                (sign, rest) = split_sign(rest);
            }
        }
    }
    if rest.starts_with(b"-") {
        return None;
    }
    out.clear();
    if sign == Some(Sign::Minus) {
        out.append(b"-")?;
    }
    let mut parts = rest.splitn(2, |byte| matches!(byte, b'D' | b'd'));
    out.append(parts.next()?)?;
    if let Some(exponent) = parts.next() {
        // Fortran always writes the point, and `12D4` is more likely a code.
        if !rest.contains(&b'.') {
            return None;
        }
        out.append(b"e")?;
        out.append(exponent)?;
    }
    Some(out.text())
}

/// `text` without a gap at its start.
fn without_gap(text: &[u8]) -> &[u8] {
    let rest = GAPS
        .iter()
        .find_map(|gap| text.strip_prefix(gap.as_bytes()));
    rest.unwrap_or(text)
}

#[derive(Clone, Copy, PartialEq)]
enum Sign {
    Plus,
    Minus,
}

fn split_sign(text: &[u8]) -> (Option<Sign>, &[u8]) {
    match text {
        [b'+', rest @ ..] => (Some(Sign::Plus), rest),
        [b'-', rest @ ..] => (Some(Sign::Minus), rest),
        _ => match text.strip_prefix(MINUS_SIGN) {
            Some(rest) => (Some(Sign::Minus), rest),
            None => (None, text),
        },
    }
}

/// Reads `Inf` or `Infinity`, in any case and with any sign.
pub fn infinity(text: &[u8]) -> Option<f64> {
    let (sign, word) = split_sign(text);
    if !word.eq_ignore_ascii_case(b"inf") && !word.eq_ignore_ascii_case(b"infinity") {
        return None;
    }
    Some(match sign {
        Some(Sign::Minus) => f64::NEG_INFINITY,
        _ => f64::INFINITY,
    })
}

/// A plain number without a fraction that is all zeros: `3.0` gives `3`.
pub fn without_zero_fraction(text: &[u8]) -> &[u8] {
    match text.iter().rposition(|&byte| byte != b'0') {
        Some(point) if text[point] == b'.' => &text[..point],
        _ => text,
    }
}

/// Reads one of the [`BOOL_WORDS`]. In a column that `is_declared`, `0` and `1` count too.
pub fn bool_word(text: &[u8], is_declared: bool) -> Option<bool> {
    if is_declared && let [digit @ (b'0' | b'1')] = text {
        return Some(*digit == b'1');
    }
    let is_text = |word: &&str| word.as_bytes().eq_ignore_ascii_case(text);
    let index = BOOL_WORDS
        .iter()
        .position(|words| words.iter().any(is_text))?;
    Some(index == 1)
}

/// Rewrites a time of day so that its hour has two digits and counts to 23: `9:05` becomes `09:05`,
/// and `9:05 PM` becomes `21:05`.
pub fn time<'a>(text: &[u8], out: &'a mut Scratch) -> Option<&'a [u8]> {
    out.clear();
    let [clock @ .., half @ (b'A' | b'a' | b'P' | b'p'), b'M' | b'm'] = text else {
        if text.get(1) == Some(&b':') {
            out.append(b"0")?;
        }
        out.append(text)?;
        return Some(out.text());
    };
    let (hour, rest) = clock.split_at(strict::count_digits(clock));
    let hour = strict::integer(hour).filter(|hour| (1..=12).contains(hour))? as u8;
    let hour = hour % 12
        + if half.eq_ignore_ascii_case(&b'p') {
            12
        } else {
            0
        };
    out.append(&[b'0' + hour / 10, b'0' + hour % 10])?;
    out.append(rest.trim_ascii_end())?;
    Some(out.text())
}

/// Reads a date that is written as `20240301`.
pub fn compact_date(text: &[u8]) -> Option<Moment> {
    let &[y1, y2, y3, y4, m1, m2, d1, d2] = text else {
        return None;
    };
    Some(Moment {
        days: strict::date(&[y1, y2, y3, y4, b'-', m1, m2, b'-', d1, d2])?,
        nanos: None,
        offset: None,
    })
}

/// Reads an instant of RFC 9557, such as `2024-03-01T12:30:00+01:00[Europe/Paris]`. The offset
/// decides the instant, so there must be one. A zone marked `!` must be checked against the offset,
/// which needs a database of zones, so it is refused.
pub fn zoned_instant(text: &[u8]) -> Option<Moment> {
    let inside = text.strip_suffix(b"]")?;
    let (instant, zone) = inside.split_at(inside.iter().position(|&byte| byte == b'[')?);
    let is_name = |byte: &u8| byte.is_ascii_alphanumeric() || b"/_+-:.".contains(byte);
    if zone.len() < 2 || !zone[1..].iter().all(is_name) {
        return None;
    }
    Moment::strict(instant).filter(|moment| moment.offset.is_some())
}
