//! Parses the text of a unit, by recursive descent:
//!
//! ```text
//! product  = power { ("*" | "·") power } { "/" power }
//! power    = "1" | (name | "(" product ")") [ ["^"] exponent ]
//! ```
//!
//! The text comes from users and from files, so its length, its powers and its factor are limited.

use num_traits::Pow;

use crate::{
    error::{Reason, SyntaxError, UnitError},
    scale::{Dimension, Scale},
    vocabulary,
};

/// This also limits the depth of parentheses, and so of the recursion.
const MAX_BYTES: usize = 100;
/// Keeps a single power cheap to compute.
const MAX_POWER: i32 = 12;
/// Keeps nested powers from overflowing the exponents of a dimension.
const MAX_DIMENSION_EXPONENT: i32 = 99;
/// Keeps every factor, and every quotient of two, within the normal range of an `f64`.
const MAX_FACTOR_BITS: u64 = 400;

/// The scale that `text` stands for.
pub(crate) fn parse(text: &str) -> Result<Scale, UnitError> {
    if text.len() > MAX_BYTES {
        return Err(UnitError(Reason::TooLong {
            max_bytes: MAX_BYTES,
        }));
    }
    Parser::parse_all(text).map_err(|error| {
        UnitError(Reason::Malformed {
            text: text.into(),
            error,
        })
    })
}

struct Parser<'a> {
    /// The text that has not been read yet.
    rest: &'a str,
}

impl<'a> Parser<'a> {
    fn parse_all(text: &'a str) -> Result<Scale, SyntaxError> {
        let mut parser = Self { rest: text };
        let scale = parser.product()?;
        if !parser.rest.is_empty() {
            return Err(parser.unexpected());
        }
        Ok(scale)
    }

    fn product(&mut self) -> Result<Scale, SyntaxError> {
        let mut scale = self.power()?;
        while self.eat('*') || self.eat('·') {
            scale = multiply(&scale, &self.power()?, 1)?;
        }
        while self.eat('/') {
            scale = multiply(&scale, &self.power()?, -1)?;
        }
        // In `mL/kg*min`, a doctor divides by the minutes, and a calculator multiplies by them.
        if self.rest.starts_with(['*', '·']) {
            return Err(SyntaxError::ProductAfterSolidus);
        }
        Ok(scale)
    }

    fn power(&mut self) -> Result<Scale, SyntaxError> {
        if self.eat('1') {
            return Ok(Scale::one());
        }
        let base = if self.eat('(') {
            self.parenthesized()?
        } else {
            self.name()?
        };
        match self.exponent()? {
            Some(exponent) => multiply(&Scale::one(), &base, exponent),
            None => Ok(base),
        }
    }

    /// Reads what follows an opening parenthesis.
    fn parenthesized(&mut self) -> Result<Scale, SyntaxError> {
        let inner = self.product()?;
        if !self.eat(')') {
            return Err(self.unexpected());
        }
        Ok(inner)
    }

    fn name(&mut self) -> Result<Scale, SyntaxError> {
        let name = self.eat_while(|c| c.is_alphabetic() || "_°%‰℃℉".contains(c));
        if name.is_empty() {
            return Err(self.unexpected());
        }
        let Some(definition) = vocabulary::lookup(name) else {
            return Err(SyntaxError::UnknownName(name.into()));
        };
        let mut scale = definition.scale;
        if let Some(unit) = definition.multiple_of {
            let factor = scale.factor;
            scale = Parser::parse_all(unit)?;
            scale.factor *= factor;
        }
        Ok(scale)
    }

    /// Reads an exponent such as `^-2`, `2` or `²`, if one follows.
    fn exponent(&mut self) -> Result<Option<i32>, SyntaxError> {
        let has_caret = self.eat('^');
        let text = self.eat_while(|c| c.is_ascii_digit() || "-⁻¹²³".contains(c));
        if text.is_empty() && !has_caret {
            return Ok(None);
        }
        let ascii = text
            .replace('⁻', "-")
            .replace('¹', "1")
            .replace('²', "2")
            .replace('³', "3");
        match ascii.parse() {
            Ok(exponent) if (-MAX_POWER..=MAX_POWER).contains(&exponent) => Ok(Some(exponent)),
            _ => Err(SyntaxError::InvalidPower {
                max_power: MAX_POWER,
            }),
        }
    }

    /// Skips `wanted` if it comes next, and says whether it did.
    fn eat(&mut self, wanted: char) -> bool {
        let Some(rest) = self.rest.strip_prefix(wanted) else {
            return false;
        };
        self.rest = rest;
        true
    }

    fn eat_while(&mut self, is_wanted: impl Fn(char) -> bool) -> &'a str {
        let end = self.rest.find(|c| !is_wanted(c)).unwrap_or(self.rest.len());
        let (taken, rest) = self.rest.split_at(end);
        self.rest = rest;
        taken
    }

    fn unexpected(&self) -> SyntaxError {
        match self.rest.chars().next() {
            Some(found) => SyntaxError::UnexpectedChar(found),
            None => SyntaxError::UnexpectedEnd,
        }
    }
}

/// `left × right^exponent`. Within a product, as in `J/degC`, a temperature means a step on its
/// scale, so offsets are dropped.
fn multiply(left: &Scale, right: &Scale, exponent: i32) -> Result<Scale, SyntaxError> {
    let dimension: Dimension =
        std::array::from_fn(|base| left.dimension[base] + right.dimension[base] * exponent);
    let factor = &left.factor * Pow::pow(&right.factor, exponent);
    let factor_bits = factor.numer().bits().max(factor.denom().bits());
    if factor_bits > MAX_FACTOR_BITS
        || dimension
            .iter()
            .any(|power| power.abs() > MAX_DIMENSION_EXPONENT)
    {
        return Err(SyntaxError::Overflow);
    }
    Ok(Scale {
        dimension,
        factor,
        ..Scale::one()
    })
}
