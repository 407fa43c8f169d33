//! Units as text: products, quotients and powers of named units.

use num_traits::Pow;

use crate::{
    UnitError,
    unit::Scale,
    vocabulary::{lookup, one},
};

const MAX_BYTES: usize = 100;
const MAX_POWER: i32 = 12;
/// Keeps every factor, and every quotient of two, within the normal range of an `f64`.
const MAX_FACTOR_BITS: u64 = 400;

pub(crate) fn parse(text: &str) -> Result<Scale, UnitError> {
    if text.len() > MAX_BYTES {
        return Err(UnitError(format!(
            "a unit is at most {MAX_BYTES} bytes long"
        )));
    }
    let mut rest = text;
    let scale = product(&mut rest).and_then(|scale| {
        if rest.is_empty() {
            Ok(scale)
        } else {
            Err(unexpected(rest))
        }
    });
    scale.map_err(|reason| UnitError(format!("{text:?} is not a unit: {reason}")))
}

fn unexpected(rest: &str) -> String {
    match rest.chars().next() {
        Some(found) => format!("unexpected {found:?}; write it like km/h or kg*m/s^2"),
        None => "it ends too soon".into(),
    }
}

fn take(rest: &mut &str, any: &[char]) -> bool {
    rest.strip_prefix(any).map(|after| *rest = after).is_some()
}

fn take_while<'a>(rest: &mut &'a str, wanted: impl Fn(char) -> bool) -> &'a str {
    let (taken, after) = rest.split_at(rest.find(|c| !wanted(c)).unwrap_or(rest.len()));
    *rest = after;
    taken
}

fn product(rest: &mut &str) -> Result<Scale, String> {
    let mut scale = power(rest)?;
    loop {
        if take(rest, &['*', '·']) {
            scale = times(&scale, &power(rest)?, 1)?;
        } else if take(rest, &['/']) {
            scale = times(&scale, &power(rest)?, -1)?;
        } else {
            return Ok(scale);
        }
    }
}

fn power(rest: &mut &str) -> Result<Scale, String> {
    let base = if take(rest, &['(']) {
        let inner = product(rest)?;
        take(rest, &[')'])
            .then_some(inner)
            .ok_or_else(|| unexpected(rest))?
    } else if take(rest, &['1']) {
        return Ok(one());
    } else {
        match take_while(rest, |c| c.is_alphabetic() || "_°%‰℃℉".contains(c)) {
            "" => return Err(unexpected(rest)),
            name => lookup(name).ok_or_else(|| format!("{name:?} is not a known name"))?,
        }
    };
    let caret = take(rest, &['^']);
    let exponent = take_while(rest, |c| c.is_ascii_digit() || "-⁻¹²³".contains(c));
    if exponent.is_empty() && !caret {
        return Ok(base);
    }
    let exponent = exponent
        .replace('⁻', "-")
        .replace('¹', "1")
        .replace('²', "2")
        .replace('³', "3");
    match exponent.parse() {
        Ok(exponent) if (-MAX_POWER..=MAX_POWER).contains(&exponent) => {
            times(&one(), &base, exponent)
        }
        _ => Err(format!(
            "a power is a whole number from -{MAX_POWER} to {MAX_POWER}"
        )),
    }
}

/// `left × right^exponent`. Within a product a temperature is a step on its scale, so offsets fall away.
fn times(left: &Scale, right: &Scale, exponent: i32) -> Result<Scale, String> {
    let dimension: [i32; 9] =
        std::array::from_fn(|i| left.dimension[i] + right.dimension[i] * exponent);
    let factor = &left.factor * Pow::pow(&right.factor, exponent);
    if factor.numer().bits().max(factor.denom().bits()) > MAX_FACTOR_BITS
        || dimension.iter().any(|d| d.abs() > 99)
    {
        return Err("its powers are too large".into());
    }
    Ok(Scale {
        dimension,
        factor,
        ..one()
    })
}
