//! A unit: its spelling, for display, and its scale, for everything else.

use std::{fmt, str::FromStr, sync::Arc};

use crate::{error::UnitError, scale::Scale, syntax, vocabulary};

/// A unit of measurement, such as `degC` or `kg*m/s^2`.
///
/// Two spellings of one unit (`°C` and `degC`, `L` and `dm^3`) are equal. It prints as it was
/// written, but without spaces: `m s-1` prints as `m*s-1`.
#[derive(Clone)]
pub struct Unit(Arc<Parsed>);

struct Parsed {
    /// It has no spaces, so that it can follow a number in a condition.
    text: Box<str>,
    /// Whether it was written as words that need not be a product, such as `in kg`.
    may_be_prose: bool,
    scale: Scale,
}

impl Unit {
    /// What the unit means.
    pub(crate) fn scale(&self) -> &Scale {
        &self.0.scale
    }
}

/// Whether each name in a unit's text is one that people write. `pH` parses as a picohenry and `am`
/// as an attometre, but in a header they mean something else.
pub fn is_in_common_use(unit: &Unit) -> bool {
    let is_part_of_name = |c: char| c.is_alphabetic() || c == '_';
    let mut names = unit.0.text.split(|c| !is_part_of_name(c));
    !unit.0.may_be_prose && names.all(vocabulary::has_usual_prefix)
}

/// Words with spaces or points between them are surely a product only if one has a negative power or
/// a divisor. `in kg` is never inches times kilograms, and a note alone names no unit.
fn may_be_prose(text: &str) -> bool {
    let has_words = text.contains(|c: char| c.is_whitespace() || c == '.');
    let is_formula = text.contains(['-', '⁻', '/']) && !text.starts_with("in ");
    let is_note = text.starts_with('{') && text.ends_with('}');
    (has_words && !is_formula) || is_note
}

impl FromStr for Unit {
    type Err = UnitError;

    fn from_str(text: &str) -> Result<Self, UnitError> {
        let text = text.trim();
        Ok(Self(Arc::new(Parsed {
            scale: syntax::parse(text)?,
            text: syntax::without_spaces(text).into(),
            may_be_prose: may_be_prose(text),
        })))
    }
}

impl PartialEq for Unit {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0) || self.scale() == other.scale()
    }
}

impl Eq for Unit {}

impl fmt::Display for Unit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.text)
    }
}

impl fmt::Debug for Unit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
