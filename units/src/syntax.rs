//! Parses the text of a unit, by recursive descent:
//!
//! ```text
//! product  = [ power { ("*" | "·" | ".") power } ] { "/" power }
//! power    = note | (number | (name | "(" product ")") [ ["^" | "**"] exponent ]) [ note ]
//! number   = "1" | ("10^" | "10*" | "1e") exponent
//! note     = "{" word "}"
//! ```
//!
//! That covers the spellings of CF, such as `kg m-2`, and of UCUM, such as `10*3/uL` and `mm[Hg]`.
//! A space between two factors is first replaced by `*`, because a space ends a unit in a condition.
//!
//! The text comes from users and from files, so its length, its powers and its factor are limited.

use num_traits::Pow;

use crate::{
    error::{Reason, SyntaxError, UnitError},
    exact::scaled,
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

/// The signs of a product.
const TIMES: [char; 3] = ['*', '·', '.'];

/// The same unit without spaces: `kg m-2` gives `kg*m-2`, and `km / h` gives `km/h`.
pub(crate) fn without_spaces(text: &str) -> String {
    const OPERATORS: [char; 3] = ['*', '·', '/'];
    let mut joined = String::new();
    for word in text.split_whitespace() {
        let follows_factor =
            !joined.is_empty() && !joined.ends_with(OPERATORS) && !joined.ends_with('(');
        if follows_factor && !word.starts_with(OPERATORS) && !word.starts_with(')') {
            joined.push('*');
        }
        joined.push_str(word);
    }
    joined
}

/// The scale that `text` stands for.
pub(crate) fn parse(text: &str) -> Result<Scale, UnitError> {
    if text.len() > MAX_BYTES {
        return Err(UnitError(Reason::TooLong {
            max_bytes: MAX_BYTES,
        }));
    }
    Parser::parse_all(&without_spaces(text)).map_err(|error| {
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
        let mut scale = if self.rest.starts_with('/') {
            Scale::one()
        } else {
            self.power()?
        };
        while let Some(rest) = self.rest.strip_prefix(TIMES) {
            self.rest = rest;
            scale = multiply(&scale, &self.power()?, 1)?;
        }
        while self.eat('/') {
            scale = multiply(&scale, &self.power()?, -1)?;
        }
        // In `mL/kg*min`, a doctor divides by the minutes, and a calculator multiplies by them.
        if self.rest.starts_with(TIMES) {
            return Err(SyntaxError::ProductAfterSolidus);
        }
        Ok(scale)
    }

    fn power(&mut self) -> Result<Scale, SyntaxError> {
        let scale = if self.rest.starts_with('{') {
            Scale::one()
        } else {
            self.power_without_note()?
        };
        // A note says what is counted, as in `{beats}/min`, and does not change the unit.
        if self.eat('{') {
            self.eat_while(|c| c.is_alphanumeric() || "_-.".contains(c));
            if !self.eat('}') {
                return Err(self.unexpected());
            }
        }
        Ok(scale)
    }

    fn power_without_note(&mut self) -> Result<Scale, SyntaxError> {
        let mut starts = ["10^", "10*", "1e"].into_iter();
        if let Some(rest) = starts.find_map(|start| self.rest.strip_prefix(start)) {
            self.rest = rest;
            let exponent = self.exponent()?.ok_or_else(|| self.unexpected())?;
            return Ok(Scale {
                factor: scaled(1, exponent),
                ..Scale::one()
            });
        }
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
        let start = self.rest;
        self.eat_while(|c| c.is_alphabetic() || "_°%‰℃℉".contains(c));
        // UCUM has brackets in some names, and digits only there: `cm[H2O]`.
        if self.eat('[') {
            self.eat_while(|c| c.is_ascii_alphanumeric() || c == '_');
            if !self.eat(']') {
                return Err(self.unexpected());
            }
        }
        let name = &start[..start.len() - self.rest.len()];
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
        let mut signs = ["^", "**"].into_iter();
        let after_sign = signs.find_map(|sign| self.rest.strip_prefix(sign));
        self.rest = after_sign.unwrap_or(self.rest);
        let text = self.eat_while(|c| c.is_ascii_digit() || "-⁻¹²³".contains(c));
        if text.is_empty() && after_sign.is_none() {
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
