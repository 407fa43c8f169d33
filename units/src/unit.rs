//! A unit: its spelling, for display, and its scale, for everything else.

use std::{fmt, str::FromStr, sync::Arc};

use crate::{error::UnitError, scale::Scale, syntax, vocabulary};

/// A unit of measurement, such as `degC` or `kg*m/s^2`.
///
/// Two spellings of one unit (`°C` and `degC`, `L` and `dm^3`) are equal.
#[derive(Clone)]
pub struct Unit(Arc<Parsed>);

struct Parsed {
    text: Box<str>,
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
    unit.0
        .text
        .split(|c| !is_part_of_name(c))
        .all(vocabulary::has_usual_prefix)
}

impl FromStr for Unit {
    type Err = UnitError;

    fn from_str(text: &str) -> Result<Self, UnitError> {
        let text = text.trim();
        Ok(Self(Arc::new(Parsed {
            text: text.into(),
            scale: syntax::parse(text)?,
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
